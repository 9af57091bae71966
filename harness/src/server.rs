//! A run on loopback, behind its token: the tools over plain HTTP and MCP, the model proxy and Stripe's API.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use dryworld_gateway::ModelRequest;
use dryworld_sim::{Arguments, Form, MAX_ARGUMENT_DEPTH, Reply};
use dryworld_world::{ErrorCode, ToolError, http_status};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::hosts::{models, stripe};
use crate::listener::{Listener, hang_up, serve_connection};
use crate::run_handle::{AgentRequest, CurrentRun, RunHandle};
use crate::{TaskInfo, mcp};

/// The largest body of a call.
pub(crate) const MAX_REQUEST_BYTES: usize = 1 << 20;
/// A body is read this far before it is refused, since a client that is still sending cannot hear why.
pub(crate) const MAX_DRAINED_BYTES: usize = 16 * MAX_REQUEST_BYTES;
const MAX_NAME_CHARS: usize = 100;
const MAX_QUEUED_CALLS: usize = 64;
/// Comes between the server's token and the number of a life.
pub(crate) const INSTANCE_SEPARATOR: char = '_';

/// Where a run is.
#[derive(Debug, Clone)]
pub struct Endpoint {
    pub(crate) address: SocketAddr,
    pub(crate) token: String,
}

impl Endpoint {
    /// The base of the plain HTTP tools.
    pub fn url(&self) -> String {
        format!("http://{}/{}", self.address, self.token)
    }

    /// The same tools over MCP.
    pub fn mcp_url(&self) -> String {
        self.url() + "/mcp"
    }

    /// The base of Stripe's API, which can have no path.
    pub fn stripe_url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// What names the run there.
    pub fn stripe_key(&self) -> String {
        format!("{}{}", stripe::KEY_PREFIX, self.token)
    }

    /// The variables that tell an agent all of this, and where the model proxy is.
    pub(crate) fn variables(&self) -> Vec<(&'static str, String)> {
        let [openai, anthropic] = ModelRequest::base_urls(&self.url());
        vec![
            ("DRYWORLD_URL", self.url()),
            ("DRYWORLD_MCP_URL", self.mcp_url()),
            ("DRYWORLD_STRIPE_URL", self.stripe_url()),
            ("DRYWORLD_STRIPE_KEY", self.stripe_key()),
            // LangChain and LiteLLM read the older name first.
            ("OPENAI_API_BASE", openai.clone()),
            ("OPENAI_BASE_URL", openai),
            ("ANTHROPIC_BASE_URL", anthropic),
        ]
    }

    /// The same place under a name for one life, so that a call which comes late is known for whose it is.
    pub(crate) fn for_instance(&self, life: u64) -> Self {
        Self { address: self.address, token: format!("{}{INSTANCE_SEPARATOR}{life}", self.token) }
    }
}

/// A port that is being served.
pub(crate) struct Server {
    pub(crate) endpoint: Endpoint,
    pub(crate) requests: mpsc::Receiver<(Option<u64>, AgentRequest)>,
    handle: RunHandle,
    listener: Listener,
}

/// What is needed to serve a [`Server`] on sockets of one's own.
pub(crate) struct ServerParts {
    pub(crate) router: Router,
    pub(crate) handle: RunHandle,
    /// The server waits for its connections before a run is closed.
    pub(crate) listener: Listener,
}

struct Routes {
    token: String,
    handle: RunHandle,
}

impl Server {
    /// Serves on `port`, or on any if that is 0, until the current runtime is dropped.
    pub(crate) fn open(brief: &Arc<dyn TaskInfo>, port: u16, token: Option<&str>) -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let (server, ServerParts { router, listener, .. }) =
            Self::without_socket(brief, socket.local_addr()?, token)?;
        listener.serve(socket, move |stream| serve_connection(router.clone(), stream))?;
        Ok(server)
    }

    /// A server that has no socket yet. The caller must serve the router at `address`.
    pub(crate) fn without_socket(
        brief: &Arc<dyn TaskInfo>,
        address: SocketAddr,
        token: Option<&str>,
    ) -> io::Result<(Self, ServerParts)> {
        let token = match token {
            Some(token) => token.to_owned(),
            None => random_name()? + &random_name()?,
        };
        let (router, line, incoming) = router(brief, &token);
        let parts = ServerParts { router, handle: line.clone(), listener: Listener::new() };
        let listener = parts.listener.clone();
        Ok((
            Self { endpoint: Endpoint { address, token }, requests: incoming, handle: line, listener },
            parts,
        ))
    }

    /// Makes it serve a new run.
    pub(crate) fn begin_run(&self, brief: &Arc<dyn TaskInfo>) {
        *self.handle.current() = CurrentRun::new(Arc::clone(brief));
    }

    /// Once the agent's processes are gone: the next thing that they had sent, or `None` when there is no more.
    pub(crate) async fn next_unread_request(&mut self) -> Option<(Option<u64>, AgentRequest)> {
        tokio::select! {
            biased;
            call = self.requests.recv() => call,
            () = self.listener.drained() => self.requests.try_recv().ok(),
        }
    }
}

