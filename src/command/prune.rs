//! `dryworld prune`: removes old evidence, or clears old runs out of the store.

use std::path::{Path, PathBuf};

use dryworld_checklists::assay::KEEP_DAYS;
use dryworld_checklists::evidence::{PruneCounts, PruneError, prune, subfolders};
use dryworld_report::terminal::{counted, number, print_text, sanitize};
use dryworld_runner::status;
use dryworld_runner::store::{PrunedRuns, Store, StoreError};

use super::options::StoreOptions;
use super::store_size::megabytes;
use crate::exit::{CliError, Exit};

const KEEP_RUNS_DAYS: u32 = 7;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Evidence folders [default: those under OUT/evidence]
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Leave evidence alone, and clear the stored runs that passed. Failures and repro files are kept
    #[arg(long, conflicts_with = "folders")]
    runs: bool,
    /// Remove what is older than this, which for evidence is never less than six months [default: 184, or 7 with --runs]
    #[arg(long, value_name = "DAYS")]
    older_than: Option<u32>,
    #[command(flatten)]
    store: StoreOptions,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        if self.runs { self.prune_runs() } else { self.prune_evidence() }
    }

    fn prune_runs(self) -> Result<Exit, CliError> {
        let mut store = match Store::open(&self.store.out) {
            Err(StoreError::Empty(folder)) => {
                print_text(&format!(
                    "There are no stored runs in {}.\n",
                    sanitize(&folder.to_string_lossy())
                ));
                return Ok(Exit::Passed);
            }
            opened => opened?,
        };
        let size_before = store.size()?;
        let days = self.older_than.unwrap_or(KEEP_RUNS_DAYS);
        let PrunedRuns { removed, reduced, not_passed } = status::prune_runs(&mut store, days)?;
        print_text(&format!(
            "Removed {} that passed, and the rows of {} more. Kept {} that did not pass. The store went from {} to {}.\n",
            counted(removed, "run"),
            number(reduced),
            counted(not_passed, "run"),
            megabytes(size_before),
            megabytes(store.size()?)
        ));
        if removed + reduced == 0 && days > 0 {
            print_text("To clear newer runs too, give --older-than 0.\n");
        }
        Ok(Exit::Passed)
    }

    fn prune_evidence(self) -> Result<Exit, CliError> {
        let older_than = self.older_than.unwrap_or(KEEP_DAYS);
        if older_than < KEEP_DAYS {
            return Err(CliError::Usage(format!(
                "evidence is kept for six months. Give --older-than {KEEP_DAYS} or more."
            )));
        }
        if let Some(missing) = self.folders.iter().find(|folder| !folder.is_dir()) {
            return Err(CliError::Usage(format!("{} is not a folder. Check the path.", missing.display())));
        }
        let roots =
            if self.folders.is_empty() { subfolders(&self.store.out.join("evidence")) } else { self.folders };
        let print_removed =
            |folder: &Path| print_text(&format!("Removed {}\n", sanitize(&folder.to_string_lossy())));
        let PruneCounts { removed, kept } = prune(&roots, older_than, print_removed)?;
        print_text(&format!(
            "The evidence of {} was removed, and that of {kept} kept. Records are always kept.\n",
            counted(removed, "check")
        ));
        Ok(Exit::Passed)
    }
}

impl From<PruneError> for CliError {
    fn from(error: PruneError) -> Self {
        match error {
            PruneError::Input(error) => Self::Input(error),
            PruneError::CannotRemove(..) => Self::NotJudged(error.to_string()),
        }
    }
}
