//! The `dryworld` command.

use std::process::ExitCode;

/// A run consists mostly of small allocations, which take a third of its time with the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    // dryworld starts itself as `dryworld keep -- COMMAND` to supervise an agent's processes. That happens for every run
    // of a program, so it is handled here, without the cost of building the command-line parser.
    if let [subcommand, separator, command @ ..] = &arguments[..]
        && subcommand == "keep"
        && separator == "--"
    {
        return match dryworld_harness::supervise(command) {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("dryworld's supervisor failed: {error}");
                ExitCode::FAILURE
            }
        };
    }
    // It also starts itself as the process that holds an isolated run's sandbox open.
    if arguments == [dryworld_isolation::HOLD_COMMAND] {
        // An error means that the parent has gone, so there is nobody to tell.
        return dryworld_isolation::hold().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    dryworld::command_line()
}
