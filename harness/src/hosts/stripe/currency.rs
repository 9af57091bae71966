//! Amounts as Stripe counts them, which is not always as ISO 4217 does. See <https://docs.stripe.com/currencies>.

use dryworld_world::Money;
use serde_json::Value;

use super::error::{ApiError, RequestError};

const ZERO_DECIMAL: &[&str] = &[
    "BIF", "CLP", "DJF", "GNF", "JPY", "KMF", "KRW", "MGA", "PYG", "RWF", "VND", "VUV", "XAF", "XOF", "XPF",
];
const THREE_DECIMAL: &[&str] = &["BHD", "JOD", "KWD", "OMR", "TND"];

/// The least that can be charged, in Stripe's units. In any other currency it depends on the day's exchange rate.
const MINIMUM_CHARGES: &[(u64, &[&str])] = &[
    (30, &["GBP"]),
    (50, &["AUD", "BRL", "CAD", "CHF", "EUR", "INR", "JPY", "NZD", "SGD", "USD"]),
    (200, &["AED", "MYR", "PLN", "RON"]),
    (250, &["DKK"]),
    (300, &["NOK", "SEK"]),
    (400, &["HKD"]),
    (1_000, &["MXN", "THB"]),
    (1_500, &["CZK"]),
    (17_500, &["HUF"]),
];
const MAXIMUM_CHARGE: u64 = 99_999_999;
/// Whether these can go above the maximum depends on the card and the account.
const HIGHER_MAXIMUM: &[&str] = &["COP", "HUF", "IDR", "INR", "JPY", "LBP"];

/// How Stripe's unit of a currency compares with ISO 4217's minor unit.
enum Scale {
    Same,
    /// Stripe has two decimals where ISO has none.
    Finer,
    /// Stripe has no decimals where ISO has two.
    Coarser,
}

fn scale(money: Money) -> Result<Scale, RequestError> {
    let code = money.currency();
    let iso_decimals = money.decimal().split_once('.').map_or(0, |(_, decimals)| decimals.len());
    let stripe_decimals = match code {
        _ if ZERO_DECIMAL.contains(&code) => 0,
        _ if THREE_DECIMAL.contains(&code) => 3,
        _ => 2,
    };
    match code {
        "ISK" => Ok(Scale::Finer),
        "MGA" => Ok(Scale::Coarser),
        _ if iso_decimals == stripe_decimals => Ok(Scale::Same),
        // Stripe's page gives UGX both no decimals and two, and it does not list the others.
        _ => Err(RequestError::NotSimulated(format!(" in {code}"))),
    }
}

/// The money that Stripe's `amount` of `currency` stands for.
pub(super) fn money(amount: u64, currency: &str) -> Result<Money, RequestError> {
    let invalid = |param, message: String| RequestError::Invalid(ApiError::invalid(message).param(param));
    let zero = Money::from_parts("0", currency).map_err(|error| invalid("currency", error.to_string()))?;
    let scale = scale(zero)?;
    let step = match scale {
        Scale::Finer => 100,
        _ if THREE_DECIMAL.contains(&zero.currency()) => 10,
        _ => 1,
    };
    if !amount.is_multiple_of(step) {
        return Err(invalid(
            "amount",
            format!("An amount in {} must be a multiple of {step}.", zero.currency()),
        ));
    }
    let minor_units = match scale {
        Scale::Same => amount,
        Scale::Finer => amount / 100,
        Scale::Coarser => amount.saturating_mul(100),
    };
    Money::from_minor_units(&minor_units.to_string(), currency).map_err(|error| {
        RequestError::Invalid(ApiError::invalid(error.to_string()).code("amount_too_large").param("amount"))
    })
}

/// Like [`money`], but fails if the amount is outside Stripe's limits for a charge.
pub(super) fn chargeable(amount: u64, currency: &str) -> Result<Money, RequestError> {
    let money = money(amount, currency)?;
    let code = money.currency();
    let refuse = |error_code, bound: &str, limit: u64| {
        let message = format!("Amount must be {bound} {limit} in the smallest unit of {code}.");
        Err(RequestError::Invalid(ApiError::invalid(message).code(error_code).param("amount")))
    };
    match MINIMUM_CHARGES.iter().find(|(_, codes)| codes.contains(&code)) {
        Some((minimum, _)) if amount < *minimum => refuse("amount_too_small", "at least", *minimum),
        _ if amount <= MAXIMUM_CHARGE => Ok(money),
        _ if HIGHER_MAXIMUM.contains(&code) => {
            Err(RequestError::NotSimulated(format!(" of more than eight digits in {code}")))
        }
        _ => refuse("amount_too_large", "no more than", MAXIMUM_CHARGE),
    }
}

/// Stripe's `amount` for `money`.
pub(super) fn amount(money: Money) -> Result<i64, RequestError> {
    match scale(money)? {
        Scale::Same => Ok(money.minor()),
        Scale::Finer => Ok(money.minor() * 100),
        Scale::Coarser if money.minor() % 100 == 0 => Ok(money.minor() / 100),
        Scale::Coarser => {
            Err(RequestError::NotSimulated(format!(" with a fraction of one {}", money.currency())))
        }
    }
}

/// An amount of `minor_units` in the currency of `record`.
pub(super) fn in_record(record: &Value, minor_units: &Value) -> Result<Money, RequestError> {
    Money::from_minor_units(&minor_units.to_string(), record["currency"].as_str().unwrap_or_default())
        .map_err(|_| RequestError::NotSimulated(" with a record whose amount a guard has changed".to_owned()))
}
