//! The parts of an evidence folder's files that the page reads back.
//!
//! Earlier releases wrote some of these files, so a missing field is read as empty and an unknown one is ignored.

use std::collections::{BTreeMap, HashMap};

use dryworld_checklists::Verdict;
use dryworld_checklists::air::{Scores, StoredTrialRun};
use dryworld_checklists::assay::Attempt;
use serde::Deserialize;

/// A stored JSON report of either Assay or AIR. The other checklist's fields are empty.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StoredReport {
    pub(super) standard: Option<String>,
    pub(super) notes: Vec<String>,
    pub(super) fingerprint: StoredFingerprint,
    /// Assay: why no pilot record was earned.
    pub(super) no_mark: Option<String>,
    /// Assay: the file of the pilot record, if one was earned.
    pub(super) mark: Option<String>,
    pub(super) controls: Vec<StoredControl>,
    /// AIR: `None` unless all of the checks were made.
    pub(super) score: Option<Scores>,
    pub(super) blockers: Vec<StoredVerdict>,
    pub(super) high_priority: Vec<StoredVerdict>,
    pub(super) checks: Vec<StoredCheck>,
    pub(super) attestations: Vec<StoredAttestation>,
    pub(super) advice: Vec<StoredAdvice>,
}

/// Just the verdict of one AIR check.
#[derive(Deserialize)]
pub(super) struct StoredVerdict {
    pub(super) id: String,
    pub(super) verdict: Verdict,
}

/// The fingerprint of the release.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StoredFingerprint {
    pub(super) differences: Vec<String>,
}

/// The result of one Assay control.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StoredControl {
    pub(super) id: String,
    pub(super) title: String,
    pub(super) verdict: String,
    pub(super) attempts: u64,
    pub(super) failures: u64,
    pub(super) reason: Option<String>,
    pub(super) failed: Vec<StoredFailure>,
    pub(super) tests: Vec<Named>,
}

/// One failed Assay attempt.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StoredFailure {
    /// Its id.
    pub(super) attempt: String,
    /// The command that replays it.
    pub(super) replay: Option<String>,
}

/// The result of one AIR check.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StoredCheck {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) verdict: String,
    pub(super) finding: String,
    /// The head of the run that the finding is about.
    pub(super) shown_by: Option<String>,
    /// The heads of all its runs.
    pub(super) runs: Vec<String>,
}

/// The owner's attestation of one AIR check.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StoredAttestation {
    pub(super) id: String,
    pub(super) by: String,
}

/// The advice for one AIR check.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StoredAdvice {
    pub(super) id: String,
    pub(super) cure: Option<String>,
}

/// An object of which only the name is read: an Assay test, or a part of what was tested.
#[derive(Deserialize)]
pub(super) struct Named {
    pub(super) name: String,
}

/// The fields that the checklists' trails have in some rows, beyond those of a run's trail.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ChecklistFields {
    /// The first row: what was tested, by the name of each part.
    pub(super) under_test: BTreeMap<String, Option<Named>>,
    /// The start of a sandbox case: its name.
    pub(super) name: String,
    /// The end of a sandbox case: what was seen.
    pub(super) finding: String,
    /// An action in an Assay trail: the id of its attempt.
    pub(super) attempt: String,
}

impl ChecklistFields {
    pub(super) fn of(row: &dryworld_sim::trail::TrailRow) -> Self {
        Self::deserialize(&row.raw).unwrap_or_default()
    }
}

/// The attempts in an Assay journal, by id. If a resumed check has made an attempt again, the later one counts.
pub(super) fn read_attempts(journal: &str) -> HashMap<String, Attempt> {
    #[derive(Deserialize)]
    struct AttemptLine {
        attempt: Attempt,
    }
    let lines = journal.lines().filter_map(|line| serde_json::from_str::<AttemptLine>(line).ok());
    lines.map(|line| (line.attempt.id.clone(), line.attempt)).collect()
}

/// The runs in AIR's `runs.jsonl`, by head.
pub(super) fn read_runs(text: &str) -> HashMap<String, StoredTrialRun> {
    let runs = text.lines().filter_map(|line| serde_json::from_str::<StoredTrialRun>(line).ok());
    runs.map(|run| (run.head.to_string(), run)).collect()
}
