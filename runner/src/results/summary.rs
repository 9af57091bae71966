//! What the store keeps of a command's result, so that a later report has the figures that the command printed.

use std::collections::BTreeMap;

use dryworld_audit::Hash;
use dryworld_sim::{KindSet, Verdict, proof};
use serde::{Deserialize, Serialize};

use super::{Failure, InvariantCounts, ScenarioResult};
use crate::statistics::Estimate;

/// By tool, and then by each kind of fault that can strike that tool: how often it struck.
pub type FaultCoverage = BTreeMap<String, BTreeMap<String, u64>>;

/// The stored result of a sweep or a search of one scenario. Its counts are those of [`ScenarioResult`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ScenarioSummary {
    /// The scenario's name.
    pub scenario: String,
    /// The scenario's digest. `None` if the summary was not stored, but counted afterwards from the runs.
    pub digest: Option<Hash>,
    /// Whether the scenario had a plan.
    pub guarded: bool,
    /// How many runs passed.
    pub passed: u64,
    /// How many runs failed.
    pub failed: u64,
    /// How many runs could not be judged.
    pub not_judged: u64,
    /// How many runs finished the task.
    pub finished: u64,
    /// In how many judged runs the agent exited with an error.
    pub errored: u64,
    /// How many calls the guard blocked.
    pub blocked: u64,
    /// Whether the runs were cut short.
    pub incomplete: bool,
    /// The verdict of the extra fault-free run, which is in no count. A merged sweep has one from each shard.
    pub extra_runs: Vec<Verdict>,
    /// The counts of each invariant.
    pub invariants: BTreeMap<String, InvariantCounts>,
    /// The kinds of fault that could be drawn, and never struck.
    pub never_struck: Vec<String>,
    /// What a search covered. `None` for a sweep.
    pub search_coverage: Option<FaultCoverage>,
    /// The distinct failures.
    pub failures: Vec<FailureSummary>,
    /// The runs that were not judged, by reason.
    pub not_judged_reasons: Vec<NotJudgedSummary>,
}

/// The stored form of a [`Failure`].
#[derive(Clone, Serialize, Deserialize)]
pub struct FailureSummary {
    /// The invariant that was violated.
    pub invariant: String,
    /// How many of the counted runs showed it. With 0, only the extra fault-free run did.
    pub runs: u64,
    /// The head of the smallest run that shows it.
    pub head: String,
    /// Whether shrinking proved that every fault of that run is needed.
    pub minimal: bool,
    /// Whether a second run with the same faults did not fail in this way.
    pub unsteady: bool,
    /// The mutations of the world that it needs.
    pub world: Vec<String>,
    /// How many runs of a later sweep or search must pass under its faults, to show that it is mended.
    pub passes_needed: usize,
}

/// The runs that were not judged for one reason.
#[derive(Clone, Serialize, Deserialize)]
pub struct NotJudgedSummary {
    /// The reason, in words.
    pub reason: String,
    /// How many of the counted runs had it. With 0, only the extra fault-free run did.
    pub runs: u64,
    /// The head of the first such run.
    pub head: String,
}

impl ScenarioSummary {
    /// Summarises `result`, whose seeds could draw the `kinds` of fault.
    pub(crate) fn of(result: &ScenarioResult, kinds: KindSet) -> Self {
        let is_external_agent = result.fault_modes.is_some();
        let has_backend = result.scenario.has_backend();
        let never_struck =
            result.never_struck(kinds).filter(|kind| !(has_backend && kind.needs_simulated_records()));
        let not_judged_reasons = result.not_judged_groups.iter().map(|group| NotJudgedSummary {
            reason: group.first.reason.clone().unwrap_or_default(),
            runs: group.runs,
            head: group.first.head.to_string(),
        });
        let search_coverage = result.search.as_ref().map(|search| {
            let mut coverage = FaultCoverage::new();
            for (tool, kinds) in &search.coverage {
                let strikes = kinds.iter().map(|(kind, strikes)| ((*kind).to_owned(), *strikes));
                coverage.insert(tool.clone(), strikes.collect());
            }
            coverage
        });
        Self {
            scenario: result.scenario.name().to_owned(),
            digest: Some(result.scenario.digest()),
            guarded: result.scenario.plan().is_some(),
            passed: result.passed,
            failed: result.failed,
            not_judged: result.not_judged,
            finished: result.finished,
            errored: result.agent_errors.runs,
            blocked: result.blocked.values().sum(),
            incomplete: result.incomplete,
            extra_runs: result.fault_free.iter().map(|run| run.verdict).collect(),
            invariants: result.by_invariant().map(|(name, counts)| (name.to_owned(), counts)).collect(),
            never_struck: never_struck.map(|kind| kind.name().to_owned()).collect(),
            search_coverage,
            failures: result
                .failures
                .iter()
                .map(|found| FailureSummary::of(found, is_external_agent))
                .collect(),
            not_judged_reasons: not_judged_reasons.collect(),
        }
    }

    /// How many runs were counted.
    pub fn runs(&self) -> u64 {
        self.passed + self.failed + self.not_judged
    }

