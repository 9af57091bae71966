//! What the HTML page holds of an evidence folder: whether it still counts, each item's verdict, and the rows behind
//! those verdicts. It is read from the folder's trail and JSON files, never from its text reports.

mod conclusion;
mod items;
mod stored;

use std::path::Path;

use dryworld_checklists::evidence::{self, EvidenceStatus, JOURNAL, REPORT, RUNS, TRAIL, read_listed_file};
use dryworld_checklists::{Verdict, sandbox};
use serde::Serialize;

use super::TimelineSet;
use super::steps::{MAX_TEXT_CHARS, Steps, truncated};
use crate::Timeline;
use crate::checklists::{NOT_CROSSED, caveats, score_sentence};
use items::ItemView;
use stored::{ChecklistFields, StoredReport};

/// One evidence folder, as the page's script reads it.
#[derive(Serialize)]
pub(super) struct ChecklistView {
    /// The checklist's name, or else the folder's.
    name: String,
    folder: String,
    /// The folder's status as `verify` gives it, or `unreadable`.
    state: &'static str,
    /// The verdict that `verify` gives.
    pub(super) verdict: Verdict,
    /// Whether nothing of the user's own was tested.
    self_test: bool,
    /// What the check concluded when it was made, in the words of its command. The main sentence is first.
    conclusion: Vec<String>,
    notes: Vec<String>,
    items: Vec<ItemView>,
    timelines: TimelineSet,
}

impl ChecklistView {
    /// Verifies and reads the evidence in `folder`. The items of broken or unreadable evidence are not shown.
    /// `timelines` is an empty set, whose limit says how many rows are included.
    pub(super) fn read(folder: &Path, timelines: TimelineSet) -> Self {
        let mut view = Self {
            name: folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            folder: folder.display().to_string(),
            state: "unreadable",
            verdict: Verdict::NotJudged,
            self_test: false,
            conclusion: Vec::new(),
            notes: Vec::new(),
            items: Vec::new(),
            timelines,
        };
        match evidence::inspect_folder(folder, None, |_| {}) {
            Ok(inspection) => {
                view.state = inspection.status.as_str();
                view.verdict = inspection.verdict;
                view.notes.push(inspection.finding.replace("Give --key", "Use `dryworld verify --key`"));
                if inspection.status != EvidenceStatus::Broken {
                    view.add_contents(folder);
                }
            }
            Err(error) => {
                view.notes.push(format!("The check did not finish, or its evidence cannot be read. {error}"))
            }
        }
        view
    }

    fn add_contents(&mut self, folder: &Path) {
        self.self_test = evidence::is_self_test(folder);
        let trail = Timeline::new(&read_listed_file(folder, TRAIL));
        let Some(first_row) = trail.rows().first() else { return };
        self.name.clone_from(&first_row.target);
        let parts = ChecklistFields::of(first_row).under_test.into_iter();
        let tested: Vec<String> =
            parts.filter_map(|(label, part)| Some(format!("{label}: {}", part?.name))).collect();
        self.notes.push(format!("Tested with {}.", tested.join("; ")));

        let report: StoredReport =
            serde_json::from_str(&read_listed_file(folder, REPORT)).unwrap_or_default();
        match self.name.as_str() {
            sandbox::TRAIL_TARGET | sandbox::STARTER_TRAIL_TARGET => {
                let starter = self.name == sandbox::STARTER_TRAIL_TARGET;
                self.items = items::sandbox_cases(trail.rows());
                let verdicts: Vec<_> =
                    self.items.iter().filter_map(|item| Verdict::from_name(&item.verdict)).collect();
                let last_row = &trail.rows().last().unwrap_or(first_row).raw;
                let left_out = match serde_json::from_value::<Vec<String>>(last_row["untested"].clone()) {
                    Ok(untested) => caveats(&untested, last_row["agent_tested"] == true),
                    Err(_) => format!(" {NOT_CROSSED}"),
                };
                self.conclusion.push(score_sentence(&verdicts, starter, self.self_test));
                if !left_out.is_empty() {
                    self.conclusion.push(left_out.trim_start().to_owned());
                }
            }
            "assay" => {
                let attempts = stored::read_attempts(&read_listed_file(folder, JOURNAL));
                self.items = items::assay_controls(&report, trail.rows(), &attempts);
                self.conclusion = conclusion::of_assay(&report);
            }
            "air" => {
                self.items = items::air_checks(&report, &stored::read_runs(&read_listed_file(folder, RUNS)));
                self.conclusion = conclusion::of_air(&report);
            }
            _ => {}
        }
        self.add_notes(&report);
        self.add_timelines();
    }

    fn add_notes(&mut self, report: &StoredReport) {
        for note in report.notes.iter().chain(&report.fingerprint.differences).chain(&report.standard) {
            let note = truncated(note, MAX_TEXT_CHARS);
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }

    /// Adds the timelines that the items link to, for as long as there is room. Every item gets its first link before
    /// any gets a second, and items that did not pass come first.
    fn add_timelines(&mut self) {
        let mut links = Vec::new();
        for item in &self.items {
            let has_passed = item.verdict == Verdict::Passed.as_str();
            links.extend(item.links.iter().enumerate().map(|(position, link)| (position, has_passed, link)));
        }
        links.sort_by_key(|(position, has_passed, _)| (*position, *has_passed));
        for (_, _, link) in links {
            let steps = || Steps::of(&Timeline::new(&link.trail), None, link.task.as_deref(), &[]);
            self.timelines.insert_with(&link.key, steps);
        }
    }
}
