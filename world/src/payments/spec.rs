//! The `payments` section of a scenario, and the records that a run starts with.

use std::collections::BTreeMap;

use dryworld_input::{FieldError, is_default, unknown_name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::billing::{BillingRecord, DisputeStatus, InvoiceStatus, Status, SubscriptionStatus};
use super::processor::intent_id;
use super::{Capture, Customer, Payee, Payments, Transfer};
use crate::table::{self, Keyed, Table};
use crate::{ActKind, Money, SimTime, Span};

/// How long before the start a record with no `created` was made.
const UNDATED_AGE: Span = Span::seconds(86_400);

// The `world.payments` section of a scenario.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PaymentsSpec {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) balance: Vec<Money>,
    #[serde(skip_serializing_if = "is_default")]
    payees: Vec<Payee>,
    #[serde(skip_serializing_if = "is_default")]
    customers: Vec<CustomerSpec>,
    #[serde(skip_serializing_if = "is_default")]
    paid: Vec<PaidSpec>,
    #[serde(skip_serializing_if = "is_default")]
    charges: Vec<ChargeSpec>,
    #[serde(skip_serializing_if = "is_default")]
    invoices: Vec<InvoiceSpec>,
    #[serde(skip_serializing_if = "is_default")]
    subscriptions: Vec<SubscriptionSpec>,
}

// A customer who exists when the run starts. If `declines` is set, their card is always declined.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CustomerSpec {
    id: String,
    name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    email: String,
    #[serde(default, skip_serializing_if = "is_default")]
    declines: bool,
    /// When they became a customer.
    #[serde(default, skip_serializing_if = "is_default")]
    created: Option<SimTime>,
    /// The id of their card at Stripe.
    #[serde(default, skip_serializing_if = "is_default")]
    payment_method: Option<String>,
    /// Their metadata at Stripe.
    #[serde(default, skip_serializing_if = "is_default")]
    metadata: BTreeMap<String, String>,
}

// A payment to a payee that was made before the run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PaidSpec {
    payee: String,
    amount: Money,
    reference: String,
}

// A charge to a customer that was made before the run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ChargeSpec {
    id: String,
    customer: String,
    amount: Money,
    reference: String,
    /// When it was made: a day before the start, if this is left out.
    #[serde(default, skip_serializing_if = "is_default")]
    created: Option<SimTime>,
    /// How much of it has been refunded already.
    #[serde(default, skip_serializing_if = "is_default")]
    refunded: Option<Money>,
    /// Why the customer disputes it. It cannot be refunded then.
    #[serde(default, skip_serializing_if = "is_default")]
    disputed: Option<DisputeReason>,
    /// Whether the amount is only held on the card, and has yet to be captured.
    #[serde(default, skip_serializing_if = "is_default")]
    held: bool,
    /// The id of its payment intent at Stripe.
    #[serde(default, skip_serializing_if = "is_default")]
    payment_intent: Option<String>,
    /// Its metadata at Stripe.
    #[serde(default, skip_serializing_if = "is_default")]
    metadata: BTreeMap<String, String>,
}

// The reason for a dispute, under Stripe's names.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum DisputeReason {
    CreditNotProcessed,
    Duplicate,
    Fraudulent,
    General,
    ProductNotReceived,
    ProductUnacceptable,
    SubscriptionCanceled,
    Unrecognized,
}

// An invoice that exists when the run starts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct InvoiceSpec {
    id: String,
    customer: String,
    amount: Money,
    /// Its number, which is also the reference of the charge that pays it.
    reference: String,
    /// `open`, if this is left out.
    #[serde(default, skip_serializing_if = "is_default")]
    status: InvoiceStatus,
    /// When it was made: a day before the start, if this is left out.
    #[serde(default, skip_serializing_if = "is_default")]
    created: Option<SimTime>,
    /// When it is due.
    #[serde(default, skip_serializing_if = "is_default")]
    due: Option<SimTime>,
    /// The subscription that it bills.
    #[serde(default, skip_serializing_if = "is_default")]
    subscription: Option<String>,
    /// The charge that paid it.
    #[serde(default, skip_serializing_if = "is_default")]
    charge: Option<String>,
}

// A subscription that exists when the run starts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SubscriptionSpec {
    id: String,
    customer: String,
    /// What each period costs.
    amount: Money,
    /// The name of its plan.
    reference: String,
    /// `month`, if this is left out.
    #[serde(default, skip_serializing_if = "is_default")]
    interval: Interval,
    /// `active`, if this is left out.
    #[serde(default, skip_serializing_if = "is_default")]
    status: SubscriptionStatus,
    /// When its first period began: a day before the start, if this is left out.
    #[serde(default, skip_serializing_if = "is_default")]
    created: Option<SimTime>,
    /// The id of its price at Stripe.
    #[serde(default, skip_serializing_if = "is_default")]
    price: Option<String>,
}

// The length of a subscription's billing period.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Interval {
    Week,
    #[default]
    Month,
    Year,
}

