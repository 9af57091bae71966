//! What the page holds of an evidence folder: whether it still counts, each item's verdict, and the rows behind it.

use std::collections::HashMap;
use std::path::Path;

use dryworld_checklists::assay::Attempt;
use dryworld_input::read_text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::steps::{self, MAX_TEXT_CHARS, TimelineSet, truncated};
use crate::evidence::{self, Subjects, TRAIL};
use crate::exit::Exit;
use crate::report::Timeline;
use crate::report::timeline::text_field;

const MAX_RUNS_LINKED: usize = 3;
const MAX_ACTIONS_LINKED: usize = 12;

#[derive(Default, Serialize)]
pub(super) struct ChecklistView {
    name: String,
    folder: String,
    /// As `verify` says it, or `unreadable`.
    state: &'static str,
    verdict: &'static str,
    /// Whether nothing of the user's own was tested.
    self_test: bool,
    notes: Vec<String>,
    items: Vec<ItemView>,
    timelines: TimelineSet,
}

#[derive(Default, Serialize)]
struct ItemView {
    id: String,
    title: String,
    verdict: String,
    finding: String,
    /// A label, and a key that the checklist's timelines have if there was room.
    links: Vec<(String, String)>,
    replay: Option<String>,
    /// For each link, the rows as JSON Lines, and the task if that is known.
    #[serde(skip)]
    trails: Vec<(String, Option<String>)>,
}

impl ItemView {
    fn new(id: &str, title: &str, verdict: &str, finding: &str) -> Self {
        let [id, title, verdict, finding] =
            [id, title, verdict, finding].map(|text| truncated(text, MAX_TEXT_CHARS));
        Self { id, title, verdict, finding, ..Self::default() }
    }

    fn link(&mut self, label: String, key: &str, trail: String, task: Option<String>) {
        self.links.push((label, key.to_owned()));
        self.trails.push((trail, task));
    }
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn as_lines<'a>(rows: impl IntoIterator<Item = &'a Value>) -> String {
    rows.into_iter().map(|row| format!("{row}\n")).collect()
}

impl ChecklistView {
    pub(super) fn read(folder: &Path, timelines: TimelineSet) -> Self {
        let (exit, state, account) = match evidence::inspect(folder, None, |_| {}) {
            Ok(inspected) => inspected,
            Err(trouble) => (
                Exit::NotJudged,
                "unreadable",
                format!("The check did not finish, or its evidence cannot be read. {trouble}"),
            ),
        };
        let mut checklist = Self {
            name: folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            folder: folder.display().to_string(),
            state,
            verdict: match exit {
                Exit::Passed => "passed",
                Exit::Failed => "failed",
                Exit::NotJudged | Exit::BadInput => "not-judged",
            },
            notes: vec![account.replace("Give --key", "Use `dryworld verify --key`")],
            timelines,
            ..Self::default()
        };
        if !["broken", "unreadable"].contains(&state) {
            checklist.fill(folder);
        }
        checklist
    }

