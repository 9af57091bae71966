//! Sweeps that are made in parts, on several machines, and put together again.

use std::collections::BTreeMap;
use std::ops::Range;
use std::str::FromStr;
use std::{fs, io};

use dryworld_audit::Hash;
use dryworld_sim::{Seed, Verdict};
use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{FILE, Store, StoreError, SweepId, to_json};

const MAX_SHARDS: u32 = 100_000;
/// A store gets this with its first shard. A row is written only when its shard has finished.
const TABLE: &str = "CREATE TABLE IF NOT EXISTS shards (sweep INTEGER PRIMARY KEY REFERENCES sweeps, part TEXT NOT NULL) STRICT";

/// The `number`th of `count` parts, from 1.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Shard {
    number: u32,
    count: u32,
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
    pub(crate) fn of(self, runs: u64) -> Range<u64> {
        let bound = |number: u32| (u128::from(runs) * u128::from(number) / u128::from(self.count)) as u64;
        bound(self.number - 1)..bound(self.number)
    }
}

/// What a finished shard says of itself.
#[derive(Serialize, Deserialize)]
pub(crate) struct Part {
    pub(crate) shard: Shard,
    /// These two are of the whole sweep.
    pub(crate) first_seed: Seed,
    pub(crate) runs: u64,
    /// Whether its first stored run is the fault-free one that is counted apart.
    pub(crate) has_baseline: bool,
    /// Whether a kind that `--faults` named has struck, if it named any.
    pub(crate) struck: Option<bool>,
}

/// A sweep, as far as its shards are there.
#[derive(Default)]
pub(crate) struct Whole {
    pub(crate) name: String,
    pub(crate) shards: u32,
    /// How many runs passed, failed and were not judged.
    pub(crate) verdicts: [u64; 3],
    /// The fault-free runs that are counted apart have their say in this.
    pub(crate) worst: Option<Verdict>,
    pub(crate) violated: BTreeMap<String, u64>,
    pub(crate) struck: Option<bool>,
    pub(crate) missing: Vec<u32>,
    pub(crate) doubled: Vec<u32>,
    /// Why it is not whole, in words.
    pub(crate) problems: Vec<String>,
    pub(crate) digest: Option<Hash>,
}

type Piece<'a> = (&'a Store, i64, Part);

impl Whole {
    /// Every sharded sweep in `stores`. Shards belong together only if all that decides their runs is the same.
    pub(crate) fn gather(stores: &[Store]) -> Result<Vec<Self>, StoreError> {
        let sql = "SELECT name, json_array(digest, agent, kinds, plan, schedule_version, world_version), sweep, part \
            FROM shards JOIN sweeps ON sweep = sweeps.id JOIN scenarios ON scenario = digest";
        let mut sweeps: BTreeMap<(String, String, u64, u64, u32), Vec<Piece<'_>>> = BTreeMap::new();
        for store in stores.iter().filter(|store| store.has_shards()) {
            let read = |row: &Row<'_>| <(String, String, i64, String)>::try_from(row);
            let rows = store
                .connection
                .prepare(sql)
                .and_then(|mut query| query.query_map([], read)?.collect::<Result<Vec<_>, _>>());
            for (name, settings, sweep, part) in rows.map_err(|error| store.failed(error))? {
                let part: Part = serde_json::from_str(&part).map_err(|error| store.failed(error))?;
                sweeps
                    .entry((name, settings, part.first_seed.0, part.runs, part.shard.count))
                    .or_default()
                    .push((store, sweep, part));
            }
        }
        let names: Vec<String> = sweeps.keys().map(|(name, ..)| name.clone()).collect();
        let whole = |((name, .., count), pieces): ((String, String, u64, u64, u32), Vec<Piece<'_>>)| {
            let has_namesake = names.iter().filter(|other| **other == name).count() > 1;
            let mut whole = Self { name, shards: count, ..Self::default() };
            whole.add_up(&pieces)?;
            if has_namesake && !whole.missing.is_empty() {
                whole.problems.push("Other shards of this scenario differ in its content, the agent, or a flag such as --plan, --faults, --forms, --injections, --seed or --runs.".to_owned());
            }
            Ok(whole)
        };
        sweeps.into_iter().map(whole).collect()
    }

