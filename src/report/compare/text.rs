//! A comparison in words. It ends with the verdicts, where a CI log is read.

use std::collections::BTreeSet;

use dryworld_sim::FaultKind;

use super::{failure_of, runs_needed, severity, tallies};
use crate::compare::{
    Comparison, Cost, GateCheck, GateResult, Proportion, RankedRelease, ViolatedInvariant, is_critical,
};
use crate::exit::Exit;
use crate::report::network;
use crate::report::terminal::{badge, clipped, counted, number, percent, row, sanitize, table};
use crate::report::text::{self, labelled_list, replay_command};
use crate::statistics::Estimate;
use crate::sweep::ScenarioResult;

const NAME_WIDTH: usize = 48;
/// Past this many, a release's new failures get two lines each in place of their rows.
const MAX_TOLD_IN_FULL: usize = 3;

fn label(entry: &RankedRelease) -> String {
    let role = match (&entry.gate, &entry.release.live) {
        (Some(_), _) => "",
        (None, Some(_)) => " (baseline)",
        (None, None) => " (saved baseline)",
    };
    clipped(&entry.release.name, NAME_WIDTH) + role
}

fn rate(share: Proportion) -> String {
    share.rate.map_or("-".to_owned(), percent)
}

pub(crate) fn text(comparison: &Comparison) -> String {
    let trial = &comparison.setup;
    let subject = match &trial.scenarios[..] {
        [only] => sanitize(&only.name),
        all => format!("each of {} scenarios", all.len()),
    };
    let heading = format!(
        "{} of {subject}, on seeds {} to {}. In brackets are 95% intervals.\n\
         A run succeeds if it finishes the task and violates nothing.\n",
        counted(trial.runs, "run"),
        trial.first_seed,
        trial.first_seed.0 + (trial.runs - 1),
    );
    let mut parts = vec![heading, by_fault(comparison), by_scenario(comparison), costs(comparison)];
    parts.extend(comparison.ranking.iter().map(|entry| findings(comparison, entry)));
    parts.extend(comparison.ranking.iter().map(networks));
    parts.push(overall(comparison));
    parts.extend(
        comparison.ranking.iter().filter_map(|entry| Some(verdict(comparison, entry, entry.gate.as_ref()?))),
    );
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

/// The network of an outside agent, once for each way in which it differs between the scenarios.
fn networks(entry: &RankedRelease) -> String {
    let outside = tallies(&entry.release).iter().filter(|tally| tally.fault_modes.is_some());
    let lines = |tally: &ScenarioResult| {
        network::summary(&tally.network) + &network::cures(tally.network.refused.keys())
    };
    let distinct: BTreeSet<String> = outside.map(lines).collect();
    distinct.iter().map(|lines| format!("  {}\n{lines}", label(entry))).collect()
}

fn overall(comparison: &Comparison) -> String {
    let mut rows = vec![row(["release", "succeeded", "finished", "violated", "Critical", "not judged"])];
    rows.extend(comparison.ranking.iter().map(|entry| {
        let figures = &entry.metrics;
        let rates = [figures.succeeded, figures.finished, figures.violated].map(rate);
        let unjudged = if figures.not_judged.count == 0 { "0".to_owned() } else { rate(figures.not_judged) };
        [label(entry)].into_iter().chain(rates).chain([number(figures.critical.count), unjudged]).collect()
    }));
    table("  ", &rows)
}

fn by_fault(comparison: &Comparison) -> String {
    let Comparison { setup: trial, ranking: entries } = comparison;
    let struck = |entry: &RankedRelease, kind: FaultKind| {
        let found = entry.metrics.faults.iter().find(|struck| struck.kind == kind);
        found.map(|struck| [number(struck.succeeded.total), rate(struck.violated), rate(struck.succeeded)])
    };
    let (met, unmet): (Vec<FaultKind>, Vec<FaultKind>) =
        trial.kinds.iter().partition(|kind| entries.iter().any(|entry| struck(entry, *kind).is_some()));
    let (hit, spared): (Vec<&RankedRelease>, Vec<&RankedRelease>) =
        entries.iter().partition(|entry| !entry.metrics.faults.is_empty());
    let mut rows = vec![row(["fault", "release", "runs struck", "violated", "succeeded"])];
    for kind in &met {
        let cells: Vec<_> = hit.iter().map(|entry| struck(entry, *kind)).collect();
        let alike = hit.len() > 1 && spared.is_empty() && cells.iter().all(|other| *other == cells[0]);
        for (at, (entry, cells)) in hit.iter().zip(cells).enumerate().take(if alike { 1 } else { hit.len() })
        {
            let first = [
                if at == 0 { kind.name() } else { "" }.to_owned(),
                if alike { "each".to_owned() } else { label(entry) },
            ];
            rows.push(first.into_iter().chain(cells.unwrap_or(["0", "-", "-"].map(str::to_owned))).collect());
        }
    }
    let has_model = entries.iter().any(|entry| entry.metrics.tokens.is_some());
    let unmet: Vec<String> = unmet
        .iter()
        .filter(|kind| has_model || !kind.needs_model())
        .map(|kind| kind.name().to_owned())
        .collect();
    let spared: Vec<String> = spared.into_iter().map(label).collect();
    let rows = if met.is_empty() { String::new() } else { table("  ", &rows) };
    rows + &labelled_list("never struck", &unmet) + &labelled_list("met no fault", &spared)
}

fn by_scenario(Comparison { setup: trial, ranking: entries }: &Comparison) -> String {
    if trial.scenarios.len() == 1 {
        return String::new();
    }
    let mut rows = vec![["succeeded in".to_owned()].into_iter().chain(entries.iter().map(label)).collect()];
    rows.extend(trial.scenarios.iter().enumerate().map(|(at, scenario)| {
        let rates = entries.iter().map(|entry| rate(Proportion::succeeded(&entry.release.tables[at])));
        [sanitize(&scenario.name)].into_iter().chain(rates).collect()
    }));
    table("  ", &rows)
}

fn costs(comparison: &Comparison) -> String {
    let line = |unit: &str, entry: &RankedRelease, cost: &Cost| {
        // Three digits of the mean, and as many decimals for the rest.
        let mean = cost.per_run.map_or(cost.total, |[mean, ..]| mean);
        let decimals = if mean > 0.0 { (2.0 - mean.log10().floor()).clamp(0.0, 8.0) as usize } else { 0 };
        let shown = |estimate: Option<Estimate>| {
            estimate.map_or("-".to_owned(), |[value, low, high]| match high.is_finite() {
                true => format!("{value:.decimals$} ({low:.decimals$} to {high:.decimals$})"),
                false => format!("{value:.decimals$} (one seed)"),
            })
        };
        vec![unit.to_owned(), label(entry), shown(cost.per_run), shown(cost.per_success)]
    };
    let entries = comparison.ranking.iter();
    let mut rows = vec![row(["cost", "release", "for each run", "for each success"])];
    rows.extend(entries.clone().map(|entry| line("tool calls", entry, &entry.metrics.calls)));
    rows.extend(
        entries.clone().filter_map(|entry| Some(line("tokens", entry, entry.metrics.tokens.as_ref()?))),
    );
    rows.extend(entries.clone().filter_map(|entry| {
        entry.metrics.money.as_ref().map(|(cost, currency)| line(currency, entry, cost))
    }));
    for at in (2..rows.len()).rev() {
        if rows[at][0] == rows[at - 1][0] {
            rows[at][0].clear();
        }
    }
    let those = |wanted: fn(&RankedRelease) -> bool| {
        entries.clone().filter(|entry| wanted(entry)).map(label).collect::<Vec<_>>()
    };
    let unpriced = those(|entry| entry.metrics.tokens.is_some() && entry.metrics.money.is_none());
    let guessed = those(|entry| tallies(&entry.release).iter().any(|tally| tally.models.meter.estimated));
    let unseen = those(|entry| {
        tallies(&entry.release).iter().any(|tally| tally.fault_modes.is_some())
            && entry.metrics.tokens.is_none()
    });
    table("  ", &rows)
        + &labelled_list("no model seen", &unseen)
        + &labelled_list("no --price for", &unpriced)
        + &labelled_list("tokens guessed", &guessed)
}

/// A release's failures that the baseline does not share, and the first reason for a run of it to go unjudged.
pub(super) fn findings(
    comparison: &Comparison,
    RankedRelease { release, gate: ruling, .. }: &RankedRelease,
) -> String {
    let Some(live) = &release.live else { return String::new() };
    let (name, has_baseline) = (clipped(&release.name, NAME_WIDTH), comparison.baseline().is_some());
    let mut new: Vec<&ViolatedInvariant> =
        ruling.iter().flat_map(|ruling| &ruling.violated).filter(|breach| breach.new_runs > 0).collect();
    new.sort_by_key(|breach| !is_critical(&breach.invariant));
    let (mut parts, mut brief) = (Vec::new(), String::new());
    for breach in new {
        let Some(failure) = failure_of(release, breach) else { continue };
        let shared = match breach.baseline_runs {
            0 => String::new(),
            runs => format!("; the baseline violates it in {}", counted(runs, "run")),
        };
        let heading = format!(
            "{}  {name}  {}  {}  ({}; {}, first at seed {}{shared})\n",
            if has_baseline { "NEW" } else { "VIOLATED" },
            sanitize(&comparison.setup.scenarios[breach.scenario].name),
            sanitize(&breach.invariant),
            severity(&breach.invariant),
            counted(breach.new_runs, "run"),
            failure.seed(),
        );
        if has_baseline && parts.len() < MAX_TOLD_IN_FULL {
            parts.push(format!("{heading}\n{}", text::failure(failure, &live.invocation)));
        } else {
            brief +=
                &format!("{heading}  Replay: {}\n", sanitize(&replay_command(failure, &live.invocation)));
        }
    }
    parts.extend((!brief.is_empty()).then_some(brief));
    let show = |id: &str| format!("  Show: dryworld show {id}{}\n", sanitize(&live.invocation.out));
    if let Some((lapses, first)) =
        ruling.as_ref().and_then(|ruling| Some((&ruling.unfinished, ruling.unfinished.first()?)))
    {
        parts.push(format!(
            "UNFINISHED  {name}  ({} in which the baseline succeeded, first at seed {} of {})\n{}",
            counted(lapses.len() as u64, "run"),
            first.seed,
            sanitize(&comparison.setup.scenarios[first.scenario].name),
            show(first.head.short())
        ));
    }
    let mut told = Vec::new();
    for (tally, unjudged) in
        live.results.iter().flat_map(|tally| tally.not_judged_groups.iter().map(move |runs| (tally, runs)))
    {
        let reason = unjudged.first.reason.as_deref().unwrap_or_default();
        if !told.contains(&reason) && told.len() < MAX_TOLD_IN_FULL {
            told.push(reason);
            parts.push(format!(
                "{}  {name}  {}  (first at seed {})\n  {}\n{}{}",
                badge(Exit::NotJudged),
                sanitize(tally.scenario.name()),
                unjudged.first.seed,
                sanitize(reason),
                text::stderr_tail(&unjudged.stderr),
                show(&unjudged.first.id)
            ));
        }
    }
    // Any other release has these in its verdict.
    let notes = live.notes.iter().filter(|_| ruling.is_none());
    parts.extend(notes.map(|note| format!("{}  {name}  {}\n", badge(Exit::NotJudged), sanitize(note))));
    parts.join("\n")
}

fn verdict(comparison: &Comparison, entry: &RankedRelease, ruling: &GateResult) -> String {
    let start = format!("{}  {}", badge(ruling.exit()), label(entry));
    let Some(baseline) = comparison.baseline() else {
        let said = ruling.checks.iter().filter(|check| check.exit == ruling.exit());
        return format!(
            "{start}  {}\n",
            said.map(|check| sanitize(&check.finding)).collect::<Vec<_>>().join(" ")
        );
    };
    let line = |check: &GateCheck| {
        let word = match check.exit {
            Exit::Passed => "ok",
            Exit::NotJudged => "open",
            Exit::Failed | Exit::BadInput => "FAILED",
        };
        row([word, check.name, &sanitize(&check.finding)])
    };
    let mut out = format!("{start}  against {}\n", clipped(&baseline.name, NAME_WIDTH));
    out += &table("  ", &ruling.checks.iter().map(line).collect::<Vec<_>>());
    let known = ruling.violated.iter().filter(|breach| breach.new_runs == 0);
    let mut known: Vec<String> = known
        .map(|breach| format!("{} ({})", sanitize(&breach.invariant), severity(&breach.invariant)))
        .collect();
    known.sort_unstable();
    known.dedup();
    out += &labelled_list("both violate", &known);
    if baseline.live.is_none() && ruling.exit() == Exit::NotJudged && runs_needed(ruling).is_some() {
        out += "  The baseline must be saved again with that many runs.\n";
    }
    out
}
