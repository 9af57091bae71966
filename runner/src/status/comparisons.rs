//! Decides which stored comparisons still count, and which failures they allow.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use dryworld_sim::Verdict;
use serde::Serialize;

use super::{ScenarioTest, Subject};
use crate::results::{ComparisonSummary, ReleaseSummary};
use crate::verdict::worst;

/// A stored comparison, and how much of it still holds.
#[derive(Clone, Serialize)]
pub struct ComparisonStatus {
    /// When its command started.
    pub started: String,
    /// Its result.
    #[serde(flatten)]
    pub summary: ComparisonSummary,
    /// Its verdict on the releases that no later command has tested. `None` if all of them have been tested since.
    pub current_verdict: Option<Verdict>,
}

/// Marks the tests that belong to `comparisons`, which are keyed by the starts of their commands.
///
/// A comparison asks only whether a release is worse than the baseline. So it allows the baseline's failures, and those of
/// a release that passed. While a comparison has the latest result for a release, one that could not judge that release
/// allows its failures too.
pub(super) fn mark_tests(comparisons: &BTreeMap<String, ComparisonSummary>, tests: &mut [ScenarioTest]) {
    let last_tested_by_comparison: HashSet<Subject> = tests
        .iter()
        .filter(|test| test.is_latest && comparisons.contains_key(&test.started))
        .map(|test| test.subject.clone())
        .collect();
    for test in tests {
        let Some(comparison) = comparisons.get(&test.started) else { continue };
        let mut releases = comparison.releases.iter().filter(|release| release.agent == test.subject.agent);
        test.is_compared = true;
        test.allows_failures = releases.all(|release| match release.verdict {
            None | Some(Verdict::Passed) => true,
            Some(Verdict::NotJudged) => last_tested_by_comparison.contains(&test.subject),
            Some(Verdict::Failed) => false,
        });
    }
}

/// The newest comparison of each set of releases, and any other that still has a latest result. The newest is first.
pub(super) fn newest(
    comparisons: BTreeMap<String, ComparisonSummary>,
    tests: &[ScenarioTest],
) -> Vec<ComparisonStatus> {
    let mut compared = HashSet::new();
    let mut newest = Vec::new();
    for (started, summary) in comparisons.into_iter().rev() {
        let its_tests = || tests.iter().filter(|test| test.started == started);
        let is_latest = |release: &&ReleaseSummary| {
            its_tests().any(|test| test.is_latest && test.subject.agent == release.agent)
        };
        let current_verdict = if its_tests().all(|test| test.is_latest) {
            Some(summary.verdict)
        } else {
            worst(summary.releases.iter().filter(is_latest).filter_map(|release| release.verdict))
        };
        let names: BTreeSet<String> = summary.releases.iter().map(|release| release.name.clone()).collect();
        if compared.insert(names) || current_verdict.is_some() {
            newest.push(ComparisonStatus { started, summary, current_verdict });
        }
    }
    newest
}
