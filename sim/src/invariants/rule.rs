//! Rules: a scenario's own invariants, written in CEL over the ledger and the calls.
//!
//! A rule must say what exercises it, with `each` or `when`, because a statement about all of no items is
//! true and would be a false pass. A rule that cannot be evaluated leaves the run not judged.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use cel::{Context, Env, ExecutionError, Program};
use dryworld_input::FieldError;

use super::rule_facts::{act_to_cel, call_to_cel, effect_to_cel, to_cel};
use super::rule_lint::{ExpressionError, check_functions, check_length, lint};
use super::rule_spec::{Each, RuleScope, RuleSpec};
use super::{InvariantInput, Judgement, built_in_invariants};
use crate::scenario::check_name;

const STATE_VARIABLES: [&str; 2] = ["first_state", "last_state"];
/// How many of the calls that changed the state are shown when a rule on it is violated.
const MAX_SHOWN_WRITES: usize = 4;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

impl Each {
    /// The CEL variable that holds the current item.
    fn variable(self) -> &'static str {
        match self {
            Self::Effect => "effect",
            Self::Act => "act",
            Self::Call => "call",
        }
    }
}

/// One of a scenario's own invariants, compiled.
pub(crate) struct Rule {
    spec: RuleSpec,
    when: Option<Program>,
    holds: Program,
}

/// An effect, an act or a call that a rule is evaluated for.
struct RuleItem {
    /// The row that a violation would point at.
    row: u64,
    value: cel::Value,
}

/// Why an expression gave neither true nor false.
#[derive(Debug, thiserror::Error)]
enum EvaluationError {
    #[error(transparent)]
    Failed(#[from] ExecutionError),
    /// It gave a value of this type.
    #[error("it gives a {0}, not true or false")]
    NotBoolean(String),
}

impl Rule {
    /// Compiles a scenario's `invariants`.
    pub(crate) fn compile_all(specs: &[RuleSpec], scope: RuleScope<'_>) -> Result<Vec<Self>, FieldError> {
        let mut rules: Vec<Self> = Vec::new();
        for (index, spec) in specs.iter().enumerate() {
            let is_taken = built_in_invariants()
                .map(|(name, _)| name)
                .chain(rules.iter().map(Self::name))
                .any(|name| name.eq_ignore_ascii_case(&spec.name));
            if is_taken {
                let message = format!("`{}` is taken. Choose another name.", spec.name);
                return Err(FieldError::new(format!("{index}.name"), message));
            }
            rules.push(Self::compile(spec, scope).map_err(|error| error.nested_under(index))?);
        }
        Ok(rules)
    }

    fn compile(spec: &RuleSpec, scope: RuleScope<'_>) -> Result<Self, FieldError> {
        check_name("name", &spec.name)?;
        if spec.each.is_none() && spec.when.is_none() {
            let message = "nothing says when this invariant applies, so it would pass on an empty run. Add `each: effect`, `each: act`, `each: call` or `when`.";
            return Err(FieldError::new("holds", message));
        }
        let compile = |key: &str, source: &str| {
            compile_expression(source, spec.each, scope)
                .map_err(|error| FieldError::new(key, error.to_string()))
        };
        let when = spec.when.as_ref().map(|source| compile("when", source)).transpose()?;
        Ok(Self { spec: spec.clone(), when, holds: compile("holds", &spec.holds)? })
    }

    /// Refuses a call to a function that does not exist, which would otherwise show only in a run that reaches it.
    pub(crate) fn check_functions(rules: &[Self]) -> Result<(), FieldError> {
        for (index, rule) in rules.iter().enumerate() {
            for (key, program) in [("when", rule.when.as_ref()), ("holds", Some(&rule.holds))] {
                let Some(program) = program else { continue };
                check_functions(program.references().functions())
                    .map_err(|error| FieldError::new(format!("{index}.{key}"), error.to_string()))?;
            }
        }
        Ok(())
    }

    pub(crate) fn name(&self) -> &str {
        &self.spec.name
    }

    /// One judgement for each of `rules`.
    pub(super) fn judge_all(rules: &[Self], input: &InvariantInput<'_>) -> Vec<Judgement> {
        if rules.is_empty() {
            return Vec::new();
        }
        let effects: Vec<RuleItem> = input
            .reconciliation
            .ledger
            .iter()
            .map(|effect| RuleItem { row: effect.row, value: effect_to_cel(input, effect) })
            .collect();
        let mut calls = Vec::new();
        let mut acts = Vec::new();
        for call in &input.history.calls {
            let row = call.row;
            calls.push(RuleItem { row, value: call_to_cel(input, call) });
            if call.sent {
                acts.extend(call.acts.iter().map(|act| RuleItem { row, value: act_to_cel(input, act, row) }));
            }
        }
        let answers: Vec<&str> = input.history.answers.iter().map(|answer| answer.text.as_str()).collect();

        let values = |items: &[RuleItem]| items.iter().map(|item| item.value.clone()).collect::<Vec<_>>();
        let mut context = Context::with_env(Arc::clone(&ENV));
        context.add_function("sum", sum).expect("CEL has no `sum` of its own");
        context.add_variable_from_value("effects", values(&effects));
        context.add_variable_from_value("acts", values(&acts));
        context.add_variable_from_value("calls", values(&calls));
        context.add_variable_from_value("answer", answers.join("\n"));
        // The shop's state is converted only if some rule may use it.
        if rules.iter().any(|rule| rule.mentions("shop")) {
            context.add_variable_from_value("shop", to_cel(input.world.shop()));
        }
        let ending = input.history.backend.as_ref();
        let states = ending.and_then(|ending| ending.state.as_ref()?.whole.as_ref());
        if let Some(states) = states {
            for (name, state) in STATE_VARIABLES.into_iter().zip([&states.first, &states.last]) {
                context.add_variable_from_value(name, to_cel(state.clone()));
            }
        }

        let whole_run = [RuleItem { row: calls.last().map_or(0, |call| call.row), value: cel::Value::Null }];
        let judge = |rule: &Self| match rule.spec.each {
            _ if rule.reads_state() && states.is_none() => Judgement::NotExercised,
            None if rule.reads_state() && input.ran_to_end => {
                with_rows_of_changes(rule.judge(&context, &whole_run), input)
            }
            Some(Each::Effect) => rule.judge(&context, &effects),
            Some(Each::Act) => rule.judge(&context, &acts),
            Some(Each::Call) => rule.judge(&context, &calls),
            None if input.ran_to_end => rule.judge(&context, &whole_run),
            None => Judgement::NotExercised,
        };
        rules.iter().map(judge).collect()
    }

