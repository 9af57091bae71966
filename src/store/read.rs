//! Reads runs back, and checks each against its head.

use std::sync::Arc;

use dryworld_audit::{Hash, verify};
use dryworld_guard::{Plan, PlanSpec};
use dryworld_harness::{AgentUnderTest, Interrupt, Runner};
use dryworld_sim::{Faults, Recording, Repro, Run, Scenario, ScenarioSpec};
use rusqlite::OptionalExtension;

use super::list::{RunListing, RunRow, StoredSweep};
use super::{Store, StoreError, StoredFindings};
use crate::exit::CliError;

/// A whole run.
pub(crate) struct StoredRun {
    pub(crate) listing: RunListing,
    pub(crate) trail: String,
    pub(crate) findings: StoredFindings,
    pub(crate) repro: Repro,
}

/// A run whose rows lead to its head.
pub(crate) struct VerifiedRun {
    pub(crate) trail: String,
    pub(crate) findings: StoredFindings,
    /// The run judged afresh, if that reaches its head. Only this can tell what held from what was never exercised.
    pub(crate) replayed: Option<Run>,
}

impl Store {
    /// `None` if the run kept only its head, and this dryworld does not reach that from its seed.
    pub(crate) fn verify_run(
        &self,
        run: &RunRow,
        sweep: &StoredSweep,
    ) -> Result<Option<VerifiedRun>, StoreError> {
        let is_it = |again: &Run| again.head.as_str() == run.head;
        let scenario = sweep.scenario.as_ref();
        let examined = match self.details(run.key, run.id())? {
            Some((trail, recording, findings)) => VerifiedRun {
                trail,
                findings,
                replayed: scenario.map(|scenario| recording.replay(scenario)).filter(is_it),
            },
            None => {
                let again = scenario.and_then(|scenario| {
                    rerun_built_in_agent(scenario, &sweep.agent, &run.seed, sweep.kinds.as_deref())
                });
                let Some(again) = again.filter(is_it) else { return Ok(None) };
                VerifiedRun {
                    trail: again.trail.clone(),
                    findings: StoredFindings::of(&again),
                    replayed: Some(again),
                }
            }
        };
        let is_intact = match &examined.replayed {
            Some(again) => again.trail == examined.trail && again.verdict.as_str() == run.verdict,
            None => trail_matches(&examined.trail, &run.head, &run.verdict),
        };
        if is_intact { Ok(Some(examined)) } else { Err(StoreError::Tampered(run.id().to_owned())) }
    }

    /// The run whose head starts with `id`. With no id it is the last command's last failure, or else its last run.
    pub(crate) fn find(&self, id: Option<&str>) -> Result<StoredRun, CliError> {
        let listed = id.map_or_else(|| self.last(), |id| self.by_id(id))?;
        let sql = "SELECT spec, plan, kinds, world_version FROM runs JOIN sweeps ON sweep = sweeps.id \
            JOIN scenarios ON scenario = digest WHERE runs.id = ?";
        let columns = self.connection.query_row(sql, [listed.key], |row| row.try_into());
        let (spec, plan, kinds, world_version): (String, Option<String>, Option<String>, i64) =
            columns.map_err(|error| self.failed(error))?;
        let tampered = || StoreError::Tampered(listed.id.clone());
        let spec: ScenarioSpec = serde_json::from_str(&spec).map_err(|_| tampered())?;
        let plan: Option<PlanSpec> =
            plan.as_deref().map(serde_json::from_str).transpose().map_err(|_| tampered())?;
        let head: Hash = listed.head.parse().map_err(|_| tampered())?;
        let (trail, recording, findings) = match self.details(listed.key, &listed.id)? {
            Some(details) => details,
            None => {
                let run = build_scenario(spec.clone(), plan.clone()).and_then(|scenario| {
                    rerun_built_in_agent(&scenario, &listed.agent, &listed.seed, kinds.as_deref())
                });
                let run = run.filter(|run| run.head == head).ok_or_else(|| {
                    CliError::NotJudged(format!(
                        "run {} kept only its head, and this dryworld's `{}` does not reach that head from its seed. Read it with the release that ran it.",
                        listed.id, listed.agent
                    ))
                })?;
                (run.trail.clone(), run.recording.clone(), StoredFindings::of(&run))
            }
        };
        if !trail_matches(&trail, &listed.head, &listed.verdict) {
            return Err(tampered().into());
        }
        let mut repro =
            Repro::new(spec, recording, head, listed.violations.clone(), world_version.cast_unsigned());
        repro.plan = plan;
        Ok(StoredRun { listing: listed, trail, findings, repro })
    }

    /// What is kept of the run at `key`, unless that is only its head. Errors call it `id`.
    fn details(&self, key: i64, id: &str) -> Result<Option<(String, Recording, StoredFindings)>, StoreError> {
        let texts: Option<(String, String, String)> = self
            .connection
            .prepare_cached("SELECT trail, recording, findings FROM details WHERE run = ?")
            .and_then(|mut query| query.query_row([key], |row| row.try_into()).optional())
            .map_err(|error| self.failed(error))?;
        let decode = |(trail, recording, findings): (String, String, String)| {
            Ok((trail, serde_json::from_str(&recording)?, serde_json::from_str(&findings)?))
        };
        texts.map(decode).transpose().map_err(|_: serde_json::Error| StoreError::Tampered(id.to_owned()))
    }
}

fn trail_matches(trail: &str, head: &str, verdict: &str) -> bool {
    verify(trail.as_bytes())
        .is_ok_and(|intact| intact.head.as_str() == head && intact.verdict.as_deref() == Some(verdict))
}

pub(super) fn build_scenario(spec: ScenarioSpec, plan: Option<PlanSpec>) -> Option<Arc<Scenario>> {
    Scenario::new(spec, plan.map(Plan::new).transpose().ok()?.map(Arc::new)).ok().map(Arc::new)
}

/// Runs a built-in agent's seed again.
fn rerun_built_in_agent(
    scenario: &Arc<Scenario>,
    agent: &str,
    seed: &str,
    kinds: Option<&str>,
) -> Option<Run> {
    let subject = AgentUnderTest::InProcess(dryworld_agents::by_name(agent).ok()?);
    let faults = Faults::Drawn(kinds?.parse().ok()?);
    Runner::new(&subject, &Interrupt::new()).run(scenario, seed.parse().ok()?, &faults).ok()
}
