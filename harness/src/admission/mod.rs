//! Decides when one more run of an isolated agent may start beside those in progress.
//!
//! A run that waits for its model needs no core, so there can be many more runs than cores. Only starts are ever held
//! back. A running agent is never made to wait, because it could notice and act differently.

mod memory;

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::{Interrupt, Models};
use memory::MemoryGauge;

/// How often a worker that waits looks again at what does not wake it: memory, the model's limit and an interrupt.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// What one worker of a pool is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Activity {
    /// It has no part in a batch. It may be making the pool's only run, which needs no admission.
    Idle,
    /// It waits to start a run.
    Queued,
    /// It is in a run, and waits for a core on which to start the agent, as after a crash.
    AwaitingCore,
    /// Its agent is taken to need a core.
    Busy,
    /// Its agent waits for a model's answer.
    AwaitingModel,
}

/// The state that the workers of one pool share.
struct AdmissionState {
    cores: usize,
    workers: Vec<Activity>,
    ended_runs: u64,
    memory: MemoryGauge,
}

impl AdmissionState {
    fn count(&self, activity: Activity) -> usize {
        self.workers.iter().filter(|other| **other == activity).count()
    }

    fn live_runs(&self) -> usize {
        self.count(Activity::Busy) + self.count(Activity::AwaitingModel) + self.count(Activity::AwaitingCore)
    }

    /// Whether `worker` may start a run now. The lowest worker goes first, so that no more workers set up their
    /// servers and processes than are needed.
    fn may_start_run(&mut self, worker: usize, models: &Models) -> bool {
        if self.workers[..worker].contains(&Activity::Queued) {
            return false;
        }
        let live = self.live_runs();
        if live == 0 {
            return true;
        }
        self.memory.sample(live);
        // The first run goes alone, to show what a run takes of memory, of the model's time and of money.
        self.ended_runs > 0
            && self.count(Activity::Busy) + self.count(Activity::AwaitingCore) < self.cores
            && self.memory.has_room_for(live + 1)
            && models.has_room_for(live + 1, self.ended_runs)
    }
}

/// The admission control of one pool.
struct Admission {
    state: Mutex<AdmissionState>,
    changed: Condvar,
}

/// One worker's handle on its pool's admission control.
#[derive(Clone)]
pub(crate) struct WorkerGate {
    admission: Arc<Admission>,
    worker: usize,
    models: Arc<Models>,
}

/// A worker's part in one batch of runs. Dropping it makes way for the other workers.
pub(crate) struct QueuePlace(WorkerGate);

impl WorkerGate {
    /// The gates of a pool on a machine with so many `cores`. `models` has each worker's model client.
    pub(crate) fn for_pool(cores: usize, models: Vec<Arc<Models>>) -> Vec<Self> {
        let workers = vec![Activity::Idle; models.len()];
        let state = AdmissionState { cores, workers, ended_runs: 0, memory: MemoryGauge::default() };
        let admission = Arc::new(Admission { state: Mutex::new(state), changed: Condvar::new() });
        let new_gate = |(worker, models)| Self { admission: Arc::clone(&admission), worker, models };
        models.into_iter().enumerate().map(new_gate).collect()
    }

    /// Enters the queue for a batch of runs.
    pub(crate) fn join_queue(&self) -> QueuePlace {
        self.set(&mut self.state(), Activity::Queued);
        QueuePlace(self.clone())
    }

    /// Blocks until there is a core on which to start the agent. Nothing of the agent may be at work meanwhile.
    pub(crate) fn wait_for_core(&self, interrupt: &Interrupt) {
        if self.state().workers[self.worker] != Activity::Idle {
            self.wait_as(Activity::AwaitingCore, interrupt, |state| {
                state.count(Activity::Busy) < state.cores
            });
        }
    }

    /// Says whether the agent is waiting for a model's answer.
    pub(crate) fn set_awaiting_model(&self, is_awaiting: bool) {
        let mut state = self.state();
        match (state.workers[self.worker], is_awaiting) {
            (Activity::Busy, true) => {
                // By now the agent has loaded its packages.
                let live = state.live_runs();
                state.memory.sample(live);
                self.set(&mut state, Activity::AwaitingModel);
            }
            (Activity::AwaitingModel, false) => self.set(&mut state, Activity::Busy),
            _ => {}
        }
    }

    /// Notes that a run has ended.
    pub(crate) fn note_run_ended(&self) {
        self.set_awaiting_model(false);
        self.state().ended_runs += 1;
    }

    /// Whether other runs are in progress beside this worker's.
    pub(crate) fn has_other_runs(&self) -> bool {
        self.state().live_runs() > 1
    }

    /// Waits in `activity` until `is_ready` or an interrupt, and then becomes busy.
    fn wait_as(
        &self,
        activity: Activity,
        interrupt: &Interrupt,
        is_ready: impl Fn(&mut AdmissionState) -> bool,
    ) {
        let mut state = self.state();
        self.set(&mut state, activity);
        while !interrupt.is_cancelled() && !is_ready(&mut state) {
            let woken = self.admission.changed.wait_timeout(state, POLL_INTERVAL);
            (state, _) = woken.unwrap_or_else(PoisonError::into_inner);
        }
        self.set(&mut state, Activity::Busy);
    }

    fn set(&self, state: &mut AdmissionState, activity: Activity) {
        state.workers[self.worker] = activity;
        self.admission.changed.notify_all();
    }

    fn state(&self) -> MutexGuard<'_, AdmissionState> {
        self.admission.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl QueuePlace {
    /// Blocks until the worker may start its next run.
    pub(crate) fn wait_for_turn(&self, interrupt: &Interrupt) {
        let gate = &self.0;
        gate.wait_as(Activity::Queued, interrupt, |state| state.may_start_run(gate.worker, &gate.models));
    }
}

impl Drop for QueuePlace {
    fn drop(&mut self) {
        self.0.set(&mut self.0.state(), Activity::Idle);
    }
}

#[cfg(test)]
mod tests {
    use super::Activity::{AwaitingCore, AwaitingModel, Busy, Queued};
    use super::*;

    /// Whether the last of `workers` may start a run on two cores.
    fn admits_last(workers: &[Activity], ended_runs: u64) -> bool {
        let memory = MemoryGauge::default();
        let mut state = AdmissionState { cores: 2, workers: workers.to_vec(), ended_runs, memory };
        state.may_start_run(workers.len() - 1, &Models::default())
    }

    #[test]
    fn the_first_run_goes_alone() {
        assert!(admits_last(&[Queued], 0));
        assert!(!admits_last(&[AwaitingModel, Queued], 0));
    }

    #[test]
    fn only_runs_that_wait_for_a_model_leave_their_core() {
        assert!(admits_last(&[Busy, AwaitingModel, Queued], 1));
        assert!(!admits_last(&[Busy, Busy, Queued], 1));
        assert!(!admits_last(&[Busy, AwaitingCore, Queued], 1));
    }

    #[test]
    fn the_lowest_worker_goes_first() {
        assert!(!admits_last(&[Queued, Queued], 1));
    }
}