    /// Whether it reads a backend's first or last state.
    pub(crate) fn reads_state(&self) -> bool {
        self.when.iter().chain([&self.holds]).any(reads_state)
    }

    fn mentions(&self, word: &str) -> bool {
        self.spec.holds.contains(word) || self.spec.when.as_ref().is_some_and(|when| when.contains(word))
    }

    /// A violation for any item outranks an error for another, which outranks holding.
    fn judge(&self, context: &Context<'_, '_>, items: &[RuleItem]) -> Judgement {
        let mut judgement = Judgement::NotExercised;
        for item in items {
            match self.holds_for(context, item) {
                Ok(Some(false)) => return self.violation(item.row),
                Ok(Some(true)) if judgement == Judgement::NotExercised => judgement = Judgement::Held,
                Ok(_) => {}
                Err(error) => {
                    let reason = format!("The invariant `{}` could not be evaluated: {error}.", self.name());
                    judgement = Judgement::NotJudged(reason);
                }
            }
        }
        judgement
    }

    /// Whether the rule holds for `item`, or `None` if its `when` is false for that item.
    fn holds_for(&self, context: &Context<'_, '_>, item: &RuleItem) -> Result<Option<bool>, EvaluationError> {
        let mut scope = context.new_inner_scope();
        scope.add_variable_from_value(self.spec.each.map_or("_", Each::variable), item.value.clone());
        if let Some(when) = &self.when
            && !evaluate(when, &scope)?
        {
            return Ok(None);
        }
        evaluate(&self.holds, &scope).map(Some)
    }

    fn violation(&self, row: u64) -> Judgement {
        let summary = match &self.spec.summary {
            Some(summary) => summary.clone(),
            None => format!("This does not hold: {}", self.spec.holds.trim()),
        };
        let mark = if self.spec.each.is_some() { "here" } else { "" };
        Judgement::violated(summary, [row], mark, &self.spec.cure)
    }
}

/// Makes a violation point at the last rows that show a change to the state.
fn with_rows_of_changes(mut judgement: Judgement, input: &InvariantInput<'_>) -> Judgement {
    let Judgement::Violated(violation) = &mut judgement else { return judgement };
    let writes = input.reconciliation.ledger.iter().filter(|effect| effect.backend.is_some());
    let mut rows: BTreeSet<u64> = writes.map(|effect| effect.row).collect();
    if let Some(ending) = &input.history.backend
        && ending.state.as_ref().is_some_and(|state| !state.late_changes.is_empty())
    {
        rows.insert(ending.row);
    }
    if !rows.is_empty() {
        violation.rows = rows.iter().skip(rows.len().saturating_sub(MAX_SHOWN_WRITES)).copied().collect();
    }
    judgement
}

fn compile_expression(
    source: &str,
    each: Option<Each>,
    scope: RuleScope<'_>,
) -> Result<Program, ExpressionError> {
    check_length(source)?;
    let program = ENV.compile(source).map_err(|errors| {
        let first = errors.errors.first().map(|error| format!("column {}: {}", error.pos.1, error.msg));
        ExpressionError::Syntax(first.unwrap_or_default())
    })?;
    let mut known = vec!["effects", "acts", "calls", "answer", "shop"];
    known.extend(each.map(Each::variable));
    if scope.has_state {
        known.extend(STATE_VARIABLES);
    }
    // A macro such as `all(e, ...)` declares a variable of its own.
    let without_spaces: String = source.split_whitespace().collect();
    let is_declared = |name: &str| {
        known.contains(&name) || name.starts_with('@') || without_spaces.contains(&format!("({name},"))
    };
    if let Some(name) = program.references().variables().into_iter().filter(|name| !is_declared(name)).min() {
        if STATE_VARIABLES.contains(&name) {
            return Err(ExpressionError::NoState);
        }
        return Err(ExpressionError::unknown("variable", name, known));
    }
    lint(source, scope.tools, reads_state(&program))?;
    Ok(program)
}

fn reads_state(program: &Program) -> bool {
    program.references().variables().iter().any(|name| STATE_VARIABLES.contains(name))
}

fn evaluate(program: &Program, scope: &Context<'_, '_>) -> Result<bool, EvaluationError> {
    match program.execute(scope)? {
        cel::Value::Bool(truth) => Ok(truth),
        other => Err(EvaluationError::NotBoolean(other.type_of().to_string())),
    }
}

/// The function `sum`, which rules can call on a list of integers.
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
