//! The redactor, which everything that is shown or shared goes through. docs/reference/redaction.md says what it finds.
//!
//! Not found here: a secret with no known shape and no telling name beside it, or one that is encoded.

mod cards;
mod command_line;
mod credential;
mod json;
mod known_keys;
mod named_values;
mod names;
#[cfg(test)]
mod tests;

use std::ops::Range;

use regex::Regex;

pub use cards::possible_card_numbers;
pub use command_line::{secret_values_in_command, secrets_in_command};
pub use credential::has_credential;
pub(crate) use json::shared_row;
pub use json::{redact_strings, redacted_json};
pub(crate) use known_keys::row_without_known_keys;
pub use known_keys::{is_credential_name, json_without_known_keys, without_known_keys};

/// What is written in place of a secret.
pub const REDACTED: &str = "[redacted]";

thread_local! {
    /// Every secret but a key of a well-known shape has one of these in it or before it. Most texts have none.
    static HINT: Regex = Regex::new("[=:]|--|[0-9]{4}[ -]?[0-9]{4}").expect("the pattern is valid");
}

/// A secret that was found in a text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FoundSecret {
    /// Its bytes in the text.
    pub range: Range<usize>,
    /// The flag, variable or field whose value it is, or else a word for its kind, such as `password`.
    pub name: String,
}

impl FoundSecret {
    /// The secret called `name` at `range`.
    pub fn new(range: Range<usize>, name: &str) -> Self {
        Self { range, name: name.to_owned() }
    }
}

/// `text` with [`REDACTED`] in place of each secret. Redacting the result again changes nothing.
pub fn redacted(text: &str) -> String {
    redacted_in_field("", text)
}

/// Like [`redacted`], and also without the `known` secrets, even where nothing names them.
pub fn redacted_with(text: &str, known: &[String]) -> String {
    let mut found = secrets_in_text(text);
    found.extend(occurrences(text, known));
    replace_ranges(text, merge_overlapping(found).into_iter().map(|secret| secret.range), REDACTED)
}

/// Each place at which `text` has one of the `known` secrets.
pub fn occurrences(text: &str, known: &[String]) -> Vec<FoundSecret> {
    let places = known.iter().flat_map(|secret| text.match_indices(secret.as_str()));
    places.map(|(at, secret)| FoundSecret::new(at..at + secret.len(), "secret")).collect()
}

/// Like [`redacted`], for the value of a JSON `field`, whose name may show that a long number is no card.
fn redacted_in_field(field: &str, text: &str) -> String {
    let secrets = secrets_in_field(field, text);
    if secrets.is_empty() {
        return text.to_owned();
    }
    replace_ranges(text, secrets.into_iter().map(|secret| secret.range), REDACTED)
}

/// The secrets in `text`, in order. None overlaps another.
pub fn secrets_in_text(text: &str) -> Vec<FoundSecret> {
    secrets_in_field("", text)
}

fn secrets_in_field(field: &str, text: &str) -> Vec<FoundSecret> {
    let mut found = Vec::new();
    if HINT.with(|hint| hint.is_match(text)) {
        found.extend(named_values::named_values(text));
        found.extend(named_values::url_passwords(text));
        found.extend(cards::card_numbers(field, text).into_iter().map(|card| FoundSecret::new(card, "card")));
    }
    found.extend(known_keys::known_keys(text).into_iter().map(|key| FoundSecret::new(key, "api_key")));
    merge_overlapping(found)
}

/// `found` in order, with secrets that overlap joined into one. It has the name of the one that starts first.
pub fn merge_overlapping(mut found: Vec<FoundSecret>) -> Vec<FoundSecret> {
    found.sort_by_key(|secret| secret.range.start);
    let mut merged: Vec<FoundSecret> = Vec::new();
    for secret in found {
        match merged.last_mut() {
            Some(last) if secret.range.start < last.range.end => {
                last.range.end = last.range.end.max(secret.range.end);
            }
            _ => merged.push(secret),
        }
    }
    merged
}

/// `text` with `mark` in place of each of `ranges`, which are in order and do not overlap.
pub fn replace_ranges(text: &str, ranges: impl IntoIterator<Item = Range<usize>>, mark: &str) -> String {
    let mut replaced = String::with_capacity(text.len());
    let mut copied = 0;
    for range in ranges {
        replaced.extend([&text[copied..range.start], mark]);
        copied = range.end;
    }
    replaced + &text[copied..]
}
