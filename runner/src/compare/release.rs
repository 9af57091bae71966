//! One side of a comparison.

use crate::results::{Failure, Invocation, RunTable, ScenarioResult};

/// A release: one agent or model under comparison, with the scores of its runs.
pub struct Release {
    /// The name that the user gave it, or else one made from its command or its model.
    pub name: String,
    /// The agent's name in the store.
    pub agent: String,
    /// One table for each scenario of the comparison.
    pub tables: Vec<RunTable>,
    /// The full results, if this command ran it. `None` if it was read from a saved baseline.
    pub live: Option<LiveResults>,
}

/// The full results of a release that this command ran. A saved baseline has only scores.
pub struct LiveResults {
    /// One result for each scenario that was started.
    pub results: Vec<ScenarioResult>,
    /// Reasons why it cannot pass that belong to no single scenario, such as an interruption.
    pub notes: Vec<String>,
    /// The arguments with which a later command reaches this agent and its store.
    pub invocation: Invocation,
}

impl Release {
    /// The result of each scenario that was started. Empty for a saved baseline.
    pub fn results(&self) -> &[ScenarioResult] {
        self.live.as_ref().map_or(&[], |live| &live.results)
    }

    /// Its shrunk and saved failure of `invariant` in the scenario with this index, if it has one.
    pub fn failure(&self, scenario: usize, invariant: &str) -> Option<&Failure> {
        self.results().get(scenario)?.failures.iter().find(|failure| failure.invariant == invariant)
    }
}