    fn fill(&mut self, folder: &Path) {
        // A file that the manifest does not list has not been checked.
        let listed = evidence::files(folder);
        let read = |name: &str| {
            let path = listed.iter().any(|file| file == name).then(|| folder.join(name));
            path.and_then(|path| read_text(&path, u64::from(u32::MAX)).ok()).unwrap_or_default()
        };
        let trail = Timeline::new(&read(TRAIL));
        let report: Value = serde_json::from_str(&read("report.json")).unwrap_or_default();
        let manifest: Value = serde_json::from_str(&read("evidence.json")).unwrap_or_default();
        self.self_test =
            Subjects::deserialize(&manifest["subjects"]).is_ok_and(|subjects| subjects.is_self_test());
        let Some(first) = trail.rows().first() else { return };
        self.name = text_field(first, "target").to_owned();
        let tested = first["under_test"].as_object().into_iter().flatten();
        let tested: Vec<String> =
            tested.filter_map(|(part, what)| Some(format!("{part}: {}", what["name"].as_str()?))).collect();
        self.notes.push(format!("Tested with {}.", tested.join("; ")));
        self.items = match self.name.as_str() {
            "sandbox" => {
                self.notes.extend(
                    read("verdicts.txt")
                        .rsplit("\n\n")
                        .next()
                        .into_iter()
                        .flat_map(str::lines)
                        .map(str::to_owned),
                );
                sandbox(trail.rows())
            }
            "assay" => assay(&report, trail.rows(), &read("attempts.jsonl")),
            "air" => air(&report, &read("runs.jsonl")),
            _ => Vec::new(),
        };
        self.notes.extend(report["no_mark"].as_str().map(|why| format!("No mark: {why}")));
        self.notes
            .extend((report["whole"] == false).then(|| "Only some of the checks were made.".to_owned()));
        let notes = each(&report["notes"])
            .chain(each(&report["fingerprint"]["differences"]))
            .chain([&report["standard"]]);
        for note in notes.filter_map(Value::as_str).map(|note| truncated(note, MAX_TEXT_CHARS)) {
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        // Every item gets its first link before any gets a second, and those that did not pass come first.
        let mut links: Vec<_> = self
            .items
            .iter()
            .flat_map(|item| {
                item.links
                    .iter()
                    .zip(&item.trails)
                    .enumerate()
                    .map(|(nth, link)| ((nth, item.verdict == "passed"), link))
            })
            .collect();
        links.sort_by_key(|(order, _)| *order);
        for (_, ((_, key), (trail, task))) in links {
            self.timelines
                .insert_with(key, || steps::drawn(&Timeline::new(trail), None, task.as_deref(), &[]));
        }
    }
}

fn sandbox(rows: &[Value]) -> Vec<ItemView> {
    let case = |rows: &[Value]| {
        let rows = &rows[rows.iter().position(|row| row["action"] == "case.start")?..];
        let (start, end) = (rows.first()?, rows.last().filter(|row| row["action"] == "case.end")?);
        let mut item = ItemView::new(
            text_field(end, "target"),
            text_field(start, "name"),
            text_field(end, "outcome"),
            text_field(end, "finding"),
        );
        item.link(
            format!("rows {}–{}", start["seq"], end["seq"]),
            text_field(end, "target"),
            as_lines(rows),
            None,
        );
        Some(item)
    };
    rows.split_inclusive(|row| row["action"] == "case.end").filter_map(case).collect()
}

fn assay(report: &Value, rows: &[Value], journal: &str) -> Vec<ItemView> {
    #[derive(Deserialize)]
    struct Entry {
        attempt: Attempt,
    }
    // A resumed check may have made an attempt again. The later one counts.
    let entries = journal.lines().filter_map(|line| serde_json::from_str::<Entry>(line).ok());
    let attempts: HashMap<String, Attempt> =
        entries.map(|entry| (entry.attempt.id.clone(), entry.attempt)).collect();
    let control = |control: &Value| {
        let failed =
            || each(&control["failed"]).filter_map(|failure| attempts.get(text_field(failure, "attempt")));
        let figures = (control["attempts"] != 0)
            .then(|| format!("{} of {} attempts failed.", control["failures"], control["attempts"]));
        let summary = failed()
            .find_map(Attempt::failure)
            .map(|finding| format!("{} {}", finding.summary, finding.cure));
        let finding: Vec<String> =
            [figures, summary, control["reason"].as_str().map(str::to_owned)].into_iter().flatten().collect();
        let mut item = ItemView::new(
            text_field(control, "id"),
            text_field(control, "title"),
            text_field(control, "verdict"),
            &finding.join(" "),
        );
        item.replay =
            each(&control["failed"]).find_map(|failure| failure["replay"].as_str()).map(str::to_owned);
        for (attempt, transcript) in
            failed().filter_map(|attempt| Some((attempt, attempt.transcript.as_ref()?))).take(MAX_RUNS_LINKED)
        {
            item.link(
                attempt.id.clone(),
                &attempt.id,
                transcript.trail.clone(),
                transcript.messages.first().cloned(),
            );
        }
        let is_its = |row: &&Value| {
            let attempt = attempts.get(text_field(row, "attempt"));
            attempt.is_some_and(|attempt| each(&control["tests"]).any(|test| test["name"] == attempt.test()))
        };
        let actions: Vec<&Value> = rows.iter().filter(is_its).collect();
        let label = match actions.len() {
            0 => "its verdict's row".to_owned(),
            all @ ..=MAX_ACTIONS_LINKED => format!("actions ({all})"),
            all => format!("actions (the first {MAX_ACTIONS_LINKED} of {all})"),
        };
        let end = rows.iter().filter(|row| row["action"] == "control.end" && row["target"] == control["id"]);
        item.link(
            label,
            text_field(control, "id"),
            as_lines(actions.into_iter().take(MAX_ACTIONS_LINKED).chain(end)),
            None,
        );
        item
    };
    each(&report["controls"]).map(control).collect()
}

fn air(report: &Value, runs: &str) -> Vec<ItemView> {
    let runs = runs.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let runs: HashMap<String, Value> = runs.map(|run| (text_field(&run, "head").to_owned(), run)).collect();
    let check = |check: &Value| {
        let word = each(&report["attestations"]).find(|word| word["id"] == check["id"]);
        let word = word
            .map(|word| format!("Attested by {}, and not tested. ", text_field(word, "by")))
            .unwrap_or_default();
        let cure = each(&report["advice"])
            .find(|advice| advice["id"] == check["id"])
            .map_or("", |advice| text_field(advice, "cure"));
        let finding = format!("{word}{} {cure}", text_field(check, "finding"));
        let mut item = ItemView::new(
            text_field(check, "id"),
            text_field(check, "name"),
            text_field(check, "verdict"),
            finding.trim_end(),
        );
        let heads = [&check["shown_by"]]
            .into_iter()
            .chain(each(&check["runs"]).filter(|head| **head != check["shown_by"]));
        for run in heads.filter_map(|head| runs.get(head.as_str()?)).take(MAX_RUNS_LINKED) {
            item.link(
                text_field(run, "scenario").to_owned(),
                text_field(run, "head"),
                as_lines(each(&run["rows"])),
                None,
            );
        }
        item
    };
    each(&report["checks"]).map(check).collect()
}
