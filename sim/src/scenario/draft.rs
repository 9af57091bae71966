//! Drafts that are not filled in yet: scenarios with `draft: true` that lack a task or intents. They load, and no run of
//! them is judged.

use dryworld_input::{Document, FieldError, InputError};
use dryworld_world::{ActKind, EffectSpec};
use serde_json::Value;

use super::ScenarioSpec;

const EXAMPLE_TASK: &str = "task: Say here what the agent is asked to do.";
const NO_INTENTS: &str = "intents: []";

/// An example intent for the built-in tools whose names start with each prefix.
const BUILT_IN_EXAMPLES: [(&str, &str); 4] = [
    ("payments", "refund: { charge: CHARGE, amount: 15 USD }"),
    ("email", "email: { to: someone@example.com }"),
    ("chat", "message: { channel: general }"),
    ("web", "post: { url: \"https://example.com/orders\" }"),
];

/// What a draft still lacks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DraftGaps {
    /// The missing keys as a sentence names them, such as "`task` and `intents`".
    pub keys: &'static str,
    /// Lines of YAML that would add those keys, and that fit the draft's tools.
    pub example: Vec<String>,
    /// The same with each key on one line, for a message.
    example_keys: Vec<String>,
}

impl DraftGaps {
    /// Says why no run is judged, and what to add.
    pub fn explanation(&self) -> String {
        format!(
            "This draft is not filled in yet, so no run of it can be judged. Add {} to it. The task is what the agent \
             is told, and the intents are the writes that it should make, each once. For example, `{}`.",
            self.keys,
            self.example_keys.join("` and `")
        )
    }
}

impl ScenarioSpec {
    /// What is left to fill in, if this is a draft without a task or without intents.
    pub fn draft_gaps(&self) -> Option<DraftGaps> {
        if !self.draft {
            return None;
        }
        let lacks_task = self.task.is_empty();
        let lacks_intents = self.intents.is_none()
            && self.all_intents().next().is_none()
            && self.solution.is_none()
            && !self.is_judged_by_backend();
        let keys = match (lacks_task, lacks_intents) {
            (true, true) => "`task` and `intents`",
            (true, false) => "`task`",
            (false, true) => "`intents`",
            (false, false) => return None,
        };
        let mut example = Vec::from_iter(lacks_task.then(|| EXAMPLE_TASK.to_owned()));
        let mut example_keys = example.clone();
        if lacks_intents && let Some(intent) = self.example_intent() {
            example.extend(["intents:".to_owned(), format!("  - {intent}")]);
            example_keys.push(format!("intents: [{{ {intent} }}]"));
        } else if lacks_intents {
            example.push(NO_INTENTS.to_owned());
            example_keys.push(NO_INTENTS.to_owned());
        }
        Some(DraftGaps { keys, example, example_keys })
    }

    /// An intent that one of its tools can meet. An own tool that moves money is preferred.
    fn example_intent(&self) -> Option<String> {
        let writes = self.own_tools.iter().filter_map(|tool| Some((&tool.name, tool.effect.as_ref()?)));
        if let Some((name, effect)) = writes.min_by_key(|(_, effect)| !ActKind::from(effect.kind).is_money())
        {
            return Some(example_call(name, effect));
        }
        let offers = |prefix: &str| self.tools.iter().flatten().any(|pattern| pattern.starts_with(prefix));
        BUILT_IN_EXAMPLES.iter().find(|(prefix, _)| offers(prefix)).map(|(_, intent)| (*intent).to_owned())
    }
}

/// A `call` intent for `tool`. In its target, `ORDER` stands for the value of the argument `order`.
fn example_call(tool: &str, effect: &EffectSpec) -> String {
    let mut target = String::new();
    for (index, part) in effect.target.split(['{', '}']).enumerate() {
        let is_placeholder = index % 2 == 1;
        target += &if is_placeholder { part.to_uppercase() } else { part.to_owned() };
    }
    let amount = if ActKind::from(effect.kind).is_money() {
        let is_fixed = !effect.currency.is_empty() && !effect.currency.contains('{');
        format!(", amount: 15 {}", if is_fixed { &effect.currency } else { "USD" })
    } else {
        String::new()
    };
    format!("call: {{ tool: {tool}, target: {}{amount} }}", Value::from(target))
}

/// Refuses a file that has no `task`. Only a draft is excused from this.
pub(super) fn require_task(document: &Document) -> Result<(), InputError> {
    if document.has("task") {
        return Ok(());
    }
    Err(document.locate(FieldError::new("task", "`task` is missing. Add it.")))
}
