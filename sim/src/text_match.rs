//! How text is compared. Letter case never counts.

use std::borrow::Cow;

/// Whether `text` has `reference` as a whole word, however that is punctuated: `INV-1` is in `inv 1` and
/// `INV1`, and not in `INV-10` or `INV-1-2`.
pub(crate) fn contains_reference(text: &str, reference: &str) -> bool {
    if text == reference || reference.is_empty() {
        return !reference.is_empty();
    }
    let (text, reference) = (text.to_lowercase(), reference.to_lowercase());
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

/// In lower case, with one space for each run of white space.
fn normalize(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte.is_ascii_graphic() && !byte.is_ascii_uppercase()) {
        return text.into();
    }
    let mut spaced = String::with_capacity(text.len());
    text.split_whitespace().for_each(|word| spaced.extend([word, " "]));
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

pub(crate) fn contains_all(text: &str, phrases: &[String]) -> bool {
    phrases.iter().all(|phrase| occurrences(text, phrase) > 0)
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
