//! Shows a test's progress and its likely cost, and writes its export file, while it runs.

use std::io::{IsTerminal, stderr};

use dryworld_report::terminal::{print_text, progress_bar, warn};
use dryworld_report::{RunExport, text};
use dryworld_runner::Observer;
use dryworld_runner::results::{CostForecast, Invocation, ScenarioResult};
use dryworld_sim::{KindSet, PlannedRun, Run, Scenario};
use indicatif::ProgressBar;

/// How many runs the cost is forecast for, in a search that is bounded only by time.
const FORECAST_RUNS_WITHOUT_LIMIT: u64 = 100;

/// The observer of a command that makes runs.
#[derive(Default)]
pub(super) struct Progress {
    /// With this, each scenario's summary is printed as soon as it is known.
    pub(super) summaries: Option<SummaryPrinter>,
    /// The file that gets a row for each run.
    pub(super) export: Option<RunExport>,
    bar: Option<ProgressBar>,
    /// How many runs to forecast the cost of, until the scenario's first run has been seen.
    runs_to_forecast: Option<u64>,
}

impl Progress {
    pub(super) fn new(summaries: Option<SummaryPrinter>, export: Option<RunExport>) -> Self {
        Self { summaries, export, bar: None, runs_to_forecast: None }
    }
}

/// Prints the summaries of scenarios, with a blank line between them.
pub(super) struct SummaryPrinter {
    /// The kinds of fault that were asked for. A summary lists those that never struck.
    kinds: KindSet,
    invocation: Invocation,
    has_printed: bool,
}

impl SummaryPrinter {
    pub(super) fn new(kinds: KindSet, invocation: Invocation) -> Self {
        Self { kinds, invocation, has_printed: false }
    }

    fn print(&mut self, result: &ScenarioResult) {
        let gap = if self.has_printed { "\n" } else { "" };
        let kinds = result.scenario.drawable_kinds(self.kinds);
        print_text(&format!("{gap}{}", text::scenario_result(result, kinds, &self.invocation)));
        self.has_printed = true;
    }
}

impl Observer for Progress {
    fn release_started(&mut self, name: &str) {
        if stderr().is_terminal() {
            warn("running", name);
        }
    }

    fn progress_started(&mut self, scenario: &Scenario, max_runs: u64) {
        self.bar = Some(progress_bar(scenario.name(), max_runs));
        self.runs_to_forecast = match max_runs {
            0 | 1 => None,
            u64::MAX => Some(FORECAST_RUNS_WITHOUT_LIMIT),
            runs => Some(runs),
        };
    }

    fn progress_advanced(&mut self, count: u64) {
        if let Some(bar) = &self.bar {
            bar.inc(count);
        }
    }

    fn shrinking_started(&mut self, scenario: &Scenario, invariant: &str) {
        if let Some(bar) = &self.bar {
            bar.set_message(format!("{}: shrinking {invariant}", scenario.name()));
        }
    }

    fn progress_ended(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }

    fn run_counted(&mut self, number: u64, run: &Run, plan: Option<&PlannedRun>) {
        if let (Some(runs), Some(bar)) = (self.runs_to_forecast.take(), &self.bar)
            && let Some(forecast) = CostForecast::new(run, runs)
        {
            bar.suspend(|| warn("note", &text::cost_forecast(run.scenario.name(), &forecast)));
        }
        if let Some(export) = &mut self.export {
            export.write_row(number, run, plan);
        }
    }

    fn scenario_finished(&mut self, result: &ScenarioResult) {
        // After an error, the bar may still be there.
        self.progress_ended();
        if let Some(summaries) = &mut self.summaries {
            summaries.print(result);
        }
    }
}
