//! What a seed means.
//!
//! Every draw is a hash of the seed and of what the draw is for, never the next number of a stream, so a
//! call to one tool cannot shift another tool's faults. Any change to these draws or to the weights in
//! `kinds` must raise [`SCHEDULE_VERSION`] and keep the old schedule selectable.

use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;

use dryworld_world::Access;
use serde::{Deserialize, Serialize};

use super::{FaultKind, KindSet};

/// Raised whenever a seed would draw other faults.
pub const SCHEDULE_VERSION: u64 = 1;

/// Each seed enables about this share of the kinds, so that rare combinations get runs to themselves.
const ENABLED_PERCENT: u64 = 35;

/// A short name for a list of faults. Seed 0 names the empty list. JSON holds it as a string.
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

/// The kinds that a seed enables, each with a key of its own.
pub(crate) struct FaultSchedule(Vec<(FaultKind, u64)>);

impl FaultSchedule {
    /// The schedule for tools. It enables at least one kind, and is the same whether or not there is a model.
    pub(crate) fn new(seed: Seed, kinds: KindSet) -> Self {
        Self::among(seed, kinds.filter(|kind| !kind.needs_model()), true)
    }

    pub(crate) fn for_model(seed: Seed, kinds: KindSet) -> Self {
        let own = kinds.filter(FaultKind::needs_model);
        Self::among(seed, own, own == kinds)
    }

    fn among(seed: Seed, kinds: KindSet, at_least_one: bool) -> Self {
        let key = mix(seed.0, 0);
        let keyed = || kinds.iter().filter(|_| seed.0 != 0).map(|kind| (kind, mix(key, kind.fingerprint())));
        let mut enabled: Vec<_> = keyed().filter(|(_, key)| key % 100 < ENABLED_PERCENT).collect();
        if enabled.is_empty() && at_least_one {
            enabled.extend(keyed().min_by_key(|(_, key)| *key));
        }
        Self(enabled)
    }

    /// The kinds drawn for the `nth` call of `tool`, in the order to try them, each with a number to choose
    /// a variant by. Weights are shared among the enabled kinds, so that many kinds make no storm.
    pub(crate) fn draw_at(&self, tool: &str, access: Access, nth: u32) -> Vec<(FaultKind, u64)> {
        let call = mix(fingerprint(tool), nth.into());
        let out_of = 100 * self.0.len().max(2) as u64;
        let weight = |kind: FaultKind| match access {
            Access::Read => kind.weights().0,
            Access::Write => kind.weights().1,
            Access::Control => 0,
        };
        let draws = self.0.iter().map(|(kind, key)| (*kind, mix(*key, call)));
        let mut drawn: Vec<_> = draws.filter(|(kind, draw)| (draw >> 32) % out_of < weight(*kind)).collect();
        drawn.iter_mut().for_each(|(_, draw)| *draw = mix(*draw, 0));
        drawn.sort_unstable_by_key(|(_, draw)| *draw);
        drawn
    }
}

/// The SplitMix64 finaliser over a key and a word: plain integer arithmetic, alike on every platform.
pub(crate) fn mix(key: u64, word: u64) -> u64 {
    let z = (key ^ word).wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// FNV-1a.
pub(crate) fn fingerprint(name: &str) -> u64 {
    name.bytes()
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
