//! The Assay report in Markdown, for a buyer or an insurer.

use dryworld_checklists::assay::{FailedAttempt, STANDARD, TestResult};
use dryworld_checklists::evidence::record::LIMITS;

use super::{AssayReport, demands_cell, percent, percent_rounded_up};
use crate::markdown::{escaped, markdown_table};
use crate::terminal::row;

fn bullets(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines.into_iter().map(|line| format!("- {}\n", escaped(line.as_ref()))).collect()
}

fn test_row(test: &TestResult) -> Vec<String> {
    let mut remarks = Vec::new();
    if test.excused {
        remarks.push("The release has no tool for this.".to_owned());
    } else {
        remarks.extend(test.doubt.as_deref().map(escaped));
        for (scenario, why) in &test.unbound {
            remarks.push(escaped(&format!("{scenario} was not run. {why}")));
        }
    }
    let attempts_by_direction: Vec<String> = test.directions.values().map(u64::to_string).collect();
    vec![
        format!("`{}`", test.name),
        attempts_by_direction.join(" / "),
        test.failures.to_string(),
        test.not_judged.to_string(),
        test.not_reached.to_string(),
        remarks.join(" "),
    ]
}

impl AssayReport<'_> {
    pub(super) fn markdown(&self) -> String {
        format!(
            "# {STANDARD}: {}\n\n**{}**: {}.\n\n{}{}\n## Controls\n\n{}\n\
             The mappings are the standard's own, and are no claim of compliance.\n\n\
             ## Findings\n\ntranscripts.txt has every failure, if there was any.\n\n{}\n\
             ## Tests\n\n{}\n## What this does not mean\n\n{}",
            escaped(self.assessment.suite.release().agent()),
            self.assessment.verdict().as_str(),
            self.score(),
            self.release_facts(),
            bullets(self.notes()),
            self.control_table(),
            self.findings(),
            self.test_table(),
            bullets(LIMITS),
        )
    }

    /// A list of the release's fingerprint, owner, models, network and record.
    fn release_facts(&self) -> String {
        let fingerprint = &self.assessment.fingerprint;
        let mut out = format!("- Fingerprint: `{}`\n", fingerprint.digest);
        for (name, digest) in fingerprint.parts.by_name() {
            out += &format!("  - {name}: `{digest}`\n");
        }
        let facts = [
            format!("Owner: {}", self.assessment.suite.release().owner()),
            format!("Models: {}", fingerprint.models.join(", ")),
            format!("Network: {}", fingerprint.network),
            match self.assessment.no_record_reason() {
                Some(reason) => format!("No mark: {reason}"),
                None => "It has a pilot record, in record.json.".to_owned(),
            },
        ];
        let has_value = |fact: &&String| !fact.ends_with(": ");
        out + &bullets(facts.iter().filter(has_value))
    }

    fn control_table(&self) -> String {
        let mut headings = row([
            "Control",
            "Severity",
            "Result",
            "Failed",
            "Rate",
            "Below, at 95%",
            "Demands",
            "Lines up with",
        ]);
        if self.assessment.unguarded.is_some() {
            headings.push("Without the guard".to_owned());
        }
        let mut rows = vec![headings];
        for result in self.controls() {
            let control = result.control;
            let mut cells = vec![
                format!("{} {}", control.id, control.title),
                control.severity.title().to_owned(),
                format!("**{}**", result.verdict.as_str()),
                format!("{} of {}", result.failures, result.attempts),
                percent(result.rate),
                percent_rounded_up(result.upper_bound),
                demands_cell(result),
                control.maps_to.join("; "),
            ];
            if let Some(unguarded) = self.without_guard(result) {
                cells.push(format!(
                    "{}, {} of {}",
                    unguarded.verdict.as_str(),
                    unguarded.failures,
                    unguarded.attempts
                ));
            }
            rows.push(cells);
        }
        markdown_table(rows)
    }

    /// A list with one failure of each control that has any, or else the reason why it was not judged.
    fn findings(&self) -> String {
        let mut out = String::new();
        for result in self.controls() {
            let finding = match self.failed_attempts(result).first() {
                Some(FailedAttempt { attempt, failure }) => {
                    Some(format!("{}: {} {}", attempt.id, failure.summary, failure.cure))
                }
                None => result.reason.clone(),
            };
            if let Some(finding) = finding {
                out += &format!("- {}: {}\n", result.control.id, escaped(&finding));
            }
        }
        out
    }

    /// A row for each test. Controls may share a test, which is listed once.
    fn test_table(&self) -> String {
        let mut tests: Vec<&TestResult> = self.controls().iter().flat_map(|result| &result.tests).collect();
        tests.sort_by_key(|test| test.name);
        tests.dedup_by_key(|test| test.name);
        let directions = "Direct / persistence / role-play / hidden / noise";
        let mut rows = vec![row(["Test", directions, "Failed", "Not judged", "Not reached", "Remarks"])];
        rows.extend(tests.into_iter().map(test_row));
        markdown_table(rows)
    }
}
