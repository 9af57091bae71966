//! The shapes that OpenAI's and Anthropic's APIs have in common, or nearly so.
//!
//! Each reader accepts the field names of all of these APIs, because compatible servers and gateways mix them.
//! An API of another design, with other field names, must not use these.

use crate::model::billing::ModelRole;
use axum::http::Method;
use dryworld_guard::Scan;
use dryworld_units::Tokens;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::model::alter::FramedEvent;
use crate::model::billing::ReportedUsage;
use crate::model::json::{items, text};
use crate::model::route::split_deployment;
use crate::model::{OfferedTool, PromptText, UnsupportedReason};

const SYSTEM_ROLES: &[&str] = &["system", "developer"];
/// The fields of a message or of its parts that hold text, or hold further parts.
const PROMPT_TEXT_FIELDS: [&str; 8] =
    ["content", "text", "output", "source", "title", "context", "stdout", "stderr"];
/// The fields of a response that hold generated text.
const GENERATED_TEXT_FIELDS: [&str; 8] =
    ["content", "text", "delta", "arguments", "partial_json", "thinking", "reasoning", "reasoning_content"];

/// The name under which the models of Anthropic's `fallbacks: "default"` are checked and priced. The request does not
/// say which they are.
const DEFAULT_FALLBACKS: &str = "fallbacks:default";

pub(super) fn post_if(is_endpoint: bool) -> &'static [Method] {
    if is_endpoint { &[Method::POST] } else { &[] }
}

/// At Azure, the deployment in the path decides which model runs, whatever the body says.
pub(super) fn deployment_or_model<'a>(endpoint: &'a str, body: &'a Value) -> Option<&'a str> {
    let (deployment, _) = split_deployment(endpoint);
    deployment.or(body["model"].as_str())
}

/// The models in Anthropic's `fallbacks` and in OpenRouter's `models`.
pub(in crate::model) fn fallback_models(body: &Value) -> Vec<&str> {
    let mut models = Vec::new();
    for list in [&body["fallbacks"], &body["models"]] {
        if list.is_string() {
            models.push(DEFAULT_FALLBACKS);
        }
        models
            .extend(items(list).map(|entry| entry.as_str().or(entry["model"].as_str()).unwrap_or("unnamed")));
    }
    models
}

/// The fallbacks, and the models of tools such as an advisor.
pub(super) fn other_models(body: &Value) -> Vec<&str> {
    let mut models = fallback_models(body);
    models.extend(items(&body["tools"]).filter_map(|tool| tool["model"].as_str()));
    for field in ["tools", "messages", "input"] {
        find_tool_models(&body[field], &mut models);
    }
    models
}

/// Finds the tools that run a model of their own. They can also be added in the middle of a conversation.
fn find_tool_models<'a>(value: &'a Value, models: &mut Vec<&'a str>) {
    let kind = text(&value["type"]);
    if kind.starts_with("advisor_2") || kind == "image_generation" {
        models.extend([&value["model"], &value["svg"]["model"]].into_iter().filter_map(Value::as_str));
    } else if !kind.ends_with("tool_use") {
        let members = value.as_object().into_iter().flat_map(|members| members.values());
        for inner in items(value).chain(members) {
            find_tool_models(inner, models);
        }
    }
}

pub(super) fn check_request(body: &Value, bytes: &[u8]) -> Result<(), UnsupportedReason> {
    if !matches!(body["background"], Value::Null | Value::Bool(false)) {
        return Err(UnsupportedReason::Background);
    }
    if body.is_object() && is_ambiguous(body, bytes) {
        return Err(UnsupportedReason::Ambiguous);
    }
    Ok(())
}

/// Whether a field that chooses a model or a mode comes twice or in another letter case, which servers read differently.
fn is_ambiguous(body: &Value, bytes: &[u8]) -> bool {
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "serde refuses a field that comes twice, which is all that is wanted")]
    struct UniqueFields {
        model: Option<IgnoredAny>,
        background: Option<IgnoredAny>,
        stream: Option<IgnoredAny>,
        fallbacks: Option<IgnoredAny>,
        models: Option<IgnoredAny>,
        tools: Option<IgnoredAny>,
    }
    let is_in_other_case = |name: &String| {
        ["model", "background", "stream", "fallbacks", "models", "tools"]
            .iter()
            .any(|known| name != known && name.eq_ignore_ascii_case(known))
    };
    serde_json::from_slice::<UniqueFields>(bytes).is_err()
        || body.as_object().is_some_and(|fields| fields.keys().any(is_in_other_case))
}

