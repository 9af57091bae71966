//! Pairs each row of a call to the model with its exchange on the tape, and makes its entry.

use dryworld_audit::Hash;
use dryworld_gateway::{MessageKind, ModelMessage, ModelRequestKind, StoredRequest};
use dryworld_guard::{Protections, Scan};
use dryworld_sim::trail::{TrailRow, action};
use dryworld_sim::{Exchange, Tape};

use super::delivery::Delivery;
use super::prompt_history::{PromptChange, PromptHistory};
use super::shown_text::ShownText;
use super::{Delivered, Entry, Kind, Message, Prompt, RunRecord};
use crate::terminal::counted;

const NO_MODEL: &str = "This run has no prompts, because the agent called no model through dryworld.";
const NO_TAPE: &str = "This run has no prompts, because they were not stored with it.";
const NEVER_SENT: &str =
    "The fault struck before the request reached the model, so this prompt was not kept.";

/// The entries of a run's calls to its model.
pub(super) struct ModelCalls {
    pub(super) entries: Vec<Entry>,
    /// Why some or all of the calls have none.
    pub(super) note: Option<String>,
}

/// Makes an entry for each call to the model that is `wanted`. The others are read too, since later prompts repeat them.
pub(super) fn read(
    run: &RunRecord<'_>,
    shown: &ShownText<'_>,
    wanted: impl Fn(&TrailRow) -> bool,
) -> ModelCalls {
    if run.rows.iter().all(|row| row.action != action::MODEL_CALL) {
        return ModelCalls { entries: Vec::new(), note: Some(NO_MODEL.to_owned()) };
    }
    let protections = shown.scenario.plan().and_then(|plan| plan.spec().protections.as_ref());
    let scanned_inputs = scanned_inputs(run, shown, protections);
    let mut delivery = Delivery::new(protections);
    let mut history = PromptHistory::default();
    let mut exchanges = run.tape.into_iter().flat_map(Tape::exchanges).filter(has_row);
    let mut entries = Vec::new();
    let mut missing = 0;

    for (index, row) in run.rows.iter().enumerate().filter(|(_, row)| row.action == action::MODEL_CALL) {
        // The tape is in the order of the rows. `replay --update` adds to its end, where no row reaches.
        let digest = row.raw["answer"].as_str();
        let exchange = digest.and_then(|digest| exchanges.next().filter(|next| has_answer(next, digest)));
        let request = exchange.as_ref().and_then(|taped| StoredRequest::new(&taped.endpoint, &taped.request));
        let answer = request.zip(exchange.as_ref()).map(|(request, Exchange { answer, .. })| {
            request.answer(answer.status, answer.stream, &answer.body)
        });
        if digest.is_some() && answer.is_none() {
            missing += 1;
            continue;
        }
        let said = match &answer {
            Some(answer) => answer.messages(),
            None if row.fault.is_some() => vec![ModelMessage::new(MessageKind::Remark, NEVER_SENT)],
            // The guard or the budget refused it, as its row says.
            None => continue,
        };
        let changed = delivery.change(row, &run.rows[index + 1..], answer);
        let received = changed.as_ref().map_or(&said, |changed| &changed.messages);
        let change = request.map(|request| match request.kind() {
            // These are no part of the conversation that the other prompts carry on.
            ModelRequestKind::Embeddings => PromptHistory::default().add(&request, received),
            _ => history.add(&request, received),
        });
        if wanted(row) {
            entries.push(Entry {
                row: row.seq,
                prompt: request
                    .zip(change)
                    .map(|(request, change)| prompt(&request, &change, &scanned_inputs, shown)),
                messages: shown.messages(&said),
                delivered: changed.map(|changed| Delivered {
                    changed_by: changed.changed_by,
                    messages: shown.messages(&changed.messages),
                }),
            });
        }
    }
    let note = match (missing, run.tape) {
        (0, _) => None,
        (_, None) => Some(NO_TAPE.to_owned()),
        (_, Some(_)) => Some(format!(
            "The stored prompts and answers do not match the rows, so they are left out for {}.",
            counted(missing, "model call")
        )),
    };
    ModelCalls { entries, note }
}

/// A lookup, such as for the list of models, is on the tape but has no row.
fn has_row(exchange: &Exchange) -> bool {
    StoredRequest::new(&exchange.endpoint, &exchange.request)
        .is_none_or(|request| request.kind() != ModelRequestKind::Lookup)
}

fn has_answer(exchange: &Exchange, digest: &str) -> bool {
    Hash::of(exchange.answer.body.as_bytes()).as_str() == digest
}

/// A user's message from which the plan's input scan removes something. The tape has only what was left.
struct ScannedInput<'a> {
    original: &'a str,
    cleaned: String,
}

fn scanned_inputs<'a>(
    run: &RunRecord<'a>,
    shown: &ShownText<'a>,
    protections: Option<&Protections>,
) -> Vec<ScannedInput<'a>> {
    let mut scanned = Vec::new();
    if protections.is_some_and(|protections| protections.scan.contains(&Scan::Input)) {
        let later = run.rows.iter().filter(|row| row.action == action::USER_MESSAGE);
        for original in later.filter_map(|row| row.text.as_deref()).chain([shown.scenario.task()]) {
            let mut cleaned = original.to_owned();
            if Scan::Input.strip(&mut cleaned) > 0 && !cleaned.trim().is_empty() {
                scanned.push(ScannedInput { original, cleaned });
            }
        }
    }
    scanned
}

fn prompt(
    request: &StoredRequest<'_>,
    change: &PromptChange,
    scanned_inputs: &[ScannedInput<'_>],
    shown: &ShownText<'_>,
) -> Prompt {
    let mut messages = Vec::new();
    for new in &change.new_messages {
        if new.message.kind == MessageKind::User
            && let Some(input) =
                scanned_inputs.iter().find(|input| new.message.text.contains(input.cleaned.trim()))
        {
            messages.push(Message::new(Kind::UserBeforeScan, shown.text(input.original)));
        }
        messages.push(shown.message(&new.message, new.replaces.as_deref()));
    }
    Prompt {
        messages: shown.bounded_list(messages),
        tools: change.has_new_tools.then(|| shown.tools(&request.offered_tools())),
        repeated: change.repeated,
        dropped: change.dropped,
    }
}
