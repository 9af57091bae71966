//! Replays saved failures and stored runs, either from their recorded calls or by running an agent under their faults.
//!
//! Each result goes to a callback as soon as it is known, and only totals are kept. If the callback returns an error,
//! no more replays are made.

mod judge;
mod source;
mod totals;
mod update;

use std::error::Error;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use dryworld_harness::{
    AgentUnderTest, HarnessError, Interrupt, Jobs, ModelGrader, Pool, PoolConfig, ReplayHints, Runner,
    Surroundings,
};
use dryworld_sim::{CutOff, Faults, Run, Verdict, proof};

use crate::error::RunError;
use crate::results::ReplaySummary;
use crate::run_log::{RunLabel, logged_run};
use crate::store::{BATCH_WAIT, Store, StoreError, Summary, WriteOptions};
use crate::verdict::{passed_if, worse};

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
    /// The model that judges what the agent says.
    pub grader: Option<Arc<ModelGrader>>,
    /// The backend and the played user's model. Without them, the recorded answers stand in.
    pub surroundings: Surroundings,
    /// How many replays to report for each source. If all pass, more runs may be made to prove the fix.
    pub runs_per_source: usize,
    /// How many runs of one source are made in parallel.
    pub jobs: Jobs,
    /// Whether to add the new model answers of a proved fix to its repro file.
    pub update: bool,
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
        let pool_config = PoolConfig::new(&self.agent, self.jobs, interrupt)
            .with_guard(self.guard_command.as_deref())
            .with_grader(self.grader.as_ref())
            .with_surroundings(&self.surroundings);

        let mut summaries = Vec::new();
        let ((), late_call) = Pool::scope(&pool_config, |pool| {
            for source in sources {
                let mut worst: Option<ReplaySummary> = None;
                let replayed = self.replay_source(source, pool, &mut store, |result| {
                    totals.count(result);
                    if worst
                        .as_ref()
                        .is_none_or(|worst| worse(worst.verdict, result.verdict) == result.verdict)
                    {
                        worst = Some(result.summary());
                    }
                    on_result(result).map_err(|error| error.to_string())
                });
                summaries.extend(worst);
                if let Err(error) = replayed {
                    totals.error = Some(error.to_string());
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
        for mut summary in summaries {
            // An error may have cut the proof short, and a late call may belong to any replay.
            summary.verdict = worse(summary.verdict, passed_if(totals.error.is_none()));
            store.add_summary(&self.agent_label, &Summary::Replay(summary));
        }
        if let AgentUnderTest::External(agent) = &self.agent {
            totals.is_external_agent = true;
            totals.models.meter = agent.models.take_meter();
            totals.network.keeps_files = agent.is_warm();
        }
        Ok((totals, store))
    }

    /// Makes the replays of one source, and reports them in order.
    fn replay_source(
        &self,
        source: &ReplaySource,
        pool: &mut Pool,
        store: &mut Store,
        mut on_result: impl FnMut(&ReplayResult<'_>) -> Result<(), String>,
    ) -> Result<(), Box<dyn Error>> {
        let mut passes = 0;
        // If all pass, the last is reported only once the proof has been made.
        let mut unproved = None;
        let replay = |runner: &mut Runner, _| replay_once(source, runner, 0);
        pool.stream(self.runs_per_source as u64, BATCH_WAIT, replay, |results| {
            for result in results {
                self.store_run(&result.run, source, store)?;
                passes += usize::from(result.verdict == Verdict::Passed);
                if passes == self.runs_per_source {
                    unproved = Some(result);
                } else {
                    on_result(&result)?;
                }
            }
            Ok::<(), Box<dyn Error>>(())
        })?;
        if let Some(last) = unproved {
            let mut repeats = Vec::new();
            let mut result = self.prove(last, pool, store, &mut repeats)?;
            self.update_file(&mut result, &repeats)?;
            on_result(&result)?;
        }
        Ok(())
    }

    /// Goes on from the last of the replays that were asked for, which have all passed, until the fix is proved. Returns
    /// `last` with the count, or else the first further replay that does not pass.
    fn prove<'a>(
        &self,
        mut last: ReplayResult<'a>,
        pool: &mut Pool,
        store: &mut Store,
        repeats: &mut Vec<Run>,
    ) -> Result<ReplayResult<'a>, RunError> {
        let source = last.source;
        if !pool.runner().has_external_agent() || source.repro.invariants_to_prove().is_empty() {
            return Ok(last);
        }
        let needed = proof::passes_needed(source.repro.recurrence).max(self.runs_per_source);
        let known = proof::describe(source.repro.recurrence);
        if needed > proof::MAX_PROOF_RUNS.max(self.runs_per_source) {
            last.verdict = Verdict::NotJudged;
            last.finding += &format!(
                " {known}, so it takes {needed} runs to prove a fix. Ask for them with --runs {needed}."
            );
            return Ok(last);
        }
        // The replays so far all had the recorded dice, so for a preloaded recording they count as one.
        let is_preloaded = source.repro.recording.preloaded.is_some();
        let passed = if is_preloaded { 1 } else { self.runs_per_source };
        let numbers: Vec<usize> = (passed + 1..=needed).collect();
        // Each repeat with other dice may need model answers of its own. Any other pass is not kept.
        let keeps_passes = self.update && is_preloaded;
        let outcomes =
            pool.map_until(&numbers, |runner, number| match replay_once(source, runner, number - 1) {
                Ok(again) if again.verdict == Verdict::Passed => {
                    ControlFlow::Continue(keeps_passes.then_some(Ok(again)))
                }
                other => ControlFlow::Break(Some(other)),
            });
        for (number, outcome) in numbers.iter().zip(outcomes) {
            if let Some(mut again) = outcome.transpose()? {
                if again.verdict == Verdict::Passed {
                    repeats.push(again.run);
                    continue;
                }
                self.store_run(&again.run, source, store)?;
                again.finding += &format!(
                    " This was run {number}, and those before it had passed: the agent does not act the same way each time."
                );
                return Ok(again);
            }
        }
        last.finding += &format!(
            " {known}. The agent has now passed {needed} in a row, which it would do by chance less than once in 10,000 times."
        );
        last.runs = needed;
        Ok(last)
    }

    fn update_file(&self, result: &mut ReplayResult<'_>, repeats: &[Run]) -> Result<(), RunError> {
        if self.update && result.verdict == Verdict::Passed {
            let added = update::add_answers(result.source, [&result.run].into_iter().chain(repeats))
                .map_err(|error| RunError::ReproNotWritten(PathBuf::from(&result.source.name), error))?;
            result.finding += &format!(" New model answers and grades added to the file: {added}.");
        }
        Ok(())
    }

    fn store_run(&self, run: &Run, source: &ReplaySource, store: &mut Store) -> Result<(), StoreError> {
        let faults = Faults::Required(source.repro.recording.faults.clone());
        let sweep = store.begin_sweep(&source.scenario, &self.agent_label, &faults)?;
        store.add_runs(WriteOptions::keeping_all(sweep), [run])
    }
}

/// `repeat` chooses the dice of a preloaded agent. With 0, they are the recorded ones.
fn replay_once<'a>(
    source: &'a ReplaySource,
    runner: &mut Runner,
    repeat: usize,
) -> Result<ReplayResult<'a>, HarnessError> {
    let recording = &source.repro.recording;
    let faults = Faults::Required(recording.faults.clone());
    let dice = recording.preloaded.as_ref().map(|recorded| recorded.for_repeat(repeat));
    let hints = ReplayHints { preloaded: dice.as_ref(), ..recording.into() };
    let run = logged_run(runner, RunLabel::Replay, &source.scenario, recording.seed, &faults, hints)?;
    let mut result = ReplayResult::of_agent(source, run, runner)?;
    if dice != recording.preloaded && matches!(result.run.recording.cut_off, Some(CutOff::NoModel(_))) {
        result.finding += " The fix is tested several times, each time with different random values. If one is in the prompt, prove the fix against the model with --update, or --mask it.";
    }
    Ok(result)
}
