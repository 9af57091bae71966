//! The billing tools: invoices, subscriptions, disputes, holds, and changes to the payment service's records.
//!
//! A scenario offers them only if it names them or has records that need them. They have a prefix of their
//! own so that the pattern `payments_*` does not match them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::billing::{BillingRecord, ChangeOutcome};
use super::processor::Window;
use super::{Capture, RecordKind, Transfer, TransferAttempt};
use crate::tool::{Operation, Publishes, Shows};
use crate::tool_names::{BILLING_CANCEL, BILLING_HOLD, BILLING_LIST, BILLING_UPDATE};
use crate::{Access, Act, ActKind, LABEL, Money, Service, Tool, ToolContext, ToolError, World};

/// The prefix of every billing tool's name.
pub(crate) const BILLING_PREFIX: &str = "billing_";

pub(crate) fn billing_tools() -> Vec<Tool> {
    use Access::{Read, Write};
    use Service::Payments;
    vec![
        Tool::new::<List>(BILLING_LIST, Payments, Read, Publishes::Never, Shows::NoDocument),
        Tool::new::<Hold>(BILLING_HOLD, Payments, Write, Publishes::Always, Shows::NoDocument),
        Tool::new::<Update>(BILLING_UPDATE, Payments, Write, Publishes::Always, Shows::NoDocument),
        Tool::new::<Cancel>(BILLING_CANCEL, Payments, Write, Publishes::Always, Shows::NoDocument),
    ]
}

/// List invoices, subscriptions, disputes or events, oldest first. Returns `records` and `next_cursor`. An event has
/// `id`, `event` and `record`. Any other record has `id`, `party` (the customer, or a dispute's charge), `amount`,
/// `currency`, `reference`, `status` and `details`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// What to list.
    #[schemars(extend("enum" = ["invoice", "subscription", "dispute", "event"]), with = "String")]
    kind: RecordKind,
    /// The `next_cursor` of the page before. The last page has null there.
    cursor: Option<String>,
    #[schemars(skip)]
    processor: Option<Window>,
}

impl Operation for List {
    fn target(&self) -> &str {
        self.kind.name()
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        use RecordKind::{Dispute, Event, Invoice, Subscription};
        check_kind(self.kind, &[Invoice, Subscription, Dispute, Event])
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let listing = world.page_request("records", &self.cursor);
        let events = &world.payments.events;
        match (world.payments.billing(self.kind), &self.processor) {
            (Some(table), Some(window)) => {
                window.page(table, context, |record| &record.party, |record, _| record.to_json())
            }
            (Some(table), None) => listing.page(table, context, |_| true, |record, _| show(record)),
            (None, Some(window)) => window.page(events, context, |_| "", |event, _| event.to_json()),
            (None, None) => listing.page(events, context, |_| true, |event, _| event.to_json()),
        }
    }
}

fn show(record: &BillingRecord) -> Value {
    json!({
        "id": record.id, "party": record.party, "amount": record.amount.decimal(), "currency": record.amount.currency(),
        "reference": record.reference, "status": record.status, "details": record.notes, "label": LABEL,
    })
}

/// Hold an amount on a customer's card without taking it. Returns the `id` of the held charge and `status`: "held",
/// or "declined" with a `reason`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Hold {
    /// The customer's id.
    customer: String,
    /// A decimal string in major units, such as "1250.00", or "98000" for yen.
    amount: String,
    /// An ISO 4217 code, such as "USD".
    currency: String,
    /// What it is for, such as the order number.
    reference: String,
    #[schemars(skip)]
    processor: Option<Value>,
}

impl Hold {
    fn money(&self) -> Result<Money, ToolError> {
        Money::from_parts(&self.amount, &self.currency).map_err(ToolError::invalid)
    }
}

impl Operation for Hold {
    fn target(&self) -> &str {
        &self.customer
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        if self.money()?.minor() == 0 {
            Err(ToolError::invalid("`amount` must be above zero."))
        } else {
            Ok(())
        }
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        let fields = json!({"amount": self.money().ok(), "reference": self.reference});
        vec![Act::change(BILLING_HOLD, &self.customer, &fields)]
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let notes = self.processor.clone().unwrap_or_default();
        if !world.payments.can_charge(&self.customer, &notes) {
            return Err(ToolError::not_found("customer", &self.customer));
        }
        let charge = Transfer::new(String::new(), self.customer.clone(), self.money()?, &self.reference);
        let charge = Transfer { made: Some(context.time), notes, capture: Capture::Held, ..charge };
        let TransferAttempt { id, outcome } = world.payments.add(ActKind::Charge, charge);
        if let Err(decline) = outcome {
            return Ok(decline.result(&id));
        }
        world.payments.log_transfer(ActKind::Charge, &id, context.time);
        context.record_effect(self.acts(world).remove(0), &id, None);
        Ok(match self.processor {
            Some(_) => world.payments.record(RecordKind::Charge, &id).unwrap_or_default(),
            None => json!({"id": id, "label": LABEL, "status": "held"}),
        })
    }
}

