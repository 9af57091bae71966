//! OpenAI's Responses API.

use axum::http::Method;
use dryworld_guard::Scan;
use dryworld_units::Tokens;
use serde_json::{Value, json};

use super::{ModelApi, ModelRequestKind, conventional_messages, conventions};
use crate::model::alter::{AlteredAnswer, AnswerCall, Ending, FramedEvent};
use crate::model::billing::ReportedUsage;
use crate::model::json::{item_pointers, items, merged, text};
use crate::model::response_text::{TextCollector, TextKind};
use crate::model::scripted::ScriptedAnswer;
use crate::model::{ModelMessage, OfferedTool, PromptText, RequestedTool, UnsupportedReason};

/// The wire format of `POST /v1/responses`.
pub(super) struct OpenAiResponses;

impl ModelApi for OpenAiResponses {
    fn name(&self) -> &'static str {
        "openai-responses"
    }

    fn kind(&self) -> ModelRequestKind {
        ModelRequestKind::Generation
    }

    fn methods_for(&self, endpoint: &str) -> &'static [Method] {
        conventions::post_if(endpoint == "responses")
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
        let Some(response) = last_response(events) else { return false };
        let is_unfinished =
            matches!(text(&response["status"]), "failed" | "in_progress" | "queued" | "cancelled");
        !is_unfinished && response["error"].is_null() && !conventions::has_error(events)
    }

    fn tool_calls(&self, events: &[Value]) -> Vec<RequestedTool> {
        let Some(response) = last_response(events) else { return Vec::new() };
        // Some servers leave the last event's output empty, having sent each item by itself.
        if response["output"][0].is_null() {
            let finished = events.iter().filter(|event| event["type"] == "response.output_item.done");
            return finished.filter_map(|event| requested_tool(&event["item"])).collect();
        }
        items(&response["output"]).filter_map(requested_tool).collect()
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
        let unfinished = unfinished_call(events, &whole);
        let mut messages = conventional_messages::of_output(items(&whole["output"]).chain(&unfinished));
        messages.extend(ModelMessage::of_stop_reason(&whole["incomplete_details"]["reason"], &[]));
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
        Some("input")
    }

    fn visit_untrusted_text(&self, conversation: &mut Value, visit: &mut dyn FnMut(Scan, &mut String)) {
        conventions::visit_untrusted_text(conversation, visit);
    }

    fn find_text(&self, event: &Value, collector: &mut TextCollector) {
        // An event about text has a type such as `response.output_text.delta` or `response.refusal.done`.
        if let Some((name, stage)) = text(&event["type"]).trim_start_matches("response.").split_once('.')
            && let Some(kind) = text_kind(name)
        {
            let position =
                ["output_index", "content_index", "summary_index"].map(|index| event[index].as_u64());
            let passage_key = (stage == "delta").then(|| format!("{name} {position:?}"));
            for field in ["/delta", "/text", "/refusal"] {
                collector.add(event, field.to_owned(), kind, passage_key.clone());
            }
        }
        for pointer in content_part_pointers(event) {
            if let Some(kind) = event.pointer(&pointer).and_then(|part| text_kind(text(&part["type"]))) {
                collector.add(event, format!("{pointer}/text"), kind, None);
                collector.add(event, format!("{pointer}/refusal"), kind, None);
            }
        }
        for field in ["/output_text", "/response/output_text"] {
            collector.add(event, field.to_owned(), TextKind::Output, None);
        }
    }

    fn remove_token_copies(&self, event: &mut Value) {
        conventions::remove_logprobs(event);
    }

    fn scripted_body(&self, answer: &ScriptedAnswer<'_>) -> Value {
        let Tokens { input, output, .. } = answer.tokens;
        json!({
            "id": format!("resp_{}", answer.id_suffix),
            "object": "response",
            "created_at": answer.number,
            "status": "completed",
            "model": answer.model,
            "output": scripted_items(answer),
            "parallel_tool_calls": true,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": input,
                "output_tokens": output,
                "total_tokens": input + output,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens_details": {"reasoning_tokens": 0},
            },
        })
    }

    fn scripted_stream(&self, answer: &ScriptedAnswer<'_>) -> String {
        conventions::typed_stream(&response_events(&self.scripted_body(answer)))
    }

    fn first_stream_event(&self, data: &str) -> String {
        format!("data: {data}\n\n")
    }

    fn error_body(&self, _status: u16, kind: &str, message: &str) -> Value {
        conventions::error_body(kind, message)
    }

    fn rate_limit_error(&self) -> Value {
        conventions::openai_rate_limit_error()
    }

    fn context_length_error(&self) -> Value {
        let message =
            "Your input exceeds the context window of this model. Please adjust your input and try again.";
        conventions::openai_context_length_error(message, "input")
    }

    fn whole_answer(&self, events: &[Value]) -> Value {
        let mut response = merged(last_response(events).unwrap_or(&Value::Null), json!({}));
        if response["output"][0].is_null() {
            let finished = events.iter().filter(|event| event["type"] == "response.output_item.done");
            response["output"] = finished.map(|event| event["item"].clone()).collect();
        }
        response
    }

    fn answer_calls(&self, whole: &Value) -> Vec<AnswerCall> {
        let to_call = |item: &Value| AnswerCall {
            id: text(&item["call_id"]).to_owned(),
            name: text(&item["name"]).to_owned(),
            arguments: text(&item["arguments"]).to_owned(),
            original: item.clone(),
        };
        items(&whole["output"]).filter(|item| item["type"] == "function_call").map(to_call).collect()
    }

    fn rewrite_answer(&self, whole: &mut Value, altered: &AlteredAnswer) {
        let id = format!("msg_{}", text(&whole["id"]).trim_start_matches("resp_"));
        let message = |part: Value| json!({"id": id, "type": "message", "role": "assistant", "status": "completed", "content": [part]});
        let mut output: Vec<Value> =
            items(&whole["output"]).filter(|item| item["type"] != "function_call").cloned().collect();
        output.extend(altered.preamble.map(|preamble| message(text_part(preamble))));
        for call in &altered.calls {
            output.push(merged(
                &call.original,
                json!({"call_id": call.id, "name": call.name, "arguments": call.arguments}),
            ));
        }
        match altered.ending {
            Ending::Unchanged => {}
            Ending::TokenLimit => {
                if let Some(last) = output.last_mut() {
                    last["status"] = "incomplete".into();
                }
                whole["status"] = "incomplete".into();
                whole["incomplete_details"] = json!({"reason": "max_output_tokens"});
            }
            Ending::Refusal(words) => output = vec![message(json!({"type": "refusal", "refusal": words}))],
        }
        whole["output"] = output.into();
    }

    fn answer_as_body(&self, whole: Value) -> Value {
        whole
    }

    fn answer_as_events(&self, whole: &Value) -> Vec<FramedEvent> {
        response_events(whole).iter().map(conventions::typed_event).collect()
    }
}

