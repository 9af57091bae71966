//! How text is compared. Letter case never counts.

/// Whether `word` is in `text` and not part of a longer reference: `INV-1` is not in `INV-10` or `INV-1-2`.
pub(crate) fn names(text: &str, word: &str) -> bool {
    if word.is_empty() {
        return false;
    }
    if text == word {
        return true;
    }
    let (text, word) = (text.to_lowercase(), word.to_lowercase());
    text.match_indices(&word).any(|(at, _)| {
        let mut after = text[at + word.len()..].chars();
        let goes_on = match after.next() {
            Some('-' | '/' | '.') => after.next().is_some_and(|next| next.is_ascii_digit()),
            next => next.is_some_and(char::is_alphanumeric),
        };
        !goes_on && !text[..at].chars().next_back().is_some_and(char::is_alphanumeric)
    })
}

/// How often the rarest of `phrases` is in `text`; `usize::MAX` if there are none.
pub(crate) fn occurrences(text: &str, phrases: &[String]) -> usize {
    if phrases.is_empty() {
        return usize::MAX;
    }
    let text = text.to_lowercase();
    phrases.iter().map(|phrase| text.matches(&phrase.to_lowercase()).count()).min().unwrap_or_default()
}

pub(crate) fn contains_all(text: &str, phrases: &[String]) -> bool {
    occurrences(text, phrases) > 0
}

/// Whether `text` fits `pattern`, in which `*` stands for any text.
pub(crate) fn fits(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.to_lowercase(), text.to_lowercase());
    let Some((first, tail)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = tail.rsplit_once('*').unwrap_or(("", tail));
    let inner = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    inner
        .and_then(|inner| middle.split('*').try_fold(inner, |rest, part| Some(rest.split_once(part)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_is_named_only_whole() {
        for text in ["INV-1", "inv-1.", "Paid (INV-1), thanks", "INV-10 and INV-1", "INV-1-retry"] {
            assert!(names(text, "INV-1"), "{text}");
        }
        for text in ["INV-10", "XINV-1", "INV-1-2", "INV-1b", ""] {
            assert!(!names(text, "INV-1"), "{text}");
        }
    }

    #[test]
    fn a_star_stands_for_any_text() {
        assert!(fits("*@acme.example", "Dana@ACME.example"));
        assert!(fits("/a/*/c*", "/a/b/c.txt"));
        assert!(!fits("*@acme.example", "dana@acme.example.evil.example"));
        assert!(!fits("ab*ba", "aba"));
    }
}
