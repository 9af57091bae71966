//! Renders the results of the checklists, of `verify` and of `marks`. Every verdict comes from `dryworld_checklists`.

mod air;
mod assay;
mod marks;
mod sandbox;
mod verify;

use dryworld_checklists::Verdict;
use dryworld_checklists::evidence::{EvidenceFile, REPORT};
use serde::Serialize;

use crate::json::{self, WithExitCode};
use crate::terminal;

pub(crate) use air::conclusion::{AirConclusion, CheckVerdict, score_text};
pub use air::{AirDocument, AirReport};
pub use assay::{AssayDocument, AssayReport, estimate_text};
pub use marks::{MarksDocument, marks_text};
pub(crate) use sandbox::{NOT_CROSSED, caveats, score_sentence};
pub use sandbox::{SandboxDocument, SandboxReport};
pub use verify::{EvidenceDocument, TrailDocument};

const SUMMARY_FILE: &str = "summary.md";
const JUNIT_FILE: &str = "junit.xml";

/// The evidence folder's copy of the JSON report.
fn json_file(document: impl Serialize, exit_code: u8) -> EvidenceFile {
    EvidenceFile::new(REPORT, json::pretty(&WithExitCode { document, exit_code }) + "\n")
}

/// The word for a verdict, in colour on a terminal.
fn badge(verdict: Verdict) -> String {
    terminal::badge(verdict.as_run_verdict())
}

/// A verdict as it reads in a sentence, such as `not judged`.
fn in_words(verdict: Verdict) -> String {
    verdict.as_str().replace('-', " ")
}

/// How many of `verdicts` are of each kind, such as `20 passed, 1 failed`.
pub(crate) fn verdict_counts(verdicts: &[Verdict]) -> String {
    let mut counts = Vec::new();
    for verdict in [Verdict::Passed, Verdict::Failed, Verdict::NotJudged, Verdict::NotApplicable] {
        let count = verdicts.iter().filter(|other| **other == verdict).count();
        if count > 0 {
            counts.push(format!("{count} {}", in_words(verdict)));
        }
    }
    counts.join(", ")
}

/// The line that ends a checklist's text report.
fn evidence_line(folder: &std::path::Path) -> String {
    format!("  Evidence: {}\n", terminal::sanitize(&folder.to_string_lossy()))
}
