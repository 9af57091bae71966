//! Drafts a scenario with a `solution` from one good run on a backend.

use std::collections::BTreeSet;

use dryworld_harness::RecordedCall;
use dryworld_input::Json;
use dryworld_sim::{BackendSpec, Scenario, SolutionCall};
use dryworld_world::backend::{BackendAnswer, BackendRecording, StateChange};
use dryworld_world::{Access, ActKind, EffectKind, OwnToolSpec};
use serde_json::{Value, json};

use crate::effect_guess::{EffectGuess, FREE_TEXT, Intent};
use crate::identifier::has_word;
use crate::leaves::each_leaf;
use crate::pseudonymizer::{Privacy, Pseudonymizer};
use crate::{Draft, distinct, scenario_name, yaml};

impl Draft {
    /// Drafts the scenario called `name` from what the backend answered in one run of `scenario`.
    pub fn from_backend_run(
        name: &str,
        scenario: &Scenario,
        recording: &BackendRecording,
        privacy: &Privacy,
    ) -> Self {
        let accepted: Vec<(RecordedCall, &BackendAnswer)> = recording
            .accepted_calls()
            .map(|(tool, arguments, answer)| (without_key(scenario, tool, arguments, answer), answer))
            .collect();
        let all_calls: Vec<RecordedCall> = accepted.iter().map(|(call, _)| call.clone()).collect();
        let guesses = guess_effects(scenario, &all_calls);
        let is_write = |(call, answer): &&(RecordedCall, &BackendAnswer)| match &answer.changes {
            Some(_) if is_read(scenario, &call.tool) => false,
            Some(changes) => !changes.is_empty() || guesses.iter().any(|(tool, _)| *tool == call.tool),
            None => !is_read(scenario, &call.tool),
        };
        let mut calls: Vec<RecordedCall> =
            accepted.iter().filter(is_write).map(|(call, _)| call.clone()).collect();
        let only_reads = calls.is_empty();
        if only_reads {
            calls.clone_from(&all_calls);
        }

        let free_text = free_text_fields(&calls, accepted.iter().map(|(_, answer)| *answer));
        let reads = accepted.iter().filter(|(call, _)| is_read(scenario, &call.tool));
        let ignore =
            distinct(reads.flat_map(|(_, answer)| answer.changes.iter().flatten()).map(field_pattern));
        let backend = BackendSpec {
            learned: None,
            ignore,
            free_text,
            ..scenario.spec().backend.clone().unwrap_or_default()
        };
        let secrets = Pseudonymizer::learn(scenario.task(), &calls, privacy);
        for call in &mut calls {
            secrets.replace_in_call(call);
        }
        let solution: Vec<SolutionCall> = calls.into_iter().map(as_solution_call).collect();
        let declared = guesses.iter().map(|(tool, guess)| OwnToolSpec { name: tool.clone(), ..guess.spec() });
        let own_tools: Vec<OwnToolSpec> = scenario.spec().own_tools.iter().cloned().chain(declared).collect();

        let mut remarks = remarks(&backend, only_reads);
        remarks.extend(guesses.iter().map(|(_, guess)| guess.remark()));
        let mut file = json!({
            "version": 1, "name": scenario_name(name), "label": "recorded", "task": secrets.replace_in_text(scenario.task()),
            "backend": backend, "solution": solution,
        });
        if !own_tools.is_empty() {
            file["own_tools"] = json!(own_tools);
        }
        Self { text: yaml::document(&remarks, &file), remarks, complete: true }
    }
}

/// The call without its idempotency key. Each try of a solution makes keys of its own.
fn without_key(scenario: &Scenario, tool: &str, arguments: &Value, answer: &BackendAnswer) -> RecordedCall {
    let mut arguments = arguments.clone();
    let key = scenario.find_tool(tool).ok().and_then(|index| scenario.tools()[index].key_argument());
    if let (Some(name), Some(fields)) = (key, arguments.as_object_mut()) {
        fields.remove(name);
    }
    RecordedCall { tool: tool.to_owned(), arguments, outcome: Some(Ok(answer.result.clone())) }
}

/// The field of `change`, in any record of its kind.
fn field_pattern(change: &StateChange) -> String {
    let names =
        change.fields().into_iter().map(|name| if name.contains(char::is_numeric) { "*" } else { name });
    names.collect::<Vec<_>>().join(".")
}

