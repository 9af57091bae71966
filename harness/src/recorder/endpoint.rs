//! A recording's `/mcp`: passes the agent's messages to the server, and streams the server's back.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use dryworld_gateway::{AgentStream, McpMessage};
use dryworld_sim::Arguments;
use dryworld_world::ToolError;
use futures_util::{StreamExt, stream};
use rmcp::model::ErrorCode;
use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::Recorder;
use crate::run_handle::RunHandle;
use crate::server::{MAX_DRAINED_BYTES, json_response};

/// How often a silent stream is written to, which is how a client that has gone is noticed.
const HEARTBEAT: Duration = Duration::from_millis(100);
/// The starts of the methods that MCP defines, apart from `tools/call`. Any other might write, and is not passed on.
const RELAYED_METHODS: [&str; 10] = [
    "initialize",
    "ping",
    "server/discover",
    "tools/list",
    "resources/",
    "prompts/",
    "completion/",
    "logging/",
    "subscriptions/",
    "tasks/",
];

impl Recorder {
    /// Answers one HTTP request of the agent's MCP client.
    pub(crate) async fn answer_mcp(&self, run: RunHandle, request: Request) -> Response {
        let (stream, messages) = unbounded_channel();
        match *request.method() {
            Method::POST => {}
            Method::GET => {
                self.shared.session.listeners.add(stream);
                return event_stream(None, Outgoing { messages, busy_run: None });
            }
            Method::DELETE => return StatusCode::OK.into_response(),
            _ => return StatusCode::METHOD_NOT_ALLOWED.into_response(),
        }
        let (head, body) = request.into_parts();
        let Ok(bytes) = to_bytes(body, MAX_DRAINED_BYTES).await else {
            return StatusCode::PAYLOAD_TOO_LARGE.into_response();
        };
        let Some(mut message) = McpMessage::parse(&bytes) else {
            return (StatusCode::BAD_REQUEST, "The body must be one JSON-RPC message.").into_response();
        };
        message.headers = mirrored_headers(&head.headers);
        let recorder = self.clone();
        if !message.is_request() {
            if message.method().is_none_or(|method| method.starts_with("notifications/")) {
                drop(self.runtime.spawn(async move { recorder.shared.session.send(message).await }).await);
            }
            return StatusCode::ACCEPTED.into_response();
        }
        let is_call = message.method() == Some("tools/call");
        let is_handshake = message.method() == Some("initialize");
        if is_call && self.is_full() {
            // The run ends when it hears of a call that there is no room for.
            run.call("", Arguments::Json(json!({}))).await;
        }
        self.runtime.spawn(async move {
            let response = recorder.respond(message, stream.clone()).await;
            drop(stream.send(response));
        });
        let mut response = first_response(Outgoing { messages, busy_run: is_call.then_some(run) }).await;
        if is_handshake {
            // Some clients listen for the server's own messages only if they have a session.
            response.headers_mut().insert("mcp-session-id", HeaderValue::from_static("recording"));
        }
        response
    }

    /// The response to the agent's `request`. What the server sends before it goes to `stream`.
    async fn respond(&self, request: McpMessage, stream: AgentStream) -> McpMessage {
        let method = request.method().unwrap_or_default();
        if method == "tools/call" {
            let called = self.call_tool(request.clone(), Some(stream)).await;
            return called.unwrap_or_else(|error| refusal(&request, &error));
        }
        if !RELAYED_METHODS.iter().any(|start| method.starts_with(start)) {
            return McpMessage::error(request.id(), ErrorCode::METHOD_NOT_FOUND.0, "Method not found");
        }
        if matches!(method, "resources/read" | "prompts/get") {
            self.recorded().unsimulated_methods.insert(method.to_owned());
        }
        let response = tokio::select! {
            exchange = self.shared.session.exchange(request.clone(), Some(stream.clone())) => exchange.response.ok(),
            () = stream.closed() => None,
        };
        let Some(response) = response else {
            return McpMessage::error(
                request.id(),
                ErrorCode::INTERNAL_ERROR.0,
                "The server did not answer.",
            );
        };
        if method == "tools/list" {
            self.add_tools(&response.json()["result"]["tools"]);
        }
        response
    }
}

/// The headers in which a client repeats parts of its message.
fn mirrored_headers(headers: &HeaderMap) -> HeaderMap {
    let mirrored =
        headers.iter().filter(|(name, _)| *name == "mcp-name" || name.as_str().starts_with("mcp-param-"));
    mirrored.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// The recorder's own `error` as the result of a call. It has text only, because some clients check even an error's
/// structured content against the tool's output schema.
fn refusal(call: &McpMessage, error: &ToolError) -> McpMessage {
    let mut result =
        json!({"content": [{"type": "text", "text": error.body().to_string()}], "isError": true});
    if call.stateless_version().is_some() {
        result["resultType"] = "complete".into();
    }
    McpMessage::result(call.id(), result)
}

/// The messages for one HTTP response.
struct Outgoing {
    messages: UnboundedReceiver<McpMessage>,
    /// The run, if the messages are those of a tool call. The agent is not idle while it waits for them.
    busy_run: Option<RunHandle>,
}

enum Next {
    Message(McpMessage),
    Silence,
    End,
}

impl Outgoing {
    async fn next(&mut self) -> Next {
        if let Some(run) = &self.busy_run {
            // Any request to the run restarts its idle time, and this one has no other effect.
            run.peek(|_| Some(())).await;
        }
        match tokio::time::timeout(HEARTBEAT, self.messages.recv()).await {
            Ok(Some(message)) => Next::Message(message),
            Ok(None) => Next::End,
            Err(_) => Next::Silence,
        }
    }
}

/// Plain JSON if the response is the first message, and otherwise a stream.
async fn first_response(mut outgoing: Outgoing) -> Response {
    loop {
        match outgoing.next().await {
            Next::Message(message) if message.method().is_none() => {
                return json_response(200, message.to_string());
            }
            Next::Message(message) => return event_stream(Some(message), outgoing),
            Next::Silence => {}
            Next::End => return StatusCode::BAD_GATEWAY.into_response(),
        }
    }
}

/// A stream of `first` and then the rest, up to a response.
fn event_stream(first: Option<McpMessage>, rest: Outgoing) -> Response {
    let event = |message: &McpMessage| format!("event: message\ndata: {message}\n\n");
    let rest = stream::unfold(Some(rest), move |outgoing| async move {
        let mut outgoing = outgoing?;
        match outgoing.next().await {
            Next::Message(message) if message.method().is_none() => Some((event(&message), None)),
            Next::Message(message) => Some((event(&message), Some(outgoing))),
            Next::Silence => Some((":\n\n".to_owned(), Some(outgoing))),
            Next::End => None,
        }
    });
    let events = stream::iter(first.as_ref().map(event)).chain(rest).map(Ok::<_, Infallible>);
    ([(header::CONTENT_TYPE, "text/event-stream")], Body::from_stream(events)).into_response()
}
