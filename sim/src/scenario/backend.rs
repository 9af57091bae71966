//! The parts of a scenario that concern its backend: its tools, and what the task asks of the state.

use dryworld_input::{FieldError, unknown_name};
use dryworld_world::{Access, OwnToolSpec, Service, Tool};

use super::spec::Label;
use super::{Scenario, ScenarioSpec};
use crate::backend::{Goal, Learned};

/// A tool or a request that begins with one of these is taken for a read.
const READ_VERBS: [&str; 9] = ["get", "head", "list", "read", "search", "find", "look", "check", "query"];

impl ScenarioSpec {
    pub(super) fn learned(&self) -> Option<&Learned> {
        self.backend.as_ref()?.learned.as_deref()
    }

    /// Whether it is written for a backend, and has not met that yet. The names of the tools are then not known.
    pub(super) fn awaits_backend(&self) -> bool {
        let is_only_a_database = self.backend.as_ref().is_some_and(|backend| {
            backend.sqlite_file().is_some() && backend.hidden_tools().next().is_none()
        });
        self.learned().is_none()
            && (self.solution.is_some() || (self.backend.is_some() && !is_only_a_database))
    }

    /// The tool that the entry `own` of `own_tools` defines.
    pub(super) fn own_tool(&self, own: &OwnToolSpec) -> Result<Tool, FieldError> {
        let listed =
            self.learned().and_then(|learned| learned.tools.iter().find(|listed| listed.name == own.name));
        match listed {
            Some(listed) => Tool::of_backend(&with_listing(own, listed)),
            None if self.learned().is_none()
                && (self.backend.is_some() || self.solution.is_some())
                && is_unanswered(own) =>
            {
                Tool::of_backend(own)
            }
            None => Tool::own(own, None),
        }
    }

    /// The backend's tools that `own_tools` says nothing about.
    pub(super) fn undeclared_backend_tools(&self) -> impl Iterator<Item = &OwnToolSpec> {
        let listed = self.learned().into_iter().flat_map(|learned| &learned.tools);
        listed.filter(|listed| self.own_tools.iter().all(|own| own.name != listed.name))
    }

    pub(super) fn check_backend(&self) -> Result<(), FieldError> {
        if let Some(backend) = &self.backend {
            backend.check().map_err(|error| error.nested_under("backend"))?;
        }
        let Some(learned) = self.learned() else { return Ok(()) };
        let is_listed = |own: &OwnToolSpec| learned.tools.iter().any(|listed| listed.name == own.name);
        match self.own_tools.iter().position(|own| is_unanswered(own) && !is_listed(own)) {
            Some(index) if self.own_tools[index].http.is_some() => Err(FieldError::new(
                format!("own_tools.{index}.http"),
                "nothing answers this request. Give it `answers`, or name its origin in --backend ORIGIN=URL.",
            )),
            Some(index) => {
                let names = learned.tools.iter().map(|listed| &listed.name);
                let message = unknown_name("tool of the backend", &self.own_tools[index].name, names);
                Err(FieldError::new(format!("own_tools.{index}.name"), message))
            }
            None => Ok(()),
        }
    }
}

fn is_unanswered(own: &OwnToolSpec) -> bool {
    own.is.is_none() && own.answers.is_empty()
}

/// The user's entry, with what it leaves out taken from the backend's listing. The backend answers in place of `answers`.
fn with_listing(own: &OwnToolSpec, listed: &OwnToolSpec) -> OwnToolSpec {
    let mut merged = OwnToolSpec { answers: Vec::new(), ..own.clone() };
    if merged.description.is_empty() {
        merged.description.clone_from(&listed.description);
    }
    merged.schema = merged.schema.or_else(|| listed.schema.clone());
    merged.key = merged.key.or_else(|| listed.key.clone());
    merged.read_only |= listed.read_only && own.effect.is_none();
    merged
}

