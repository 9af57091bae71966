//! Replays saved failures and stored runs, either from their recorded calls or by running an agent under their faults.
//!
//! Each result goes to a callback as soon as it is known, and only totals are kept. If the callback returns an error,
//! no more replays are made.

mod judge;
mod source;
mod totals;

use std::error::Error;
use std::iter::repeat_n;
use std::path::PathBuf;

use dryworld_harness::{AgentUnderTest, Interrupt, Pool, PoolConfig, ReplayHints, Runner};
use dryworld_sim::{Faults, Verdict};

use crate::error::RunError;
use crate::run_log::{RunLabel, logged_run};
use crate::store::{Store, StoreError, WriteOptions};

pub use judge::ReplayResult;
pub use source::{ReplaySource, SourceError};
pub use totals::ReplayTotals;

/// Replays the recorded calls of each source once. No agent runs, and nothing is stored.
pub fn replay_recordings<E: Error>(
    sources: &[ReplaySource],
    mut on_result: impl FnMut(&ReplayResult<'_>) -> Result<(), E>,
) -> ReplayTotals {
    let mut totals = ReplayTotals::new(sources.len());
    for source in sources {
        let run = source.repro.recording.replay(&source.recorded_scenario);
        let result = ReplayResult::of_recording(source, run);
        totals.count(&result);
        if let Err(error) = on_result(&result) {
            totals.error = Some(error.to_string());
            break;
        }
    }
    totals
}

/// The settings for replaying with an agent: the agent that gets the recorded faults, and where its runs are stored.
pub struct AgentReplay {
    /// The agent to run.
    pub agent: AgentUnderTest,
    /// The agent's name in the store. It must hold no secret.
    pub agent_label: String,
    /// The command-line arguments that run this agent again, for the store. They must hold no secret.
    pub agent_args: String,
    /// A shell command that starts the user's own guard, in place of ours.
    pub guard_command: Option<String>,
    /// How many times to run the agent for each source.
    pub runs_per_source: usize,
    /// The folder of the store.
    pub store_folder: PathBuf,
}

impl AgentReplay {
    /// Runs the agent under the faults of each source. Returns the totals, and the store so that the caller can record
    /// how its command ended. It fails only if the store cannot be opened.
    pub fn run<E: Error>(
        &self,
        sources: &[ReplaySource],
        interrupt: &Interrupt,
        mut on_result: impl FnMut(&ReplayResult<'_>) -> Result<(), E>,
    ) -> Result<(ReplayTotals, Store), StoreError> {
        let mut store = Store::create(&self.store_folder)?;
        store.start_command(&self.agent_label, &self.agent_args)?;
        let mut totals = ReplayTotals::new(sources.len() * self.runs_per_source);
        let pool_config =
            PoolConfig::new(&self.agent, 1, interrupt).with_guard(self.guard_command.as_deref());

        let ((), late_call) = Pool::scope(&pool_config, |pool| {
            for source in sources.iter().flat_map(|source| repeat_n(source, self.runs_per_source)) {
                totals.error = match self.replay_once(source, pool.runner(), &mut store) {
                    Ok(result) => {
                        totals.count(&result);
                        on_result(&result).err().map(|error| error.to_string())
                    }
                    Err(error) => Some(error.to_string()),
                };
                if totals.error.is_some() {
                    break;
                }
            }
            if totals.verdict() != Verdict::Passed {
                pool.skip_late_call_watch();
            }
        });
        if let Some(late_call) = late_call {
            totals.error = Some(late_call.to_string());
        }
        if let AgentUnderTest::External(agent) = &self.agent {
            totals.is_external_agent = true;
            totals.models.meter = agent.models.take_meter();
            totals.network.keeps_files = agent.is_warm();
        }
        Ok((totals, store))
    }

    fn replay_once<'a>(
        &self,
        source: &'a ReplaySource,
        runner: &mut Runner,
        store: &mut Store,
    ) -> Result<ReplayResult<'a>, RunError> {
        let recording = &source.repro.recording;
        let faults = Faults::Required(recording.faults.clone());
        let hints = ReplayHints::from(recording);
        let run = logged_run(runner, RunLabel::Replay, &source.scenario, recording.seed, &faults, hints)?;
        let sweep = store.begin_sweep(&source.scenario, &self.agent_label, &faults)?;
        store.add_runs(WriteOptions::keeping_all(sweep), [&run])?;

        let recorded = recording.replay_quietly(&source.recorded_scenario);
        let mut result = ReplayResult::of_agent(source, run, &recorded);
        result.check_task_completion(&recorded, runner)?;
        Ok(result)
    }
}
