//! The pool of workers through which every command runs its agent.
//!
//! A warm agent or a service outlives its runs, so it can still make a call after its last run has been judged.
//! [`Pool::scope`] is the only way to get a pool, and it watches for such a call before it returns.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, channel, sync_channel};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;
use std::{fmt, panic};

use dryworld_sim::{CutOff, NotJudgedReason};

use crate::admission::{QueuePlace, WorkerGate};
use crate::jobs::cores;
use crate::runner::SharedSettings;
use crate::{
    AgentUnderTest, ConnectionCheck, HarnessError, Interrupt, Jobs, ModelGrader, Runner, Surroundings,
};

/// In-process runs are so quick that sending each result alone would be much of their cost. This many are divided
/// among the workers at a time, so more workers take no more memory.
const IN_PROCESS_RUNS_PER_ROUND: u64 = 128;
/// How many chunks of results a worker may be ahead of the slowest one.
const MAX_CHUNKS_AHEAD: usize = 12;

/// The settings of a [`Pool`]: its workers, and what each of them runs.
#[derive(Clone)]
pub struct PoolConfig {
    /// The agent of each worker. There is at least one.
    agents: Vec<AgentUnderTest>,
    /// Whether runs go through admission control.
    is_adaptive: bool,
    interrupt: Interrupt,
    shared: SharedSettings,
}

impl PoolConfig {
    /// The workers of `jobs`, which all run `agent`. Runs end early once `interrupt` is cancelled.
    pub fn new(agent: &AgentUnderTest, jobs: impl Into<Jobs>, interrupt: &Interrupt) -> Self {
        Self::with_agents(|_| agent.clone(), jobs.into(), interrupt)
    }

    /// Like [`Self::new`], for when each worker needs settings of its own, such as a model server. `agent_for` is given
    /// each [`Runner::worker_index`].
    pub fn with_agents(
        agent_for: impl Fn(usize) -> AgentUnderTest,
        jobs: Jobs,
        interrupt: &Interrupt,
    ) -> Self {
        Self {
            agents: (0..jobs.workers()).map(agent_for).collect(),
            is_adaptive: jobs.is_adaptive,
            interrupt: interrupt.clone(),
            shared: SharedSettings::default(),
        }
    }

    /// Uses the user's own guard in place of ours, if there is a `command`. A shell starts it for each run.
    pub fn with_guard(mut self, command: Option<&str>) -> Self {
        self.shared.guard_command = command.map(str::to_owned);
        self
    }

    /// Gives each run the backend and the played user in `surroundings`. A backend that all runs share gets one worker.
    pub fn with_surroundings(mut self, surroundings: &Surroundings) -> Self {
        if surroundings.backend.as_ref().is_some_and(|backend| backend.is_shared()) {
            self.agents.truncate(1);
        }
        self.shared.surroundings = surroundings.clone();
        self
    }

    /// Starts no more runs once `check` has found a tool that is not connected to the world.
    pub fn with_connection_check(mut self, check: Option<&ConnectionCheck>) -> Self {
        self.shared.connection_check = check.cloned();
        self
    }

    /// Has `grader`, if there is one, judge what the agent says.
    pub fn with_grader(mut self, grader: Option<&Arc<ModelGrader>>) -> Self {
        self.shared.grader = grader.cloned();
        self
    }
}

/// Evidence that an agent made a call after its last run had been judged, so the verdicts of its runs cannot be
/// trusted. It displays as the reason to give the user.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LateCall {
    workers: Vec<usize>,
}

impl LateCall {
    /// Whether the agent of the worker with this [`Runner::worker_index`] made such a call.
    pub fn is_from_worker(&self, worker_index: usize) -> bool {
        self.workers.contains(&worker_index)
    }
}

impl fmt::Display for LateCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        NotJudgedReason::CutOff(CutOff::Straggler).fmt(f)
    }
}

