//! The `dryworld` command.

fn main() -> std::process::ExitCode {
    dryworld::command_line()
}
