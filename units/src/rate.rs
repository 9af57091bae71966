//! The price of a million tokens, which may be finer than a currency's minor unit.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Money, MoneyError};

/// How many decimals a rate may have beyond those of its currency.
const EXTRA_DECIMALS: usize = 6;
const MILLION: u128 = 1_000_000;

/// The price of a million tokens, written like `2.50 USD` or `0.075 USD`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Rate {
    /// The whole minor units.
    whole: Money,
    /// The rest, in millionths of a minor unit.
    fraction: u32,
}

impl Rate {
    /// The ISO 4217 code.
    pub fn currency(self) -> &'static str {
        self.whole.currency()
    }

    /// Whether tokens cost nothing at this rate.
    pub fn is_free(self) -> bool {
        self.whole.minor() == 0 && self.fraction == 0
    }

    /// One minor unit of its currency.
    pub(crate) fn unit(self) -> Money {
        self.whole.with_minor(1)
    }

    /// What `count` tokens cost, in millionths of a minor unit, rounded up.
    pub(crate) fn cost(self, count: u64) -> u64 {
        let rate = u128::from(self.whole.minor().unsigned_abs()) * MILLION + u128::from(self.fraction);
        u64::try_from(rate.saturating_mul(count.into()).div_ceil(MILLION)).unwrap_or(u64::MAX)
    }

    /// Reads a plain decimal that has more decimals than its currency.
    fn parse_fine(text: &str) -> Option<Self> {
        let amount = text.trim().trim_matches(|c: char| c.is_ascii_alphabetic());
        let code = text.replace(amount, "");
        let (units, decimals) = amount.trim().split_once('.')?;
        // In `1.500`, the point may separate thousands. In `0.075` and `1.875` it is taken as a decimal point.
        let may_be_thousands = decimals.len() == 3 && decimals.ends_with('0') && units != "0";
        if may_be_thousands || !decimals.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let exponent = Money::from_parts("0", code.trim()).ok()?.exponent() as usize;
        let (coarse, fine) = decimals.split_at_checked(exponent)?;
        let whole = Money::from_minor_units(&format!("{units}{coarse}"), code.trim()).ok()?;
        let fraction = format!("{fine:0<EXTRA_DECIMALS$}").parse().ok()?;
        (fine.len() <= EXTRA_DECIMALS).then_some(Self { whole, fraction })
    }
}

impl FromStr for Rate {
    type Err = MoneyError;

    fn from_str(text: &str) -> Result<Self, MoneyError> {
        match text.parse() {
            Ok(whole) => Ok(Self { whole, fraction: 0 }),
            Err(error @ (MoneyError::Ambiguous(_) | MoneyError::TooFine(..))) => {
                Self::parse_fine(text).ok_or(error)
            }
            Err(error) => Err(error),
        }
    }
}

impl TryFrom<String> for Rate {
    type Error = MoneyError;

    fn try_from(text: String) -> Result<Self, MoneyError> {
        text.parse()
    }
}

/// A rate in whole minor units is written as money is, because plans' digests are taken of this text.
impl From<Rate> for String {
    fn from(rate: Rate) -> Self {
        let mut amount = rate.whole.decimal();
        if rate.fraction > 0 {
            if !amount.contains('.') {
                amount.push('.');
            }
            amount += format!("{:0EXTRA_DECIMALS$}", rate.fraction).trim_end_matches('0');
        }
        format!("{amount} {}", rate.currency())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_may_be_finer_than_a_cent() {
        for (text, written, cost_of_a_thousand) in [
            ("0.075 USD", "0.075 USD", 7_500),
            ("usd 1.875", "1.875 USD", 187_500),
            ("0.01875 EUR", "0.01875 EUR", 1_875),
            ("2.5 USD", "2.50 USD", 250_000),
            ("1,250.00 USD", "1250.00 USD", 125_000_000),
            ("11.25 JPY", "11.25 JPY", 11_250),
        ] {
            let rate: Rate = text.parse().unwrap();
            assert_eq!((String::from(rate).as_str(), rate.cost(1_000)), (written, cost_of_a_thousand));
            assert_eq!(written.parse(), Ok(rate));
        }
    }

    #[test]
    fn a_rate_that_could_be_read_two_ways_is_refused() {
        for text in ["1.500 JPY", "15.000 USD", "0,075 USD", "0.0.75 USD", "0.000000001 USD", "0.075"] {
            assert!(text.parse::<Rate>().is_err(), "{text}");
        }
    }
}