impl Scenario {
    /// The same scenario with what its backend has shown of itself. Its runs are then labelled synthetic only if its file
    /// says that they are.
    pub fn with_learned(&self, learned: Learned) -> Result<Self, FieldError> {
        let mut spec = self.spec.clone();
        if spec.learned().is_none() {
            spec.label.get_or_insert(Label::Recorded);
            // A backend takes the place of the built-in tools, unless the scenario has put records in their services.
            if spec.tools.is_none() && spec.own_tools.is_empty() && spec.world.has_any_records() {
                spec.tools = Some(vec!["*".to_owned()]);
            }
        }
        spec.isolate |= learned.origin.is_some();
        spec.backend.get_or_insert_default().learned = Some(Box::new(learned));
        self.with_spec(spec)
    }

    /// The same scenario for a run with no backend, whose `state` is a database that the agent itself writes.
    pub fn with_agents_database(&self) -> Result<Self, FieldError> {
        let mut spec = self.spec.clone();
        spec.label.get_or_insert(Label::Recorded);
        spec.isolate = true;
        self.with_spec(spec)
    }

    /// Whether it cannot run until [`Self::with_learned`] has been called.
    pub fn awaits_backend(&self) -> bool {
        self.spec.awaits_backend()
    }

    /// Whether a backend answers some of its tools.
    pub fn has_backend(&self) -> bool {
        self.spec.learned().is_some()
    }

    /// Whether its `state` is a database of the agent's own.
    pub fn has_agents_database(&self) -> bool {
        self.has_backend_state() && !self.has_backend() && !self.awaits_backend()
    }

    /// The origin at which the agent reaches its HTTP backend.
    pub fn backend_origin(&self) -> Option<&str> {
        self.spec.learned()?.origin.as_deref()
    }

    /// Whether one of its rules reads the first or the last state.
    pub fn has_rule_on_state(&self) -> bool {
        self.rules.iter().any(crate::invariants::Rule::reads_state)
    }

    /// Whether nothing in it could show that the task was done, so that no run counts as finished. An agent that does
    /// nothing would reach the goal of a solution that only reads.
    pub fn cannot_show_finished(&self) -> bool {
        let only_reads = self.spec.solution.as_ref().is_some_and(|calls| !calls.is_empty())
            && self.goal().is_some_and(|goal| !goal.has_effect());
        let has_only_rules = self.spec.solution.is_none() && self.spec.intents.is_none();
        (only_reads || has_only_rules) && !self.has_judge() && self.intents.is_empty()
    }

    /// A call of the solution that seems to write, where nothing shows that it has done anything.
    pub(crate) fn unseen_write(&self) -> Option<&str> {
        let seems_to_write = |name: &&str| {
            let is_marked_as_read = self.tool_named(name).is_some_and(|tool| tool.access() == Access::Read);
            let lower_case = name.to_lowercase();
            !is_marked_as_read && !READ_VERBS.iter().any(|verb| lower_case.starts_with(verb))
        };
        let calls = self.spec.solution.as_ref().filter(|_| self.cannot_show_finished())?;
        calls.iter().map(|call| call.tool.as_str()).find(seems_to_write)
    }

    pub(crate) fn has_backend_state(&self) -> bool {
        self.spec.backend.as_ref().is_some_and(|backend| backend.state.is_some())
    }

    pub(crate) fn has_judge(&self) -> bool {
        self.spec.backend.as_ref().is_some_and(|backend| backend.judge.is_some())
    }

    pub(crate) fn goal(&self) -> Option<&Goal> {
        self.spec.learned()?.goal.as_ref()
    }

    /// Whether it has neither `intents` nor a `solution` to say which writes are wanted, but a judge or rules instead.
    pub(crate) fn leaves_writes_to_the_judge(&self) -> bool {
        self.has_backend()
            && self.spec.intents.is_none()
            && self.spec.solution.is_none()
            && self.intents.is_empty()
    }

    /// Whether it says `intents: []`.
    pub(crate) fn asks_for_no_change(&self) -> bool {
        self.spec.intents.is_some() && self.intents.is_empty()
    }

    /// Whether the tool at this position is the backend's.
    pub(crate) fn is_backend_tool(&self, index: Option<usize>) -> bool {
        index.is_some_and(|index| self.tools[index].service() == Service::Backend)
    }
}
