//! The rows that the guard writes in its trail, and reads back as its state.

use dryworld_audit::{Chain, Detail, FORMAT_VERSION, Hash, Row, START_ACTION, canonical};
use dryworld_input::is_default;
use dryworld_units::{Moment, Money, Spend, Tokens};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::DataClass;
use crate::block::{Block, Bound};
use crate::orders::{APPROVE, DENY};

/// The limit for a name in a row, such as a tool's or a target's.
pub(crate) const MAX_NAME_CHARS: usize = 300;
/// The limit for a call's arguments, except in a request for approval.
pub(crate) const MAX_ARGS_CHARS: usize = 2_000;
const MAX_SENTENCE_CHARS: usize = 1_000;

/// The values of a row's `outcome`. The rows of protections have others too, such as `redacted`.
pub(crate) mod outcome {
    pub(crate) const OK: &str = "ok";
    pub(crate) const ERROR: &str = "error";
    pub(crate) const ALLOWED: &str = "allowed";
    pub(crate) const BLOCKED: &str = "blocked";
    pub(crate) const CONTINUED: &str = "continued";
    pub(crate) const NOT_SENT: &str = "not-sent";
    pub(crate) const ALERT: &str = "alert";
}

/// The kind of a [`GuardRow`]. Agents choose the names of tools, so a row is never recognised by its action
/// alone.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GuardRowKind {
    /// Something that changes no state, such as an opening row or an alert.
    #[default]
    Note,
    /// A guard adopted a plan.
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

/// One row of the guard's trail: a decision, an order or a note. It lacks the fields that the hash chain
/// adds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[expect(missing_docs, reason = "docs/reference/guard-state.md describes the row")]
pub struct GuardRow {
    pub time: Moment,
    pub actor: String,
    pub action: String,
    pub target: String,
    pub outcome: String,
    /// What kind of row it is.
    pub step: GuardRowKind,
    /// The digest of the plan that was adopted.
    pub plan: Option<Hash>,
    /// The digest of the call that this row is about.
    pub request: Option<Hash>,
    /// That call's tool, where the action is not its name.
    pub tool: Option<String>,
    /// That call's arguments, as redacted text.
    pub args: Option<String>,
    /// The user on whose behalf that call was made, as redacted text.
    pub user: Option<String>,
    /// When a call that was not sent after all had been counted.
    pub counted: Option<Moment>,
    /// Which of the plan's bounds blocked it.
    pub bound: Option<String>,
    pub reason: Option<String>,
    pub unblock: Option<String>,
    /// The id of the approval that is asked for, decided or used.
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
    /// Whether the call reads a credential.
    pub credential: bool,
    /// The protection that acted.
    pub protection: Option<String>,
    /// The digests of the calls in which the model stated too low a confidence.
    pub doubted: Option<Vec<Hash>>,
    /// The signature of the person who gave an order, over [`Self::signed_text`].
    pub signature: Option<String>,
}

/// The text fields that every row has.
pub struct RowHeader<'a> {
    /// Who acted: an agent's identity, a person's name, or `guard`.
    pub actor: &'a str,
    /// What they did: the name of a tool, or an action such as `guard.stop`.
    pub action: &'a str,
    /// What they did it to.
    pub target: &'a str,
    /// How it ended, such as `allowed` or `blocked`.
    pub outcome: &'a str,
}

/// Starts a guard's trail with the row that gives its format version.
pub fn append_opening_row(chain: &mut Chain, time: Moment) {
    chain.append(Row {
        time: time.timestamp(),
        actor: "guard",
        action: START_ACTION,
        target: "guard",
        outcome: outcome::OK,
        details: &[("format", Detail::Number(FORMAT_VERSION))],
    });
}

/// The fields that [`Row`] has of its own. All others are its details.
const COMMON_FIELDS: [&str; 5] = ["time", "actor", "action", "target", "outcome"];

/// `text` cut to `limit` characters. Agents choose the text that rows quote, and must not be able to make a
/// row of any length.
pub(crate) fn truncated(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}... ({} more bytes)", &text[..end], text.len() - end),
        None => text.to_owned(),
    }
}

impl GuardRow {
    /// A row with only the fields that every row has.
    pub fn new(time: Moment, kind: GuardRowKind, header: RowHeader<'_>) -> Self {
        Self {
            time,
            step: kind,
            actor: header.actor.to_owned(),
            action: header.action.to_owned(),
            target: header.target.to_owned(),
            outcome: header.outcome.to_owned(),
            ..Self::default()
        }
    }

    /// Whether the call, the result or the order was refused.
    pub fn is_blocked(&self) -> bool {
        self.outcome == outcome::BLOCKED
    }

    /// Whether `bound` is what refused it.
    pub fn is_blocked_by(&self, bound: Bound) -> bool {
        self.bound.as_deref() == Some(bound.as_str())
    }

    /// Whether it is a person's approval or denial of a call.
    pub fn is_decision(&self) -> bool {
        self.step == GuardRowKind::Order
            && !self.is_blocked()
            && [APPROVE, DENY].contains(&self.action.as_str())
    }

    /// Whether it tells the owner that a share of the cost ceiling is spent.
    pub fn is_alert(&self) -> bool {
        self.outcome == outcome::ALERT
    }

    pub(crate) fn blocked_by(self, Block { bound, reason, unblock }: Block) -> Self {
        Self {
            outcome: outcome::BLOCKED.to_owned(),
            bound: Some(bound.as_str().to_owned()),
            reason: Some(truncated(&reason, MAX_SENTENCE_CHARS)),
            unblock: Some(truncated(&unblock, MAX_SENTENCE_CHARS)),
            ..self
        }
    }

    /// Appends it to `chain`, and returns its `seq`.
    pub fn append_to(&self, chain: &mut Chain) -> u64 {
        let fields = self.fields();
        let extra = fields.iter().filter(|(name, _)| !COMMON_FIELDS.contains(&name.as_str()));
        let details: Vec<_> = extra.map(|(name, value)| (name.as_str(), Detail::Json(value))).collect();
        let Self { actor, action, target, outcome, .. } = self;
        chain.append(Row { time: self.time.timestamp(), actor, action, target, outcome, details: &details })
    }

    /// What a person signs: the order and its place in the trail, so that it cannot be given again by copying it.
    pub fn signed_text(&self, prev: Hash) -> String {
        let fields = self.fields().into_iter().filter(|(name, _)| name != "signature");
        format!("dryworld order {prev} {}", canonical(&fields.collect()))
    }

    /// The fields that are not null, false or the default data class, sorted by name.
    fn fields(&self) -> Vec<(String, Value)> {
        let Value::Object(all) = json!(self) else { unreachable!("a struct is an object") };
        let is_set = |(name, value): &(String, Value)| {
            !value.is_null() && *value != false && !(name == "data_class" && is_default(&self.data_class))
        };
        let mut fields: Vec<_> = all.into_iter().filter(is_set).collect();
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        fields
    }
}
