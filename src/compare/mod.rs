//! A comparison: several releases on the same seeds, and whether each is worse than a baseline.

mod figures;
mod gate;
mod saved;
mod severity;
mod sheet;

use std::cmp::Reverse;

use dryworld_sim::{KindSet, Seed};

use crate::exit::Exit;
use crate::report::text::Invocation;
use crate::sweep::ScenarioResult;

pub(crate) use figures::{Cost, Metrics, Proportion};
pub(crate) use gate::{GateCheck, GateResult, ViolatedInvariant};
pub(crate) use saved::{BaselineWriter, SavedBaseline, ScenarioId};
pub(crate) use severity::is_critical;
pub(crate) use sheet::{RunTable, RunTableBuilder};

/// What every release is put through. Two samples can be paired only if this is the same.
pub(crate) struct ComparisonSetup {
    pub(crate) scenarios: Vec<ScenarioId>,
    pub(crate) first_seed: Seed,
    /// For each scenario.
    pub(crate) runs: u64,
    pub(crate) kinds: KindSet,
}

/// One agent, and how it did.
pub(crate) struct Release {
    pub(crate) name: String,
    /// What the store calls it.
    pub(crate) agent: String,
    /// One for each of the trial's scenarios.
    pub(crate) tables: Vec<RunTable>,
    /// None if it was read from a file.
    pub(crate) live: Option<LiveResults>,
}

/// What there is of a release that this command ran.
pub(crate) struct LiveResults {
    /// One for each scenario that it got to.
    pub(crate) results: Vec<ScenarioResult>,
    /// Each is a reason why it cannot pass.
    pub(crate) notes: Vec<String>,
    pub(crate) invocation: Invocation,
}

pub(crate) struct RankedRelease {
    pub(crate) release: Release,
    pub(crate) metrics: Metrics,
    /// None for the baseline.
    pub(crate) gate: Option<GateResult>,
}

pub(crate) struct Comparison {
    pub(crate) setup: ComparisonSetup,
    /// The most successful first.
    pub(crate) ranking: Vec<RankedRelease>,
}

impl Comparison {
    pub(crate) fn new(trial: ComparisonSetup, baseline: Option<Release>, others: Vec<Release>) -> Self {
        let entry = |release: Release, ruling| RankedRelease {
            metrics: Metrics::of(&release.tables),
            release,
            gate: ruling,
        };
        let rulings: Vec<GateResult> =
            others.iter().map(|release| GateResult::of(&trial, release, baseline.as_ref())).collect();
        let others = others.into_iter().zip(rulings).map(|(release, ruling)| entry(release, Some(ruling)));
        let mut entries: Vec<RankedRelease> =
            baseline.map(|release| entry(release, None)).into_iter().chain(others).collect();
        // Passing without finishing earns no place, and among those that never finish, doing nothing is last.
        entries.sort_by_key(|RankedRelease { metrics: figures, .. }| {
            Reverse((figures.succeeded.count, figures.finished.count, figures.called_a_tool))
        });
        Self { setup: trial, ranking: entries }
    }

    pub(crate) fn baseline(&self) -> Option<&Release> {
        self.ranking.iter().find(|entry| entry.gate.is_none()).map(|entry| &entry.release)
    }

    pub(crate) fn exit(&self) -> Exit {
        let rulings = self.ranking.iter().filter_map(|entry| entry.gate.as_ref());
        rulings.map(GateResult::exit).max().unwrap_or(Exit::NotJudged)
    }
}
