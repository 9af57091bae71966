//! What the runs of a sweep did with their network.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_sim::{Destination, Run};

/// The most places of each sort that are listed.
const MAX_PLACES: usize = 20;

/// Whether a sweep's agent was isolated and, if it was, the places that were not simulated for it.
#[derive(Default)]
pub(crate) struct NetworkUsage {
    pub(crate) is_isolated: bool,
    /// The real places that it could reach.
    pub(crate) allowed: BTreeSet<String>,
    /// Each place that it was refused, and in how many runs.
    pub(crate) refused: BTreeMap<Destination, u64>,
    /// The telemetry hosts whose data were dropped.
    pub(crate) dropped: BTreeSet<String>,
    /// Whether one process served several runs, and kept its files from one to the next.
    pub(crate) keeps_files: bool,
}

impl NetworkUsage {
    pub(crate) fn count(&mut self, run: &Run) {
        let Some(isolation) = &run.recording.isolation else { return };
        self.is_isolated = true;
        self.allowed.extend(isolation.allowed.iter().cloned());
        for place in run.recording.refused() {
            if self.refused.len() < MAX_PLACES || self.refused.contains_key(place) {
                *self.refused.entry(place.clone()).or_default() += 1;
            }
        }
        let room = MAX_PLACES.saturating_sub(self.dropped.len());
        self.dropped.extend(run.dropped_hosts.iter().take(room).cloned());
    }
}
