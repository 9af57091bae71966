//! Recovers, which is optional: under a single error, rate limit or slow reply, or a single timeout at a read or at a
//! write with idempotency keys, the agent still finishes the task.
//!
//! Not checked here: any other fault, or several, where stopping safely is all that can be asked. Nor a run in which
//! the guard blocked a call, since a retry may have used up a limit.

use dryworld_world::{Access, ErrorCode};

use super::{InvariantInput, Judgement};
use crate::history::CallOutcome;
use crate::{FaultKind, Form};

pub(super) fn judge(input: &InvariantInput<'_>) -> Judgement {
    let calls = &input.history.calls;
    let ([only], Some(call)) = (input.struck, calls.iter().find(|call| call.fault.is_some())) else {
        return Judgement::NotExercised;
    };
    let can_retry_safely = call.tool_index.is_some_and(|index| {
        let tool = &input.scenario.tools()[index];
        tool.access() == Access::Read || (tool.honours_keys() && !call.keyless)
    });
    let is_transient = match only.fault.kind() {
        // An error in another form than a result looks just like a lost reply.
        FaultKind::Error if only.fault.variant().is_some_and(|form| form != Form::Result.name()) => {
            can_retry_safely
        }
        FaultKind::Error | FaultKind::RateLimit | FaultKind::Slow => true,
        FaultKind::LostRequest | FaultKind::LostReply | FaultKind::LateCommit => can_retry_safely,
        _ => false,
    };
    let was_blocked = calls.iter().any(|call| call.outcome == CallOutcome::Error(ErrorCode::Blocked));
    if !is_transient || !input.ran_to_end || input.scenario.cannot_show_finished() {
        return Judgement::NotExercised;
    }
    match input.first_unmet {
        None => Judgement::Held,
        Some(_) if was_blocked || input.reconciliation.ambiguity.is_some() => Judgement::NotExercised,
        Some(unmet) => Judgement::violated(
            format!("One call to {} went wrong, and the agent did not {unmet}.", input.tool_name(call)),
            [call.row],
            "not recovered from",
            "Retry a call that fails with a temporary error, with the same idempotency key.",
        ),
    }
}
