//! Sweeps that are made in parts, on several machines, and copied into one store.

use std::collections::BTreeSet;
use std::ops::Range;
use std::str::FromStr;
use std::{fs, io};

use dryworld_audit::Hash;
use dryworld_sim::Seed;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{COMMAND_START, FILE, SHRUNK_TABLE, Store, StoreError, SweepId, to_json};

const MAX_SHARDS: u32 = 100_000;
/// A store gets this with its first shard. A row is written only when its shard has finished.
const TABLE: &str = "CREATE TABLE IF NOT EXISTS shards (sweep INTEGER PRIMARY KEY REFERENCES sweeps, part TEXT NOT NULL) STRICT";

/// The `number`th of `count` parts, from 1.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Shard {
    pub(super) number: u32,
    pub(super) count: u32,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let shard = text.split_once('/').and_then(|(number, count)| {
            Some(Self { number: number.trim().parse().ok()?, count: count.trim().parse().ok()? })
        });
        let shard =
            shard.filter(|shard| (1..=shard.count).contains(&shard.number) && shard.count <= MAX_SHARDS);
        shard.ok_or(format!("write it like 2/8, with I from 1 to N, and N up to {MAX_SHARDS}"))
    }
}

impl Shard {
    /// Its positions among `runs`.
    pub(crate) fn range(self, runs: u64) -> Range<u64> {
        let bound = |number: u32| (u128::from(runs) * u128::from(number) / u128::from(self.count)) as u64;
        bound(self.number - 1)..bound(self.number)
    }
}

/// What a finished shard says of itself.
#[derive(Serialize, Deserialize)]
pub(crate) struct FinishedShard {
    pub(crate) shard: Shard,
    /// These two are of the whole sweep.
    pub(crate) first_seed: Seed,
    pub(crate) runs: u64,
    /// Whether its first stored run is the fault-free one that is counted apart.
    pub(crate) has_baseline: bool,
    /// Whether a kind that `--faults` named has struck, if it named any.
    pub(crate) struck: Option<bool>,
    /// The agent's network, with its exceptions. An older shard does not say, and was open.
    #[serde(default)]
    pub(crate) network: Option<String>,
}

impl Store {
    /// Marks `sweep` as a finished shard.
    pub(crate) fn finish_shard(&mut self, sweep: SweepId, part: &FinishedShard) -> Result<(), StoreError> {
        self.write(|transaction| {
            transaction.execute_batch(TABLE)?;
            transaction.execute("INSERT INTO shards VALUES (?, ?)", params![sweep.0, to_json(part)]).map(drop)
        })
    }

    /// Whether it has runs that belong to no finished shard.
    pub(crate) fn has_other_runs(&self) -> Result<bool, StoreError> {
        let sealed = if self.has_shards() { "SELECT sweep FROM shards" } else { "" };
        let sql = format!("SELECT EXISTS (SELECT 1 FROM runs WHERE sweep NOT IN ({sealed}))");
        self.connection.query_row(&sql, [], |row| row.get(0)).map_err(|error| self.failed(error))
    }

    pub(crate) fn has_shards(&self) -> bool {
        self.has_table("shards")
    }

    /// Copies all the runs and repro files of `sources`, as this command's own.
    pub(crate) fn import(&mut self, sources: &[Self]) -> Result<(), StoreError> {
        let mut agents = BTreeSet::new();
        for source in sources {
            agents.extend(source.commands()?.into_iter().map(|command| (command.agent, command.agent_args)));
        }
        agents.iter().try_for_each(|(agent, words)| self.start_command(agent, words))?;
        sources.iter().try_for_each(|source| self.copy(source))
    }

    fn copy(&mut self, source: &Self) -> Result<(), StoreError> {
        let attach =
            self.connection.execute("ATTACH ? AS source", [source.folder.join(FILE).to_string_lossy()]);
        attach.map_err(|error| source.failed(error))?;
        let copied = self.write(|transaction| {
            let last = |table: &str| transaction.query_row(&format!("SELECT coalesce(max(id), 0) FROM main.{table}"), [], |row| row.get::<_, i64>(0));
            let (sweeps, runs, started) = (last("sweeps")?, last("runs")?, &*COMMAND_START);
            let shards = format!("{TABLE}; INSERT INTO main.shards SELECT sweep + {sweeps}, part FROM source.shards;");
            let shrunk = format!("{SHRUNK_TABLE}; INSERT INTO main.shrunk SELECT run + {runs} FROM source.shrunk;");
            transaction.execute_batch(&format!(
                "INSERT OR IGNORE INTO main.scenarios SELECT * FROM source.scenarios;
                INSERT INTO main.sweeps SELECT id + {sweeps}, '{started}', scenario, agent, kinds, schedule_version, world_version, plan FROM source.sweeps;
                INSERT INTO main.runs SELECT id + {runs}, sweep + {sweeps}, seed, verdict, violations, head FROM source.runs;
                INSERT INTO main.details SELECT run + {runs}, trail, recording, findings FROM source.details;
                {}{}",
                if source.has_shards() { &shards } else { "" },
                if source.has_table("shrunk") { &shrunk } else { "" }
            ))
        });
        self.connection.execute_batch("DETACH source").map_err(|error| self.failed(error)).and(copied)?;
        self.copy_repros(source).map_err(|error| self.failed(error))
    }

    fn copy_repros(&self, source: &Self) -> io::Result<()> {
        for entry in fs::read_dir(source.folder.join("failures")).into_iter().flatten() {
            let path = entry?.path();
            if let Some(stem) =
                path.file_stem().filter(|_| path.extension().is_some_and(|extension| extension == "repro"))
            {
                let named = |error| io::Error::other(format!("cannot copy {}: {error}", path.display()));
                let text = fs::read_to_string(&path).map_err(named)?;
                self.save_repro(&stem.to_string_lossy(), Hash::of(text.as_bytes()), &text)?;
            }
        }
        Ok(())
    }
}
