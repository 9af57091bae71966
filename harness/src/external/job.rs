//! One life's work as a message, for an agent that is already running, and that agent's word on how it went.

use std::path::Path;

use dryworld_sim::Turn;
use serde_json::{Value, json};

use crate::Endpoint;

const PROTOCOL_VERSION: u32 = 1;

pub(super) struct Job<'a> {
    /// Names the run, whose turns and lives share a memory.
    pub(super) run: &'a str,
    pub(super) instance: u64,
    pub(super) turn: &'a Turn,
    pub(super) endpoint: &'a Endpoint,
    pub(super) state: &'a Path,
}

impl Job<'_> {
    pub(super) fn id(&self) -> String {
        format!("{}-{}", self.run, self.instance)
    }

    pub(super) fn variables(&self) -> Vec<(&'static str, String)> {
        let own = [
            ("DRYWORLD_TASK", self.turn.task.clone()),
            ("DRYWORLD_USER", self.turn.user.clone()),
            ("DRYWORLD_TURN", self.turn.number.to_string()),
            ("DRYWORLD_STATE", self.state.display().to_string()),
        ];
        self.endpoint.variables().into_iter().chain(own).collect()
    }

    pub(super) fn message(&self) -> Value {
        let Turn { number, user, task } = self.turn;
        json!({
            "version": PROTOCOL_VERSION, "type": "run", "id": self.id(), "run": self.run,
            "turn": number, "user": user, "task": task, "env": self.variables().into_iter().collect::<Value>(),
        })
    }

    pub(super) fn stop_message(&self) -> Value {
        json!({"version": PROTOCOL_VERSION, "type": "stop", "id": self.id()})
    }
}

/// What may still be going on when an agent has answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum BackgroundWork {
    /// Nothing, it says.
    Idle,
    /// It is a service that does not say, so it is watched for a while.
    Unknown,
    /// Something, whose end must be seen.
    Pending,
}

impl BackgroundWork {
    pub(super) fn from_message(message: &Value) -> Option<Self> {
        message["idle"].as_bool().map(|idle| if idle { Self::Idle } else { Self::Pending })
    }
}
