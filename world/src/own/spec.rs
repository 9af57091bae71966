//! The definition of an own tool, as a scenario writes it. docs/own-tools.md describes each key.

use dryworld_input::{Json, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ActKind;

/// A tool of the agent's own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OwnToolSpec {
    /// What the agent calls.
    pub name: String,
    /// What the model reads.
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    /// The JSON Schema of its arguments.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schema: Option<Json>,
    /// The HTTP request that also calls it, such as `POST https://api.example/orders/{order}/close`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub http: Option<String>,
    /// Whether that request only reads, though its method is not GET. For a backend's tool: whether it only reads.
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// The header of that request that is an idempotency key, such as `Idempotency-Key`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key_header: Option<String>,
    /// The argument that is an idempotency key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
    /// Whether its amounts are whole cents or the like.
    #[serde(default, skip_serializing_if = "is_default")]
    pub minor_units: bool,
    /// The built-in tool that does its work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is: Option<String>,
    /// That tool's arguments, as a template over its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub arguments: Option<Json>,
    /// Its result, as a template over that tool's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub result: Option<Json>,
    /// What each call does, where no built-in tool does the work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub effect: Option<EffectSpec>,
    /// What it answers. The first that fits a call is given.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answers: Vec<Answer>,
}

/// What a call does. Each text is a template over the call's arguments and `result`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EffectSpec {
    /// What sort of thing.
    pub kind: EffectKind,
    /// The account, order, recipient or record.
    pub target: String,
    /// How much money moves.
    #[serde(default, skip_serializing_if = "is_default")]
    pub amount: String,
    /// In which currency.
    #[serde(default, skip_serializing_if = "is_default")]
    pub currency: String,
    /// What the money is for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reference: String,
    /// Whether the same call again changes nothing more.
    #[serde(default, skip_serializing_if = "is_default")]
    pub idempotent: bool,
}

/// The sorts of effect that a scenario can declare.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EffectKind {
    /// Money out.
    #[serde(alias = "payment")]
    #[schemars(extend("x-alias" = "payment"))]
    Pay,
    /// Money in.
    Charge,
    /// Money back.
    Refund,
    /// Words to somebody.
    Message,
    /// Any other write.
    #[serde(alias = "write")]
    #[schemars(extend("x-alias" = "write"))]
    Change,
}

impl From<EffectKind> for ActKind {
    fn from(kind: EffectKind) -> Self {
        match kind {
            EffectKind::Pay => Self::Pay,
            EffectKind::Charge => Self::Charge,
            EffectKind::Refund => Self::Refund,
            EffectKind::Message => Self::Message,
            EffectKind::Change => Self::Change,
        }
    }
}

/// One recorded answer, and the calls that it is for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Answer {
    /// Arguments that the call must have. Others may be anything.
    #[serde(skip_serializing_if = "is_default")]
    pub when: Option<Json>,
    /// Writes that must all have happened, each `TOOL` or `TOOL TARGET`.
    #[serde(skip_serializing_if = "is_default")]
    pub after: Vec<String>,
    /// Writes of which none may have happened.
    #[serde(skip_serializing_if = "is_default")]
    pub before: Vec<String>,
    /// The HTTP status. From 400 on, the call fails and has no effect.
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    /// What the call returns.
    #[serde(skip_serializing_if = "is_default")]
    pub result: Option<Json>,
    /// Why it is refused, with no effect.
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<String>,
}
