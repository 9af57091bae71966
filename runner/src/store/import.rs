//! Copies the stores of shards into one, in such a way that a merge which was killed can be run again.
//!
//! All the runs are copied in one transaction, so they are all there or none is. Copying a repro file twice does no harm.

use std::collections::BTreeSet;
use std::{fs, io};

use dryworld_audit::Hash;
use rusqlite::types::Value;
use rusqlite::{Transaction, params_from_iter};

use super::commands::insert_command;
use super::{COMMAND_START, FAULTS_TABLE, SHRUNK_TABLE, Store, StoreError, shards, summaries};

impl Store {
    /// Copies all the runs of `sources` into this store, as if this command had made them.
    pub(crate) fn import_runs(&mut self, sources: &[Self]) -> Result<(), StoreError> {
        let mut agents = BTreeSet::new();
        for source in sources {
            agents.extend(source.commands()?.into_iter().map(|command| (command.agent, command.agent_args)));
        }
        self.command_rows = self.write(|transaction| {
            for source in sources {
                copy_runs(source, transaction)?;
            }
            agents.iter().map(|(agent, agent_args)| insert_command(transaction, agent, agent_args)).collect()
        })?;
        Ok(())
    }

    /// Takes over the command that stored this store's shards, if it never ended, so that this one records how it ends.
    /// False if there is no such command.
    pub(crate) fn resume_import(&mut self) -> Result<bool, StoreError> {
        if !self.has_table("commands") {
            return Ok(false);
        }
        let sql = "SELECT id FROM commands WHERE exit_code IS NULL \
            AND started IN (SELECT started FROM shards JOIN sweeps ON sweep = sweeps.id)";
        self.command_rows = self.query_all(sql, [], |row| row.get(0))?;
        Ok(!self.command_rows.is_empty())
    }

    /// Copies the repro files of `sources` that are not here yet.
    pub(crate) fn import_repros(&self, sources: &[Self]) -> Result<(), StoreError> {
        sources.iter().try_for_each(|source| self.copy_repros(source)).map_err(|error| self.failed(error))
    }

    fn copy_repros(&self, source: &Self) -> io::Result<()> {
        for entry in fs::read_dir(source.folder.join("failures")).into_iter().flatten() {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "repro")
                && let Some(stem) = path.file_stem()
            {
                let with_path = |error| io::Error::other(format!("cannot copy {}: {error}", path.display()));
                let text = fs::read_to_string(&path).map_err(with_path)?;
                self.save_repro(&stem.to_string_lossy(), Hash::of(text.as_bytes()), &text)?;
            }
        }
        Ok(())
    }
}

/// Copies the rows one by one, because SQLite can attach only ten databases to a transaction.
fn copy_runs(source: &Store, transaction: &Transaction<'_>) -> rusqlite::Result<()> {
    let highest_key = |table: &str| {
        transaction
            .query_row(&format!("SELECT coalesce(max(id), 0) FROM {table}"), [], |row| row.get::<_, i64>(0))
    };
    let copy = |insert: &str, table: &str, columns: &str| -> rusqlite::Result<()> {
        let mut select = source.connection.prepare(&format!("SELECT {columns} FROM {table}"))?;
        let count = select.column_count();
        let mut insert = transaction
            .prepare(&format!("{insert} INTO {table} VALUES ({})", vec!["?"; count].join(", ")))?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let values =
                (0..count).map(|column| row.get(column)).collect::<rusqlite::Result<Vec<Value>>>()?;
            insert.execute(params_from_iter(values))?;
        }
        Ok(())
    };
    // The copied rows' keys are shifted past those that are already here.
    let sweep_offset = highest_key("sweeps")?;
    let run_offset = highest_key("runs")?;
    let started = &*COMMAND_START;
    copy("INSERT OR IGNORE", "scenarios", "*")?;
    let settings = "scenario, agent, kinds, schedule_version, world_version, plan";
    copy("INSERT", "sweeps", &format!("id + {sweep_offset}, '{started}', {settings}"))?;
    copy(
        "INSERT",
        "runs",
        &format!("id + {run_offset}, sweep + {sweep_offset}, seed, verdict, violations, head"),
    )?;
    copy("INSERT", "details", &format!("run + {run_offset}, trail, recording, findings"))?;
    if source.has_shards() {
        transaction.execute_batch(shards::TABLE)?;
        copy("INSERT", "shards", &format!("sweep + {sweep_offset}, part"))?;
    }
    if source.has_table("summaries") {
        transaction.execute_batch(summaries::TABLE)?;
        // How the shard's command was typed says nothing of the merged sweep.
        let rows = "SELECT agent, summary FROM summaries WHERE agent != ''";
        let mut select = source.connection.prepare(rows)?;
        for row in select.query_map([], |row| <(String, String)>::try_from(row))? {
            let (agent, summary) = row?;
            transaction
                .execute("INSERT INTO summaries VALUES (NULL, ?, ?, ?)", [started, &agent, &summary])?;
        }
    }
    if source.has_table("faults") {
        transaction.execute_batch(FAULTS_TABLE)?;
        copy("INSERT", "faults", &format!("run + {run_offset}, list"))?;
    }
    if source.has_table("shrunk") {
        transaction.execute_batch(SHRUNK_TABLE)?;
        copy("INSERT", "shrunk", &format!("run + {run_offset}"))?;
    }
    Ok(())
}
