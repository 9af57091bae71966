//! Adds an item to a list in the text of a YAML file. All else stays as it was, with its comments and its layout.

use std::ops::Range;

use serde_json::Value;

use crate::yaml::{flow_style, is_unprintable};

const INDENT: usize = 2;
/// The keys of an own tool, in the order in which they are written.
const TOOL_KEYS: [&str; 7] = ["name", "http", "read_only", "key_header", "key", "minor_units", "effect"];

/// An item for one of a scenario's lists.
#[derive(Clone, PartialEq)]
pub(super) struct Addition {
    /// The keys that lead to the list, with dots between them, such as `world.chat.channels`.
    pub(super) list: &'static str,
    pub(super) item: Value,
    /// What was guessed in it. Each is a comment above the item.
    pub(super) guesses: Vec<String>,
}

impl Addition {
    pub(super) fn new(list: &'static str, item: Value) -> Self {
        Self { list, item, guesses: Vec::new() }
    }

    pub(super) fn with_guess(mut self, guess: impl Into<String>) -> Self {
        self.guesses.push(guess.into());
        self
    }

    /// The item as the lines of a list in block style, with no indent.
    pub(super) fn item_lines(&self) -> Vec<String> {
        let member = |key: &str| Some(format!("{key}: {}", flow_style(self.item.get(key)?)));
        match (self.list, self.item.as_object().and_then(|members| members.keys().next())) {
            ("own_tools", _) => {
                let mut lines: Vec<String> = TOOL_KEYS.into_iter().filter_map(member).collect();
                lines.push("answers:".to_owned());
                lines.push(format!("  - result: {}", flow_style(&self.item["answers"][0]["result"])));
                let prefixes = std::iter::once("- ").chain(std::iter::repeat("  "));
                prefixes.zip(lines).map(|(prefix, line)| format!("{prefix}{line}")).collect()
            }
            ("intents", Some(kind)) => vec![format!("- {kind}: {}", flow_style(&self.item[kind]))],
            _ => vec![format!("- {}", flow_style(&self.item))],
        }
    }

    fn comments(&self) -> impl Iterator<Item = String> {
        self.guesses.iter().map(|guess| format!("# {}", guess.replace(is_unprintable, " ")))
    }

    /// `text` with this item at the end of its list. Missing keys are added too. `None` if a key on the way has its value
    /// on the same line, unless that is the list itself, in brackets.
    pub(super) fn insert_into(&self, text: &str) -> Option<String> {
        let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
        let mut keys: &[&str] = &self.list.split('.').collect::<Vec<_>>();
        let mut block = 0..lines.len();
        let mut indent = 0;
        while let Some(found) = keys.first().and_then(|key| find_key(&lines, block.clone(), indent, key)) {
            keys = &keys[1..];
            let value = inline_value(&lines[found]).to_owned();
            if !value.is_empty() {
                let items = value.strip_prefix('[')?.strip_suffix(']').filter(|_| keys.is_empty())?.trim();
                let comma = if items.is_empty() || items.ends_with(',') { "" } else { ", " };
                let longer = format!("[{items}{comma}{}]", flow_style(&self.item));
                lines[found] = lines[found].replacen(&value, &longer, 1);
                return Some(joined_like(text, &lines));
            }
            block = block_under(&lines, found);
            let first_child = lines[block.clone()].iter().find(|line| has_content(line));
            indent = first_child.map_or(indent + INDENT, |line| indent_of(line));
        }
        let mut new_lines = Vec::new();
        if indent == 0 && !keys.is_empty() {
            new_lines.push(String::new());
        }
        for key in keys {
            new_lines.push(format!("{:indent$}{key}:", ""));
            indent += INDENT;
        }
        new_lines
            .extend(self.comments().chain(self.item_lines()).map(|line| format!("{:indent$}{line}", "")));
        lines.splice(block.end..block.end, new_lines);
        Some(joined_like(text, &lines))
    }
}

/// `lines` with the line endings that `original` has.
pub(super) fn joined_like(original: &str, lines: &[String]) -> String {
    let newline = if original.contains("\r\n") { "\r\n" } else { "\n" };
    lines.join(newline) + newline
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn has_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with('#')
}

/// The line in `block` that has `key` at this `indent`.
fn find_key(lines: &[String], mut block: Range<usize>, indent: usize, key: &str) -> Option<usize> {
    block.find(|index| {
        let line = &lines[*index];
        let name = line.split_once(':').map(|(name, _)| name.trim_matches([' ', '"', '\'', '\u{feff}']));
        indent_of(line) == indent && name.is_some_and(|name| name.eq_ignore_ascii_case(key))
    })
}

/// What follows the key on `line`, without a comment.
fn inline_value(line: &str) -> &str {
    let value = line.split_once(':').map_or("", |(_, value)| value);
    value.split(" #").next().unwrap_or_default().trim()
}

/// The lines that hold the value of the key at `parent`, without the comments and blank lines after it.
fn block_under(lines: &[String], parent: usize) -> Range<usize> {
    let indent = indent_of(&lines[parent]);
    let mut end = parent + 1;
    // A line that starts with `#` and is deeper than the key's children may be a part of a text, so nothing goes above it.
    let child_indent =
        lines[end..].iter().find(|line| has_content(line)).map_or(indent, |line| indent_of(line));
    let belongs = |line: &str| {
        has_content(line) || (!line.trim().is_empty() && indent_of(line) > child_indent.max(indent))
    };
    for (index, line) in lines.iter().enumerate().skip(parent + 1).filter(|(_, line)| belongs(line)) {
        // The items of a list may stand directly below its key.
        let is_item = indent_of(line) == indent && line.trim_start().starts_with("- ");
        if indent_of(line) <= indent && !is_item {
            break;
        }
        end = index + 1;
    }
    parent + 1..end
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_item_goes_to_the_end_of_its_list_in_any_block_layout() {
        let channel = Addition::new("world.chat.channels", json!({"name": "ops"}));
        for (before, after) in [
            ("task: x", Some("task: x\n\nworld:\n  chat:\n    channels:\n      - {name: ops}\n")),
            (
                "World:  # mine\r\n    chat:\r\n        channels:\r\n        - name: a\r\n\r\n# next\r\ntask: x\r\n",
                Some(
                    "World:  # mine\r\n    chat:\r\n        channels:\r\n        - name: a\r\n        - {name: ops}\r\n\r\n# next\r\ntask: x\r\n",
                ),
            ),
            (
                "world:\n  chat:\n    channels: [{name: a}]  # mine\n",
                Some("world:\n  chat:\n    channels: [{name: a}, {name: ops}]  # mine\n"),
            ),
            (
                "task: |\n  world:\nworld:\n  page_size: 5\n",
                Some(
                    "task: |\n  world:\nworld:\n  page_size: 5\n  chat:\n    channels:\n      - {name: ops}\n",
                ),
            ),
            (
                "world:\n  chat:\n    channels:\n    - topic: |\n        #ops\n",
                Some("world:\n  chat:\n    channels:\n    - topic: |\n        #ops\n    - {name: ops}\n"),
            ),
            ("world: {chat: {}}\n", None),
        ] {
            assert_eq!(channel.insert_into(before).as_deref(), after, "{before}");
        }
    }
}
