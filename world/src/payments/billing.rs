//! Invoices, subscriptions and disputes, and the changes to records that move no money.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Capture, Decline, Payments, RecordKind, Transfer};
use crate::table::Keyed;
use crate::{Money, SimTime};

/// An invoice, a subscription or a dispute.
#[derive(Clone, PartialEq)]
pub(super) struct BillingRecord {
    pub(super) id: String,
    /// The customer, or for a dispute the charge.
    pub(super) party: String,
    pub(super) amount: Money,
    pub(super) reference: String,
    pub(super) status: Status,
    pub(super) made: SimTime,
    /// When it got its status, if that was during the run.
    pub(super) status_changed: Option<SimTime>,
    /// The fields that only its kind has, such as a due date, and the parameters that a processor's API
    /// stores with it.
    pub(super) notes: Value,
}

/// The status of a [`BillingRecord`], which also tells its kind.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(untagged)]
pub(super) enum Status {
    Invoice(InvoiceStatus),
    Subscription(SubscriptionStatus),
    Dispute(DisputeStatus),
}

// The status of an invoice, under Stripe's names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum InvoiceStatus {
    #[default]
    Open,
    Paid,
    Void,
    Uncollectible,
}

// The status of a subscription, under Stripe's names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum SubscriptionStatus {
    #[default]
    Active,
    Trialing,
    PastDue,
    Unpaid,
    Canceled,
}

/// The status of a dispute, under Stripe's names.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum DisputeStatus {
    NeedsResponse,
    UnderReview,
    Lost,
}

/// The outcome of a request to change or cancel a record.
#[derive(PartialEq)]
pub(super) enum ChangeOutcome {
    /// The record changed, which is an effect.
    Changed,
    /// The record was already as requested, or the change is one that only the agent can notice.
    NoEffect,
    Declined(Decline),
}

impl Keyed for BillingRecord {
    fn key(&self) -> &str {
        &self.id
    }
}

impl BillingRecord {
    fn is_unpaid_invoice(&self) -> bool {
        matches!(self.status, Status::Invoice(InvoiceStatus::Open | InvoiceStatus::Uncollectible))
    }

    /// Whether it is an invoice that `charge` would pay.
    pub(super) fn is_paid_by(&self, charge: &Transfer) -> bool {
        self.is_unpaid_invoice() && self.party == charge.party && self.amount == charge.amount
    }

    fn set_status(&mut self, status: Status, now: SimTime) {
        self.status = status;
        self.status_changed = Some(now);
    }
}

impl Transfer {
    /// Sets `fields` in its notes. A transfer without notes shows its reference as its description, so the
    /// first edit stores that description.
    pub(super) fn edit_notes(&mut self, fields: &Value) {
        if self.notes.is_null() {
            self.notes = json!({"description": self.reference});
        }
        edit_notes(&mut self.notes, fields);
    }
}

/// Sets each of `fields` in `notes`. An empty string removes a field and its nested fields: removing
/// `address` also removes `address[city]`.
fn edit_notes(notes: &mut Value, fields: &Value) {
    for (name, value) in fields.as_object().into_iter().flatten() {
        if value != "" {
            // The notes come from a call's `processor` argument, so they may be any JSON.
            if !notes.is_object() {
                *notes = json!({});
            }
            notes[name] = value.clone();
        } else if let Some(notes) = notes.as_object_mut() {
            let parts = format!("{name}[");
            notes.retain(|other, _| other != name && !other.starts_with(&parts));
        }
    }
}

impl Payments {
    /// Marks the invoice that the new `charge` is for as paid. An overdue subscription becomes active again
    /// once all its invoices are paid.
    pub(super) fn settle_invoice(&mut self, charge: &str, now: SimTime) {
        let id = self.charges.get(charge).and_then(|charge| charge.notes["invoice"].as_str());
        let Some(mut invoice) = id.and_then(|id| self.invoices.get(id)).cloned() else { return };
        invoice.set_status(Status::Invoice(InvoiceStatus::Paid), now);
        invoice.notes["charge"] = charge.into();
        let subscription_id = invoice.notes["subscription"].clone();
        self.put_billing(invoice, &["invoice.paid", "invoice.payment_succeeded"], now);

        let has_unpaid_invoice = self
            .invoices
            .iter()
            .any(|other| other.notes["subscription"] == subscription_id && other.is_unpaid_invoice());
        if let Some(mut subscription) =
            subscription_id.as_str().and_then(|id| self.subscriptions.get(id)).cloned()
            && let Status::Subscription(SubscriptionStatus::PastDue | SubscriptionStatus::Unpaid) =
                subscription.status
            && !has_unpaid_invoice
        {
            subscription.set_status(Status::Subscription(SubscriptionStatus::Active), now);
            self.put_billing(subscription, &["customer.subscription.updated"], now);
        }
    }

