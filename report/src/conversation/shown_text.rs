//! Makes the text of a conversation fit to show: without secrets, and within the limits.

use dryworld_audit::{redacted, redacted_json};
use dryworld_gateway::{MessageKind, ModelMessage};
use dryworld_sim::Scenario;
use serde_json::Value;

use super::{Kind, Limits, Message, OfferedTool, RunRecord};
use crate::terminal::{counted, number};

const MAX_NAME_CHARS: usize = 200;
const MAX_DESCRIPTION_CHARS: usize = 400;
const MAX_TOOLS: usize = 200;
/// A message that starts like the previous prompt's is shown whole unless at least this much is the same.
const MIN_REPEATED_BYTES: usize = 400;

/// Redacts and shortens the texts of one run. It always redacts first, since a secret that was cut might no longer be
/// recognised.
pub(super) struct ShownText<'a> {
    pub(super) scenario: &'a Scenario,
    limits: Limits,
}

impl<'a> ShownText<'a> {
    pub(super) fn new(scenario: &'a Scenario, limits: Limits) -> Self {
        Self { scenario, limits }
    }

    pub(super) fn text(&self, text: &str) -> String {
        without_middle(self.redacted(text).trim_end(), self.limits.message_chars)
    }

    pub(super) fn messages(&self, messages: &[ModelMessage]) -> Vec<Message> {
        self.bounded_list(messages.iter().map(|message| self.message(message, None)).collect())
    }

    /// `message` as it is shown. If it starts with many lines of `earlier`, those are left out, because some agents put
    /// their whole history into one message.
    pub(super) fn message(&self, message: &ModelMessage, earlier: Option<&str>) -> Message {
        let mut text = self.redacted(&message.text);
        let repeated = earlier.map_or(0, |earlier| repeated_lines(&text, &self.redacted(earlier)));
        if repeated >= MIN_REPEATED_BYTES {
            let chars = number(text[..repeated].chars().count() as u64);
            text = format!(
                "[The first {chars} characters are as in the previous prompt.]\n{}",
                &text[repeated..]
            );
        }
        let name = |name: &str| (!name.is_empty()).then(|| self.name(name));
        Message {
            kind: match message.kind {
                MessageKind::System => Kind::System,
                MessageKind::User => Kind::User,
                MessageKind::Model => Kind::Model,
                MessageKind::Reasoning => Kind::Reasoning,
                MessageKind::ToolCall => Kind::ToolCall,
                MessageKind::ToolResult => Kind::ToolResult,
                MessageKind::Remark => Kind::Remark,
            },
            tool: name(&message.tool),
            call_id: name(&message.call_id),
            text: without_middle(text.trim_end(), self.limits.message_chars),
        }
    }

    /// `messages`, with a remark in place of those in the middle if there are too many.
    pub(super) fn bounded_list(&self, mut messages: Vec<Message>) -> Vec<Message> {
        let excess = messages.len().saturating_sub(self.limits.messages);
        if excess > 0 {
            let start = self.limits.messages / 2;
            let remark =
                Message::new(Kind::Remark, format!("{} left out.", counted(excess as u64, "message")));
            messages.splice(start..start + excess, [remark]);
        }
        messages
    }

    pub(super) fn tools(&self, offered: &[dryworld_gateway::OfferedTool<'_>]) -> Vec<OfferedTool> {
        let mut tools = Vec::new();
        for tool in offered.iter().take(MAX_TOOLS) {
            let definition = tool.definition.get("function").unwrap_or(tool.definition);
            let description = self.redacted(definition["description"].as_str().unwrap_or_default());
            let description = without_middle(&description, MAX_DESCRIPTION_CHARS);
            tools.push(OfferedTool { name: self.name(tool.name), description });
        }
        if offered.len() > MAX_TOOLS {
            let name = format!("[{} left out]", counted((offered.len() - MAX_TOOLS) as u64, "tool"));
            tools.push(OfferedTool { name, description: String::new() });
        }
        tools
    }

    fn name(&self, name: &str) -> String {
        without_middle(&self.redacted(name), MAX_NAME_CHARS)
    }

    /// Arguments and results are mostly JSON, whose fields are redacted by their names, as those of a row are. Text that
    /// has no secret stays exactly as it was written.
    fn redacted(&self, text: &str) -> String {
        let text = self.scenario.without_secrets(text);
        if let Ok(json) = serde_json::from_str::<Value>(&text) {
            let clean = redacted_json(&json);
            if clean != json {
                return redacted(&clean.to_string());
            }
        }
        redacted(&text)
    }
}

/// The agent's standard error, which the harness has already bounded.
pub(super) fn stderr(run: &RunRecord<'_>) -> String {
    let stderr = &run.findings.stderr;
    match run.scenario {
        Some(scenario) => redacted(&scenario.without_secrets(stderr)),
        None => redacted(stderr),
    }
}

/// How many bytes at the start of `text` are whole lines with which `earlier` starts too.
fn repeated_lines(text: &str, earlier: &str) -> usize {
    let same = text.bytes().zip(earlier.bytes()).take_while(|(a, b)| a == b).count();
    text.as_bytes()[..same].iter().rposition(|byte| *byte == b'\n').map_or(0, |line_end| line_end + 1)
}

/// `text`, or its start and its end with a note between them if it has more than `max_chars` characters.
fn without_middle(text: &str, max_chars: usize) -> String {
    let excess = text.chars().count().saturating_sub(max_chars);
    if excess == 0 {
        return text.to_owned();
    }
    let start: String = text.chars().take(max_chars / 2).collect();
    let end: String = text.chars().skip(max_chars / 2 + excess).collect();
    format!("{start}\n[{} left out.]\n{end}", counted(excess as u64, "character"))
}
