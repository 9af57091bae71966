//! A small file beside the trail that says how many rows it has at least. With it, a guard that starts notices a trail
//! that has been moved away or cut short.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

const FILE_NAME: &str = "trail.rows";

/// `None` if no guard has counted the rows in `folder`.
pub(super) fn read(folder: &Path) -> Option<u64> {
    let path = folder.join(FILE_NAME);
    path.exists()
        .then(|| fs::read_to_string(&path).ok().and_then(|text| text.trim().parse().ok()).unwrap_or(0))
}

/// Records that `rows` rows are safely on disk. The count may lag behind, so it is not synced, and a failure is ignored.
pub(super) fn write(folder: &Path, rows: u64) {
    let file =
        File::options().write(true).create(true).truncate(false).mode(0o600).open(folder.join(FILE_NAME));
    let _ = file.and_then(|file| file.write_all_at(format!("{rows:020}\n").as_bytes(), 0));
}
