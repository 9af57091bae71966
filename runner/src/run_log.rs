//! Logs the start and the end of each run, and labels the events in between with the reason for the run.

use std::fmt;
use std::sync::Arc;

use dryworld_harness::{HarnessError, ReplayHints, Runner};
use dryworld_sim::{Faults, Run, Scenario, Seed};
use tracing::{info, info_span};

const TARGET: &str = "dryworld::run";

/// The reason for making a run, as the log shows it.
#[derive(Clone, Copy)]
pub(crate) enum RunLabel {
    /// One of the counted runs of a sweep or a search, with its number.
    Numbered(u64),
    /// An extra run with no fault.
    FaultFree,
    /// A second run of a failure, to see whether it recurs.
    Confirm,
    /// A run with fewer faults or a smaller world than a failure had.
    Shrink,
    /// A run of a saved failure, for `dryworld replay`.
    Replay,
}

impl fmt::Display for RunLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Numbered(number) => write!(f, "run {number}"),
            Self::FaultFree => f.write_str("fault-free"),
            Self::Confirm => f.write_str("confirming"),
            Self::Shrink => f.write_str("shrinking"),
            Self::Replay => f.write_str("replay"),
        }
    }
}

/// Makes one run, and logs it.
pub(crate) fn logged_run(
    runner: &mut Runner,
    label: RunLabel,
    scenario: &Arc<Scenario>,
    seed: Seed,
    faults: &Faults,
    hints: ReplayHints<'_>,
) -> Result<Run, HarnessError> {
    let _span = info_span!(target: TARGET, "run", scenario = %scenario.name(), %seed, %label).entered();
    info!(target: TARGET, "started");
    let outcome = runner.run_with_hints(scenario, seed, faults, hints);
    match &outcome {
        Ok(run) => info!(target: TARGET, "{}", describe_ending(run)),
        Err(_) => info!(target: TARGET, "abandoned"),
    }
    outcome
}

fn describe_ending(run: &Run) -> String {
    let mut text = format!("{} (id {})", run.verdict.as_str(), run.head.short());
    let violated: Vec<&str> = run.violations().map(|(invariant, _)| invariant).collect();
    if !violated.is_empty() {
        text += &format!(": {}", violated.join(", "));
    }
    // The reason's wording may quote a prompt or a URL, and so a part of a secret. It is left to the report.
    if let Some(reason) = &run.not_judged_reason {
        text += &format!(": {}", reason.code());
    }
    text
}
