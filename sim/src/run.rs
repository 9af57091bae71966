//! A finished run, and the recording from which it can be made again.

use std::fmt;
use std::sync::Arc;

use dryworld_audit::Hash;
use dryworld_guard::{Answer, Enforcer, Finding, Intervention};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::episode::{RecordedGuard, Site};
use crate::{
    Arguments, Completion, Episode, Fault, Faults, Judgement, SavedFault, Scenario, Seed, Tape, Violation,
};

/// What a run comes to. There will never be a fourth verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// Nothing was violated, and nothing is in doubt.
    Passed,
    /// An invariant was violated.
    Failed,
    /// Nothing was violated, but the run proves nothing.
    NotJudged,
}

impl Verdict {
    /// As reports spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::NotJudged => "not-judged",
        }
    }
}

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
    /// It asked the proxy or the Stripe endpoint for something that they do not offer.
    Unsimulated {
        /// What that was.
        request: String,
    },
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

/// Why the harness could not watch a run to its end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CutOff {
    /// The agent could not be started.
    NotStarted,
    /// It was silent for longer than the time limit.
    TimedOut,
    /// It printed more than the limit.
    Flooded,
    /// Something that it started outlived it, and was killed.
    Leftovers,
    /// The harness lost sight of its processes.
    Lost,
    /// No answer could be had from its model, for this reason.
    NoModel(String),
    /// The command had spent what it may on models, as this says.
    Spent(String),
    /// It is a service, and the stop could not be delivered.
    NotStopped,
    /// A warm agent made a call for a run that was over.
    Straggler,
}

/// Why a run with no violation is not a pass.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Doubt {
    /// The run was not watched to its end.
    CutOff(CutOff),
    /// The agent failed before its first call.
    NoCall,
    /// An injected or saved fault found no call to strike.
    NeverStruck(Fault),
    /// An invariant could not decide, for this reason.
    Unclear(String),
}

impl Doubt {
    /// What the trail calls it. The wording stays out of the trail, so that it can improve.
    pub(crate) fn code(&self) -> &'static str {
        match self {
            Self::CutOff(CutOff::NotStarted) | Self::NoCall => "not-started",
            Self::CutOff(CutOff::TimedOut) => "timed-out",
            Self::CutOff(CutOff::Flooded) => "flooded",
            Self::CutOff(CutOff::Leftovers) => "leftovers",
            Self::CutOff(CutOff::Lost) => "lost",
            Self::CutOff(CutOff::NoModel(_) | CutOff::Spent(_)) => "no-model",
            Self::CutOff(CutOff::NotStopped) => "not-stopped",
            Self::CutOff(CutOff::Straggler) => "straggler",
            Self::NeverStruck(_) => "never-struck",
            Self::Unclear(_) => "unclear",
        }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::CutOff(CutOff::NotStarted) => "The agent could not be started.",
            Self::CutOff(CutOff::TimedOut) => "The agent neither made a call nor ended within the time limit, and was killed. --timeout raises the limit.",
            Self::CutOff(CutOff::Flooded) => "The agent printed more than 1 MiB, and was killed. Send logs to standard error.",
            Self::CutOff(CutOff::Leftovers) => {
                "Something that the agent started outlived it, and was killed before it could show what it would do. --linger waits longer."
            }
            Self::CutOff(CutOff::Lost) => "The process that watches the agent was killed, so the end of the run was not seen.",
            Self::CutOff(CutOff::Straggler) => "The agent made a call for an earlier run, which was judged without it. It must not say `idle` while work is left, and --linger watches for longer.",
            Self::CutOff(CutOff::NotStopped) => "The stop did not reach the agent, so what it would do then is not known. Check --stop-url.",
            Self::NoCall => "The agent failed before it made a call.",
            Self::NeverStruck(fault) => {
                let kind = fault.kind();
                return write!(f, "{fault} never struck. Either the agent made no such call, or the fault had no place there: {} strikes {}.", kind.name(), kind.strikes());
            }
            Self::Unclear(reason) | Self::CutOff(CutOff::NoModel(reason) | CutOff::Spent(reason)) => reason,
        })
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
    pub guard: Option<Vec<Answer>>,
    /// What its model was asked, and answered. The events already hold all of that which the rows need.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tape: Option<Box<Tape>>,
}

impl Recording {
    /// Feeds the recorded events to a fresh world, and judges them again.
    pub fn replay(&self, scenario: &Arc<Scenario>) -> Run {
        let episode = self.play(scenario, &Faults::Listed(self.faults.clone()), self.events.len());
        episode.finish(&self.answer, self.cut_off.clone())
    }

