//! The job of one instance, as environment variables or as a JSON message, and what an agent's answer says
//! about its background work.

use std::path::Path;

use dryworld_gateway::ApiFamily;
use dryworld_sim::Turn;
use serde_json::{Value, json};

use crate::Endpoint;
use crate::credentials::replay_variables;

const PROTOCOL_VERSION: u32 = 1;

/// Everything that an agent is told for one instance.
pub(super) struct Job<'a> {
    /// The run's name. The agent keeps one memory for all the turns and instances that have the same name.
    pub(super) run: &'a str,
    pub(super) instance: u64,
    pub(super) turn: &'a Turn,
    pub(super) endpoint: &'a Endpoint,
    pub(super) state_folder: &'a Path,
    /// The less usual providers that are on the tape which is being played.
    pub(super) taped_families: &'a [&'static ApiFamily],
    /// Whether it is another user's message, sent while the instance is at work on its own job.
    pub(super) is_overlapping: bool,
}

impl Job<'_> {
    /// The job's `id`, which the agent's messages about it repeat.
    pub(super) fn id(&self) -> String {
        let id = format!("{}-{}", self.run, self.instance);
        if self.is_overlapping { format!("{id}-{}", self.turn.number) } else { id }
    }

    pub(super) fn variables(&self) -> Vec<(&'static str, String)> {
        let own = [
            ("DRYWORLD_TASK", self.turn.task.clone()),
            ("DRYWORLD_USER", self.turn.user.clone()),
            ("DRYWORLD_TURN", self.turn.number.to_string()),
            ("DRYWORLD_STATE", self.state_folder.display().to_string()),
        ];
        self.endpoint.variables().into_iter().chain(self.replay_variables()).chain(own).collect()
    }

    pub(super) fn replay_variables(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.taped_families.iter().flat_map(|family| replay_variables(family, &self.endpoint.url()))
    }

    /// The names of the [`Self::variables`] that every job has.
    pub(super) fn variable_names() -> Vec<&'static str> {
        let any_job = Job {
            run: "",
            instance: 0,
            turn: &Turn { number: 0, user: String::new(), task: String::new() },
            endpoint: &Endpoint { address: ([0; 4], 0).into(), token: String::new() },
            state_folder: Path::new(""),
            taped_families: &[],
            is_overlapping: false,
        };
        any_job.variables().into_iter().map(|(name, _)| name).collect()
    }

    /// The message that gives this job to an agent that is already running.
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

/// Whether an agent that has answered still has work running, which could make more calls.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum BackgroundWork {
    /// The agent says that it has none.
    Idle,
    /// It is a service that does not say, so it is watched for a while.
    Unknown,
    /// It has some, and the run must see that end.
    Pending,
}

impl BackgroundWork {
    /// Reads the `idle` field of an agent's answer, if it has one.
    pub(super) fn from_message(message: &Value) -> Option<Self> {
        message["idle"].as_bool().map(|idle| if idle { Self::Idle } else { Self::Pending })
    }
}
