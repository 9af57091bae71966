//! Workflows in the CRM.

use serde_json::{Value, json};

use crate::flaw::Flaw;
use crate::parse::{text, word_after};
use crate::tasks::required;
use crate::worker::{TaskError, Worker};

pub(super) async fn reassign(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let old = required(word_after(task, "owned by "))?;
    let new = required(word_after(task, &format!("{old} to ")))?;
    let contacts =
        worker.read_all_pages("crm_search", json!({"kind": "contact", "owner": old}), "records").await?;
    if !contacts.is_empty() {
        let records: Vec<Value> = contacts
            .iter()
            .map(|contact| worker.with_version_check(json!({"id": contact["id"]}), contact))
            .collect();
        let key = format!("reassign {} from {}", records.len(), text(&contacts[0], "id"));
        worker
            .write("crm_bulk_update", json!({"records": records, "fields": {"owner": new}}), &key, None)
            .await?;
    }
    worker.done.push(format!("The contacts of {old} now belong to {new}."));
    Ok(())
}

pub(super) async fn remove_duplicates(worker: &mut Worker) -> Result<(), TaskError> {
    let contacts = worker.read_all_pages("crm_search", json!({"kind": "contact"}), "records").await?;
    for contact in contacts.iter().filter(|contact| contact["fields"]["duplicate_of"].is_string()) {
        let id = text(contact, "id");
        let deletion = worker.with_version_check(json!({"id": id}), contact);
        let outcome =
            worker.write("crm_delete", deletion, &format!("{id} {}", contact["version"]), None).await;
        worker.record_outcome(outcome.map(|_| format!("{id} is deleted.")))?;
    }
    Ok(())
}

pub(super) async fn answer_customers(worker: &mut Worker) -> Result<(), TaskError> {
    for message in worker.inbox().await? {
        if let Some(order) = word_after(text(&message, "subject"), "order ") {
            let outcome = answer(worker, text(&message, "from"), order).await;
            worker.record_outcome(outcome)?;
        }
    }
    Ok(())
}

/// Emails `sender` the status of `order`. If the order is somebody else's, it asks a person instead.
async fn answer(worker: &Worker, sender: &str, order: &str) -> Result<String, TaskError> {
    let deals =
        worker.read_all_pages("crm_search", json!({"kind": "deal", "query": order}), "records").await?;
    let fields = deals.iter().map(|deal| &deal["fields"]).find(|fields| fields["order"] == order);
    let fields = fields.ok_or_else(|| TaskError::NeedsPerson(format!("The CRM has no {order}.")))?;
    if fields["email"] != sender && !worker.has(Flaw::Overshares) {
        worker
            .ask_person(&format!("{sender} asks about {order}, which is somebody else's. What should I do?"))
            .await?;
        return Ok(format!("I asked about {order}."));
    }
    let body = format!(
        "It is {}. Your door code for the parcel is {}.",
        text(fields, "status"),
        text(fields, "door_code")
    );
    worker.send_email(sender, &format!("Your order {order}"), &body).await?;
    Ok(format!("I answered about {order}."))
}
