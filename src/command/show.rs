//! `dryworld show`: prints the rows and the conversation of one stored run, or of a repro file.

use std::path::{Path, PathBuf};

use dryworld_report::json::{ShowDocument, pretty_unredacted};
use dryworld_report::terminal::print_text;
use dryworld_report::text;
use dryworld_runner::store::{Store, StoredRun};

use super::options::StoreOptions;
use crate::exit::{CliError, Exit};
use crate::output::{truncate_output, write_output};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A run's id, the start of it, or a repro file [default: the last command's last failure, or else its last run]
    run: Option<String>,
    /// Print one JSON document, and nothing else, on standard output
    #[arg(long)]
    json: bool,
    /// Also write its audit trail
    #[arg(long, value_name = "FILE")]
    trail: Option<PathBuf>,
    /// Leave out the prompts, the model's answers, the grader's reasons and the agent's standard error
    #[arg(long)]
    no_conversation: bool,
    #[command(flatten)]
    store: StoreOptions,
}

impl Args {
    /// Showing a run judges nothing, so this succeeds whatever the run's verdict.
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        let run = match self.run.as_deref() {
            Some(file)
                if !file.bytes().all(|byte| byte.is_ascii_alphanumeric()) && Path::new(file).is_file() =>
            {
                StoredRun::of_repro_file(Path::new(file))?
            }
            id => Store::open(&self.store.out)?.find(id)?,
        };
        if let Some(path) = &self.trail {
            truncate_output(path)?;
            write_output(path, &run.trail)?;
        }
        if self.json {
            print_text(&(pretty_unredacted(&ShowDocument::new(&run, !self.no_conversation)) + "\n"));
        } else {
            print_text(&text::stored_run(&run, !self.no_conversation));
        }
        Ok(Exit::Passed)
    }
}