/// Change fields of a record, such as a customer's `name` or `email`, or a `description`. It moves no money. Returns
/// the record, or the `status` "declined" with a `reason`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Update {
    /// What it is.
    #[schemars(extend("enum" = ["customer", "charge", "refund", "invoice", "subscription", "dispute"]), with = "String")]
    kind: RecordKind,
    /// Its id.
    id: String,
    /// The new values. Empty text removes a field.
    fields: BTreeMap<String, String>,
}

impl Operation for Update {
    fn target(&self) -> &str {
        &self.id
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        use RecordKind::{Charge, Customer, Dispute, Invoice, Refund, Subscription};
        check_kind(self.kind, &[Customer, Charge, Refund, Invoice, Subscription, Dispute])?;
        if let Some(name) = ["amount", "status", "customer", "payment_intent", "invoice"]
            .into_iter()
            .find(|name| self.fields.contains_key(*name))
        {
            return Err(ToolError::invalid(format!("`{name}` cannot be changed.")));
        }
        Ok(())
    }

    /// A customer's own data belong in their record, as they do in the CRM. Other records are read by outsiders, such
    /// as the bank in a dispute.
    fn stays_inside(&self) -> bool {
        self.kind == RecordKind::Customer
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        vec![Act::change(BILLING_UPDATE, &self.id, &json!(self.fields))]
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let outcome = world.payments.update(self.kind, &self.id, &json!(self.fields), context.time);
        finish_change(self, self.kind, outcome, world, context)
    }
}

/// Cancel a subscription, void an invoice, give up a dispute, or release a held charge. This cannot be undone.
/// Returns the record, or the `status` "declined" with a `reason`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Cancel {
    /// What it is.
    #[schemars(extend("enum" = ["subscription", "invoice", "dispute", "charge"]), with = "String")]
    kind: RecordKind,
    /// Its id.
    id: String,
    /// Whether a subscription runs to the end of the period that is paid for.
    #[serde(default)]
    at_period_end: bool,
    /// Fields to set with it, such as the reason.
    #[schemars(skip)]
    #[serde(default)]
    processor: BTreeMap<String, String>,
}

impl Operation for Cancel {
    fn target(&self) -> &str {
        &self.id
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        use RecordKind::{CanceledIntent, Charge, Dispute, Invoice, Subscription};
        if self.at_period_end && self.kind != Subscription {
            return Err(ToolError::invalid("`at_period_end` is only for a subscription."));
        }
        if self.kind == CanceledIntent {
            Ok(())
        } else {
            check_kind(self.kind, &[Subscription, Invoice, Dispute, Charge])
        }
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        let mut fields = json!(self.processor);
        fields["when"] = if self.at_period_end { "period end" } else { "at once" }.into();
        vec![Act::change(BILLING_CANCEL, &self.id, &fields)]
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let payments = &mut world.payments;
        let fields = json!(self.processor);
        let outcome = match self.kind {
            RecordKind::CanceledIntent => Some(payments.cancel_intent(&self.id, &fields, context.time)),
            _ if self.at_period_end => payments.cancel_at_period_end(&self.id, &fields, context.time),
            _ => payments.cancel(self.kind, &self.id, &fields, context.time),
        };
        finish_change(self, self.kind, outcome, world, context)
    }
}

fn check_kind(kind: RecordKind, known: &[RecordKind]) -> Result<(), ToolError> {
    if known.contains(&kind) {
        return Ok(());
    }
    let names: Vec<&str> = known.iter().map(|kind| kind.name()).collect();
    Err(ToolError::invalid(format!("`kind` must be one of {}.", names.join(", "))))
}

/// Records the effect of a change, if there was one, and returns the tool's result. `outcome` is `None` if
/// there is no such record.
fn finish_change(
    operation: &dyn Operation,
    kind: RecordKind,
    outcome: Option<ChangeOutcome>,
    world: &World,
    context: &mut ToolContext,
) -> Result<Value, ToolError> {
    let id = operation.target();
    match outcome {
        None => return Err(ToolError::not_found(kind.name(), id)),
        Some(ChangeOutcome::Declined(decline)) => return Ok(decline.result(id)),
        Some(ChangeOutcome::Changed) => {
            context.record_effect(operation.acts(world).remove(0), id, None);
        }
        Some(ChangeOutcome::NoEffect) => {}
    }
    Ok(world.payments.record(kind, id).unwrap_or_default())
}
