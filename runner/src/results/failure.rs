//! A distinct failure of a sweep or a search.

use std::path::PathBuf;

use dryworld_sim::{Recurrence, Run, Seed, WorldMutation};

use super::{Divergence, FAULT_FREE_RUN};

/// One distinct failure, with the smallest run known to show it. A sweep has at most one for each invariant. A search
/// has one for each invariant and cause.
pub struct Failure {
    /// The invariant that was violated.
    pub invariant: String,
    /// In a search, what tells this failure from others of the same invariant.
    pub(crate) cause: Option<String>,
    /// The mutations of the world that it was found in or, once it is shrunk, those that it needs.
    pub world: Vec<WorldMutation>,
    /// How many records shrinking has removed from the world.
    pub records_dropped: usize,
    /// The number of the first run that showed it. This may be [`FAULT_FREE_RUN`].
    pub first_run: u64,
    /// How many of the counted runs showed it.
    pub runs: u64,
    /// How many faults struck in the first run that showed it, before shrinking.
    pub faults_struck: usize,
    /// The smallest run known to show it.
    pub run: Run,
    /// Whether shrinking proved that every fault of `run` is needed.
    pub minimal: bool,
    /// Set if a second run with the same faults did not fail in this way. It says where the two runs first differ.
    pub unsteady: Option<Divergence>,
    /// How many runs were spent on confirming and shrinking it.
    pub extra_runs: u32,
    /// How often the smallest run fails when it is repeated. Measured only for a program or a service.
    pub recurrence: Option<Recurrence>,
    /// The repro file, if one was written.
    pub repro: Option<PathBuf>,
}

impl Failure {
    pub(super) fn new(invariant: &str, first_run: u64, run: Run) -> Self {
        let faults_struck = run.faults().len();
        Self {
            invariant: invariant.to_owned(),
            cause: None,
            world: Vec::new(),
            records_dropped: 0,
            first_run,
            runs: u64::from(first_run != FAULT_FREE_RUN),
            faults_struck,
            run,
            minimal: false,
            unsteady: None,
            extra_runs: 0,
            repro: None,
            recurrence: None,
        }
    }

    /// The seed of its run.
    pub fn seed(&self) -> Seed {
        self.run.recording.seed
    }
}
