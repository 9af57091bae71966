//! What stands opposite an agent. That is usually an episode, and in a checklist the guard under test.

use std::any::Any;

use dryworld_sim::{Arguments, CutOff, Episode, Response, Scenario};
use serde_json::Value;

/// What an agent is told.
pub trait Brief: Send + Sync {
    /// What the user asks for.
    fn task(&self) -> &str;

    /// The tools, each with its `name`, `description`, `input_schema` and `read_only`.
    fn tools(&self) -> Vec<Value>;

    /// Whether `tool` is listed with an `idempotency_key` argument.
    fn takes_key(&self, tool: &str) -> bool;
}

/// What answers an agent's calls.
pub trait Counterpart: Any + Send {
    /// The agent calls a tool.
    fn call(&mut self, tool: &str, arguments: Arguments) -> Response;

    /// The agent's main process ends.
    fn exit(&mut self, clean: bool);
}

/// What is left when an agent is gone.
pub struct Aftermath {
    /// What it told the user.
    pub answer: String,
    /// Why it was not watched to its end, if it was not.
    pub cut_off: Option<CutOff>,
    /// The end of its standard error.
    pub stderr: String,
}

impl Brief for Scenario {
    fn task(&self) -> &str {
        self.task()
    }

    fn tools(&self) -> Vec<Value> {
        self.tool_listing()
    }

    fn takes_key(&self, tool: &str) -> bool {
        self.tools().iter().any(|offered| offered.name() == tool && offered.keys_work())
    }
}

impl Counterpart for Episode {
    fn call(&mut self, tool: &str, arguments: Arguments) -> Response {
        self.call(tool, arguments)
    }

    fn exit(&mut self, clean: bool) {
        self.exit(clean);
    }
}
