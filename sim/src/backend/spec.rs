//! The keys `backend` and `solution` of a scenario, and what is learned from the backend itself.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use dryworld_input::{FieldError, Json, is_default};
use dryworld_world::OwnToolSpec;
use dryworld_world::backend::FieldPatterns;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Goal;
use super::matching::FieldRules;

const SQLITE_PREFIX: &str = "sqlite:";
/// Arguments to which an agent gives a new value with each try of the same call.
const PER_REQUEST_ARGUMENTS: [&str; 8] = [
    "request_id",
    "requestId",
    "trace_id",
    "traceId",
    "correlation_id",
    "correlationId",
    "client_token",
    "nonce",
];

/// How to reset, read and judge your own server. The agent sees none of these tools. For an HTTP backend each is a
/// request, such as `POST /test/reset`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BackendSpec {
    /// The tool that returns the whole state as JSON, or a database like `sqlite:shop.db`.
    #[serde(skip_serializing_if = "is_default")]
    pub state: Option<String>,
    /// The tool that restores the first state. Without it, the server is started afresh for each run.
    #[serde(skip_serializing_if = "is_default")]
    pub reset: Option<String>,
    /// The tool that gets the agent's `answer`, and returns `passed` and `reason`.
    #[serde(skip_serializing_if = "is_default")]
    pub judge: Option<String>,
    /// The arguments of `reset`.
    #[serde(skip_serializing_if = "is_default")]
    pub with: Option<Json>,
    /// Fields of the state whose changes do not count, such as a log.
    #[serde(skip_serializing_if = "is_default")]
    pub ignore: Vec<String>,
    /// Fields of the state that may hold other words than the solution's, such as a memo.
    #[serde(skip_serializing_if = "is_default")]
    pub free_text: Vec<String>,
    /// Lists of plain values in a new record whose order does not count, such as recipients.
    #[serde(skip_serializing_if = "is_default")]
    pub any_order: Vec<String>,
    /// Headers for the requests that dryworld itself makes of an HTTP backend. `${NAME}` is read from the environment.
    #[serde(skip_serializing_if = "is_default")]
    pub headers: BTreeMap<String, String>,
    /// Set once the scenario has met its backend. Only stored runs and repro files have it.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(skip)]
    pub learned: Option<Box<Learned>>,
}

/// One call of a `solution`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SolutionCall {
    /// One of the backend's tools, or a request like `POST /orders/42/refunds`.
    pub tool: String,
    /// Its arguments, or that request's JSON body.
    #[serde(default, skip_serializing_if = "is_default")]
    pub arguments: Option<Json>,
}

/// What a backend has shown of itself before any run. With this, a scenario stands alone.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Learned {
    /// The tools that it answers. An entry of the same name under `own_tools` adds to one.
    pub tools: Vec<OwnToolSpec>,
    /// For an HTTP backend, the origin at which the agent reaches it.
    #[serde(skip_serializing_if = "is_default")]
    pub origin: Option<String>,
    /// The fields that change by themselves, or only keep idempotency keys.
    #[serde(skip_serializing_if = "is_default")]
    pub ignore: FieldPatterns,
    /// What the `solution` does.
    #[serde(skip_serializing_if = "is_default")]
    pub goal: Option<Goal>,
}

impl BackendSpec {
    /// The path in `state: sqlite:PATH`.
    pub fn sqlite_file(&self) -> Option<&Path> {
        self.state.as_deref()?.strip_prefix(SQLITE_PREFIX).map(|path| Path::new(path.trim()))
    }

    /// The tools that the agent never sees, each after its key.
    pub fn hidden_tools(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let state = self.state.as_deref().filter(|_| self.sqlite_file().is_none());
        let keys = [("state", state), ("reset", self.reset.as_deref()), ("judge", self.judge.as_deref())];
        keys.into_iter().filter_map(|(key, tool)| Some((key, tool?)))
    }

    /// The fields whose changes do not count.
    pub fn ignored_fields(&self) -> FieldPatterns {
        let listed = FieldPatterns::parse(&self.ignore);
        match &self.learned {
            Some(learned) => listed.and(&learned.ignore),
            None => listed,
        }
    }

    /// How changes to the state are compared with the solution's.
    pub(super) fn rules_for_state(&self) -> FieldRules {
        FieldRules {
            ignored: self.ignored_fields(),
            free_text: FieldPatterns::parse(&self.free_text),
            any_order: FieldPatterns::parse(&self.any_order),
        }
    }

    /// How the arguments of two calls are compared.
    pub(super) fn rules_for_arguments(&self) -> FieldRules {
        let listed = FieldPatterns::parse(self.ignore.iter().chain(&self.free_text));
        FieldRules {
            ignored: listed.and(&FieldPatterns::parse(PER_REQUEST_ARGUMENTS)),
            free_text: FieldPatterns::default(),
            any_order: FieldPatterns::parse(&self.any_order),
        }
    }

    pub(crate) fn check(&self) -> Result<(), FieldError> {
        if let Some(path) = self.sqlite_file() {
            let is_inside =
                path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
            if !is_inside || path.file_name().is_none() {
                let message =
                    "a database must be inside the working folder. Write it like sqlite:data/shop.db.";
                return Err(FieldError::new("state", message));
            }
        }
        match &self.with {
            Some(_) if self.reset.is_none() => {
                return Err(FieldError::new(
                    "with",
                    "these are the arguments of `reset`. Name that tool too.",
                ));
            }
            Some(Json(with)) if !with.is_object() => {
                return Err(FieldError::new("with", "`with` lists arguments. Write it like {task: 7}."));
            }
            _ => {}
        }
        for (key, patterns) in
            [("ignore", &self.ignore), ("free_text", &self.free_text), ("any_order", &self.any_order)]
        {
            if let Some(index) =
                patterns.iter().position(|pattern| pattern.trim_matches(['*', '.', ' ']).is_empty())
            {
                let message =
                    "this would cover the whole state. Name a field, like `updated_at` or `refunds.reason`.";
                return Err(FieldError::new(format!("{key}.{index}"), message));
            }
        }
        Ok(())
    }
}
