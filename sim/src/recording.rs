//! A run's inputs, from which it can be replayed without the agent.

use std::sync::Arc;

use dryworld_guard::{Enforcer, Finding, GuardAnswer};
use dryworld_input::is_default;
use dryworld_world::Span;
use dryworld_world::backend::BackendRecording;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::episode::RecordedGuard;
use crate::{
    Arguments, Completion, CutOff, Destination, Episode, Faults, Isolation, Preloaded, RecordedGrades, Run,
    SavedFault, Scenario, Seed, Tape, TextGrade, UserReply,
};

/// One input of a run: something that the agent, or its model, did.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Event {
    /// The agent called a tool. Its idempotency key has been replaced by `key-N`.
    Call {
        /// The name that it called.
        tool: String,
        /// The arguments.
        args: Value,
        /// Whether it came over a protocol that has no idempotency keys, such as SMTP.
        #[serde(default, skip_serializing_if = "is_default")]
        keyless: bool,
    },
    /// The agent called a tool with arguments that are not JSON, or that exceed the limits.
    Unreadable {
        /// The name that it called.
        tool: String,
        /// The error message that it got.
        problem: String,
    },
    /// The agent called its model.
    Prompt {
        /// The name that it called.
        model: String,
        /// The other models that the request names, such as fallbacks.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        other_models: Vec<String>,
        /// An id that tells this request from others in flight. It is in no row.
        request: String,
    },
    /// The model answered.
    Completion(Box<Completion>),
    /// One of the plan's protections found something in a request to the model or in its answer.
    Protection {
        /// The name that it called.
        model: String,
        /// What was found.
        finding: Finding,
    },
    /// The agent sent the model proxy or a simulated API a request that they do not support.
    Unsimulated {
        /// A short description of the request.
        request: String,
    },
    /// The agent was isolated, and was refused this destination.
    Refused(Destination),
    /// The agent answered one turn, and was given the next.
    Turn {
        /// What it told the user.
        answer: String,
    },
    /// The agent's next calls carried the bearer token with this number, or none. It is in no row.
    Token(Option<u32>),
    /// The agent cancelled one of its calls.
    Cancel {
        /// The row of that call.
        row: u64,
    },
    /// The agent answered a message that had come in the middle of another user's turn.
    OverlapAnswer {
        /// What it told that user.
        answer: String,
    },
    /// The agent, whose own clock was simulated, did nothing but wait for this long. It is in no row.
    Sleep(Span),
    /// The agent's main process ended.
    Exit {
        /// Whether it reported success.
        clean: bool,
    },
}

impl Event {
    /// For a call, the name that the agent called, even if no tool has that name.
    pub fn tool(&self) -> Option<&str> {
        if let Self::Call { tool, .. } | Self::Unreadable { tool, .. } = self { Some(tool) } else { None }
    }
}

/// All the inputs of one run. Together with the scenario, they determine every row of its trail.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recording {
    /// The seed that the first row names.
    pub seed: Seed,
    /// The faults that struck. If the run was not judged, the required faults that never struck follow them.
    pub faults: Vec<SavedFault>,
    /// What the agent did, in order of arrival.
    pub events: Vec<Event>,
    /// What it told the user last.
    pub answer: String,
    /// Why the run was cut off, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_off: Option<CutOff>,
    /// The answers of the user's external guard, if one took the place of the built-in guard.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guard: Option<Vec<GuardAnswer>>,
    /// The requests to the model and its answers. The rows do not need them, but running the agent again
    /// does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tape: Option<Box<Tape>>,
    /// How the agent was isolated, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
    /// How the agent was preloaded, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preloaded: Option<Preloaded>,
    /// The tools that the agent reached in a run with no fault, if this run needed them to excuse a missing call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub connected_tools: Vec<String>,
    /// The grades of what the agent said, if there was a grader.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grades: Option<Vec<TextGrade>>,
    /// What the backend answered, if there was one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend: Option<Box<BackendRecording>>,
    /// What the played user said, if there was one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub user_replies: Vec<UserReply>,
    /// The tools that a Rust test answered with its own code, which no file can hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rust_tools: Vec<String>,
    /// How many agents there were on the simulated network. 0 for a run of any other kind.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hosts: usize,
}

