//! Reads a row's list of changes to a backend's state, so that the page can draw them as a difference.
//!
//! A row has each change as one line, such as `orders[id=42].status: "open" -> "closed"`. Heads depend on that form, so
//! it does not change.

use dryworld_audit::{redacted, redacted_json};
use serde::Serialize;
use serde_json::{Value, json};

/// One change to the state. Something was added if it has no `before`, and removed if it has no `after`. A line that is
/// no change, such as `and 3 more`, has neither.
#[derive(Serialize)]
pub(super) struct StateChange {
    place: String,
    before: Option<String>,
    after: Option<String>,
}

impl StateChange {
    pub(super) fn parse(line: &str) -> Self {
        // The place may itself hold a colon, in the id of an item.
        for (at, separator) in line.match_indices(": ") {
            let (place, rest) = (&line[..at], &line[at + separator.len()..]);
            let (before, after) = if let Some(added) = rest.strip_prefix("added ") {
                (None, Some(added))
            } else if let Some(removed) = rest.strip_prefix("removed ") {
                (Some(removed), None)
            } else if let Some((before, after)) = split_at_arrow(rest) {
                (Some(before), Some(after))
            } else {
                continue;
            };
            let field = place.rsplit('.').next().unwrap_or_default();
            let describe = |value: &str| describe(field, value);
            return Self {
                place: place.to_owned(),
                before: before.map(describe),
                after: after.map(describe),
            };
        }
        Self { place: line.to_owned(), before: None, after: None }
    }
}

/// The values on each side of ` -> `. The first is JSON, or the start of it followed by `...`.
fn split_at_arrow(text: &str) -> Option<(&str, &str)> {
    let splits = || text.match_indices(" -> ").map(|(at, arrow)| (&text[..at], &text[at + arrow.len()..]));
    splits()
        .find(|(before, _)| serde_json::from_str::<Value>(before).is_ok())
        .or_else(|| splits().find(|(before, _)| before.ends_with("...")))
}

/// The value of `field`, redacted. A record is given as its fields, without the punctuation of JSON.
fn describe(field: &str, json: &str) -> String {
    let Ok(value) = serde_json::from_str::<Value>(json) else { return redacted(json) };
    let named = redacted_json(&json!({field: value}));
    match named.as_object().and_then(|members| members.values().next()).unwrap_or(&Value::Null) {
        Value::Object(members) if !members.is_empty() => {
            members.iter().map(|(name, member)| format!("{name}: {member}")).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}
