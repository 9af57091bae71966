//! Finds which of many references a text may name, without trying each of them.

use std::collections::BTreeMap;

use super::plain_punctuation;

/// An index from references, such as invoice numbers, to the positions of whatever has them.
///
/// A text names a reference only if some of its words in a row have the same letters and digits as the reference:
/// `inv 1` and `INV1` both come to `inv1`. So a look-up gives every reference for which
/// [`contains_reference`](super::contains_reference) holds, and perhaps a few more.
#[derive(Debug, Default)]
pub(crate) struct ReferenceIndex {
    /// By the letters and digits of the reference, in lower case.
    positions: BTreeMap<String, Vec<usize>>,
    /// The most words that any reference has.
    max_words: usize,
}

impl ReferenceIndex {
    pub(crate) fn insert(&mut self, reference: &str, position: usize) {
        let reference = reference.to_lowercase();
        self.max_words = self.max_words.max(words(&reference).count());
        self.positions.entry(words(&reference).collect()).or_default().push(position);
    }

    /// The positions of the references that `text` may name, in any order and perhaps repeated.
    pub(crate) fn candidates(&self, text: &str) -> Vec<usize> {
        let mut found = Vec::new();
        let mut look_up = |key: &str| found.extend(self.positions.get(key).into_iter().flatten());
        // A text that equals a reference names it, whatever its characters are.
        look_up(&words(&text.to_lowercase()).collect::<String>());

        let plain = plain_punctuation(text).to_lowercase();
        let all_words: Vec<&str> = words(&plain).collect();
        let mut key = String::new();
        for first in 0..all_words.len() {
            key.clear();
            for word in all_words[first..].iter().take(self.max_words) {
                key += word;
                look_up(&key);
            }
        }
        found
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text_match::contains_reference;

    /// Every text of up to `length` of `pieces`.
    fn all_texts(pieces: &[&str], length: usize) -> Vec<String> {
        if length == 0 {
            return vec![String::new()];
        }
        let shorter = all_texts(pieces, length - 1);
        let longer = pieces.iter().flat_map(|piece| shorter.iter().map(move |rest| format!("{piece}{rest}")));
        longer.chain([String::new()]).collect()
    }

    #[test]
    fn it_misses_no_reference_that_a_text_names() {
        let references = all_texts(&["A", "1", "-", "\u{ff21}", "\u{130}"], 3);
        let mut index = ReferenceIndex::default();
        for (position, reference) in references.iter().enumerate() {
            index.insert(reference, position);
        }
        let mut named = 0;
        for text in all_texts(&["a", "1", "-", "\u{ff21}", "\u{130}", "\u{200b}"], 4) {
            let candidates = index.candidates(&text);
            for (position, reference) in references.iter().enumerate() {
                if contains_reference(&text, reference) {
                    assert!(candidates.contains(&position), "{text:?} names {reference:?}");
                    named += 1;
                }
            }
        }
        assert!(named > 1_000, "{named}");
    }
}
