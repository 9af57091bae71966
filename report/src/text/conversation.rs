//! One entry of a run's conversation, as the lines that `show` prints beneath its row.

use crate::conversation::{Entry, Kind, Message, Prompt};
use crate::terminal::{counted, sanitize};

/// Headings start below a row's time.
const HEADING_INDENT: &str = "     ";
const LABEL_WIDTH: usize = 26;
const TOOL_NAMES_PER_LINE: usize = 5;

/// The lines of `entry`. Each line of a message starts with a bar, so that it cannot pass for a row.
pub(super) fn entry(entry: &Entry) -> String {
    let mut out = String::new();
    // A fault may change nothing but the ids.
    let with_ids = entry.delivered.is_some();
    if let Some(prompt) = &entry.prompt {
        out += &prompt_lines(prompt);
        out += &heading("The model answered:");
    }
    out += &message_lines(&entry.messages, with_ids);
    if let Some(delivered) = &entry.delivered {
        out += &heading(&format!("After {}, the agent got:", delivered.changed_by.join(" and ")));
        out += &message_lines(&delivered.messages, with_ids);
    }
    out
}

fn prompt_lines(prompt: &Prompt) -> String {
    let mut out = heading(match (prompt.repeated, prompt.messages.is_empty()) {
        (0, _) => "The prompt:",
        (_, false) => "New in the prompt:",
        (_, true) => "No new message in the prompt.",
    });
    if prompt.dropped > 0 {
        let dropped = counted(prompt.dropped as u64, "message");
        out += &labelled("note", &format!("It no longer has {dropped} of the previous prompt."));
    }
    out += &message_lines(&prompt.messages, false);
    if let Some(tools) = &prompt.tools {
        let names: Vec<&str> = tools.iter().map(|tool| tool.name.as_str()).collect();
        let lines: Vec<String> = names.chunks(TOOL_NAMES_PER_LINE).map(|names| names.join(", ")).collect();
        out +=
            &labelled("tools offered", &if lines.is_empty() { "none".to_owned() } else { lines.join(",\n") });
    }
    out
}

fn heading(text: &str) -> String {
    format!("{HEADING_INDENT}{}\n", sanitize(text))
}

fn message_lines(messages: &[Message], with_ids: bool) -> String {
    let mut out = String::new();
    for message in messages {
        out += &labelled(&label(message), &message.text);
        if with_ids && message.kind == Kind::ToolCall {
            out += &labelled("  its id", message.call_id.as_deref().unwrap_or("none"));
        }
    }
    out
}

fn label(message: &Message) -> String {
    let tool = message.tool.as_deref().unwrap_or("a tool");
    let label = match message.kind {
        Kind::ToolCall => return format!("asks for {tool}"),
        Kind::ToolResult => return format!("result of {tool}"),
        Kind::System => "system",
        Kind::User => "user",
        Kind::UserBeforeScan => "user, before the scan",
        Kind::Model => "model",
        Kind::Reasoning => "reasoning",
        Kind::Agent => "agent",
        Kind::Grader => "grader",
        Kind::Remark => "note",
    };
    label.to_owned()
}

/// The lines of `text`, with `label` before the first.
fn labelled(label: &str, text: &str) -> String {
    let mut label = sanitize(label);
    let mut out = String::new();
    for line in text.split('\n') {
        let line = sanitize(line.trim_end_matches('\r'));
        out += format!("{HEADING_INDENT}  {label:LABEL_WIDTH$} | {line}").trim_end();
        out.push('\n');
        label.clear();
    }
    out
}
