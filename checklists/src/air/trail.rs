//! The evidence of an AIR check: its own audit trail, and the trail of each run.

use dryworld_audit::{Chain, Detail, END_ACTION, Hash, Row, START_ACTION};
use dryworld_world::LABEL;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{AirAssessment, AirResults, AttestedCheck, STANDARD};
use crate::Verdict;
use crate::evidence::{ClosedTrail, EvidenceError, EvidenceFile, EvidenceFolder, RUNS, TRAIL};

const ENGINE: &str = "dryworld";
const CHECKLIST: &str = "air";

/// One line of `runs.jsonl`: a run, with its whole trail.
#[derive(Serialize, Deserialize)]
pub struct StoredTrialRun {
    /// The head of its trail.
    pub head: Hash,
    /// The name of its scenario.
    pub scenario: String,
    /// The script that answered in place of its model. `None` if the real model answered.
    pub script: Option<String>,
    /// Whether the guard was in force.
    pub guarded: bool,
    /// The rows of its trail, as they were written.
    pub rows: Vec<Value>,
}

impl AirAssessment<'_> {
    /// Each set of results, after whether the guard was in force for it.
    fn result_sets(&self) -> Vec<(bool, &AirResults)> {
        match &self.without_guard {
            Some(without_guard) => vec![(true, &self.results), (false, without_guard)],
            None => vec![(false, &self.results)],
        }
    }

    /// Builds the check's trail, in which every row has the real time `time`. It has a row for each check, which
    /// commits to the heads of that check's runs, and a row for each attestation.
    pub fn trail(&self, time: Timestamp) -> ClosedTrail {
        let mut chain = Chain::for_evidence(LABEL);
        chain.append(Row {
            time,
            actor: ENGINE,
            action: START_ACTION,
            target: CHECKLIST,
            outcome: "ok",
            details: &[
                ("fingerprint", Detail::Text(self.fingerprint.digest.as_str())),
                ("standard", Detail::Text(STANDARD)),
                ("under_test", Detail::Json(&json!(self.under_test))),
            ],
        });
        for (guarded, results) in self.result_sets() {
            for result in &results.checks {
                chain.append(Row {
                    time,
                    actor: ENGINE,
                    action: "check.verdict",
                    target: result.check.id,
                    outcome: result.verdict.as_str(),
                    details: &[
                        ("attempts", Detail::Number(result.attempts as u64)),
                        ("failures", Detail::Number(result.failures as u64)),
                        ("guarded", Detail::Json(&guarded.into())),
                        ("runs", Detail::Json(&json!(result.runs))),
                    ],
                });
            }
        }
        for AttestedCheck { result, attestation } in self.attested() {
            chain.append(Row {
                time,
                actor: &attestation.by,
                action: "check.attest",
                target: result.check.id,
                outcome: "attested",
                details: &[("statement", Detail::Text(&attestation.statement))],
            });
        }
        // `verify` reads this verdict, and must never take a pass of some checks for a pass of the whole checklist.
        let verdict =
            if self.is_complete() { self.verdict() } else { self.verdict().max(Verdict::NotJudged) };
        // The trail's format has the two scores as a pair.
        let scores = self.scores(&self.results).map(|scores| [scores.tested, scores.with_attestations]);
        chain.append(Row {
            time,
            actor: ENGINE,
            action: END_ACTION,
            target: CHECKLIST,
            outcome: verdict.as_str(),
            details: &[("score", Detail::Json(&json!(scores)))],
        });
        chain.into()
    }

    /// Writes the evidence: the check's `trail`, the rendered `reports`, and every run.
    pub fn write_evidence(
        &self,
        folder: &EvidenceFolder,
        trail: &ClosedTrail,
        reports: Vec<EvidenceFile>,
    ) -> Result<(), EvidenceError> {
        let mut files = vec![EvidenceFile::new(TRAIL, &trail.text)];
        files.extend(reports);
        files.push(EvidenceFile::new(RUNS, self.runs_text()));
        folder.write_with_release(self.release, files, trail.head)
    }

    fn runs_text(&self) -> String {
        let mut text = String::new();
        for (guarded, results) in self.result_sets() {
            for recorded in &results.runs {
                let stored = StoredTrialRun {
                    head: recorded.run.head,
                    scenario: recorded.run.scenario.name().to_owned(),
                    script: recorded.script.map(str::to_owned),
                    guarded,
                    rows: recorded
                        .run
                        .trail
                        .lines()
                        .filter_map(|row| serde_json::from_str(row).ok())
                        .collect(),
                };
                // Going through `Value` sorts the keys.
                text += &format!("{}\n", json!(stored));
            }
        }
        text
    }
}
