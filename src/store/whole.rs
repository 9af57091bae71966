//! Adds up the shards of a sweep, and says what keeps them from being the whole of it.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_audit::Hash;
use dryworld_sim::Verdict;
use rusqlite::{Row, params};
use sha2::{Digest, Sha256};

use super::{FinishedShard, Store, StoreError};
use crate::exit::Exit;

/// A sweep, as far as its shards are there.
#[derive(Default)]
pub(crate) struct MergedSweep {
    pub(crate) name: String,
    pub(crate) shards: u32,
    /// How many runs passed, failed and were not judged.
    pub(crate) verdicts: [u64; 3],
    /// The fault-free runs that are counted apart have their say in this.
    pub(crate) worst: Option<Verdict>,
    pub(crate) violated: BTreeMap<String, u64>,
    pub(crate) struck: Option<bool>,
    /// The agent's network in each shard, with its exceptions. There should be just one.
    pub(crate) networks: BTreeSet<String>,
    pub(crate) missing: Vec<u32>,
    pub(crate) doubled: Vec<u32>,
    /// Why it is not whole, in words.
    pub(crate) problems: Vec<String>,
    pub(crate) digest: Option<Hash>,
}

type Piece<'a> = (&'a Store, i64, FinishedShard);

impl MergedSweep {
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
                let part: FinishedShard = serde_json::from_str(&part).map_err(|error| store.failed(error))?;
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
        if self.networks.len() > 1 {
            self.problems.push("The shards differ in their network. Give each the same --isolate, --allow and --ignore-host.".to_owned());
        }
        self.digest = self.problems.is_empty().then(|| <[u8; 32]>::from(heads.finalize()).into());
        Ok(())
    }

    /// A sweep stores its runs in order, and only then those that it has shrunk.
    fn add(&mut self, (store, sweep, part): &Piece<'_>, heads: &mut Sha256) -> rusqlite::Result<()> {
        let (own, apart) = (part.shard.range(part.runs), u64::from(part.has_baseline));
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
            self.worst = self.worst.into_iter().chain([verdict]).max_by_key(|verdict| Exit::from(*verdict));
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
        self.networks.insert(part.network.clone().unwrap_or_else(|| "open".to_owned()));
        self.struck = self.struck.max(part.struck);
        Ok(())
    }
}
