//! Lists sweeps and runs, and finds a run by its id. Nothing here reads a run's trail.

use std::sync::Arc;

use dryworld_audit::Hash;
use dryworld_guard::{Plan, PlanSpec};
use dryworld_sim::{Scenario, ScenarioSpec, Verdict};
use rusqlite::{Params, Row};
use serde::Serialize;

use super::{Store, StoreError};

const MIN_ID_DIGITS: usize = 4;
const SELECT: &str = "SELECT runs.id, head, seed, verdict, violations, name, agent, started \
    FROM runs JOIN sweeps ON sweep = sweeps.id JOIN scenarios ON scenario = digest";

/// A stored run as `dryworld list runs` shows it, with the names of its scenario and its agent.
#[derive(Serialize)]
pub struct RunListing {
    /// The key of its row.
    #[serde(skip)]
    pub(super) key: i64,
    /// The start of its head.
    pub id: String,
    /// The hash of its trail's last row.
    pub head: String,
    /// Its seed.
    pub seed: String,
    /// Its verdict.
    pub verdict: String,
    /// The invariants that it violated.
    pub violations: Vec<String>,
    /// The scenario's name.
    pub scenario: String,
    /// The agent's name in the store.
    pub agent: String,
    /// When its command started.
    pub started: String,
}

impl RunListing {
    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        let head: String = row.get(1)?;
        let violations: String = row.get(4)?;
        Ok(Self {
            key: row.get(0)?,
            id: head.chars().take(Hash::ZERO.short().len()).collect(),
            head,
            seed: row.get(2)?,
            verdict: row.get(3)?,
            violations: violations.split_terminator(',').map(str::to_owned).collect(),
            scenario: row.get(5)?,
            agent: row.get(6)?,
            started: row.get(7)?,
        })
    }
}

/// A stored sweep: one agent's runs of one scenario, in one command.
pub struct StoredSweep {
    /// The key of its row.
    pub key: i64,
    /// When its command started.
    pub started: String,
    /// The scenario's name.
    pub name: String,
    /// The agent's name in the store.
    pub agent: String,
    /// The kinds of fault that its seeds drew from. `None` if its faults were a fixed list.
    pub kinds: Option<String>,
    /// The scenario with its plan. `None` if they are not valid in this version of dryworld.
    pub scenario: Option<Arc<Scenario>>,
    /// Whether a plan was in force.
    pub has_plan: bool,
}

impl StoredSweep {
    /// The digest of its scenario, if that is valid in this version of dryworld.
    pub fn digest(&self) -> Option<Hash> {
        self.scenario.as_ref().map(|scenario| scenario.digest())
    }
}

/// A row of the `runs` table: the part of a run that is stored even when its trail is not.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct RunRow {
    /// The key of its row. Later runs have higher keys.
    pub key: i64,
    /// The key of its sweep.
    pub sweep: i64,
    /// Its seed.
    pub seed: String,
    /// Its verdict.
    pub verdict: String,
    /// The invariants that it violated, joined by commas.
    pub violations: String,
    /// The hash of its trail's last row.
    pub head: String,
    /// Whether it is a shrunk copy of a failure, which no count includes.
    pub is_shrunk: bool,
}

impl RunRow {
    /// The start of its head, which `dryworld show` takes.
    pub fn id(&self) -> &str {
        self.head.get(..Hash::ZERO.short().len()).unwrap_or(&self.head)
    }

    /// Whether its verdict is a pass.
    pub fn has_passed(&self) -> bool {
        self.verdict == Verdict::Passed.as_str()
    }
}

