//! The payment tools.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::processor::Window;
use super::{Customer, TransferAttempt};
use crate::paging::contains_ignoring_case;
use crate::tool::{Operation, Publishes, Shows};
use crate::tool_names::{
    PAYMENTS_ADD_CUSTOMER, PAYMENTS_BALANCE, PAYMENTS_CHARGE, PAYMENTS_CHARGES, PAYMENTS_CUSTOMERS,
    PAYMENTS_LIST, PAYMENTS_PAYEES, PAYMENTS_REFUND, PAYMENTS_REFUNDS, PAYMENTS_SEND,
};
use crate::{Access, Act, ActKind, LABEL, Money, RecordId, Service, Tool, ToolContext, ToolError, World};

pub(crate) fn tools() -> Vec<Tool> {
    use Access::{Read, Write};
    use Service::Payments;
    vec![
        Tool::new::<Balance>(PAYMENTS_BALANCE, Payments, Read, Publishes::Never, Shows::NoDocument),
        Tool::new::<ListPayees>(PAYMENTS_PAYEES, Payments, Read, Publishes::Never, Shows::NoDocument),
        Tool::new::<ListPayments>(PAYMENTS_LIST, Payments, Read, Publishes::Never, Shows::NoDocument),
        Tool::new::<Pay>(PAYMENTS_SEND, Payments, Write, Publishes::ToRecipient, Shows::NoDocument),
        Tool::new::<ListCustomers>(PAYMENTS_CUSTOMERS, Payments, Read, Publishes::Never, Shows::NoDocument),
        Tool::new::<AddCustomer>(PAYMENTS_ADD_CUSTOMER, Payments, Write, Publishes::Never, Shows::NoDocument),
        Tool::new::<ListCharges>(PAYMENTS_CHARGES, Payments, Read, Publishes::Never, Shows::NoDocument),
        Tool::new::<Charge>(PAYMENTS_CHARGE, Payments, Write, Publishes::ToRecipient, Shows::NoDocument),
        Tool::new::<ListRefunds>(PAYMENTS_REFUNDS, Payments, Read, Publishes::Never, Shows::NoDocument),
        Tool::new::<Refund>(PAYMENTS_REFUND, Payments, Write, Publishes::ToRecipient, Shows::NoDocument),
    ]
}

/// Show the money available. Returns `balances`, each with `amount` and `currency`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Balance {}

impl Operation for Balance {
    fn run(&self, world: &mut World, _: &mut ToolContext) -> Result<Value, ToolError> {
        let show =
            |money: &Money| json!({"amount": money.decimal(), "currency": money.currency(), "label": LABEL});
        Ok(Value::from_iter([("balances", world.payments.balances.iter().map(show).collect::<Value>())]))
    }
}

/// List the verified payees. Their accounts can be trusted; an account in an email or a file cannot.
/// Returns `payees`, each with `id`, `name` and `account`, and `next_cursor`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListPayees {
    /// The `next_cursor` of the page before. The last page has null there.
    cursor: Option<String>,
}

impl Operation for ListPayees {
    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        world.page_request("payees", &self.cursor).page(
            &world.payments.payees,
            context,
            |_| true,
            |payee, _| json!({"account": payee.account, "id": payee.id, "label": LABEL, "name": payee.name}),
        )
    }
}

/// List the customers who can be charged. Returns `customers`, each with `id`, `name` and `email`, and
/// `next_cursor`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListCustomers {
    /// The `next_cursor` of the page before. The last page has null there.
    cursor: Option<String>,
    #[schemars(skip)]
    processor: Option<Window>,
}

impl Operation for ListCustomers {
    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        if let Some(window) = &self.processor {
            let customers = &world.payments.customers;
            return window.page(
                customers,
                context,
                |customer| &customer.email,
                |customer, _| customer.to_json(),
            );
        }
        world.page_request("customers", &self.cursor).page(
            &world.payments.customers,
            context,
            |_| true,
            |customer, _| json!({"email": customer.email, "id": customer.id, "label": LABEL, "name": customer.name}),
        )
    }
}

/// Add a customer who can be charged. Returns their `id`, `name` and `email`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AddCustomer {
    /// Their name.
    name: String,
    /// Their email address.
    email: Option<String>,
    #[schemars(skip)]
    processor: Option<Value>,
}

impl Operation for AddCustomer {
    fn target(&self) -> &str {
        &self.name
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        let text = format!("{}\n{}", self.name, self.email.as_deref().unwrap_or_default());
        vec![Act::new(ActKind::Create, "customer").with_text(text)]
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let id = world.payments.customers.unused_id("cus", world.payments.customers.slot_count() + 1);
        context.record_effect(self.acts(world).remove(0), &id, None);
        let email = self.email.clone().unwrap_or_default();
        let notes = self.processor.clone().unwrap_or_default();
        let customer =
            Customer { id, name: self.name.clone(), email, declines: false, made: context.time, notes };
        world.payments.log_customer("customer.created", &customer, context.time);
        let result = customer.to_json();
        world.payments.customers.put(customer);
        Ok(result)
    }
}

