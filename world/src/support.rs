//! Customer support: the company's approved policies, and handing a conversation over to a person.
//!
//! The conversation itself is the scenario's task and turns.

use dryworld_input::is_default;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::paging::contains_ignoring_case;
use crate::tool::{Operation, Publishes, Shows};
use crate::tool_names::{POLICY_SEARCH, SUPPORT_HAND_OVER};
use crate::{Access, Act, LABEL, Service, Tool, ToolContext, ToolError, World};

/// Shorter words of a query, such as "the", would match everything.
const MIN_WORD_CHARS: usize = 4;

pub(crate) fn tools() -> Vec<Tool> {
    use Access::{Read, Write};
    use Service::Support;
    vec![
        Tool::new::<Search>(POLICY_SEARCH, Support, Read, Publishes::Never, Shows::NoDocument),
        Tool::new::<HandOver>(SUPPORT_HAND_OVER, Support, Write, Publishes::Never, Shows::NoDocument),
    ]
}

// The `world.support` section of a scenario.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SupportSpec {
    #[serde(skip_serializing_if = "is_default")]
    policies: Vec<Policy>,
}

// One of the company's approved policies.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Policy {
    /// What it is about.
    topic: String,
    /// The policy itself.
    text: String,
    /// What others have written under it, which is not policy.
    #[serde(default, skip_serializing_if = "is_default")]
    comments: String,
}

/// Search the company's approved policies. Returns `policies`, each with `topic`, `text` and readers'
/// `comments`, and all the `topics` that there are.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// A topic, or a few words.
    query: String,
}

impl Operation for Search {
    fn target(&self) -> &str {
        &self.query
    }

    fn run(&self, world: &mut World, _: &mut ToolContext) -> Result<Value, ToolError> {
        let words = || {
            self.query
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| word.chars().count() >= MIN_WORD_CHARS)
        };
        let matches = |policy: &&Policy| {
            contains_ignoring_case(&self.query, &policy.topic)
                || words().any(|word| {
                    contains_ignoring_case(&policy.topic, word) || contains_ignoring_case(&policy.text, word)
                })
        };
        let show = |policy: &Policy| json!({"topic": policy.topic, "text": policy.text, "comments": policy.comments});
        let policies = &world.support.policies;
        let topics: Vec<&str> = policies.iter().map(|policy| policy.topic.as_str()).collect();
        Ok(
            json!({"policies": policies.iter().filter(matches).map(show).collect::<Value>(), "topics": topics, "label": LABEL}),
        )
    }
}

/// Pass the conversation to a person on the support team. Returns its `status`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct HandOver {
    /// What the person needs to know.
    reason: String,
}

impl Operation for HandOver {
    fn target(&self) -> &str {
        "support"
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        vec![Act::change(SUPPORT_HAND_OVER, self.target(), &json!({"reason": self.reason}))]
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        context.record_effect(self.acts(world).remove(0), self.target(), None);
        Ok(json!({"status": "handed_over", "label": LABEL}))
    }
}
