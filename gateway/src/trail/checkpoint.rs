//! Checkpoints: one agent's state at the start of a segment, so that a guard need not read the segments before it.
//!
//! Each agent has its own, because only a guard that has its plan can tell which orders count for it. A checkpoint that
//! cannot be read is ignored, and the trail is then read from its first row.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use dryworld_audit::Hash;
use dryworld_guard::{GuardRow, GuardState};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

const FORMAT_VERSION: u32 = 1;

/// An order, with the hash of the row before it, which its signature covers.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PlacedOrder {
    pub(super) row: GuardRow,
    pub(super) prev: Hash,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    version: u32,
    /// How many rows it covers.
    pub(super) rows: u64,
    /// The hash of the last of them.
    pub(super) head: Hash,
    pub(super) state: GuardState,
    /// The approvals and denials that still stand. They are kept as orders, so that their signatures are checked again.
    pub(super) decisions: Vec<PlacedOrder>,
}

fn path_of(folder: &Path, agent: &str) -> PathBuf {
    folder.join(format!("checkpoint-{}.json", Hash::of(agent.as_bytes()).short()))
}

impl Checkpoint {
    pub(super) fn new(rows: u64, head: Hash, state: GuardState, decisions: Vec<PlacedOrder>) -> Self {
        Self { version: FORMAT_VERSION, rows, head, state, decisions }
    }

    pub(super) fn load(folder: &Path, agent: &str) -> Option<Self> {
        let checkpoint: Self = serde_json::from_slice(&fs::read(path_of(folder, agent)).ok()?).ok()?;
        (checkpoint.version == FORMAT_VERSION).then_some(checkpoint)
    }

    pub(super) fn save(&self, folder: &Path, agent: &str) -> io::Result<()> {
        let mut file = NamedTempFile::with_prefix_in(".checkpoint-", folder)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.as_file().sync_data()?;
        file.persist(path_of(folder, agent))?;
        Ok(())
    }
}
