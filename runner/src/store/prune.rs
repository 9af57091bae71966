//! Clears old runs that passed out of the store. A run that failed or was not judged is never touched, nor is a repro file.
//!
//! What is left must give a report or a merge the verdicts that it gave before. So a command is removed altogether only if
//! it passed, is no shard, proved no fix, and is not the latest to run one of its scenarios with its agent. Of any other
//! command, each passing run keeps its head, and so is still counted.

use rusqlite::Transaction;

use super::{Store, StoreError, to_json};

/// The tables in which a run that passed may have a further row.
const RUN_TABLES: [&str; 2] = ["details", "faults"];

/// What [`Store::prune`] did.
pub struct PrunedRuns {
    /// How many runs were removed altogether.
    pub removed: u64,
    /// How many others lost all but their heads.
    pub reduced: u64,
    /// How many runs that failed or were not judged are in the store.
    pub not_passed: u64,
}

impl Store {
    /// Clears the passing runs of the commands that started `min_age_days` ago or earlier, and gives the space back.
    /// The runs whose keys are in `kept` stay whole, and so their commands stay.
    pub(crate) fn prune(&mut self, min_age_days: u32, kept: &[i64]) -> Result<PrunedRuns, StoreError> {
        let pruned = self.write(|transaction| {
            transaction
                .execute("CREATE TEMP TABLE kept AS SELECT value FROM json_each(?)", [to_json(&kept)])?;
            choose_commands(transaction, min_age_days)?;
            let removed = remove_commands(transaction)?;
            let reduced = remove_details(transaction)?;
            transaction
                .execute_batch("DROP TABLE temp.kept; DROP TABLE temp.old; DROP TABLE temp.removable;")?;
            let sql = "SELECT count(*) FROM runs WHERE verdict != 'passed'";
            let not_passed = transaction.query_row(sql, [], |row| row.get(0).map(i64::cast_unsigned))?;
            Ok(PrunedRuns { removed: removed as u64, reduced: reduced as u64, not_passed })
        })?;
        let compact = "VACUUM; PRAGMA wal_checkpoint(TRUNCATE);";
        self.connection.execute_batch(compact).map_err(|error| self.failed(error))?;
        Ok(pruned)
    }
}

fn has_table(transaction: &Transaction<'_>, name: &str) -> rusqlite::Result<bool> {
    transaction.table_exists(Some("main"), name)
}

/// Lists commands by their starts in two temporary tables: `old`, and those of them that are `removable` altogether.
fn choose_commands(transaction: &Transaction<'_>, min_age_days: u32) -> rusqlite::Result<()> {
    transaction.execute_batch(&format!(
        "CREATE TEMP TABLE old AS
            SELECT DISTINCT started FROM sweeps WHERE julianday(started) <= julianday('now') - {min_age_days};
        CREATE TEMP TABLE removable AS SELECT started FROM old
            EXCEPT SELECT started FROM sweeps WHERE id IN (SELECT sweep FROM runs WHERE verdict != 'passed' OR id IN kept)
            EXCEPT SELECT max(started) FROM sweeps JOIN scenarios ON scenario = digest GROUP BY name, agent, plan IS NULL;"
    ))?;
    if has_table(transaction, "commands")? {
        // One with no exit code may still be running.
        let not_passed = "SELECT started FROM commands WHERE exit_code IS NOT 0";
        transaction.execute(&format!("DELETE FROM removable WHERE started IN ({not_passed})"), [])?;
    }
    if has_table(transaction, "shards")? {
        let sharded = "SELECT started FROM shards JOIN sweeps ON sweep = sweeps.id";
        transaction.execute(&format!("DELETE FROM removable WHERE started IN ({sharded})"), [])?;
    }
    Ok(())
}

/// Removes everything of the removable commands, and returns how many runs they had.
fn remove_commands(transaction: &Transaction<'_>) -> rusqlite::Result<usize> {
    let sweeps = "SELECT id FROM sweeps WHERE started IN removable";
    let runs = format!("SELECT id FROM runs WHERE sweep IN ({sweeps})");
    for table in RUN_TABLES {
        if has_table(transaction, table)? {
            transaction.execute(&format!("DELETE FROM {table} WHERE run IN ({runs})"), [])?;
        }
    }
    let removed = transaction.execute(&format!("DELETE FROM runs WHERE sweep IN ({sweeps})"), [])?;
    transaction.execute_batch(
        "DELETE FROM sweeps WHERE started IN removable;
        DELETE FROM scenarios WHERE digest NOT IN (SELECT scenario FROM sweeps);",
    )?;
    for table in ["commands", "summaries"] {
        if has_table(transaction, table)? {
            transaction.execute(&format!("DELETE FROM {table} WHERE started IN removable"), [])?;
        }
    }
    Ok(removed)
}

/// Removes the details of the old commands' passing runs, and returns how many had them. The first run of each sweep keeps
/// its own, since a report sets that run, which has no fault, beside a failure.
fn remove_details(transaction: &Transaction<'_>) -> rusqlite::Result<usize> {
    let sql = "DELETE FROM details WHERE run IN (
        SELECT id FROM runs WHERE verdict = 'passed' AND sweep IN (SELECT id FROM sweeps WHERE started IN old)
        EXCEPT SELECT min(id) FROM runs GROUP BY sweep EXCEPT SELECT value FROM kept)";
    transaction.execute(sql, [])
}
