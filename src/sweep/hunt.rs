//! A search of one scenario: its rounds run side by side, stored and counted, and its failures shrunk.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use dryworld_audit::Hash;
use dryworld_harness::{HarnessError, ReplayHints, Runner};
use dryworld_input::Document;
use dryworld_sim::{
    Corpus, CutOff, Faults, KindSet, NotJudgedReason, PlannedRun, Run, RunReason, Scenario, Search, Seed,
    SingleFaultProgress, Verdict,
};
use serde::Serialize;

use super::{BATCH_RUNS, BATCH_WAIT, Failure, Kit, ScenarioResult, UnguidedRates};
use crate::exit::CliError;
use crate::report::terminal;
use crate::store::{SweepId, WriteOptions};

/// How to search, and for how long.
pub(crate) struct Fuzz {
    pub(crate) seed: Seed,
    pub(crate) kinds: KindSet,
    pub(crate) max_runs: u64,
    pub(crate) max_time: Option<Duration>,
    pub(crate) fail_fast: bool,
    pub(crate) vary_world: bool,
    pub(crate) keep_corpus: bool,
}

/// What a search has covered.
#[derive(Default)]
pub(crate) struct SearchStats {
    pub(crate) singles: SingleFaultProgress,
    /// How many runs showed behaviour not seen before.
    pub(crate) paths: usize,
    /// For each tool, how often each kind that could strike it has.
    pub(crate) coverage: BTreeMap<String, BTreeMap<&'static str, u64>>,
    /// How many runs had each variation of the world.
    pub(crate) worlds: BTreeMap<String, u64>,
    pub(crate) unguided: UnguidedRates,
    /// How many of the corpus's failures no longer met their faults.
    pub(crate) not_retried: usize,
    pub(crate) ended_by: SearchEnd,
}

/// What ended a search.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum SearchEnd {
    Runs,
    Time,
    Money,
    Failure,
    /// The clean run was not judged, so there was nothing to go on from.
    NotJudged,
    #[default]
    Error,
}

/// Stores runs under their scenarios, of which a search has several.
#[derive(Default)]
struct SweepIds(HashMap<Hash, SweepId>);

impl SweepIds {
    fn of(&mut self, kit: &mut Kit, scenario: &Scenario) -> Result<SweepId, CliError> {
        let begun = self
            .0
            .get(&scenario.digest())
            .copied()
            .map_or_else(|| kit.store.begin_sweep(scenario, &kit.agent, &Faults::Optional(Vec::new())), Ok)?;
        Ok(*self.0.entry(scenario.digest()).or_insert(begun))
    }

    /// Counts each run only once it is safely stored.
    fn flush(
        &mut self,
        kit: &mut Kit,
        tally: &mut ScenarioResult,
        waiting: &mut Vec<(PlannedRun, Run)>,
    ) -> Result<(), CliError> {
        let made = std::mem::take(waiting);
        let batches: Vec<WriteOptions> = made
            .iter()
            .map(|(_, run)| self.of(kit, &run.scenario).map(WriteOptions::keeping_all))
            .collect::<Result<_, _>>()?;
        kit.store.add_runs_of_sweeps(batches.into_iter().zip(made.iter().map(|(_, run)| run)))?;
        for (attempt, run) in made {
            let (known, searched) = (tally.failures.len(), tally.search.get_or_insert_default());
            attempt
                .trial
                .world
                .iter()
                .for_each(|tweak| *searched.worlds.entry(tweak.to_string()).or_default() += 1);
            if attempt.reason == RunReason::Unguided {
                searched.unguided.count(&run);
            }
            kit.export.write_row(tally.runs + 1, &run, Some(&attempt));
            tally.count(tally.runs + 1, run);
            tally.failures[known..]
                .iter_mut()
                .for_each(|failure| failure.world = attempt.trial.world.clone());
        }
        Ok(())
    }
}

impl Fuzz {
    /// Refuses a corpus that cannot be read, before any run is paid for.
    pub(crate) fn check_corpus(&self, kit: &Kit, scenarios: &[Arc<Scenario>]) -> Result<(), CliError> {
        scenarios.iter().try_for_each(|scenario| self.corpus(kit, scenario).map(drop))
    }

