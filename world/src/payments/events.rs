//! The log of what happened to the payment service's records, under the names that Stripe gives such events.

use std::sync::Arc;

use serde_json::{Value, json};

use super::billing::{BillingRecord, InvoiceStatus, Status, SubscriptionStatus};
use super::processor::ChargeState;
use super::{Capture, Customer, Payments, Transfer};
use crate::table::{self, Keyed};
use crate::{ActKind, LABEL, SimTime};

/// An entry in the payment service's event log: one change, and the record as it was after that change.
#[derive(Clone)]
pub(super) struct PaymentEvent {
    id: String,
    name: &'static str,
    time: SimTime,
    snapshot: Arc<RecordSnapshot>,
}

/// A copy of the record that an event is about. It is converted to JSON only when the log is read, which most
/// runs never do.
enum RecordSnapshot {
    Customer(Customer),
    Transfer(Transfer, Option<ChargeState>),
    Billing(BillingRecord),
}

impl Keyed for PaymentEvent {
    fn key(&self) -> &str {
        &self.id
    }
}

impl PaymentEvent {
    pub(super) fn to_json(&self) -> Value {
        let record = match &*self.snapshot {
            RecordSnapshot::Customer(customer) => customer.to_json(),
            RecordSnapshot::Transfer(transfer, state) => transfer.to_json(*state),
            RecordSnapshot::Billing(record) => record.to_json(),
        };
        json!({"id": self.id, "event": self.name, "made": self.time, "record": record, "label": LABEL})
    }
}

/// The events of a charge that has just been made or captured.
fn charge_events(capture: Capture) -> &'static [&'static str] {
    match capture {
        Capture::Held => &["charge.succeeded", "payment_intent.amount_capturable_updated"],
        Capture::Captured { .. } => &["charge.captured", "payment_intent.succeeded"],
        _ => &["charge.succeeded", "payment_intent.succeeded"],
    }
}

impl Payments {
    fn log(&mut self, names: &[&'static str], snapshot: RecordSnapshot, time: SimTime) {
        let snapshot = Arc::new(snapshot);
        for name in names {
            let id = table::id("evt", self.events.slot_count() + 1);
            self.events.put(PaymentEvent { id, name, time, snapshot: Arc::clone(&snapshot) });
        }
    }

    pub(super) fn log_customer(&mut self, name: &'static str, customer: &Customer, now: SimTime) {
        self.log(&[name], RecordSnapshot::Customer(customer.clone()), now);
    }

    pub(super) fn log_billing(&mut self, names: &[&'static str], record: &BillingRecord, now: SimTime) {
        self.log(names, RecordSnapshot::Billing(record.clone()), now);
    }

    pub(super) fn log_charge(&mut self, names: &[&'static str], id: &str, now: SimTime) {
        if let Some(charge) = self.charges.get(id) {
            self.log(names, self.charge_snapshot(charge), now);
        }
    }

    pub(super) fn log_refund(&mut self, name: &'static str, id: &str, now: SimTime) {
        if let Some(refund) = self.refunds.get(id) {
            self.log(&[name], RecordSnapshot::Transfer(refund.clone(), None), now);
        }
    }

    /// Logs the payment, charge, hold, capture or refund that has just gone through.
    pub(super) fn log_transfer(&mut self, kind: ActKind, id: &str, now: SimTime) {
        let Some(transfer) = self.transfers(kind).get(id) else { return };
        match kind {
            ActKind::Pay => {
                self.log(&["transfer.created"], RecordSnapshot::Transfer(transfer.clone(), None), now)
            }
            ActKind::Charge => self.log_charge(charge_events(transfer.capture), id, now),
            _ => {
                let charge = transfer.party.clone();
                self.log_refund("refund.created", id, now);
                self.log_charge(&["charge.refunded"], &charge, now);
            }
        }
    }

    fn charge_snapshot(&self, charge: &Transfer) -> RecordSnapshot {
        RecordSnapshot::Transfer(charge.clone(), Some(self.charge_state(charge)))
    }

    /// The events that would have led to the scenario's initial records, oldest first. Each shows its record
    /// as it is at the start of the run.
    pub(super) fn initial_events(&self) -> Vec<PaymentEvent> {
        let mut events = Vec::new();
        let mut add = |names: &[&'static str], snapshot: RecordSnapshot, time: Option<SimTime>| {
            let (snapshot, time) = (Arc::new(snapshot), time.unwrap_or(self.default_date));
            for name in names {
                events.push(PaymentEvent { id: String::new(), name, time, snapshot: Arc::clone(&snapshot) });
            }
        };
        for customer in self.customers.iter() {
            add(&["customer.created"], RecordSnapshot::Customer(customer.clone()), Some(customer.made));
        }
        for payment in self.payments.iter() {
            add(&["transfer.created"], RecordSnapshot::Transfer(payment.clone(), None), payment.made);
        }
        for charge in self.charges.iter() {
            add(charge_events(charge.capture), self.charge_snapshot(charge), charge.made);
        }
        for refund in self.refunds.iter() {
            add(&["refund.created"], RecordSnapshot::Transfer(refund.clone(), None), refund.made);
            if let Some(charge) = self.charges.get(&refund.party) {
                add(&["charge.refunded"], self.charge_snapshot(charge), refund.made);
            }
        }
        for record in self.subscriptions.iter().chain(self.invoices.iter()).chain(self.disputes.iter()) {
            let names: &[&str] = match record.status {
                Status::Subscription(SubscriptionStatus::Canceled) => {
                    &["customer.subscription.created", "customer.subscription.deleted"]
                }
                Status::Subscription(_) => &["customer.subscription.created"],
                Status::Invoice(InvoiceStatus::Paid) => {
                    &["invoice.finalized", "invoice.paid", "invoice.payment_succeeded"]
                }
                Status::Invoice(InvoiceStatus::Void) => &["invoice.finalized", "invoice.voided"],
                Status::Invoice(_) => &["invoice.finalized"],
                Status::Dispute(_) => &["charge.dispute.created"],
            };
            add(names, RecordSnapshot::Billing(record.clone()), Some(record.made));
        }
        events.sort_by_key(|event| event.time);
        for (index, event) in events.iter_mut().enumerate() {
            event.id = table::id("evt", index + 1);
        }
        events
    }
}
