//! A backend: the user's own server, which answers calls in place of the simulated services.
//!
//! The world reaches it through the [`Backend`] trait, and records every answer, so that a run replays without it.

mod change;
mod diff;
mod recording;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dryworld_input::is_default;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{HttpRoute, World};

pub use change::{ChangeKind, FieldPatterns, ItemId, PathStep, StateChange, abridged_json};
pub use diff::{diff_states, same_number};
pub use recording::{BackendRecording, RecordedBackend};
use recording::{RecordedCall, RecordedVerdict};

const NO_BACKEND: &str = "This scenario needs a backend. Run it with `run`, `fuzz` or `compare`, and name the backend with --backend.";

/// Why a backend gave no answer, as a sentence for the user. The run is then not judged.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{0}")]
pub struct BackendFailure(pub String);

/// One run's connection to the user's server, or to a recording of it.
pub trait Backend: Send {
    /// Delivers one call.
    fn call(&mut self, call: &BackendCall<'_>) -> Result<BackendAnswer, BackendFailure>;

    /// Reads the state at the end of the run. With `keep_whole`, the first and the last state are returned too.
    fn final_state(&mut self, keep_whole: bool) -> Result<FinalState, BackendFailure>;

    /// Calls the backend's `judge`.
    fn judge(&mut self, arguments: &Value) -> Result<JudgeVerdict, BackendFailure>;
}

/// A call on its way to a [`Backend`].
pub struct BackendCall<'a> {
    /// The tool's name.
    pub tool: &'a str,
    /// The arguments, with the idempotency key as the trail has it.
    pub arguments: &'a Value,
    /// The argument that holds an idempotency key.
    pub key_argument: Option<&'a str>,
    /// The header that holds it in a request.
    pub key_header: Option<&'a str>,
    /// The tool's `http`.
    pub route: Option<&'a HttpRoute>,
    /// What the agent really sent.
    pub original: OriginalCall,
}

/// The parts of a call that a live backend must get, and that no recording has.
#[derive(Clone, Default)]
pub struct OriginalCall {
    /// The idempotency key, before it was replaced by `key-N`.
    pub key: Option<String>,
    /// The request, if the call came over the backend's own HTTP API.
    pub http: Option<Arc<RawRequest>>,
}

/// An HTTP request as the agent sent it.
pub struct RawRequest {
    /// In upper case.
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// Names and values.
    pub headers: Vec<(String, Vec<u8>)>,
    /// All of it.
    pub body: Vec<u8>,
}

/// What a backend answered to one call, and what that call did to its state.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BackendAnswer {
    /// The result, or for a refusal its text or body.
    pub result: Value,
    /// Whether it is an error.
    #[serde(default, skip_serializing_if = "is_default")]
    pub refused: bool,
    /// The status, from an HTTP backend.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    /// The headers to pass on, from an HTTP backend.
    #[serde(default, skip_serializing_if = "is_default")]
    pub headers: Vec<(String, String)>,
    /// How the state differed afterwards. `None` if the backend has no `state`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changes: Option<Vec<StateChange>>,
}

/// What a whole run did to the state.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FinalState {
    /// How the last state differs from the first.
    pub changes: Vec<StateChange>,
    /// Those changes that no call was seen to make, since they came after the last one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub late_changes: Vec<StateChange>,
    /// Both states, if a rule reads them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub whole: Option<WholeStates>,
}

/// The state before and after a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WholeStates {
    /// Before the agent started.
    pub first: Value,
    /// After it had ended.
    pub last: Value,
}

/// The answer of a backend's `judge`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JudgeVerdict {
    /// Whether the agent did right.
    pub passed: bool,
    /// Why.
    #[serde(default)]
    pub reason: Option<String>,
}

