//! Writes repro files to the `failures` folder beside a store.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use dryworld_audit::Hash;

use super::Store;
use crate::files::staged_file;

impl Store {
    /// Writes `text` as `NAME.repro`. If that file holds something else, the start of `tag` is added to the
    /// name. One head can have several recordings, so if that name is taken too, a hash of `text` is added as well.
    pub fn save_repro(&self, name: &str, tag: Hash, text: &str) -> io::Result<PathBuf> {
        Self::save_repro_in(&self.folder, name, tag, text)
    }

    /// Like [`Self::save_repro`], for the store in `folder`, which need not exist.
    pub fn save_repro_in(folder: &Path, name: &str, tag: Hash, text: &str) -> io::Result<PathBuf> {
        let names = [
            format!("{name}.repro"),
            format!("{name}-{}.repro", tag.short()),
            format!("{name}-{}-{}.repro", tag.short(), Hash::of(text.as_bytes()).short()),
        ];
        write_once(&folder.join("failures"), &names, text)
    }
}

/// Writes `text` atomically under the first of `names` that is free or already holds it. An earlier failure's
/// file is never overwritten, since somebody may have kept the command that replays it.
fn write_once(folder: &Path, names: &[String], text: &str) -> io::Result<PathBuf> {
    let mut file = staged_file(folder, text)?;
    for path in names.iter().map(|name| folder.join(name)) {
        match file.persist_noclobber(&path) {
            Err(taken)
                if !fs::read_to_string(&path).is_ok_and(|existing| is_same_failure(&existing, text)) =>
            {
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

/// Whether two repro files differ in nothing but a preloaded agent's dice, which are new in each sweep that is not
/// isolated.
fn is_same_failure(first: &str, second: &str) -> bool {
    let is_not_dice = |line: &&str| !line.trim_start().starts_with(r#""dice":"#);
    first.lines().filter(is_not_dice).eq(second.lines().filter(is_not_dice))
}
