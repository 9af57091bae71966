//! The plan's protections in a run. The model proxy applies them to prompts and answers, and tells the
//! episode only what they found.

use dryworld_guard::{Finding, GuardMessage, Protections};
use dryworld_world::ToolError;

use super::guard_link::GuardLink;
use super::{Episode, truncate_name};
use crate::Event;

impl Episode {
    /// The protections that are in force, if any.
    pub fn protections(&self) -> Option<&Protections> {
        self.guard.as_ref().and_then(GuardLink::protections)
    }

    /// Records what a protection found in a request to `model` or in its answer. Returns the block, if the
    /// guard blocks the call for it.
    pub fn record_finding(&mut self, model: &str, finding: Finding) -> Option<ToolError> {
        if self.is_over() || self.protections().is_none() {
            return None;
        }
        let guard = self.guard.as_mut()?;
        let target = truncate_name(model);
        let block =
            guard.check(self.now, GuardMessage::Found { caller: &guard.caller(), target, finding: &finding });
        self.events.push(Event::Protection { model: target.to_owned(), finding });
        self.write_interventions();
        block
    }

    /// Writes a row for each intervention of a protection that has none yet.
    pub(super) fn write_interventions(&mut self) {
        let Some(guard) = &mut self.guard else { return };
        for intervention in &guard.interventions[guard.interventions_written..] {
            self.writer.write_intervention(self.now, intervention);
        }
        guard.interventions_written = guard.interventions.len();
    }
}
