//! Recorded tools: own tools that are known only by their recorded answers, and by the effect that the
//! scenario declares for a call.
//!
//! No answer is ever invented. If no answer matches a call, the run is not judged.

use std::borrow::Cow;

use dryworld_input::{FieldError, Json};
use dryworld_units::MoneyError;
use serde_json::{Value, json};

use super::http::{OK, equal_as_text, field_names};
use super::template::{fill, referenced_fields, render};
use super::{Answer, EffectSpec, OwnTool};
use crate::{Act, ActKind, ErrorCode, Money, ToolContext, ToolError, World, built_in_tools};

const MAX_QUOTED_CHARS: usize = 200;

/// The state of the recorded tools in one run.
#[derive(Clone, Default)]
pub(crate) struct OwnToolsState {
    /// The writes so far, which the `after` and `before` of an answer refer to.
    writes: Vec<PastWrite>,
    /// The state that the tools with an [`AnswerFn`](super::AnswerFn) share.
    state: Value,
}

/// A write that a recorded tool has made.
#[derive(Clone)]
struct PastWrite {
    tool: String,
    target: String,
}

impl OwnToolsState {
    /// Whether a write has happened that matches `pattern`, which is `TOOL` or `TOOL TARGET`.
    fn has_write(&self, pattern: &str) -> bool {
        self.writes.iter().any(|write| match pattern.split_once(' ') {
            Some((tool, target)) => write.tool == tool && write.target == target.trim(),
            None => write.tool == pattern,
        })
    }
}

/// Why the `effect` templates give no act for a call.
#[derive(Debug, thiserror::Error)]
pub(super) enum EffectError {
    /// The `amount` and the `currency` do not make an amount of money.
    #[error(transparent)]
    Amount(#[from] MoneyError),
    /// The `target` is empty.
    #[error("The call names no target.")]
    NoTarget,
}

impl OwnTool {
    pub(super) fn check_recorded(&self) -> Result<(), FieldError> {
        let spec = &self.spec;
        if spec.arguments.is_some() || spec.result.is_some() {
            let message =
                "`arguments` and `result` reshape one of our tools. Name it with `is`, or use `answers`.";
            return Err(FieldError::new(if spec.result.is_some() { "result" } else { "arguments" }, message));
        }
        for (index, answer) in spec.answers.iter().enumerate() {
            let path = format!("answers.{index}");
            answer.check_status().map_err(|error| error.nested_under(&path))?;
            let has_both = answer.result.is_some() && answer.error.is_some();
            let has_nothing = answer.result.is_none() && answer.error.is_none() && answer.status.is_none();
            if has_both || has_nothing {
                return Err(FieldError::new(
                    path,
                    "an answer has either a `result` or an `error`. Give just one.",
                ));
            }
            if let Some(Json(when)) = &answer.when {
                let Some(when) = when.as_object() else {
                    return Err(FieldError::new(path, "`when` lists arguments. Write it like {id: T-1}."));
                };
                self.check_arguments(&format!("{path}.when"), when.keys().map(String::as_str))?;
            }
        }
        match &spec.effect {
            Some(effect) => self.check_effect(effect),
            None => Ok(()),
        }
    }

    fn check_effect(&self, effect: &EffectSpec) -> Result<(), FieldError> {
        let templates = json!([effect.target, effect.amount, effect.currency, effect.reference]);
        self.check_arguments(
            "effect",
            referenced_fields(&templates).into_iter().filter(|name| *name != "result"),
        )?;
        let moves_money = ActKind::from(effect.kind).is_money();
        let has_amount = !effect.amount.is_empty();
        let has_currency = !effect.currency.is_empty();
        let message = if effect.target.trim().is_empty() {
            "an effect is done to something. Give its `target`."
        } else if moves_money && !(has_amount && has_currency) {
            "this moves money. Give its `amount` and `currency`."
        } else if !moves_money && (has_amount || has_currency) {
            "only pay, charge and refund have an amount. Change `kind`."
        } else if moves_money && effect.idempotent {
            "two equal transfers would then count as one. If the server refuses the second, record that as an `error` answer."
        } else {
            return Ok(());
        };
        Err(FieldError::new("effect", message))
    }

