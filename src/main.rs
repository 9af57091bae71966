//! The `dryworld` command.

use std::process::ExitCode;

/// A run is mostly small allocations, which took a third of its time with the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    // Every run of a program starts a keeper, which has no use for the parser of all the other commands.
    if let [keep, dashes, command @ ..] = &arguments[..]
        && keep == "keep"
        && dashes == "--"
    {
        let kept = dryworld_harness::supervise(command)
            .inspect_err(|error| eprintln!("dryworld's keeper failed: {error}"));
        return kept.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    if arguments == [dryworld_isolation::HOLD_COMMAND] {
        // An error means that dryworld has gone, so there is nobody to tell.
        return dryworld_isolation::hold().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    dryworld::command_line()
}
