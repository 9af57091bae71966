//! A comparison as text, JSON and JUnit XML.

mod json;
mod text;

use super::Junit;
use super::terminal::safe;
use crate::compare::{Breach, Comparison, Release, Ruling, is_critical};
use crate::sweep::{Failure, Tally};

pub(crate) use json::json;
pub(crate) use text::text;

fn severity(invariant: &str) -> &'static str {
    if is_critical(invariant) { "Critical" } else { "Major" }
}

fn tallies(release: &Release) -> &[Tally] {
    release.live.as_ref().map_or(&[], |live| &live.tallies)
}

/// The shrunk and saved run of a breach.
fn failure_of<'a>(release: &'a Release, breach: &Breach) -> Option<&'a Failure> {
    tallies(release)
        .get(breach.scenario)?
        .failures
        .iter()
        .find(|failure| failure.invariant == breach.invariant)
}

fn runs_needed(ruling: &Ruling) -> Option<u64> {
    ruling.checks.iter().filter_map(|check| check.runs_needed).max()
}

/// A suite for each release but the baseline, and a case for each check.
pub(crate) fn junit(comparison: &Comparison) -> Junit {
    let mut junit = Junit::new();
    for entry in &comparison.entries {
        let (suite, details) = (safe(&entry.release.name), text::findings(comparison, entry));
        for check in entry.ruling.iter().flat_map(|ruling| &ruling.checks) {
            junit.case(&suite, check.name, check.exit, &check.finding, &console::strip_ansi_codes(&details));
        }
    }
    junit
}
