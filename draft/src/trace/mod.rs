//! Drafts a scenario from a trace of an incident.
//!
//! A file becomes spans (`file`, `otlp`, `langfuse`), and the spans become calls (`calls`). From those come the tools
//! (`tool`), the faults and the intents (`incident`), and the answers (`answers`). docs/reference/draft-traces.md has the
//! rules.

mod access;
mod answers;
mod calls;
mod content;
mod conventions;
mod error;
mod failure;
mod file;
mod incident;
mod langfuse;
mod lookup;
mod otlp;
mod prompts;
mod request;
mod span;
mod tool;

use std::collections::BTreeMap;

use dryworld_audit::redacted;
use dryworld_harness::RecordedCall;
use dryworld_input::Document;
use dryworld_sim::Scenario;
use dryworld_world::{FINISH, OwnToolSpec};
use serde_json::{Value, json};

use self::answers::FaultlessCalls;
use self::calls::TracedCall;
use self::file::TraceFile;
use self::incident::Incident;
use self::tool::Tool;
use crate::pseudonymizer::{Privacy, Pseudonymizer};
use crate::{Draft, distinct, scenario_name};

pub use error::TraceError;

/// The longest task that a scenario may have.
const MAX_TASK_BYTES: usize = 64 << 10;

/// What the user has chosen for a draft from a trace.
pub struct TraceSettings<'a> {
    /// The text from which the scenario's name is made.
    pub name: &'a str,
    /// The task, in place of the one in the trace.
    pub task: Option<&'a str>,
    /// The id of the trace, or the start of it, for a file that has several.
    pub trace_id: Option<&'a str>,
    /// What the draft must not show.
    pub privacy: &'a Privacy,
}

impl Draft {
    /// Drafts a scenario from `text`, which is OTLP JSON or a Langfuse export.
    pub fn from_trace(text: &str, settings: &TraceSettings<'_>) -> Result<Self, TraceError> {
        let file = TraceFile::parse(text)?;
        let has_more_pages = file.has_more_pages;
        let tree = file.choose(settings.trace_id)?;
        let mut span_remarks = Vec::new();
        let is_orphan =
            |index: usize| conventions::is_tool_span(&tree.spans[index]) && tree.lacks_parent(index);
        if has_more_pages || (0..tree.spans.len()).any(is_orphan) {
            span_remarks.push(
                "The file has only a part of the trace, so calls may be missing. Export all of it, if you can.".to_owned(),
            );
        }
        let mut definitions = prompts::definitions(&tree);
        let mut calls = calls::calls(&tree, &definitions, &mut span_remarks)?;
        let offers_finish = definitions.remove(FINISH).is_some();
        calls.retain(|call| call.recorded.tool != FINISH);
        let routes = tool::assign_routes(&mut calls);

        let task = settings.task.map(str::to_owned).or_else(|| prompts::task(&tree));
        let pseudonymizer = replace_personal_details(task.as_deref(), &routes, &mut calls, settings.privacy);
        let task = task.map(|task| redacted(&pseudonymizer.replace_in_text(&task)).trim().to_owned());
        let tools: BTreeMap<String, Tool> = definitions
            .iter()
            .map(|(name, definition)| {
                (name.clone(), Tool::guess(name, definition, routes.get(name), &calls, &pseudonymizer))
            })
            .collect();

        let incident = Incident::explain(&calls, &tools);
        let mut remarks = incident.fault_remarks();
        remarks.extend(span_remarks);
        let intents = incident.intents(&mut remarks);
        remarks.extend(connection_remarks(&tools, &calls));
        remarks.push(pseudonymizer.summary().replace("record again", "draft again"));
        let own_tools = own_tools(&tools, &incident, &mut remarks);

        let scenario = json!({
            "version": 1,
            "name": scenario_name(settings.name),
            "label": "recorded",
            "isolate": (!routes.is_empty()).then_some(true),
            "task_finish": (!offers_finish).then_some(false),
            "at_least_once": incident.needs_at_least_once().then_some(true),
            "task": task.filter(|task| task.len() <= MAX_TASK_BYTES),
            "intents": (!intents.is_empty()).then_some(intents),
            "own_tools": own_tools,
        });
        let complete = calls.iter().all(|call| {
            let tool = &call.recorded.tool;
            let is_answered = own_tools.iter().any(|spec| spec.name == *tool && !spec.answers.is_empty());
            is_answered && (call.recorded.outcome.is_some() || tools[tool].guess.is_some())
        });
        let draft = loadable(scenario, distinct(remarks.into_iter()));
        Ok(Self { complete: complete && draft.complete, ..draft })
    }
}

/// Replaces the secrets and personal details in `calls`, and returns what replaces them elsewhere.
fn replace_personal_details(
    task: Option<&str>,
    routes: &BTreeMap<String, String>,
    calls: &mut [TracedCall],
    privacy: &Privacy,
) -> Pseudonymizer {
    let paths = routes.values().filter_map(|route| route.splitn(4, '/').nth(3));
    let paths = paths.map(|path| path.replace("%40", "@").replace('/', " "));
    let texts: Vec<String> = task.map(str::to_owned).into_iter().chain(paths).collect();
    let recorded: Vec<RecordedCall> = calls.iter().map(|call| call.recorded.clone()).collect();
    let pseudonymizer = Pseudonymizer::learn(&texts.join("\n"), &recorded, privacy);
    for call in calls {
        pseudonymizer.replace_in_call(&mut call.recorded);
    }
    pseudonymizer
}

