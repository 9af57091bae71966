//! Redaction: well-known credentials, card numbers and US social security numbers are taken out of an answer.
//!
//! The agent gets the result, so heads depend on it, and it uses only the fixed parts of the redactor. Not found here: a
//! secret of no known shape, or one that is encoded or spelled out.

use std::sync::LazyLock;

use dryworld_audit::{REDACTED, possible_card_numbers, replace_ranges, without_known_keys};
use regex::Regex;

static SOCIAL_SECURITY_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u:\b)[0-9]{3}-[0-9]{2}-[0-9]{4}(?-u:\b)").expect("the pattern is valid")
});

/// Takes the secrets out of `text`, and counts them.
pub fn redact(text: &mut String) -> usize {
    let marks_before = text.matches(REDACTED).count();
    let rest = SOCIAL_SECURITY_NUMBER.replace_all(&without_known_keys(text), REDACTED).into_owned();
    *text = replace_ranges(&rest, possible_card_numbers(&rest), REDACTED);
    text.matches(REDACTED).count().saturating_sub(marks_before)
}
