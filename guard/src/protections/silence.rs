//! The `silence` protection: an empty answer is retried exactly once, and then replaced by the plan's
//! fallback.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Finding;

/// What becomes of an empty answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Silence {
    /// What the agent gets as the model's answer if the second is empty too.
    pub fallback: String,
}

impl Silence {
    /// What to do about an empty answer. `is_retry` says whether it is the answer to the one retry.
    pub fn on_empty_response(&self, is_retry: bool) -> Finding {
        if is_retry { Finding::FellBack } else { Finding::Retried }
    }
}