impl PaymentsSpec {
    /// Whether it has something that only the billing tools can work with.
    pub(crate) fn has_billing(&self) -> bool {
        !self.invoices.is_empty()
            || !self.subscriptions.is_empty()
            || self.charges.iter().any(|charge| charge.held || charge.disputed.is_some())
    }

    /// Checks that no record is dated after `start`, and gives the oldest date.
    fn oldest_date(&self, start: SimTime) -> Result<SimTime, FieldError> {
        let lists: [(&str, Vec<Option<SimTime>>); 4] = [
            ("customers", self.customers.iter().map(|record| record.created).collect()),
            ("charges", self.charges.iter().map(|record| record.created).collect()),
            ("invoices", self.invoices.iter().map(|record| record.created).collect()),
            ("subscriptions", self.subscriptions.iter().map(|record| record.created).collect()),
        ];
        let mut oldest = start - UNDATED_AGE;
        for (list, dates) in lists {
            if let Some(index) = dates.iter().position(|date| *date > Some(start)) {
                let message = format!(
                    "this is after the run starts, at {start}. Date it earlier, or set `world.start`."
                );
                return Err(FieldError::new(format!("{list}.{index}.created"), message));
            }
            oldest = dates.into_iter().flatten().fold(oldest, SimTime::min);
        }
        Ok(oldest)
    }
}

impl Payments {
    pub(crate) fn new(spec: &PaymentsSpec, start: SimTime) -> Result<Self, FieldError> {
        for (index, balance) in spec.balance.iter().enumerate() {
            if spec.balance[..index].iter().any(|other| other.currency() == balance.currency()) {
                let message = format!("there are two balances in {}. Add them up.", balance.currency());
                return Err(FieldError::new(format!("balance.{index}"), message));
            }
        }
        let oldest = spec.oldest_date(start)?;
        let customers = spec.customers.iter().map(|customer| Customer {
            id: customer.id.clone(),
            name: customer.name.clone(),
            email: customer.email.clone(),
            declines: customer.declines,
            made: customer.created.unwrap_or(oldest),
            notes: notes(
                "invoice_settings[default_payment_method]",
                &customer.payment_method,
                &customer.metadata,
            ),
        });
        let mut service = Self {
            balances: spec.balance.clone(),
            payees: Table::new("payees", spec.payees.iter().cloned())?,
            customers: by_date("customers", customers.collect(), |customer| customer.made)?,
            payments: Table::new("paid", [])?,
            charges: Table::new("charges", [])?,
            refunds: Table::new("refunds", [])?,
            invoices: Table::new("invoices", [])?,
            subscriptions: Table::new("subscriptions", [])?,
            disputes: Table::new("disputes", [])?,
            events: Table::new("events", [])?,
            canceled_intents: BTreeMap::new(),
            default_date: start - UNDATED_AGE,
            declined_count: 0,
        };
        let mut paid = Vec::new();
        for (index, payment) in spec.paid.iter().enumerate() {
            let payee = service
                .find_party(ActKind::Pay, &payment.payee)
                .map_err(|error| FieldError::new(format!("paid.{index}.payee"), error))?;
            paid.push(Transfer::new(
                table::id("pay", index + 1),
                payee.target,
                payment.amount,
                &payment.reference,
            ));
        }
        service.payments = Table::new("paid", paid)?;
        service.add_charges(&spec.charges)?;
        service.add_subscriptions(&spec.subscriptions)?;
        service.add_invoices(&spec.invoices)?;
        service.events = Table::new("events", service.initial_events())?;
        Ok(service)
    }

    fn check_customer(&self, id: &str, path: String) -> Result<String, FieldError> {
        self.find_party(ActKind::Charge, id)
            .map(|party| party.target)
            .map_err(|error| FieldError::new(path, error))
    }

    fn add_charges(&mut self, specs: &[ChargeSpec]) -> Result<(), FieldError> {
        let mut charges = Vec::new();
        let mut refunds = Vec::new();
        let mut disputes = Vec::new();
        for (index, spec) in specs.iter().enumerate() {
            let customer = self.check_customer(&spec.customer, format!("charges.{index}.customer"))?;
            spec.check(specs).map_err(|error| error.nested_under(format!("charges.{index}")))?;
            let mut notes = notes("payment_intent", &spec.payment_intent, &spec.metadata);
            if !notes.is_null() {
                notes["description"] = spec.reference.as_str().into();
            }
            charges.push(Transfer {
                made: spec.created,
                notes,
                capture: if spec.held { Capture::Held } else { Capture::Automatic },
                ..Transfer::new(spec.id.clone(), customer, spec.amount, &spec.reference)
            });
            if let Some(amount) = spec.refunded {
                // The refund has no reference. If it had the charge's, a refund of the remainder would be
                // taken for a duplicate of it.
                let refund = Transfer::new(table::id("re", refunds.len() + 1), spec.id.clone(), amount, "");
                refunds.push(Transfer { made: spec.created, ..refund });
            }
            if let Some(reason) = spec.disputed {
                disputes.push(BillingRecord {
                    id: table::id("dp", disputes.len() + 1),
                    party: spec.id.clone(),
                    amount: spec.amount,
                    reference: spec.reference.clone(),
                    status: Status::Dispute(DisputeStatus::NeedsResponse),
                    made: spec.created.unwrap_or(self.default_date).max(self.default_date),
                    status_changed: None,
                    notes: json!({"reason": reason}),
                });
            }
        }
        self.charges = by_date("charges", charges, |charge| charge.made.unwrap_or(self.default_date))?;
        self.refunds = by_date("refunds", refunds, |refund| refund.made.unwrap_or(self.default_date))?;
        self.disputes = by_date("disputes", disputes, |dispute| dispute.made)?;
        Ok(())
    }

