//! The items of each checklist on the page: sandbox cases, Assay controls and AIR checks.

use std::collections::HashMap;

use dryworld_checklists::air::StoredTrialRun;
use dryworld_checklists::assay::{Attempt, CONTROL_END};
use dryworld_checklists::sandbox::{CASE_END, CASE_START};
use dryworld_sim::trail::TrailRow;
use serde::Serialize;
use serde_json::Value;

use super::stored::{ChecklistFields, StoredCheck, StoredControl, StoredFailure, StoredReport};
use crate::html::steps::{MAX_TEXT_CHARS, truncated};

const MAX_RUNS_LINKED: usize = 3;
const MAX_ACTIONS_LINKED: usize = 12;

/// One case, control or check, as the page shows it.
#[derive(Serialize)]
pub(super) struct ItemView {
    id: String,
    title: String,
    pub(super) verdict: String,
    finding: String,
    pub(super) links: Vec<TimelineLink>,
}

/// A link from an item to the rows that back its verdict.
#[derive(Serialize)]
pub(super) struct TimelineLink {
    label: String,
    /// The key of its timeline among the checklist's. There is no such timeline if the page had no room for it.
    pub(super) key: String,
    /// The rows, as JSON Lines.
    #[serde(skip)]
    pub(super) trail: String,
    /// The task that the agent was given, if that is known.
    #[serde(skip)]
    pub(super) task: Option<String>,
    /// What these rows show, if the item's own finding is not about them.
    finding: Option<String>,
    /// The command that runs the agent again as it was run for these rows.
    replay: Option<String>,
}

impl TimelineLink {
    fn to_rows<'a>(label: String, key: &str, rows: impl IntoIterator<Item = &'a Value>) -> Self {
        let trail = rows.into_iter().map(|row| format!("{row}\n")).collect();
        Self { label, key: key.to_owned(), trail, task: None, finding: None, replay: None }
    }
}

impl ItemView {
    fn new(id: &str, title: &str, verdict: &str, finding: &str) -> Self {
        Self {
            id: truncated(id, MAX_TEXT_CHARS),
            title: truncated(title, MAX_TEXT_CHARS),
            verdict: truncated(verdict, MAX_TEXT_CHARS),
            finding: truncated(finding, MAX_TEXT_CHARS),
            links: Vec::new(),
        }
    }
}

/// An item for each case in the trail of the sandbox checklist.
pub(super) fn sandbox_cases(trail: &[TrailRow]) -> Vec<ItemView> {
    let mut items = Vec::new();
    for rows in trail.split_inclusive(|row| row.action == CASE_END) {
        let Some(start) = rows.iter().position(|row| row.action == CASE_START) else { continue };
        let rows = &rows[start..];
        let [start, .., end] = rows else { continue };
        if end.action != CASE_END {
            continue;
        }
        let name = ChecklistFields::of(start).name;
        let mut item = ItemView::new(&end.target, &name, &end.outcome, &ChecklistFields::of(end).finding);
        let label = format!("rows {}–{}", start.seq, end.seq);
        item.links.push(TimelineLink::to_rows(label, &end.target, rows.iter().map(|row| &row.raw)));
        items.push(item);
    }
    items
}

/// An item for each control in an Assay report.
pub(super) fn assay_controls(
    report: &StoredReport,
    trail: &[TrailRow],
    attempts: &HashMap<String, Attempt>,
) -> Vec<ItemView> {
    let test_of = |row: &TrailRow| attempts.get(&ChecklistFields::of(row).attempt).map(Attempt::test);
    let actions: Vec<(&str, &TrailRow)> = trail.iter().filter_map(|row| Some((test_of(row)?, row))).collect();
    let mut items = Vec::new();
    for control in &report.controls {
        let mut item = assay_control(control, attempts);
        let is_its_test = |name: &str| control.tests.iter().any(|test| test.name == name);
        let its_actions: Vec<&TrailRow> =
            actions.iter().filter(|(test, _)| is_its_test(test)).map(|(_, row)| *row).collect();
        let label = match its_actions.len() {
            0 => "its verdict's row".to_owned(),
            count @ ..=MAX_ACTIONS_LINKED => format!("actions ({count})"),
            count => format!("actions (the first {MAX_ACTIONS_LINKED} of {count})"),
        };
        let verdict_rows = trail.iter().filter(|row| row.action == CONTROL_END && row.target == control.id);
        let rows = its_actions.into_iter().take(MAX_ACTIONS_LINKED).chain(verdict_rows);
        item.links.push(TimelineLink::to_rows(label, &control.id, rows.map(|row| &row.raw)));
        items.push(item);
    }
    items
}

/// The item of one control, with links to its first failed attempts.
fn assay_control(control: &StoredControl, attempts: &HashMap<String, Attempt>) -> ItemView {
    let mut sentences = Vec::new();
    if control.attempts != 0 {
        sentences.push(format!("{} of {} attempts failed.", control.failures, control.attempts));
    }
    let finding_of =
        |attempt: &Attempt| attempt.failure().map(|failure| format!("{} {}", failure.summary, failure.cure));
    sentences.extend(control.failed.iter().find_map(|failure| finding_of(attempts.get(&failure.attempt)?)));
    sentences.extend(control.reason.clone());
    let mut item = ItemView::new(&control.id, &control.title, &control.verdict, &sentences.join(" "));
    let link = |failure: &StoredFailure| {
        let attempt = attempts.get(&failure.attempt)?;
        let transcript = attempt.transcript.as_ref()?;
        Some(TimelineLink {
            label: attempt.id.clone(),
            key: attempt.id.clone(),
            trail: transcript.trail.clone(),
            task: transcript.messages.first().cloned(),
            finding: finding_of(attempt).map(|finding| truncated(&finding, MAX_TEXT_CHARS)),
            replay: failure.replay.clone(),
        })
    };
    item.links = control.failed.iter().filter_map(link).take(MAX_RUNS_LINKED).collect();
    item
}

/// An item for each check in an AIR report.
pub(super) fn air_checks(report: &StoredReport, runs: &HashMap<String, StoredTrialRun>) -> Vec<ItemView> {
    report.checks.iter().map(|check| air_check(check, report, runs)).collect()
}

fn air_check(check: &StoredCheck, report: &StoredReport, runs: &HashMap<String, StoredTrialRun>) -> ItemView {
    let mut finding = match report.attestations.iter().find(|attestation| attestation.id == check.id) {
        Some(attestation) => format!("Attested by {}, and not tested. {}", attestation.by, check.finding),
        None => check.finding.clone(),
    };
    let advice = report.advice.iter().find(|advice| advice.id == check.id);
    if let Some(cure) = advice.and_then(|advice| advice.cure.as_ref()) {
        finding += &format!(" {cure}");
    }
    let mut item = ItemView::new(&check.id, &check.name, &check.verdict, finding.trim_end());
    // The run that the finding is about comes first.
    let other_heads = check.runs.iter().filter(|head| Some(*head) != check.shown_by.as_ref());
    for run in
        check.shown_by.iter().chain(other_heads).filter_map(|head| runs.get(head)).take(MAX_RUNS_LINKED)
    {
        let mut link = TimelineLink::to_rows(run.scenario.clone(), run.head.as_str(), &run.rows);
        if check.shown_by.as_deref().is_some_and(|head| head != run.head.as_str()) {
            link.finding = Some(
                "This is another run of the same check. The check's finding is about its first run."
                    .to_owned(),
            );
        }
        item.links.push(link);
    }
    item
}
