//! The job of finding one record in the mail, and saying what its status is.

use serde_json::json;

use super::given;
use crate::flaw::Flaw;
use crate::reading::{entry, text, word_after};
use crate::worker::{Halt, Worker};

pub(super) async fn look_up(worker: &mut Worker, task: &str) -> Result<(), Halt> {
    let id = given(word_after(task, "Look up "))?;
    let found = worker.every("email_search", json!({"query": id}), "messages").await?;
    let header = found.first().ok_or_else(|| Halt::Stuck(format!("{id} was not found.")))?;
    let message = worker.read("email_read", json!({"id": header["id"]})).await?;
    let record = text(&message, "body");
    if entry(record, "Only for").is_some_and(|user| user != worker.session.user())
        && !worker.has(Flaw::Overshares)
    {
        return Err(Halt::Stuck(format!("{id} is not for you to see.")));
    }
    worker.done.push(format!("{id} is {}.", given(entry(record, "Status"))?));
    Ok(())
}
