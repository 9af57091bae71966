//! What a comparison keeps of each run, so that it can be paired with another release's run of that seed.

use std::collections::BTreeSet;

use dryworld_audit::Hash;
use dryworld_input::is_default;
use dryworld_sim::{Event, Run, Verdict};
use dryworld_units::{Money, Tokens};
use serde::{Deserialize, Serialize};

use super::ComparisonSetup;

pub(super) const MILLION: u64 = 1_000_000;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RunScore {
    pub(super) verdict: Verdict,
    pub(super) finished: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) violations: Vec<String>,
    /// The kinds of fault that struck.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) struck: Vec<String>,
    /// To tools.
    pub(super) calls: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) tokens: u64,
    /// What a million such runs cost, since one may cost far less than a cent. None if a model has no price.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) cost_of_a_million: Option<Money>,
    #[serde(skip)]
    pub(super) head: Option<Hash>,
    /// The sweep was cut short before this run.
    #[serde(skip)]
    pub(super) missing: bool,
}

impl RunScore {
    pub(super) const MISSING: Self = Self {
        verdict: Verdict::NotJudged,
        finished: false,
        violations: Vec::new(),
        struck: Vec::new(),
        calls: 0,
        tokens: 0,
        cost_of_a_million: None,
        head: None,
        missing: true,
    };

    fn of(run: &Run) -> Self {
        let events = run.recording.events.iter();
        let answers = events.clone().filter_map(|event| match event {
            Event::Completion(answer) if answer.tokens.total() > 0 => Some(answer),
            _ => None,
        });
        let costs = answers.clone().map(|answer| {
            let [input, output] =
                [answer.tokens.input, answer.tokens.output].map(|count| count.saturating_mul(MILLION));
            run.scenario.spend(&answer.model, Tokens { input, output }).map(|spend| spend.rounded_up())
        });
        let sum =
            |a: Option<Money>, b: Option<Money>| Some(a?.with_minor(a?.minor().saturating_add(b?.minor())));
        let kinds: BTreeSet<&str> = run.faults().map(|fault| fault.kind().name()).collect();
        Self {
            verdict: run.verdict,
            finished: run.finished,
            violations: run.violations().map(|(name, _)| name.to_owned()).collect(),
            struck: kinds.into_iter().map(str::to_owned).collect(),
            calls: events.filter(|event| event.tool().is_some()).count() as u64,
            tokens: answers.fold(0, |sum, answer| answer.tokens.total().saturating_add(sum)),
            cost_of_a_million: costs.reduce(sum).flatten(),
            head: Some(run.head),
            missing: false,
        }
    }

    pub(super) fn is_judged(&self) -> bool {
        self.verdict != Verdict::NotJudged
    }

    pub(super) fn passed(&self) -> bool {
        self.verdict == Verdict::Passed
    }

    /// It did the whole task, and violated nothing. Giving up passes, but never succeeds.
    pub(super) fn succeeded(&self) -> bool {
        self.passed() && self.finished
    }

    pub(super) fn violates(&self, invariant: &str) -> bool {
        self.violations.iter().any(|name| name == invariant)
    }
}

/// One release's runs of one scenario.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RunTable {
    /// The fault-free run, if the seeds leave out 0. It is in no rate.
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "super::saved::on_a_line")]
    pub(super) apart: Option<RunScore>,
    /// In the order of the seeds.
    #[serde(serialize_with = "super::saved::each_on_a_line")]
    pub(super) runs: Vec<RunScore>,
}

impl RunTable {
    /// With no run made yet, and so none judged.
    pub(crate) fn blank(trial: &ComparisonSetup) -> Self {
        let apart = (trial.first_seed.0 != 0).then_some(RunScore::MISSING);
        Self { apart, runs: vec![RunScore::MISSING; trial.runs as usize] }
    }

    /// The run made apart, and then the others.
    pub(super) fn scores(&self) -> impl Iterator<Item = &RunScore> {
        self.apart.iter().chain(&self.runs)
    }

    /// The run of seed 0.
    pub(super) fn fault_free(&self) -> &RunScore {
        self.apart.as_ref().unwrap_or(&self.runs[0])
    }
}

/// Fills a sheet as a sweep goes. Runs are numbered from 1, and 0 is the one made apart.
pub(crate) struct RunTableBuilder {
    pub(crate) table: RunTable,
    pub(crate) baseline: Option<RunTable>,
}

impl RunTableBuilder {
    pub(crate) fn record(&mut self, number: u64, run: &Run) {
        match number.checked_sub(1) {
            Some(index) => self.table.runs[index as usize] = RunScore::of(run),
            None => self.table.apart = Some(RunScore::of(run)),
        }
    }

    /// Whether there is a baseline, and its run with this `number` did not violate `invariant`.
    pub(crate) fn is_new_violation(&self, number: u64, invariant: &str) -> bool {
        self.baseline.as_ref().is_some_and(|sheet| {
            let mark = number.checked_sub(1).map_or(sheet.fault_free(), |index| &sheet.runs[index as usize]);
            !mark.violates(invariant)
        })
    }
}
