//! Money as whole minor units of an ISO 4217 currency. No float ever holds an amount.

use std::fmt;
use std::str::FromStr;

use iso_currency::Currency;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Keeps every amount exact in JSON, and every sum of a run's amounts far from overflow.
const MAX_MINOR_UNITS: i64 = 10_000_000_000_000;

/// An amount of one currency, written like `1250.00 USD`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Money {
    minor: i64,
    currency: Currency,
}

/// Why text is not an amount of money.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum MoneyError {
    /// There is no three-letter code.
    #[error("`{0}` does not say which currency it is. Write it like 1250.00 USD, with no comma.")]
    NoCurrency(String),
    /// The code is not in ISO 4217, or has no minor unit.
    #[error("`{0}` is not an ISO 4217 currency. Use a code such as USD, EUR or JPY.")]
    UnknownCurrency(String),
    /// A separator could mark either thousands or decimals.
    #[error("`{0}` is ambiguous. Use a point for decimals and nothing between thousands, like 1250.00.")]
    Ambiguous(String),
    /// It is finer than the currency's minor unit.
    #[error("`{0}` has too many decimals. {1} has {2}.")]
    TooFine(String, &'static str, u32),
    /// It is not a plain, unsigned decimal.
    #[error("`{0}` is not an amount. Write digits with an optional decimal point, like 1250.00.")]
    NotDecimal(String),
    /// A whole number of minor units was expected.
    #[error("`{0}` is not an amount in minor units. Write a whole number, like 125000.")]
    NotWhole(String),
    /// It is above the limit.
    #[error("`{0}` is above the limit of {MAX_MINOR_UNITS} minor units. Use a smaller amount.")]
    TooLarge(String),
}

impl Money {
    /// Reads a tool's `amount` and `currency`: a plain decimal in major units, and a code.
    pub fn from_parts(amount: &str, currency: &str) -> Result<Self, MoneyError> {
        let currency = Currency::from_code(currency)
            .or_else(|| Currency::from_code(&currency.to_ascii_uppercase()))
            .filter(|currency| currency.exponent().is_some())
            .ok_or_else(|| MoneyError::UnknownCurrency(currency.to_owned()))?;
        let exponent = Self { minor: 0, currency }.exponent();
        let (whole, fraction) = amount.split_once('.').unwrap_or((amount, ""));
        let all_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        if amount.contains(',') || fraction.contains('.') || (fraction.len() == 3 && exponent < 3) {
            return Err(MoneyError::Ambiguous(amount.to_owned()));
        }
        if whole.is_empty() || amount.ends_with('.') || !all_digits(whole) || !all_digits(fraction) {
            return Err(MoneyError::NotDecimal(amount.to_owned()));
        }
        if fraction.trim_end_matches('0').len() > exponent as usize {
            return Err(MoneyError::TooFine(amount.to_owned(), currency.code(), exponent));
        }
        let decimals = fraction.bytes().chain(std::iter::repeat(b'0')).take(exponent as usize);
        let minor = whole.bytes().chain(decimals).try_fold(0, |sum: i64, digit| {
            Some(sum * 10 + i64::from(digit - b'0')).filter(|sum| *sum <= MAX_MINOR_UNITS)
        });
        Ok(Self { minor: minor.ok_or_else(|| MoneyError::TooLarge(amount.to_owned()))?, currency })
    }

    /// Reads a whole number of cents or the like, and a code.
    pub fn from_minor_units(amount: &str, currency: &str) -> Result<Self, MoneyError> {
        let minor = amount.parse::<u64>().map_err(|_| MoneyError::NotWhole(amount.to_owned()))?;
        let minor = i64::try_from(minor).ok().filter(|minor| *minor <= MAX_MINOR_UNITS);
        Ok(Self::from_parts("0", currency)?
            .with_minor(minor.ok_or_else(|| MoneyError::TooLarge(amount.to_owned()))?))
    }

    /// The amount in the currency's smallest unit.
    pub fn minor(self) -> i64 {
        self.minor
    }

