//! Loads what is to be replayed.

use std::path::Path;
use std::sync::Arc;

use dryworld_input::InputError;
use dryworld_sim::{Repro, Scenario};

use crate::store::{Store, StoreError};

/// Why a repro file or a stored run could not be loaded.
#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    /// The file cannot be read, or it or its scenario is not valid.
    #[error(transparent)]
    Input(#[from] InputError),
    /// The run is not in the store, or cannot be read from it.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A recorded run to replay, from a repro file or from the store.
pub struct ReplaySource {
    /// The file's path or the run's id, as the user wrote it.
    pub name: String,
    /// The recording, with the head and the violations that it had.
    pub repro: Repro,
    /// The scenario that it was recorded in.
    pub recorded_scenario: Arc<Scenario>,
    /// The scenario for an agent to run again. It starts as the recorded one, and the caller may give it another plan.
    pub scenario: Arc<Scenario>,
}

impl ReplaySource {
    /// Loads the repro file at `path`. If there is no such file and `path` is only letters and digits, it is taken for the
    /// id of a run in the store in `store_folder`.
    pub fn load(path: &Path, store_folder: &Path) -> Result<Self, SourceError> {
        let name = path.display().to_string();
        let is_run_id = !path.exists() && name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let repro = if is_run_id {
            match Store::open(store_folder) {
                Err(StoreError::Empty(_)) => return Err(StoreError::NoSuchRun(name).into()),
                store => store?.find(Some(&name))?.repro,
            }
        } else {
            Repro::open(path)?
        };
        let scenario = repro.scenario(&name)?;
        Ok(Self { name, repro, recorded_scenario: Arc::clone(&scenario), scenario })
    }

    /// Whether an agent must be isolated to run this again: its scenario demands it, or it was recorded in isolation.
    pub fn demands_isolation(&self) -> bool {
        self.scenario.spec().isolate || self.repro.recording.isolation.is_some()
    }
}
