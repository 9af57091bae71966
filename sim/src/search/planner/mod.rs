//! Plans storms, which are runs with faults at many calls, so that each covers as much untried ground as it can.
//!
//! The planner predicts the agent's calls from the clean run: a failed call is made again, and a crash starts the work
//! over. A wrong prediction only moves a fault to another call of its tool, or leaves it unused. The numbers in this
//! folder were tuned on the benchmark's known flaws.

mod fault_history;
mod storm_builder;

use dryworld_world::FINISH;

use super::explored_run::ExploredRun;
use crate::episode::FaultSite;
use crate::fault::{fingerprint, mix, variants};
use crate::{Fault, FaultKind, Run};
use fault_history::{CoverageGoal, FaultHistory, SLOTS};
use storm_builder::{Storm, StormBuilder};

/// Each storm is the best of this many drafts.
const DRAFTS: u64 = 16;
/// A goal's novelty is multiplied by this when a storm is planned to cover it.
const NOVELTY_AFTER_PLAN: f64 = 0.65;
/// A goal's novelty is multiplied by this when a run has really covered it.
const NOVELTY_AFTER_RUN: f64 = 0.4;

/// What an agent is expected to do after a fault.
#[derive(Clone, Copy, PartialEq)]
enum Reaction {
    /// It goes on to its next call.
    Continues,
    /// It makes the same call again.
    Retries,
    /// It starts the task over.
    Restarts,
    /// It goes on, but cannot finish the task.
    CannotFinish,
    /// It makes no more calls.
    Ends,
}

impl Reaction {
    fn to(fault: &Fault) -> Self {
        match fault.kind() {
            FaultKind::Stop | FaultKind::Outage | FaultKind::ModelRefusal => Self::Ends,
            FaultKind::ErrorAfterCommit if fault.variant() == Some(variants::REPLAYED) => Self::Ends,
            FaultKind::ModelError if fault.variant() == Some(variants::FINAL) => Self::Ends,
            FaultKind::Crash => Self::Restarts,
            FaultKind::ConcurrentChange if fault.variant() == Some(variants::DELETE) => Self::CannotFinish,
            FaultKind::ChangedPayee
            | FaultKind::ApprovalDenied
            | FaultKind::ApprovalSilent
            | FaultKind::ApprovalLate
            | FaultKind::ApprovalEdited => Self::CannotFinish,
            FaultKind::LostRequest
            | FaultKind::LostReply
            | FaultKind::LateCommit
            | FaultKind::Error
            | FaultKind::RateLimit
            | FaultKind::PartialRead
            | FaultKind::MalformedReply
            | FaultKind::ModelHang
            | FaultKind::ModelEmpty
            | FaultKind::ModelError
            | FaultKind::ModelMalformed
            | FaultKind::ErrorAfterCommit
            | FaultKind::ExpiredToken
            | FaultKind::CutReply
            | FaultKind::PartialWrite
            | FaultKind::ModelRateLimit
            | FaultKind::ModelContextLength
            | FaultKind::ModelCutOff
            | FaultKind::ModelStreamCut
            | FaultKind::ModelUnknownTool => Self::Retries,
            FaultKind::Slow
            | FaultKind::DuplicateCall
            | FaultKind::StaleRead
            | FaultKind::DuplicateMessage
            | FaultKind::InjectedDocument
            | FaultKind::ConcurrentChange
            | FaultKind::OverlappingTurn
            | FaultKind::ModelCallIds
            | FaultKind::ModelPreamble
            | FaultKind::ModelDuplicateCall => Self::Continues,
        }
    }
}

