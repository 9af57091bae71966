//! Visits the leaves of a JSON value: its strings and numbers.

use serde_json::Value;

/// Calls `visit` with the field name and the value of each string and number in `value`, which `visit` may change.
///
/// `field` is the name of `value` itself. A string that holds a JSON array or object is visited leaf by leaf too. So
/// is a key that looks like data, with an empty field name.
pub(crate) fn each_leaf(value: &mut Value, field: &str, visit: &mut impl FnMut(&str, &mut Value)) {
    match value {
        Value::Array(items) => {
            for item in items {
                each_leaf(item, field, visit);
            }
        }
        Value::Object(members) => {
            for (mut key, mut member) in std::mem::take(members) {
                each_leaf(&mut member, &key, visit);
                if looks_like_data(&key) {
                    let mut leaf = Value::from(key);
                    visit("", &mut leaf);
                    key = leaf.as_str().unwrap_or_default().to_owned();
                }
                members.insert(key, member);
            }
        }
        Value::String(text) => match serde_json::from_str(text) {
            Ok(mut inner @ (Value::Array(_) | Value::Object(_))) => {
                let before = inner.clone();
                each_leaf(&mut inner, field, visit);
                if inner != before {
                    *text = inner.to_string();
                }
            }
            _ => visit(field, value),
        },
        Value::Number(_) => visit(field, value),
        Value::Null | Value::Bool(_) => {}
    }
}

/// Whether the key of a map is data, such as an email address or an order number, and not a field's name.
fn looks_like_data(key: &str) -> bool {
    key.contains(['@', ' ']) || key.matches(char::is_numeric).count() > 2
}

/// A string without its quotes, or any other value as JSON.
pub(crate) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