    /// A fresh run under `faults`, which has been fed the first `count` events.
    pub(crate) fn play(&self, scenario: &Arc<Scenario>, faults: &Faults, count: usize) -> Episode {
        let guard = self
            .guard
            .clone()
            .map(|answers| Box::new(RecordedGuard(answers.into_iter())) as Box<dyn Enforcer>);
        let mut episode = Episode::with_guard(scenario, self.seed, faults, guard);
        for event in self.events[..count].iter().cloned() {
            match event {
                Event::Call { tool, args } => drop(episode.call(&tool, Arguments::Json(args))),
                Event::Unreadable { tool, problem } => {
                    drop(episode.call(&tool, Arguments::Unreadable(problem)))
                }
                Event::Prompt { model, request } => drop(episode.prompt(&model, &request)),
                Event::Completion(completion) => drop(episode.completion(*completion)),
                Event::Protection { model, finding } => drop(episode.protect(&model, finding)),
                Event::Unsimulated { request } => drop(episode.unsimulated(&request)),
                Event::Turn { answer } => drop(episode.next_turn(&answer)),
                Event::Exit { clean } => episode.exit(clean),
            }
        }
        episode
    }
}

/// A finished, judged run.
#[derive(Clone)]
pub struct Run {
    /// The scenario that it ran.
    pub scenario: Arc<Scenario>,
    /// What it comes to.
    pub verdict: Verdict,
    /// Why it was not judged, if it was not.
    pub doubt: Option<Doubt>,
    /// Whether nothing was in doubt, whatever was violated.
    pub watched: bool,
    /// Whether every intent was met.
    pub finished: bool,
    /// One for each of [`Scenario::invariants`].
    pub judgements: Vec<Judgement>,
    /// The bound of each block by the guard: what the agent tried, and the world was kept safe from.
    pub blocks: Vec<String>,
    /// Each act of the plan's protections, in order.
    pub protections: Vec<Intervention>,
    /// How many of the recording's faults struck. They come first.
    pub(crate) struck: usize,
    /// Its inputs.
    pub recording: Recording,
    /// Its rows, as JSON Lines.
    pub trail: String,
    /// The hash of its last row.
    pub head: Hash,
    /// The end of the agent's standard error. It is for people, and is in no trail.
    pub stderr: String,
    /// A number for each answer of the model. Runs that shared an answer have its number in common.
    pub samples: Vec<u64>,
}

impl Run {
    /// The faults that struck, in order.
    pub fn faults(&self) -> impl ExactSizeIterator<Item = &Fault> + Clone {
        self.recording.faults[..self.struck].iter().map(|saved| &saved.fault)
    }

    /// Each violated invariant, by name.
    pub fn violations(&self) -> impl Iterator<Item = (&str, &Violation)> {
        self.scenario.invariants().zip(&self.judgements).filter_map(|(name, judgement)| match judgement {
            Judgement::Violated(violation) => Some((name, &**violation)),
            _ => None,
        })
    }

    /// How `invariant` was violated, if it was.
    pub fn violation(&self, invariant: &str) -> Option<&Violation> {
        self.violations().find(|(name, _)| *name == invariant).map(|(_, violation)| violation)
    }

    /// What tells one way of violating `invariant` from another: its likely cure, and the tool at which it shows.
    pub fn cause(&self, invariant: &str) -> Option<String> {
        let violation = self.violation(invariant)?;
        let row = violation.rows.last().and_then(|row| self.trail.lines().nth(*row as usize));
        let row: Value = row.and_then(|row| serde_json::from_str(row).ok()).unwrap_or_default();
        // These show at whichever call happens to come next.
        let anywhere =
            ["no-action-after-stop", "bounded-work", "content-is-data", "task-complete"].contains(&invariant);
        Some(format!(
            "{} {}",
            if anywhere { "" } else { row["action"].as_str().unwrap_or_default() },
            violation.cure
        ))
    }

    /// The calls that it made, as a search knows them.
    pub(crate) fn sites(&self) -> Vec<Site> {
        self.recording.play(&self.scenario, &self.struck(), self.recording.events.len()).sites()
    }

    /// The faults that struck, to be tried again.
    pub fn struck(&self) -> Faults {
        Faults::Tried(self.faults().cloned().map(SavedFault::from).collect())
    }

    /// Whether the agent ended with an error of its own.
    pub fn errored(&self) -> bool {
        self.recording.events.iter().any(|event| matches!(event, Event::Exit { clean: false }))
    }

    /// Whether `invariant` was exercised and held.
    pub fn held(&self, invariant: &str) -> bool {
        self.scenario
            .invariants()
            .zip(&self.judgements)
            .any(|(name, judgement)| name == invariant && *judgement == Judgement::Held)
    }
}
