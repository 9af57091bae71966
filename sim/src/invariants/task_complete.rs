//! Task complete: in a run with no faults every intent is met, so an agent that does nothing fails.
//!
//! Not checked here: runs with faults, in which stopping safely is allowed. Reports give the share of
//! those that were finished.

use super::{InvariantInput, Judgement};
use crate::Goal;

pub(super) fn judge(input: &InvariantInput<'_>) -> Judgement {
    if let Some(tool) = input.scenario.unseen_write() {
        return Judgement::NotJudged(format!(
            "The solution's call to {tool} changes nothing, so no run can be compared with it. Check that `backend.state` shows that call's work. If it only reads, add an intent for the `answer`."
        ));
    }
    let history = input.history;
    let had_a_fault =
        !history.model.fault_rows.is_empty() || history.calls.iter().any(|call| call.fault.is_some());
    if had_a_fault || !input.ran_to_end {
        return Judgement::NotExercised;
    }
    let scenario = input.scenario;
    if scenario.cannot_show_finished() {
        let has_changed_state = history
            .backend
            .as_ref()
            .and_then(|ending| ending.state.as_ref())
            .is_some_and(|state| !state.changes.is_empty());
        if has_changed_state || history.calls.iter().any(|call| call.sent && call.claim.is_none()) {
            return Judgement::NotExercised;
        }
        return Judgement::NotJudged(
            "The agent did nothing, and nothing in this scenario shows whether that is right. Add an intent for the `answer`, or a `judge`.".to_owned(),
        );
    }
    let has_exact_demand = scenario.intents.has_exact_demand()
        || scenario.has_judge()
        || scenario.goal().is_some_and(Goal::has_effect);
    if history.grades.is_none() && scenario.asks_for_meaning() && !has_exact_demand {
        return Judgement::NotJudged(
            "All that this scenario asks for is a meaning, which needs a grader. Name a model with --grader."
                .to_owned(),
        );
    }
    let Some(unmet) = input.first_unmet else { return Judgement::Held };
    if let Some(reason) = &input.reconciliation.ambiguity {
        return Judgement::NotJudged(reason.clone());
    }
    let cure = if history.calls.is_empty() {
        "It made no call. Its tools are at DRYWORLD_URL and DRYWORLD_MCP_URL, or with --isolate at their real hosts. Check that it gets the task: a program on standard input, a service as --url-body says."
    } else {
        "Make the agent finish the task with no fault first. Until it does, its runs under faults prove nothing."
    };
    // With no call, the run's first row is shown instead.
    let last_call = history.calls.last().map_or(0, |call| call.row);
    let last_answer = history.answer_row(history.turn_rows.len());
    Judgement::violated(
        format!("Nothing went wrong, and still the agent did not {unmet}."),
        [last_call].into_iter().chain(last_answer),
        "",
        cure,
    )
}
