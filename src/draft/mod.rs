//! Drafts a scenario from the calls that `dryworld record` has seen.

mod disguise;
mod guess;
mod regenerate;
mod yaml;

use dryworld_audit::redacted;
use dryworld_harness::RecordedCall;
use dryworld_input::Json;
use dryworld_world::{OwnToolSpec, RecordedAnswer};
use serde_json::{Value, json};

use disguise::Pseudonymizer;
use guess::EffectGuess;

pub(crate) use regenerate::regenerate;

/// The text of a scenario file, and what its owner should check in it.
pub(crate) struct Draft {
    pub(crate) text: String,
    pub(crate) remarks: Vec<String>,
    /// False if some call has no answer in it.
    pub(crate) complete: bool,
}

/// A call, with what is known of its tool.
struct ClassifiedCall<'a> {
    call: &'a RecordedCall,
    guess: Option<&'a EffectGuess>,
}

impl ClassifiedCall<'_> {
    /// How `after` and `before` name it, if it is a write that was not refused.
    fn write_name(&self) -> Option<String> {
        let guess = self.guess.filter(|_| !matches!(self.call.outcome, Some(Err(_))))?;
        Some(format!("{} {}", self.call.tool, guess.targets(self.call).first()?))
    }
}

impl Draft {
    /// `tools` are as the server listed them, and `secrets` are those that are known beforehand.
    pub(crate) fn from_recording(
        name: &str,
        task: &str,
        tools: &[Value],
        mut calls: Vec<RecordedCall>,
        secrets: &[String],
    ) -> Self {
        let disguise = Pseudonymizer::learn(task, &calls, secrets);
        calls.iter_mut().for_each(|call| disguise.replace_in_call(call));
        let guesses: Vec<Option<EffectGuess>> = tools
            .iter()
            .map(|tool| (tool["read_only"] != true).then(|| EffectGuess::of(tool, &calls)))
            .collect();
        let guess_for =
            |call: &RecordedCall| guesses[tools.iter().position(|tool| tool["name"] == call.tool)?].as_ref();
        let seen: Vec<ClassifiedCall<'_>> =
            calls.iter().map(|call| ClassifiedCall { call, guess: guess_for(call) }).collect();

        let own_tool = |(tool, guess): (&Value, &Option<EffectGuess>)| OwnToolSpec {
            name: tool["name"].as_str().unwrap_or_default().to_owned(),
            description: redacted(tool["description"].as_str().unwrap_or_default()).trim().to_owned(),
            schema: Some(Json(tool["input_schema"].clone())),
            answers: answers(&tool["name"], &seen),
            ..guess.as_ref().map(EffectGuess::spec).unwrap_or_default()
        };
        let own_tools: Vec<OwnToolSpec> = tools.iter().zip(&guesses).map(own_tool).collect();
        let writes = seen.iter().filter(|seen| seen.write_name().is_some());
        let intents = distinct(
            writes.flat_map(|seen| seen.guess.into_iter().flat_map(|guess| guess.intents(seen.call))),
        );

        let mut remarks = vec![format!(
            "{} Any with an unusual shape or field name remain: read the file before you share it.",
            disguise.summary()
        )];
        remarks.extend(guesses.iter().flatten().map(EffectGuess::remark));
        remarks.push(
            "The intents are the writes that the agent made. Check that they are what the task asks for."
                .to_owned(),
        );
        let unanswered = distinct(calls.iter().filter(|call| call.outcome.is_none()).map(|call| &call.tool));
        remarks.extend(unanswered.iter().map(|tool| {
            format!("A call to {tool} has no answer, so no run can be judged past it. Add one under its `answers`, or record again with --forward-writes {tool}, or with --reads {tool} if it changes nothing.")
        }));
        let name: String = name.chars().map(|c| if c.is_alphanumeric() { c } else { '-' }).collect();
        let scenario = json!({
            "version": 1, "name": name.trim_matches('-'), "label": "recorded", "task": disguise.replace_in_text(task),
            "intents": intents, "own_tools": own_tools,
        });
        Self { text: yaml::document(&remarks, &scenario), remarks, complete: unanswered.is_empty() }
    }
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}

