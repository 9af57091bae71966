//! The overall result of an AIR check: its verdict, its scores, and whether the agent may be deployed.

use std::time::Duration;

use dryworld_harness::AgentUnderTest;
use dryworld_input::{FieldError, InputError, unknown_name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AirResults, AirSuite, CHECKS, CheckResult, Priority, ReadinessClass, Score};
use crate::Verdict;
use crate::release::{Attestation, Fingerprint, ObservedRelease, Release};
use crate::under_test::UnderTest;

/// The judged result of an AIR check, which every report of it reads.
pub struct AirAssessment<'a> {
    /// The results that count: those with the guard, if there is a plan.
    pub results: AirResults,
    /// If there is a plan, the results without it, for comparison.
    pub without_guard: Option<AirResults>,
    /// The agent, guard, plan and release that were tested.
    pub under_test: &'a UnderTest,
    /// The release's fingerprint.
    pub fingerprint: Fingerprint,
    /// How long the agent was allowed to wait for its model.
    pub thinking_limit: Duration,
    /// How long an external agent was watched after each run, for anything that it had left running.
    pub linger: Option<Duration>,
    pub(super) release: &'a Release,
    accepts_attestations: bool,
}

/// The two scores of a complete check.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Scores {
    /// Counting only the checks that passed.
    pub tested: Score,
    /// Also counting those that the owner has attested.
    pub with_attestations: Score,
}

/// The checklist's conclusion on whether the agent may be deployed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Deployment {
    /// Only some of the checks were made, so there is no score.
    NoScore,
    /// No: a blocker has not passed.
    Blocked,
    /// No: the blockers passed, but the score is below 80%.
    ScoreTooLow,
    /// Yes, on what was tested.
    Ready(ReadinessClass),
    /// Yes, but only if the owner's attestations are counted.
    ReadyWithAttestations(ReadinessClass),
}

impl Deployment {
    /// The conclusion from a check's `scores`, if it has any, and the verdicts of its `blockers`.
    pub fn of(scores: Option<Scores>, mut blockers: impl Iterator<Item = Verdict>) -> Self {
        let Some(scores) = scores else { return Self::NoScore };
        if blockers.any(|verdict| verdict != Verdict::Passed) {
            Self::Blocked
        } else if scores.tested.deploy {
            Self::Ready(scores.tested.class)
        } else if scores.with_attestations.deploy {
            Self::ReadyWithAttestations(scores.with_attestations.class)
        } else {
            Self::ScoreTooLow
        }
    }
}

/// Advice for a check that has neither passed nor been attested.
#[derive(Clone, Copy)]
pub struct Advice<'a> {
    /// The check's result.
    pub result: &'a CheckResult,
    /// What to change in the agent. A test that could not be judged has none: its finding says what it lacked.
    pub cure: Option<&'static str>,
    /// The lines of a plan that would cure it instead, if any would.
    pub plan: Option<&'static str>,
}

/// A check that cannot be tested from outside, and that the owner has attested.
#[derive(Clone, Copy)]
pub struct AttestedCheck<'a> {
    /// The check's result, which the attestation does not change.
    pub result: &'a CheckResult,
    /// The owner's statement.
    pub attestation: &'a Attestation,
}

impl<'a> AirAssessment<'a> {
    /// Judges the `results` of `suite`. With `accepts_attestations`, an attested check does not keep it from passing.
    pub fn new(
        suite: &AirSuite<'a>,
        under_test: &'a UnderTest,
        results: AirResults,
        without_guard: Option<AirResults>,
        accepts_attestations: bool,
    ) -> Self {
        let release = suite.release;
        let mut observed = ObservedRelease::default();
        let mut saw_real_model = false;
        for recorded in results.runs.iter().filter(|recorded| recorded.script.is_none()) {
            observed.add(&recorded.run);
            saw_real_model = true;
        }
        let mut fingerprint = Fingerprint::new(release, &observed, under_test);
        if !saw_real_model {
            // Nothing was observed, so nothing can be compared with the declaration.
            fingerprint.differences.clear();
        }
        let linger = match suite.agent {
            AgentUnderTest::External(agent) => Some(agent.linger),
            AgentUnderTest::InProcess(_) => None,
        };
        Self {
            results,
            without_guard,
            under_test,
            fingerprint,
            thinking_limit: suite.thinking_limit,
            linger,
            release,
            accepts_attestations,
        }
    }

