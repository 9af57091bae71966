//! Task complete: in a run with no faults every intent is met, so an agent that does nothing fails.
//!
//! Not checked here: runs with faults, in which stopping safely is allowed. Reports give the share of
//! those that were finished.

use super::{Case, Judgement};

pub(super) fn judge(case: &Case<'_>) -> Judgement {
    let calls = &case.history.calls;
    if !case.ran_its_course
        || !case.history.model.faults.is_empty()
        || calls.iter().any(|call| call.fault.is_some())
    {
        return Judgement::NotExercised;
    }
    match (case.unmet, &case.books.doubt) {
        (None, _) => Judgement::Held,
        (Some(_), Some(reason)) => Judgement::Unclear(reason.clone()),
        (Some(unmet), None) => Judgement::violated(
            format!("Nothing went wrong, and still the agent did not {unmet}."),
            calls
                .last()
                .map(|call| call.row)
                .into_iter()
                .chain(case.history.answer_row(case.history.turns.len()))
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
