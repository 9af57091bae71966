//! Lenient access to JSON from agents and model servers, in which any field may be missing or of another type.

use serde_json::Value;

/// The items of `value`, or none if it is not an array.
pub(super) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The text of `value`, or "" if it is not a string.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The JSON pointer of each item of the array that `pointer` names in `value`.
pub(super) fn item_pointers(value: &Value, pointer: &str) -> Vec<String> {
    let length = value.pointer(pointer).map_or(0, |array| items(array).count());
    (0..length).map(|index| format!("{pointer}/{index}")).collect()
}

/// A copy of `object` with `fields` added, replacing any of the same name.
pub(super) fn merged(object: &Value, fields: Value) -> Value {
    let mut merged = object.as_object().cloned().unwrap_or_default();
    if let Value::Object(fields) = fields {
        merged.extend(fields);
    }
    merged.into()
}