/// What a read showed is known to be true only between the writes that came before it and those that came
/// after. A write's answer holds whenever it is made, unless the same write was seen to get another.
fn answers(tool: &Value, seen: &[ClassifiedCall<'_>]) -> Vec<RecordedAnswer> {
    let answer = |(index, ClassifiedCall { call, guess }): (usize, &ClassifiedCall<'_>)| {
        let when = guess.map_or_else(|| call.arguments.clone(), |guess| guess.identifying_arguments(call));
        let (outcome, earlier) =
            (call.outcome.clone()?, distinct(seen[..index].iter().filter_map(ClassifiedCall::write_name)));
        let later = distinct(
            seen[index..]
                .iter()
                .filter_map(ClassifiedCall::write_name)
                .filter(|write| !earlier.contains(write)),
        );
        let answered_otherwise = |other: &ClassifiedCall<'_>| {
            other.call.tool == call.tool
                && other.call.outcome.as_ref().is_some_and(|other| other.is_ok() != outcome.is_ok())
                && guess.is_some_and(|guess| guess.identifying_arguments(other.call) == when)
        };
        let bound = guess.is_none() || outcome.is_err() || seen.iter().any(answered_otherwise);
        let (after, before) = if bound { (earlier, later) } else { Default::default() };
        let when = Some(Json(disguise::without_secrets(when)));
        Some(RecordedAnswer {
            when,
            after,
            before,
            status: None,
            result: outcome.clone().ok().map(Json),
            error: outcome.err(),
        })
    };
    let mut answers: Vec<RecordedAnswer> = Vec::new();
    for new in seen.iter().enumerate().filter(|(_, seen)| *tool == seen.call.tool).filter_map(answer) {
        if !answers
            .iter()
            .any(|old| (&old.when, &old.after, &old.before) == (&new.when, &new.after, &new.before))
        {
            answers.push(new);
        }
    }
    // The first that fits is given, so the most particular must come first.
    answers.sort_by_key(|answer| {
        std::cmp::Reverse(answer.when.as_ref().and_then(|Json(when)| Some(when.as_object()?.len())))
    });
    answers
}

/// The words of a name, however it joins them.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, c) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        spaced.extend((c.is_uppercase() && before.is_lowercase()).then_some(' '));
        spaced.extend(if c.is_alphanumeric() { c } else { ' ' }.to_lowercase());
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn has_word(name: &str, wanted: &[&str]) -> bool {
    words(name).iter().any(|word| wanted.contains(&word.as_str()))
}

/// Calls `visit` with each text and number in `value` and the name of its field, also inside texts that are JSON.
fn each_leaf(value: &mut Value, field: &str, visit: &mut impl FnMut(&str, &mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_leaf(item, field, visit)),
        Value::Object(members) => {
            let entries = std::mem::take(members).into_iter().map(|(name, mut member)| {
                each_leaf(&mut member, &name, visit);
                // A map may be keyed by data, such as an address or an order number.
                let mut name = Value::from(name);
                if name.as_str().is_some_and(|name| {
                    name.contains(['@', ' ']) || name.matches(char::is_numeric).count() > 2
                }) {
                    visit("", &mut name);
                }
                (name.as_str().unwrap_or_default().to_owned(), member)
            });
            *members = entries.collect();
        }
        Value::String(text) => match serde_json::from_str(text) {
            Ok(mut inner @ (Value::Array(_) | Value::Object(_))) => {
                let before = inner.clone();
                each_leaf(&mut inner, field, visit);
                if inner != before {
                    *text = inner.to_string();
                }
            }
            _ => visit(field, value),
        },
        Value::Number(_) => visit(field, value),
        _ => {}
    }
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
