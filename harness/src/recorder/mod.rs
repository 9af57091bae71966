//! A proxy in front of the user's own MCP server, which records an agent's calls and the server's answers.
//!
//! Messages pass in both directions as they were written. The recorder only holds back the writes that it was not told
//! to forward, and repeats reads after a write.

mod endpoint;
mod outcome;
mod session;
mod stdio;

use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dryworld_gateway::{AgentStream, Exchange, McpConnectError, McpMessage, McpUpstream, runtime};
use dryworld_sim::{Arguments, CallResponse, Reply, TransportAction, Turn};
use dryworld_units::glob_matches_case_sensitive;
use dryworld_world::{ErrorCode, ToolError};
use rmcp::model::ProtocolVersion;
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::time::timeout;

use crate::{RunTarget, TaskInfo};
use outcome::outcome_of;
use session::ServerSession;

pub(crate) use stdio::relay_stdio;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(300);
/// How long the end of a recording waits for a call that is still in flight.
const LAST_CALL_TIMEOUT: Duration = Duration::from_secs(5);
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

/// All that a [`Recorder`] has learnt about the server and the agent.
#[derive(Debug, Clone, Default)]
pub struct RecordedSession {
    /// The server's tools, each with its `name`, `description`, `input_schema` and `read_only`.
    pub tools: Vec<Value>,
    /// The calls, in order.
    pub calls: Vec<RecordedCall>,
    /// The methods that the agent used and that no scenario simulates: `resources/read` and `prompts/get`.
    pub unsimulated_methods: BTreeSet<String>,
    /// The tools that asked the client for input before they answered.
    pub asking_tools: BTreeSet<String>,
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
    shared: Arc<Shared>,
    /// The runtime of the connection. It has a thread of its own, because a run's thread blocks on plain HTTP calls.
    runtime: Handle,
}

struct Shared {
    task: String,
    /// The patterns of the tools that only read, though the server does not say so.
    reads: Vec<String>,
    /// The patterns of the writing tools whose calls are passed on to the server.
    forwarded: Vec<String>,
    warn: fn(&str),
    session: ServerSession,
    recorded: Mutex<RecordedSession>,
    /// The latest distinct reads, newest first. A call holds this lock until it is answered, so that each answer
    /// belongs to one state of the server.
    latest_reads: tokio::sync::Mutex<Vec<McpMessage>>,
}

impl Recorder {
    /// Lists the server's tools over a connection that is then closed, and opens another for the agent. That one lasts
    /// as long as this process.
    ///
    /// A tool counts as a write unless the server marks it read-only or its name matches one of `reads`. A
    /// write is passed on to the server only if its name matches one of `forwarded`. `warn` is told at once of anything
    /// that cannot be passed on to the agent.
    pub fn connect(
        upstream: &McpUpstream,
        task: &str,
        reads: &[String],
        forwarded: &[String],
        warn: fn(&str),
    ) -> Result<Self, RecorderError> {
        let runtime = runtime()?;
        let (tools, session) = runtime.block_on(async {
            let service = upstream.connect().await?;
            let listed = timeout(ANSWER_TIMEOUT, service.list_all_tools()).await;
            let is_stateless = service
                .peer_info()
                .is_some_and(|info| info.protocol_version >= ProtocolVersion::V_2026_07_28);
            drop(service.cancel().await);
            let tools = listed.ok().and_then(Result::ok).ok_or(RecorderError::NoToolList)?;
            Ok::<_, RecorderError>((tools, ServerSession::open(upstream, is_stateless)?))
        })?;
        let shared = Shared {
            task: task.to_owned(),
            reads: reads.to_vec(),
            forwarded: forwarded.to_vec(),
            warn,
            session,
            recorded: Mutex::default(),
            latest_reads: tokio::sync::Mutex::default(),
        };
        let recorder = Self { shared: Arc::new(shared), runtime: runtime.handle().clone() };
        recorder.add_tools(&json!(tools));
        std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
        Ok(recorder)
    }

    /// What has been recorded. It waits a little for a call that is in flight.
    pub fn finish(&self) -> RecordedSession {
        let shared = Arc::clone(&self.shared);
        self.wait_for(async move { drop(timeout(LAST_CALL_TIMEOUT, shared.latest_reads.lock()).await) });
        self.recorded().clone()
    }

    /// Answers one call that came over plain HTTP.
    pub fn relay(&self, tool: &str, arguments: Arguments) -> Reply {
        if self.is_full() {
            return Err(recording_is_full());
        }
        let (Arguments::Json(arguments) | Arguments::Keyless(arguments)) = arguments else {
            return Err(not_an_object());
        };
        let (recorder, tool) = (self.clone(), tool.to_owned());
        let response = self.wait_for(async move {
            let request = timeout(ANSWER_TIMEOUT, recorder.shared.session.own_call(&tool, arguments)).await;
            recorder.call_tool(request.map_err(|_| no_answer())?, None).await
        })?;
        let outcome = outcome_of(response.json()).ok_or_else(no_answer)?;
        outcome.map_err(|refusal| ToolError::new(ErrorCode::Conflict, refusal))
    }

