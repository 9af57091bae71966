//! The plan's protections in a run. The model proxy runs them on the text, and the episode is told what they found.

use dryworld_guard::{Finding, Message, Protections};
use dryworld_world::ToolError;

use super::sentry::Sentry;
use super::{Episode, clipped_name};
use crate::Event;

impl Episode {
    /// The protections that are in force, if any.
    pub fn protections(&self) -> Option<&Protections> {
        self.sentry.as_ref().and_then(Sentry::protections)
    }

    /// A protection has found something on the way to `model` or back. Gives the block that this comes to, if any.
    pub fn protect(&mut self, model: &str, finding: Finding) -> Option<ToolError> {
        if self.is_over() || self.protections().is_none() {
            return None;
        }
        let (sentry, target) = (self.sentry.as_mut()?, clipped_name(model));
        let block =
            sentry.ask(self.now, Message::Found { caller: &sentry.caller(), target, finding: &finding });
        self.events.push(Event::Protection { model: target.to_owned(), finding });
        self.write_interventions();
        block
    }

    /// Gives a row to each act of a protection that has none yet.
    pub(super) fn write_interventions(&mut self) {
        let Some(sentry) = &mut self.sentry else { return };
        for intervention in &sentry.interventions[sentry.written..] {
            self.scribe.intervention(self.now, intervention);
        }
        sentry.written = sentry.interventions.len();
    }
}
