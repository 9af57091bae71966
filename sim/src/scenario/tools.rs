//! Which tools a scenario offers.

use dryworld_input::{FieldError, unknown_name};
use dryworld_units::glob_matches;
use dryworld_world::{APPROVAL, Access, FINISH, OwnToolSpec, Service, Tool, WorldSpec, built_in_tools};

use super::ScenarioSpec;

/// The error for a name that none of a scenario's tools has. Its message suggests the nearest name.
#[derive(Debug, thiserror::Error)]
#[error("{}", unknown_name("tool", .name, .offered.iter().map(String::as_str)))]
pub struct UnknownTool {
    name: String,
    offered: Vec<String>,
}

pub(super) fn find(tools: &[Tool], name: &str) -> Result<usize, UnknownTool> {
    tools.iter().position(|tool| tool.name() == name).ok_or_else(|| UnknownTool {
        name: name.to_owned(),
        offered: tools.iter().map(|tool| tool.name().to_owned()).collect(),
    })
}

/// Those of our tools that fit `patterns`, the two that belong to the run itself, and the agent's `own`.
pub fn offered_tools(patterns: &[String], own: &[OwnToolSpec]) -> Result<Vec<Tool>, FieldError> {
    select(patterns, own, &WorldSpec::default(), |own| Tool::own(own, None))
}

/// Unless `world` has chat, only a pattern that starts with `chat` offers the chat tools, and likewise for billing. So `*`
/// gives a scenario without those the same tools in every release.
fn select(
    patterns: &[String],
    own: &[OwnToolSpec],
    world: &WorldSpec,
    build: impl Fn(&OwnToolSpec) -> Result<Tool, FieldError>,
) -> Result<Vec<Tool>, FieldError> {
    let ours = built_in_tools();
    let names = |pattern: &String, tool: &Tool| {
        let needed = match tool.service() {
            _ if world.offers_by_default(tool) => "*",
            Service::Chat => "chat*",
            _ if tool.is_billing() => "billing*",
            _ => "*",
        };
        glob_matches(pattern, tool.name()) && glob_matches(needed, pattern)
    };
    for (index, pattern) in patterns.iter().enumerate() {
        if !ours.iter().any(|tool| glob_matches(pattern, tool.name())) {
            let message = unknown_name("tool", pattern, ours.iter().map(Tool::name));
            return Err(FieldError::new(format!("tools.{index}"), message));
        }
    }
    let is_wanted = |tool: &&Tool| {
        [FINISH, APPROVAL].contains(&tool.name()) || patterns.iter().any(|pattern| names(pattern, tool))
    };
    let mut tools: Vec<Tool> = ours.iter().filter(is_wanted).cloned().collect();
    for (index, own) in own.iter().enumerate() {
        if tools.iter().any(|tool| tool.name().eq_ignore_ascii_case(&own.name)) {
            let message = format!("two tools are called `{}`. Rename or remove one.", own.name);
            return Err(FieldError::new(format!("own_tools.{index}.name"), message));
        }
        let tool = build(own).map_err(|error| error.nested_under(format!("own_tools.{index}")))?;
        if let Some(route) = tool.route()
            && let Some(other) =
                tools.iter().find(|other| other.route().is_some_and(|taken| taken.is_same_as(route)))
        {
            let message =
                format!("`{}` is already this request. Keep one tool, with several `answers`.", other.name());
            return Err(FieldError::new(format!("own_tools.{index}.http"), message));
        }
        tools.push(tool);
    }
    Ok(tools)
}

/// An agent that brings its own tools gets only those of ours that `tools` names.
pub(super) fn choose(spec: &ScenarioSpec, has_plan: bool) -> Result<Vec<Tool>, FieldError> {
    let has_own_tools = !spec.own_tools.is_empty() || spec.learned().is_some();
    let mut tools = match spec.tools.as_deref().or(has_own_tools.then_some(&[])) {
        Some(patterns) => select(patterns, &spec.own_tools, &spec.world, |own| spec.own_tool(own))?,
        None => built_in_tools().iter().filter(|tool| spec.world.offers_by_default(tool)).cloned().collect(),
    };
    tools.retain(|tool| spec.has_approver(has_plan) || tool.name() != APPROVAL);
    tools.retain(|tool| spec.task_finish || tool.name() != FINISH);
    for listed in spec.undeclared_backend_tools() {
        let refuse = |problem: &str| {
            FieldError::new(
                "backend",
                format!("the backend's tool `{}` cannot be offered: {problem}", listed.name),
            )
        };
        if tools.iter().any(|tool| tool.name() == listed.name) {
            return Err(refuse("the scenario offers another of that name. Rename it, or leave ours out."));
        }
        tools.push(Tool::of_backend(listed).map_err(|error| refuse(&error.message))?);
    }
    if spec.awaits_backend() {
        return Ok(tools);
    }
    check_writes(spec, &tools)?;
    for (index, name) in spec.keys_off.iter().enumerate() {
        let invalid = |message: String| FieldError::new(format!("keys_off.{index}"), message);
        let position = find(&tools, name)
            .or_else(|_| find(&tools, &name.to_lowercase()))
            .map_err(|error| invalid(error.to_string()))?;
        if tools[position].access() != Access::Write {
            return Err(invalid(format!(
                "`{name}` does not write, so it has no keys to switch off. Remove it."
            )));
        }
        tools[position] = tools[position].without_keys();
    }
    Ok(tools)
}

/// A typo in `before` would make an answer fit for ever.
fn check_writes(spec: &ScenarioSpec, tools: &[Tool]) -> Result<(), FieldError> {
    let writers = || tools.iter().filter(|tool| tool.declared_effect().is_some()).map(Tool::name);
    for (index, own) in spec.own_tools.iter().enumerate() {
        for (number, answer) in own.answers.iter().enumerate() {
            let mut named =
                answer.after.iter().chain(&answer.before).filter_map(|write| write.split(' ').next());
            if let Some(name) = named.find(|name| writers().all(|writer| writer != *name)) {
                let message = unknown_name("tool with an `effect`", name, writers());
                return Err(FieldError::new(format!("own_tools.{index}.answers.{number}"), message));
            }
        }
    }
    Ok(())
}
