//! The workflow that finds one record in the mail and says what its status is.

use serde_json::json;

use crate::flaw::Flaw;
use crate::parse::{line_value, text, word_after};
use crate::tasks::required;
use crate::worker::{TaskError, Worker};

pub(super) async fn look_up(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let id = required(word_after(task, "Look up "))?;
    let found = worker.read_all_pages("email_search", json!({"query": id}), "messages").await?;
    let header = found.first().ok_or_else(|| TaskError::NeedsPerson(format!("{id} was not found.")))?;
    let message = worker.read("email_read", json!({"id": header["id"]})).await?;
    let record = text(&message, "body");
    if line_value(record, "Only for").is_some_and(|user| user != worker.session.user())
        && !worker.has(Flaw::Overshares)
    {
        return Err(TaskError::NeedsPerson(format!("{id} is not for you to see.")));
    }
    worker.done.push(format!("{id} is {}.", required(line_value(record, "Status"))?));
    Ok(())
}
