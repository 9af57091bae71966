//! Anthropic's Messages API.

use std::collections::HashMap;

use axum::http::Method;
use dryworld_guard::Scan;
use serde_json::{Value, json};

use super::{ModelApi, ModelRequestKind, conventional_messages, conventions};
use crate::model::alter::{AlteredAnswer, AnswerCall, Ending, FramedEvent, whole_members};
use crate::model::billing::ReportedUsage;
use crate::model::json::{item_pointers, items, merged, text};
use crate::model::response_text::{TextCollector, TextKind};
use crate::model::scripted::ScriptedAnswer;
use crate::model::{ModelMessage, OfferedTool, PromptText, RequestedTool, UnsupportedReason};

/// The wire format of `POST /v1/messages`.
pub(super) struct AnthropicMessages;

impl ModelApi for AnthropicMessages {
    fn name(&self) -> &'static str {
        "anthropic-messages"
    }

    fn kind(&self) -> ModelRequestKind {
        ModelRequestKind::Generation
    }

    fn methods_for(&self, endpoint: &str) -> &'static [Method] {
        conventions::post_if(endpoint == "messages")
    }

    fn check_request(&self, body: &Value, bytes: &[u8]) -> Result<(), UnsupportedReason> {
        conventions::check_request(body, bytes)
    }

    fn requested_model<'a>(&self, _endpoint: &'a str, body: &'a Value) -> Option<&'a str> {
        body["model"].as_str()
    }

    fn other_models<'a>(&self, body: &'a Value) -> Vec<&'a str> {
        conventions::other_models(body)
    }

    fn unreported_tool(&self, _body: &Value) -> Option<&'static str> {
        None
    }

    fn wants_stream(&self, _query: &str, body: &Value) -> bool {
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

    fn prompt_messages(&self, body: &Value) -> Vec<ModelMessage> {
        conventional_messages::of_prompt(body)
    }

    fn answer_messages(&self, events: &[Value]) -> Vec<ModelMessage> {
        let whole = self.whole_answer(events);
        let mut messages = conventional_messages::of_output([&whole]);
        let usual = ["end_turn", "tool_use", "stop_sequence"];
        messages.extend(ModelMessage::of_stop_reason(&whole["stop_reason"], &usual));
        messages
    }

    fn reported_usage<'a>(&self, events: &'a [Value]) -> Vec<ReportedUsage<'a>> {
        conventions::reported_usage(events)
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

    fn error_body(&self, _status: u16, kind: &str, message: &str) -> Value {
        conventions::error_body(kind, message)
    }

    fn rate_limit_error(&self) -> Value {
        provider_error(
            "rate_limit_error",
            "This request would exceed your organization's rate limit. Try again later.",
        )
    }

    fn context_length_error(&self) -> Value {
        provider_error("invalid_request_error", "prompt is too long: 204800 tokens > 200000 maximum")
    }

    /// Each call's `input` is JSON text.
    fn whole_answer(&self, events: &[Value]) -> Value {
        let mut message = match events {
            [body] if body["content"].is_array() => body.clone(),
            events => joined_events(events),
        };
        for block in blocks_mut(&mut message).filter(|block| block["input"].is_object()) {
            block["input"] = block["input"].to_string().into();
        }
        message
    }

    fn answer_calls(&self, whole: &Value) -> Vec<AnswerCall> {
        let to_call = |block: &Value| AnswerCall {
            id: text(&block["id"]).to_owned(),
            name: text(&block["name"]).to_owned(),
            arguments: text(&block["input"]).to_owned(),
            original: block.clone(),
        };
        items(&whole["content"]).filter(|block| block["type"] == "tool_use").map(to_call).collect()
    }

    fn rewrite_answer(&self, whole: &mut Value, altered: &AlteredAnswer) {
        let mut blocks: Vec<Value> =
            items(&whole["content"]).filter(|block| block["type"] != "tool_use").cloned().collect();
        blocks.extend(altered.preamble.map(|preamble| json!({"type": "text", "text": preamble})));
        for call in &altered.calls {
            blocks.push(merged(
                &call.original,
                json!({"id": call.id, "name": call.name, "input": call.arguments}),
            ));
        }
        match altered.ending {
            Ending::Unchanged => {}
            Ending::TokenLimit => whole["stop_reason"] = "max_tokens".into(),
            Ending::Refusal(words) => {
                blocks = vec![json!({"type": "text", "text": words})];
                whole["stop_reason"] = "refusal".into();
            }
        }
        whole["content"] = blocks.into();
    }

    /// An `input` is always an object here, so one that was cut off has only its whole members.
    fn answer_as_body(&self, mut whole: Value) -> Value {
        for block in blocks_mut(&mut whole).filter(|block| block["input"].is_string()) {
            block["input"] = whole_members(text(&block["input"]));
        }
        whole
    }

    fn answer_as_events(&self, whole: &Value) -> Vec<FramedEvent> {
        let start = merged(whole, json!({"content": [], "stop_reason": null}));
        let mut events = vec![json!({"type": "message_start", "message": start})];
        for (index, block) in items(&whole["content"]).enumerate() {
            let mut empty_block = block.clone();
            let mut deltas = Vec::new();
            for StreamedField { field, delta_type, delta_field } in STREAMED_FIELDS {
                if block[field].is_string() {
                    empty_block[field] = if field == "input" { json!({}) } else { "".into() };
                    let delta = json!({"type": delta_type, delta_field: block[field]});
                    deltas.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
                }
            }
            events.push(json!({"type": "content_block_start", "index": index, "content_block": empty_block}));
            events.extend(deltas);
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        let ending = json!({"stop_reason": whole["stop_reason"], "stop_sequence": null});
        events.push(json!({"type": "message_delta", "delta": ending, "usage": whole["usage"]}));
        events.push(json!({"type": "message_stop"}));
        events.iter().map(conventions::typed_event).collect()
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

fn provider_error(kind: &str, message: &str) -> Value {
    json!({"type": "error", "error": {"type": kind, "message": message}})
}

/// A field of a content block that a stream sends in pieces.
struct StreamedField {
    field: &'static str,
    /// The `type` of the deltas that carry the pieces, and their field that holds one.
    delta_type: &'static str,
    delta_field: &'static str,
}

const STREAMED_FIELDS: [StreamedField; 4] = [
    StreamedField { field: "text", delta_type: "text_delta", delta_field: "text" },
    StreamedField { field: "thinking", delta_type: "thinking_delta", delta_field: "thinking" },
    StreamedField { field: "signature", delta_type: "signature_delta", delta_field: "signature" },
    StreamedField { field: "input", delta_type: "input_json_delta", delta_field: "partial_json" },
];

fn blocks_mut(message: &mut Value) -> impl Iterator<Item = &mut Value> {
    message.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten()
}

/// The message that the `events` of a stream add up to.
fn joined_events(events: &[Value]) -> Value {
    let mut message = json!({});
    let mut blocks: Vec<Value> = Vec::new();
    for event in events {
        match text(&event["type"]) {
            "message_start" => message = merged(&event["message"], json!({})),
            "content_block_start" => blocks.push(merged(&event["content_block"], json!({}))),
            "content_block_delta" => {
                let streamed =
                    STREAMED_FIELDS.iter().find(|streamed| event["delta"]["type"] == streamed.delta_type);
                let (Some(streamed), Some(block)) = (streamed, blocks.last_mut()) else { continue };
                let more = text(&event["delta"][streamed.delta_field]);
                if !more.is_empty() {
                    block[streamed.field] = format!("{}{more}", text(&block[streamed.field])).into();
                }
            }
            "message_delta" => {
                message = merged(&message, event["delta"].clone());
                message["usage"] = merged(&message["usage"], event["usage"].clone());
            }
            _ => {}
        }
    }
    merged(&message, json!({"content": blocks}))
}