impl Store {
    /// Every sweep, newest command first. With `started`, only the sweeps of the command that started then.
    pub fn sweeps(&self, started: Option<&str>) -> Result<Vec<StoredSweep>, StoreError> {
        let sql = "SELECT id, started, name, agent, kinds, spec, plan FROM sweeps JOIN scenarios ON scenario = digest \
            WHERE started = coalesce(?, started) ORDER BY started DESC, id";
        self.query_all(sql, [started], |row| {
            let (key, started, name, agent, kinds, spec, plan): (_, _, _, _, _, String, Option<String>) =
                row.try_into()?;
            Ok(StoredSweep {
                key,
                started,
                name,
                agent,
                kinds,
                scenario: parse_scenario(&spec, plan.as_deref()),
                has_plan: plan.is_some(),
            })
        })
    }

    /// Calls `visit` with every run, oldest first.
    pub fn each_run(&self, mut visit: impl FnMut(RunRow)) -> Result<(), StoreError> {
        let shrunk = if self.has_table("shrunk") { "SELECT run FROM shrunk" } else { "" };
        let sql = format!(
            "SELECT id, sweep, seed, verdict, violations, head, id IN ({shrunk}) FROM runs ORDER BY id"
        );
        let read = |row: &Row<'_>| {
            let (key, sweep, seed, verdict, violations, head, is_shrunk) = row.try_into()?;
            Ok(RunRow { key, sweep, seed, verdict, violations, head, is_shrunk })
        };
        let visited = self
            .connection
            .prepare(&sql)
            .and_then(|mut query| query.query_map([], read)?.try_for_each(|run| run.map(&mut visit)));
        visited.map_err(|error| self.failed(error))
    }

    /// Up to `count` of the newest runs, newest first.
    pub fn latest(&self, count: u32, only_not_passed: bool) -> Result<Vec<RunListing>, StoreError> {
        let sql = format!("{SELECT} WHERE verdict != 'passed' OR NOT ? ORDER BY runs.id DESC LIMIT ?");
        self.select(&sql, (only_not_passed, count))
    }

    fn select(&self, sql: &str, parameters: impl Params) -> Result<Vec<RunListing>, StoreError> {
        self.query_all(sql, parameters, RunListing::from_row)
    }

    /// The last command's last failure, or else its last run.
    pub(super) fn last(&self) -> Result<RunListing, StoreError> {
        let last = "SELECT started FROM sweeps WHERE id = (SELECT sweep FROM runs ORDER BY id DESC LIMIT 1)";
        let order = "verdict = 'failed' DESC, verdict = 'passed', runs.id DESC";
        let found =
            self.select(&format!("{SELECT} WHERE started = ({last}) ORDER BY {order} LIMIT 1"), [])?;
        found.into_iter().next().ok_or_else(|| StoreError::Empty(self.folder.clone()))
    }

    /// The run whose head starts with `id`.
    pub(super) fn by_id(&self, id: &str) -> Result<RunListing, StoreError> {
        let prefix = id.trim().to_ascii_lowercase();
        if prefix.len() < MIN_ID_DIGITS || !prefix.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(StoreError::NoSuchRun(id.to_owned()));
        }
        // Runs with the same head are copies of one run. Prefer a copy whose trail was stored.
        let sql = format!(
            "{SELECT} WHERE head GLOB ? ORDER BY runs.id IN (SELECT run FROM details) DESC, runs.id DESC"
        );
        let found = self.select(&sql, [format!("{prefix}*")])?;
        if found.iter().any(|other| other.head != found[0].head) {
            return Err(StoreError::Ambiguous(id.to_owned()));
        }
        found.into_iter().next().ok_or_else(|| StoreError::NoSuchRun(id.to_owned()))
    }
}

fn parse_scenario(spec: &str, plan: Option<&str>) -> Option<Arc<Scenario>> {
    let plan = plan.map(serde_json::from_str).transpose().ok()?;
    build_scenario(serde_json::from_str(spec).ok()?, plan)
}

/// The scenario under its plan. `None` if either is not valid in this version of dryworld.
pub(super) fn build_scenario(spec: ScenarioSpec, plan: Option<PlanSpec>) -> Option<Arc<Scenario>> {
    let plan = plan.map(Plan::new).transpose().ok()?;
    Scenario::new(spec, plan.map(Arc::new)).ok().map(Arc::new)
}
