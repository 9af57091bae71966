//! Finds card numbers, and tells them from account and order numbers as far as that can be done.

use std::ops::{Range, RangeInclusive};

use regex::Regex;

use super::names::is_identifier_label;

/// The sizes of the groups in which a card's digits may be written. The longest come first.
const CARD_GROUPS: [&[usize]; 4] = [&[4, 4, 4, 4, 3], &[4, 4, 4, 4], &[4, 6, 5], &[4, 6, 4]];
const CARD_DIGITS: RangeInclusive<usize> = 13..=19;
/// The first four digits and the usual length of the cards of Visa, Mastercard, American Express, Discover, JCB,
/// UnionPay and Diners Club.
const NETWORKS: [(RangeInclusive<u32>, usize); 12] = [
    (4000..=4999, 16),
    (5100..=5599, 16),
    (2221..=2720, 16),
    (3400..=3499, 15),
    (3700..=3799, 15),
    (6011..=6011, 16),
    (6440..=6599, 16),
    (3528..=3589, 16),
    (6200..=6299, 16),
    (3000..=3059, 14),
    (3600..=3699, 14),
    (3800..=3899, 14),
];
/// How far before a number its label is looked for.
const LABEL_BYTES: usize = 40;

thread_local! {
    /// Groups of digits with single spaces or dashes between them.
    static NUMBERS: Regex = Regex::new(r"(?-u:\b)[0-9]+(?:[ -][0-9]+)*(?-u:\b)").expect("the pattern is valid");
    /// The start of an IBAN that is written in groups, at the end of a text.
    static IBAN_START: Regex = Regex::new(r"[A-Z]{2}[0-9]{2}(?: [A-Z0-9]{4})* $").expect("the pattern is valid");
}

/// The numbers in `text` that are most likely cards. `field` is the name of the JSON field that holds the text, or empty.
pub(super) fn card_numbers(field: &str, text: &str) -> Vec<Range<usize>> {
    let mut cards = possible_card_numbers(text);
    cards.retain(|card| {
        let number = &text[card.clone()];
        let before = &text[text.ceil_char_boundary(card.start.saturating_sub(LABEL_BYTES))..card.start];
        let label = if before.is_empty() { field.to_owned() } else { last_two_words(before) };
        let is_part_of_an_id =
            matches!(before.as_bytes(), [.., b'A'..=b'Z' | b'a'..=b'z' | b'0'..=b'9', b'-' | b'/']);
        let is_called_a_card = label.to_ascii_lowercase().contains("card");
        is_called_a_card
            || (is_of_a_network(number)
                && !is_part_of_an_id
                && !is_identifier_label(&label)
                && !IBAN_START.with(|pattern| pattern.is_match(before)))
    });
    cards
}

/// The label before a number, such as `order no`. An earlier number, as in "order 12, 4111...", ends it.
fn last_two_words(before: &str) -> String {
    let after_last_number = before.rsplit(|c: char| c.is_ascii_digit()).next().unwrap_or_default();
    let words = after_last_number.rsplit(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    words.take(2).collect::<Vec<_>>().join(" ")
}

/// Every number in `text` that has a card's length, first digit and check digit. One in ten other long numbers that
/// start alike has them too.
pub fn possible_card_numbers(text: &str) -> Vec<Range<usize>> {
    if text.bytes().filter(u8::is_ascii_digit).count() < *CARD_DIGITS.start() {
        return Vec::new();
    }
    // The digits after a decimal point may pass for a card number by chance.
    let is_fraction = |card: &Range<usize>| {
        matches!(text.as_bytes()[..card.start], [.., b'0'..=b'9', b'.'])
            && !text[card.clone()].contains([' ', '-'])
    };
    NUMBERS.with(|pattern| {
        let runs = pattern.find_iter(text).filter(|run| run.len() >= *CARD_DIGITS.start());
        runs.flat_map(|run| cards_in(run.as_str(), run.start())).filter(|card| !is_fraction(card)).collect()
    })
}

/// The cards in `run`, a match of `NUMBERS` that starts at `offset` in its text. A card may have a date or a code beside
/// it, so it may start at any group.
fn cards_in(run: &str, offset: usize) -> Vec<Range<usize>> {
    let all_groups: Vec<&str> = run.split([' ', '-']).collect();
    let mut groups = &all_groups[..];
    let mut start = offset;
    let mut cards = Vec::new();
    while !groups.is_empty() {
        let card = leading_card(groups);
        let taken = card.unwrap_or(&groups[..1]);
        let end = start + taken.join(" ").len();
        if card.is_some() {
            cards.push(start..end);
        }
        groups = &groups[taken.len()..];
        start = end + 1;
    }
    cards
}

/// The first of `groups`, if they are a card number, whether in several groups or in one.
fn leading_card<'a>(groups: &'a [&'a str]) -> Option<&'a [&'a str]> {
    let with_sizes = |sizes: &[usize]| {
        let leading = groups.get(..sizes.len())?;
        leading.iter().map(|group| group.len()).eq(sizes.iter().copied()).then_some(leading)
    };
    let grouped = CARD_GROUPS.into_iter().filter_map(with_sizes);
    grouped.chain(groups.get(..1)).find(|candidate| may_be_card(&candidate.concat()))
}

/// Whether `digits` have the length of a card number, start as one may, and pass the Luhn check.
fn may_be_card(digits: &str) -> bool {
    let luhn_terms = digits.bytes().rev().enumerate().map(|(place, digit)| {
        let value = usize::from(digit - b'0') << (place % 2);
        value / 10 + value % 10
    });
    CARD_DIGITS.contains(&digits.len())
        && (digits.starts_with(['3', '4', '5', '6']) || ("22".."28").contains(&digits))
        && luhn_terms.sum::<usize>() % 10 == 0
}

/// Whether `number` has the first digits and the length of one of the [`NETWORKS`]. A fifth group is not counted, since
/// it may be the security code.
fn is_of_a_network(number: &str) -> bool {
    let digits: String = number.split([' ', '-']).take(4).collect();
    let first_four: u32 = digits[..4].parse().unwrap_or_default();
    NETWORKS.iter().any(|(starts, length)| starts.contains(&first_four) && digits.len() == *length)
}