/// A pool of workers that make runs in parallel. Each worker has a [`Runner`], which keeps its warm agent alive for
/// as long as the pool lasts.
pub struct Pool {
    runners: Vec<Runner>,
    interrupt: Interrupt,
    /// Whether a run starts no process, and so takes microseconds.
    has_quick_runs: bool,
    watches_for_late_calls: bool,
}

impl Pool {
    /// Gives `body` a pool, then watches any warm agents and services for their `linger` time, and ends them.
    ///
    /// Returns what `body` returned, and the late call if there was one. No run of this pool may then count as a pass.
    #[must_use = "after a late call, no run of the pool is a pass"]
    pub fn scope<T>(config: &PoolConfig, body: impl FnOnce(&mut Self) -> T) -> (T, Option<LateCall>) {
        let mut pool = Self::new(config);
        let value = body(&mut pool);
        let late_call = if pool.watches_for_late_calls { pool.watch_for_late_calls() } else { None };
        (value, late_call)
    }

    fn new(config: &PoolConfig) -> Self {
        let new_runner =
            |(index, agent)| Runner::for_worker(index, agent, &config.interrupt, config.shared.clone());
        let is_in_process = |agent: &AgentUnderTest| matches!(agent, AgentUnderTest::InProcess(_));
        let mut runners: Vec<Runner> = config.agents.iter().enumerate().map(new_runner).collect();
        if config.is_adaptive && runners.len() > 1 {
            let models = config.agents.iter().map(|agent| match agent {
                AgentUnderTest::External(agent) => Arc::clone(&agent.models),
                AgentUnderTest::InProcess(_) => Arc::default(),
            });
            for (runner, gate) in runners.iter_mut().zip(WorkerGate::for_pool(cores(), models.collect())) {
                runner.gate = Some(gate);
            }
        }
        Self {
            runners,
            interrupt: config.interrupt.clone(),
            has_quick_runs: config.shared.guard_command.is_none()
                && config.shared.grader.is_none()
                && config.shared.surroundings.is_empty()
                && config.agents.iter().all(is_in_process),
            watches_for_late_calls: true,
        }
    }

    /// Saves the wait at the end of [`Self::scope`]. Call it only when nothing is going to be reported as a pass.
    pub fn skip_late_call_watch(&mut self) {
        self.watches_for_late_calls = false;
    }

    /// The first worker's runner, for making one run at a time on this thread.
    pub fn runner(&mut self) -> &mut Runner {
        &mut self.runners[0]
    }

    /// Calls `work` on the `items` in parallel, and returns the results in the items' order.
    ///
    /// After a `Break` no more items are started, but those in progress are finished. So the results are always those
    /// of the first items, with no gap. With one worker or one item, no thread is started.
    pub fn map_until<I: Sync, T: Send>(
        &mut self,
        items: &[I],
        work: impl Fn(&mut Runner, &I) -> ControlFlow<T, T> + Sync,
    ) -> Vec<T> {
        let next_index = AtomicUsize::new(0);
        let take_items = |worker: BatchWorker<'_>| {
            let mut results = Vec::new();
            loop {
                worker.wait_for_turn();
                let index = next_index.fetch_add(1, Ordering::SeqCst);
                let Some(item) = items.get(index) else { return results };
                match work(worker.runner, item) {
                    ControlFlow::Continue(result) => results.push((index, result)),
                    ControlFlow::Break(result) => {
                        // With the index past the end, no worker takes another item.
                        next_index.fetch_max(items.len(), Ordering::SeqCst);
                        results.push((index, result));
                    }
                }
            }
        };
        let mut workers = self.batch_workers(items.len()).into_iter();
        let Some(first) = workers.next() else { return Vec::new() };
        let mut results = thread::scope(|scope| {
            let threads: Vec<_> = workers.map(|worker| scope.spawn(|| take_items(worker))).collect();
            let mut results = take_items(first);
            results.extend(threads.into_iter().flat_map(join));
            results
        });
        // Results can be large, so only their keys are sorted and each is then moved once.
        results.sort_by_cached_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Calls `work` on all the `items` in parallel, and returns the results in the items' order. The first error
    /// interrupts the runs in progress, and is the one that is returned.
    pub fn try_map<I: Sync, T: Send, E: Send + Sync>(
        &mut self,
        items: &[I],
        work: impl Fn(&mut Runner, &I) -> Result<T, E> + Sync,
    ) -> Result<Vec<T>, E> {
        let first_error = OnceLock::new();
        let results = self.with_halt(|pool, halt| {
            pool.map_until(items, |runner, item| match work(runner, item) {
                Ok(result) => ControlFlow::Continue(Some(result)),
                Err(error) => {
                    first_error.get_or_init(|| error);
                    halt.cancel();
                    ControlFlow::Break(None)
                }
            })
        });
        match first_error.into_inner() {
            Some(error) => Err(error),
            None => Ok(results.into_iter().flatten().collect()),
        }
    }

