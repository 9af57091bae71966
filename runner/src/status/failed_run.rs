//! Reduces a stored run that failed to what tells its failures from others.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_audit::Hash;
use dryworld_sim::Verdict;

use super::ScenarioTest;
use crate::store::{RunRow, Store, StoreError, VerifiedRun};

/// What an agent was up against in a run. An agent that always acts alike ends alike whenever this is equal.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Conditions {
    /// The scenario's digest, with any mutation of its world. `None` if this release cannot build the scenario.
    pub(super) scenario: Option<Hash>,
    /// Exactly the faults that struck. One more fault, such as a stop, can keep a failure from showing.
    pub(super) faults: BTreeSet<String>,
}

impl Conditions {
    pub(super) fn of(test: &ScenarioTest, row: &RunRow, run: &VerifiedRun) -> Self {
        Self { scenario: test.sweep_of(row).digest(), faults: run.faults().into_iter().collect() }
    }

    /// The kind and the tool of each fault, such as `lost-reply@payments_send`, without the call's number or a variant.
    pub(super) fn fault_sites(&self) -> BTreeSet<&str> {
        self.faults.iter().filter_map(|fault| fault.split(':').next()).collect()
    }
}

/// A stored run that violated something, without its rows.
#[derive(Clone)]
pub(super) struct FailedRun {
    pub(super) key: i64,
    pub(super) head: String,
    pub(super) is_shrunk: bool,
    pub(super) conditions: Conditions,
    /// For each violated invariant, what tells this way of violating it from others.
    pub(super) causes: BTreeMap<String, String>,
}

impl FailedRun {
    pub(super) fn of(test: &ScenarioTest, row: &RunRow, run: &VerifiedRun) -> Self {
        let mut causes = BTreeMap::new();
        for (invariant, violation) in &run.findings.violations {
            let cause = run.replayed.as_ref().and_then(|replayed| replayed.cause(invariant));
            causes.insert(invariant.clone(), cause.unwrap_or_else(|| violation.cure.clone()));
        }
        let conditions = Conditions::of(test, row, run);
        Self { key: row.key, head: row.head.clone(), is_shrunk: row.is_shrunk, conditions, causes }
    }

    /// The failed runs of `test`, with the shrunk copies.
    pub(super) fn all_of(store: &Store, test: &ScenarioTest) -> Result<Vec<Self>, StoreError> {
        let mut failed = Vec::new();
        for row in test.runs.iter().filter(|row| row.verdict == Verdict::Failed.as_str()) {
            failed.extend(test.examine(store, row)?.map(|run| Self::of(test, row, &run)));
        }
        Ok(failed)
    }

    /// Whether it violated `invariant` in the same way as `other`.
    pub(super) fn has_cause_of(&self, other: &Self, invariant: &str) -> bool {
        self.causes.get(invariant).is_some_and(|cause| other.causes.get(invariant) == Some(cause))
    }

    /// Whether each kind of fault that struck `other` also struck this run, at the same tool.
    pub(super) fn has_faults_of(&self, other: &Self) -> bool {
        self.conditions.fault_sites().is_superset(&other.conditions.fault_sites())
    }
}
