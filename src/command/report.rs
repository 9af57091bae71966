//! `dryworld report`: writes the stored runs and the checklists' evidence as one HTML page.

use std::fs;
use std::path::PathBuf;

use dryworld_checklists::evidence;
use dryworld_report::html::Page;
use dryworld_report::terminal::{print_text, sanitize};
use dryworld_runner::store::{Store, StoreError};

use super::options::StoreOptions;
use crate::exit::{CliError, Exit};
use crate::output::{truncate_output, write_output};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Write the page here. It needs no other file, and makes no request
    #[arg(long, value_name = "FILE")]
    html: PathBuf,
    /// Show only the last command's runs, and no evidence but what --evidence names
    #[arg(long)]
    last: bool,
    /// Show this evidence folder. Repeatable [default: those under OUT/evidence]
    #[arg(long, value_name = "DIR")]
    evidence: Vec<PathBuf>,
    /// Leave out the prompts, the model's answers, the grader's reasons and the agent's standard error
    #[arg(long)]
    no_conversation: bool,
    #[command(flatten)]
    store: StoreOptions,
}

impl Args {
    /// A report judges nothing, so this succeeds whatever the verdicts.
    pub(super) fn execute(self) -> Result<Exit, CliError> {
        truncate_output(&self.html)?;
        let folders = self.evidence_folders()?;
        for folder in &folders {
            evidence::check_version(folder)?;
        }
        let store = match Store::open(&self.store.out) {
            Err(StoreError::Empty(_)) if !folders.is_empty() => None,
            opened => Some(opened?),
        };
        let page = Page::read(store.as_ref(), self.last, &folders, self.store.flag(), !self.no_conversation)?;
        write_output(&self.html, &page.html())?;
        print_text(&format!("Wrote {}: {}\n", sanitize(&self.html.to_string_lossy()), page.summary()));
        Ok(Exit::Passed)
    }

    fn evidence_folders(&self) -> Result<Vec<PathBuf>, CliError> {
        if let Some(missing) = self.evidence.iter().find(|folder| !folder.is_dir()) {
            return Err(CliError::Usage(format!("{} is not a folder. Check the path.", missing.display())));
        }
        if self.last || !self.evidence.is_empty() {
            return Ok(self.evidence.clone());
        }
        let entries = fs::read_dir(self.store.out.join("evidence")).into_iter().flatten().flatten();
        let mut folders: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        // Skip folders with no manifest: pruning leaves those, and so does a check that never finished.
        folders.retain(|folder| folder.join("evidence.json").is_file());
        folders.sort();
        Ok(folders)
    }
}
