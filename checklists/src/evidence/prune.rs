//! Removes evidence that has expired.

use std::path::{Path, PathBuf};
use std::{fs, io};

use dryworld_input::InputError;
use jiff::{SignedDuration, Timestamp};

use super::{EARLIER, check_version, files, made_at};

/// How many checks had their evidence removed by [`prune`], and how many kept it.
#[derive(Debug, Default)]
pub struct PruneCounts {
    /// Those whose evidence had expired.
    pub removed: u64,
    /// Those whose evidence is still young enough.
    pub kept: u64,
}

/// An error in removing expired evidence.
#[derive(Debug, thiserror::Error)]
pub enum PruneError {
    /// A folder is from a later release. Nothing has been removed.
    #[error(transparent)]
    Input(#[from] InputError),
    /// A file in this folder could not be removed.
    #[error("cannot remove {}: {}.", .0.display(), .1)]
    CannotRemove(PathBuf, io::Error),
}

/// Removes the evidence that is more than `max_age_days` old from each of the evidence folders `roots`, and from their
/// archives of earlier evidence. `on_removed` is called with each folder as soon as its evidence is gone.
pub fn prune(
    roots: &[PathBuf],
    max_age_days: u32,
    mut on_removed: impl FnMut(&Path),
) -> Result<PruneCounts, PruneError> {
    let max_age = SignedDuration::from_hours(i64::from(max_age_days) * 24);
    let now = Timestamp::now();
    let mut folders = Vec::new();
    for root in roots {
        folders.extend(subfolders(&root.join(EARLIER)));
        folders.push(root.clone());
    }
    for folder in &folders {
        check_version(folder)?;
    }
    let mut counts = PruneCounts::default();
    for folder in &folders {
        let Some(made) = made_at(folder) else { continue };
        if now.duration_since(made) > max_age {
            remove_evidence(folder).map_err(|error| PruneError::CannotRemove(folder.clone(), error))?;
            on_removed(folder);
            counts.removed += 1;
        } else {
            counts.kept += 1;
        }
    }
    Ok(counts)
}

/// Removes only the files that the evidence lists, since `folder` may hold other things, and then the folder if it is
/// empty.
fn remove_evidence(folder: &Path) -> io::Result<()> {
    for name in files(folder) {
        fs::remove_file(folder.join(name))?;
    }
    let _ = fs::remove_dir(folder);
    Ok(())
}

/// The folders directly inside `folder`, sorted. Links are left out.
pub fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut folders: Vec<PathBuf> = entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
        .collect();
    folders.sort();
    folders
}