/// The latest state of the response object, which is the whole body or a field of a stream's event.
fn last_response(events: &[Value]) -> Option<&Value> {
    let mut responses = events.iter().map(|event| event.get("response").unwrap_or(event));
    responses.rfind(|response| response["output"].is_array())
}

/// The call in which a stream broke off, with its arguments so far. `whole` has the items that were finished.
fn unfinished_call(events: &[Value], whole: &Value) -> Option<Value> {
    let start = events.iter().rposition(|event| event["type"] == "response.output_item.added")?;
    let item = &events[start]["item"];
    let is_finished = whole["status"] != "in_progress"
        || events[start..].iter().any(|event| event["type"] == "response.output_item.done");
    if is_finished || item["type"] != "function_call" {
        return None;
    }
    let pieces =
        events[start..].iter().filter(|event| event["type"] == "response.function_call_arguments.delta");
    let arguments: String = pieces.map(|event| text(&event["delta"])).collect();
    Some(merged(item, json!({"arguments": arguments})))
}

/// The call that an output item makes, if it is one.
fn requested_tool(item: &Value) -> Option<RequestedTool> {
    let (name, hosted) = match text(&item["type"]) {
        "function_call" | "custom_tool_call" => (text(&item["name"]), false),
        kind if kind.ends_with("_call") => {
            (item["name"].as_str().unwrap_or(kind.trim_end_matches("_call")), !is_run_by_client(item))
        }
        _ => return None,
    };
    Some(RequestedTool { name: name.to_owned(), hosted, arguments: conventions::call_arguments(item) })
}

/// Whether the agent itself runs the built-in tool that `item` calls. An unknown tool is taken for the provider's.
fn is_run_by_client(item: &Value) -> bool {
    match text(&item["type"]) {
        "local_shell_call" | "apply_patch_call" | "computer_call" => true,
        "shell_call" => item["environment"].is_null() || item["environment"]["type"] == "local",
        "tool_search_call" => item["execution"] == "client",
        _ => false,
    }
}

