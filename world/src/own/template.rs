//! Templates that turn one JSON shape into another.
//!
//! In a string, the placeholder `{a.b}` stands for the value at that path of the source. A string that is
//! only a placeholder keeps the value's type, and is left out if there is no such value. The object `{each:
//! "{list}", as: TEMPLATE}` becomes a list, with `TEMPLATE` rendered for each item of `list`.

use serde_json::Value;

/// Renders `template` with the values in `source`. `None` if it stands for a value that `source` does not
/// have.
pub(crate) fn render(template: &Value, source: &Value) -> Option<Value> {
    Some(match template {
        Value::String(text) => match pieces(text)[..] {
            [Piece { literal: "", placeholder: Some(path) }] => value_at(source, path)?.clone(),
            _ => fill(text, source).into(),
        },
        Value::Array(items) => items.iter().filter_map(|item| render(item, source)).collect(),
        Value::Object(members) => match (members.get("each"), members.get("as")) {
            (Some(list), Some(shape)) => {
                render(list, source)?.as_array()?.iter().filter_map(|item| render(shape, item)).collect()
            }
            _ => members.iter().filter_map(|(name, member)| Some((name, render(member, source)?))).collect(),
        },
        other => other.clone(),
    })
}

/// `text` with each placeholder replaced by its value, or by nothing if that is missing or null.
pub(crate) fn fill(text: &str, source: &Value) -> String {
    let mut filled = String::new();
    for piece in pieces(text) {
        filled.push_str(piece.literal);
        match piece.placeholder.and_then(|path| value_at(source, path)) {
            None | Some(Value::Null) => {}
            Some(Value::String(value)) => filled.push_str(value),
            Some(value) => filled.push_str(&value.to_string()),
        }
    }
    filled
}

/// The top-level fields of the source that `template` refers to: `a` for `{a.b}`. Placeholders under `as`
/// refer to a list's items, and do not count.
pub(crate) fn referenced_fields(template: &Value) -> Vec<&str> {
    match template {
        Value::String(text) => {
            pieces(text).iter().filter_map(|piece| piece.placeholder?.split('.').next()).collect()
        }
        Value::Array(items) => items.iter().flat_map(referenced_fields).collect(),
        Value::Object(members) if members.contains_key("as") => {
            members.get("each").map_or(Vec::new(), referenced_fields)
        }
        Value::Object(members) => members.values().flat_map(referenced_fields).collect(),
        _ => Vec::new(),
    }
}

fn value_at<'a>(source: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(source, |value, step| match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => value.get(step),
    })
}

/// A stretch of literal text in a template string, and the placeholder that follows it.
struct Piece<'a> {
    literal: &'a str,
    /// The path between the braces. `None` at the end of the string.
    placeholder: Option<&'a str>,
}

/// Splits `text` after each placeholder. Braces that do not hold a path are literal text.
fn pieces(mut text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let (piece, rest) = first_piece(text);
        pieces.push(piece);
        text = rest;
    }
    pieces
}

/// The first piece of `text`, and the text after it.
fn first_piece(text: &str) -> (Piece<'_>, &str) {
    for (open, _) in text.match_indices('{') {
        if let Some((path, rest)) = text[open + 1..].split_once('}')
            && !path.is_empty()
            && path.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
        {
            return (Piece { literal: &text[..open], placeholder: Some(path) }, rest);
        }
    }
    (Piece { literal: text, placeholder: None }, "")
}
