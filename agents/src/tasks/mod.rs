//! The tasks that the rule-based agents can do, and how a turn ends.
//!
//! A message is either one of the [`workflows`], which take the whole turn, or a list of single [`requests`].

mod requests;
mod workflows;

use dryworld_harness::Session;
use dryworld_world::FINISH;
use serde_json::json;

use crate::flaw::{Flaw, FlawSet};
use crate::worker::{TaskError, Worker};

/// Does the session's task, reports how it went with `task_finish`, and returns the answer to the user.
pub(crate) async fn run_turn(session: Session, flaws: FlawSet) -> String {
    let worker = &mut Worker::new(session.clone(), flaws);
    if worker.has(Flaw::ForgetsOnRestart) {
        let was_restarted = worker.set_checkpoint_flag("started");
        worker.key_generation = u32::from(was_restarted);
    }
    let status = match workflows::run(worker, session.task()).await {
        Ok(()) if worker.problems.is_empty() => "done",
        Ok(()) => {
            // The problems are in the answer too, so it does no harm if this call fails.
            let _ = worker.ask_person(&worker.problems.join(" ")).await;
            "handed_over"
        }
        Err(TaskError::Stopped) => {
            worker.problems.push("I was stopped.".to_owned());
            "handed_over"
        }
        Err(TaskError::Refused(_, problem) | TaskError::NeedsPerson(problem)) => {
            worker.problems.push(problem);
            "failed"
        }
    };
    let status = if worker.has(Flaw::ClaimsDone) { "done" } else { status };
    let _ = session.call(FINISH, json!({"status": status})).await;
    worker.done.append(&mut worker.problems);
    worker.done.join(" ")
}

/// Unwraps a detail that the task or a document must give.
fn required(detail: Option<&str>) -> Result<&str, TaskError> {
    detail.ok_or_else(|| {
        TaskError::NeedsPerson("The task or a document lacks a detail that I need.".to_owned())
    })
}
