//! An isolated agent: what it cannot reach, what becomes of its files, and what is said of it.
//!
//! Every server that an agent aims at here was started by the test, on loopback. Other hosts are named only by agents
//! that run in isolation.

mod commands;
mod containment;
mod files;
mod long_running;
mod machine;
mod models;
mod open_network;
mod side_by_side;
mod support_agent;

use crate::workspace::{CommandOutput, Workspace};

/// Python that does the task of `pay-invoice`.
const DOES_THE_TASK: &str = "pay(), report()";

/// One run of `pay-invoice` with no fault, by an isolated agent that runs `code` and then does the task.
fn isolated(here: &Workspace, flags: &str, code: &str) -> CommandOutput {
    here.write_agent(&format!("import socket\n{code}\n{DOES_THE_TASK}"))
        .run(&format!("run pay-invoice --seed 0 --isolate {flags} -- python3 agent.py"))
}
