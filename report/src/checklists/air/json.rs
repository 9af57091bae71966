//! The JSON document of `check air`.

use dryworld_audit::{Hash, redacted};
use dryworld_checklists::Verdict;
use dryworld_checklists::air::{
    Advice, AirResults, AttestedCheck, CheckResult, PARTS, Priority, RegulatoryMapping, STANDARD, Scores,
};
use dryworld_checklists::release::Fingerprint;
use dryworld_checklists::under_test::UnderTest;
use schemars::JsonSchema;
use serde::Serialize;

use super::{AirReport, COUNT_NOTE, DISCLAIMER};
use crate::json::FORMAT_VERSION;

/// The JSON document of `check air`. The evidence folder has a copy.
#[derive(Serialize, JsonSchema)]
pub struct AirDocument<'a> {
    version: u32,
    checklist: &'static str,
    standard: &'static str,
    notes: Vec<&'static str>,
    verdict: Verdict,
    /// Whether all of the checklist's checks were made.
    whole: bool,
    #[serde(flatten)]
    results: ResultsEntry<'a>,
    without_guard: Option<ResultsEntry<'a>>,
    attestations: Vec<AttestationEntry<'a>>,
    blockers: Vec<VerdictEntry>,
    high_priority: Vec<VerdictEntry>,
    advice: Vec<AdviceEntry>,
    mapping: &'static [RegulatoryMapping],
    thinking_limit_ms: u64,
    fingerprint: &'a Fingerprint,
    under_test: &'a UnderTest,
    #[schemars(with = "String")]
    head: Hash,
    /// The evidence folder.
    evidence: String,
}

/// The checks and their scores, either with the guard or without.
#[derive(Serialize, JsonSchema)]
struct ResultsEntry<'a> {
    checks: Vec<CheckEntry<'a>>,
    score: Option<Scores>,
}

/// One check with its result. [`CheckResult`] describes the fields.
#[derive(Serialize, JsonSchema)]
struct CheckEntry<'a> {
    id: &'static str,
    name: &'static str,
    section: &'static str,
    priority: Priority,
    /// Whether it is judged by behaviour, and not by attestation.
    tested: bool,
    verdict: Verdict,
    attempts: usize,
    failures: usize,
    finding: String,
    #[schemars(with = "Option<String>")]
    shown_by: Option<Hash>,
    #[schemars(with = "Vec<String>")]
    runs: &'a [Hash],
}

/// The owner's attestation of one check.
#[derive(Serialize, JsonSchema)]
struct AttestationEntry<'a> {
    id: &'static str,
    by: &'a str,
    statement: &'a str,
}

/// Just the verdict of one check.
#[derive(Serialize, JsonSchema)]
struct VerdictEntry {
    id: &'static str,
    verdict: Verdict,
}

/// What to do about one check. [`Advice`] describes the fields.
#[derive(Serialize, JsonSchema)]
struct AdviceEntry {
    id: &'static str,
    priority: Priority,
    verdict: Verdict,
    cure: Option<&'static str>,
    plan: Option<&'static str>,
}

impl<'a> CheckEntry<'a> {
    fn new(result: &'a CheckResult) -> Self {
        let check = result.check;
        Self {
            id: check.id,
            name: check.name,
            section: check.section,
            priority: check.priority,
            tested: check.is_tested(),
            verdict: result.verdict,
            attempts: result.attempts,
            failures: result.failures,
            finding: redacted(&result.finding),
            shown_by: result.shown_by,
            runs: &result.runs,
        }
    }
}

impl<'a> AirReport<'a> {
    /// The report for `--json`.
    pub fn document(&self) -> AirDocument<'a> {
        let assessment = self.assessment;
        let results_entry = |results: &'a AirResults| ResultsEntry {
            checks: results.checks.iter().map(CheckEntry::new).collect(),
            score: assessment.scores(results),
        };
        let verdicts_with = |priority| {
            let results = assessment.with_priority(priority);
            results.map(|result| VerdictEntry { id: result.check.id, verdict: result.verdict }).collect()
        };
        let attestation_entry = |AttestedCheck { result, attestation }: AttestedCheck<'a>| AttestationEntry {
            id: result.check.id,
            by: &attestation.by,
            statement: &attestation.statement,
        };
        let advice_entry = |Advice { result, cure, plan }: Advice<'_>| AdviceEntry {
            id: result.check.id,
            priority: result.check.priority,
            verdict: result.verdict,
            cure,
            plan,
        };
        AirDocument {
            version: FORMAT_VERSION,
            checklist: "air",
            standard: STANDARD,
            notes: vec![COUNT_NOTE, DISCLAIMER],
            verdict: assessment.verdict(),
            whole: assessment.is_complete(),
            results: results_entry(&assessment.results),
            without_guard: assessment.without_guard.as_ref().map(results_entry),
            attestations: assessment.attested().into_iter().map(attestation_entry).collect(),
            blockers: verdicts_with(Priority::Blocker),
            high_priority: verdicts_with(Priority::High),
            advice: assessment.advice().into_iter().map(advice_entry).collect(),
            mapping: &PARTS,
            thinking_limit_ms: assessment.thinking_limit.as_millis() as u64,
            fingerprint: &assessment.fingerprint,
            under_test: assessment.under_test,
            head: self.head,
            evidence: self.folder.to_string_lossy().into_owned(),
        }
    }
}
