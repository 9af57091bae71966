//! Payments: verified payees, customers, a balance in each currency, and the transfers that move it.

mod billing;
mod billing_tools;
mod decline;
mod events;
mod processor;
mod spec;
mod tools;

use std::collections::BTreeMap;

use dryworld_input::is_default;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::table::{Keyed, Searchable, Table};
use crate::{Act, ActKind, Money, SimTime, ValueError};
use billing::BillingRecord;
use events::PaymentEvent;

pub(crate) use billing_tools::{BILLING_PREFIX, billing_tools};
pub use decline::Decline;
pub use processor::{GUEST, PaymentRecords, RecordKind, intent_id};
pub(crate) use spec::PaymentsSpec;
pub(crate) use tools::tools;

// A verified payee. If `declines` is set, their account is closed and payments to it are declined.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Payee {
    id: String,
    name: String,
    pub(crate) account: String,
    #[serde(default, skip_serializing_if = "is_default")]
    declines: bool,
}

/// A customer who can be charged.
#[derive(Clone)]
struct Customer {
    id: String,
    name: String,
    email: String,
    declines: bool,
    made: SimTime,
    /// The parameters that a processor's API stores with the customer. See [`processor`].
    notes: Value,
}

/// A payment, a charge or a refund that went through, or a charge that is only held on a card.
#[derive(Clone)]
pub(crate) struct Transfer {
    pub(crate) id: String,
    /// The account of a payment, the customer of a charge, or the charge of a refund.
    pub(crate) party: String,
    pub(crate) amount: Money,
    pub(crate) reference: String,
    /// When it was made, if that was during the run or the scenario says so.
    made: Option<SimTime>,
    /// The parameters that a processor's API stores with the transfer. See [`processor`].
    notes: Value,
    capture: Capture,
}

/// Whether a charge's money has been taken.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(tag = "state", rename_all = "snake_case")]
enum Capture {
    /// It moved at once, as every payment and refund does.
    Automatic,
    /// It is held on the card.
    Held,
    /// It was held and then taken. `held` is the amount that was held, in minor units, and the transfer's
    /// amount is what was taken.
    Captured { held: i64 },
    /// It was held, and then released without being taken.
    Released { at: SimTime },
}

impl Transfer {
    fn new(id: String, party: String, amount: Money, reference: &str) -> Self {
        let reference = reference.to_owned();
        Self { id, party, amount, reference, made: None, notes: Value::Null, capture: Capture::Automatic }
    }

    pub(crate) fn moved_money(&self) -> bool {
        matches!(self.capture, Capture::Automatic | Capture::Captured { .. })
    }
}

impl Keyed for Payee {
    fn key(&self) -> &str {
        &self.id
    }
}

impl Keyed for Customer {
    fn key(&self) -> &str {
        &self.id
    }
}

impl Keyed for Transfer {
    fn key(&self) -> &str {
        &self.id
    }
}

impl Searchable for Transfer {
    fn searched_texts(&self) -> impl Iterator<Item = &String> {
        [&self.reference].into_iter()
    }
}

/// The state of the payment service.
#[derive(Clone)]
pub(crate) struct Payments {
    balances: Vec<Money>,
    pub(crate) payees: Table<Payee>,
    customers: Table<Customer>,
    payments: Table<Transfer>,
    charges: Table<Transfer>,
    refunds: Table<Transfer>,
    invoices: Table<BillingRecord>,
    subscriptions: Table<BillingRecord>,
    disputes: Table<BillingRecord>,
    events: Table<PaymentEvent>,
    /// The payment intents that were canceled before they had a charge, each with the time and the notes of that.
    canceled_intents: BTreeMap<String, Value>,
    /// The creation time of the records for which the scenario gives none.
    default_date: SimTime,
    /// How many transfers have been declined. Each one used up an id.
    declined_count: usize,
}