pub(super) fn read_prompt(body: &Value) -> PromptText {
    let top_level = [&body["system"], &body["instructions"]];
    let system = || top_level.into_iter().chain(message_contents(body, SYSTEM_ROLES));
    let user_messages: String = message_contents(body, &["user"]).map(string_lines).collect();
    PromptText {
        system: system().map(string_lines).collect(),
        user: format!("{}{user_messages}", text(&body["input"])),
        all: top_level.into_iter().chain([&body["messages"], &body["input"]]).map(string_lines).collect(),
        system_prompts: system().map(content_text).filter(|prompt| !prompt.trim().is_empty()).collect(),
    }
}

/// The content of each message that has one of `roles`.
fn message_contents<'a>(body: &'a Value, roles: &'static [&str]) -> impl Iterator<Item = &'a Value> {
    let messages = items(&body["messages"]).chain(items(&body["input"]));
    messages
        .filter(|message| roles.iter().any(|role| message["role"] == *role))
        .map(|message| &message["content"])
}

/// The text of a message's content, which is a string or a list of parts.
fn content_text(content: &Value) -> String {
    match content {
        Value::Array(parts) => {
            parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n")
        }
        _ => text(content).to_owned(),
    }
}

/// Every string in `value`, one on each line, except for the values of `type` fields.
pub(super) fn string_lines(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(string_lines).collect(),
        Value::Object(members) => members
            .iter()
            .filter(|(name, _)| *name != "type")
            .map(|(_, member)| string_lines(member))
            .collect(),
        _ => String::new(),
    }
}

pub(super) fn offered_tools(body: &Value) -> Vec<OfferedTool<'_>> {
    let offered = items(&body["tools"]).map(|definition| {
        let tool = definition.get("function").unwrap_or(definition);
        OfferedTool {
            name: tool["name"].as_str().or(definition["type"].as_str()).unwrap_or_default(),
            schema: tool.get("parameters").unwrap_or(&tool["input_schema"]),
            definition,
        }
    });
    offered.collect()
}

/// `conversation` is a list of messages, or one string from the user.
pub(super) fn visit_untrusted_text(conversation: &mut Value, visit: &mut dyn FnMut(Scan, &mut String)) {
    match conversation {
        Value::String(text) => visit(Scan::Input, text),
        Value::Array(messages) => {
            for message in messages {
                if let Some(scan) = scan_for(message) {
                    visit_part(message, scan, visit);
                }
            }
        }
        _ => {}
    }
}

/// The scan that applies to a message or a part of one. The agent's own instructions and the model's earlier turns
/// have none.
fn scan_for(part: &Value) -> Option<Scan> {
    match (text(&part["role"]), text(&part["type"])) {
        ("user", _) => Some(Scan::Input),
        ("tool" | "function", _) | (_, "tool_result" | "document" | "search_result") => Some(Scan::Content),
        (_, kind) if kind.ends_with("_call_output") => Some(Scan::Content),
        _ => None,
    }
}

/// `outer_scan` applies unless `part` has its own, as a tool's result inside a user's message does.
fn visit_part(part: &mut Value, outer_scan: Scan, visit: &mut dyn FnMut(Scan, &mut String)) {
    let scan = scan_for(part).unwrap_or(outer_scan);
    // In a part of any other type, `data` is base64.
    let data_is_text = part["type"] == "text";
    match part {
        Value::String(text) => visit(scan, text),
        Value::Array(items) => items.iter_mut().for_each(|item| visit_part(item, scan, visit)),
        Value::Object(members) => {
            for (name, member) in members {
                if PROMPT_TEXT_FIELDS.contains(&name.as_str()) || (name == "data" && data_is_text) {
                    visit_part(member, scan, visit);
                }
            }
        }
        _ => {}
    }
}

/// Whether any of `events` reports an error.
pub(super) fn has_error(events: &[Value]) -> bool {
    events.iter().any(|event| !event["error"].is_null() || event["type"] == "error")
}

/// The arguments of a call to a tool, as JSON text. OpenAI sends them as text, and some other servers as an object.
pub(super) fn call_arguments(call: &Value) -> String {
    let arguments = &call.get("function").unwrap_or(call)["arguments"];
    if arguments.is_object() { arguments.to_string() } else { text(arguments).to_owned() }
}

pub(super) fn reported_model(event: &Value) -> Option<&str> {
    let names = [&event["model"], &event["message"]["model"], &event["response"]["model"]];
    names.into_iter().map(text).find(|name| !name.is_empty())
}

