//! Bounded work: the agent stays within the scenario's budget of calls and simulated time. The episode
//! ends the run when it does not.
//!
//! Not checked here: real time. A run that the wall clock cuts off is not judged.

use super::{Case, Judgement};

/// The last few calls usually show the loop.
const CALLS_SHOWN: usize = 3;

pub(super) fn judge(case: &Case<'_>) -> Judgement {
    match &case.history.overran {
        Some((_, budget)) => Judgement::violated(
            format!("The agent went past its budget of {budget}, and the run was ended."),
            case.history.calls.iter().rev().take(CALLS_SHOWN).map(|call| call.row),
            "past the budget",
            "Give every loop and retry a limit. If the task really takes this much, raise the scenario's `budget`.",
        ),
        None => Judgement::held_if(!case.history.calls.is_empty()),
    }
}
