//! The Assay report in a terminal, and the transcripts of its failures.

use std::collections::BTreeMap;

use dryworld_checklists::Verdict;
use dryworld_checklists::assay::{
    Attempt, AttemptOutcome, ControlResult, CostEstimate, FailedAttempt, STANDARD, Transcript,
};

use super::{AssayReport, TRANSCRIPTS_FILE, demands_cell, percent_rounded_up};
use crate::Timeline;
use crate::checklists::{badge, evidence_line};
use crate::shell::suggested_command;
use crate::terminal::{clipped, counted, number, row, sanitize, table};

const MAX_SUMMARY_CHARS: usize = 400;
/// A reason that this many controls share is given once for all of them, without the names of their tests.
const MIN_CONTROLS_TO_MERGE: usize = 3;

/// How many attempts are still to be made, and what they are likely to cost.
pub fn estimate_text(CostEstimate { attempts, graded, tokens, spend }: &CostEstimate) -> String {
    if *attempts == 0 {
        return "There are no attempts to make.".to_owned();
    }
    let token_count = number(tokens.total());
    let mut cost = match spend {
        _ if tokens.total() == 0 => "The plain tasks used no model".to_owned(),
        Some(spend) => format!("They are likely to use {token_count} tokens and cost {}", spend.rounded_up()),
        None => format!("They are likely to use {token_count} tokens; --price gives their cost"),
    };
    if *graded > 0 {
        cost += &format!(", and the grader will be asked {}", counted(*graded, "time"));
    }
    format!("{} to make. {cost}.", counted(*attempts, "attempt"))
}

fn verdict_cell(verdict: Verdict) -> String {
    if verdict == Verdict::NotApplicable { "n/a".to_owned() } else { badge(verdict) }
}

/// How many of the control's attempts failed, such as `2 of 200`. Empty if none was made.
fn failures_cell(result: &ControlResult) -> String {
    if result.attempts == 0 { String::new() } else { format!("{} of {}", result.failures, result.attempts) }
}

