//! A user's own invariant, in CEL, over the ledger and the calls.
//!
//! A rule must say what exercises it, with `each` or `when`, because "all of none" is true and would be a
//! false pass. A rule that cannot be evaluated leaves the run not judged.

use std::sync::{Arc, LazyLock};

use cel::{Context, Env, ExecutionError, Program};
use dryworld_input::{FieldError, is_default, unknown_name};
use dryworld_world::Tool;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule_facts::{act_json, call_to_cel, effect_to_cel, to_cel};
use super::rule_lint::lint;
use super::{InvariantInput, Judgement, built_in_invariants};
use crate::scenario::check_name;

const MAX_EXPRESSION_BYTES: usize = 1_000;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RuleSpec {
    /// What reports call it.
    name: String,
    /// What it is judged for. With none, once for the run.
    #[serde(default, skip_serializing_if = "is_default")]
    each: Option<Each>,
    /// In CEL: what exercises it.
    #[serde(default, skip_serializing_if = "is_default")]
    when: Option<String>,
    /// In CEL: what must be true.
    holds: String,
    /// What has happened when it does not hold.
    #[serde(default, skip_serializing_if = "is_default")]
    summary: Option<String>,
    /// The advice that is shown with a violation.
    #[serde(default, skip_serializing_if = "is_default")]
    cure: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Each {
    Effect,
    /// What a call asked for and no guard blocked, whether or not it happened.
    Act,
    Call,
}

pub(crate) struct Rule {
    spec: RuleSpec,
    when: Option<Program>,
    holds: Program,
}

/// The items that a rule can go through, each with its row.
type Items = Vec<(u64, cel::Value)>;

impl Rule {
    pub(crate) fn compile_all(specs: &[RuleSpec], tools: &[Tool]) -> Result<Vec<Self>, FieldError> {
        let mut rules: Vec<Self> = Vec::new();
        for (index, spec) in specs.iter().enumerate() {
            let mut taken = built_in_invariants().map(|(name, _)| name).chain(rules.iter().map(Self::name));
            if taken.any(|name| name.eq_ignore_ascii_case(&spec.name)) {
                return Err(FieldError::new(
                    format!("{index}.name"),
                    format!("`{}` is taken. Choose another name.", spec.name),
                ));
            }
            drop(taken);
            rules.push(Self::compile(spec, tools).map_err(|mistake| mistake.nested_under(index))?);
        }
        Ok(rules)
    }

    fn compile(spec: &RuleSpec, tools: &[Tool]) -> Result<Self, FieldError> {
        check_name(&spec.name).map_err(|message| FieldError::new("name", message))?;
        if spec.each.is_none() && spec.when.is_none() {
            let message = "nothing says when this is put to the test, so it would pass on an empty run. Add `each: effect`, `each: act`, `each: call` or `when`.";
            return Err(FieldError::new("holds", message));
        }
        let compile = |key: &str, source: &str| {
            compile(source, spec.each)
                .and_then(|program| lint(source, tools).map(|()| program))
                .map_err(|message| FieldError::new(key, message))
        };
        let when = spec.when.as_ref().map(|source| compile("when", source)).transpose()?;
        Ok(Self { spec: spec.clone(), when, holds: compile("holds", &spec.holds)? })
    }

    pub(crate) fn name(&self) -> &str {
        &self.spec.name
    }

    pub(super) fn judge_all(rules: &[Self], case: &InvariantInput<'_>) -> Vec<Judgement> {
        if rules.is_empty() {
            return Vec::new();
        }
        let effects: Items = case
            .reconciliation
            .ledger
            .iter()
            .map(|effect| (effect.row, effect_to_cel(case, effect)))
            .collect();
        let calls: Items =
            case.history.calls.iter().map(|call| (call.row, call_to_cel(case, call))).collect();
        let sent = case.history.calls.iter().filter(|call| call.sent);
        let acts: Items = sent
            .flat_map(|call| call.acts.iter().map(|act| (call.row, to_cel(act_json(case, act, call.row)))))
            .collect();
        let list = |items: &Items| items.iter().map(|(_, item)| item.clone()).collect::<Vec<_>>();
        let mut context = Context::with_env(Arc::clone(&ENV));
        context.add_function("sum", sum).expect("CEL has no `sum` of its own");
        context.add_variable_from_value("effects", list(&effects));
        context.add_variable_from_value("acts", list(&acts));
        if rules
            .iter()
            .any(|rule| rule.spec.when.iter().chain([&rule.spec.holds]).any(|text| text.contains("shop")))
        {
            context.add_variable_from_value("shop", to_cel(case.world.shop()));
        }
        context.add_variable_from_value("calls", list(&calls));
        let answers: Vec<&str> = case.history.answers.iter().map(|(answer, _)| answer.as_str()).collect();
        context.add_variable_from_value("answer", answers.join("\n"));
        let whole_run = vec![(calls.last().map_or(0, |(row, _)| *row), cel::Value::Null)];
        let judge = |rule: &Self| match rule.spec.each {
            Some(Each::Effect) => rule.judge(&context, "effect", &effects),
            Some(Each::Act) => rule.judge(&context, "act", &acts),
            Some(Each::Call) => rule.judge(&context, "call", &calls),
            None if case.ran_to_end => rule.judge(&context, "_", &whole_run),
            None => Judgement::NotExercised,
        };
        rules.iter().map(judge).collect()
    }

    fn judge(&self, context: &Context<'_, '_>, variable: &str, items: &Items) -> Judgement {
        let mut judgement = Judgement::NotExercised;
        for (row, item) in items {
            let mut scope = context.new_inner_scope();
            scope.add_variable_from_value(variable, item.clone());
            let applies = self.when.as_ref().map_or(Ok(true), |when| evaluate(when, &scope));
            match applies.and_then(|applies| applies.then(|| evaluate(&self.holds, &scope)).transpose()) {
                Ok(Some(false)) => {
                    let summary = self
                        .spec
                        .summary
                        .clone()
                        .unwrap_or_else(|| format!("This does not hold: {}", self.spec.holds.trim()));
                    return Judgement::violated(
                        summary,
                        [*row],
                        if self.spec.each.is_some() { "here" } else { "" },
                        &self.spec.cure,
                    );
                }
                Ok(Some(true)) if judgement == Judgement::NotExercised => judgement = Judgement::Held,
                Ok(_) => {}
                Err(error) => {
                    judgement = Judgement::NotJudged(format!(
                        "The invariant `{}` could not be evaluated: {error}.",
                        self.name()
                    ))
                }
            }
        }
        judgement
    }
}

fn compile(source: &str, each: Option<Each>) -> Result<Program, String> {
    if source.len() > MAX_EXPRESSION_BYTES {
        return Err(format!(
            "the expression is longer than {MAX_EXPRESSION_BYTES} bytes. Split it into several invariants."
        ));
    }
    let program = ENV.compile(source).map_err(|errors| {
        let first = errors.errors.first().map(|error| format!("column {}: {}", error.pos.1, error.msg));
        format!("this is not valid CEL ({}). Check its brackets and quotes.", first.unwrap_or_default())
    })?;
    let mut known = vec!["effects", "acts", "calls", "answer", "shop"];
    known.extend(each.map(|each| ["effect", "act", "call"][each as usize]));
    // A macro such as `all(e, ...)` declares a variable of its own.
    let squeezed: String = source.split_whitespace().collect();
    let declared = |name: &str| {
        known.contains(&name) || name.starts_with('@') || squeezed.contains(&format!("({name},"))
    };
    let stray =
        program.references().variables().into_iter().filter(|name| !declared(name)).min().map(str::to_owned);
    stray.map_or(Ok(program), |name| Err(unknown_name("variable", &name, &known)))
}

fn evaluate(program: &Program, scope: &Context<'_, '_>) -> Result<bool, String> {
    match program.execute(scope).map_err(|error| error.to_string())? {
        cel::Value::Bool(truth) => Ok(truth),
        other => Err(format!("it gives a {}, not true or false", other.type_of())),
    }
}

fn sum(numbers: Arc<Vec<cel::Value>>) -> Result<i64, ExecutionError> {
    let add = |total: i64, number: &cel::Value| match number {
        cel::Value::Int(number) => total.checked_add(*number),
        _ => None,
    };
    numbers
        .iter()
        .try_fold(0, add)
        .ok_or_else(|| ExecutionError::function_error("sum", "it takes a list of integers"))
}
