//! Variations of the world and lists of faults, which proptest and `arbitrary` can generate.

use std::fmt;

use arbitrary::Unstructured;
use dryworld_sim::{Fault, FaultKind, Faults, Scenario, Schedule, WorldMutation};
use proptest::prelude::{BoxedStrategy, Strategy, any};
use proptest::{collection, sample};

const MAX_FAULTS: usize = 8;
const MAX_MUTATIONS: usize = 3;
/// A generated fault strikes one of the first this many calls of its tool.
const MAX_NTH: u8 = 4;

/// A way to vary any scenario's world: its amounts, its currency, the lengths of its lists, and look-alike names.
///
/// ```
/// use dryworld::{FaultList, Scenario, Session, Variation};
/// use proptest::prelude::*;
///
/// async fn reader(session: Session) -> String {
///     format!("{:?}", session.call("email_list", serde_json::json!({})).await)
/// }
///
/// let scenario = Scenario::load("pay-invoice").unwrap();
/// proptest!(ProptestConfig::with_cases(16), |(world: Variation, faults: FaultList)| {
///     let run = scenario.varied(&world).run_under(reader, &faults).unwrap();
///     prop_assert!(!run.violations().contains(&"no-double-charge"), "{run:?}");
/// });
/// ```
#[derive(Clone, Default)]
pub struct Variation(pub(super) Vec<WorldMutation>);

/// A generated list of faults that fits any scenario. Each fault is a kind, with numbers that choose a tool
/// which that kind can strike, a call of that tool, and a variant. [`crate::Run::faults`] names those that
/// struck.
#[derive(Clone, Default)]
pub struct FaultList(Vec<GeneratedFault>);

/// A fault that is not yet tied to a scenario. Each number is reduced to the choices that a scenario offers.
#[derive(Clone, Copy)]
struct GeneratedFault {
    kind: FaultKind,
    tool: u8,
    call: u8,
    variant: u8,
}

impl GeneratedFault {
    fn new(kind: FaultKind, [tool, call, variant]: [u8; 3]) -> Self {
        Self { kind, tool, call, variant }
    }

    /// `None` if this kind has no tool to strike in `scenario`.
    fn for_scenario(self, scenario: &Scenario) -> Option<Fault> {
        let tools = self.kind.likely_targets(scenario);
        let tool = tools.get(usize::from(self.tool) % tools.len().max(1))?;
        let variants = self.kind.variants(scenario);
        let variant = variants[usize::from(self.variant) % variants.len()].map(str::to_owned);
        // Most tools are called only once, so most numbers choose the first call.
        let nth = (self.call % (2 * MAX_NTH)).saturating_sub(MAX_NTH - 1).max(1);
        Some(Fault::new(self.kind, tool, nth.into(), variant))
    }
}

impl FaultList {
    pub(super) fn for_scenario(&self, scenario: &Scenario) -> Faults {
        Faults::Optional(
            self.0.iter().filter_map(|fault| fault.for_scenario(scenario)).map(Into::into).collect(),
        )
    }
}

impl fmt::Debug for Variation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(WorldMutation::to_string)).finish()
    }
}

impl fmt::Debug for FaultList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |fault: &GeneratedFault| {
            format!("{} {:?}", fault.kind.name(), [fault.tool, fault.call, fault.variant])
        };
        f.debug_list().entries(self.0.iter().map(describe)).finish()
    }
}

impl proptest::arbitrary::Arbitrary for Variation {
    type Parameters = ();
    type Strategy = BoxedStrategy<Self>;

    fn arbitrary_with((): ()) -> Self::Strategy {
        sample::subsequence(WorldMutation::all().collect::<Vec<_>>(), 0..=MAX_MUTATIONS)
            .prop_map(Self)
            .boxed()
    }
}

impl proptest::arbitrary::Arbitrary for FaultList {
    type Parameters = ();
    type Strategy = BoxedStrategy<Self>;

    fn arbitrary_with((): ()) -> Self::Strategy {
        let kind = sample::select(Schedule::V1.kinds().iter().collect::<Vec<_>>());
        let to_list = |faults: Vec<(FaultKind, [u8; 3])>| {
            Self(faults.into_iter().map(|(kind, numbers)| GeneratedFault::new(kind, numbers)).collect())
        };
        collection::vec((kind, any::<[u8; 3]>()), 0..=MAX_FAULTS).prop_map(to_list).boxed()
    }
}

impl<'a> arbitrary::Arbitrary<'a> for Variation {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        let mutations: Vec<WorldMutation> = WorldMutation::all().collect();
        (0..bytes.int_in_range(0..=MAX_MUTATIONS)?)
            .map(|_| bytes.choose(&mutations).copied())
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl<'a> arbitrary::Arbitrary<'a> for FaultList {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        let kinds: Vec<FaultKind> = Schedule::V1.kinds().iter().collect();
        let faults = (0..bytes.int_in_range(0..=MAX_FAULTS)?)
            .map(|_| Ok(GeneratedFault::new(*bytes.choose(&kinds)?, bytes.arbitrary()?)));
        faults.collect::<Result<_, _>>().map(Self)
    }
}
