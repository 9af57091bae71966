//! What a checklist leaves on disk, and how it is verified later.
//!
//! Every checklist writes an evidence folder: its trail and reports, with a manifest of their digests. A release that
//! passes Assay also earns a [`PilotRecord`], and each Assay check of a release is listed in the [`register`].

mod folder;
mod inspect;
pub mod keys;
mod prune;
pub mod record;
pub mod register;
mod sandbox;
mod subjects;
mod trail;

use std::path::{Path, PathBuf};
use std::{fs, io};

use dryworld_input::InputError;
use jiff::Timestamp;

pub use folder::{EvidenceFolder, check_version, files, is_self_test, made_at, read_listed_file};
pub use inspect::{EvidenceStatus, Inspection, inspect_folder};
pub use prune::{PruneCounts, PruneError, prune, subfolders};
pub use record::PilotRecord;
pub use subjects::Subjects;
pub use trail::{TrailFinding, TrailInspection, inspect_trail};

/// The subfolder of an evidence folder to which earlier evidence is moved.
pub const EARLIER: &str = "earlier";
/// The checklist's own audit trail.
pub const TRAIL: &str = "trail.jsonl";
/// The JSON report of Assay or AIR.
pub const REPORT: &str = "report.json";
/// Assay's journal of attempts.
pub const JOURNAL: &str = "attempts.jsonl";
/// The trail of each of AIR's runs.
pub const RUNS: &str = "runs.jsonl";

/// One file of an evidence folder, ready to be written.
pub struct EvidenceFile {
    /// Its name within the folder.
    pub name: &'static str,
    /// Its content.
    pub text: String,
}

impl EvidenceFile {
    /// A file called `name` that holds `text`.
    pub fn new(name: &'static str, text: impl Into<String>) -> Self {
        Self { name, text: text.into() }
    }
}

/// A checklist's finished audit trail.
pub struct ClosedTrail {
    /// Its rows, as JSON Lines.
    pub text: String,
    /// The hash of its last row.
    pub head: dryworld_audit::Hash,
}

impl From<dryworld_audit::Chain> for ClosedTrail {
    fn from(chain: dryworld_audit::Chain) -> Self {
        Self { head: chain.head(), text: chain.into_text() }
    }
}

/// An error in reading or writing evidence or a key.
#[derive(Debug, thiserror::Error)]
pub enum EvidenceError {
    /// A file that the user named is missing, malformed or from a later release.
    #[error(transparent)]
    Input(#[from] InputError),
    /// The trial write that is made before any run has failed, so the user named a bad path.
    #[error("cannot write {}: {}. Choose another path.", .0.display(), .1)]
    BadPath(PathBuf, io::Error),
    /// The earlier evidence could not be moved to this folder.
    #[error("cannot move the earlier evidence to {}: {}. Choose another --evidence.", .0.display(), .1)]
    CannotArchive(PathBuf, io::Error),
    /// A file could not be written, although its path had been tried.
    #[error("cannot write {}: {}.", .0.display(), .1)]
    Write(PathBuf, io::Error),
    /// The manifest cannot be written as JSON, as when a path in it is not UTF-8.
    #[error(transparent)]
    Manifest(serde_json::Error),
    /// The operating system gave no random bytes for a new key.
    #[error("this machine gives no randomness: {0}")]
    NoRandomness(getrandom::Error),
    /// The journal to resume from does not exist.
    #[error("there is no {} to resume. Leave out --resume.", .0.display())]
    NoJournal(PathBuf),
    /// The journal to resume from does not match the evidence that was written with it.
    #[error("{} was changed after the check that wrote it. Leave out --resume.", .0.display())]
    JournalEdited(PathBuf),
    /// The journal to resume from is older than a pilot record may be.
    #[error("those attempts are 90 days old, and the model may have changed. Leave out --resume.")]
    JournalTooOld,
    /// A new check would overwrite the journal of an interrupted one.
    #[error(
        "{} holds the attempts of a check that never ended. Go on with --resume, or remove that file to start afresh.",
        .0.display()
    )]
    UnfinishedJournal(PathBuf),
}

/// Creates an empty file at `path`, and its folder, so that a bad path is found before any run is paid for.
fn create_empty_file(path: &Path) -> Result<(), EvidenceError> {
    let bad_path = |error| EvidenceError::BadPath(path.to_owned(), error);
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(bad_path)?;
    }
    fs::write(path, "").map_err(bad_path)
}

pub(crate) fn write_file(path: &Path, text: &str) -> Result<(), EvidenceError> {
    fs::write(path, text).map_err(|error| EvidenceError::Write(path.to_owned(), error))
}

/// `time` in a form that is safe in a file name and sorts by date.
fn file_name_stamp(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H-%M-%S%.3f").to_string()
}

/// `value` as an indented JSON file with sorted keys.
fn to_json_file(value: &impl serde::Serialize) -> String {
    format!("{:#}\n", serde_json::json!(value))
}
