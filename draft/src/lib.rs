//! Drafts a scenario file from the tool calls that `dryworld record` has recorded.
//!
//! [`Draft::from_recording`] replaces secrets and personal details, guesses what each writing tool does, and turns
//! the calls into recorded answers and intents. [`regenerate`] goes further, and replaces every recorded value so
//! that the scenario can be labelled synthetic. [`Draft::from_backend_run`] drafts a `solution` instead, and
//! [`OpenApiFile::draft`] drafts tools from an API's description. None does any I/O.

mod answers;
mod effect_guess;
mod explored;
mod identifier;
mod kept;
mod leaves;
mod openapi;
mod pseudonymizer;
mod regenerate;
mod solution;
mod trace;
mod unfinished;
mod verbs;
mod yaml;

use dryworld_audit::redacted;
use dryworld_harness::{RecordedCall, RecordedSession};
use dryworld_input::Json;
use dryworld_world::OwnToolSpec;
use serde::Serialize;
use serde_json::{Value, json};

use answers::{ClassifiedCall, recorded_answers};
use effect_guess::{EffectGuess, Intent};
use pseudonymizer::Pseudonymizer;

pub use explored::{AnswerToCheck, ExploredDraft, Findings};
pub use openapi::{BaseUrl, InvalidBaseUrl, OpenApiFile, OpenApiSettings};
pub use pseudonymizer::Privacy;
pub use regenerate::regenerate;
pub use trace::{TraceError, TraceSettings};

/// The longest name that a scenario may have.
const MAX_NAME_BYTES: usize = 80;

/// A drafted scenario file, with what its owner should check in it.
pub struct Draft {
    /// The file's content, in YAML.
    pub text: String,
    /// What the owner should check. The file also has these, as comments at its top.
    pub remarks: Vec<String>,
    /// Whether the file has an answer for all that the agent asked for.
    pub complete: bool,
}

/// The keys that a drafted scenario file has.
#[derive(Serialize)]
struct ScenarioFile {
    version: u32,
    name: String,
    label: &'static str,
    task: String,
    intents: Vec<Intent>,
    own_tools: Vec<OwnToolSpec>,
}

impl Draft {
    /// Drafts the scenario called `name` from the `session` in which an agent worked on `task`.
    pub fn from_recording(name: &str, task: &str, session: RecordedSession, privacy: &Privacy) -> Self {
        let RecordedSession { tools, mut calls, unsimulated_methods, asking_tools } = session;
        let pseudonymizer = Pseudonymizer::learn(task, &calls, privacy);
        for call in &mut calls {
            pseudonymizer.replace_in_call(call);
        }
        // One for each of `tools`: `None` if it only reads.
        let guesses: Vec<Option<EffectGuess>> = tools
            .iter()
            .map(|tool| (tool["read_only"] != true).then(|| EffectGuess::of(tool, &calls)))
            .collect();
        let guess_for = |call: &RecordedCall| {
            let position = tools.iter().position(|tool| tool["name"] == call.tool)?;
            guesses[position].as_ref()
        };
        let classified: Vec<ClassifiedCall<'_>> =
            calls.iter().map(|call| ClassifiedCall { call, guess: guess_for(call) }).collect();
        let unanswered_tools =
            distinct(calls.iter().filter(|call| call.outcome.is_none()).map(|call| call.tool.as_str()));

        let file = ScenarioFile {
            version: 1,
            name: scenario_name(name),
            label: "recorded",
            task: pseudonymizer.replace_in_text(task),
            intents: distinct(classified.iter().flat_map(ClassifiedCall::intents)),
            own_tools: tools
                .iter()
                .zip(&guesses)
                .map(|(tool, guess)| own_tool(tool, guess.as_ref(), &classified))
                .collect(),
        };
        let mut remarks = remarks(&pseudonymizer, &guesses, &unanswered_tools);
        remarks.extend(asking_tools.iter().map(|tool| {
            format!("{tool} asked the client for input. In a simulated run it asks nothing, and gives its recorded answer.")
        }));
        remarks.extend(unsimulated_methods.iter().map(|method| {
            format!(
                "The agent used {method}, which is not simulated, so a run in which it does so is not judged."
            )
        }));
        let complete = unanswered_tools.is_empty() && unsimulated_methods.is_empty();
        Self { text: yaml::document(&remarks, &json!(file)), remarks, complete }
    }
}

/// `text` as the name of a scenario.
fn scenario_name(text: &str) -> String {
    let name: String = text.chars().map(|c| if c.is_alphanumeric() { c } else { '-' }).collect();
    let name = name.trim_matches('-');
    if name.is_empty() {
        "draft".to_owned()
    } else {
        name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned()
    }
}

/// The entry under `own_tools` for one tool of the server's list.
fn own_tool(tool: &Value, guess: Option<&EffectGuess>, calls: &[ClassifiedCall<'_>]) -> OwnToolSpec {
    let name = tool["name"].as_str().unwrap_or_default();
    OwnToolSpec {
        name: name.to_owned(),
        description: redacted(tool["description"].as_str().unwrap_or_default()).trim().to_owned(),
        schema: Some(Json(tool["input_schema"].clone())),
        answers: recorded_answers(name, calls),
        ..guess.map(EffectGuess::spec).unwrap_or_default()
    }
}

fn remarks(
    pseudonymizer: &Pseudonymizer,
    guesses: &[Option<EffectGuess>],
    unanswered_tools: &[&str],
) -> Vec<String> {
    let mut remarks = vec![pseudonymizer.summary()];
    remarks.extend(guesses.iter().flatten().map(EffectGuess::remark));
    remarks.push(
        "The intents are the writes that the agent made. Check that they are what the task asks for."
            .to_owned(),
    );
    for tool in unanswered_tools {
        remarks.push(format!(
            "A call to {tool} has no answer, so no run can be judged past it. Add one under its `answers`, or \
             record again with --forward-writes {tool}, or with --reads {tool} if it changes nothing."
        ));
    }
    remarks
}

/// `items` without duplicates, in the order in which they first appear.
fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}
