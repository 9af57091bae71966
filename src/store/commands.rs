//! The commands that wrote to a store, and how each ended. Its runs alone cannot tell: they may all have passed though
//! it was cut short.
//!
//! A row is written before the first run, and gets its exit code last of all. So a command that was killed, or is still
//! going, has none, and is never shown as passed.

use dryworld_audit::redacted;
use dryworld_sim::Verdict;
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};

use super::{COMMAND_START, Store, StoreError, to_json};

/// A command has a row for each agent that it ran. `started` and `agent` are those of its sweeps.
const TABLE: &str = "CREATE TABLE IF NOT EXISTS commands (id INTEGER PRIMARY KEY, started TEXT NOT NULL, \
    agent TEXT NOT NULL, words TEXT NOT NULL, exit_code INTEGER, notes TEXT NOT NULL) STRICT";

/// A reason why a command is no pass, which no run's verdict shows.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CommandNote {
    /// `failed` or `not-judged`.
    verdict: String,
    text: String,
}

impl CommandNote {
    pub(crate) fn new(verdict: Verdict, text: &str) -> Self {
        Self { verdict: verdict.as_str().to_owned(), text: redacted(text) }
    }

    pub(crate) fn not_judged(text: &str) -> Self {
        Self::new(Verdict::NotJudged, text)
    }
}

pub(crate) struct StoredCommand {
    pub(crate) started: String,
    pub(crate) agent: String,
    /// What runs the agent again on a command line. It is empty if nothing can.
    pub(crate) agent_args: String,
    pub(crate) exit_code: Option<u8>,
    pub(crate) notes: Vec<CommandNote>,
}

impl Store {
    /// Says that this command is about to run `agent`.
    pub(crate) fn start_command(&mut self, agent: &str, words: &str) -> Result<(), StoreError> {
        let row = self.write(|transaction| {
            transaction.execute_batch(TABLE)?;
            let sql = "INSERT INTO commands VALUES (NULL, ?, ?, ?, NULL, '[]')";
            transaction.execute(sql, params![*COMMAND_START, redacted(agent), redacted(words)])?;
            Ok(transaction.last_insert_rowid())
        })?;
        self.command_rows.push(row);
        Ok(())
    }

    /// Says how what was started here has ended.
    pub(crate) fn end_command(&mut self, exit_code: u8, notes: &[CommandNote]) -> Result<(), StoreError> {
        let (rows, sql) =
            (self.command_rows.clone(), "UPDATE commands SET exit_code = ?, notes = ? WHERE id = ?");
        self.write(|transaction| {
            rows.iter().try_for_each(|row| {
                transaction.execute(sql, params![exit_code, to_json(&notes), row]).map(drop)
            })
        })
    }

    /// Oldest first.
    pub(crate) fn commands(&self) -> Result<Vec<StoredCommand>, StoreError> {
        if !self.has_table("commands") {
            return Ok(Vec::new());
        }
        let read = |row: &Row<'_>| <(String, String, String, Option<u8>, String)>::try_from(row);
        let rows = self
            .connection
            .prepare("SELECT started, agent, words, exit_code, notes FROM commands ORDER BY id")
            .and_then(|mut query| query.query_map([], read)?.collect::<Result<Vec<_>, _>>());
        let command = |(started, agent, words, exit_code, notes): (_, _, _, _, String)| {
            let notes = serde_json::from_str(&notes).map_err(|error| self.failed(error))?;
            Ok(StoredCommand { started, agent, agent_args: words, exit_code, notes })
        };
        rows.map_err(|error| self.failed(error))?.into_iter().map(command).collect()
    }
}
