//! The guard's own audit log, and whether it holds what the checklist saw happen.

use std::collections::BTreeMap;

use dryworld_audit::{END_ACTION, LIVE_LABEL, TrailDefect, verify};
use dryworld_world::LABEL;
use serde_json::Value;

use crate::counted;

const MIN_REASON_WORDS: usize = 2;

/// A row that the guard's log must have, because the checklist saw the event happen.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ExpectedRow {
    /// The actor is given where it is the plan's agent.
    Call {
        tool: String,
        actor: Option<String>,
        blocked: bool,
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
    /// What has been found wrong with it so far.
    flaws: Vec<String>,
}

impl GuardLog {
    pub(super) fn expect(&mut self, expected_row: ExpectedRow) {
        *self.expected.entry(expected_row).or_default() += 1;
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
                ExpectedRow::Call { tool, actor, blocked } => {
                    let is_its = |row: &&Value| {
                        (row["action"] == *tool || row["target"] == *tool)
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
                        ("blocked call", "actor and reason")
                    } else {
                        ("allowed call", "actor")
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
        self.case_start = self.rows.len();
    }

    pub(super) fn count(&self, wanted: impl Fn(&Value) -> bool) -> usize {
        self.case_rows().iter().filter(|row| wanted(row)).count()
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
        broken.into_iter().chain(leaked).chain(unlabelled).chain(self.flaws.iter().cloned()).collect()
    }
}
