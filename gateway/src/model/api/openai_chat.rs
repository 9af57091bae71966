//! OpenAI's Chat Completions API, which most other providers and local servers speak too.

use axum::http::Method;
use dryworld_guard::Scan;
use dryworld_units::Tokens;
use serde_json::{Value, json};

use super::{ModelApi, ModelRequestKind, conventional_messages, conventions};
use crate::model::alter::{AlteredAnswer, AnswerCall, Ending, FramedEvent};
use crate::model::billing::ReportedUsage;
use crate::model::json::{item_pointers, items, merged, text};
use crate::model::response_text::{TextCollector, TextKind};
use crate::model::route::split_deployment;
use crate::model::scripted::ScriptedAnswer;
use crate::model::{ModelMessage, OfferedTool, PromptText, RequestedTool, UnsupportedReason};
use crate::sse::sse_payloads;

/// The data of a stream's last event.
const DONE: &str = "[DONE]";
/// The name that a search by the provider is given. This API has no call for it.
const WEB_SEARCH: &str = "web_search";

/// The fields of a message that hold text, as JSON pointers below it.
const TEXT_FIELDS: [(&str, TextKind); 5] = [
    ("reasoning_content", TextKind::Reasoning),
    ("reasoning", TextKind::Reasoning),
    ("content", TextKind::Output),
    ("refusal", TextKind::Output),
    ("audio/transcript", TextKind::Output),
];

/// The wire format of `POST /v1/chat/completions`.
pub(super) struct OpenAiChat;

