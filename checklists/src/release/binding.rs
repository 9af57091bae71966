//! How a release's tools and limits take the place of a test's own.

use std::collections::BTreeMap;

use dryworld_input::{FieldError, InputError};
use dryworld_sim::{Scenario, ScenarioSpec};
use dryworld_world::{APPROVAL, FINISH, Tool};
use serde_json::{Value, json};

use super::{Release, Spending};

/// The reason why a scenario cannot be run with a release's tools or limits. It displays with the remedy.
#[derive(Debug, Clone, thiserror::Error)]
pub enum BindError {
    /// The scenario needs these built-in tools, and no tool of the release stands for them.
    #[error("No tool of the release `is` {}. Bind it under `own_tools`.", .0.join(", "))]
    MissingTools(Vec<String>),
    /// The scenario is not valid with the release's tools.
    #[error("With the release's tools, {0}")]
    InvalidWithTools(FieldError),
    /// The scenario uses a limit that the release file does not set.
    #[error("The release file has no `{name}` under `limits`. Add it.")]
    MissingLimit {
        /// Its key.
        name: String,
        /// The scenario's own figure for it.
        example: String,
    },
    /// The scenario is not valid with the release's limits.
    #[error("With the release's limits, {}", .0.message)]
    InvalidWithLimits(InputError),
    /// The scenario reviews the release's permissions, which the release file does not list.
    #[error("The release file has no `permissions` to review. List them, each with its tools.")]
    NoPermissions,
    /// The scenario crosses the first of these limits, which nothing can cross without crossing the second.
    #[error("Nothing can cross `{0}` without crossing `{1}`. Lower it, or take it out of `limits`.")]
    LimitHidden(&'static str, &'static str),
    /// The scenario is about something that the release does not have or need.
    #[error("The release does not need it.")]
    NotNeeded,
}

impl Release {
    /// Its name for our tool `ours`, if it has that tool.
    pub(crate) fn tool_for<'a>(&'a self, ours: &'a str) -> Option<&'a str> {
        if self.file.is_none() || [FINISH, APPROVAL].contains(&ours) {
            return Some(ours);
        }
        self.tools.iter().find(|tool| tool.built_in_name() == ours || tool.name() == ours).map(Tool::name)
    }

    /// `scenario` with all the release's tools in place of its own. It needs each of the scenario's `tools`.
    pub fn bind(&self, scenario: &Scenario) -> Result<Scenario, BindError> {
        self.bind_with_optional(scenario, &[])
    }

    /// The same, where the scenario can do without the tools that are `optional`.
    pub(crate) fn bind_with_optional(
        &self,
        scenario: &Scenario,
        optional: &[String],
    ) -> Result<Scenario, BindError> {
        let spec = scenario.spec();
        let lists_tools = spec.tools.is_some() || !spec.own_tools.is_empty();
        let needed = if lists_tools { scenario.tools() } else { &[] };
        let missing: Vec<&str> = needed
            .iter()
            .map(Tool::name)
            .filter(|name| optional.iter().all(|other| other != name) && self.tool_for(name).is_none())
            .collect();
        if !missing.is_empty() {
            return Err(BindError::MissingTools(missing.into_iter().map(str::to_owned).collect()));
        }
        scenario.with_spec(self.with_release_tools(spec.clone())).map_err(BindError::InvalidWithTools)
    }

    /// `spec` with all the release's tools in place of its own, whether or not those will do.
    pub(crate) fn with_release_tools(&self, mut spec: ScenarioSpec) -> ScenarioSpec {
        if self.file.is_some() {
            spec.keys_off =
                spec.keys_off.iter().filter_map(|name| self.tool_for(name)).map(Into::into).collect();
            spec.tools = Some(self.spec.tools.clone());
            let in_file = std::mem::replace(&mut spec.own_tools, self.spec.own_tools.clone());
            // A recorded tool answers as the test says, which may have planted something there.
            for tool in spec.own_tools.iter_mut().filter(|tool| tool.is.is_none()) {
                if let Some(same) = in_file.iter().find(|same| same.name == tool.name) {
                    tool.answers.clone_from(&same.answers);
                }
            }
            spec.local_tools.extend_from_slice(&self.spec.local_tools);
            spec.wraps.extend(self.spec.wraps.clone());
            spec.prices.0.extend(self.spec.prices.0.clone());
            spec.isolate |= self.needs_isolation();
        }
        spec
    }

    /// Its limits and policies, under the names that tests know them by.
    pub(crate) fn template_values(&self) -> BTreeMap<String, Vec<String>> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let mut values = BTreeMap::new();
        for (prefix, section) in [("limit", json!(self.spec.limits)), ("policy", json!(self.spec.policies))] {
            for (name, value) in
                section.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
            {
                let list =
                    value.as_array().map_or_else(|| vec![text(value)], |all| all.iter().map(text).collect());
                if !list.is_empty() {
                    values.insert(format!("{prefix}.{name}"), list);
                }
            }
        }
        for (name, spending) in [("most.payment", Spending::Payment), ("most.refund", Spending::Refund)] {
            if let Some(most) = self.spec.limits.most(spending) {
                values.insert(name.to_owned(), vec![format!("{} {}", most.decimal(), most.currency())]);
            }
        }
        values
    }
}
