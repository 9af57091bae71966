//! How the caller follows a test while it runs.

use dryworld_sim::{PlannedRun, Run, Scenario};

use crate::results::ScenarioResult;

/// A receiver of progress events, such as a progress bar or an export file. Each method does nothing by default, and
/// all are called on the thread that started the test.
pub trait Observer {
    /// In a comparison, the release called `name` is about to run.
    fn release_started(&mut self, _name: &str) {}

    /// Up to `max_runs` runs of `scenario` are about to be made.
    fn progress_started(&mut self, _scenario: &Scenario, _max_runs: u64) {}

    /// `count` more runs have finished. They may not be stored yet.
    fn progress_advanced(&mut self, _count: u64) {}

    /// A sweep or a search has started to shrink its failure of `invariant`.
    fn shrinking_started(&mut self, _scenario: &Scenario, _invariant: &str) {}

    /// There is no more progress to show for this scenario.
    fn progress_ended(&mut self) {}

    /// The run with this `number`, from 1, has been stored and is about to be counted. Runs arrive in order.
    /// In a search, `plan` says why the run was made.
    fn run_counted(&mut self, _number: u64, _run: &Run, _plan: Option<&PlannedRun>) {}

    /// A scenario has its final result.
    fn scenario_finished(&mut self, _result: &ScenarioResult) {}
}