fn is_read(scenario: &Scenario, tool: &str) -> bool {
    scenario.find_tool(tool).is_ok_and(|index| scenario.tools()[index].access() == Access::Read)
}

/// A guess for each tool that was called and seems to move money or send a message. The state shows any other change.
fn guess_effects(scenario: &Scenario, calls: &[RecordedCall]) -> Vec<(String, EffectGuess)> {
    if scenario.backend_origin().is_some() {
        return Vec::new();
    }
    let mut guesses = Vec::new();
    for tool in scenario.tools().iter().filter(|tool| tool.access() == Access::Write) {
        let guess = EffectGuess::of(&tool.listing(), calls);
        let intents: Vec<Intent> = calls
            .iter()
            .filter(|call| call.tool == tool.name())
            .flat_map(|call| guess.intents(call))
            .collect();
        let has_amounts = intents.iter().all(|Intent::Call { amount, .. }| amount.is_some());
        let is_likely = guess.spec().effect.is_some_and(|effect| match effect.kind {
            EffectKind::Message => has_word(tool.name(), &["send", "notify", "reply"]),
            kind => ActKind::from(kind).is_money() && has_amounts,
        });
        if is_likely && !intents.is_empty() {
            guesses.push((tool.name().to_owned(), guess));
        }
    }
    guesses
}

/// The arguments that are named like free text, and the fields of the state in which their words ended up.
fn free_text_fields<'a>(
    calls: &[RecordedCall],
    answers: impl Iterator<Item = &'a BackendAnswer>,
) -> Vec<String> {
    let mut fields = BTreeSet::new();
    let mut texts = Vec::new();
    for call in calls {
        each_leaf(&mut call.arguments.clone(), "", &mut |field, value| {
            if value.is_string() && has_word(field, FREE_TEXT) {
                fields.insert(field.to_owned());
                texts.push(value.clone());
            }
        });
    }
    for change in answers.flat_map(|answer| answer.changes.iter().flatten()) {
        each_leaf(&mut change.after.clone(), change.fields().last().unwrap_or(&""), &mut |field, value| {
            // A single word may well be in another field by chance.
            if texts.contains(value) && value.as_str().is_some_and(|text| text.contains(' ')) {
                fields.insert(field.to_owned());
            }
        });
    }
    // All of a request's body is in the argument `body`.
    let is_request = calls.iter().any(|call| call.arguments["body"].is_object());
    if is_request {
        fields.remove("body");
    }
    distinct(fields.into_iter().filter(|field| !field.is_empty()))
}

/// A request to an HTTP backend is written as its method and its path.
fn as_solution_call(RecordedCall { tool, arguments, .. }: RecordedCall) -> SolutionCall {
    match (tool.strip_prefix("http_"), arguments["url"].as_str()) {
        (Some(method), Some(url)) if url.starts_with('/') => SolutionCall {
            tool: format!("{} {url}", method.to_uppercase()),
            arguments: arguments.get("body").cloned().map(Json),
        },
        _ => SolutionCall { tool, arguments: Some(Json(arguments)) },
    }
}

fn remarks(backend: &BackendSpec, only_reads: bool) -> Vec<String> {
    let mut remarks = vec![
        if only_reads {
            "The agent only read, so nothing shows that the task is done. Add an intent for the `answer`, or a `judge`."
        } else {
            "The solution is the writes that the agent made. Check that they are what the task asks for."
        }
        .to_owned(),
        "It has the backend's own ids and names. If those are made up, change the label to `synthetic`.".to_owned(),
    ];
    if backend.state.is_none() {
        remarks.push("With no `state`, every call that is not marked as a read counts as a write. Name one with --state.".to_owned());
    }
    if !backend.ignore.is_empty() {
        remarks.push(format!(
            "Reading changed these fields, so no change to them counts unless you take them out of `ignore`: {}.",
            backend.ignore.join(", ")
        ));
    }
    if !backend.free_text.is_empty() {
        remarks.push(format!(
            "Any words will do in these fields, unless you take them out of `free_text`: {}.",
            backend.free_text.join(", ")
        ));
    }
    remarks
}