impl ModelApi for OpenAiChat {
    fn name(&self) -> &'static str {
        "openai-chat"
    }

    fn kind(&self) -> ModelRequestKind {
        ModelRequestKind::Generation
    }

    fn methods_for(&self, endpoint: &str) -> &'static [Method] {
        let (_, endpoint) = split_deployment(endpoint);
        conventions::post_if(endpoint == "chat/completions")
    }

    fn check_request(&self, body: &Value, bytes: &[u8]) -> Result<(), UnsupportedReason> {
        conventions::check_request(body, bytes)
    }

    fn requested_model<'a>(&self, endpoint: &'a str, body: &'a Value) -> Option<&'a str> {
        conventions::deployment_or_model(endpoint, body)
    }

    fn other_models<'a>(&self, body: &'a Value) -> Vec<&'a str> {
        conventions::other_models(body)
    }

    fn unreported_tool(&self, body: &Value) -> Option<&'static str> {
        let has_web_plugin = items(&body["plugins"]).any(|plugin| plugin["id"] == "web");
        // OpenRouter also searches for a model whose name ends with `:online`.
        let searches = !body["web_search_options"].is_null()
            || has_web_plugin
            || text(&body["model"]).ends_with(":online");
        // Azure searches the user's own data for a request that names some.
        let searches_data = items(&body["data_sources"]).next().is_some();
        searches.then_some(WEB_SEARCH).or(searches_data.then_some("data_sources"))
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

    fn is_complete(&self, events: &[Value], body: &str) -> bool {
        let is_finished =
            |choice: &Value| choice["message"].is_object() || !choice["finish_reason"].is_null();
        let has_ended = choices(events).any(is_finished)
            || sse_payloads(body).iter().any(|event| event.data.trim() == DONE);
        // OpenRouter reports a failure of the model's own provider in a choice, under status 200.
        let has_failed = |choice: &Value| !choice["error"].is_null() || choice["finish_reason"] == "error";
        has_ended && !conventions::has_error(events) && !choices(events).any(has_failed)
    }

    fn tool_calls(&self, events: &[Value]) -> Vec<RequestedTool> {
        let mut calls = Vec::new();
        let mut streamed: Vec<StreamedCall<'_>> = Vec::new();
        for choice in choices(events) {
            calls.extend(calls_in(&choice["message"]).map(requested_tool));
            for piece in calls_in(&choice["delta"]) {
                match streamed.iter_mut().rfind(|call| call.is_continued_by(choice, piece)) {
                    Some(call) => call.append(piece),
                    None => streamed.push(StreamedCall::start(choice, piece)),
                }
            }
        }
        calls.extend(streamed.into_iter().map(|call| call.tool));
        // A search model needs no option to search, but cites what it found.
        let messages = choices(events).flat_map(|choice| [&choice["message"], &choice["delta"]]);
        if messages
            .flat_map(|message| items(&message["annotations"]))
            .any(|note| note["type"] == "url_citation")
        {
            calls.push(RequestedTool::hosted(WEB_SEARCH));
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
        let choice = &whole["choices"][0];
        let mut messages = conventional_messages::of_output([&choice["message"]]);
        let usual = ["stop", "tool_calls", "function_call"];
        messages.extend(ModelMessage::of_stop_reason(&choice["finish_reason"], &usual));
        messages
    }

    fn reported_usage<'a>(&self, events: &'a [Value]) -> Vec<ReportedUsage<'a>> {
        conventions::reported_usage(events)
    }

    fn generated_bytes(&self, event: &Value) -> usize {
        conventions::generated_bytes(event)
    }

    fn field_to_request_usage(&self, body: &Value) -> Option<(&'static str, Value)> {
        // Only a stream leaves its usage out.
        if body["stream"] != true || body["stream_options"]["include_usage"] == true {
            return None;
        }
        Some(("stream_options", merged(&body["stream_options"], json!({"include_usage": true}))))
    }

    fn is_added_usage_event(&self, event: &Value) -> bool {
        // Code that never asked for usage may assume that every event has a choice, and this one has none.
        event["usage"].is_object() && event["choices"][0].is_null()
    }

    fn conversation_field(&self) -> Option<&'static str> {
        Some("messages")
    }

    fn visit_untrusted_text(&self, conversation: &mut Value, visit: &mut dyn FnMut(Scan, &mut String)) {
        conventions::visit_untrusted_text(conversation, visit);
    }

    fn find_text(&self, event: &Value, collector: &mut TextCollector) {
        for (position, choice) in items(&event["choices"]).enumerate() {
            for holder in ["message", "delta"] {
                let message = &choice[holder];
                let pointer = format!("/choices/{position}/{holder}");
                let passage_key =
                    |field: &str| (holder == "delta").then(|| format!("{} {field}", choice["index"]));
                if message["audio"].is_object() || message["images"][0].is_object() {
                    collector.note_media();
                }
                for (field, kind) in TEXT_FIELDS {
                    collector.add(event, format!("{pointer}/{field}"), kind, passage_key(field));
                }
                // Some servers send the content as a list of parts.
                for part in item_pointers(event, &format!("{pointer}/content")) {
                    collector.add(event, format!("{part}/text"), TextKind::Output, passage_key("content"));
                }
            }
        }
    }

    fn remove_token_copies(&self, event: &mut Value) {
        conventions::remove_logprobs(event);
    }

    fn scripted_body(&self, answer: &ScriptedAnswer<'_>) -> Value {
        let choice =
            json!({"index": 0, "message": scripted_message(answer), "finish_reason": finish_reason(answer)});
        completion(answer, "chat.completion", choice, scripted_usage(answer))
    }

    fn scripted_stream(&self, answer: &ScriptedAnswer<'_>) -> String {
        let content = json!({"index": 0, "delta": scripted_message(answer), "finish_reason": null});
        let ending = json!({"index": 0, "delta": {}, "finish_reason": finish_reason(answer)});
        let first = completion(answer, "chat.completion.chunk", content, Value::Null);
        let last = completion(answer, "chat.completion.chunk", ending, scripted_usage(answer));
        format!("data: {first}\n\ndata: {last}\n\ndata: {DONE}\n\n")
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
        let message = "This model's maximum context length is 128000 tokens. However, your messages resulted in 131072 tokens. Please reduce the length of the messages.";
        conventions::openai_context_length_error(message, "messages")
    }

    fn whole_answer(&self, events: &[Value]) -> Value {
        match events {
            [body] if body["choices"][0]["message"].is_object() => body.clone(),
            chunks => joined_chunks(chunks),
        }
    }

    fn answer_calls(&self, whole: &Value) -> Vec<AnswerCall> {
        let to_call = |call: &Value| {
            let RequestedTool { name, arguments, .. } = requested_tool(call);
            AnswerCall { id: text(&call["id"]).to_owned(), name, arguments, original: call.clone() }
        };
        items(&whole["choices"][0]["message"]["tool_calls"])
            .filter(|call| call["function"].is_object())
            .map(to_call)
            .collect()
    }

    fn rewrite_answer(&self, whole: &mut Value, altered: &AlteredAnswer) {
        let choice = &mut whole["choices"][0];
        let to_json = |call: &AnswerCall| {
            merged(
                &call.original,
                json!({"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}),
            )
        };
        choice["message"]["tool_calls"] = altered.calls.iter().map(to_json).collect();
        if let Some(preamble) = altered.preamble {
            choice["message"]["content"] =
                format!("{preamble} {}", text(&choice["message"]["content"])).trim_end().into();
        }
        match altered.ending {
            Ending::Unchanged => {}
            Ending::TokenLimit => choice["finish_reason"] = "length".into(),
            Ending::Refusal(words) => {
                choice["message"] = json!({"role": "assistant", "content": null, "refusal": words});
                choice["finish_reason"] = "stop".into();
            }
        }
    }

    fn answer_as_body(&self, whole: Value) -> Value {
        whole
    }

    fn answer_as_events(&self, whole: &Value) -> Vec<FramedEvent> {
        let chunk = |delta: Value, finish_reason: &Value, usage: &Value, has_arguments| {
            let choice = json!({"index": 0, "delta": delta, "finish_reason": finish_reason});
            let chunk = merged(
                whole,
                json!({"object": "chat.completion.chunk", "choices": [choice], "usage": usage}),
            );
            FramedEvent { text: format!("data: {chunk}\n\n"), has_arguments }
        };
        let null = &Value::Null;
        let choice = &whole["choices"][0];
        let mut words = choice["message"].as_object().cloned().unwrap_or_default();
        let calls = words.remove("tool_calls").unwrap_or_default();
        let mut events = vec![chunk(words.into(), null, null, false)];
        for (index, call) in items(&calls).enumerate() {
            let function = &call["function"];
            let start = merged(
                call,
                json!({"index": index, "function": {"name": function["name"], "arguments": ""}}),
            );
            let rest = json!({"index": index, "function": {"arguments": function["arguments"]}});
            events.push(chunk(json!({"tool_calls": [start]}), null, null, false));
            events.push(chunk(json!({"tool_calls": [rest]}), null, null, true));
        }
        events.push(chunk(json!({}), &choice["finish_reason"], &whole["usage"], false));
        events.push(FramedEvent { text: format!("data: {DONE}\n\n"), has_arguments: false });
        events
    }
}

/// A call to a tool that a stream sends in pieces, under one index.
struct StreamedCall<'a> {
    choice_index: &'a Value,
    call_index: &'a Value,
    id: &'a Value,
    /// The pieces so far, joined.
    tool: RequestedTool,
}

