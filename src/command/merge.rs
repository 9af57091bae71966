//! `dryworld merge`: puts the stores of several shards together.

use std::path::PathBuf;

use dryworld_report::json::{MergeDocument, WithExitCode};
use dryworld_report::terminal::{print_json, print_text};
use dryworld_report::text;
use dryworld_runner::merge::merge;
use dryworld_runner::store::CommandNote;

use super::options::StoreOptions;
use super::typed_line::typed_line;
use crate::exit::{CliError, Exit, record_exit};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The --out folders of the shards
    #[arg(required = true, value_name = "DIR")]
    sources: Vec<PathBuf>,
    /// Print one JSON document, and nothing else, on standard output
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreOptions,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let mut result = merge(&self.sources, &self.store.out)?;
        let exit = Exit::from(result.verdict());
        if let Some(store) = &mut result.destination {
            let notes: Vec<CommandNote> =
                result.notes.iter().map(|note| CommandNote::not_judged(note)).collect();
            store.add_command_line(&typed_line());
            record_exit(store, exit, &notes);
        }
        if self.json {
            print_json(&WithExitCode { document: MergeDocument::new(&result), exit_code: exit.code() });
        } else {
            print_text(&text::merge_result(&result, &self.store.out));
        }
        Ok(exit)
    }
}
