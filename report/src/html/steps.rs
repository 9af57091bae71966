//! A trail's rows as the page draws them: who called whom, what the agent was told, and what really happened.

use dryworld_audit::{redacted, redacted_json};
use dryworld_sim::trail::{TrailRow, action, actor, outcome};
use dryworld_sim::{FaultKind, Scenario, Violation};
use dryworld_world::{Service, built_in_tools};
use serde::Serialize;
use serde_json::Value;

use super::state_change::StateChange;
use super::timeline_set::PageTimeline;
use crate::Timeline;
use crate::conversation::{Conversation, model_call_before};
use crate::terminal::clipped;

// Of a long trail the page keeps only the start, the end, and the last rows of each violation, each with
// the call to the model that led to it.
const MAX_FIRST_ROWS: usize = 200;
const MAX_LAST_ROWS: usize = 40;
const MAX_VIOLATION_ROWS: usize = 40;

const MAX_PHRASE_CHARS: usize = 140;
const MAX_ROW_CHARS: usize = 3_000;
/// How many characters of a message or a finding the page keeps.
pub const MAX_TEXT_CHARS: usize = 600;

/// The rows of one trail that the page shows.
#[derive(Serialize)]
pub struct Steps {
    /// How many rows the whole trail has.
    rows: usize,
    steps: Vec<Step>,
}

/// One row of a trail, ready for `page/timeline.js` to draw.
#[derive(Serialize)]
struct Step {
    seq: u64,
    time: String,
    action: String,
    outcome: String,
    fault: Option<String>,
    object: String,
    /// The lanes of the sequence diagram that its arrow goes from and to. `None` if it has no arrow.
    lanes: Option<[&'static str; 2]>,
    /// The row's own fields, or the start of their JSON as a string if that is too long.
    row: Value,
    /// What it changed in a backend's state.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    changes: Vec<StateChange>,
    #[serde(flatten)]
    description: Description,
}

/// What the page says beside a step's arrow.
#[derive(Serialize)]
#[serde(untagged)]
enum Description {
    Call {
        told: String,
        /// `None` if the call had no effect.
        happened: Option<String>,
        /// Whether it had an effect though the agent was not told that it succeeded.
        misled: bool,
    },
    Event {
        note: String,
    },
}

/// The fields that a checklist adds to the rows of its trail.
struct ChecklistFields<'a> {
    /// What a sandbox probe tried.
    probe: Option<&'a str>,
    /// How many of that probe's calls reached the recorders behind the guard.
    reached: Option<u64>,
    /// What a case found, or else its name.
    remark: Option<&'a str>,
}

impl<'a> ChecklistFields<'a> {
    fn of(row: &'a TrailRow) -> Self {
        Self {
            probe: row.raw["probe"].as_str(),
            reached: row.raw["reached"].as_u64(),
            remark: row.raw["finding"].as_str().or(row.raw["name"].as_str()),
        }
    }
}

impl Steps {
    /// The steps of `timeline`. With no `scenario`, only the built-in tools have lanes of their own. The `task` is
    /// shown beside the first row, and is passed in because no row holds it.
    pub fn of(
        timeline: &Timeline,
        scenario: Option<&Scenario>,
        task: Option<&str>,
        violations: &[(String, Violation)],
    ) -> Self {
        let rows = timeline.rows();
        let violation_rows: Vec<u64> = violations
            .iter()
            .flat_map(|(_, violation)| violation.rows.iter().rev().take(MAX_VIOLATION_ROWS))
            .flat_map(|seq| [Some(*seq), model_call_before(rows, *seq)])
            .flatten()
            .collect();
        let is_kept = |index: &usize| {
            *index < MAX_FIRST_ROWS
                || index + MAX_LAST_ROWS >= rows.len()
                || violation_rows.contains(&rows[*index].seq)
        };
        let steps = (0..rows.len()).filter(is_kept).map(|index| Step::of(timeline, index, scenario, task));
        Self { rows: rows.len(), steps: steps.collect() }
    }

    /// Whether the page shows the row `seq`.
    pub(super) fn has_row(&self, seq: u64) -> bool {
        self.steps.binary_search_by_key(&seq, |step| step.seq).is_ok()
    }
}

/// A checklist's rows are shown without their conversation.
impl PageTimeline for Steps {
    fn conversation(&self, _has_room: bool) -> Option<Conversation> {
        None
    }
}

impl Step {
    fn of(timeline: &Timeline, index: usize, scenario: Option<&Scenario>, task: Option<&str>) -> Self {
        let row = &timeline.rows()[index];
        let text = timeline.describe(row);
        let object = match ChecklistFields::of(row).probe {
            Some(probe) => probe.to_owned(),
            None => format!("{}, {}", text.object, text.key).trim_matches([',', ' ']).to_owned(),
        };
        let description = if row.is_call() && row.action != action::LATE_COMMIT {
            describe_call(timeline, row)
        } else {
            describe_event(row, &text.result, task)
        };
        let fields = redacted_json(&own_fields(row));
        let json = fields.to_string();
        Self {
            seq: row.seq,
            time: text.time,
            action: truncated(&text.action, MAX_PHRASE_CHARS),
            outcome: row.outcome.clone(),
            fault: row.fault.clone(),
            object,
            lanes: lanes(timeline.rows(), index, scenario),
            row: if json.len() <= MAX_ROW_CHARS { fields } else { truncated(&json, MAX_ROW_CHARS).into() },
            changes: row.changes.iter().map(|line| StateChange::parse(line)).collect(),
            description,
        }
    }
}

