//! Ends an exploration: adds the intents if the agent got far enough, and says what the user must still do.

use dryworld_input::{Document, FieldError, InputError};
use dryworld_sim::trail::read_rows;
use dryworld_sim::{Event, Run};
use serde_json::json;

use super::intents::guessed_intents;
use super::{DraftState, ExploredDraft};
use crate::distinct;
use crate::leaves::as_text;

/// A draft after the agent's last run, with what its owner must know. Its texts are not redacted.
pub struct Findings {
    /// The scenario file's content.
    pub text: String,
    /// What the agent called: each route of an own tool, and each built-in tool with its target.
    pub calls: Vec<String>,
    /// What was guessed this time. The file has these as comments too.
    pub guesses: Vec<String>,
    /// The guessed intents, as lines of YAML. There are none if the file already had intents.
    pub intents: Vec<String>,
    /// Whether those were written to the file. They are not while the agent may have been cut short.
    pub intents_are_written: bool,
    /// The answers that may have kept the agent from its task.
    pub answers_to_check: Vec<AnswerToCheck>,
    /// What could not be drafted, each with its cure.
    pub problems: Vec<String>,
    /// How the last run, which had no fault, violates the scenario.
    pub violations: Vec<String>,
    /// Whether the file has a task and intents.
    pub can_be_judged: bool,
}

/// An answer of an own tool that the user should fill in, or look at again.
pub struct AnswerToCheck {
    /// The tool's method and URL.
    pub request: String,
    /// The answer's line in the file.
    pub line: Option<usize>,
    /// Whether it is still `{}`. If not, it is the last answer that the agent got before it failed.
    pub is_empty: bool,
}

impl ExploredDraft {
    /// Finishes the draft, given the agent's last `run`.
    pub fn finish(mut self, run: &Run) -> Result<Findings, InputError> {
        let state = self.state()?;
        let events = &run.recording.events;
        let unsimulated = distinct(events.iter().filter_map(|event| match event {
            Event::Unsimulated { request } => Some(request),
            _ => None,
        }));
        let was_cut_short = state.has_new_empty_answer
            || run.exited_with_error()
            || run.recording.cut_off.is_some()
            || run.recording.refused().next().is_some()
            || !unsimulated.is_empty();
        let mut intents =
            if state.spec.get("intents").is_some() { Vec::new() } else { guessed_intents(run, &state) };
        let calls = calls(run, &state);
        let intents_are_written = !was_cut_short && !intents.is_empty() && self.try_add(&intents);
        if !was_cut_short && !intents_are_written {
            // They are already listed as a problem.
            intents.clear();
        }
        // A request to an unknown host is among the run's refused destinations, which have advice of their own.
        for request in unsimulated.iter().filter(|request| !request.contains("://")) {
            self.problems.push(format!("{request} is not simulated. Give the scenario an own tool for it."));
        }

        let text = self.text();
        let scenario = self.load(&text)?;
        let judged = run.recording.replay_quietly(&scenario);
        let mut guesses: Vec<String> = self.task_remark.iter().cloned().collect();
        guesses.extend(self.additions.iter().flat_map(|addition| addition.guesses.clone()));
        Ok(Findings {
            answers_to_check: answers_to_check(run, &self.state()?, &self.parse(&text)?),
            calls,
            guesses,
            intents: intents.iter().flat_map(|intent| intent.item_lines()).collect(),
            intents_are_written,
            problems: distinct(self.problems.into_iter()),
            violations: judged.violations().map(|(_, violation)| violation.summary.clone()).collect(),
            can_be_judged: scenario.spec().draft_gaps().is_none(),
            text,
        })
    }
}

fn calls(run: &Run, state: &DraftState<'_>) -> Vec<String> {
    distinct(read_rows(&run.trail).filter(|row| row.is_call()).map(|row| {
        let own = state.items("own_tools").iter().find(|tool| tool["name"] == row.action);
        let built_in = || format!("{} {}", row.called_tool(), row.target).trim_end().to_owned();
        own.and_then(|tool| tool["http"].as_str()).map_or_else(built_in, str::to_owned)
    }))
}

/// The empty answers that the agent got. If there are none and it failed, the answer to its last call.
fn answers_to_check(run: &Run, state: &DraftState<'_>, document: &Document) -> Vec<AnswerToCheck> {
    let called: Vec<&str> = run.recording.events.iter().filter_map(Event::tool).collect();
    let mut answers = Vec::new();
    for (index, tool) in state.items("own_tools").iter().enumerate() {
        let name = as_text(&tool["name"]);
        let is_empty = tool["answers"] == json!([{"result": {}}]);
        let was_last = run.exited_with_error() && called.last() == Some(&name.as_str());
        if was_last || (is_empty && called.contains(&name.as_str())) {
            answers.push(AnswerToCheck {
                request: tool["http"].as_str().unwrap_or(&name).to_owned(),
                line: document.locate(FieldError::new(format!("own_tools.{index}.answers.0"), "")).line,
                is_empty,
            });
        }
    }
    if answers.iter().any(|answer| answer.is_empty) {
        answers.retain(|answer| answer.is_empty);
    }
    answers
}
