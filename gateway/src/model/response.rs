//! What a model's response amounts to: its tokens, the tools that it calls, and whether it is complete.

use std::collections::BTreeMap;

use dryworld_units::Tokens;
use serde_json::Value;

use super::billing::TokensByModel;
use super::{ModelApi, ModelRequest, ModelRequestKind};
use crate::sse::sse_payloads;

/// For a server that reports no usage. English has about four bytes to a token, so this errs high.
const BYTES_PER_TOKEN: u64 = 3;

/// A call to a tool that a model asks for in its response.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RequestedTool {
    /// The tool's name.
    pub name: String,
    /// Whether the provider runs the tool itself, such as its web search, and not the agent.
    pub hosted: bool,
    /// The arguments, as the model wrote them.
    pub(crate) arguments: String,
}

/// The facts about a model's response that the meter, the episode and the protections need.
#[derive(Debug, Clone, Default)]
pub struct ParsedResponse {
    /// The tokens that it used.
    pub tokens: Tokens,
    /// How those are divided among the models that the request names.
    pub by_model: BTreeMap<String, Tokens>,
    /// Whether those are estimated from its size, because the server reported none or the response broke off.
    pub estimated: bool,
    /// The tools that it calls.
    pub tool_calls: Vec<RequestedTool>,
    /// Whether it came to its end, with no error on the way.
    pub complete: bool,
}

impl ParsedResponse {
    /// Parses the `body` of a successful response to `request`. `stream` says whether it is server-sent events.
    pub fn parse(request: &ModelRequest, stream: bool, body: &str) -> Self {
        let events = json_events(stream, body);
        let api = request.wire_api;
        let complete = api.is_complete(&events, body);
        let is_billed = request.kind != ModelRequestKind::Lookup;
        let reported = if is_billed { api.reported_usage(&events) } else { Vec::new() };
        let TokensByModel { tokens: mut by_model, is_guess } = request.tokens_by_model(&reported);
        let generated_bytes = events.iter().map(|event| api.generated_bytes(event)).sum();
        let lacks_output = request.kind == ModelRequestKind::Generation
            && generated_bytes > 0
            && by_model.values().all(|tokens| tokens.output == 0);
        let is_unreported = lacks_output || by_model.values().all(|tokens| tokens.total() == 0);
        let estimated = is_billed && (is_unreported || is_guess || !complete);
        if estimated {
            let tokens = by_model.entry(request.model().to_owned()).or_default();
            tokens.input = tokens.input.max(estimate_tokens(request.body.len()));
            tokens.output = tokens.output.max(estimate_tokens(generated_bytes));
        }
        let mut tokens = Tokens::default();
        for used in by_model.values() {
            tokens += *used;
        }
        let mut tool_calls = api.tool_calls(&events);
        if let Some(name) = api.unreported_tool(&request.json)
            && !tool_calls.iter().any(|call| call.hosted && call.name == name)
        {
            tool_calls.push(RequestedTool::hosted(name));
        }
        Self { tokens, by_model, estimated, tool_calls, complete }
    }
}

impl RequestedTool {
    /// A use of one of the provider's tools, whose arguments are not known.
    pub(super) fn hosted(name: &str) -> Self {
        Self { name: name.to_owned(), hosted: true, arguments: String::new() }
    }
}

/// The name that the server gives its model in the response `body`, whether or not that is a stream.
pub fn answering_model(api: &dyn ModelApi, body: &str) -> Option<String> {
    let mut events = json_events(false, body).into_iter().chain(json_events(true, body));
    events.find_map(|event| api.reported_model(&event).map(str::to_owned))
}

/// The events of `body` that are valid JSON. A body that is not a stream is one event, or a list of them.
pub(super) fn json_events(stream: bool, body: &str) -> Vec<Value> {
    if stream {
        sse_payloads(body).iter().filter_map(|event| serde_json::from_str(event.data.trim()).ok()).collect()
    } else {
        match serde_json::from_str(body) {
            Ok(Value::Array(events)) => events,
            whole => whole.into_iter().collect(),
        }
    }
}

fn estimate_tokens(bytes: usize) -> u64 {
    (bytes as u64).div_ceil(BYTES_PER_TOKEN)
}
