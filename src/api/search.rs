//! The part of the Rust API that searches for failures.

use std::fmt;
use std::sync::Arc;

use dryworld_harness::Agent;
use dryworld_runner::{Fuzz, Observer};
use dryworld_sim::{FaultKind, KindSet, PlannedRun, Seed, SingleFaultProgress, Verdict, WorldMutation};

use super::{Error, Run, Scenario};

/// The result of a search: the failures that it found, and how far it got. Its `Debug` form is a report of both.
pub struct Findings {
    /// In the order in which the search came upon them.
    found: Vec<FoundRun>,
    singles: SingleFaultProgress,
}

/// A run that did not pass.
struct FoundRun {
    /// The number of the search's run that first showed it.
    number: u64,
    run: Run,
    /// How its world differs from the scenario's own.
    mutations: Vec<WorldMutation>,
    /// Whether it is a failure that did not recur when it was run again.
    is_unsteady: bool,
}

impl Findings {
    /// One run for each distinct failure, and the first run that could not be judged.
    ///
    /// Each failure is run a second time. If it recurs, its faults and its world are shrunk. If not, it is given as it
    /// was found.
    pub fn failures(&self) -> Vec<&Run> {
        self.found.iter().map(|found| &found.run).collect()
    }

    /// Whether every single fault was tried at every call of the fault-free run.
    pub fn singles_complete(&self) -> bool {
        self.singles.complete
    }

    /// Panics, with a report of the findings, unless every run passed and every single fault was tried.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.found.is_empty() && self.singles.complete, "{self:?}");
    }
}

impl fmt::Debug for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for found in &self.found {
            for mutation in &found.mutations {
                write!(f, "With {mutation}: ")?;
            }
            writeln!(f, "{:?}", found.run)?;
            if found.is_unsteady {
                writeln!(f, "Unsteady: a second run with the same seed did not fail this way.\n")?;
            }
        }
        write!(f, "{} of {} single faults were tried.", self.singles.tried, self.singles.total)
    }
}

/// An observer that keeps the first run that could not be judged, since the search's result has only a summary of it.
struct FirstNotJudged(Option<FoundRun>);

impl Observer for FirstNotJudged {
    fn run_counted(&mut self, number: u64, run: &dryworld_sim::Run, plan: Option<&PlannedRun>) {
        if self.0.is_none() && run.verdict == Verdict::NotJudged {
            let mutations = plan.map(|plan| plan.trial.world.clone()).unwrap_or_default();
            self.0 = Some(FoundRun { number, run: Run(run.clone()), mutations, is_unsteady: false });
        }
    }
}

impl Scenario {
    /// Searches for failures as `dryworld fuzz` does, in at most `runs` runs. Confirming and shrinking a failure takes
    /// further runs.
    pub fn fuzz(&self, agent: impl Agent + 'static, runs: usize) -> Result<Findings, Error> {
        let fuzz = Fuzz {
            seed: Seed(0),
            kinds: KindSet::all().filter(|kind| kind != FaultKind::OverlappingTurn),
            max_runs: runs.max(1) as u64,
            max_time: None,
            fail_fast: false,
            vary_world: true,
            corpus_folder: None,
            max_runs_kept_whole: None,
        };
        let mut not_judged = FirstNotJudged(None);
        let result = fuzz
            .run_without_store(&self.0, Arc::new(agent), &mut not_judged)
            .map_err(|error| Error::Machine(error.to_string()))?;

        let mut found = Vec::new();
        for failure in result.failures {
            found.push(FoundRun {
                number: failure.first_run,
                run: Run(failure.run),
                mutations: failure.world,
                is_unsteady: failure.unsteady.is_some(),
            });
        }
        found.extend(not_judged.0);
        found.sort_by_key(|found| found.number);
        Ok(Findings { found, singles: result.search.unwrap_or_default().singles })
    }
}
