//! Shows a test's progress on the terminal, and writes its export file, while it runs.

use std::io::{IsTerminal, stderr};

use dryworld_report::terminal::{print_text, progress_bar, warn};
use dryworld_report::{RunExport, text};
use dryworld_runner::Observer;
use dryworld_runner::results::{Invocation, ScenarioResult};
use dryworld_sim::{KindSet, PlannedRun, Run, Scenario};
use indicatif::ProgressBar;

/// The observer of a command that makes runs.
#[derive(Default)]
pub(super) struct Progress {
    /// With this, each scenario's summary is printed as soon as it is known.
    pub(super) summaries: Option<SummaryPrinter>,
    /// The file that gets a row for each run.
    pub(super) export: Option<RunExport>,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub(super) fn new(summaries: Option<SummaryPrinter>, export: Option<RunExport>) -> Self {
        Self { summaries, export, bar: None }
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
        if let Some(export) = &mut self.export {
            export.write_row(number, run, plan);
        }
    }

    fn scenario_finished(&mut self, result: &ScenarioResult) {
        if let Some(summaries) = &mut self.summaries {
            summaries.print(result);
        }
    }
}
