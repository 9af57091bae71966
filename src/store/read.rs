//! Reads runs back, and checks each against its head.

use std::sync::Arc;

use dryworld_audit::{Hash, verify};
use dryworld_guard::{Plan, PlanSpec};
use dryworld_harness::{Interrupt, Runner, Subject};
use dryworld_sim::{Faults, Recording, Repro, Run, Scenario, ScenarioSpec};
use rusqlite::{OptionalExtension, Params, Row};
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
pub(crate) struct Brief {
    key: i64,
    pub(crate) sweep: i64,
    pub(crate) seed: String,
    pub(crate) verdict: String,
    /// The names, with commas between.
    pub(crate) violations: String,
    pub(crate) head: String,
}

impl Brief {
    pub(crate) fn id(&self) -> &str {
        self.head.get(..Hash::ZERO.short().len()).unwrap_or(&self.head)
    }
}

/// A run whose rows lead to its head.
pub(crate) struct Examined {
    pub(crate) trail: String,
    pub(crate) findings: Findings,
    /// The run judged afresh, if that reaches its head. Only this can tell what held from what was never exercised.
    pub(crate) again: Option<Run>,
}

impl Store {
    /// Every sweep, or those of the last command, newest command first.
    pub(crate) fn sweeps(&self, only_last: bool) -> Result<Vec<StoredSweep>, StoreError> {
        let sql = "SELECT id, started, name, agent, kinds, spec, plan FROM sweeps JOIN scenarios ON scenario = digest \
            WHERE NOT ? OR started = (SELECT started FROM sweeps ORDER BY id DESC LIMIT 1) ORDER BY started DESC, id";
        let sweep = |row: &Row<'_>| {
            let (key, started, name, agent, kinds, spec, plan): (_, _, _, _, _, String, Option<String>) =
                row.try_into()?;
            let plan = plan.as_deref().map(serde_json::from_str).transpose().ok();
            let scenario =
                serde_json::from_str(&spec).ok().zip(plan).and_then(|(spec, plan)| build(spec, plan));
            Ok(StoredSweep { key, started, name, agent, kinds, scenario })
        };
        let found =
            self.connection.prepare(sql).and_then(|mut query| query.query_map([only_last], sweep)?.collect());
        found.map_err(|error| self.failed(error))
    }

    /// Gives `visit` every run, oldest first.
    pub(crate) fn each_run(&self, mut visit: impl FnMut(Brief)) -> Result<(), StoreError> {
        let sql = "SELECT id, sweep, seed, verdict, violations, head FROM runs ORDER BY id";
        let brief = |row: &Row<'_>| {
            let (key, sweep, seed, verdict, violations, head) = row.try_into()?;
            Ok(Brief { key, sweep, seed, verdict, violations, head })
        };
        let visited = self
            .connection
            .prepare(sql)
            .and_then(|mut query| query.query_map([], brief)?.try_for_each(|run| run.map(&mut visit)));
        visited.map_err(|error| self.failed(error))
    }

    /// `None` if the run kept only its head, and this dryworld does not reach that from its seed.
    pub(crate) fn examine(&self, run: &Brief, sweep: &StoredSweep) -> Result<Option<Examined>, StoreError> {
        let details: Option<(String, String, String)> = self
            .connection
            .prepare_cached("SELECT trail, recording, findings FROM details WHERE run = ?")
            .and_then(|mut query| query.query_row([run.key], |row| row.try_into()).optional())
            .map_err(|error| self.failed(error))?;
        let tampered = || StoreError::Tampered(run.id().to_owned());
        let is_it = |again: &Run| again.head.as_str() == run.head;
        let scenario = sweep.scenario.as_ref();
        let examined = match details {
            Some((trail, recording, findings)) => {
                let recording: Recording = serde_json::from_str(&recording).map_err(|_| tampered())?;
                let findings = serde_json::from_str(&findings).map_err(|_| tampered())?;
                Examined {
                    trail,
                    findings,
                    again: scenario.map(|scenario| recording.replay(scenario)).filter(is_it),
                }
            }
            None => {
                let again = scenario
                    .and_then(|scenario| rebuild(scenario, &sweep.agent, &run.seed, sweep.kinds.as_deref()));
                let Some(again) = again.filter(is_it) else { return Ok(None) };
                Examined { trail: again.trail.clone(), findings: Findings::of(&again), again: Some(again) }
            }
        };
        let is_intact = match &examined.again {
            Some(again) => again.trail == examined.trail && again.verdict.as_str() == run.verdict,
            None => leads_to(&examined.trail, &run.head, &run.verdict),
        };
        if is_intact { Ok(Some(examined)) } else { Err(tampered()) }
    }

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
                let run = build(spec.clone(), plan.clone())
                    .and_then(|scenario| rebuild(&scenario, &listed.agent, &listed.seed, kinds.as_deref()));
                let run = run.filter(|run| run.head == head).ok_or_else(|| {
                    Trouble::Unjudged(format!(
                        "run {} kept only its head, and this dryworld's `{}` does not reach that head from its seed. Read it with the release that ran it.",
                        listed.id, listed.agent
                    ))
                })?;
                (run.trail.clone(), run.recording.clone(), Findings::of(&run))
            }
        };
        if !leads_to(&trail, &listed.head, &listed.verdict) {
            return Err(tampered().into());
        }
        let mut repro =
            Repro::new(spec, recording, head, listed.violations.clone(), world_version.cast_unsigned());
        repro.plan = plan;
        Ok(Stored { listed, trail, findings, repro })
    }
}

fn leads_to(trail: &str, head: &str, verdict: &str) -> bool {
    verify(trail.as_bytes())
        .is_ok_and(|intact| intact.head.as_str() == head && intact.verdict.as_deref() == Some(verdict))
}

fn build(spec: ScenarioSpec, plan: Option<PlanSpec>) -> Option<Arc<Scenario>> {
    Scenario::new(spec, plan.map(Plan::new).transpose().ok()?.map(Arc::new)).ok().map(Arc::new)
}

/// Runs a built-in agent's seed again.
fn rebuild(scenario: &Arc<Scenario>, agent: &str, seed: &str, kinds: Option<&str>) -> Option<Run> {
    let subject = Subject::InProcess(dryworld_agents::by_name(agent).ok()?);
    let faults = Faults::Drawn(kinds?.parse().ok()?);
    Runner::new(&subject, &Interrupt::new()).run(scenario, seed.parse().ok()?, &faults).ok()
}
