//! What a simulated payment processor's API, such as Stripe's, needs from the payment tools beyond what
//! agents are offered: full records, newest first, and a place to store its own parameters.
//!
//! The API passes these in a `processor` argument that the tools' schemas do not list. One request to the API
//! is then one call, with one row and one chance of a fault.
//!
//! The stored parameters are called a record's notes. The world ignores them, except for these on a charge:
//!
//! - `payment_intent` and `invoice` name what the charge settles.
//! - `once_per_intent` declines the charge if that intent is already charged or canceled.
//! - `captures` names the held charge whose money it takes.
//! - `card_declines` says that its card is always declined.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::billing::BillingRecord;
use super::{Capture, Customer, Payments, Transfer};
use crate::table::{Keyed, Table};
use crate::{ActKind, LABEL, SimTime, ToolContext, ToolError};

/// The party to a charge that has no customer.
pub const GUEST: &str = "guest";

/// The `processor` argument of a list tool: a filter, and the page that is wanted.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Window {
    /// Only the record with this id, which must exist.
    id: Option<String>,
    /// Only transfers with this party, or customers with this email address.
    party: Option<String>,
    /// Only the records with these ids, which the API has found to match a filter or a search.
    among: Option<BTreeSet<String>>,
    limit: usize,
    /// Whether a partial read still gets the whole page, because the client would not be told that it is
    /// short.
    never_short: bool,
    starting_after: Option<String>,
    ending_before: Option<String>,
}

impl Window {
    /// The page as `data`, newest first, with `has_more`. A partial read gets half as many records, rounded
    /// up.
    pub(super) fn page<T: Keyed>(
        &self,
        table: &Table<T>,
        context: &mut ToolContext,
        party: impl Fn(&T) -> &str,
        mut show: impl FnMut(&T, &mut ToolContext) -> Value,
    ) -> Result<Value, ToolError> {
        let mut records: Vec<&T> =
            table.scan(0, context.read_mode.is_stale()).map(|(_, record)| record).collect();
        let position = |records: &[&T], id: &str| {
            records
                .iter()
                .position(|record| record.key() == id)
                .ok_or_else(|| ToolError::not_found("record", id))
        };
        records = match (&self.id, &self.starting_after, &self.ending_before) {
            (Some(id), ..) => vec![records[position(&records, id)?]],
            (_, _, Some(id)) => records.split_off(position(&records, id)? + 1),
            (_, Some(id), _) => records[..position(&records, id)?].iter().rev().copied().collect(),
            _ => records.into_iter().rev().collect(),
        };
        records.retain(|record| self.party.as_ref().is_none_or(|wanted| party(record) == wanted));
        records.retain(|record| self.among.as_ref().is_none_or(|ids| ids.contains(record.key())));
        let mut length = records.len().min(self.limit.max(1));
        if context.read_mode.is_partial() && !self.never_short {
            length = length.div_ceil(2);
        }
        let mut data: Vec<Value> = records[..length].iter().map(|record| show(record, context)).collect();
        if self.ending_before.is_some() {
            data.reverse();
        }
        Ok(json!({"data": data, "has_more": length < records.len()}))
    }
}

/// The kinds of record that the payment service keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecordKind {
    /// Somebody who can be charged.
    Customer,
    /// Money out.
    Payment,
    /// Money in, or held on a card.
    Charge,
    /// Money back.
    Refund,
    /// What a customer was billed.
    Invoice,
    /// What a customer is billed in each period.
    Subscription,
    /// A customer's objection to a charge.
    Dispute,
    /// A change to another record.
    Event,
    /// The cancellation of a payment intent that has no charge.
    CanceledIntent,
}

impl RecordKind {
    /// The value of a tool's `kind` argument for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Customer => "customer",
            Self::Payment => "payment",
            Self::Charge => "charge",
            Self::Refund => "refund",
            Self::Invoice => "invoice",
            Self::Subscription => "subscription",
            Self::Dispute => "dispute",
            Self::Event => "event",
            Self::CanceledIntent => "canceled_intent",
        }
    }
}

/// The id of the payment intent that made `charge`: the one in its `notes`, or else `pi_01` for `ch_01`.
pub fn intent_id(charge: &str, notes: &Value) -> String {
    match notes["payment_intent"].as_str() {
        Some(id) => id.to_owned(),
        None => format!("pi_{}", charge.trim_start_matches("ch_")),
    }
}

/// A snapshot of the payment service's records, which gives each as the JSON that the tools return to a
/// processor's API.
#[derive(Clone)]
pub struct PaymentRecords {
    pub(crate) payments: Payments,
    pub(crate) now: SimTime,
}

impl PaymentRecords {
    /// One record.
    pub fn get(&self, kind: RecordKind, id: &str) -> Option<Value> {
        self.payments.record(kind, id)
    }

