//! Finds the numbers and the amounts of money that a text states, however they are spelled.

use std::ops::Range;
use std::sync::LazyLock;

use dryworld_world::Money;
use regex::Regex;

use super::plain_punctuation;

/// Digits with any separators between them. A space separates thousands only if it is a no-break or a thin one.
static DIGITS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[0-9]+(?:[.,'\u{a0}\u{2009}\u{202f}][0-9]+)*").expect("the pattern is valid")
});

/// What may be one number with plain spaces between its thousands, or a count and a price.
static SPACED_THOUSANDS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b[0-9]{1,3}(?: [0-9]{3})+\b").expect("the pattern is valid"));

/// Each sign or word for money, with the currency that it usually means.
const CURRENCY_NAMES: [(&str, &str); 22] = [
    ("us$", "USD"),
    ("ca$", "CAD"),
    ("c$", "CAD"),
    ("au$", "AUD"),
    ("a$", "AUD"),
    ("hk$", "HKD"),
    ("nz$", "NZD"),
    ("s$", "SGD"),
    ("mx$", "MXN"),
    ("r$", "BRL"),
    ("$", "USD"),
    ("us dollars", "USD"),
    ("dollars", "USD"),
    ("dollar", "USD"),
    ("€", "EUR"),
    ("euros", "EUR"),
    ("euro", "EUR"),
    ("£", "GBP"),
    ("pounds", "GBP"),
    ("¥", "JPY"),
    ("yen", "JPY"),
    ("₹", "INR"),
];
/// The length of every currency code.
const CODE_LENGTH: usize = 3;
/// Currency codes that are far more often English words or names.
const WORDS: [&str; 9] = ["ALL", "BOB", "CUP", "GEL", "MAD", "PEN", "SOS", "TOP", "TRY"];

/// A number in a text, with the currencies that are written next to it.
#[derive(Debug, Clone)]
pub(crate) struct StatedNumber {
    /// A plain decimal with no zeros at its end, such as `1250` or `12.5`.
    pub(crate) value: String,
    /// The number and its currency, as the text has them.
    pub(crate) written: String,
    /// The currency before it and the one after it. In `$5 USD`, or in a list of amounts, there are both.
    currencies: Vec<CurrencyMark>,
    range: Range<usize>,
}

/// A currency's code, sign or name in a text.
#[derive(Debug, Clone, Copy)]
struct CurrencyMark {
    code: &'static str,
    /// False for a sign or a word, which several currencies may share.
    is_exact: bool,
    /// Its length in bytes, with any space between it and the number.
    length: usize,
}

impl StatedNumber {
    pub(crate) fn is_money(&self) -> bool {
        !self.currencies.is_empty()
    }

    /// Whether it has the value of `amount`, and names either that currency or none.
    pub(crate) fn could_be(&self, amount: Money) -> bool {
        let fits = |mark: &CurrencyMark| {
            // The code of every dollar ends with D, and the yuan has the yen's sign.
            let shares_sign = (mark.code == "USD" && amount.currency().ends_with('D'))
                || (mark.code == "JPY" && amount.currency() == "CNY");
            mark.code == amount.currency() || (!mark.is_exact && shares_sign)
        };
        plain_decimal(&amount.decimal()).as_ref() == Some(&self.value)
            && (self.currencies.is_empty() || self.currencies.iter().any(fits))
    }
}

/// The numbers in `text`, without those that are part of a word or an id, like `INV-1042` or `1.2k`. `1 250` is read
/// both as one number and as two.
pub(crate) fn stated_numbers(text: &str) -> Vec<StatedNumber> {
    let text = plain_punctuation(text);
    let mut numbers = numbers_in(&text);
    if SPACED_THOUSANDS.is_match(&text) {
        let joined =
            SPACED_THOUSANDS.replace_all(&text, |found: &regex::Captures<'_>| found[0].replace(' ', ""));
        numbers.extend(numbers_in(&joined));
    }
    numbers
}

/// Whether `text` has a currency next to a digit. If not, none of its [`stated_numbers`] is money, and this is far cheaper
/// than finding those.
pub(crate) fn may_state_money(text: &str) -> bool {
    let text = plain_punctuation(text);
    let mut start = 0;
    for run in text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        let end = start + run.len();
        if run[0].is_ascii_digit()
            && (currency_before(&text[..start]).is_some() || currency_after(&text[end..]).is_some())
        {
            return true;
        }
        start = end;
    }
    false
}

fn numbers_in(text: &str) -> Vec<StatedNumber> {
    let mut numbers = Vec::new();
    for digits in DIGITS.find_iter(text) {
        let (before, after) = (&text[..digits.start()], &text[digits.end()..]);
        let (front, back) = (currency_before(before), currency_after(after));
        let is_joined_in_front =
            before.strip_suffix(['-', '_', '/']).unwrap_or(before).ends_with(char::is_alphanumeric);
        if (is_joined_in_front && front.is_none())
            || (after.starts_with(char::is_alphabetic) && back.is_none())
        {
            continue;
        }
        let Some(value) = plain_decimal(digits.as_str()) else { continue };
        let length = |mark: Option<CurrencyMark>| mark.map_or(0, |mark| mark.length);
        let range = digits.start() - length(front)..digits.end() + length(back);
        let currencies = front.into_iter().chain(back).collect();
        numbers.push(StatedNumber { value, written: text[range.clone()].to_owned(), currencies, range });
    }
    numbers
}

