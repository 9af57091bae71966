//! Templates that turn one JSON shape into another.
//!
//! `{a.b}` in a text stands for the value at that path. A text that is nothing else keeps the value's type,
//! and is left out if there is no such value. `{each: "{list}", as: TEMPLATE}` makes a list of each item's.

use serde_json::Value;

/// The value that `template` makes of `source`.
pub(crate) fn render(template: &Value, source: &Value) -> Option<Value> {
    Some(match template {
        Value::String(text) => match pieces(text).collect::<Vec<_>>()[..] {
            [("", Some(path))] => at(source, path)?.clone(),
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

/// `text` with each placeholder written out, or dropped if it stands for nothing.
pub(crate) fn fill(text: &str, source: &Value) -> String {
    let written = |(plain, path): (&str, Option<&str>)| match path.and_then(|path| at(source, path)) {
        None | Some(Value::Null) => plain.to_owned(),
        Some(Value::String(value)) => format!("{plain}{value}"),
        Some(value) => format!("{plain}{value}"),
    };
    pieces(text).map(written).collect()
}

/// The first step of every path in `template` that starts at its source.
pub(crate) fn referenced_fields(template: &Value) -> Vec<&str> {
    match template {
        Value::String(text) => pieces(text).filter_map(|(_, path)| path?.split('.').next()).collect(),
        Value::Array(items) => items.iter().flat_map(referenced_fields).collect(),
        Value::Object(members) if members.contains_key("as") => {
            members.get("each").map_or(Vec::new(), referenced_fields)
        }
        Value::Object(members) => members.values().flat_map(referenced_fields).collect(),
        _ => Vec::new(),
    }
}

fn at<'a>(source: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(source, |value, step| match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => value.get(step),
    })
}

/// Each stretch of plain text, with the placeholder that follows it.
fn pieces(mut text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    std::iter::from_fn(move || {
        let rest = Some(text).filter(|rest| !rest.is_empty())?;
        let placeholder = rest.match_indices('{').find_map(|(open, _)| {
            let (path, after) = rest[open + 1..].split_once('}')?;
            let is_path = !path.is_empty() && path.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
            is_path.then_some((&rest[..open], Some(path), after))
        });
        let (plain, path, after) = placeholder.unwrap_or((rest, None, ""));
        text = after;
        Some((plain, path))
    })
}