    /// Calls `work` on each index in `0..count` in parallel, and hands the results to `consume` on this thread, in
    /// order and in chunks. Memory stays bounded however large `count` is.
    ///
    /// `consume` also gets an empty chunk whenever `tick` passes without a result. An error from either function
    /// interrupts the runs in progress. The results that were finished before an error of `work` are still consumed,
    /// and there may be gaps among them.
    pub fn stream<T: Send, E: From<HarnessError>>(
        &mut self,
        count: u64,
        tick: Duration,
        work: impl Fn(&mut Runner, u64) -> Result<T, HarnessError> + Sync,
        consume: impl FnMut(Vec<T>) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.runners[0].gate.is_some() {
            return self.stream_adaptively(count, tick, work, consume);
        }
        let jobs = self.runners.len() as u64;
        let chunk_size = if self.has_quick_runs { IN_PROCESS_RUNS_PER_ROUND.div_ceil(jobs) } else { 1 };
        let workers = count.div_ceil(chunk_size).min(jobs);
        let work = &work;
        self.with_halt(|pool, halt| {
            thread::scope(|scope| {
                let (mut threads, mut receivers) = (Vec::new(), Vec::new());
                // Each worker takes every `workers`th chunk, so reading the workers in turn restores the order.
                for (worker, runner) in (0..workers).zip(&mut pool.runners) {
                    let starts = (worker * chunk_size..count).step_by((workers * chunk_size) as usize);
                    let chunks = starts.map(move |start| start..count.min(start.saturating_add(chunk_size)));
                    let (sender, receiver) = sync_channel(MAX_CHUNKS_AHEAD);
                    receivers.push(receiver);
                    threads.push(scope.spawn(move || {
                        produce_chunks(runner, chunks, work, &sender).inspect_err(|_| halt.cancel())
                    }));
                }
                let consumed = consume_in_turn(receivers, tick, consume);
                halt.cancel();
                consumed.and(join_all(threads).map_err(E::from))
            })
        })
    }

    /// [`Self::stream`] for an adaptive pool. A worker takes the next index once it is admitted, so runs start in order
    /// however few are admitted at a time, and a slow run keeps no later one from starting.
    fn stream_adaptively<T: Send, E: From<HarnessError>>(
        &mut self,
        count: u64,
        tick: Duration,
        work: impl Fn(&mut Runner, u64) -> Result<T, HarnessError> + Sync,
        consume: impl FnMut(Vec<T>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (work, next_index) = (&work, &AtomicU64::new(0));
        self.with_halt(|pool, halt| {
            thread::scope(|scope| {
                let (sender, receiver) = channel();
                let mut threads = Vec::new();
                for worker in pool.batch_workers(count.try_into().unwrap_or(usize::MAX)) {
                    let sender = sender.clone();
                    threads.push(scope.spawn(move || {
                        loop {
                            worker.wait_for_turn();
                            let index = next_index.fetch_add(1, Ordering::SeqCst);
                            if index >= count {
                                return Ok(());
                            }
                            let result = work(worker.runner, index).inspect_err(|_| halt.cancel())?;
                            sender.send((index, result)).map_err(|_| HarnessError::Interrupted)?;
                        }
                    }));
                }
                drop(sender);
                let consumed = consume_in_order(receiver, tick, consume);
                halt.cancel();
                consumed.and(join_all(threads).map_err(E::from))
            })
        })
    }

    /// The workers for a batch of so many `items`. All are queued before any starts, so the lowest goes first.
    fn batch_workers(&mut self, items: usize) -> Vec<BatchWorker<'_>> {
        let runners = self.runners.iter_mut().take(items);
        runners
            .map(|runner| BatchWorker { place: runner.gate.as_ref().map(WorkerGate::join_queue), runner })
            .collect()
    }

