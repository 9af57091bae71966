//! The tables of a comparison: rates overall, by fault and by scenario, and costs.

use dryworld_runner::compare::{Comparison, Cost, Proportion, RankedRelease};
use dryworld_runner::statistics::Estimate;
use dryworld_sim::FaultKind;

use super::label;
use crate::terminal::{number, row, sanitize, table};
use crate::text::{labelled_list, percent};

fn rate(proportion: Proportion) -> String {
    proportion.rate.map_or("-".to_owned(), percent)
}

/// The labels of the releases that meet `condition`.
fn labels_where(comparison: &Comparison, condition: impl Fn(&RankedRelease) -> bool) -> Vec<String> {
    comparison.ranking.iter().filter(|ranked| condition(ranked)).map(label).collect()
}

/// Each release's rates over all its runs.
pub(super) fn overall(comparison: &Comparison) -> String {
    let mut rows = vec![row(["release", "succeeded", "finished", "violated", "Critical", "not judged"])];
    for ranked in &comparison.ranking {
        let metrics = &ranked.metrics;
        rows.push(vec![
            label(ranked),
            rate(metrics.succeeded),
            rate(metrics.finished),
            rate(metrics.violated),
            number(metrics.critical.count),
            if metrics.not_judged.count == 0 { "0".to_owned() } else { rate(metrics.not_judged) },
        ]);
    }
    table("  ", &rows)
}

/// Each release's rates among the runs that each kind of fault struck.
pub(super) fn by_fault(comparison: &Comparison) -> String {
    let releases = &comparison.ranking;
    let struck_releases: Vec<&RankedRelease> =
        releases.iter().filter(|ranked| !ranked.metrics.faults.is_empty()).collect();
    let any_called_a_model = releases.iter().any(|ranked| ranked.metrics.tokens.is_some());

    let mut rows = Vec::new();
    let mut never_struck = Vec::new();
    for kind in comparison.setup.kinds.iter() {
        let figures: Vec<Option<[String; 3]>> =
            struck_releases.iter().map(|ranked| fault_figures(ranked, kind)).collect();
        if figures.iter().all(Option::is_none) {
            if any_called_a_model || !kind.needs_model() {
                never_struck.push(kind.name().to_owned());
            }
            continue;
        }
        // If every release has the same figures, one row stands for all.
        let all_alike = releases.len() > 1
            && struck_releases.len() == releases.len()
            && figures.iter().all(|other| *other == figures[0]);
        let labels = if all_alike {
            vec!["each".to_owned()]
        } else {
            struck_releases.iter().map(|ranked| label(ranked)).collect()
        };
        for (index, (label, figures)) in labels.into_iter().zip(figures).enumerate() {
            let mut cells = row([if index == 0 { kind.name() } else { "" }, &label]);
            cells.extend(figures.unwrap_or(["0", "-", "-"].map(str::to_owned)));
            rows.push(cells);
        }
    }
    if !rows.is_empty() {
        rows.insert(0, row(["fault", "release", "runs struck", "violated", "succeeded"]));
    }
    table("  ", &rows)
        + &labelled_list("never struck", &never_struck)
        + &labelled_list("met no fault", &labels_where(comparison, |ranked| ranked.metrics.faults.is_empty()))
}

/// The cells under `runs struck`, `violated` and `succeeded`. `None` if `kind` never struck this release.
fn fault_figures(ranked: &RankedRelease, kind: FaultKind) -> Option<[String; 3]> {
    let fault = ranked.metrics.faults.iter().find(|fault| fault.kind == kind)?;
    Some([number(fault.succeeded.total), rate(fault.violated), rate(fault.succeeded)])
}

/// Each release's rate of success in each scenario. Empty if there is only one scenario.
pub(super) fn by_scenario(Comparison { setup, ranking }: &Comparison) -> String {
    if setup.scenarios.len() == 1 {
        return String::new();
    }
    let mut headings = vec!["succeeded in".to_owned()];
    headings.extend(ranking.iter().map(label));
    let mut rows = vec![headings];
    for (index, scenario) in setup.scenarios.iter().enumerate() {
        let mut cells = vec![sanitize(&scenario.name)];
        cells.extend(ranking.iter().map(|ranked| rate(Proportion::succeeded(&ranked.release.tables[index]))));
        rows.push(cells);
    }
    table("  ", &rows)
}

/// Each release's tool calls, tokens and money, and the releases for which those are missing or estimated.
pub(super) fn costs(comparison: &Comparison) -> String {
    let mut rows = vec![row(["cost", "release", "for each run", "for each success"])];
    let mut previous_unit = "";
    let mut add_row = |unit: &'static str, ranked: &RankedRelease, cost: &Cost| {
        let decimals = decimals(cost);
        rows.push(vec![
            if unit == previous_unit { String::new() } else { unit.to_owned() },
            label(ranked),
            mean_with_interval(cost.per_run, decimals),
            mean_with_interval(cost.per_success, decimals),
        ]);
        previous_unit = unit;
    };
    for ranked in &comparison.ranking {
        add_row("tool calls", ranked, &ranked.metrics.calls);
    }
    for ranked in &comparison.ranking {
        if let Some(tokens) = &ranked.metrics.tokens {
            add_row("tokens", ranked, tokens);
        }
    }
    for ranked in &comparison.ranking {
        if let Some(money) = &ranked.metrics.money {
            add_row(money.currency, ranked, &money.cost);
        }
    }

    let no_model_seen = labels_where(comparison, |ranked| {
        let is_external_agent = ranked.release.results().iter().any(|result| result.fault_modes.is_some());
        is_external_agent && ranked.metrics.tokens.is_none()
    });
    let unpriced =
        labels_where(comparison, |ranked| ranked.metrics.tokens.is_some() && ranked.metrics.money.is_none());
    let estimated = labels_where(comparison, |ranked| {
        ranked.release.results().iter().any(|result| result.models.meter.estimated)
    });
    table("  ", &rows)
        + &labelled_list("no model seen", &no_model_seen)
        + &labelled_list("no --price for", &unpriced)
        + &labelled_list("tokens guessed", &estimated)
}

/// How many decimals show the mean for each run to three significant digits. The whole row uses that many.
fn decimals(cost: &Cost) -> usize {
    let mean = cost.per_run.map_or(cost.total, |estimate| estimate.value);
    if mean > 0.0 { (2.0 - mean.log10().floor()).clamp(0.0, 8.0) as usize } else { 0 }
}

fn mean_with_interval(estimate: Option<Estimate>, decimals: usize) -> String {
    match estimate {
        None => "-".to_owned(),
        Some(Estimate { value, low, high }) if high.is_finite() => {
            format!("{value:.decimals$} ({low:.decimals$} to {high:.decimals$})")
        }
        Some(Estimate { value, .. }) => format!("{value:.decimals$} (one seed)"),
    }
}
