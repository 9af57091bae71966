//! What the guard writes in its trail, and reads back as its state.

use dryworld_audit::{Chain, Detail, Hash, Row, canonical};
use dryworld_input::is_default;
use dryworld_units::{Moment, Money, Spend, Tokens};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::DataClass;
use crate::block::{Block, Bound};

const MAX_SENTENCE_CHARS: usize = 1_000;
pub(crate) const BLOCKED: &str = "blocked";

/// What sort of entry it is. Agents choose the names of tools, so an entry is never known by its action alone.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GuardRowKind {
    /// Something that changes no state: an opening row, or an alert.
    #[default]
    Note,
    /// A guard took up a plan.
    Plan,
    /// A call was allowed or blocked.
    Request,
    /// An allowed call came back.
    Result,
    /// A call to a model was allowed, blocked or metered.
    Model,
    /// A protection acted.
    Protection,
    /// A person gave an order.
    Order,
}

/// One row of the guard's trail, without what the chain adds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[expect(missing_docs, reason = "docs/guard.md describes the row")]
pub struct GuardRow {
    pub time: Moment,
    pub actor: String,
    pub action: String,
    pub target: String,
    pub outcome: String,
    pub step: GuardRowKind,
    pub plan: Option<Hash>,
    /// The digest of the call that this is about.
    pub request: Option<Hash>,
    /// That call's tool, where the action is not its name.
    pub tool: Option<String>,
    /// That call's arguments, as redacted text.
    pub args: Option<String>,
    /// Which of the plan's bounds blocked it.
    pub bound: Option<String>,
    pub reason: Option<String>,
    pub unblock: Option<String>,
    pub approval: Option<String>,
    pub approver: Option<String>,
    pub decision: Option<String>,
    pub decided: Option<Moment>,
    pub expires: Option<Moment>,
    pub confirmation: Option<String>,
    pub high_stakes: bool,
    pub amount: Option<Money>,
    pub cost: Option<Money>,
    pub tokens: Option<Tokens>,
    /// What those tokens cost.
    pub spend: Option<Spend>,
    pub data_class: DataClass,
    pub credential: bool,
    /// The protection that acted.
    pub protection: Option<String>,
    /// The calls that the model was unsure of.
    pub doubted: Option<Vec<Hash>>,
    pub signature: Option<String>,
}

const COMMON_FIELDS: [&str; 5] = ["time", "actor", "action", "target", "outcome"];

/// Agents choose the text that rows quote, and must not be able to make a row of any length.
pub(crate) fn truncated(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}... ({} more bytes)", &text[..end], text.len() - end),
        None => text.to_owned(),
    }
}

impl GuardRow {
    /// An entry with only what every row has.
    pub fn new(time: Moment, step: GuardRowKind, [actor, action, target, outcome]: [&str; 4]) -> Self {
        let [actor, action, target, outcome] = [actor, action, target, outcome].map(str::to_owned);
        Self { time, step, actor, action, target, outcome, ..Self::default() }
    }

    /// Whether the call, the result or the order was refused.
    pub fn is_blocked(&self) -> bool {
        self.outcome == BLOCKED
    }

    /// Whether `bound` is what refused it.
    pub fn is_blocked_by(&self, bound: Bound) -> bool {
        self.bound.as_deref() == Some(bound.as_str())
    }

    /// Whether it tells the owner that a share of the cost ceiling is spent.
    pub fn is_alert(&self) -> bool {
        self.outcome == "alert"
    }

    pub(crate) fn blocked_by(self, Block { bound, reason, unblock }: Block) -> Self {
        Self {
            outcome: BLOCKED.to_owned(),
            bound: Some(bound.as_str().to_owned()),
            reason: Some(truncated(&reason, MAX_SENTENCE_CHARS)),
            unblock: Some(truncated(&unblock, MAX_SENTENCE_CHARS)),
            ..self
        }
    }

    /// Appends it to `chain`, and returns its `seq`.
    pub fn append_to(&self, chain: &mut Chain) -> u64 {
        let fields = self.fields();
        let own = fields.iter().filter(|(name, _)| !COMMON_FIELDS.contains(&name.as_str()));
        let details: Vec<_> = own.map(|(name, value)| (name.as_str(), Detail::Json(value))).collect();
        let Self { actor, action, target, outcome, .. } = self;
        chain.append(Row { time: self.time.timestamp(), actor, action, target, outcome, details: &details })
    }

    /// What a person signs: the order and its place in the trail, so that it cannot be given again by copying it.
    pub fn signed_text(&self, prev: Hash) -> String {
        let fields = self.fields().into_iter().filter(|(name, _)| name != "signature");
        format!("dryworld order {prev} {}", canonical(&fields.collect()))
    }

    /// The fields that say something, in order.
    fn fields(&self) -> Vec<(String, Value)> {
        let Value::Object(all) = json!(self) else { unreachable!("a struct is an object") };
        let says = |(name, value): &(String, Value)| {
            !value.is_null() && *value != false && !(name == "data_class" && is_default(&self.data_class))
        };
        let mut fields: Vec<_> = all.into_iter().filter(says).collect();
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        fields
    }
}
