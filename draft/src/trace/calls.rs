//! Finds the calls that reached the outside, each once, however many spans describe it.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_harness::RecordedCall;
use serde_json::Value;

use super::access::is_named_like_a_read;
use super::content::{is_cut_off, named_arguments, unwrapped_result};
use super::conventions::{self, Convention, call_id, is_model_span, is_tool_span, tool_name};
use super::error::TraceError;
use super::failure::{Failure, short_message};
use super::prompts::{Definition, MessageContent};
use super::request::Request;
use super::span::{Span, SpanTree};

pub(super) const MAX_CALLS: usize = 500;

/// One attempt at a call to a tool. A tool that sends its request again by itself makes several in one span.
#[derive(Clone)]
pub(super) struct TracedCall {
    /// Its outcome is the error's text if it failed, and `None` if the trace lacks its result.
    pub(super) recorded: RecordedCall,
    pub(super) failure: Option<Failure>,
    /// The HTTP request that it made. Of several different ones, this is the first that may write.
    pub(super) request: Option<Request>,
    pub(super) has_other_requests: bool,
    /// Whether the tool itself sent its request more than once.
    pub(super) retries_inside: bool,
}

impl TracedCall {
    /// Its result, if it succeeded and the trace has that.
    pub(super) fn result(&self) -> Option<&Value> {
        self.recorded.outcome.as_ref()?.as_ref().ok()
    }
}

/// The calls in the order in which they began.
pub(super) fn calls(
    tree: &SpanTree,
    definitions: &BTreeMap<String, Definition>,
    remarks: &mut Vec<String>,
) -> Result<Vec<TracedCall>, TraceError> {
    let all: Vec<usize> = (0..tree.spans.len()).filter(|index| is_tool_span(&tree.spans[*index])).collect();
    if all.len() > MAX_CALLS {
        return Err(TraceError::TooManyCalls(all.len()));
    }
    let counted = counted_spans(tree, &all, remarks);
    let mut requests = requests_by_tool_span(tree, &counted);
    let in_messages = MessageContent::of(tree);
    let mut calls = Vec::new();
    let (mut has_arguments, mut has_results) = (false, false);
    for index in &counted {
        let span = &tree.spans[*index];
        let tool = tool_name(span);
        // Where two instrumentations describe one call, it may be the outer one that has the content.
        let outer = tree.ancestors(*index).map(|outer| &tree.spans[outer]);
        let layers: Vec<&Span> =
            std::iter::once(span).chain(outer.filter(|outer| is_same_tool(outer, span))).collect();
        let content = |read: fn(&Span) -> Option<Value>, by_id: &BTreeMap<String, Value>| {
            let in_spans = layers.iter().find_map(|layer| read(layer));
            in_spans.or_else(|| by_id.get(call_id(span)?).cloned())
        };
        let input = content(conventions::arguments, &in_messages.arguments);
        let output = content(conventions::result, &in_messages.results);
        if input.as_ref().is_some_and(is_cut_off) {
            return Err(TraceError::ArgumentsCutOff(tool));
        }
        has_arguments |= input.is_some();
        has_results |= output.is_some() && span.error.is_none();
        let schema = definitions.get(&tool).map_or(&Value::Null, |definition| &definition.schema);
        let arguments = Value::Object(named_arguments(input.unwrap_or_default(), schema));
        let outcome = match &span.error {
            Some(error) => Some(Err(error.clone())),
            None => output.filter(|output| !is_cut_off(output)).map(unwrapped_result),
        };
        calls.extend(attempts(
            &RecordedCall { tool, arguments, outcome },
            &requests.remove(index).unwrap_or_default(),
        ));
    }
    let all_failed = counted.iter().all(|index| tree.spans[*index].error.is_some());
    if !has_arguments || !(has_results || all_failed) {
        return Err(TraceError::NoContent(Convention::of(&tree.spans[all[0]]).content_setting()));
    }
    if calls.len() > MAX_CALLS {
        return Err(TraceError::TooManyCalls(calls.len()));
    }
    Ok(calls)
}

/// Whether `outer` is a span of the same tool as `inner`. An MCP client may put its server's name before the tool's.
fn is_same_tool(outer: &Span, inner: &Span) -> bool {
    is_tool_span(outer) && tool_name(outer).ends_with(&tool_name(inner))
}

