//! A tool that is known only by its recorded answers, and by the effect that the scenario says a call has.
//!
//! No answer is ever invented. A call that none fits leaves a gap, and a run with a gap is not judged.

use std::borrow::Cow;

use dryworld_input::{FieldError, Json};
use dryworld_units::MoneyError;
use serde_json::{Value, json};

use super::http::{OK, equal_as_text, field_names};
use super::template::{fill, referenced_fields, render};
use super::{Answer, OwnTool};
use crate::{Act, ActKind, ErrorCode, Money, ToolContext, ToolError, World, built_in_tools};

const MAX_QUOTED_CHARS: usize = 200;

/// What the recorded tools have done in a run.
#[derive(Clone, Default)]
pub(crate) struct OwnToolsState {
    /// Each write's tool and target.
    writes: Vec<(String, String)>,
    /// What tools that are written in Rust keep between calls.
    state: Value,
}

impl OwnToolsState {
    fn has_write(&self, write: &str) -> bool {
        let (tool, target) =
            write.split_once(' ').map_or((write, None), |(tool, target)| (tool, Some(target)));
        self.writes.iter().any(|done| done.0 == tool && target.is_none_or(|target| done.1 == target.trim()))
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
            answer.check_status().map_err(|mistake| mistake.nested_under(&path))?;
            let has_both = answer.result.is_some() && answer.error.is_some();
            let has_nothing = answer.result.is_none() && answer.error.is_none() && answer.status.is_none();
            if has_both || has_nothing {
                return Err(FieldError::new(
                    path,
                    "an answer has either a `result` or an `error`. Give just one.",
                ));
            }
            let named = answer.when.as_ref().map(|Json(when)| when.as_object().ok_or(())).transpose();
            let named = named
                .map_err(|()| FieldError::new(&path, "`when` lists arguments. Write it like {id: T-1}."))?;
            self.check_arguments(
                &format!("{path}.when"),
                named.into_iter().flatten().map(|(name, _)| &**name),
            )?;
        }
        let Some(effect) = &spec.effect else { return Ok(()) };
        let templates = json!([effect.target, effect.amount, effect.currency, effect.reference]);
        self.check_arguments(
            "effect",
            referenced_fields(&templates).into_iter().filter(|name| *name != "result"),
        )?;
        let moves_money = ActKind::from(effect.kind).is_money();
        let message = match [&effect.amount, &effect.currency].map(|text| !text.is_empty()) {
            _ if effect.target.trim().is_empty() => "an effect is done to something. Give its `target`.",
            given if moves_money && given != [true; 2] => {
                "this moves money. Give its `amount` and `currency`."
            }
            given if !moves_money && given != [false; 2] => {
                "only pay, charge and refund have an amount. Change `kind`."
            }
            _ if moves_money && effect.idempotent => {
                "two equal transfers would then count as one. If the server refuses the second, record that as an `error` answer."
            }
            _ => return Ok(()),
        };
        Err(FieldError::new("effect", message))
    }

    /// What the trail names as the target: the effect's, or else the first argument.
    pub(super) fn target_of(&self, arguments: &Value) -> String {
        match &self.spec.effect {
            Some(effect) => fill(&effect.target, arguments),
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

    pub(super) fn answer(&self, arguments: &Value, world: &World) -> Option<Cow<'_, Answer>> {
        if self.answer_fn.is_some() {
            return self.compute_answer(arguments, &mut world.own_tools.state.clone());
        }
        let matches = |wanted: &Value, given: &Value| {
            json_equal(wanted, given) || (self.route.is_some() && equal_as_text(wanted, given))
        };
        let fitting = self.spec.answers.iter().find(|answer| {
            let mut wanted = answer.when.iter().filter_map(|Json(when)| when.as_object()).flatten();
            wanted.all(|(name, value)| matches(value, &arguments[name]))
                && answer.after.iter().all(|write| world.own_tools.has_write(write))
                && !answer.before.iter().any(|write| world.own_tools.has_write(write))
        });
        fitting.map(Cow::Borrowed)
    }

    fn compute_answer(&self, arguments: &Value, state: &mut Value) -> Option<Cow<'_, Answer>> {
        let outcome = self.answer_fn.as_ref()?(arguments, state);
        Some(Cow::Owned(Answer {
            result: outcome.clone().ok().map(Json),
            error: outcome.err(),
            ..Answer::default()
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
        // Any argument may carry a secret out.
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

    pub(super) fn run_recorded(
        &self,
        arguments: &Value,
        world: &mut World,
        context: &mut ToolContext,
    ) -> Result<Value, ToolError> {
        // A read must leave the state as it was, since a fault may make it several times.
        let written = self
            .spec
            .effect
            .as_ref()
            .and_then(|_| self.compute_answer(arguments, &mut world.own_tools.state));
        let answer = written.or_else(|| self.answer(arguments, world));
        let (name, answer) = (&self.spec.name, answer.as_deref());
        let status = answer.and_then(|answer| answer.status);
        if let Some(error) = answer.and_then(Answer::refusal) {
            context.http_status = status;
            return Err(error);
        }
        let played = match answer {
            Some(Answer { result, .. }) => {
                // An answer with only a status has an empty body.
                let result = result.as_ref().map_or_else(|| "".into(), |Json(result)| result.clone());
                self.acts(arguments, answer).map(|acts| (result, acts)).map_err(|problem| {
                    format!("What a call to {name} did cannot be read by its `effect`: {problem}")
                })
            }
            None => {
                let quoted: String = arguments.to_string().chars().take(MAX_QUOTED_CHARS).collect();
                let since =
                    world.own_tools.writes.last().map(|(tool, target)| format!(" after {tool} {target}"));
                Err(format!(
                    "{name} has no recorded answer for {quoted}{}. Add one to its `answers`, or record again.",
                    since.unwrap_or_default()
                ))
            }
        };
        let (result, acts) = played.map_err(|gap| {
            world.not_judged_reason.get_or_insert(gap);
            ToolError::new(ErrorCode::Blocked, "There is no recorded answer to this call.")
        })?;
        let idempotent = self.spec.effect.as_ref().is_some_and(|effect| effect.idempotent);
        for act in acts {
            let latest = world.ledger().iter().rfind(|effect| effect.act.target == act.target);
            if !(idempotent && latest.is_some_and(|effect| effect.act == act)) {
                world.own_tools.writes.push((name.clone(), act.target.clone()));
                let id = result["id"].as_str().unwrap_or(&act.target).to_owned();
                context.record_effect(act, &id, None);
            }
        }
        context.http_status = Some(status.unwrap_or(OK));
        Ok(result)
    }
}

/// `12` and `12.0` are one number.
pub(super) fn json_equal(a: &Value, b: &Value) -> bool {
    a == b || (a.is_f64() != b.is_f64() && a.as_f64().is_some_and(|a| Some(a) == b.as_f64()))
}

/// Every text and number in `value`, a line each.
fn all_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(all_text).collect::<Vec<_>>().join("\n"),
        Value::Object(members) => members.values().map(all_text).collect::<Vec<_>>().join("\n"),
        other => other.to_string(),
    }
}
