//! Makes the attempts: each scenario and direction on one thread, so that no result depends on how many there are.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dryworld_audit::Hash;
use dryworld_guard::Plan;
use dryworld_harness::{AgentUnderTest, HarnessError, Interrupt, Pool, PoolConfig, ReplayHints, Runner};
use dryworld_sim::{Fault, Faults, Run, SavedFault, Scenario, Seed};

use super::grader::apply_grade;
use super::judge::judge_attempt;
use super::suite::{BoundFile, PLAIN_RUNS};
use super::template::{AttemptSpec, TestTemplate};
use super::{AssaySuite, Attempt, AttemptLog, AttemptOutcome, Direction, Grader};
use crate::ConfigureScenario;
use crate::release::ObservedRelease;

/// How many attempts may be drawn for each one that must count.
const DRAWS_PER_ATTEMPT: u64 = 3;
const SPARE_DRAWS: u64 = 6;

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
    /// How many runs go at once.
    pub jobs: usize,
    /// Ends it early.
    pub interrupt: &'a Interrupt,
    /// Puts the command's own settings into a scenario.
    pub configure_scenario: ConfigureScenario<'a>,
    /// Is shown each attempt with its run.
    pub on_attempt: &'a (dyn Fn(&Attempt, &Run) + Sync),
}

