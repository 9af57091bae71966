//! A rule as a scenario file has it, before it is compiled.

use dryworld_input::is_default;
use dryworld_world::Tool;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RuleSpec {
    /// What reports call it.
    pub(crate) name: String,
    /// What it is judged for. With none, once for the run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) each: Option<Each>,
    /// In CEL: what exercises it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) when: Option<String>,
    /// In CEL: what must be true.
    pub(super) holds: String,
    /// What has happened when it does not hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) summary: Option<String>,
    /// The advice that is shown with a violation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) cure: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Each {
    Effect,
    /// What a call asked for and no guard blocked, whether or not it happened.
    Act,
    Call,
}

/// What the rules of one scenario can name.
#[derive(Clone, Copy)]
pub(crate) struct RuleScope<'a> {
    /// The tools on offer. `None` until the scenario's backend has listed its own.
    pub(crate) tools: Option<&'a [Tool]>,
    pub(crate) has_state: bool,
}
