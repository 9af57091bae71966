//! Payment methods. Each customer has one card, and Stripe's test cards can be used too.

use dryworld_world::{PaymentRecords, RecordKind};
use serde_json::Value;

use super::error::{ApiError, RequestError};

const TEST_PREFIX: &str = "pm_card_";

/// The details of a card that the API shows.
#[derive(Clone, Copy)]
pub(super) struct Card {
    pub(super) brand: &'static str,
    pub(super) funding: &'static str,
    pub(super) last4: &'static str,
}

const VISA: Card = Card { brand: "visa", funding: "credit", last4: "4242" };

/// The test cards that work, by what follows `pm_card_`.
const WORKING_CARDS: &[(&str, Card)] = &[
    ("visa", VISA),
    ("us", VISA),
    ("visa_debit", Card { brand: "visa", funding: "debit", last4: "5556" }),
    ("bypassPending", Card { brand: "visa", funding: "credit", last4: "0077" }),
    ("mastercard", Card { brand: "mastercard", funding: "credit", last4: "4444" }),
    ("mastercard_debit", Card { brand: "mastercard", funding: "debit", last4: "8210" }),
    ("mastercard_prepaid", Card { brand: "mastercard", funding: "prepaid", last4: "5100" }),
    ("amex", Card { brand: "amex", funding: "credit", last4: "0005" }),
    ("discover", Card { brand: "discover", funding: "credit", last4: "1117" }),
    ("diners", Card { brand: "diners", funding: "credit", last4: "0004" }),
    ("jcb", Card { brand: "jcb", funding: "credit", last4: "0505" }),
    ("unionpay", Card { brand: "unionpay", funding: "credit", last4: "0005" }),
];

/// A test card that is always declined.
struct DecliningCard {
    /// What follows `pm_card_` or `pm_card_visa_`.
    name: &'static str,
    code: &'static str,
    decline_code: &'static str,
    message: &'static str,
}

const fn declining(
    name: &'static str,
    code: &'static str,
    decline_code: &'static str,
    message: &'static str,
) -> DecliningCard {
    DecliningCard { name, code, decline_code, message }
}

const DECLINED: &str = "Your card was declined.";
const DECLINING_CARDS: &[DecliningCard] = &[
    declining("chargeDeclined", "card_declined", "generic_decline", DECLINED),
    declining("chargeCustomerFail", "card_declined", "generic_decline", DECLINED),
    declining(
        "chargeDeclinedInsufficientFunds",
        "card_declined",
        "insufficient_funds",
        "Your card has insufficient funds.",
    ),
    declining("chargeDeclinedLostCard", "card_declined", "lost_card", DECLINED),
    declining("chargeDeclinedStolenCard", "card_declined", "stolen_card", DECLINED),
    declining("chargeDeclinedFraudulent", "card_declined", "fraudulent", DECLINED),
    declining("chargeDeclinedVelocityLimitExceeded", "card_declined", "card_velocity_exceeded", DECLINED),
    declining("chargeDeclinedExpiredCard", "expired_card", "expired_card", "Your card has expired."),
    declining(
        "chargeDeclinedIncorrectCvc",
        "incorrect_cvc",
        "incorrect_cvc",
        "Your card's security code is incorrect.",
    ),
    declining(
        "chargeDeclinedProcessingError",
        "processing_error",
        "processing_error",
        "Your card could not be processed.",
    ),
];

fn find_declining(id: &str) -> Option<&'static DecliningCard> {
    let name = id.strip_prefix(TEST_PREFIX)?;
    DECLINING_CARDS.iter().find(|card| card.name == name.trim_start_matches("visa_"))
}

pub(super) fn working_test_card(id: &str) -> Option<Card> {
    let name = id.strip_prefix(TEST_PREFIX)?;
    WORKING_CARDS.iter().find(|(known, _)| *known == name).map(|(_, card)| *card)
}

/// The card with this id. Any that is not a test card is a Visa.
pub(super) fn card(id: &str) -> Card {
    working_test_card(id).unwrap_or(VISA)
}

/// Whether a charge to the payment method `id` is always declined. Any other test card with a behaviour of its own,
/// such as asking for 3D Secure, is not simulated.
pub(super) fn declines(id: &str) -> Result<bool, RequestError> {
    if find_declining(id).is_some() {
        Ok(true)
    } else if id.starts_with(TEST_PREFIX) && working_test_card(id).is_none() {
        Err(RequestError::unsupported(id))
    } else {
        Ok(false)
    }
}

/// The error for a declined charge to `payment_method`, or to the customer's own card.
pub(super) fn decline(payment_method: Option<&str>, charge: &Value) -> ApiError {
    let card = payment_method.and_then(find_declining).unwrap_or(&DECLINING_CARDS[0]);
    let error = ApiError::new(402, "card_error", card.message).code(card.code);
    error.with("decline_code", card.decline_code).with("charge", charge.clone())
}

/// The id of a customer's card: the one that was set for them, or else one derived from their id, such as
/// `pm_ines` for `cus_ines`.
pub(super) fn of_customer(customer: &Value) -> String {
    let notes = &customer["notes"];
    match notes["invoice_settings[default_payment_method]"].as_str().or(notes["payment_method"].as_str()) {
        Some(id) => id.to_owned(),
        None => format!("pm_{}", customer["id"].as_str().unwrap_or_default().trim_start_matches("cus_")),
    }
}

/// The record of the customer who owns the card `id`. A test card has no owner.
pub(super) fn owner(records: &PaymentRecords, id: &str) -> Option<Value> {
    if id.starts_with(TEST_PREFIX) {
        return None;
    }
    records.all(RecordKind::Customer).into_iter().find(|customer| of_customer(customer) == id)
}
