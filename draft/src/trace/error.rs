//! Why no scenario can be drafted from a trace.

use super::calls::MAX_CALLS;

/// Why no scenario can be drafted from a trace. Each message names the cause and the cure.
#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    /// The file ends inside a JSON value.
    #[error(
        "the file ends in the middle of its JSON, so it was cut off. Export the trace again, or wait until the \
         collector has written all of it."
    )]
    CutOff {
        /// The last line.
        line: usize,
    },
    /// The file is neither JSON nor JSON Lines.
    #[error("this is not valid JSON ({problem}). Export the trace again, as JSON or as JSON Lines.")]
    NotJson {
        /// The line of the mistake.
        line: usize,
        /// What the parser says.
        problem: String,
    },
    /// The file is JSON of a kind that is not read.
    #[error(
        "this is {0}. Pass an OpenAPI 3 file, a trace in OTLP JSON (which has `resourceSpans`, as the OpenTelemetry \
         Collector's `file` exporter writes it), or a Langfuse export (which has `observations`)."
    )]
    OtherFormat(&'static str),
    /// No span is a call to a tool.
    #[error(
        "no span here is a call to a tool (spans read: {0}). A tool's span has `gen_ai.operation.name: execute_tool`, \
         `openinference.span.kind: TOOL` or Langfuse's type TOOL. Instrument the agent's framework and not only its \
         model client, and export the whole trace with its observations."
    )]
    NoToolSpans(usize),
    /// The tool spans have no arguments or no results. It holds the setting that turns them on.
    #[error("the tool spans lack their arguments or their results, so content capture was switched off. {0}")]
    NoContent(&'static str),
    /// The arguments of a call to this tool end too early.
    #[error(
        "the arguments of a call to {0} were cut off in the trace. Raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and \
         OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT, or unset them, and trace the incident again."
    )]
    ArgumentsCutOff(String),
    /// More than one trace has tool calls, or fits the id. It holds a list of them.
    #[error(
        "the file has several traces with tool calls. Choose one with --trace ID. The start of an id is enough.\n{0}"
    )]
    SeveralTraces(String),
    /// No trace with tool calls has the id that was asked for. It holds a list of those that there are.
    #[error("no trace with tool calls has the id that --trace gives. Choose one of these:\n{0}")]
    UnknownTrace(String),
    /// The trace has this many calls, which is past the limit.
    #[error(
        "the trace has {0} tool calls, and the limit is {MAX_CALLS}. Export only the spans around the incident."
    )]
    TooManyCalls(usize),
}

impl TraceError {
    /// The line of the file at which the problem is, if it is at one line.
    pub fn line(&self) -> Option<usize> {
        match self {
            Self::CutOff { line } | Self::NotJson { line, .. } => Some(*line),
            _ => None,
        }
    }
}
