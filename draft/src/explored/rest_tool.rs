//! Drafts an own tool for each route of a REST API that the agent called.
//!
//! No value that the agent sent is written down here: a tool has only its route, the names of arguments, and an answer to
//! fill in.

use std::sync::LazyLock;

use dryworld_harness::{RecordedCall, UnknownRequest};
use dryworld_world::{ActKind, EffectKind, OwnToolSpec};
use regex::Regex;
use serde_json::{Map, Value, json};

use super::DraftState;
use super::insert::Addition;
use super::route::{GuessedRoute, MISSING_VALUES};
use crate::effect_guess::{EffectGuess, FREE_TEXT, Intent, PER_ATTEMPT};
use crate::identifier::has_word;
use crate::leaves::as_text;
use crate::pseudonymizer::is_secret_field;
use crate::verbs::{is_harmless_to_repeat, is_named_as_write};

const TELEMETRY_PATHS: [&str; 3] = ["/v1/traces", "/v1/metrics", "/v1/logs"];

/// What may differ from run to run, or be private: a long token such as a UUID, a date, or a long number.
static UNSTABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[^@]{16,}$|\d{4}-\d\d-\d\d|\d{9}|^[0-9a-f]{8,}$").expect("the pattern is valid")
});

/// What to do about `request`, if it is not meant for a REST API and so gets no tool.
pub(super) fn advice_instead_of_tool(request: &UnknownRequest) -> Option<String> {
    let UnknownRequest { url, fields, .. } = request;
    let origin = url.origin().ascii_serialization();
    let has_prompt =
        ["messages", "input", "prompt", "contents"].iter().any(|name| fields.contains_key(*name));
    if has_prompt && (fields.contains_key("model") || url.path().contains("/model")) {
        let base = if url.path().contains("/v1/") { url.as_str().split("/v1/").next() } else { None };
        return Some(format!(
            "The agent called a model at {origin}, which dryworld does not know. If that server speaks OpenAI's, \
             Anthropic's or Gemini's API, add --upstream {}/v1. If it needs a key, add --pass-env with the name of the \
             key's variable.",
            base.unwrap_or(&origin)
        ));
    }
    if fields.contains_key("jsonrpc") {
        return Some(format!(
            "The agent called an MCP server at {origin}. Draft its tools with `dryworld record`, or use a test server as \
             the --backend."
        ));
    }
    let host = url.host_str().unwrap_or_default();
    let is_telemetry = TELEMETRY_PATHS.iter().any(|path| url.path().ends_with(path)) && fields.is_empty();
    (is_telemetry && request.method == "POST").then(|| {
        format!("The agent seems to send telemetry to {origin}. If it does, add --ignore-host {host}.")
    })
}

/// One tool for each route among `requests`.
pub(super) fn missing_tools(requests: &[UnknownRequest], state: &DraftState<'_>) -> Vec<Addition> {
    let mut routes: Vec<SeenRoute<'_>> = Vec::new();
    let mut follows_empty_answer = state.has_new_empty_answer;
    for request in requests.iter().filter(|request| advice_instead_of_tool(request).is_none()) {
        let route = GuessedRoute::of(request, |text| state.is_secret(text));
        let mut arguments = request.fields.clone();
        arguments.retain(|name, _| has_word(name, &["idempotency"]) || !is_secret_field(name));
        arguments.extend(route.parameters.iter().map(|it| (it.name.clone(), it.value.clone().into())));
        let seen = SeenRoute { route, request, calls: vec![arguments] };
        // What a write does cannot be guessed while it lacks the values that an earlier answer should have had.
        if seen.writes() && follows_empty_answer && seen.calls[0].values().any(is_missing) {
            continue;
        }
        follows_empty_answer |= !seen.writes();
        match routes.iter_mut().find(|earlier| earlier.route.http == seen.route.http) {
            Some(earlier) => earlier.calls.extend(seen.calls),
            None => routes.push(seen),
        }
    }
    let mut names: Vec<String> = state.items("own_tools").iter().map(|tool| as_text(&tool["name"])).collect();
    let mut tools = Vec::new();
    for seen in routes {
        let mut name = seen.route.name.clone();
        let mut number = 1;
        while names.contains(&name) {
            number += 1;
            name = format!("{}_{number}", seen.route.name);
        }
        tools.push(seen.tool(&name, state));
        names.push(name);
    }
    tools
}

