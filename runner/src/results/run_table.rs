//! The score of every run, which a comparison keeps in order to pair two releases' runs of the same seed.

use std::collections::BTreeSet;

use dryworld_audit::Hash;
use dryworld_input::is_default;
use dryworld_sim::{Event, Run, Seed, Verdict};
use dryworld_units::Money;
use serde::ser::Error;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::to_raw_value;

use super::FAULT_FREE_RUN;

pub(crate) const MILLION: u64 = 1_000_000;

/// The score of one run in a comparison: its verdict and what it cost. A saved baseline holds these.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RunScore {
    pub(crate) verdict: Verdict,
    /// Whether the agent finished the task.
    pub(crate) finished: bool,
    /// The invariants that it violated.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) violations: Vec<String>,
    /// The names of the kinds of fault that struck.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) struck: Vec<String>,
    /// The number of tool calls.
    pub(crate) calls: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) tokens: u64,
    /// The cost of a million such runs, since one may cost far less than a cent. `None` if a model has no price.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cost_of_a_million: Option<Money>,
    /// `None` for a run that was read from a saved baseline.
    #[serde(skip)]
    pub(crate) head: Option<Hash>,
    /// Whether the sweep was cut short before this run was made.
    #[serde(skip)]
    pub(crate) missing: bool,
}

impl RunScore {
    /// The placeholder for a run that has not been made.
    pub(crate) const MISSING: Self = Self {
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
        let mut tokens: u64 = 0;
        let mut costs = Vec::new();
        for event in &run.recording.events {
            if let Event::Completion(answer) = event
                && answer.tokens.total() > 0
            {
                tokens = tokens.saturating_add(answer.tokens.total());
                for (model, used) in answer.tokens_by_model() {
                    let a_million_times = used.map(|count| count.saturating_mul(MILLION));
                    costs.push(run.scenario.spend(model, a_million_times).map(|spend| spend.rounded_up()));
                }
            }
        }
        let kinds: BTreeSet<&str> = run.faults().map(|fault| fault.kind().name()).collect();
        Self {
            verdict: run.verdict,
            finished: run.finished,
            violations: run.violations().map(|(name, _)| name.to_owned()).collect(),
            struck: kinds.into_iter().map(str::to_owned).collect(),
            calls: run.recording.events.iter().filter(|event| event.tool().is_some()).count() as u64,
            tokens,
            cost_of_a_million: total_cost(&costs),
            head: Some(run.head),
            missing: false,
        }
    }

    pub(crate) fn is_judged(&self) -> bool {
        self.verdict != Verdict::NotJudged
    }

    pub(crate) fn passed(&self) -> bool {
        self.verdict == Verdict::Passed
    }

    /// Whether the agent finished the task and violated nothing. An agent that gives up passes, but does not succeed.
    pub(crate) fn succeeded(&self) -> bool {
        self.passed() && self.finished
    }

    pub(crate) fn violates(&self, invariant: &str) -> bool {
        self.violations.iter().any(|name| name == invariant)
    }
}

/// The sum of `costs`. `None` if there are none, or if any is unknown.
fn total_cost(costs: &[Option<Money>]) -> Option<Money> {
    let (first, others) = costs.split_first()?;
    let mut total = (*first)?;
    for cost in others {
        total = total.with_minor(total.minor().saturating_add((*cost)?.minor()));
    }
    Some(total)
}

/// The table of one release's runs of one scenario, with a score for each seed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunTable {
    /// The extra fault-free run, if the seeds leave out 0. It is in no rate.
    #[serde(
        rename = "apart",
        default,
        skip_serializing_if = "Option::is_none",
        serialize_with = "on_one_line"
    )]
    pub(crate) extra_fault_free: Option<RunScore>,
    /// The runs, in the order of their seeds.
    #[serde(serialize_with = "each_on_one_line")]
    pub(crate) runs: Vec<RunScore>,
}

impl RunTable {
    /// A table for `runs` runs, all of them still missing.
    pub(crate) fn blank(first_seed: Seed, runs: u64) -> Self {
        Self {
            extra_fault_free: (first_seed != Seed(0)).then_some(RunScore::MISSING),
            runs: vec![RunScore::MISSING; runs as usize],
        }
    }

    /// Every score, starting with that of the extra fault-free run if there is one.
    pub(crate) fn scores(&self) -> impl Iterator<Item = &RunScore> {
        self.extra_fault_free.iter().chain(&self.runs)
    }

    /// The score of seed 0, which draws no fault.
    pub(crate) fn fault_free(&self) -> &RunScore {
        self.extra_fault_free.as_ref().unwrap_or(&self.runs[0])
    }
}

fn on_one_line<S: Serializer>(score: &Option<RunScore>, serializer: S) -> Result<S::Ok, S::Error> {
    to_raw_value(score).map_err(S::Error::custom)?.serialize(serializer)
}

/// Writes one score a line even in pretty JSON, so that a diff of two saved baselines shows the seeds that changed.
fn each_on_one_line<S: Serializer>(scores: &[RunScore], serializer: S) -> Result<S::Ok, S::Error> {
    let lines: Result<Vec<_>, _> = scores.iter().map(to_raw_value).collect();
    lines.map_err(S::Error::custom)?.serialize(serializer)
}

/// A builder that fills a [`RunTable`] as a sweep goes, and knows how the baseline did on the same seeds.
pub(crate) struct RunTableBuilder {
    pub(crate) table: RunTable,
    pub(crate) baseline: Option<RunTable>,
}

impl RunTableBuilder {
    pub(super) fn record(&mut self, number: u64, run: &Run) {
        if number == FAULT_FREE_RUN {
            self.table.extra_fault_free = Some(RunScore::of(run));
        } else {
            self.table.runs[number as usize - 1] = RunScore::of(run);
        }
    }

    /// Whether there is a baseline, and its run with this `number` did not violate `invariant`.
    pub(super) fn is_new_violation(&self, number: u64, invariant: &str) -> bool {
        let Some(baseline) = &self.baseline else { return false };
        let score = if number == FAULT_FREE_RUN {
            baseline.fault_free()
        } else {
            &baseline.runs[number as usize - 1]
        };
        !score.violates(invariant)
    }
}