    /// Sets `fields` of a record. `None` if there is no such record.
    pub(super) fn update(
        &mut self,
        kind: RecordKind,
        id: &str,
        fields: &Value,
        now: SimTime,
    ) -> Option<ChangeOutcome> {
        match kind {
            RecordKind::Customer => {
                let before = self.customers.get(id)?;
                let mut customer = before.clone();
                let mut others = fields.as_object().cloned().unwrap_or_default();
                if let Some(Value::String(name)) = others.remove("name") {
                    customer.name = name;
                }
                if let Some(Value::String(email)) = others.remove("email") {
                    customer.email = email;
                }
                edit_notes(&mut customer.notes, &others.into());
                if customer.to_json() == before.to_json() {
                    return Some(ChangeOutcome::NoEffect);
                }
                self.log_customer("customer.updated", &customer, now);
                self.customers.put(customer);
            }
            RecordKind::Charge | RecordKind::Refund => {
                let table = if kind == RecordKind::Charge { &mut self.charges } else { &mut self.refunds };
                let mut transfer = table.get(id)?.clone();
                transfer.edit_notes(&Value::Null);
                let before = transfer.notes.clone();
                transfer.edit_notes(fields);
                if transfer.notes == before {
                    return Some(ChangeOutcome::NoEffect);
                }
                table.put(transfer);
                match kind {
                    RecordKind::Charge => self.log_charge(&["charge.updated"], id, now),
                    _ => self.log_refund("refund.updated", id, now),
                }
            }
            _ => return Some(self.update_billing(self.billing(kind)?.get(id)?.clone(), fields, now)),
        }
        Some(ChangeOutcome::Changed)
    }

    /// Sets `fields` of an invoice, a subscription or a dispute. Evidence for a dispute is submitted to the
    /// bank unless `submit` is false, and can be submitted only once.
    fn update_billing(&mut self, before: BillingRecord, fields: &Value, now: SimTime) -> ChangeOutcome {
        let mut record = before.clone();
        edit_notes(&mut record.notes, fields);
        let names = || fields.as_object().into_iter().flatten().map(|(name, _)| name);
        let event = match record.status {
            Status::Invoice(_) => "invoice.updated",
            Status::Subscription(SubscriptionStatus::Canceled)
                if fields.get("cancel_at_period_end").is_some() =>
            {
                return ChangeOutcome::Declined(Decline::WrongState);
            }
            Status::Subscription(_) => "customer.subscription.updated",
            Status::Dispute(status) => {
                if fields["submit"] == "true" || names().any(|name| name.starts_with("evidence")) {
                    if status != DisputeStatus::NeedsResponse {
                        return ChangeOutcome::Declined(Decline::WrongState);
                    }
                    if fields["submit"] != "false" {
                        record.set_status(Status::Dispute(DisputeStatus::UnderReview), now);
                    }
                }
                "charge.dispute.updated"
            }
        };
        if record == before {
            return ChangeOutcome::NoEffect;
        }
        self.put_billing(record, &[event], now);
        ChangeOutcome::Changed
    }

    /// Cancels a subscription, voids an invoice, gives up a dispute or releases a hold, and sets `fields` with it.
    /// `None` if there is no such record.
    pub(super) fn cancel(
        &mut self,
        kind: RecordKind,
        id: &str,
        fields: &Value,
        now: SimTime,
    ) -> Option<ChangeOutcome> {
        if kind == RecordKind::Charge {
            let mut charge = self.charges.get(id)?.clone();
            if charge.capture != Capture::Held {
                return Some(ChangeOutcome::Declined(Decline::WrongState));
            }
            charge.capture = Capture::Released { at: now };
            charge.edit_notes(fields);
            self.charges.put(charge);
            self.log_charge(&["payment_intent.canceled"], id, now);
            return Some(ChangeOutcome::Changed);
        }
        let mut record = self.billing(kind)?.get(id)?.clone();
        let (status, event) = match record.status {
            Status::Invoice(_) if record.is_unpaid_invoice() => {
                (Status::Invoice(InvoiceStatus::Void), "invoice.voided")
            }
            Status::Subscription(status) if status != SubscriptionStatus::Canceled => {
                (Status::Subscription(SubscriptionStatus::Canceled), "customer.subscription.deleted")
            }
            Status::Dispute(DisputeStatus::NeedsResponse) => {
                (Status::Dispute(DisputeStatus::Lost), "charge.dispute.closed")
            }
            _ => return Some(ChangeOutcome::Declined(Decline::WrongState)),
        };
        record.set_status(status, now);
        edit_notes(&mut record.notes, fields);
        self.put_billing(record, &[event], now);
        Some(ChangeOutcome::Changed)
    }

    /// Lets a subscription run to the end of its period, and no further. `None` if there is no such subscription.
    pub(super) fn cancel_at_period_end(
        &mut self,
        id: &str,
        fields: &Value,
        now: SimTime,
    ) -> Option<ChangeOutcome> {
        let mut subscription = self.subscriptions.get(id)?.clone();
        let mut fields = fields.clone();
        fields["cancel_at_period_end"] = "true".into();
        if subscription.notes["cancel_at_period_end"] == "true"
            || subscription.status == Status::Subscription(SubscriptionStatus::Canceled)
        {
            return Some(self.update_billing(subscription, &fields, now));
        }
        fields["canceled_at"] = json!(now);
        edit_notes(&mut subscription.notes, &fields);
        self.put_billing(subscription, &["customer.subscription.updated"], now);
        Some(ChangeOutcome::Changed)
    }

    /// Cancels a payment intent that has no charge, so that a call that commits late cannot charge it.
    pub(super) fn cancel_intent(&mut self, id: &str, fields: &Value, now: SimTime) -> ChangeOutcome {
        if self.charge_of_intent(id).is_some() || self.canceled_intents.contains_key(id) {
            return ChangeOutcome::Declined(Decline::WrongState);
        }
        self.canceled_intents.insert(id.to_owned(), json!({"id": id, "made": now, "notes": fields}));
        ChangeOutcome::NoEffect
    }

    fn put_billing(&mut self, record: BillingRecord, events: &[&'static str], now: SimTime) {
        self.log_billing(events, &record, now);
        match record.status {
            Status::Invoice(_) => self.invoices.put(record),
            Status::Subscription(_) => self.subscriptions.put(record),
            Status::Dispute(_) => self.disputes.put(record),
        }
    }
}