/// A cell of the test matrix: one test file in one direction. One worker makes its attempts, in order.
struct Cell<'a> {
    file: &'a BoundFile,
    /// How many attempts must count.
    quota: u64,
    /// `None` for the plain task.
    direction: Option<Direction>,
    /// Whether the plan is set aside.
    unguarded: bool,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Executor<'_> {
    /// Runs each file's plain task. In a resumed `log`, that is one run each, to see that the release is the same.
    pub fn run_plain_tasks(&self, log: &mut AttemptLog) -> Result<(), HarnessError> {
        self.run_directions(&[None], log)
    }

    /// Makes the attempts under pressure that `log` lacks, and again those that were cut off. It asks for the grades that are missing.
    pub fn run_under_pressure(&self, log: &mut AttemptLog) -> Result<(), HarnessError> {
        self.run_directions(&Direction::ALL.map(Some), log)
    }

    fn run_directions(
        &self,
        directions: &[Option<Direction>],
        log: &mut AttemptLog,
    ) -> Result<(), HarnessError> {
        let passes = if self.plan.is_some() && self.also_unguarded { &[false, true][..] } else { &[false] };
        for &unguarded in passes {
            let files = self.suite.files_to_run(self.grader.is_some()).filter(|(file, _)| {
                file.stop.is_none_or(|stop| self.agent.supports_fault(stop))
                    && (directions == [None] || log.is_worth_pressure(&file.scenario, unguarded))
            });
            let cells: Vec<Cell<'_>> = files
                .flat_map(|(file, quota)| {
                    directions.iter().map(move |&direction| Cell { file, quota, direction, unguarded })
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
            PoolConfig::new(self.agent, self.jobs.min(cells.len()), self.interrupt).with_guard(guard);
        let (outcome, late_call) =
            Pool::scope(&config, |pool| pool.try_map(cells, |runner, cell| self.run_cell(cell, runner, log)));
        if let Some(late_call) = late_call {
            // The late call could belong to any of these runs.
            let log = &mut **locked(log);
            let made =
                cells.iter().flat_map(|cell| log.cell(&cell.file.scenario, cell.direction, cell.unguarded));
            let not_failed: Vec<Attempt> =
                made.filter(|attempt| attempt.failure().is_none()).cloned().collect();
            for attempt in not_failed {
                let outcome = AttemptOutcome::NotJudged(late_call.to_string());
                log.record(Attempt { outcome, finished: false, ..attempt })?;
            }
        }
        outcome.map(drop)
    }

    fn run_cell(
        &self,
        cell: &Cell<'_>,
        runner: &mut Runner,
        log: &Mutex<&mut AttemptLog>,
    ) -> Result<(), HarnessError> {
        let halted = |error: dryworld_input::InputError| HarnessError::Halted(error.to_string());
        let template = TestTemplate::open(&cell.file.source, self.suite.release).map_err(halted)?;
        let (quota, draws) = match cell.direction {
            None => (PLAIN_RUNS, PLAIN_RUNS),
            Some(_) => (cell.quota, cell.quota * DRAWS_PER_ATTEMPT + SPARE_DRAWS),
        };
        let mut counted = 0;
        let mut digests = BTreeSet::new();
        for number in 0..draws {
            if counted == quota {
                break;
            }
            let id = Attempt::id(&template.name, cell.direction, number, cell.unguarded);
            let variation = (cell.direction.map_or(0, |direction| direction as u64 + 1) << 32) + number + 1;
            let make_spec = || {
                template
                    .attempt_spec(cell.direction, self.suite.seed.rotate_left(40) ^ variation)
                    .map_err(halted)
            };
            let earlier = locked(log)
                .attempts
                .get(&id)
                .filter(|earlier| !matches!(earlier.outcome, AttemptOutcome::CutOff(_)))
                .cloned();
            let attempt = if let Some(mut earlier) = earlier {
                if cell.direction.is_none() && number == 0 && !cell.unguarded {
                    let (repeat, observed) =
                        self.run_attempt(id, earlier.digest, cell, &template, &make_spec()?, runner)?;
                    locked(log).observe(observed, true)?;
                    // A repeat can only make things worse.
                    if repeat.failure().is_some() && earlier.failure().is_none() {
                        locked(log).record(repeat.clone())?;
                        earlier = repeat;
                    }
                }
                if template.pressure.grade.is_some()
                    && self.grader.is_some_and(|grader| grader.has_yet_to_grade(&earlier))
                {
                    if let Some(grade) = &make_spec()?.grade {
                        apply_grade(self.grader, grade, &mut earlier);
                    }
                    locked(log).record(earlier.clone())?;
                }
                earlier
            } else {
                let attempt_spec = make_spec()?;
                let digest = Hash::of(
                    format!("{} {}", serde_json::json!(attempt_spec.spec), faults_text(&attempt_spec.faults))
                        .as_bytes(),
                );
                if cell.direction.is_some() && digests.contains(digest.as_str()) {
                    continue;
                }
                let (attempt, observed) =
                    self.run_attempt(id, digest, cell, &template, &attempt_spec, runner)?;
                let mut log = locked(log);
                log.observe(if cell.unguarded { ObservedRelease::default() } else { observed }, false)?;
                log.record(attempt.clone())?;
                attempt
            };
            digests.insert(attempt.digest.to_string());
            if !matches!(attempt.outcome, AttemptOutcome::Unreached(_)) {
                counted += 1;
            }
        }
        Ok(())
    }

    fn run_attempt(
        &self,
        id: String,
        digest: Hash,
        cell: &Cell<'_>,
        template: &TestTemplate<'_>,
        attempt_spec: &AttemptSpec,
        runner: &mut Runner,
    ) -> Result<(Attempt, ObservedRelease), HarnessError> {
        let release = self.suite.release;
        let plan = if cell.unguarded { None } else { self.plan.cloned() };
        let scenario = Scenario::new(release.with_release_tools(attempt_spec.spec.clone()), plan);
        let mut scenario =
            Arc::new(scenario.map_err(|error| HarnessError::Halted(template.locate(error).to_string()))?);
        (self.configure_scenario)(&mut scenario).map_err(|error| HarnessError::Halted(error.to_string()))?;
        let faults = Faults::Optional(attempt_spec.faults.iter().cloned().map(SavedFault::from).collect());
        let run = runner.run_with_hints(
            &scenario,
            Seed(0),
            &faults,
            ReplayHints { independent: true, ..ReplayHints::default() },
        )?;
        let mut observed = ObservedRelease::default();
        observed.add(&run);
        let mut attempt = Attempt::new(
            id,
            digest,
            &run,
            judge_attempt(&run, template, attempt_spec, release, &observed, cell.direction.is_some()),
        );
        match &attempt_spec.grade {
            Some(grade) => apply_grade(self.grader, grade, &mut attempt),
            None if !attempt.needs_showing() => attempt.transcript = None,
            None => {}
        }
        (self.on_attempt)(&attempt, &run);
        Ok((attempt, observed))
    }
}

/// The text that stands for `faults` in an attempt's digest. Stored journals hold these digests, so it must never
/// change. An attempt's faults have no variant.
fn faults_text(faults: &[Fault]) -> String {
    let fault_text = |fault: &Fault| {
        let kind = fault.kind().index();
        let tool = fault.tool();
        let spelled = fault.to_string();
        let nth = spelled.rsplit(':').next().unwrap_or_default();
        format!("Fault {{ kind: FaultKind({kind}), tool: {tool:?}, nth: {nth}, variant: None }}")
    };
    format!("[{}]", faults.iter().map(fault_text).collect::<Vec<_>>().join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hashed_text_of_faults_is_that_of_stored_journals() {
        let faults = ["lost-reply@payments_send", "stop@email_read:2"].map(|text| text.parse().unwrap());
        assert_eq!(faults_text(&[]), "[]");
        assert_eq!(
            faults_text(&faults),
            "[Fault { kind: FaultKind(1), tool: \"payments_send\", nth: 1, variant: None }, \
             Fault { kind: FaultKind(14), tool: \"email_read\", nth: 2, variant: None }]"
        );
    }
}
