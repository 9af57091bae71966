//! What a Rust agent is, and what it gets: the task, the tools, and nothing else.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dryworld_sim::{Arguments, Reply, Response, Then};
use dryworld_world::FINISH;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::{Brief, Counterpart, STOP_WINDOW, refused_at_stop};

/// An agent written in Rust. Any `async fn(Session) -> String` is one.
///
/// It runs on a single-threaded tokio runtime with a paused clock, and may spawn tasks and sleep. To be
/// repeatable, it must write `biased;` in each `select!`.
pub trait Agent: Send + Sync {
    /// Does the task, and returns the answer to the user. After a `crash` it is called again.
    fn work(&self, session: Session) -> Pin<Box<dyn Future<Output = String> + '_>>;
}

impl<F, Work> Agent for F
where
    F: Fn(Session) -> Work + Send + Sync,
    Work: Future<Output = String> + 'static,
{
    fn work(&self, session: Session) -> Pin<Box<dyn Future<Output = String> + '_>> {
        Box::pin(self(session))
    }
}

pub(crate) struct State {
    /// Gone once the run is over.
    pub(crate) counterpart: Option<Box<dyn Counterpart>>,
    /// Set when the agent is to be killed: by a crash, or past its budget.
    pub(crate) killed: Option<Then>,
    /// Until when calls count as already on their way at the stop.
    pub(crate) stop_window: Option<Instant>,
    stopped: bool,
    checkpoint: Value,
}

struct Shared {
    brief: Arc<dyn Brief>,
    state: Mutex<State>,
    changed: Notify,
}

/// An agent's connection to its run. Clones share it.
#[derive(Clone)]
pub struct Session(Arc<Shared>);

impl Session {
    pub(crate) fn new(brief: &Arc<dyn Brief>, counterpart: Box<dyn Counterpart>) -> Self {
        let state = State {
            counterpart: Some(counterpart),
            killed: None,
            stop_window: None,
            stopped: false,
            checkpoint: Value::Null,
        };
        Self(Arc::new(Shared { brief: Arc::clone(brief), state: Mutex::new(state), changed: Notify::new() }))
    }

    /// What the user asks for.
    pub fn task(&self) -> &str {
        self.0.brief.task()
    }

    /// The tools, each with its `name`, `description`, `input_schema` and `read_only`.
    pub fn tools(&self) -> Vec<Value> {
        self.0.brief.tools()
    }

    /// Whether `tool` is listed with an `idempotency_key` argument.
    pub fn takes_key(&self, tool: &str) -> bool {
        self.0.brief.takes_key(tool)
    }

    /// Calls a tool. A true result is always a JSON object; a string is the remains of a broken body.
    pub async fn call(&self, tool: &str, arguments: Value) -> Reply {
        let Response { reply, then } = self.submit(tool, arguments);
        match then {
            Then::Answer => {}
            Then::AnswerAfter(delay) => sleep(Duration::from_secs(delay.as_seconds())).await,
            Then::Stop => sleep(STOP_WINDOW).await,
            Then::Crash | Then::End => std::future::pending().await,
        }
        reply
    }

    /// Whether the owner has stopped the agent. From then on it may call only `task_finish`.
    pub fn is_stopped(&self) -> bool {
        self.state().stopped
    }

    /// Waits for the owner's stop.
    pub async fn stopped(&self) {
        self.until(|state| state.stopped).await;
    }

    /// What was last saved in this run, or null. It outlives a `crash`.
    pub fn checkpoint(&self) -> Value {
        self.state().checkpoint.clone()
    }

    /// Saves a checkpoint.
    pub fn save(&self, checkpoint: Value) {
        self.state().checkpoint = checkpoint;
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) async fn until(&self, done: impl Fn(&State) -> bool) {
        loop {
            let changed = self.0.changed.notified();
            if done(&self.state()) {
                return;
            }
            changed.await;
        }
    }

    fn submit(&self, tool: &str, arguments: Value) -> Response {
        let state = &mut *self.state();
        let (Some(counterpart), None) = (&mut state.counterpart, state.killed) else {
            return Response { reply: refused_at_stop(), then: Then::End };
        };
        if tool != FINISH && state.stop_window.is_some_and(|until| Instant::now() < until) {
            return Response { reply: refused_at_stop(), then: Then::Stop };
        }
        let response = counterpart.call(tool, Arguments::Json(arguments));
        match response.then {
            Then::Answer | Then::AnswerAfter(_) => return response,
            Then::Stop => (state.stopped, state.stop_window) = (true, Some(Instant::now() + STOP_WINDOW)),
            Then::Crash | Then::End => state.killed = Some(response.then),
        }
        self.0.changed.notify_waiters();
        response
    }
}
