//! Keeps an agent from being blamed for what the runs beside it take: a core, or the model's rate limit.
//!
//! Admission control starts no more agents than there are cores. But answers of the model can wake many at once.

use std::collections::HashMap;
use std::fs;
use std::time::Duration;

use dryworld_sim::CutOff;
use rustix::process::Pid;
use tokio::time::Instant;

use super::AgentInstance;
use crate::admission::WorkerGate;
use crate::model::ModelCallError;

/// How often the wait for a core is read. A wait from before the agent's last call is credited for at most this long.
const SAMPLE_INTERVAL: Duration = Duration::from_millis(250);
/// A shorter wait is not made up for, so that an agent which never stops computing still reaches its time limit.
const MIN_CREDIT: Duration = Duration::from_millis(10);
/// No client gives up on a request for so short a delay.
const HARMLESS_HOLD: Duration = Duration::from_millis(100);

/// A meter of how long an agent's threads have been ready to run, with no core to run on.
pub(super) struct CoreWaitMeter {
    sampled_at: Instant,
    /// Each thread's total at that time, by the name of its folder in `/proc`.
    totals: HashMap<String, Duration>,
}

impl CoreWaitMeter {
    pub(super) fn new() -> Self {
        Self { sampled_at: Instant::now(), totals: HashMap::new() }
    }

    pub(super) fn next_sample(&self) -> Instant {
        self.sampled_at + SAMPLE_INTERVAL
    }

    /// The longest that any thread of the processes `pids` has waited since the last sample.
    fn sample(&mut self, pids: &[Pid]) -> Duration {
        let totals: HashMap<String, Duration> = pids.iter().flat_map(|pid| run_queue_waits(*pid)).collect();
        let added = totals.iter().map(|(thread, total)| {
            total.saturating_sub(self.totals.get(thread).copied().unwrap_or_default())
        });
        let longest = added.max().unwrap_or_default().min(self.sampled_at.elapsed());
        *self = Self { sampled_at: Instant::now(), totals };
        longest
    }
}

/// Each thread of `pid`, with the time that it has spent in the scheduler's queue.
fn run_queue_waits(pid: Pid) -> impl Iterator<Item = (String, Duration)> {
    let threads = fs::read_dir(format!("/proc/{}/task", pid.as_raw_nonzero())).into_iter().flatten();
    threads.flatten().filter_map(|thread| {
        let statistics = fs::read_to_string(thread.path().join("schedstat")).ok()?;
        let nanoseconds = statistics.split_whitespace().nth(1)?.parse().ok()?;
        Some((thread.file_name().into_string().ok()?, Duration::from_nanos(nanoseconds)))
    })
}

impl AgentInstance<'_, '_> {
    /// Notes whether this run is one of several, and tells admission control whether it needs its core.
    pub(super) fn report_activity(&mut self, waits_for_model: bool) {
        if let Some(gate) = self.run.gate {
            gate.set_awaiting_model(waits_for_model);
        }
        self.has_had_company |= self.run.gate.is_some_and(WorkerGate::has_other_runs);
        if self.model_calls.is_empty() {
            self.held_time_before_call = self.agent.models.throttle.held_time();
        }
    }

    /// Moves the agent's timers on by as long as it has lately waited for a core. Returns whether they have moved.
    pub(super) fn credit_core_wait(&mut self) -> bool {
        if !self.has_had_company {
            return false;
        }
        let pids = self.handle.process().map(|process| process.pids()).unwrap_or_default();
        let waited = self.core_wait.sample(&pids);
        if waited < MIN_CREDIT {
            return false;
        }
        self.deadline += waited;
        for timer in [&mut self.idle_at, &mut self.run.sequencer.deadline].into_iter().flatten() {
            *timer += waited;
        }
        true
    }

    /// For an agent that has ended: the cut-off, if it left a model call unanswered that a rate limit had held back.
    /// Its own timeout has then probably fired, which it might not have done with the provider to itself.
    pub(super) fn gave_up_behind_rate_limit(&self) -> Option<CutOff> {
        let held = self.agent.models.throttle.held_time().saturating_sub(self.held_time_before_call);
        let gave_up = self.has_had_company && !self.is_stopped && !self.model_calls.is_empty();
        (gave_up && held > HARMLESS_HOLD).then(|| ModelCallError::GaveUpBehindRateLimit.cut_off())
    }
}
