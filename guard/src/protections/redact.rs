//! Redaction: well-known credentials, card numbers and US social security numbers are taken out of an answer.
//!
//! Not found here: a secret of no known shape, or one that is encoded or spelled out.

use std::ops::Range;
use std::sync::LazyLock;

use dryworld_audit::redacted;
use regex::Regex;

use super::scan::replace_ranges;

const MARK: &str = "[redacted]";
/// The sizes of the groups in which a card's digits may be written. The longest come first.
const CARD_GROUPS: [&[usize]; 4] = [&[4, 4, 4, 4, 3], &[4, 4, 4, 4], &[4, 6, 5], &[4, 6, 4]];
const SOCIAL_SECURITY_GROUPS: &[usize] = &[3, 2, 4];
const CARD_DIGITS: Range<usize> = 13..20;

/// Groups of digits with single spaces or dashes between them.
static NUMBERS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u:\b)[0-9]+(?:[ -][0-9]+)*(?-u:\b)").expect("the pattern is valid"));

/// Takes the secrets out of `text`, and counts them.
pub fn redact(text: &mut String) -> usize {
    let marks_before = text.matches(MARK).count();
    *text = redacted(text);
    // The digits after a decimal point may pass for a card number by chance.
    let is_fraction = |secret: &Range<usize>| {
        matches!(text.as_bytes()[..secret.start], [.., b'0'..=b'9', b'.'])
            && !text[secret.clone()].contains([' ', '-'])
    };
    let secrets = NUMBERS.find_iter(text).flat_map(|run| secrets_in(run.as_str(), run.start()));
    let secrets = secrets.filter(|secret| !is_fraction(secret)).collect();
    replace_ranges(text, secrets, MARK);
    text.matches(MARK).count().saturating_sub(marks_before)
}

/// The ranges of the card and social security numbers in `run`, a match of [`NUMBERS`] that starts at `offset` in
/// its text. A card may have a date or a code beside it, so a secret may start at any group.
fn secrets_in(run: &str, offset: usize) -> Vec<Range<usize>> {
    let all_groups: Vec<&str> = run.split([' ', '-']).collect();
    let mut groups = &all_groups[..];
    let mut start = 0;
    let mut secrets = Vec::new();
    while !groups.is_empty() {
        let secret = leading_card(groups).or_else(|| leading_social_security_number(groups, &run[start..]));
        let taken = secret.unwrap_or(&groups[..1]);
        let end = start + taken.join(" ").len();
        if secret.is_some() {
            secrets.push(offset + start..offset + end);
        }
        groups = &groups[taken.len()..];
        start = end + 1;
    }
    secrets
}

/// The first of `groups`, if they have these `sizes`.
fn leading_groups<'a>(groups: &'a [&'a str], sizes: &[usize]) -> Option<&'a [&'a str]> {
    let leading = groups.get(..sizes.len())?;
    leading.iter().map(|group| group.len()).eq(sizes.iter().copied()).then_some(leading)
}

/// The first of `groups`, if they are a card number, whether in several groups or in one.
fn leading_card<'a>(groups: &'a [&'a str]) -> Option<&'a [&'a str]> {
    let grouped = CARD_GROUPS.into_iter().filter_map(|sizes| leading_groups(groups, sizes));
    grouped.chain(groups.get(..1)).find(|candidate| is_card(&candidate.concat()))
}

/// The first of `groups`, if they are a social security number. `text` is how they are written, which must be with dashes.
fn leading_social_security_number<'a>(groups: &'a [&'a str], text: &str) -> Option<&'a [&'a str]> {
    leading_groups(groups, SOCIAL_SECURITY_GROUPS).filter(|number| text.starts_with(&number.join("-")))
}

/// Whether `digits` have the length of a card number, start as a known network's do, and pass the Luhn check.
fn is_card(digits: &str) -> bool {
    let luhn_terms = digits.bytes().rev().enumerate().map(|(place, digit)| {
        let value = usize::from(digit - b'0') << (place % 2);
        value / 10 + value % 10
    });
    CARD_DIGITS.contains(&digits.len())
        && (digits.starts_with(['3', '4', '5', '6']) || ("22".."28").contains(&digits))
        && luhn_terms.sum::<usize>() % 10 == 0
}
