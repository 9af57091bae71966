//! What the page holds of one distinct failure, and of what has become of it.

use dryworld_runner::results::FailureSummary;
use dryworld_runner::status::{FailureEvent, FailureHistory, FailureState};
use serde::Serialize;

use super::steps::{MAX_TEXT_CHARS, truncated};

/// A [`FailureHistory`], as the page's script reads it.
#[derive(Serialize)]
pub(super) struct FailureView {
    #[serde(flatten)]
    found: FailureSummary,
    /// The index of the group that has its smallest run.
    group: usize,
    /// The position of that run among the listed runs.
    shown_by: Option<usize>,
    summary: String,
    cure: String,
    faults: Vec<String>,
    state: FailureState,
    not_tried_again: bool,
    is_allowed: bool,
    events: Vec<EventView>,
}

/// What one command showed of a failure.
#[derive(Serialize)]
struct EventView {
    #[serde(flatten)]
    event: FailureEvent,
    /// For a fix, the position among the listed runs of a run that proved it.
    shown_by: Option<usize>,
}

impl FailureView {
    /// `position_of` gives the position among the listed runs of the run with a key.
    pub(super) fn new(failure: &FailureHistory, position_of: impl Fn(i64) -> Option<usize>) -> Self {
        let events = failure.events.iter().map(|event| EventView {
            event: event.clone(),
            shown_by: event.proof_runs().last().and_then(|key| position_of(*key)),
        });
        Self {
            found: failure.found.clone(),
            group: failure.found_in,
            shown_by: position_of(failure.run()),
            summary: truncated(&failure.summary, MAX_TEXT_CHARS),
            cure: failure.cure.clone(),
            faults: failure.faults.clone(),
            state: failure.state,
            not_tried_again: failure.not_tried_again,
            is_allowed: failure.is_allowed,
            events: events.collect(),
        }
    }
}
