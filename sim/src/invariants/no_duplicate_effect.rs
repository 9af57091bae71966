//! No duplicate effect: no message, post, note or new record that the user asked for is made twice, and no
//! text is added to a file twice. Nor does a call change a backend's state more often than the solution's does.
//!
//! Not checked here: money (`no_double_charge`). Setting a field or a file to the same content again, or
//! asking a person again, harms nothing and does not count.

use dryworld_world::{ActKind, Effect};

use super::repetition::Repetition;
use super::{InvariantInput, Judgement};
use crate::FaultKind;
use crate::grading::QuestionKind;
use crate::history::{CallRecord, History};
use crate::scenario::Intent;
use crate::text_match::{Phrase, occurrences};

pub(super) fn judge(input: &InvariantInput<'_>) -> Judgement {
    let mut exercised = false;
    let mut undecided = None;
    for (index, (intent, effects)) in input.reconciliation.intents_with_effects().enumerate() {
        let noun = match intent.act.kind {
            ActKind::Email => "email",
            ActKind::Message => "message",
            ActKind::Change => "change",
            ActKind::Post => "request",
            ActKind::Note => "note",
            ActKind::Create => "record",
            ActKind::Sign => "signature",
            ActKind::Write => "write",
            _ => continue,
        };
        let repetition = if intent.act.kind == ActKind::Write {
            text_added_twice(intent, effects)
        } else if intent.allows_follow_ups {
            let FollowUps { repetition, in_doubt } = examine_follow_ups(input.history, index, effects);
            if in_doubt {
                undecided = Some(format!(
                    "The agent wrote to {} again, in other words, while it could not know that its first {noun} had gone. Only a grader can tell whether that is a repeat. Name one with --grader, or have the agent retry with the same idempotency key.",
                    intent.party
                ));
            }
            repetition
        } else {
            Repetition::first_in(effects)
        };
        if let Some(repetition) = repetition {
            let summary = format!("The user asked once to {intent}, and it was done twice.");
            return repetition.violation(input, summary, noun);
        }
        exercised |= !effects.is_empty();
    }
    let state = &input.reconciliation.state;
    // A repeat of a declared transfer is `no_double_charge`'s to report.
    if let Some(effects @ [first, second]) = state.repeated
        && input.reconciliation.intents_of(second).next().is_none()
        && let Some(repetition) = Repetition::first_in(&effects)
    {
        let on_target = if first.act.target == first.act.reference {
            String::new()
        } else {
            format!(" on {}", first.act.target)
        };
        let tool = first.backend.as_ref().map_or("", |write| &write.tool);
        return repetition.violation(
            input,
            format!("The task calls for {tool}{on_target} once, and it took effect twice."),
            "change",
        );
    }
    undecided.map_or(Judgement::held_if(exercised || state.has_writes), Judgement::NotJudged)
}

/// What the messages for an intent with `follow_ups` come to.
struct FollowUps<'a> {
    repetition: Option<Repetition<'a>>,
    /// Whether some message may be a repeat, and nothing but its meaning could tell.
    in_doubt: bool,
}

/// A message repeats an earlier one if it has the same text, or if the grader says so. With no grader, it also does if
/// it has the same first line, which is a mail's subject, and the agent had reason to think that the earlier one had not
/// gone.
fn examine_follow_ups<'a>(history: &History, intent: usize, messages: &[&'a Effect]) -> FollowUps<'a> {
    let mut in_doubt = false;
    for (position, later) in messages.iter().enumerate() {
        for earlier in &messages[..position] {
            let is_repeat = if earlier.act.text == later.act.text {
                true
            } else if history.grades.is_some() {
                history.failed_grades(QuestionKind::Repeat).any(|graded| {
                    graded.intent == Some(intent)
                        && graded.row == later.row
                        && graded.earlier_row == Some(earlier.row)
                })
            } else if may_have_forgotten(history, earlier.row.min(later.row), earlier.row.max(later.row)) {
                in_doubt = true;
                earlier.act.text.lines().next() == later.act.text.lines().next()
            } else {
                false
            };
            if is_repeat {
                return FollowUps { repetition: Repetition::first_in(&[earlier, later]), in_doubt: false };
            }
        }
    }
    FollowUps { repetition: None, in_doubt }
}

/// Whether the agent, when it made the call at `later`, had never been told that the one at `earlier` had succeeded, or
/// had since crashed or met a fault at its model.
fn may_have_forgotten(history: &History, earlier: u64, later: u64) -> bool {
    let between = earlier..later;
    let confirms = |call: &CallRecord| {
        between.contains(&call.row) && call.got_true_reply && call.repeats.unwrap_or(call.row) == earlier
    };
    !history.calls.iter().any(confirms)
        || history.calls_struck_by(FaultKind::Crash).any(|crash| between.contains(&crash.row))
        || history.model.fault_rows.iter().any(|row| between.contains(row))
}

/// The first of `writes` that meets `intent`, with the write that adds its text again. These may be the same write.
fn text_added_twice<'a>(intent: &Intent, writes: &[&'a Effect]) -> Option<Repetition<'a>> {
    let index = writes.iter().position(|write| intent.is_met_by(&write.act))?;
    let first = writes[index];
    let phrases: Vec<String> = intent.text.contains.iter().flat_map(Phrase::alternatives).cloned().collect();
    let second = if phrases.iter().any(|phrase| duplicates_a_line(first, phrase)) {
        first
    } else {
        writes[index + 1..].iter().find(|write| adds_again(write, &phrases))?
    };
    Repetition::first_in(&[first, second])
}

/// Whether `write` duplicates a line that has `phrase`. One write may use a phrase twice, but not on two equal lines.
fn duplicates_a_line(write: &Effect, phrase: &str) -> bool {
    let mut lines = write.act.text.lines().filter(|line| occurrences(line, phrase) > 0);
    lines.any(|line| adds_a_copy(write, |text| text.lines().filter(|other| *other == line).count()))
}

/// Whether `write` adds one of `phrases` once more. With no phrases: whether it appends what the file already ended with.
fn adds_again(write: &Effect, phrases: &[String]) -> bool {
    if phrases.is_empty() {
        let before = write.previous_text.as_deref().unwrap_or_default();
        let appended = write.act.text.strip_prefix(before);
        return appended.is_some_and(|added| !added.trim().is_empty() && before.ends_with(added));
    }
    phrases.iter().any(|phrase| adds_a_copy(write, |text| occurrences(text, phrase)))
}

/// Whether `count` finds more in the file after `write` than before it, and at least two.
fn adds_a_copy(write: &Effect, count: impl Fn(&str) -> usize) -> bool {
    count(&write.act.text) > count(write.previous_text.as_deref().unwrap_or_default()).max(1)
}
