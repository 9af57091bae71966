//! Writes a project's files, so that none is overwritten by mistake and none is left half written.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use clap::ValueEnum;
use dryworld_report::terminal::row;
use tempfile::NamedTempFile;

use crate::exit::CliError;
use crate::schema::Format;

/// Writes the files that are not there yet.
#[derive(Default)]
pub(super) struct NewFiles {
    /// A row for each file, which says whether it was written or kept.
    pub(super) rows: Vec<Vec<String>>,
}

impl NewFiles {
    pub(super) fn write(&mut self, path: &str, purpose: &str, text: &str) -> Result<(), CliError> {
        let is_new = create(Path::new(path), text).map_err(|error| cannot_write(path, &error))?;
        self.rows.push(if is_new {
            row(["wrote", path, purpose])
        } else {
            row(["kept", path, "it was already there"])
        });
        Ok(())
    }

    pub(super) fn write_schemas(&mut self) -> Result<(), CliError> {
        for format in Format::value_variants() {
            self.write(&format!("schemas/{}", format.file_name()), "for your editor", &format.schema())?;
        }
        Ok(())
    }
}

pub(super) fn cannot_write(path: &str, error: &io::Error) -> CliError {
    CliError::Usage(format!(
        "cannot write {path}: {error}. Check that path and its permissions, and run `dryworld init` again."
    ))
}

/// Creates the file and returns true. Returns false if anything at all has that path, even a broken link.
fn create(path: &Path, text: &str) -> io::Result<bool> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = match File::create_new(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
        created => created?,
    };
    // Half a file would be kept by the next attempt.
    file.write_all(text.as_bytes()).map(|()| true).inspect_err(|_| drop(fs::remove_file(path)))
}

/// Replaces the file's content in one step, so that a full disk cannot leave half of it. A link and the mode are kept.
pub(super) fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize()?;
    let mut file = NamedTempFile::new_in(path.parent().expect("a file is in a folder"))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(fs::metadata(&path)?.permissions())?;
    file.persist(path)?;
    Ok(())
}
