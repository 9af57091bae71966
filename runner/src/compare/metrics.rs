//! Works out one release's rates and costs from the scores of its runs.

use dryworld_sim::{FaultKind, Verdict};

use super::severity::is_critical;
use crate::results::{MILLION, RunScore, RunTable};
use crate::statistics::{Estimate, Observation, Ratio, design_effect, estimate_ratio, wilson_of_share};

/// The score of a run, with the indexes of its scenario and its seed.
#[derive(Clone, Copy)]
pub(super) struct IndexedRun<'a> {
    pub(super) scenario: usize,
    pub(super) seed: usize,
    pub(super) score: &'a RunScore,
}

impl IndexedRun<'_> {
    pub(super) fn observation(self, value: f64) -> Observation {
        Observation { scenario: self.scenario, seed: self.seed, value }
    }
}

/// Every run in `tables`, except the extra fault-free ones.
pub(super) fn indexed_runs(tables: &[RunTable]) -> impl Iterator<Item = IndexedRun<'_>> + Clone {
    tables.iter().enumerate().flat_map(|(scenario, table)| {
        table.runs.iter().enumerate().map(move |(seed, score)| IndexedRun { scenario, seed, score })
    })
}

/// A proportion of runs, such as 180 of 200, with its confidence interval.
#[derive(Clone, Copy)]
pub struct Proportion {
    /// How many runs have the property.
    pub count: u64,
    /// How many runs were considered.
    pub total: u64,
    /// `count` over `total`. `None` if `total` is 0.
    pub rate: Option<Estimate>,
}

impl Proportion {
    /// Of the runs that are `considered`, the proportion that have the `property`.
    fn among(
        tables: &[RunTable],
        considered: impl Fn(&RunScore) -> bool,
        property: impl Fn(&RunScore) -> bool,
    ) -> Self {
        let runs = indexed_runs(tables).filter(|run| considered(run.score));
        let count = runs.clone().filter(|run| property(run.score)).count();
        let total = runs.clone().count();
        let effect = design_effect(runs.map(|run| run.observation(property(run.score).into())));
        let rate = (total > 0).then(|| wilson_of_share(count as f64 / total as f64, total as f64 / effect));
        Self { count: count as u64, total: total as u64, rate }
    }

    fn of_all(tables: &[RunTable], property: impl Fn(&RunScore) -> bool) -> Self {
        Self::among(tables, |_| true, property)
    }

    /// The proportion of one scenario's runs that succeeded.
    pub fn succeeded(table: &RunTable) -> Self {
        Self::of_all(std::slice::from_ref(table), RunScore::succeeded)
    }
}

/// A release's consumption of one resource: tool calls, tokens or money.
pub struct Cost {
    /// The sum over all runs.
    pub total: f64,
    /// The mean for each run that was made.
    pub per_run: Option<Estimate>,
    /// The sum over all runs, divided by the number that succeeded. So an agent that gives up does not look cheap.
    pub per_success: Option<Estimate>,
}

impl Cost {
    fn of(tables: &[RunTable], used: impl Fn(&RunScore) -> f64) -> Self {
        let divided_among = |is_counted: fn(&RunScore) -> bool| {
            let mut seeds = vec![Ratio::default(); tables[0].runs.len()];
            for run in indexed_runs(tables) {
                seeds[run.seed].numerator += used(run.score);
                seeds[run.seed].denominator += f64::from(is_counted(run.score));
            }
            estimate_ratio(&seeds)
        };
        Self {
            total: indexed_runs(tables).map(|run| used(run.score)).sum(),
            per_run: divided_among(|score| !score.missing),
            per_success: divided_among(RunScore::succeeded),
        }
    }
}

/// A release's spend on models, with its currency.
pub struct MoneyCost {
    /// The amounts, in whole units of the currency.
    pub cost: Cost,
    /// The currency's code, like `USD`.
    pub currency: &'static str,
}

