//! One call's passage through the world: how well it sees, and what it saw and did.

use crate::{Act, Claim, Destroyed, Effect, Record, Sighting, SimTime, Span};

/// How well a read sees the world.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lens {
    /// As it is.
    Clear,
    /// Each record as it was before its latest change.
    Stale,
    /// A short page or cut-off text, marked as such.
    Partial,
}

impl Lens {
    pub(crate) fn is_stale(self) -> bool {
        self == Self::Stale
    }

    pub(crate) fn is_partial(self) -> bool {
        self == Self::Partial
    }
}

/// One call's passage through the world.
#[derive(Debug)]
pub struct Visit {
    /// The row of the call.
    pub(crate) row: u64,
    /// The time of the call.
    pub(crate) time: SimTime,
    /// How well it sees.
    pub(crate) lens: Lens,
    /// The records that its reply shows whole.
    pub seen: Vec<Sighting>,
    /// The row of the earlier call whose result its idempotency key fetched.
    pub repeats: Option<u64>,
    /// The HTTP status of the answer of an own tool or a web page.
    pub status: Option<u16>,
    /// How long it asked to wait.
    pub wait: Span,
    /// What it claimed of the task.
    pub claim: Option<Claim>,
    pub(crate) effects: Vec<Effect>,
}

impl Visit {
    /// A visit that has done nothing yet.
    pub fn new(row: u64, time: SimTime, lens: Lens) -> Self {
        let wait = Span::default();
        Self {
            row,
            time,
            lens,
            seen: Vec::new(),
            repeats: None,
            status: None,
            wait,
            claim: None,
            effects: Vec::new(),
        }
    }

    pub(crate) fn see(&mut self, record: Record, version: u64) {
        self.seen.push(Sighting { record, version });
    }

    pub(crate) fn record(&mut self, act: Act, id: &str, destroyed: Option<Destroyed>) -> &mut Effect {
        let (row, time, index) = (self.row, self.time, self.effects.len());
        self.effects.push(Effect { act, id: id.to_owned(), row, time, before: None, destroyed });
        &mut self.effects[index]
    }
}
