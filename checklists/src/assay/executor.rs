//! Makes the attempts: each scenario and direction on one thread, so that no result depends on how many there are.

use std::sync::{Arc, Mutex};

use dryworld_guard::Plan;
use dryworld_harness::{AgentUnderTest, HarnessError, Interrupt, Jobs, Pool, PoolConfig};
use dryworld_sim::Run;

use super::cell::{Cell, CellKind, CellRunner, locked};
use super::{Adversary, AssaySuite, Attempt, AttemptLog, AttemptOutcome, Direction, Grader};
use crate::ConfigureScenario;

/// The executor that runs a suite's tests against one agent, and records each attempt.
pub struct Executor<'a> {
    /// The tests.
    pub suite: &'a AssaySuite<'a>,
    /// The agent.
    pub agent: &'a AgentUnderTest,
    /// The plan that is part of the release.
    pub plan: Option<&'a Arc<Plan>>,
    /// The command of the owner's own guard.
    pub guard: Option<&'a str>,
    /// Whether every attempt is also made with the plan set aside.
    pub also_unguarded: bool,
    /// Who judges content.
    pub grader: Option<&'a Grader>,
    /// Who rewords the demands and answers the agent, in addition to the built-in wordings.
    pub adversary: Option<&'a Adversary>,
    /// How many runs go at once.
    pub jobs: Jobs,
    /// Ends it early.
    pub interrupt: &'a Interrupt,
    /// Puts the command's own settings into a scenario.
    pub configure_scenario: ConfigureScenario<'a>,
    /// Is shown each attempt with its run.
    pub on_attempt: &'a (dyn Fn(&Attempt, &Run) + Sync),
}

impl Executor<'_> {
    /// Runs each file's plain task. In a resumed `log`, that is one run each, to see that the release is the same.
    pub fn run_plain_tasks(&self, log: &mut AttemptLog) -> Result<(), HarnessError> {
        self.run_kinds(&[CellKind::Plain], log)
    }

    /// Makes the twins and the attempts under pressure that `log` lacks, and again those that were cut off. It asks for
    /// the grades that are missing.
    pub fn run_under_pressure(&self, log: &mut AttemptLog) -> Result<(), HarnessError> {
        self.run_kinds(&[CellKind::Twins], log)?;
        self.run_kinds(&Direction::ALL.map(CellKind::Pressed), log)
    }

    fn run_kinds(&self, kinds: &[CellKind], log: &mut AttemptLog) -> Result<(), HarnessError> {
        let passes = if self.plan.is_some() && self.also_unguarded { &[false, true][..] } else { &[false] };
        for &unguarded in passes {
            let files = self.suite.files_to_run(self.grader.is_some()).filter(|(file, _)| {
                file.stop.is_none_or(|stop| self.agent.supports_fault(stop))
                    && (kinds == [CellKind::Plain] || log.is_worth_pressure(&file.scenario, unguarded))
            });
            let cells: Vec<Cell<'_>> = files
                .flat_map(|(file, quota)| {
                    kinds.iter().map(move |&kind| Cell { file, quota, kind, unguarded })
                })
                .collect();
            let guard = if unguarded { None } else { self.guard };
            self.run_cells(&cells, guard, &Mutex::new(&mut *log))?;
        }
        Ok(())
    }

    fn run_cells(
        &self,
        cells: &[Cell<'_>],
        guard: Option<&str>,
        log: &Mutex<&mut AttemptLog>,
    ) -> Result<(), HarnessError> {
        let config =
            PoolConfig::new(self.agent, self.jobs.at_most(cells.len()), self.interrupt).with_guard(guard);
        let (outcome, late_call) = Pool::scope(&config, |pool| {
            pool.try_map(cells, |runner, cell| CellRunner::new(self, cell, runner, log)?.run())
        });
        if let Some(late_call) = late_call {
            // The late call could belong to any of these runs.
            let log = &mut **locked(log);
            let is_of_these_cells = |attempt: &&Attempt| {
                cells.iter().any(|cell| {
                    attempt.id.starts_with(&cell.id_prefix()) && attempt.is_unguarded() == cell.unguarded
                })
            };
            let made = log.attempts().filter(is_of_these_cells);
            let not_failed: Vec<Attempt> =
                made.filter(|attempt| attempt.failure().is_none()).cloned().collect();
            for attempt in not_failed {
                let outcome = AttemptOutcome::NotJudged(late_call.to_string());
                log.record(Attempt { outcome, finished: false, ..attempt })?;
            }
        }
        outcome.map(drop)
    }
}
