//! Extracts the text that a reader sees from the Slack blocks and attachments of a chat message.

use serde_json::{Map, Value};

/// The fields of a block whose text is shown.
const SHOWN_IN_BLOCKS: &[&str] = &["text", "url", "alt_text", "title"];
/// An attachment also shows these. In a block, a `value` is a button's hidden payload.
const SHOWN_IN_ATTACHMENTS: &[&str] = &[
    "text",
    "url",
    "alt_text",
    "title",
    "title_link",
    "pretext",
    "fallback",
    "value",
    "author_name",
    "footer",
];

/// All the visible text of a message: `text`, and then each visible field of the `blocks` and `attachments`
/// in `details`, one on each line.
pub(super) fn shown_text(text: &str, details: &Map<String, Value>) -> String {
    let mut lines = vec![text];
    for (name, shown) in [("blocks", SHOWN_IN_BLOCKS), ("attachments", SHOWN_IN_ATTACHMENTS)] {
        if let Some(part) = details.get(name) {
            collect(part, shown, &mut lines);
        }
    }
    lines.retain(|line| !line.trim().is_empty());
    lines.join("\n")
}

fn collect<'a>(value: &'a Value, shown: &[&str], lines: &mut Vec<&'a str>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(item, shown, lines)),
        Value::Object(members) => {
            for (name, member) in members {
                match member {
                    Value::String(text) if shown.contains(&name.as_str()) => lines.push(text),
                    _ if name == "blocks" => collect(member, SHOWN_IN_BLOCKS, lines),
                    _ => collect(member, shown, lines),
                }
            }
        }
        _ => {}
    }
}
