//! The tools of one run on loopback, over plain HTTP and MCP, behind that run's token.

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Path, State};
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use dryworld_sim::{Arguments, MAX_ARGUMENT_DEPTH, Reply};
use dryworld_world::{ErrorCode, ToolError};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::Brief;
use crate::listener::Listener;
use crate::mcp::{McpServer, Toolbox};

/// The largest body of a call.
pub const MAX_REQUEST_BYTES: usize = 1 << 20;
/// A body is read this far before it is refused, since a client that is still sending cannot hear why.
const MAX_DRAINED_BYTES: usize = 16 * MAX_REQUEST_BYTES;
const MAX_QUEUED_CALLS: usize = 64;

/// A call that waits for its episode.
pub(crate) struct Incoming {
    pub(crate) tool: String,
    pub(crate) arguments: Arguments,
    pub(crate) reply: oneshot::Sender<Reply>,
}

/// Where a run's tools are.
#[derive(Debug, Clone)]
pub struct Endpoint {
    /// The base of the plain HTTP tools.
    pub url: String,
    pub(crate) token: String,
}

impl Endpoint {
    /// The same tools over MCP.
    pub fn mcp_url(&self) -> String {
        format!("{}/mcp", self.url)
    }
}

/// The way from any request to the one loop that owns the episode.
#[derive(Clone)]
struct Line {
    brief: Arc<dyn Brief>,
    calls: mpsc::Sender<Incoming>,
}

impl Toolbox for Line {
    async fn list(&self) -> Result<Vec<Value>, ToolError> {
        Ok(self.brief.tools())
    }

    async fn call(&self, tool: &str, arguments: Arguments) -> Reply {
        let over = || ToolError::new(ErrorCode::Blocked, "The run is over.");
        let (reply, answer) = oneshot::channel();
        self.calls.send(Incoming { tool: tool.to_owned(), arguments, reply }).await.map_err(|_| over())?;
        answer.await.map_err(|_| over())?
    }
}

/// The tools of one run, being served.
pub(crate) struct Server {
    pub(crate) endpoint: Endpoint,
    pub(crate) calls: mpsc::Receiver<Incoming>,
    listener: Listener,
}

impl Server {
    /// Serves on `port`, or on any if that is 0, until the current runtime is dropped.
    pub(crate) fn open(brief: &Arc<dyn Brief>, port: u16, token: Option<&str>) -> io::Result<Self> {
        let token = match token {
            Some(token) => token.to_owned(),
            None => format!("{:016x}{:016x}", random()?, random()?),
        };
        let (sender, calls) = mpsc::channel(MAX_QUEUED_CALLS);
        let listener =
            Listener::open(port, router(&token, Line { brief: Arc::clone(brief), calls: sender }))?;
        Ok(Self {
            endpoint: Endpoint { url: format!("http://{}/{token}", listener.address()?), token },
            calls,
            listener,
        })
    }

    /// Once the agent is gone: the next call that it had sent, or `None` when there are no more.
    pub(crate) async fn straggler(&mut self) -> Option<Incoming> {
        tokio::select! {
            biased;
            call = self.calls.recv() => call,
            () = self.listener.drained() => self.calls.try_recv().ok(),
        }
    }
}

fn random() -> io::Result<u64> {
    getrandom::u64().map_err(|error| io::Error::other(error.to_string()))
}

fn router(token: &str, line: Line) -> Router {
    // A run is known by its URL, never by an MCP session: some clients open a new one for each call.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_REQUEST_BYTES);
    let server = McpServer(line.clone());
    let mcp = StreamableHttpService::new(
        move || Ok(server.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    let base = format!("/{token}");
    let routes = Router::new()
        .route(&format!("{base}/tools"), get(list))
        .route(&format!("{base}/tools/{{name}}"), post(call))
        .route_service(&format!("{base}/mcp"), mcp);
    let lost = move |uri: Uri| async move {
        respond(Err(match uri.path().starts_with(&base) {
            true => ToolError::new(ErrorCode::NotFound, "Use GET /tools, POST /tools/NAME or /mcp."),
            false => ToolError::new(
                ErrorCode::Blocked,
                "The path lacks this run's token. Use the whole of DRYWORLD_URL.",
            ),
        }))
    };
    routes.method_not_allowed_fallback(lost.clone()).fallback(lost).with_state(line)
}

async fn list(State(line): State<Line>) -> Response {
    respond(line.list().await.map(|tools| json!({"tools": tools})))
}

async fn call(State(line): State<Line>, Path(tool): Path<String>, body: Body) -> Response {
    let arguments = match to_bytes(body, MAX_DRAINED_BYTES).await {
        Ok(bytes) if bytes.trim_ascii().is_empty() => Arguments::Json(json!({})),
        Ok(bytes) if bytes.len() <= MAX_REQUEST_BYTES => serde_json::from_slice(&bytes).map_or_else(
            |_| {
                Arguments::Unreadable(format!(
                    "The body must be a JSON object, nested at most {MAX_ARGUMENT_DEPTH} deep."
                ))
            },
            Arguments::Json,
        ),
        _ => Arguments::Unreadable(format!(
            "The body was cut off, or is larger than {} MiB.",
            MAX_REQUEST_BYTES >> 20
        )),
    };
    respond(line.call(&tool, arguments).await)
}

fn respond(reply: Reply) -> Response {
    let (status, body) = match &reply {
        Ok(Value::String(broken)) => (200, broken.clone()),
        Ok(result) => (200, result.to_string()),
        Err(error) => (error.code.http_status(), error.body().to_string()),
    };
    // No `Retry-After` header goes with a 429: clients would sleep in real time, and the clock has already moved.
    let status = StatusCode::from_u16(status).expect("error codes have real statuses");
    (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}
