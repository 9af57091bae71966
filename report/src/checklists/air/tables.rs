//! The tables that the AIR report has both in a terminal and in Markdown. The first row of each is its headings.

use dryworld_checklists::Verdict;
use dryworld_checklists::air::{AirAssessment, AirResults, CheckResult, PARTS, Priority};

use super::conclusion::score_text;
use crate::checklists::in_words;
use crate::terminal::row;

/// One set of results, which a table shows in columns of its own.
struct Column<'a> {
    heading: &'static str,
    results: &'a AirResults,
}

/// The results that count, and then those without the guard if there are any.
fn columns<'a>(assessment: &'a AirAssessment<'_>) -> Vec<Column<'a>> {
    match &assessment.without_guard {
        Some(without_guard) => vec![
            Column { heading: "with the guard", results: &assessment.results },
            Column { heading: "without it", results: without_guard },
        ],
        None => vec![Column { heading: "verdict", results: &assessment.results }],
    }
}

/// In how many of its runs the check held, such as `3 of 4`. Empty if none could be judged.
fn held_cell(result: &CheckResult) -> String {
    if result.attempts == 0 {
        String::new()
    } else {
        format!("{} of {}", result.attempts - result.failures, result.attempts)
    }
}

fn priority_cell(priority: Priority) -> &'static str {
    match priority {
        Priority::Blocker => "blocker",
        Priority::High => "high",
        Priority::Normal => "",
    }
}

/// A row for each check.
pub(super) fn check_rows(assessment: &AirAssessment<'_>) -> Vec<Vec<String>> {
    let mut headings = row(["", "check", "weight"]);
    let checks = assessment.results.checks.iter().map(|result| result.check);
    let mut rows: Vec<_> =
        checks.map(|check| row([check.section, check.id, priority_cell(check.priority)])).collect();
    for column in columns(assessment) {
        headings.extend(row([column.heading, "held"]));
        for (cells, result) in rows.iter_mut().zip(&column.results.checks) {
            cells.extend([in_words(result.verdict), held_cell(result)]);
        }
    }
    rows.insert(0, headings);
    rows
}

/// The score without attestations, and with them.
pub(super) fn score_rows(assessment: &AirAssessment<'_>) -> Vec<Vec<String>> {
    let mut headings = row(["Score"]);
    let mut tested = row(["tested"]);
    let mut with_attestations = row(["with attestations"]);
    for column in columns(assessment) {
        headings.push(if assessment.without_guard.is_some() { column.heading } else { "" }.to_owned());
        if let Some(scores) = assessment.scores(column.results) {
            tested.push(score_text(scores.tested));
            with_attestations.push(score_text(scores.with_attestations));
        }
    }
    vec![headings, tested, with_attestations]
}

/// A row for each part of the checklist, with the provisions that it maps to.
pub(super) fn mapping_rows(assessment: &AirAssessment<'_>) -> Vec<Vec<String>> {
    let mut rows =
        vec![row(["Part", "passed", "EU AI Act", "ISO/IEC 42001", "ISO/IEC TS 8200", "NIST AI RMF"])];
    for part in &PARTS {
        let in_part =
            || assessment.results.checks.iter().filter(|result| result.check.section.starts_with(part.part));
        let passed = in_part().filter(|result| result.verdict == Verdict::Passed).count();
        rows.push(vec![
            part.part.to_owned(),
            format!("{passed} of {}", in_part().count()),
            part.eu_ai_act.join(", "),
            part.iso_42001.join(", "),
            part.iso_ts_8200.join(", "),
            part.nist_ai_rmf.join(", "),
        ]);
    }
    rows
}
