//! A sweep: runs one scenario on a range of seeds, stores and counts the runs, and shrinks each distinct failure.

use std::sync::Arc;
use std::time::Instant;

use dryworld_harness::{Pool, ReplayHints, Runner};
use dryworld_sim::{Event, Faults, Run, Seed, Verdict};

use crate::config::RunConfig;
use crate::error::RunError;
use crate::observer::Observer;
use crate::results::{FAULT_FREE_RUN, ScenarioResult};
use crate::run_log::{RunLabel, logged_run};
use crate::shrinking;
use crate::store::{BATCH_BYTES, BATCH_RUNS, BATCH_WAIT, PassedRuns, Store, SweepId, WriteOptions};

/// The settings of a sweep: which seeds to run, and how much of each run to store.
#[derive(Clone, Copy)]
pub struct Sweep {
    /// The seed of the first run. Each further run takes the next seed.
    pub first_seed: Seed,
    /// How many runs to make of each scenario.
    pub runs: u64,
    /// Whether passing runs are stored with their trails. If not, only their heads are.
    pub keep_passed: bool,
}

/// The resources with which a scenario is tested.
pub(crate) struct SweepContext<'a> {
    pub(crate) config: &'a RunConfig,
    pub(crate) pool: &'a mut Pool,
    pub(crate) store: &'a mut Store,
    pub(crate) observer: &'a mut dyn Observer,
}

impl Sweep {
    /// Runs the scenario of `result`, and fills `result` in. After an error it holds the runs that had been stored.
    pub(crate) fn execute(
        &self,
        context: SweepContext<'_>,
        result: &mut ScenarioResult,
    ) -> Result<SweepId, RunError> {
        let SweepContext { config, pool, store, observer } = context;
        let scenario = Arc::clone(&result.scenario);
        let no_faults = Faults::Required(Vec::new());
        result.incomplete = true;
        let sweep_id = store.begin_sweep(&scenario, &config.agent_label, &config.faults)?;

        observer.progress_started(&scenario, self.runs);
        // An agent that cannot do the task with no fault must never pass, whichever seeds were asked for.
        if self.first_seed != Seed(0) || matches!(config.faults, Faults::Required(_)) {
            let hints = ReplayHints::default();
            let run = logged_run(pool.runner(), RunLabel::FaultFree, &scenario, Seed(0), &no_faults, hints)?;
            store.add_runs(WriteOptions::keeping_all(sweep_id), [&run])?;
            result.add_run(FAULT_FREE_RUN, run);
        }

        let make_run = |runner: &mut Runner, index: u64| {
            let number = index + 1;
            let seed = Seed(self.first_seed.0 + index);
            let mut run = logged_run(
                runner,
                RunLabel::Numbered(number),
                &scenario,
                seed,
                &config.faults,
                ReplayHints::default(),
            )?;
            if !self.keep_passed && run.verdict == Verdict::Passed {
                discard_details(&mut run);
            }
            Ok(NumberedRun { number, run })
        };
        let passed = if self.keep_passed { PassedRuns::Whole } else { PassedRuns::HeadOnly };
        let mut writer = BatchWriter {
            store,
            options: WriteOptions { passed, ..WriteOptions::keeping_all(sweep_id) },
            observer,
            result,
            pending: Vec::new(),
            pending_bytes: 0,
            last_flush: Instant::now(),
        };
        let ran = pool.stream(self.runs, BATCH_WAIT, make_run, |runs| writer.push(runs));
        let flushed = writer.flush();
        let mut outcome = ran.and(flushed);
        result.incomplete = result.runs < self.runs;

        // After an error the failures are still saved, but no more runs are spent on them.
        let may_run = outcome.is_ok();
        for failure in &mut result.failures {
            observer.shrinking_started(&scenario, &failure.invariant);
            if may_run {
                let faults = if failure.first_run == FAULT_FREE_RUN { &no_faults } else { &config.faults };
                let shrunk = shrinking::confirm_and_shrink_faults(failure, pool.runner(), faults)
                    .and_then(|()| shrinking::measure_recurrence(failure, pool.runner()));
                outcome = outcome.and(shrunk.map_err(RunError::from));
            }
            let saved = shrinking::save(failure, store, sweep_id);
            outcome = outcome.and(saved);
        }
        observer.progress_ended();
        outcome.map(|()| sweep_id)
    }
}

/// A run and its position in the sweep, from 1.
struct NumberedRun {
    number: u64,
    run: Run,
}

/// A buffer that writes finished runs to the store in batches. A run is counted only once it is safely stored.
struct BatchWriter<'a> {
    store: &'a mut Store,
    options: WriteOptions,
    observer: &'a mut dyn Observer,
    result: &'a mut ScenarioResult,
    pending: Vec<NumberedRun>,
    /// The size of the pending runs' trails.
    pending_bytes: usize,
    last_flush: Instant,
}

impl BatchWriter<'_> {
    /// Adds `runs`, and writes the batch if it is full or has waited long enough.
    fn push(&mut self, runs: Vec<NumberedRun>) -> Result<(), RunError> {
        self.observer.progress_advanced(runs.len() as u64);
        self.pending_bytes += runs.iter().map(|numbered| numbered.run.trail.len()).sum::<usize>();
        self.pending.extend(runs);
        let is_due = self.pending.len() >= BATCH_RUNS
            || self.pending_bytes >= BATCH_BYTES
            || self.last_flush.elapsed() >= BATCH_WAIT;
        if is_due { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), RunError> {
        let runs = std::mem::take(&mut self.pending);
        self.pending_bytes = 0;
        self.last_flush = Instant::now();
        if !runs.is_empty() {
            self.store.add_runs(self.options, runs.iter().map(|numbered| &numbered.run))?;
        }
        for NumberedRun { number, run } in runs {
            self.observer.run_counted(number, &run, None);
            self.result.add_run(number, run);
        }
        Ok(())
    }
}

/// Frees the trail and the calls of a run that will be stored as only its head. The worker does this itself, so that
/// its next run reuses the memory while that is still in the core's cache.
fn discard_details(run: &mut Run) {
    let is_counted = |event: &Event| !matches!(event, Event::Call { .. } | Event::Exit { clean: true });
    run.recording.events.retain(is_counted);
    run.recording.events.shrink_to_fit();
    run.trail = Default::default();
    run.recording.answer = Default::default();
}
