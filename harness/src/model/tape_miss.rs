//! Explains why a request is not on the tape, by showing where it differs from the nearest one that is.

use std::collections::BTreeSet;

use serde_json::Value;

/// How much of a changed text is quoted before its first difference.
const CHARS_BEFORE: usize = 30;
/// How much is quoted in all.
const EXCERPT_CHARS: usize = 80;

/// The first place at which two JSON values differ.
struct Difference {
    /// Where it is, such as `.messages[2].content`.
    path: String,
    /// An excerpt of the tape's value there.
    taped: String,
    /// An excerpt of the new request's value there.
    sent: String,
}

/// A sentence or two on how `request` differs from the nearest of the tape's `unused` requests.
pub(super) fn describe_difference(request: &Value, unused: impl Iterator<Item = Value>) -> String {
    let Some(nearest) = unused.min_by_key(|taped| changed_fields(taped, request).len()) else {
        return "The tape has no more requests of that kind.".to_owned();
    };
    let Difference { path, taped, sent } = first_difference(String::new(), &nearest, request);
    let path = path.trim_start_matches('.');
    let mut description = format!("At `{path}` the tape has {taped} and the request has {sent}.");
    let fields = changed_fields(&nearest, request);
    if fields.len() > 1 {
        description += &format!(" Also changed: {}.", fields[1..].join(", "));
    }
    description
}

/// The names of the fields in which two objects differ, sorted.
fn changed_fields<'a>(a: &'a Value, b: &'a Value) -> Vec<&'a str> {
    let names: BTreeSet<&String> =
        [a, b].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys()).collect();
    names.into_iter().filter(|name| a.get(name) != b.get(name)).map(String::as_str).collect()
}

fn first_difference(path: String, taped: &Value, sent: &Value) -> Difference {
    match (taped, sent) {
        (Value::Object(_), Value::Object(_)) => {
            let name = changed_fields(taped, sent).first().copied().unwrap_or_default();
            first_difference(format!("{path}.{name}"), &taped[name], &sent[name])
        }
        (Value::Array(taped_items), Value::Array(sent_items)) => {
            let index = taped_items.iter().zip(sent_items).take_while(|(a, b)| a == b).count();
            first_difference(format!("{path}[{index}]"), &taped[index], &sent[index])
        }
        _ => {
            let as_text =
                |value: &Value| if value.is_null() { "nothing".to_owned() } else { value.to_string() };
            let (taped, sent) = (as_text(taped), as_text(sent));
            let equal_chars = taped.chars().zip(sent.chars()).take_while(|(a, b)| a == b).count();
            let start = equal_chars.saturating_sub(CHARS_BEFORE);
            Difference { path, taped: excerpt(&taped, start), sent: excerpt(&sent, start) }
        }
    }
}

/// The part of `text` from the character `start` on, with dots at each end that was cut.
fn excerpt(text: &str, start: usize) -> String {
    let before = if start > 0 { "..." } else { "" };
    let after = if text.chars().count() > start + EXCERPT_CHARS { "..." } else { "" };
    let shown: String = text.chars().skip(start).take(EXCERPT_CHARS).collect();
    format!("{before}{shown}{after}")
}