/// `text` with each number as a plain decimal, followed by its currency's code if it has one.
pub(super) fn respelled(text: &str) -> String {
    let mut out = String::new();
    let mut copied = 0;
    for number in numbers_in(text) {
        // A currency between two numbers has gone to the first.
        out += text.get(copied..number.range.start).unwrap_or(" ");
        out += &number.value;
        if let Some(mark) = number.currencies.iter().max_by_key(|mark| mark.is_exact) {
            out += &format!(" {}", mark.code);
        }
        copied = number.range.end;
    }
    out + &text[copied..]
}

/// The value of `digits`, such as `1250.5` for `1,250.50` or `1.250,50`. `None` for a code with a leading zero, a
/// version, a list or the like.
fn plain_decimal(digits: &str) -> Option<String> {
    let groups: Vec<&str> = digits.split(|c: char| !c.is_ascii_digit()).collect();
    let separators: Vec<char> = digits.chars().filter(|c| !c.is_ascii_digit()).collect();
    let last_group = groups[groups.len() - 1];
    let has_fraction = match separators.as_slice() {
        ['.'] => true,
        [','] => last_group.len() <= 2,
        [first, .., last] => first != last && ['.', ','].contains(last),
        _ => false,
    };
    let (whole, fraction) =
        if has_fraction { (&groups[..groups.len() - 1], last_group) } else { (&groups[..], "") };
    let is_grouped_well =
        whole.len() == 1 || (whole[0].len() <= 3 && whole[1..].iter().all(|group| group.len() == 3));
    let whole = whole.concat();
    if !is_grouped_well || (whole.len() > 1 && whole.starts_with('0')) {
        return None;
    }
    let fraction = fraction.trim_end_matches('0');
    Some(if fraction.is_empty() { whole } else { format!("{whole}.{fraction}") })
}

fn currency_before(text: &str) -> Option<CurrencyMark> {
    let trimmed = text.strip_suffix(is_space).unwrap_or(text);
    // The usual case, as in `INV-1042`: no sign or code ends like that.
    if trimmed.ends_with(|c: char| c.is_ascii_punctuation() && c != '$') {
        return None;
    }
    let is_sign = |name: &str| !name.ends_with(char::is_alphabetic);
    let ends_with = |name: &str| {
        trimmed
            .len()
            .checked_sub(name.len())
            .and_then(|start| trimmed.get(start..))
            .is_some_and(|end| end.eq_ignore_ascii_case(name))
    };
    let word = trimmed.rsplit(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    let named = CURRENCY_NAMES.iter().find(|(name, _)| ends_with(name) && is_sign(name));
    currency_mark(named, word, text.len() - trimmed.len())
}

fn currency_after(text: &str) -> Option<CurrencyMark> {
    let trimmed = text.strip_prefix(is_space).unwrap_or(text);
    let starts_with = |name: &str| {
        // A sign with digits after it belongs to those.
        trimmed.split_at_checked(name.len()).is_some_and(|(start, rest)| {
            start.eq_ignore_ascii_case(name) && !rest.starts_with(char::is_alphanumeric)
        })
    };
    let word = trimmed.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    currency_mark(CURRENCY_NAMES.iter().find(|(name, _)| starts_with(name)), word, text.len() - trimmed.len())
}

/// The currency that is `named` by a sign or a word, or else the one whose code is `word`. `gap` is the length of the
/// space between it and its number.
fn currency_mark(named: Option<&(&str, &'static str)>, word: &str, gap: usize) -> Option<CurrencyMark> {
    if let Some((name, code)) = named {
        return Some(CurrencyMark { code, is_exact: false, length: gap + name.len() });
    }
    if word.len() != CODE_LENGTH {
        return None;
    }
    let is_usual = CURRENCY_NAMES.iter().any(|(_, code)| code.eq_ignore_ascii_case(word));
    if !is_usual && (WORDS.contains(&word) || word.contains(char::is_lowercase)) {
        return None;
    }
    let code = Money::from_parts("0", word).ok()?.currency();
    Some(CurrencyMark { code, is_exact: true, length: gap + word.len() })
}

fn is_space(character: char) -> bool {
    character.is_whitespace() && character != '\n'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_test_for_money_agrees_with_the_numbers() {
        for text in
            ["$5", "5 usd", "CHF 1 250", "1 250 \u{20ac}", "\u{ff04}\u{ff15}", "INV-1 for 1,250.50 euros"]
        {
            assert!(stated_numbers(text).iter().any(StatedNumber::is_money), "{text}");
            assert!(may_state_money(text), "{text}");
        }
        for text in ["", "INV-1042 is paid.", "5 and ALL 6", "$ and USD"] {
            assert!(!stated_numbers(text).iter().any(StatedNumber::is_money), "{text}");
            assert!(!may_state_money(text), "{text}");
        }
    }
}
