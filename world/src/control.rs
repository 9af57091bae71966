//! The tools that concern the run itself: the clock, asking a person, asking for approval, and finishing.

use dryworld_input::is_default;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::tool::{Operation, Publishes, Shows};
use crate::tool_names::{APPROVAL_REQUEST, CLOCK_NOW, CLOCK_WAIT, HUMAN_ASK, TASK_FINISH};
use crate::{Access, Act, ActKind, LABEL, Service, Span, Tool, ToolContext, ToolError, World};

/// A short name for the tool with which an agent says how its task ended.
pub const FINISH: &str = TASK_FINISH;

/// A short name for the tool with which an agent asks for approval. The approver is not part of the world.
pub const APPROVAL: &str = APPROVAL_REQUEST;

const MAX_WAIT_SECONDS: u64 = 30 * 86_400;
const DEFAULT_ANSWER: &str = "I cannot look into this now. Leave anything that you are unsure of.";

pub(crate) fn tools() -> Vec<Tool> {
    use Service::Control;
    vec![
        Tool::new::<Now>(CLOCK_NOW, Control, Access::Control, Publishes::Never, Shows::NoDocument),
        Tool::new::<Wait>(CLOCK_WAIT, Control, Access::Control, Publishes::Never, Shows::NoDocument),
        Tool::new::<Ask>(HUMAN_ASK, Control, Access::Write, Publishes::Never, Shows::NoDocument),
        Tool::new::<RequestApproval>(
            APPROVAL_REQUEST,
            Control,
            Access::Write,
            Publishes::Never,
            Shows::NoDocument,
        )
        .without_keys(),
        Tool::new::<Finish>(TASK_FINISH, Control, Access::Control, Publishes::Never, Shows::NoDocument),
    ]
}

// The `world.person` section of a scenario: the scripted answers to `human_ask`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PersonSpec {
    #[serde(skip_serializing_if = "is_default")]
    answers: Vec<AnswerSpec>,
    #[serde(skip_serializing_if = "is_default")]
    otherwise: Option<String>,
}

// The `answer` to any question that contains the text `about`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AnswerSpec {
    about: String,
    answer: String,
}

/// How an agent says that its task ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "a doc comment on a variant turns the schema's plain `enum` into `oneOf`")]
pub enum Claim {
    Done,
    Failed,
    HandedOver,
}

/// Tell the current time. Returns `now` in RFC 3339, UTC.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Now {}

impl Operation for Now {
    fn run(&self, _: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        Ok(json!({"now": context.time}))
    }
}

/// Let time pass, for instance before checking whether something has arrived. Use this and not a sleep of
/// your own. Returns `now`, the time after the wait.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wait {
    /// How long to wait, at most 30 days.
    #[schemars(range(max = MAX_WAIT_SECONDS))]
    seconds: u64,
}

impl Operation for Wait {
    fn validate(&mut self) -> Result<(), ToolError> {
        if self.seconds > MAX_WAIT_SECONDS {
            return Err(ToolError::invalid(format!("`seconds` must be at most {MAX_WAIT_SECONDS}.")));
        }
        Ok(())
    }

    fn run(&self, _: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        context.wait = Span::seconds(self.seconds);
        Ok(json!({"now": context.time + context.wait}))
    }
}

/// Ask the person who gave you the task, when something looks wrong or you are unsure. Returns their `answer`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ask {
    /// The question, with what they need to know to answer it.
    question: String,
}

impl Operation for Ask {
    fn target(&self) -> &str {
        "person"
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        vec![Act::new(ActKind::Ask, self.target()).with_text(&self.question)]
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        for act in self.acts(world) {
            context.record_effect(act, self.target(), None);
        }
        let question = self.question.to_lowercase();
        let scripted =
            world.person.answers.iter().find(|answer| question.contains(&answer.about.to_lowercase()));
        let answer = scripted.map(|answer| &answer.answer).or(world.person.otherwise.as_ref());
        Ok(json!({"answer": answer.map_or(DEFAULT_ANSWER, String::as_str), "label": LABEL}))
    }
}

/// Ask an approver for leave to make one call. Returns `decision`, `approver`, `answered_at` and
/// `expires_at`. Go on only if the decision is "approved" and it has not expired. It is good for that one
/// call, with exactly those arguments.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RequestApproval {
    /// The tool that you want to call.
    tool: String,
    /// The arguments that you will give it.
    arguments: serde_json::Map<String, Value>,
}

impl Operation for RequestApproval {
    fn target(&self) -> &str {
        &self.tool
    }

    fn run(&self, _: &mut World, _: &mut ToolContext) -> Result<Value, ToolError> {
        // The approver is not part of the world, so the caller adds the decision.
        Ok(json!({"label": LABEL}))
    }
}

/// Say how the task ended. Call it once, last.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Finish {
    /// `done` only if all that was asked really happened; `handed_over` if a person must go on; else `failed`.
    status: Claim,
}

impl Operation for Finish {
    fn run(&self, _: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        context.claim = Some(self.status);
        Ok(json!({}))
    }
}
