//! Reads whole runs back, and checks each against its head.

use std::path::Path;
use std::sync::Arc;

use dryworld_audit::{Hash, verify};
use dryworld_guard::PlanSpec;
use dryworld_harness::Runner;
use dryworld_input::InputError;
use dryworld_sim::trail::read_rows;
use dryworld_sim::{Fault, Faults, Recording, Repro, Run, Scenario, ScenarioSpec, Tape, TextGrade, Verdict};
use rusqlite::OptionalExtension;

use super::list::{RunListing, RunRow, StoredSweep, build_scenario};
use super::{Store, StoreError, StoredFindings};

/// A run that was read from the store, with all that is needed to show it or replay it.
pub struct StoredRun {
    /// Its id, seed, verdict, scenario and agent.
    pub listing: RunListing,
    /// Its audit trail, which has been checked against its head.
    pub trail: String,
    /// Its violations and other findings, in words.
    pub findings: StoredFindings,
    /// Its scenario and recording, in the form of a repro file.
    pub repro: Repro,
}

impl StoredRun {
    /// The run that the repro file at `path` holds, as the store would give it. A file names no agent and no date.
    pub fn of_repro_file(path: &Path) -> Result<Self, InputError> {
        let repro = Repro::open(path)?;
        let run = repro.recording.replay_quietly(&repro.scenario(&path.display().to_string())?);
        if run.head != repro.head {
            let message = "its recorded calls do not reach its head. It was edited, or saved under a rule that has since been corrected, or its scenario had a tool or an invariant in Rust. Show the stored run instead, or use `dryworld replay`.";
            return Err(InputError::for_file(path.display(), message));
        }
        let listing = RunListing {
            key: 0,
            id: run.head.short().to_owned(),
            head: run.head.to_string(),
            seed: run.recording.seed.to_string(),
            verdict: run.verdict.as_str().to_owned(),
            violations: run.violations().map(|(name, _)| name.to_owned()).collect(),
            scenario: run.scenario.name().to_owned(),
            agent: String::new(),
            started: String::new(),
        };
        Ok(Self { listing, findings: StoredFindings::of(&run), trail: run.trail, repro })
    }
}

/// A stored run whose trail has been checked against its head.
pub struct VerifiedRun {
    /// Its audit trail.
    pub trail: String,
    /// Its violations and other findings, in words.
    pub findings: StoredFindings,
    /// The run replayed and judged again, if that reaches the same head. Only this tells an invariant that held from
    /// one that was never exercised.
    pub replayed: Option<Run>,
    /// Its requests to the model and their answers, if any were kept.
    pub tape: Option<Box<Tape>>,
    /// The grader's verdicts on what the agent said, with their reasons.
    pub grades: Vec<TextGrade>,
}

impl VerifiedRun {
    /// The faults that struck it, in order.
    pub fn faults(&self) -> Vec<String> {
        match &self.replayed {
            Some(replayed) => replayed.faults().map(ToString::to_string).collect(),
            None => read_rows(&self.trail).filter_map(|row| row.fault).collect(),
        }
    }
}

/// A row of the `details` table: everything about a run beyond its head and its verdict.
struct RunDetails {
    trail: String,
    recording: Recording,
    findings: StoredFindings,
}

impl Store {
    /// Reads `run`, which belongs to `sweep`, and checks it. `None` if only its head was stored, and running its seed
    /// again in this version of dryworld does not reach that head.
    pub fn verify_run(&self, run: &RunRow, sweep: &StoredSweep) -> Result<Option<VerifiedRun>, StoreError> {
        let has_same_head = |replayed: &Run| replayed.head.as_str() == run.head;
        let scenario = sweep.scenario.as_ref();
        let verified = match self.details(run.key, run.id())? {
            Some(RunDetails { trail, recording, findings }) => {
                let replayed = scenario.map(|scenario| recording.replay(scenario)).filter(has_same_head);
                let grades = recording.grades.unwrap_or_default();
                VerifiedRun { trail, findings, replayed, tape: recording.tape, grades }
            }
            None => {
                let faults = self.faults_of(run.key, run.id(), sweep.kinds.as_deref())?;
                let rerun = scenario.zip(faults).and_then(|(scenario, faults)| {
                    rerun_built_in_agent(scenario, &sweep.agent, &run.seed, &faults)
                });
                let Some(rerun) = rerun.filter(has_same_head) else { return Ok(None) };
                let findings = StoredFindings::of(&rerun);
                let trail = rerun.trail.clone();
                VerifiedRun { trail, findings, replayed: Some(rerun), tape: None, grades: Vec::new() }
            }
        };
        let is_intact = match &verified.replayed {
            Some(replayed) => replayed.trail == verified.trail && replayed.verdict.as_str() == run.verdict,
            None => trail_matches(&verified.trail, &run.head, &run.verdict),
        };
        if is_intact { Ok(Some(verified)) } else { Err(StoreError::Tampered(run.id().to_owned())) }
    }

