//! Counts the use of the network over many runs.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_harness::IsolationSettings;
use dryworld_sim::{Destination, Run};

/// The most refused destinations, and the most telemetry hosts, that are kept.
const MAX_LISTED: usize = 20;

/// The network use of a set of runs: whether the agent was isolated and, if so, the destinations that were not
/// simulated for it.
#[derive(Default)]
pub struct NetworkUsage {
    /// Whether the agent was isolated.
    pub is_isolated: bool,
    /// The real destinations that it was allowed to reach.
    pub allowed: BTreeSet<String>,
    /// Each destination that it was refused, and in how many runs.
    pub refused: BTreeMap<Destination, u64>,
    /// The telemetry hosts whose data were dropped.
    pub dropped: BTreeSet<String>,
    /// Whether one process served several runs, and so kept its files from one to the next.
    pub keeps_files: bool,
}

impl NetworkUsage {
    pub(crate) fn count(&mut self, run: &Run) {
        let Some(isolation) = &run.recording.isolation else { return };
        self.is_isolated = true;
        self.allowed.extend(isolation.allowed.iter().cloned());
        for destination in run.recording.refused() {
            if self.refused.len() < MAX_LISTED || self.refused.contains_key(destination) {
                *self.refused.entry(destination.clone()).or_default() += 1;
            }
        }
        let room = MAX_LISTED.saturating_sub(self.dropped.len());
        self.dropped.extend(run.dropped_hosts.iter().take(room).cloned());
    }
}

/// `isolated` or `open`, as JSON, evidence and the store spell it.
pub fn network_name(is_isolated: bool) -> &'static str {
    if is_isolated { "isolated" } else { "open" }
}

/// An agent's network with its exceptions, like `isolated, passing db.test:5432 through`. `demanded` says whether the
/// scenario demands isolation for itself.
pub fn describe_network(settings: &IsolationSettings, demanded: bool) -> String {
    if !settings.always && !demanded {
        return network_name(false).to_owned();
    }
    let mut parts = vec![network_name(true).to_owned()];
    parts.extend(settings.allowed.iter().map(|host| format!("passing {host} through")));
    parts.extend(settings.ignored.iter().map(|host| format!("dropping what goes to {host}")));
    parts.join(", ")
}
