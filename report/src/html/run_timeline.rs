//! The details of one stored run on the page: its rows, its violations, and its conversation.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use dryworld_input::read_text;
use dryworld_runner::store::VerifiedRun;
use dryworld_sim::{Repro, Scenario};
use serde::Serialize;

use super::steps::{MAX_TEXT_CHARS, Steps, truncated};
use super::timeline_set::PageTimeline;
use crate::Timeline;
use crate::conversation::{Conversation, Limits, RunRecord, is_short_message};
use crate::text::shell_quoted_path;

const MAX_STDERR_BYTES: usize = 4_000;
const CONVERSATION_LIMITS: Limits = Limits { message_chars: 6_000, messages: 30, total_bytes: 256 << 10 };
const NO_ROOM: &str =
    "The conversation was left out to keep this page small. The command \"dryworld show\" prints it.";
const MAX_REPRO_BYTES: u64 = 16 << 20;

/// Everything that the page's view of one run draws.
#[derive(Serialize)]
pub(super) struct RunTimeline<'a> {
    #[serde(flatten)]
    steps: Steps,
    violations: Vec<ViolationView<'a>>,
    #[serde(rename = "doubt")]
    not_judged_reason: Option<String>,
    head: &'a str,
    clean: Option<CleanRun>,
    #[serde(skip)]
    record: RunRecord<'a>,
}

/// One violation in a run.
#[derive(Serialize)]
struct ViolationView<'a> {
    /// The invariant.
    name: &'a str,
    summary: String,
    rows: &'a [u64],
    mark: &'a str,
    cure: &'a str,
    /// The path of its repro file, quoted for a shell, if one was saved.
    repro: Option<&'a str>,
}

/// A run of the same sweep that passed with no fault, to show beside one that did not pass.
#[derive(Serialize)]
pub(super) struct CleanRun {
    /// Its position among the listed runs.
    #[serde(rename = "run")]
    pub(super) position: usize,
    /// The first row at which the two runs differ.
    #[serde(rename = "parts_at")]
    pub(super) first_difference: Option<usize>,
}

/// A stored run whose rows have been read and checked against its head.
pub(super) struct LoadedRun<'a> {
    pub(super) head: &'a str,
    /// `None` if this version cannot build it.
    pub(super) scenario: Option<&'a Scenario>,
    pub(super) verified: VerifiedRun,
    pub(super) timeline: Timeline,
}

impl<'a> RunTimeline<'a> {
    pub(super) fn new(run: &'a LoadedRun<'_>, clean: Option<CleanRun>, repro_files: &'a ReproFiles) -> Self {
        let findings = &run.verified.findings;
        let violations = findings.violations.iter().map(|(invariant, violation)| ViolationView {
            name: invariant,
            summary: truncated(&violation.summary, MAX_TEXT_CHARS),
            rows: &violation.rows,
            mark: &violation.mark,
            cure: &violation.cure,
            repro: repro_files.quoted_path(run.head, invariant),
        });
        Self {
            steps: Steps::of(
                &run.timeline,
                run.scenario,
                run.scenario.map(Scenario::task),
                &findings.violations,
            ),
            violations: violations.collect(),
            not_judged_reason: findings
                .not_judged_reason
                .as_deref()
                .map(|reason| truncated(reason, MAX_TEXT_CHARS)),
            head: run.head,
            clean,
            record: RunRecord {
                rows: run.timeline.rows(),
                tape: run.verified.tape.as_deref(),
                grades: &run.verified.grades,
                findings,
                scenario: run.scenario,
            },
        }
    }
}

impl PageTimeline for RunTimeline<'_> {
    fn conversation(&self, has_room: bool) -> Option<Conversation> {
        let mut conversation = if has_room {
            Conversation::read(&self.record, CONVERSATION_LIMITS, |row| {
                self.steps.has_row(row.seq) && !is_short_message(row, MAX_TEXT_CHARS)
            })
        } else {
            Conversation::left_out(&self.record, NO_ROOM)
        };
        let stderr = &mut conversation.stderr;
        stderr.replace_range(..stderr.ceil_char_boundary(stderr.len().saturating_sub(MAX_STDERR_BYTES)), "");
        Some(conversation)
    }
}

/// An index of the repro files that are saved beside a store.
pub(super) struct ReproFiles {
    /// Each path, quoted for a shell, by the head that its run reaches and the invariant that it is about.
    paths: HashMap<(String, String), String>,
}

impl ReproFiles {
    /// Files that cannot be read as repro files are skipped.
    pub(super) fn read(store_folder: &Path) -> Self {
        let entries = fs::read_dir(store_folder.join("failures")).into_iter().flatten().flatten();
        let files: BTreeSet<PathBuf> =
            entries.map(|entry| entry.path()).filter(|path| path.is_file()).collect();
        let mut paths = HashMap::new();
        for path in files {
            if let Ok(text) = read_text(&path, MAX_REPRO_BYTES)
                && let Ok(repro) = Repro::parse("", &text)
                && let Some(invariant) = repro.invariant
            {
                paths.insert((repro.head.as_str().to_owned(), invariant), shell_quoted_path(&path));
            }
        }
        Self { paths }
    }

    fn quoted_path(&self, head: &str, invariant: &str) -> Option<&str> {
        self.paths.get(&(head.to_owned(), invariant.to_owned())).map(String::as_str)
    }
}