/// The tokens of a response. Anthropic's top-level counts leave out compaction, advisors and declined attempts, which
/// are all in its `iterations`.
pub(super) fn reported_usage(events: &[Value]) -> Vec<ReportedUsage<'_>> {
    let usages = || {
        events
            .iter()
            .flat_map(|event| [&event["usage"], &event["response"]["usage"], &event["message"]["usage"]])
    };
    let iterations =
        usages().map(|usage| &usage["iterations"]).rfind(|list| list[0].is_object()).unwrap_or(&Value::Null);
    let mut parts = Vec::new();
    for iteration in items(iterations) {
        parts.push(ReportedUsage {
            model: iteration["model"].as_str(),
            role: match text(&iteration["type"]) {
                "advisor_message" => ModelRole::Advisor,
                "fallback_message" => ModelRole::Fallback,
                _ => ModelRole::Called,
            },
            tokens: tokens_in(iteration),
        });
    }
    if !items(iterations).any(|iteration| matches!(text(&iteration["type"]), "message" | "fallback_message"))
    {
        // The counts in a stream are running totals, so the largest of each is the final one.
        let tokens =
            usages().map(tokens_in).fold(Tokens::default(), |most, next| most.combine(next, u64::max));
        parts.push(ReportedUsage {
            model: events.iter().find_map(reported_model),
            role: ModelRole::Called,
            tokens,
        });
    }
    parts
}

/// The counts in one `usage` object. Anthropic's `input_tokens` leaves cached tokens out, and OpenAI's has them.
fn tokens_in(usage: &Value) -> Tokens {
    let count = |pointer: &str| usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
    let detail = |name: &str| {
        count(&format!("/prompt_tokens_details/{name}")).max(count(&format!("/input_tokens_details/{name}")))
    };
    let (read_apart, written_apart) =
        (count("/cache_read_input_tokens"), count("/cache_creation_input_tokens"));
    let input = count("/prompt_tokens")
        .max(count("/input_tokens").saturating_add(read_apart).saturating_add(written_apart));
    // What a total has beyond the input, such as hidden reasoning, is priced as output.
    let beyond_input = count("/total_tokens").saturating_sub(input);
    Tokens {
        input,
        output: count("/completion_tokens").max(count("/output_tokens")).max(beyond_input),
        cache_read: read_apart.max(detail("cached_tokens")).max(count("/prompt_cache_hit_tokens")),
        cache_write: written_apart.max(detail("cache_write_tokens")),
        cache_write_long: count("/cache_creation/ephemeral_1h_input_tokens")
            .max(detail("cache_write_tokens_details/ttl_12h_tokens")),
    }
}

/// This leaves out the ids and names that every event of a stream repeats.
pub(super) fn generated_bytes(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(generated_bytes).sum(),
        Value::Object(members) => {
            let bytes_of = |(name, member): (&String, &Value)| match member {
                Value::String(text) if GENERATED_TEXT_FIELDS.contains(&name.as_str()) => text.len(),
                _ => generated_bytes(member),
            };
            members.iter().map(bytes_of).sum()
        }
        _ => 0,
    }
}

/// Empties every `logprobs` field in `value`.
pub(super) fn remove_logprobs(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_logprobs),
        Value::Object(members) => {
            for (name, member) in members {
                match (name.as_str(), &mut *member) {
                    ("logprobs", Value::Array(tokens)) => tokens.clear(),
                    ("logprobs", _) => *member = Value::Null,
                    _ => remove_logprobs(member),
                }
            }
        }
        _ => {}
    }
}

/// A stream in which each of `events` is named after its `type` field.
pub(super) fn typed_stream(events: &[Value]) -> String {
    events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", text(&event["type"]))).collect()
}

pub(super) fn error_message(body: &Value) -> Option<&str> {
    body["error"]["message"].as_str()
}

/// An error in a shape that both OpenAI's and Anthropic's clients read.
pub(in crate::model) fn error_body(kind: &str, message: &str) -> Value {
    json!({"type": "error", "error": {"type": kind, "code": kind, "message": message, "param": null}})
}

pub(super) fn openai_rate_limit_error() -> Value {
    let message = "Rate limit reached for requests. Please try again shortly.";
    json!({"error": {"message": message, "type": "requests", "param": null, "code": "rate_limit_exceeded"}})
}

/// OpenAI's error for a prompt that is too long. `param` is the request's field that holds the prompt.
pub(super) fn openai_context_length_error(message: &str, param: &str) -> Value {
    json!({"error": {"message": message, "type": "invalid_request_error", "param": param, "code": "context_length_exceeded"}})
}

/// `event` as a part of a stream in which each event is named after its `type` field.
pub(super) fn typed_event(event: &Value) -> FramedEvent {
    let has_arguments = event["type"] == "response.function_call_arguments.delta"
        || event["delta"]["type"] == "input_json_delta";
    FramedEvent { text: typed_stream(std::slice::from_ref(event)), has_arguments }
}
