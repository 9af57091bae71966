//! The plan's protections in a run. The model proxy runs them on the text, and the episode is told what they found.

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

    /// A protection has found something on the way to `model` or back. Gives the block that this comes to, if any.
    pub fn record_finding(&mut self, model: &str, finding: Finding) -> Option<ToolError> {
        if self.is_over() || self.protections().is_none() {
            return None;
        }
        let (sentry, target) = (self.guard.as_mut()?, truncate_name(model));
        let block = sentry
            .check(self.now, GuardMessage::Found { caller: &sentry.caller(), target, finding: &finding });
        self.events.push(Event::Protection { model: target.to_owned(), finding });
        self.write_interventions();
        block
    }

    /// Gives a row to each act of a protection that has none yet.
    pub(super) fn write_interventions(&mut self) {
        let Some(sentry) = &mut self.guard else { return };
        for intervention in &sentry.interventions[sentry.interventions_written..] {
            self.writer.write_intervention(self.now, intervention);
        }
        sentry.interventions_written = sentry.interventions.len();
    }
}
