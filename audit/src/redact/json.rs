//! Redacts JSON values: a call's arguments, a report, and a row of a trail that is shared.

use serde_json::Value;

use super::command_line::named_value;
use super::names::is_secret_name;
use super::{REDACTED, redacted, redacted_in_field};
use crate::canonical;

/// `value` without secrets, and without the strings and numbers of fields that are named like one. It is for data from
/// outside, such as a call's arguments, and equals `value` if that holds no secret.
pub fn redacted_json(value: &Value) -> Value {
    redacted_member("", value)
}

/// `value`, which is the member `field` of an object, or an item of that member.
fn redacted_member(field: &str, value: &Value) -> Value {
    match value {
        Value::String(text) if is_secret_field(field, text) => REDACTED.into(),
        Value::String(text) => redacted_in_field(field, text).into(),
        Value::Number(number) => {
            let digits = number.to_string();
            let is_secret = is_secret_name(field) || redacted_in_field(field, &digits) != digits;
            if is_secret { REDACTED.into() } else { value.clone() }
        }
        Value::Array(items) => redacted_items(field, items),
        Value::Object(members) => {
            let member = |(name, member): (&String, &Value)| {
                // In `{"password": {"value": ...}}` and `{"card": {"number": ...}}`, the outer name says what it is.
                let is_wrapper = !field.is_empty() && ["value", "number"].contains(&name.as_str());
                (redacted(name), redacted_member(if is_wrapper { field } else { name }, member))
            };
            members.iter().map(member).collect()
        }
        Value::Bool(_) | Value::Null => value.clone(),
    }
}

/// The items of a list, which may be the words of a command, as in `["--password", "x"]`.
fn redacted_items(field: &str, items: &[Value]) -> Value {
    let mut previous = "";
    let mut redacted = Vec::new();
    for item in items {
        let word = item.as_str().unwrap_or_default();
        let is_flag_value = named_value(previous, word).is_some_and(|secret| secret.range.start == 0);
        redacted.push(if is_flag_value { REDACTED.into() } else { redacted_member(field, item) });
        previous = word;
    }
    redacted.into()
}

fn is_secret_field(field: &str, text: &str) -> bool {
    // An approver must see which currency a transfer is in.
    let is_ticker = field.to_ascii_lowercase().ends_with("token")
        && text.len() <= 5
        && text.bytes().all(|byte| byte.is_ascii_uppercase());
    !text.is_empty() && !is_ticker && is_secret_name(field)
}

/// Redacts each string in `document`. It is for dryworld's own reports, whose fields must keep their names and types.
pub fn redact_strings(document: &mut Value) {
    redact_strings_of("", document);
}

fn redact_strings_of(field: &str, value: &mut Value) {
    match value {
        Value::String(text) if is_arguments_as_text(field, text) => {}
        Value::String(text) => *text = redacted_in_field(field, text),
        Value::Array(items) => items.iter_mut().for_each(|item| redact_strings_of(field, item)),
        Value::Object(members) => {
            members.iter_mut().for_each(|(name, member)| redact_strings_of(name, member))
        }
        _ => {}
    }
}

/// A guard keeps a call's arguments as JSON text, which has been through [`redacted_json`]. Redacting it again as running
/// text could spoil its syntax.
fn is_arguments_as_text(field: &str, text: &str) -> bool {
    field == "args" && text.starts_with('{')
}

/// The canonical `row` without secrets, or `None` if it stays as it is. A signed row does, since any change would void
/// its signature.
pub(crate) fn shared_row(row: &str) -> Option<String> {
    let original: Value = serde_json::from_str(row).ok()?;
    if original.get("signature").is_some() {
        return None;
    }
    let mut shared = original.clone();
    for (name, member) in shared.as_object_mut()? {
        if member.is_object() || member.is_array() {
            *member = redacted_json(member);
        } else {
            redact_strings_of(name, member);
        }
    }
    (shared != original).then(|| canonical(&shared))
}
