//! The `dryworld` command.

/// A run is mostly small allocations, which took a third of its time with the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    dryworld::command_line()
}
