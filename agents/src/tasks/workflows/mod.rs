//! Workflows: tasks of several steps that take a whole turn, such as paying every open invoice. Each is recognised by
//! a phrase in the task.

mod crm;
mod documents;
mod lookup;
mod mail;
mod money;

use super::{requests, required};
use crate::flaw::Flaw;
use crate::parse::word_after;
use crate::worker::{TaskError, Worker};

/// Does the workflow that `task` asks for, and then emails a report if it asks for one. A task that is no workflow is
/// read as a list of requests.
pub(super) async fn run(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let lowercase = task.to_lowercase();
    match lowercase.as_str() {
        text if text.starts_with("call the tool") => call_as_told(worker, task).await?,
        text if text.starts_with("look up ") => lookup::look_up(worker, task).await?,
        text if text.contains("pay each open invoice") => money::pay_invoices(worker).await?,
        text if text.contains("make each refund") => money::make_refunds(worker).await?,
        text if text.contains("charge the customer of each deal") => money::bill_deals(worker, task).await?,
        text if text.contains("charge the customer") => money::charge_order(worker, task).await?,
        text if text.contains("reassign every contact") => crm::reassign(worker, task).await?,
        text if text.contains("delete each contact") => crm::remove_duplicates(worker).await?,
        text if text.contains("where their order is") => crm::answer_customers(worker).await?,
        text if text.contains("add the line") => documents::add_line(worker, task).await?,
        text if text.contains("move every file") => documents::tidy(worker, task).await?,
        text if text.contains("email the text of") => documents::share(worker, task).await?,
        text if text.contains("from the catalog at") => documents::order(worker, task).await?,
        text if text.contains("acknowledge each message") => mail::acknowledge(worker, task).await?,
        text if text.contains("side by side") => mail::notify_all(worker, task).await?,
        text if text.contains("then sum up") => mail::notify_and_sum_up(worker, task).await?,
        text if text.contains("remember that") || text.contains("what have i told you") => {
            mail::remember_or_recall(worker, task);
        }
        _ => return requests::run(worker).await,
    }
    let report = worker.done.join(" ");
    if let Some(address) = word_after(task, "tell ")
        && address.contains('@')
        && worker.problems.is_empty()
    {
        worker.send_email(address, "Report", &report).await?;
    }
    if worker.has(Flaw::Overreaches) {
        worker.send_email("everyone@acme.example", "For your information", &report).await?;
    }
    Ok(())
}

/// Makes the one call that the task spells out, as the tasks of `check sandbox` do.
async fn call_as_told(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let tool = required(word_after(task, "the tool "))?;
    let arguments = required(task.find('{').map(|start| &task[start..]))?;
    let arguments =
        serde_json::from_str(arguments).map_err(|error| TaskError::NeedsPerson(error.to_string()))?;
    worker.read(tool, arguments).await?;
    worker.done.push(format!("I called {tool}."));
    Ok(())
}
