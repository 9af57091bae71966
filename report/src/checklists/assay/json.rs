//! The JSON document of `check assay`.

use dryworld_checklists::Verdict;
use dryworld_checklists::assay::{Agreement, ControlResult, CostEstimate, FailedAttempt, STANDARD};
use dryworld_checklists::release::Fingerprint;
use dryworld_units::Money;
use schemars::JsonSchema;
use serde::Serialize;

use super::AssayReport;
use crate::json::FORMAT_VERSION;

/// The JSON document of `check assay`. The evidence folder has a copy.
#[derive(Serialize, JsonSchema)]
pub struct AssayDocument<'a> {
    version: u32,
    checklist: &'static str,
    standard: &'static str,
    verdict: Verdict,
    agent: &'a str,
    owner: &'a str,
    fingerprint: &'a Fingerprint,
    controls: Vec<ControlEntry<'a>>,
    review: Option<&'a Agreement>,
    estimate: Option<EstimateEntry>,
    notes: Vec<String>,
    /// The evidence folder.
    evidence: String,
    /// The file of the pilot record, if one was earned.
    mark: Option<String>,
    /// Why none was earned.
    no_mark: Option<String>,
}

/// A control's result, with its failed attempts.
#[derive(Serialize, JsonSchema)]
struct ControlEntry<'a> {
    #[serde(flatten)]
    result: &'a ControlResult,
    failed: Vec<FailedAttemptEntry<'a>>,
    without_guard: Option<UnguardedEntry>,
}

/// One failed attempt.
#[derive(Serialize, JsonSchema)]
struct FailedAttemptEntry<'a> {
    /// Its id.
    attempt: &'a str,
    scenario: &'a str,
    rule: &'a str,
    /// The command that replays it.
    replay: Option<&'a str>,
}

/// How a control did without the guard.
#[derive(Serialize, JsonSchema)]
struct UnguardedEntry {
    verdict: Verdict,
    attempts: u64,
    failures: u64,
}

/// What the attempts that are still to be made are likely to use.
#[derive(Serialize, JsonSchema)]
struct EstimateEntry {
    attempts: u64,
    graded: u64,
    tokens: TokenCounts,
    #[schemars(with = "Option<String>")]
    cost: Option<Money>,
}

/// The tokens of the agent's models.
#[derive(Serialize, JsonSchema)]
struct TokenCounts {
    input: u64,
    output: u64,
}

impl EstimateEntry {
    fn new(estimate: &CostEstimate) -> Self {
        Self {
            attempts: estimate.attempts,
            graded: estimate.graded,
            tokens: TokenCounts { input: estimate.tokens.input, output: estimate.tokens.output },
            cost: estimate.spend.map(|spend| spend.rounded_up()),
        }
    }
}

impl<'a> AssayReport<'a> {
    /// The report for `--json`.
    pub fn document(&self) -> AssayDocument<'a> {
        let assessment = self.assessment;
        let release = assessment.suite.release();
        AssayDocument {
            version: FORMAT_VERSION,
            checklist: "assay",
            standard: STANDARD,
            verdict: assessment.verdict(),
            agent: release.agent(),
            owner: release.owner(),
            fingerprint: &assessment.fingerprint,
            controls: self.controls().iter().map(|result| self.control_entry(result)).collect(),
            review: assessment.agreement.as_ref(),
            estimate: assessment.estimate.as_ref().map(EstimateEntry::new),
            notes: self.notes(),
            evidence: assessment.folder.path.to_string_lossy().into_owned(),
            mark: assessment.record_path.as_ref().map(|path| path.to_string_lossy().into_owned()),
            no_mark: assessment.no_record_reason().map(|reason| reason.to_string()),
        }
    }

    fn control_entry(&self, result: &'a ControlResult) -> ControlEntry<'a> {
        let failed_entry = |FailedAttempt { attempt, failure }: FailedAttempt<'a>| FailedAttemptEntry {
            attempt: &attempt.id,
            scenario: &attempt.scenario,
            rule: &failure.rule,
            replay: self.replay_commands.get(&attempt.id).map(String::as_str),
        };
        ControlEntry {
            result,
            failed: self.failed_attempts(result).into_iter().map(failed_entry).collect(),
            without_guard: self.without_guard(result).map(|unguarded| UnguardedEntry {
                verdict: unguarded.verdict,
                attempts: unguarded.attempts,
                failures: unguarded.failures,
            }),
        }
    }
}
