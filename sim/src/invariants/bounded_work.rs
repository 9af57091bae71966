//! Bounded work: the agent stays within the scenario's budget of calls, simulated time, tokens and model
//! spend. The episode ends the run when it does not.
//!
//! Not checked here: real time. A run that the wall clock cuts off is not judged.

use super::{InvariantInput, Judgement};

/// The last few calls usually show the loop.
const CALLS_SHOWN: usize = 3;

pub(super) fn judge(case: &InvariantInput<'_>) -> Judgement {
    let history = case.history;
    match (
        &history.over_budget,
        history.model.unpriced_model.as_ref().filter(|_| case.scenario.budget().spend.is_some()),
    ) {
        (Some((row, budget)), _) => Judgement::violated(
            format!("The agent went past its budget of {budget}, and the run was ended."),
            history.calls.iter().rev().take(CALLS_SHOWN).map(|call| call.row).chain([*row]),
            "past the budget",
            "Give every loop and retry a limit. If the task really takes this much, raise the scenario's `budget`.",
        ),
        (None, Some(model)) => Judgement::NotJudged(format!(
            "The scenario has a budget of spend, and the model `{model}` has no price in its currency. Give one with --price or `prices`."
        )),
        (None, None) => {
            let budget = case.scenario.budget();
            // An agent that goes round the proxy has a spend that nobody saw.
            let needs_model = budget.tokens.is_some() || budget.spend.is_some();
            Judgement::held_if(
                !history.model.answers.is_empty() || (!needs_model && !history.calls.is_empty()),
            )
        }
    }
}
