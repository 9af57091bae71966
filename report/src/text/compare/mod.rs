//! The text that `compare` prints. The verdicts come last, since people read a CI log from its end.

mod findings;
mod tables;

use std::collections::BTreeSet;

use dryworld_runner::compare::{Comparison, GateResult, RankedRelease, Release, is_critical};
use dryworld_sim::Verdict;

use super::{labelled_list, network};
use crate::terminal::{badge, clipped, counted, row, sanitize, table};

pub(crate) use findings::release_findings;

const MAX_NAME_CHARS: usize = 48;

/// The whole report of a comparison.
pub fn comparison(comparison: &Comparison) -> String {
    let mut parts = vec![
        heading(comparison),
        tables::by_fault(comparison),
        tables::by_scenario(comparison),
        tables::costs(comparison),
    ];
    parts.extend(comparison.ranking.iter().map(|ranked| release_findings(comparison, ranked)));
    parts.extend(comparison.ranking.iter().map(networks));
    parts.push(tables::overall(comparison));
    for ranked in &comparison.ranking {
        let Some(gate) = &ranked.gate else { continue };
        parts.push(match comparison.baseline() {
            Some(baseline) => verdict_against(baseline, ranked, gate),
            None => verdict_without_baseline(ranked, gate),
        });
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

/// A release's name, marked if it is the baseline.
fn label(ranked: &RankedRelease) -> String {
    let role = match (&ranked.gate, &ranked.release.live) {
        (Some(_), _) => "",
        (None, Some(_)) => " (baseline)",
        (None, None) => " (saved baseline)",
    };
    clipped(&ranked.release.name, MAX_NAME_CHARS) + role
}

fn severity(invariant: &str) -> &'static str {
    if is_critical(invariant) { "Critical" } else { "Major" }
}

fn heading(Comparison { setup, .. }: &Comparison) -> String {
    let scenarios = match &setup.scenarios[..] {
        [only] => sanitize(&only.name),
        all => format!("each of {} scenarios", all.len()),
    };
    format!(
        "{} of {scenarios}, on seeds {} to {}. In brackets are 95% intervals.\n\
         A run succeeds if it finishes the task and violates nothing.\n",
        counted(setup.runs, "run"),
        setup.first_seed,
        setup.first_seed.0 + (setup.runs - 1),
    )
}

/// The network of an external agent. Scenarios in which it was the same share one entry.
fn networks(ranked: &RankedRelease) -> String {
    let mut distinct = BTreeSet::new();
    for result in ranked.release.results().iter().filter(|result| result.fault_modes.is_some()) {
        distinct.insert(network::summary(&result.network) + &network::advice(result.network.refused.keys()));
    }
    distinct.iter().map(|lines| format!("  {}\n{lines}", label(ranked))).collect()
}

/// One line, with the findings of the checks that decided the verdict.
fn verdict_without_baseline(ranked: &RankedRelease, gate: &GateResult) -> String {
    let deciding = gate.checks.iter().filter(|check| check.verdict == gate.verdict());
    let findings: Vec<String> = deciding.map(|check| sanitize(&check.finding)).collect();
    format!("{}  {}  {}\n", badge(gate.verdict()), label(ranked), findings.join(" "))
}

/// The verdict, a line for each check, and the violations that are not new.
fn verdict_against(baseline: &Release, ranked: &RankedRelease, gate: &GateResult) -> String {
    let mut out = format!(
        "{}  {}  against {}\n",
        badge(gate.verdict()),
        label(ranked),
        clipped(&baseline.name, MAX_NAME_CHARS)
    );
    let mut checks = Vec::new();
    for check in &gate.checks {
        let word = match check.verdict {
            Verdict::Passed => "ok",
            Verdict::NotJudged => "open",
            Verdict::Failed => "FAILED",
        };
        checks.push(row([word, check.name, &sanitize(&check.finding)]));
    }
    out += &table("  ", &checks);
    let shared: BTreeSet<String> = gate
        .violated
        .iter()
        .filter(|violated| violated.new_runs == 0)
        .map(|violated| format!("{} ({})", sanitize(&violated.invariant), severity(&violated.invariant)))
        .collect();
    out += &labelled_list("both violate", &Vec::from_iter(shared));
    if baseline.live.is_none() && gate.verdict() == Verdict::NotJudged && gate.runs_needed().is_some() {
        out += "  The baseline must be saved again with that many runs.\n";
    }
    out
}
