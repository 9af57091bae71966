//! Google's Gemini API.
//!
//! Its requests are protocol buffers in JSON. So each field may be spelt in camel case or in snake case, and a list of
//! one item may be written as that item. `streamGenerateContent` sends server-sent events with `alt=sse`, and otherwise
//! one JSON list of the same events.

use crate::model::billing::ModelRole;
use axum::http::Method;
use dryworld_guard::Scan;
use dryworld_units::Tokens;
use serde_json::{Value, json};

use super::{ModelApi, ModelRequestKind, conventions, gemini_messages};
use crate::model::alter::{AlteredAnswer, AnswerCall, Ending, FramedEvent};
use crate::model::billing::ReportedUsage;
use crate::model::json::{item_pointers, items, merged, text};
use crate::model::response_text::{TextCollector, TextKind};
use crate::model::route::is_name;
use crate::model::scripted::ScriptedAnswer;
use crate::model::{ModelMessage, OfferedTool, PromptText, RequestedTool, UnsupportedReason};

/// The wire format of the methods of `POST /v1beta/models/MODEL:METHOD`.
#[derive(PartialEq)]
pub(super) enum Gemini {
    Generate,
    StreamGenerate,
    Embed,
    CountTokens,
}

impl ModelApi for Gemini {
    fn name(&self) -> &'static str {
        match self {
            Self::Generate | Self::StreamGenerate => "gemini",
            Self::Embed => "gemini-embeddings",
            Self::CountTokens => "lookup",
        }
    }

    fn kind(&self) -> ModelRequestKind {
        match self {
            Self::Generate | Self::StreamGenerate => ModelRequestKind::Generation,
            Self::Embed => ModelRequestKind::Embeddings,
            Self::CountTokens => ModelRequestKind::Lookup,
        }
    }

    fn methods_for(&self, endpoint: &str) -> &'static [Method] {
        let Some((_, method)) = split_endpoint(endpoint) else { return &[] };
        conventions::post_if(match self {
            Self::Generate => method == "generateContent",
            Self::StreamGenerate => method == "streamGenerateContent",
            Self::Embed => method == "embedContent" || method == "batchEmbedContents",
            Self::CountTokens => method == "countTokens",
        })
    }

    fn check_request(&self, body: &Value, bytes: &[u8]) -> Result<(), UnsupportedReason> {
        conventions::check_request(body, bytes)
    }

    fn requested_model<'a>(&self, endpoint: &'a str, _body: &'a Value) -> Option<&'a str> {
        split_endpoint(endpoint).map(|(model, _)| model)
    }

    fn other_models<'a>(&self, body: &'a Value) -> Vec<&'a str> {
        let named =
            list(&body["requests"]).iter().chain([body]).filter_map(|request| request["model"].as_str());
        named.map(|model| model.trim_start_matches("models/")).collect()
    }

    fn unreported_tool(&self, body: &Value) -> Option<&'static str> {
        let has_servers = |tool: &Value| !list(field(tool, "mcpServers", "mcp_servers")).is_empty();
        list(&body["tools"]).iter().any(has_servers).then_some("mcp_servers")
    }

    fn wants_stream(&self, query: &str, _body: &Value) -> bool {
        *self == Self::StreamGenerate
            && query.split(['?', '&']).any(|part| matches!(part, "alt=sse" | "$alt=sse" | "%24alt=sse"))
    }

    fn read_prompt(&self, body: &Value) -> PromptText {
        let instruction = field(body, "systemInstruction", "system_instruction");
        let contents = list(&body["contents"]);
        let system: Vec<&str> = texts(instruction).collect();
        let from_user = contents.iter().filter(|content| content["role"] != "model").flat_map(texts);
        let all = [instruction]
            .into_iter()
            .chain(contents)
            .map(|content| conventions::string_lines(&content["parts"]));
        PromptText {
            system: system.iter().map(|words| format!("{words}\n")).collect(),
            user: from_user.map(|words| format!("{words}\n")).collect(),
            all: all.collect(),
            system_prompts: Vec::from_iter(
                Some(system.join("\n")).filter(|prompt| !prompt.trim().is_empty()),
            ),
        }
    }

    fn offered_tools<'a>(&self, body: &'a Value) -> Vec<OfferedTool<'a>> {
        let mut offered = Vec::new();
        for (kind, value) in list(&body["tools"]).iter().filter_map(Value::as_object).flatten() {
            if !matches!(kind.as_str(), "functionDeclarations" | "function_declarations") {
                offered.push(OfferedTool { name: kind, schema: &Value::Null, definition: value });
                continue;
            }
            for definition in list(value) {
                let json_schema = field(definition, "parametersJsonSchema", "parameters_json_schema");
                let schema = definition.get("parameters").unwrap_or(json_schema);
                offered.push(OfferedTool { name: text(&definition["name"]), schema, definition });
            }
        }
        offered
    }

    fn is_complete(&self, events: &[Value], _body: &str) -> bool {
        let has_ended = match self.kind() {
            ModelRequestKind::Generation => {
                candidates(events).any(|candidate| candidate["finishReason"].is_string())
                    || events.iter().any(|event| event["promptFeedback"]["blockReason"].is_string())
            }
            _ => !events.is_empty(),
        };
        has_ended && !conventions::has_error(events)
    }

    fn tool_calls(&self, events: &[Value]) -> Vec<RequestedTool> {
        let mut calls = Vec::new();
        for candidate in candidates(events) {
            for call in parts(candidate).filter_map(|part| part.get("functionCall")) {
                calls.push(RequestedTool {
                    name: text(&call["name"]).to_owned(),
                    hosted: false,
                    arguments: arguments(call),
                });
            }
            for tool in hosted_tools(candidate).map(RequestedTool::hosted) {
                if !calls.contains(&tool) {
                    calls.push(tool);
                }
            }
        }
        calls
    }

    fn reported_model<'a>(&self, event: &'a Value) -> Option<&'a str> {
        event["modelVersion"].as_str()
    }

    fn error_message<'a>(&self, body: &'a Value) -> Option<&'a str> {
        conventions::error_message(list(body).first()?)
    }

    fn prompt_messages(&self, body: &Value) -> Vec<ModelMessage> {
        gemini_messages::of_prompt(body)
    }

    fn answer_messages(&self, events: &[Value]) -> Vec<ModelMessage> {
        gemini_messages::of_answer(&self.whole_answer(events))
    }

    fn reported_usage<'a>(&self, events: &'a [Value]) -> Vec<ReportedUsage<'a>> {
        let mut tokens = Tokens::default();
        for event in events {
            let count = |name: &str| event["usageMetadata"][name].as_u64().unwrap_or(0);
            let input = count("promptTokenCount").saturating_add(count("toolUsePromptTokenCount"));
            // Thinking is billed as output, but is not among the candidates' tokens.
            let output = count("candidatesTokenCount").saturating_add(count("thoughtsTokenCount"));
            let output = output.max(count("totalTokenCount").saturating_sub(input));
            let so_far =
                Tokens { cache_read: count("cachedContentTokenCount"), ..Tokens::new(input, output) };
            tokens = tokens.combine(so_far, u64::max);
        }
        vec![ReportedUsage { model: None, role: ModelRole::Called, tokens }]
    }

    fn generated_bytes(&self, event: &Value) -> usize {
        let bytes_of = |part: &Value| {
            text(&part["text"]).len() + part.get("functionCall").map_or(0, |call| arguments(call).len())
        };
        items(&event["candidates"]).flat_map(parts).map(bytes_of).sum()
    }

    fn field_to_request_usage(&self, _body: &Value) -> Option<(&'static str, Value)> {
        None
    }

    fn is_added_usage_event(&self, _event: &Value) -> bool {
        false
    }

    fn conversation_field(&self) -> Option<&'static str> {
        (self.kind() == ModelRequestKind::Generation).then_some("contents")
    }

    fn visit_untrusted_text(&self, conversation: &mut Value, visit: &mut dyn FnMut(Scan, &mut String)) {
        for content in list_mut(conversation).iter_mut().filter(|content| content["role"] != "model") {
            let parts = content.get_mut("parts").map(list_mut).unwrap_or_default();
            for (name, value) in parts.iter_mut().filter_map(Value::as_object_mut).flatten() {
                match name.as_str() {
                    "text" => visit_strings(value, Scan::Input, visit),
                    "functionResponse" | "function_response" => {
                        if let Some(result) = value.get_mut("response") {
                            visit_strings(result, Scan::Content, visit);
                        }
                    }
                    _ => {}
                }
            }
        }
    }

    fn find_text(&self, event: &Value, collector: &mut TextCollector) {
        let chunks = if event.is_array() { item_pointers(event, "") } else { vec![String::new()] };
        for candidate in chunks.iter().flat_map(|chunk| item_pointers(event, &format!("{chunk}/candidates")))
        {
            let index = event.pointer(&format!("{candidate}/index")).and_then(Value::as_u64).unwrap_or(0);
            for pointer in item_pointers(event, &format!("{candidate}/content/parts")) {
                let Some(part) = event.pointer(&pointer) else { continue };
                if part["inlineData"].is_object() || part["fileData"].is_object() {
                    collector.note_media();
                }
                let is_thought = part["thought"] == true;
                let kind = if is_thought { TextKind::Reasoning } else { TextKind::Output };
                collector.add(event, format!("{pointer}/text"), kind, Some(format!("{index} {is_thought}")));
            }
        }
    }

    fn remove_token_copies(&self, event: &mut Value) {
        for candidates in list_mut(event).iter_mut().filter_map(|chunk| chunk.get_mut("candidates")) {
            for candidate in list_mut(candidates).iter_mut().filter_map(Value::as_object_mut) {
                candidate.remove("logprobsResult");
                // These quote the parts of the answer that a search supports.
                if let Some(Value::Object(grounding)) = candidate.get_mut("groundingMetadata") {
                    grounding.remove("groundingSupports");
                }
            }
        }
    }

    fn scripted_body(&self, answer: &ScriptedAnswer<'_>) -> Value {
        match self {
            Self::Generate => scripted_response(answer),
            Self::StreamGenerate => json!([scripted_response(answer)]),
            Self::Embed => json!({"embeddings": []}),
            Self::CountTokens => json!({"totalTokens": answer.tokens.input}),
        }
    }

    fn scripted_stream(&self, answer: &ScriptedAnswer<'_>) -> String {
        self.first_stream_event(&scripted_response(answer).to_string())
    }

    fn first_stream_event(&self, data: &str) -> String {
        format!("data: {data}\r\n\r\n")
    }

    fn error_body(&self, status: u16, _kind: &str, message: &str) -> Value {
        let name = match status {
            400 => "INVALID_ARGUMENT",
            403 => "PERMISSION_DENIED",
            429 => "RESOURCE_EXHAUSTED",
            502 | 503 => "UNAVAILABLE",
            504 => "DEADLINE_EXCEEDED",
            _ => "INTERNAL",
        };
        json!({"error": {"code": status, "message": message, "status": name}})
    }

    fn rate_limit_error(&self) -> Value {
        self.error_body(429, "", "Resource has been exhausted (e.g. check quota).")
    }

    fn context_length_error(&self) -> Value {
        let message =
            "The input token count (1056768) exceeds the maximum number of tokens allowed (1048576).";
        self.error_body(400, "", message)
    }

    /// Only the first candidate is kept. Each call's `args` is JSON text.
    fn whole_answer(&self, events: &[Value]) -> Value {
        let mut candidate = json!({});
        let mut all_parts = Vec::new();
        for piece in candidates(events).filter(|piece| piece["index"].as_u64().unwrap_or(0) == 0) {
            candidate = merged(&candidate, piece.clone());
            for part in parts(piece) {
                all_parts.push(match part.get("functionCall") {
                    Some(call) => with_call_fields(part, json!({"args": arguments(call)})),
                    None => part.clone(),
                });
            }
        }
        candidate["content"] = json!({"role": "model", "parts": all_parts});
        let whole = events.iter().fold(json!({}), |whole, event| merged(&whole, event.clone()));
        merged(&whole, json!({"candidates": [candidate]}))
    }

    fn answer_calls(&self, whole: &Value) -> Vec<AnswerCall> {
        let to_call = |part: &Value| {
            let call = part.get("functionCall")?;
            let [id, name, arguments] = ["id", "name", "args"].map(|name| text(&call[name]).to_owned());
            Some(AnswerCall { id, name, arguments, original: part.clone() })
        };
        parts(&whole["candidates"][0]).filter_map(to_call).collect()
    }

    fn rewrite_answer(&self, whole: &mut Value, altered: &AlteredAnswer) {
        let candidate = &mut whole["candidates"][0];
        let mut new_parts: Vec<Value> =
            parts(candidate).filter(|part| part.get("functionCall").is_none()).cloned().collect();
        new_parts.extend(altered.preamble.map(|preamble| json!({"text": preamble})));
        for call in &altered.calls {
            let mut part =
                with_call_fields(&call.original, json!({"name": call.name, "args": call.arguments}));
            // Many of Gemini's models give their calls no id.
            if !call.id.is_empty() || call.original["functionCall"]["id"].is_string() {
                part = with_call_fields(&part, json!({"id": call.id}));
            }
            new_parts.push(part);
        }
        match altered.ending {
            Ending::Unchanged => {}
            Ending::TokenLimit => candidate["finishReason"] = "MAX_TOKENS".into(),
            Ending::Refusal(words) => new_parts = vec![json!({"text": words})],
        }
        candidate["content"]["parts"] = new_parts.into();
    }

    fn answer_as_body(&self, mut whole: Value) -> Value {
        let sent: Value = parts(&whole["candidates"][0]).filter_map(part_as_sent).collect();
        whole["candidates"][0]["content"]["parts"] = sent;
        if *self == Self::StreamGenerate { json!([whole]) } else { whole }
    }

    fn answer_as_events(&self, whole: &Value) -> Vec<FramedEvent> {
        let frame = |chunk: Value| self.first_stream_event(&chunk.to_string());
        let content = |part: Value| json!({"role": "model", "parts": [part]});
        let candidate = &whole["candidates"][0];
        let mut events = Vec::new();
        for part in parts(candidate) {
            let chunk = |sent| merged(whole, json!({"candidates": [{"index": 0, "content": content(sent)}]}));
            let text = part_as_sent(part).map(chunk).map(frame).unwrap_or_default();
            events.push(FramedEvent { text, has_arguments: part.get("functionCall").is_some() });
        }
        let ending = merged(candidate, json!({"content": content(json!({"text": ""}))}));
        events.push(FramedEvent {
            text: frame(merged(whole, json!({"candidates": [ending]}))),
            has_arguments: false,
        });
        events
    }
}

