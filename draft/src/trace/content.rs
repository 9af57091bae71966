//! Turns what an instrumentation wrote for a tool's arguments or its result back into the value that the tool saw.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use crate::leaves::as_text;

/// A Langfuse download encodes a value as JSON up to this many times over.
const MAX_ENCODINGS: usize = 3;
/// A scenario file may be nested 32 deep, and an answer begins several levels down. A deeper value is kept as text.
const MAX_DEPTH: usize = 24;

/// The parts of a Python literal that JSON spells differently, and the strings inside which they must be left alone.
static PYTHON_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\b(?:True|False|None)\b"#)
        .expect("the pattern is valid")
});

/// `value`, or what it spells if it is a text that holds JSON or a Python dictionary or list.
pub(super) fn decoded(value: &Value) -> Value {
    let mut value = value.clone();
    for _ in 0..MAX_ENCODINGS {
        let Some(text) = value.as_str().map(str::trim).filter(|text| text.starts_with(['{', '[', '"']))
        else {
            break;
        };
        match serde_json::from_str(text).or_else(|_| serde_json::from_str(&python_as_json(text))) {
            Ok(inner) => value = inner,
            Err(_) => break,
        }
    }
    value
}

fn python_as_json(text: &str) -> String {
    let respell = |token: &Captures<'_>| match &token[0] {
        "True" => "true".to_owned(),
        "False" => "false".to_owned(),
        "None" => "null".to_owned(),
        text if text.starts_with('\'') => {
            format!("\"{}\"", text[1..text.len() - 1].replace("\\'", "'").replace('"', "\\\""))
        }
        text => text.to_owned(),
    };
    PYTHON_TOKEN.replace_all(text, respell).into_owned()
}

/// Whether `value`, which has been decoded, is the beginning of a JSON value whose end is missing.
pub(super) fn is_cut_off(value: &Value) -> bool {
    let Some(text) = value.as_str().filter(|text| text.starts_with(['{', '['])) else { return false };
    serde_json::from_str::<Value>(text).is_err_and(|error| error.is_eof())
}

/// `value`, or its JSON as text if it is nested too deeply for a scenario file.
pub(super) fn within_depth(value: Value) -> Value {
    if depth(&value) > MAX_DEPTH { value.to_string().into() } else { value }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// The arguments of a call by name. `schema` is that of the tool's definition, or null.
///
/// Langfuse's `@observe` writes `{args, kwargs}`, and OpenInference writes LangChain's only argument without its name.
pub(super) fn named_arguments(input: Value, schema: &Value) -> Map<String, Value> {
    let properties = schema["properties"].as_object().cloned().unwrap_or_default();
    let (positional, mut named) = match input {
        Value::Object(members) => match (members.get("args"), members.get("kwargs")) {
            (Some(Value::Array(args)), Some(Value::Object(kwargs))) => (args.clone(), kwargs.clone()),
            _ => (Vec::new(), members),
        },
        Value::Null => (Vec::new(), Map::new()),
        Value::String(text) if text.is_empty() => (Vec::new(), Map::new()),
        only => (vec![only], Map::new()),
    };
    let required = schema["required"].as_array().into_iter().flatten().map(as_text);
    let names = crate::distinct(required.chain(properties.keys().cloned()));
    for (position, value) in positional.into_iter().enumerate() {
        let name = names.get(position).cloned().unwrap_or_else(|| format!("argument_{}", position + 1));
        let is_number = matches!(schema["properties"][&name]["type"].as_str(), Some("integer" | "number"));
        let number = if is_number { as_text(&value).parse().ok().map(Value::Number) } else { None };
        named.insert(name, number.unwrap_or(value));
    }
    // The others are not the model's, such as a context that the framework hands to each tool.
    if !properties.is_empty() && schema["additionalProperties"] != true {
        named.retain(|name, _| properties.contains_key(name));
    }
    named.into_iter().map(|(name, value)| (name, within_depth(value))).collect()
}

/// The result that `output` holds, or the error that it reports. LangChain wraps either in a message.
pub(super) fn unwrapped_result(output: Value) -> Result<Value, String> {
    let message = [&output, &output["data"], &output["kwargs"]]
        .into_iter()
        .find(|message| message.get("tool_call_id").is_some() && message.get("content").is_some());
    let result = match message {
        Some(message) if message["status"] == "error" => return Err(as_text(&message["content"])),
        Some(message) => decoded(&message["content"]),
        None => output,
    };
    if result["isError"] == true {
        return Err(as_text(&result["content"][0]["text"]));
    }
    if reports_error(&result) {
        return Err(as_text(&result));
    }
    // An answer must have a result, so a tool that returns nothing answers with an empty text.
    Ok(if result.is_null() { "".into() } else { within_depth(result) })
}

/// Whether a tool caught an error and returned it, as `{"error": ...}` or as a text such as `Error: timed out`.
fn reports_error(result: &Value) -> bool {
    match result {
        Value::String(text) => {
            let text = text.to_lowercase();
            ["error:", "error ", "an error occurred", "failed", "timeout", "timed out", "request timed out"]
                .iter()
                .any(|start| text.starts_with(start))
        }
        _ => {
            let error = &result["error"];
            let has_error =
                *error == true || error.is_object() || error.as_str().is_some_and(|text| !text.is_empty());
            // A record with an id is data, such as a job whose own error is being looked up.
            has_error && result.get("id").is_none()
        }
    }
}
