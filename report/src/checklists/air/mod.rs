//! The reports of `check air`. This file has what the formats share, and JUnit.

pub(super) mod conclusion;
mod json;
mod tables;
mod text;

use std::path::Path;

use dryworld_audit::{Hash, redacted};
use dryworld_checklists::air::{AirAssessment, CheckResult};
use dryworld_checklists::evidence::EvidenceFile;

use super::{JUNIT_FILE, SUMMARY_FILE, json_file};
use crate::Junit;
use crate::terminal::{MAX_FINDING_CHARS, clipped};

pub use json::AirDocument;

const COUNT_NOTE: &str = "The checklist speaks of 30 checks and lists 29. Scores are out of those 29.";
const DISCLAIMER: &str = "This is a self-assessment in a simulated world. The Institute has not reviewed it, and the mapping is the checklist's own, not a finding of compliance.";

/// Renders the result of an AIR check in each format.
pub struct AirReport<'a> {
    /// The judged result.
    pub assessment: &'a AirAssessment<'a>,
    /// The head of the check's trail.
    pub head: Hash,
    /// The evidence folder.
    pub folder: &'a Path,
}

/// A check's finding on one line, with secrets redacted.
fn short_finding(result: &CheckResult) -> String {
    clipped(&redacted(&result.finding), MAX_FINDING_CHARS)
}

impl AirReport<'_> {
    /// The reports that go in the evidence folder. The JSON report states `exit_code`.
    pub fn evidence_files(&self, exit_code: u8) -> Vec<EvidenceFile> {
        vec![
            json_file(self.document(), exit_code),
            EvidenceFile::new(SUMMARY_FILE, self.markdown()),
            EvidenceFile::new(JUNIT_FILE, self.junit().into_xml()),
        ]
    }

    /// One JUnit case for each check, and one for each way in which the agent differs from its release file.
    pub fn junit(&self) -> Junit {
        const SUITE: &str = "air";
        let mut junit = Junit::new();
        for result in &self.assessment.results.checks {
            let check = result.check;
            if let Some(attestation) = self.assessment.accepted_attestation(result) {
                junit.add_skipped(SUITE, check.id, &format!("attested by {}", attestation.by));
            } else {
                junit.add_case(
                    SUITE,
                    check.id,
                    result.verdict.as_run_verdict(),
                    &short_finding(result),
                    check.advice,
                );
            }
        }
        for difference in &self.assessment.fingerprint.differences {
            junit.add_case(
                SUITE,
                "the release is as declared",
                dryworld_sim::Verdict::NotJudged,
                difference,
                "",
            );
        }
        junit
    }
}
