//! Why the guard's trail cannot be used.

use std::io;
use std::path::PathBuf;

use dryworld_audit::TrailDefect;

/// Why the trail cannot be trusted or written. Until it can, the guard blocks everything.
#[derive(Debug, thiserror::Error)]
pub enum TrailFileError {
    /// The file could not be read or written.
    #[error("{0}: {1}")]
    Io(PathBuf, io::Error),
    /// The row on this line does not verify.
    #[error("{0}:{1}: {2}. Find out why before you start afresh in a new --state folder")]
    Broken(PathBuf, u64, TrailDefect),
    /// A later release of dryworld wrote this trail.
    #[error("{0}: {1}")]
    Newer(PathBuf, TrailDefect),
    /// The file is not the one that was opened, or is shorter.
    #[error("{0} was cut, moved or replaced while in use. Put back the file as it was")]
    Replaced(PathBuf),
    /// A file of the trail is gone, or has fewer rows than it had.
    #[error(
        "{0} is missing or has lost rows, and with them perhaps a stop or a day's total. Put it back, or start afresh in a new --state folder"
    )]
    Missing(PathBuf),
    /// A sealed segment is needed, and is gone.
    #[error("{0} is missing. Put this sealed segment of the trail back")]
    SegmentMissing(PathBuf),
}

impl TrailFileError {
    pub(super) fn of_row(path: PathBuf, line: u64, defect: TrailDefect) -> Self {
        match defect {
            TrailDefect::Newer(_) => Self::Newer(path, defect),
            _ => Self::Broken(path, line, defect),
        }
    }
}