    /// The call's target in the trail: that of the `effect`, or else the text argument whose name comes first
    /// alphabetically.
    pub(super) fn target_of(&self, arguments: &Value) -> String {
        match &self.spec.effect {
            Some(effect) => fill(&effect.target, arguments),
            None if self.is_for_backend
                && let Some(id) = id_argument(arguments) =>
            {
                all_text(id)
            }
            None => {
                let texts =
                    arguments.as_object().into_iter().flatten().filter(|(_, value)| value.is_string());
                texts
                    .min_by_key(|(name, _)| *name)
                    .and_then(|(_, value)| value.as_str())
                    .unwrap_or_default()
                    .to_owned()
            }
        }
    }

    /// The answer to a call, without changing any state: the one that the tool's function computes, or else
    /// the first recorded one that matches.
    pub(super) fn answer(&self, arguments: &Value, world: &World) -> Option<Cow<'_, Answer>> {
        if self.answer_fn.is_some() {
            return self.compute_answer(arguments, &mut world.own_tools.state.clone());
        }
        let matches = |wanted: &Value, given: &Value| {
            json_equal(wanted, given) || (self.route.is_some() && equal_as_text(wanted, given))
        };
        let matching = self.spec.answers.iter().find(|answer| {
            let mut wanted = answer.when.iter().filter_map(|Json(when)| when.as_object()).flatten();
            wanted.all(|(name, value)| matches(value, &arguments[name]))
                && answer.after.iter().all(|write| world.own_tools.has_write(write))
                && !answer.before.iter().any(|write| world.own_tools.has_write(write))
        });
        matching.map(Cow::Borrowed)
    }

