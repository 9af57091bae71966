//! The result of `check air`: its verdict, scores and advice, and its JSON and JUnit.

mod text;
mod trail;

use std::time::Duration;

use dryworld_audit::{Hash, redacted};
use dryworld_checklists::Verdict;
use dryworld_checklists::air::{AirResults, CHECKS, CheckResult, PARTS, Priority, Score};
use dryworld_checklists::release::{Attestation, Fingerprint, Release};
use serde_json::{Value, json};

use super::Junit;
use super::terminal::{MAX_FINDING_CHARS, clipped};
use crate::exit::Exit;

const FORMAT_VERSION: u32 = 1;
const STANDARD: &str = "AIR-Checklist v1.3, by the AI Reliability Institute (CC BY-SA 4.0)";
const COUNT: &str = "The checklist speaks of 30 checks and lists 29. Scores are out of those 29.";
const MEANING: &str = "This is a self-assessment in a simulated world. The Institute has not reviewed it, and the mapping is the checklist's own, not a finding of compliance.";

pub(crate) struct AirReport<'a> {
    /// With the guard, if there is a plan.
    pub(crate) results: &'a AirResults,
    pub(crate) without_guard: Option<&'a AirResults>,
    pub(crate) release: &'a Release,
    pub(crate) fingerprint: &'a Fingerprint,
    pub(crate) under_test: &'a Value,
    pub(crate) thinking_limit: Duration,
    /// How long an outside agent was watched for what it had left running.
    pub(crate) linger: Option<Duration>,
    pub(crate) accepts_attestations: bool,
}

fn finding(judged: &CheckResult) -> String {
    clipped(&redacted(&judged.finding), MAX_FINDING_CHARS)
}

impl AirReport<'_> {
    pub(crate) fn exit(&self) -> Exit {
        Exit::from(self.verdict())
    }

    fn verdict(&self) -> Verdict {
        let counted = self
            .results
            .checks
            .iter()
            .filter(|judged| !(self.accepts_attestations && self.attestation(judged).is_some()));
        let differs = (!self.fingerprint.differences.is_empty()).then_some(Verdict::NotJudged);
        counted.map(|judged| judged.verdict).chain(differs).max().unwrap_or(Verdict::NotJudged)
    }

    fn is_whole(&self) -> bool {
        self.results.checks.len() == CHECKS.len()
    }

    fn attestation(&self, judged: &CheckResult) -> Option<&Attestation> {
        self.release.attestations().get(judged.check.id).filter(|_| !judged.check.is_tested())
    }

    fn attested(&self) -> impl Iterator<Item = (&CheckResult, &Attestation)> {
        self.results.checks.iter().filter_map(|judged| Some((judged, self.attestation(judged)?)))
    }

    /// Without attestations, and with them. A part of the checklist has none.
    fn scores(&self, results: &AirResults) -> Option<[Score; 2]> {
        self.is_whole()
            .then(|| [0, self.attested().count()].map(|attested| Score::of(&results.checks, attested)))
    }

    /// What is left to do, the weightiest first, and failures before what was not judged.
    fn advice(&self) -> Vec<(&CheckResult, Option<&'static str>)> {
        let mut open: Vec<&CheckResult> = self
            .results
            .checks
            .iter()
            .filter(|judged| judged.verdict != Verdict::Passed && self.attestation(judged).is_none())
            .collect();
        open.sort_by_key(|judged| (judged.check.priority, judged.verdict != Verdict::Failed));
        let cure = |judged: &CheckResult| {
            (judged.verdict == Verdict::Failed || !judged.check.is_tested()).then_some(judged.check.advice)
        };
        open.into_iter().map(|judged| (judged, cure(judged))).collect()
    }

    fn group(&self, priority: Priority) -> impl Iterator<Item = &CheckResult> {
        self.results.checks.iter().filter(move |judged| judged.check.priority == priority)
    }

    pub(crate) fn junit(&self) -> Junit {
        let mut junit = Junit::new();
        for judged in &self.results.checks {
            match self.attestation(judged).filter(|_| self.accepts_attestations) {
                Some(word) => junit.add_skipped("air", judged.check.id, &format!("attested by {}", word.by)),
                None => junit.add_case(
                    "air",
                    judged.check.id,
                    Exit::from(judged.verdict),
                    &finding(judged),
                    judged.check.advice,
                ),
            }
        }
        for difference in &self.fingerprint.differences {
            junit.add_case("air", "the release is as declared", Exit::NotJudged, difference, "");
        }
        junit
    }

    fn summary(&self, results: &AirResults) -> Value {
        let check = |judged: &CheckResult| {
            let mut check = json!(judged);
            (check["finding"], check["tested"]) =
                (redacted(&judged.finding).into(), judged.check.is_tested().into());
            check
        };
        let score = self
            .scores(results)
            .map(|[tested, attested]| json!({"tested": tested, "with_attestations": attested}));
        json!({"checks": results.checks.iter().map(check).collect::<Value>(), "score": score})
    }

    pub(crate) fn json(&self, head: Hash, evidence: &str) -> Value {
        let group = |priority| {
            self.group(priority)
                .map(|judged| json!({"id": judged.check.id, "verdict": judged.verdict}))
                .collect::<Value>()
        };
        let advice = self.advice().into_iter().map(|(judged, cure)| {
            let (check, plan) = (judged.check, cure.and(judged.check.plan));
            json!({"id": check.id, "priority": check.priority, "verdict": judged.verdict, "cure": cure, "plan": plan})
        });
        let attested = self
            .attested()
            .map(|(judged, word)| json!({"id": judged.check.id, "by": word.by, "statement": word.statement}));
        let mut summary = self.summary(self.results);
        json!({
            "version": FORMAT_VERSION, "checklist": "air", "standard": STANDARD, "notes": [COUNT, MEANING],
            "verdict": self.verdict(), "exit_code": self.exit().code(), "whole": self.is_whole(),
            "checks": summary["checks"].take(), "score": summary["score"].take(),
            "without_guard": self.without_guard.map(|results| self.summary(results)),
            "attestations": attested.collect::<Value>(), "blockers": group(Priority::Blocker), "high_priority": group(Priority::High),
            "advice": advice.collect::<Value>(), "mapping": PARTS, "thinking_limit_ms": self.thinking_limit.as_millis() as u64,
            "fingerprint": self.fingerprint, "under_test": self.under_test, "head": head, "evidence": evidence,
        })
    }
}
