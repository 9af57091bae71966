//! How each command ended, which its runs alone cannot tell: they may all have passed though it was cut short.
//!
//! A command that was killed, or is still going, has no ending, and so is never shown as passed.

use std::collections::HashMap;

use dryworld_audit::redacted;
use dryworld_sim::Verdict;
use rusqlite::{Row, Transaction, params};
use serde::{Deserialize, Serialize};

use super::{STARTED, Store, StoreError, to_json};

/// A store gets this when a command first ends. `started` and `agent` are those of the command's sweeps.
const TABLE: &str = "CREATE TABLE IF NOT EXISTS endings \
    (started TEXT NOT NULL, agent TEXT NOT NULL, words TEXT NOT NULL, notes TEXT NOT NULL) STRICT";

/// A reason why a command did not pass, which no run's verdict shows.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Note {
    /// `failed` or `not-judged`.
    verdict: String,
    text: String,
}

impl Note {
    pub(crate) fn new(verdict: Verdict, text: &str) -> Self {
        Self { verdict: verdict.as_str().to_owned(), text: redacted(text) }
    }

    pub(crate) fn doubt(text: &str) -> Self {
        Self::new(Verdict::NotJudged, text)
    }
}

#[derive(Default)]
pub(crate) struct Ending {
    /// What runs the agent again on a command line. It is empty if nothing can.
    pub(crate) words: String,
    pub(crate) notes: Vec<Note>,
}

impl Store {
    /// Says how this command ended for the sweeps of `agent`.
    pub(crate) fn end(&mut self, agent: &str, ending: &Ending) -> Result<(), StoreError> {
        let row = params![*STARTED, redacted(agent), redacted(&ending.words), to_json(&ending.notes)];
        self.write(|transaction| {
            transaction.execute_batch(TABLE)?;
            transaction.execute("INSERT INTO endings VALUES (?, ?, ?, ?)", row).map(drop)
        })
    }

    /// The endings, by the `started` and `agent` of their sweeps.
    pub(crate) fn endings(&self) -> Result<HashMap<(String, String), Ending>, StoreError> {
        let mut endings: HashMap<_, Ending> = HashMap::new();
        if !self.has_table("endings") {
            return Ok(endings);
        }
        let read = |row: &Row<'_>| <(String, String, String, String)>::try_from(row);
        let rows = self
            .connection
            .prepare("SELECT started, agent, words, notes FROM endings")
            .and_then(|mut query| query.query_map([], read)?.collect::<Result<Vec<_>, _>>());
        for (started, agent, words, notes) in rows.map_err(|error| self.failed(error))? {
            let notes: Vec<Note> = serde_json::from_str(&notes).map_err(|error| self.failed(error))?;
            let ending = endings.entry((started, agent)).or_default();
            ending.words = words;
            ending.notes.extend(notes);
        }
        Ok(endings)
    }
}

/// Copies the endings of the store attached as `source`, and adds `notes` to each.
pub(super) fn copy(transaction: &Transaction<'_>, notes: &[Note]) -> rusqlite::Result<()> {
    transaction.execute_batch(&format!("{TABLE}; INSERT INTO main.endings SELECT * FROM source.endings;"))?;
    let sql = "INSERT INTO main.endings SELECT started, agent, words, ? FROM source.endings";
    transaction.execute(sql, [to_json(&notes)]).map(drop)
}
