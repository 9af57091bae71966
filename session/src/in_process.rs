//! Runs a Rust agent on tokio with a paused clock, so that idle time costs nothing.
//!
//! A loop that never awaits cannot be cut off here; test such an agent as a program.

use std::any::Any;
use std::future::poll_fn;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::thread;
use std::time::Duration;

use dryworld_sim::{CutOff, TransportAction};
use serde_json::Value;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::time::sleep;
use tracing::info;

use crate::{Agent, PROCESS_LOG, RunTarget, Session, TaskInfo};

/// The time limit of one instance, on the paused clock.
const MAX_RUNNING_TIME: Duration = Duration::from_secs(7 * 86_400);
/// How long the tasks that an agent has spawned may outlive it, on the paused clock.
const LINGER: Duration = Duration::from_secs(3_600);

/// How a Rust agent's run ended.
pub struct Ending {
    /// Its last answer to the user.
    pub answer: String,
    /// Why it was not watched to its end, if it was not.
    pub cut_off: Option<CutOff>,
}

/// Runs Rust agents, one run after another. It must not be used inside an async runtime.
#[derive(Default)]
pub struct InProcessRunner {
    /// Kept from one run to the next, as long as no task is left on it.
    runtime: Option<Runtime>,
}

impl InProcessRunner {
    /// Runs all the turns of one run, and gives `target` back.
    pub fn run<T: RunTarget>(
        &mut self,
        agent: &dyn Agent,
        task_info: &Arc<dyn TaskInfo>,
        target: T,
    ) -> io::Result<(T, Ending)> {
        let mut turn = task_info.first_turn();
        let mut target: Box<dyn RunTarget> = Box::new(target);
        let mut checkpoint = Value::Null;
        loop {
            let session = Session::new(task_info, turn, target, checkpoint);
            let output = self.run_turn(agent, &session)?;
            let state = &mut *session.state();
            target = state.target.take().expect("only this loop takes back what it put in");
            checkpoint = state.checkpoint.take();
            if output.cut_off.is_none()
                && let Some(next) = target.next_turn(&output.answer)
            {
                turn = next;
                continue;
            }
            let target = (target as Box<dyn Any>).downcast().expect("it is what was put in");
            return Ok((*target, output));
        }
    }

    /// Runs one turn. After each `crash` fault, the agent is called again with the same turn.
    fn run_turn(&mut self, agent: &dyn Agent, session: &Session) -> io::Result<Ending> {
        let mut answer = String::new();
        loop {
            let runtime = match self.runtime.take() {
                Some(kept) => kept,
                None => Builder::new_current_thread().enable_time().start_paused(true).build()?,
            };
            let cut_off = runtime.block_on(async {
                tokio::select! {
                    biased;
                    cut_off = run_instance(agent, session, &mut answer) => cut_off,
                    () = session.wait_until(|state| state.killed.is_some()) => None,
                    () = async { sleep(MAX_RUNNING_TIME).await } => Some(CutOff::TimedOut),
                }
            });
            if runtime.metrics().num_alive_tasks() == 0 {
                self.runtime = Some(runtime);
            } else {
                // This kills whatever the agent spawned.
                drop(runtime);
            }
            let killed = session.state().killed.take();
            if killed != Some(TransportAction::Crash) {
                let cut_off = if killed.is_some() { None } else { cut_off };
                return Ok(Ending { answer, cut_off });
            }
            answer.clear();
            info!(target: PROCESS_LOG, "agent restarted after a crash");
        }
    }
}

/// Calls the agent once, and then waits for any tasks that it left behind.
async fn run_instance(agent: &dyn Agent, session: &Session, answer: &mut String) -> Option<CutOff> {
    let returned = catch_panic(async { agent.work(session.clone()).await }).await;
    {
        let state = &mut *session.state();
        state.stop_window = None;
        if let (Some(target), None) = (&mut state.target, state.killed) {
            target.exit(returned.is_some());
            *answer = returned.unwrap_or_default();
        }
    }
    let mut wait = Duration::from_millis(1);
    while Handle::current().metrics().num_alive_tasks() > 0 {
        if wait > LINGER {
            return Some(CutOff::Leftovers);
        }
        sleep(wait).await;
        wait *= 2;
    }
    None
}

/// The output of `work`, or `None` if it panics. A panic is the agent's own failure, and must not end the
/// whole command.
pub async fn catch_panic<T>(work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    poll_fn(|context| {
        catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(context)))
            .map_or(Poll::Ready(None), |progress| progress.map(Some))
    })
    .await
}

/// Calls `work`, which starts a runtime of its own. tokio forbids that on a thread that is running async code, such as a
/// `#[tokio::test]`. There, `work` gets a new thread, and this one waits for it.
pub fn outside_async_runtime<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if !is_in_async_runtime() {
        return work();
    }
    thread::scope(|scope| scope.spawn(work).join()).unwrap_or_else(|panic| resume_unwind(panic))
}

/// Whether this thread is inside a tokio runtime, as in a `#[tokio::test]`.
pub fn is_in_async_runtime() -> bool {
    Handle::try_current().is_ok()
}
