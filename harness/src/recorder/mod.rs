//! A proxy in front of the user's own MCP server, which records an agent's calls and the server's answers.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use dryworld_gateway::{McpConnectError, McpUpstream, runtime};
use dryworld_sim::{Arguments, CallResponse, Reply, TransportAction, Turn};
use dryworld_units::glob_matches_case_sensitive;
use dryworld_world::{ErrorCode, ToolError};
use rmcp::model::{CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Tool};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::runtime::Handle;

use crate::{RunTarget, TaskInfo};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_CALLS: usize = 2_000;
const MAX_REPEATED_READS: usize = 20;

/// One tool call that the agent made while it was recorded, with its outcome.
#[derive(Debug, Clone)]
pub struct RecordedCall {
    /// The tool's name.
    pub tool: String,
    /// The call's arguments.
    pub arguments: Value,
    /// The result, or the text of the server's error. `None` if the call was not forwarded, or was never
    /// answered.
    pub outcome: Option<Result<Value, String>>,
}

/// Why a [`Recorder`] could not connect to the server.
#[derive(Debug, thiserror::Error)]
pub enum RecorderError {
    /// The operating system refused an async runtime.
    #[error("{0}")]
    Runtime(#[from] io::Error),
    /// The server could not be started or reached.
    #[error("{0}")]
    Unreachable(#[from] McpConnectError),
    /// The request for the server's tools failed or timed out.
    #[error("it did not list its tools")]
    NoToolList,
}

/// A recording proxy, connected to the user's MCP server. Clones share the connection and the recorded calls.
#[derive(Clone)]
pub struct Recorder {
    task: String,
    tools: Vec<Value>,
    /// The patterns of the writing tools whose calls are passed on to the server.
    forwarded: Vec<String>,
    server: Peer<RoleClient>,
    runtime: Handle,
    calls: Arc<Mutex<Vec<RecordedCall>>>,
}

impl Recorder {
    /// Connects to the server. The connection lasts as long as this process.
    ///
    /// A tool counts as a write unless the server marks it read-only or its name matches one of `reads`. A
    /// write is passed on to the server only if its name matches one of `forwarded`.
    pub fn connect(
        upstream: &McpUpstream,
        task: &str,
        reads: &[String],
        forwarded: &[String],
    ) -> Result<Self, RecorderError> {
        let runtime = runtime()?;
        let service = runtime.block_on(upstream.connect())?;
        let listed =
            runtime.block_on(async { tokio::time::timeout(ANSWER_TIMEOUT, service.list_all_tools()).await });
        let listed = listed.ok().and_then(Result::ok).ok_or(RecorderError::NoToolList)?;
        let listing = |tool: &Tool| {
            let is_marked = tool.annotations.as_ref().is_some_and(|hints| hints.read_only_hint == Some(true));
            let read_only =
                is_marked || reads.iter().any(|pattern| glob_matches_case_sensitive(pattern, &tool.name));
            json!({"name": tool.name, "description": tool.description, "input_schema": tool.input_schema, "read_only": read_only})
        };
        let tools = listed.iter().map(listing).collect();
        let server = service.peer().clone();
        let handle = runtime.handle().clone();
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
        let is_forwarded = listed["read_only"] == true
            || self.forwarded.iter().any(|pattern| glob_matches_case_sensitive(pattern, tool));
        let call = if is_forwarded {
            self.forward(tool, arguments)
        } else {
            RecordedCall { tool: tool.to_owned(), arguments, outcome: None }
        };
        let outcome = call.outcome.clone();
        calls.push(call);
        if listed["read_only"] != true && matches!(outcome, Some(Ok(_))) {
            self.repeat_reads(calls);
        }
        match outcome {
            Some(outcome) => outcome.map_err(|refusal| ToolError::new(ErrorCode::Conflict, refusal)),
            None if is_forwarded => {
                Err(blocked("The server did not answer. The call may have taken effect."))
            }
            None => Err(blocked("This is a recording, and this tool writes, so the call was not passed on.")),
        }
    }

    /// Makes the latest distinct reads again, after a write. A careful agent checks before it retries, so the
    /// drafted scenario needs to know what those reads return once the write has happened.
    fn repeat_reads(&self, calls: &mut Vec<RecordedCall>) {
        let reads = |call: &&RecordedCall| {
            self.tools.iter().any(|tool| tool["name"] == call.tool && tool["read_only"] == true)
        };
        let mut repeated: Vec<RecordedCall> = Vec::new();
        for call in calls.iter().rev().filter(reads) {
            let is_new = !repeated
                .iter()
                .any(|other| (&other.tool, &other.arguments) == (&call.tool, &call.arguments));
            if is_new && repeated.len() < MAX_REPEATED_READS {
                repeated.push(self.forward(&call.tool, call.arguments.clone()));
            }
        }
        calls.extend(repeated.into_iter().filter(|call| call.outcome.is_some()));
    }

    /// Passes one call on to the server, and waits for its answer.
    fn forward(&self, tool: &str, arguments: Value) -> RecordedCall {
        let request = CallToolRequestParams::new(tool.to_owned())
            .with_arguments(arguments.as_object().cloned().unwrap_or_default());
        let server = self.server.clone();
        let (sender, answer) = std::sync::mpsc::channel();
        self.runtime.spawn(async move { sender.send(server.call_tool_once(request).await).is_ok() });
        let outcome = match answer.recv_timeout(ANSWER_TIMEOUT) {
            Ok(Ok(CallToolResponse::Complete(result))) if result.is_error == Some(true) => {
                Some(Err(text_blocks(&result.content).join("\n")))
            }
            Ok(Ok(CallToolResponse::Complete(result))) => Some(Ok(simplest_form(result))),
            Ok(Err(ServiceError::McpError(error))) => Some(Err(error.message.into_owned())),
            _ => None,
        };
        RecordedCall { tool: tool.to_owned(), arguments, outcome }
    }
}

fn text_blocks(content: &[ContentBlock]) -> Vec<&str> {
    content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect()
}

/// The simplest JSON from which a successful result can be sent again unchanged.
fn simplest_form(CallToolResult { content, structured_content, .. }: CallToolResult) -> Value {
    let only_text = if content.len() == 1 { text_blocks(&content).pop() } else { None };
    let as_json = only_text.and_then(|text| serde_json::from_str(text).ok()).filter(Value::is_object);
    match (structured_content, only_text) {
        (None, Some(text)) => as_json.unwrap_or_else(|| text.into()),
        (None, None) => json!({"content": content}),
        (Some(structured), _) if Some(&structured) == as_json.as_ref() => structured,
        (Some(structured), _) => json!({"content": content, "structuredContent": structured}),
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

    /// The agent has already had an error reply, and a recording is not judged, so the run goes on.
    fn unsimulated(&mut self, _: &str) -> TransportAction {
        TransportAction::Answer
    }

    fn is_real(&self) -> bool {
        true
    }
}