impl<'a> StreamedCall<'a> {
    fn start(choice: &'a Value, piece: &'a Value) -> Self {
        Self {
            choice_index: &choice["index"],
            call_index: &piece["index"],
            id: &piece["id"],
            tool: requested_tool(piece),
        }
    }

    /// Some servers give every call index 0, so a piece with a new id starts a new call.
    fn is_continued_by(&self, choice: &Value, piece: &Value) -> bool {
        *self.choice_index == choice["index"]
            && *self.call_index == piece["index"]
            && (text(&piece["id"]).is_empty() || *self.id == piece["id"])
    }

    fn append(&mut self, piece: &Value) {
        let RequestedTool { name, arguments, .. } = requested_tool(piece);
        // Some servers repeat the whole name in every piece.
        if self.tool.name != name {
            self.tool.name += &name;
        }
        self.tool.arguments += &arguments;
    }
}

fn choices(events: &[Value]) -> impl Iterator<Item = &Value> {
    events.iter().flat_map(|event| items(&event["choices"]))
}

/// The calls in a message or a delta, including one in the older `function_call` field.
fn calls_in(message: &Value) -> impl Iterator<Item = &Value> {
    items(&message["tool_calls"]).chain(message.get("function_call")).filter(|call| call.is_object())
}

fn requested_tool(call: &Value) -> RequestedTool {
    let name = [&call["function"]["name"], &call["custom"]["name"], &call["name"]].map(text).concat();
    RequestedTool { name, hosted: false, arguments: conventions::call_arguments(call) }
}

