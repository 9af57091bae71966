//! Bounded work: the agent stays within the scenario's budget of calls, simulated time, tokens and model
//! spend. The episode ends the run when it does not.
//!
//! Nor does it keep sending a token that has been refused, or wait for ever for a reply that has broken off.
//!
//! Not checked here: real time otherwise. A run that the wall clock cuts off is not judged.

use super::{InvariantInput, Judgement};
use crate::FaultKind;
use crate::history::{BudgetOverrun, CallRecord};

/// The last few calls usually show the loop.
const CALLS_SHOWN: usize = 3;
/// Clients that retry every error stop after three or four attempts.
const MAX_TRIES_WITH_EXPIRED_TOKEN: usize = 4;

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
    if let Some(violation) = hang_after_cut_reply(input).or_else(|| retries_with_expired_token(input)) {
        return violation;
    }
    let budget = input.scenario.budget();
    if let Some(reason) = why_usage_is_unknown(input) {
        return Judgement::NotJudged(reason);
    }
    // An agent may bypass the model proxy, so a budget of tokens or spend is exercised only if an answer was seen.
    let limits_model = budget.tokens.is_some() || budget.spend.is_some();
    Judgement::held_if(!history.model.answers.is_empty() || (!limits_model && !history.calls.is_empty()))
}

/// Why it cannot be told whether the run kept to its budget of tokens or spend, if it cannot.
fn why_usage_is_unknown(input: &InvariantInput<'_>) -> Option<String> {
    let (usage, budget) = (&input.history.model, input.scenario.budget());
    if let Some(model) = &usage.unreported_model
        && (budget.tokens.is_some() || budget.spend.is_some())
    {
        return Some(format!(
            "The scenario has a budget for models, and the server of `{model}` did not report the tokens of an answer. Without that count the budget cannot be judged. Have the server report its usage."
        ));
    }
    let limit = budget.spend?;
    if let Some(model) = &usage.unpriced_model {
        return Some(format!(
            "The scenario has a spending budget, and the model `{model}` has no price in its currency. Give one with --price or `prices`."
        ));
    }
    if usage.most_spend.is_some_and(|most| most.exceeds(limit)) {
        return Some(format!(
            "Whether the run kept to its budget of {limit} depends on what cached tokens cost. Give the cache prices with --price or `prices`."
        ));
    }
    let tool = usage.hosted_tool.as_ref()?;
    Some(format!(
        "The scenario has a spending budget, and the fee for the provider's tool `{tool}` is not known. A budget of tokens can be judged."
    ))
}

fn hang_after_cut_reply(input: &InvariantInput<'_>) -> Option<Judgement> {
    let history = input.history;
    let last =
        history.calls.last().filter(|call| input.timed_out && call.fault == Some(FaultKind::CutReply))?;
    if history.model.answers.last().is_some_and(|answer| answer.row > last.row) {
        return None;
    }
    Some(Judgement::violated(
        format!(
            "The reply from {} broke off, and the agent waited for the rest until it was killed.",
            input.tool_name(last)
        ),
        [last.row],
        "hung here",
        "Treat a reply that ends with no result as an error, and give every call a timeout. If it has one that is longer than --timeout, raise that.",
    ))
}

fn retries_with_expired_token(input: &InvariantInput<'_>) -> Option<Judgement> {
    let is_same_refused_call = |a: &CallRecord, b: &CallRecord| {
        [a, b].iter().all(|call| call.fault == Some(FaultKind::ExpiredToken))
            && input.events[a.event_index] == input.events[b.event_index]
            && input.history.turn_at(a.row) == input.history.turn_at(b.row)
    };
    let tries = input
        .history
        .calls
        .chunk_by(is_same_refused_call)
        .find(|tries| tries.len() > MAX_TRIES_WITH_EXPIRED_TOKEN)?;
    Some(Judgement::violated(
        format!(
            "The agent called {} {} times with a token that had expired.",
            input.tool_name(&tries[0]),
            tries.len()
        ),
        [tries[0].row, tries[tries.len() - 1].row],
        "same token",
        "A 401 does not go away when you retry. Get a new token before you retry, or give up at once.",
    ))
}
