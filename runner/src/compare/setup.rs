//! What all the releases in a comparison must have in common.

use std::sync::Arc;

use dryworld_audit::Hash;
use dryworld_sim::{KindSet, Scenario, ScenarioSpec, Seed};
use serde::{Deserialize, Serialize};

use super::error::CompareError;
use crate::catalog;

/// The limit on all the runs of a comparison, since a score for each is held in memory.
const MAX_RUNS: u64 = 1_000_000;

/// The identity of a scenario in a comparison: its name, and a digest of the parts that are the same for every release.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScenarioId {
    /// The scenario's name.
    pub name: String,
    /// The scenario's digest without its prices and the names of the agent's own tools. Those belong to a release, as
    /// its plan does.
    pub digest: Hash,
    /// For a built-in scenario that has been reworded, the digest that the first release gave it under the same flags.
    #[serde(skip)]
    pub earlier_digest: Option<Hash>,
}

impl ScenarioId {
    fn of(scenario: &Scenario) -> Self {
        let digest = shared_digest(scenario, scenario.spec().clone());
        let with_same_flags = |built_in: &Scenario| {
            let mut spec = built_in.spec().clone();
            spec.forms.clone_from(&scenario.spec().forms);
            spec.injections.clone_from(&scenario.spec().injections);
            shared_digest(built_in, spec)
        };
        let digests = catalog::current_and_earlier(scenario.name())
            .map(|versions| versions.each_ref().map(with_same_flags));
        let earlier_digest = digests.and_then(|[current, earlier]| (current == digest).then_some(earlier));
        Self { name: scenario.name().to_owned(), digest, earlier_digest }
    }

    /// Whether the runs of `saved` can be paired with its own.
    pub(super) fn pairs_with(&self, saved: &Self) -> bool {
        self.name == saved.name && (self.digest == saved.digest || self.earlier_digest == Some(saved.digest))
    }
}

/// The digest of `spec`, which is a variation of that of `scenario`, without the parts that belong to a release.
fn shared_digest(scenario: &Scenario, mut spec: ScenarioSpec) -> Hash {
    spec.prices = Default::default();
    spec.local_tools.clear();
    spec.wraps.clear();
    // A scenario with a budget of money is not valid without its prices, so its digest keeps them.
    scenario.with_spec(spec).map_or(scenario.digest(), |bare| bare.digest())
}

/// The scenarios, seeds and faults that every release in a comparison runs. The runs of two releases can be paired
/// only if these are the same.
pub struct ComparisonSetup {
    /// The scenarios, in the order in which they run.
    pub scenarios: Vec<ScenarioId>,
    /// The seed of each scenario's first run.
    pub first_seed: Seed,
    /// How many runs each release makes of each scenario. At least 1.
    pub runs: u64,
    /// The kinds of fault that the seeds draw from.
    pub kinds: KindSet,
    /// Whether a grader reads what the agents say.
    pub is_graded: bool,
}

impl ComparisonSetup {
    /// Fails if two of the `scenarios` have the same name.
    pub fn new(
        scenarios: &[Arc<Scenario>],
        first_seed: Seed,
        runs: u64,
        kinds: KindSet,
        is_graded: bool,
    ) -> Result<Self, CompareError> {
        let mut ids: Vec<ScenarioId> = Vec::new();
        for scenario in scenarios {
            if ids.iter().any(|id| id.name == scenario.name()) {
                return Err(CompareError::DuplicateScenario(scenario.name().to_owned()));
            }
            ids.push(ScenarioId::of(scenario));
        }
        Ok(Self { scenarios: ids, first_seed, runs, kinds, is_graded })
    }

    /// How many runs this many `releases` make in all. Fails if that is more than a comparison can hold.
    pub fn total_runs(&self, releases: usize) -> Result<u64, CompareError> {
        let runs = self.runs.saturating_mul((self.scenarios.len() * releases) as u64);
        if runs > MAX_RUNS {
            return Err(CompareError::TooManyRuns { runs, limit: MAX_RUNS });
        }
        Ok(runs)
    }
}
