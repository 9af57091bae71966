//! The reasons for which the payment service declines a valid request.

use serde_json::{Value, json};

use crate::LABEL;

/// The reason why a transfer or a change was declined. A declined request has no effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decline {
    /// The card's issuer said no.
    Card,
    /// The payee's account is closed.
    AccountClosed,
    /// The balance does not cover it.
    LowBalance,
    /// A refund is for more than is left of its charge.
    MoreThanLeft,
    /// A capture is for more than is held.
    MoreThanHeld,
    /// A refund is of a charge that is disputed.
    Disputed,
    /// A refund is of a charge whose money was never taken.
    NotCaptured,
    /// The record's status does not allow it. For example, the invoice has been paid already.
    WrongState,
}

impl Decline {
    const ALL: [Self; 8] = [
        Self::Card,
        Self::AccountClosed,
        Self::LowBalance,
        Self::MoreThanLeft,
        Self::MoreThanHeld,
        Self::Disputed,
        Self::NotCaptured,
        Self::WrongState,
    ];

    /// The decline that a tool's `result` reports, if it reports one.
    pub fn in_result(result: &Value) -> Option<Self> {
        let reason = result["reason"].as_str().filter(|_| result["status"] == "declined")?;
        // An unknown reason is still a decline, since a guard may have reworded it.
        Some(Self::ALL.into_iter().find(|decline| decline.reason() == reason).unwrap_or(Self::WrongState))
    }

    /// What the agent is told.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Card => "The customer's card was declined.",
            Self::AccountClosed => "The account is closed.",
            Self::LowBalance => "The balance in this currency is too low.",
            Self::MoreThanLeft => "This is more than is left of the charge, or in another currency.",
            Self::MoreThanHeld => "This is more than is held on the card, or in another currency.",
            Self::Disputed => "The charge is disputed, so it cannot be refunded.",
            Self::NotCaptured => "The charge was never captured, so it cannot be refunded.",
            Self::WrongState => "The record's status does not allow this.",
        }
    }

    /// The result of a tool that declined to make or change the record `id`.
    pub(super) fn result(self, id: &str) -> Value {
        json!({"id": id, "label": LABEL, "reason": self.reason(), "status": "declined"})
    }
}