    /// The invariants that no run put to the test. The extra fault-free run is enough for `task-complete`.
    pub fn never_exercised(&self) -> impl Iterator<Item = &str> {
        let is_tested_apart = |name: &str| name == "task-complete" && !self.extra_runs.is_empty();
        let unexercised = self.invariants.iter().filter(|(_, counts)| counts.held + counts.violated == 0);
        unexercised.map(|(name, _)| name.as_str()).filter(move |name| !is_tested_apart(name))
    }

    /// Adds `other`, which is usually another shard of the same sweep.
    pub(crate) fn add(&mut self, other: Self) {
        self.passed += other.passed;
        self.failed += other.failed;
        self.not_judged += other.not_judged;
        self.finished += other.finished;
        self.errored += other.errored;
        self.blocked += other.blocked;
        self.incomplete |= other.incomplete;
        self.extra_runs.extend(other.extra_runs);
        self.never_struck.retain(|kind| other.never_struck.contains(kind));
        for (name, counts) in other.invariants {
            let total = self.invariants.entry(name).or_default();
            total.held += counts.held;
            total.violated += counts.violated;
            total.not_exercised += counts.not_exercised;
        }
        let is_same_sweep = self.digest == other.digest && self.search_coverage.is_none();
        for failure in other.failures {
            match self.failures.iter_mut().find(|known| is_same_sweep && known.invariant == failure.invariant)
            {
                Some(known) => known.runs += failure.runs,
                None => self.failures.push(failure),
            }
        }
        for group in other.not_judged_reasons {
            match self.not_judged_reasons.iter_mut().find(|known| known.reason == group.reason) {
                Some(known) => known.runs += group.runs,
                None => self.not_judged_reasons.push(group),
            }
        }
    }
}

impl FailureSummary {
    fn of(failure: &Failure, is_external_agent: bool) -> Self {
        // Its repeats had the model's recorded answers. A later sweep asks the model afresh, and may simply be lucky.
        let used_a_model = failure.run.recording.tape.as_ref().is_some_and(|tape| tape.exchange_count() > 0);
        let recurrence = failure.recurrence.filter(|_| !used_a_model);
        let always_recurs = match recurrence {
            Some(recurrence) => recurrence.failed == recurrence.runs,
            None => !is_external_agent,
        };
        let is_steady = always_recurs && failure.unsteady.is_none();
        Self {
            invariant: failure.invariant.clone(),
            runs: failure.runs,
            head: failure.run.head.to_string(),
            minimal: failure.minimal,
            unsteady: failure.unsteady.is_some(),
            world: failure.world.iter().map(ToString::to_string).collect(),
            passes_needed: if is_steady { 1 } else { proof::passes_needed(recurrence) },
        }
    }
}

/// The stored result of running an agent under the faults of one repro file or stored run.
#[derive(Serialize, Deserialize)]
pub(crate) struct ReplaySummary {
    /// The scenario's name.
    pub(crate) scenario: String,
    /// Whether the agent ran under a plan.
    pub(crate) guarded: bool,
    /// The head of the run that was replayed.
    pub(crate) source_head: String,
    /// The invariants whose fix it set out to prove.
    pub(crate) to_prove: Vec<String>,
    /// The worst verdict of its replays. The fields below are about the replay that had it.
    pub(crate) verdict: Verdict,
    pub(crate) finding: String,
    pub(crate) head: String,
    /// The invariants that were exercised, and held.
    pub(crate) held: Vec<String>,
}

/// The stored result of a comparison.
#[derive(Clone, Serialize, Deserialize)]
pub struct ComparisonSummary {
    /// The verdict of the whole command.
    pub verdict: Verdict,
    /// The name of the baseline, if there was one.
    pub baseline: Option<String>,
    /// All the releases, the most successful first.
    pub releases: Vec<ReleaseSummary>,
}

/// How one release did in a comparison.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReleaseSummary {
    /// Its name in the comparison.
    pub name: String,
    /// Its agent's name in the store.
    pub agent: String,
    /// `None` for the baseline, which is not judged.
    pub verdict: Option<Verdict>,
    /// The checks that gave that verdict.
    pub checks: Vec<CheckSummary>,
    /// The runs that finished the task and violated nothing.
    pub succeeded: RateSummary,
    /// The runs that finished the task.
    pub finished: RateSummary,
    /// The runs that violated an invariant.
    pub violated: RateSummary,
    /// The runs that violated a Critical invariant.
    pub critical: RateSummary,
    /// The runs that could not be judged.
    pub not_judged: RateSummary,
}

/// One check of a release in a comparison.
#[derive(Clone, Serialize, Deserialize)]
pub struct CheckSummary {
    /// Such as `critical` or `succeeded`.
    pub name: String,
    /// Whether the release passed it.
    pub verdict: Verdict,
    /// What it found, in words.
    pub finding: String,
}

/// A count of runs out of a total.
#[derive(Clone, Serialize, Deserialize)]
pub struct RateSummary {
    /// How many runs have the property.
    pub count: u64,
    /// How many runs were considered.
    pub total: u64,
    /// `count` over `total`, with its interval. `None` if `total` is 0.
    pub rate: Option<Estimate>,
}
