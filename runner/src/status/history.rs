//! Follows each failure through the commands that tested its scenario and agent.
//!
//! Two commands have found the same failure if it violates the same invariant, has the same cause, and needs the same
//! kinds of fault at the same tools.

use std::collections::{HashMap, HashSet};

use dryworld_sim::proof::passes_needed;
use serde::Serialize;

use super::failed_run::{Conditions, FailedRun};
use super::{ScenarioTest, Subject, proof};
use crate::results::{FailureSummary, ReplaySummary};
use crate::store::{Store, StoreError};

/// What has become of a failure.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureState {
    /// No command has proved a fix.
    Open,
    /// A command has proved a fix, and none has shown the failure since.
    Mended,
    /// It was mended, and a later command has shown it again.
    Back,
}

/// What one command showed of a failure. `test` is an index into [`super::Status::tests`].
#[derive(Clone, Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum FailureEvent {
    /// The failure showed.
    Failed {
        /// The test that showed it.
        test: usize,
        /// In how many of the counted runs.
        runs: u64,
    },
    /// A fix was proved.
    Mended {
        /// The test that proved it.
        test: usize,
        /// The proof, in words.
        finding: String,
        /// The keys of the stored runs that the proof rests on.
        #[serde(skip)]
        proof_runs: Vec<i64>,
    },
}

impl FailureEvent {
    fn test(&self) -> usize {
        let (Self::Failed { test, .. } | Self::Mended { test, .. }) = self;
        *test
    }

    /// The keys of the stored runs that prove a fix. Empty for any other event.
    pub fn proof_runs(&self) -> &[i64] {
        match self {
            Self::Failed { .. } => &[],
            Self::Mended { proof_runs, .. } => proof_runs,
        }
    }
}

/// One distinct failure of one scenario and agent, and what each command has shown of it.
pub struct FailureHistory {
    /// The failure as it was last found and shrunk.
    pub found: FailureSummary,
    /// The index of the test that found it then.
    pub found_in: usize,
    /// What happened in its smallest run, in a sentence.
    pub summary: String,
    /// What usually cures it.
    pub cure: String,
    /// The faults of its smallest run, in order.
    pub faults: Vec<String>,
    /// Whether it is open, mended or back.
    pub state: FailureState,
    /// Oldest first, and never empty.
    pub events: Vec<FailureEvent>,
    /// Whether later commands have tested its scenario and agent, and have neither shown it nor proved a fix.
    pub not_tried_again: bool,
    /// Whether only comparisons have shown it since it was last mended, and each of them allows it.
    pub is_allowed: bool,
    /// Its smallest run.
    pub(super) example: FailedRun,
    /// Whether only a replay has shown it, so that it has no repro file of its own.
    pub(super) is_from_replay: bool,
    /// The conditions of each run that showed it. A later run under one of these puts it to the test.
    pub(super) failed_under: HashSet<Conditions>,
    /// The heads of those runs, and of the repro files that led to them. A replay of one puts it to the test.
    pub(super) failed_heads: HashSet<String>,
}

impl FailureHistory {
    /// Whether it keeps the whole from passing.
    pub fn fails_the_whole(&self) -> bool {
        self.state != FailureState::Mended && !self.is_allowed
    }

    /// The key of its smallest run.
    pub fn run(&self) -> i64 {
        self.example.key
    }

    fn last_test(&self) -> Option<usize> {
        self.events.last().map(FailureEvent::test)
    }

    /// Whether `run` has this failure's cause, and met the faults that it needs.
    fn is_shown_by(&self, run: &FailedRun) -> bool {
        run.has_cause_of(&self.example, &self.found.invariant) && run.has_faults_of(&self.example)
    }

    fn record_failure(&mut self, step: &Step<'_>, runs: u64) {
        if let Some(FailureEvent::Failed { test, runs: total }) = self.events.last_mut()
            && *test == step.index
        {
            *total += runs;
            return;
        }
        if self.state == FailureState::Mended {
            self.state = FailureState::Back;
            self.is_allowed = true;
        }
        // A replay that passed before it failed shows that the failure has become flaky.
        if step.test.is_replay() && step.test.counts.passed > 0 {
            self.found.passes_needed = self.found.passes_needed.max(passes_needed(None));
        }
        self.is_allowed &= step.test.allows_failures;
        self.not_tried_again = false;
        self.events.push(FailureEvent::Failed { test: step.index, runs });
        for run in &step.failed_runs {
            if self.is_shown_by(run) {
                self.failed_under.insert(run.conditions.clone());
                self.failed_heads.insert(run.head.clone());
            }
        }
        for replay in &step.test.replays {
            if self.failed_heads.contains(&replay.head) {
                self.failed_heads.insert(replay.source_head.clone());
            }
        }
    }

