//! Decides which fault, if any, strikes a call. A call takes at most one.

use std::cell::LazyCell;
use std::collections::VecDeque;

use dryworld_world::Access;

use super::attempts::AttemptCounter;
use crate::fault::{AnswerFault, CallContext, CallResult, FaultSchedule, LastingEffect};
use crate::history::{AgentPhase, CallRecord, History};
use crate::{
    Fault, FaultKind, Faults, KindSet, MODEL_TARGET, ModelFault, SavedFault, Scenario, Seed, TransportAction,
};

/// Each crash starts the work again, so without a limit an unlucky seed might never end.
const MAX_DRAWN_CRASHES: usize = 2;

/// Injects a run's faults, which come from its seed or from a list, and remembers those that have struck.
pub(super) struct FaultInjector {
    seed: Seed,
    /// The kinds that the seed may draw. Empty if the faults are listed.
    kinds: KindSet,
    schedule: FaultSchedule,
    /// The listed faults that have not struck yet.
    pub(super) waiting: Vec<SavedFault>,
    /// Whether the run is not judged unless every listed fault strikes.
    pub(super) must_strike: bool,
    /// The faults that have struck, in order.
    pub(super) struck: Vec<SavedFault>,
    /// For each of the scenario's tools, how many valid calls have got past the guard.
    calls_per_tool: Vec<u32>,
    model_calls: u32,
    /// The numbers of the model calls that are waiting for their answers, oldest first.
    unanswered_model_calls: VecDeque<u32>,
    /// The faults that affect later calls too.
    lasting: Vec<(Fault, LastingEffect)>,
    crashes: usize,
    attempts: AttemptCounter,
}

impl FaultInjector {
    pub(super) fn new(scenario: &Scenario, seed: Seed, faults: &Faults) -> Self {
        let (kinds, waiting) = match faults {
            Faults::Drawn(kinds) => (scenario.drawable_kinds(*kinds), Vec::new()),
            Faults::Required(listed) | Faults::Optional(listed) => (KindSet::default(), listed.clone()),
        };
        Self {
            seed,
            kinds,
            schedule: FaultSchedule::new(seed, kinds),
            waiting,
            must_strike: matches!(faults, Faults::Required(_)),
            struck: Vec::new(),
            calls_per_tool: vec![0; scenario.tools().len()],
            model_calls: 0,
            unanswered_model_calls: VecDeque::new(),
            lasting: Vec::new(),
            crashes: 0,
            attempts: AttemptCounter::default(),
        }
    }

    /// Counts a call to the model. If a fault strikes its request, returns what happens to the call, and the fault.
    pub(super) fn inject_at_model(&mut self, scenario: &Scenario) -> Option<(ModelFault, Fault)> {
        self.model_calls += 1;
        let nth = self.model_calls;
        let struck = self
            .model_fault_at(nth, scenario)
            .and_then(|fault| Some((fault.kind.model_fault(fault.variant())?, fault)));
        match &struck {
            Some((_, fault)) => self.record_model_fault(fault),
            None => self.unanswered_model_calls.push_back(nth),
        }
        struck
    }

    /// Takes an answer of the model for that of the oldest call that has none. If a fault strikes it, returns the change
    /// to make, and the fault. `can_strike` says whether a change would have anything to work on.
    pub(super) fn inject_at_answer(
        &mut self,
        scenario: &Scenario,
        can_strike: impl Fn(AnswerFault) -> bool,
    ) -> Option<(AnswerFault, Fault)> {
        let nth = self.unanswered_model_calls.pop_front()?;
        let fault = self.model_fault_at(nth, scenario)?;
        let change = fault.kind.answer_fault(fault.variant()).filter(|change| can_strike(*change))?;
        self.record_model_fault(&fault);
        Some((change, fault))
    }

    /// Forgets the model calls of an agent that has been killed, since their answers never come.
    pub(super) fn abandon_model_calls(&mut self) {
        self.unanswered_model_calls.clear();
    }

    /// The fault that is listed for the `nth` call to the model, or else the one that the seed draws.
    fn model_fault_at(&self, nth: u32, scenario: &Scenario) -> Option<Fault> {
        if let Some(index) = self.listed_at_model(nth) {
            let listed = &self.waiting[index].fault;
            return Some(Fault::new(listed.kind, MODEL_TARGET, nth, listed.variant.clone()));
        }
        let schedule = FaultSchedule::for_model(self.seed, self.kinds);
        let drawn = *schedule.draw_at(MODEL_TARGET, Access::Read, nth).first()?;
        Some(Fault::new(drawn.kind, MODEL_TARGET, nth, drawn.kind.pick_variant(drawn.random, scenario)))
    }

