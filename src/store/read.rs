//! Reads runs back, and checks each against its head.

use dryworld_audit::{Hash, verify};
use dryworld_guard::{Plan, PlanSpec};
use dryworld_harness::{Interrupt, Runner, Subject};
use dryworld_sim::{Faults, Recording, Repro, Run, ScenarioSpec, Seed};
use rusqlite::{Params, Row};
use serde::Serialize;

use super::{Findings, Store, StoreError};
use crate::exit::Trouble;

const MIN_ID_DIGITS: usize = 4;
const SELECT: &str = "SELECT runs.id, head, seed, verdict, violations, name, agent, started \
    FROM runs JOIN sweeps ON sweep = sweeps.id JOIN scenarios ON scenario = digest";

/// A run as `list` shows it.
#[derive(Serialize)]
pub(crate) struct Listed {
    #[serde(skip)]
    key: i64,
    pub(crate) id: String,
    pub(crate) head: String,
    pub(crate) seed: String,
    pub(crate) verdict: String,
    pub(crate) violations: Vec<String>,
    pub(crate) scenario: String,
    pub(crate) agent: String,
    pub(crate) started: String,
}

impl Listed {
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

/// A whole run.
pub(crate) struct Stored {
    pub(crate) listed: Listed,
    pub(crate) trail: String,
    pub(crate) findings: Findings,
    pub(crate) repro: Repro,
}

impl Store {
    /// The newest runs, newest first.
    pub(crate) fn latest(&self, count: u32, only_not_passed: bool) -> Result<Vec<Listed>, StoreError> {
        let sql = format!("{SELECT} WHERE verdict != 'passed' OR NOT ? ORDER BY runs.id DESC LIMIT ?");
        self.select(&sql, (only_not_passed, count))
    }

    fn select(&self, sql: &str, parameters: impl Params) -> Result<Vec<Listed>, StoreError> {
        let found = self
            .connection
            .prepare(sql)
            .and_then(|mut query| query.query_map(parameters, Listed::from_row)?.collect());
        found.map_err(|error| self.failed(error))
    }

    /// The run whose head starts with `id`. With no id it is the last command's last failure, or else its last run.
    pub(crate) fn find(&self, id: Option<&str>) -> Result<Stored, Trouble> {
        let listed = match id {
            Some(id) => self.by_id(id)?,
            None => {
                let last =
                    "SELECT started FROM sweeps WHERE id = (SELECT sweep FROM runs ORDER BY id DESC LIMIT 1)";
                let order = "verdict = 'failed' DESC, verdict = 'passed', runs.id DESC";
                let found =
                    self.select(&format!("{SELECT} WHERE started = ({last}) ORDER BY {order} LIMIT 1"), [])?;
                found.into_iter().next().ok_or_else(|| StoreError::Empty(self.folder.clone()))?
            }
        };
        self.load(listed)
    }

    fn by_id(&self, id: &str) -> Result<Listed, StoreError> {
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

    fn load(&self, listed: Listed) -> Result<Stored, Trouble> {
        type Columns =
            (String, Option<String>, Option<String>, i64, Option<String>, Option<String>, Option<String>);
        let sql = "SELECT spec, plan, kinds, world_version, trail, recording, findings FROM runs JOIN sweeps ON sweep = sweeps.id \
            JOIN scenarios ON scenario = digest LEFT JOIN details ON run = runs.id WHERE runs.id = ?";
        let columns = self.connection.query_row(sql, [listed.key], |row| Columns::try_from(row));
        let (spec, plan, kinds, world_version, trail, recording, findings) =
            columns.map_err(|error| self.failed(error))?;
        let tampered = || StoreError::Tampered(listed.id.clone());
        let spec: ScenarioSpec = serde_json::from_str(&spec).map_err(|_| tampered())?;
        let plan: Option<PlanSpec> =
            plan.as_deref().map(serde_json::from_str).transpose().map_err(|_| tampered())?;
        let head: Hash = listed.head.parse().map_err(|_| tampered())?;
        let (trail, recording, findings): (String, Recording, Findings) = match (trail, recording, findings) {
            (Some(trail), Some(recording), Some(findings)) => {
                let recording = serde_json::from_str(&recording).map_err(|_| tampered())?;
                (trail, recording, serde_json::from_str(&findings).map_err(|_| tampered())?)
            }
            _ => {
                let run = rebuild(&listed, &spec, plan.clone(), kinds.as_deref()).filter(|run| run.head == head).ok_or_else(|| {
                    Trouble::Unjudged(format!(
                        "run {} kept only its head, and this dryworld's `{}` does not reach that head from its seed. Read it with the release that ran it.",
                        listed.id, listed.agent
                    ))
                })?;
                (run.trail.clone(), run.recording.clone(), Findings::of(&run))
            }
        };
        if !verify(trail.as_bytes())
            .is_ok_and(|intact| intact.head == head && intact.verdict.as_ref() == Some(&listed.verdict))
        {
            return Err(tampered().into());
        }
        let mut repro =
            Repro::new(spec, recording, head, listed.violations.clone(), world_version.cast_unsigned());
        repro.plan = plan;
        Ok(Stored { listed, trail, findings, repro })
    }
}

/// Runs a built-in agent's seed again.
fn rebuild(listed: &Listed, spec: &ScenarioSpec, plan: Option<PlanSpec>, kinds: Option<&str>) -> Option<Run> {
    let scenario =
        dryworld_sim::Scenario::new(spec.clone(), plan.map(Plan::new).transpose().ok()?.map(Into::into))
            .ok()?
            .into();
    let subject = Subject::InProcess(dryworld_agents::by_name(&listed.agent).ok()?);
    let seed: Seed = listed.seed.parse().ok()?;
    Runner::new(&subject, &Interrupt::new()).run(&scenario, seed, &Faults::Drawn(kinds?.parse().ok()?)).ok()
}