fn is_missing(value: &Value) -> bool {
    MISSING_VALUES.contains(&as_text(value).as_str())
}

/// A route, with the requests that were made to it.
struct SeenRoute<'a> {
    route: GuessedRoute,
    /// The first of them.
    request: &'a UnknownRequest,
    /// The arguments of each.
    calls: Vec<Map<String, Value>>,
}

impl SeenRoute<'_> {
    fn has_safe_method(&self) -> bool {
        ["GET", "HEAD", "OPTIONS"].contains(&self.request.method.as_str())
    }

    fn is_login(&self) -> bool {
        self.request.fields.contains_key("grant_type")
    }

    fn writes(&self) -> bool {
        let words = &self.route.last_words;
        if self.has_safe_method() {
            return is_named_as_write(&words.join(" "));
        }
        !(self.request.method == "POST" && (self.is_login() || words == &["search"]))
    }

    fn tool(&self, name: &str, state: &DraftState<'_>) -> Addition {
        let mut guesses = Vec::new();
        let mut spec = OwnToolSpec::default();
        let mut result = json!({});
        if self.writes() {
            spec = self.write_spec(name, state, &mut guesses);
            result = json!({"id": "example-id", "ok": true});
        } else if !self.has_safe_method() {
            spec.read_only = true;
            guesses.push(format!(
                "{name} is a POST, but is taken only to read. If it changes anything, replace `read_only` with an `effect`."
            ));
            if self.is_login() {
                result = json!({"access_token": "example", "token_type": "Bearer", "expires_in": 3600});
            }
        }
        let mut item =
            json!(OwnToolSpec { name: name.to_owned(), http: Some(self.route.http.clone()), ..spec });
        item["answers"] = json!([{"result": result}]);
        Addition { list: "own_tools", item, guesses }
    }

    /// The keys that say what a call does. Each guess among them is added to `guesses`.
    fn write_spec(&self, name: &str, state: &DraftState<'_>, guesses: &mut Vec<String>) -> OwnToolSpec {
        let mut spec = self.guess_effect(name, state).spec();
        let mut effect = spec.effect.take().expect("a guess has an effect");
        // A number that is no id, such as a priority, may differ in the next run.
        let argument = effect.target.trim_matches(['{', '}']);
        if self.calls[0].get(argument).is_some_and(Value::is_number)
            && !has_word(argument, &["id", "number", "order"])
        {
            name.clone_into(&mut effect.target);
        }
        if !ActKind::from(effect.kind).is_money() {
            effect.idempotent =
                is_harmless_to_repeat(&self.request.method, &[&self.route.last_words.join(" ")]);
            // Two different changes to one record, such as to its status, are not a repeat.
            if let Some(argument) = self.differing_argument(&effect.target, spec.key.as_deref(), state) {
                effect.target += &format!(" {{{argument}}}");
                guesses.push(format!(
                    "Calls to {name} that differ in `{argument}` are taken for different changes. If one was a repeat, remove that from `target`."
                ));
            }
        }
        let units = if spec.minor_units { "minor units" } else { "whole units, not cents" };
        guesses.push(match effect.kind {
            EffectKind::Change if effect.idempotent => {
                format!("{name} is taken for a change that is harmless to repeat. If it is not, delete `idempotent`.")
            }
            EffectKind::Change => format!(
                "{name} is taken for a change that must happen only once. If a repeat is harmless, add `idempotent: true` to its `effect`."
            ),
            EffectKind::Message => format!("{name} is taken to send a message, which must go only once."),
            _ => format!("{name} is taken to move {} {}, in {units}.", effect.amount, effect.currency),
        });
        if effect.kind == EffectKind::Change && self.request.method == "POST" {
            guesses.push(format!("If {name} only reads, replace its `effect` with `read_only: true`."));
        }
        if self.has_safe_method() {
            guesses.push(format!(
                "{name} is a GET, but is named like a write. If it only reads, delete its `effect`."
            ));
        }
        spec.key_header = self.request.key_header.clone();
        if let Some(key) = spec.key_header.as_ref().or(spec.key.as_ref()) {
            guesses.push(format!(
                "The agent sends `{key}`, and your server is taken to honour that key. If it does not, delete it from {name}."
            ));
        } else if ActKind::from(effect.kind).is_money() {
            guesses.push(format!(
                "If your server takes an idempotency key, add `key_header: Idempotency-Key` to {name}."
            ));
        }
        OwnToolSpec { effect: Some(effect), ..spec }
    }

    /// Guesses from the arguments that will be the same in every run, so that an intent can name the target.
    fn guess_effect(&self, name: &str, state: &DraftState<'_>) -> EffectGuess {
        let mut arguments = self.calls[0].clone();
        arguments.retain(|argument, value| {
            let looks_like_id = as_text(value).contains(|c: char| c.is_ascii_digit() || "@#".contains(c));
            let has_role = looks_like_id || has_word(argument, &["currency", "channel"]);
            has_word(argument, &["idempotency"]) || (has_role && is_stable(argument, value, state))
        });
        let in_path = self.route.parameters.iter().rev().map(|parameter| &parameter.name);
        let preferred: Vec<&String> = in_path.filter(|name| arguments.contains_key(*name)).collect();
        let schema = json!({"required": preferred, "properties": arguments});
        let outcome = Some(Ok(state.items("own_tools").into()));
        let call = RecordedCall { tool: name.to_owned(), arguments: arguments.into(), outcome };
        let guess = |name: &str| {
            EffectGuess::of(&json!({"name": name, "input_schema": schema}), std::slice::from_ref(&call))
        };
        let first = guess(name);
        let moves_money = first.spec().effect.is_some_and(|effect| ActKind::from(effect.kind).is_money());
        let lacks_amount = first.intents(&call).iter().any(|Intent::Call { amount, .. }| amount.is_none());
        // An amount that is not money would leave every run not judged. A repeat is still caught as a plain change.
        if moves_money && lacks_amount { guess("change") } else { first }
    }

    /// An argument that tells two calls with the same `target` apart.
    fn differing_argument(&self, target: &str, key: Option<&str>, state: &DraftState<'_>) -> Option<&String> {
        let (first, target) = (&self.calls[0], target.trim_matches(['{', '}']));
        let second =
            self.calls.iter().find(|call| *call != first && call.get(target) == first.get(target))?;
        let differs = |(name, value): &(&String, &Value)| {
            let other = second.get(*name).filter(|other| other != value);
            Some(name.as_str()) != key
                && !has_word(name, PER_ATTEMPT)
                && is_stable(name, value, state)
                && other.is_some_and(|other| is_stable(name, other, state))
        };
        first.iter().find(differs).map(|(name, _)| name)
    }
}

/// Whether an argument is one word or number that is no secret, and is likely to be the same in the next run.
fn is_stable(name: &str, value: &Value, state: &DraftState<'_>) -> bool {
    let text = as_text(value);
    let is_word =
        (value.is_string() || value.is_number()) && !text.is_empty() && !text.contains(char::is_whitespace);
    let has_plain_name = name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    is_word
        && has_plain_name
        && !has_word(name, FREE_TEXT)
        && !state.is_secret(&text)
        && (state.given_text.contains(&text) || !UNSTABLE.is_match(&text))
}