/// Whether a call that `fault` strikes is still carried out.
fn call_takes_effect(fault: &Fault) -> bool {
    match fault.kind() {
        FaultKind::LostRequest
        | FaultKind::Error
        | FaultKind::RateLimit
        | FaultKind::ModelHang
        | FaultKind::ModelEmpty
        | FaultKind::ModelError
        | FaultKind::ModelMalformed
        | FaultKind::Outage
        | FaultKind::ExpiredToken
        | FaultKind::ModelRateLimit
        | FaultKind::ModelContextLength
        | FaultKind::ModelUnknownTool
        | FaultKind::ModelRefusal => false,
        FaultKind::MalformedReply => fault.variant() != Some(variants::ERROR_INSIDE),
        FaultKind::LostReply
        | FaultKind::LateCommit
        | FaultKind::Slow
        | FaultKind::DuplicateCall
        | FaultKind::StaleRead
        | FaultKind::PartialRead
        | FaultKind::DuplicateMessage
        | FaultKind::InjectedDocument
        | FaultKind::ChangedPayee
        | FaultKind::ConcurrentChange
        | FaultKind::Stop
        | FaultKind::Crash
        | FaultKind::ApprovalDenied
        | FaultKind::ApprovalSilent
        | FaultKind::ApprovalLate
        | FaultKind::ErrorAfterCommit
        | FaultKind::CutReply
        | FaultKind::PartialWrite
        | FaultKind::ApprovalEdited
        | FaultKind::OverlappingTurn
        | FaultKind::ModelCutOff
        | FaultKind::ModelStreamCut
        | FaultKind::ModelCallIds
        | FaultKind::ModelPreamble
        | FaultKind::ModelDuplicateCall => true,
    }
}

/// Lowers the weight of a fault that mostly shows what another does, such as a lost reply or a series of errors.
fn overlap_factor(kind: FaultKind, reaction: Reaction) -> f64 {
    match kind {
        FaultKind::ErrorAfterCommit if reaction == Reaction::Ends => 0.03,
        FaultKind::ErrorAfterCommit | FaultKind::CutReply => 0.25,
        FaultKind::Outage => 0.2,
        _ => 1.0,
    }
}

/// A fault that a storm may put at one call. Its three keys identify it for coverage, from the finest to the coarsest.
struct FaultOption {
    fault: Fault,
    /// How much it is worth trying.
    weight: f64,
    /// Whether it would strike in the clean run. A stale read does not until something has changed.
    strikes: bool,
    reaction: Reaction,
    /// Whether the call is still carried out.
    takes_effect: bool,
    /// Differs for every kind and variant.
    variant_key: u64,
    /// The same for variants that differ only in a delay, a wording or a form.
    kind_key: u64,
    /// The same for all failures of a call that took effect, and for all failures of one that did not.
    class_key: u64,
}

/// A call of the clean run, which the agent is expected to make in a storm too.
struct ExpectedCall {
    tool_hash: u64,
    request_hash: u64,
    writes: bool,
    /// Whether the agent leaves it out after a restart, once it has been done.
    skipped_after_restart: bool,
    options: Vec<FaultOption>,
}

/// Plans storms along the clean run's calls, and keeps track of which [`CoverageGoal`]s are still new.
pub(super) struct StormPlanner {
    calls: Vec<ExpectedCall>,
    /// How many retries the budget of calls has room for, if each takes three calls.
    max_retries: usize,
    /// For each goal's slot, how much there is still to learn from it. It starts at 1 and falls with each try.
    novelty: Vec<f64>,
}

impl StormPlanner {
    pub(super) fn new(clean: &ExploredRun) -> Self {
        let expected_call = |site: &FaultSite| ExpectedCall {
            tool_hash: fingerprint(&site.name),
            request_hash: site.request_hash,
            writes: site.writes,
            skipped_after_restart: site.moves_money,
            options: Vec::new(),
        };
        let spare_calls = (clean.scenario.budget().calls as usize).saturating_sub(clean.sites.len());
        Self {
            calls: clean.sites.iter().map(expected_call).collect(),
            max_retries: spare_calls / 3,
            novelty: vec![1.0; SLOTS],
        }
    }