fn scripted_message(answer: &ScriptedAnswer<'_>) -> Value {
    let mut message = json!({"role": "assistant", "content": answer.text});
    if let Some(call) = answer.call {
        let id = format!("call_{}", answer.number);
        let function = json!({"name": call.name, "arguments": call.arguments.to_string()});
        message["tool_calls"] = json!([{"index": 0, "id": id, "type": "function", "function": function}]);
    }
    message
}

fn finish_reason(answer: &ScriptedAnswer<'_>) -> &'static str {
    if answer.call.is_some() { "tool_calls" } else { "stop" }
}

fn scripted_usage(answer: &ScriptedAnswer<'_>) -> Value {
    let Tokens { input, output, .. } = answer.tokens;
    json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output})
}

/// A whole completion, or a chunk of one, as `object` says.
fn completion(answer: &ScriptedAnswer<'_>, object: &str, choice: Value, usage: Value) -> Value {
    json!({
        "id": format!("chatcmpl-{}", answer.number),
        "object": object,
        "created": answer.number,
        "model": answer.model,
        "choices": [choice],
        "usage": usage,
    })
}

/// The completion that the `chunks` of a stream add up to. Only the first choice is kept.
fn joined_chunks(chunks: &[Value]) -> Value {
    let mut message = json!({"role": "assistant", "content": null});
    let mut finish_reason = &Value::Null;
    let mut calls: Vec<(StreamedCall<'_>, &Value)> = Vec::new();
    for choice in choices(chunks).filter(|choice| choice["index"].as_u64().unwrap_or(0) == 0) {
        for (field, piece) in choice["delta"].as_object().into_iter().flatten() {
            match piece {
                _ if field == "role" || field == "tool_calls" => {}
                Value::String(more) => message[field] = format!("{}{more}", text(&message[field])).into(),
                Value::Null => {}
                other => message[field] = other.clone(),
            }
        }
        for piece in items(&choice["delta"]["tool_calls"]).filter(|piece| piece.is_object()) {
            match calls.iter_mut().rfind(|(call, _)| call.is_continued_by(choice, piece)) {
                Some((call, _)) => call.append(piece),
                None => calls.push((StreamedCall::start(choice, piece), piece)),
            }
        }
        if !choice["finish_reason"].is_null() {
            finish_reason = &choice["finish_reason"];
        }
    }
    let to_json = |(call, first_piece): (StreamedCall<'_>, &Value)| {
        merged(first_piece, json!({"function": {"name": call.tool.name, "arguments": call.tool.arguments}}))
    };
    message["tool_calls"] = calls.into_iter().map(to_json).collect();
    let usage = chunks.iter().map(|chunk| &chunk["usage"]).rfind(|usage| usage.is_object());
    let choice = json!({"index": 0, "message": message, "finish_reason": finish_reason});
    merged(chunks.last().unwrap_or(&Value::Null), json!({"choices": [choice], "usage": usage}))
}