    fn add_up(&mut self, pieces: &[Piece<'_>]) -> Result<(), StoreError> {
        let mut heads = Sha256::new();
        for number in 1..=self.shards {
            let copies: Vec<&Piece<'_>> =
                pieces.iter().filter(|(.., part)| part.shard.number == number).collect();
            let Some(first) = copies.first() else {
                self.missing.push(number);
                self.problems.push(format!("Shard {number}/{} is missing, or did not finish.", self.shards));
                continue;
            };
            if copies.len() > 1 {
                let folders: Vec<String> =
                    copies.iter().map(|(store, ..)| store.folder.display().to_string()).collect();
                self.doubled.push(number);
                self.problems.push(format!(
                    "Shard {number}/{} is there more than once, in {}. Leave one out, or run it into an empty folder.",
                    self.shards,
                    folders.join(" and ")
                ));
            }
            self.add(first, &mut heads).map_err(|error| first.0.failed(error))?;
        }
        self.digest = self.problems.is_empty().then(|| <[u8; 32]>::from(heads.finalize()).into());
        Ok(())
    }

    /// A sweep stores its runs in order, and only then those that it has shrunk.
    fn add(&mut self, (store, sweep, part): &Piece<'_>, heads: &mut Sha256) -> rusqlite::Result<()> {
        let (own, apart) = (part.shard.of(part.runs), u64::from(part.has_baseline));
        let expected = own.end - own.start + apart;
        let mut query = store
            .connection
            .prepare("SELECT verdict, violations, head FROM runs WHERE sweep = ? ORDER BY id LIMIT ?")?;
        let mut found = 0;
        for row in query.query_map(params![sweep, expected.cast_signed()], |row| {
            <(String, String, String)>::try_from(row)
        })? {
            let (verdict, violations, head) = row?;
            let (slot, verdict) = match verdict.as_str() {
                "passed" => (0, Verdict::Passed),
                "failed" => (1, Verdict::Failed),
                _ => (2, Verdict::NotJudged),
            };
            self.worst = self
                .worst
                .into_iter()
                .chain([verdict])
                .max_by_key(|verdict| crate::exit::Exit::from(*verdict));
            let weight = u64::from(found >= apart);
            violations
                .split_terminator(',')
                .for_each(|name| *self.violated.entry(name.to_owned()).or_default() += weight);
            self.verdicts[slot] += weight;
            heads.update(if weight > 0 { head.as_str() } else { "" });
            found += 1;
        }
        self.problems.extend(
            (found < expected)
                .then(|| format!("Shard {}/{} has lost some of its runs.", part.shard.number, self.shards)),
        );
        self.struck = self.struck.max(part.struck);
        Ok(())
    }
}

impl Store {
    /// Marks `sweep` as a finished shard.
    pub(crate) fn seal(&mut self, sweep: SweepId, part: &Part) -> Result<(), StoreError> {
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
        self.connection.table_exists(None, "shards").unwrap_or(false)
    }

    /// Copies all the runs and repro files of `source`.
    pub(crate) fn take_in(&mut self, source: &Self) -> Result<(), StoreError> {
        let attach =
            self.connection.execute("ATTACH ? AS source", [source.folder.join(FILE).to_string_lossy()]);
        attach.map_err(|error| source.failed(error))?;
        let copied = self.write(|transaction| {
            let last = |table: &str| transaction.query_row(&format!("SELECT coalesce(max(id), 0) FROM main.{table}"), [], |row| row.get::<_, i64>(0));
            let (sweeps, runs) = (last("sweeps")?, last("runs")?);
            let shards = format!("{TABLE}; INSERT INTO main.shards SELECT sweep + {sweeps}, part FROM source.shards;");
            transaction.execute_batch(&format!(
                "INSERT OR IGNORE INTO main.scenarios SELECT * FROM source.scenarios;
                INSERT INTO main.sweeps SELECT id + {sweeps}, started, scenario, agent, kinds, schedule_version, world_version, plan FROM source.sweeps;
                INSERT INTO main.runs SELECT id + {runs}, sweep + {sweeps}, seed, verdict, violations, head FROM source.runs;
                INSERT INTO main.details SELECT run + {runs}, trail, recording, findings FROM source.details;
                {}",
                if source.has_shards() { &shards } else { "" }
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
                let text = fs::read_to_string(&path)?;
                self.save_repro(&stem.to_string_lossy(), Hash::of(text.as_bytes()), &text)?;
            }
        }
        Ok(())
    }
}