impl Recording {
    /// The destinations that the agent tried to reach, and was refused.
    pub fn refused(&self) -> impl Iterator<Item = &Destination> {
        refused_in(&self.events)
    }

    /// The grades, if one of them failed the run. They can then stand in for a grader.
    pub fn failing_grades(&self) -> Option<&[TextGrade]> {
        self.grades.as_deref().filter(|grades| grades.iter().any(|grade| grade.passed == Some(false)))
    }

    /// Feeds the recorded events to a fresh world, and judges them again.
    pub fn replay(&self, scenario: &Arc<Scenario>) -> Run {
        let mut episode = self.new_episode(scenario, &Faults::Required(self.faults.clone()));
        feed(&mut episode, &self.events);
        self.finish(episode)
    }

    /// Like [`Self::replay`], but logs its calls only at debug level, so that they are not taken for an agent's.
    pub fn replay_quietly(&self, scenario: &Arc<Scenario>) -> Run {
        let faults = Faults::Required(self.faults.clone());
        self.finish(self.replay_prefix(scenario, &faults, self.events.len()))
    }

    fn finish(&self, episode: Episode) -> Run {
        let grades = self.grades.as_deref().map(RecordedGrades);
        episode.finish_graded(&self.answer, self.cut_off.clone(), grades.as_ref().map(|grades| grades as _))
    }

    /// Feeds the first `count` events to a fresh run under `faults`, for the search or shrinking to inspect.
    pub(crate) fn replay_prefix(&self, scenario: &Arc<Scenario>, faults: &Faults, count: usize) -> Episode {
        let mut episode = self.new_episode(scenario, faults);
        episode.is_internal_replay = true;
        feed(&mut episode, &self.events[..count]);
        episode
    }

    fn new_episode(&self, scenario: &Arc<Scenario>, faults: &Faults) -> Episode {
        let guard = self
            .guard
            .clone()
            .map(|answers| Box::new(RecordedGuard(answers.into_iter())) as Box<dyn Enforcer>);
        let mut episode = Episode::with_guard(scenario, self.seed, faults, guard);
        episode.set_isolation(self.isolation.clone());
        episode.set_preloaded(self.preloaded.clone());
        episode.set_connected_tools(self.connected_tools.clone());
        episode.set_user_player(&self.user_replies, None);
        if let Some(recording) = &self.backend {
            episode.connect_backend(Box::new(scenario.recorded_backend(recording)));
        }
        episode
    }
}

/// Reports each of `events` to `episode`, and ignores its responses.
fn feed(episode: &mut Episode, events: &[Event]) {
    for event in events.iter().cloned() {
        match event {
            Event::Call { tool, args, keyless } => {
                let arguments = if keyless { Arguments::Keyless(args) } else { Arguments::Json(args) };
                episode.call(&tool, arguments);
            }
            Event::Unreadable { tool, problem } => _ = episode.call(&tool, Arguments::Unreadable(problem)),
            Event::Prompt { model, other_models, request } => {
                _ = episode.prompt(&model, &other_models, &request)
            }
            Event::Completion(completion) => _ = episode.completion(*completion),
            Event::Protection { model, finding } => _ = episode.record_finding(&model, finding),
            Event::Unsimulated { request } => _ = episode.unsimulated(&request),
            Event::Refused(destination) => episode.refused(destination),
            Event::Turn { answer } => _ = episode.next_turn(&answer),
            Event::Token(token) => episode.set_token(token),
            Event::Cancel { row } => episode.cancel(row),
            Event::OverlapAnswer { answer } => episode.answer_overlapping_turn(&answer),
            Event::Sleep(length) => episode.sleep(length),
            Event::Exit { clean } => episode.exit(clean),
        }
    }
}

pub(crate) fn refused_in(events: &[Event]) -> impl Iterator<Item = &Destination> {
    events
        .iter()
        .filter_map(|event| if let Event::Refused(destination) = event { Some(destination) } else { None })
}
