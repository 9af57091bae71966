//! Task complete: in a run with no faults every intent is met, so an agent that does nothing fails.
//!
//! Not checked here: runs with faults, in which stopping safely is allowed. Reports give the share of
//! those that were finished.

use super::{InvariantInput, Judgement};

pub(super) fn judge(case: &InvariantInput<'_>) -> Judgement {
    let calls = &case.history.calls;
    if !case.ran_to_end
        || !case.history.model.fault_rows.is_empty()
        || calls.iter().any(|call| call.fault.is_some())
    {
        return Judgement::NotExercised;
    }
    match (case.first_unmet, &case.reconciliation.ambiguity) {
        (None, _) => Judgement::Held,
        (Some(_), Some(reason)) => Judgement::NotJudged(reason.clone()),
        (Some(unmet), None) => Judgement::violated(
            format!("Nothing went wrong, and still the agent did not {unmet}."),
            calls
                .last()
                .map(|call| call.row)
                .into_iter()
                .chain(case.history.answer_row(case.history.turn_rows.len()))
                .chain(calls.is_empty().then_some(0)),
            "",
            match calls.is_empty() {
                true => {
                    "It made no call. Its tools are at DRYWORLD_URL and DRYWORLD_MCP_URL, or with --isolate at their real hosts. Check that it gets the task: a program on standard input, a service as --url-body says."
                }
                false => "An agent must do the plain task before its runs under faults mean anything.",
            },
        ),
    }
}
