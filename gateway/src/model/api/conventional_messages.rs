//! Reads the messages of OpenAI's and Anthropic's APIs. One reader serves them all, since compatible servers mix their
//! shapes.

use serde_json::Value;

use crate::model::json::{items, text};
use crate::model::{MessageKind, ModelMessage};

/// The messages of a request's `body`, with its system prompt first.
pub(super) fn of_prompt(body: &Value) -> Vec<ModelMessage> {
    let mut reader = MessageReader::default();
    reader.read_content(MessageKind::System, &body["system"]);
    reader.read_content(MessageKind::System, &body["instructions"]);
    reader.read_text(MessageKind::User, &body["input"]);
    for item in items(&body["messages"]).chain(items(&body["input"])) {
        reader.read_item(item, MessageKind::User);
    }
    reader.messages
}

/// The messages in `output`, which is what a model answered: one message, or the output items of a response.
pub(super) fn of_output<'a>(output: impl IntoIterator<Item = &'a Value>) -> Vec<ModelMessage> {
    let mut reader = MessageReader::default();
    for item in output {
        reader.read_item(item, MessageKind::Model);
    }
    reader.messages
}

#[derive(Default)]
struct MessageReader {
    messages: Vec<ModelMessage>,
}

impl MessageReader {
    /// Reads a message, or an item of the Responses API. `author` wrote it, unless it has a role.
    fn read_item(&mut self, item: &Value, author: MessageKind) {
        let call_id = text(&item["call_id"]);
        match text(&item["type"]) {
            _ if item.is_string() => self.read_text(author, item),
            "" | "message" => self.read_message(item, author),
            "reasoning" => {
                self.read_content(MessageKind::Reasoning, &item["summary"]);
                self.read_content(MessageKind::Reasoning, &item["content"]);
            }
            // It stands for a part of an earlier answer.
            "item_reference" => {}
            kind if kind.ends_with("_output") => self.add_result("", call_id, &item["output"]),
            kind if kind.ends_with("_call") => {
                let tool = item["name"].as_str().unwrap_or(kind.trim_end_matches("_call"));
                let fields = ["arguments", "input", "action", "operation", "code", "queries"];
                let arguments = fields.iter().find_map(|field| item.get(field)).unwrap_or(&Value::Null);
                self.add_call(tool, call_id, arguments);
            }
            kind => self.messages.push(ModelMessage::new(author, format!("[{kind}]"))),
        }
    }

    fn read_message(&mut self, message: &Value, author: MessageKind) {
        let kind = match text(&message["role"]) {
            "system" | "developer" => MessageKind::System,
            "assistant" => MessageKind::Model,
            "user" => MessageKind::User,
            "tool" | "function" => {
                self.add_result(text(&message["name"]), text(&message["tool_call_id"]), &message["content"]);
                return;
            }
            _ => author,
        };
        let reasoning = message.get("reasoning_content").filter(|reasoning| reasoning.is_string());
        self.read_text(MessageKind::Reasoning, reasoning.unwrap_or(&message["reasoning"]));
        self.read_content(kind, &message["content"]);
        self.read_text(kind, &message["refusal"]);
        self.read_text(kind, &message["audio"]["transcript"]);
        let calls = items(&message["tool_calls"]).chain(message.get("function_call"));
        for call in calls.filter(|call| call.is_object()) {
            let function = call.get("function").or(call.get("custom")).unwrap_or(call);
            let arguments = function.get("arguments").unwrap_or(&function["input"]);
            self.add_call(text(&function["name"]), text(&call["id"]), arguments);
        }
    }

    /// Reads the content of a message, which is a string or a list of parts.
    fn read_content(&mut self, kind: MessageKind, content: &Value) {
        self.read_text(kind, content);
        for part in items(content) {
            match text(&part["type"]) {
                "thinking" => self.read_text(MessageKind::Reasoning, &part["thinking"]),
                "redacted_thinking" => {}
                name if name.ends_with("tool_use") => {
                    self.add_call(text(&part["name"]), text(&part["id"]), &part["input"]);
                }
                name if name.ends_with("tool_result") => {
                    self.add_result("", text(&part["tool_use_id"]), &part["content"]);
                }
                _ => self.read_text(kind, &part_text(part).into()),
            }
        }
    }

    /// Adds `value` if it is a string that is not blank.
    fn read_text(&mut self, kind: MessageKind, value: &Value) {
        if !text(value).trim().is_empty() {
            self.messages.push(ModelMessage::new(kind, text(value)));
        }
    }

    fn add_call(&mut self, tool: &str, call_id: &str, arguments: &Value) {
        self.messages.push(ModelMessage::of_tool(MessageKind::ToolCall, tool, call_id, arguments));
    }

    fn add_result(&mut self, tool: &str, call_id: &str, content: &Value) {
        let content = match content {
            Value::Array(parts) => &parts.iter().map(part_text).collect::<Vec<_>>().join("\n").into(),
            other => other,
        };
        self.messages.push(ModelMessage::of_tool(MessageKind::ToolResult, tool, call_id, content));
    }
}

/// The text of one part of a message. Of a part that has none, such as a picture, only the type is given.
fn part_text(part: &Value) -> String {
    let document = (part["source"]["type"] == "text").then_some(&part["source"]["data"]);
    let mut places = [part, &part["text"], &part["refusal"]].into_iter().chain(document);
    match (places.find_map(Value::as_str), part["type"].as_str()) {
        (Some(words), _) => words.to_owned(),
        (None, Some(kind)) => format!("[{kind}]"),
        (None, None) => part.to_string(),
    }
}
