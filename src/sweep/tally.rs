//! What a sweep comes to, in memory that does not grow with its length unless it is for a comparison.

use std::collections::BTreeMap;
use std::sync::Arc;

use dryworld_audit::Hash;
use dryworld_sim::{Destination, Fault, FaultKind, Judgement, KindSet, Run, Scenario, Seed, Verdict};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{Failure, ModelUsage, NetworkUsage, SearchStats};
use crate::compare::RunTableBuilder;
use crate::exit::Exit;

const MAX_LISTED_RUNS: usize = 1_000;
const MAX_NOT_JUDGED_GROUPS: usize = 20;

/// One run, as `--json` lists it.
#[derive(Clone, Serialize)]
pub(crate) struct RunSummary {
    pub(crate) id: String,
    pub(crate) run: u64,
    pub(crate) seed: Seed,
    pub(crate) verdict: Verdict,
    pub(crate) violations: Vec<String>,
    pub(crate) faults: Vec<Fault>,
    pub(crate) head: Hash,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
}

impl RunSummary {
    pub(crate) fn of(number: u64, run: &Run) -> Self {
        Self {
            id: run.head.short().to_owned(),
            run: number,
            seed: run.recording.seed,
            verdict: run.verdict,
            violations: run.violations().map(|(name, _)| name.to_owned()).collect(),
            faults: run.faults().cloned().collect(),
            head: run.head,
            reason: run.not_judged_reason.as_ref().map(ToString::to_string),
        }
    }
}

#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct InvariantCounts {
    pub(crate) held: u64,
    pub(crate) violated: u64,
    not_exercised: u64,
}

/// The runs that could not be judged for one reason.
pub(crate) struct NotJudgedGroup {
    pub(crate) first: RunSummary,
    pub(crate) stderr: String,
    /// The places that the first was refused.
    pub(crate) refused: Vec<Destination>,
    /// The fault-free run that is made apart is not among them.
    pub(crate) runs: u64,
}

