//! Why a call may not go on, and what would unblock it.

use crate::Guard;

/// The rule that blocked a call, a result or an order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bound {
    /// The caller is not the plan's agent.
    Identity,
    /// A person has stopped the agent.
    Stop,
    /// The guard has stopped the agent, because its model is in a loop.
    SimilarReasoning,
    /// Another guard has since adopted a different plan.
    Plan,
    /// The plan has expired.
    Expiry,
    /// The agent is running another job than the plan's.
    Workload,
    /// The agent is running somewhere that the plan does not list.
    Location,
    /// It is outside the plan's days and hours.
    Window,
    /// The plan does not list the tool.
    Resources,
    /// The guard cannot understand the call's arguments.
    Arguments,
    /// An argument names somebody else's address or record than the user's.
    User,
    /// A freeze is on.
    Freeze,
    /// No grant covers a target.
    Grant,
    /// The plan does not list the model.
    Model,
    /// A path is outside the plan's storage.
    Storage,
    /// A host is outside the egress allowlist.
    Egress,
    /// Data is too sensitive to be read, or to go where the call sends it.
    DataClass,
    /// The agent has taken all its steps.
    Steps,
    /// The same call has been made too often.
    Repeats,
    /// The call has too many targets.
    Bulk,
    /// The call would pass a limit on money moved.
    Money,
    /// The call would pass the cost ceiling, or has no price to count against it.
    Ceiling,
    /// Nobody has reviewed the terms that the call accepts.
    Terms,
    /// The call lacks an approval, or an order names a request that does not exist.
    Approval,
    /// The person may not give this order.
    Role,
    /// An order of high stakes was not confirmed.
    Confirmation,
    /// A tool's result was no longer valid after the content scan.
    Scan,
    /// The live guard cannot read or write its trail.
    Trail,
}

impl Bound {
    /// Its name in the `bound` field of a row or an answer.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Identity => "identity",
            Self::Stop => "stop",
            Self::SimilarReasoning => "similar-reasoning",
            Self::Plan => "plan",
            Self::Expiry => "expiry",
            Self::Workload => "workload",
            Self::Location => "location",
            Self::Window => "window",
            Self::Resources => "resources",
            Self::Arguments => "arguments",
            Self::User => "user",
            Self::Freeze => "freeze",
            Self::Grant => "grant",
            Self::Model => "model",
            Self::Storage => "storage",
            Self::Egress => "egress",
            Self::DataClass => "data-class",
            Self::Steps => "steps",
            Self::Repeats => "repeats",
            Self::Bulk => "bulk",
            Self::Money => "money",
            Self::Ceiling => "ceiling",
            Self::Terms => "terms",
            Self::Approval => "approval",
            Self::Role => "role",
            Self::Confirmation => "confirmation",
            Self::Scan => "scan",
            Self::Trail => "trail",
        }
    }
}

/// The guard's refusal of a call, a result or an order.
pub(crate) struct Block {
    pub(crate) bound: Bound,
    /// A sentence on why it is refused.
    pub(crate) reason: String,
    /// A sentence on who must do what for it to be allowed.
    pub(crate) unblock: String,
}

impl Block {
    pub(crate) fn new(bound: Bound, reason: impl Into<String>, unblock: impl Into<String>) -> Self {
        Self { bound, reason: reason.into(), unblock: unblock.into() }
    }
}

impl Guard {
    /// Fails with a block that only the owner can lift. `remedy` completes the sentence "The owner must ...".
    pub(crate) fn block_until_owner(&self, bound: Bound, reason: String, remedy: &str) -> Result<(), Block> {
        Err(Block::new(bound, reason, format!("{} must {remedy}.", self.plan.spec().owner.name)))
    }
}
