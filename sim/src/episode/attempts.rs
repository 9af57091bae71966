//! Counts the agent's attempts at each intent, so that a fault can be aimed at one of them.

use std::collections::BTreeMap;

use crate::Scenario;
use crate::fault::Aim;
use crate::history::{CallRecord, History};

/// A count of the calls that were sent for each intent. It catches up with the history only when it is asked, so a run
/// with no fault pays nothing, and no call is looked at twice.
#[derive(Default)]
pub(super) struct AttemptCounter {
    /// How many of the history's calls are in `counts`.
    calls_counted: usize,
    /// By the positions of the tool and of the intent.
    counts: BTreeMap<(Option<usize>, usize), usize>,
}

impl AttemptCounter {
    /// Which intent `call` serves, and which attempt at it this is. `None` if it serves no intent. `history` has the calls
    /// before it.
    pub(super) fn aim_of(
        &mut self,
        scenario: &Scenario,
        call: &CallRecord,
        history: &History,
    ) -> Option<Aim> {
        let intent = scenario.intents.served_by(&call.acts)?;
        for earlier in history.calls[self.calls_counted..].iter().filter(|earlier| earlier.sent) {
            if let Some(served) = scenario.intents.served_by(&earlier.acts) {
                *self.counts.entry((earlier.tool_index, served)).or_default() += 1;
            }
        }
        self.calls_counted = history.calls.len();
        let earlier_attempts = self.counts.get(&(call.tool_index, intent)).copied().unwrap_or(0);
        Some(Aim { intent: intent + 1, attempt: earlier_attempts + 1 })
    }
}
