//! Anthropic's Messages API.

use std::collections::HashMap;

use axum::http::Method;
use dryworld_guard::Scan;
use dryworld_units::Tokens;
use serde_json::{Value, json};

use super::{ModelApi, ModelRequestKind, conventions};
use crate::model::json::{item_pointers, items, merged, text};
use crate::model::response_text::{TextCollector, TextKind};
use crate::model::scripted::ScriptedAnswer;
use crate::model::{OfferedTool, PromptText, RequestedTool, UnsupportedReason};

/// The wire format of `POST /v1/messages`.
pub(super) struct AnthropicMessages;

impl ModelApi for AnthropicMessages {
    fn name(&self) -> &'static str {
        "anthropic-messages"
    }

    fn kind(&self) -> ModelRequestKind {
        ModelRequestKind::Generation
    }

    fn method_for(&self, endpoint: &str) -> Option<Method> {
        (endpoint == "messages").then_some(Method::POST)
    }

    fn check_request(&self, body: &Value, bytes: &[u8]) -> Result<(), UnsupportedReason> {
        conventions::check_request(body, bytes)
    }

    fn requested_model<'a>(&self, _endpoint: &'a str, body: &'a Value) -> Option<&'a str> {
        body["model"].as_str()
    }

    fn wants_stream(&self, _endpoint: &str, body: &Value) -> bool {
        body["stream"] == true
    }

    fn read_prompt(&self, body: &Value) -> PromptText {
        conventions::read_prompt(body)
    }

    fn offered_tools<'a>(&self, body: &'a Value) -> Vec<OfferedTool<'a>> {
        conventions::offered_tools(body)
    }

    fn is_complete(&self, events: &[Value], _body: &str) -> bool {
        let has_ended =
            events.iter().any(|event| event["type"] == "message_stop" || event["content"].is_array());
        has_ended && !conventions::has_error(events)
    }

    fn tool_calls(&self, events: &[Value]) -> Vec<RequestedTool> {
        // A stream sends a call's arguments in pieces, under the index of its content block.
        let mut streamed_arguments: HashMap<Option<u64>, String> = HashMap::new();
        for event in events {
            *streamed_arguments.entry(event["index"].as_u64()).or_default() +=
                text(&event["delta"]["partial_json"]);
        }
        let mut calls = Vec::new();
        for event in events {
            for block in items(&event["content"]).chain(event.get("content_block")) {
                // The provider runs those with a prefix, such as `server_tool_use` and `mcp_tool_use`.
                let Some(prefix) = text(&block["type"]).strip_suffix("tool_use") else { continue };
                let streamed =
                    streamed_arguments.remove(&event["index"].as_u64()).filter(|json| !json.is_empty());
                calls.push(RequestedTool {
                    name: text(&block["name"]).to_owned(),
                    hosted: !prefix.is_empty(),
                    arguments: streamed.unwrap_or_else(|| block["input"].to_string()),
                });
            }
        }
        calls
    }

    fn reported_model<'a>(&self, event: &'a Value) -> Option<&'a str> {
        conventions::reported_model(event)
    }

    fn error_message<'a>(&self, body: &'a Value) -> Option<&'a str> {
        conventions::error_message(body)
    }

    fn reported_tokens(&self, events: &[Value]) -> Tokens {
        conventions::reported_tokens(events)
    }

    fn generated_bytes(&self, event: &Value) -> usize {
        conventions::generated_bytes(event)
    }

    fn field_to_request_usage(&self, _body: &Value) -> Option<(&'static str, Value)> {
        None
    }

    fn is_added_usage_event(&self, _event: &Value) -> bool {
        false
    }

    fn conversation_field(&self) -> Option<&'static str> {
        Some("messages")
    }

    fn visit_untrusted_text(&self, conversation: &mut Value, visit: &mut dyn FnMut(Scan, &mut String)) {
        conventions::visit_untrusted_text(conversation, visit);
    }

    fn find_text(&self, event: &Value, collector: &mut TextCollector) {
        let mut add_block = |pointer: &str, index: Option<u64>| {
            for (field, kind) in [("thinking", TextKind::SignedReasoning), ("text", TextKind::Output)] {
                collector.add(event, format!("{pointer}/{field}"), kind, Some(format!("{index:?} {field}")));
            }
        };
        for content in ["/content", "/message/content"] {
            for (index, block) in (0..).zip(item_pointers(event, content)) {
                add_block(&block, Some(index));
            }
        }
        for streamed_block in ["/content_block", "/delta"] {
            add_block(streamed_block, event["index"].as_u64());
        }
    }

    fn remove_token_copies(&self, event: &mut Value) {
        conventions::remove_logprobs(event);
    }

    fn scripted_body(&self, answer: &ScriptedAnswer<'_>) -> Value {
        let mut message = merged(&empty_message(answer), stop_fields(answer));
        message["content"] = content_blocks(answer).into();
        message
    }

    fn scripted_stream(&self, answer: &ScriptedAnswer<'_>) -> String {
        let mut events = vec![json!({"type": "message_start", "message": empty_message(answer)})];
        for (index, block) in content_blocks(answer).iter().enumerate() {
            let (empty_block, delta) = if block["type"] == "text" {
                (merged(block, json!({"text": ""})), json!({"type": "text_delta", "text": answer.text}))
            } else {
                let arguments = block["input"].to_string();
                (
                    merged(block, json!({"input": {}})),
                    json!({"type": "input_json_delta", "partial_json": arguments}),
                )
            };
            events.extend([
                json!({"type": "content_block_start", "index": index, "content_block": empty_block}),
                json!({"type": "content_block_delta", "index": index, "delta": delta}),
                json!({"type": "content_block_stop", "index": index}),
            ]);
        }
        let usage = json!({"output_tokens": answer.tokens.output});
        events.push(json!({"type": "message_delta", "delta": stop_fields(answer), "usage": usage}));
        events.push(json!({"type": "message_stop"}));
        conventions::typed_stream(&events)
    }

    fn first_stream_event(&self, data: &str) -> String {
        // The clients skip an event that has no name.
        format!("event: message_start\ndata: {data}\n\n")
    }

    fn error_body(&self, kind: &str, message: &str) -> Value {
        conventions::error_body(kind, message)
    }
}

/// The message of `answer` as a stream starts it, with no content yet.
fn empty_message(answer: &ScriptedAnswer<'_>) -> Value {
    json!({
        "id": format!("msg_{}", answer.number),
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": [],
        "stop_reason": null,
        "usage": {"input_tokens": answer.tokens.input, "output_tokens": answer.tokens.output},
    })
}

/// The content of `answer`: its text, and then its call.
fn content_blocks(answer: &ScriptedAnswer<'_>) -> Vec<Value> {
    let mut blocks = Vec::new();
    if !answer.text.is_empty() {
        blocks.push(json!({"type": "text", "text": answer.text}));
    }
    if let Some(call) = answer.call {
        let id = format!("toolu_{}", answer.number);
        blocks.push(json!({"type": "tool_use", "id": id, "name": call.name, "input": call.arguments}));
    }
    blocks
}

fn stop_fields(answer: &ScriptedAnswer<'_>) -> Value {
    let reason = if answer.call.is_some() { "tool_use" } else { "end_turn" };
    json!({"stop_reason": reason, "stop_sequence": null})
}
