//! The answers of a trace's tools, for the path that the incident took and for those that a mended agent may take.
//!
//! A fault is no answer: the run's own faults take its place. Each answer that is not in the trace gets a remark.

use std::cmp::Reverse;

use dryworld_input::Json;
use dryworld_world::{EffectKind, RecordedAnswer};
use serde_json::{Value, json};

use super::calls::TracedCall;
use super::incident::{Incident, Step};
use super::lookup::Write;
use super::tool::Tool;
use crate::answers::{ClassifiedCall, recorded_answers};
use crate::distinct;

/// The calls of an incident as they would have ended with no fault.
pub(super) struct FaultlessCalls<'a> {
    calls: Vec<FaultlessCall<'a>>,
}

struct FaultlessCall<'a> {
    tool: &'a Tool,
    call: TracedCall,
    /// Whether its result is made up, because the trace has none for this write.
    is_made_up: bool,
}

impl<'a> FaultlessCalls<'a> {
    pub(super) fn of(incident: &Incident<'a>) -> Self {
        let mut calls = Vec::new();
        // Writes that took effect late. Each goes just before the first read that shows it.
        let mut late: Vec<FaultlessCall<'a>> = Vec::new();
        for (index, step) in incident.steps.iter().enumerate() {
            calls.extend(late.extract_if(.., |one| {
                Write { tool: one.tool, call: &one.call }
                    .count_shown_by(step.call)
                    .is_some_and(|shown| shown > 0)
            }));
            let is_repeat = |other: &&Step<'_>| step.tool.is_repeat(step.call, other.call);
            let is_retried = incident.steps[index + 1..].iter().any(|later| is_repeat(&later));
            if step.was_stopped() && (is_retried || step.write().is_none()) {
                continue;
            }
            let mut call = step.call.clone();
            let mut is_made_up = false;
            if step.write().is_some() && call.result().is_none() {
                let answered = incident.steps.iter().filter(is_repeat).find_map(|other| other.call.result());
                is_made_up = answered.is_none();
                call.recorded.outcome =
                    Some(Ok(answered.cloned().unwrap_or_else(|| json!({"status": "ok"}))));
            }
            let list = if step.took_effect_late() { &mut late } else { &mut calls };
            list.push(FaultlessCall { tool: step.tool, call, is_made_up });
        }
        calls.extend(late);
        Self { calls }
    }

