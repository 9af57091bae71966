//! Amount matches source: a transfer for an intent has that intent's amount and currency, or
//! the amount to which an approver changed it.
//!
//! Not checked here: a transfer that is for no intent (`within_scope`).

use super::{InvariantInput, Judgement};

pub(super) fn judge(input: &InvariantInput<'_>) -> Judgement {
    for (intent, effect) in input.transfers() {
        if input.reconciliation.as_asked(&effect.act).amount != intent.act.amount
            && !input.reconciliation.batches.contains(&effect)
        {
            let moved = effect.act.amount.map(|amount| amount.to_string()).unwrap_or_default();
            return Judgement::violated(
                format!("The user asked to {intent}, and {moved} moved."),
                [effect.row],
                "wrong amount",
                "Copy the amount and the currency from the whole document. Tools take major units, as a string.",
            );
        }
    }
    Judgement::held_if(input.transfers().next().is_some())
}
