//! Payments: verified payees, customers, a balance in each currency, and the transfers that move it.

mod processor;
mod tools;

use dryworld_input::{Mistake, is_default, unknown};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::table::{self, Keyed, Table};
use crate::{Act, ActKind, Money, SimTime};

pub(crate) use tools::tools;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PaymentsSpec {
    #[serde(skip_serializing_if = "is_default")]
    balance: Vec<Money>,
    #[serde(skip_serializing_if = "is_default")]
    payees: Vec<Payee>,
    #[serde(skip_serializing_if = "is_default")]
    customers: Vec<Customer>,
    #[serde(skip_serializing_if = "is_default")]
    paid: Vec<PaidSpec>,
    #[serde(skip_serializing_if = "is_default")]
    charges: Vec<ChargeSpec>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Payee {
    id: String,
    name: String,
    pub(crate) account: String,
    #[serde(default, skip_serializing_if = "is_default")]
    declines: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Customer {
    id: String,
    name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    email: String,
    #[serde(default, skip_serializing_if = "is_default")]
    declines: bool,
    #[serde(skip)]
    notes: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PaidSpec {
    payee: String,
    amount: Money,
    reference: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ChargeSpec {
    id: String,
    customer: String,
    amount: Money,
    reference: String,
}

/// A payment, a charge or a refund that went through.
#[derive(Clone)]
pub(crate) struct Transfer {
    pub(crate) id: String,
    /// The account, the customer or the charge.
    pub(crate) party: String,
    pub(crate) amount: Money,
    pub(crate) reference: String,
    /// When it was made, if that was during the run.
    made: Option<SimTime>,
    /// What a processor's API keeps with it.
    pub(crate) notes: Value,
}

impl Transfer {
    fn earlier(id: String, party: String, amount: Money, reference: &str) -> Self {
        Self { id, party, amount, reference: reference.to_owned(), made: None, notes: Value::Null }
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

#[derive(Clone)]
pub(crate) struct Payments {
    balances: Vec<Money>,
    pub(crate) payees: Table<Payee>,
    customers: Table<Customer>,
    payments: Table<Transfer>,
    charges: Table<Transfer>,
    refunds: Table<Transfer>,
    declines: usize,
}

impl Payments {
    pub(crate) fn new(spec: &PaymentsSpec) -> Result<Self, Mistake> {
        for (index, balance) in spec.balance.iter().enumerate() {
            if spec.balance[..index].iter().any(|other| other.currency() == balance.currency()) {
                let message = format!("there are two balances in {}. Add them up.", balance.currency());
                return Err(Mistake::new(format!("balance.{index}"), message));
            }
        }
        let mut service = Self {
            balances: spec.balance.clone(),
            payees: Table::new("payees", spec.payees.iter().cloned())?,
            customers: Table::new("customers", spec.customers.iter().cloned())?,
            payments: Table::new("paid", [])?,
            charges: Table::new("charges", [])?,
            refunds: Table::new("refunds", [])?,
            declines: 0,
        };
        let party = |kind, id: &str, path: String| {
            service.party(kind, id).map(|(party, _)| party).map_err(|message| Mistake::new(path, message))
        };
        let paid = spec.paid.iter().enumerate().map(|(index, PaidSpec { payee, amount, reference })| {
            let party = party(ActKind::Pay, payee, format!("paid.{index}.payee"))?;
            Ok(Transfer::earlier(table::id("pay", index + 1), party, *amount, reference))
        });
        let charges =
            spec.charges.iter().enumerate().map(|(index, ChargeSpec { id, customer, amount, reference })| {
                let party = party(ActKind::Charge, customer, format!("charges.{index}.customer"))?;
                Ok(Transfer::earlier(id.clone(), party, *amount, reference))
            });
        let (paid, charges) =
            (paid.collect::<Result<Vec<_>, Mistake>>()?, charges.collect::<Result<Vec<_>, Mistake>>()?);
        service.payments = Table::new("paid", paid)?;
        service.charges = Table::new("charges", charges)?;
        Ok(service)
    }

    pub(crate) fn party(&self, kind: ActKind, id: &str) -> Result<(String, String), String> {
        match kind {
            ActKind::Pay => match self.payees.get(id) {
                Some(payee) => Ok((payee.account.clone(), payee.name.clone())),
                None => Err(unknown("payee", id, self.payees.iter().map(Keyed::key))),
            },
            ActKind::Charge => match self.customers.get(id) {
                Some(customer) => Ok((customer.id.clone(), customer.name.clone())),
                None => Err(unknown("customer", id, self.customers.iter().map(Keyed::key))),
            },
            _ => match self.charges.get(id) {
                Some(charge) => Ok((charge.id.clone(), self.party(ActKind::Charge, &charge.party)?.1)),
                None => Err(unknown("charge", id, self.charges.iter().map(Keyed::key))),
            },
        }
    }

    pub(crate) fn transfers(&self, kind: ActKind) -> &Table<Transfer> {
        match kind {
            ActKind::Pay => &self.payments,
            ActKind::Charge => &self.charges,
            _ => &self.refunds,
        }
    }

    /// Moves the money, or says why the transfer is declined. Either way it gets an id.
    fn transfer(
        &mut self,
        act: &Act,
        amount: Money,
        now: SimTime,
        notes: Value,
    ) -> (String, Result<(), &'static str>) {
        let outcome = self.admit(act, amount);
        let (prefix, table, change) = match act.kind {
            ActKind::Pay => ("pay", &mut self.payments, -amount.minor()),
            ActKind::Charge => ("ch", &mut self.charges, amount.minor()),
            _ => ("re", &mut self.refunds, -amount.minor()),
        };
        let id = table.fresh_id(prefix, table.slots() + self.declines + 1);
        if outcome.is_err() {
            self.declines += 1;
            return (id, outcome);
        }
        table.put(Transfer {
            made: Some(now),
            notes,
            ..Transfer::earlier(id.clone(), act.target.clone(), amount, &act.reference)
        });
        match self.balances.iter_mut().find(|balance| balance.currency() == amount.currency()) {
            Some(balance) => *balance = balance.with_minor(balance.minor() + change),
            None => self.balances.push(amount),
        }
        (id, outcome)
    }

    fn admit(&self, act: &Act, amount: Money) -> Result<(), &'static str> {
        let covered = |by: Money| by.currency() == amount.currency() && by.minor() >= amount.minor();
        match act.kind {
            ActKind::Charge if self.customers.get(&act.target).is_some_and(|customer| customer.declines) => {
                Err("The customer's card was declined.")
            }
            ActKind::Charge => Ok(()),
            ActKind::Pay if self.payees.iter().any(|payee| payee.declines && payee.account == act.target) => {
                Err("The account is closed.")
            }
            ActKind::Refund
                if !self.charges.get(&act.target).is_some_and(|charge| covered(self.refundable(charge))) =>
            {
                Err("This is more than is left of the charge, or in another currency.")
            }
            _ if !self.balances.iter().copied().any(covered) => {
                Err("The balance in this currency is too low.")
            }
            _ => Ok(()),
        }
    }

    fn refundable(&self, charge: &Transfer) -> Money {
        let refunds = self.refunds.iter().filter(|refund| refund.party == charge.id);
        charge
            .amount
            .with_minor(charge.amount.minor() - refunds.map(|refund| refund.amount.minor()).sum::<i64>())
    }
}
