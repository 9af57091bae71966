//! Tells whether a call surely sends a credential, so that a guard can ask for an approval.
//!
//! The redactor hides more than this finds. Hiding a harmless `resume_token` costs nothing, but gating it would stop a
//! sound agent.

use serde_json::Value;

use super::json_without_known_keys;
use super::named_values::url_passwords;

/// Whether `value` has a key of a well-known shape, a field such as `password`, a URL with a password, or a card's
/// security code.
pub fn has_credential(value: &Value) -> bool {
    json_without_known_keys(value) != *value || has_url_password_or_card_code(value)
}

fn has_url_password_or_card_code(value: &Value) -> bool {
    match value {
        Value::String(text) => !url_passwords(text).is_empty(),
        Value::Array(items) => items.iter().any(has_url_password_or_card_code),
        Value::Object(members) => members.iter().any(|(name, member)| {
            let is_card_code = ["cvv", "cvc"].iter().any(|code| name.to_ascii_lowercase().ends_with(code));
            (is_card_code && (member.is_number() || member.as_str().is_some_and(|code| !code.is_empty())))
                || has_url_password_or_card_code(member)
        }),
        _ => false,
    }
}
