//! `dryworld prune --runs` clears old runs that passed, and changes no verdict.

use std::fs;

use rusqlite::Connection;
use serde_json::Value;

use crate::workspace::Workspace;

const STORE: &str = ".dryworld/runs.sqlite";
const PRUNE_ALL: &str = "prune --runs --older-than 0";

fn change_store(here: &Workspace, sql: &str) {
    Connection::open(here.path(STORE)).unwrap().execute_batch(sql).unwrap();
}

fn stored_runs(here: &Workspace) -> Vec<Value> {
    here.run("list runs --limit 1000 --json").json()["runs"].as_array().unwrap().clone()
}

#[test]
fn failures_stay_whole_and_the_file_shrinks() {
    let here = Workspace::new();
    let sweep = here.run("run pay-invoice --agent naive --runs 12 --json").exits(1).sweep();
    let of_failed_command = stored_runs(&here);
    here.run("run pay-invoice --agent careful --runs 100").exits(0);
    here.run("run pay-invoice --agent careful --runs 5").exits(0);
    let size = || fs::metadata(here.path(STORE)).unwrap().len();
    let size_before = size();

    here.run(PRUNE_ALL).exits(0).says("Removed 100 runs that passed");
    assert!(size() * 4 < size_before, "{} against {size_before}", size());
    // The latest command stays, so that a report still shows how the agent last did.
    assert_eq!(stored_runs(&here)[5..], of_failed_command);
    for run in of_failed_command.iter().filter(|run| run["verdict"] == "failed") {
        here.run(&format!("replay {}", run["id"])).exits(1);
    }
    here.run(&format!("replay {}", sweep["failures"][0]["repro"])).exits(1);
    here.run("report --html page.html").exits(0);
    here.run("run pay-invoice --agent careful --runs 5").exits(0);
}

#[test]
fn only_old_runs_are_cleared_and_only_when_asked() {
    let here = Workspace::new();
    here.run("prune --runs").exits(0).says("no stored runs");
    here.run("run pay-invoice --agent careful --runs 3").exits(0);
    change_store(
        &here,
        "UPDATE sweeps SET started = '2020-01-01T00:00:00.123456789Z'; UPDATE commands SET started = (SELECT started FROM sweeps)",
    );
    for _ in 0..2 {
        here.run("run pay-invoice --agent careful --runs 2").exits(0);
    }
    here.run("prune").exits(0);
    here.run("prune --runs .dryworld").exits(2);
    assert_eq!(stored_runs(&here).len(), 7);
    here.run("prune --runs").exits(0).says("Removed 3 runs that passed, and the rows of 0 more");
    assert_eq!(stored_runs(&here).len(), 4);
}

#[test]
fn a_run_that_cannot_be_rebuilt_says_that_it_was_pruned() {
    let here = Workspace::new();
    here.run("run pay-invoice --agent careful --runs 3").exits(0);
    change_store(&here, "UPDATE sweeps SET agent = 'python agent.py'");
    here.run(PRUNE_ALL).exits(0).says("the rows of 2 more");
    let runs = stored_runs(&here);
    here.run(&format!("show {}", runs[0]["id"])).exits(3).says("has removed its rows");
    here.run(&format!("show {}", runs[2]["id"])).says("seed 0");
}

#[test]
fn shards_and_commands_that_did_not_end_keep_their_counts() {
    let here = Workspace::new();
    here.run("run pay-invoice --agent careful --runs 3").exits(0);
    change_store(&here, "UPDATE commands SET exit_code = NULL");
    for shard in ["1/2", "2/2"] {
        here.run(&format!("run pay-invoice --agent careful --runs 4 --shard {shard}")).exits(0);
    }
    let before = stored_runs(&here);
    here.run(PRUNE_ALL).exits(0).says("Removed 0 runs");
    assert_eq!(stored_runs(&here), before);
}