    /// How many runs of `step` show it, or violate its invariant under the conditions of its smallest run or in a replay of it.
    fn repeats_in(&self, step: &Step<'_>) -> u64 {
        let is_its_replay = |run: &FailedRun| {
            let is_of_run = |replay: &ReplaySummary| replay.head == run.head;
            step.test
                .replays
                .iter()
                .any(|replay| is_of_run(replay) && self.failed_heads.contains(&replay.source_head))
        };
        let violating = step
            .failed_runs
            .iter()
            .filter(|run| !run.is_shrunk && run.causes.contains_key(&self.found.invariant));
        violating
            .filter(|run| {
                self.is_shown_by(run) || run.conditions == self.example.conditions || is_its_replay(run)
            })
            .count() as u64
    }
}

/// One test, as the histories of its subject go through it.
pub(super) struct Step<'a> {
    pub(super) index: usize,
    pub(super) test: &'a ScenarioTest,
    /// Empty if the subject has no other test, since then nothing is compared with them.
    pub(super) failed_runs: Vec<FailedRun>,
}

/// The history of every failure in `tests`, of which the newest come first.
pub(super) fn trace_failures(
    store: &Store,
    tests: &[ScenarioTest],
) -> Result<Vec<FailureHistory>, StoreError> {
    let mut oldest_first: HashMap<&Subject, Vec<usize>> = HashMap::new();
    for (index, test) in tests.iter().enumerate().rev() {
        oldest_first.entry(&test.subject).or_default().push(index);
    }
    let mut all = Vec::new();
    for latest in tests.iter().filter(|test| test.is_latest) {
        let indexes = &oldest_first[&latest.subject];
        let mut histories = Vec::new();
        for &index in indexes {
            let test = &tests[index];
            let failed_runs = if indexes.len() > 1 { FailedRun::all_of(store, test)? } else { Vec::new() };
            let step = Step { index, test, failed_runs };
            for failure in &test.summary.failures {
                add_failure(store, &mut histories, &step, failure)?;
            }
            for history in histories.iter_mut().filter(|history| history.last_test() != Some(index)) {
                retest(store, tests, history, &step)?;
            }
        }
        all.extend(histories);
    }
    Ok(all)
}

/// Adds a `failure` that the test of `step` has reported to its history, or starts one.
fn add_failure(
    store: &Store,
    histories: &mut Vec<FailureHistory>,
    step: &Step<'_>,
    failure: &FailureSummary,
) -> Result<(), StoreError> {
    let test = step.test;
    let Some(row) = test.row_with_head(&failure.head) else { return Ok(()) };
    let Some(run) = test.examine(store, row)? else { return Ok(()) };
    let example = FailedRun::of(test, row, &run);

    let is_alike =
        |known: &FailureHistory| known.found.invariant == failure.invariant && known.is_shown_by(&example);
    let is_same = |known: &FailureHistory| is_alike(known) && known.example.has_faults_of(&example);
    if test.is_replay() {
        // A replay shrinks nothing, so its run may have more faults than the failure needs.
        if let Some(known) =
            histories.iter().position(is_same).or_else(|| histories.iter().position(is_alike))
        {
            histories[known].record_failure(step, failure.runs);
            return Ok(());
        }
    }

    let violation = run.findings.violations.iter().find(|(invariant, _)| *invariant == failure.invariant);
    let mut history = FailureHistory {
        found: failure.clone(),
        found_in: step.index,
        summary: violation.map(|(_, violation)| violation.summary.clone()).unwrap_or_default(),
        cure: violation.map(|(_, violation)| violation.cure.clone()).unwrap_or_default(),
        faults: run.faults(),
        state: FailureState::Open,
        events: Vec::new(),
        not_tried_again: false,
        is_allowed: true,
        example: example.clone(),
        is_from_replay: test.is_replay(),
        failed_under: HashSet::new(),
        failed_heads: HashSet::new(),
    };
    // Only the runs of this test can now prove a fix: the scenario or the agent may have changed since the earlier ones.
    if let Some(known) = histories.iter().position(|known| is_same(known) && known.found_in != step.index) {
        let earlier = histories.remove(known);
        history.state = earlier.state;
        history.events = earlier.events;
        history.is_allowed = earlier.is_allowed;
    }
    history.record_failure(step, failure.runs);
    histories.push(history);
    Ok(())
}

/// Updates a `history` whose failure the test of `step` has not reported.
fn retest(
    store: &Store,
    tests: &[ScenarioTest],
    history: &mut FailureHistory,
    step: &Step<'_>,
) -> Result<(), StoreError> {
    // A sweep reports one failure for each invariant, so it may have met this one and reported another.
    let repeats = history.repeats_in(step);
    if repeats > 0 {
        history.record_failure(step, repeats);
    } else if history.state != FailureState::Mended {
        let proof = proof::find(store, history, &tests[history.found_in], step)?;
        history.not_tried_again = proof.is_none();
        if let Some(mended) = proof {
            history.state = FailureState::Mended;
            history.events.push(mended);
        }
    }
    Ok(())
}
