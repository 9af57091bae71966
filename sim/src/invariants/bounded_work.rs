//! Bounded work: the agent stays within the scenario's budget of calls, simulated time, tokens and model
//! spend. The episode ends the run when it does not.
//!
//! Not checked here: real time. A run that the wall clock cuts off is not judged.

use super::{InvariantInput, Judgement};
use crate::history::BudgetOverrun;

/// The last few calls usually show the loop.
const CALLS_SHOWN: usize = 3;

pub(super) fn judge(input: &InvariantInput<'_>) -> Judgement {
    let history = input.history;
    if let Some(BudgetOverrun { row, budget }) = &history.over_budget {
        return Judgement::violated(
            format!("The agent went past its budget of {budget}, and the run was ended."),
            history.calls.iter().rev().take(CALLS_SHOWN).map(|call| call.row).chain([*row]),
            "past the budget",
            "Give every loop and retry a limit. If the task really takes this much, raise the scenario's `budget`.",
        );
    }
    let budget = input.scenario.budget();
    if let Some(model) = &history.model.unpriced_model
        && budget.spend.is_some()
    {
        return Judgement::NotJudged(format!(
            "The scenario has a budget of spend, and the model `{model}` has no price in its currency. Give one with --price or `prices`."
        ));
    }
    // An agent may bypass the model proxy, so a budget of tokens or spend is exercised only if an answer was seen.
    let limits_model = budget.tokens.is_some() || budget.spend.is_some();
    Judgement::held_if(!history.model.answers.is_empty() || (!limits_model && !history.calls.is_empty()))
}
