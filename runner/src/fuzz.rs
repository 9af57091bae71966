//! Drives a search of one scenario: runs the rounds that the search plans, counts the runs, and shrinks the failures.

use std::collections::HashMap;
use std::mem;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dryworld_audit::Hash;
use dryworld_harness::{HarnessError, Pool, ReplayHints, Runner};
use dryworld_input::Document;
use dryworld_sim::{
    Corpus, CutOff, Faults, KindSet, NotJudgedReason, PlannedRun, Run, RunReason, Scenario, Search,
    SearchOptions, Seed, Verdict,
};

use crate::error::RunError;
use crate::files::write_atomically;
use crate::observer::Observer;
use crate::results::{Failure, ScenarioResult, SearchEnd, SearchStats, UnguidedRates};
use crate::run_log::{RunLabel, logged_run};
use crate::shrinking;
use crate::store::{BATCH_RUNS, BATCH_WAIT, PassedRuns, Store, StoreError, SweepId, WriteOptions};

/// The settings of a search for failures: what it may try, and when it stops.
pub struct Fuzz {
    /// The seed of the search's own choices.
    pub seed: Seed,
    /// The kinds of fault to try.
    pub kinds: KindSet,
    /// The most runs to spend on a scenario, not counting those that confirm and shrink failures.
    pub max_runs: u64,
    /// The most real time to spend on a scenario before shrinking.
    pub max_time: Option<Duration>,
    /// Whether to stop at the first failure.
    pub fail_fast: bool,
    /// Whether to try mutations of the scenario's world, as well as faults.
    pub vary_world: bool,
    /// The folder of the corpus files, which a search starts from and adds to. With `None`, it does neither.
    pub corpus_folder: Option<PathBuf>,
    /// After this many runs of a scenario, one that passes is stored as only its head and its faults. Only a built-in
    /// agent's run can be rebuilt from those. With `None`, every run is stored whole.
    pub max_runs_kept_whole: Option<u64>,
}

impl Fuzz {
    /// Searches the scenario of `result`, and fills `result` in. After an error it holds the runs that had been stored.
    pub(crate) fn execute(
        &self,
        pool: &mut Pool,
        store: SearchStore<'_>,
        observer: &mut dyn Observer,
        result: &mut ScenarioResult,
    ) -> Result<(), RunError> {
        let scenario = Arc::clone(&result.scenario);
        result.incomplete = true;
        let corpus = self.read_corpus(&scenario)?;
        let options = SearchOptions { kinds: self.kinds, mutate_worlds: self.vary_world };
        let search = Search::new(&scenario, self.seed, options, corpus);
        result.search = Some(SearchStats::default());
        let mut state =
            FuzzLoop { settings: self, search, pool, store, observer, result, pending: Vec::new() };

        let ended = state.run_rounds();
        let end = *ended.as_ref().unwrap_or(&SearchEnd::Error);
        state.record_statistics(end);
        let corpus_written = self.write_corpus(&scenario, &state.search);
        let may_run = !matches!(end, SearchEnd::Error | SearchEnd::Money);
        let shrunk = state.shrink_failures(may_run);
        state.observer.progress_ended();
        ended.and(shrunk).and(corpus_written)
    }

    fn corpus_file(&self, scenario: &Scenario) -> Option<PathBuf> {
        Some(self.corpus_folder.as_ref()?.join(format!("{}.json", scenario.name())))
    }

    /// The corpus that earlier searches of `scenario` left, or an empty one.
    pub(crate) fn read_corpus(&self, scenario: &Scenario) -> Result<Corpus, RunError> {
        match self.corpus_file(scenario) {
            Some(file) if file.exists() => Document::open(&file)
                .and_then(|document| Corpus::read(&document))
                .map_err(RunError::BadCorpus),
            _ => Ok(Corpus::default()),
        }
    }

    fn write_corpus(&self, scenario: &Scenario, search: &Search) -> Result<(), RunError> {
        let Some(file) = self.corpus_file(scenario) else { return Ok(()) };
        write_atomically(&file, &search.corpus().to_text())
            .map_err(|error| RunError::CorpusNotWritten(file, error))
    }
}

/// A run that a search has made, with the plan that it was made from.
struct FinishedRun {
    plan: PlannedRun,
    run: Run,
}

/// The state of a search that is in progress.
struct FuzzLoop<'a, 'store> {
    settings: &'a Fuzz,
    search: Search,
    pool: &'a mut Pool,
    store: SearchStore<'store>,
    observer: &'a mut dyn Observer,
    result: &'a mut ScenarioResult,
    /// The runs that are not yet stored, and so not yet counted.
    pending: Vec<FinishedRun>,
}

