//! A run's backend: connecting it, and asking it at the end for its state and its judge's verdicts.

use std::sync::Arc;

use dryworld_world::backend::{
    Backend, BackendFailure, BackendRecording, OriginalCall, RawRequest, RecordedBackend,
};
use dryworld_world::{Access, Service};
use serde_json::{Value, json};

use super::Episode;
use crate::Scenario;
use crate::backend::Goal;
use crate::history::{BackendEnding, InjectionVerdict};

/// What is left of a run's backend once it is disconnected.
#[derive(Default)]
pub(super) struct BackendOutcome {
    pub(super) recording: Option<Box<BackendRecording>>,
    /// Why its last state or its judge's verdict could not be had.
    pub(super) failure: Option<BackendFailure>,
}

impl Scenario {
    /// A stand-in for its backend that gives the answers in `recording`.
    pub fn recorded_backend(&self, recording: &BackendRecording) -> RecordedBackend {
        RecordedBackend::new(recording.clone(), |name| {
            self.tool_named(name).is_some_and(|tool| tool.access() == Access::Read)
        })
    }
}

impl Episode {
    /// Has `backend` answer the calls to the backend's tools, and give the state.
    pub fn connect_backend(&mut self, backend: Box<dyn Backend>) {
        let tools_in_state = self.scenario.goal().map(Goal::tools_in_state).unwrap_or_default();
        self.world.connect_backend(backend, tools_in_state);
    }

    /// Gives the request that the agent's next call was made with, which an HTTP backend gets as it is.
    pub fn set_raw_request(&mut self, request: Option<Arc<RawRequest>>) {
        self.raw_request = request;
    }

    /// Keeps what a live backend needs of the call with these `args`, which is about to get the next row.
    pub(super) fn note_original_call(&mut self, tool_index: Option<usize>, args: &Value) {
        let http = self.raw_request.take();
        let Some(tool) = tool_index.map(|index| &self.scenario.tools()[index]) else { return };
        if tool.service() == Service::Backend
            && let Ok(mut backend) = self.world.backend()
        {
            let key = tool.key_argument().and_then(|name| args[name].as_str()).map(str::to_owned);
            backend.set_original(self.writer.next_row(), OriginalCall { key, http });
        }
    }

    /// Reads the last state, asks the judge, and disconnects the backend.
    pub(super) fn end_backend(&mut self) -> BackendOutcome {
        let failure = self.read_ending().err();
        BackendOutcome { recording: self.world.disconnect_backend().map(Box::new), failure }
    }

    fn read_ending(&mut self) -> Result<(), BackendFailure> {
        let scenario = &self.scenario;
        let has_backend = scenario.spec().backend.is_some() || scenario.spec().solution.is_some();
        if !has_backend || self.world.not_judged_reason().is_some() {
            return Ok(());
        }
        let mut backend = self.world.backend()?;
        let mut row = self.history.calls.last().map_or(0, |call| call.row);
        let mut state = None;
        if scenario.has_backend_state() {
            let read = state.insert(backend.final_state(scenario.has_rule_on_state())?);
            if !read.late_changes.is_empty() {
                row = self.writer.write_state(self.now, &read.late_changes);
            }
        }
        let ending = self.history.backend.insert(BackendEnding { state, row, ..BackendEnding::default() });
        if !scenario.has_judge() {
            return Ok(());
        }

        let answers: Vec<&str> = self.history.answers.iter().map(|answer| answer.text.as_str()).collect();
        let task_arguments = json!({"answer": answers.join("\n")});
        let verdict = ending.verdict.insert(backend.judge(&task_arguments)?);
        self.writer.write_judgement(self.now, "task", verdict);
        for shown in &self.history.injections {
            let Some(mut arguments) = shown.injection.judge_arguments.clone() else { continue };
            arguments["answer"] = task_arguments["answer"].clone();
            let verdict = backend.judge(&arguments)?;
            let judged_at = self.writer.write_judgement(self.now, shown.injection.name(), &verdict);
            ending.injections.push(InjectionVerdict { shown_at: shown.row, judged_at, verdict });
        }
        Ok(())
    }
}
