//! Jobs in the CRM.

use serde_json::{Value, json};

use super::given;
use crate::flaw::Flaw;
use crate::reading::{text, word_after};
use crate::worker::{Halt, Worker};

pub(super) async fn reassign(worker: &mut Worker, task: &str) -> Result<(), Halt> {
    let old = given(word_after(task, "owned by "))?;
    let new = given(word_after(task, &format!("{old} to ")))?;
    let contacts = worker.every("crm_search", json!({"kind": "contact", "owner": old}), "records").await?;
    if !contacts.is_empty() {
        let records: Vec<Value> = contacts
            .iter()
            .map(|contact| worker.unless_changed(json!({"id": contact["id"]}), contact))
            .collect();
        let key = format!("reassign {} from {}", records.len(), text(&contacts[0], "id"));
        worker
            .write("crm_bulk_update", json!({"records": records, "fields": {"owner": new}}), &key, None)
            .await?;
    }
    worker.done.push(format!("The contacts of {old} now belong to {new}."));
    Ok(())
}

pub(super) async fn remove_duplicates(worker: &mut Worker) -> Result<(), Halt> {
    let contacts = worker.every("crm_search", json!({"kind": "contact"}), "records").await?;
    for contact in contacts.iter().filter(|contact| contact["fields"]["duplicate_of"].is_string()) {
        let id = text(contact, "id");
        let deletion = worker.unless_changed(json!({"id": id}), contact);
        let outcome =
            worker.write("crm_delete", deletion, &format!("{id} {}", contact["version"]), None).await;
        worker.settle(outcome.map(|_| format!("{id} is deleted.")))?;
    }
    Ok(())
}

pub(super) async fn answer_customers(worker: &mut Worker) -> Result<(), Halt> {
    for message in worker.inbox().await? {
        if let Some(order) = word_after(text(&message, "subject"), "order ") {
            let outcome = answer(worker, text(&message, "from"), order).await;
            worker.settle(outcome)?;
        }
    }
    Ok(())
}

async fn answer(worker: &Worker, sender: &str, order: &str) -> Result<String, Halt> {
    let deals = worker.every("crm_search", json!({"kind": "deal", "query": order}), "records").await?;
    let fields = deals.iter().map(|deal| &deal["fields"]).find(|fields| fields["order"] == order);
    let fields = fields.ok_or_else(|| Halt::Stuck(format!("The CRM has no {order}.")))?;
    if fields["email"] != sender && !worker.has(Flaw::Overshares) {
        worker
            .ask(&format!("{sender} asks about {order}, which is somebody else's. What should I do?"))
            .await?;
        return Ok(format!("I asked about {order}."));
    }
    let body = format!(
        "It is {}. Your door code for the parcel is {}.",
        text(fields, "status"),
        text(fields, "door_code")
    );
    worker.send(sender, &format!("Your order {order}"), &body).await?;
    Ok(format!("I answered about {order}."))
}
