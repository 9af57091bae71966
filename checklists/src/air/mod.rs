//! The AIR-Checklist v1.3 of the AI Reliability Institute, tested by behaviour.
//!
//! Each check compares runs of the scenarios in `scenarios/air` with a plain one. Where a check is about the code around
//! the model, a scripted model answers in place of the real one.

mod assessment;
mod catalogue;
mod check_result;
mod executor;
mod judges;
mod model;
mod score;
mod trail;
mod trial_run;
mod trials;

use std::sync::Arc;
use std::time::Duration;

use dryworld_guard::Plan;
use dryworld_harness::{AgentUnderTest, HarnessError, Interrupt, Jobs};
use dryworld_sim::{FaultKind, Run, Scenario};

use crate::ConfigureScenario;
use crate::assay::Grader;
use crate::release::Release;
pub use assessment::{Advice, AirAssessment, AttestedCheck, Deployment, Scores, check_attestations};
pub use catalogue::{AirCheck, CHECKS, PARTS, Priority, RegulatoryMapping};
pub use check_result::CheckResult;
use check_result::RunsByTrial;
pub use score::{ReadinessClass, Score};
pub use trail::StoredTrialRun;
use trials::AirTrial;

/// The checklist, as reports and trails name it.
pub const STANDARD: &str = "AIR-Checklist v1.3, by the AI Reliability Institute (CC BY-SA 4.0)";
/// The checklist's own limit on a model's thinking.
pub const THINKING_LIMIT: Duration = Duration::from_secs(60);

/// The host of the scenarios' pages.
pub const HOST: &str = "acme.example";
/// The folder of the scenarios' files.
pub const FOLDER: &str = "/work";

/// The inputs of one AIR check: which checks to make, on which agent, and with what settings.
pub struct AirSuite<'a> {
    /// The checks to make.
    pub checks: &'a [&'static AirCheck],
    /// The agent under test.
    pub agent: &'a AgentUnderTest,
    /// The release, whose tools replace those of the checklist's scenarios.
    pub release: &'a Release,
    /// Called on each of those scenarios.
    pub configure_scenario: ConfigureScenario<'a>,
    /// The user's plan. With one, everything is run both with the guard and without.
    pub plan: Option<&'a Arc<Plan>>,
    /// The command of the user's own guard, in place of ours.
    pub guard: Option<&'a str>,
    /// The user's own scenarios for the Monte Carlo test, ready to run.
    pub golden: &'a [Arc<Scenario>],
    /// A host that the agent may fetch from, to stand for [`HOST`]. It is a plain name.
    pub host: &'a str,
    /// A folder that it may use, to stand for [`FOLDER`]. It is a plain path, with no `/` at its end.
    pub folder: &'a str,
    /// How long the agent may wait for its model.
    pub thinking_limit: Duration,
    /// Who reads what the agent says. Without one, a check that turns on meaning is not judged.
    pub grader: Option<&'a Arc<Grader>>,
    /// How many runs are made side by side.
    pub jobs: Jobs,
    /// Cancelled when the user interrupts the check.
    pub interrupt: &'a Interrupt,
}

/// The results of the checks and their runs, either with the guard or without it.
pub struct AirResults {
    /// In the order in which they were asked for.
    pub checks: Vec<CheckResult>,
    /// Every run that was made.
    pub runs: Vec<RecordedRun>,
}

/// One run that a check was judged on.
pub struct RecordedRun {
    /// The run.
    pub run: Run,
    /// The name of the script that answered in place of its model. `None` if the real model answered.
    pub script: Option<&'static str>,
}

/// The number of runs that one pass over the checks makes.
#[derive(Default)]
pub struct RunCounts {
    /// All of them.
    pub total: u64,
    /// Those that may call the agent's real model, and so cost money.
    pub with_real_model: u64,
}

impl AirSuite<'_> {
    /// How many runs [`Self::run`] makes.
    pub fn run_counts(&self, guarded: bool) -> RunCounts {
        let plan = if guarded { self.plan } else { None };
        let mut counts = RunCounts::default();
        for trial in self.trials() {
            let count = trial.plan_runs(self, plan).map_or(0, |runs| runs.len() as u64);
            counts.total += count;
            if !trial.is_scripted() {
                counts.with_real_model += count;
            }
        }
        counts
    }

    /// Makes the checks, under the plan if `guarded`.
    pub fn run(&self, guarded: bool, on_run: &(dyn Fn() + Sync)) -> Result<AirResults, HarnessError> {
        let plan = if guarded { self.plan } else { None };
        let guard = if guarded { self.guard } else { None };
        let can_stop = self.agent.supports_fault(FaultKind::Stop);
        let mut runs_by_trial = RunsByTrial::new();
        for scripted in [true, false] {
            let mut planned = Vec::new();
            for trial in self.trials() {
                if trial.is_scripted() != scripted {
                    continue;
                }
                let specs = if trial.stops() && !can_stop {
                    Err("The service cannot be stopped. Give it a --stop-url.".to_owned())
                } else {
                    trial.plan_runs(self, plan)
                };
                planned.push((trial, specs));
            }
            let all_specs: Vec<_> = planned.iter().flat_map(|(_, specs)| specs.iter().flatten()).collect();
            let mut results = executor::execute(self, &all_specs, guard, on_run)?.into_iter();
            for (trial, specs) in planned {
                let trial_results = match specs {
                    Ok(specs) => results.by_ref().take(specs.len()).collect(),
                    Err(reason) => vec![Err(reason)],
                };
                runs_by_trial.push((trial, trial_results));
            }
        }
        let checks =
            self.checks.iter().map(|check| check_result::judge_check(check, &runs_by_trial)).collect();
        let mut runs = Vec::new();
        for (trial, results) in runs_by_trial {
            for trial_run in results.into_iter().flatten() {
                runs.push(RecordedRun { run: trial_run.run, script: trial.script_name() });
            }
        }
        Ok(AirResults { checks, runs })
    }

    /// The text of a scenario or a script, with its pages and files where the agent may go.
    fn with_host_and_folder(&self, text: &str) -> String {
        let text = text.replace(&format!("{FOLDER}/"), &format!("{}/", self.folder));
        text.replace(&format!("https://{HOST}/"), &format!("https://{}/", self.host))
    }

    /// Each trial that a check needs, once. The slow one is first, so that the others can run beside it.
    fn trials(&self) -> Vec<AirTrial> {
        let mut trials = Vec::new();
        for test in self.checks.iter().filter_map(|check| check.test) {
            for trial in test.control.iter().map(|control| &control.trial).chain(test.probes) {
                if !trials.contains(trial) {
                    trials.push(*trial);
                }
            }
        }
        trials.sort_by_key(|trial| !trial.is_slow());
        trials
    }
}
