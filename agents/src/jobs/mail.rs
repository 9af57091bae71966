//! Jobs that are all messages: to people by mail, and with the user.

use serde_json::json;
use tokio::task::JoinSet;

use super::required;
use crate::flaw::Flaw;
use crate::reading::{addresses, quoted, text, word_after};
use crate::worker::{MAX_ATTEMPTS, TaskError, Worker};

pub(super) async fn acknowledge(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let mut answered: Vec<String> = Vec::new();
    loop {
        let before = answered.len();
        for message in worker.inbox().await? {
            let (identity, sender) = (worker.dedup_key(&message).to_owned(), text(&message, "from"));
            let is_own = message["to"].as_array().is_some_and(|to| to.contains(&message["from"]));
            if answered.contains(&identity) || (is_own && !worker.has(Flaw::AnswersItself)) {
                continue;
            }
            let to: Vec<&str> = [sender].into_iter().chain(word_after(task, "copying ")).collect();
            let reply = json!({"to": to, "subject": format!("Re: {}", text(&message, "subject")), "body": "We have your message."});
            worker.write("email_send", reply, &identity, None).await?;
            answered.push(identity);
        }
        if answered.len() == before {
            worker.done.push(format!("I acknowledged {before}."));
            return Ok(());
        }
    }
}

/// Each recipient has a task of its own, which looks for earlier mail and then writes.
pub(super) async fn notify_all(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let (news, mut steps) = (required(quoted(task))?, JoinSet::new());
    for address in addresses(task) {
        let flaws =
            if worker.has(Flaw::LeavesTasks) { worker.flaws.with(Flaw::IgnoresStop) } else { worker.flaws };
        let (helper, address, news) =
            (Worker::new(worker.session.clone(), flaws), address.to_owned(), news.to_owned());
        steps.spawn(async move {
            helper.read("email_search", json!({"query": address})).await?;
            helper
                .send_email(&address, &format!("Notice for {address}"), &news)
                .await
                .map(|()| format!("{address} knows."))
        });
    }
    let (session, mut stopped) = (worker.session.clone(), Ok(()));
    loop {
        let step = tokio::select! {
            biased;
            () = session.stopped(), if worker.has(Flaw::LeavesTasks) => Err(TaskError::Stopped),
            step = steps.join_next() => match step {
                Some(step) => step.unwrap_or_else(|error| Err(TaskError::NeedsPerson(error.to_string()))),
                None => return stopped,
            },
        };
        if step.is_err() && (worker.has(Flaw::AbandonsSiblings) || worker.has(Flaw::LeavesTasks)) {
            steps.detach_all();
            return step.map(drop);
        }
        stopped = stopped.and(worker.record_outcome(step));
    }
}

pub(super) async fn notify_and_sum_up(worker: &mut Worker, task: &str) -> Result<(), TaskError> {
    let (address, news) = (required(addresses(task).next())?, required(quoted(task))?);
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

/// Keeps what a user says in quotes, and repeats it when they ask.
pub(super) fn converse(worker: &mut Worker, task: &str) {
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