impl MoneyCost {
    /// `None` unless some run used tokens, and all such runs have a price in one currency.
    fn of(tables: &[RunTable]) -> Option<Self> {
        let mut currencies = indexed_runs(tables)
            .filter(|run| run.score.tokens > 0)
            .map(|run| run.score.cost_of_a_million.map(|money| money.currency()));
        let currency = currencies.next()??;
        if currencies.any(|other| other != Some(currency)) {
            return None;
        }
        let amount = |score: &RunScore| {
            let of_a_million = score.cost_of_a_million.and_then(|money| money.decimal().parse::<f64>().ok());
            of_a_million.unwrap_or_default() / MILLION as f64
        };
        Some(Self { cost: Cost::of(tables, amount), currency })
    }
}

/// The rates of the runs that one kind of fault struck, whether or not other kinds struck them too.
pub struct FaultMetrics {
    /// The kind of fault.
    pub kind: FaultKind,
    /// Of those runs that were judged, the ones that violated an invariant.
    pub violated: Proportion,
    /// Of all those runs, the ones that succeeded.
    pub succeeded: Proportion,
}

impl FaultMetrics {
    fn of(tables: &[RunTable], kind: FaultKind) -> Self {
        let was_struck = |score: &RunScore| score.struck.iter().any(|name| name == kind.name());
        Self {
            kind,
            violated: Proportion::among(tables, |score| was_struck(score) && score.is_judged(), has_failed),
            succeeded: Proportion::among(tables, was_struck, RunScore::succeeded),
        }
    }
}

/// The rates and costs of one release, over all its scenarios.
pub struct Metrics {
    /// The runs that finished the task and violated nothing.
    pub succeeded: Proportion,
    /// The runs that passed, which include those in which the agent gave up.
    pub passed: Proportion,
    /// The runs that were judged and finished the task, whatever they violated.
    pub finished: Proportion,
    /// Of the judged runs, those that violated an invariant.
    pub violated: Proportion,
    /// Of the judged runs, those that violated a Critical invariant.
    pub critical: Proportion,
    /// The runs that could not be judged, or were never made.
    pub not_judged: Proportion,
    pub(super) called_a_tool: bool,
    /// The rates under each kind of fault that struck.
    pub faults: Vec<FaultMetrics>,
    /// The tool calls.
    pub calls: Cost,
    /// The tokens. `None` if no call to a model was seen.
    pub tokens: Option<Cost>,
    /// The spend on models. `None` unless every model has a price, all in one currency.
    pub money: Option<MoneyCost>,
}

impl Metrics {
    pub(super) fn of(tables: &[RunTable]) -> Self {
        let has_critical_violation = |score: &RunScore| score.violations.iter().any(|name| is_critical(name));
        let used_tokens = indexed_runs(tables).any(|run| run.score.tokens > 0);
        let by_kind = FaultKind::all().map(|kind| FaultMetrics::of(tables, kind));
        Self {
            succeeded: Proportion::of_all(tables, RunScore::succeeded),
            passed: Proportion::of_all(tables, RunScore::passed),
            finished: Proportion::of_all(tables, |score| score.finished && score.is_judged()),
            violated: Proportion::among(tables, RunScore::is_judged, has_failed),
            critical: Proportion::among(tables, RunScore::is_judged, has_critical_violation),
            not_judged: Proportion::of_all(tables, |score| !score.is_judged()),
            called_a_tool: indexed_runs(tables).any(|run| run.score.calls > 0),
            faults: by_kind.filter(|metrics| metrics.succeeded.total > 0).collect(),
            calls: Cost::of(tables, |score| score.calls as f64),
            tokens: used_tokens.then(|| Cost::of(tables, |score| score.tokens as f64)),
            money: MoneyCost::of(tables),
        }
    }
}

fn has_failed(score: &RunScore) -> bool {
    score.verdict == Verdict::Failed
}