/// The model and the method in `models/MODEL:METHOD`.
fn split_endpoint(endpoint: &str) -> Option<(&str, &str)> {
    endpoint.strip_prefix("models/")?.split_once(':').filter(|(model, _)| is_name(model))
}

/// A field of a request, under either of its spellings.
pub(super) fn field<'a>(object: &'a Value, camel_case: &str, snake_case: &str) -> &'a Value {
    object.get(camel_case).unwrap_or(&object[snake_case])
}

/// The items of a list, which may be written as its only item.
pub(super) fn list(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        only => std::slice::from_ref(only),
    }
}

fn list_mut(value: &mut Value) -> &mut [Value] {
    match value {
        Value::Array(items) => items,
        only => std::slice::from_mut(only),
    }
}

/// The text of each part of a request's `content`.
fn texts(content: &Value) -> impl Iterator<Item = &str> {
    list(&content["parts"]).iter().filter_map(|part| part["text"].as_str())
}

fn visit_strings(value: &mut Value, scan: Scan, visit: &mut dyn FnMut(Scan, &mut String)) {
    match value {
        Value::String(text) => visit(scan, text),
        Value::Array(items) => items.iter_mut().for_each(|item| visit_strings(item, scan, visit)),
        Value::Object(members) => members.values_mut().for_each(|member| visit_strings(member, scan, visit)),
        _ => {}
    }
}

