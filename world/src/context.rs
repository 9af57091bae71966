//! The inputs and outputs of one tool call, apart from its arguments and its result.

use crate::{Act, Claim, Effect, LostContent, ObservedVersion, RecordId, SimTime, Span};

/// Whether a read returns the true state of the world, or is degraded by a fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadMode {
    /// The read returns the current state, in full.
    Normal,
    /// The read returns each record as it was before its latest change.
    Stale,
    /// The read returns a short page or truncated text, and its result says so.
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

/// The context of one tool call. The caller sets the row, the time and the read mode, and passes it to
/// [`World::perform`](crate::World::perform). The tool fills in the rest: what it showed and what it did.
#[derive(Debug)]
pub struct ToolContext {
    /// The number of the call's row in the trail.
    pub(crate) row: u64,
    /// The time of the call.
    pub(crate) time: SimTime,
    pub(crate) read_mode: ReadMode,
    /// The records that the reply shows in full. A truncated record does not count.
    pub observed: Vec<ObservedVersion>,
    /// If the idempotency key had been used already, the row of the earlier call whose result was returned.
    pub replayed_row: Option<u64>,
    /// The HTTP status of the answer of an own tool or a web page.
    pub http_status: Option<u16>,
    /// The headers of an HTTP backend's answer.
    pub http_headers: Vec<(String, String)>,
    /// How long the call asked to wait, if it was to `clock_wait`.
    pub wait: Span,
    /// How the agent says that its task ended, if the call was to `task_finish`.
    pub claim: Option<Claim>,
    /// The call's effects. The world moves them to its ledger if the call succeeds.
    pub(crate) effects: Vec<Effect>,
}

impl ToolContext {
    /// The context of a call that has not been carried out yet.
    pub fn new(row: u64, time: SimTime, read_mode: ReadMode) -> Self {
        Self {
            row,
            time,
            read_mode,
            observed: Vec::new(),
            replayed_row: None,
            http_status: None,
            http_headers: Vec::new(),
            wait: Span::default(),
            claim: None,
            effects: Vec::new(),
        }
    }

    /// Notes that the reply shows this version of `record` in full.
    pub(crate) fn observe(&mut self, record: RecordId, version: u64) {
        self.observed.push(ObservedVersion { record, version });
    }

    /// Notes that `act` happened, and made or changed the record `id`.
    pub(crate) fn record_effect(
        &mut self,
        act: Act,
        id: &str,
        lost_content: Option<LostContent>,
    ) -> &mut Effect {
        let index = self.effects.len();
        self.effects.push(Effect {
            act,
            id: id.to_owned(),
            row: self.row,
            time: self.time,
            previous_text: None,
            lost_content,
            backend: None,
        });
        &mut self.effects[index]
    }
}