    /// Records a `tools/call`, and returns the server's response. `stream` is `None` if the agent does not speak MCP.
    async fn call_tool(
        &self,
        request: McpMessage,
        stream: Option<AgentStream>,
    ) -> Result<McpMessage, ToolError> {
        let call = unanswered_call(&request);
        let tool = call.tool.clone();
        let is_read = self.is_read(&tool)?;
        if !call.arguments.is_object() {
            return Err(not_an_object());
        }
        let mut latest_reads = self.shared.latest_reads.lock().await;
        if self.is_full() {
            return Err(recording_is_full());
        }
        self.recorded().calls.push(call);
        if !is_read && !matches_any(&self.shared.forwarded, &tool) {
            let message = "This is a recording, and this tool writes, so the call was not passed on.";
            return Err(ToolError::new(ErrorCode::Blocked, message));
        }
        let speaks_mcp = stream.is_some();
        let Exchange { response, asked_for_input } = self.forward(request.clone(), stream).await;
        let response = response.map_err(|_| no_answer())?;
        let needs_input = response.json()["result"]["resultType"] == "input_required";
        if asked_for_input || needs_input {
            self.note_question(&tool, speaks_mcp);
        }
        if needs_input && speaks_mcp {
            // The client will make the call again, with that input.
            self.recorded().calls.pop();
            return Ok(response);
        }
        let outcome = outcome_of(response.json());
        let succeeded = matches!(outcome, Some(Ok(_)));
        self.recorded().calls.last_mut().expect("the call was added above").outcome = outcome;
        if !is_read && succeeded {
            self.repeat_reads(&latest_reads).await;
        } else if is_read && !self.recorded().asking_tools.contains(&tool) {
            remember_read(&mut latest_reads, request);
        }
        Ok(response)
    }

    /// Makes `reads` again, after a write. A careful agent checks before it retries, so the drafted scenario needs to
    /// know what those reads return once the write has happened.
    async fn repeat_reads(&self, reads: &[McpMessage]) {
        for read in reads {
            let exchange = self.forward(read.clone(), None).await;
            let outcome = exchange.response.ok().and_then(|response| outcome_of(response.json()));
            if outcome.is_some() && !exchange.asked_for_input {
                self.recorded().calls.push(RecordedCall { outcome, ..unanswered_call(read) });
            }
        }
    }

    async fn forward(&self, request: McpMessage, stream: Option<AgentStream>) -> Exchange {
        timeout(ANSWER_TIMEOUT, self.shared.session.exchange(request, stream)).await.unwrap_or_default()
    }

    fn note_question(&self, tool: &str, reaches_agent: bool) {
        self.recorded().asking_tools.insert(tool.to_owned());
        if !reaches_agent {
            (self.shared.warn)(&format!(
                "{tool} asked for input, which cannot reach an agent that calls over plain HTTP. Use DRYWORLD_MCP_URL."
            ));
        }
    }

    /// Adds the new tools in `listed`, which is MCP's list. A server may offer the agent more than it offered us.
    fn add_tools(&self, listed: &Value) {
        let tools = &mut self.recorded().tools;
        for tool in listed.as_array().into_iter().flatten() {
            let Some(name) = tool["name"].as_str() else { continue };
            if tools.iter().any(|known| known["name"] == name) {
                continue;
            }
            let read_only =
                tool["annotations"]["readOnlyHint"] == true || matches_any(&self.shared.reads, name);
            tools.push(json!({
                "name": name, "description": tool["description"], "input_schema": tool["inputSchema"],
                "read_only": read_only,
            }));
        }
    }

    fn is_read(&self, tool: &str) -> Result<bool, ToolError> {
        match self.recorded().tools.iter().find(|listed| listed["name"] == tool) {
            Some(listed) => Ok(listed["read_only"] == true),
            None => Err(ToolError::new(ErrorCode::NotFound, "There is no such tool.")),
        }
    }

    fn is_full(&self) -> bool {
        self.recorded().calls.len() >= MAX_CALLS
    }

    fn recorded(&self) -> MutexGuard<'_, RecordedSession> {
        self.shared.recorded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `work` on the connection's runtime, and blocks until it is done.
    fn wait_for<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> T {
        let (sender, result) = std::sync::mpsc::channel();
        self.runtime.spawn(async move { drop(sender.send(work.await)) });
        result.recv().expect("the runtime lasts as long as this process")
    }
}

/// The call that a `tools/call` request makes.
fn unanswered_call(request: &McpMessage) -> RecordedCall {
    let params = request.params();
    let arguments = if params["arguments"].is_null() { json!({}) } else { params["arguments"].clone() };
    RecordedCall { tool: params["name"].as_str().unwrap_or_default().to_owned(), arguments, outcome: None }
}

/// Puts `request` first in `latest_reads`, in a form that asks for no progress.
fn remember_read(latest_reads: &mut Vec<McpMessage>, request: McpMessage) {
    let mut params = request.params().clone();
    if let Some(Value::Object(meta)) = params.get_mut("_meta") {
        meta.remove("progressToken");
    }
    latest_reads.retain(|read| ["name", "arguments"].iter().any(|key| read.params()[key] != params[key]));
    latest_reads.insert(0, request.with("params", params));
    latest_reads.truncate(MAX_REPEATED_READS);
}

fn matches_any(patterns: &[String], tool: &str) -> bool {
    patterns.iter().any(|pattern| glob_matches_case_sensitive(pattern, tool))
}

fn not_an_object() -> ToolError {
    ToolError::new(ErrorCode::InvalidArguments, "The arguments must be a JSON object.")
}

fn recording_is_full() -> ToolError {
    ToolError::new(ErrorCode::Blocked, "The recording is full.")
}

fn no_answer() -> ToolError {
    ToolError::new(ErrorCode::Blocked, "The server did not answer. The call may have taken effect.")
}

impl TaskInfo for Recorder {
    fn first_turn(&self) -> Turn {
        Turn::only(&self.shared.task)
    }

    fn tools(&self) -> Vec<Value> {
        self.recorded().tools.clone()
    }
}

impl RunTarget for Recorder {
    fn call(&mut self, tool: &str, arguments: Arguments) -> CallResponse {
        let reply = self.relay(tool, arguments);
        CallResponse::new(reply, if self.is_full() { TransportAction::End } else { TransportAction::Answer })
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
