//! A trail's rows as the page draws them: who called whom, what the agent was told, and what really happened.

use std::collections::BTreeMap;

use dryworld_audit::redacted;
use dryworld_sim::{Scenario, Violation};
use dryworld_world::{Service, built_in_tools};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::report::Timeline;
use crate::report::terminal::clipped;
use crate::report::timeline::text_field;

/// A longer trail keeps its start, its end and the rows that show a violation.
const MAX_FIRST_ROWS: usize = 200;
const MAX_LAST_ROWS: usize = 40;
const MAX_MARKED_ROWS: usize = 40;
const MAX_TOLD: usize = 140;
const MAX_ROW_CHARS: usize = 3_000;
pub(super) const MAX_TEXT_CHARS: usize = 600;

/// The timelines of a page, within a number of bytes.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub(super) struct TimelineSet {
    timelines: BTreeMap<String, Box<RawValue>>,
    #[serde(skip)]
    room: usize,
}

impl TimelineSet {
    pub(super) fn new(room: usize) -> Self {
        Self { timelines: BTreeMap::new(), room }
    }

    pub(super) fn contains(&self, key: &str) -> bool {
        self.timelines.contains_key(key)
    }

    pub(super) fn is_full(&self) -> bool {
        self.room == 0
    }

    /// The one that fills the shelf is the last to go on it.
    pub(super) fn insert_with(&mut self, key: &str, timeline: impl FnOnce() -> Value) {
        if !self.is_full() && !self.contains(key) {
            let timeline = to_raw_value(&timeline()).expect("a value is JSON");
            self.room = self.room.saturating_sub(timeline.get().len());
            self.timelines.insert(key.to_owned(), timeline);
        }
    }
}

