//! Adds up, for the page, the stored runs of one scenario in one command.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_runner::store::{RunRow, StoredSweep, SweepStatus, VerifiedRun};
use dryworld_sim::trail::action;
use dryworld_sim::{FaultKind, Judgement, Run, Scenario, Verdict};
use serde::Serialize;

use super::steps::{MAX_TEXT_CHARS, truncated};

const MAX_NOT_JUDGED_REASONS: usize = 20;

/// What tells one [`RunGroup`] from another.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
pub(super) struct GroupKey {
    scenario: String,
    agent: String,
    /// When the command started.
    started: String,
    /// Whether the scenario had a plan.
    guarded: bool,
}

impl GroupKey {
    pub(super) fn of(sweep: &StoredSweep) -> Self {
        Self {
            scenario: sweep.name.clone(),
            agent: sweep.agent.clone(),
            started: sweep.started.clone(),
            guarded: sweep.scenario.as_ref().is_some_and(|scenario| scenario.plan().is_some()),
        }
    }
}

/// The totals of one scenario's runs in one command. A search stores a sweep for each mutation of the world, and those
/// all form one group.
#[derive(Default, Serialize)]
pub(super) struct RunGroup {
    #[serde(flatten)]
    key: GroupKey,
    /// If the agent was isolated, the real destinations that were passed through.
    isolated: Option<Vec<String>>,
    /// How many runs had each verdict.
    verdicts: BTreeMap<String, u64>,
    /// How many runs were replayed for the page. Only those can show that an invariant held.
    #[serde(rename = "examined")]
    pub(super) replayed: u64,
    /// Of the replayed runs, how many met every intent.
    finished: u64,
    /// Of the replayed runs, in how many the agent exited with an error.
    errored: u64,
    /// How many calls of the replayed runs the guard blocked.
    blocked: usize,
    /// By invariant, in how many replayed runs it held.
    held: BTreeMap<String, u64>,
    /// By invariant, the runs that violated it.
    violated: BTreeMap<String, Finding>,
    /// By reason, the runs that were not judged.
    #[serde(rename = "doubts")]
    not_judged: BTreeMap<String, Finding>,
    /// By kind of fault, the tools that it could strike.
    #[serde(rename = "places")]
    fault_targets: BTreeMap<&'static str, BTreeSet<String>>,
    /// Whether any listed run called a model.
    has_model: bool,
}

/// The runs that violated one invariant, or that were not judged for one reason.
#[derive(Default, Serialize)]
struct Finding {
    runs: u64,
    /// The position among the listed runs of the simplest one that shows it.
    shown_by: Option<usize>,
    #[serde(skip)]
    shown_by_complexity: Complexity,
}

/// Orders runs as examples of a finding: the fewest faults first, and among equals a shrunk copy.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) struct Complexity {
    pub(super) faults: usize,
    /// False for the shrunk copy of a failure, which is in no count.
    pub(super) is_original: bool,
}

impl Finding {
    fn offer_example(&mut self, position: usize, complexity: Complexity) {
        if self.shown_by.is_none() || complexity < self.shown_by_complexity {
            self.shown_by = Some(position);
            self.shown_by_complexity = complexity;
        }
    }
}

impl RunGroup {
    pub(super) fn new(key: GroupKey) -> Self {
        Self { key, ..Self::default() }
    }

    /// Adds what the scenario of one of the group's sweeps could test. This must come before any run is added.
    pub(super) fn add_scenario(&mut self, scenario: &Scenario) {
        self.held.extend(scenario.invariants().map(|name| (name.to_owned(), 0)));
        for kind in FaultKind::all() {
            let tools = kind.likely_targets(scenario).into_iter().map(str::to_owned);
            self.fault_targets.entry(kind.name()).or_default().extend(tools);
        }
    }

    /// Counts a run's verdict and violations. Every run is counted, whether or not the page lists it.
    pub(super) fn count(&mut self, run: &RunRow) {
        *self.verdicts.entry(run.verdict.clone()).or_default() += 1;
        for invariant in run.violations.split_terminator(',') {
            self.violated.entry(invariant.to_owned()).or_default().runs += 1;
        }
    }

    /// Adds what only a run's details can tell, for the run at `position` among those listed.
    pub(super) fn add_listed(&mut self, run: &VerifiedRun, position: usize, complexity: Complexity) {
        for (invariant, _) in &run.findings.violations {
            self.violated.entry(invariant.clone()).or_default().offer_example(position, complexity);
        }
        if let Some(reason) = &run.findings.not_judged_reason {
            let reason = truncated(reason, MAX_TEXT_CHARS);
            if self.not_judged.len() < MAX_NOT_JUDGED_REASONS || self.not_judged.contains_key(&reason) {
                let finding = self.not_judged.entry(reason).or_default();
                finding.runs += 1;
                finding.offer_example(position, complexity);
            }
        }
        // Searching the text is much quicker than parsing the rows of every listed run.
        self.has_model |= run.trail.contains(&format!(r#""action":"{}""#, action::MODEL_CALL));
        if let Some(replayed) = &run.replayed
            && complexity.is_original
        {
            self.add_replayed(replayed);
        }
    }

    fn add_replayed(&mut self, run: &Run) {
        self.replayed += 1;
        self.isolated = run.recording.isolation.as_ref().map(|isolation| isolation.allowed.clone());
        self.finished += u64::from(run.finished);
        self.errored += u64::from(run.exited_with_error());
        self.blocked += run.blocks.len();
        for (invariant, judgement) in run.scenario.invariants().zip(&run.judgements) {
            if let (Judgement::Held, Some(held)) = (judgement, self.held.get_mut(invariant)) {
                *held += 1;
            }
        }
    }

    pub(super) fn total_runs(&self) -> u64 {
        self.verdicts.values().sum()
    }

    /// The positions of the runs that are the examples of its findings.
    pub(super) fn examples(&self) -> impl Iterator<Item = usize> {
        self.violated.values().chain(self.not_judged.values()).filter_map(|finding| finding.shown_by)
    }

    pub(super) fn status(&self) -> SweepStatus<'_> {
        let all_passed = self.verdicts.keys().all(|verdict| verdict == Verdict::Passed.as_str());
        SweepStatus { started: &self.key.started, agent: &self.key.agent, all_passed }
    }
}
