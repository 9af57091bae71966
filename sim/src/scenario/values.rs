//! The `values` of a scenario file, which make it a family of scenarios.
//!
//! `{{name}}` in any text stands for one of that value's alternatives, the same one throughout. The braces may
//! also hold sums, such as `{{limit.payment * 120% + 1}}`, which are worked from left to right.

use std::collections::BTreeMap;

use dryworld_input::unknown_name;
use dryworld_world::Money;

use crate::fault::{fingerprint, mix};

const MAX_DEPTH: usize = 8;
const MAX_TEXT_BYTES: usize = 1 << 20;

/// Each value's name and alternatives.
pub type Alternatives = BTreeMap<String, Vec<String>>;

/// One choice among the alternatives of every value.
pub struct TemplateValues<'a> {
    alternatives: &'a Alternatives,
    variation: u64,
}

/// A whole number, or money in its minor units.
#[derive(Clone, Copy)]
struct Quantity {
    count: i64,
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

    /// `text` with what its braces stand for.
    pub fn fill(&self, text: &str) -> Result<String, String> {
        self.fill_to_depth(text, MAX_DEPTH)
    }

    fn fill_to_depth(&self, mut text: &str, depth: usize) -> Result<String, String> {
        let mut filled = String::new();
        while let Some((before, rest)) = text.split_once("{{") {
            let (inside, after) = rest.split_once("}}").ok_or("a `{{` is never closed. Add `}}`.")?;
            if depth == 0 || filled.len() > MAX_TEXT_BYTES {
                return Err(format!(
                    "`{}` stands for itself, or for too much text. Write it out.",
                    inside.trim()
                ));
            }
            filled += before;
            filled += &self.evaluate(inside, depth - 1)?;
            text = after;
        }
        Ok(filled + text)
    }

    fn evaluate(&self, sum: &str, depth: usize) -> Result<String, String> {
        let words: Vec<&str> = sum.split_whitespace().collect();
        let (words, form) = match words[..] {
            [ref words @ .., "in", form] => (words, form),
            _ => (&words[..], ""),
        };
        let unclear =
            || format!("`{}` is no value or sum. Write it like limit.payment * 120% in cents.", sum.trim());
        let (first, steps) = words.split_first().ok_or_else(unclear)?;
        match (steps, form) {
            ([], "") => return self.value(first, depth),
            // For a regular expression inside a string of CEL.
            ([], "pattern") => {
                return Ok(regex::escape(&self.value(first, depth)?)
                    .replace('\\', r"\\")
                    .replace('"', "\\\""));
            }
            _ => {}
        }
        let mut total = parse_quantity(&self.value(first, depth)?)?;
        for step in steps.chunks(2) {
            let [sign, word] = step else { return Err(unclear()) };
            let operand = self.value(word, depth)?;
            let (by, scale) = operand.strip_suffix('%').map_or((&*operand, 1), |percent| (percent, 100));
            let by = parse_quantity(by)?;
            let count = match *sign {
                "+" => total.count.checked_add(by.count),
                "-" => total.count.checked_sub(by.count).map(|count| count.max(0)),
                "*" => total.count.checked_mul(by.count).map(|count| count / scale),
                "/" => total.count.checked_div(by.count),
                _ => None,
            };
            let is_ratio = *sign == "/" && by.money.is_some();
            total = Quantity {
                count: count.ok_or_else(unclear)?,
                money: total.money.or(by.money).filter(|_| !is_ratio),
            };
        }
        match (form, total.money.map(|money| money.with_minor(total.count))) {
            ("", Some(money)) => Ok(format!("{} {}", money.decimal(), money.currency())),
            ("", None) | ("cents", _) => Ok(total.count.to_string()),
            _ => Err(unclear()),
        }
    }

    fn value(&self, name: &str, depth: usize) -> Result<String, String> {
        if name.starts_with(|c: char| c.is_ascii_digit()) {
            return Ok(name.to_owned());
        }
        let all = self
            .alternatives
            .get(name)
            .ok_or_else(|| unknown_name("value", name, self.alternatives.keys()))?;
        let chosen = all
            .get(self.draw(name, all.len()))
            .ok_or_else(|| format!("`{name}` has no alternatives. Give it one."))?;
        let range = chosen
            .split_once("..")
            .and_then(|(low, high)| low.parse::<u32>().ok().zip(high.parse::<u32>().ok()));
        match range {
            Some((low, high)) => {
                let drawn = self.draw(&format!("{name}.."), high.saturating_sub(low) as usize + 1);
                Ok((low as usize + drawn).to_string())
            }
            None => self.fill_to_depth(chosen, depth),
        }
    }
}

fn parse_quantity(text: &str) -> Result<Quantity, String> {
    let money =
        || text.parse::<Money>().ok().map(|money| Quantity { count: money.minor(), money: Some(money) });
    let read = text.parse().ok().map(|count| Quantity { count, money: None }).or_else(money);
    read.ok_or_else(|| {
        format!("`{text}` cannot be part of a sum. Use a whole number, a percentage or money.")
    })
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
            assert!(fill(bad).unwrap_err().contains(cure), "{bad}");
        }
        let drawn: std::collections::BTreeSet<_> =
            (1..50).map(|n| TemplateValues::new(&all, n).fill("{{id}}").unwrap()).collect();
        assert_eq!(Vec::from_iter(drawn), ["7", "8", "9"]);
    }
}