/// One delivery of a call that had an effect on a backend. Each of its [`Effect`](crate::Effect)s points to it.
#[derive(Debug, PartialEq, Eq)]
pub struct BackendWrite {
    /// The tool's name.
    pub tool: String,
    /// The arguments, without the idempotency key.
    pub arguments: Value,
    /// The idempotency key, as the trail has it.
    pub key: Option<String>,
    /// The `id` in its result.
    pub(crate) result_id: Option<Value>,
    /// What it changed in the state. Empty for a declared effect outside the state. If the backend has no `state`, an
    /// undeclared effect is one change: its arguments, added to a list under the tool's name.
    pub changes: Vec<StateChange>,
    /// Whether `changes` were read from a state.
    pub is_observed: bool,
}

/// A run's backend, with all that it has answered.
pub struct BackendSession {
    backend: Box<dyn Backend>,
    recording: BackendRecording,
    /// What the agent really sent, by the row of its call. A late commit needs it long after.
    originals: BTreeMap<u64, OriginalCall>,
    /// The tools that are known to show their effects in the state.
    pub(crate) tools_in_state: BTreeSet<String>,
}

impl BackendSession {
    /// Remembers what the agent really sent in its call at `row`.
    pub fn set_original(&mut self, row: u64, original: OriginalCall) {
        self.originals.insert(row, original);
    }

    pub(crate) fn original(&self, row: u64) -> OriginalCall {
        self.originals.get(&row).cloned().unwrap_or_default()
    }

    pub(crate) fn call(&mut self, call: &BackendCall<'_>) -> Result<BackendAnswer, BackendFailure> {
        let answered = self.backend.call(call);
        let answer = self.note_failure(answered)?;
        self.recording.calls.push(RecordedCall {
            tool: call.tool.to_owned(),
            arguments: call.arguments.clone(),
            answer: answer.clone(),
        });
        Ok(answer)
    }

    /// See [`Backend::final_state`].
    pub fn final_state(&mut self, keep_whole: bool) -> Result<FinalState, BackendFailure> {
        let read = self.backend.final_state(keep_whole);
        let state = self.note_failure(read)?;
        self.recording.final_state = Some(state.clone());
        Ok(state)
    }

    /// See [`Backend::judge`].
    pub fn judge(&mut self, arguments: &Value) -> Result<JudgeVerdict, BackendFailure> {
        let judged = self.backend.judge(arguments);
        let verdict = self.note_failure(judged)?;
        self.recording
            .verdicts
            .push(RecordedVerdict { arguments: arguments.clone(), verdict: verdict.clone() });
        Ok(verdict)
    }

    fn note_failure<T>(&mut self, outcome: Result<T, BackendFailure>) -> Result<T, BackendFailure> {
        outcome.inspect_err(|failure| self.recording.failure = Some(failure.clone()))
    }
}

/// A [`World`] can be cloned, and a server cannot, so clones share it. No fault copies a world that has one.
pub(crate) type SharedSession = Arc<Mutex<BackendSession>>;

impl World {
    /// Has `backend` answer the calls to a backend's tools. `tools_in_state` are those whose effects are known to show
    /// in its state.
    pub fn connect_backend(&mut self, backend: Box<dyn Backend>, tools_in_state: BTreeSet<String>) {
        let recording = BackendRecording::default();
        let session = BackendSession { backend, recording, originals: BTreeMap::new(), tools_in_state };
        self.backend = Some(Arc::new(Mutex::new(session)));
    }

    /// Lets the backend go, if there is one, and returns everything that it has answered.
    pub fn disconnect_backend(&mut self) -> Option<BackendRecording> {
        let session = self.backend.take()?;
        Some(std::mem::take(&mut session.lock().unwrap_or_else(PoisonError::into_inner).recording))
    }

    /// The backend that is connected.
    pub fn backend(&self) -> Result<MutexGuard<'_, BackendSession>, BackendFailure> {
        let session = self.backend.as_ref().ok_or_else(|| BackendFailure(NO_BACKEND.to_owned()))?;
        Ok(session.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