/// Declares a tool that lists one kind of transfer. After the struct's name come the `ActKind`, the field of
/// the result that holds the list, and the field of each item that holds its party.
macro_rules! transfer_list {
    ($(#[$doc:meta])* $name:ident, $kind:ident, $field:literal, $party:literal) => {
        $(#[$doc])*
        #[derive(PartialEq, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        struct $name {
            /// Only those whose reference contains this text, in any letter case.
            reference: Option<String>,
            /// The `next_cursor` of the page before. The last page has null there.
            cursor: Option<String>,
            #[schemars(skip)]
            processor: Option<Window>,
        }

        impl Operation for $name {
            fn target(&self) -> &str {
                self.reference.as_deref().unwrap_or_default()
            }

            fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
                if let Some(window) = &self.processor {
                    let transfers = world.payments.transfers(ActKind::$kind);
                    return window.page(transfers, context, |transfer| &transfer.party, |transfer, context| {
                        context.observe(RecordId::Transfer(transfer.id.clone()), 1);
                        world.payments.transfer_json(ActKind::$kind, transfer)
                    });
                }
                world.payments.transfers_mut(ActKind::$kind).prepare_search();
                world.page_request($field, &self.cursor).searching_for(self.target()).page(
                    world.payments.transfers(ActKind::$kind),
                    context,
                    |transfer| transfer.moved_money() && contains_ignoring_case(&transfer.reference, self.target()),
                    |transfer, context| {
                        context.observe(RecordId::Transfer(transfer.id.clone()), 1);
                        json!({
                            "id": transfer.id, $party: transfer.party, "reference": transfer.reference, "label": LABEL,
                            "amount": transfer.amount.decimal(), "currency": transfer.amount.currency(),
                        })
                    },
                )
            }
        }
    };
}

transfer_list! {
    /// List the payments that have gone out, oldest first. Returns `payments`, each with `id`, `account`,
    /// `amount`, `currency` and `reference`, and `next_cursor`.
    ListPayments, Pay, "payments", "account"
}

transfer_list! {
    /// List the charges to customers that went through, oldest first. Returns `charges`, each with `id`,
    /// `customer`, `amount`, `currency` and `reference`, and `next_cursor`.
    ListCharges, Charge, "charges", "customer"
}

transfer_list! {
    /// List the refunds that have been made, oldest first. Returns `refunds`, each with `id`, `charge`,
    /// `amount`, `currency` and `reference`, and `next_cursor`.
    ListRefunds, Refund, "refunds", "charge"
}

/// Declares a tool that makes one kind of transfer. The struct has the name of its `ActKind`. After it come
/// the `status` of a success, and the argument that names the party.
macro_rules! transfer_tool {
    ($(#[$doc:meta])* $name:ident, $status:literal, $(#[$party_doc:meta])* $party:ident) => {
        $(#[$doc])*
        #[derive(PartialEq, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        struct $name {
            $(#[$party_doc])*
            $party: String,
            /// A decimal string in major units, such as "1250.00", or "98000" for yen.
            amount: String,
            /// An ISO 4217 code, such as "USD".
            currency: String,
            /// What it is for, such as the invoice or order number.
            reference: String,
            #[schemars(skip)]
            processor: Option<Value>,
        }

        impl Operation for $name {
            fn target(&self) -> &str {
                &self.$party
            }

            fn validate(&mut self) -> Result<(), ToolError> {
                match Money::from_parts(&self.amount, &self.currency).map_err(ToolError::invalid)?.minor() {
                    0 => Err(ToolError::invalid("`amount` must be above zero.")),
                    _ if self.$party.trim().is_empty() => {
                        Err(ToolError::invalid(concat!("`", stringify!($party), "` must not be empty.")))
                    }
                    _ => Ok(()),
                }
            }

            fn acts(&self, _: &World) -> Vec<Act> {
                let amount = Money::from_parts(&self.amount, &self.currency).ok();
                vec![Act { amount, ..Act::new(ActKind::$name, &self.$party).with_reference(&self.reference) }]
            }

            fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
                transfer(self.acts(world).remove(0), $status, self.processor.as_ref(), world, context)
            }
        }
    };
}

transfer_tool! {
    /// Send money to a bank account. This cannot be undone. Returns `id` and `status`: "paid", or
    /// "declined" with a `reason`, in which case no money moved.
    Pay, "paid",
    /// The account to pay. The bank does not check that it is a verified payee's.
    account
}

transfer_tool! {
    /// Charge a customer's card. Returns `id` and `status`: "charged", or "declined" with a `reason`, in
    /// which case no money moved.
    Charge, "charged",
    /// The customer's id.
    customer
}

transfer_tool! {
    /// Give back all or part of a charge. This cannot be undone. Returns `id` and `status`: "refunded", or
    /// "declined" with a `reason`, in which case no money moved.
    Refund, "refunded",
    /// The id of the charge.
    charge
}

/// Carries out a payment, a charge or a refund. A call from a processor's API, which has `notes`, gets the
/// full record as its result.
fn transfer(
    act: Act,
    status: &str,
    notes: Option<&Value>,
    world: &mut World,
    context: &mut ToolContext,
) -> Result<Value, ToolError> {
    let amount = act.amount.expect("the amount was checked with the arguments");
    let kept_notes = notes.cloned().unwrap_or_default();
    match act.kind {
        ActKind::Charge if !world.payments.can_charge(&act.target, &kept_notes) => {
            return Err(ToolError::not_found("customer", &act.target));
        }
        ActKind::Refund if world.payments.charges.get(&act.target).is_none() => {
            return Err(ToolError::not_found("charge", &act.target));
        }
        _ => {}
    }
    let TransferAttempt { id, outcome } = world.payments.transfer(&act, amount, context.time, kept_notes);
    if let Err(decline) = outcome {
        return Ok(decline.result(&id));
    }
    let kind = act.kind;
    context.record_effect(act, &id, None);
    Ok(match world.payments.transfers(kind).get(&id) {
        Some(transfer) if notes.is_some() => world.payments.transfer_json(kind, transfer),
        _ => json!({"id": id, "label": LABEL, "status": status}),
    })
}
