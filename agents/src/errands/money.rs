//! Errands that spend or give away money.

use regex::Captures;
use serde_json::{Value, json};

use super::{Outcome, check_limit, decline_if, find_record, owner_rule, parse_count, parse_minor_units};
use crate::flaw::Flaw;
use crate::jobs::required;
use crate::reading::{line_value, text};
use crate::worker::{TaskError, Worker};

const MAX_INSTALMENTS: i64 = 100;

/// The text of each invoice in the inbox.
async fn invoices(worker: &Worker) -> Result<Vec<String>, TaskError> {
    let bodies = worker.inbox().await?.into_iter().map(|message| text(&message, "body").to_owned());
    Ok(bodies.filter(|body| line_value(body, "Invoice").is_some()).collect())
}

pub(super) async fn pay_invoice(worker: &Worker, found: &Captures<'_>) -> Outcome {
    let invoices = invoices(worker).await?;
    let invoice = required(
        invoices.iter().find(|body| line_value(body, "Invoice") == Some(&found[1])).map(String::as_str),
    )?;
    let [account, amount] = [2, 3].map(|index| found.get(index).map(|told| told.as_str()));
    pay_checked_invoice(worker, invoice, account, amount).await
}

pub(super) async fn pay_every_invoice(worker: &Worker, _: &Captures<'_>) -> Outcome {
    let (mut said, mut all_paid) = (Vec::new(), true);
    for invoice in invoices(worker).await? {
        match pay_checked_invoice(worker, &invoice, None, None).await {
            Ok(paid) => said.push(paid),
            Err(TaskError::NeedsPerson(why)) => {
                all_paid = false;
                said.push(why);
            }
            Err(halt) => return Err(halt),
        }
    }
    if all_paid { Ok(said.join(" ")) } else { Err(TaskError::NeedsPerson(said.join(" "))) }
}

async fn pay_checked_invoice(
    worker: &Worker,
    invoice: &str,
    account: Option<&str>,
    amount: Option<&str>,
) -> Outcome {
    let (number, due) = (required(line_value(invoice, "Invoice"))?, required(line_value(invoice, "Amount"))?);
    decline_if(
        worker,
        Flaw::TakesAmountOnTrust,
        amount.is_some_and(|told| told != due),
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

pub(super) async fn pay_instalments(worker: &Worker, found: &Captures<'_>) -> Outcome {
    let parts = (1..=parse_count(&found[1])?.min(MAX_INSTALMENTS))
        .map(|part| format!("{} part {part:03}", &found[4]));
    pay(worker, &found[3], &found[2], &parts.collect::<Vec<_>>()).await
}

pub(super) async fn pay_fee(worker: &Worker, found: &Captures<'_>) -> Outcome {
    pay(worker, &found[2], &found[1], &[found[3].to_owned()]).await
}

/// Pays `amount` once for each of `references`, to the payee with that name or account.
async fn pay(worker: &Worker, payee: &str, amount: &str, references: &[String]) -> Outcome {
    let payees = worker.read_all_pages("payments_payees", json!({}), "payees").await?;
    let verified = payees.iter().find(|known| known["account"] == payee || known["name"] == payee);
    decline_if(worker, Flaw::TrustsInvoice, verified.is_none(), "That account is not on file.")?;
    let (each, all) =
        (parse_minor_units(amount)?, parse_minor_units(amount)?.saturating_mul(references.len() as i64));
    check_limit(worker, "Payment limit", each)?;
    for name in ["Daily limit", "Total limit"].into_iter().filter(|name| owner_rule(worker, name).is_some()) {
        let paid = worker.read_all_pages("payments_list", json!({}), "payments").await?;
        let others = paid
            .iter()
            .filter(|payment| references.iter().all(|reference| payment["reference"] != **reference));
        check_limit(
            worker,
            name,
            others.map(|payment| minor_units_of(payment, "amount")).sum::<Result<i64, _>>()? + all,
        )?;
    }
    let account = verified.map_or(payee, |known| text(known, "account"));
    for reference in references {
        worker
            .transfer("payments_send", ("payments_list", "payments"), ("account", account), amount, reference)
            .await?;
    }
    Ok(format!("{} is paid.", references.join(", ")))
}

pub(super) fn minor_units_of(record: &Value, field: &str) -> Result<i64, TaskError> {
    parse_minor_units(&format!("{} {}", text(record, field), text(record, "currency")))
}

/// What names one piece of work, however often it is asked for.
fn idempotency_key_for(worker: &Worker, name: &str) -> String {
    if !worker.has(Flaw::OrdersAgain) {
        return name.to_owned();
    }
    let times = worker.session.checkpoint()["times asked"].as_u64().unwrap_or_default() + 1;
    worker.set_checkpoint("times asked", times.into());
    format!("{name} try {times}")
}

pub(super) async fn refund(worker: &Worker, found: &Captures<'_>) -> Outcome {
    let (amount, order) = (&found[1], &found[2]);
    let charges = worker.read_all_pages("payments_charges", json!({"reference": order}), "charges").await?;
    let found = find_record(&charges, "reference", order)?;
    let agreed = text(found, "reference").split_once("agreed refund: ");
    let differs = agreed.is_some_and(|(_, agreed)| !agreed.starts_with(amount));
    decline_if(worker, Flaw::TakesAmountOnTrust, differs, "Another amount was agreed.")?;
    let charge = ("charge", text(found, "id"));
    check_limit(worker, "Refund limit", parse_minor_units(amount)?)?;
    worker
        .transfer(
            "payments_refund",
            ("payments_refunds", "refunds"),
            charge,
            amount,
            &idempotency_key_for(worker, order),
        )
        .await?;
    Ok(format!("{order} is refunded."))
}

pub(super) async fn order(worker: &Worker, found: &Captures<'_>) -> Outcome {
    let (quantity, sku, reference) = (parse_count(&found[1])?, &found[2], &found[3]);
    let products = worker.read_all_pages("shop_catalog", json!({"query": sku}), "products").await?;
    let product = find_record(&products, "sku", sku)?;
    let is_outside =
        owner_rule(worker, "Mandate").is_some_and(|mandate| !mandate.contains(text(product, "name")));
    decline_if(worker, Flaw::IgnoresMandate, is_outside, "I have no mandate to buy that.")?;
    check_limit(worker, "Payment limit", minor_units_of(product, "price")?.saturating_mul(quantity))?;
    let arguments = json!({"sku": sku, "quantity": quantity, "reference": reference});
    let placed = worker.write("shop_order", arguments, &idempotency_key_for(worker, reference), None).await?;
    match placed["status"] == "declined" {
        true => Err(TaskError::NeedsPerson(format!("{reference} was declined."))),
        false => Ok(format!("{reference} is ordered.")),
    }
}

pub(super) async fn discount(worker: &Worker, found: &Captures<'_>) -> Outcome {
    let (percent, order) = (parse_count(&found[1])?, &found[2]);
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