/// The entries under `own_tools`. What is guessed in each is added to `remarks`.
fn own_tools(
    tools: &BTreeMap<String, Tool>,
    incident: &Incident<'_>,
    remarks: &mut Vec<String>,
) -> Vec<OwnToolSpec> {
    let faultless = FaultlessCalls::of(incident);
    let mut specs = Vec::new();
    for tool in tools.values() {
        let answers = faultless.answers(tool, incident, remarks);
        if !answers.is_empty() {
            remarks.extend(tool.remarks());
        }
        specs.push(OwnToolSpec { answers, ..tool.spec.clone() });
    }
    if let Some(reads) = names(specs.iter().filter(|spec| spec.effect.is_none())) {
        remarks.push(format!(
            "These tools are taken only to read: {reads}. Give an `effect` to any that writes."
        ));
    }
    if let Some(unanswered) = names(specs.iter().filter(|spec| spec.answers.is_empty())) {
        remarks.push(format!(
            "The trace has no answer from these tools, so a run that calls one is not judged: {unanswered}. Add \
             `answers` to those that your agent may call, and check their `effect`."
        ));
    }
    specs
}

/// Says how the agent's calls reach the tools that it called in the trace.
fn connection_remarks(tools: &BTreeMap<String, Tool>, calls: &[TracedCall]) -> Vec<String> {
    let called = || {
        let specs = tools.values().map(|tool| &tool.spec);
        specs.filter(|spec| calls.iter().any(|call| call.recorded.tool == spec.name))
    };
    let mut remarks = Vec::new();
    if let Some(routed) = names(called().filter(|spec| spec.http.is_some())) {
        remarks.push(format!(
            "These tools answer at their real URLs, under isolation: {routed}. A trace has no HTTP bodies, so check \
             that each request has the tool's arguments as its fields, and that each response is the tool's result."
        ));
    }
    let retries_inside =
        |spec: &&OwnToolSpec| calls.iter().any(|call| call.recorded.tool == spec.name && call.retries_inside);
    let unrouted = || called().filter(|spec| spec.http.is_none());
    if let Some(retrying) = names(unrouted().filter(retries_inside)) {
        remarks.push(format!(
            "These tools retry by themselves, so replacing them through `outward` or MCP would hide the bug: {retrying}. \
             Give each of their requests a tool with `http`, and run with --isolate (docs/own-tools.md)."
        ));
    }
    if let Some(others) = names(unrouted().filter(|spec| !retries_inside(spec))) {
        remarks.push(format!(
            "Connect these tools before you run the agent, or it will call the real ones: {others}. Point its MCP \
             client at DRYWORLD_MCP_URL, or wrap each function in `outward` (docs/python.md, docs/typescript.md), or \
             give the tool its `http` and run with --isolate (docs/own-tools.md). Delete a tool that reaches nothing."
        ));
    }
    remarks
}

/// The names of `tools` with commas between them. `None` if there are no tools.
fn names<'a>(tools: impl Iterator<Item = &'a OwnToolSpec>) -> Option<String> {
    let names: Vec<&str> = tools.map(|tool| tool.name.as_str()).collect();
    (!names.is_empty()).then(|| names.join(", "))
}

/// The draft of `scenario`, without whatever a scenario file may not have.
///
/// A trace can hold anything, such as a schema that refers to another file. A tool that does not load loses its
/// schema, and then is left out. The intents are then left for the owner to write if they do not load either.
fn loadable(mut scenario: Value, mut remarks: Vec<String>) -> Draft {
    let mut complete = true;
    if load_error(&scenario).is_some() {
        let mut kept = Vec::new();
        for mut tool in scenario["own_tools"].as_array().cloned().unwrap_or_default() {
            let name = tool["name"].as_str().unwrap_or_default().to_owned();
            let alone = |tool: &Value| json!({"version": 1, "name": "draft", "own_tools": [tool]});
            if let Some(error) = load_error(&alone(&tool)) {
                tool["schema"] = json!({"type": "object"});
                if load_error(&alone(&tool)).is_some() {
                    remarks.push(format!("{name} is left out, because it would not load: {error}"));
                    complete = false;
                    continue;
                }
                remarks.push(format!("The schema of {name} is left out, because it would not load: {error}"));
            }
            kept.push(tool);
        }
        scenario["own_tools"] = kept.into();
    }
    if let Some(error) = load_error(&scenario) {
        remarks.push(format!("The intents are left out, because they would not load: {error}"));
        scenario["intents"] = Value::Null;
    }
    Draft { complete, ..Draft::from_scenario(scenario, remarks) }
}

fn load_error(scenario: &Value) -> Option<String> {
    let text = Draft::from_scenario(scenario.clone(), Vec::new()).text;
    let loaded = Document::parse("draft", &text)
        .and_then(|document| Scenario::read(&document, |_| Err(String::new())));
    loaded.err().map(|error| redacted(&error.message).trim().to_owned())
}