    /// Every record of `kind`, oldest first.
    pub fn all(&self, kind: RecordKind) -> Vec<Value> {
        fn ids<T: Keyed>(table: &Table<T>) -> Vec<&str> {
            table.iter().map(Keyed::key).collect()
        }
        let payments = &self.payments;
        let ids = match kind {
            RecordKind::Customer => ids(&payments.customers),
            RecordKind::Payment => ids(&payments.payments),
            RecordKind::Charge => ids(&payments.charges),
            RecordKind::Refund => ids(&payments.refunds),
            RecordKind::Invoice => ids(&payments.invoices),
            RecordKind::Subscription => ids(&payments.subscriptions),
            RecordKind::Dispute => ids(&payments.disputes),
            RecordKind::Event => ids(&payments.events),
            RecordKind::CanceledIntent => payments.canceled_intents.keys().map(String::as_str).collect(),
        };
        ids.into_iter().filter_map(|id| self.get(kind, id)).collect()
    }

    /// The charge that the payment intent with this id made.
    pub fn charge_of_intent(&self, intent: &str) -> Option<Value> {
        self.get(RecordKind::Charge, &self.payments.charge_of_intent(intent)?.id)
    }

    /// When a customer was made, which their record does not say.
    pub fn customer_made(&self, id: &str) -> Option<SimTime> {
        Some(self.payments.customers.get(id)?.made)
    }

    /// The creation time of a record whose `made` is null.
    pub fn default_date(&self) -> SimTime {
        self.payments.default_date
    }

    /// The time of the latest call that reached the world.
    pub fn now(&self) -> SimTime {
        self.now
    }
}

/// The facts about a charge that follow from its refunds and disputes.
#[derive(Clone, Copy)]
pub(super) struct ChargeState {
    /// How much can still be refunded, in minor units.
    refundable: i64,
    disputed: bool,
}

impl Payments {
    pub(super) fn record(&self, kind: RecordKind, id: &str) -> Option<Value> {
        Some(match kind {
            RecordKind::Customer => self.customers.get(id)?.to_json(),
            RecordKind::Payment => self.transfer_json(ActKind::Pay, self.payments.get(id)?),
            RecordKind::Charge => self.transfer_json(ActKind::Charge, self.charges.get(id)?),
            RecordKind::Refund => self.transfer_json(ActKind::Refund, self.refunds.get(id)?),
            RecordKind::Event => self.events.get(id)?.to_json(),
            RecordKind::CanceledIntent => self.canceled_intents.get(id)?.clone(),
            RecordKind::Invoice | RecordKind::Subscription | RecordKind::Dispute => {
                self.billing(kind)?.get(id)?.to_json()
            }
        })
    }

    pub(super) fn billing(&self, kind: RecordKind) -> Option<&Table<BillingRecord>> {
        match kind {
            RecordKind::Invoice => Some(&self.invoices),
            RecordKind::Subscription => Some(&self.subscriptions),
            RecordKind::Dispute => Some(&self.disputes),
            _ => None,
        }
    }

    pub(super) fn charge_state(&self, charge: &Transfer) -> ChargeState {
        ChargeState { refundable: self.refundable(charge).minor(), disputed: self.is_disputed(&charge.id) }
    }

    pub(super) fn transfer_json(&self, kind: ActKind, transfer: &Transfer) -> Value {
        transfer.to_json((kind == ActKind::Charge).then(|| self.charge_state(transfer)))
    }
}

impl Transfer {
    /// The full record. `disputed` and `capture` are left out when they have their default values, because
    /// this JSON goes into the trail and the heads of stored runs depend on it.
    pub(super) fn to_json(&self, state: Option<ChargeState>) -> Value {
        let Self { id, party, amount, reference, made, notes, capture } = self;
        let mut record = json!({
            "id": id, "party": party, "minor_units": amount.minor(), "currency": amount.currency(),
            "reference": reference, "made": made, "notes": notes, "label": LABEL,
            "refundable": state.map(|state| state.refundable),
        });
        if state.is_some_and(|state| state.disputed) {
            record["disputed"] = true.into();
        }
        if *capture != Capture::Automatic {
            record["capture"] = json!(capture);
        }
        record
    }
}

impl Customer {
    pub(super) fn to_json(&self) -> Value {
        json!({"id": self.id, "name": self.name, "email": self.email, "notes": self.notes, "label": LABEL})
    }
}

impl BillingRecord {
    pub(super) fn to_json(&self) -> Value {
        let Self { id, party, amount, reference, status, made, status_changed, notes } = self;
        json!({
            "id": id, "party": party, "minor_units": amount.minor(), "currency": amount.currency(),
            "reference": reference, "made": made, "notes": notes, "label": LABEL,
            "status": status, "status_changed": status_changed,
        })
    }
}
