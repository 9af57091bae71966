//! Writes files that must not be lost.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

/// A temporary file in `folder` that holds `text` on disk, ready to be given its name. The folder is created if need be.
pub(crate) fn staged_file(folder: &Path, text: &str) -> io::Result<NamedTempFile> {
    fs::create_dir_all(folder)?;
    let mut file =
        tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Replaces `file` in one step, so that a kill cannot spoil what was in it.
pub(crate) fn write_atomically(file: &Path, text: &str) -> io::Result<()> {
    staged_file(file.parent().unwrap_or(file), text)?.persist(file)?;
    Ok(())
}
