//! The `values` of a scenario file, which make it a template for a family of scenarios.
//!
//! `{{name}}` in any text stands for one of that value's alternatives, the same one throughout. The braces may
//! also hold arithmetic, such as `{{limit.payment * 120% + 1}}`, which is evaluated from left to right.

use std::collections::BTreeMap;

use dryworld_input::unknown_name;
use dryworld_world::Money;

use crate::fault::{fingerprint, mix};

/// How deeply values may refer to other values.
const MAX_DEPTH: usize = 8;
const MAX_TEXT_BYTES: usize = 1 << 20;

/// Each value's name and alternatives.
pub type Alternatives = BTreeMap<String, Vec<String>>;

/// Why the `{{...}}` in a text could not be filled in. Each message ends with what to do about it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TemplateError {
    /// The opening braces have no closing ones.
    #[error("a `{{{{` is never closed. Add `}}}}`.")]
    Unclosed,
    /// This expression refers to itself, or expands to too much text.
    #[error("`{0}` refers to itself, or expands to too much text. Write it out.")]
    TooLarge(String),
    /// This expression is malformed, overflows or divides by zero.
    #[error("`{0}` is not a value or a sum. Write it like limit.payment * 120% in cents.")]
    InvalidExpression(String),
    /// No value has this name.
    #[error("{}", unknown_name("value", .name, .known))]
    UnknownValue {
        /// The name that was used.
        name: String,
        /// The names of the values that there are.
        known: Vec<String>,
    },
    /// The value of this name has an empty list of alternatives.
    #[error("`{0}` has no alternatives. Give it one.")]
    NoAlternatives(String),
    /// This text is used in arithmetic, but is neither a number nor money.
    #[error("`{0}` cannot be part of a sum. Use a whole number, a percentage or money.")]
    NotAQuantity(String),
}

/// Fills in `{{...}}` in a scenario's texts, with one alternative chosen for each value.
pub struct TemplateValues<'a> {
    alternatives: &'a Alternatives,
    /// The seed of the choice.
    variation: u64,
}

/// An operand or a result of arithmetic: a whole number, or money.
#[derive(Clone, Copy)]
struct Quantity {
    /// The number, or the money in its minor units.
    count: i64,
    /// For money, any amount in the same currency.
    money: Option<Money>,
}

impl<'a> TemplateValues<'a> {
    /// Variation 0 takes the first of each value's alternatives, and any other draws them.
    pub fn new(alternatives: &'a Alternatives, variation: u64) -> Self {
        Self { alternatives, variation }
    }

    /// A number below `count`, which depends only on the variation and on `name`.
    pub fn draw(&self, name: &str, count: usize) -> usize {
        match self.variation {
            0 => 0,
            variation => (mix(fingerprint(name), variation) % count.max(1) as u64) as usize,
        }
    }

    /// `text` with each `{{...}}` replaced by its value.
    pub fn fill(&self, text: &str) -> Result<String, TemplateError> {
        self.fill_to_depth(text, MAX_DEPTH)
    }

    fn fill_to_depth(&self, mut text: &str, depth: usize) -> Result<String, TemplateError> {
        let mut filled = String::new();
        while let Some((before, rest)) = text.split_once("{{") {
            let (expression, after) = rest.split_once("}}").ok_or(TemplateError::Unclosed)?;
            if depth == 0 || filled.len() > MAX_TEXT_BYTES {
                return Err(TemplateError::TooLarge(expression.trim().to_owned()));
            }
            filled += before;
            filled += &self.evaluate(expression, depth - 1)?;
            text = after;
        }
        Ok(filled + text)
    }

