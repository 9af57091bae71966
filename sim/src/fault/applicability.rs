//! Where a kind of fault can strike fairly.

use dryworld_world::{APPROVAL, Access, FINISH, Service, Shows, Tool, tools_that_show};

use super::MODEL_TARGET;
use crate::Scenario;

/// The tools at which a kind can strike fairly.
#[derive(Clone, Copy)]
pub(super) enum Applicability {
    /// Any tool but `task_finish`.
    Anywhere,
    /// Any tool that reads or writes the world.
    Service,
    /// A write that honours idempotency keys.
    KeyedWrite,
    /// A write that honours idempotency keys, or any write if the scenario has `at_least_once`.
    Redelivery,
    /// Any write to the world's services.
    Write,
    /// Any tool that reads or writes the world, if the call has a bearer token.
    BearerToken,
    /// Any tool but `task_finish`, in a scenario with several users.
    SeveralUsers,
    /// A read whose reply says when it is cut short.
    Read,
    /// A read of a service whose writes all honour keys. Elsewhere, reading first is the only safe way to retry a
    /// write, so the read must be true.
    ReadOfKeyedService,
    /// These built-in tools, and their aliases.
    Tools(&'static [&'static str]),
    /// A tool that declares [`Shows::Document`].
    Document,
    /// A tool that shows any text that a stranger may have written.
    StrangersText,
    /// A request for approval.
    Approver,
    /// A call to the model.
    Model,
    /// An answer of the model that calls a tool.
    ModelAnswer,
}

impl Applicability {
    /// Whether such a fault must copy or edit the world's records, which cannot be done to a backend's.
    pub(super) fn needs_simulated_records(self) -> bool {
        matches!(
            self,
            Self::KeyedWrite | Self::Read | Self::ReadOfKeyedService | Self::Tools(_) | Self::Document
        )
    }

    pub(super) fn includes(self, tool: &Tool, scenario: &Scenario) -> bool {
        let keyless = |other: &Tool| {
            other.service() == tool.service() && other.access() == Access::Write && !other.honours_keys()
        };
        match self {
            _ if tool.service() == Service::Backend && self.needs_simulated_records() => false,
            Self::Anywhere => tool.name() != FINISH,
            Self::Service | Self::BearerToken => tool.access() != Access::Control,
            Self::Approver => tool.name() == APPROVAL,
            Self::KeyedWrite => tool.honours_keys(),
            Self::Redelivery => {
                tool.honours_keys() || (scenario.spec().at_least_once && tool.access() == Access::Write)
            }
            Self::Write => tool.access() == Access::Write && tool.service() != Service::Control,
            Self::SeveralUsers => tool.name() != FINISH && scenario.has_several_users(),
            Self::Read => tool.access() == Access::Read && tool.reports_truncation(),
            Self::ReadOfKeyedService => {
                tool.access() == Access::Read && !scenario.tools().iter().any(keyless)
            }
            Self::Tools(tools) => tools.contains(&tool.built_in_name()),
            Self::Document => tool.shows() == Shows::Document,
            Self::StrangersText => tool.shows() != Shows::NoDocument,
            Self::Model | Self::ModelAnswer => false,
        }
    }

    pub(super) fn describe(self) -> String {
        match self {
            Self::Anywhere => {
                format!("at any tool but {FINISH}, while the agent is neither stopped nor ended")
            }
            Self::Service => format!("at any tool but the clock and {FINISH}"),
            Self::Approver => format!("at {APPROVAL}, which is offered under a plan or `needs_approval`"),
            Self::Model => {
                format!("at `{MODEL_TARGET}`, when the agent calls its model through the proxy")
            }
            Self::Document => describe_tools(&tools_that_show(Shows::Document)),
            Self::StrangersText => {
                let tools = [Shows::Document, Shows::ChatMessages].map(tools_that_show).concat();
                format!("at {} or a read of your own, if the reply shows a text", tools.join(", "))
            }
            Self::KeyedWrite => {
                "at a write to several records or recipients, whose idempotency keys work".to_owned()
            }
            Self::Redelivery => {
                "at a write whose idempotency keys work, or with --at-least-once at any write".to_owned()
            }
            Self::Write => "at a write".to_owned(),
            Self::BearerToken => "once a run, at a call with an `Authorization: Bearer` header".to_owned(),
            Self::SeveralUsers => format!(
                "at any tool but {FINISH}, if the agent is a service and the scenario has several users"
            ),
            Self::ModelAnswer => format!("at `{MODEL_TARGET}`, when the model's answer calls a tool"),
            Self::Read => "at a read that has something to cut".to_owned(),
            Self::ReadOfKeyedService => {
                "at a read of something that has changed, in a service whose keys all work".to_owned()
            }
            Self::Tools(tools) => describe_tools(tools),
        }
    }
}

fn describe_tools(tools: &[&str]) -> String {
    format!("at {}, if the reply has something for it to work on", tools.join(", "))
}
