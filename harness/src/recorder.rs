//! Stands in front of the user's own MCP server, and notes what an agent asks of it and is told.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use dryworld_gateway::{McpUpstream, runtime};
use dryworld_sim::{Arguments, CallResponse, Reply, TransportAction, Turn};
use dryworld_units::glob_matches_case_sensitive;
use dryworld_world::{ErrorCode, ToolError};
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, Tool};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::runtime::Handle;

use crate::{RunTarget, TaskInfo};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_CALLS: usize = 2_000;
const MAX_REPEATED_READS: usize = 20;

/// One call, as it went.
#[derive(Debug, Clone)]
pub struct RecordedCall {
    /// The tool's name.
    pub tool: String,
    /// What it was given.
    pub arguments: Value,
    /// The result, or the server's refusal. `None` if the call was kept from the server, or never answered.
    pub outcome: Option<Result<Value, String>>,
}

/// A connection to the server. Clones share it, and the calls.
#[derive(Clone)]
pub struct Recorder {
    task: String,
    tools: Vec<Value>,
    forwarded: Vec<String>,
    server: Peer<RoleClient>,
    runtime: Handle,
    calls: Arc<Mutex<Vec<RecordedCall>>>,
}

impl Recorder {
    /// Connects for as long as this process lives. A tool is taken to write unless the server says that it only
    /// reads or it fits one of `reads`, and a write goes on only if it fits one of `forwarded`.
    pub fn connect(
        upstream: &McpUpstream,
        task: &str,
        reads: &[String],
        forwarded: &[String],
    ) -> Result<Self, String> {
        let runtime = runtime().map_err(|error| error.to_string())?;
        let service = runtime.block_on(upstream.connect())?;
        let listed =
            runtime.block_on(async { tokio::time::timeout(ANSWER_TIMEOUT, service.list_all_tools()).await });
        let listed = listed.ok().and_then(Result::ok).ok_or("it did not list its tools")?;
        let listing = |tool: &Tool| {
            let says_so = tool.annotations.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true));
            let read_only =
                says_so || reads.iter().any(|pattern| glob_matches_case_sensitive(pattern, &tool.name));
            json!({"name": tool.name, "description": tool.description, "input_schema": tool.input_schema, "read_only": read_only})
        };
        let (tools, server, handle) =
            (listed.iter().map(listing).collect(), service.peer().clone(), runtime.handle().clone());
        std::thread::spawn(move || runtime.block_on(service.waiting()));
        Ok(Self {
            task: task.to_owned(),
            tools,
            forwarded: forwarded.to_vec(),
            server,
            runtime: handle,
            calls: Arc::default(),
        })
    }

    /// The calls so far, in order.
    pub fn calls(&self) -> Vec<RecordedCall> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Answers one call. Calls go one at a time, so that each answer belongs to one state of the server.
    pub fn relay(&self, tool: &str, arguments: Arguments) -> Reply {
        let blocked = |message: &str| ToolError::new(ErrorCode::Blocked, message);
        let listed = self.tools.iter().find(|listed| listed["name"] == tool);
        let listed = listed.ok_or_else(|| ToolError::new(ErrorCode::NotFound, "There is no such tool."))?;
        let (Arguments::Json(arguments @ Value::Object(_))
        | Arguments::Keyless(arguments @ Value::Object(_))) = arguments
        else {
            return Err(ToolError::new(ErrorCode::InvalidArguments, "The arguments must be a JSON object."));
        };
        let calls = &mut *self.calls.lock().unwrap_or_else(PoisonError::into_inner);
        if calls.len() >= MAX_CALLS {
            return Err(blocked("The recording is full."));
        }
        let goes_on = listed["read_only"] == true
            || self.forwarded.iter().any(|pattern| glob_matches_case_sensitive(pattern, tool));
        let outcome = goes_on.then(|| self.forward(tool, &arguments)).flatten();
        calls.push(RecordedCall { tool: tool.to_owned(), arguments, outcome: outcome.clone() });
        if listed["read_only"] != true && matches!(outcome, Some(Ok(_))) {
            self.repeat_reads(calls);
        }
        match outcome {
            Some(outcome) => outcome.map_err(|refusal| ToolError::new(ErrorCode::Conflict, refusal)),
            None if goes_on => Err(blocked("The server did not answer. The call may have taken effect.")),
            None => Err(blocked("This is a recording, and this tool writes, so the call was not passed on.")),
        }
    }

    /// An agent that is careful looks before it retries, so the draft must know what it would see after a write.
    fn repeat_reads(&self, calls: &mut Vec<RecordedCall>) {
        let reads = |call: &&RecordedCall| {
            self.tools.iter().any(|tool| tool["name"] == call.tool && tool["read_only"] == true)
        };
        let mut again: Vec<RecordedCall> = Vec::new();
        for call in calls.iter().rev().filter(reads) {
            let is_new =
                !again.iter().any(|other| (&other.tool, &other.arguments) == (&call.tool, &call.arguments));
            if is_new && again.len() < MAX_REPEATED_READS {
                again.push(RecordedCall {
                    outcome: self.forward(&call.tool, &call.arguments),
                    ..call.clone()
                });
            }
        }
        calls.extend(again.into_iter().filter(|call| call.outcome.is_some()));
    }

    fn forward(&self, tool: &str, arguments: &Value) -> Option<Result<Value, String>> {
        let request =
            CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments.as_object()?.clone());
        let (server, (sender, answer)) = (self.server.clone(), std::sync::mpsc::channel());
        self.runtime.spawn(async move { sender.send(server.call_tool_once(request).await).is_ok() });
        match answer.recv_timeout(ANSWER_TIMEOUT).ok()? {
            Ok(CallToolResponse::Complete(result)) => Some(outcome(result)),
            Err(ServiceError::McpError(error)) => Some(Err(error.message.into_owned())),
            _ => None,
        }
    }
}

/// The plainest form from which the same result can be sent again.
fn outcome(
    CallToolResult { content, structured_content, is_error, .. }: CallToolResult,
) -> Result<Value, String> {
    let texts: Vec<&str> = content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
    let only_text = texts.first().filter(|_| content.len() == 1);
    let as_json = only_text.and_then(|text| serde_json::from_str(text).ok()).filter(Value::is_object);
    match (structured_content, only_text) {
        _ if is_error == Some(true) => Err(texts.join("\n")),
        (None, Some(text)) => Ok(as_json.unwrap_or_else(|| (*text).into())),
        (None, None) => Ok(json!({"content": content})),
        (Some(structured), _) if Some(&structured) == as_json.as_ref() => Ok(structured),
        (Some(structured), _) => Ok(json!({"content": content, "structuredContent": structured})),
    }
}

impl TaskInfo for Recorder {
    fn first_turn(&self) -> Turn {
        Turn::only(&self.task)
    }

    fn tools(&self) -> Vec<Value> {
        self.tools.clone()
    }
}

impl RunTarget for Recorder {
    fn call(&mut self, tool: &str, arguments: Arguments) -> CallResponse {
        let reply = self.relay(tool, arguments);
        let full = self.calls.lock().is_ok_and(|calls| calls.len() >= MAX_CALLS);
        CallResponse::new(reply, if full { TransportAction::End } else { TransportAction::Answer })
    }

    fn exit(&mut self, _: bool) {}

    /// Nothing is judged while recording, and the agent has been told.
    fn unsimulated(&mut self, _: &str) -> TransportAction {
        TransportAction::Answer
    }

    fn is_real(&self) -> bool {
        true
    }
}
