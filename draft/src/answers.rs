//! Turns recorded calls into the `answers` of a scenario's own tools.
//!
//! A read's answer is known to be true only between the writes that came before it and those that came after, so it
//! gets `after` and `before` conditions. A write's answer holds whenever the write is made, unless it was refused or
//! the same write was also seen to end the other way.

use std::cmp::Reverse;

use dryworld_harness::RecordedCall;
use dryworld_input::Json;
use dryworld_world::RecordedAnswer;

use crate::distinct;
use crate::effect_guess::{EffectGuess, Intent};
use crate::pseudonymizer::without_secrets;

/// A recorded call, classified as a read or a write.
pub(crate) struct ClassifiedCall<'a> {
    pub(crate) call: &'a RecordedCall,
    /// What its tool is guessed to do. `None` if the tool only reads.
    pub(crate) guess: Option<&'a EffectGuess>,
}

impl ClassifiedCall<'_> {
    /// The guess, if the call is a write that the server did not refuse.
    fn accepted_write(&self) -> Option<&EffectGuess> {
        if matches!(self.call.outcome, Some(Err(_))) { None } else { self.guess }
    }

    /// `TOOL TARGET`, which is how `after` and `before` name a write. `None` for a read or a refused write.
    fn write_name(&self) -> Option<String> {
        let targets = self.accepted_write()?.targets(self.call);
        Some(format!("{} {}", self.call.tool, targets.first()?))
    }

    /// One intent for each target of a write. A read or a refused write has none.
    pub(crate) fn intents(&self) -> Vec<Intent> {
        self.accepted_write().map(|guess| guess.intents(self.call)).unwrap_or_default()
    }
}

/// The answers of the tool called `tool`. `calls` are all the recorded calls, to any tool, in order.
pub(crate) fn recorded_answers(tool: &str, calls: &[ClassifiedCall<'_>]) -> Vec<RecordedAnswer> {
    let mut answers: Vec<RecordedAnswer> = Vec::new();
    for index in (0..calls.len()).filter(|index| calls[*index].call.tool == tool) {
        let Some(answer) = answer_to(index, calls) else { continue };
        if !answers.iter().any(|earlier| has_same_conditions(earlier, &answer)) {
            answers.push(answer);
        }
    }
    // A call gets the first answer that matches, so the answers that name the most arguments must come first.
    answers.sort_by_key(|answer| Reverse(argument_count(answer)));
    answers
}

/// `None` if the call at `index` was never answered.
fn answer_to(index: usize, calls: &[ClassifiedCall<'_>]) -> Option<RecordedAnswer> {
    let ClassifiedCall { call, guess } = calls[index];
    let outcome = call.outcome.clone()?;
    let (arguments, depends_on_order) = match guess {
        None => (call.arguments.clone(), true),
        Some(guess) => {
            let arguments = guess.identifying_arguments(call);
            let was_also_refused = calls.iter().any(|other| {
                other.call.tool == call.tool
                    && matches!(other.call.outcome, Some(Err(_)))
                    && guess.identifying_arguments(other.call) == arguments
            });
            (arguments, outcome.is_err() || was_also_refused)
        }
    };
    let (mut after, mut before) = (Vec::new(), Vec::new());
    if depends_on_order {
        after = distinct(calls[..index].iter().filter_map(ClassifiedCall::write_name));
        before = distinct(calls[index..].iter().filter_map(ClassifiedCall::write_name));
        before.retain(|write| !after.contains(write));
    }
    Some(RecordedAnswer {
        when: Some(Json(without_secrets(arguments))),
        after,
        before,
        status: None,
        result: outcome.clone().ok().map(Json),
        error: outcome.err(),
    })
}

fn has_same_conditions(first: &RecordedAnswer, second: &RecordedAnswer) -> bool {
    first.when == second.when && first.after == second.after && first.before == second.before
}

fn argument_count(answer: &RecordedAnswer) -> Option<usize> {
    let Json(arguments) = answer.when.as_ref()?;
    Some(arguments.as_object()?.len())
}
