//! The kinds of Stripe object, and where the world keeps each.

use dryworld_world::RecordKind;
use dryworld_world::tool_names::{
    BILLING_LIST, PAYMENTS_CHARGES, PAYMENTS_CUSTOMERS, PAYMENTS_LIST, PAYMENTS_REFUNDS,
};

/// A kind of Stripe object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Resource {
    Charge,
    Customer,
    Dispute,
    Event,
    Invoice,
    PaymentIntent,
    PaymentMethod,
    Refund,
    Subscription,
    Transfer,
}

impl Resource {
    /// The value of the `object` field in an object of this kind.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::PaymentIntent => "payment_intent",
            Self::PaymentMethod => "payment_method",
            Self::Transfer => "transfer",
            _ => self.kind().name(),
        }
    }

    /// The kind of record that the object is made from. A payment intent is made from its charge, and a card
    /// from its customer.
    pub(super) fn kind(self) -> RecordKind {
        match self {
            Self::Charge | Self::PaymentIntent => RecordKind::Charge,
            Self::Customer | Self::PaymentMethod => RecordKind::Customer,
            Self::Dispute => RecordKind::Dispute,
            Self::Event => RecordKind::Event,
            Self::Invoice => RecordKind::Invoice,
            Self::Refund => RecordKind::Refund,
            Self::Subscription => RecordKind::Subscription,
            Self::Transfer => RecordKind::Payment,
        }
    }

    /// The tool that reads it.
    pub(super) fn read_tool(self) -> &'static str {
        match self.kind() {
            RecordKind::Charge => PAYMENTS_CHARGES,
            RecordKind::Customer => PAYMENTS_CUSTOMERS,
            RecordKind::Refund => PAYMENTS_REFUNDS,
            RecordKind::Payment => PAYMENTS_LIST,
            _ => BILLING_LIST,
        }
    }
}
