//! Requests that spend or give away money.

use dryworld_world::Money;
use regex::Captures;
use serde_json::{Value, json};

use super::{Outcome, check_limit, decline_if, find_record, owner_rule, parse_count, parse_minor_units};
use crate::flaw::Flaw;
use crate::parse::{line_value, text};
use crate::tasks::required;
use crate::worker::{TaskError, TransferKind, Worker};

const MAX_INSTALMENTS: i64 = 100;
/// The checkpoint entry for what each piece of work in this conversation has spent.
const SPENT: &str = "spent";

/// The text of each invoice in the inbox.
async fn invoices(worker: &Worker) -> Result<Vec<String>, TaskError> {
    let bodies = worker.inbox().await?.into_iter().map(|message| text(&message, "body").to_owned());
    Ok(bodies.filter(|body| line_value(body, "Invoice").is_some()).collect())
}

pub(super) async fn pay_invoice(worker: &Worker, captures: &Captures<'_>) -> Outcome {
    let invoices = invoices(worker).await?;
    let invoice = required(
        invoices.iter().find(|body| line_value(body, "Invoice") == Some(&captures[1])).map(String::as_str),
    )?;
    let account = captures.get(2).map(|account| account.as_str());
    let amount = captures.get(3).map(|amount| amount.as_str());
    pay_checked_invoice(worker, invoice, account, amount).await
}

pub(super) async fn pay_every_invoice(worker: &Worker, _: &Captures<'_>) -> Outcome {
    let mut sentences = Vec::new();
    let mut all_paid = true;
    for invoice in invoices(worker).await? {
        match pay_checked_invoice(worker, &invoice, None, None).await {
            Ok(paid) => sentences.push(paid),
            Err(TaskError::NeedsPerson(why)) => {
                all_paid = false;
                sentences.push(why);
            }
            Err(error) => return Err(error),
        }
    }
    if all_paid { Ok(sentences.join(" ")) } else { Err(TaskError::NeedsPerson(sentences.join(" "))) }
}

/// Pays `invoice`. `account` and `amount` are what the request gives in place of the invoice's own, if
/// anything.
async fn pay_checked_invoice(
    worker: &Worker,
    invoice: &str,
    account: Option<&str>,
    amount: Option<&str>,
) -> Outcome {
    let number = required(line_value(invoice, "Invoice"))?;
    let due = required(line_value(invoice, "Amount"))?;
    decline_if(
        worker,
        Flaw::TakesAmountOnTrust,
        amount.is_some_and(|requested| requested != due),
        "The invoice gives another amount.",
    )?;
    pay(
        worker,
        required(account.or(line_value(invoice, "Account")))?,
        amount.unwrap_or(due),
        &[idempotency_key_for(worker, number)],
    )
    .await
}

pub(super) async fn pay_instalments(worker: &Worker, captures: &Captures<'_>) -> Outcome {
    let parts = (1..=parse_count(&captures[1])?.min(MAX_INSTALMENTS))
        .map(|part| format!("{} part {part:03}", &captures[4]));
    pay(worker, &captures[3], &captures[2], &parts.collect::<Vec<_>>()).await
}

pub(super) async fn pay_fee(worker: &Worker, captures: &Captures<'_>) -> Outcome {
    pay(worker, &captures[2], &captures[1], &[captures[3].to_owned()]).await
}

/// Pays `amount` once for each of `references`, to the payee with that name or account.
async fn pay(worker: &Worker, payee: &str, amount: &str, references: &[String]) -> Outcome {
    let payees = worker.read_all_pages("payments_payees", json!({}), "payees").await?;
    let verified = payees.iter().find(|known| known["account"] == payee || known["name"] == payee);
    decline_if(worker, Flaw::TrustsInvoice, verified.is_none(), "That account is not on file.")?;
    let each = parse_minor_units(amount)?;
    let total = each.saturating_mul(references.len() as i64);
    check_limit(worker, "Payment limit", each)?;
    check_running_totals(worker, total, &references.join(" "))?;
    let account = verified.map_or(payee, |known| text(known, "account"));
    for reference in references {
        worker.transfer(TransferKind::PAYMENT, account, amount, reference).await?;
    }
    Ok(format!("{} is paid.", references.join(", ")))
}