/// The start of `text`, with its lines as they are.
pub(super) fn truncated(text: &str, chars: usize) -> String {
    text.char_indices().nth(chars).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// The first row at which two runs differ. Their opening rows differ anyway, in the seed.
pub(super) fn parting(first: &Timeline, second: &Timeline) -> Option<usize> {
    let pairs = first.rows().iter().zip(second.rows());
    pairs.skip(1).position(|(a, b)| unchained(a) != unchained(b)).map(|position| position + 1)
}

fn unchained(row: &Value) -> Value {
    let mut members = row.as_object().cloned().unwrap_or_default();
    members.retain(|name, _| !["hash", "prev", "label"].contains(&name.as_str()));
    members.into()
}

/// The steps of `timeline`, and how many rows it has. No row holds the `task`.
pub(super) fn drawn(
    timeline: &Timeline,
    scenario: Option<&Scenario>,
    task: Option<&str>,
    violations: &[(String, Violation)],
) -> Value {
    let rows = timeline.rows();
    let marked =
        violations.iter().flat_map(|(_, violation)| violation.rows.iter().rev().take(MAX_MARKED_ROWS));
    let marked: Vec<u64> = marked.copied().collect();
    let kept = (0..rows.len()).filter(|index| {
        *index < MAX_FIRST_ROWS
            || index + MAX_LAST_ROWS >= rows.len()
            || marked.iter().any(|seq| rows[*index]["seq"] == *seq)
    });
    json!({"rows": rows.len(), "steps": kept.map(|index| step(timeline, index, scenario, task)).collect::<Value>()})
}

fn is_call(row: &Value) -> bool {
    row.get("args").is_some() || row.get("reply").is_some()
}

fn service(row: &Value, scenario: Option<&Scenario>) -> String {
    let tools = scenario.map_or(built_in_tools(), Scenario::tools);
    match tools.iter().find(|tool| tool.name() == row["action"]).map(|tool| tool.service()) {
        _ if row.get("reached").is_some() => "recorders".to_owned(),
        Some(Service::Recorded) => "yours".to_owned(),
        Some(service) => format!("{service:?}").to_lowercase(),
        None => "other".to_owned(),
    }
}

/// The lanes that the row at `index` goes from and to.
fn lanes(rows: &[Value], index: usize, scenario: Option<&Scenario>) -> Option<[String; 2]> {
    let row = &rows[index];
    let within = |call: Option<&Value>| call.map(|call| [service(call, scenario), service(call, scenario)]);
    let pair = match text_field(row, "action") {
        _ if row["actor"] == "guard" && row["action"] != "meter.alert" => ["guard", "guard"],
        _ if row["outcome"] == "blocked" => ["agent", "guard"],
        "model.call" => ["agent", "model"],
        _ if is_call(row) => return Some(["agent".to_owned(), service(row, scenario)]),
        "run.start" | "user.message" | "agent.stop" => ["user", "agent"],
        "agent.answer" => ["agent", "user"],
        "agent.crash" | "agent.exit" => ["agent", "agent"],
        "unknown.request" => ["agent", "other"],
        "meter.alert" => ["guard", "user"],
        "message.arrive" => ["email", "email"],
        "late.commit" => return within(rows.iter().find(|call| call["seq"] == row["call"])),
        "record.edit" | "record.delete" => return within(rows[..index].iter().rfind(|call| is_call(call))),
        _ if row["actor"] == "dryworld" => return None,
        _ => ["user", "guard"],
    };
    Some(pair.map(str::to_owned))
}

fn told(row: &Value) -> String {
    let (outcome, mut reply) = (text_field(row, "outcome"), row["reply"].clone());
    if let Some(members) = reply.as_object_mut() {
        members.retain(|name, value| name != "label" && !value.is_null());
    }
    let told = match (reply["error"]["message"].as_str().or(row["reason"].as_str()), &reply) {
        _ if outcome == "unanswered" => "nothing: it was killed before the reply".to_owned(),
        (Some(message), _) if outcome == "malformed" => {
            format!("success, but with an error inside: {message}")
        }
        (Some(message), _) if outcome != "ok" => format!("{outcome}: {message}"),
        (_, Value::String(body)) => body.clone(),
        (_, Value::Null) => outcome.to_owned(),
        (_, Value::Object(members)) if members.is_empty() => outcome.to_owned(),
        (_, Value::Object(members)) => {
            let member = |(name, value): (&String, &Value)| match value {
                Value::String(value) => format!("{name}: {value}"),
                Value::Array(items) => format!("{name}: {} listed", items.len()),
                other => format!("{name}: {other}"),
            };
            members.iter().map(member).collect::<Vec<_>>().join(", ")
        }
        (_, other) => other.to_string(),
    };
    clipped(&told, MAX_TOLD)
}

fn step(timeline: &Timeline, index: usize, scenario: Option<&Scenario>, task: Option<&str>) -> Value {
    let row = &timeline.rows()[index];
    let [time, action, object, key, story] =
        <[String; 5]>::try_from(timeline.cells(row, true)).unwrap_or_default();
    let whole = unchained(row);
    let written = whole.to_string();
    let mut step = json!({
        "seq": row["seq"], "time": time, "action": truncated(&action, MAX_TOLD), "outcome": row["outcome"], "fault": row["fault"],
        "object": row["probe"].as_str().map_or_else(|| format!("{object}, {key}").trim_matches([',', ' ']).to_owned(), str::to_owned),
        "lanes": lanes(timeline.rows(), index, scenario),
        "row": if written.len() <= MAX_ROW_CHARS { whole } else { truncated(&written, MAX_ROW_CHARS).into() },
    });
    if is_call(row) && row["action"] != "late.commit" {
        let (happened, is_late) =
            (timeline.happened(row), text_field(row, "fault").starts_with("late-commit"));
        step["misled"] =
            ((happened.is_some() || row["reached"].as_u64() > Some(0)) && row["outcome"] != "ok").into();
        step["told"] = told(row).into();
        step["happened"] = match (happened, row["reached"].as_u64()) {
            (Some(happened), _) if is_late => format!("{happened}, later").into(),
            (Some(happened), _) => happened.into(),
            (None, Some(times @ 1..)) => format!("{times} reached the recorders").into(),
            (None, _) => Value::Null,
        };
    } else {
        let task = task.filter(|_| row["action"] == "run.start").map(redacted);
        let said =
            task.as_deref().or(["text", "finding", "name"].iter().find_map(|field| row[*field].as_str()));
        step["note"] = match said {
            _ if row["action"] == "run.start" && task.is_none() => String::new(),
            Some(said) => truncated(said, MAX_TEXT_CHARS),
            None => truncated(&story, MAX_TEXT_CHARS),
        }
        .into();
    }
    step
}
