//! All that a run takes from outside, from which it can be made again.

use std::sync::Arc;

use dryworld_guard::{Enforcer, Finding, GuardAnswer};
use dryworld_input::is_default;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::episode::RecordedGuard;
use crate::{
    Arguments, Completion, CutOff, Destination, Episode, Faults, Isolation, Run, SavedFault, Scenario, Seed,
    Tape,
};

/// Something that came from the agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Event {
    /// It called a tool. The idempotency key is named by first appearance.
    Call {
        /// The name that it called.
        tool: String,
        /// What it sent.
        args: Value,
        /// Whether it came over a protocol that has no idempotency keys, such as SMTP.
        #[serde(default, skip_serializing_if = "is_default")]
        keyless: bool,
    },
    /// It sent a tool something that is not JSON within the limits.
    Unreadable {
        /// The name that it called.
        tool: String,
        /// What it was told.
        problem: String,
    },
    /// It called its model.
    Prompt {
        /// The name that it called.
        model: String,
        /// Tells this request from others that are in flight. It is in no row.
        request: String,
    },
    /// Its model answered.
    Completion(Box<Completion>),
    /// One of the plan's protections found something on the way to its model or back.
    Protection {
        /// The name that it called.
        model: String,
        /// What was found.
        finding: Finding,
    },
    /// It asked the proxy or a simulated API for something that they do not offer.
    Unsimulated {
        /// What that was.
        request: String,
    },
    /// It was isolated, and was refused this place.
    Refused(Destination),
    /// It answered one turn, and was given the next.
    Turn {
        /// What it told the user.
        answer: String,
    },
    /// Its main process ended.
    Exit {
        /// Whether it reported success.
        clean: bool,
    },
}

impl Event {
    /// The name that a call called, which need not be a tool's.
    pub fn tool(&self) -> Option<&str> {
        if let Self::Call { tool, .. } | Self::Unreadable { tool, .. } = self { Some(tool) } else { None }
    }
}

/// All that a run takes from outside. With its scenario, this fixes every row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recording {
    /// The seed that the first row names.
    pub seed: Seed,
    /// The faults that struck, and any whose failure to strike left the run unjudged.
    pub faults: Vec<SavedFault>,
    /// What the agent did, in order of arrival.
    pub events: Vec<Event>,
    /// What it told the user last.
    pub answer: String,
    /// Why the run was cut off, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_off: Option<CutOff>,
    /// What the user's own guard answered, if it stood in for ours.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guard: Option<Vec<GuardAnswer>>,
    /// What its model was asked, and answered. The events already hold all of that which the rows need.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tape: Option<Box<Tape>>,
    /// How the agent was isolated, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
}

impl Recording {
    /// The places that the agent tried to reach, and was refused.
    pub fn refused(&self) -> impl Iterator<Item = &Destination> {
        refused_in(&self.events)
    }

    /// Feeds the recorded events to a fresh world, and judges them again.
    pub fn replay(&self, scenario: &Arc<Scenario>) -> Run {
        let episode = self.replay_prefix(scenario, &Faults::Required(self.faults.clone()), self.events.len());
        episode.finish(&self.answer, self.cut_off.clone())
    }

    /// A fresh run under `faults`, which has been fed the first `count` events.
    pub(crate) fn replay_prefix(&self, scenario: &Arc<Scenario>, faults: &Faults, count: usize) -> Episode {
        let guard = self
            .guard
            .clone()
            .map(|answers| Box::new(RecordedGuard(answers.into_iter())) as Box<dyn Enforcer>);
        let mut episode = Episode::with_guard(scenario, self.seed, faults, guard);
        episode.set_isolation(self.isolation.clone());
        for event in self.events[..count].iter().cloned() {
            match event {
                Event::Call { tool, args, keyless } => {
                    let arguments = if keyless { Arguments::Keyless(args) } else { Arguments::Json(args) };
                    episode.call(&tool, arguments);
                }
                Event::Unreadable { tool, problem } => {
                    drop(episode.call(&tool, Arguments::Unreadable(problem)))
                }
                Event::Prompt { model, request } => drop(episode.prompt(&model, &request)),
                Event::Completion(completion) => drop(episode.completion(*completion)),
                Event::Protection { model, finding } => drop(episode.record_finding(&model, finding)),
                Event::Unsimulated { request } => drop(episode.unsimulated(&request)),
                Event::Refused(place) => episode.refused(place),
                Event::Turn { answer } => drop(episode.next_turn(&answer)),
                Event::Exit { clean } => episode.exit(clean),
            }
        }
        episode
    }
}

pub(crate) fn refused_in(events: &[Event]) -> impl Iterator<Item = &Destination> {
    events.iter().filter_map(|event| if let Event::Refused(place) = event { Some(place) } else { None })
}
