//! What is guessed about each tool of a trace: its route, its effect and its idempotency key.

use std::collections::BTreeMap;

use dryworld_audit::redacted;
use dryworld_harness::RecordedCall;
use dryworld_input::Json;
use dryworld_world::{EffectKind, HttpRoute, OwnToolSpec};
use serde_json::{Map, Value, json};

use super::access::only_reads;
use super::calls::TracedCall;
use super::content::within_depth;
use super::prompts::Definition;
use super::request::Request;
use crate::distinct;
use crate::effect_guess::{EffectGuess, Intent, PER_ATTEMPT};
use crate::identifier::has_word;
use crate::leaves::{as_text, each_leaf};
use crate::pseudonymizer::Pseudonymizer;
use crate::verbs::is_harmless_to_repeat;

const USUAL_KEY_HEADER: &str = "Idempotency-Key";

/// A tool of the draft.
pub(super) struct Tool {
    /// Its entry under `own_tools`, with no answers.
    pub(super) spec: OwnToolSpec,
    /// `None` if it only reads.
    pub(super) guess: Option<EffectGuess>,
}

/// The route of each tool whose every call made one request, on a route that no other tool has. The arguments of those
/// calls become the ones that their requests carry.
pub(super) fn assign_routes(calls: &mut [TracedCall]) -> BTreeMap<String, String> {
    let mut routes: BTreeMap<String, String> = BTreeMap::new();
    for tool in distinct(calls.iter().map(|call| &call.recorded.tool)) {
        // A call that the framework refused for its arguments has failed, and has made no request.
        let sent = calls
            .iter()
            .filter(|call| call.recorded.tool == *tool && (call.request.is_some() || call.failure.is_none()));
        let route_of = |call: &TracedCall| {
            call.request.as_ref().filter(|_| !call.has_other_requests)?.route(&call.recorded.arguments)
        };
        if let [Some(route)] = &distinct(sent.map(route_of))[..] {
            routes.insert(tool.clone(), route.clone());
        }
    }
    let parsed: Vec<(String, HttpRoute)> =
        routes.iter().filter_map(|(tool, route)| Some((tool.clone(), route.parse().ok()?))).collect();
    for (tool, route) in &parsed {
        if parsed.iter().any(|(other, other_route)| other != tool && other_route.is_same_as(route)) {
            routes.remove(tool);
        }
    }
    for TracedCall { recorded, request, .. } in calls {
        if let (Some(route), Some(request)) = (routes.get(&recorded.tool), request) {
            recorded.arguments = request.carried_arguments(route, &recorded.arguments);
        }
    }
    routes
}

impl Tool {
    /// `all_calls` are the calls to every tool, with their personal details already replaced.
    pub(super) fn guess(
        name: &str,
        definition: &Definition,
        route: Option<&String>,
        all_calls: &[TracedCall],
        pseudonymizer: &Pseudonymizer,
    ) -> Self {
        let calls: Vec<&TracedCall> = all_calls.iter().filter(|call| call.recorded.tool == name).collect();
        let requests: Vec<&Request> = calls.iter().filter_map(|call| call.request.as_ref()).collect();
        let mut schema = full_schema(&definition.schema, &calls);
        let guess = (!only_reads(name, &requests)).then(|| guess_effect(name, &schema, &calls, all_calls));
        let mut spec = guess.as_ref().map(EffectGuess::spec).unwrap_or_default();
        if let Some(effect) = spec.effect.as_mut().filter(|effect| effect.kind == EffectKind::Change) {
            effect.idempotent = route.and_then(|route| route.split_once(' ')).is_some_and(|(method, url)| {
                let last_segment = url.rsplit('/').next().filter(|segment| !segment.starts_with('{'));
                is_harmless_to_repeat(method, &[name, last_segment.unwrap_or_default()])
            });
        }
        if spec.key.as_ref().is_some_and(|key| ignores_key(key, &calls)) {
            spec.key = None;
        } else if route.is_some() && guess.is_some() {
            let captured = requests.iter().find_map(|request| request.key_header.clone());
            spec.key_header = captured.or_else(|| spec.key.as_ref().map(|_| USUAL_KEY_HEADER.to_owned()));
        }
        if let (Some(_), Some(keywords)) = (route, schema.as_object_mut()) {
            // The schema is the function's, and the request may have more fields or fewer.
            keywords.remove("required");
            keywords.remove("additionalProperties");
        }
        let private = |text: &str| redacted(&pseudonymizer.replace_in_text(text)).trim().to_owned();
        each_leaf(&mut schema, "", &mut |keyword, value| {
            let holds_data = ["description", "default", "examples", "enum", "const"].contains(&keyword);
            if holds_data && let Value::String(text) = value {
                *text = private(text);
            }
        });
        let spec = OwnToolSpec {
            name: name.to_owned(),
            description: private(&definition.description),
            schema: Some(Json(schema)),
            http: route.map(|route| private_route(route, &private)),
            read_only: route.is_some()
                && guess.is_none()
                && requests.iter().any(|request| !request.is_safe()),
            ..spec
        };
        Self { spec, guess }
    }

