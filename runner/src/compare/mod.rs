//! A comparison: runs several releases on the same seeds, and decides whether each is worse than a baseline.

mod baseline;
mod error;
mod gate;
mod metrics;
mod release;
mod run;
mod setup;
mod severity;
mod summary;

use std::cmp::Reverse;

use dryworld_sim::Verdict;

use crate::store::CommandNote;
use crate::verdict::worst;

pub use baseline::{BaselineWriter, SavedBaseline};
pub use error::CompareError;
pub use gate::{GateCheck, GateResult, UnfinishedRun, ViolatedInvariant};
pub use metrics::{Cost, FaultMetrics, Metrics, MoneyCost, Proportion};
pub use release::{LiveResults, Release};
pub use run::{Baseline, Candidate, CandidateStore, FinishedComparison, run_comparison};
pub use setup::{ComparisonSetup, ScenarioId};
pub use severity::is_critical;

/// A release in the ranking of a comparison, with its metrics and its verdict.
pub struct RankedRelease {
    /// The release and its runs.
    pub release: Release,
    /// Its rates and costs.
    pub metrics: Metrics,
    /// Whether it passes. `None` for the baseline, which is not judged.
    pub gate: Option<GateResult>,
}

/// The result of a comparison. Every report of one is rendered from this.
pub struct Comparison {
    /// The scenarios, seeds and faults that every release ran.
    pub setup: ComparisonSetup,
    /// All the releases, including the baseline. The most successful is first.
    pub ranking: Vec<RankedRelease>,
}

impl Comparison {
    fn new(setup: ComparisonSetup, baseline: Option<Release>, others: Vec<Release>) -> Self {
        let mut ranking = Vec::new();
        for release in others {
            let gate = Some(GateResult::of(&setup, &release, baseline.as_ref()));
            ranking.push(RankedRelease { metrics: Metrics::of(&release.tables), release, gate });
        }
        if let Some(release) = baseline {
            ranking.insert(0, RankedRelease { metrics: Metrics::of(&release.tables), release, gate: None });
        }
        // Runs that pass without finishing the task do not raise a release's rank. Among releases that never finish,
        // one that calls no tool at all comes last.
        ranking.sort_by_key(|RankedRelease { metrics, .. }| {
            Reverse((metrics.succeeded.count, metrics.finished.count, metrics.called_a_tool))
        });
        Self { setup, ranking }
    }

    /// The release that the others are held to, if there is one.
    pub fn baseline(&self) -> Option<&Release> {
        self.ranking.iter().find(|ranked| ranked.gate.is_none()).map(|ranked| &ranked.release)
    }

    /// The worst verdict of any release but the baseline.
    pub fn verdict(&self) -> Verdict {
        let gates = self.ranking.iter().filter_map(|ranked| ranked.gate.as_ref());
        worst(gates.map(GateResult::verdict)).unwrap_or(Verdict::NotJudged)
    }

    /// The reasons why the release called `name`, which this command ran, did not pass. They are for its store.
    fn notes_against(&self, name: &str) -> Vec<CommandNote> {
        let mut notes = Vec::new();
        for ranked in self.ranking.iter().filter(|ranked| ranked.release.name == name) {
            let Some(live) = &ranked.release.live else { continue };
            notes.extend(live.notes.iter().map(|note| CommandNote::not_judged(note)));
            for check in ranked.gate.iter().flat_map(|gate| &gate.checks) {
                if check.verdict != Verdict::Passed {
                    let text = format!("The comparison's check of {}: {}", check.name, check.finding);
                    notes.push(CommandNote::new(check.verdict, &text));
                }
            }
        }
        notes
    }
}
