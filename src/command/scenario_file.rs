//! Loads a scenario that the user has named.

use std::path::Path;
use std::sync::Arc;

use dryworld_input::InputError;
use dryworld_report::terminal::warn;
use dryworld_runner::catalog;
use dryworld_sim::Scenario;

use crate::exit::CliError;

/// The scenario in the file at `source`, or the built-in one of that name. Its warnings are printed.
pub(super) fn load_scenario(source: &Path) -> Result<Arc<Scenario>, InputError> {
    let scenario = catalog::load(source)?;
    for warning in scenario.warnings() {
        warn("warning", warning);
    }
    Ok(scenario)
}

/// Refuses a draft that is not filled in yet, before any run of the agent is spent on it.
pub(super) fn require_filled_in(scenario: &Scenario, source: &Path) -> Result<(), CliError> {
    match scenario.spec().draft_gaps() {
        Some(gaps) => Err(CliError::NotJudged(format!("{}: {}", source.display(), gaps.explanation()))),
        None => Ok(()),
    }
}
