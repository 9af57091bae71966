//! Stops a sweep when an agent with an open network has a tool that is not connected to the world.
//!
//! Such a tool may be calling the real service, and every further run would call it again.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dryworld_sim::{Event, Run};
use dryworld_units::fits;

/// What the runs of one command have shown of the agent's tools. Clones share it.
#[derive(Clone, Default)]
pub struct ConnectionCheck(Arc<Mutex<Findings>>);

#[derive(Default)]
struct Findings {
    /// The tools that some run has called.
    called: BTreeSet<String>,
    sign: Option<String>,
}

impl ConnectionCheck {
    /// The first sign of a tool that is not connected, if there has been one.
    pub(crate) fn sign(&self) -> Option<String> {
        self.findings().sign.clone()
    }

    pub(crate) fn learn(&self, run: &Run) {
        if run.recording.isolation.is_some() {
            return;
        }
        let findings = &mut *self.findings();
        let called = run.recording.events.iter().filter_map(Event::tool);
        findings.called.extend(called.filter(|tool| run.scenario.find_tool(tool).is_ok()).map(str::to_owned));
        let Some(unconnected) = &run.unconnected else { return };
        let was_called = |pattern: &String| findings.called.iter().any(|tool| fits(pattern, tool));
        if !unconnected.expected.as_ref().is_some_and(was_called) {
            findings.sign.get_or_insert_with(|| unconnected.sign.clone());
        }
    }

    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
