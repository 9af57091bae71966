//! What the commands that draft a scenario share: the flags for personal details, and writing the new file.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use dryworld_draft::Privacy;
use dryworld_harness::Credentials;
use dryworld_report::terminal::{print_text, sanitize};

use crate::exit::CliError;

/// The flags that say which personal details a draft keeps.
#[derive(clap::Args)]
pub(super) struct PrivacyOptions {
    /// Keep the values of these fields, though they look personal. Secrets are still replaced
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',')]
    pub(super) keep: Vec<String>,
    /// Keep all personal details, as for a server whose data is made up. Secrets are still replaced
    #[arg(long)]
    keep_personal: bool,
}

impl PrivacyOptions {
    /// What a draft must not show. The credentials in the environment count as known secrets.
    pub(super) fn privacy(&self) -> Privacy {
        let known_secrets =
            Credentials::find(std::env::vars_os(), &[]).secrets().map(|(secret, _)| secret).collect();
        Privacy { known_secrets, kept_fields: self.keep.clone(), keeps_personal: self.keep_personal }
    }
}

/// A new file for a draft. It is removed when dropped, unless [`Self::keep`] was called.
pub(super) struct DraftFile {
    path: PathBuf,
    file: File,
    is_kept: bool,
}

impl DraftFile {
    /// Creates the file, which must not exist yet.
    pub(super) fn create(path: &Path) -> Result<Self, CliError> {
        let file = File::create_new(path).map_err(|error| {
            CliError::Usage(format!("cannot make {}: {error}. Choose another name.", path.display()))
        })?;
        Ok(Self { path: path.to_owned(), file, is_kept: false })
    }

    pub(super) fn write(&mut self, text: &str) -> Result<(), CliError> {
        self.file
            .write_all(text.as_bytes())
            .map_err(|error| CliError::NotJudged(format!("cannot write {}: {error}.", self.path.display())))
    }

    /// Keeps the file, says so, and prints the `remarks` on it.
    pub(super) fn keep(mut self, remarks: &[String]) {
        self.is_kept = true;
        print_text(&format!("Wrote {}.\n\n", sanitize(&self.path.to_string_lossy())));
        for remark in remarks {
            print_text(&format!("  {}\n", sanitize(remark)));
        }
    }
}

impl Drop for DraftFile {
    fn drop(&mut self) {
        if !self.is_kept {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}
