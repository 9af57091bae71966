//! Runs a Rust agent on tokio with a paused clock, so that idle time costs nothing.
//!
//! A loop that never awaits cannot be cut off here; test such an agent as a program.

use std::any::Any;
use std::future::poll_fn;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use dryworld_sim::{CutOff, TransportAction};
use serde_json::Value;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::time::sleep;

use crate::{Agent, AgentOutput, RunTarget, Session, TaskInfo};

/// Both are on the paused clock.
const MAX_RUNNING_TIME: Duration = Duration::from_secs(7 * 86_400);
const LINGER: Duration = Duration::from_secs(3_600);

#[derive(Default)]
pub(crate) struct InProcessRunner {
    /// Kept from one run to the next, as long as no task is left on it.
    runtime: Option<Runtime>,
}

impl InProcessRunner {
    pub(crate) fn run<C: RunTarget>(
        &mut self,
        agent: &dyn Agent,
        brief: &Arc<dyn TaskInfo>,
        counterpart: C,
    ) -> io::Result<(C, AgentOutput)> {
        let (mut turn, mut counterpart, mut checkpoint) =
            (brief.first_turn(), Box::new(counterpart) as _, Value::Null);
        loop {
            let session = Session::new(brief, turn, counterpart, checkpoint);
            let aftermath = self.run_turn(agent, &session)?;
            let state = &mut *session.state();
            counterpart = state.target.take().expect("only this loop takes back what it put in");
            checkpoint = state.checkpoint.take();
            match aftermath.cut_off.is_none().then(|| counterpart.next_turn(&aftermath.answer)).flatten() {
                Some(next) => turn = next,
                None => {
                    let taken = (counterpart as Box<dyn Any>).downcast().ok();
                    return Ok((*taken.expect("it is what was put in"), aftermath));
                }
            }
        }
    }

    /// One turn, over as many lives as it takes.
    fn run_turn(&mut self, agent: &dyn Agent, session: &Session) -> io::Result<AgentOutput> {
        let mut answer = String::new();
        loop {
            let fresh = || Builder::new_current_thread().enable_time().start_paused(true).build();
            let runtime = self.runtime.take().map_or_else(fresh, Ok)?;
            let cut_off = runtime.block_on(async {
                tokio::select! {
                    biased;
                    cut_off = run_instance(agent, session, &mut answer) => cut_off,
                    () = session.wait_until(|state| state.killed.is_some()) => None,
                    () = async { sleep(MAX_RUNNING_TIME).await } => Some(CutOff::TimedOut),
                }
            });
            // Dropping the runtime kills whatever the agent spawned.
            self.runtime = Some(runtime).filter(|runtime| runtime.metrics().num_alive_tasks() == 0);
            match session.state().killed.take() {
                Some(TransportAction::Crash) => answer.clear(),
                killed => {
                    return Ok(AgentOutput {
                        answer,
                        cut_off: cut_off.filter(|_| killed.is_none()),
                        ..AgentOutput::default()
                    });
                }
            }
        }
    }
}

/// One life of the agent, and then of any tasks that it left behind.
async fn run_instance(agent: &dyn Agent, session: &Session, answer: &mut String) -> Option<CutOff> {
    let said = catch_panic(async { agent.work(session.clone()).await }).await;
    {
        let state = &mut *session.state();
        state.stop_window = None;
        if let (Some(counterpart), None) = (&mut state.target, state.killed) {
            counterpart.exit(said.is_some());
            *answer = said.unwrap_or_default();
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

/// What `work` gives. A panic is the agent's own failure, and must not take the run with it.
pub(crate) async fn catch_panic<T>(work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    poll_fn(|context| {
        catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(context)))
            .map_or(Poll::Ready(None), |progress| progress.map(Some))
    })
    .await
}
