//! A sweep: many runs of one scenario, stored, counted, and with each distinct failure shrunk.

mod failure;
mod models;
mod pool;
mod tally;

use std::sync::Arc;
use std::time::{Duration, Instant};

use dryworld_harness::{Interrupt, Runner};
use dryworld_sim::{Faults, Run, Scenario, Seed};
use indicatif::ProgressBar;

use crate::exit::Trouble;
use crate::store::{Batch, Store, SweepId};

pub(crate) use failure::Failure;
pub(crate) use models::ModelUse;
pub(crate) use tally::{Outcome, Tally};

/// One synced transaction for each run would cap a sweep at a few hundred runs a second.
const BATCH_RUNS: usize = 2_000;
const BATCH_BYTES: usize = 32 << 20;
const BATCH_WAIT: Duration = Duration::from_millis(200);

/// What to run.
pub(crate) struct Sweep<'a> {
    pub(crate) scenario: &'a Arc<Scenario>,
    /// Whether a run starts no process, and so takes microseconds.
    pub(crate) quick: bool,
    pub(crate) faults: &'a Faults,
    pub(crate) first_seed: Seed,
    pub(crate) runs: u64,
    /// Whether passing runs are stored with their rows, or only their heads.
    pub(crate) keep_passed: bool,
    pub(crate) interrupt: &'a Interrupt,
}

/// Takes finished runs, and counts each only once it is safely stored.
struct Clerk<'a> {
    store: &'a mut Store,
    sweep: SweepId,
    keep_passed: bool,
    tally: &'a mut Tally,
    waiting: Vec<(u64, Run)>,
    bytes: usize,
    since: Instant,
}

impl Clerk<'_> {
    fn take(&mut self, runs: Vec<(u64, Run)>) -> Result<(), Trouble> {
        self.bytes += runs.iter().map(|(_, run)| run.trail.len()).sum::<usize>();
        self.waiting.extend(runs);
        let due = self.waiting.len() >= BATCH_RUNS
            || self.bytes >= BATCH_BYTES
            || self.since.elapsed() >= BATCH_WAIT;
        if due { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), Trouble> {
        let runs = std::mem::take(&mut self.waiting);
        (self.bytes, self.since) = (0, Instant::now());
        if !runs.is_empty() {
            self.store.add(
                Batch { sweep: self.sweep, keep_passed: self.keep_passed },
                runs.iter().map(|(_, run)| run),
            )?;
        }
        runs.into_iter().for_each(|(number, run)| self.tally.count(number, run));
        Ok(())
    }
}

impl Sweep<'_> {
    /// Fills `tally`. After an error it holds the runs that were stored until then.
    pub(crate) fn execute(
        &self,
        runners: &mut [Runner],
        store: &mut Store,
        sweep: SweepId,
        tally: &mut Tally,
        progress: &ProgressBar,
    ) -> Result<(), Trouble> {
        // An agent that cannot do the plain task must never pass, whichever seeds were asked for.
        if self.first_seed != Seed(0) || matches!(self.faults, Faults::Listed(_)) {
            let baseline = runners[0].run(self.scenario, Seed(0), &Faults::Listed(Vec::new()))?;
            store.add(Batch::whole(sweep), [&baseline])?;
            tally.count(0, baseline);
        }
        let keep_passed = self.keep_passed;
        let mut clerk =
            Clerk { store, sweep, keep_passed, tally, waiting: Vec::new(), bytes: 0, since: Instant::now() };
        let swept = pool::run(self, runners, BATCH_WAIT, |runs| {
            progress.inc(runs.len() as u64);
            clerk.take(runs)
        });
        let swept = swept.and(clerk.flush());

        let mut examined = Ok(());
        for failure in &mut tally.failures {
            progress.set_message(format!("{}: shrinking {}", self.scenario.name(), failure.invariant));
            let shrunk = if swept.is_ok() { failure.examine(&mut runners[0], self.faults) } else { Ok(()) };
            examined = examined.and(shrunk).and(failure.save(store, sweep));
        }
        swept.and(examined)
    }
}