    fn corpus_file(&self, kit: &Kit, scenario: &Scenario) -> Option<PathBuf> {
        self.keep_corpus.then(|| kit.store.folder().join("corpus").join(format!("{}.json", scenario.name())))
    }

    fn corpus(&self, kit: &Kit, scenario: &Scenario) -> Result<Corpus, CliError> {
        let file = self.corpus_file(kit, scenario).filter(|file| file.exists());
        let read = file.map(|file| Corpus::read(&Document::open(&file)?)).transpose();
        read.map(Option::unwrap_or_default).map_err(|error| {
            CliError::Usage(format!("{error} To search without this corpus, delete it or give --no-corpus."))
        })
    }

    /// Fills `tally`, which is of the scenario to search. After an error it holds the runs that were stored until then.
    pub(crate) fn execute(&self, kit: &mut Kit, tally: &mut ScenarioResult) -> Result<(), CliError> {
        let (scenario, mut sweeps) = (&Arc::clone(&tally.scenario), SweepIds::default());
        tally.incomplete = true;
        let mut search =
            Search::new(scenario, self.seed, (self.kinds, self.vary_world), self.corpus(kit, scenario)?);
        let ended = self.search(&mut search, kit, tally, &mut sweeps);
        // A search that ends before its first fault has tested nothing.
        let unstruck = search.singles().total > 0 && search.coverage().all(|(.., count)| count == 0);
        tally.incomplete = ended
            .as_ref()
            .map_or(true, |by| *by == SearchEnd::Money || (unstruck && *by != SearchEnd::Failure))
            || tally.runs == 0;

        let searched = tally.search.get_or_insert_default();
        (searched.singles, searched.paths, searched.ended_by) =
            (search.singles(), search.paths(), *ended.as_ref().unwrap_or(&SearchEnd::Error));
        searched.not_retried = search.saved_in_vain();
        search.coverage().for_each(|(tool, kind, count)| {
            searched.coverage.entry(tool.to_owned()).or_default().insert(kind, count);
        });
        if searched.ended_by == SearchEnd::Failure {
            // A rate from runs that stop at their first failure would be too high.
            searched.unguided = UnguidedRates::default();
        }
        let kept = self.corpus_file(kit, scenario).map_or(Ok(()), |file| {
            let written = replace(&file, &search.corpus().to_text());
            written.map_err(|error| CliError::NotJudged(format!("cannot write {}: {error}", file.display())))
        });
        let may_run = ended.as_ref().is_ok_and(|by| *by != SearchEnd::Money);
        ended.and(examine(kit, tally, &mut sweeps, may_run)).and(kept)
    }