    /// Gives `body` a token that interrupts the runs that it makes, but not the pool's later ones.
    fn with_halt<T>(&mut self, body: impl FnOnce(&mut Self, &Interrupt) -> T) -> T {
        let halt = self.interrupt.child_token();
        for runner in &mut self.runners {
            runner.set_interrupt(&halt);
        }
        let value = body(self, &halt);
        for runner in &mut self.runners {
            runner.set_interrupt(&self.interrupt);
        }
        value
    }

    /// Watches all the workers' agents at once, so that the wait is one `linger` time in all.
    fn watch_for_late_calls(&mut self) -> Option<LateCall> {
        let mut workers = Vec::new();
        thread::scope(|scope| {
            let mut watches = Vec::new();
            for runner in self.runners.iter_mut().filter(|runner| runner.has_run_external_agent()) {
                watches.push((runner.worker_index(), scope.spawn(|| runner.wait_for_late_call())));
            }
            for (worker, watch) in watches {
                // A watch that panicked has not shown the agent to be quiet.
                if watch.join().unwrap_or(true) {
                    workers.push(worker);
                }
            }
        });
        (!workers.is_empty()).then_some(LateCall { workers })
    }
}

/// A worker while it takes part in a batch of runs.
struct BatchWorker<'a> {
    runner: &'a mut Runner,
    /// Its place in the queue of an adaptive pool.
    place: Option<QueuePlace>,
}

impl BatchWorker<'_> {
    /// Blocks until it may start its next run.
    fn wait_for_turn(&self) {
        if let Some(place) = &self.place {
            place.wait_for_turn(&self.runner.interrupt);
        }
    }
}

/// One worker's part of [`Pool::stream`]. A chunk that an error cuts short is still sent.
fn produce_chunks<T>(
    runner: &mut Runner,
    chunks: impl Iterator<Item = Range<u64>>,
    work: impl Fn(&mut Runner, u64) -> Result<T, HarnessError>,
    sender: &SyncSender<Vec<T>>,
) -> Result<(), HarnessError> {
    for mut indexes in chunks {
        let mut results = Vec::new();
        let outcome = indexes.try_for_each(|index| work(runner, index).map(|result| results.push(result)));
        sender.send(results).map_err(|_| HarnessError::Interrupted)?;
        outcome?;
    }
    Ok(())
}

/// Takes one chunk from each worker in turn, until all have ended or `consume` fails.
fn consume_in_turn<T, E>(
    mut receivers: Vec<Receiver<Vec<T>>>,
    tick: Duration,
    mut consume: impl FnMut(Vec<T>) -> Result<(), E>,
) -> Result<(), E> {
    let mut turn = 0;
    while !receivers.is_empty() {
        turn %= receivers.len();
        match receivers[turn].recv_timeout(tick) {
            Ok(chunk) => {
                consume(chunk)?;
                turn += 1;
            }
            Err(RecvTimeoutError::Timeout) => consume(Vec::new())?,
            Err(RecvTimeoutError::Disconnected) => drop(receivers.remove(turn)),
        }
    }
    Ok(())
}