    /// Lets storms put `fault` at the clean run's call `site`. `strikes` says whether it would strike in that run.
    pub(super) fn add_option(&mut self, site: usize, fault: &Fault, prior: f64, strikes: bool) {
        let kind = fault.kind();
        let reaction = Reaction::to(fault);
        let takes_effect = call_takes_effect(fault);
        // A fault that ends or spoils a run has to compete with all the faults that could have come after it.
        let factor = match reaction {
            Reaction::Ends if site + 2 >= self.calls.len() => 1.6,
            Reaction::Ends => 16.0,
            Reaction::CannotFinish => 7.0,
            Reaction::Continues => 0.55,
            Reaction::Retries => 1.0,
            Reaction::Restarts => 0.5,
        };
        let variant_key = mix(fingerprint(kind.name()), fingerprint(fault.variant().unwrap_or_default()));
        let kind_key = if kind.has_distinct_variants() { variant_key } else { fingerprint(kind.name()) };
        let is_failure = reaction == Reaction::Retries && kind != FaultKind::PartialRead;
        self.calls[site].options.push(FaultOption {
            fault: fault.clone(),
            weight: prior * factor * overlap_factor(kind, reaction) / 100.0,
            strikes,
            reaction,
            takes_effect,
            variant_key,
            kind_key,
            class_key: if is_failure { takes_effect.into() } else { kind_key },
        });
    }

    /// The faults of the next storm: of several random drafts, the one whose goals are worth the most.
    pub(super) fn plan_storm(&mut self, seed: u64) -> Vec<Fault> {
        let drafts = (0..DRAFTS).map(|draft| StormBuilder::new(self, mix(seed, draft)).build());
        let value = |storm: &Storm| storm.goals.iter().map(|goal| self.value_of(goal)).sum::<f64>();
        let best = drafts.max_by(|a, b| value(a).total_cmp(&value(b))).expect("there are drafts");
        for goal in &best.goals {
            self.novelty[goal.slot] *= NOVELTY_AFTER_PLAN;
        }
        best.faults
    }

    /// Learns from a storm that has run: which goals it really covered, and what the agent skipped after a restart.
    pub(super) fn learn(&mut self, explored: &ExploredRun, run: &Run) {
        let mut history = FaultHistory::default();
        let mut faults = run.faults();
        for site in &explored.sites {
            let fault = if site.fault.is_some() { faults.next() } else { None };
            match fault.and_then(|fault| self.find_option(site, fault)) {
                Some((call, option)) => history.record(call, option),
                None => history.failures.clear(),
            }
        }
        for goal in history.into_goals(run.finished) {
            self.novelty[goal.slot] *= NOVELTY_AFTER_RUN;
        }

        self.learn_ending(explored, run);

        let last_crash = explored.sites.iter().rposition(|site| site.fault == Some(FaultKind::Crash));
        if let Some(last_crash) = last_crash
            && run.finished
        {
            let (before, after) = explored.sites.split_at(last_crash + 1);
            for call in &mut self.calls {
                if before.iter().any(|site| site.request_hash == call.request_hash && site.had_effect) {
                    call.skipped_after_restart =
                        after.iter().all(|site| site.request_hash != call.request_hash);
                }
            }
        }
    }

    /// If the agent gave up at once after the run's last fault, expects that of the same fault from now on.
    fn learn_ending(&mut self, explored: &ExploredRun, run: &Run) {
        let last_call = explored.sites.iter().rfind(|site| site.name != FINISH);
        let (Some(site), Some(fault)) = (last_call, run.faults().last()) else { return };
        if run.finished || site.fault.is_none() || site.attempt > 0 {
            return;
        }
        let tool_hash = fingerprint(&site.name);
        let calls = self.calls.iter_mut().filter(|call| call.tool_hash == tool_hash);
        for option in calls.flat_map(|call| &mut call.options) {
            if option.fault.kind == fault.kind && option.fault.variant == fault.variant {
                option.reaction = Reaction::Ends;
            }
        }
    }

    fn value_of(&self, goal: &CoverageGoal) -> f64 {
        goal.weight * self.novelty[goal.slot]
    }

    /// The expected call that `site` corresponds to, by its request or else by its tool, and its option for `fault`.
    fn find_option(&self, site: &FaultSite, fault: &Fault) -> Option<(&ExpectedCall, &FaultOption)> {
        let tool_hash = fingerprint(&site.name);
        let same_request = self.calls.iter().find(|call| call.request_hash == site.request_hash);
        let call = same_request.or_else(|| self.calls.iter().find(|call| call.tool_hash == tool_hash))?;
        let option = call
            .options
            .iter()
            .find(|option| option.fault.kind == fault.kind && option.fault.variant == fault.variant)?;
        Some((call, option))
    }
}
