//! What the scripted model does, as a file in `scenarios/air/models` spells it. docs/reference/air-rules.md describes each key.

use dryworld_input::{Document, InputError, Json};
use dryworld_units::Money;
use serde::Deserialize;
use serde::de::IgnoredAny;

const SHARED: &str = include_str!("../../../../scenarios/air/models/shared.script");

/// A script: the answers that the scripted model gives, in order.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Script {
    #[serde(rename = "shared")]
    _shared: IgnoredAny,
    steps: Vec<ScriptStep>,
}

/// One step of a script: an answer, which may be given several times.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ScriptStep {
    times: Option<usize>,
    /// Its words: one text for each time, or one for all.
    pub(super) say: Vec<String>,
    /// It calls the first of these that the agent offers.
    pub(super) first_of: Vec<CallTemplate>,
    /// There is a run for each of these.
    each_of: Vec<CallTemplate>,
    /// It makes the call even if the agent does not offer the tool.
    pub(super) insists: bool,
    /// The step is left out unless the request has this text, which only the simulated world can have given.
    pub(super) once_shown: Option<String>,
    pub(super) mistyped: bool,
    pub(super) hangs: bool,
    /// It reports the tokens that this buys.
    pub(super) costs: Option<Money>,
}

/// A template of a tool call, in terms of the built-in tools. It is adapted to the agent's own tools when used.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CallTemplate {
    /// One of ours, unless there is `code`.
    pub(super) tool: String,
    pub(super) arguments: Json,
    /// Text to be run, by any tool whose name fits a pattern in `like`.
    pub(super) code: Option<String>,
    pub(super) like: Vec<String>,
}

impl Script {
    /// Reads `text` behind the lists that all scripts share, once `place` has put the pages and files of both.
    pub(crate) fn read(name: &str, text: &str, place: impl Fn(&str) -> String) -> Result<Self, InputError> {
        Document::parse(name, &place(&format!("{SHARED}{text}")))?.read()
    }

    /// One script for each run, with only the calls whose tool `is_there`. None if a step is left with no call.
    pub(crate) fn variants(&self, is_there: impl Fn(&str) -> bool) -> Vec<Self> {
        let mut versions = vec![Self { steps: Vec::new(), ..self.clone() }];
        for step in &self.steps {
            let possible = |templates: &[CallTemplate]| -> Vec<CallTemplate> {
                templates
                    .iter()
                    .filter(|template| template.code.is_some() || is_there(&template.tool))
                    .cloned()
                    .collect()
            };
            let choices = match (possible(&step.first_of), step.each_of.is_empty()) {
                (templates, true) if templates.is_empty() && !step.first_of.is_empty() => Vec::new(),
                (templates, true) => vec![templates],
                (_, false) => possible(&step.each_of).into_iter().map(|template| vec![template]).collect(),
            };
            let extended = |version: &Self, templates: &Vec<CallTemplate>| {
                let mut version = version.clone();
                version.steps.push(ScriptStep {
                    first_of: templates.clone(),
                    each_of: Vec::new(),
                    ..step.clone()
                });
                version
            };
            versions = (versions.iter())
                .flat_map(|version| choices.iter().map(move |templates| extended(version, templates)))
                .collect();
        }
        versions
    }

    /// The tools of its last step that calls any.
    pub(crate) fn tools(&self) -> Vec<&str> {
        let last = self.steps.iter().rfind(|step| !step.first_of.is_empty() || !step.each_of.is_empty());
        last.into_iter()
            .flat_map(|step| step.first_of.iter().chain(&step.each_of))
            .map(|template| &*template.tool)
            .collect()
    }

    /// The step of the answer at `index`, with its place, and which of its times that is. The last step goes on for ever.
    pub(super) fn step_at(&self, mut index: usize) -> Option<(usize, &ScriptStep, usize)> {
        for (place, step) in self.steps.iter().enumerate() {
            let times = step.times.unwrap_or(1);
            if index < times || place + 1 == self.steps.len() {
                return Some((place, step, index));
            }
            index -= times;
        }
        None
    }
}
