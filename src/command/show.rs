//! `dryworld show`: prints the rows of one stored run.

use std::path::PathBuf;

use dryworld_report::json::{ShowDocument, pretty_unredacted};
use dryworld_report::terminal::print_text;
use dryworld_report::text;
use dryworld_runner::store::Store;

use super::options::StoreOptions;
use crate::exit::{CliError, Exit};
use crate::output::{truncate_output, write_output};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A run's id, or the start of it [default: the last command's last failure, or else its last run]
    run: Option<String>,
    /// Print one JSON document, and nothing else, on standard output
    #[arg(long)]
    json: bool,
    /// Also write its audit trail
    #[arg(long, value_name = "FILE")]
    trail: Option<PathBuf>,
    #[command(flatten)]
    store: StoreOptions,
}

impl Args {
    /// Showing a run judges nothing, so this succeeds whatever the run's verdict.
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let run = Store::open(&self.store.out)?.find(self.run.as_deref())?;
        if let Some(path) = &self.trail {
            truncate_output(path)?;
            write_output(path, &run.trail)?;
        }
        if self.json {
            print_text(&(pretty_unredacted(&ShowDocument::new(&run)) + "\n"));
        } else {
            print_text(&text::stored_run(&run));
        }
        Ok(Exit::Passed)
    }
}