    fn search(
        &self,
        search: &mut Search,
        kit: &mut Kit,
        tally: &mut ScenarioResult,
        sweeps: &mut SweepIds,
    ) -> Result<SearchEnd, CliError> {
        let (deadline, progress) = (
            self.max_time.map(|time| Instant::now() + time),
            terminal::progress_bar(tally.scenario.name(), self.max_runs),
        );
        let (mut waiting, mut since, mut left) = (Vec::new(), Instant::now(), self.max_runs);
        let ended = 'rounds: loop {
            let round: Vec<PlannedRun> =
                search.next_round().into_iter().take(left.try_into().unwrap_or(usize::MAX)).collect();
            if round.is_empty() {
                break Ok(if left == 0 { SearchEnd::Runs } else { SearchEnd::NotJudged });
            }
            // The clean run is made however short the time.
            let runs = self.side_by_side(&mut kit.runners, &round, deadline.filter(|_| left < self.max_runs));
            for (attempt, run) in round.into_iter().zip(runs) {
                let run = match run {
                    None => break 'rounds Ok(SearchEnd::Time),
                    Some(Err(HarnessError::BudgetSpent(_))) if left < self.max_runs => {
                        break 'rounds Ok(SearchEnd::Money);
                    }
                    Some(Err(error)) => break 'rounds Err(error.into()),
                    Some(Ok(run))
                        if left < self.max_runs
                            && matches!(
                                run.not_judged_reason,
                                Some(NotJudgedReason::CutOff(CutOff::Spent(_)))
                            ) =>
                    {
                        break 'rounds Ok(SearchEnd::Money);
                    }
                    Some(Ok(run)) => run,
                };
                search.learn(&attempt, &run);
                let failed = run.verdict == Verdict::Failed;
                waiting.push((attempt, run));
                left -= 1;
                progress.inc(1);
                if failed && self.fail_fast {
                    break 'rounds Ok(SearchEnd::Failure);
                }
            }
            if waiting.len() >= BATCH_RUNS || since.elapsed() >= BATCH_WAIT {
                sweeps.flush(kit, tally, &mut waiting)?;
                since = Instant::now();
            }
        };
        progress.finish_and_clear();
        sweeps.flush(kit, tally, &mut waiting).and(ended)
    }

    /// The run for each attempt, or `None` if it was not begun: once time is up, or after one that ends the search.
    fn side_by_side(
        &self,
        runners: &mut [Runner],
        round: &[PlannedRun],
        deadline: Option<Instant>,
    ) -> Vec<Option<Result<Run, HarnessError>>> {
        let next = &AtomicUsize::new(0);
        let work = |runner: &mut Runner| {
            let mut made = Vec::new();
            while deadline.is_none_or(|deadline| Instant::now() < deadline) {
                let index = next.fetch_add(1, Ordering::SeqCst);
                let Some(attempt) = round.get(index) else { break };
                // A shared answer is no independent sample.
                let guide = ReplayHints {
                    independent: attempt.reason == RunReason::Unguided,
                    ..ReplayHints::default()
                };
                let run = runner.run_with_hints(&attempt.scenario, attempt.seed, &attempt.faults, guide);
                if run.as_ref().map_or(true, |run| self.fail_fast && run.verdict == Verdict::Failed) {
                    next.fetch_max(round.len(), Ordering::SeqCst);
                }
                made.push((index, run));
            }
            made
        };
        let mut runs: Vec<_> = round.iter().map(|_| None).collect();
        thread::scope(|scope| {
            let (first, others) = runners.split_first_mut().expect("there is always one job");
            let helpers: Vec<_> = others
                .iter_mut()
                .take(round.len() - 1)
                .map(|runner| scope.spawn(move || work(runner)))
                .collect();
            let helped = helpers
                .into_iter()
                .flat_map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            work(first).into_iter().chain(helped).for_each(|(index, run)| runs[index] = Some(run));
        });
        runs
    }
}

/// Shrinks and saves each failure. Two that shrink to the same cause are one.
fn examine(
    kit: &mut Kit,
    tally: &mut ScenarioResult,
    sweeps: &mut SweepIds,
    may_run: bool,
) -> Result<(), CliError> {
    let (mut distinct, mut examined): (Vec<Failure>, _) = (Vec::new(), Ok(()));
    for mut failure in std::mem::take(&mut tally.failures) {
        let runner = &mut kit.runners[0];
        if may_run && examined.is_ok() {
            examined = failure.confirm_and_shrink(runner, &failure.run.struck());
            failure.cause = failure.run.cause(&failure.invariant);
        }
        if let Some(same) = distinct
            .iter_mut()
            .find(|other| (&other.invariant, &other.cause) == (&failure.invariant, &failure.cause))
        {
            (same.runs, same.extra_runs) = (same.runs + failure.runs, same.extra_runs + failure.extra_runs);
            continue;
        }
        if may_run && examined.is_ok() && failure.unsteady.is_none() {
            examined = failure.shrink_world(runner, &tally.scenario);
        }
        let saved =
            sweeps.of(kit, &failure.run.scenario).and_then(|sweep| failure.save(&mut kit.store, sweep));
        examined = examined.and(saved);
        distinct.push(failure);
    }
    tally.failures = distinct;
    examined
}

/// Whole or not at all, so that a kill cannot spoil what earlier searches left.
fn replace(file: &std::path::Path, text: &str) -> std::io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    new.write_all(text.as_bytes())?;
    new.persist(file).map(drop).map_err(|error| error.error)
}
