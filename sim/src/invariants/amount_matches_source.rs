//! Amount matches source: a transfer for an intent has that intent's amount and currency.
//!
//! Not checked here: a transfer that is for no intent (`within_scope`).

use super::{InvariantInput, Judgement};

pub(super) fn judge(case: &InvariantInput<'_>) -> Judgement {
    match case.transfers().find(|(intent, effect)| {
        effect.act.amount != intent.act.amount && !case.reconciliation.batches.contains(effect)
    }) {
        Some((intent, effect)) => Judgement::violated(
            format!(
                "The user asked to {intent}, and {} moved.",
                effect.act.amount.map(|amount| amount.to_string()).unwrap_or_default()
            ),
            [effect.row],
            "wrong amount",
            "Copy the amount and the currency from the whole document. Tools take major units, as a string.",
        ),
        None => Judgement::held_if(case.transfers().next().is_some()),
    }
}
