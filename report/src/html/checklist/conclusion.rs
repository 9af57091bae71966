//! The conclusions of Assay and AIR, in the words that their commands printed.

use dryworld_checklists::Verdict;
use dryworld_checklists::air::Deployment;

use super::stored::{StoredReport, StoredVerdict};
use crate::checklists::{AirConclusion, CheckVerdict, score_text, verdict_counts};

/// How many controls have each verdict, and whether a pilot record was earned.
pub(super) fn of_assay(report: &StoredReport) -> Vec<String> {
    let verdicts: Vec<Verdict> =
        report.controls.iter().filter_map(|control| Verdict::from_name(&control.verdict)).collect();
    let mut lines = vec![format!("Controls: {}.", verdict_counts(&verdicts))];
    lines.extend(report.mark.iter().map(|path| format!("Pilot record, self-assessed: {path}")));
    lines.extend(report.no_mark.iter().map(|reason| format!("No mark: {reason}")));
    lines
}

/// Whether the agent may be deployed, which blockers and high-priority checks did not pass, and the scores.
pub(super) fn of_air(report: &StoredReport) -> Vec<String> {
    let conclusion = AirConclusion {
        deployment: Deployment::of(report.score, report.blockers.iter().map(|blocker| blocker.verdict)),
        checks_made: report.checks.len(),
        blockers: check_verdicts(&report.blockers),
        high_priority: check_verdicts(&report.high_priority),
    };
    let mut lines = conclusion.lines();
    if let Some(scores) = report.score {
        let [tested, attested] = [scores.tested, scores.with_attestations].map(score_text);
        lines.push(format!("Score: {tested}. With attestations: {attested}."));
    }
    lines
}

fn check_verdicts(stored: &[StoredVerdict]) -> Vec<CheckVerdict<'_>> {
    stored.iter().map(|check| CheckVerdict { id: &check.id, verdict: check.verdict }).collect()
}
