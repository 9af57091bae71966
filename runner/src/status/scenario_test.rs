//! Groups the store's sweeps and runs by command, scenario and agent.

use std::collections::{HashMap, HashSet};

use dryworld_sim::{Run, Verdict};

use crate::results::{ReplaySummary, ScenarioSummary};
use crate::store::{CommandEnding, CommandNote, RunRow, Store, StoreError, StoredSweep, VerifiedRun};
use crate::verdict::{passed_if, worse};

/// The most passing runs of one test that are examined.
const MAX_PASSED_EXAMINED: u64 = 50_000;
/// The most runs of one test that are examined for each other combination of a verdict and violated invariants.
const MAX_OTHERS_EXAMINED: u64 = 2_000;

/// What was tested. Results of different commands follow one another only if this is equal.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Subject {
    /// The scenario's name.
    pub scenario: String,
    /// The agent's name in the store, which is made from its command or its URL. So it is the same in `run`, `fuzz` and
    /// `replay`, and whether the agent was named on the command line or in the project file.
    pub agent: String,
    /// Whether a plan was in force. A pass behind the guard says nothing of the agent without it.
    pub guarded: bool,
}

/// How many stored runs have each verdict, without the shrunk copies of failures.
#[derive(Default)]
pub(super) struct RunCounts {
    pub(super) passed: u64,
    pub(super) failed: u64,
    pub(super) not_judged: u64,
    /// By invariant, how many runs violated it.
    pub(super) violated: HashMap<String, u64>,
}

/// One agent's runs of one scenario in one command. A search has a sweep for each mutation of the world, and a merged
/// sweep has one for each shard.
pub struct ScenarioTest {
    /// What was tested.
    pub subject: Subject,
    /// When its command started.
    pub started: String,
    /// Its sweeps, in the order in which they were begun.
    pub sweeps: Vec<StoredSweep>,
    /// Its figures and its failures.
    pub summary: ScenarioSummary,
    /// If the command stored no summary: how many runs could be judged again. Only those can show that an invariant held.
    pub recounted_runs: Option<u64>,
    /// Whether no later command has tested its subject.
    pub is_latest: bool,
    /// Whether it is no replay, and only replays have tested its subject since. Its coverage is then the current one.
    pub is_latest_sweep: bool,
    /// Whether it is part of a comparison, whose verdict counts in place of its own.
    pub is_compared: bool,
    /// Whether that comparison does not hold its failures against it.
    pub(super) allows_failures: bool,
    pub(super) replays: Vec<ReplaySummary>,
    /// Why its command is no pass, whatever its runs say.
    pub(super) notes: Vec<CommandNote>,
    pub(super) counts: RunCounts,
    /// The runs that may be examined, in the order in which they were stored.
    pub(super) runs: Vec<RunRow>,
}

impl ScenarioTest {
    fn new(subject: Subject, started: String) -> Self {
        Self {
            subject,
            started,
            sweeps: Vec::new(),
            summary: ScenarioSummary::default(),
            recounted_runs: None,
            is_latest: false,
            is_latest_sweep: false,
            is_compared: false,
            allows_failures: false,
            replays: Vec::new(),
            notes: Vec::new(),
            counts: RunCounts::default(),
            runs: Vec::new(),
        }
    }

    /// The worst verdict of its runs and of its command's notes. With no run, or if it was cut short, it is no pass.
    pub fn verdict(&self) -> Verdict {
        let RunCounts { passed, failed, not_judged, .. } = self.counts;
        let of_runs = if failed > 0 {
            Verdict::Failed
        } else {
            passed_if(passed > 0 && not_judged == 0 && !self.summary.incomplete)
        };
        self.notes.iter().map(CommandNote::verdict).fold(of_runs, worse)
    }

    /// Whether it did not pass, and only replays have followed it. They repeat its saved failures, but its other runs may
    /// still fail.
    pub(super) fn must_run_again(&self) -> bool {
        self.is_latest_sweep && !self.is_latest && !self.allows_failures && self.verdict() != Verdict::Passed
    }

    /// Whether `dryworld replay` made it.
    pub fn is_replay(&self) -> bool {
        !self.replays.is_empty()
    }

    /// The key of its run that has this `head`. A shrunk copy is preferred, and is stored last.
    pub fn run_with_head(&self, head: &str) -> Option<i64> {
        self.row_with_head(head).map(|run| run.key)
    }