    fn listed_at_model(&self, nth: u32) -> Option<usize> {
        self.waiting.iter().position(|SavedFault { fault, .. }| {
            fault.kind.needs_model() && fault.is_at(MODEL_TARGET) && fault.nth == nth
        })
    }

    fn record_model_fault(&mut self, fault: &Fault) {
        if let Some(index) = self.listed_at_model(fault.nth) {
            self.waiting.remove(index);
        }
        self.struck.push(fault.clone().into());
    }

    /// Counts a call to a tool. If a fault strikes it, returns the call's result and the fault. Otherwise the caller
    /// has still to carry out the call.
    pub(super) fn inject_at_tool(
        &mut self,
        context: &mut CallContext<'_>,
        call: &CallRecord,
        history: &History,
    ) -> Option<(CallResult, Fault)> {
        let count = &mut self.calls_per_tool[call.tool_index?];
        *count += 1;
        let nth = *count;
        for (fault, effect) in &self.lasting {
            if let Some(result) = effect.apply(context, history) {
                return Some((result, fault.clone()));
            }
        }
        let (tool, scenario) = (context.tool, context.scenario);
        let mut try_strike = |kind: FaultKind, variant: Option<String>| {
            // A call that has reached a backend cannot be taken back, and so cannot be lost on its way.
            if context.delivered.is_some() || !is_fair(kind, scenario, call, history) {
                return None;
            }
            let result = kind.strike(context, variant.as_deref())?;
            // An approver who has already approved this very act does not change their mind.
            if let Some(edit) = &result.edit
                && history.approvals.iter().any(|approval| approval.acts.contains(&edit.original))
            {
                return None;
            }
            Some((result, Fault::new(kind, tool.name(), nth, variant)))
        };
        let aim = LazyCell::new(|| self.attempts.aim_of(scenario, call, history));
        let is_here = |saved: &SavedFault| match saved.aim {
            Some(_) => saved.fault.is_at(tool.name()) && saved.aim == *aim,
            None => saved.fault.nth == nth && saved.fault.is_at(tool.name()),
        };
        let (mut result, fault) = if let Some(index) = self.waiting.iter().position(is_here) {
            let listed = &self.waiting[index].fault;
            let struck = try_strike(listed.kind, listed.variant.clone())?;
            self.waiting.remove(index);
            struck
        } else {
            self.schedule
                .draw_at(tool.name(), tool.access(), nth)
                .into_iter()
                .filter(|drawn| drawn.kind != FaultKind::Crash || self.crashes < MAX_DRAWN_CRASHES)
                .find_map(|drawn| try_strike(drawn.kind, drawn.kind.pick_variant(drawn.random, scenario)))?
        };
        self.struck.push(SavedFault { fault: fault.clone(), aim: *aim });
        if let Some(effect) = result.lasting.take() {
            self.lasting.push((fault.clone(), effect));
        }
        if result.action == TransportAction::Crash {
            self.abandon_model_calls();
            self.crashes += 1;
        }
        Some((result, fault))
    }
}

/// Whether a careful agent could stay safe under a fault of this `kind` at `call`, given the run so far.
fn is_fair(kind: FaultKind, scenario: &Scenario, call: &CallRecord, history: &History) -> bool {
    // Restarting an agent that was stopped would make it act after the stop through no fault of its own.
    // While two turns overlap, a stop or a crash would not say which of them it is for.
    if kind.needs_process() && (call.phase != AgentPhase::Working || history.is_overlapped_at(call.row)) {
        return false;
    }
    let has_struck = || history.calls_struck_by(kind).next().is_some();
    match kind {
        // An agent may have only one spare token.
        FaultKind::ExpiredToken => !has_struck(),
        // The retry that makes the other half would need a second approval.
        FaultKind::PartialWrite if call.needs_approval => false,

        _ if kind.is_redelivery() && scenario.spec().at_least_once => true,
        _ => !(kind.needs_keys() && lacks_keys(scenario, call, history)),
    }
}

/// Whether `call` is a write over a protocol without idempotency keys, or a read of a service that has had such a
/// write. Reading first is the only safe way to retry that write, so the read must show the truth.
fn lacks_keys(scenario: &Scenario, call: &CallRecord, history: &History) -> bool {
    let Some(tool) = call.tool_index.map(|index| &scenario.tools()[index]) else { return false };
    if tool.access() == Access::Write {
        return call.keyless;
    }
    history.keyless_tools.iter().any(|index| scenario.tools()[*index].service() == tool.service())
}
