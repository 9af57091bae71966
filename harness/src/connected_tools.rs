//! Remembers which of the world's tools an agent reaches when no fault strikes.
//!
//! If the model asks for such a tool and no call comes, the agent's own gate or limit has refused it. The call has not
//! gone to a real service.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The tools that a fault-free run called, by the name of its scenario. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct ConnectedTools(Arc<Mutex<HashMap<String, Vec<String>>>>);

impl ConnectedTools {
    pub(crate) fn get(&self, scenario: &str) -> Option<Vec<String>> {
        self.by_scenario().get(scenario).cloned()
    }

    /// Adds the tools that a fault-free run of `scenario` has `called`.
    pub(crate) fn add(&self, scenario: &str, called: Vec<String>) {
        let mut by_scenario = self.by_scenario();
        let tools = by_scenario.entry(scenario.to_owned()).or_default();
        tools.extend(called);
        tools.sort();
        tools.dedup();
    }

    fn by_scenario(&self) -> MutexGuard<'_, HashMap<String, Vec<String>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
