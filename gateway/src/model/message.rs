//! The messages of a prompt or an answer, in a form that is the same for every API and is meant for people to read.

use serde_json::Value;

/// Who wrote a [`ModelMessage`], or what it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum MessageKind {
    /// A system or developer prompt.
    System,
    /// What is sent in the user's name.
    User,
    /// What the model says.
    Model,
    /// The model's reasoning, or the provider's summary of it.
    Reasoning,
    /// The model asks for a tool. The text is the call's arguments.
    ToolCall,
    /// What a tool returned.
    ToolResult,
    /// A remark of dryworld's, such as that an answer broke off.
    Remark,
}

/// One text, call or result in a prompt or an answer. A message of the API that has several parts gives several.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ModelMessage {
    /// Who wrote it, or what it is.
    pub kind: MessageKind,
    /// Its text. A picture or a file is only named, in square brackets.
    pub text: String,
    /// For a call or a result, the tool's name. It is empty where the API does not say.
    pub tool: String,
    /// For a call or a result, the call's id. It may be empty.
    pub call_id: String,
}

impl ModelMessage {
    /// A message that is neither a call nor a result.
    pub fn new(kind: MessageKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into(), tool: String::new(), call_id: String::new() }
    }

    /// A call to `tool` or its result. `content` is text, or else is written as JSON.
    pub(super) fn of_tool(kind: MessageKind, tool: &str, call_id: &str, content: &Value) -> Self {
        let text = match content {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            other => other.to_string(),
        };
        Self { kind, text, tool: tool.to_owned(), call_id: call_id.to_owned() }
    }

    /// A remark on the provider's `reason` for ending an answer, unless there is none or it is one of the `usual` ones.
    pub(super) fn of_stop_reason(reason: &Value, usual: &[&str]) -> Option<Self> {
        let reason = reason.as_str().filter(|reason| !reason.is_empty() && !usual.contains(reason))?;
        Some(Self::new(MessageKind::Remark, format!("The answer ended with the stop reason \"{reason}\".")))
    }
}
