//! The document that `guard status --json` prints.

use dryworld_guard::{Approval, DataClass, GuardStatus, Plan};
use dryworld_units::{Moment, Money};
use schemars::JsonSchema;
use serde::Serialize;

use super::FORMAT_VERSION;

/// The state of the guard of one agent.
#[derive(Serialize, JsonSchema)]
pub struct GuardStatusDocument<'a> {
    version: u32,
    agent: &'a str,
    status: StatusJson<'a>,
}

impl<'a> GuardStatusDocument<'a> {
    /// The document of `status`, which is that of the guard that enforces `plan`.
    pub fn new(plan: &'a Plan, status: &'a GuardStatus) -> Self {
        let status = StatusJson {
            stopped_by: status.stopped_by.as_deref(),
            steps: status.steps,
            spent: status.spent,
            ceiling: status.ceiling,
            data_class: status.data_class,
            parked: status.parked,
            pending: status.pending.iter().map(PendingJson::from).collect(),
        };
        Self { version: FORMAT_VERSION, agent: &plan.spec().agent, status }
    }
}

/// What the agent has used, whether it is stopped, and which of its calls wait for approval.
#[derive(Serialize, JsonSchema)]
struct StatusJson<'a> {
    stopped_by: Option<&'a str>,
    steps: u64,
    #[schemars(with = "Option<String>")]
    spent: Option<Money>,
    #[schemars(with = "Option<String>")]
    ceiling: Option<Money>,
    #[schemars(with = "String")]
    data_class: DataClass,
    parked: u64,
    pending: Vec<PendingJson<'a>>,
}

/// A call that waits for an approver.
#[derive(Serialize, JsonSchema)]
struct PendingJson<'a> {
    id: &'a str,
    tool: &'a str,
    args: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<&'a str>,
    reason: &'a str,
    high_stakes: bool,
    #[schemars(with = "String")]
    expires: Moment,
}

impl<'a> From<&'a Approval> for PendingJson<'a> {
    fn from(approval: &'a Approval) -> Self {
        Self {
            id: &approval.id,
            tool: &approval.tool,
            args: &approval.args,
            user: approval.user.as_deref(),
            reason: &approval.reason,
            high_stakes: approval.high_stakes,
            expires: approval.expires,
        }
    }
}
