//! The tokens that model calls use, and their cost. One call can cost far less than a cent, so spend has
//! finer units than money.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Money, glob_matches};

const MILLION: u64 = 1_000_000;

/// The tokens of one model call, or of many.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tokens {
    /// In the request, cached or not.
    pub input: u64,
    /// In the answer, reasoning included.
    pub output: u64,
}

impl Tokens {
    /// The input and output tokens together.
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
    }
}

/// What a million tokens cost.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// In a request.
    pub input: Money,
    /// In an answer.
    pub output: Money,
}

/// A price for each pattern of model names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Prices(pub BTreeMap<String, Price>);

impl Prices {
    /// What `tokens` of `model` cost, at the price of the longest pattern that matches its name.
    pub fn cost_of(&self, model: &str, tokens: Tokens) -> Option<Spend> {
        let matching = self.0.iter().filter(|(pattern, _)| glob_matches(pattern, model));
        let (_, price) = matching.max_by_key(|(pattern, _)| pattern.len())?;
        let part = |count: u64, price: Money| count.saturating_mul(price.minor().unsigned_abs());
        let millionths = part(tokens.input, price.input).saturating_add(part(tokens.output, price.output));
        Some(Spend { unit: price.input.with_minor(1), millionths })
    }

    /// Checks that all the prices, and `limit` if there is one, are in the same currency.
    pub fn check_currency(&self, limit: Option<Money>) -> Result<(), MixedCurrencies> {
        let amounts = self.0.values().flat_map(|price| [price.input, price.output]);
        let mut currencies = limit.into_iter().chain(amounts).map(Money::currency);
        let first = currencies.next().unwrap_or_default();
        match currencies.find(|other| *other != first) {
            Some(other) => Err(MixedCurrencies { first, other }),
            None => Ok(()),
        }
    }
}

/// The error for prices and a spending limit that are not all in one currency.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("prices and their limit are in both {first} and {other}. Use one currency.")]
pub struct MixedCurrencies {
    first: &'static str,
    other: &'static str,
}

impl From<MixedCurrencies> for String {
    fn from(error: MixedCurrencies) -> Self {
        error.to_string()
    }
}

/// The cost of model calls, in millionths of a currency's minor unit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spend {
    /// One minor unit of the currency.
    unit: Money,
    millionths: u64,
}

impl Spend {
    /// The sum of this and `so_far`, which must be in the same currency.
    pub fn plus(self, so_far: Option<Self>) -> Self {
        let millionths = self.millionths.saturating_add(so_far.map_or(0, |spend| spend.millionths));
        Self { millionths, ..self }
    }

    /// The amount as money, rounded up to a whole minor unit.
    pub fn rounded_up(self) -> Money {
        self.unit.with_minor(self.millionths.div_ceil(MILLION).cast_signed())
    }

    /// Whether it is `limit` or more.
    pub fn reaches(self, limit: Money) -> bool {
        self.millionths / MILLION >= limit.minor().unsigned_abs()
    }
}

/// With two more decimals than money has: `0.0125 USD`.
impl fmt::Display for Spend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hundredths = self.millionths.div_ceil(MILLION / 100);
        let whole = self.unit.with_minor((hundredths / 100).cast_signed()).decimal();
        let point = if whole.contains('.') { "" } else { "." };
        write!(f, "{whole}{point}{:02} {}", hundredths % 100, self.unit.currency())
    }
}
