//! Stops a sweep when an agent with an open network has a tool that is not connected to the world.
//!
//! Such a tool may be calling the real service, and every further run would call it again.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dryworld_sim::{Event, Run};
use dryworld_units::glob_matches;

/// A check, across all the runs of one command, that the agent's tools reach the simulated world. Clones
/// share it.
#[derive(Clone, Default)]
pub struct ConnectionCheck(Arc<Mutex<ToolUsage>>);

/// What the runs so far have shown about the agent's tools.
#[derive(Default)]
struct ToolUsage {
    /// The tools that some run has called.
    called: BTreeSet<String>,
    first_warning: Option<String>,
}

impl ConnectionCheck {
    /// The first evidence of a tool that is not connected, if there has been any.
    pub(crate) fn first_warning(&self) -> Option<String> {
        self.usage().first_warning.clone()
    }

    /// Takes one finished run into account. A tool that looks unconnected in this run is no concern if some
    /// run has called it.
    pub(crate) fn observe(&self, run: &Run) {
        if run.recording.isolation.is_some() {
            return;
        }
        let usage = &mut *self.usage();
        let called = run.recording.events.iter().filter_map(Event::tool);
        usage.called.extend(called.filter(|tool| run.scenario.find_tool(tool).is_ok()).map(str::to_owned));
        let Some(unconnected) = &run.unconnected_tool else { return };
        let was_called = |pattern: &String| usage.called.iter().any(|tool| glob_matches(pattern, tool));
        if !unconnected.expected.as_ref().is_some_and(was_called) {
            usage.first_warning.get_or_insert_with(|| unconnected.evidence.clone());
        }
    }

    fn usage(&self) -> MutexGuard<'_, ToolUsage> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