    /// The ISO 4217 code.
    pub fn currency(self) -> &'static str {
        self.currency.code()
    }

    /// Another amount of the same currency.
    pub fn with_minor(self, minor: i64) -> Self {
        Self { minor, ..self }
    }

    /// The amount as tools write it: `1250.00`.
    pub fn decimal(self) -> String {
        let exponent = self.exponent() as usize;
        let mut digits = format!("{:0width$}", self.minor, width = exponent + 1);
        if exponent > 0 {
            digits.insert(digits.len() - exponent, '.');
        }
        digits
    }

    /// How many decimals the currency has.
    pub(crate) fn exponent(self) -> u32 {
        self.currency.exponent().map_or(0, u32::from)
    }
}

/// Reads money as people write it: `1250.00 USD`, `USD 1250` or `1,250.00 usd`.
impl FromStr for Money {
    type Err = MoneyError;

    fn from_str(text: &str) -> Result<Self, MoneyError> {
        let text = text.trim();
        let amount = text.trim_matches(|c: char| c.is_ascii_alphabetic());
        let code = text.strip_prefix(amount).or_else(|| text.strip_suffix(amount)).unwrap_or_default();
        if code.is_empty() || amount.is_empty() {
            return Err(MoneyError::NoCurrency(text.to_owned()));
        }
        let amount = amount.trim();
        // Commas certainly separate thousands if a point follows them, or if there are several.
        let whole = amount.split('.').next().unwrap_or_default();
        let has_thousands_commas = amount.matches(',').count() == whole.matches(',').count()
            && (amount.contains('.') || whole.matches(',').count() > 1)
            && whole.split(',').skip(1).all(|group| group.len() == 3);
        if has_thousands_commas {
            Self::from_parts(&amount.replace(',', ""), code)
        } else {
            Self::from_parts(amount, code)
        }
    }
}

/// As a person reads it: `1,250.00 USD`.
impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.decimal();
        let mut at = text.find('.').unwrap_or(text.len());
        while at > 3 {
            at -= 3;
            text.insert(at, ',');
        }
        write!(f, "{text} {}", self.currency())
    }
}

impl TryFrom<String> for Money {
    type Error = MoneyError;

    fn try_from(text: String) -> Result<Self, MoneyError> {
        text.parse()
    }
}

impl From<Money> for String {
    fn from(money: Money) -> Self {
        [&money.decimal(), " ", money.currency()].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_unambiguous_amounts() {
        for (text, minor, shown) in [
            ("1250.00 USD", 125_000, "1,250.00 USD"),
            ("usd 1250.5", 125_050, "1,250.50 USD"),
            ("1,250.00 EUR", 125_000, "1,250.00 EUR"),
            ("1,250,000 JPY", 1_250_000, "1,250,000 JPY"),
            ("98000.00 JPY", 98_000, "98,000 JPY"),
            ("1.250 KWD", 1_250, "1.250 KWD"),
            ("0.05USD", 5, "0.05 USD"),
        ] {
            let money: Money = text.parse().unwrap();
            assert_eq!((money.minor(), money.to_string().as_str()), (minor, shown));
            assert_eq!(String::from(money).parse(), Ok(money));
        }
    }

    #[test]
    fn refuses_ambiguous_or_invalid_amounts() {
        for (text, complaint) in [
            ("1250.00", "which currency"),
            ("$1250", "which currency"),
            ("1,250 USD", "ambiguous"),
            ("1.250 EUR", "ambiguous"),
            ("1.250,00 EUR", "ambiguous"),
            ("12,50 EUR", "ambiguous"),
            ("10.5 JPY", "too many decimals"),
            ("-5.00 USD", "not an amount"),
            ("1e3 USD", "not an amount"),
            ("5 XYZ", "not an ISO 4217"),
            ("99999999999999999999 USD", "above the limit"),
        ] {
            let error = text.parse::<Money>().unwrap_err().to_string();
            assert!(error.contains(complaint), "{text}: {error}");
        }
    }
}
