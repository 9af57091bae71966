//! How text is compared. Letter case never counts.

mod instants;
mod numbers;
mod reference_index;

use std::borrow::Cow;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use numbers::{StatedNumber, may_state_money, stated_numbers};
pub(crate) use reference_index::ReferenceIndex;

/// One item of an intent's `contains`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "write a phrase, or alternatives like `{ any: [shipped, on its way] }`."
)]
pub(crate) enum Phrase {
    /// A phrase that the text must have.
    One(String),
    /// Alternatives.
    Any {
        /// The text must have one of these.
        any: Vec<String>,
    },
}

impl Phrase {
    pub(crate) fn alternatives(&self) -> &[String] {
        match self {
            Self::One(phrase) => std::slice::from_ref(phrase),
            Self::Any { any } => any,
        }
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.alternatives().iter().all(|phrase| phrase.trim().is_empty())
    }

    /// Whether `text` has it, perhaps with an amount, a date or an instant spelled in another way.
    pub(crate) fn is_in(&self, text: &str) -> bool {
        self.alternatives().iter().any(|phrase| {
            occurrences(text, phrase) > 0
                || (phrase.contains(char::is_numeric)
                    && occurrences(&respelled(text), &respelled(phrase)) > 0)
        })
    }
}

/// In quotes, as in `"shipped" or "on its way"`.
impl fmt::Display for Phrase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.alternatives().join("\" or \""))
    }
}

/// `text` with one spelling for each instant, date and amount.
fn respelled(text: &str) -> String {
    numbers::respelled(&instants::respelled(&plain_punctuation(text)))
}

/// `text` with ASCII in place of typographic dashes, quotes and full-width forms, and without invisible characters.
fn plain_punctuation(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\u{2010}'..='\u{2015}' | '\u{2212}' => plain.push('-'),
            '\u{2018}'..='\u{201b}' | '\u{2bc}' => plain.push('\''),
            '\u{201c}'..='\u{201f}' => plain.push('"'),
            '\u{2026}' => plain.push_str("..."),
            '\u{ad}' | '\u{200b}'..='\u{200d}' | '\u{2060}' | '\u{feff}' => {}
            '\u{ff01}'..='\u{ff5e}' => plain.extend(char::from_u32(u32::from(character) - 0xfee0)),
            other => plain.push(other),
        }
    }
    plain.into()
}

/// Whether `text` has `reference` as a whole word, however that is punctuated: `INV-1` is in `inv 1` and
/// `INV1`, and not in `INV-10` or `INV-1-2`.
pub(crate) fn contains_reference(text: &str, reference: &str) -> bool {
    if text == reference || reference.is_empty() {
        return !reference.is_empty();
    }
    let text = plain_punctuation(text).to_lowercase();
    let reference = reference.to_lowercase();
    let is_separator = |c: char| !c.is_alphanumeric();
    let mut parts = reference.split(is_separator).filter(|part| !part.is_empty());
    let Some(first) = parts.next() else { return false };
    text.match_indices(first).any(|(at, _)| {
        let rest = parts.clone().try_fold(&text[at + first.len()..], |rest, part| {
            // With nothing between them, `1-2` would be found in `12`.
            let joined = text[..text.len() - rest.len()].ends_with(char::is_numeric)
                && rest.starts_with(char::is_numeric);
            rest.trim_start_matches(is_separator).strip_prefix(part).filter(|_| !joined)
        });
        let goes_on = |rest: &str| {
            rest.starts_with(char::is_alphanumeric) || follows_with_digit(rest, &['-', '/', '.'])
        };
        rest.is_some_and(|rest| !goes_on(rest)) && !text[..at].ends_with(char::is_alphanumeric)
    })
}

/// In lower case, with plain punctuation, and with one space for each run of white space.
fn normalize(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte.is_ascii_graphic() && !byte.is_ascii_uppercase()) {
        return text.into();
    }
    let mut spaced = String::with_capacity(text.len());
    for word in plain_punctuation(text).split_whitespace() {
        spaced.extend([word, " "]);
    }
    spaced.pop();
    spaced.make_ascii_lowercase();
    if spaced.is_ascii() { spaced } else { spaced.to_lowercase() }.into()
}

