//! Records the commands that wrote to a store, and how each ended. The runs alone cannot tell: they may all
//! have passed although the command was cut short.
//!
//! A command's row is written before its first run, and gets the exit code last of all. So a command that was
//! killed, or is still running, has no exit code and is never shown as passed.

use dryworld_audit::redacted;
use dryworld_sim::Verdict;
use rusqlite::{Row, Transaction, params};
use serde::{Deserialize, Serialize};

use super::{COMMAND_START, Store, StoreError, to_json};

/// A command has a row for each agent that it ran. `started` and `agent` are those of its sweeps.
const TABLE: &str = "CREATE TABLE IF NOT EXISTS commands (id INTEGER PRIMARY KEY, started TEXT NOT NULL, \
    agent TEXT NOT NULL, words TEXT NOT NULL, exit_code INTEGER, notes TEXT NOT NULL) STRICT";

/// A note on a stored command: a reason why it did not pass, which the verdicts of its runs do not show.
#[derive(Clone, Serialize, Deserialize)]
pub struct CommandNote {
    /// `failed` or `not-judged`.
    verdict: String,
    text: String,
}

impl CommandNote {
    /// A note that gives the command this `verdict`. Secrets in `text` are redacted.
    pub fn new(verdict: Verdict, text: &str) -> Self {
        Self { verdict: verdict.as_str().to_owned(), text: redacted(text) }
    }

    /// A note that keeps the command from being a pass.
    pub fn not_judged(text: &str) -> Self {
        Self::new(Verdict::NotJudged, text)
    }

    /// The verdict that it gives the command.
    pub fn verdict(&self) -> Verdict {
        if self.verdict == Verdict::Failed.as_str() { Verdict::Failed } else { Verdict::NotJudged }
    }
}

/// The stored record of a command, for one of the agents that it ran.
pub struct StoredCommand {
    /// When the command started.
    pub started: String,
    /// The agent's name in the store.
    pub agent: String,
    /// The command-line arguments that run the agent again. Empty if there are none, as for `dryworld serve`.
    pub agent_args: String,
    /// `None` if the command has not ended.
    pub exit_code: Option<u8>,
    /// Why it did not pass, beyond what its runs show.
    pub notes: Vec<CommandNote>,
}

/// Adds the row of this command for `agent`, with no exit code, and returns its key.
pub(super) fn insert_command(
    transaction: &Transaction<'_>,
    agent: &str,
    agent_args: &str,
) -> rusqlite::Result<i64> {
    transaction.execute_batch(TABLE)?;
    let sql = "INSERT INTO commands VALUES (NULL, ?, ?, ?, NULL, '[]')";
    transaction.execute(sql, params![*COMMAND_START, redacted(agent), redacted(agent_args)])?;
    Ok(transaction.last_insert_rowid())
}

impl Store {
    /// Records that this command is about to run `agent`.
    pub fn start_command(&mut self, agent: &str, agent_args: &str) -> Result<(), StoreError> {
        let row = self.write(|transaction| insert_command(transaction, agent, agent_args))?;
        self.command_rows.push(row);
        Ok(())
    }

    /// Records how this command ended, for every agent that it started in this store.
    pub fn end_command(&mut self, exit_code: u8, notes: &[CommandNote]) -> Result<(), StoreError> {
        let rows = self.command_rows.clone();
        self.write(|transaction| {
            let sql = "UPDATE commands SET exit_code = ?, notes = ? WHERE id = ?";
            for row in rows {
                transaction.execute(sql, params![exit_code, to_json(&notes), row])?;
            }
            Ok(())
        })
    }

    /// All the stored commands, oldest first.
    pub fn commands(&self) -> Result<Vec<StoredCommand>, StoreError> {
        if !self.has_table("commands") {
            return Ok(Vec::new());
        }
        let read = |row: &Row<'_>| <(String, String, String, Option<u8>, String)>::try_from(row);
        let sql = "SELECT started, agent, words, exit_code, notes FROM commands ORDER BY id";
        let mut commands = Vec::new();
        for (started, agent, agent_args, exit_code, notes) in self.query_all(sql, [], read)? {
            let notes = serde_json::from_str(&notes).map_err(|error| self.failed(error))?;
            commands.push(StoredCommand { started, agent, agent_args, exit_code, notes });
        }
        Ok(commands)
    }
}
