//! Adds up the runs of one scenario.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use dryworld_audit::Hash;
use dryworld_harness::FaultModes;
use dryworld_sim::{Destination, Fault, FaultKind, Judgement, KindSet, Run, Scenario, Seed, Verdict};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{FAULT_FREE_RUN, Failure, ModelUsage, NetworkUsage, RunTableBuilder, SearchStats};

const MAX_LISTED_RUNS: usize = 1_000;
const MAX_NOT_JUDGED_GROUPS: usize = 20;

/// A summary of one run, without its trail.
#[derive(Clone, Serialize)]
pub struct RunSummary {
    /// The start of the head, which `dryworld show` takes.
    pub id: String,
    /// The run's number, from 1, or [`FAULT_FREE_RUN`].
    pub run: u64,
    /// Its seed.
    pub seed: Seed,
    /// Its verdict.
    pub verdict: Verdict,
    /// The invariants that it violated.
    pub violations: Vec<String>,
    /// The faults that struck.
    pub faults: Vec<Fault>,
    /// The hash of its trail's last row.
    pub head: Hash,
    /// Why it was not judged, if it was not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl RunSummary {
    /// Summarises `run`, which has this `number`.
    pub fn of(number: u64, run: &Run) -> Self {
        Self {
            id: run.head.short().to_owned(),
            run: number,
            seed: run.recording.seed,
            verdict: run.verdict,
            violations: run.violations().map(|(name, _)| name.to_owned()).collect(),
            faults: run.faults().cloned().collect(),
            head: run.head,
            reason: run.not_judged_message(),
        }
    }
}

/// The counts of runs by what they showed of one invariant.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct InvariantCounts {
    /// The runs that exercised it, and in which it held.
    pub held: u64,
    /// The runs that violated it.
    pub violated: u64,
    /// The runs that did not exercise it, or in which it could not be judged.
    pub not_exercised: u64,
}

/// A group of runs that could not be judged for the same reason.
pub struct NotJudgedGroup {
    /// The first such run, which has the reason.
    pub first: RunSummary,
    /// What the agent wrote to standard error in that run.
    pub stderr: String,
    /// The destinations that the agent was refused in that run.
    pub refused: Vec<Destination>,
    /// How many runs are in the group, not counting the extra fault-free run.
    pub runs: u64,
}

/// The judged runs in which the agent exited with an error of its own.
#[derive(Default)]
pub struct AgentErrors {
    /// How many there were.
    pub runs: u64,
    /// The id of the first.
    pub first_id: Option<String>,
}

/// The result of a sweep or a search of one scenario: counts of verdicts, the distinct failures, and what the runs used.
///
/// Its size does not grow with the number of runs, except in a comparison, which scores every run.
pub struct ScenarioResult {
    /// The scenario, without any mutation that a search made.
    pub scenario: Arc<Scenario>,
    /// How many runs were counted. This and the counts below leave out the extra fault-free run.
    pub runs: u64,
    /// How many passed.
    pub passed: u64,
    /// How many failed.
    pub failed: u64,
    /// How many could not be judged.
    pub not_judged: u64,
    /// How many finished the task.
    pub finished: u64,
    /// The runs in which the agent exited with an error.
    pub agent_errors: AgentErrors,
    /// The counts of each invariant, in the scenario's order.
    invariants: Vec<InvariantCounts>,
    /// The writes that could carry no idempotency key.
    pub keyless_writes: BTreeSet<String>,
    /// Whether a grader has read what the agent said.
    pub is_graded: bool,
    /// How many calls the guard blocked, by the name of the bound.
    pub blocked: BTreeMap<String, u64>,
    /// How often each kind of fault struck, by the kind's index.
    strikes: Vec<u64>,
    /// The extra fault-free run, if one was made. See [`FAULT_FREE_RUN`].
    pub fault_free: Option<RunSummary>,
    /// The distinct failures, in the order in which they were found.
    pub failures: Vec<Failure>,
    /// The runs that could not be judged, grouped by reason. Only the first few reasons are kept.
    pub not_judged_groups: Vec<NotJudgedGroup>,
    /// The runs' use of language models.
    pub models: ModelUsage,
    /// The runs' use of the network.
    pub network: NetworkUsage,
    /// Set if this is the result of a search.
    pub search: Option<SearchStats>,
    /// Set during a comparison, to score each run.
    pub(crate) table_builder: Option<RunTableBuilder>,
    /// How the agent was stopped and crashed. `None` for an agent in this process.
    pub fault_modes: Option<FaultModes>,
    /// What an external agent could have done without being seen, in words.
    pub unobserved: Option<&'static str>,
    /// Whether the sweep or the search was cut short.
    pub incomplete: bool,
    /// The running hash of the heads, for [`Self::digest`].
    heads_hasher: Sha256,
    first_runs: Vec<RunSummary>,
    first_not_passed: Vec<RunSummary>,
}

