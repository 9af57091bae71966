//! Prepares the prose of an OpenAPI document for a draft.

use std::sync::LazyLock;

use dryworld_audit::redacted;
use regex::Regex;

use crate::Privacy;
use crate::pseudonymizer::Pseudonymizer;

const MAX_DESCRIPTION_BYTES: usize = 160;

/// The tags with which descriptions are commonly formatted.
static HTML_TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"</?(p|a|b|i|em|strong|code|ul|li)( [^<>]*)?>").expect("the pattern is valid")
});

/// `text` with its secrets and personal details replaced.
pub(super) fn without_private_details(text: &str, privacy: &Privacy) -> String {
    redacted(&Pseudonymizer::learn(text, &[], privacy).replace_in_text(text))
}

/// The first sentence of `text`, on one line and without private details.
pub(super) fn short_description(text: &str, privacy: &Privacy) -> String {
    let paragraph = text.trim().split("\n\n").next().unwrap_or_default();
    let paragraph = HTML_TAG.replace_all(paragraph, "");
    let mut sentence = String::new();
    // It is cut between words, since half a secret would not be recognised.
    for word in paragraph.split_whitespace() {
        if sentence.len() + word.len() > MAX_DESCRIPTION_BYTES {
            sentence += "...";
            break;
        }
        sentence += word;
        if word.ends_with('.') && !["e.g.", "i.e."].contains(&word.trim_start_matches('(')) {
            break;
        }
        sentence.push(' ');
    }
    without_private_details(sentence.trim_end(), privacy)
}
