//! The part of a result that only a search has.

use std::collections::BTreeMap;

use dryworld_sim::SingleFaultProgress;
use serde::Serialize;

use super::UnguidedRates;

/// The statistics of a search: how much it covered, and why it ended.
#[derive(Default)]
pub struct SearchStats {
    /// How many of the single faults it has tried.
    pub singles: SingleFaultProgress,
    /// How many runs showed behaviour that no earlier run had.
    pub paths: usize,
    /// By tool, and then by each kind of fault that can strike that tool: how often it struck.
    pub coverage: BTreeMap<String, BTreeMap<&'static str, u64>>,
    /// How many runs had each mutation of the world.
    pub worlds: BTreeMap<String, u64>,
    /// The verdicts of the runs whose faults were drawn at random.
    pub unguided: UnguidedRates,
    /// How many failures from the corpus could not be tried again, because their faults no longer all strike.
    pub not_retried: usize,
    /// Why it ended.
    pub ended_by: SearchEnd,
}

/// The reason why a search ended.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SearchEnd {
    /// It made as many runs as it was allowed.
    Runs,
    /// Its time was up.
    Time,
    /// It reached a cap on model spend.
    Money,
    /// It found a failure, and was asked to stop at the first.
    Failure,
    /// The first run, with no fault, was not judged, so there was nothing to plan from.
    NotJudged,
    /// An error or an interruption stopped it.
    #[default]
    Error,
}
