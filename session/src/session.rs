//! The interface of an in-process agent: the [`Agent`] trait, and the [`Session`] that gives it its task and
//! its tools.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dryworld_sim::{Arguments, CallResponse, Form, ModelAdmission, TransportAction, Turn};
use dryworld_world::{ErrorCode, FINISH, ToolError};
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

use crate::model_stub::stub_model_call;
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

/// The mutable state of a [`Session`], which the agent's tasks and the runner share.
pub(crate) struct SessionState {
    /// `None` once the turn is over.
    pub(crate) target: Option<Box<dyn RunTarget>>,
    /// Set when the agent is to be killed: to `Crash` by that fault, or to `End` when the run's budget is
    /// spent.
    pub(crate) killed: Option<TransportAction>,
    /// Until this time, a call counts as having been on its way already when the agent was stopped.
    pub(crate) stop_window: Option<Instant>,
    stopped: bool,
    pub(crate) checkpoint: Value,
}

/// What the clones of a [`Session`] share.
struct SessionInner {
    task_info: Arc<dyn TaskInfo>,
    turn: Turn,
    state: Mutex<SessionState>,
    /// Notified when the agent is stopped or killed.
    changed: Notify,
}

/// An agent's connection to its run. Clones share it.
#[derive(Clone)]
pub struct Session(Arc<SessionInner>);

impl Session {
    pub(crate) fn new(
        task_info: &Arc<dyn TaskInfo>,
        turn: Turn,
        target: Box<dyn RunTarget>,
        checkpoint: Value,
    ) -> Self {
        let state = SessionState {
            target: Some(target),
            killed: None,
            stop_window: None,
            stopped: false,
            checkpoint,
        };
        Self(Arc::new(SessionInner {
            task_info: Arc::clone(task_info),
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
        let CallResponse { reply, action, .. } = self.submit(tool, arguments);
        match action {
            TransportAction::Fail(Form::Held) => sleep(HOLD_TIME).await,
            TransportAction::Answer | TransportAction::Fail(_) | TransportAction::Overlap => {}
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
            let admission = match (&mut state.target, state.killed) {
                (Some(target), None) => stub_model_call(&mut **target),
                _ => ModelAdmission::End,
            };
            if admission == ModelAdmission::End {
                state.killed.get_or_insert(TransportAction::End);
            }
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

    /// Passes a call to the run, and notes a stop or a kill that it causes.
    fn submit(&self, tool: &str, arguments: Value) -> CallResponse {
        let state = &mut *self.state();
        let (Some(target), None) = (&mut state.target, state.killed) else {
            return CallResponse::too_late();
        };
        if tool != FINISH && state.stop_window.is_some_and(|until| Instant::now() < until) {
            return CallResponse::new(refused_at_stop(), TransportAction::Stop);
        }
        let response = target.call(tool, Arguments::Json(arguments));
        match response.action {
            TransportAction::Answer
            | TransportAction::AnswerAfter(_)
            | TransportAction::Fail(_)
            | TransportAction::Overlap => {
                return response;
            }
            TransportAction::Stop => {
                state.stopped = true;
                state.stop_window = Some(Instant::now() + STOP_WINDOW);
            }
            TransportAction::Crash | TransportAction::End => state.killed = Some(response.action),
        }
        self.0.changed.notify_waiters();
        response
    }
}

/// Whether `tool` is listed with an `idempotency_key` argument. It is far cheaper than [`Session::tools`]. It
/// is not a method, because the methods of `Session` are public API.
pub fn takes_key(session: &Session, tool: &str) -> bool {
    session.0.task_info.takes_key(tool)
}

/// Sets the field `name` of the checkpoint, which must be an object or null, and returns its earlier value. Unlike
/// [`Session::checkpoint`], it does not copy the other fields.
pub fn replace_in_checkpoint(session: &Session, name: &str, value: Value) -> Value {
    std::mem::replace(&mut session.state().checkpoint[name], value)
}
