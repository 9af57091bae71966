//! Writes repro files to the `failures` folder beside a store.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use dryworld_audit::Hash;

use super::Store;
use crate::files::staged_file;

impl Store {
    /// Writes `text` as `NAME.repro`. If that file holds something else, the start of `tag` is added to the
    /// name.
    pub fn save_repro(&self, name: &str, tag: Hash, text: &str) -> io::Result<PathBuf> {
        Self::save_repro_in(&self.folder, name, tag, text)
    }

    /// Like [`Self::save_repro`], for the store in `folder`, which need not exist.
    pub fn save_repro_in(folder: &Path, name: &str, tag: Hash, text: &str) -> io::Result<PathBuf> {
        write_once(
            &folder.join("failures"),
            &[format!("{name}.repro"), format!("{name}-{}.repro", tag.short())],
            text,
        )
    }
}

/// Writes `text` atomically under the first of `names` that is free or already holds it. An earlier failure's
/// file is never overwritten, since somebody may have kept the command that replays it.
fn write_once(folder: &Path, names: &[String], text: &str) -> io::Result<PathBuf> {
    let mut file = staged_file(folder, text)?;
    for path in names.iter().map(|name| folder.join(name)) {
        match file.persist_noclobber(&path) {
            Err(taken) if !fs::read(&path).is_ok_and(|existing| existing == text.as_bytes()) => {
                file = taken.file
            }
            _ => return Ok(path),
        }
    }
    Err(io::Error::new(
        io::ErrorKind::AlreadyExists,
        format!("{} holds something else. Move it away", names[names.len() - 1]),
    ))
}