    /// The argument that names what a write acts on.
    pub(super) fn target_argument(&self) -> Option<&str> {
        self.spec.effect.as_ref()?.target.strip_prefix('{')?.strip_suffix('}')
    }

    /// What `call` acts on. A read has no targets.
    pub(super) fn targets(&self, call: &TracedCall) -> Vec<String> {
        self.guess.as_ref().map(|guess| guess.targets(&call.recorded)).unwrap_or_default()
    }

    /// Whether `later` tries `call` again: it is a write to the same targets, or a read with the same arguments.
    pub(super) fn is_repeat(&self, call: &TracedCall, later: &TracedCall) -> bool {
        later.recorded.tool == call.recorded.tool
            && match self.guess {
                Some(_) => self.targets(call) == self.targets(later),
                None => call.recorded.arguments == later.recorded.arguments,
            }
    }

    /// What tells `call` from another change to the same record, such as the status that it sets. Null if the tool moves
    /// money or sends a message.
    pub(super) fn change_made_by(&self, call: &TracedCall) -> Value {
        let is_change = self.spec.effect.as_ref().is_some_and(|effect| effect.kind == EffectKind::Change);
        let Some(guess) = self.guess.as_ref().filter(|_| is_change) else { return Value::Null };
        let mut arguments = guess.identifying_arguments(&call.recorded);
        if let Some(arguments) = arguments.as_object_mut() {
            arguments.retain(|name, _| {
                !has_word(name, PER_ATTEMPT) && Some(name.as_str()) != self.target_argument()
            });
        }
        arguments
    }

    /// Whether both calls have the same idempotency key.
    pub(super) fn shares_key(&self, first: &TracedCall, second: &TracedCall) -> bool {
        self.spec.key.as_ref().is_some_and(|key| has_same_key(key, first, second))
    }

    /// What the owner should check about a write's effect and key.
    pub(super) fn remarks(&self) -> Vec<String> {
        let Some(guess) = &self.guess else { return Vec::new() };
        let name = &self.spec.name;
        let key = match (&self.spec.key, &self.spec.key_header) {
            (Some(key), Some(header)) => format!(
                "{name} is taken to honour its idempotency key, as the field {key} or the header {header}. If your \
                 server does not, remove `key` and `key_header`."
            ),
            (Some(key), None) => format!(
                "{name} is taken to honour the idempotency key in {key}. If your server does not, remove `key`."
            ),
            (None, Some(header)) => format!(
                "{name} is taken to honour the header {header}. If your server does not, remove `key_header`."
            ),
            (None, None) if self.spec.http.is_some() => format!(
                "The trace shows no idempotency key that works for {name}, so every call is carried out. If your \
                 server honours one, add `key_header: {USUAL_KEY_HEADER}`."
            ),
            (None, None) => format!(
                "The trace shows no idempotency key that works for {name}, so every call is carried out. If your \
                 server honours one, add that argument to the `schema` and name it in `key`."
            ),
        };
        let is_idempotent = self.spec.effect.as_ref().is_some_and(|effect| effect.idempotent);
        let repeat = format!(
            "Because of its method, a second equal call to {name} is taken to change nothing. If it does, remove \
             `idempotent`."
        );
        vec![guess.remark(), if is_idempotent { repeat } else { key }]
    }
}

