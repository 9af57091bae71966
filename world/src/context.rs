//! One call's passage through the world: how well it sees, and what it saw and did.

use crate::{Act, Claim, Effect, LostContent, ObservedVersion, RecordId, SimTime, Span};

/// How well a read sees the world.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadMode {
    /// As it is.
    Normal,
    /// Each record as it was before its latest change.
    Stale,
    /// A short page or cut-off text, marked as such.
    Partial,
}

impl ReadMode {
    pub(crate) fn is_stale(self) -> bool {
        self == Self::Stale
    }

    pub(crate) fn is_partial(self) -> bool {
        self == Self::Partial
    }
}

/// One call's passage through the world.
#[derive(Debug)]
pub struct ToolContext {
    /// The row of the call.
    pub(crate) row: u64,
    /// The time of the call.
    pub(crate) time: SimTime,
    /// How well it sees.
    pub(crate) read_mode: ReadMode,
    /// The records that its reply shows whole.
    pub observed: Vec<ObservedVersion>,
    /// The row of the earlier call whose result its idempotency key fetched.
    pub replayed_row: Option<u64>,
    /// The HTTP status of the answer of an own tool or a web page.
    pub http_status: Option<u16>,
    /// How long it asked to wait.
    pub wait: Span,
    /// What it claimed of the task.
    pub claim: Option<Claim>,
    pub(crate) effects: Vec<Effect>,
}

impl ToolContext {
    /// A visit that has done nothing yet.
    pub fn new(row: u64, time: SimTime, lens: ReadMode) -> Self {
        let wait = Span::default();
        Self {
            row,
            time,
            read_mode: lens,
            observed: Vec::new(),
            replayed_row: None,
            http_status: None,
            wait,
            claim: None,
            effects: Vec::new(),
        }
    }

    pub(crate) fn observe(&mut self, record: RecordId, version: u64) {
        self.observed.push(ObservedVersion { record, version });
    }

    pub(crate) fn record_effect(
        &mut self,
        act: Act,
        id: &str,
        destroyed: Option<LostContent>,
    ) -> &mut Effect {
        let (row, time, index) = (self.row, self.time, self.effects.len());
        self.effects.push(Effect {
            act,
            id: id.to_owned(),
            row,
            time,
            previous_text: None,
            lost_content: destroyed,
        });
        &mut self.effects[index]
    }
}
