//! `dryworld prune`: removes old evidence.

use std::fs;
use std::path::{Path, PathBuf};

use dryworld_checklists::assay::KEEP_DAYS;
use jiff::{SignedDuration, Timestamp};

use super::options::StoreOptions;
use crate::exit::{CliError, Exit};
use dryworld_checklists::evidence::{self, EARLIER};
use dryworld_report::terminal::{counted, print_text, sanitize};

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

fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut folders: Vec<PathBuf> = entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
        .collect();
    folders.sort();
    folders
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
            if self.folders.is_empty() { folders_in(&self.store.out.join("evidence")) } else { self.folders };
        let age = SignedDuration::from_hours(i64::from(self.older_than) * 24);
        let now = Timestamp::now();
        let (mut removed, mut kept) = (0, 0);
        let folders: Vec<PathBuf> = roots
            .into_iter()
            .flat_map(|root| [folders_in(&root.join(EARLIER)), vec![root]].concat())
            .collect();
        for folder in &folders {
            evidence::check_version(folder)?;
        }
        for folder in folders {
            match evidence::made_at(&folder) {
                Some(made) if now.duration_since(made) > age => {
                    // Only what the evidence lists goes, since the folder may hold other things.
                    let gone = evidence::files(&folder)
                        .iter()
                        .try_for_each(|name| fs::remove_file(folder.join(name)));
                    gone.map_err(|error| {
                        CliError::NotJudged(format!("cannot remove {}: {error}.", folder.display()))
                    })?;
                    let _ = fs::remove_dir(&folder);
                    print_text(&format!("Removed {}\n", sanitize(&folder.to_string_lossy())));
                    removed += 1;
                }
                Some(_) => kept += 1,
                None => {}
            }
        }
        print_text(&format!(
            "The evidence of {} was removed, and that of {kept} kept. Records are always kept.\n",
            counted(removed, "check")
        ));
        Ok(Exit::Passed)
    }
}