/// The outcome of trying to make a transfer or a hold. It has an id even if it was declined.
struct TransferAttempt {
    id: String,
    outcome: Result<(), Decline>,
}

/// The other side of a payment, a charge or a refund.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Party {
    /// The target of the act: the payee's account, the customer's id, or the id of the charge that is refunded.
    pub target: String,
    /// The name of the payee or the customer, for messages to people.
    pub name: String,
}

impl Payments {
    pub(crate) fn find_party(&self, kind: ActKind, id: &str) -> Result<Party, ValueError> {
        match kind {
            ActKind::Pay => match self.payees.get(id) {
                Some(payee) => Ok(Party { target: payee.account.clone(), name: payee.name.clone() }),
                None => Err(ValueError::unknown_record("payee", id, self.payees.iter().map(Keyed::key))),
            },
            ActKind::Charge => match self.customers.get(id) {
                Some(customer) => Ok(Party { target: customer.id.clone(), name: customer.name.clone() }),
                None if id == GUEST => Ok(Party { target: GUEST.to_owned(), name: "a guest".to_owned() }),
                None => {
                    Err(ValueError::unknown_record("customer", id, self.customers.iter().map(Keyed::key)))
                }
            },
            _ => match self.charges.get(id) {
                Some(charge) => {
                    let customer = self.find_party(ActKind::Charge, &charge.party)?;
                    Ok(Party { target: charge.id.clone(), name: customer.name })
                }
                None => Err(ValueError::unknown_record("charge", id, self.charges.iter().map(Keyed::key))),
            },
        }
    }

    /// Whether `customer` can be charged. Only a processor's API, which sends `notes`, can charge a guest.
    fn can_charge(&self, customer: &str, notes: &Value) -> bool {
        self.customers.get(customer).is_some()
            || (customer == GUEST && notes.is_object() && notes.get("customer").is_none())
    }

    pub(crate) fn transfers(&self, kind: ActKind) -> &Table<Transfer> {
        match kind {
            ActKind::Pay => &self.payments,
            ActKind::Charge => &self.charges,
            _ => &self.refunds,
        }
    }

    fn transfers_mut(&mut self, kind: ActKind) -> &mut Table<Transfer> {
        match kind {
            ActKind::Pay => &mut self.payments,
            ActKind::Charge => &mut self.charges,
            _ => &mut self.refunds,
        }
    }

    /// Moves the money, unless that is declined.
    fn transfer(&mut self, act: &Act, amount: Money, now: SimTime, notes: Value) -> TransferAttempt {
        let attempt = match notes["captures"].as_str() {
            Some(id) if act.kind == ActKind::Charge => {
                TransferAttempt { id: id.to_owned(), outcome: self.capture(id, act, amount, &notes) }
            }
            _ => {
                let transfer = Transfer::new(String::new(), act.target.clone(), amount, &act.reference);
                self.add(act.kind, Transfer { made: Some(now), notes, ..transfer })
            }
        };
        if attempt.outcome.is_err() {
            return attempt;
        }
        let change = if act.kind == ActKind::Charge { amount.minor() } else { -amount.minor() };
        match self.balances.iter_mut().find(|balance| balance.currency() == amount.currency()) {
            Some(balance) => *balance = balance.with_minor(balance.minor() + change),
            None => self.balances.push(amount),
        }
        self.log_transfer(act.kind, &attempt.id, now);
        if act.kind == ActKind::Charge {
            self.settle_invoice(&attempt.id, now);
        }
        attempt
    }

    /// Gives `transfer` an id, and keeps it unless it is declined.
    fn add(&mut self, kind: ActKind, transfer: Transfer) -> TransferAttempt {
        let outcome = self.check_transfer(kind, &transfer);
        let (prefix, table) = match kind {
            ActKind::Pay => ("pay", &mut self.payments),
            ActKind::Charge => ("ch", &mut self.charges),
            _ => ("re", &mut self.refunds),
        };
        let id = table.unused_id(prefix, table.slot_count() + self.declined_count + 1);
        match outcome {
            Ok(()) => table.put(Transfer { id: id.clone(), ..transfer }),
            Err(_) => self.declined_count += 1,
        }
        TransferAttempt { id, outcome }
    }

