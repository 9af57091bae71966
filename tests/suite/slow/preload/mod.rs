//! `--preload`: forks, the agent's own clock, and its dice.

mod clock;
mod dice;
mod examples;
mod forks;
mod node;

use serde_json::Value;

use crate::clients::python;
use crate::workspace::{CommandOutput, DOUBLE_CHARGE, Workspace};

/// Runs `agent.py` preloaded on `pay-invoice`.
fn preloaded(here: &Workspace, flags: &str) -> CommandOutput {
    here.run(&format!("run pay-invoice --preload {flags} -- {} agent.py", python()))
}

/// The time of day of each call to `tool` in the file `trail`.
fn times_of(here: &Workspace, tool: &str) -> Vec<String> {
    let rows = here.rows("trail");
    let calls = rows.iter().filter(|row| row["action"] == tool);
    calls.map(|row| row["time"].as_str().unwrap()[11..19].to_owned()).collect()
}

/// Asserts that so many replays of the double charge all reach its head. They have no model.
#[track_caller]
fn assert_replays_to_its_head(here: &Workspace, agent: &str, runs: usize) {
    let replayed =
        here.run(&format!("replay {DOUBLE_CHARGE} --runs {runs} --json -- {agent}")).exits(1).json();
    let is_same = |replay: &&Value| replay["result"]["head"] == replay["recorded_head"];
    assert_eq!(replayed["replays"].as_array().unwrap().iter().filter(is_same).count(), runs, "{replayed:#}");
}
