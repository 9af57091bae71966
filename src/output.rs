//! Checks and writes the output files that a user asks a command for.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::exit::CliError;

/// Creates or empties the file at `path`. This finds a bad path before any run is paid for, and keeps an older result
/// from being mistaken for this command's.
pub(crate) fn truncate_output(path: &Path) -> Result<(), CliError> {
    try_output_path(path, || fs::write(path, ""))
}

/// Checks that `path` can be written, but leaves any file that is there. This is for audit trails: a trail is a record,
/// so only another trail may replace it.
pub(crate) fn check_writable(path: &Path) -> Result<(), CliError> {
    try_output_path(path, || match File::create_new(path) {
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            File::options().append(true).create(true).open(path).map(drop)
        }
        Err(error) => Err(error),
    })
}

/// Creates the folder of `path` and calls `attempt`. Any failure is a usage error.
fn try_output_path(path: &Path, attempt: impl FnOnce() -> io::Result<()>) -> Result<(), CliError> {
    let folder_created = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder_created.and_then(|()| attempt()).map_err(|error| {
        CliError::Usage(format!("cannot write {}: {error}. Choose another path.", path.display()))
    })
}

/// Writes a file whose path has already been checked, so a failure is the machine's fault and not the user's.
pub(crate) fn write_output(path: &Path, text: &str) -> Result<(), CliError> {
    fs::write(path, text)
        .map_err(|error| CliError::NotJudged(format!("cannot write {}: {error}.", path.display())))
}
