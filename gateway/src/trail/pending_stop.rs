//! A stop that could not be written to the trail. It is kept as a file that may be empty, which even a full disk has
//! room for. No guard writes another row before it has put that stop in the trail.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use dryworld_audit::Hash;

use super::segments::current_path;

const RETRY_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct PendingStop {
    pub(super) path: PathBuf,
    /// Whether it is for every agent that shares the folder.
    pub(super) everyone: bool,
}

impl PendingStop {
    pub(super) fn new(folder: &Path, agent: &str, everyone: bool) -> Self {
        let digest = Hash::of(agent.as_bytes());
        Self {
            path: folder.join(format!("stop-{}", if everyone { "all" } else { digest.short() })),
            everyone,
        }
    }

    /// The stops in `folder` that apply to `agent`.
    pub(super) fn find(folder: &Path, agent: &str) -> Vec<Self> {
        let possible = [false, true].map(|everyone| Self::new(folder, agent, everyone));
        possible.into_iter().filter(|stop| stop.path.exists()).collect()
    }

    /// Who gave it, if there was room to say.
    pub(super) fn author(&self) -> String {
        fs::read_to_string(&self.path)
            .ok()
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| "Somebody".to_owned())
    }

    /// Makes the file. If the disk refuses even that, this calls `on_wait`, and holds the trail's lock until the file can
    /// be made. No guard can pass a call meanwhile.
    pub(super) fn leave(&self, folder: &Path, by: &str, on_wait: impl FnOnce()) -> io::Result<()> {
        let mut on_wait = Some(on_wait);
        let mut locked_trail = None;
        loop {
            match File::create(&self.path) {
                Ok(mut file) => {
                    let _ = file.write_all(by.as_bytes());
                    let _ = File::open(folder).and_then(|folder| folder.sync_all());
                    drop(locked_trail);
                    return Ok(());
                }
                Err(error) if !may_clear_up(&error) => return Err(error),
                Err(_) => {}
            }
            if let Some(on_wait) = on_wait.take() {
                let trail = File::open(current_path(folder))?;
                trail.lock()?;
                locked_trail = Some(trail);
                on_wait();
            }
            std::thread::sleep(RETRY_INTERVAL);
        }
    }
}

fn may_clear_up(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::ReadOnlyFilesystem)
}
