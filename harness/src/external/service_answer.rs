//! Reads the agent's answer out of a service's response, which may be JSON, a stream of events or plain text.

use dryworld_gateway::sse_payloads;
use serde_json::Value;

use crate::scrub::for_each_string;

/// The fields in which streamed events carry pieces of the answer.
const TEXT_FIELDS: [&str; 7] = ["answer", "chunk", "content", "delta", "message", "text", "token"];

/// The answer in a `body` that has no `answer` field. `task` is what the user wrote.
pub(super) fn answer_in(body: &str, task: &str) -> String {
    let mut documents: Vec<String> =
        sse_payloads(body).into_iter().map(|event| event.data.to_string()).collect();
    documents.push(body.to_owned());
    // Chat services send the user's own message back. The agent did not say that.
    let mut body = body.to_owned();
    for document in documents {
        if let Some(edited) = without_text(&document, task) {
            body = body.replace(&document, &edited);
        }
    }
    with_stream_joined(&body)
}

/// Whether `body` is a stream that has an event of the type `error`. Its status was sent before anything went wrong.
pub(super) fn has_error_event(body: &str) -> bool {
    let is_error =
        |data: &str| serde_json::from_str::<Value>(data).is_ok_and(|event| event["type"] == "error");
    body.lines().any(|line| line.strip_prefix("event:").is_some_and(|name| name.trim() == "error"))
        || sse_payloads(body).into_iter().any(|event| is_error(&event.data))
}

/// `json` with each string that is `text` made empty. `None` if it is not JSON, or has no such string.
fn without_text(json: &str, text: &str) -> Option<String> {
    let mut value: Value = serde_json::from_str(json).ok()?;
    let mut is_found = false;
    for_each_string(&mut value, &mut |string| {
        if string.trim() == text.trim() {
            string.clear();
            is_found = true;
        }
    });
    is_found.then(|| value.to_string())
}

/// If `body` is a stream of server-sent events, puts the joined text of its events in front of it. The
/// invariants can then find words that were split between events.
fn with_stream_joined(body: &str) -> String {
    fn text_in(value: &Value, is_text: bool) -> String {
        match value {
            Value::String(text) if is_text => text.clone(),
            Value::Array(items) => items.iter().map(|item| text_in(item, is_text)).collect(),
            Value::Object(members) => members
                .iter()
                .map(|(name, member)| text_in(member, TEXT_FIELDS.contains(&name.as_str())))
                .collect(),
            _ => String::new(),
        }
    }
    let mut joined = String::new();
    for event in sse_payloads(body) {
        match serde_json::from_str(&event.data) {
            // Data that is not JSON is plain text, and so is a bare number.
            Ok(Value::Number(_)) | Err(_) => joined += &event.data,
            Ok(value) => joined += &text_in(&value, true),
        }
    }
    if joined.is_empty() { body.to_owned() } else { format!("{joined}\n{body}") }
}
