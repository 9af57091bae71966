//! Reads a file of traces, and picks the trace to draft from.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_audit::redacted;
use jiff::Timestamp;
use serde_json::Value;

use super::conventions::{is_tool_span, tool_name};
use super::error::TraceError;
use super::request::Request;
use super::span::{Span, SpanTree};
use super::{langfuse, otlp};

const MAX_TRACES_LISTED: usize = 20;
const MAX_TOOLS_LISTED: usize = 5;

/// The spans of all the traces in a file.
pub(super) struct TraceFile {
    spans: Vec<Span>,
    /// Whether the file itself says that it has only some of the spans.
    pub(super) has_more_pages: bool,
}

impl TraceFile {
    /// Reads one JSON document, or several that follow each other as in JSON Lines.
    pub(super) fn parse(text: &str) -> Result<Self, TraceError> {
        let mut file = Self { spans: Vec::new(), has_more_pages: false };
        let mut other_format = None;
        for document in serde_json::Deserializer::from_str(text).into_iter::<Value>() {
            let document = document.map_err(|error| syntax_error(&error))?;
            for part in document.as_array().map_or(std::slice::from_ref(&document), Vec::as_slice) {
                file.spans.extend(otlp::spans(part));
                file.spans.extend(langfuse::spans(part));
                other_format = other_format.or_else(|| format_name(part));
            }
            file.has_more_pages = langfuse::has_more_pages(&document);
        }
        if file.spans.is_empty() {
            return Err(TraceError::OtherFormat(other_format.unwrap_or("JSON with no spans in it")));
        }
        // An exporter that retries may deliver a span twice.
        let mut seen = BTreeSet::new();
        file.spans.retain(|span| span.id.is_empty() || seen.insert((span.trace_id.clone(), span.id.clone())));
        Ok(file)
    }

    /// The trace whose id starts with `wanted`, or else the only one that has tool calls.
    pub(super) fn choose(self, wanted: Option<&str>) -> Result<SpanTree, TraceError> {
        let mut tool_spans: BTreeMap<&str, Vec<&Span>> = BTreeMap::new();
        for span in self.spans.iter().filter(|span| is_tool_span(span)) {
            tool_spans.entry(&span.trace_id).or_default().push(span);
        }
        if tool_spans.is_empty() {
            return Err(TraceError::NoToolSpans(self.spans.len()));
        }
        let prefix = otlp::hex_id(wanted.unwrap_or_default().trim()).to_lowercase();
        let mut fitting = tool_spans.clone();
        fitting.retain(|id, _| id.to_lowercase().starts_with(&prefix));
        let id = match fitting.keys().collect::<Vec<_>>()[..] {
            [] => return Err(TraceError::UnknownTrace(listing(&tool_spans))),
            [id] => *id,
            _ => return Err(TraceError::SeveralTraces(listing(&fitting))),
        };
        let mut spans: Vec<Span> = self.spans.iter().filter(|span| span.trace_id == id).cloned().collect();
        spans.extend(self.detached_requests(id, &tool_spans));
        Ok(SpanTree::new(spans))
    }

    /// The HTTP requests that the tools of the trace `id` made, but that were exported as traces of their own, as
    /// OpenInference's LangChain instrumentation has it. Each is made a child of the only tool span that was open.
    fn detached_requests(&self, id: &str, tool_spans: &BTreeMap<&str, Vec<&Span>>) -> Vec<Span> {
        let mut requests = Vec::new();
        for span in &self.spans {
            if !span.parent_id.is_empty() || span.trace_id == id || Request::of(span).is_none() {
                continue;
            }
            if !tool_spans[id].iter().any(|tool| tool.covers(span)) {
                continue;
            }
            let mut open = tool_spans.values().flatten().filter(|tool| tool.covers(span));
            if let (Some(tool), None) = (open.next(), open.next()) {
                requests.push(Span { parent_id: tool.id.clone(), ..span.clone() });
            }
        }
        requests
    }
}

fn syntax_error(error: &serde_json::Error) -> TraceError {
    if error.is_eof() {
        return TraceError::CutOff { line: error.line() };
    }
    let message = error.to_string();
    let problem = message.split(" at line ").next().unwrap_or_default().to_owned();
    TraceError::NotJson { line: error.line(), problem }
}

/// What `document` is, if it is a kind of telemetry that is easily mistaken for one that is read.
fn format_name(document: &Value) -> Option<&'static str> {
    let has = |name: &str| document.get(name).is_some();
    if has("resourceLogs") || has("resourceMetrics") {
        Some("OpenTelemetry's logs or metrics, and not its traces")
    } else if document["data"][0].get("spans").is_some() {
        Some("a trace in Jaeger's own format")
    } else if has("localEndpoint") {
        Some("a trace in Zipkin's format")
    } else if document["context"].get("span_id").is_some() {
        Some("the output of OpenTelemetry's console exporter")
    } else if has("htmlPath") || has("bookmarked") {
        Some("a Langfuse trace without its observations, which Download JSON on the trace's page includes")
    } else {
        None
    }
}

/// A line for each trace: its id, when its first tool call began, and its tools. Those with failed calls come first.
fn listing(tool_spans: &BTreeMap<&str, Vec<&Span>>) -> String {
    let start = |spans: &[&Span]| spans.iter().map(|span| span.start).min().unwrap_or_default();
    let failed = |spans: &[&Span]| spans.iter().filter(|span| span.error.is_some()).count();
    let mut traces: Vec<_> = tool_spans.iter().collect();
    traces.sort_by_key(|(_, spans)| (failed(spans) == 0, start(spans)));
    let mut lines = Vec::new();
    for (id, spans) in traces.iter().take(MAX_TRACES_LISTED) {
        let time = Timestamp::from_nanosecond(start(spans)).unwrap_or_default();
        let tools: BTreeSet<String> = spans.iter().map(|span| tool_name(span)).collect();
        let tools = tools.into_iter().take(MAX_TOOLS_LISTED).collect::<Vec<_>>().join(", ");
        let counts = format!("tool calls: {}, failed: {}", spans.len(), failed(spans));
        lines.push(format!("  {}  {time:.0}  {counts}  ({})", id.escape_debug(), redacted(&tools)));
    }
    if traces.len() > MAX_TRACES_LISTED {
        lines.push(format!("  and {} more", traces.len() - MAX_TRACES_LISTED));
    }
    lines.join("\n")
}
