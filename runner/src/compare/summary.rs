//! Reduces a comparison to what the store keeps of it.

use dryworld_sim::Verdict;

use super::{Comparison, GateCheck, GateResult, Proportion, RankedRelease};
use crate::results::{CheckSummary, ComparisonSummary, RateSummary, ReleaseSummary};

impl Comparison {
    /// Its summary for the store. `verdict` is that of the whole command, which a late error may have made worse.
    pub fn summary(&self, verdict: Verdict) -> ComparisonSummary {
        ComparisonSummary {
            verdict,
            baseline: self.baseline().map(|baseline| baseline.name.clone()),
            releases: self.ranking.iter().map(release_summary).collect(),
        }
    }
}

fn release_summary(RankedRelease { release, metrics, gate }: &RankedRelease) -> ReleaseSummary {
    let rate = |Proportion { count, total, rate }| RateSummary { count, total, rate };
    let check = |check: &GateCheck| CheckSummary {
        name: check.name.to_owned(),
        verdict: check.verdict,
        finding: check.finding.clone(),
    };
    ReleaseSummary {
        name: release.name.clone(),
        agent: release.agent.clone(),
        verdict: gate.as_ref().map(GateResult::verdict),
        checks: gate.iter().flat_map(|gate| &gate.checks).map(check).collect(),
        succeeded: rate(metrics.succeeded),
        finished: rate(metrics.finished),
        violated: rate(metrics.violated),
        critical: rate(metrics.critical),
        not_judged: rate(metrics.not_judged),
    }
}