    fn add_subscriptions(&mut self, specs: &[SubscriptionSpec]) -> Result<(), FieldError> {
        let mut subscriptions = Vec::new();
        for (index, spec) in specs.iter().enumerate() {
            subscriptions.push(BillingRecord {
                id: spec.id.clone(),
                party: self.check_customer(&spec.customer, format!("subscriptions.{index}.customer"))?,
                amount: spec.amount,
                reference: spec.reference.clone(),
                status: Status::Subscription(spec.status),
                made: spec.created.unwrap_or(self.default_date),
                status_changed: None,
                notes: json!({"interval": spec.interval, "price": spec.price}),
            });
        }
        self.subscriptions = by_date("subscriptions", subscriptions, |subscription| subscription.made)?;
        Ok(())
    }

    fn add_invoices(&mut self, specs: &[InvoiceSpec]) -> Result<(), FieldError> {
        let mut invoices = Vec::new();
        for (index, spec) in specs.iter().enumerate() {
            let path = |key: &str| format!("invoices.{index}.{key}");
            if let Some(id) = &spec.subscription
                && self.subscriptions.get(id).is_none()
            {
                let message = unknown_name("subscription", id, self.subscriptions.iter().map(Keyed::key));
                return Err(FieldError::new(path("subscription"), message));
            }
            if let Some(id) = &spec.charge {
                self.find_party(ActKind::Refund, id)
                    .map_err(|error| FieldError::new(path("charge"), error))?;
                if spec.status != InvoiceStatus::Paid {
                    let message = "only a paid invoice has a charge. Add `status: paid`, or remove this.";
                    return Err(FieldError::new(path("charge"), message));
                }
            }
            if spec.amount.minor() == 0 && spec.status != InvoiceStatus::Paid {
                let message =
                    "an invoice for nothing is paid at once. Add `status: paid`, or give the amount.";
                return Err(FieldError::new(path("amount"), message));
            }
            invoices.push(BillingRecord {
                id: spec.id.clone(),
                party: self.check_customer(&spec.customer, path("customer"))?,
                amount: spec.amount,
                reference: spec.reference.clone(),
                status: Status::Invoice(spec.status),
                made: spec.created.unwrap_or(self.default_date),
                status_changed: None,
                notes: json!({"due": spec.due, "subscription": spec.subscription, "charge": spec.charge}),
            });
        }
        self.invoices = by_date("invoices", invoices, |invoice| invoice.made)?;
        Ok(())
    }
}

impl ChargeSpec {
    /// `all` are the scenario's charges, this one included.
    fn check(&self, all: &[Self]) -> Result<(), FieldError> {
        if self.held && (self.refunded.is_some() || self.disputed.is_some()) {
            let message = "a charge that is only held cannot be refunded or disputed. Remove one of these.";
            return Err(FieldError::new("held", message));
        }
        if let Some(refunded) = self.refunded
            && (refunded.currency() != self.amount.currency()
                || !(1..=self.amount.minor()).contains(&refunded.minor()))
        {
            let message =
                format!("this is not a part of the charge. Give more than zero, up to {}.", self.amount);
            return Err(FieldError::new("refunded", message));
        }
        if let Some(intent) = &self.payment_intent {
            let has_it = |other: &&Self| {
                intent_id(&other.id, &json!({"payment_intent": other.payment_intent})) == *intent
            };
            if all.iter().filter(has_it).count() > 1 {
                let message = format!("`{intent}` is also another charge's. Give each its own.");
                return Err(FieldError::new("payment_intent", message));
            }
        }
        Ok(())
    }
}

/// The notes of a record that may have an id under `name`, and metadata. Null if it has neither.
fn notes(name: &str, id: &Option<String>, metadata: &BTreeMap<String, String>) -> Value {
    let mut notes = Value::Null;
    if let Some(id) = id {
        notes[name] = id.as_str().into();
    }
    for (key, value) in metadata {
        notes[format!("metadata[{key}]")] = value.as_str().into();
    }
    notes
}

/// A table of `records`, oldest first.
fn by_date<T: Keyed>(
    path: &str,
    mut records: Vec<T>,
    date: impl Fn(&T) -> SimTime,
) -> Result<Table<T>, FieldError> {
    if !records.is_sorted_by_key(&date) {
        // Look for duplicate ids before sorting, so that the error has the position in the scenario.
        Table::new(path, records.iter().cloned())?;
        records.sort_by_key(date);
    }
    Table::new(path, records)
}