fn candidates(events: &[Value]) -> impl Iterator<Item = &Value> {
    events.iter().flat_map(|event| items(&event["candidates"]))
}

fn parts(candidate: &Value) -> impl Iterator<Item = &Value> {
    items(&candidate["content"]["parts"])
}

/// The arguments of a `functionCall`, as JSON text.
fn arguments(call: &Value) -> String {
    call.get("args").map_or_else(|| "{}".to_owned(), Value::to_string)
}

/// The provider's own tools that `candidate` shows a trace of.
fn hosted_tools(candidate: &Value) -> impl Iterator<Item = &'static str> {
    let has_members = |name: &str| candidate[name].as_object().is_some_and(|members| !members.is_empty());
    let has_part = |kind: &str| parts(candidate).any(|part| part[kind].is_object());
    let traces = [
        ("grounding", has_members("groundingMetadata")),
        ("url_context", has_members("urlContextMetadata")),
        ("code_execution", has_part("executableCode")),
        ("tool_call", has_part("toolCall")),
    ];
    traces.into_iter().filter(|(_, is_there)| *is_there).map(|(name, _)| name)
}

/// A copy of `part` with `fields` set in its `functionCall`. The rest is kept, such as its thought signature.
fn with_call_fields(part: &Value, fields: Value) -> Value {
    merged(part, json!({"functionCall": merged(&part["functionCall"], fields)}))
}

/// A part of a whole answer, with its call's `args` as an object again. Gemini never sends half a call, so one that was
/// cut off is left out.
fn part_as_sent(part: &Value) -> Option<Value> {
    let Some(call) = part.get("functionCall") else { return Some(part.clone()) };
    let args: Value = serde_json::from_str(text(&call["args"])).ok()?;
    Some(with_call_fields(part, json!({"args": args})))
}

fn scripted_response(answer: &ScriptedAnswer<'_>) -> Value {
    let mut parts = Vec::new();
    if !answer.text.is_empty() || answer.call.is_none() {
        parts.push(json!({"text": answer.text}));
    }
    parts
        .extend(answer.call.map(|call| json!({"functionCall": {"name": call.name, "args": call.arguments}})));
    let Tokens { input, output, .. } = answer.tokens;
    json!({
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": input, "candidatesTokenCount": output, "totalTokenCount": input + output},
        "modelVersion": answer.model,
        "responseId": answer.number.to_string(),
    })
}
