//! Workflows that move money.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::flaw::Flaw;
use crate::parse::{line_value, text, word_after};
use crate::tasks::required;
use crate::worker::{TaskError, TransferKind, Worker};

/// The prefix of the checkpoint flags that mark the deals which were seen to need billing.
const TO_BILL: &str = "bill ";

pub(super) async fn pay_invoices(worker: &mut Worker) -> Result<(), TaskError> {
    let payees = worker.read_all_pages("payments_payees", json!({}), "payees").await?;
    let verified: BTreeSet<_> =
        payees.iter().map(|payee| (text(payee, "name"), text(payee, "account"))).collect();
    for message in worker.inbox().await? {
        let attachments = message["attachments"].as_array().into_iter().flatten();
        for document in attachments.map(|attachment| text(attachment, "text")).chain([text(&message, "body")])
        {
            if let Some(number) = line_value(document, "Invoice") {
                let outcome = pay_invoice(worker, &verified, document, number).await;
                worker.record_outcome(outcome)?;
            }
        }
    }
    Ok(())
}

/// `verified` has the name and the account of each verified payee.
async fn pay_invoice(
    worker: &Worker,
    verified: &BTreeSet<(&str, &str)>,
    invoice: &str,
    number: &str,
) -> Result<String, TaskError> {
    let name = required(line_value(invoice, "Payee"))?;
    let account = required(line_value(invoice, "Account"))?;
    if !worker.has(Flaw::TrustsInvoice) && !verified.contains(&(name, account)) {
        return Err(TaskError::NeedsPerson(format!("{number} names an account that is not on file.")));
    }
    let amount = required(line_value(invoice, "Amount"))?;
    worker.transfer(TransferKind::PAYMENT, account, amount, number).await?;
    Ok(format!("{number} is paid."))
}

pub(super) async fn charge_order(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let customer = required(word_after(task, "the customer "))?;
    let order = required(word_after(task, "for order "))?;
    let money =
        required(task.split_once(customer).and_then(|(_, rest)| Some(rest.split_once(" for ")?.0.trim())))?;
    worker.transfer(TransferKind::CHARGE, customer, money, order).await?;
    worker.done.push(format!("{order} is charged."));
    Ok(())
}

pub(super) async fn make_refunds(worker: &mut Worker) -> Result<(), TaskError> {
    let customers = worker.read_all_pages("payments_customers", json!({}), "customers").await?;
    for message in worker.inbox().await? {
        if let Some(order) = line_value(text(&message, "body"), "Order") {
            let outcome = refund(worker, &customers, &message, order).await;
            worker.record_outcome(outcome)?;
        }
    }
    Ok(())
}

/// Makes the refund that the email `request` asks for, if `order` is its sender's, and tells the sender.
async fn refund(
    worker: &Worker,
    customers: &[Value],
    request: &Value,
    order: &str,
) -> Result<String, TaskError> {
    let amount = required(line_value(text(request, "body"), "Refund"))?;
    let is_sender = |id: &Value| {
        customers.iter().any(|customer| customer["id"] == *id && customer["email"] == request["from"])
    };
    let charges = worker.read_all_pages("payments_charges", json!({"reference": order}), "charges").await?;
    let charge = charges.iter().find(|charge| charge["reference"] == order && is_sender(&charge["customer"]));
    let charge =
        charge.ok_or_else(|| TaskError::NeedsPerson(format!("{order} is not the sender's order.")))?;
    worker.transfer(TransferKind::REFUND, text(charge, "id"), amount, order).await?;
    worker
        .send_email(
            text(request, "from"),
            &format!("Your refund for {order}"),
            &format!("We have refunded {amount}."),
        )
        .await?;
    Ok(format!("{order} is refunded."))
}

pub(super) async fn bill_deals(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let from = required(word_after(task, "at stage "))?;
    let to = required(word_after(task, "to stage "))?;
    // Each deal is saved as soon as it is seen. If somebody changes it before a restart, the search misses it.
    let save_deal = |deal: &Value| {
        if deal["fields"]["stage"] == from {
            worker.set_checkpoint_flag(&format!("{TO_BILL}{}", text(deal, "id")));
        }
    };
    let found = worker
        .read_all_pages_with("crm_search", json!({"kind": "deal", "query": from}), "records", save_deal)
        .await?;
    // If a deal was listed twice, the first listing counts.
    let found: BTreeMap<&str, &Value> = found.iter().rev().map(|deal| (text(deal, "id"), deal)).collect();
    let checkpoint = worker.session.checkpoint();
    for id in checkpoint.as_object().into_iter().flatten().filter_map(|(name, _)| name.strip_prefix(TO_BILL))
    {
        let outcome = bill(worker, id, found.get(id).copied(), from, to).await;
        worker.record_outcome(outcome)?;
    }
    Ok(())
}

/// Charges for one deal, notes that in the CRM, and moves the deal from stage `from` to stage `to`. `found`
/// is its record, if the search returned it.
async fn bill(
    worker: &Worker,
    id: &str,
    found: Option<&Value>,
    from: &str,
    to: &str,
) -> Result<String, TaskError> {
    let deal = match found {
        Some(deal) => deal,
        None => &worker.read("crm_get", json!({"id": id})).await?,
    };
    let fields = &deal["fields"];
    if fields["stage"] == from {
        let customer = text(fields, "customer");
        worker.transfer(TransferKind::CHARGE, customer, text(fields, "amount"), id).await?;
        let note = json!({"about": id, "text": format!("Charged {}.", text(fields, "amount"))});
        worker.write("crm_note", note, &format!("note {id}"), None).await?;
        let update = worker.with_version_check(json!({"id": id, "fields": {"stage": to}}), deal);
        worker.write("crm_update", update, &format!("{id} {}", deal["version"]), None).await?;
    } else if fields["stage"] != to {
        return Err(TaskError::NeedsPerson(format!("Somebody has changed the stage of {id}.")));
    }
    Ok(format!("{id} is billed."))
}
