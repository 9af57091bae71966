//! Decides which fault, if any, strikes a call. A call takes at most one.

use dryworld_world::Access;

use crate::fault::{Aim, CallContext, CallResult, FaultSchedule};
use crate::history::{AgentPhase, CallRecord, History};
use crate::{
    Fault, FaultKind, Faults, KindSet, MODEL_TARGET, ModelFault, SavedFault, Scenario, Seed, TransportAction,
};

/// Each crash starts the work again, so without a limit an unlucky seed might never end.
const MAX_DRAWN_CRASHES: usize = 2;

pub(super) struct FaultInjector {
    seed: Seed,
    kinds: KindSet,
    schedule: FaultSchedule,
    /// The listed faults that have not struck yet.
    pub(super) waiting: Vec<SavedFault>,
    /// Whether the run proves nothing unless they all do.
    pub(super) must_strike: bool,
    pub(super) struck: Vec<SavedFault>,
    /// How many sound calls each tool has had.
    calls_per_tool: Vec<u32>,
    model_calls: u32,
    crashes: usize,
}

impl FaultInjector {
    pub(super) fn new(scenario: &Scenario, seed: Seed, faults: &Faults) -> Self {
        let (kinds, waiting) = match faults {
            Faults::Drawn(kinds) => (scenario.drawable_kinds(*kinds), Vec::new()),
            Faults::Required(listed) | Faults::Optional(listed) => (KindSet::default(), listed.clone()),
        };
        let counts = vec![0; scenario.tools().len()];
        let schedule = FaultSchedule::new(seed, kinds);
        Self {
            seed,
            kinds,
            schedule,
            waiting,
            must_strike: matches!(faults, Faults::Required(_)),
            struck: Vec::new(),
            calls_per_tool: counts,
            model_calls: 0,
            crashes: 0,
        }
    }

    pub(super) fn inject_at_model(&mut self, scenario: &Scenario) -> Option<(ModelFault, Fault)> {
        self.model_calls += 1;
        let nth = self.model_calls;
        let is_here = |SavedFault { fault, .. }: &SavedFault| {
            fault.kind.needs_model() && fault.is_at(MODEL_TARGET) && fault.nth == nth
        };
        let (kind, variant) =
            match self.waiting.iter().position(is_here).map(|index| self.waiting.remove(index)) {
                Some(SavedFault { fault, .. }) => (fault.kind, fault.variant),
                None => {
                    let (kind, draw) = *FaultSchedule::for_model(self.seed, self.kinds)
                        .draw_at(MODEL_TARGET, Access::Read, nth)
                        .first()?;
                    (kind, kind.pick_variant(draw, scenario))
                }
            };
        let fault = Fault { kind, tool: MODEL_TARGET.to_owned(), nth, variant };
        self.struck.push(fault.clone().into());
        Some((kind.model_fault(fault.variant.as_deref())?, fault))
    }

    pub(super) fn inject_at_tool(
        &mut self,
        stage: &mut CallContext<'_>,
        call: &CallRecord,
        history: &History,
    ) -> Option<(CallResult, Fault)> {
        let count = &mut self.calls_per_tool[call.tool_index?];
        *count += 1;
        let (nth, tool, scenario) = (*count, stage.tool, stage.scenario);
        // Restarting an agent that was stopped would make it act after the stop through no fault of its own.
        let mut attempt = |kind: FaultKind, variant: Option<String>| {
            let possible = (!kind.needs_process() || call.phase == AgentPhase::Working)
                && !(kind.needs_keys() && lacks_keys(scenario, call, history));
            let delivery = possible.then(|| kind.strike(stage, variant.as_deref()))??;
            Some((delivery, Fault { kind, tool: tool.name().to_owned(), nth, variant }))
        };
        let is_here = |saved: &SavedFault| {
            saved.fault.is_at(tool.name())
                && saved
                    .aim
                    .map_or(saved.fault.nth == nth, |saved| Some(saved) == aim_of(scenario, call, history))
        };
        let (delivery, fault) = match self.waiting.iter().position(is_here) {
            Some(index) => {
                let struck =
                    attempt(self.waiting[index].fault.kind, self.waiting[index].fault.variant.clone())?;
                self.waiting.remove(index);
                struck
            }
            None => {
                let within_limit =
                    |kind: FaultKind| self.crashes < MAX_DRAWN_CRASHES || kind.name() != "crash";
                let mut drawn = self
                    .schedule
                    .draw_at(tool.name(), tool.access(), nth)
                    .into_iter()
                    .filter(|(kind, _)| within_limit(*kind));
                drawn.find_map(|(kind, draw)| attempt(kind, kind.pick_variant(draw, scenario)))?
            }
        };
        self.crashes += usize::from(delivery.action == TransportAction::Crash);
        self.struck.push(SavedFault { fault: fault.clone(), aim: aim_of(scenario, call, history) });
        Some((delivery, fault))
    }
}

/// Whether `call` is a write over a protocol without idempotency keys, or a read of a service that has had one.
/// Looking first is the only safe way to retry such a write, so that read must be true.
fn lacks_keys(scenario: &Scenario, call: &CallRecord, history: &History) -> bool {
    let Some(tool) = call.tool_index.map(|tool| &scenario.tools()[tool]) else { return false };
    if tool.access() == Access::Write {
        return call.keyless;
    }
    let keyless_tools =
        history.calls.iter().filter(|earlier| earlier.keyless).filter_map(|earlier| earlier.tool_index);
    keyless_tools.map(|earlier| &scenario.tools()[earlier]).any(|earlier| earlier.service() == tool.service())
}

fn aim_of(scenario: &Scenario, call: &CallRecord, history: &History) -> Option<Aim> {
    let intent = scenario.intents.served_by(&call.acts)?;
    let same = |earlier: &&CallRecord| {
        earlier.sent
            && earlier.tool_index == call.tool_index
            && scenario.intents.served_by(&earlier.acts) == Some(intent)
    };
    Some(Aim { intent: intent + 1, attempt: history.calls.iter().filter(same).count() + 1 })
}
