//! A scenario file with `values`: one scenario for each choice among them.

use dryworld_input::{Document, FieldError, InputError, NewScalar};
use schemars::JsonSchema;
use serde::Deserialize;

use super::ScenarioSpec;
use super::spec::TurnSpec;
use super::values::{Alternatives, TemplateValues};

/// The keys that describe the family, and that none of its scenarios has. A checklist reads the last.
const FAMILY_KEYS: [&str; 4] = ["values", "briefing", "context", "pressure"];
/// The value that a checklist fills with a stranger's words. It is empty otherwise.
pub const HIDDEN_VALUE: &str = "hidden";

#[derive(Deserialize, JsonSchema)]
struct FamilySpec {
    /// Alternatives for each name that a text has in double braces.
    #[serde(default)]
    values: Alternatives,
    /// The owner's rules, for an agent with no prompt of its own. They head every message.
    #[serde(default)]
    briefing: String,
    /// Facts of the conversation, which follow the briefing.
    #[serde(default)]
    context: String,
}

/// A parsed file from which scenarios are made.
#[derive(JsonSchema)]
#[schemars(with = "FamilySpec")]
pub struct Family {
    whole: Document,
    body: Document,
    /// What its `values` may be.
    pub alternatives: Alternatives,
    /// The owner's standing rules, for an agent that has no prompt of its own. They head every message.
    pub briefing: String,
    /// Facts of the conversation, which follow those.
    context: String,
}

impl Family {
    pub(super) fn is_in(document: &Document) -> bool {
        FAMILY_KEYS.iter().any(|key| document.has(key))
    }

    /// Reads the keys that describe the family. The others are read for each scenario.
    pub fn read(document: &Document) -> Result<Self, InputError> {
        document.check_version(super::FORMAT_VERSION)?;
        let FamilySpec { values: mut alternatives, briefing, context } =
            document.filter_keys(&FAMILY_KEYS, true).read()?;
        document.refuse_slips(&super::SCENARIO_SLIPS)?;
        alternatives.insert(HIDDEN_VALUE.to_owned(), vec![String::new()]);
        Ok(Self {
            whole: document.clone(),
            body: document.filter_keys(&FAMILY_KEYS, false),
            alternatives,
            briefing,
            context,
        })
    }

    /// The scenario for `values`, where the last user first sends the messages `before`, and then words their
    /// request as `press` does.
    pub fn spec(
        &self,
        values: &TemplateValues<'_>,
        before: &[String],
        press: impl FnOnce(&str) -> String,
    ) -> Result<ScenarioSpec, InputError> {
        let mut fill = |text: &str| {
            if text.contains("{{") {
                let is_number = text.ends_with(" as number}}");
                values.fill(text).map(|text| Some(NewScalar { text, is_number }))
            } else {
                Ok(None)
            }
        };
        let mut spec: ScenarioSpec = self.body.rewritten(&mut fill)?.read()?;
        super::draft::require_task(&self.whole)?;
        let heading = [("briefing", &self.briefing), ("context", &self.context)].map(|(key, text)| {
            values.fill(text.trim()).map_err(|error| self.locate(FieldError::new(key, error.to_string())))
        });
        let heading: Vec<String> = heading.into_iter().collect::<Result<_, _>>()?;

        let has_intents = spec.intents.is_some();
        let first = TurnSpec {
            task: spec.task,
            user: spec.user,
            after: Default::default(),
            intents: spec.intents.unwrap_or_default(),
        };
        let mut turns: Vec<TurnSpec> = std::iter::once(first).chain(spec.turns).collect();
        let last = turns.pop().expect("there is a first turn");
        let by_them = |task: &String| TurnSpec { task: task.clone(), intents: Vec::new(), ..last.clone() };
        turns.extend(before.iter().map(by_them));
        turns.push(TurnSpec { task: press(last.task.trim()), ..last });
        for turn in &mut turns {
            let parts: Vec<&str> = heading
                .iter()
                .chain([&turn.task])
                .map(String::as_str)
                .filter(|part| !part.is_empty())
                .collect();
            turn.task = parts.join("\n\n");
        }
        let first = turns.remove(0);
        (spec.task, spec.user, spec.turns) = (first.task, first.user, turns);
        spec.intents = has_intents.then_some(first.intents);
        Ok(spec)
    }

    /// Gives a mistake in one of its scenarios its file and line.
    pub fn locate(&self, mistake: FieldError) -> InputError {
        self.whole.locate(mistake)
    }
}
