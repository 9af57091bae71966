//! The part of redaction that heads depend on: keys of a well-known shape, and eight names of fields.
//!
//! Simulated rows, tapes and whatever is fed back to an agent get only this. Adding a pattern or a name here would change
//! the heads of stored runs, so new ones belong in the other files of this folder.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{REDACTED, replace_ranges};
use crate::canonical;

const KEY_PATTERNS: &str = concat!(
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{10,}",
    r"|sk-[A-Za-z0-9_-]{20,}",
    r"|AKIA[0-9A-Z]{16}",
    r"|gh[pousr]_[A-Za-z0-9]{20,}|github_pat_[A-Za-z0-9_]{20,}",
    r"|xox[abprs]-[A-Za-z0-9-]{10,}",
    r"|AIza[A-Za-z0-9_-]{35}",
    r"|Bearer [A-Za-z0-9._~+/=-]{16,}",
    r"|eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*",
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*",
);

thread_local! {
    // Threads that share one `Regex` contend for its scratch space.
    static ANYWHERE: Regex = Regex::new(KEY_PATTERNS).expect("the pattern is valid");
}

/// The patterns at the start of a word only, so that "task-..." is not mistaken for an `sk-` key. This is
/// slower, so a text is tried with it only after `ANYWHERE` has matched.
static AT_WORD_START: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!("(?:^|[^A-Za-z0-9])({KEY_PATTERNS})")).expect("the pattern is valid")
});

fn may_hold_a_key(text: &str) -> bool {
    ANYWHERE.with(|patterns| patterns.is_match(text))
}

/// Where `text` has keys of a well-known shape.
pub(super) fn known_keys(text: &str) -> Vec<Range<usize>> {
    if !may_hold_a_key(text) {
        return Vec::new();
    }
    AT_WORD_START.captures_iter(text).filter_map(|found| found.get(1)).map(|key| key.range()).collect()
}

/// The canonical `row` with its keys replaced, or `None` if it certainly holds none.
pub(crate) fn row_without_known_keys(row: &str) -> Option<String> {
    if !may_hold_a_key(row) {
        return None;
    }
    let value = serde_json::from_str(row).ok()?;
    Some(canonical(&without_keys_or_fields(&value, |_| false)))
}

/// `text` without keys of a well-known shape. This is for text that a head depends on. For text that is shown or shared,
/// use [`redacted`](super::redacted).
pub fn without_known_keys(text: &str) -> String {
    replace_ranges(text, known_keys(text), REDACTED)
}

/// Whether a simulated run takes a field or a parameter called `name` for a credential.
pub fn is_credential_name(name: &str) -> bool {
    const NAMES: [&str; 8] = [
        "password",
        "passphrase",
        "secret",
        "apikey",
        "accesstoken",
        "authtoken",
        "authorization",
        "privatekey",
    ];
    let name = name.to_lowercase().replace(['_', '-'], "");
    NAMES.iter().any(|secret| name.ends_with(secret))
}

/// Like [`without_known_keys`], and also without the text of each field for which [`is_credential_name`] holds.
pub fn json_without_known_keys(value: &Value) -> Value {
    without_keys_or_fields(value, is_credential_name)
}

fn without_keys_or_fields(value: &Value, is_hidden_field: fn(&str) -> bool) -> Value {
    let member = |(name, member): (&String, &Value)| {
        let member = match member {
            Value::String(text) if !text.is_empty() && is_hidden_field(name) => REDACTED.into(),
            _ => without_keys_or_fields(member, is_hidden_field),
        };
        (without_known_keys(name), member)
    };
    match value {
        Value::String(text) => without_known_keys(text).into(),
        Value::Array(items) => {
            items.iter().map(|item| without_keys_or_fields(item, is_hidden_field)).collect()
        }
        Value::Object(members) => members.iter().map(member).collect(),
        other => other.clone(),
    }
}
