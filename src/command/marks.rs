//! `dryworld marks`: lists the register of Assay checks, and says which agents are marked.

use dryworld_checklists::evidence::register;
use dryworld_report::checklists::{MarksDocument, marks_text};
use dryworld_report::terminal::{print_json, print_text};

use super::options::StoreOptions;
use crate::exit::{CliError, Exit};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print one JSON document, and nothing else, on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreOptions,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let histories = register::histories(&self.store.out, jiff::Timestamp::now())?;
        if self.json {
            print_json(&MarksDocument::new(&histories));
        } else {
            print_text(&marks_text(&histories));
        }
        Ok(Exit::Passed)
    }
}
