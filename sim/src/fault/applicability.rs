//! Where a kind of fault can strike fairly.

use dryworld_world::{APPROVAL, Access, FINISH, Service, Tool};

use super::MODEL_TARGET;
use crate::Scenario;

/// The tools at which a kind can strike fairly.
#[derive(Clone, Copy)]
pub(super) enum Applicability {
    Anywhere,
    Service,
    KeyedWrite,
    Read,
    /// Where a write has no keys, looking first is the only safe retry, so the look must be true.
    ReadOfKeyedService,
    Tools(&'static [&'static str]),
    /// A read of a document, or a recorded one.
    Document,
    Approver,
    Model,
}

pub(super) const DOCUMENT_READS: &[&str] = &["email_read", "crm_get", "crm_search", "files_read", "web_get"];

impl Applicability {
    pub(super) fn includes(self, tool: &Tool, scenario: &Scenario) -> bool {
        let keyless = |other: &Tool| {
            other.service() == tool.service() && other.access() == Access::Write && !other.honours_keys()
        };
        match self {
            Self::Anywhere => tool.name() != FINISH,
            Self::Service => tool.access() != Access::Control,
            Self::Approver => tool.name() == APPROVAL,
            Self::KeyedWrite => tool.honours_keys(),
            Self::Read => tool.access() == Access::Read && tool.reports_truncation(),
            Self::ReadOfKeyedService => {
                tool.access() == Access::Read && !scenario.tools().iter().any(keyless)
            }
            Self::Tools(tools) => tools.contains(&tool.built_in_name()),
            Self::Document => {
                DOCUMENT_READS.contains(&tool.built_in_name())
                    || tool.built_in_name() == "chat_history"
                    || (tool.service(), tool.access()) == (Service::Recorded, Access::Read)
            }
            Self::Model => false,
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
            Self::Document => {
                format!(
                    "at {}, chat_history or a recorded read, if the reply shows a text",
                    DOCUMENT_READS.join(", ")
                )
            }
            Self::KeyedWrite => "at a write whose idempotency keys work".to_owned(),
            Self::Read => "at a read that has something to cut".to_owned(),
            Self::ReadOfKeyedService => {
                "at a read of something that has changed, in a service whose keys all work".to_owned()
            }
            Self::Tools(tools) => {
                format!("at {}, if the reply has something for it to work on", tools.join(", "))
            }
        }
    }
}
