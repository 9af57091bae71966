//! The attributes by which each convention marks a call to a tool: OpenTelemetry's GenAI conventions, OpenInference,
//! Langfuse and the Vercel AI SDK.

use serde_json::Value;

use super::content::decoded;
use super::span::Span;

const GENAI_OPERATION: &str = "gen_ai.operation.name";
const OPENINFERENCE_KIND: &str = "openinference.span.kind";
const LANGFUSE_TYPE: &str = "langfuse.observation.type";
const VERCEL_TOOL: &str = "ai.toolCall.name";

const TOOL_NAME: &[&str] = &["gen_ai.tool.name", "tool.name", VERCEL_TOOL];
const CALL_ID: &[&str] = &["gen_ai.tool.call.id", "tool.id", "tool_call.id", "ai.toolCall.id"];
const ARGUMENTS: &[&str] =
    &["gen_ai.tool.call.arguments", "ai.toolCall.args", "input.value", "langfuse.observation.input"];
const RESULT: &[&str] =
    &["gen_ai.tool.call.result", "ai.toolCall.result", "output.value", "langfuse.observation.output"];
/// What OpenInference writes in place of content that it was told to hide.
pub(super) const HIDDEN: &str = "__REDACTED__";
/// The longest name that a scenario's tool may have, less the prefix that a reserved name gets.
const MAX_NAME_CHARS: usize = 120;

fn has_value(span: &Span, attribute: &str, wanted: &[&str]) -> bool {
    span.text(&[attribute]).is_some_and(|value| wanted.iter().any(|one| value.eq_ignore_ascii_case(one)))
}

pub(super) fn is_tool_span(span: &Span) -> bool {
    let is_marked = has_value(span, GENAI_OPERATION, &["execute_tool"])
        || has_value(span, OPENINFERENCE_KIND, &["tool"])
        || has_value(span, LANGFUSE_TYPE, &["tool"])
        || span.text(&[VERCEL_TOOL]).is_some();
    // OpenInference gives the kind TOOL to a handoff between two agents too.
    let is_handoff = span.name.starts_with("handoff") && span.text(TOOL_NAME).is_none();
    is_marked && !is_handoff
}

pub(super) fn is_model_span(span: &Span) -> bool {
    has_value(span, GENAI_OPERATION, &["chat", "generate_content", "text_completion", "embeddings"])
        || has_value(span, OPENINFERENCE_KIND, &["llm", "embedding"])
        || has_value(span, LANGFUSE_TYPE, &["generation", "embedding"])
        || span.text(&["ai.model.id"]).is_some_and(|_| span.text(&[VERCEL_TOOL]).is_none())
}

/// The name of a tool span's tool, as a scenario can have it.
pub(super) fn tool_name(span: &Span) -> String {
    valid_tool_name(span.text(TOOL_NAME).unwrap_or_else(|| span.name.trim_start_matches("execute_tool ")))
}

/// `name` with `_` for each character that a tool's name may not have.
pub(super) fn valid_tool_name(name: &str) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let name: String =
        name.chars().take(MAX_NAME_CHARS).map(|c| if is_allowed(c) { c } else { '_' }).collect();
    // Faults and approvals have a use of their own for these two names.
    if matches!(name.to_lowercase().as_str(), "" | "model" | "approval_request") {
        format!("tool_{name}")
    } else {
        name
    }
}

/// The id that the model gave to the call.
pub(super) fn call_id(span: &Span) -> Option<&str> {
    span.text(CALL_ID)
}

/// `None` if the arguments were not captured.
pub(super) fn arguments(span: &Span) -> Option<Value> {
    span.attribute(ARGUMENTS).filter(|value| **value != HIDDEN).map(decoded)
}

/// `None` if the result was not captured, or the call failed without one.
pub(super) fn result(span: &Span) -> Option<Value> {
    span.attribute(RESULT).filter(|value| **value != HIDDEN).map(decoded)
}

/// The convention that a tool span follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Convention {
    GenAi,
    OpenInference,
    Langfuse,
    VercelAi,
}

impl Convention {
    pub(super) fn of(tool_span: &Span) -> Self {
        let has = |attribute: &str| tool_span.text(&[attribute]).is_some();
        if has(OPENINFERENCE_KIND) {
            Self::OpenInference
        } else if has(VERCEL_TOOL) {
            Self::VercelAi
        } else if has(GENAI_OPERATION) {
            Self::GenAi
        } else {
            Self::Langfuse
        }
    }

    /// How to make its instrumentations capture arguments and results.
    pub(super) fn content_setting(self) -> &'static str {
        match self {
            Self::GenAi => {
                "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY and \
                 OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental, or for Pydantic AI `include_content=True`."
            }
            Self::OpenInference => {
                "Unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS. For the OpenAI Agents SDK, also leave \
                 `trace_include_sensitive_data` on."
            }
            Self::Langfuse => {
                "In Langfuse's SDK, leave `capture_input` and `capture_output` on. The download of a very large trace \
                 has no content either: ask the API for its observations, with `fields=core,basic,io,metadata`."
            }
            Self::VercelAi => {
                "Set `recordInputs` and `recordOutputs` to true in the AI SDK's telemetry settings."
            }
        }
    }
}
