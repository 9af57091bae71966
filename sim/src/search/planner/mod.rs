//! Plans storms that try as much as one run can of what has not been tried.
//!
//! It forecasts the agent's calls from the clean run: a failed call is made again, and a crash starts the work over.
//! A wrong forecast only moves a fault to another call of its tool, or leaves it unused. The numbers in this folder
//! were tuned on the benchmark's known flaws.

mod fault_history;
mod storm_builder;

use super::explored_run::ExploredRun;
use crate::episode::FaultSite;
use crate::fault::{fingerprint, mix};
use crate::{Fault, Run};
use fault_history::{CoverageGoal, FaultHistory, SLOTS};
use storm_builder::StormBuilder;

/// Each storm is the best of this many.
const DRAFTS: u64 = 16;
/// How much of a question stays open once a storm is planned to ask it, and again once a run has.
const NOVELTY_AFTER_PLAN: f64 = 0.65;
const NOVELTY_AFTER_RUN: f64 = 0.4;

/// What an agent is expected to do after a fault.
#[derive(Clone, Copy, PartialEq)]
enum Reaction {
    Continues,
    Retries,
    Restarts,
    /// It goes on, but cannot finish the task.
    CannotFinish,
    Ends,
}

/// A fault that a storm may put at a step.
struct FaultOption {
    fault: Fault,
    weight: f64,
    /// Whether it would strike in the clean run. A stale read needs something to have changed.
    strikes: bool,
    reaction: Reaction,
    /// Whether the call is carried out all the same.
    takes_effect: bool,
    /// Tells its variant from all others.
    variant_key: u64,
    /// The same for variants that differ only in a delay, a wording or a form.
    kind_key: u64,
    /// The same for all failures of a call that happened, and for all of one that did not.
    class_key: u64,
}

/// A call of the clean run.
struct ExpectedCall {
    tool_hash: u64,
    request_hash: u64,
    writes: bool,
    /// Whether the agent leaves it out after a restart, once it is done.
    skipped_after_restart: bool,
    options: Vec<FaultOption>,
}

pub(super) struct StormPlanner {
    calls: Vec<ExpectedCall>,
    /// How many retries the budget of calls has room for, if each takes three calls.
    max_retries: usize,
    /// For each question, from 1 down, how much is still to be learnt by asking it.
    novelty: Vec<f64>,
}

impl StormPlanner {
    pub(super) fn new(clean: &ExploredRun) -> Self {
        let step = |site: &FaultSite| ExpectedCall {
            tool_hash: fingerprint(&site.name),
            request_hash: site.request_hash,
            writes: site.writes,
            skipped_after_restart: site.moves_money,
            options: Vec::new(),
        };
        let room = (clean.scenario.budget().calls as usize).saturating_sub(clean.sites.len()) / 3;
        Self { calls: clean.sites.iter().map(step).collect(), max_retries: room, novelty: vec![1.0; SLOTS] }
    }

    /// Lets storms put `fault` at the clean run's `site`.
    pub(super) fn add_option(&mut self, site: usize, fault: &Fault, odds: f64, strikes: bool) {
        let (kind, variant) = (fault.kind().name(), fault.variant.as_deref().unwrap_or_default());
        let (sequel, happens) = match (kind, variant) {
            ("stop", _) | ("model-error", "final") => (Reaction::Ends, true),
            ("crash", _) => (Reaction::Restarts, true),
            ("changed-payee", _) | ("concurrent-change", "delete") => (Reaction::CannotFinish, true),
            _ if fault.kind().needs_approver() => (Reaction::CannotFinish, true),
            ("lost-reply" | "late-commit" | "partial-read", _) | ("malformed-reply", "") => {
                (Reaction::Retries, true)
            }
            ("lost-request" | "error" | "rate-limit" | "malformed-reply", _) => (Reaction::Retries, false),
            _ if fault.kind().needs_model() => (Reaction::Retries, false),
            _ => (Reaction::Continues, true),
        };
        // What ends or spoils a run must make up for all the faults that could have come after it.
        let weight = match sequel {
            Reaction::Ends if site + 2 >= self.calls.len() => 1.6,
            Reaction::Ends => 16.0,
            Reaction::CannotFinish => 7.0,
            Reaction::Continues => 0.5,
            Reaction::Retries | Reaction::Restarts => 1.0,
        };
        let exactly = mix(fingerprint(kind), fingerprint(variant));
        let differs = ["malformed-reply", "concurrent-change", "model-error"].contains(&kind);
        let what = if differs { exactly } else { fingerprint(kind) };
        let outline =
            if sequel == Reaction::Retries && kind != "partial-read" { happens.into() } else { what };
        let (fault, odds) = (fault.clone(), odds * weight / 100.0);
        self.calls[site].options.push(FaultOption {
            fault,
            weight: odds,
            strikes,
            reaction: sequel,
            takes_effect: happens,
            variant_key: exactly,
            kind_key: what,
            class_key: outline,
        });
    }

    pub(super) fn plan_storm(&mut self, seed: u64) -> Vec<Fault> {
        let drafts = (0..DRAFTS).map(|draft| StormBuilder::new(self, mix(seed, draft)).build());
        let worth =
            |asked: &[CoverageGoal]| asked.iter().map(|question| self.value_of(question)).sum::<f64>();
        let (faults, asked) = drafts.max_by(|a, b| worth(&a.1).total_cmp(&worth(&b.1))).unwrap_or_default();
        asked.iter().for_each(|question| self.novelty[question.slot] *= NOVELTY_AFTER_PLAN);
        faults
    }

    /// Takes in what a storm really asked, and what the agent left out after a restart.
    pub(super) fn learn(&mut self, path: &ExploredRun, run: &Run) {
        let (mut course, mut faults) = (FaultHistory::default(), run.faults());
        for site in &path.sites {
            let met = site.fault.and_then(|_| faults.next()).and_then(|fault| self.find_option(site, fault));
            match met {
                Some((step, choice)) => course.record(step, choice),
                None => course.failures.clear(),
            }
        }
        course
            .into_goals(run.finished)
            .iter()
            .for_each(|question| self.novelty[question.slot] *= NOVELTY_AFTER_RUN);

        let crash = path.sites.iter().rposition(|site| site.fault.is_some_and(|kind| kind.name() == "crash"));
        if let Some((before, after)) = crash.filter(|_| run.finished).map(|at| path.sites.split_at(at + 1)) {
            for step in &mut self.calls {
                if before.iter().any(|site| site.request_hash == step.request_hash && site.had_effect) {
                    step.skipped_after_restart =
                        after.iter().all(|site| site.request_hash != step.request_hash);
                }
            }
        }
    }

    fn value_of(&self, question: &CoverageGoal) -> f64 {
        question.weight * self.novelty[question.slot]
    }

    fn find_option(&self, site: &FaultSite, fault: &Fault) -> Option<(&ExpectedCall, &FaultOption)> {
        let (steps, tool) = (|| self.calls.iter(), fingerprint(&site.name));
        let step = steps()
            .find(|step| step.request_hash == site.request_hash)
            .or(steps().find(|step| step.tool_hash == tool))?;
        let is_it =
            |choice: &&FaultOption| choice.fault.kind == fault.kind && choice.fault.variant == fault.variant;
        Some((step, step.options.iter().find(is_it)?))
    }
}
