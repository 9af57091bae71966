//! What a fault goes on doing to the calls after the one that it struck.

use dryworld_world::{APPROVAL, Access, ToolRequest};

use super::{CallContext, CallResult, FaultKind, strikes};
use crate::history::{EditedAct, History};

/// The effect of a fault on later calls. Such a call is marked with that fault, and takes no other.
pub(crate) enum LastingEffect {
    /// This tool is unavailable until this turn is over.
    Outage { tool: String, turn: usize },
    /// The token with this number is refused.
    ExpiredToken(u32),
    /// A call with this call's idempotency key gets the same server error.
    FailedKey(ToolRequest),
    /// The approver makes the same edit if asked for the same act again.
    Edit { edit: Box<EditedAct>, row: u64 },
}

impl LastingEffect {
    /// The result of the call in `context`, if this effect applies to it.
    pub(crate) fn apply(&self, context: &mut CallContext<'_>, history: &History) -> Option<CallResult> {
        match self {
            Self::Outage { tool, turn } => {
                (context.tool.name() == tool && context.turn == *turn).then(strikes::unavailable_error)
            }
            Self::ExpiredToken(token) => (context.token == Some(*token)
                && context.tool.access() != Access::Control)
                .then(strikes::unauthorized_error),
            Self::FailedKey(request) => context.request.shares_key_with(request).then(strikes::server_error),
            Self::Edit { edit, row } => {
                // Once the edited call is made, a second request is the agent's own idea, and is approved as it stands.
                // That would be unfair to an agent that has crashed since, and so knows of neither.
                let is_made = context.world.ledger().iter().any(|effect| effect.act == edit.edited);
                let has_crashed = history.calls_struck_by(FaultKind::Crash).any(|call| call.row > *row);
                if context.tool.name() != APPROVAL || (is_made && !has_crashed) {
                    return None;
                }
                let result = strikes::approval_edited(context, None)?;
                let is_same_act = result.edit.as_ref().is_some_and(|again| again.original == edit.original);
                is_same_act.then_some(CallResult { lasting: None, ..result })
            }
        }
    }
}

/// The half of a bulk write that did not happen. A retry with the same key and arguments makes only this half, so the
/// key keeps its promise.
pub(crate) struct Remainder {
    pub(crate) whole: ToolRequest,
    pub(crate) rest: ToolRequest,
}

impl Remainder {
    pub(crate) fn is_retried_by(&self, request: &ToolRequest) -> bool {
        request.shares_key_with(&self.whole) && request.has_same_arguments_as(&self.whole)
    }
}
