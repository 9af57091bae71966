//! `dryworld prune`: removes old evidence.

use std::path::{Path, PathBuf};

use dryworld_checklists::assay::KEEP_DAYS;
use dryworld_checklists::evidence::{PruneCounts, PruneError, prune, subfolders};
use dryworld_report::terminal::{counted, print_text, sanitize};

use super::options::StoreOptions;
use crate::exit::{CliError, Exit};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Evidence folders [default: those under OUT/evidence]
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Remove what is older than this, which is never less than six months
    #[arg(long, value_name = "DAYS", default_value_t = KEEP_DAYS)]
    older_than: u32,
    #[command(flatten)]
    store: StoreOptions,
}

impl Args {
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        if self.older_than < KEEP_DAYS {
            return Err(CliError::Usage(format!(
                "evidence is kept for six months. Give --older-than {KEEP_DAYS} or more."
            )));
        }
        if let Some(missing) = self.folders.iter().find(|folder| !folder.is_dir()) {
            return Err(CliError::Usage(format!("{} is no folder. Check the path.", missing.display())));
        }
        let roots =
            if self.folders.is_empty() { subfolders(&self.store.out.join("evidence")) } else { self.folders };
        let print_removed =
            |folder: &Path| print_text(&format!("Removed {}\n", sanitize(&folder.to_string_lossy())));
        let PruneCounts { removed, kept } = prune(&roots, self.older_than, print_removed)?;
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