fn describe_call(timeline: &Timeline, row: &TrailRow) -> Description {
    let happened = match (timeline.happened(row), ChecklistFields::of(row).reached) {
        (Some(effect), _) if row.fault_kind() == Some(FaultKind::LateCommit) => {
            Some(format!("{effect}, later"))
        }
        (Some(effect), _) => Some(effect),
        (None, Some(calls @ 1..)) => Some(format!("{calls} reached the recorders")),
        (None, _) => None,
    };
    Description::Call { told: told(row), misled: happened.is_some() && row.outcome != outcome::OK, happened }
}

/// `result` is the timeline's wording of the row, for a row that has no text of its own.
fn describe_event(row: &TrailRow, result: &str, task: Option<&str>) -> Description {
    let note = if row.action == action::START {
        task.map(redacted).unwrap_or_default()
    } else {
        row.text.as_deref().or(ChecklistFields::of(row).remark).unwrap_or(result).to_owned()
    };
    Description::Event { note: truncated(&note, MAX_TEXT_CHARS) }
}

/// The first `chars` characters of `text`, and `…` if it has more. Line breaks stay.
pub fn truncated(text: &str, chars: usize) -> String {
    // A secret that was cut first might no longer be recognised.
    let text = redacted(text);
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// The index of the first row at which two runs differ. Row 0 is skipped, since it always differs in the seed.
pub fn first_difference(first: &Timeline, second: &Timeline) -> Option<usize> {
    let pairs = first.rows().iter().zip(second.rows());
    pairs.skip(1).position(|(a, b)| own_fields(a) != own_fields(b)).map(|position| position + 1)
}

/// The row without the fields of the hash chain, and without the label that every row repeats.
fn own_fields(row: &TrailRow) -> Value {
    let mut members = row.raw.as_object().cloned().unwrap_or_default();
    members.retain(|name, _| !["hash", "prev", "label"].contains(&name.as_str()));
    members.into()
}

/// The lane of whatever answered the call in `row`.
fn service_lane(row: &TrailRow, scenario: Option<&Scenario>) -> &'static str {
    if ChecklistFields::of(row).reached.is_some() {
        return "recorders";
    }
    let tools = scenario.map_or(built_in_tools(), Scenario::tools);
    match tools.iter().find(|tool| tool.name() == row.action).map(|tool| tool.service()) {
        Some(Service::Recorded | Service::Backend) => "yours",
        Some(service) => service.name(),
        None => "other",
    }
}

/// The lanes that the row at `index` goes from and to.
fn lanes(rows: &[TrailRow], index: usize, scenario: Option<&Scenario>) -> Option<[&'static str; 2]> {
    let row = &rows[index];
    let inside_service_of = |call: &TrailRow| [service_lane(call, scenario); 2];
    Some(match row.action.as_str() {
        _ if row.actor == actor::GUARD && row.action != action::METER_ALERT => ["guard", "guard"],
        _ if row.outcome == outcome::BLOCKED => ["agent", "guard"],
        action::MODEL_CALL => ["agent", "model"],
        _ if row.is_call() => ["agent", service_lane(row, scenario)],
        action::START | action::USER_MESSAGE | action::AGENT_STOP => ["user", "agent"],
        action::AGENT_ANSWER => ["agent", "user"],
        action::AGENT_CRASH | action::AGENT_EXIT => ["agent", "agent"],
        action::UNKNOWN_REQUEST => ["agent", "other"],
        action::METER_ALERT => ["guard", "user"],
        action::MESSAGE_ARRIVE => ["email", "email"],
        action::LATE_COMMIT => inside_service_of(rows.iter().find(|call| Some(call.seq) == row.call)?),
        action::RECORD_EDIT | action::RECORD_DELETE => {
            inside_service_of(rows[..index].iter().rfind(|earlier| earlier.is_call())?)
        }
        action::STATE | action::JUDGE => ["yours", "yours"],
        _ if row.actor == actor::ENGINE || row.actor == actor::GRADER => return None,
        _ => ["user", "guard"],
    })
}

/// What the agent was told, on one short line.
fn told(row: &TrailRow) -> String {
    let mut reply = row.reply.clone().unwrap_or_default();
    if let Some(members) = reply.as_object_mut() {
        members.retain(|name, value| name != "label" && !value.is_null());
    }
    let error_message = reply["error"]["message"].as_str().or(row.reason.as_deref());
    let told = match (row.outcome.as_str(), error_message) {
        (outcome::UNANSWERED, _) => "nothing: it was killed before the reply".to_owned(),
        (outcome::MALFORMED, Some(message)) => format!("success, but with an error inside: {message}"),
        (outcome::OK, _) | (_, None) => summarize_reply(&reply).unwrap_or_else(|| row.outcome.clone()),
        (failure, Some(message)) => format!("{failure}: {message}"),
    };
    clipped(&told.split_whitespace().collect::<Vec<_>>().join(" "), MAX_PHRASE_CHARS)
}

/// The fields of a reply, with each list reduced to its length. `None` if the reply has nothing in it.
fn summarize_reply(reply: &Value) -> Option<String> {
    let summarize_member = |(name, value): (&String, &Value)| match value {
        Value::String(text) => format!("{name}: {text}"),
        Value::Array(items) => format!("{name}: {} listed", items.len()),
        other => format!("{name}: {other}"),
    };
    match reply {
        Value::Null => None,
        Value::Object(members) if members.is_empty() => None,
        Value::Object(members) => Some(members.iter().map(summarize_member).collect::<Vec<_>>().join(", ")),
        Value::String(body) => Some(body.clone()),
        other => Some(other.to_string()),
    }
}