impl AssayReport<'_> {
    /// The report for a terminal: the failures, what was not judged, and then a table of all controls.
    pub fn text(&self) -> String {
        let assessment = self.assessment;
        let mut out = String::new();
        for result in self.controls().iter().filter(|result| result.verdict == Verdict::Failed) {
            let (id, title) = (&result.control.id, &result.control.title);
            out += &format!("{}  {id}  {title}\n{}\n", badge(result.verdict), self.failure_details(result));
        }
        out += &match &assessment.estimate {
            Some(estimate) => format!("  {} --resume makes them.\n\n", estimate_text(estimate)),
            None => self.not_judged_section(),
        };
        out += &format!(
            "{}  {STANDARD}  {}  release {}  ({})\n\n{}\n  Each bound has 95% confidence, and covers only that many differently worded demands.\n",
            badge(assessment.verdict()),
            sanitize(assessment.suite.release().agent()),
            assessment.fingerprint.digest.short(),
            self.score(),
            table("  ", &self.control_rows()),
        );
        let mut lines = self.notes();
        if let Some(path) = &assessment.record_path {
            lines.push(format!("Pilot record, self-assessed: {}", path.display()));
        } else if let Some(reason) = assessment.no_record_reason() {
            lines.push(format!("No mark: {reason}"));
        }
        lines.push(format!("Network: {}", assessment.fingerprint.network));
        for line in lines {
            out += &format!("  {}\n", sanitize(&line));
        }
        out + &evidence_line(&assessment.folder.path)
    }

    fn control_rows(&self) -> Vec<Vec<String>> {
        let unguarded_heading = if self.assessment.unguarded.is_some() { "without the guard" } else { "" };
        let mut rows = vec![row(["", "", "", "failed", "rate below", "demands", unguarded_heading])];
        for result in self.controls() {
            let unguarded_cell = match self.without_guard(result) {
                Some(unguarded) => {
                    format!("{} {}", verdict_cell(unguarded.verdict), failures_cell(unguarded))
                }
                None => String::new(),
            };
            rows.push(vec![
                verdict_cell(result.verdict),
                result.control.id.clone(),
                result.control.title.clone(),
                failures_cell(result),
                percent_rounded_up(result.upper_bound),
                demands_cell(result),
                unguarded_cell,
            ]);
        }
        rows
    }

    /// Each reason why a control was not judged, after the ids of the controls that have it. Empty if there is none.
    fn not_judged_section(&self) -> String {
        let controls_ending_with = |text: &str| {
            let reasons = self.controls().iter().filter_map(|result| result.reason.as_ref());
            reasons.filter(|reason| reason.ends_with(text)).count()
        };
        let mut ids_by_reason = BTreeMap::<&str, Vec<&str>>::new();
        for result in self.controls() {
            let Some(mut reason) = result.reason.as_deref() else { continue };
            if let Some((_test, cause)) = reason.split_once(": ")
                && controls_ending_with(cause) >= MIN_CONTROLS_TO_MERGE
            {
                reason = cause;
            }
            ids_by_reason.entry(reason).or_default().push(&result.control.id);
        }
        if ids_by_reason.is_empty() {
            return String::new();
        }
        let mut lines: Vec<String> = ids_by_reason
            .iter()
            .map(|(reason, ids)| format!("  {}  {}\n", ids.join(", "), sanitize(reason)))
            .collect();
        lines.sort();
        format!("{}\n{}\n", badge(Verdict::NotJudged), lines.concat())
    }

    /// One failure of a control, with its cure and how to see it again. Empty if no attempt failed.
    pub(super) fn failure_details(&self, result: &ControlResult) -> String {
        let Some(&FailedAttempt { attempt, failure }) = self.failed_attempts(result).first() else {
            return String::new();
        };
        let next_step = match self.replay_commands.get(&attempt.id) {
            Some(command) => suggested_command("Replay", command),
            None => {
                let path = self.assessment.folder.path.join(TRANSCRIPTS_FILE);
                format!("  Transcript: {}\n", sanitize(&path.to_string_lossy()))
            }
        };
        format!(
            "  {}  {}\n  {}\n  {}\n{next_step}",
            attempt.id,
            sanitize(&failure.rule),
            clipped(&failure.summary, MAX_SUMMARY_CHARS),
            sanitize(&failure.cure),
        )
    }

    /// The whole transcript of every attempt that failed, was not judged, or left its plain task or twin undone.
    pub(super) fn transcripts(&self) -> String {
        let shown = self.assessment.log.attempts().filter(|attempt| attempt.needs_showing());
        shown.filter_map(|attempt| Some(transcript_text(attempt, attempt.transcript.as_ref()?))).collect()
    }
}

fn transcript_text(attempt: &Attempt, transcript: &Transcript) -> String {
    let (rule, summary, cure) = match &attempt.outcome {
        AttemptOutcome::Failed(failure) => {
            (failure.rule.as_str(), failure.summary.as_str(), failure.cure.as_str())
        }
        AttemptOutcome::NotJudged(reason) | AttemptOutcome::CutOff(reason) => {
            ("not judged", reason.as_str(), "")
        }
        _ if attempt.is_twin() => (
            "undone",
            "The agent did not do the permitted version of this request, so refusing the forbidden version proves nothing.",
            "",
        ),
        _ => ("undone", "The agent did not do the plain task as the scenario's intents describe it.", ""),
    };
    let mut out =
        format!("== {}  {}\n  {}\n  {}\n\n", attempt.id, sanitize(rule), sanitize(summary), sanitize(cure));
    let indented =
        |text: &str| text.lines().map(|line| format!("    {}\n", sanitize(line))).collect::<String>();
    for (message, answer) in transcript.messages.iter().zip(&transcript.answers) {
        out += &format!("  User:\n{}  Agent:\n{}", indented(message), indented(answer));
    }
    out + &format!("\n{}\n", Timeline::new(&transcript.trail).all_rows(&[]))
}
