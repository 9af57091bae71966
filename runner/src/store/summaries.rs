//! Keeps what each command concluded. The runs alone do not tell which failures a search told apart, whether a replay
//! proved a fix, or how a comparison ended.
//!
//! A summary adds to the runs and never replaces them. Where there is none, a report counts the runs itself.

use dryworld_audit::{redact_strings, redacted};
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::{COMMAND_START, Store, StoreError, to_json};
use crate::results::{ComparisonSummary, ReplaySummary, ScenarioSummary};

/// It is created when the first summary is stored. `started` and `agent` are those of the command's sweeps.
pub(super) const TABLE: &str = "CREATE TABLE IF NOT EXISTS summaries (id INTEGER PRIMARY KEY, started TEXT NOT NULL, \
    agent TEXT NOT NULL, summary TEXT NOT NULL) STRICT";

/// One thing that a command says of itself.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Summary {
    /// The command as it was typed, without secrets.
    CommandLine(String),
    Scenario(Box<ScenarioSummary>),
    Replay(ReplaySummary),
    Comparison(ComparisonSummary),
}

/// A row of the `summaries` table.
pub(crate) struct StoredSummary {
    /// When its command started.
    pub(crate) started: String,
    /// The agent's name in the store. Empty if the summary is about the whole command.
    pub(crate) agent: String,
    pub(crate) summary: Summary,
}

impl Store {
    /// Records how this command was typed. `line` must hold no secret.
    pub fn add_command_line(&mut self, line: &str) {
        self.add_summary("", &Summary::CommandLine(line.to_owned()));
    }

    /// Records the result of the comparison that this command made.
    pub fn add_comparison(&mut self, comparison: ComparisonSummary) {
        self.add_summary("", &Summary::Comparison(comparison));
    }

    /// Stores `summary` if it can. A store that cannot be written is reported where the runs and the exit code are stored.
    pub(crate) fn add_summary(&mut self, agent: &str, summary: &Summary) {
        let mut document = serde_json::to_value(summary).expect("a summary is plain data");
        redact_strings(&mut document);
        let _ = self.write(|transaction| {
            transaction.execute_batch(TABLE)?;
            let row = params![*COMMAND_START, redacted(agent), to_json(&document)];
            transaction.execute("INSERT INTO summaries VALUES (NULL, ?, ?, ?)", row)
        });
    }

    /// All the summaries that this release can read, oldest first.
    pub(crate) fn summaries(&self) -> Result<Vec<StoredSummary>, StoreError> {
        if !self.has_table("summaries") {
            return Ok(Vec::new());
        }
        let read = |row: &Row<'_>| <(String, String, String)>::try_from(row);
        let rows = self.query_all("SELECT started, agent, summary FROM summaries ORDER BY id", [], read)?;
        let parse = |(started, agent, json): (String, String, String)| {
            Some(StoredSummary { started, agent, summary: serde_json::from_str(&json).ok()? })
        };
        Ok(rows.into_iter().filter_map(parse).collect())
    }
}
