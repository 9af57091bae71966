//! Writes a draft as YAML that is pleasant to edit: comments on top, keys in the order of the manual, and
//! short values on one line.

use serde_json::Value;

const MAX_LINE_CHARS: usize = 100;
const ORDER: [&str; 20] = [
    "version",
    "name",
    "label",
    "description",
    "task",
    "intents",
    "own_tools",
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

pub(super) fn document(comments: &[String], scenario: &Value) -> String {
    let comments = comments.iter().map(|comment| format!("# {}\n", comment.replace(char::is_control, " ")));
    comments.chain(block(scenario, 0).into_iter().map(|line| line + "\n")).collect()
}

fn members(value: &Value) -> Vec<(&String, &Value)> {
    let mut members: Vec<_> = value.as_object().into_iter().flatten().collect();
    members.sort_by_key(|(name, _)| ORDER.iter().position(|known| known == name).unwrap_or(ORDER.len()));
    members
}

/// The lines of a list or a map that will be indented by `depth`.
fn block(value: &Value, depth: usize) -> Vec<String> {
    let entry = |head: String, value: &Value| {
        let (line, is_item) = (format!("{head} {}", flow(value)), head == "-");
        let has_parts = value
            .as_array()
            .map(Vec::len)
            .or(value.as_object().map(|members| members.len()))
            .is_some_and(|parts| parts > 0);
        let is_list_of_maps = value[0].is_object() || (is_item && depth <= 2);
        if !has_parts || (!is_list_of_maps && depth + line.len() <= MAX_LINE_CHARS) {
            return vec![line];
        }
        let mut lines: Vec<String> =
            block(value, depth + 2).into_iter().map(|line| format!("  {line}")).collect();
        if is_item {
            lines[0].replace_range(..1, "-")
        } else {
            lines.insert(0, head)
        }
        lines
    };
    match value {
        Value::Array(items) => items.iter().flat_map(|item| entry("-".to_owned(), item)).collect(),
        _ => members(value)
            .into_iter()
            .flat_map(|(name, member)| entry(format!("{}:", text(name)), member))
            .collect(),
    }
}

fn flow(value: &Value) -> String {
    match value {
        Value::String(string) => text(string),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(_) => {
            let pairs: Vec<String> = members(value)
                .iter()
                .map(|(name, member)| format!("{}: {}", text(name), flow(member)))
                .collect();
            format!("{{{}}}", pairs.join(", "))
        }
        other => other.to_string(),
    }
}

/// In quotes, unless no reader could take it for anything else.
fn text(text: &str) -> String {
    let bare = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-. @".contains(c))
        && !text.ends_with(' ')
        && !["true", "false", "null", "yes", "no", "on", "off"].contains(&text.to_lowercase().as_str());
    if bare { text.to_owned() } else { Value::from(text).to_string() }
}
