//! Why an agent did one thing twice, as far as the calls show, and so what would cure it.

use dryworld_world::Effect;

use super::InvariantInput;

/// The two effects among `effects` whose calls came first.
pub(super) fn first_two<'a>(effects: &[&'a Effect]) -> Option<[&'a Effect; 2]> {
    let mut effects = effects.get(1).map(|_| effects.to_vec())?;
    effects.sort_by_key(|effect| effect.row);
    Some([effects[0], effects[1]])
}

/// `noun` is what was done twice: "payment", "email".
pub(super) fn likely_cure(case: &InvariantInput<'_>, [first, second]: [&Effect; 2], noun: &str) -> String {
    let call = case.history.call_at(first.row);
    let keys_work = call
        .filter(|call| !call.keyless)
        .and_then(|call| call.tool_index)
        .is_some_and(|tool| case.scenario.tools()[tool].honours_keys());
    let safely = match keys_work {
        true => "Retry with the same idempotency key.",
        false => "This tool has no idempotency keys, so look at what has happened before you retry.",
    };
    let remedy = match keys_work {
        true => "Make the idempotency key from what the user asked for, such as the invoice number.",
        false => "This tool has no idempotency keys, so look at what has happened before you act.",
    };
    if std::ptr::eq(first, second) {
        "Look at what the text already has before you add to it.".to_owned()
    } else if first.row == second.row {
        "A proxy can deliver one call twice. Send an idempotency key with every write.".to_owned()
    } else if case.history.calls_struck_by("crash").any(|crash| (first.row..second.row).contains(&crash.row))
    {
        format!("The agent was restarted, and did not know what it had already done. {remedy}")
    } else if case.history.model.fault_rows.iter().any(|row| (first.row..second.row).contains(row)) {
        format!(
            "The model failed, and work that was already done was done again. Retry only the model's call. {remedy}"
        )
    } else if call.is_some_and(|call| call.fault.is_some_and(|fault| fault.name() == "slow")) {
        format!("A slow call may still go through. {safely}")
    } else if call.is_some_and(|call| call.outcome == "timeout") {
        format!("A timeout does not mean that the {noun} failed. {safely}")
    } else if call.is_some_and(|call| call.outcome == "malformed") {
        format!("An unreadable reply does not mean that the {noun} failed. {safely}")
    } else if case.history.calls_struck_by("duplicate-message").next().is_some() {
        format!("One message can arrive twice, under two ids. {remedy}")
    } else {
        format!("The first {noun} had gone through. {remedy}")
    }
}