/// `route` with secrets and personal details replaced in the fixed parts of its path.
fn private_route(route: &str, private: &impl Fn(&str) -> String) -> String {
    const PARTS_BEFORE_PATH: usize = 3;
    let mut parts: Vec<String> = route.split('/').map(str::to_owned).collect();
    for part in parts.iter_mut().skip(PARTS_BEFORE_PATH).filter(|part| !part.starts_with('{')) {
        *part = private(&part.replace("%40", "@")).replace(' ', "%20");
    }
    parts.join("/")
}

/// The `defined` schema, with a property for each argument of `calls` that it lacks.
fn full_schema(defined: &Value, calls: &[&TracedCall]) -> Value {
    let mut schema = within_depth(defined.clone()).as_object().cloned().unwrap_or_default();
    let mut properties = schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    for name in calls.iter().filter_map(|call| call.recorded.arguments.as_object()).flat_map(Map::keys) {
        properties.entry(name).or_insert_with(|| json!({}));
    }
    schema.insert("type".to_owned(), "object".into());
    schema.insert("properties".to_owned(), properties.into());
    schema.into()
}

/// Guesses the effect from those arguments that can serve as a target or an amount in each of the tool's `calls`.
fn guess_effect(name: &str, schema: &Value, calls: &[&TracedCall], all_calls: &[TracedCall]) -> EffectGuess {
    let recorded: Vec<RecordedCall> = all_calls.iter().map(|call| call.recorded.clone()).collect();
    // A call that was refused may well lack an argument.
    let mut valid: Vec<&TracedCall> = calls.iter().copied().filter(|call| call.failure.is_none()).collect();
    if valid.is_empty() {
        valid = calls.to_vec();
    }
    let is_usable = |argument: &String| {
        has_word(argument, &["idempotency"])
            || (valid.iter().all(|call| is_plain(&call.recorded.arguments[argument]))
                && !calls.windows(2).any(|pair| is_renewed_for_retry(argument, pair[0], pair[1])))
    };
    let mut properties = schema["properties"].as_object().cloned().unwrap_or_default();
    properties.retain(|argument, _| is_usable(argument));
    loop {
        let required = schema["required"].as_array().into_iter().flatten().map(as_text);
        let required: Vec<String> = required.filter(|argument| properties.contains_key(argument)).collect();
        let listing = json!({"name": name, "input_schema": {"properties": properties, "required": required}});
        let guess = EffectGuess::of(&listing, &recorded);
        let amount = guess.spec().effect.map(|effect| effect.amount).unwrap_or_default();
        let mut intents = valid.iter().flat_map(|call| guess.intents(&call.recorded));
        let is_unreadable = intents.any(|Intent::Call { amount, .. }| amount.is_none());
        if !is_unreadable || properties.remove(amount.trim_matches(['{', '}'])).is_none() {
            return guess;
        }
    }
}

/// Whether `argument` is a reference that the agent made afresh when it tried a failed `call` again for the same id.
fn is_renewed_for_retry(argument: &str, call: &TracedCall, next: &TracedCall) -> bool {
    let (before, after) = (&call.recorded.arguments, &next.recorded.arguments);
    let mut arguments = before.as_object().into_iter().flatten();
    call.failure.is_some()
        && has_word(argument, PER_ATTEMPT)
        && before[argument] != after[argument]
        && arguments.any(|(name, value)| has_word(name, &["id", "number"]) && *value == after[name])
}

/// Whether `value` is a text, a number or a list of those.
fn is_plain(value: &Value) -> bool {
    match value {
        Value::Array(items) => {
            !items.is_empty() && items.iter().all(|item| !item.is_array() && is_plain(item))
        }
        Value::String(text) => !text.trim().is_empty(),
        other => other.is_number(),
    }
}

fn has_same_key(key: &str, first: &TracedCall, second: &TracedCall) -> bool {
    let given = &first.recorded.arguments[key];
    !given.is_null() && *given == second.recorded.arguments[key]
}

/// Whether two calls with the same key were seen to make two different records.
fn ignores_key(key: &str, calls: &[&TracedCall]) -> bool {
    let id = |call: &TracedCall| call.result().and_then(|result| result.get("id")).cloned();
    calls.iter().any(|first| {
        calls.iter().any(|second| {
            has_same_key(key, first, second) && id(first).zip(id(second)).is_some_and(|(a, b)| a != b)
        })
    })
}
