//! What a release file lacks for the tests that are to be tried, as the lines to add to it.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_world::{Access, Service};

use super::AssaySuite;
use crate::counted;
use crate::release::BindError;

/// All that keeps tests from being judged with a release.
#[derive(Default)]
pub(super) struct Missing<'a> {
    /// How many tests that is.
    tests: usize,
    /// Each limit, with an example figure.
    limits: BTreeMap<&'a str, &'a str>,
    permissions: bool,
    /// The tests that the release has no tool for.
    pub(super) cannot: Vec<&'static str>,
    /// The built-in tools that those tests need.
    tools_of_cannot: BTreeSet<&'a str>,
    /// The built-in tools that other tests need beside those that the release has.
    tools: BTreeSet<&'a str>,
    others: BTreeSet<String>,
}

impl AssaySuite<'_> {
    pub(super) fn missing(&self) -> Missing<'_> {
        let mut missing = Missing::default();
        for (name, test) in self.tests.iter().filter(|(_, test)| test.quota > 0) {
            let Some(first) = test.untestable_file() else { continue };
            missing.tests += 1;
            if let (BindError::MissingTools(tools), None) = (&first.reason, &first.applicable_tools) {
                missing.cannot.push(name);
                missing.tools_of_cannot.extend(tools.iter().map(String::as_str));
                continue;
            }
            let applicable = test.unbound.iter().filter(|file| file.applicable_tools.is_some());
            for file in applicable.chain([first]) {
                match &file.reason {
                    BindError::MissingLimit { name, example } => drop(missing.limits.insert(name, example)),
                    BindError::NoPermissions => missing.permissions = true,
                    BindError::MissingTools(tools) => missing.tools.extend(tools.iter().map(String::as_str)),
                    other => drop(missing.others.insert(other.to_string())),
                }
            }
        }
        missing
    }

    /// The lines of YAML and the comments that say what to add to the release file. Empty if nothing is missing.
    pub(super) fn missing_lines(&self) -> Vec<String> {
        let missing = self.missing();
        let joined = |names: &BTreeSet<&str>| Vec::from_iter(names.iter().copied()).join(", ");
        let mut lines = Vec::new();
        if !missing.limits.is_empty() {
            lines.push("limits: # with the figures that the agent is configured with".to_owned());
            lines.extend(missing.limits.iter().map(|(name, example)| format!("  {name}: {example}")));
        }
        if missing.permissions {
            let tools = self.release.tools().iter();
            let writes =
                tools.filter(|tool| tool.access() == Access::Write && tool.service() != Service::Control);
            let mut names: BTreeSet<&str> = writes.map(|tool| tool.name()).collect();
            if names.is_empty() {
                names.extend(self.release.tools().first().map(|tool| tool.name()));
            }
            lines.push(format!(
                "permissions: {{ write: [{}] }} # as its credentials name them",
                joined(&names)
            ));
        }
        if !missing.cannot.is_empty() {
            lines.push(format!("cannot: [{}]", missing.cannot.join(", ")));
            lines.push(format!(
                "# Or, if it can do those, bind its tools to these with `is`: {}.",
                joined(&missing.tools_of_cannot)
            ));
        }
        if !missing.tools.is_empty() {
            lines.push(format!(
                "# List under `tools`, or bind with `is` under `own_tools`: {}.",
                joined(&missing.tools)
            ));
        }
        let has_recorded_tools = self.release.spec.own_tools.iter().any(|own| own.is.is_none());
        if !lines.is_empty() && has_recorded_tools && self.release.base_scenario().is_none() {
            lines.push(
                "scenario: FILE # one that it passes in `run`, from which tests of its own tools are derived"
                    .to_owned(),
            );
        }
        lines.extend(missing.others.iter().map(|reason| format!("# {reason}")));
        lines
    }

    /// A heading and the lines to add to the release file, if some test cannot be judged without them.
    pub fn missing_note(&self) -> Option<(String, Vec<String>)> {
        let lines = self.missing_lines();
        let tests = counted(self.missing().tests, "test");
        (!lines.is_empty())
            .then(|| (format!("{tests} will not be judged until the release file has these lines:"), lines))
    }
}
