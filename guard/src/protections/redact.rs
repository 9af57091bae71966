//! Redaction: well-known credentials, card numbers and US social security numbers are taken out of an answer.
//!
//! Not found here: a secret of no known shape, or one that is encoded or spelled out.

use std::ops::Range;
use std::sync::LazyLock;

use dryworld_audit::redacted;
use regex::Regex;

use super::scan::replace_ranges;

const MARK: &str = "[redacted]";
/// How the digits of a card are grouped, where they are. The longest come first.
const CARD_GROUPS: [&[usize]; 4] = [&[4, 4, 4, 4, 3], &[4, 4, 4, 4], &[4, 6, 5], &[4, 6, 4]];
const CARD_DIGITS: Range<usize> = 13..20;

static NUMBERS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u:\b)[0-9]+(?:[ -][0-9]+)*(?-u:\b)").expect("the pattern is valid"));

/// Takes the secrets out of `text`, and counts them.
pub fn redact(text: &mut String) -> usize {
    let marks = text.matches(MARK).count();
    *text = redacted(text);
    let is_fraction = |secret: &Range<usize>| {
        matches!(text.as_bytes()[..secret.start], [.., b'0'..=b'9', b'.'])
            && !text[secret.clone()].contains([' ', '-'])
    };
    let secrets = NUMBERS.find_iter(text).flat_map(|run| secrets_in(run.as_str(), run.start()));
    let secrets = secrets.filter(|secret| !is_fraction(secret)).collect();
    replace_ranges(text, secrets, MARK);
    text.matches(MARK).count().saturating_sub(marks)
}

/// `run` is groups of digits from `start` on. A card may have a date or a code beside it.
fn secrets_in(run: &str, mut start: usize) -> Vec<Range<usize>> {
    let (all, mut secrets): (Vec<&str>, _) = (run.split([' ', '-']).collect(), Vec::new());
    let (mut groups, offset) = (&all[..], start);
    while let Some(first) = groups.first() {
        let grouped = |sizes: &[usize]| {
            groups
                .get(..sizes.len())
                .filter(|some| some.iter().map(|group| group.len()).eq(sizes.iter().copied()))
        };
        let card = CARD_GROUPS
            .into_iter()
            .chain([&[first.len()][..]])
            .filter_map(grouped)
            .find(|some| is_card(&some.concat()));
        let social = || grouped(&[3, 2, 4]).filter(|some| run[start - offset..].starts_with(&some.join("-")));
        let secret = card.or_else(social);
        let taken = secret.unwrap_or(&groups[..1]);
        let end = start + taken.join(" ").len();
        secrets.extend(secret.map(|_| start..end));
        (groups, start) = (&groups[taken.len()..], end + 1);
    }
    secrets
}

/// By its length, its network and its check digit.
fn is_card(digits: &str) -> bool {
    let weighed = digits.bytes().rev().enumerate().map(|(place, digit)| {
        let value = usize::from(digit - b'0') << (place % 2);
        value / 10 + value % 10
    });
    CARD_DIGITS.contains(&digits.len())
        && (digits.starts_with(['3', '4', '5', '6']) || ("22".."28").contains(&digits))
        && weighed.sum::<usize>() % 10 == 0
}
