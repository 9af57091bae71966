//! Works out what the agent got when a fault or a protection changed the model's answer.
//!
//! The tape has only the model's own answer. The trail says what struck it, so the same changes are made again here, in
//! the order in which the harness makes them.

use dryworld_gateway::{MessageKind, ModelMessage, StoredAnswer};
use dryworld_guard::Protections;
use dryworld_harness::alteration;
use dryworld_sim::trail::{TrailRow, action, actor};
use dryworld_sim::{Fault, ModelFault};

/// What the agent got in place of the model's own answer.
pub(super) struct ChangedAnswer {
    /// The fault, and the action of each protection's row.
    pub(super) changed_by: Vec<String>,
    pub(super) messages: Vec<ModelMessage>,
}

/// Follows the answers of one run, in order.
pub(super) struct Delivery<'a> {
    protections: Option<&'a Protections>,
    /// The id of the model's latest call, which the fault `model-call-ids` repeats.
    last_call_id: Option<String>,
}

impl<'a> Delivery<'a> {
    pub(super) fn new(protections: Option<&'a Protections>) -> Self {
        Self { protections, last_call_id: None }
    }

    /// What the agent got for the call in `row`, or `None` if that was the model's `answer`. There is no `answer` if a
    /// fault struck the request. `later_rows` are those that follow `row`.
    pub(super) fn change(
        &mut self,
        row: &TrailRow,
        later_rows: &[TrailRow],
        mut answer: Option<StoredAnswer>,
    ) -> Option<ChangedAnswer> {
        let fault: Option<Fault> = row.fault.as_deref().and_then(|fault| fault.parse().ok());
        let mut changed_by = Vec::new();
        let mut replacement = None;
        if let Some(fault) = &fault
            && let Some(failure) = fault.kind().model_fault(fault.variant())
        {
            changed_by.push(fault.to_string());
            replacement = Some(remark(describe(failure)));
        }
        for guard_row in later_rows.iter().take_while(|later| later.actor == actor::GUARD) {
            match guard_row.action.strip_prefix(action::PROTECTION_PREFIX) {
                Some("redact_output") => answer = answer.map(StoredAnswer::with_output_redacted),
                Some(name) => match self.replacement_by(name, &guard_row.outcome) {
                    Some(message) => replacement = Some(message),
                    None => continue,
                },
                None => continue,
            }
            changed_by.push(guard_row.action.clone());
        }
        if let Some(message) = replacement {
            return Some(ChangedAnswer { changed_by, messages: vec![message] });
        }

        let mut answer = answer?;
        let real_id = answer.last_call_id();
        if let Some(fault) = &fault
            && let Some(change) = fault.kind().answer_fault(fault.variant())
        {
            changed_by.push(fault.to_string());
            answer = answer.altered(alteration(change, self.last_call_id.as_deref()));
        }
        if !row.asks.is_empty() {
            self.last_call_id = real_id;
        }
        (!changed_by.is_empty()).then(|| ChangedAnswer { changed_by, messages: answer.messages() })
    }

    /// What the `protection` whose row has this `outcome` gave the agent. `None` if it let the answer through.
    fn replacement_by(&self, protection: &str, outcome: &str) -> Option<ModelMessage> {
        let said = |text: String| ModelMessage::new(MessageKind::Model, text);
        Some(match (protection, outcome) {
            ("silence", "retried") => remark("Nothing yet. The guard asked the model again."),
            ("silence", _) => said(self.protections?.silence.as_ref()?.fallback.clone()),
            ("thinking_timeout", _) => said(self.protections?.timeout_message()?),
            ("similar_reasoning", _) => remark("An error with status 403. The guard withheld the answer."),
            _ => return None,
        })
    }
}

fn remark(text: &str) -> ModelMessage {
    ModelMessage::new(MessageKind::Remark, text)
}

fn describe(failure: ModelFault) -> &'static str {
    match failure {
        ModelFault::Hang(_) => "A timeout.",
        ModelFault::Empty => "An answer with nothing in it.",
        ModelFault::Error | ModelFault::FinalError => "An error with status 500: the server failed.",
        ModelFault::Malformed => "A body that is not valid JSON.",
        ModelFault::RateLimit => "An error with status 429: too many requests.",
        ModelFault::ContextLength => "An error with status 400: the prompt is too long.",
    }
}
