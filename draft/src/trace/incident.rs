//! Works out what happened in an incident: which faults explain its errors, and which writes its user wanted.

use std::collections::BTreeMap;

use dryworld_sim::{Fault, FaultKind};

use super::calls::TracedCall;
use super::failure::Failure;
use super::lookup::Write;
use super::tool::Tool;
use crate::distinct;
use crate::effect_guess::{EffectGuess, Intent};
use crate::identifier::has_word;

/// Words in the name of a tool that takes a write back.
const UNDO_WORDS: &[&str] = &["cancel", "void", "reverse", "reversal", "revert", "undo", "delete", "remove"];

/// The calls of a trace, with the fault that is taken to have struck each.
pub(super) struct Incident<'a> {
    pub(super) steps: Vec<Step<'a>>,
}

/// One call of an incident.
pub(super) struct Step<'a> {
    pub(super) tool: &'a Tool,
    pub(super) call: &'a TracedCall,
    /// `None` if the call succeeded, or if its error is the server's considered answer.
    pub(super) fault: Option<Fault>,
}

impl<'a> Step<'a> {
    /// The call, if it is a write that the server did not refuse.
    pub(super) fn write(&self) -> Option<Write<'a>> {
        let was_refused = self.call.failure.is_some() && self.fault.is_none();
        (self.tool.guess.is_some() && !was_refused).then_some(Write { tool: self.tool, call: self.call })
    }

    pub(super) fn took_effect_late(&self) -> bool {
        self.fault.as_ref().is_some_and(|fault| fault.kind() == FaultKind::LateCommit)
    }

    /// Whether a fault kept the call from reaching the server.
    pub(super) fn was_stopped(&self) -> bool {
        self.fault.as_ref().is_some_and(|fault| {
            matches!(fault.kind(), FaultKind::LostRequest | FaultKind::Error | FaultKind::RateLimit)
        })
    }
}

impl<'a> Incident<'a> {
    /// `tools` has the tool of every call.
    pub(super) fn explain(calls: &'a [TracedCall], tools: &'a BTreeMap<String, Tool>) -> Self {
        let mut counts: BTreeMap<&str, u32> = BTreeMap::new();
        let mut steps = Vec::new();
        for (index, call) in calls.iter().enumerate() {
            let name = call.recorded.tool.as_str();
            let tool = &tools[name];
            let nth = *counts.entry(name).and_modify(|count| *count += 1).or_insert(1);
            let fault =
                fault_kind(tool, call, &calls[index + 1..]).map(|kind| Fault::new(kind, name, nth, None));
            steps.push(Step { tool, call, fault });
        }
        Self { steps }
    }

    /// Whether its faults can strike only in a scenario with `at_least_once`.
    pub(super) fn needs_at_least_once(&self) -> bool {
        self.steps.iter().any(|step| {
            let has_key = step.tool.spec.key.is_some() || step.tool.spec.key_header.is_some();
            !has_key && step.took_effect_late()
        })
    }

    /// The flags that repeat the incident, and then the reason for each fault.
    pub(super) fn fault_remarks(&self) -> Vec<String> {
        let mut flags = Vec::new();
        let mut reasons = Vec::new();
        for step in &self.steps {
            let (Some(fault), Some(failure)) = (&step.fault, step.call.failure) else { continue };
            flags.push(format!("--inject {fault}"));
            let meaning = match fault.kind() {
                _ if step.tool.guess.is_none() => "",
                FaultKind::LateCommit => " Later reads show that it took effect late.",
                FaultKind::LostReply | FaultKind::ErrorAfterCommit => {
                    " Nothing in the trace shows that it had no effect, so it is taken to have happened."
                }
                _ => " The trace shows that it had no effect.",
            };
            reasons.push(format!(
                "Call {} to {} {}.{meaning}",
                fault.nth(),
                fault.tool(),
                failure.description()
            ));
        }
        if flags.is_empty() {
            return vec![
                "No call in the trace timed out or met a server error, so it has no fault to repeat."
                    .to_owned(),
            ];
        }
        let command = format!("To repeat the incident, give `dryworld run` these flags: {}", flags.join(" "));
        std::iter::once(command).chain(reasons).collect()
    }

