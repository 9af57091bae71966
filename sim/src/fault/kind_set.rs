//! A set of fault kinds.

use std::fmt;
use std::str::FromStr;

use strum::EnumCount;

use super::{FaultError, FaultKind};

const WORD_BITS: usize = u64::BITS as usize;

/// A set of fault kinds, such as those that `--faults` lets a seed draw. It has one bit for each kind.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct KindSet([u64; FaultKind::COUNT.div_ceil(WORD_BITS)]);

impl KindSet {
    /// The set of every kind.
    pub fn all() -> Self {
        FaultKind::all().collect()
    }

    /// The kinds in the set, in the order of [`FaultKind::all`].
    pub fn iter(self) -> impl Iterator<Item = FaultKind> {
        FaultKind::all().filter(move |kind| self.contains(*kind))
    }

    /// The subset for which `keep` is true.
    pub fn filter(self, keep: impl Fn(FaultKind) -> bool) -> Self {
        self.iter().filter(|kind| keep(*kind)).collect()
    }

    /// Whether `kind` is in the set.
    pub fn contains(self, kind: FaultKind) -> bool {
        self.0[kind.index() / WORD_BITS] & (1 << (kind.index() % WORD_BITS)) != 0
    }
}

impl FromIterator<FaultKind> for KindSet {
    fn from_iter<I: IntoIterator<Item = FaultKind>>(kinds: I) -> Self {
        let mut set = Self::default();
        for kind in kinds {
            set.0[kind.index() / WORD_BITS] |= 1 << (kind.index() % WORD_BITS);
        }
        set
    }
}

/// Reads a list such as `lost-reply,crash`, or `none`.
impl FromStr for KindSet {
    type Err = FaultError;

    fn from_str(text: &str) -> Result<Self, FaultError> {
        if text.trim().eq_ignore_ascii_case("none") {
            Ok(Self::default())
        } else {
            text.split(',').map(str::parse).collect()
        }
    }
}

impl fmt::Display for KindSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<&str> = self.iter().map(FaultKind::name).collect();
        if names.is_empty() { f.write_str("none") } else { f.write_str(&names.join(",")) }
    }
}
