//! The `dryworld` command.

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use dryworld_isolation::{FORK_SERVER_COMMAND, HOLD_COMMAND};

/// A run consists mostly of small allocations, which take a third of its time with the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    // dryworld starts itself for each of these jobs. That happens for every run of a program, so they are handled here,
    // without the cost of building the command-line parser.
    match &arguments[..] {
        [job, separator, command @ ..] if job == "keep" && separator == "--" => {
            supervisor_exit(dryworld_harness::supervise(command))
        }
        [job, agent]
            if job == "adopt"
                && let Some(agent) = process_id(agent) =>
        {
            supervisor_exit(dryworld_harness::supervise_fork(agent))
        }
        [job, beside @ ..] if job == HOLD_COMMAND => {
            silent_exit(dryworld_isolation::hold(beside.first().and_then(process_id)))
        }
        [job, sandbox, command @ ..]
            if job == FORK_SERVER_COMMAND
                && let Some(sandbox) = process_id(sandbox) =>
        {
            silent_exit(dryworld_isolation::exec_fork_server(sandbox, command))
        }
        _ => dryworld::command_line(),
    }
}

fn process_id(argument: &OsString) -> Option<u32> {
    argument.to_str()?.parse().ok()
}

fn supervisor_exit(outcome: io::Result<()>) -> ExitCode {
    silent_exit(outcome.inspect_err(|error| eprintln!("dryworld's supervisor failed: {error}")))
}

/// For a process whose standard error nobody reads.
fn silent_exit(outcome: io::Result<()>) -> ExitCode {
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