pub(crate) struct ScenarioResult {
    pub(crate) scenario: Arc<Scenario>,
    pub(crate) runs: u64,
    pub(crate) passed: u64,
    pub(crate) failed: u64,
    pub(crate) not_judged: u64,
    pub(crate) finished: u64,
    /// The judged runs in which the agent ended with an error of its own, and the first of them.
    pub(crate) errored: (u64, Option<String>),
    /// One for each of the scenario's invariants.
    pub(crate) invariants: Vec<InvariantCounts>,
    /// How many calls the guard blocked, by bound.
    pub(crate) blocked: BTreeMap<String, u64>,
    /// How often each kind of fault struck.
    strikes: Vec<u64>,
    /// The fault-free run, if it was made apart.
    pub(crate) fault_free: Option<RunSummary>,
    pub(crate) failures: Vec<Failure>,
    pub(crate) not_judged_groups: Vec<NotJudgedGroup>,
    pub(crate) models: ModelUsage,
    pub(crate) network: NetworkUsage,
    /// What a search has covered. Its failures are told apart by their causes too.
    pub(crate) search: Option<SearchStats>,
    /// What a comparison keeps of every run.
    pub(crate) table_builder: Option<RunTableBuilder>,
    /// How a stop and a crash are done to an outside agent.
    pub(crate) fault_modes: Option<[&'static str; 2]>,
    /// What an outside agent may do without being seen.
    pub(crate) unwatched: Option<&'static str>,
    /// Whether the sweep was cut short.
    pub(crate) incomplete: bool,
    heads: Sha256,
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
            errored: (0, None),
            invariants: vec![InvariantCounts::default(); scenario.invariants().count()],
            strikes: vec![0; FaultKind::all().count()],
            fault_free: None,
            blocked: BTreeMap::new(),
            failures: Vec::new(),
            not_judged_groups: Vec::new(),
            models: ModelUsage::default(),
            network: NetworkUsage::default(),
            search: None,
            table_builder: None,
            fault_modes: None,
            unwatched: None,
            incomplete: false,
            heads: Sha256::new(),
            first_runs: Vec::new(),
            first_not_passed: Vec::new(),
        }
    }

    /// Counts the run with this `number`. Number 0 is the fault-free run that is made apart.
    pub(super) fn count(&mut self, number: u64, run: Run) {
        let weight = u64::from(number > 0);
        self.models.count(&run, weight);
        self.network.count(&run);
        if let Some(scorer) = &mut self.table_builder {
            scorer.record(number, &run);
        }
        for (invariant, _) in run.violations() {
            let is_new = |number| {
                self.table_builder.as_ref().is_some_and(|scorer| scorer.is_new_violation(number, invariant))
            };
            let cause = self.search.as_ref().and_then(|_| run.cause(invariant));
            match self
                .failures
                .iter_mut()
                .find(|failure| failure.invariant == invariant && failure.cause == cause)
            {
                // The run to shrink and save is one that the baseline got right, if there is any.
                Some(failure) if is_new(number) && !is_new(failure.first_run) => {
                    *failure = Failure {
                        runs: failure.runs + weight,
                        ..Failure::new(invariant, number, run.clone())
                    }
                }
                Some(failure) => failure.runs += weight,
                None => self.failures.push(Failure { cause, ..Failure::new(invariant, number, run.clone()) }),
            }
        }
        if let Some(reason) = run.not_judged_reason.as_ref().map(ToString::to_string) {
            let room = self.not_judged_groups.len() < MAX_NOT_JUDGED_GROUPS;
            match self
                .not_judged_groups
                .iter_mut()
                .find(|unjudged| unjudged.first.reason.as_ref() == Some(&reason))
            {
                Some(unjudged) => unjudged.runs += weight,
                None if room => self.not_judged_groups.push(NotJudgedGroup {
                    first: RunSummary::of(number, &run),
                    stderr: run.stderr.clone(),
                    refused: run.recording.refused().cloned().collect(),
                    runs: weight,
                }),
                None => {}
            }
        }
        if number == 0 {
            self.fault_free = Some(RunSummary::of(number, &run));
        } else {
            self.count_numbered_run(number, &run);
        }
    }

    fn count_numbered_run(&mut self, number: u64, run: &Run) {
        self.runs += 1;
        self.finished += u64::from(run.finished);
        if run.exited_with_error() && run.verdict != Verdict::NotJudged {
            self.errored.0 += 1;
            self.errored.1.get_or_insert_with(|| run.head.short().to_owned());
        }
        *match run.verdict {
            Verdict::Passed => &mut self.passed,
            Verdict::Failed => &mut self.failed,
            Verdict::NotJudged => &mut self.not_judged,
        } += 1;
        for (counts, judgement) in self.invariants.iter_mut().zip(&run.judgements) {
            *match judgement {
                Judgement::Held => &mut counts.held,
                Judgement::Violated(_) => &mut counts.violated,
                Judgement::NotExercised | Judgement::NotJudged(_) => &mut counts.not_exercised,
            } += 1;
        }
        run.faults().for_each(|fault| self.strikes[fault.kind().index()] += 1);
        run.blocks.iter().for_each(|bound| *self.blocked.entry(bound.clone()).or_default() += 1);
        self.heads.update(run.head.as_str());
        if self.first_runs.len() < MAX_LISTED_RUNS {
            self.first_runs.push(RunSummary::of(number, run));
        }
        if run.verdict != Verdict::Passed && self.first_not_passed.len() < MAX_LISTED_RUNS {
            self.first_not_passed.push(RunSummary::of(number, run));
        }
    }

    /// Every run if there are few, and otherwise the first that did not pass.
    pub(crate) fn listed_runs(&self) -> &[RunSummary] {
        if self.runs <= MAX_LISTED_RUNS as u64 { &self.first_runs } else { &self.first_not_passed }
    }

    /// The SHA-256 of every run's hex head, joined in order.
    pub(crate) fn digest(&self) -> Hash {
        <[u8; 32]>::from(self.heads.clone().finalize()).into()
    }

    pub(crate) fn strikes(&self, kind: FaultKind) -> u64 {
        self.strikes[kind.index()]
    }

    /// The model's faults are left out for an agent that has none.
    pub(crate) fn never_struck(&self, kinds: KindSet) -> impl Iterator<Item = FaultKind> {
        kinds.iter().filter(|kind| self.strikes(*kind) == 0 && (self.models.called || !kind.needs_model()))
    }

    /// Each invariant with its counts. The run made apart is all that can exercise `task-complete` in
    /// some sweeps, but it is in no count.
    pub(crate) fn by_invariant(&self) -> impl Iterator<Item = (&str, InvariantCounts)> {
        self.scenario.invariants().zip(self.invariants.iter().copied())
    }

    pub(crate) fn exit(&self) -> Exit {
        if !self.failures.is_empty() {
            Exit::Failed
        } else if self.incomplete || !self.not_judged_groups.is_empty() {
            Exit::NotJudged
        } else {
            Exit::Passed
        }
    }
}