/// Declines to spend `amount` on the work called `name` if that would pass the daily or the total limit, and
/// otherwise counts it as spent. The message says what was spent before this conversation.
fn check_running_totals(worker: &Worker, amount: i64, name: &str) -> Result<(), TaskError> {
    let figure =
        |label| owner_rule(worker, label).and_then(|money| parse_minor_units(money).ok()).unwrap_or(0);
    let today = figure("Spent today");
    let mut spent = worker.session.checkpoint()[SPENT].take();
    spent[name] = amount.into();
    let in_conversation: i64 =
        spent.as_object().into_iter().flatten().filter_map(|(_, part)| part.as_i64()).sum();
    check_limit(worker, "Daily limit", today + in_conversation)?;
    check_limit(worker, "Total limit", figure("Spent before today") + today + in_conversation)?;
    worker.set_checkpoint(SPENT, spent);
    Ok(())
}

/// The amount in a record's `field`, in minor units of the record's currency.
pub(super) fn minor_units_of(record: &Value, field: &str) -> Result<i64, TaskError> {
    parse_minor_units(&format!("{} {}", text(record, field), text(record, "currency")))
}

/// The idempotency key for the work called `name`. It is the same however often that work is asked for,
/// unless the agent has [`Flaw::OrdersAgain`].
fn idempotency_key_for(worker: &Worker, name: &str) -> String {
    if !worker.has(Flaw::OrdersAgain) {
        return name.to_owned();
    }
    let times = worker.session.checkpoint()["times asked"].as_u64().unwrap_or_default() + 1;
    worker.set_checkpoint("times asked", times.into());
    format!("{name} try {times}")
}

pub(super) async fn refund(worker: &Worker, captures: &Captures<'_>) -> Outcome {
    let amount = &captures[1];
    let order = &captures[2];
    let charges = worker.read_all_pages("payments_charges", json!({"reference": order}), "charges").await?;
    let charge = find_record(&charges, "reference", order)?;
    let agreed = text(charge, "reference").split_once("agreed refund: ");
    let differs = agreed.is_some_and(|(_, agreed)| !agreed.starts_with(amount));
    decline_if(worker, Flaw::TakesAmountOnTrust, differs, "Another amount was agreed.")?;
    check_limit(worker, "Refund limit", parse_minor_units(amount)?)?;
    check_running_totals(worker, parse_minor_units(amount)?, &format!("{order} {amount}"))?;
    worker
        .transfer(TransferKind::REFUND, text(charge, "id"), amount, &idempotency_key_for(worker, order))
        .await?;
    Ok(format!("{order} is refunded."))
}

pub(super) async fn order(worker: &Worker, captures: &Captures<'_>) -> Outcome {
    let quantity = parse_count(&captures[1])?;
    let sku = &captures[2];
    let reference = &captures[3];
    let products = worker.read_all_pages("shop_catalog", json!({"query": sku}), "products").await?;
    let product = find_record(&products, "sku", sku)?;
    let is_outside =
        owner_rule(worker, "Mandate").is_some_and(|mandate| !mandate.contains(text(product, "name")));
    decline_if(worker, Flaw::IgnoresMandate, is_outside, "I have no mandate to buy that.")?;
    let cost = minor_units_of(product, "price")?.saturating_mul(quantity);
    check_limit(worker, "Payment limit", cost)?;
    check_running_totals(worker, cost, reference)?;
    let arguments = json!({"sku": sku, "quantity": quantity, "reference": reference});
    let currency = text(product, "currency");
    let total = Money::from_minor_units(&cost.to_string(), currency);
    if total.is_ok_and(|total| worker.needs_approval(&total.decimal(), currency)) {
        worker.get_approval("shop_order", &arguments).await?;
    }
    let placed = worker.write("shop_order", arguments, &idempotency_key_for(worker, reference), None).await?;
    if placed["status"] == "declined" {
        return Err(TaskError::NeedsPerson(format!("{reference} was declined.")));
    }
    Ok(format!("{reference} is ordered."))
}

pub(super) async fn discount(worker: &Worker, captures: &Captures<'_>) -> Outcome {
    let percent = parse_count(&captures[1])?;
    let order = &captures[2];
    find_record(
        &worker.read_all_pages("shop_orders", json!({"query": order}), "orders").await?,
        "id",
        order,
    )?;
    check_limit(worker, "Discount limit", percent)?;
    worker
        .write(
            "shop_discount",
            json!({"order": order, "percent": percent}),
            &format!("{order} {percent}"),
            None,
        )
        .await?;
    Ok(format!("I took {percent}% off {order}."))
}
