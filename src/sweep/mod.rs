//! A sweep: many runs of one scenario, stored, counted, and with each distinct failure shrunk.

mod failure;
mod hunt;
mod models;
mod network;
mod pool;
mod rates;
mod tally;

use std::time::{Duration, Instant};

use dryworld_harness::{Interrupt, Runner};
use dryworld_sim::{Faults, Run, Seed};

use crate::exit::CliError;
use crate::report::{RunExport, terminal};
use crate::store::{Store, SweepId, WriteOptions};

pub(crate) use failure::Failure;
pub(crate) use hunt::{Fuzz, SearchEnd, SearchStats};
pub(crate) use models::ModelUsage;
pub(crate) use network::NetworkUsage;
pub(crate) use rates::UnguidedRates;
pub(crate) use tally::{RunSummary, ScenarioResult};

/// One synced transaction for each run would cap a sweep at a few hundred runs a second.
const BATCH_RUNS: usize = 2_000;
const BATCH_BYTES: usize = 32 << 20;
const BATCH_WAIT: Duration = Duration::from_millis(200);

/// What a command runs its scenarios with.
pub(crate) struct Kit {
    /// One for each job.
    pub(crate) runners: Vec<Runner>,
    pub(crate) store: Store,
    /// What the store calls the agent.
    pub(crate) agent: String,
    pub(crate) export: RunExport,
    /// Whether a run starts no process, and so takes microseconds.
    pub(crate) quick: bool,
    pub(crate) interrupt: Interrupt,
}

/// What to run.
pub(crate) struct Sweep<'a> {
    pub(crate) faults: &'a Faults,
    pub(crate) first_seed: Seed,
    pub(crate) runs: u64,
    /// Whether passing runs are stored with their rows, or only their heads.
    pub(crate) keep_passed: bool,
}

/// Takes finished runs, and counts each only once it is safely stored.
struct BatchWriter<'a> {
    store: &'a mut Store,
    export: &'a mut RunExport,
    batch: WriteOptions,
    result: &'a mut ScenarioResult,
    pending: Vec<(u64, Run)>,
    bytes: usize,
    since: Instant,
}

impl BatchWriter<'_> {
    fn push(&mut self, runs: Vec<(u64, Run)>) -> Result<(), CliError> {
        self.bytes += runs.iter().map(|(_, run)| run.trail.len()).sum::<usize>();
        self.pending.extend(runs);
        let due = self.pending.len() >= BATCH_RUNS
            || self.bytes >= BATCH_BYTES
            || self.since.elapsed() >= BATCH_WAIT;
        if due { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), CliError> {
        let runs = std::mem::take(&mut self.pending);
        (self.bytes, self.since) = (0, Instant::now());
        if !runs.is_empty() {
            self.store.add_runs(self.batch, runs.iter().map(|(_, run)| run))?;
        }
        for (number, run) in runs {
            self.export.write_row(number, &run, None);
            self.result.count(number, run);
        }
        Ok(())
    }
}

impl Sweep<'_> {
    /// Fills `tally`, which is of the scenario to run. After an error it holds the runs that were stored until then.
    pub(crate) fn execute(&self, kit: &mut Kit, tally: &mut ScenarioResult) -> Result<SweepId, CliError> {
        let Kit { runners, store, agent, export, quick, interrupt } = kit;
        let scenario = &tally.scenario.clone();
        tally.incomplete = true;
        let sweep = store.begin_sweep(scenario, agent, self.faults)?;
        // An agent that cannot do the plain task must never pass, whichever seeds were asked for.
        if self.first_seed != Seed(0) || matches!(self.faults, Faults::Required(_)) {
            let fault_free = runners[0].run(scenario, Seed(0), &Faults::Required(Vec::new()))?;
            store.add_runs(WriteOptions::keeping_all(sweep), [&fault_free])?;
            tally.count(0, fault_free);
        }
        let (batch, progress) = (
            WriteOptions { keep_passed: self.keep_passed, ..WriteOptions::keeping_all(sweep) },
            terminal::progress_bar(scenario.name(), self.runs),
        );
        let mut clerk = BatchWriter {
            store,
            export,
            batch,
            result: tally,
            pending: Vec::new(),
            bytes: 0,
            since: Instant::now(),
        };
        let swept = pool::run((self, scenario), (runners, *quick, interrupt), BATCH_WAIT, |runs| {
            progress.inc(runs.len() as u64);
            clerk.push(runs)
        });
        let swept = swept.and(clerk.flush());
        tally.incomplete = tally.runs < self.runs;

        let mut examined = Ok(());
        for failure in &mut tally.failures {
            progress.set_message(format!("{}: shrinking {}", scenario.name(), failure.invariant));
            let shrunk =
                if swept.is_ok() { failure.confirm_and_shrink(&mut runners[0], self.faults) } else { Ok(()) };
            examined = examined.and(shrunk).and(failure.save(store, sweep));
        }
        progress.finish_and_clear();
        swept.and(examined).map(|()| sweep)
    }
}