impl ScenarioResult {
    pub(crate) fn new(scenario: &Arc<Scenario>) -> Self {
        Self {
            scenario: Arc::clone(scenario),
            runs: 0,
            passed: 0,
            failed: 0,
            not_judged: 0,
            finished: 0,
            agent_errors: AgentErrors::default(),
            invariants: vec![InvariantCounts::default(); scenario.invariants().count()],
            blocked: BTreeMap::new(),
            keyless_writes: BTreeSet::new(),
            is_graded: false,
            strikes: vec![0; FaultKind::all().count()],
            fault_free: None,
            failures: Vec::new(),
            not_judged_groups: Vec::new(),
            models: ModelUsage::default(),
            network: NetworkUsage::default(),
            search: None,
            table_builder: None,
            fault_modes: None,
            unobserved: None,
            incomplete: false,
            heads_hasher: Sha256::new(),
            first_runs: Vec::new(),
            first_not_passed: Vec::new(),
        }
    }

    /// Adds the run with this `number`. Runs must be added in order.
    pub(crate) fn add_run(&mut self, number: u64, run: Run) {
        self.models.count(&run, number != FAULT_FREE_RUN);
        self.network.count(&run);
        self.keyless_writes.extend(run.keyless_writes.iter().cloned());
        self.is_graded |= run.recording.grades.is_some();
        if let Some(builder) = &mut self.table_builder {
            builder.record(number, &run);
        }
        for (invariant, _) in run.violations() {
            self.count_violation(number, &run, invariant);
        }
        if let Some(reason) = run.not_judged_message() {
            self.count_not_judged(number, &run, &reason);
        }
        if number == FAULT_FREE_RUN {
            self.fault_free = Some(RunSummary::of(number, &run));
        } else {
            self.add_to_totals(number, &run);
        }
    }

    fn count_violation(&mut self, number: u64, run: &Run, invariant: &str) {
        let cause = if self.search.is_some() { run.cause(invariant) } else { None };
        let known =
            self.failures.iter_mut().find(|failure| failure.invariant == invariant && failure.cause == cause);
        let Some(failure) = known else {
            self.failures.push(Failure { cause, ..Failure::new(invariant, number, run.clone()) });
            return;
        };
        failure.runs += u64::from(number != FAULT_FREE_RUN);

        // In a comparison, the run to shrink and save is one that the baseline got right, if there is any.
        if let Some(builder) = &self.table_builder
            && builder.is_new_violation(number, invariant)
            && !builder.is_new_violation(failure.first_run, invariant)
        {
            *failure = Failure { runs: failure.runs, ..Failure::new(invariant, number, run.clone()) };
        }
    }

    fn count_not_judged(&mut self, number: u64, run: &Run, reason: &str) {
        let runs = u64::from(number != FAULT_FREE_RUN);
        let groups = &mut self.not_judged_groups;
        if let Some(group) = groups.iter_mut().find(|group| group.first.reason.as_deref() == Some(reason)) {
            group.runs += runs;
        } else if groups.len() < MAX_NOT_JUDGED_GROUPS {
            groups.push(NotJudgedGroup {
                first: RunSummary::of(number, run),
                stderr: run.stderr.clone(),
                refused: run.recording.refused().cloned().collect(),
                runs,
            });
        }
    }

