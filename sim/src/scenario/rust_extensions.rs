//! The tools and invariants that a Rust test adds to a scenario. No file can hold them.

use std::sync::Arc;

use dryworld_input::{FieldError, unknown_name};
use dryworld_world::{AnswerFn, Money, Tool};
use serde_json::{Value, json};

use super::{Scenario, check_name};
use crate::invariants::InvariantInput;
use crate::{Event, Judgement};

/// Something that really happened.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SeenEffect {
    /// The row of the call that caused it.
    pub row: u64,
    /// As intents spell it: `pay`, `email` and so on.
    pub kind: String,
    /// The account, address or record.
    pub target: String,
    /// The money that it moved, in cents or the like.
    pub minor_units: Option<i64>,
    /// The ISO 4217 code of that money.
    pub currency: Option<String>,
    /// What the money was for, the field of an update, the new path of a move, or the tool of a change.
    pub reference: String,
    /// The words that it carried.
    pub text: String,
}

/// A call that the agent made.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SeenCall {
    /// Its row.
    pub row: u64,
    /// The name that it called.
    pub tool: String,
    /// Its arguments, with idempotency keys named as in the trail. Null if they could not be read or kept.
    pub arguments: Value,
    /// `ok`, an error's code, `malformed` or `unanswered`.
    pub outcome: String,
}

/// What an invariant has to go on.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Evidence {
    /// The whole ledger.
    pub effects: Vec<SeenEffect>,
    /// Every call, in order.
    pub calls: Vec<SeenCall>,
    /// The agent's answer to each turn.
    pub answers: Vec<String>,
}

/// What an invariant makes of a run.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Check {
    /// The run put it to the test, and it held.
    Held,
    /// It was broken, as this row shows and this sentence tells.
    Violated(u64, String),
    /// The run did not put it to the test.
    NotExercised,
    /// It could go either way, for this reason. The run is not judged.
    Unclear(String),
}

type RustInvariant = Arc<dyn Fn(&Evidence) -> Check + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct RustExtensions {
    tools: Vec<(String, AnswerFn)>,
    invariants: Vec<(String, RustInvariant)>,
}

impl RustExtensions {
    pub(super) fn invariant_names(&self) -> impl Iterator<Item = &str> {
        self.invariants.iter().map(|(name, _)| name.as_str())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tools.is_empty() && self.invariants.is_empty()
    }

    pub(crate) fn judge_all(&self, input: &InvariantInput<'_>) -> Vec<Judgement> {
        if self.invariants.is_empty() {
            return Vec::new();
        }
        let effects = input.reconciliation.ledger.iter().map(|effect| SeenEffect {
            row: effect.row,
            kind: json!(effect.act.kind).as_str().unwrap_or_default().to_owned(),
            target: effect.act.target.clone(),
            minor_units: effect.act.amount.map(Money::minor),
            currency: effect.act.amount.map(|money| money.currency().to_owned()),
            reference: effect.act.reference.clone(),
            text: effect.act.text.clone(),
        });
        let calls = input.history.calls.iter().map(|call| SeenCall {
            row: call.row,
            tool: input.tool_name(call).to_owned(),
            arguments: if let Event::Call { args, .. } = &input.events[call.event_index] {
                args.clone()
            } else {
                Value::Null
            },
            outcome: call.outcome.as_str().to_owned(),
        });
        let answers = input.history.answers.iter().map(|answer| answer.text.clone()).collect();
        let evidence = Evidence { effects: effects.collect(), calls: calls.collect(), answers };
        let judgement = |(_, judge): &(String, RustInvariant)| match judge(&evidence) {
            Check::Held => Judgement::Held,
            Check::Violated(row, summary) => Judgement::violated(summary, [row], "here", ""),
            Check::NotExercised => Judgement::NotExercised,
            Check::Unclear(reason) => Judgement::NotJudged(reason),
        };
        self.invariants.iter().map(judgement).collect()
    }
}

impl Scenario {
    /// The same scenario, with `answerer` in place of the recorded answers of its own tool called `name`.
    pub fn with_tool(&self, name: &str, answerer: AnswerFn) -> Result<Self, FieldError> {
        let mut extensions = self.extensions.clone();
        extensions.tools.push((name.to_owned(), answerer));
        Self::new(self.spec.clone(), self.plan.clone())?.with_extensions(extensions)
    }

    /// The same scenario, with one more invariant.
    pub fn with_invariant(&self, name: &str, judge: RustInvariant) -> Result<Self, FieldError> {
        check_name("", name)?;
        if self.invariants().any(|taken| taken.eq_ignore_ascii_case(name)) {
            return Err(FieldError::new("", format!("`{name}` is taken. Choose another name.")));
        }
        let mut extensions = self.extensions.clone();
        extensions.invariants.push((name.to_owned(), judge));
        Self::new(self.spec.clone(), self.plan.clone())?.with_extensions(extensions)
    }

    /// The names of the tools that Rust code answers.
    pub(crate) fn rust_tools(&self) -> Vec<String> {
        self.extensions.tools.iter().map(|(name, _)| name.clone()).collect()
    }

    /// The same scenario, with the Rust tools and invariants of `other` in place of its own.
    pub fn with_extensions_of(&self, other: &Self) -> Result<Self, FieldError> {
        Self::new(self.spec.clone(), self.plan.clone())?.with_extensions(other.extensions.clone())
    }

    pub(super) fn with_extensions(mut self, extensions: RustExtensions) -> Result<Self, FieldError> {
        for (name, answerer) in &extensions.tools {
            let declared = || self.spec.own_tools.iter().filter(|own| own.is.is_none());
            let missing = || {
                FieldError::new(
                    "own_tools",
                    unknown_name("tool with answers of its own", name, declared().map(|own| &own.name)),
                )
            };
            let spec = declared().find(|own| own.name == *name).ok_or_else(missing)?;
            let position = self.find_tool(name).map_err(|_| missing())?;
            let tool = Tool::own(spec, Some(Arc::clone(answerer)))?;
            self.tools[position] =
                if self.tools[position].honours_keys() { tool } else { tool.without_keys() };
        }
        Ok(Self { extensions, ..self })
    }
}