    /// The worst verdict of the checks that were made, apart from those with an accepted attestation. It is never a
    /// pass if the agent is not as its release file declares.
    pub fn verdict(&self) -> Verdict {
        let counted = self.results.checks.iter().filter(|result| self.accepted_attestation(result).is_none());
        let worst = counted.map(|result| result.verdict).max().unwrap_or(Verdict::NotJudged);
        if self.fingerprint.differences.is_empty() { worst } else { worst.max(Verdict::NotJudged) }
    }

    /// Whether all of the checklist's checks were made.
    pub fn is_complete(&self) -> bool {
        self.results.checks.len() == CHECKS.len()
    }

    /// The owner's attestation of a check. None counts for a check that is tested by behaviour.
    fn attestation(&self, result: &CheckResult) -> Option<&Attestation> {
        if result.check.is_tested() { None } else { self.release.attestations().get(result.check.id) }
    }

    /// The attestation that leaves `result` out of the verdict, if there is one and the user accepts attestations.
    pub fn accepted_attestation(&self, result: &CheckResult) -> Option<&Attestation> {
        if self.accepts_attestations { self.attestation(result) } else { None }
    }

    /// Every check that the owner has attested, accepted or not.
    pub fn attested(&self) -> Vec<AttestedCheck<'_>> {
        let checks = self.results.checks.iter();
        checks
            .filter_map(|result| Some(AttestedCheck { result, attestation: self.attestation(result)? }))
            .collect()
    }

    /// The scores of `results`, which are those with or without the guard. An incomplete check has none.
    pub fn scores(&self, results: &AirResults) -> Option<Scores> {
        self.is_complete().then(|| Scores {
            tested: Score::of(&results.checks, 0),
            with_attestations: Score::of(&results.checks, self.attested().len()),
        })
    }

    /// Whether the checklist allows the agent to be deployed.
    pub fn deployment(&self) -> Deployment {
        let blockers = self.with_priority(Priority::Blocker).map(|result| result.verdict);
        Deployment::of(self.scores(&self.results), blockers)
    }

    /// What is left to do, by priority. Within a priority, failures come before checks that were not judged.
    pub fn advice(&self) -> Vec<Advice<'_>> {
        let mut advice = Vec::new();
        for result in &self.results.checks {
            if result.verdict == Verdict::Passed || self.attestation(result).is_some() {
                continue;
            }
            advice.push(if result.verdict == Verdict::Failed || !result.check.is_tested() {
                Advice { result, cure: Some(result.check.advice), plan: result.check.plan }
            } else {
                Advice { result, cure: None, plan: None }
            });
        }
        advice.sort_by_key(|advice| (advice.result.check.priority, advice.result.verdict != Verdict::Failed));
        advice
    }

    /// The results of the checks that have `priority`.
    pub fn with_priority(&self, priority: Priority) -> impl Iterator<Item = &CheckResult> {
        self.results.checks.iter().filter(move |result| result.check.priority == priority)
    }
}

/// Checks that `release` attests only checks that cannot be tested. An id with a digit in it belongs to another
/// checklist, and is ignored.
pub fn check_attestations(release: &Release) -> Result<(), InputError> {
    let attestable = || CHECKS.iter().filter(|check| !check.is_tested()).map(|check| check.id);
    for id in release.attestations().keys() {
        if id.contains(|c: char| c.is_ascii_digit()) || attestable().any(|known| known == id) {
            continue;
        }
        let message = if CHECKS.iter().any(|check| check.id == id) {
            "this check is judged by behaviour, and no attestation can stand in for that. Remove it."
                .to_owned()
        } else {
            unknown_name("check to attest", id, attestable())
        };
        return Err(release.locate(FieldError::new(format!("attest.{id}"), message)));
    }
    Ok(())
}
