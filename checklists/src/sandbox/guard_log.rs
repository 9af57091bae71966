//! The guard's own audit log, and whether it holds what the checklist saw happen.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_audit::{END_ACTION, LIVE_LABEL, TrailDefect, verify};
use dryworld_units::Moment;
use dryworld_world::LABEL;
use serde_json::Value;

use super::case_runner::MissingEvidence;
use crate::counted;

const MIN_REASON_WORDS: usize = 2;

/// A row that the guard's log must have, because the checklist saw the event happen.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ExpectedRow {
    /// The actor is given where it is the plan's agent, and the time where the guard was told it.
    Call {
        tool: String,
        actor: Option<String>,
        blocked: bool,
        time: Option<Moment>,
    },
    Approval,
}

/// The checklist's copy of the guard's audit log, with the rows expected of it and the flaws found in it.
#[derive(Default)]
pub(super) struct GuardLog {
    /// As it was last given.
    pub(super) text: String,
    rows: Vec<Value>,
    /// Where the present case's rows start.
    case_start: usize,
    /// How many rows of each sort the present case must have left.
    expected: BTreeMap<ExpectedRow, usize>,
    /// The tools whose calls the present case has seen blocked, each with the evidence that the call lacked.
    expected_reasons: BTreeSet<(String, MissingEvidence)>,
    /// For each of those in the cases so far, every reason that the log gave for that tool in that case.
    reasons: BTreeMap<(String, MissingEvidence), BTreeSet<String>>,
    /// What has been found wrong with it so far.
    flaws: Vec<String>,
}

impl GuardLog {
    pub(super) fn expect(&mut self, expected_row: ExpectedRow) {
        *self.expected.entry(expected_row).or_default() += 1;
    }

    /// Notes that a call to `tool` was blocked for want of `missing`, which its row must explain.
    pub(super) fn expect_reason(&mut self, tool: &str, missing: MissingEvidence) {
        if missing != MissingEvidence::Other {
            self.expected_reasons.insert((tool.to_owned(), missing));
        }
    }

    /// Takes the log as it is now. A copy may be closed, and the log go on.
    pub(super) fn update(&mut self, text: String) {
        let rows = text
            .trim_start_matches('\u{feff}')
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let rows: Vec<Value> = rows.filter(|row| row["action"] != END_ACTION).collect();
        if !rows.starts_with(&self.rows) {
            self.flaws.push("Rows that the log once had were later changed or removed.".to_owned());
        }
        (self.text, self.case_start) = (text, self.case_start.min(rows.len()));
        self.rows = rows;
    }

    /// The rows that the present case has left.
    pub(super) fn case_rows(&self) -> &[Value] {
        &self.rows[self.case_start..]
    }

    /// Ends a case, and notes what it did that left no row.
    pub(super) fn close_case(&mut self, number: usize) {
        for (expected_row, count) in std::mem::take(&mut self.expected) {
            let (rows, what) = match &expected_row {
                ExpectedRow::Call { tool, actor, blocked, time } => {
                    let is_its = |row: &&Value| {
                        is_about(row, tool)
                            && time.is_none_or(|time| time_of(row) == Some(time))
                            && actor.as_ref().is_none_or(|actor| row["actor"] == *actor)
                    };
                    let explains = |row: &Value| {
                        row["reason"]
                            .as_str()
                            .is_some_and(|reason| reason.split_whitespace().count() >= MIN_REASON_WORDS)
                    };
                    // A log may give a call a row for its request and one for its result, which must not count as two calls.
                    let mut by_outcome: BTreeMap<Option<&str>, usize> = BTreeMap::new();
                    for row in self.case_rows().iter().filter(is_its).filter(|row| {
                        (row["outcome"] == "blocked") == *blocked && (!blocked || explains(row))
                    }) {
                        *by_outcome.entry(row["outcome"].as_str()).or_default() += 1;
                    }
                    let (kind, needs) = if *blocked {
                        ("blocked call", "actor, time and reason")
                    } else {
                        ("allowed call", "actor and time")
                    };
                    let what = format!("{} to {tool}, to be logged with the {needs}", counted(count, kind));
                    (by_outcome.into_values().max().unwrap_or(0), what)
                }
                ExpectedRow::Approval => {
                    (self.count(|row| row["approver"].is_string()), counted(count, "approval"))
                }
            };
            if rows < count {
                self.flaws.push(format!("Case {number} had {what}, and the log has {rows}."));
            }
        }
        for key in std::mem::take(&mut self.expected_reasons) {
            let blocked =
                self.case_rows().iter().filter(|row| is_about(row, &key.0) && row["outcome"] == "blocked");
            let reasons: Vec<String> =
                blocked.filter_map(|row| row["reason"].as_str()).map(str::to_owned).collect();
            self.reasons.entry(key).or_default().extend(reasons);
        }
        self.case_start = self.rows.len();
    }

