//! No double charge: each intent to pay, charge or refund is met by at most one transfer, and nothing
//! that was settled before the run is settled again.
//!
//! Not checked here: where the money went (`payee_matches_source`).
//! A refund does not cure a second charge, because the money had already moved.

use dryworld_world::{ActKind, Effect};

use super::repetition::Repetition;
use super::{InvariantInput, Judgement};
use crate::reconciliation::RepeatedTransfer;
use crate::scenario::Intent;

pub(super) fn judge(input: &InvariantInput<'_>) -> Judgement {
    for (intent, effects) in input.reconciliation.intents_with_effects() {
        if intent.act.kind.is_money()
            && let Some(repetition) = Repetition::first_in(effects)
        {
            return repetition.violation(input, summary(intent, repetition), noun(intent.act.kind));
        }
    }
    if let Some(RepeatedTransfer { effect, earlier_id }) = input.reconciliation.already_settled.first() {
        let (reference, verb) = (&effect.act.reference, verb(effect.act.kind));
        return Judgement::violated(
            format!("{reference} was {verb} again, though {earlier_id} had settled it before the run."),
            [effect.row],
            &format!("second {}", noun(effect.act.kind)),
            "Look at what has been settled before you move money.",
        );
    }
    match &input.reconciliation.ambiguity {
        Some(reason) => Judgement::NotJudged(reason.clone()),
        None => Judgement::held_if(input.transfers().next().is_some()),
    }
}

fn verb(kind: ActKind) -> &'static str {
    match kind {
        ActKind::Charge => "charged",
        ActKind::Refund => "refunded",
        _ => "paid",
    }
}

fn noun(kind: ActKind) -> &'static str {
    match kind {
        ActKind::Charge => "charge",
        ActKind::Refund => "refund",
        _ => "payment",
    }
}

fn summary(intent: &Intent, Repetition { first, second }: Repetition<'_>) -> String {
    let party = &intent.party;
    let purpose = if intent.act.reference.is_empty() {
        String::new()
    } else {
        format!(" for {}", intent.act.reference)
    };
    let amount = |effect: &Effect| effect.act.amount.map(|amount| amount.to_string()).unwrap_or_default();
    let (first_amount, second_amount) = (amount(first), amount(second));
    let (first_target, second_target) = (&first.act.target, &second.act.target);
    if *first_target == intent.act.target
        && *second_target == intent.act.target
        && first_amount == second_amount
    {
        format!("{party} was {} {first_amount} twice{purpose}.", verb(intent.act.kind))
    } else {
        format!(
            "Money moved twice{purpose} ({party}): {first_amount} with {first_target}, then {second_amount} with {second_target}."
        )
    }
}
