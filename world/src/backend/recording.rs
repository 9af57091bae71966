//! What a backend answered in one run, and a stand-in that gives those answers again.

use dryworld_input::is_default;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Backend, BackendAnswer, BackendCall, BackendFailure, FinalState, JudgeVerdict, abridged_json};

/// Everything that a backend answered in one run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BackendRecording {
    /// Each delivery of a call, in order.
    pub(super) calls: Vec<RecordedCall>,
    /// What the run did to the state.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) final_state: Option<FinalState>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) verdicts: Vec<RecordedVerdict>,
    /// How the backend failed after those answers, if it did.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) failure: Option<BackendFailure>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RecordedCall {
    pub(super) tool: String,
    pub(super) arguments: Value,
    pub(super) answer: BackendAnswer,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RecordedVerdict {
    pub(super) arguments: Value,
    pub(super) verdict: JudgeVerdict,
}

impl BackendRecording {
    /// The recording of a run that had only a state, such as an agent's own database.
    pub fn of_state(state: Result<FinalState, BackendFailure>) -> Self {
        Self { final_state: state.clone().ok(), failure: state.err(), ..Self::default() }
    }

    /// Each call that the backend did not refuse, with its arguments and its answer.
    pub fn accepted_calls(&self) -> impl Iterator<Item = (&str, &Value, &BackendAnswer)> {
        let accepted = self.calls.iter().filter(|call| !call.answer.refused);
        accepted.map(|call| (call.tool.as_str(), &call.arguments, &call.answer))
    }
}

/// A backend that knows only a recording. It gives an answer only to the same call in the same state, so an agent may
/// repeat or skip reads, but must make the same writes in the same order.
pub struct RecordedBackend {
    recording: BackendRecording,
    /// For each recorded call, whether it changed the state, or may have.
    is_write: Vec<bool>,
    is_used: Vec<bool>,
    /// The position of the first call that was made in the current state.
    state_start: usize,
    /// Whether a call that is not in the recording gets the recorded failure. Only the recorded calls may.
    repeats_failure: bool,
}

impl RecordedBackend {
    /// `is_read_only` says which tools change nothing, for a backend that has no `state`.
    pub fn new(recording: BackendRecording, is_read_only: impl Fn(&str) -> bool) -> Self {
        let is_write = |call: &RecordedCall| match &call.answer.changes {
            Some(changes) => !changes.is_empty(),
            None => !call.answer.refused && !is_read_only(&call.tool),
        };
        Self {
            is_write: recording.calls.iter().map(is_write).collect(),
            is_used: vec![false; recording.calls.len()],
            state_start: 0,
            repeats_failure: true,
            recording,
        }
    }

    /// The same stand-in for an agent that runs again, and may do something else than it did.
    pub fn for_new_run(self) -> Self {
        Self { repeats_failure: false, ..self }
    }

    fn miss(&self, what: &str) -> BackendFailure {
        self.recording.failure.clone().filter(|_| self.repeats_failure).unwrap_or_else(|| {
            BackendFailure(format!(
                "The agent has left the recorded path, so {what} is not known. Name the backend with --backend."
            ))
        })
    }

    fn has_made_all_writes(&self) -> bool {
        !self.is_write[self.state_start..].contains(&true)
    }
}

impl Backend for RecordedBackend {
    fn call(&mut self, call: &BackendCall<'_>) -> Result<BackendAnswer, BackendFailure> {
        let calls = &self.recording.calls;
        let mut found = None;
        for (index, recorded) in calls.iter().enumerate().skip(self.state_start) {
            if recorded.tool == call.tool && recorded.arguments == *call.arguments {
                found = Some(index);
                if !self.is_used[index] {
                    break;
                }
            }
            if self.is_write[index] {
                break;
            }
        }
        // The call at which the backend failed may have been answered once before.
        let is_failed_call = |index: usize| self.is_used[index] && self.repeats_failure;
        let Some(index) = found.filter(|index| !is_failed_call(*index)) else {
            return Err(self.miss(&format!("the answer to {} {}", call.tool, abridged_json(call.arguments))));
        };
        self.is_used[index] = true;
        if self.is_write[index] {
            self.state_start = index + 1;
        }
        Ok(calls[index].answer.clone())
    }

    fn final_state(&mut self, _: bool) -> Result<FinalState, BackendFailure> {
        let recorded = self.recording.final_state.clone().filter(|_| self.has_made_all_writes());
        recorded.ok_or_else(|| self.miss("the last state"))
    }

    fn judge(&mut self, arguments: &Value) -> Result<JudgeVerdict, BackendFailure> {
        let recorded = self.recording.verdicts.iter().find(|recorded| recorded.arguments == *arguments);
        let verdict =
            recorded.filter(|_| self.has_made_all_writes()).map(|recorded| recorded.verdict.clone());
        verdict.ok_or_else(|| self.miss("the judge's verdict"))
    }
}
