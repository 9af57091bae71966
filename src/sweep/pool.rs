//! Runs a sweep's seeds side by side, and hands them over in order, in bounded memory.
//!
//! Worker `w` of `n` takes every `n`th chunk of seeds, so reading the workers in turn restores the order.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::thread;
use std::time::Duration;

use dryworld_harness::{HarnessError, Interrupt, Runner};
use dryworld_sim::{Event, Run, Scenario, Seed, Verdict};

use super::Sweep;
use crate::exit::CliError;

/// In-process runs are so quick that handing each over alone would be much of their cost. The workers share
/// this many for a turn, so that more of them take no more memory.
const IN_PROCESS_RUNS_A_TURN: u64 = 128;
/// How many turns a worker may be ahead of the slowest.
const CHUNKS_AHEAD: usize = 12;

/// Runs with their numbers, from 1.
type Chunk = Vec<(u64, Run)>;

/// Calls `take` with each chunk, and with an empty one whenever `patience` passes without any.
pub(super) fn run(
    (sweep, scenario): (&Sweep<'_>, &Arc<Scenario>),
    (runners, quick, interrupt): (&mut [Runner], bool, &Interrupt),
    patience: Duration,
    mut take: impl FnMut(Chunk) -> Result<(), CliError>,
) -> Result<(), CliError> {
    let jobs = runners.len() as u64;
    let size = if quick { IN_PROCESS_RUNS_A_TURN.div_ceil(jobs) } else { 1 };
    let workers = sweep.runs.div_ceil(size).min(jobs);
    let halt = &interrupt.child_token();
    runners.iter_mut().for_each(|runner| runner.set_interrupt(halt));
    let swept = thread::scope(|scope| {
        let start = |(worker, runner)| {
            let (sender, receiver) = sync_channel(CHUNKS_AHEAD);
            let starts = (worker * size..sweep.runs).step_by((workers * size) as usize);
            let chunks = starts.map(move |start| start..sweep.runs.min(start.saturating_add(size)));
            (
                scope.spawn(move || {
                    work((sweep, scenario), runner, chunks, &sender).inspect_err(|_| halt.cancel())
                }),
                receiver,
            )
        };
        let (handles, mut receivers): (Vec<_>, Vec<_>) =
            (0..workers).zip(runners.iter_mut()).map(start).unzip();
        let (mut turn, mut taken) = (0, Ok(()));
        while !receivers.is_empty() && taken.is_ok() {
            turn %= receivers.len();
            match receivers[turn].recv_timeout(patience) {
                Ok(chunk) => (taken, turn) = (take(chunk), turn + 1),
                Err(RecvTimeoutError::Timeout) => taken = take(Vec::new()),
                Err(RecvTimeoutError::Disconnected) => drop(receivers.remove(turn)),
            }
        }
        halt.cancel();
        drop(receivers);
        let ended = handles
            .into_iter()
            .map(|handle| handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        // One worker's trouble interrupts the others, and it is the trouble that is worth reporting.
        let error =
            ended.filter_map(Result::err).min_by_key(|error| matches!(error, HarnessError::Interrupted));
        taken.and(error.map_or(Ok(()), |error| Err(error.into())))
    });
    runners.iter_mut().for_each(|runner| runner.set_interrupt(interrupt));
    swept
}

fn work(
    (sweep, scenario): (&Sweep<'_>, &Arc<Scenario>),
    runner: &mut Runner,
    chunks: impl Iterator<Item = std::ops::Range<u64>>,
    sender: &SyncSender<Chunk>,
) -> Result<(), HarnessError> {
    for mut indexes in chunks {
        let mut chunk = Vec::new();
        let ran = indexes.try_for_each(|index| {
            let run = runner.run(scenario, Seed(sweep.first_seed.0 + index), sweep.faults);
            run.map(|run| chunk.push((index + 1, if sweep.keep_passed { run } else { lightened(run) })))
        });
        sender.send(chunk).map_err(|_| HarnessError::Interrupted).and(ran)?;
    }
    Ok(())
}

/// A run that passed, without the rows and calls that will be neither stored nor counted. Freed here, their memory
/// serves the next run while it is still in this core's cache.
fn lightened(mut run: Run) -> Run {
    if run.verdict == Verdict::Passed {
        let is_counted = |event: &Event| !matches!(event, Event::Call { .. } | Event::Exit { clean: true });
        run.recording.events.retain(is_counted);
        run.recording.events.shrink_to_fit();
        (run.trail, run.recording.answer) = Default::default();
    }
    run
}
