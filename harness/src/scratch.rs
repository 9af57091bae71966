//! Temporary folders that are removed even if dryworld is killed.
//!
//! A `TempDir` removes its folder only when it is dropped. So the first folder also starts a small shell, which waits for
//! this process to end and then removes any that are left.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::{env, io, path};

use tempfile::TempDir;

use crate::server::random_name;

/// `$1` is the temporary folder, and `$2` the tag. `read` returns when the other end of the pipe closes. An agent that is
/// still being killed may write to its folder again, so each removal is followed by another look.
const CLEANUP_SCRIPT: &str = r#"
trap '' HUP INT TERM
read -r _
for attempt in 1 2 3 4 5; do
    found=
    for folder in "$1"/dryworld-*-"$2"-*; do
        if [ -e "$folder" ]; then found=1; rm -rf -- "$folder"; fi
    done
    [ -n "$found" ] || exit 0
    sleep 1
done
"#;

static CLEANER: LazyLock<io::Result<Cleaner>> = LazyLock::new(Cleaner::start);

/// The process that removes this one's folders.
struct Cleaner {
    /// A random word in the name of each folder, which tells it from those of other commands.
    tag: String,
    /// It holds our end of the pipe. `None` on a system with no shell, where a kill leaves the folders.
    _process: Option<Child>,
}

impl Cleaner {
    fn start() -> io::Result<Self> {
        let tag = random_name()?;
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", CLEANUP_SCRIPT, "dryworld-cleanup"])
            .arg(path::absolute(env::temp_dir())?)
            .arg(&tag);
        // With a process group of its own, it outlives a kill of ours.
        shell
            .process_group(0)
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Ok(Self { tag, _process: shell.spawn().ok() })
    }
}

/// A new temporary folder whose name starts with `dryworld-PURPOSE-`. It lasts until it is dropped or this process ends.
pub fn scratch_folder(purpose: &str) -> io::Result<TempDir> {
    let cleaner = CLEANER.as_ref().map_err(|error| io::Error::other(error.to_string()))?;
    tempfile::Builder::new().prefix(&format!("dryworld-{purpose}-{}-", cleaner.tag)).tempdir()
}
