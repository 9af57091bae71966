//! `dryworld completions`: prints a shell's completion script.

use clap::CommandFactory;
use clap_complete::Shell;
use dryworld_report::terminal::print_text;

use crate::exit::{CliError, Exit};

/// The arguments of `dryworld completions`.
#[derive(clap::Args)]
pub(super) struct Args {
    /// The shell that will read the script
    shell: Shell,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        // The generators would offer hidden commands too, so they get a copy without those.
        let whole = super::Cli::command();
        let mut shown = clap::Command::new("dryworld")
            .version(env!("CARGO_PKG_VERSION"))
            .args(whole.get_arguments())
            .subcommands(whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned());
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut shown, "dryworld", &mut script);
        print_text(&String::from_utf8_lossy(&script));
        Ok(Exit::Passed)
    }
}