/// What sort of text a content part or an event of this type holds, if any.
fn text_kind(type_name: &str) -> Option<TextKind> {
    match type_name {
        "output_text" | "refusal" => Some(TextKind::Output),
        "summary_text" | "reasoning_text" | "reasoning_summary_text" => Some(TextKind::Reasoning),
        _ => None,
    }
}

/// The JSON pointers at which `event` may have a content part or a part of a reasoning summary.
fn content_part_pointers(event: &Value) -> Vec<String> {
    let mut output_items = item_pointers(event, "/output");
    output_items.extend(item_pointers(event, "/response/output"));
    output_items.push("/item".to_owned());
    let mut parts = Vec::new();
    for item in output_items {
        parts.extend(item_pointers(event, &format!("{item}/summary")));
        parts.extend(item_pointers(event, &format!("{item}/content")));
    }
    parts.push("/part".to_owned());
    parts
}

/// The output items of `answer`: its message, and then its call.
fn scripted_items(answer: &ScriptedAnswer<'_>) -> Vec<Value> {
    let number = answer.number;
    let mut output = Vec::new();
    if !answer.text.is_empty() || (answer.call.is_none() && answer.keeps_empty_text) {
        output.push(json!({
            "id": format!("msg_{}", answer.id_suffix),
            "type": "message",
            "role": "assistant",
            "status": "completed",
            "content": [text_part(answer.text)],
        }));
    }
    if let Some(call) = answer.call {
        output.push(json!({
            "id": format!("fc_{number}"),
            "call_id": format!("call_{number}"),
            "type": "function_call",
            "status": "completed",
            "name": call.name,
            "arguments": call.arguments.to_string(),
        }));
    }
    output
}

fn text_part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []})
}

/// The events that stream the output item at `index`. An item that is neither a message nor a call is sent whole.
fn item_events(index: usize, item: &Value) -> Vec<Value> {
    let position = json!({"item_id": item["id"], "output_index": index, "content_index": 0});
    let content_event = |kind, fields| stream_event(kind, merged(&position, fields));
    let item_event = |kind, item: Value| stream_event(kind, json!({"output_index": index, "item": item}));
    let part = &item["content"][0];
    let mut events = match text(&item["type"]) {
        "message" if part["type"] == "refusal" => vec![
            item_event("output_item.added", merged(item, json!({"content": []}))),
            content_event("content_part.added", json!({"part": {"type": "refusal", "refusal": ""}})),
            content_event("refusal.delta", json!({"delta": part["refusal"]})),
            content_event("refusal.done", json!({"refusal": part["refusal"]})),
            content_event("content_part.done", json!({"part": part})),
        ],
        "message" => vec![
            item_event("output_item.added", merged(item, json!({"content": []}))),
            content_event("content_part.added", json!({"part": text_part("")})),
            content_event("output_text.delta", json!({"delta": part["text"], "logprobs": []})),
            content_event("output_text.done", json!({"text": part["text"], "logprobs": []})),
            content_event("content_part.done", json!({"part": part})),
        ],
        "function_call" => vec![
            item_event("output_item.added", merged(item, json!({"arguments": ""}))),
            content_event("function_call_arguments.delta", json!({"delta": item["arguments"]})),
            content_event(
                "function_call_arguments.done",
                json!({"name": item["name"], "arguments": item["arguments"]}),
            ),
        ],
        _ => vec![item_event("output_item.added", item.clone())],
    };
    events.push(item_event("output_item.done", item.clone()));
    events
}

fn stream_event(kind: &str, fields: Value) -> Value {
    merged(&fields, json!({"type": format!("response.{kind}")}))
}

/// The events that stream the `finished` response.
fn response_events(finished: &Value) -> Vec<Value> {
    let mut started = merged(finished, json!({"status": "in_progress", "output": [], "usage": null}));
    if started["incomplete_details"].is_object() {
        started["incomplete_details"] = Value::Null;
    }
    let mut events = vec![stream_event("created", json!({"response": started}))];
    for (index, item) in items(&finished["output"]).enumerate() {
        events.extend(item_events(index, item));
    }
    let ending = if finished["status"] == "incomplete" { "incomplete" } else { "completed" };
    events.push(stream_event(ending, json!({"response": finished})));
    for (number, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = number.into();
    }
    events
}
