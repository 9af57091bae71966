//! Writes a file that must not be lost.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

/// Replaces `file` in one step, so that a kill cannot spoil what was in it.
pub(crate) fn write_atomically(file: &Path, text: &str) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let mut replacement = tempfile::NamedTempFile::new_in(folder)?;
    replacement.write_all(text.as_bytes())?;
    replacement.persist(file)?;
    Ok(())
}
