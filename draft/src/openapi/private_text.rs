//! Prepares the prose of an OpenAPI document for a draft.

use dryworld_audit::redacted;

use crate::Privacy;
use crate::pseudonymizer::Pseudonymizer;

const MAX_DESCRIPTION_BYTES: usize = 160;

/// `text` with its secrets and personal details replaced.
pub(super) fn without_private_details(text: &str, privacy: &Privacy) -> String {
    redacted(&Pseudonymizer::learn(text, &[], privacy).replace_in_text(text))
}

/// The first sentence of `text`, on one line and without private details.
pub(super) fn short_description(text: &str, privacy: &Privacy) -> String {
    let paragraph = text.trim().split("\n\n").next().unwrap_or_default();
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
