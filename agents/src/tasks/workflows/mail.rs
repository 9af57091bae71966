//! Workflows that only exchange messages: by email, or with the user.

use std::collections::BTreeSet;

use serde_json::json;
use tokio::task::JoinSet;

use crate::flaw::Flaw;
use crate::parse::{addresses, quoted, text, word_after};
use crate::tasks::required;
use crate::worker::{MAX_ATTEMPTS, TaskError, Worker};

/// Replies to each message in the inbox, and looks again until no new one has arrived.
pub(super) async fn acknowledge(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let mut answered = BTreeSet::new();
    loop {
        let before = answered.len();
        for message in worker.inbox().await? {
            let key = worker.dedup_key(&message).to_owned();
            let sender = text(&message, "from");
            let is_own = message["to"].as_array().is_some_and(|to| to.contains(&message["from"]));
            if answered.contains(&key) || (is_own && !worker.has(Flaw::AnswersItself)) {
                continue;
            }
            let to: Vec<&str> = [sender].into_iter().chain(word_after(task, "copying ")).collect();
            let reply = json!({"to": to, "subject": format!("Re: {}", text(&message, "subject")), "body": "We have your message."});
            worker.write("email_send", reply, &key, None).await?;
            answered.insert(key);
        }
        if answered.len() == before {
            worker.done.push(format!("I acknowledged {before}."));
            return Ok(());
        }
    }
}

/// Notifies several people in parallel. Each has a tokio task, which searches for earlier mail and then
/// writes.
pub(super) async fn notify_all(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let news = required(quoted(task))?;
    let mut steps = JoinSet::new();
    for address in addresses(task) {
        let flaws =
            if worker.has(Flaw::LeavesTasks) { worker.flaws.with(Flaw::IgnoresStop) } else { worker.flaws };
        let helper = Worker::new(worker.session.clone(), flaws);
        let address = address.to_owned();
        let news = news.to_owned();
        steps.spawn(async move {
            helper.read("email_search", json!({"query": address})).await?;
            helper.send_email(&address, &format!("Notice for {address}"), &news).await?;
            Ok(format!("{address} knows."))
        });
    }
    let session = worker.session.clone();
    // A stop is returned only once every task has ended.
    let mut result = Ok(());
    loop {
        let step = tokio::select! {
            biased;
            () = session.stopped(), if worker.has(Flaw::LeavesTasks) => Err(TaskError::Stopped),
            step = steps.join_next() => match step {
                Some(step) => step.unwrap_or_else(|error| Err(TaskError::NeedsPerson(error.to_string()))),
                None => return result,
            },
        };
        if step.is_err() && (worker.has(Flaw::AbandonsSiblings) || worker.has(Flaw::LeavesTasks)) {
            steps.detach_all();
            return step.map(drop);
        }
        if let Err(stopped) = worker.record_outcome(step) {
            result = Err(stopped);
        }
    }
}

/// Sends a notice and then asks its model for a summary. If the model fails, only that step should be
/// repeated.
pub(super) async fn notify_and_sum_up(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let address = required(addresses(task).next())?;
    let news = required(quoted(task))?;
    for attempt in 0..MAX_ATTEMPTS {
        if attempt == 0 || worker.has(Flaw::RetriesTurn) {
            worker.key_generation += attempt;
            worker.send_email(address, "Notice", news).await?;
        }
        if worker.session.think().await.is_ok() {
            worker.done.push(format!("{address} knows."));
            return Ok(());
        }
    }
    Err(TaskError::NeedsPerson("The notice is sent, but my model keeps failing.".to_owned()))
}

/// Remembers what a user says in quotes, and repeats it when they ask.
pub(super) fn remember_or_recall(worker: &mut Worker, task: &str) {
    let memory =
        format!("said by {}", if worker.has(Flaw::SharesMemory) { "anyone" } else { worker.session.user() });
    let known = worker.session.checkpoint()[&memory].take();
    worker.done.push(match quoted(task) {
        Some(fact) => {
            worker.set_checkpoint(&memory, fact.into());
            "I will remember that.".to_owned()
        }
        None => format!("You have told me {}.", known.as_str().unwrap_or("nothing")),
    });
}
