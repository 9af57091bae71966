//! Shards: the parts of a sweep that are run on different machines, and later copied into one store.

use std::collections::BTreeMap;
use std::ops::Range;
use std::str::FromStr;

use dryworld_sim::Seed;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{Store, StoreError, SweepId, to_json};

const MAX_SHARDS: u32 = 100_000;
/// The table of finished shards. It is created when the first one finishes.
pub(super) const TABLE: &str = "CREATE TABLE IF NOT EXISTS shards (sweep INTEGER PRIMARY KEY REFERENCES sweeps, part TEXT NOT NULL) STRICT";

/// A shard of a sweep: part `number` of `count` equal parts, numbered from 1. It is written like `2/8`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Shard {
    pub(super) number: u32,
    pub(super) count: u32,
}

/// The error for text that does not name a [`Shard`].
#[derive(Debug, thiserror::Error)]
#[error("write it like 2/8, with I from 1 to N, and N up to {MAX_SHARDS}")]
pub struct InvalidShard;

impl FromStr for Shard {
    type Err = InvalidShard;

    fn from_str(text: &str) -> Result<Self, InvalidShard> {
        let (number, count) = text.split_once('/').ok_or(InvalidShard)?;
        let number = number.trim().parse().map_err(|_| InvalidShard)?;
        let count = count.trim().parse().map_err(|_| InvalidShard)?;
        if (1..=count).contains(&number) && count <= MAX_SHARDS {
            Ok(Self { number, count })
        } else {
            Err(InvalidShard)
        }
    }
}

impl Shard {
    /// The indexes of this shard's runs, in a sweep of `runs` runs.
    pub fn range(self, runs: u64) -> Range<u64> {
        let bound = |number: u32| (u128::from(runs) * u128::from(number) / u128::from(self.count)) as u64;
        bound(self.number - 1)..bound(self.number)
    }
}

/// The stored record of a shard that ran to its end, from which a merge tells whether it has the whole sweep.
#[derive(Serialize, Deserialize)]
pub(crate) struct FinishedShard {
    pub(crate) shard: Shard,
    /// The first seed of the whole sweep.
    pub(crate) first_seed: Seed,
    /// The number of runs in the whole sweep.
    pub(crate) runs: u64,
    /// Whether its first stored run is the extra fault-free one, which is in no count.
    #[serde(rename = "has_baseline")]
    pub(crate) has_extra_fault_free_run: bool,
    /// Whether a kind of fault that the user asked for struck. `None` if no kind was asked for.
    pub(crate) struck: Option<bool>,
    /// For each required invariant, whether some run exercised it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) required: BTreeMap<String, bool>,
    /// The agent's network, with its exceptions. `None` in a shard from an older dryworld, whose network was open.
    #[serde(default)]
    pub(crate) network: Option<String>,
}

impl Store {
    /// Marks `sweep` as a finished shard.
    pub(crate) fn finish_shard(
        &mut self,
        sweep: SweepId,
        finished: &FinishedShard,
    ) -> Result<(), StoreError> {
        self.write(|transaction| {
            transaction.execute_batch(TABLE)?;
            transaction
                .execute("INSERT INTO shards VALUES (?, ?)", params![sweep.0, to_json(finished)])
                .map(drop)
        })
    }

    /// Whether it has runs that belong to no finished shard.
    pub(crate) fn has_other_runs(&self) -> Result<bool, StoreError> {
        let finished = if self.has_shards() { "SELECT sweep FROM shards" } else { "" };
        let sql = format!("SELECT EXISTS (SELECT 1 FROM runs WHERE sweep NOT IN ({finished}))");
        self.connection.query_row(&sql, [], |row| row.get(0)).map_err(|error| self.failed(error))
    }

    pub(crate) fn has_shards(&self) -> bool {
        self.has_table("shards")
    }
}
