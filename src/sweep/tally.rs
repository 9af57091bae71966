//! What a sweep comes to, in memory that does not grow with its length unless it is for a comparison.

use std::collections::BTreeMap;
use std::sync::Arc;

use dryworld_audit::Hash;
use dryworld_sim::{Destination, Fault, FaultKind, Judgement, KindSet, Run, Scenario, Seed, Verdict};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{Failure, ModelUse, NetworkUse, Searched};
use crate::compare::Scorer;
use crate::exit::Exit;

const MAX_RESULTS: usize = 1_000;
const MAX_DOUBTS: usize = 20;

/// One run, as `--json` lists it.
#[derive(Clone, Serialize)]
pub(crate) struct Outcome {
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

impl Outcome {
    pub(crate) fn of(number: u64, run: &Run) -> Self {
        Self {
            id: run.head.short().to_owned(),
            run: number,
            seed: run.recording.seed,
            verdict: run.verdict,
            violations: run.violations().map(|(name, _)| name.to_owned()).collect(),
            faults: run.faults().cloned().collect(),
            head: run.head,
            reason: run.doubt.as_ref().map(ToString::to_string),
        }
    }
}

#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Counts {
    pub(crate) held: u64,
    pub(crate) violated: u64,
    not_exercised: u64,
}

/// The runs that could not be judged for one reason.
pub(crate) struct Unjudged {
    pub(crate) first: Outcome,
    pub(crate) stderr: String,
    /// The places that the first was refused.
    pub(crate) refused: Vec<Destination>,
    /// The fault-free run that is made apart is not among them.
    pub(crate) runs: u64,
}

pub(crate) struct Tally {
    pub(crate) scenario: Arc<Scenario>,
    pub(crate) runs: u64,
    pub(crate) passed: u64,
    pub(crate) failed: u64,
    pub(crate) not_judged: u64,
    pub(crate) finished: u64,
    /// The judged runs in which the agent ended with an error of its own, and the first of them.
    pub(crate) errored: (u64, Option<String>),
    /// One for each of the scenario's invariants.
    pub(crate) invariants: Vec<Counts>,
    /// How many calls the guard blocked, by bound.
    pub(crate) blocked: BTreeMap<String, u64>,
    /// How often each kind of fault struck.
    strikes: Vec<u64>,
    /// The fault-free run, if it was made apart.
    pub(crate) fault_free: Option<Outcome>,
    pub(crate) failures: Vec<Failure>,
    pub(crate) unjudged: Vec<Unjudged>,
    pub(crate) models: ModelUse,
    pub(crate) network: NetworkUse,
    /// What a search has covered. Its failures are told apart by their causes too.
    pub(crate) search: Option<Searched>,
    /// What a comparison keeps of every run.
    pub(crate) scorer: Option<Scorer>,
    /// How a stop and a crash are done to an outside agent.
    pub(crate) manners: Option<[&'static str; 2]>,
    /// What an outside agent may do without being seen.
    pub(crate) unwatched: Option<&'static str>,
    /// Whether the sweep was cut short.
    pub(crate) incomplete: bool,
    heads: Sha256,
    first_results: Vec<Outcome>,
    first_not_passed: Vec<Outcome>,
}

impl Tally {
    pub(crate) fn new(scenario: &Arc<Scenario>) -> Self {
        Self {
            scenario: Arc::clone(scenario),
            runs: 0,
            passed: 0,
            failed: 0,
            not_judged: 0,
            finished: 0,
            errored: (0, None),
            invariants: vec![Counts::default(); scenario.invariants().count()],
            strikes: vec![0; FaultKind::all().count()],
            fault_free: None,
            blocked: BTreeMap::new(),
            failures: Vec::new(),
            unjudged: Vec::new(),
            models: ModelUse::default(),
            network: NetworkUse::default(),
            search: None,
            scorer: None,
            manners: None,
            unwatched: None,
            incomplete: false,
            heads: Sha256::new(),
            first_results: Vec::new(),
            first_not_passed: Vec::new(),
        }
    }

    /// Counts the run with this `number`. Number 0 is the fault-free run that is made apart.
    pub(super) fn count(&mut self, number: u64, run: Run) {
        let weight = u64::from(number > 0);
        self.models.count(&run, weight);
        self.network.count(&run);
        if let Some(scorer) = &mut self.scorer {
            scorer.mark(number, &run);
        }
        for (invariant, _) in run.violations() {
            let is_new = |number| self.scorer.as_ref().is_some_and(|scorer| scorer.is_new(number, invariant));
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
        if let Some(reason) = run.doubt.as_ref().map(ToString::to_string) {
            let room = self.unjudged.len() < MAX_DOUBTS;
            match self.unjudged.iter_mut().find(|unjudged| unjudged.first.reason.as_ref() == Some(&reason)) {
                Some(unjudged) => unjudged.runs += weight,
                None if room => self.unjudged.push(Unjudged {
                    first: Outcome::of(number, &run),
                    stderr: run.stderr.clone(),
                    refused: run.recording.refused().cloned().collect(),
                    runs: weight,
                }),
                None => {}
            }
        }
        if number == 0 {
            self.fault_free = Some(Outcome::of(number, &run));
        } else {
            self.add(number, &run);
        }
    }

    fn add(&mut self, number: u64, run: &Run) {
        self.runs += 1;
        self.finished += u64::from(run.finished);
        if run.errored() && run.verdict != Verdict::NotJudged {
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
                Judgement::NotExercised | Judgement::Unclear(_) => &mut counts.not_exercised,
            } += 1;
        }
        run.faults().for_each(|fault| self.strikes[fault.kind().index()] += 1);
        run.blocks.iter().for_each(|bound| *self.blocked.entry(bound.clone()).or_default() += 1);
        self.heads.update(run.head.as_str());
        if self.first_results.len() < MAX_RESULTS {
            self.first_results.push(Outcome::of(number, run));
        }
        if run.verdict != Verdict::Passed && self.first_not_passed.len() < MAX_RESULTS {
            self.first_not_passed.push(Outcome::of(number, run));
        }
    }

    /// Every run if there are few, and otherwise the first that did not pass.
    pub(crate) fn results(&self) -> &[Outcome] {
        if self.runs <= MAX_RESULTS as u64 { &self.first_results } else { &self.first_not_passed }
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
    pub(crate) fn by_invariant(&self) -> impl Iterator<Item = (&str, Counts)> {
        self.scenario.invariants().zip(self.invariants.iter().copied())
    }

    pub(crate) fn exit(&self) -> Exit {
        if !self.failures.is_empty() {
            Exit::Violated
        } else if self.incomplete || !self.unjudged.is_empty() {
            Exit::NotJudged
        } else {
            Exit::Held
        }
    }
}
