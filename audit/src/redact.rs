//! Keeps text shaped like a well-known credential out of rows.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::canonical;

const CREDENTIAL_PATTERNS: &str = concat!(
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
    static ANYWHERE: Regex = Regex::new(CREDENTIAL_PATTERNS).expect("the pattern is valid");
}

/// The patterns at the start of a word only, so that "task-..." is not mistaken for an `sk-` key. This is
/// slower, so a row is tried with it only after `ANYWHERE` has matched.
static AT_WORD_START: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!("(^|[^A-Za-z0-9])(?:{CREDENTIAL_PATTERNS})")).expect("the pattern is valid")
});

/// The canonical `row` with its credentials replaced, or `None` if it certainly holds none.
pub(crate) fn row(row: &str) -> Option<String> {
    if !ANYWHERE.with(|patterns| patterns.is_match(row)) {
        return None;
    }
    let mut value = serde_json::from_str(row).ok()?;
    redact_in_place(&mut value);
    Some(canonical(&value))
}

/// `text` without anything shaped like a well-known credential.
pub fn redacted(text: &str) -> String {
    AT_WORD_START.replace_all(text, "${1}[redacted]").into_owned()
}

/// Whether a field or a parameter called `name` holds a credential.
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

/// `value` without anything shaped like a credential, and without the text of fields that are named like one.
pub fn redacted_json(value: &Value) -> Value {
    let member = |(name, member): (&String, &Value)| match member {
        Value::String(text) if !text.is_empty() && is_credential_name(name) => {
            (redacted(name), "[redacted]".into())
        }
        _ => (redacted(name), redacted_json(member)),
    };
    match value {
        Value::String(text) => redacted(text).into(),
        Value::Array(items) => items.iter().map(redacted_json).collect(),
        Value::Object(members) => members.iter().map(member).collect(),
        other => other.clone(),
    }
}

fn redact_in_place(value: &mut Value) {
    match value {
        Value::String(text) => *text = redacted(text),
        Value::Array(items) => items.iter_mut().for_each(redact_in_place),
        Value::Object(members) => {
            members.values_mut().for_each(redact_in_place);
            *members =
                std::mem::take(members).into_iter().map(|(key, value)| (redacted(&key), value)).collect();
        }
        _ => {}
    }
}