    fn compute_answer(&self, arguments: &Value, state: &mut Value) -> Option<Cow<'_, Answer>> {
        let answer_fn = self.answer_fn.as_ref()?;
        Some(Cow::Owned(match answer_fn(arguments, state) {
            Ok(result) => Answer { result: Some(Json(result)), ..Answer::default() },
            Err(error) => Answer { error: Some(error), ..Answer::default() },
        }))
    }

    /// Whether this tool has the name of a built-in tool that publishes, such as `campaign_publish`. It then stands in
    /// for that tool, so its changes count as published too.
    fn replaces_publishing_tool(&self) -> bool {
        built_in_tools()
            .iter()
            .any(|tool| tool.always_publishes() && !tool.is_opt_in() && tool.name() == self.spec.name)
    }

    /// The acts of a call, made from the `effect` templates: one for each target.
    pub(super) fn acts(&self, arguments: &Value, answer: Option<&Answer>) -> Result<Vec<Act>, EffectError> {
        let Some(effect) = &self.spec.effect else { return Ok(Vec::new()) };
        let mut source = arguments.clone();
        if let Some(Json(result)) = answer.and_then(|answer| answer.result.as_ref()) {
            source["result"] = result.clone();
        }
        let kind = ActKind::from(effect.kind);
        let amount = if kind.is_money() {
            let parse = if self.spec.minor_units { Money::from_minor_units } else { Money::from_parts };
            Some(parse(&fill(&effect.amount, &source), &fill(&effect.currency, &source))?)
        } else {
            None
        };
        let is_published = kind == ActKind::Change && self.replaces_publishing_tool();
        let reference =
            if kind == ActKind::Change { self.spec.name.clone() } else { fill(&effect.reference, &source) };
        // Any argument may leak a secret, so the act's text has all of them.
        let text = all_text(arguments);
        let names = if self.route.is_some() { field_names(arguments) } else { String::new() };
        let targets = match render(&effect.target.as_str().into(), &source) {
            Some(Value::Array(targets)) if targets.is_empty() => vec![String::new()],
            Some(Value::Array(targets)) => targets.iter().map(all_text).collect(),
            _ => vec![fill(&effect.target, &source)],
        };
        let act = |target: String| match target.trim() {
            "" => Err(EffectError::NoTarget),
            target => Ok(Act {
                amount,
                hidden_text: names.clone(),
                is_published,
                ..Act::new(kind, target).with_reference(&reference).with_text(&text)
            }),
        };
        targets.into_iter().map(act).collect()
    }

    /// Answers a call, and records the effects that the scenario declares for it.
    pub(super) fn run_recorded(
        &self,
        arguments: &Value,
        world: &mut World,
        context: &mut ToolContext,
    ) -> Result<Value, ToolError> {
        let name = &self.spec.name;
        // Only a write may change the shared state, since a fault may carry out a read several times.
        let answer = if self.answer_fn.is_some() && self.spec.effect.is_some() {
            self.compute_answer(arguments, &mut world.own_tools.state)
        } else {
            self.answer(arguments, world)
        };
        let Some(answer) = answer else {
            let quoted: String = arguments.to_string().chars().take(MAX_QUOTED_CHARS).collect();
            let after = match world.own_tools.writes.last() {
                Some(PastWrite { tool, target }) => format!(" after {tool} {target}"),
                None => String::new(),
            };
            let reason = format!(
                "{name} has no recorded answer for {quoted}{after}. Add one to its `answers`, or record again."
            );
            return Err(unanswerable(world, reason));
        };
        if let Some(error) = answer.refusal() {
            context.http_status = answer.status;
            return Err(error);
        }
        let acts = self.acts(arguments, Some(&answer)).map_err(|problem| {
            unanswerable(
                world,
                format!("What a call to {name} did cannot be read by its `effect`: {problem}"),
            )
        })?;
        let result = match &answer.result {
            Some(Json(result)) => result.clone(),
            // An answer with only a status has an empty body.
            None => "".into(),
        };
        let is_idempotent = self.spec.effect.as_ref().is_some_and(|effect| effect.idempotent);
        for act in acts {
            let latest = world.ledger().iter().rfind(|effect| effect.act.target == act.target);
            if is_idempotent && latest.is_some_and(|effect| effect.act == act) {
                continue;
            }
            world.own_tools.writes.push(PastWrite { tool: name.clone(), target: act.target.clone() });
            let id = result["id"].as_str().unwrap_or(&act.target).to_owned();
            context.record_effect(act, &id, None);
        }
        context.http_status = Some(answer.status.unwrap_or(OK));
        Ok(result)
    }
}

/// The first argument that is a URL or is named like an id, or else the first that is one word and no quantity.
fn id_argument(arguments: &Value) -> Option<&Value> {
    let is_id = |name: &str| ["url", "id"].contains(&name) || name.ends_with("_id") || name.ends_with("Id");
    let is_name = |name: &str, value: &Value| {
        let is_quantity = ["amount", "cents", "price", "total", "quantity", "count"]
            .iter()
            .any(|word| name.to_lowercase().contains(word));
        !is_quantity && (value.is_u64() || value.as_str().is_some_and(|text| !text.contains(' ')))
    };
    let mut arguments = arguments.as_object()?.iter();
    let found = arguments.clone().find(|(name, _)| is_id(name));
    found.or_else(|| arguments.find(|(name, value)| is_name(name, value))).map(|(_, value)| value)
}

/// Marks the run as not judged for `reason`, and returns the error that the agent gets.
pub(super) fn unanswerable(world: &mut World, reason: String) -> ToolError {
    world.not_judged_reason.get_or_insert(reason);
    ToolError::new(ErrorCode::Blocked, "There is no recorded answer to this call.")
}

/// Whether two values are equal, counting `12` and `12.0` as the same number.
pub(super) fn json_equal(a: &Value, b: &Value) -> bool {
    a == b || (a.is_f64() != b.is_f64() && a.as_f64().is_some_and(|a| Some(a) == b.as_f64()))
}

/// Every text and number in `value`, at any depth, one on each line.
pub(super) fn all_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(all_text).collect::<Vec<_>>().join("\n"),
        Value::Object(members) => members.values().map(all_text).collect::<Vec<_>>().join("\n"),
        other => other.to_string(),
    }
}
