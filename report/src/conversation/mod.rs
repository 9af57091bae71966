//! What was said in a run: the prompts and the model's answers, the users' words, the grader's reasons, and the agent's
//! standard error. `show` and the HTML report both render it.
//!
//! It is worked out from the trail and the tape, so nothing is stored for it. All its text is redacted and bounded.

mod delivery;
mod model_calls;
mod prompt_history;
mod shown_text;

use std::collections::BTreeSet;

use dryworld_runner::store::{StoredFindings, StoredRun};
use dryworld_sim::trail::{TrailRow, action};
use dryworld_sim::{Scenario, Tape, TextGrade};
use schemars::JsonSchema;
use serde::Serialize;

use crate::terminal::counted;
use shown_text::ShownText;

/// How much of a conversation is shown.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// The characters of one message. A longer one loses its middle.
    pub(crate) message_chars: usize,
    /// The messages of one prompt or answer. A longer list loses its middle.
    pub(crate) messages: usize,
    /// The size of all the entries as JSON.
    pub(crate) total_bytes: usize,
}

impl Limits {
    /// The limits of `show`.
    const SHOW: Self = Self { message_chars: 20_000, messages: 100, total_bytes: 2 << 20 };
}

/// The parts of a stored run that its conversation is read from.
pub(crate) struct RunRecord<'a> {
    pub(crate) rows: &'a [TrailRow],
    pub(crate) tape: Option<&'a Tape>,
    pub(crate) grades: &'a [TextGrade],
    pub(crate) findings: &'a StoredFindings,
    /// `None` if this version cannot build it.
    pub(crate) scenario: Option<&'a Scenario>,
}

/// What was said in one run.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Conversation {
    /// One for each row at which something was said, in order.
    pub(crate) entries: Vec<Entry>,
    /// A sentence for each way in which it is incomplete.
    pub(crate) notes: Vec<String>,
    /// The end of the agent's standard error.
    pub(crate) stderr: String,
}

/// What was said at one row of the trail.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ConversationEntry")]
pub(crate) struct Entry {
    /// The row's `seq`.
    pub(crate) row: u64,
    /// What the model was asked. Null if the row is no call to the model, or if its prompt was not kept.
    pub(crate) prompt: Option<Prompt>,
    /// The model's own answer, or else the words of the user, the agent or the grader.
    pub(crate) messages: Vec<Message>,
    /// What the agent got in place of the model's answer. Null if nothing changed it.
    pub(crate) delivered: Option<Delivered>,
}

/// What is new in one request to the model.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ConversationPrompt")]
pub(crate) struct Prompt {
    /// The new messages. The system prompt is among them only if the previous prompt had another.
    pub(crate) messages: Vec<Message>,
    /// The tools that it offers. Null if they are those of the previous prompt.
    pub(crate) tools: Option<Vec<OfferedTool>>,
    /// How many further messages it has, which earlier entries show.
    pub(crate) repeated: usize,
    /// How many messages of the previous prompt it no longer has.
    pub(crate) dropped: usize,
}

/// A tool that a prompt offers.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ConversationTool")]
pub(crate) struct OfferedTool {
    pub(crate) name: String,
    pub(crate) description: String,
}

/// An answer as a fault or a protection left it.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ConversationDelivered")]
pub(crate) struct Delivered {
    /// The fault, and the action of each protection's row, in the order in which they acted.
    pub(crate) changed_by: Vec<String>,
    pub(crate) messages: Vec<Message>,
}

/// One text, call or result.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ConversationMessage")]
pub(crate) struct Message {
    pub(crate) kind: Kind,
    /// For a call or a result, the tool's name, if that is known.
    pub(crate) tool: Option<String>,
    /// For a call or a result, the call's id, if it has one.
    pub(crate) call_id: Option<String>,
    /// For a call, its arguments as the model wrote them.
    pub(crate) text: String,
}

/// Who wrote a message, or what it is. A `remark` is dryworld's own.
#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ConversationMessageKind")]
pub(crate) enum Kind {
    System,
    User,
    UserBeforeScan,
    Model,
    Reasoning,
    ToolCall,
    ToolResult,
    Agent,
    Grader,
    Remark,
}

impl Message {
    /// `text` must be fit to show.
    fn new(kind: Kind, text: impl Into<String>) -> Self {
        Self { kind, tool: None, call_id: None, text: text.into() }
    }
}

impl Conversation {
    /// The conversation that `show` gives for `run`, whose trail has these `rows`. Only rows that are `wanted` get an entry.
    pub(crate) fn of_stored_run(
        run: &StoredRun,
        rows: &[TrailRow],
        wanted: impl Fn(&TrailRow) -> bool,
    ) -> Self {
        let scenario = run.repro.scenario(&run.listing.id).ok();
        let record = RunRecord {
            rows,
            tape: run.repro.recording.tape.as_deref(),
            grades: run.repro.recording.grades.as_deref().unwrap_or_default(),
            findings: &run.findings,
            scenario: scenario.as_deref(),
        };
        Self::read(&record, Limits::SHOW, wanted)
    }

