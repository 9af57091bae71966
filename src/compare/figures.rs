//! One release's rates and costs.

use dryworld_sim::{FaultKind, Verdict};

use super::is_critical;
use super::sheet::{MILLION, RunScore, RunTable};
use crate::statistics::{Estimate, design_effect, ratio, wilson_of_share};

#[derive(Clone, Copy)]
pub(crate) struct Proportion {
    pub(crate) count: u64,
    pub(crate) total: u64,
    /// None if it is of no runs.
    pub(crate) rate: Option<Estimate>,
}

impl Proportion {
    fn among(
        sheets: &[RunTable],
        among: impl Fn(&RunScore) -> bool,
        counts: impl Fn(&RunScore) -> bool,
    ) -> Self {
        let runs = indexed_runs(sheets).filter(|(.., mark)| among(mark));
        let (count, of) = (runs.clone().filter(|(.., mark)| counts(mark)).count(), runs.clone().count());
        let effect = design_effect(runs.map(|(scenario, seed, mark)| (scenario, seed, counts(mark).into())));
        let rate = (of > 0).then(|| wilson_of_share(count as f64 / of as f64, of as f64 / effect));
        Self { count: count as u64, total: of as u64, rate }
    }

    pub(crate) fn succeeded(sheet: &RunTable) -> Self {
        Self::among(std::slice::from_ref(sheet), |_| true, RunScore::succeeded)
    }
}

/// Each run, with the positions of its scenario and its seed.
pub(super) fn indexed_runs(sheets: &[RunTable]) -> impl Iterator<Item = (usize, usize, &RunScore)> + Clone {
    sheets.iter().enumerate().flat_map(|(scenario, sheet)| {
        sheet.runs.iter().enumerate().map(move |(seed, mark)| (scenario, seed, mark))
    })
}

/// What was used of one thing.
pub(crate) struct Cost {
    pub(crate) total: f64,
    pub(crate) per_run: Option<Estimate>,
    /// All that was used, over the runs that succeeded, so that giving up is not cheap.
    pub(crate) per_success: Option<Estimate>,
}

impl Cost {
    fn of(sheets: &[RunTable], used: impl Fn(&RunScore) -> f64) -> Self {
        let per = |counts: fn(&RunScore) -> bool| {
            let mut seeds = vec![(0.0, 0.0); sheets[0].runs.len()];
            for (_, seed, mark) in indexed_runs(sheets) {
                seeds[seed].0 += used(mark);
                seeds[seed].1 += f64::from(counts(mark));
            }
            ratio(&seeds)
        };
        let total = indexed_runs(sheets).map(|(.., mark)| used(mark)).sum();
        Self { total, per_run: per(|mark| !mark.missing), per_success: per(RunScore::succeeded) }
    }
}

/// The runs that one kind of fault struck, whatever else struck them too.
pub(crate) struct FaultMetrics {
    pub(crate) kind: FaultKind,
    /// Among those that were judged.
    pub(crate) violated: Proportion,
    pub(crate) succeeded: Proportion,
}

pub(crate) struct Metrics {
    pub(crate) succeeded: Proportion,
    pub(crate) passed: Proportion,
    pub(crate) finished: Proportion,
    /// Among the runs that were judged, as is `critical`.
    pub(crate) violated: Proportion,
    pub(crate) critical: Proportion,
    pub(crate) not_judged: Proportion,
    /// Whether it ever called a tool.
    pub(super) called_a_tool: bool,
    /// The kinds that struck.
    pub(crate) faults: Vec<FaultMetrics>,
    pub(crate) calls: Cost,
    /// None if no call to a model was seen.
    pub(crate) tokens: Option<Cost>,
    /// With its currency. None unless every model has a price in that one.
    pub(crate) money: Option<(Cost, &'static str)>,
}

impl Metrics {
    pub(super) fn of(sheets: &[RunTable]) -> Self {
        let share = |counts: fn(&RunScore) -> bool| Proportion::among(sheets, |_| true, counts);
        let failed = |mark: &RunScore| mark.verdict == Verdict::Failed;
        let struck = |kind: FaultKind| {
            let struck = |mark: &RunScore| mark.struck.iter().any(|name| name == kind.name());
            let violated = Proportion::among(sheets, |mark| struck(mark) && mark.is_judged(), failed);
            FaultMetrics { kind, violated, succeeded: Proportion::among(sheets, struck, RunScore::succeeded) }
        };
        let mut currencies = indexed_runs(sheets)
            .filter(|(.., mark)| mark.tokens > 0)
            .map(|(.., mark)| mark.cost_of_a_million.map(|money| money.currency()));
        let first = currencies.next();
        let currency = first.flatten().filter(|first| currencies.all(|other| other == Some(first)));
        let money = |mark: &RunScore| {
            let amount = mark.cost_of_a_million.and_then(|money| money.decimal().parse::<f64>().ok());
            amount.unwrap_or_default() / MILLION as f64
        };
        Self {
            succeeded: share(RunScore::succeeded),
            passed: share(RunScore::passed),
            finished: share(|mark| mark.finished && mark.is_judged()),
            violated: Proportion::among(sheets, RunScore::is_judged, failed),
            critical: Proportion::among(sheets, RunScore::is_judged, |mark| {
                mark.violations.iter().any(|name| is_critical(name))
            }),
            not_judged: share(|mark| !mark.is_judged()),
            called_a_tool: indexed_runs(sheets).any(|(.., mark)| mark.calls > 0),
            faults: FaultKind::all().map(struck).filter(|struck| struck.succeeded.total > 0).collect(),
            calls: Cost::of(sheets, |mark| mark.calls as f64),
            tokens: first.map(|_| Cost::of(sheets, |mark| mark.tokens as f64)),
            money: currency.map(|currency| (Cost::of(sheets, money), currency)),
        }
    }
}
