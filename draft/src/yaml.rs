//! Writes a draft as YAML that is pleasant to edit: comments on top, keys in the order of the manual, and
//! short values on one line.

use serde_json::Value;

const MAX_LINE_CHARS: usize = 100;
/// These keys come first in any map, in this order. Others follow in alphabetical order.
const KEY_ORDER: [&str; 28] = [
    "version",
    "name",
    "label",
    "draft",
    "isolate",
    "task_finish",
    "description",
    "task",
    "backend",
    "solution",
    "intents",
    "own_tools",
    "http",
    "read_only",
    "key_header",
    "key",
    "minor_units",
    "effect",
    "kind",
    "tool",
    "target",
    "schema",
    "answers",
    "when",
    "after",
    "before",
    "result",
    "error",
];

/// The text of a YAML file: `comments`, one to a line, and then `scenario`.
pub(crate) fn document(comments: &[String], scenario: &Value) -> String {
    let mut out = String::new();
    for comment in comments {
        out += &format!("# {}\n", comment.replace(is_unprintable, " "));
    }
    for line in block_style(scenario, 0) {
        out += &format!("{line}\n");
    }
    out
}

fn ordered_members(value: &Value) -> Vec<(&String, &Value)> {
    let mut members: Vec<_> = value.as_object().into_iter().flatten().collect();
    members
        .sort_by_key(|(name, _)| KEY_ORDER.iter().position(|known| known == name).unwrap_or(KEY_ORDER.len()));
    members
}

/// The lines of a list or a map in block style. The caller will indent them by `indent` spaces.
fn block_style(value: &Value, indent: usize) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| block_entry("-", item, indent)).collect(),
        _ => ordered_members(value)
            .into_iter()
            .flat_map(|(name, member)| block_entry(&format!("{}:", scalar(name)), member, indent))
            .collect(),
    }
}

/// The lines of one entry, whose `prefix` is `-` in a list and `key:` in a map. It takes one line if it fits, except
/// that lists of maps and the items of top-level lists are always spread out.
fn block_entry(prefix: &str, value: &Value, indent: usize) -> Vec<String> {
    let one_line = format!("{prefix} {}", flow_style(value));
    let is_list_item = prefix == "-";
    let has_children = match value {
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        _ => false,
    };
    let is_always_spread = value[0].is_object() || (is_list_item && indent <= 2);
    if !has_children || (!is_always_spread && indent + one_line.len() <= MAX_LINE_CHARS) {
        return vec![one_line];
    }
    let mut lines: Vec<String> =
        block_style(value, indent + 2).into_iter().map(|line| format!("  {line}")).collect();
    if is_list_item {
        lines[0].replace_range(..1, "-");
    } else {
        lines.insert(0, prefix.to_owned());
    }
    lines
}

/// `value` on one line, in YAML's flow style.
pub(crate) fn flow_style(value: &Value) -> String {
    match value {
        Value::String(string) => scalar(string),
        Value::Array(items) => format!("[{}]", items.iter().map(flow_style).collect::<Vec<_>>().join(", ")),
        Value::Object(_) => {
            let pairs: Vec<String> = ordered_members(value)
                .iter()
                .map(|(name, member)| format!("{}: {}", scalar(name), flow_style(member)))
                .collect();
            format!("{{{}}}", pairs.join(", "))
        }
        other => other.to_string(),
    }
}

/// `text` as a YAML string. It is quoted, unless no parser could read it as anything but a string.
fn scalar(text: &str) -> String {
    let bare = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-. @".contains(c))
        && !text.ends_with(' ')
        && !["true", "false", "null", "yes", "no", "on", "off"].contains(&text.to_lowercase().as_str());
    if bare {
        return text.to_owned();
    }
    let mut quoted = String::new();
    for c in Value::from(text).to_string().chars() {
        if is_unprintable(c) {
            quoted += &format!("\\u{:04x}", u32::from(c));
        } else {
            quoted.push(c);
        }
    }
    quoted
}

/// Whether YAML refuses `c`, or may read it as a line break, unless it is escaped.
pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