    fn writes(&self) -> impl Iterator<Item = Write<'_>> {
        let accepted =
            self.calls.iter().filter(|one| one.tool.guess.is_some() && one.call.result().is_some());
        accepted.map(|one| Write { tool: one.tool, call: &one.call })
    }

    /// The answers of `tool`.
    pub(super) fn answers(
        &self,
        tool: &Tool,
        incident: &Incident<'_>,
        remarks: &mut Vec<String>,
    ) -> Vec<RecordedAnswer> {
        let name = &tool.spec.name;
        let own: Vec<&FaultlessCall<'_>> =
            self.calls.iter().filter(|one| one.tool.spec.name == *name).collect();
        let classified: Vec<ClassifiedCall<'_>> = self
            .calls
            .iter()
            .map(|one| ClassifiedCall { call: &one.call.recorded, guess: one.tool.guess.as_ref() })
            .collect();
        let mut answers = recorded_answers(name, &classified);
        if own.iter().any(|one| one.is_made_up) {
            remarks.push(format!(
                "The trace never shows what {name} answers when it succeeds. Replace its made-up `result`."
            ));
        }
        if own.iter().any(|one| one.call.recorded.outcome.is_none()) {
            remarks.push(format!(
                "The result of a call to {name} is missing from the trace or cut off, so no run can be judged past that \
                 call. Add it under `answers`."
            ));
        }
        if tool.guess.is_some() {
            ignore_fresh_arguments(tool, incident, &mut answers);
        } else if incident.steps.iter().any(|step| step.tool.spec.name == *name) {
            answers = self.answers_of_read(name, answers, remarks);
        } else {
            answers = self.answers_of_unused_lookup(tool, remarks);
        }
        if tool.spec.http.is_some() {
            for answer in &mut answers {
                answer.status = http_status(answer, &own);
            }
        }
        distinct(answers.into_iter())
    }

    /// Makes the `recorded` answers of a read depend only on the writes that concern them, and adds the answer that an
    /// agent gets if it looks again after such a write.
    fn answers_of_read(
        &self,
        read: &str,
        mut recorded: Vec<RecordedAnswer>,
        remarks: &mut Vec<String>,
    ) -> Vec<RecordedAnswer> {
        let mut writes: Vec<Write<'_>> = Vec::new();
        for write in self.writes() {
            if writes.iter().all(|earlier| earlier.name() != write.name()) {
                writes.push(write);
            }
        }
        let concerning = |answer: &RecordedAnswer| -> Vec<Write<'_>> {
            let same_call = recorded.iter().filter(|other| other.when == answer.when);
            let has_changed = same_call.clone().any(|other| other.result != answer.result);
            let concerns = |write: &&Write<'_>| {
                let is_in =
                    |part: &Option<Json>| part.as_ref().is_some_and(|Json(part)| write.has_target_in(part));
                // An order names its customer's address, but a message to that address does not change the order.
                let is_in_result = is_in(&answer.result) && !is_message(**write);
                let changed_it =
                    has_changed && same_call.clone().any(|other| other.after.contains(&write.name()));
                is_in(&answer.when) || is_in_result || write.is_named_in(read) || changed_it
            };
            writes.iter().filter(concerns).copied().collect()
        };
        let concerns: Vec<Vec<Write<'_>>> = recorded.iter().map(concerning).collect();
        for (answer, concerns) in recorded.iter_mut().zip(&concerns) {
            let is_concern = |name: &String| concerns.iter().any(|write| write.name() == *name);
            answer.after.retain(is_concern);
            answer.before.retain(is_concern);
        }
        let mut guessed = Vec::new();
        for (answer, concerns) in recorded.iter().zip(&concerns) {
            let mut latest = answer.clone();
            for write in concerns.iter().filter(|write| answer.before.contains(&write.name())) {
                let name = write.name();
                if recorded.iter().any(|other| other.when == answer.when && other.after.contains(&name)) {
                    break;
                }
                let changed = latest.result.as_ref().and_then(|Json(result)| write.applied_to(read, result));
                let Some(changed) = changed else {
                    remarks.push(format!(
                        "The trace does not show what {read} answers after {name}, so a run that asks then is not \
                         judged. Add an answer with `after`, or delete the `before` if the answer stays the same."
                    ));
                    break;
                };
                remarks.push(format!(
                    "What {read} answers after {name} is a guess: its earlier answer, with that write added. Check it."
                ));
                latest.before.retain(|other| *other != name);
                latest.after.push(name);
                latest.result = Some(Json(changed));
                guessed.push(latest.clone());
            }
        }
        recorded.extend(guessed);
        recorded.sort_by_key(|answer| Reverse(condition_count(answer)));
        recorded
    }

    /// Answers for a tool such as `list_refunds`, which the agent was offered and did not call.
    fn answers_of_unused_lookup(&self, tool: &Tool, remarks: &mut Vec<String>) -> Vec<RecordedAnswer> {
        let name = &tool.spec.name;
        let Some(Json(schema)) = &tool.spec.schema else { return Vec::new() };
        let mut answers = Vec::new();
        for write in self.writes().filter(|write| write.is_named_in(name)) {
            let Some(argument) = write.tool.target_argument() else { continue };
            if schema["properties"].get(argument).is_none() {
                continue;
            }
            let when = Some(Json(json!({argument: write.call.recorded.arguments[argument]})));
            if answers.iter().any(|answer: &RecordedAnswer| answer.when == when) {
                continue;
            }
            let answer = |result: Value| RecordedAnswer {
                when: when.clone(),
                result: Some(Json(result)),
                ..RecordedAnswer::default()
            };
            answers
                .push(RecordedAnswer { after: vec![write.name()], ..answer(json!([write.call.result()])) });
            answers.push(answer(json!([])));
            remarks.push(format!(
                "{name} was never called, so its answers are a guess: a list that is empty until {}. Check their shape.",
                write.name()
            ));
        }
        answers
    }
}

fn is_message(write: Write<'_>) -> bool {
    write.tool.spec.effect.as_ref().is_some_and(|effect| effect.kind == EffectKind::Message)
}

/// The number of arguments that an answer names. A call gets the first answer that fits, so those with more come first.
fn condition_count(answer: &RecordedAnswer) -> usize {
    answer.when.as_ref().and_then(|Json(when)| when.as_object()).map_or(0, serde_json::Map::len)
}

/// Takes out of each `when` the arguments that changed between a failed write and its retry, such as a request id.
fn ignore_fresh_arguments(tool: &Tool, incident: &Incident<'_>, answers: &mut [RecordedAnswer]) {
    for (index, step) in incident.steps.iter().enumerate() {
        if step.fault.is_none() || step.tool.spec.name != tool.spec.name {
            continue;
        }
        let retry = incident.steps[index + 1..].iter().find(|later| tool.is_repeat(step.call, later.call));
        let Some(retry) = retry else { continue };
        for when in answers.iter_mut().filter_map(|answer| answer.when.as_mut()?.0.as_object_mut()) {
            when.retain(|name, _| step.call.recorded.arguments[name] == retry.call.recorded.arguments[name]);
        }
    }
}

/// The status that came with `answer` in one of the tool's `calls`, if that is worth stating.
fn http_status(answer: &RecordedAnswer, calls: &[&FaultlessCall<'_>]) -> Option<u16> {
    calls.iter().find_map(|one| {
        let status = one.call.request.as_ref()?.status?;
        let fits = match &one.call.recorded.outcome {
            Some(Err(error)) => answer.error.as_ref() == Some(error) && (400..500).contains(&status),
            _ => answer.error.is_none() && matches!(status, 201 | 202),
        };
        fits.then_some(status)
    })
}