    pub(super) fn row_with_head(&self, head: &str) -> Option<&RunRow> {
        self.runs.iter().rfind(|run| run.head == head)
    }

    pub(super) fn belongs_to(&self, ending: &CommandEnding) -> bool {
        self.started == ending.started && self.subject.agent == ending.agent
    }

    pub(super) fn sweep_of(&self, run: &RunRow) -> &StoredSweep {
        self.sweeps.iter().find(|sweep| sweep.key == run.sweep).expect("a test has the sweeps of its runs")
    }

    /// Reads one of its runs. `None` if the store has only the head, and this release cannot rebuild the run.
    pub(super) fn examine(&self, store: &Store, run: &RunRow) -> Result<Option<VerifiedRun>, StoreError> {
        store.verify_run(run, self.sweep_of(run))
    }

    /// Its run with no fault, which a sweep and a search both make first.
    pub(super) fn fault_free_run(&self, store: &Store) -> Result<Option<Run>, StoreError> {
        let Some(first) = self.runs.first() else { return Ok(None) };
        let run = self.examine(store, first)?.and_then(|run| run.replayed);
        Ok(run.filter(|run| run.faults().len() == 0))
    }

    pub(super) fn add_summary(&mut self, summary: ScenarioSummary) {
        if self.summary.digest.is_none() {
            self.summary = summary;
        } else {
            self.summary.add(summary);
        }
    }

    /// Whether its command stored a summary, and that accounts for every stored run and every violation.
    pub(super) fn summary_matches_runs(&self) -> bool {
        let Self { summary, counts, .. } = self;
        let extra = |verdict| summary.extra_runs.iter().filter(|extra| **extra == verdict).count() as u64;
        let has_failure = |name: &String| summary.failures.iter().any(|failure| failure.invariant == *name);
        summary.digest.is_some()
            && summary.passed + extra(Verdict::Passed) == counts.passed
            && summary.failed + extra(Verdict::Failed) == counts.failed
            && summary.not_judged + extra(Verdict::NotJudged) == counts.not_judged
            && counts.violated.keys().all(has_failure)
            && summary.failures.iter().all(|failure| self.row_with_head(&failure.head).is_some())
    }
}

impl RunCounts {
    fn count(&mut self, run: &RunRow) {
        if run.has_passed() {
            self.passed += 1;
        } else if run.verdict == Verdict::Failed.as_str() {
            self.failed += 1;
        } else {
            self.not_judged += 1;
        }
        for invariant in run.violations.split_terminator(',') {
            *self.violated.entry(invariant.to_owned()).or_default() += 1;
        }
    }
}

/// The tests of every command, newest first, with no summaries yet. With `started`, only those of that command.
pub(super) fn read_tests(store: &Store, started: Option<&str>) -> Result<Vec<ScenarioTest>, StoreError> {
    let mut tests: Vec<ScenarioTest> = Vec::new();
    let mut indexes = HashMap::new();
    let mut test_of_sweep = HashMap::new();
    for sweep in store.sweeps(started)? {
        let subject =
            Subject { scenario: sweep.name.clone(), agent: sweep.agent.clone(), guarded: sweep.has_plan };
        let index =
            *indexes.entry((subject, sweep.started.clone())).or_insert_with_key(|(subject, started)| {
                tests.push(ScenarioTest::new(subject.clone(), started.clone()));
                tests.len() - 1
            });
        test_of_sweep.insert(sweep.key, index);
        tests[index].sweeps.push(sweep);
    }

    let mut runs_alike: HashMap<(usize, String, String), u64> = HashMap::new();
    store.each_run(|run| {
        let Some(&index) = test_of_sweep.get(&run.sweep) else { return };
        if !run.is_shrunk {
            tests[index].counts.count(&run);
            let seen = runs_alike.entry((index, run.verdict.clone(), run.violations.clone())).or_default();
            *seen += 1;
            if *seen > if run.has_passed() { MAX_PASSED_EXAMINED } else { MAX_OTHERS_EXAMINED } {
                return;
            }
        }
        tests[index].runs.push(run);
    })?;
    Ok(tests)
}

/// Marks the latest test of each subject, and its latest that is no replay. The newest of `tests` must come first.
pub(super) fn mark_latest(tests: &mut [ScenarioTest]) {
    let mut tested = HashSet::new();
    let mut swept = HashSet::new();
    for test in tests {
        test.is_latest = tested.insert(test.subject.clone());
        test.is_latest_sweep = !test.is_replay() && swept.insert(test.subject.clone());
    }
}
