//! Reads the store's commands in order, and works out where things stand now: the latest result for each scenario and
//! agent, and whether each failure is open, mended or back.

mod comparisons;
mod coverage;
mod failed_run;
mod history;
mod proof;
mod recount;
mod scenario_test;

use std::collections::BTreeMap;

use dryworld_sim::Verdict;

use crate::store::{CommandEnding, PrunedRuns, Store, StoreError, Summary, SweepStatus, command_endings};
use crate::verdict::{worse, worst};

pub use comparisons::ComparisonStatus;
pub use history::{FailureEvent, FailureHistory, FailureState};
pub use scenario_test::{ScenarioTest, Subject};

/// What the store calls whoever made the calls of a `dryworld serve`.
pub const SERVED_AGENT: &str = "(served)";

/// Where things stand, by all that a store holds.
#[derive(Default)]
pub struct Status {
    /// Each scenario and agent in each command, the newest command first. Other types refer to them by index.
    pub tests: Vec<ScenarioTest>,
    /// Each distinct failure, with what has become of it.
    pub failures: Vec<FailureHistory>,
    /// The comparisons that no later one of the same releases has replaced, the newest first.
    pub comparisons: Vec<ComparisonStatus>,
    /// How each command ended for each of its agents, the newest first.
    pub endings: Vec<CommandEnding>,
    /// How each command was typed, by when it started. A command that was killed has no entry.
    pub command_lines: BTreeMap<String, String>,
}

impl Status {
    /// Reads every command in `store`, or only the last.
    pub fn read(store: &Store, only_last_command: bool) -> Result<Self, StoreError> {
        let mut commands = store.commands()?;
        let last_started = commands.last().filter(|_| only_last_command).map(|last| last.started.clone());
        let is_wanted = |started: &str| last_started.as_deref().is_none_or(|last| last == started);
        commands.retain(|command| is_wanted(&command.started));

        let mut tests = scenario_test::read_tests(store, last_started.as_deref())?;
        let mut command_lines = BTreeMap::new();
        let mut comparisons = BTreeMap::new();
        for stored in store.summaries()?.into_iter().filter(|stored| is_wanted(&stored.started)) {
            let test_of = |scenario: &str, guarded: bool| {
                let subject = Subject { scenario: scenario.to_owned(), agent: stored.agent.clone(), guarded };
                tests.iter().position(|test| test.started == stored.started && test.subject == subject)
            };
            match stored.summary {
                Summary::CommandLine(line) => {
                    command_lines.insert(stored.started, line);
                }
                Summary::Comparison(comparison) => {
                    comparisons.insert(stored.started, comparison);
                }
                Summary::Scenario(summary) => {
                    if let Some(index) = test_of(&summary.scenario, summary.guarded) {
                        tests[index].add_summary(*summary);
                    }
                }
                Summary::Replay(replay) => {
                    if let Some(index) = test_of(&replay.scenario, replay.guarded) {
                        tests[index].replays.push(replay);
                    }
                }
            }
        }
        scenario_test::mark_latest(&mut tests);

        let sweeps = tests.iter().map(|test| SweepStatus {
            started: &test.started,
            agent: &test.subject.agent,
            all_passed: test.counts.failed + test.counts.not_judged == 0,
        });
        let endings = command_endings(&commands, sweeps);
        for test in &mut tests {
            if let Some(ending) = endings.iter().find(|ending| test.belongs_to(ending)) {
                test.notes.clone_from(&ending.notes);
            }
            if !test.summary_matches_runs() {
                let is_stored_by_api = commands
                    .iter()
                    .any(|command| command.started == test.started && command.agent_args.is_empty())
                    && test.subject.agent != SERVED_AGENT;
                recount::recount(store, test, is_stored_by_api)?;
            }
        }
        comparisons::mark_tests(&comparisons, &mut tests);
        let failures = history::trace_failures(store, &tests)?;
        let comparisons = comparisons::newest(comparisons, &tests);
        Ok(Self { tests, failures, comparisons, endings, command_lines })
    }

    /// Whether `ending` still says where things stand: its command has the latest result for some scenario, or it ran none
    /// and is its agent's last command. A comparison's own verdict takes the place of its endings.
    pub fn is_current(&self, ending: &CommandEnding) -> bool {
        let mut tests = self.tests.iter().filter(|test| test.belongs_to(ending)).peekable();
        if tests.peek().is_some() {
            return tests.any(|test| test.is_latest && !test.is_compared);
        }
        !self.endings.iter().any(|other| other.agent == ending.agent && other.started > ending.started)
    }

    /// The verdict of `test`, or `Failed` while a failure of its scenario and agent is open or back. A replay that passed
    /// is `NotJudged` while the last sweep before it did not pass.
    pub fn standing(&self, test: &ScenarioTest) -> Verdict {
        let mut unmended = self.failures.iter().filter(|failure| failure.fails_the_whole());
        if unmended.any(|failure| self.tests[failure.found_in].subject == test.subject) {
            Verdict::Failed
        } else if self.tests.iter().any(|sweep| sweep.subject == test.subject && sweep.must_run_again()) {
            worse(test.verdict(), Verdict::NotJudged)
        } else {
            test.verdict()
        }
    }

    /// The worst of the latest results. It is `Failed` while any failure is open or back, unless only a comparison that
    /// allows that failure has shown it. `None` if nothing was run.
    pub fn verdict(&self) -> Option<Verdict> {
        let latest = self.tests.iter().filter(|test| test.is_latest && !test.is_compared);
        let current = self.endings.iter().filter(|ending| self.is_current(ending));
        let unmended = self.failures.iter().filter(|failure| failure.fails_the_whole());
        worst(
            latest
                .map(ScenarioTest::verdict)
                .chain(current.flat_map(|ending| &ending.notes).map(|note| note.verdict()))
                .chain(self.comparisons.iter().filter_map(|comparison| comparison.current_verdict))
                .chain(self.tests.iter().filter(|test| test.must_run_again()).map(|_| Verdict::NotJudged))
                .chain(unmended.map(|_| Verdict::Failed)),
        )
    }
}

/// Clears old passing runs as [`Store::prune`] does, and keeps those which show that a failure was mended. It also keeps
/// each latest sweep, or an older one that failed would take its place.
pub fn prune_runs(store: &mut Store, min_age_days: u32) -> Result<PrunedRuns, StoreError> {
    let status = Status::read(store, false)?;
    let events = status.failures.iter().flat_map(|failure| &failure.events);
    let mut kept: Vec<i64> = events.flat_map(FailureEvent::proof_runs).copied().collect();
    let latest_sweeps = status.tests.iter().filter(|test| test.is_latest_sweep);
    kept.extend(latest_sweeps.filter_map(|test| test.runs.first()).map(|run| run.key));
    store.prune(min_age_days, &kept)
}
