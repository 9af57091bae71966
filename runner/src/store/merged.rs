//! Adds up the shards of a sweep, and finds what keeps them from being the whole of it.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_audit::Hash;
use dryworld_sim::{Seed, Verdict};
use rusqlite::{Row, params};
use sha2::{Digest, Sha256};

use super::{FinishedShard, Store, StoreError};
use crate::results::network_name;
use crate::verdict::{passed_if, worse};

/// The totals of one sharded sweep, over those of its shards that were found.
pub struct MergedSweep {
    /// The scenario's name.
    pub name: String,
    /// How many shards the sweep was split into.
    pub shards: u32,
    /// How many runs passed. This and the other counts leave out each shard's extra fault-free run.
    pub passed: u64,
    /// How many runs failed.
    pub failed: u64,
    /// How many runs could not be judged.
    pub not_judged: u64,
    /// The worst verdict of any run, including the extra fault-free ones.
    worst_run: Verdict,
    /// How many runs violated each invariant.
    pub violated: BTreeMap<String, u64>,
    /// Whether a kind of fault that the user asked for struck in any shard. `None` if no kind was asked for.
    pub(crate) requested_kind_struck: Option<bool>,
    /// Each invariant that some shard required, with whether that shard exercised it.
    pub(crate) required: Vec<(String, bool)>,
    /// The agent's network in the shards, with its exceptions. More than one is a problem.
    pub networks: BTreeSet<String>,
    /// The numbers of the shards that were not found.
    pub missing: Vec<u32>,
    /// The numbers of the shards that were found more than once.
    pub doubled: Vec<u32>,
    /// Why the shards are not the whole sweep, in words. Empty if they are.
    pub problems: Vec<String>,
    /// The digest of the heads, which equals that of the same sweep made in one piece. `None` if there is a problem.
    pub digest: Option<Hash>,
}

/// Everything that decides the runs of a sweep. Two shards belong together only if this is equal.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SweepKey {
    scenario_name: String,
    /// The scenario's digest, the agent, the kinds of fault, the plan and the versions, as a JSON array.
    settings: String,
    first_seed: u64,
    runs: u64,
    shard_count: u32,
}

/// A finished shard, and where its runs are.
struct LocatedShard<'a> {
    store: &'a Store,
    sweep_id: i64,
    finished: FinishedShard,
}

impl MergedSweep {
    /// Every sharded sweep in `stores`, ordered by the scenario's name.
    pub(crate) fn gather(stores: &[Store]) -> Result<Vec<Self>, StoreError> {
        let groups = group_shards(stores)?;
        let mut sweeps = Vec::new();
        for (key, shards) in &groups {
            let mut sweep = Self::new(&key.scenario_name, key.shard_count);
            sweep.add_shards(shards)?;
            let has_namesake =
                groups.keys().any(|other| other != key && other.scenario_name == key.scenario_name);
            if has_namesake && !sweep.missing.is_empty() {
                sweep.problems.push("Other shards of this scenario differ in its content, the agent, or a flag such as --plan, --faults, --forms, --injections, --seed or --runs.".to_owned());
            }
            sweeps.push(sweep);
        }
        Ok(sweeps)
    }

    fn new(name: &str, shards: u32) -> Self {
        Self {
            name: name.to_owned(),
            shards,
            passed: 0,
            failed: 0,
            not_judged: 0,
            worst_run: Verdict::Passed,
            violated: BTreeMap::new(),
            requested_kind_struck: None,
            required: Vec::new(),
            networks: BTreeSet::new(),
            missing: Vec::new(),
            doubled: Vec::new(),
            problems: Vec::new(),
            digest: None,
        }
    }

    /// The worst verdict of any run. With any problem it is at best `NotJudged`.
    pub fn verdict(&self) -> Verdict {
        worse(self.worst_run, passed_if(self.problems.is_empty()))
    }

    /// How many runs were counted.
    pub fn runs(&self) -> u64 {
        self.passed + self.failed + self.not_judged
    }

    /// Whether the agent was isolated in every shard.
    pub fn is_isolated(&self) -> bool {
        !self.networks.contains(network_name(false))
    }

