//! The search's part of the Rust API.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use dryworld_harness::{Agent, AgentUnderTest, Interrupt, Runner};
use dryworld_sim::{
    Corpus, Faults, KindSet, Search, Seed, SingleFaultProgress, Verdict, WorldMutation, shrink,
};

use super::{Error, Run, Scenario};

/// What a search has found, and how far it got. It prints as an account of both.
pub struct Findings {
    found: Vec<(Run, Vec<WorldMutation>)>,
    singles: SingleFaultProgress,
}

impl Findings {
    /// One run for each distinct failure, with its faults shrunk, and the first that could not be judged.
    pub fn failures(&self) -> Vec<&Run> {
        self.found.iter().map(|(run, _)| run).collect()
    }

    /// Whether every single fault was tried at every call of the clean run.
    pub fn singles_complete(&self) -> bool {
        self.singles.complete
    }

    /// Panics with that account unless every run passed and the single faults are complete.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.found.is_empty() && self.singles.complete, "{self:?}");
    }
}

impl fmt::Debug for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (run, world) in &self.found {
            world.iter().try_for_each(|tweak| write!(f, "With {tweak}: "))?;
            writeln!(f, "{run:?}")?;
        }
        write!(f, "{} of {} single faults were tried.", self.singles.tried, self.singles.total)
    }
}

impl Scenario {
    /// Searches as `dryworld fuzz` does, in `runs` runs.
    pub fn fuzz(&self, agent: impl Agent + 'static, runs: usize) -> Result<Findings, Error> {
        let mut runner = Runner::new(&AgentUnderTest::InProcess(Arc::new(agent)), &Interrupt::new());
        let mut search = Search::new(&self.0, Seed(0), (KindSet::all(), true), Corpus::default());
        let (mut found, mut causes, mut left) = (Vec::new(), HashSet::new(), runs.max(1));
        while let round @ [_, ..] = &search.next_round().into_iter().take(left).collect::<Vec<_>>()[..] {
            left -= round.len();
            for attempt in round {
                let mut make = |faults: &Faults| runner.run(&attempt.scenario, attempt.seed, faults);
                let run = make(&attempt.faults).map_err(|error| Error::Machine(error.to_string()))?;
                search.learn(attempt, &run);
                let mut keep = |run| found.push((Run(run), attempt.trial.world.clone()));
                for (invariant, _) in run.violations() {
                    if causes.insert(Some((invariant.to_owned(), run.cause(invariant)))) {
                        keep(shrink(run.clone(), invariant, |faults| make(faults).ok()).run);
                    }
                }
                if run.verdict == Verdict::NotJudged && causes.insert(None) {
                    keep(run);
                }
            }
        }
        Ok(Findings { found, singles: search.singles() })
    }
}
