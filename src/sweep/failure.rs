//! One distinct failure of a sweep: run again, shrunk, and saved.

use std::path::PathBuf;
use std::sync::Arc;

use dryworld_harness::{ReplayHints, Runner};
use dryworld_sim::{Faults, Repro, Run, Scenario, Seed, WorldMutation, shrink, shrink_world};

use crate::exit::CliError;
use crate::report::Divergence;
use crate::store::{Store, SweepId, WriteOptions};

pub(crate) struct Failure {
    pub(crate) invariant: String,
    /// What tells it from other failures of that invariant, in a search.
    pub(super) cause: Option<String>,
    /// The variations of the world that it was found in, or once shrunk, that it needs.
    pub(crate) world: Vec<WorldMutation>,
    /// How many records have been dropped from that world.
    pub(crate) records_dropped: usize,
    /// The number of the first run that showed it; 0 for the fault-free run made apart.
    pub(crate) first_run: u64,
    /// How many of the sweep's runs showed it.
    pub(crate) runs: u64,
    /// How many faults struck in the first.
    pub(crate) faults_struck: usize,
    /// The smallest run known to show it.
    pub(crate) run: Run,
    /// Whether no fault of that run can be removed.
    pub(crate) minimal: bool,
    /// Where a second run of the same faults went another way, and did not fail.
    pub(crate) unsteady: Option<Divergence>,
    /// The runs spent on checking and shrinking it.
    pub(crate) extra_runs: u32,
    pub(crate) repro: Option<PathBuf>,
}

impl Failure {
    pub(super) fn new(invariant: &str, first_run: u64, run: Run) -> Self {
        let (runs, struck) = (u64::from(first_run > 0), run.faults().len());
        Self {
            invariant: invariant.to_owned(),
            cause: None,
            world: Vec::new(),
            records_dropped: 0,
            first_run,
            runs,
            faults_struck: struck,
            run,
            minimal: false,
            unsteady: None,
            extra_runs: 0,
            repro: None,
        }
    }

    pub(crate) fn seed(&self) -> Seed {
        self.run.recording.seed
    }

    /// Runs it a second time and, if it recurs, shrinks it. `faults` are the sweep's.
    pub(super) fn confirm_and_shrink(
        &mut self,
        runner: &mut Runner,
        faults: &Faults,
    ) -> Result<(), CliError> {
        let (scenario, seed, none) = (self.run.scenario.clone(), self.seed(), Faults::Required(Vec::new()));
        let (first, faults) = (self.run.recording.clone(), if self.first_run == 0 { &none } else { faults });
        let again = runner.run_with_hints(&scenario, seed, faults, ReplayHints::from(&first))?;
        self.extra_runs = 1;
        if again.violation(&self.invariant).is_none() {
            self.unsteady = Divergence::between(&self.run.trail, &again.trail);
            return Ok(());
        }
        let mut trouble = None;
        // Under other faults the calls differ, so only the model's answers carry over.
        let guide = ReplayHints { order: &[], ..ReplayHints::from(&first) };
        let attempt = |faults: &Faults| {
            runner.run_with_hints(&scenario, seed, faults, guide).map_err(|error| trouble = Some(error)).ok()
        };
        let shrunk = shrink(self.run.clone(), &self.invariant, attempt);
        (self.run, self.minimal, self.extra_runs) = (shrunk.run, shrunk.minimal, 1 + shrunk.runs);
        trouble.map_or(Ok(()), |error| Err(error.into()))
    }

    /// Shrinks the world of a failure that is steady. `original` is the scenario before it was varied.
    pub(super) fn shrink_world(
        &mut self,
        runner: &mut Runner,
        original: &Arc<Scenario>,
    ) -> Result<(), CliError> {
        let (first, mut trouble) = (self.run.recording.clone(), None);
        let attempt = |scenario: &Arc<Scenario>, faults: &Faults| {
            let run = runner.run_with_hints(
                scenario,
                first.seed,
                faults,
                ReplayHints { order: &[], ..ReplayHints::from(&first) },
            );
            run.map_err(|error| trouble = Some(error)).ok()
        };
        let small = shrink_world((self.run.clone(), &self.invariant), (original, &self.world), attempt);
        (self.run, self.world, self.records_dropped) = (small.run, small.mutations, small.dropped);
        self.extra_runs += small.runs;
        trouble.map_or(Ok(()), |error| Err(error.into()))
    }

    /// Stores the smallest run, and writes its repro file.
    pub(super) fn save(&mut self, store: &mut Store, sweep: SweepId) -> Result<(), CliError> {
        store.add_runs(WriteOptions { is_shrunk: true, ..WriteOptions::keeping_all(sweep) }, [&self.run])?;
        let name = format!("{}-{}", self.run.scenario.name(), self.invariant);
        let written =
            store.save_repro(&name, self.run.head, &Repro::of(&self.run, &self.invariant).to_text());
        self.repro = Some(written.map_err(|error| {
            CliError::NotJudged(format!("cannot write a repro file in {}: {error}", store.folder().display()))
        })?);
        Ok(())
    }
}