/// Puts results in the order of their indexes, until all workers have ended or `consume` fails.
fn consume_in_order<T, E>(
    receiver: Receiver<(u64, T)>,
    tick: Duration,
    mut consume: impl FnMut(Vec<T>) -> Result<(), E>,
) -> Result<(), E> {
    let mut early = BTreeMap::new();
    let mut next_index = 0;
    loop {
        match receiver.recv_timeout(tick) {
            Ok((index, result)) => drop(early.insert(index, result)),
            Err(RecvTimeoutError::Timeout) => {}
            // Results are left only behind a run that an error cut short.
            Err(RecvTimeoutError::Disconnected) => return consume(early.into_values().collect()),
        }
        let mut chunk = Vec::new();
        while let Some(result) = early.remove(&next_index) {
            chunk.push(result);
            next_index += 1;
        }
        consume(chunk)?;
    }
}

/// Waits for all the workers' threads. One worker's error interrupts the others, so any other error is the cause.
fn join_all(threads: Vec<ScopedJoinHandle<'_, Result<(), HarnessError>>>) -> Result<(), HarnessError> {
    let errors = threads.into_iter().filter_map(|thread| join(thread).err());
    errors.min_by_key(|error| matches!(error, HarnessError::Interrupted)).map_or(Ok(()), Err)
}

/// Waits for a worker's thread, and passes its panic on.
fn join<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Session;

    const TICK: Duration = Duration::from_secs(60);

    /// Calls `test` with a pool of one worker, a pool of three, and an adaptive pool of three.
    fn with_each_pool(test: impl Fn(&mut Pool)) {
        let agent = AgentUnderTest::InProcess(Arc::new(|_: Session| async { String::new() }));
        let mut adaptive = Jobs::from(3);
        adaptive.is_adaptive = true;
        for jobs in [1.into(), 3.into(), adaptive] {
            let ((), late_call) = Pool::scope(&PoolConfig::new(&agent, jobs, &Interrupt::new()), &test);
            assert_eq!(late_call, None);
        }
    }

    #[test]
    fn results_after_a_break_are_those_of_the_first_items() {
        let items: Vec<usize> = (0..1_000).collect();
        with_each_pool(|pool| {
            assert_eq!(pool.map_until(&items, |_, item| ControlFlow::Continue(*item)), items);
            let results = pool.map_until(&items, |_, item| {
                if *item >= 10 { ControlFlow::Break(*item) } else { ControlFlow::Continue(*item) }
            });
            assert!((11..=13).contains(&results.len()) && items.starts_with(&results), "{results:?}");
        });
    }

    #[test]
    fn an_error_ends_only_its_own_batch() {
        with_each_pool(|pool| {
            let failed = pool.try_map(&[1, 2, 3], |_, item| if *item == 2 { Err("two") } else { Ok(*item) });
            assert_eq!(failed, Err("two"));
            assert_eq!(pool.try_map(&[1, 2, 3], |_, item| Ok::<_, ()>(item * 2)), Ok(vec![2, 4, 6]));
        });
    }

    #[test]
    fn a_stream_is_in_order_and_ends_when_its_consumer_fails() {
        with_each_pool(|pool| {
            let mut seen = Vec::new();
            let consume = |chunk: Vec<u64>| {
                seen.extend(chunk);
                if seen.len() < 1_000 { Ok(()) } else { Err(HarnessError::Halted("enough".to_owned())) }
            };
            let streamed = pool.stream(u64::MAX, TICK, |_, index| Ok(index), consume);
            assert!(matches!(streamed, Err(HarnessError::Halted(_))));
            assert!(seen.iter().copied().eq(0..seen.len() as u64));
        });
    }

    #[test]
    fn a_stream_reports_the_error_that_interrupted_it() {
        with_each_pool(|pool| {
            let work = |_: &mut Runner, index| match index {
                500 => Err(HarnessError::Halted("down".to_owned())),
                _ => Ok(index),
            };
            let streamed = pool.stream(1_000, TICK, work, |_| Ok::<(), HarnessError>(()));
            assert!(matches!(streamed, Err(HarnessError::Halted(_))));
        });
    }
}