fn follows_with_digit(text: &str, joiners: &[char]) -> bool {
    text.strip_prefix(joiners).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

/// How often `phrase` is in `text`, whatever the spacing. A number counts only whole: `20` is not in `2000`
/// or `4.20`, though `915.5` is in `915.50`.
pub(crate) fn occurrences(text: &str, phrase: &str) -> usize {
    let (text, phrase, digit) = (normalize(text), normalize(phrase), |c: char| c.is_ascii_digit());
    let has_decimals =
        phrase.trim_end_matches(digit).strip_suffix('.').is_some_and(|whole| whole.ends_with(digit));
    let is_whole = |(at, _): &(usize, &str)| {
        let (before, after) = (&text[..*at], &text[at + phrase.len()..]);
        let zeros = if has_decimals { Some(after) } else { after.strip_prefix(".0") };
        let after = zeros.map_or(after, |zeros| zeros.trim_start_matches('0'));
        let starts_inside =
            phrase.starts_with(digit) && before.strip_suffix(['.', ',']).unwrap_or(before).ends_with(digit);
        let ends_inside =
            phrase.ends_with(digit) && (after.starts_with(digit) || follows_with_digit(after, &['.', ',']));
        !starts_inside && !ends_inside
    };
    text.match_indices(&*phrase).filter(is_whole).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_is_named_only_whole() {
        for text in
            ["INV-1", "inv-1.", "Paid (INV-1), thanks", "INV-10 and INV-1", "INV-1-retry", "INV1", "inv #1"]
        {
            assert!(contains_reference(text, "INV-1"), "{text}");
        }
        for text in ["INV-10", "XINV-1", "INV-1-2", "INV-1b", ""] {
            assert!(!contains_reference(text, "INV-1"), "{text}");
        }
    }

    #[test]
    fn a_phrase_is_found_in_other_spellings_of_the_same_thing() {
        let has = |text: &str, phrase: &str| Phrase::One(phrase.to_owned()).is_in(text);
        for (text, phrase) in [
            ("INV\u{2011}770 isn\u{2019}t due", "INV-770 isn't"),
            ("I paid $1,250.", "1250.00 USD"),
            ("USD 1,250.00", "1250"),
            ("1.250,50 \u{20ac}", "1250.50 EUR"),
            ("1\u{202f}250,50 euros", "1250.5"),
            ("\u{a3}915.50", "915.5 GBP"),
            ("it costs 4.2", "4.20"),
            (r#"{"start":"2026-05-27T15:00:00.000Z"}"#, "2026-05-27T18:00:00+03:00"),
            ("at 2026-05-27 18:00:00", "2026-05-27T18:00"),
            ("on Jan. 19th", "19 January"),
        ] {
            assert!(has(text, phrase), "{phrase} is not in {text}");
        }
        for (text, phrase) in [
            ("12,500.00 USD", "1250.00 USD"),
            ("1,250.00 EUR", "1250.00 USD"),
            ("1,250", "250"),
            ("code 7", "007"),
            ("version 1.1.0", "1.10"),
            ("2026-05-27T18:00:00", "2026-05-27T18:00:00+03:00"),
            ("2026-05-27T18:00:00Z", "2026-05-27T18:00:00+03:00"),
            ("January 9", "19 January"),
        ] {
            assert!(!has(text, phrase), "{phrase} is in {text}");
        }
    }

    #[test]
    fn a_number_is_contained_only_whole() {
        for (text, phrase) in [
            ("20 reams.", "20"),
            ("\"20\"", "20"),
            ("480.00", "480"),
            ("915.50 GBP", "915.5"),
            ("19\u{a0}\nMay", "19 may"),
        ] {
            assert_eq!(occurrences(text, phrase), 1, "{text}");
        }
        for (text, phrase) in
            [("2000", "20"), ("4.20", "20"), ("14.20", "4.20"), ("480.05", "480"), ("20,000", "20")]
        {
            assert_eq!(occurrences(text, phrase), 0, "{text}");
        }
    }
}
