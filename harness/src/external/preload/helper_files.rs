//! The code that runs inside a preloaded agent. The binary carries it, so the agent needs no package of ours.

use std::{fs, io};

use tempfile::TempDir;

use crate::scratch_folder;

/// The script that becomes the fork server, in the folder that [`write`] makes.
pub(super) const PYTHON_START: &str = "python/start.py";
/// The module that Node loads before the agent, in the same folder.
pub(super) const NODE_PRELOAD: &str = "node/preload.cjs";

/// A file's path and its text.
macro_rules! helper_file {
    ($path:literal) => {
        ($path, include_str!(concat!("../../../preload/", $path)))
    };
}

const FILES: &[(&str, &str)] = &[
    helper_file!("node/preload.cjs"),
    helper_file!("python/start.py"),
    helper_file!("python/_dryworld_preload/__init__.py"),
    helper_file!("python/_dryworld_preload/certificates.py"),
    helper_file!("python/_dryworld_preload/clock.py"),
    helper_file!("python/_dryworld_preload/dice.py"),
    helper_file!("python/_dryworld_preload/file_times.py"),
    helper_file!("python/_dryworld_preload/life.py"),
    helper_file!("python/_dryworld_preload/origin.py"),
    helper_file!("python/_dryworld_preload/program.py"),
    helper_file!("python/_dryworld_preload/pydantic_models.py"),
    helper_file!("python/_dryworld_preload/safety.py"),
    helper_file!("python/_dryworld_preload/sandbox.py"),
    helper_file!("python/_dryworld_preload/scan.py"),
    helper_file!("python/_dryworld_preload/server.py"),
    helper_file!("python/_dryworld_preload/skipping.py"),
    helper_file!("python/_dryworld_preload/stand_in.py"),
    helper_file!("python/_dryworld_preload/waits.py"),
];

/// Writes the files to a new temporary folder.
pub(super) fn write() -> io::Result<TempDir> {
    let folder = scratch_folder("preload")?;
    for (name, text) in FILES {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().expect("it is in the folder"))?;
        fs::write(path, text)?;
    }
    Ok(folder)
}
