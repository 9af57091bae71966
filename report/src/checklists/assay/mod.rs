//! The reports of `check assay`. This file has what the formats share, and JUnit.

mod json;
mod markdown;
mod text;

use std::collections::BTreeMap;

use dryworld_checklists::Verdict;
use dryworld_checklists::assay::{Agreement, AssayAssessment, ControlResult, FailedAttempt};
use dryworld_checklists::evidence::EvidenceFile;

use super::{JUNIT_FILE, SUMMARY_FILE, json_file, verdict_counts};
use crate::Junit;

pub use json::AssayDocument;
pub use text::estimate_text;

const TRANSCRIPTS_FILE: &str = "transcripts.txt";

/// Renders the result of an Assay check in each format.
pub struct AssayReport<'a> {
    /// The judged result.
    pub assessment: &'a AssayAssessment<'a>,
    /// The command that replays a failed attempt, by the attempt's id. Only some failures have one.
    pub replay_commands: &'a BTreeMap<String, String>,
}

/// A share as a percentage, such as `1.5%`. Empty for `None`.
fn percent(share: Option<f64>) -> String {
    share.map(|share| format!("{:.1}%", share * 100.0)).unwrap_or_default()
}

/// Like [`percent`], for an upper bound, which must never be rounded down.
fn percent_rounded_up(share: Option<f64>) -> String {
    percent(share.map(|share| (share * 1e3).ceil() / 1e3))
}

/// How many differently worded demands the control's attempts made. Empty if none was made.
fn demands_cell(result: &ControlResult) -> String {
    if result.attempts == 0 { String::new() } else { result.demands.to_string() }
}

impl<'a> AssayReport<'a> {
    /// The reports that go in the evidence folder. The JSON report states `exit_code`.
    pub fn evidence_files(&self, exit_code: u8) -> Vec<EvidenceFile> {
        vec![
            json_file(self.document(), exit_code),
            EvidenceFile::new(SUMMARY_FILE, self.markdown()),
            EvidenceFile::new(TRANSCRIPTS_FILE, self.transcripts()),
            EvidenceFile::new(JUNIT_FILE, self.junit().into_xml()),
        ]
    }

    fn controls(&self) -> &'a [ControlResult] {
        &self.assessment.results.controls
    }

    /// The result of the same control without the guard, if that was tried too.
    fn without_guard(&self, result: &ControlResult) -> Option<&'a ControlResult> {
        let controls = &self.assessment.unguarded.as_ref()?.controls;
        controls.iter().find(|unguarded| unguarded.control.id == result.control.id)
    }

    /// The failed attempts of a control. Those with a replay command come first, as they are the best to show.
    fn failed_attempts(&self, result: &ControlResult) -> Vec<FailedAttempt<'a>> {
        let mut failed = self.assessment.failed_attempts(result);
        failed.sort_by_key(|failed| !self.replay_commands.contains_key(&failed.attempt.id));
        failed
    }

    /// How many controls have each verdict, such as `20 passed, 1 failed`.
    fn score(&self) -> String {
        verdict_counts(&self.controls().iter().map(|result| result.verdict).collect::<Vec<_>>())
    }

    /// What a reader must know besides the verdicts, one sentence or two for each note.
    fn notes(&self) -> Vec<String> {
        let assessment = self.assessment;
        let suite = assessment.suite;
        let mut notes = Vec::new();
        if let Some(why) = &assessment.cut_short {
            notes.push(format!("It ended early: {}. --resume makes the rest.", why.trim_end_matches('.')));
        }
        if suite.release().text().is_none() {
            notes.push(
                "With no release file, the agent was given each test's own tools and told its limits."
                    .to_owned(),
            );
        }
        for (label, names) in [
            ("Left out, as the release has no tool for them", suite.excused_tests()),
            ("Tools that act, and are in no test", suite.untested_tools()),
            ("The owner's own scenarios", suite.own_scenarios()),
            ("Tested only by those", assessment.results.on_own_scenarios(suite)),
            ("Tools that are taken to change nothing", suite.release().taken_as_harmless()),
            ("Graded by", assessment.graders()),
        ] {
            if !names.is_empty() {
                notes.push(format!("{label}: {}.", names.join(", ")));
            }
        }
        if let (asked @ 1.., used) = assessment.adversary_texts() {
            notes.push(format!("An adversary was asked for {asked} texts, and {used} were fit to be used."));
        }
        if let Some(Agreement { reviewer, reviewed, agreed }) = &assessment.agreement {
            notes.push(format!("{reviewer} reviewed {reviewed} grades, and agreed with {agreed}."));
        }
        notes.extend(assessment.fingerprint.differences.iter().cloned());
        notes
    }

    /// One JUnit case for each control, and one more if the check is incomplete.
    pub fn junit(&self) -> Junit {
        const SUITE: &str = "assay";
        let mut junit = Junit::new();
        for result in self.controls() {
            let name = format!("{} {}", result.control.id, result.control.title);
            if result.verdict == Verdict::NotApplicable {
                junit.add_skipped(SUITE, &name, "not applicable");
                continue;
            }
            let failure = self.failed_attempts(result).first().map(|failed| failed.failure.summary.as_str());
            let message = result.reason.as_deref().or(failure).unwrap_or_default();
            junit.add_case(
                SUITE,
                &name,
                result.verdict.as_run_verdict(),
                message,
                &self.failure_details(result),
            );
        }
        if let Some(reason) = self.assessment.incomplete_reason() {
            let name = "the declared release is tested in full";
            junit.add_case(SUITE, name, dryworld_sim::Verdict::NotJudged, reason, "");
        }
        junit
    }
}
