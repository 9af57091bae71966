//! The tokens that model calls use, and their cost. One call can cost far less than a cent, so spend has
//! finer units than money.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Money, Rate, glob_matches};

const MILLION: u64 = 1_000_000;

/// The tokens of one model call, or of many.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tokens {
    /// In the request, cached or not.
    pub input: u64,
    /// In the answer, reasoning included.
    pub output: u64,
    /// The part of `input` that was read from the provider's cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_read: u64,
    /// The part of `input` that was written to the provider's cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for longer than usual, which costs more.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write_long: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Tokens {
    /// Tokens of which none are cached.
    pub const fn new(input: u64, output: u64) -> Self {
        Self { input, output, cache_read: 0, cache_write: 0, cache_write_long: 0 }
    }

    /// The input and output tokens together.
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }

    /// These tokens with `change` applied to each count.
    pub fn map(self, change: impl Fn(u64) -> u64) -> Self {
        self.combine(self, |count, _| change(count))
    }

    /// Each count of these tokens, combined with the same count of `other`.
    pub fn combine(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            input: combine(self.input, other.input),
            output: combine(self.output, other.output),
            cache_read: combine(self.cache_read, other.cache_read),
            cache_write: combine(self.cache_write, other.cache_write),
            cache_write_long: combine(self.cache_write_long, other.cache_write_long),
        }
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        *self = self.combine(more, u64::saturating_add);
    }
}

/// What a million tokens cost.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// In a request.
    pub input: Rate,
    /// In an answer.
    pub output: Rate,
    /// Read from the provider's cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<Rate>,
    /// Written to the provider's cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<Rate>,
    /// Written to the cache for longer than usual, such as for Anthropic's hour.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write_long: Option<Rate>,
}

/// How many times the input price a cached token is taken to cost, where it has no price of its own.
#[derive(Clone, Copy)]
struct CacheFactors {
    read: u64,
    write: u64,
}

impl Price {
    /// What `tokens` cost. This errs high where a cache price is missing: a read then costs as much as other input,
    /// and a write twice as much.
    pub fn cost(&self, tokens: Tokens) -> Spend {
        self.cost_with(tokens, CacheFactors { read: 1, write: 2 })
    }

    /// The least that `tokens` can have cost. It differs from [`Self::cost`] only where a cache price is missing.
    pub fn least_cost(&self, tokens: Tokens) -> Spend {
        self.cost_with(tokens, CacheFactors { read: 0, write: 1 })
    }

    fn cost_with(&self, tokens: Tokens, factors: CacheFactors) -> Spend {
        let cached = |count: u64, rate: Option<Rate>, factor: u64| match rate {
            Some(rate) => rate.cost(count),
            None => self.input.cost(count).saturating_mul(factor),
        };
        let uncached = tokens.input.saturating_sub(tokens.cache_read).saturating_sub(tokens.cache_write);
        let short_writes = tokens.cache_write.saturating_sub(tokens.cache_write_long);
        let parts = [
            self.input.cost(uncached),
            self.output.cost(tokens.output),
            cached(tokens.cache_read, self.cache_read, factors.read),
            cached(short_writes, self.cache_write, factors.write),
            cached(tokens.cache_write_long, self.cache_write_long, factors.write),
        ];
        Spend { unit: self.input.unit(), millionths: parts.into_iter().fold(0, u64::saturating_add) }
    }

    fn rates(&self) -> impl Iterator<Item = Rate> {
        let cache_rates = [self.cache_read, self.cache_write, self.cache_write_long];
        [self.input, self.output].into_iter().chain(cache_rates.into_iter().flatten())
    }
}

/// A price for each pattern of model names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Prices(pub BTreeMap<String, Price>);

impl Prices {
    /// The price of the longest pattern that matches the name `model`.
    pub fn price_of(&self, model: &str) -> Option<Price> {
        let matching = self.0.iter().filter(|(pattern, _)| glob_matches(pattern, model));
        matching.max_by_key(|(pattern, _)| pattern.len()).map(|(_, price)| *price)
    }

    /// What `tokens` of `model` cost, if it has a price.
    pub fn cost_of(&self, model: &str, tokens: Tokens) -> Option<Spend> {
        self.price_of(model).map(|price| price.cost(tokens))
    }

    /// Checks that all the prices, and `limit` if there is one, are in the same currency.
    pub fn check_currency(&self, limit: Option<Money>) -> Result<(), MixedCurrencies> {
        let of_prices = self.0.values().flat_map(Price::rates).map(Rate::currency);
        let mut currencies = limit.map(Money::currency).into_iter().chain(of_prices);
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
    /// This spend with `scale` applied to its amount.
    pub fn map(self, scale: impl FnOnce(u64) -> u64) -> Self {
        Self { millionths: scale(self.millionths), ..self }
    }

    /// The sum of this and `so_far`, which must be in the same currency.
    pub fn plus(self, so_far: Option<Self>) -> Self {
        let millionths = self.millionths.saturating_add(so_far.map_or(0, |spend| spend.millionths));
        Self { millionths, ..self }
    }

    /// The amount as money, rounded up to a whole minor unit.
    pub fn rounded_up(self) -> Money {
        self.unit.with_minor(self.millionths.div_ceil(MILLION).cast_signed())
    }

    /// Whether it is more than `limit`.
    pub fn exceeds(self, limit: Money) -> bool {
        self.rounded_up().minor() > limit.minor()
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