impl FuzzLoop<'_, '_> {
    /// Runs round after round until the search ends, and counts every run that it made.
    fn run_rounds(&mut self) -> Result<SearchEnd, RunError> {
        let deadline = self.settings.max_time.map(|time| Instant::now() + time);
        self.observer.progress_started(&self.result.scenario, self.settings.max_runs);
        let mut last_flush = Instant::now();
        let ended = loop {
            match self.run_round(deadline) {
                Ok(None) => {}
                Ok(Some(end)) => break Ok(end),
                Err(error) => break Err(error.into()),
            }
            if self.pending.len() >= BATCH_RUNS || last_flush.elapsed() >= BATCH_WAIT {
                self.flush()?;
                last_flush = Instant::now();
            }
        };
        self.flush()?;
        ended
    }

    fn runs_made(&self) -> u64 {
        self.result.runs + self.pending.len() as u64
    }

    /// Makes the runs of the next round in parallel, and gives them to the search in order. Returns why the search is
    /// over, if it is.
    fn run_round(&mut self, deadline: Option<Instant>) -> Result<Option<SearchEnd>, HarnessError> {
        let runs_before = self.runs_made();
        let runs_left = self.settings.max_runs - runs_before;
        let mut round = self.search.next_round();
        round.truncate(runs_left.try_into().unwrap_or(usize::MAX));
        if round.is_empty() {
            return Ok(Some(if runs_left == 0 { SearchEnd::Runs } else { SearchEnd::NotJudged }));
        }

        let fail_fast = self.settings.fail_fast;
        let ends_search = |run: &Run| fail_fast && run.verdict == Verdict::Failed;
        // The first run, which has no fault, is made however short the time is.
        let deadline = if runs_before == 0 { None } else { deadline };
        // Gives `None` for a run that was not started, because the time was up.
        let make_run = |runner: &mut Runner, index: &usize| {
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return ControlFlow::Break(None);
            }
            match make_planned_run(runner, &round[*index], runs_before + *index as u64 + 1) {
                Ok(run) if !ends_search(&run) => ControlFlow::Continue(Some(Ok(run))),
                last => ControlFlow::Break(Some(last)),
            }
        };
        let indexes: Vec<usize> = (0..round.len()).collect();
        let outcomes = self.pool.map_until(&indexes, make_run);

        for (plan, outcome) in round.into_iter().zip(outcomes) {
            let Some(outcome) = outcome else { return Ok(Some(SearchEnd::Time)) };
            if self.runs_made() > 0 && is_over_budget(&outcome) {
                return Ok(Some(SearchEnd::Money));
            }
            let run = outcome?;
            self.search.learn(&plan, &run);
            let is_last = ends_search(&run);
            self.pending.push(FinishedRun { plan, run });
            self.observer.progress_advanced(1);
            if is_last {
                return Ok(Some(SearchEnd::Failure));
            }
        }
        Ok(None)
    }

    /// Stores the pending runs, and only then counts them.
    fn flush(&mut self) -> Result<(), StoreError> {
        let runs = mem::take(&mut self.pending);
        let left = |limit: u64| limit.saturating_sub(self.result.runs);
        self.store.add_runs(&runs, self.settings.max_runs_kept_whole.map_or(u64::MAX, left))?;
        for FinishedRun { plan, run } in runs {
            let stats = self.result.search.get_or_insert_default();
            for mutation in &plan.trial.world {
                *stats.worlds.entry(mutation.to_string()).or_default() += 1;
            }
            if plan.reason == RunReason::Unguided {
                stats.unguided.count(&run);
            }
            let number = self.result.runs + 1;
            self.observer.run_counted(number, &run, Some(&plan));
            let known_failures = self.result.failures.len();
            self.result.add_run(number, run);
            for new_failure in &mut self.result.failures[known_failures..] {
                new_failure.world.clone_from(&plan.trial.world);
            }
        }
        Ok(())
    }

    /// Copies the search's coverage into the result, and decides whether the search was cut short.
    fn record_statistics(&mut self, end: SearchEnd) {
        let singles = self.search.singles();
        // A search that ends before its first fault has tested nothing.
        let no_fault_struck = singles.total > 0 && self.search.coverage().all(|(.., count)| count == 0);
        let is_cut_short = match end {
            SearchEnd::Error | SearchEnd::Money => true,
            SearchEnd::Failure => false,
            SearchEnd::Runs | SearchEnd::Time | SearchEnd::NotJudged => no_fault_struck,
        };
        self.result.incomplete = is_cut_short || self.result.runs == 0;

        let stats = self.result.search.get_or_insert_default();
        stats.singles = singles;
        stats.paths = self.search.paths();
        stats.not_retried = self.search.saved_not_retried();
        stats.ended_by = end;
        for (tool, kind, count) in self.search.coverage() {
            stats.coverage.entry(tool.to_owned()).or_default().insert(kind, count);
        }
        if end == SearchEnd::Failure {
            // A failure rate from runs that stop at their first failure would be too high.
            stats.unguided = UnguidedRates::default();
        }
    }

    /// Confirms, shrinks and saves each failure, and merges those that shrink to the same cause. Without `may_run`, and
    /// after an error, failures are saved as they were found.
    fn shrink_failures(&mut self, may_run: bool) -> Result<(), RunError> {
        let mut distinct: Vec<Failure> = Vec::new();
        let mut outcome = Ok(());
        for mut failure in mem::take(&mut self.result.failures) {
            self.observer.shrinking_started(&self.result.scenario, &failure.invariant);
            if may_run && outcome.is_ok() {
                let faults = failure.run.struck();
                outcome = shrinking::confirm_and_shrink_faults(&mut failure, self.pool.runner(), &faults)
                    .map_err(RunError::from);
                failure.cause = failure.run.cause(&failure.invariant);
            }
            let duplicate = distinct
                .iter_mut()
                .find(|other| other.invariant == failure.invariant && other.cause == failure.cause);
            if let Some(earlier) = duplicate {
                earlier.runs += failure.runs;
                earlier.extra_runs += failure.extra_runs;
                continue;
            }
            if may_run && outcome.is_ok() && failure.unsteady.is_none() {
                outcome = shrinking::shrink_world(&mut failure, self.pool.runner(), &self.result.scenario)
                    .map_err(RunError::from);
            }
            if may_run && outcome.is_ok() {
                outcome =
                    shrinking::measure_recurrence(&mut failure, self.pool.runner()).map_err(RunError::from);
            }
            let saved = self.store.save_failure(&mut failure);
            outcome = outcome.and(saved);
            distinct.push(failure);
        }
        self.result.failures = distinct;
        outcome
    }
}