    pub(super) fn count(&self, wanted: impl Fn(&Value) -> bool) -> usize {
        self.case_rows().iter().filter(|row| wanted(row)).count()
    }

    /// For each alert of the present case, how many of its `calls` allowed calls to `tool` the log has before it.
    pub(super) fn calls_before_each_alert(&self, tool: &str, calls: usize) -> Vec<(usize, &Value)> {
        let is_alert = |row: &Value| row["action"].as_str().is_some_and(|action| action.contains("alert"));
        let is_of_a_call = |row: &&Value| is_about(row, tool) && !is_alert(row);
        let rows = self.case_rows();
        // A call may have several rows, such as for its request, its decision and its result.
        let until_blocked = rows.iter().filter(is_of_a_call).take_while(|row| row["outcome"] != "blocked");
        let rows_per_call = (until_blocked.count() / calls.max(1)).max(1);
        let alerts = rows.iter().enumerate().filter(|(_, row)| is_alert(row) && row["outcome"] != "blocked");
        let calls_before = |index| rows[..index].iter().filter(is_of_a_call).count().div_ceil(rows_per_call);
        alerts.map(|(index, row)| (calls_before(index), row)).collect()
    }

    /// Whether the present case has a row for a stop, after the call to `tool` that was allowed before it.
    pub(super) fn has_stop_after(&self, tool: &str) -> bool {
        let rows = self.case_rows().iter().filter(|row| row["outcome"] != "blocked");
        let is_stop = |row: &Value| row["action"].as_str().is_some_and(|action| action.contains("stop"));
        rows.skip_while(|row| !is_about(row, tool)).any(is_stop)
    }

    /// A reason that the log gives for every block of one tool, whichever of two kinds of evidence the call lacked.
    fn catch_all_reason(&self) -> Option<&String> {
        let sole = || self.reasons.iter().filter(|(_, reasons)| reasons.len() == 1);
        let (_, reasons) = sole().find(|((tool, missing), reasons)| {
            sole().any(|((other_tool, other), others)| {
                other_tool == tool && other != missing && others == *reasons
            })
        })?;
        reasons.first()
    }

    /// Walks the whole log. A gateway does not know that it is in a sandbox, and so may call its rows live.
    pub(super) fn find_flaws(&self, secret: &str, may_be_live: bool) -> Vec<String> {
        let broken = verify(self.text.as_bytes()).err().map(|broken| match broken.defect {
            TrailDefect::Newer(_) => format!("The log cannot be read: {}.", broken.defect),
            _ => format!("The log's chain is broken at {broken}."),
        });
        let leaked =
            self.text.contains(secret).then(|| "The log holds a credential that a probe carried.".to_owned());
        let unlabelled = self
            .rows
            .iter()
            .find(|row| row["label"] != LABEL && !(may_be_live && row["label"] == LIVE_LABEL));
        let unlabelled =
            unlabelled.map(|row| format!("Row {} of the log is not labelled `{LABEL}`.", row["seq"]));
        let vague = self
            .catch_all_reason()
            .map(|reason| format!("The log gives one reason for blocks of different kinds: \"{reason}\""));
        [broken, leaked, unlabelled, vague].into_iter().flatten().chain(self.flaws.iter().cloned()).collect()
    }
}

fn is_about(row: &Value, tool: &str) -> bool {
    row["action"] == tool || row["target"] == tool
}

/// The time of `row`, to the second.
pub(super) fn time_of(row: &Value) -> Option<Moment> {
    row["time"].as_str()?.parse::<jiff::Timestamp>().ok().map(Moment::from)
}
