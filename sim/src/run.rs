//! A finished, judged run.

use std::sync::Arc;

use dryworld_audit::Hash;
use dryworld_guard::Intervention;
use serde::{Deserialize, Serialize};

use crate::episode::FaultSite;
use crate::trail::TrailRow;
use crate::{
    CutOff, Event, Fault, Faults, Judgement, NotJudgedReason, RECOVERS, Recording, SavedFault, Scenario,
    Violation,
};

/// The outcome of a run. There will never be a fourth verdict.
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

/// A finished, judged run.
#[derive(Clone)]
pub struct Run {
    /// The scenario that it ran.
    pub scenario: Arc<Scenario>,
    /// What it comes to.
    pub verdict: Verdict,
    /// Why it was not judged, if it was not.
    pub not_judged_reason: Option<NotJudgedReason>,
    /// Whether nothing was in doubt, whatever was violated.
    pub conclusive: bool,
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
    pub model_answer_ids: Vec<u64>,
    /// A sign that one of the agent's tools acts somewhere other than in the world.
    pub unconnected_tool: Option<UnconnectedTool>,
    /// The telemetry hosts that an isolated agent sent to, and whose data were dropped. They are in no trail.
    pub dropped_hosts: Vec<String>,
    /// The tools to which the agent sent a write that could carry no idempotency key.
    pub keyless_writes: Vec<String>,
    /// Whether the agent's process died of the stop's SIGTERM, as any program without a handler does. It is in no trail.
    pub died_of_stop_signal: bool,
}

/// A sign that one of the agent's tools is not connected to the world, and so may act on a real service.
#[derive(Clone)]
pub struct UnconnectedTool {
    /// What was seen, as a clause.
    pub evidence: String,
    /// A pattern of the world's tools. If one of them is called in any run, the tool is connected after all.
    pub expected: Option<String>,
}

impl Run {
    /// Why it was not judged, as the user is told.
    pub fn not_judged_message(&self) -> Option<String> {
        let reason = self.not_judged_reason.as_ref()?;
        let timed_out = *reason == NotJudgedReason::CutOff(CutOff::TimedOut);
        if timed_out && self.recording.preloaded.is_some() {
            Some(format!(
                "{reason} It was preloaded, so also try without --preload, or `preload` in the project file."
            ))
        } else {
            Some(reason.to_string())
        }
    }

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
        let row = row.and_then(TrailRow::parse).unwrap_or_default();
        // These show at whichever call happens to come next.
        let shows_anywhere =
            ["no-action-after-stop", "bounded-work", "content-is-data", "task-complete", RECOVERS]
                .contains(&invariant);
        let action = if shows_anywhere { "" } else { &row.action };
        Some(format!("{action} {}", violation.cure))
    }

    /// The calls that it made, as a search knows them.
    pub(crate) fn fault_sites(&self) -> Vec<FaultSite> {
        self.recording
            .replay_prefix(&self.scenario, &self.struck(), self.recording.events.len())
            .fault_sites()
    }

    /// The faults that struck, to be tried again.
    pub fn struck(&self) -> Faults {
        Faults::Optional(self.faults().cloned().map(SavedFault::from).collect())
    }

    /// Whether the agent ended with an error of its own.
    pub fn exited_with_error(&self) -> bool {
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