fn make_planned_run(runner: &mut Runner, plan: &PlannedRun, number: u64) -> Result<Run, HarnessError> {
    // An unguided run goes into the failure rates, so it must not share a model's answers with another run.
    let hints = ReplayHints { independent: plan.reason == RunReason::Unguided, ..ReplayHints::default() };
    logged_run(runner, RunLabel::Numbered(number), &plan.scenario, plan.seed, &plan.faults, hints)
}

/// Whether a cap on model spend prevented this run, or cut it off.
fn is_over_budget(outcome: &Result<Run, HarnessError>) -> bool {
    match outcome {
        Ok(run) => matches!(run.not_judged_reason, Some(NotJudgedReason::CutOff(CutOff::Spent(_)))),
        Err(error) => matches!(error, HarnessError::BudgetSpent(_)),
    }
}

/// The store, as one search writes to it. Each mutated world is a scenario of its own, and gets its own sweep there.
pub(crate) struct SearchStore<'a> {
    store: &'a mut Store,
    agent_label: &'a str,
    /// The sweeps begun so far, by the digest of their scenario.
    sweeps: HashMap<Hash, SweepId>,
}

impl<'a> SearchStore<'a> {
    pub(crate) fn new(store: &'a mut Store, agent_label: &'a str) -> Self {
        Self { store, agent_label, sweeps: HashMap::new() }
    }

    /// The sweep that holds the runs of `scenario`. It is begun on first use.
    fn sweep_for(&mut self, scenario: &Scenario) -> Result<SweepId, StoreError> {
        if let Some(sweep) = self.sweeps.get(&scenario.digest()) {
            return Ok(*sweep);
        }
        let sweep = self.store.begin_sweep(scenario, self.agent_label, &Faults::Optional(Vec::new()))?;
        self.sweeps.insert(scenario.digest(), sweep);
        Ok(sweep)
    }

    /// Stores `runs`. Of those after the first `kept_whole`, each that passed keeps only its head and its faults.
    fn add_runs(&mut self, runs: &[FinishedRun], kept_whole: u64) -> Result<(), StoreError> {
        let mut writes = Vec::new();
        for (position, FinishedRun { run, .. }) in (0..).zip(runs) {
            let passed = if position < kept_whole { PassedRuns::Whole } else { PassedRuns::HeadAndFaults };
            let sweep = self.sweep_for(&run.scenario)?;
            writes.push((WriteOptions { passed, ..WriteOptions::keeping_all(sweep) }, run));
        }
        self.store.add_runs_of_sweeps(writes.into_iter())
    }

    fn save_failure(&mut self, failure: &mut Failure) -> Result<(), RunError> {
        let sweep = self.sweep_for(&failure.run.scenario)?;
        shrinking::save(failure, self.store, sweep)
    }
}
