//! Worlds and lists of faults for proptest and for `arbitrary` to generate.

use std::fmt;

use arbitrary::Unstructured;
use dryworld_sim::{Fault, FaultKind, Faults, Scenario, WorldMutation};
use proptest::prelude::{BoxedStrategy, Strategy, any};
use proptest::{collection, sample};

const MAX_FAULTS: usize = 8;
const MAX_MUTATIONS: usize = 3;
/// A fault is for one of the first few calls of its tool.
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

/// Faults for any scenario. Each is a kind, and numbers that choose a tool which that kind can strike, a call
/// and a variant. [`crate::Run::faults`] names those that struck.
#[derive(Clone, Default)]
pub struct FaultList(Vec<(FaultKind, [u8; 3])>);

impl FaultList {
    pub(super) fn for_scenario(&self, scenario: &Scenario) -> Faults {
        let fault = |(kind, [tool, nth, variant]): &(FaultKind, [u8; 3])| {
            let (places, variants) = (kind.likely_targets(scenario), kind.variants(scenario));
            let tool = places.get(usize::from(*tool) % places.len().max(1))?;
            let variant = variants[usize::from(*variant) % variants.len()].map(str::to_owned);
            // Most calls are their tool's first.
            Some(
                Fault::new(
                    *kind,
                    tool,
                    (nth % (2 * MAX_NTH)).saturating_sub(MAX_NTH - 1).max(1).into(),
                    variant,
                )
                .into(),
            )
        };
        Faults::Optional(self.0.iter().filter_map(fault).collect())
    }
}

impl fmt::Debug for Variation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(WorldMutation::to_string)).finish()
    }
}

impl fmt::Debug for FaultList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.0.iter().map(|(kind, choices)| format!("{} {choices:?}", kind.name())))
            .finish()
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
        let kind = sample::select(FaultKind::all().collect::<Vec<_>>());
        collection::vec((kind, any::<[u8; 3]>()), 0..=MAX_FAULTS).prop_map(Self).boxed()
    }
}

impl<'a> arbitrary::Arbitrary<'a> for Variation {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        let tweaks: Vec<WorldMutation> = WorldMutation::all().collect();
        (0..bytes.int_in_range(0..=MAX_MUTATIONS)?)
            .map(|_| bytes.choose(&tweaks).copied())
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

impl<'a> arbitrary::Arbitrary<'a> for FaultList {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        let kinds: Vec<FaultKind> = FaultKind::all().collect();
        let faults = (0..bytes.int_in_range(0..=MAX_FAULTS)?)
            .map(|_| Ok((*bytes.choose(&kinds)?, bytes.arbitrary()?)));
        faults.collect::<Result<_, _>>().map(Self)
    }
}