/// Those of `tool_spans` that each stand for a call of their own.
///
/// Of nested spans the inner ones count, since the outer one is a second instrumentation, a retry loop or a sub-agent.
/// The exception is a tool that seems to write and that only calls tools that read: its own write must not be lost.
fn counted_spans(tree: &SpanTree, tool_spans: &[usize], remarks: &mut Vec<String>) -> Vec<usize> {
    let mut left_out = BTreeSet::new();
    let mut wrappers = BTreeSet::new();
    for outer in tool_spans {
        let span = &tree.spans[*outer];
        let inner: Vec<usize> = tool_spans
            .iter()
            .copied()
            .filter(|inner| tree.ancestors(*inner).any(|up| up == *outer))
            .collect();
        if inner.is_empty() || left_out.contains(outer) {
            continue;
        }
        let is_same = inner.iter().any(|inner| is_same_tool(span, &tree.spans[*inner]));
        let reads = |index: &usize| is_named_like_a_read(&tool_name(&tree.spans[*index]));
        let is_agent = (0..tree.spans.len())
            .any(|index| is_model_span(&tree.spans[index]) && tree.ancestors(index).any(|up| up == *outer));
        if !is_same && !is_agent && !reads(outer) && inner.iter().all(reads) {
            left_out.extend(inner);
            continue;
        }
        left_out.insert(*outer);
        if !is_same {
            wrappers.insert(tool_name(span));
        }
    }
    remarks.extend(wrappers.iter().map(|tool| {
        format!(
            "{tool} calls other tools. The draft has their calls, and takes {tool} to run inside the agent."
        )
    }));
    let mut counted: Vec<usize> = Vec::new();
    for index in tool_spans.iter().filter(|index| !left_out.contains(*index)) {
        let span = &tree.spans[*index];
        // Two instrumentations may each write a span for the call, side by side.
        let is_twin = |earlier: &Span| {
            earlier.end > span.start
                && is_same_tool(earlier, span)
                && Convention::of(earlier) != Convention::of(span)
                && conventions::arguments(earlier) == conventions::arguments(span)
        };
        if !counted.iter().any(|earlier| is_twin(&tree.spans[*earlier])) {
            counted.push(*index);
        }
    }
    // Spans that are each other's parents have left each other out.
    if counted.is_empty() { tool_spans.to_vec() } else { counted }
}

/// The requests that each of the `counted` tool spans made to a service, in order.
///
/// A request to a model or to an MCP server is left out, and so is a redirect. Where one client library wraps another and
/// both write a span, the inner spans count, since only they show each retry.
fn requests_by_tool_span(tree: &SpanTree, counted: &[usize]) -> BTreeMap<usize, Vec<Request>> {
    let all: BTreeMap<usize, Request> =
        tree.spans.iter().enumerate().filter_map(|(index, span)| Some((index, Request::of(span)?))).collect();
    let wrapping: BTreeSet<usize> = all.keys().flat_map(|index| tree.ancestors(*index)).collect();
    let mut requests: BTreeMap<usize, Vec<Request>> = BTreeMap::new();
    for (index, request) in all {
        let is_redirect = request.status.is_some_and(|status| (300..400).contains(&status));
        if wrapping.contains(&index) || is_redirect || request.is_mcp() {
            continue;
        }
        let owner = tree.ancestors(index).find(|up| {
            let span = &tree.spans[*up];
            is_tool_span(span) || is_model_span(span) || span.is_server
        });
        if let Some(owner) = owner.filter(|owner| counted.contains(owner)) {
            requests.entry(owner).or_default().push(request);
        }
    }
    requests
}

/// The attempts that one tool span stands for: one for each time that its request failed and was sent again, and then
/// the one whose outcome the tool returned.
fn attempts(call: &RecordedCall, requests: &[Request]) -> Vec<TracedCall> {
    let main = requests.iter().find(|request| !request.is_safe()).or(requests.first());
    let mut tries: Vec<&Request> =
        requests.iter().filter(|request| main.is_some_and(|main| main.is_same_as(request))).collect();
    let last = tries.pop();
    tries.retain(|request| request.has_failed());
    let has_other_requests = requests.len() > tries.len() + 1;
    let retries_inside = !tries.is_empty();
    let attempt = |outcome: Option<Result<Value, String>>, request: Option<&Request>| {
        let failed = request.filter(|request| request.has_failed());
        let request_error = failed.map(|request| request.error.clone().unwrap_or_default());
        let error = outcome.clone().and_then(Result::err);
        // The request knows best how it failed, since a framework may hide a tool's error and a tool may catch it.
        let failure = request_error.as_ref().or(error.as_ref()).map(|message| {
            match Failure::of(failed.and_then(|request| request.status), &short_message(message)) {
                Failure::Unexplained if failed.is_some() => Failure::NoReply,
                failure => failure,
            }
        });
        let outcome = match error.or(request_error) {
            Some(message) => Some(Err(short_message(&message))),
            None => outcome,
        };
        let recorded = RecordedCall { outcome, ..call.clone() };
        TracedCall { recorded, failure, request: request.cloned(), has_other_requests, retries_inside }
    };
    let mut attempts: Vec<TracedCall> =
        tries.into_iter().map(|request| attempt(None, Some(request))).collect();
    attempts.push(attempt(call.outcome.clone(), last));
    attempts
}
