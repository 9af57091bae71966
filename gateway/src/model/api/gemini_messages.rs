//! Reads the messages of Gemini's API.

use serde_json::Value;

use super::gemini::{field, list};
use crate::model::json::text;
use crate::model::{MessageKind, ModelMessage};

/// The messages of a request's `body`, with its system instruction first.
pub(super) fn of_prompt(body: &Value) -> Vec<ModelMessage> {
    let mut messages = Vec::new();
    read_content(field(body, "systemInstruction", "system_instruction"), MessageKind::System, &mut messages);
    for content in list(&body["contents"]) {
        let author = if content["role"] == "model" { MessageKind::Model } else { MessageKind::User };
        read_content(content, author, &mut messages);
    }
    // A request for embeddings has one `content`, or a batch of such requests.
    for request in list(&body["requests"]).iter().chain([body]) {
        read_content(&request["content"], MessageKind::User, &mut messages);
    }
    messages
}

/// The messages of the first candidate in `whole`, which is an answer that has been put together.
pub(super) fn of_answer(whole: &Value) -> Vec<ModelMessage> {
    let candidate = &whole["candidates"][0];
    let mut messages = Vec::new();
    read_content(&candidate["content"], MessageKind::Model, &mut messages);
    messages.extend(ModelMessage::of_stop_reason(&candidate["finishReason"], &["STOP"]));
    messages.extend(ModelMessage::of_stop_reason(&whole["promptFeedback"]["blockReason"], &[]));
    messages
}

fn read_content(content: &Value, author: MessageKind, messages: &mut Vec<ModelMessage>) {
    let of_tool = |kind, call: &Value, content: &str| {
        ModelMessage::of_tool(kind, text(&call["name"]), text(&call["id"]), &call[content])
    };
    for part in list(&content["parts"]) {
        let call = field(part, "functionCall", "function_call");
        let result = field(part, "functionResponse", "function_response");
        if call.is_object() {
            messages.push(of_tool(MessageKind::ToolCall, call, "args"));
        } else if result.is_object() {
            messages.push(of_tool(MessageKind::ToolResult, result, "response"));
        } else if let Some(words) = part["text"].as_str() {
            let kind = if part["thought"] == true { MessageKind::Reasoning } else { author };
            add_text(kind, words, messages);
        } else {
            let names = part.as_object().into_iter().flat_map(|members| members.keys());
            let media = names.filter(|name| !name.starts_with("thought"));
            messages.extend(media.map(|name| ModelMessage::new(author, format!("[{name}]"))));
        }
    }
}

/// A stream cuts the model's words into many parts, which clients keep as they came. They are joined again here.
fn add_text(kind: MessageKind, words: &str, messages: &mut Vec<ModelMessage>) {
    let is_from_model = matches!(kind, MessageKind::Model | MessageKind::Reasoning);
    match messages.last_mut() {
        Some(last) if is_from_model && last.kind == kind => last.text += words,
        _ if words.trim().is_empty() => {}
        _ => messages.push(ModelMessage::new(kind, words)),
    }
}
