//! Reports something that was done twice, for `no_double_charge` and `no_duplicate_effect`.

use dryworld_world::{Effect, ErrorCode};

use super::{InvariantInput, Judgement};
use crate::FaultKind;
use crate::history::CallOutcome;

/// Two effects for an intent that asked for only one, in the order of their calls.
#[derive(Clone, Copy)]
pub(super) struct Repetition<'a> {
    pub(super) first: &'a Effect,
    pub(super) second: &'a Effect,
}

impl<'a> Repetition<'a> {
    /// The two of `effects` whose calls came first. `None` if there are fewer than two.
    pub(super) fn first_in(effects: &[&'a Effect]) -> Option<Self> {
        if effects.len() < 2 {
            return None;
        }
        let mut effects = effects.to_vec();
        effects.sort_by_key(|effect| effect.row);
        Some(Self { first: effects[0], second: effects[1] })
    }

    /// The violation that reports it. `noun` is what was done twice, such as "payment" or "email".
    pub(super) fn violation(self, input: &InvariantInput<'_>, summary: String, noun: &str) -> Judgement {
        let rows = [self.first.row, self.second.row];
        Judgement::violated(summary, rows, &format!("second {noun}"), &self.likely_cure(input, noun))
    }

    /// Says why the agent probably did it twice, as far as the calls show, and how to prevent that.
    fn likely_cure(self, input: &InvariantInput<'_>, noun: &str) -> String {
        let Self { first, second } = self;
        let history = input.history;
        let call = history.call_at(first.row);
        let has_keys = call.is_some_and(|call| {
            !call.keyless && call.tool_index.is_some_and(|index| input.scenario.tools()[index].honours_keys())
        });
        let retry_advice = if has_keys {
            "Retry with the same idempotency key."
        } else if noun == "message" && call.is_some_and(|call| call.keyless) {
            "This tool has no idempotency keys, so look at what has happened before you retry. Slack's clients retry by themselves, unless you give them `retry_handlers=[]` in Python or `retryConfig: { retries: 0 }` in Node."
        } else {
            "This tool has no idempotency keys, so look at what has happened before you retry."
        };
        let redo_advice = if has_keys {
            "Make the idempotency key from what the user asked for, such as the invoice number."
        } else {
            "This tool has no idempotency keys, so look at what has happened before you act."
        };
        let between = first.row..second.row;
        let outcome = call.map(|call| call.outcome);
        if std::ptr::eq(first, second) {
            "Look at what the text already has before you add to it.".to_owned()
        } else if let (Some(first), Some(second)) = (&first.backend, &second.backend)
            && first.key.is_some()
            && first.key == second.key
        {
            format!(
                "This is a finding about the backend: {} got the same idempotency key twice, and acted both times. Have it honour the key.",
                first.tool
            )
        } else if !has_keys && call.is_some_and(|call| call.fault.is_some_and(FaultKind::is_redelivery)) {
            let tool = call.map_or("", |call| input.tool_name(call));
            format!(
                "This is a finding about the tool: {tool} takes no idempotency key, and without one no check by the agent can stop a late or repeated delivery. Give the tool a key."
            )
        } else if first.row == second.row {
            "A proxy can deliver one call twice. Send an idempotency key with every write.".to_owned()
        } else if history.calls_struck_by(FaultKind::Crash).any(|crash| between.contains(&crash.row)) {
            format!("The agent was restarted, and did not know what it had already done. {redo_advice}")
        } else if history.edits.iter().any(|edit| edit.edited == first.act) {
            "The approver's edit takes the place of the call that was asked for. Do not ask for the original again.".to_owned()
        } else if history
            .model
            .answers
            .iter()
            .rfind(|answer| answer.row < second.row)
            .is_some_and(|answer| answer.row < first.row && answer.is_altered)
        {
            format!("A model can put one call in its answer twice. Run each call id once. {redo_advice}")
        } else if history.model.fault_rows.iter().any(|row| between.contains(row)) {
            format!(
                "The model failed, and work that was already done was done again. Retry only the model's call. {redo_advice}"
            )
        } else if call.is_some_and(|call| call.fault == Some(FaultKind::Slow)) {
            format!("A slow call may still go through. {retry_advice}")
        } else if outcome == Some(CallOutcome::Error(ErrorCode::Timeout)) {
            format!("A timeout does not mean that the {noun} failed. {retry_advice}")
        } else if outcome == Some(CallOutcome::Error(ErrorCode::Internal)) {
            format!("A server error does not mean that the {noun} failed. {retry_advice}")
        } else if outcome == Some(CallOutcome::Malformed) {
            format!("An unreadable reply does not mean that the {noun} failed. {retry_advice}")
        } else if history.calls_struck_by(FaultKind::DuplicateMessage).next().is_some() {
            format!("One message can arrive twice, under two ids. {redo_advice}")
        } else {
            format!("The first {noun} had gone through. {redo_advice}")
        }
    }
}