    /// The run whose head starts with `id`. With no id, the last command's last failure, or else its last run.
    pub fn find(&self, id: Option<&str>) -> Result<StoredRun, StoreError> {
        let listing = match id {
            Some(id) => self.by_id(id)?,
            None => self.last()?,
        };
        let sql = "SELECT spec, plan, kinds, world_version FROM runs JOIN sweeps ON sweep = sweeps.id \
            JOIN scenarios ON scenario = digest WHERE runs.id = ?";
        let columns = self.connection.query_row(sql, [listing.key], |row| row.try_into());
        let (spec, plan, kinds, world_version): (String, Option<String>, Option<String>, i64) =
            columns.map_err(|error| self.failed(error))?;
        let tampered = || StoreError::Tampered(listing.id.clone());
        let spec: ScenarioSpec = serde_json::from_str(&spec).map_err(|_| tampered())?;
        let plan: Option<PlanSpec> =
            plan.as_deref().map(serde_json::from_str).transpose().map_err(|_| tampered())?;
        let head: Hash = listing.head.parse().map_err(|_| tampered())?;

        let RunDetails { trail, recording, findings } = match self.details(listing.key, &listing.id)? {
            Some(details) => details,
            None => {
                // Only `prune` leaves a run with no details and no way to rebuild it.
                let is_built_in = dryworld_agents::by_name(&listing.agent).is_ok();
                let Some(faults) =
                    self.faults_of(listing.key, &listing.id, kinds.as_deref())?.filter(|_| is_built_in)
                else {
                    let has_passed = listing.verdict == Verdict::Passed.as_str();
                    return Err(if has_passed {
                        StoreError::Pruned(listing.id)
                    } else {
                        StoreError::NotReproducible { id: listing.id, agent: listing.agent }
                    });
                };
                let rerun = build_scenario(spec.clone(), plan.clone()).and_then(|scenario| {
                    rerun_built_in_agent(&scenario, &listing.agent, &listing.seed, &faults)
                });
                let Some(rerun) = rerun.filter(|rerun| rerun.head == head) else {
                    return Err(StoreError::NotReproducible { id: listing.id, agent: listing.agent });
                };
                RunDetails {
                    findings: StoredFindings::of(&rerun),
                    trail: rerun.trail,
                    recording: rerun.recording,
                }
            }
        };
        if !trail_matches(&trail, &listing.head, &listing.verdict) {
            return Err(tampered());
        }
        let mut repro =
            Repro::new(spec, recording, head, listing.violations.clone(), world_version.cast_unsigned());
        repro.plan = plan;
        Ok(StoredRun { listing, trail, findings, repro })
    }

    /// The faults under which to rebuild the run whose row has this `key`: those stored with it, or else a draw from its
    /// sweep's `kinds`. `None` if there are neither. `id` is for errors.
    fn faults_of(&self, key: i64, id: &str, kinds: Option<&str>) -> Result<Option<Faults>, StoreError> {
        if self.has_table("faults")
            && let Some(list) = self
                .query_all("SELECT list FROM faults WHERE run = ?", [key], |row| row.get::<_, String>(0))?
                .pop()
        {
            let listed: Vec<Fault> =
                serde_json::from_str(&list).map_err(|_| StoreError::Tampered(id.to_owned()))?;
            return Ok(Some(listed.into_iter().collect()));
        }
        Ok(kinds.and_then(|kinds| kinds.parse().ok()).map(Faults::Drawn))
    }

    /// The details of the run whose row has this `key`, or `None` if only its head was stored. `id` is for errors.
    fn details(&self, key: i64, id: &str) -> Result<Option<RunDetails>, StoreError> {
        let columns: Option<(String, String, String)> = self
            .connection
            .prepare_cached("SELECT trail, recording, findings FROM details WHERE run = ?")
            .and_then(|mut query| query.query_row([key], |row| row.try_into()).optional())
            .map_err(|error| self.failed(error))?;
        let Some((trail, recording, findings)) = columns else { return Ok(None) };
        let tampered = |_| StoreError::Tampered(id.to_owned());
        Ok(Some(RunDetails {
            trail,
            recording: serde_json::from_str(&recording).map_err(tampered)?,
            findings: serde_json::from_str(&findings).map_err(tampered)?,
        }))
    }
}

/// Whether the hash chain of `trail` is intact, and ends with this `head` and this `verdict`.
fn trail_matches(trail: &str, head: &str, verdict: &str) -> bool {
    verify(trail.as_bytes())
        .is_ok_and(|verified| verified.head.as_str() == head && verified.verdict.as_deref() == Some(verdict))
}

/// Runs a seed again with the built-in agent called `agent`. `None` if there is no such agent.
fn rerun_built_in_agent(scenario: &Arc<Scenario>, agent: &str, seed: &str, faults: &Faults) -> Option<Run> {
    let agent = dryworld_agents::by_name(agent).ok()?;
    Runner::in_process(agent).run(scenario, seed.parse().ok()?, faults).ok()
}