    fn add_shards(&mut self, shards: &[LocatedShard<'_>]) -> Result<(), StoreError> {
        let mut heads = Sha256::new();
        for number in 1..=self.shards {
            let copies: Vec<_> =
                shards.iter().filter(|shard| shard.finished.shard.number == number).collect();
            let Some(first) = copies.first() else {
                self.missing.push(number);
                self.problems.push(format!(
                    "Shard {number}/{} is missing, or did not finish. Run it, and merge again.",
                    self.shards
                ));
                continue;
            };
            if copies.len() > 1 {
                let folders: Vec<String> =
                    copies.iter().map(|copy| copy.store.folder.display().to_string()).collect();
                self.doubled.push(number);
                self.problems.push(format!(
                    "Shard {number}/{} is there more than once, in {}. Leave one out, or run it into an empty folder.",
                    self.shards,
                    folders.join(" and ")
                ));
            }
            self.add_runs(first, &mut heads).map_err(|error| first.store.failed(error))?;
        }
        if self.networks.len() > 1 {
            self.problems.push("The shards differ in their network. Give each the same --isolate, --allow and --ignore-host.".to_owned());
        }
        if self.problems.is_empty() {
            self.digest = Some(<[u8; 32]>::from(heads.finalize()).into());
        }
        Ok(())
    }

    /// Counts the runs of one shard. A sweep stores its extra fault-free run first, then its own runs in order, and last
    /// its shrunk failures, which the query's limit leaves out.
    fn add_runs(&mut self, shard: &LocatedShard<'_>, heads: &mut Sha256) -> rusqlite::Result<()> {
        let finished = &shard.finished;
        let range = finished.shard.range(finished.runs);
        let extra_runs = u64::from(finished.has_extra_fault_free_run);
        let expected = range.end - range.start + extra_runs;
        let sql = "SELECT verdict, violations, head FROM runs WHERE sweep = ? ORDER BY id LIMIT ?";
        let mut query = shard.store.connection.prepare(sql)?;
        let mut rows = query.query(params![shard.sweep_id, expected.cast_signed()])?;
        let mut found = 0;
        while let Some(row) = rows.next()? {
            let (verdict, violations, head): (String, String, String) = row.try_into()?;
            let verdict = match verdict.as_str() {
                "passed" => Verdict::Passed,
                "failed" => Verdict::Failed,
                _ => Verdict::NotJudged,
            };
            self.worst_run = worse(self.worst_run, verdict);
            let is_counted = found >= extra_runs;
            // An invariant that only the extra run violated is listed, with a count of 0.
            for invariant in violations.split_terminator(',') {
                *self.violated.entry(invariant.to_owned()).or_default() += u64::from(is_counted);
            }
            if is_counted {
                match verdict {
                    Verdict::Passed => self.passed += 1,
                    Verdict::Failed => self.failed += 1,
                    Verdict::NotJudged => self.not_judged += 1,
                }
                heads.update(head);
            }
            found += 1;
        }
        if found < expected {
            self.problems.push(format!(
                "Shard {}/{} has lost some of its runs. Run it again, into an empty folder.",
                finished.shard.number, self.shards
            ));
        }
        self.networks.insert(finished.network.clone().unwrap_or_else(|| network_name(false).to_owned()));
        // `Some(true)` is greater than `Some(false)`, which is greater than `None`.
        self.requested_kind_struck = self.requested_kind_struck.max(finished.struck);
        self.required.extend(finished.required.clone());
        Ok(())
    }
}

/// The finished shards in `stores`, grouped by the sweep that they belong to.
fn group_shards(stores: &[Store]) -> Result<BTreeMap<SweepKey, Vec<LocatedShard<'_>>>, StoreError> {
    let sql = "SELECT name, json_array(digest, agent, kinds, plan, schedule_version, world_version), sweep, part \
        FROM shards JOIN sweeps ON sweep = sweeps.id JOIN scenarios ON scenario = digest";
    let mut groups: BTreeMap<SweepKey, Vec<LocatedShard<'_>>> = BTreeMap::new();
    for store in stores.iter().filter(|store| store.has_shards()) {
        let read = |row: &Row<'_>| <(String, String, i64, String)>::try_from(row);
        for (scenario_name, settings, sweep_id, json) in store.query_all(sql, [], read)? {
            let finished: FinishedShard = serde_json::from_str(&json).map_err(|error| store.failed(error))?;
            let FinishedShard { first_seed: Seed(first_seed), runs, shard, .. } = finished;
            let key = SweepKey { scenario_name, settings, first_seed, runs, shard_count: shard.count };
            groups.entry(key).or_default().push(LocatedShard { store, sweep_id, finished });
        }
    }
    Ok(groups)
}
