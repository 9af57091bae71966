//! Loads a scenario that the user has named.

use std::path::Path;
use std::sync::Arc;

use dryworld_input::InputError;
use dryworld_report::terminal::warn;
use dryworld_runner::catalog;
use dryworld_sim::Scenario;

/// The scenario in the file at `source`, or the built-in one of that name. Its warnings are printed.
pub(super) fn load_scenario(source: &Path) -> Result<Arc<Scenario>, InputError> {
    let scenario = catalog::load(source)?;
    for warning in scenario.warnings() {
        warn("warning", warning);
    }
    Ok(scenario)
}
