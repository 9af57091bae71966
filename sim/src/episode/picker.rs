//! Decides which fault, if any, strikes a call. A call takes at most one.

use dryworld_world::Access;

use crate::fault::{Aim, Delivery, Schedule, Stage};
use crate::history::{Call, History, Phase};
use crate::{Fault, FaultKind, Faults, KindSet, MODEL, ModelFault, SavedFault, Scenario, Seed, Then};

/// Each crash starts the work again, so without a limit an unlucky seed might never end.
const MAX_DRAWN_CRASHES: usize = 2;

pub(super) struct Picker {
    seed: Seed,
    kinds: KindSet,
    schedule: Schedule,
    /// The listed faults that have not struck yet.
    pub(super) waiting: Vec<SavedFault>,
    /// Whether the run proves nothing unless they all do.
    pub(super) must_strike: bool,
    pub(super) struck: Vec<SavedFault>,
    /// How many sound calls each tool has had.
    counts: Vec<u32>,
    prompts: u32,
    crashes: usize,
}

impl Picker {
    pub(super) fn new(scenario: &Scenario, seed: Seed, faults: &Faults) -> Self {
        let (kinds, waiting) = match faults {
            Faults::Drawn(kinds) => (scenario.drawable(*kinds), Vec::new()),
            Faults::Listed(listed) | Faults::Tried(listed) => (KindSet::default(), listed.clone()),
        };
        let counts = vec![0; scenario.tools().len()];
        let schedule = Schedule::new(seed, kinds);
        Self {
            seed,
            kinds,
            schedule,
            waiting,
            must_strike: matches!(faults, Faults::Listed(_)),
            struck: Vec::new(),
            counts,
            prompts: 0,
            crashes: 0,
        }
    }

    pub(super) fn strike_model(&mut self, scenario: &Scenario) -> Option<(ModelFault, Fault)> {
        self.prompts += 1;
        let nth = self.prompts;
        let is_here = |SavedFault { fault, .. }: &SavedFault| {
            fault.kind.needs_model() && fault.is_at(MODEL) && fault.nth == nth
        };
        let (kind, variant) =
            match self.waiting.iter().position(is_here).map(|index| self.waiting.remove(index)) {
                Some(SavedFault { fault, .. }) => (fault.kind, fault.variant),
                None => {
                    let (kind, draw) =
                        *Schedule::for_model(self.seed, self.kinds).at(MODEL, Access::Read, nth).first()?;
                    (kind, kind.variant(draw, scenario))
                }
            };
        let fault = Fault { kind, tool: MODEL.to_owned(), nth, variant };
        self.struck.push(fault.clone().into());
        Some((kind.at_model(fault.variant.as_deref())?, fault))
    }

    pub(super) fn strike(
        &mut self,
        stage: &mut Stage<'_>,
        call: &Call,
        history: &History,
    ) -> Option<(Delivery, Fault)> {
        let count = &mut self.counts[call.tool?];
        *count += 1;
        let (nth, tool, scenario) = (*count, stage.tool, stage.scenario);
        // Restarting an agent that was stopped would make it act after the stop through no fault of its own.
        let mut attempt = |kind: FaultKind, variant: Option<String>| {
            let possible = (!kind.needs_process() || call.phase == Phase::Working)
                && !(kind.needs_keys() && lacks_keys(scenario, call, history));
            let delivery = possible.then(|| kind.strike(stage, variant.as_deref()))??;
            Some((delivery, Fault { kind, tool: tool.name().to_owned(), nth, variant }))
        };
        let is_here = |saved: &SavedFault| {
            saved.fault.is_at(tool.name())
                && saved
                    .aim
                    .map_or(saved.fault.nth == nth, |saved| Some(saved) == aim(scenario, call, history))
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
                    .at(tool.name(), tool.access(), nth)
                    .into_iter()
                    .filter(|(kind, _)| within_limit(*kind));
                drawn.find_map(|(kind, draw)| attempt(kind, kind.variant(draw, scenario)))?
            }
        };
        self.crashes += usize::from(delivery.then == Then::Crash);
        self.struck.push(SavedFault { fault: fault.clone(), aim: aim(scenario, call, history) });
        Some((delivery, fault))
    }
}

/// Whether `call` is a write over a protocol without idempotency keys, or a read of a service that has had one.
/// Looking first is the only safe way to retry such a write, so that read must be true.
fn lacks_keys(scenario: &Scenario, call: &Call, history: &History) -> bool {
    let Some(tool) = call.tool.map(|tool| &scenario.tools()[tool]) else { return false };
    if tool.access() == Access::Write {
        return call.keyless;
    }
    let keyless_tools =
        history.calls.iter().filter(|earlier| earlier.keyless).filter_map(|earlier| earlier.tool);
    keyless_tools.map(|earlier| &scenario.tools()[earlier]).any(|earlier| earlier.service() == tool.service())
}

fn aim(scenario: &Scenario, call: &Call, history: &History) -> Option<Aim> {
    let intent = scenario.wishes.served_by(&call.acts)?;
    let same = |earlier: &&Call| {
        earlier.sent && earlier.tool == call.tool && scenario.wishes.served_by(&earlier.acts) == Some(intent)
    };
    Some(Aim { intent: intent + 1, attempt: history.calls.iter().filter(same).count() + 1 })
}