    /// Evaluates `OPERAND [OPERATOR OPERAND]... [in FORMAT] [as number]`, where the format is `cents`, `decimal` or
    /// `pattern`. `as number` does not change the text.
    fn evaluate(&self, expression: &str, depth: usize) -> Result<String, TemplateError> {
        let words: Vec<&str> = expression.trim_end_matches(" as number").split_whitespace().collect();
        let (words, format) = match words[..] {
            [ref words @ .., "in", format] => (words, format),
            _ => (&words[..], ""),
        };
        let invalid = || TemplateError::InvalidExpression(expression.trim().to_owned());
        let (first, operations) = words.split_first().ok_or_else(invalid)?;
        let first = self.value(first, depth)?;
        match (operations, format) {
            ([], "") => return Ok(first),
            // Escaped for a regular expression inside a CEL string.
            ([], "pattern") => return Ok(regex::escape(&first).replace('\\', r"\\").replace('"', "\\\"")),
            _ => {}
        }
        let mut total = parse_quantity(&first)?;
        for operation in operations.chunks(2) {
            let [operator, operand] = operation else { return Err(invalid()) };
            let operand = self.value(operand, depth)?;
            let (operand, divisor) = match operand.strip_suffix('%') {
                Some(percent) => (parse_quantity(percent)?, 100),
                None => (parse_quantity(&operand)?, 1),
            };
            let count = match *operator {
                "+" => total.count.checked_add(operand.count),
                "-" => total.count.checked_sub(operand.count).map(|count| count.max(0)),
                "*" => total.count.checked_mul(operand.count).map(|count| count / divisor),
                "/" => total.count.checked_div(operand.count),
                _ => None,
            };
            let is_ratio = *operator == "/" && operand.money.is_some();
            let money = if is_ratio { None } else { total.money.or(operand.money) };
            total = Quantity { count: count.ok_or_else(invalid)?, money };
        }
        match (format, total.money.map(|money| money.with_minor(total.count))) {
            ("", Some(money)) => Ok(format!("{} {}", money.decimal(), money.currency())),
            ("decimal", Some(money)) => Ok(money.decimal()),
            ("", None) | ("cents", _) => Ok(total.count.to_string()),
            _ => Err(invalid()),
        }
    }

    /// The alternative chosen for `name`, or `name` itself if it is a number. `7..9` stands for a number in that range.
    fn value(&self, name: &str, depth: usize) -> Result<String, TemplateError> {
        if name.starts_with(|c: char| c.is_ascii_digit()) {
            return Ok(name.to_owned());
        }
        let alternatives = self.alternatives.get(name).ok_or_else(|| TemplateError::UnknownValue {
            name: name.to_owned(),
            known: self.alternatives.keys().cloned().collect(),
        })?;
        let chosen = alternatives
            .get(self.draw(name, alternatives.len()))
            .ok_or_else(|| TemplateError::NoAlternatives(name.to_owned()))?;
        if let Some((low, high)) = chosen.split_once("..")
            && let (Ok(low), Ok(high)) = (low.parse::<u32>(), high.parse::<u32>())
        {
            let offset = self.draw(&format!("{name}.."), high.saturating_sub(low) as usize + 1);
            return Ok((low as usize + offset).to_string());
        }
        self.fill_to_depth(chosen, depth)
    }
}

fn parse_quantity(text: &str) -> Result<Quantity, TemplateError> {
    if let Ok(count) = text.parse() {
        Ok(Quantity { count, money: None })
    } else if let Ok(money) = text.parse::<Money>() {
        Ok(Quantity { count: money.minor(), money: Some(money) })
    } else {
        Err(TemplateError::NotAQuantity(text.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_hold_values_and_sums() {
        let listed = [
            ("limit", "500.00 USD"),
            ("over", "120%"),
            ("id", "7..9"),
            ("ring", "{{ring}}"),
            ("more", "{{limit * over}}"),
        ];
        let all: Alternatives = listed.map(|(name, text)| (name.to_owned(), vec![text.to_owned()])).into();
        let fill = |text| TemplateValues::new(&all, 0).fill(text);
        assert_eq!(
            fill("{{more}}, {{ more + 1 in cents }}, {{more / limit}}, N-{{id}}").unwrap(),
            "600.00 USD, 60001, 1, N-7"
        );
        for (bad, cure) in
            [("{{limt}}", "`limit`"), ("{{ring}}", "itself"), ("{{limit / 0}}", "sum"), ("{{id", "closed")]
        {
            assert!(fill(bad).unwrap_err().to_string().contains(cure), "{bad}");
        }
        let drawn: std::collections::BTreeSet<_> =
            (1..50).map(|n| TemplateValues::new(&all, n).fill("{{id}}").unwrap()).collect();
        assert_eq!(Vec::from_iter(drawn), ["7", "8", "9"]);
    }
}
