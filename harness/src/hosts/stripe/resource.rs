//! The kinds of Stripe object, and where the world keeps each.

use dryworld_world::RecordKind;

pub(super) const BILLING_LIST: &str = "billing_list";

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
    /// The value of `object` in one.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::PaymentIntent => "payment_intent",
            Self::PaymentMethod => "payment_method",
            Self::Transfer => "transfer",
            _ => self.kind().name(),
        }
    }

    /// The record that one is made from. A payment intent is its charge, and a card is its customer.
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
            RecordKind::Charge => "payments_charges",
            RecordKind::Customer => "payments_customers",
            RecordKind::Refund => "payments_refunds",
            RecordKind::Payment => "payments_list",
            _ => BILLING_LIST,
        }
    }
}
