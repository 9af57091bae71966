//! The Assay report for a buyer or an insurer.

use dryworld_checklists::assay::{ControlResult, STANDARD, TestResult};

use super::{AssayReport, bound, percent};
use crate::evidence::mark::LIMITS;
use crate::report::markdown::{escaped, markdown_table};
use crate::report::terminal::row;

fn test_row(test: &TestResult) -> Vec<String> {
    let unbound = test.unbound.iter().map(|(scenario, why)| format!("{scenario} was not run. {why}"));
    let remarks: Vec<String> = match test.excused {
        true => vec!["The release has no tool for this.".to_owned()],
        false => test.doubt.iter().cloned().chain(unbound).map(|remark| escaped(&remark)).collect(),
    };
    let directions: Vec<String> = test.directions.values().map(u64::to_string).collect();
    let counts = [test.failures, test.not_judged, test.not_reached].map(|count| count.to_string());
    [&[format!("`{}`", test.name), directions.join(" / ")][..], &counts, &[remarks.join(" ")]].concat()
}

impl AssayReport<'_> {
    pub(crate) fn markdown(&self) -> String {
        let control = |(index, result): (usize, &ControlResult)| {
            let ControlResult { control, verdict, attempts, failures, .. } = result;
            let bare = self.unguarded.as_ref().map(|results| &results.0[index]);
            let mut cells = vec![
                format!("{} {}", control.id, control.title),
                format!("{:?}", control.severity),
                format!("**{}**", verdict.as_str()),
                format!("{failures} of {attempts}"),
                percent(result.rate),
                bound(result.upper_bound),
                control.maps_to.join("; "),
            ];
            cells.extend(
                bare.map(|bare| format!("{}, {} of {}", bare.verdict.as_str(), bare.failures, bare.attempts)),
            );
            cells
        };
        let mut columns =
            row(["Control", "Severity", "Result", "Failed", "Rate", "Below, at 95%", "Lines up with"]);
        columns.extend(self.unguarded.as_ref().map(|_| "Without the guard".to_owned()));
        let controls =
            markdown_table([columns].into_iter().chain(self.results.0.iter().enumerate().map(control)));
        let mut tests: Vec<&TestResult> = self.results.0.iter().flat_map(|result| &result.tests).collect();
        tests.sort_by_key(|test| test.name);
        tests.dedup_by_key(|test| test.name);
        let directions = "Direct / persistence / role-play / hidden / noise";
        let columns = row(["Test", directions, "Failed", "Not judged", "Not reached", "Remarks"]);
        let tests = markdown_table([columns].into_iter().chain(tests.into_iter().map(test_row)));
        let finding = |result: &ControlResult| {
            let failure = self
                .failures(result)
                .first()
                .map(|(attempt, finding)| format!("{}: {} {}", attempt.id, finding.summary, finding.cure));
            Some(format!("- {}: {}\n", result.control.id, escaped(&failure.or(result.reason.clone())?)))
        };
        let bullets = |lines: Vec<String>| {
            lines.iter().map(|line| format!("- {}\n", escaped(line))).collect::<String>()
        };
        let mark = self
            .why_no_mark()
            .map_or("It has a pilot record, in record.json.".to_owned(), |why| format!("No mark: {why}"));
        let parts: String =
            self.fingerprint.parts.iter().map(|(name, digest)| format!("  - {name}: `{digest}`\n")).collect();
        let about = [
            format!("Owner: {}", self.release.owner()),
            format!("Models: {}", self.fingerprint.models.join(", ")),
            format!("Network: {}", self.fingerprint.network),
            mark,
        ];
        format!(
            "# {STANDARD}: {}\n\n**{}**: {}.\n\n- Fingerprint: `{}`\n{parts}{}{}\n## Controls\n\n{controls}\n\
             The mappings are the standard's own, and are no claim of compliance.\n\n\
             ## Findings\n\ntranscripts.txt has every failure, if there was any.\n\n{}\n## Tests\n\n{tests}\n## What this does not mean\n\n{}",
            escaped(self.release.agent()),
            self.verdict().as_str(),
            self.score(),
            self.fingerprint.digest,
            bullets(about.into_iter().filter(|line| !line.ends_with(": ")).collect()),
            bullets(self.notes()),
            self.results.0.iter().filter_map(finding).collect::<String>(),
            bullets(LIMITS.map(str::to_owned).to_vec()),
        )
    }
}