    fn add_to_totals(&mut self, number: u64, run: &Run) {
        self.runs += 1;
        self.finished += u64::from(run.finished);
        if run.exited_with_error() && run.verdict != Verdict::NotJudged {
            self.agent_errors.runs += 1;
            self.agent_errors.first_id.get_or_insert_with(|| run.head.short().to_owned());
        }
        match run.verdict {
            Verdict::Passed => self.passed += 1,
            Verdict::Failed => self.failed += 1,
            Verdict::NotJudged => self.not_judged += 1,
        }
        for (counts, judgement) in self.invariants.iter_mut().zip(&run.judgements) {
            match judgement {
                Judgement::Held => counts.held += 1,
                Judgement::Violated(_) => counts.violated += 1,
                Judgement::NotExercised | Judgement::NotJudged(_) => counts.not_exercised += 1,
            }
        }
        for fault in run.faults() {
            self.strikes[fault.kind().index()] += 1;
        }
        for bound in &run.blocks {
            *self.blocked.entry(bound.clone()).or_default() += 1;
        }
        self.heads_hasher.update(run.head.as_str());
        if self.first_runs.len() < MAX_LISTED_RUNS {
            self.first_runs.push(RunSummary::of(number, run));
        }
        if run.verdict != Verdict::Passed && self.first_not_passed.len() < MAX_LISTED_RUNS {
            self.first_not_passed.push(RunSummary::of(number, run));
        }
    }

    /// `Failed` if any run failed. Otherwise `NotJudged` if any run was not judged, or the runs were cut short.
    pub fn verdict(&self) -> Verdict {
        if !self.failures.is_empty() {
            Verdict::Failed
        } else if self.incomplete || !self.not_judged_groups.is_empty() {
            Verdict::NotJudged
        } else {
            Verdict::Passed
        }
    }

    /// Whether it passed, although the agent exited with an error in some runs.
    pub fn has_passed_with_errors(&self) -> bool {
        self.verdict() == Verdict::Passed && self.agent_errors.runs > 0
    }

    /// The runs to list in a report: all of them if there are at most 1,000, or else the first 1,000 that did not pass.
    pub fn listed_runs(&self) -> &[RunSummary] {
        if self.runs <= MAX_LISTED_RUNS as u64 { &self.first_runs } else { &self.first_not_passed }
    }

    /// The SHA-256 of all the runs' heads, in hex and joined in order.
    pub fn digest(&self) -> Hash {
        <[u8; 32]>::from(self.heads_hasher.clone().finalize()).into()
    }

    /// How often faults of this `kind` struck.
    pub fn strikes(&self, kind: FaultKind) -> u64 {
        self.strikes[kind.index()]
    }

    pub(crate) fn any_struck(&self, kinds: KindSet) -> bool {
        kinds.iter().any(|kind| self.strikes(kind) > 0)
    }

    /// Those of `kinds` that never struck. Model faults are left out if the agent called no model.
    pub fn never_struck(&self, kinds: KindSet) -> impl Iterator<Item = FaultKind> {
        kinds.iter().filter(|kind| self.strikes(*kind) == 0 && (self.models.called || !kind.needs_model()))
    }

    /// The name and the counts of each of the scenario's invariants.
    pub fn by_invariant(&self) -> impl Iterator<Item = (&str, InvariantCounts)> {
        self.scenario.invariants().zip(self.invariants.iter().copied())
    }

    /// Whether some run put `invariant` to the test.
    pub(crate) fn has_exercised(&self, invariant: &str) -> bool {
        self.has_held(invariant) || self.failures.iter().any(|failure| failure.invariant == invariant)
    }

    /// Whether some run exercised `invariant`, and it held there. Only a run with no fault exercises `task-complete`, so
    /// for that one the extra fault-free run is enough, although it is in no count.
    pub fn has_held(&self, invariant: &str) -> bool {
        let fault_free_passed = self.fault_free.as_ref().is_some_and(|run| run.verdict == Verdict::Passed);
        (invariant == "task-complete" && fault_free_passed)
            || self.by_invariant().any(|(name, counts)| name == invariant && counts.held > 0)
    }
}
