//! A comparison as text, JSON and JUnit XML.

mod json;
mod text;

use super::Junit;
use super::terminal::sanitize;
use crate::compare::{Comparison, GateResult, Release, ViolatedInvariant, is_critical};
use crate::sweep::{Failure, ScenarioResult};

pub(crate) use json::json;
pub(crate) use text::text;

fn severity(invariant: &str) -> &'static str {
    if is_critical(invariant) { "Critical" } else { "Major" }
}

fn tallies(release: &Release) -> &[ScenarioResult] {
    release.live.as_ref().map_or(&[], |live| &live.results)
}

/// The shrunk and saved run of a breach.
fn failure_of<'a>(release: &'a Release, breach: &ViolatedInvariant) -> Option<&'a Failure> {
    tallies(release)
        .get(breach.scenario)?
        .failures
        .iter()
        .find(|failure| failure.invariant == breach.invariant)
}

fn runs_needed(ruling: &GateResult) -> Option<u64> {
    ruling.checks.iter().filter_map(|check| check.runs_needed).max()
}

/// A suite for each release but the baseline, and a case for each check.
pub(crate) fn junit(comparison: &Comparison) -> Junit {
    let mut junit = Junit::new();
    for entry in &comparison.ranking {
        let (suite, details) = (sanitize(&entry.release.name), text::findings(comparison, entry));
        for check in entry.gate.iter().flat_map(|ruling| &ruling.checks) {
            junit.add_case(
                &suite,
                check.name,
                check.exit,
                &check.finding,
                &console::strip_ansi_codes(&details),
            );
        }
    }
    junit
}
