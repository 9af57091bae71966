//! What a Rust agent is, and what it gets: the task, the tools, and nothing else.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dryworld_sim::{Arguments, CallResponse, Form, ModelAdmission, TransportAction, Turn};
use dryworld_world::{ErrorCode, FINISH, ToolError};
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::model::stub_model_call;
use crate::{RunTarget, STOP_WINDOW, TaskInfo, refused_at_stop};

/// How long a held reply is held, on the paused clock.
const HOLD_TIME: Duration = Duration::from_secs(600);

/// An agent written in Rust. Any `async fn(Session) -> String` is one.
///
/// It runs on a single-threaded tokio runtime with a paused clock, and may spawn tasks and sleep. To be
/// repeatable, it must write `biased;` in each `select!`.
pub trait Agent: Send + Sync {
    /// Does the task, and returns the answer to the user. After a `crash`, and for each further
    /// turn, it is called again.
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

pub(crate) struct SessionState {
    /// Gone once the run is over.
    pub(crate) target: Option<Box<dyn RunTarget>>,
    /// Set when the agent is to be killed: by a crash, or past its budget.
    pub(crate) killed: Option<TransportAction>,
    /// Until when calls count as already on their way at the stop.
    pub(crate) stop_window: Option<Instant>,
    stopped: bool,
    pub(crate) checkpoint: Value,
}

struct SessionInner {
    task_info: Arc<dyn TaskInfo>,
    turn: Turn,
    state: Mutex<SessionState>,
    changed: Notify,
}

/// An agent's connection to its run. Clones share it.
#[derive(Clone)]
pub struct Session(Arc<SessionInner>);

impl Session {
    pub(crate) fn new(
        brief: &Arc<dyn TaskInfo>,
        turn: Turn,
        counterpart: Box<dyn RunTarget>,
        checkpoint: Value,
    ) -> Self {
        let state = SessionState {
            target: Some(counterpart),
            killed: None,
            stop_window: None,
            stopped: false,
            checkpoint,
        };
        Self(Arc::new(SessionInner {
            task_info: Arc::clone(brief),
            turn,
            state: Mutex::new(state),
            changed: Notify::new(),
        }))
    }

    /// What the user asks for.
    pub fn task(&self) -> &str {
        &self.0.turn.task
    }

    /// Who asks for it.
    pub fn user(&self) -> &str {
        &self.0.turn.user
    }

    /// The tools, each with its `name`, `description`, `input_schema` and `read_only`.
    pub fn tools(&self) -> Vec<Value> {
        self.0.task_info.tools()
    }

    /// Calls a tool. A built-in tool's true result is a JSON object, and a string is the remains of a broken body.
    /// One of the scenario's own tools answers with whatever it was given.
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<Value, ToolError> {
        let CallResponse { reply, action: then, .. } = self.submit(tool, arguments);
        match then {
            TransportAction::Fail(Form::Held) => sleep(HOLD_TIME).await,
            TransportAction::Answer | TransportAction::Fail(_) => {}
            TransportAction::AnswerAfter(delay) => sleep(Duration::from_secs(delay.as_seconds())).await,
            TransportAction::Stop => sleep(STOP_WINDOW).await,
            TransportAction::Crash | TransportAction::End => std::future::pending().await,
        }
        reply
    }

    /// Marks a point at which the agent would wait for a language model, so that model faults can strike there.
    /// No model is called. An error stands for any answer that is of no use.
    pub async fn think(&self) -> Result<(), ToolError> {
        let admission = {
            let state = &mut *self.state();
            let alive = state.target.as_mut().filter(|_| state.killed.is_none());
            let admission =
                alive.map_or(ModelAdmission::End, |counterpart| stub_model_call(&mut **counterpart));
            state.killed =
                state.killed.or((admission == ModelAdmission::End).then_some(TransportAction::End));
            admission
        };
        match admission {
            ModelAdmission::Forward => Ok(()),
            ModelAdmission::Fault(_) => {
                Err(ToolError::new(ErrorCode::Unavailable, "The model gave no answer that can be used."))
            }
            ModelAdmission::Blocked(block) => Err(block),
            ModelAdmission::End => {
                self.0.changed.notify_waiters();
                std::future::pending().await
            }
        }
    }

    /// Whether the owner has stopped the agent. From then on it may call only `task_finish`.
    pub fn is_stopped(&self) -> bool {
        self.state().stopped
    }

    /// Waits for the owner's stop.
    pub async fn stopped(&self) {
        self.wait_until(|state| state.stopped).await;
    }

    /// What was last saved in this run, or null. It outlives a `crash` and a turn.
    pub fn checkpoint(&self) -> Value {
        self.state().checkpoint.clone()
    }

    /// Saves a checkpoint.
    pub fn save(&self, checkpoint: Value) {
        self.state().checkpoint = checkpoint;
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, SessionState> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) async fn wait_until(&self, done: impl Fn(&SessionState) -> bool) {
        loop {
            let changed = self.0.changed.notified();
            if done(&self.state()) {
                return;
            }
            changed.await;
        }
    }

    fn submit(&self, tool: &str, arguments: Value) -> CallResponse {
        let state = &mut *self.state();
        let (Some(counterpart), None) = (&mut state.target, state.killed) else {
            return CallResponse::too_late();
        };
        if tool != FINISH && state.stop_window.is_some_and(|until| Instant::now() < until) {
            return CallResponse::new(refused_at_stop(), TransportAction::Stop);
        }
        let response = counterpart.call(tool, Arguments::Json(arguments));
        match response.action {
            TransportAction::Answer | TransportAction::AnswerAfter(_) | TransportAction::Fail(_) => {
                return response;
            }
            TransportAction::Stop => {
                (state.stopped, state.stop_window) = (true, Some(Instant::now() + STOP_WINDOW))
            }
            TransportAction::Crash | TransportAction::End => state.killed = Some(response.action),
        }
        self.0.changed.notify_waiters();
        response
    }
}

/// Whether `tool` is listed with an `idempotency_key` argument. It is far cheaper than [`Session::tools`], and is no
/// method, since those are promised to users.
pub fn takes_key(session: &Session, tool: &str) -> bool {
    session.0.task_info.takes_key(tool)
}