    /// What the user wanted: each write once, however often the agent made it.
    pub(super) fn intents(&self, remarks: &mut Vec<String>) -> Vec<Intent> {
        let mut intents = Vec::new();
        let mut doubts = Vec::new();
        let mut has_repeat = false;
        for (index, step) in self.steps.iter().enumerate() {
            let (Some(write), Some(guess)) = (step.write(), &step.tool.guess) else { continue };
            let name = write.name();
            let may_undo = has_word(&step.tool.spec.name, UNDO_WORDS);
            if has_repeat && may_undo {
                doubts.push(format!(
                    "{name} is not an intent, since it seems to take back a repeated write. Add it if the task asks for it."
                ));
                continue;
            }
            let is_repeat =
                |other: &&Step<'_>| other.write().is_some() && step.tool.is_repeat(step.call, other.call);
            let change = step.tool.change_made_by(step.call);
            let mut earlier_tries = self.steps[..index].iter().filter(is_repeat);
            has_repeat |= !may_undo
                && earlier_tries.any(|earlier| {
                    !earlier.was_stopped() && step.tool.change_made_by(earlier.call) == change
                });
            let tries = self.steps.iter().filter(is_repeat).count();
            // A retry stands for the call that failed, even if the agent has changed the amount.
            if step.fault.is_some() && self.steps[index + 1..].iter().any(|later| is_repeat(&later)) {
                continue;
            }
            let wanted = guess.intents(&step.call.recorded);
            let succeeded = || self.steps.iter().filter(is_repeat).filter(|other| other.fault.is_none());
            let has_other_amount = succeeded().any(|other| guess.intents(&other.call.recorded) != wanted);
            if has_other_amount || succeeded().any(|other| step.tool.change_made_by(other.call) != change) {
                let what = if has_other_amount { "amounts" } else { "arguments" };
                doubts.push(format!(
                    "The agent made {name} with different {what}, and each is an intent. If one was the mistake, \
                     delete it, or the mistake will pass."
                ));
            } else if tries > 1 {
                doubts.push(format!(
                    "The agent made {tries} tries at {name}, and the intents have it once. If the task asks for it more \
                     often, repeat the intent."
                ));
            }
            intents.extend(wanted.into_iter().map(|intent| (intent, change.clone())));
        }
        if !intents.is_empty() {
            remarks.push(
                "The intents come from what the agent did. Delete any that the task does not ask for, or that mistake \
                 will pass."
                    .to_owned(),
            );
        }
        remarks.extend(distinct(doubts.into_iter()));
        distinct(intents.into_iter()).into_iter().map(|(intent, _)| intent).collect()
    }
}

/// The fault that explains how `call` ended, given the `later` calls.
fn fault_kind(tool: &Tool, call: &TracedCall, later: &[TracedCall]) -> Option<FaultKind> {
    let failure = call.failure?;
    let is_same_again = |other: &TracedCall| {
        let same_arguments = |guess: &EffectGuess| {
            guess.identifying_arguments(&call.recorded) == guess.identifying_arguments(&other.recorded)
        };
        tool.is_repeat(call, other) && tool.guess.as_ref().is_none_or(same_arguments)
    };
    // An error that went away when the same call was made again was not the server's considered answer.
    let went_away = later.iter().any(|other| other.failure.is_none() && is_same_again(other));
    let without_effect = if failure == Failure::NoReply { FaultKind::LostRequest } else { FaultKind::Error };
    Some(match failure {
        Failure::Refused => return None,
        Failure::Unexplained if !went_away => return None,
        Failure::RateLimit => FaultKind::RateLimit,
        Failure::NeverSent => FaultKind::LostRequest,
        _ if tool.guess.is_none() => without_effect,
        _ => match evidence(Write { tool, call }, later) {
            Evidence::NeverHappened => without_effect,
            Evidence::HappenedLate => FaultKind::LateCommit,
            Evidence::MayHaveHappened if failure == Failure::ServerError => FaultKind::ErrorAfterCommit,
            Evidence::MayHaveHappened => FaultKind::LostReply,
        },
    })
}

/// What later reads say about a write that got no clear answer.
enum Evidence {
    NeverHappened,
    /// One read did not show it, and a later one did.
    HappenedLate,
    MayHaveHappened,
}

/// Compares the number of such writes that each `later` read shows with the number that were seen to succeed.
fn evidence(write: Write<'_>, later: &[TracedCall]) -> Evidence {
    let mut evidence = Evidence::MayHaveHappened;
    let mut successes = 0;
    for call in later {
        if write.tool.is_repeat(write.call, call) {
            // After a retry with the same key there is one record either way.
            if write.tool.shares_key(write.call, call) {
                break;
            }
            successes += usize::from(call.failure.is_none());
        } else if let Some(shown) = write.count_shown_by(call) {
            match evidence {
                _ if shown <= successes => evidence = Evidence::NeverHappened,
                Evidence::NeverHappened => return Evidence::HappenedLate,
                _ => break,
            }
        }
    }
    evidence
}
