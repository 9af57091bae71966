//! Lists sweeps and runs, and finds a run by its id. Nothing here reads a run's rows.

use std::sync::Arc;

use dryworld_audit::Hash;
use dryworld_sim::Scenario;
use rusqlite::{Params, Row};
use serde::Serialize;

use super::read::build_scenario;
use super::{Store, StoreError};

const MIN_ID_DIGITS: usize = 4;
const SELECT: &str = "SELECT runs.id, head, seed, verdict, violations, name, agent, started \
    FROM runs JOIN sweeps ON sweep = sweeps.id JOIN scenarios ON scenario = digest";

/// A run as `list` shows it.
#[derive(Serialize)]
pub(crate) struct RunListing {
    #[serde(skip)]
    pub(super) key: i64,
    pub(crate) id: String,
    pub(crate) head: String,
    pub(crate) seed: String,
    pub(crate) verdict: String,
    pub(crate) violations: Vec<String>,
    pub(crate) scenario: String,
    pub(crate) agent: String,
    pub(crate) started: String,
}

impl RunListing {
    fn from_row(row: &Row<'_>) -> rusqlite::Result<Self> {
        let (head, violations): (String, String) = (row.get(1)?, row.get(4)?);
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

/// One scenario in one command.
pub(crate) struct StoredSweep {
    pub(crate) key: i64,
    pub(crate) started: String,
    pub(crate) name: String,
    pub(crate) agent: String,
    /// The kinds of fault that its seeds drew from, if they drew.
    pub(crate) kinds: Option<String>,
    /// `None` if this dryworld cannot build it.
    pub(crate) scenario: Option<Arc<Scenario>>,
}

/// What the store has of every run.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RunRow {
    pub(super) key: i64,
    pub(crate) sweep: i64,
    pub(crate) seed: String,
    pub(crate) verdict: String,
    /// The names, with commas between.
    pub(crate) violations: String,
    pub(crate) head: String,
    /// Whether it only repeats a failure, shrunk.
    pub(crate) is_shrunk: bool,
}

impl RunRow {
    pub(crate) fn id(&self) -> &str {
        self.head.get(..Hash::ZERO.short().len()).unwrap_or(&self.head)
    }
}

impl Store {
    /// Every sweep, newest command first, or only those of the command that `started` then.
    pub(crate) fn sweeps(&self, started: Option<&str>) -> Result<Vec<StoredSweep>, StoreError> {
        let sql = "SELECT id, started, name, agent, kinds, spec, plan FROM sweeps JOIN scenarios ON scenario = digest \
            WHERE started = coalesce(?, started) ORDER BY started DESC, id";
        let sweep = |row: &Row<'_>| {
            let (key, started, name, agent, kinds, spec, plan): (_, _, _, _, _, String, Option<String>) =
                row.try_into()?;
            let plan = plan.as_deref().map(serde_json::from_str).transpose().ok();
            let scenario = serde_json::from_str(&spec)
                .ok()
                .zip(plan)
                .and_then(|(spec, plan)| build_scenario(spec, plan));
            Ok(StoredSweep { key, started, name, agent, kinds, scenario })
        };
        let found =
            self.connection.prepare(sql).and_then(|mut query| query.query_map([started], sweep)?.collect());
        found.map_err(|error| self.failed(error))
    }

    /// Gives `visit` every run, oldest first.
    pub(crate) fn each_run(&self, mut visit: impl FnMut(RunRow)) -> Result<(), StoreError> {
        let shrunk = if self.has_table("shrunk") { "SELECT run FROM shrunk" } else { "" };
        let sql = format!(
            "SELECT id, sweep, seed, verdict, violations, head, id IN ({shrunk}) FROM runs ORDER BY id"
        );
        let brief = |row: &Row<'_>| {
            let (key, sweep, seed, verdict, violations, head, is_shrunk) = row.try_into()?;
            Ok(RunRow { key, sweep, seed, verdict, violations, head, is_shrunk })
        };
        let visited = self
            .connection
            .prepare(&sql)
            .and_then(|mut query| query.query_map([], brief)?.try_for_each(|run| run.map(&mut visit)));
        visited.map_err(|error| self.failed(error))
    }

    /// The newest runs, newest first.
    pub(crate) fn latest(&self, count: u32, only_not_passed: bool) -> Result<Vec<RunListing>, StoreError> {
        let sql = format!("{SELECT} WHERE verdict != 'passed' OR NOT ? ORDER BY runs.id DESC LIMIT ?");
        self.select(&sql, (only_not_passed, count))
    }

    fn select(&self, sql: &str, parameters: impl Params) -> Result<Vec<RunListing>, StoreError> {
        let found = self
            .connection
            .prepare(sql)
            .and_then(|mut query| query.query_map(parameters, RunListing::from_row)?.collect());
        found.map_err(|error| self.failed(error))
    }

    /// The last command's last failure, or else its last run.
    pub(super) fn last(&self) -> Result<RunListing, StoreError> {
        let last = "SELECT started FROM sweeps WHERE id = (SELECT sweep FROM runs ORDER BY id DESC LIMIT 1)";
        let order = "verdict = 'failed' DESC, verdict = 'passed', runs.id DESC";
        let found =
            self.select(&format!("{SELECT} WHERE started = ({last}) ORDER BY {order} LIMIT 1"), [])?;
        found.into_iter().next().ok_or_else(|| StoreError::Empty(self.folder.clone()))
    }

    pub(super) fn by_id(&self, id: &str) -> Result<RunListing, StoreError> {
        let prefix = id.trim().to_ascii_lowercase();
        if prefix.len() < MIN_ID_DIGITS || !prefix.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(StoreError::NoSuchRun(id.to_owned()));
        }
        // Runs with one head are one run. A copy that has its rows is the best to read.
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