/// All the routes behind `token`, the line that they share, and its other end.
pub(crate) fn router(
    brief: &Arc<dyn TaskInfo>,
    token: &str,
) -> (Router, RunHandle, mpsc::Receiver<(Option<u64>, AgentRequest)>) {
    let (sender, incoming) = mpsc::channel(MAX_QUEUED_CALLS);
    let current = Arc::new(Mutex::new(CurrentRun::new(Arc::clone(brief))));
    let line = RunHandle { current, requests: sender, instance: None };
    let routes = Routes { token: token.to_owned(), handle: line.clone() };
    (Router::new().fallback(route).with_state(Arc::new(routes)), line, incoming)
}

pub(crate) fn random_name() -> io::Result<String> {
    getrandom::u64()
        .map(|number| format!("{number:016x}"))
        .map_err(|error| io::Error::other(error.to_string()))
}

impl Routes {
    fn handle_for(&self, token: &str) -> Option<RunHandle> {
        let life = match token.strip_prefix(&self.token)? {
            "" => None,
            rest => Some(rest.strip_prefix(INSTANCE_SEPARATOR)?.parse().ok()?),
        };
        Some(RunHandle { instance: life, ..self.handle.clone() })
    }
}

async fn route(State(routes): State<Arc<Routes>>, request: Request) -> Response {
    let whole = request.uri().path().to_owned();
    let (token, path) =
        whole[1.min(whole.len())..].split_once('/').unwrap_or((whole.trim_start_matches('/'), ""));
    if matches!(token, "v1" | "v2") {
        return stripe::answer(
            stripe::token_of(&request).and_then(|token| routes.handle_for(&token)),
            request,
        )
        .await;
    }
    let Some(line) = routes.handle_for(token) else {
        return respond(Err(ToolError::new(
            ErrorCode::Blocked,
            "The path lacks this run's token. Use the whole of DRYWORLD_URL.",
        )));
    };
    match (request.method(), path, path.strip_prefix("tools/")) {
        (_, "mcp", _) => mcp::answer_for_run(line, request).await,
        (&Method::GET, "tools", _) => {
            let brief = Arc::clone(&line.current().task_info);
            respond(Ok(json!({"tools": brief.tools()})))
        }
        (&Method::POST, _, Some(tool)) => {
            call(&line, &percent_decode_str(tool).decode_utf8_lossy(), request.into_body()).await
        }
        (&Method::POST, _, None) if let Some(name) = path.strip_prefix("unsimulated/") => {
            let name: String =
                percent_decode_str(name).decode_utf8_lossy().chars().take(MAX_NAME_CHARS).collect();
            line.unsimulated(&format!("`{name}`")).await;
            respond(Ok(json!({})))
        }
        _ if ModelRequest::is_for_proxy(path) => models::answer_proxy(&line, path, request).await,
        _ => respond(Err(ToolError::new(ErrorCode::NotFound, "Use GET /tools, POST /tools/NAME or /mcp."))),
    }
}

async fn call(line: &RunHandle, tool: &str, body: Body) -> Response {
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
    let delivered = line.call(tool, arguments).await;
    match delivered.form {
        Form::Result | Form::Held => respond(delivered.reply),
        Form::ProtocolError => bad_gateway(),
        Form::Dropped => hang_up(),
    }
}

/// What a proxy in between would send, which is none of the API's own errors.
pub(crate) fn bad_gateway() -> Response {
    (StatusCode::BAD_GATEWAY, "Bad Gateway").into_response()
}

fn respond(reply: Reply) -> Response {
    match &reply {
        Ok(Value::String(as_it_is)) => json_response(200, as_it_is.clone()),
        Ok(result) => json_response(200, result.to_string()),
        // No `Retry-After` header goes with a 429: clients would sleep in real time, and the clock has already moved.
        Err(error) => json_response(http_status(error.code), error.body().to_string()),
    }
}

pub(crate) fn json_response(status: u16, body: String) -> Response {
    let status = StatusCode::from_u16(status).expect("only real statuses are used");
    (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}