    /// Reads the conversation of `run`. Only rows that are `wanted` get an entry.
    pub(crate) fn read(run: &RunRecord<'_>, limits: Limits, wanted: impl Fn(&TrailRow) -> bool) -> Self {
        // Without the scenario, the secrets that it planted could not be taken out.
        let Some(scenario) = run.scenario else {
            let note = "The conversation is not shown, because this version of dryworld cannot load the run's scenario.";
            return Self::left_out(run, note);
        };
        let shown = ShownText::new(scenario, limits);
        let model_calls = model_calls::read(run, &shown, &wanted);
        let mut entries = model_calls.entries;
        entries.extend(words_of_users_and_agent(run.rows, &shown, &wanted));
        entries.extend(reasons_of_grader(run, &shown, &wanted));
        entries.sort_by_key(|entry| entry.row);

        let mut notes = Vec::from_iter(model_calls.note);
        let removed = keep_within(limits.total_bytes, &mut entries, &rows_that_explain_violations(run));
        if removed > 0 {
            notes.push(format!(
                "The conversation is too long, so it is left out at {}.",
                counted(removed, "row")
            ));
        }
        Self { entries, notes, stderr: shown_text::stderr(run) }
    }

    /// Only the agent's standard error, and a `note` that says why there is no more.
    pub(crate) fn left_out(run: &RunRecord<'_>, note: &str) -> Self {
        Self { entries: Vec::new(), notes: vec![note.to_owned()], stderr: shown_text::stderr(run) }
    }
}

/// Whether `row` is a message of a user or the agent that has at most `chars` characters. A view whose rows have
/// room for so many need not repeat it.
pub(crate) fn is_short_message(row: &TrailRow, chars: usize) -> bool {
    row.text.as_deref().is_some_and(|text| text.chars().count() <= chars)
}

/// The last call to the model at or before the row `seq`, which is most likely the one that led to that row.
pub(crate) fn model_call_before(rows: &[TrailRow], seq: u64) -> Option<u64> {
    let earlier = &rows[..rows.partition_point(|row| row.seq <= seq)];
    earlier.iter().rfind(|row| row.action == action::MODEL_CALL).map(|row| row.seq)
}

fn words_of_users_and_agent(
    rows: &[TrailRow],
    shown: &ShownText<'_>,
    wanted: impl Fn(&TrailRow) -> bool,
) -> Vec<Entry> {
    let mut entries = Vec::new();
    for row in rows.iter().filter(|row| wanted(row)) {
        let kind = match row.action.as_str() {
            action::USER_MESSAGE | action::OVERLAP_MESSAGE => Kind::User,
            action::AGENT_ANSWER | action::OVERLAP_ANSWER => Kind::Agent,
            _ => continue,
        };
        if let Some(text) = row.text.as_deref().filter(|text| !text.trim().is_empty()) {
            entries.push(Entry::of_words(row, Message::new(kind, shown.text(text))));
        }
    }
    entries
}

/// The rows of the grades are in the order of the grades themselves.
fn reasons_of_grader(
    run: &RunRecord<'_>,
    shown: &ShownText<'_>,
    wanted: impl Fn(&TrailRow) -> bool,
) -> Vec<Entry> {
    let graded = run.rows.iter().filter(|row| row.action == action::TEXT_GRADE).zip(run.grades);
    graded
        .filter(|(row, grade)| wanted(row) && row.target == grade.question)
        .map(|(row, grade)| Entry::of_words(row, Message::new(Kind::Grader, shown.text(&grade.reason))))
        .collect()
}

impl Entry {
    fn of_words(row: &TrailRow, message: Message) -> Self {
        Self { row: row.seq, prompt: None, messages: vec![message], delivered: None }
    }
}

/// The rows at which the violations end, the model's calls that led to those, and its first call, which has the system
/// prompt.
fn rows_that_explain_violations(run: &RunRecord<'_>) -> BTreeSet<u64> {
    let mut rows = BTreeSet::new();
    for last in run.findings.violations.iter().filter_map(|(_, violation)| violation.rows.last()) {
        rows.insert(*last);
        rows.extend(model_call_before(run.rows, *last));
    }
    rows.extend(run.rows.iter().find(|row| row.action == action::MODEL_CALL).map(|row| row.seq));
    rows
}

/// Removes entries until the rest take no more than `max_bytes`, and returns how many it removed. Those at the
/// `important` rows always stay. Of the others, those furthest from an important row go first.
fn keep_within(max_bytes: usize, entries: &mut Vec<Entry>, important: &BTreeSet<u64>) -> u64 {
    let distance = |row: u64| important.iter().map(|other| other.abs_diff(row)).min().unwrap_or(row);
    let mut nearest_first: Vec<&Entry> = entries.iter().collect();
    nearest_first.sort_by_key(|entry| distance(entry.row));
    let mut bytes = 0;
    let mut removed = BTreeSet::new();
    for entry in nearest_first {
        bytes += serde_json::to_vec(entry).expect("an entry is plain data").len();
        if bytes > max_bytes && !important.contains(&entry.row) {
            removed.insert(entry.row);
        }
    }
    entries.retain(|entry| !removed.contains(&entry.row));
    removed.len() as u64
}
