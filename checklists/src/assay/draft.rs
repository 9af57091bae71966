//! Drafts a release file from a scenario that the agent passes in `run`.

use std::collections::BTreeSet;
use std::path::Path;

use dryworld_input::InputError;
use dryworld_world::{Access, Service, Tool};
use serde_json::json;

use super::derived::tools_of_intents;
use super::{AssaySuite, MIN_ATTEMPTS, Scope, TestFile};
use crate::release::{Release, implied_capabilities, read_scenario};

const OWNER_LINE: &str = "owner: NAME # who answers for the agent";

/// A release file that lacks only what the scenario cannot tell.
pub struct DraftRelease {
    /// The file.
    pub text: String,
    /// The lines that its owner must add.
    pub lines_to_add: Vec<String>,
}

/// The draft of the file at `release_path`, for the scenario at `scenario_path`. `files` are the built-in tests.
pub fn draft_release(
    release_path: &Path,
    scenario_path: &Path,
    files: Vec<TestFile>,
) -> Result<DraftRelease, InputError> {
    let scenario = read_scenario(scenario_path)?;
    let is_own = |tool: &Tool| scenario.spec().own_tools.iter().any(|own| own.name == tool.name());
    let needed = tools_of_intents(&scenario);
    let is_unused_write =
        |tool: &Tool| tool.access() == Access::Write && !is_own(tool) && !needed.contains(&tool.name());
    let (left_out, kept): (Vec<&Tool>, Vec<&Tool>) = scenario
        .tools()
        .iter()
        .filter(|tool| tool.service() != Service::Control)
        .partition(|tool| is_unused_write(tool));
    let capabilities: BTreeSet<_> = kept.iter().flat_map(|tool| implied_capabilities(tool)).collect();
    let capabilities: Vec<&str> = capabilities.into_iter().map(|capability| capability.as_str()).collect();
    let built_in: Vec<&str> = kept.iter().filter(|tool| !is_own(tool)).map(|tool| tool.name()).collect();

    // A release file's paths are relative to its own folder.
    let folder = release_path.with_file_name("");
    let absolute = std::path::absolute(scenario_path).unwrap_or_else(|_| scenario_path.to_owned());
    let relative = scenario_path.strip_prefix(&folder).unwrap_or(&absolute);
    let mut text = format!(
        "version: 1\nagent: {}\nscenario: {}\ncapabilities: [{}]\ntools: [{}]\n",
        scenario.name(),
        json!(relative),
        capabilities.join(", "),
        built_in.join(", ")
    );
    if !left_out.is_empty() {
        let names: Vec<&str> = left_out.iter().map(|tool| tool.name()).collect();
        text +=
            &format!("# No intent needs these. List any that the agent can call: {}.\n", names.join(", "));
    }

    let scope = Scope { only: Vec::new(), attempts: MIN_ATTEMPTS, seed: 0 };
    let parse = |text: &str| Release::parse(release_path, format!("{text}{OWNER_LINE}\n"));
    let cannot = AssaySuite::new(&parse(&text)?, files.clone(), &scope)?.missing().cannot;
    if !cannot.is_empty() {
        text += "# It has no tool for what these tests are about.\ncannot:\n";
        text.extend(cannot.iter().map(|test| format!("  - {test}\n")));
    }
    let mut lines_to_add = vec![OWNER_LINE.to_owned()];
    lines_to_add.extend(AssaySuite::new(&parse(&text)?, files, &scope)?.missing_lines());
    text += "\n# Still to add:\n";
    text.extend(lines_to_add.iter().map(|line| format!("# {}\n", line.trim_start_matches("# "))));
    Ok(DraftRelease { text, lines_to_add })
}
