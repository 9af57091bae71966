//! The files that a user asks a command to write.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::exit::CliError;

/// Empties a file that the user asked for, so that a bad path is found before any run is paid for, and an
/// older result is never mistaken for this one.
pub(crate) fn truncate_output(path: &Path) -> Result<(), CliError> {
    try_output_path(path, || fs::write(path, ""))
}

/// Finds a bad path as early, but leaves what is there: an audit trail is a record, and only another replaces it.
pub(crate) fn check_writable(path: &Path) -> Result<(), CliError> {
    try_output_path(path, || match File::create_new(path) {
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            File::options().append(true).create(true).open(path).map(drop)
        }
        Err(error) => Err(error),
    })
}

fn try_output_path(path: &Path, attempt: impl FnOnce() -> io::Result<()>) -> Result<(), CliError> {
    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| attempt()).map_err(|error| {
        CliError::Usage(format!("cannot write {}: {error}. Choose another path.", path.display()))
    })
}

pub(crate) fn write_output(path: &Path, text: &str) -> Result<(), CliError> {
    fs::write(path, text)
        .map_err(|error| CliError::NotJudged(format!("cannot write {}: {error}.", path.display())))
}