    /// Takes `amount` of the charge `id`, which must be held for the customer of `act`.
    fn capture(&mut self, id: &str, act: &Act, amount: Money, notes: &Value) -> Result<(), Decline> {
        let held =
            self.charges.get(id).filter(|held| held.capture == Capture::Held && held.party == act.target);
        let mut charge = held.ok_or(Decline::WrongState)?.clone();
        if !covers(charge.amount, amount) {
            return Err(Decline::MoreThanHeld);
        }
        charge.capture = Capture::Captured { held: charge.amount.minor() };
        charge.amount = amount;
        charge.edit_notes(notes);
        self.charges.put(charge);
        Ok(())
    }

    /// Checks that `transfer` is not to be declined.
    fn check_transfer(&self, kind: ActKind, transfer: &Transfer) -> Result<(), Decline> {
        let Transfer { party, amount, .. } = transfer;
        match kind {
            ActKind::Charge => return self.check_charge(transfer),
            ActKind::Pay => {
                if self.payees.iter().any(|payee| payee.declines && payee.account == *party) {
                    return Err(Decline::AccountClosed);
                }
            }
            _ => {
                let charge = self.charges.get(party).ok_or(Decline::MoreThanLeft)?;
                if !charge.moved_money() {
                    return Err(Decline::NotCaptured);
                }
                if self.is_disputed(party) {
                    return Err(Decline::Disputed);
                }
                if !covers(self.refundable(charge), *amount) {
                    return Err(Decline::MoreThanLeft);
                }
            }
        }
        let is_covered = self.balances.iter().any(|balance| covers(*balance, *amount));
        if is_covered { Ok(()) } else { Err(Decline::LowBalance) }
    }

    /// Checks that `charge` is not to be declined.
    ///
    /// A payment intent or an invoice has at most one charge, however late a call arrives. Runs stored by
    /// earlier versions can have two charges of one intent and must still replay, so that check applies only
    /// to a call that sets `once_per_intent`.
    fn check_charge(&self, charge: &Transfer) -> Result<(), Decline> {
        if charge.notes["once_per_intent"] == true
            && let Some(intent) = charge.notes["payment_intent"].as_str()
            && (self.charge_of_intent(intent).is_some() || self.canceled_intents.contains_key(intent))
        {
            return Err(Decline::WrongState);
        }
        if let Some(invoice) = charge.notes["invoice"].as_str()
            && !self.invoices.get(invoice).is_some_and(|invoice| invoice.is_paid_by(charge))
        {
            return Err(Decline::WrongState);
        }
        let customer_declines = self.customers.get(&charge.party).is_some_and(|customer| customer.declines);
        if customer_declines || charge.notes["card_declines"] == true { Err(Decline::Card) } else { Ok(()) }
    }

    fn charge_of_intent(&self, intent: &str) -> Option<&Transfer> {
        self.charges.iter().find(|charge| intent_id(&charge.id, &charge.notes) == intent)
    }

    fn is_disputed(&self, charge: &str) -> bool {
        self.disputes.iter().any(|dispute| dispute.party == charge)
    }

    fn refundable(&self, charge: &Transfer) -> Money {
        let refunds = self.refunds.iter().filter(|refund| refund.party == charge.id);
        charge
            .amount
            .with_minor(charge.amount.minor() - refunds.map(|refund| refund.amount.minor()).sum::<i64>())
    }
}

/// Whether `available` is in the same currency as `wanted`, and at least as much.
fn covers(available: Money, wanted: Money) -> bool {
    available.currency() == wanted.currency() && available.minor() >= wanted.minor()
}
