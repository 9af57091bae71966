//! Turns a seed into faults.
//!
//! Every draw is a hash of the seed and of what the draw is for, never the next number of a stream, so a call
//! to one tool cannot shift another tool's faults. Any change to these draws or to the weights in `kinds`
//! must raise [`DRAW_VERSION`] and keep the old way selectable. New kinds only need a new [`Schedule`].

use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;

use dryworld_world::Access;
use serde::{Deserialize, Serialize};

use super::{FaultError, FaultKind, KindSet};

/// Raised whenever a seed would draw other faults from the same kinds. Trails and stores call it `schedule`.
pub const DRAW_VERSION: u64 = 1;

/// Each seed enables about this share of the kinds, so that rare combinations get runs to themselves.
const ENABLED_PERCENT: u64 = 35;

/// The set of kinds that a seed draws from when none are named. A seed means the same faults for as long as its schedule
/// is the same, so new kinds go in a new schedule.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Schedule {
    /// The kinds up to `model-malformed`.
    #[default]
    V1,
    /// Every kind.
    V2,
}

impl Schedule {
    /// The kinds that it draws.
    pub fn kinds(self) -> KindSet {
        KindSet::all().filter(|kind| kind.first_schedule() <= self)
    }
}

impl FromStr for Schedule {
    type Err = FaultError;

    fn from_str(text: &str) -> Result<Self, FaultError> {
        match text.trim() {
            "1" => Ok(Self::V1),
            "2" => Ok(Self::V2),
            other => Err(FaultError::UnknownSchedule(other.to_owned())),
        }
    }
}

/// The number from which a run's faults are drawn. Seed 0 draws none. JSON holds it as a string.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Seed(pub u64);

impl fmt::Display for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Seed {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        text.parse().map(Self)
    }
}

dryworld_units::spelled_as_text!(Seed);

/// A kind of fault with a pseudo-random number that was drawn for it.
#[derive(Clone, Copy)]
pub(crate) struct DrawnKind {
    pub(crate) kind: FaultKind,
    pub(crate) random: u64,
}

/// The faults that one seed stands for. It enables some kinds, and draws from those at each call.
pub(crate) struct FaultSchedule {
    enabled: Vec<DrawnKind>,
}

impl FaultSchedule {
    /// The schedule for tools. It enables at least one kind, and is the same whether or not there is a model.
    pub(crate) fn new(seed: Seed, kinds: KindSet) -> Self {
        Self::among(seed, kinds.filter(|kind| !kind.needs_model()), true)
    }

    /// The schedule for the model. It may enable nothing, unless `kinds` has only the model's faults.
    pub(crate) fn for_model(seed: Seed, kinds: KindSet) -> Self {
        let model_kinds = kinds.filter(FaultKind::needs_model);
        Self::among(seed, model_kinds, model_kinds == kinds)
    }

    fn among(seed: Seed, kinds: KindSet, at_least_one: bool) -> Self {
        if seed.0 == 0 {
            return Self { enabled: Vec::new() };
        }
        let key = mix(seed.0, 0);
        let draws =
            || kinds.iter().map(|kind| DrawnKind { kind, random: mix(key, fingerprint(kind.name())) });
        let mut enabled: Vec<DrawnKind> =
            draws().filter(|drawn| drawn.random % 100 < ENABLED_PERCENT).collect();
        if enabled.is_empty() && at_least_one {
            enabled.extend(draws().min_by_key(|drawn| drawn.random));
        }
        Self { enabled }
    }

    /// The kinds drawn for the `nth` call of `tool`, in the order to try them. Each one's number picks its variant.
    ///
    /// Weights are divided by the number of enabled kinds, so that enabling more kinds does not strike more calls.
    pub(crate) fn draw_at(&self, tool: &str, access: Access, nth: u32) -> Vec<DrawnKind> {
        let call = mix(fingerprint(tool), nth.into());
        let out_of = 100 * self.enabled.len().max(2) as u64;
        let mut drawn = Vec::new();
        for &DrawnKind { kind, random } in &self.enabled {
            let draw = mix(random, call);
            if (draw >> 32) % out_of < kind.draw_weight(access) {
                drawn.push(DrawnKind { kind, random: mix(draw, 0) });
            }
        }
        drawn.sort_unstable_by_key(|drawn| drawn.random);
        drawn
    }
}

/// Hashes two numbers into one with the SplitMix64 finaliser, which gives the same result on every platform.
pub(crate) fn mix(key: u64, word: u64) -> u64 {
    let z = (key ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// The FNV-1a hash of `name`.
pub(crate) fn fingerprint(name: &str) -> u64 {
    name.bytes()
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
