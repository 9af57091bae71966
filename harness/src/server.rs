//! A run's HTTP server on loopback. Behind the run's token, it serves the tools over plain HTTP and MCP, the
//! model proxy and Stripe's API.

use std::any::Any;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use dryworld_gateway::{ApiFamily, ModelRequest};
use dryworld_sim::{Arguments, Form, MAX_ARGUMENT_DEPTH, Reply};
use dryworld_world::{ErrorCode, ToolError, http_status};
use percent_encoding::percent_decode_str;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::call_origin::CallOrigin;
use crate::hosts::{models, stripe};
use crate::listener::{Listener, hang_up, serve_connection};
use crate::run_handle::{CallReply, CurrentRun, QueuedRequest, RunHandle};
use crate::{Recorder, TaskInfo, mcp};

/// The largest body of a call.
pub(crate) const MAX_REQUEST_BYTES: usize = 1 << 20;
/// An oversized body is read this far before it is refused, because a client that is still sending cannot
/// read the error.
pub(crate) const MAX_DRAINED_BYTES: usize = 16 * MAX_REQUEST_BYTES;
/// The longest name of something unsimulated that an agent can report.
const MAX_NAME_CHARS: usize = 100;
const MAX_QUEUED_CALLS: usize = 64;
/// Separates the server's token from an instance's number, in that instance's token.
pub(crate) const INSTANCE_SEPARATOR: char = '_';

/// The address of a run's server, with the secret token that gives access to it.
#[derive(Debug, Clone)]
pub struct Endpoint {
    pub(crate) address: SocketAddr,
    pub(crate) token: String,
}

impl Endpoint {
    /// The base URL of the tools over plain HTTP.
    pub fn url(&self) -> String {
        format!("http://{}/{}", self.address, self.token)
    }

    /// The URL of the tools over MCP.
    pub fn mcp_url(&self) -> String {
        self.url() + "/mcp"
    }

    /// The base URL of the simulated Stripe API. Stripe's clients allow no path in it, so the token is in the
    /// key.
    pub fn stripe_url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The API key that identifies the run to the simulated Stripe API.
    pub fn stripe_key(&self) -> String {
        format!("{}{}", stripe::KEY_PREFIX, self.token)
    }

    /// The environment variables that give an agent these URLs and those of the model proxy.
    pub(crate) fn variables(&self) -> Vec<(&'static str, String)> {
        let mut variables = vec![
            ("DRYWORLD_URL", self.url()),
            ("DRYWORLD_MCP_URL", self.mcp_url()),
            ("DRYWORLD_STRIPE_URL", self.stripe_url()),
            ("DRYWORLD_STRIPE_KEY", self.stripe_key()),
        ];
        variables.extend(ApiFamily::proxy_variables(&self.url()));
        variables
    }

    /// The same server with a token for one instance, so that a late call shows which instance made it.
    pub(crate) fn for_instance(&self, instance: u64) -> Self {
        Self { address: self.address, token: format!("{}{INSTANCE_SEPARATOR}{instance}", self.token) }
    }
}

/// A run's HTTP server, and the queue of the requests that its handlers pass on.
pub(crate) struct Server {
    pub(crate) endpoint: Endpoint,
    pub(crate) requests: mpsc::Receiver<QueuedRequest>,
    handle: RunHandle,
    listener: Listener,
}

/// The parts that are needed to serve a [`Server`] on other sockets, such as those inside a sandbox.
pub(crate) struct ServerParts {
    pub(crate) router: Router,
    pub(crate) handle: RunHandle,
    /// The server waits for this listener's connections before a run is closed.
    pub(crate) listener: Listener,
}

/// The state that all the HTTP handlers share.
struct Routes {
    token: String,
    handle: RunHandle,
}

impl Server {
    /// Serves on `port`, or on any if that is 0, until the current runtime is dropped.
    pub(crate) fn open(task_info: &Arc<dyn TaskInfo>, port: u16, token: Option<&str>) -> io::Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let (server, ServerParts { router, listener, .. }) =
            Self::without_socket(task_info, socket.local_addr()?, token)?;
        listener.serve(socket, move |stream| serve_connection(router.clone(), stream))?;
        Ok(server)
    }

    /// A server that has no socket yet. The caller must serve the router at `address`.
    pub(crate) fn without_socket(
        task_info: &Arc<dyn TaskInfo>,
        address: SocketAddr,
        token: Option<&str>,
    ) -> io::Result<(Self, ServerParts)> {
        let token = match token {
            Some(token) => token.to_owned(),
            None => random_name()? + &random_name()?,
        };
        let (router, handle, requests) = router(task_info, &token);
        let parts = ServerParts { router, handle: handle.clone(), listener: Listener::new() };
        let listener = parts.listener.clone();
        Ok((Self { endpoint: Endpoint { address, token }, requests, handle, listener }, parts))
    }

    /// Resets the server's state for a new run.
    pub(crate) fn begin_run(&self, task_info: &Arc<dyn TaskInfo>) {
        *self.handle.current() = CurrentRun::new(Arc::clone(task_info));
    }

    /// For use once the agent's processes have ended: the next request that they had sent, or `None` if there
    /// is no more.
    pub(crate) async fn next_unread_request(&mut self) -> Option<QueuedRequest> {
        tokio::select! {
            biased;
            call = self.requests.recv() => call,
            () = self.listener.drained() => self.requests.try_recv().ok(),
        }
    }
}

/// Makes the router for all the routes behind `token`, the handle that they share, and the queue that it
/// sends to.
pub(crate) fn router(
    task_info: &Arc<dyn TaskInfo>,
    token: &str,
) -> (Router, RunHandle, mpsc::Receiver<QueuedRequest>) {
    let (sender, requests) = mpsc::channel(MAX_QUEUED_CALLS);
    let current = Arc::new(Mutex::new(CurrentRun::new(Arc::clone(task_info))));
    let handle = RunHandle { current, requests: sender, instance: None, origin: CallOrigin::default() };
    let routes = Routes { token: token.to_owned(), handle: handle.clone() };
    (Router::new().fallback(route).with_state(Arc::new(routes)), handle, requests)
}

/// Sixteen random hex digits.
pub(crate) fn random_name() -> io::Result<String> {
    getrandom::u64()
        .map(|number| format!("{number:016x}"))
        .map_err(|error| io::Error::other(error.to_string()))
}

impl Routes {
    /// The handle for a request with this `token`, which must be the server's own or that of an instance.
    fn handle_for(&self, token: &str) -> Option<RunHandle> {
        let instance = match token.strip_prefix(&self.token)? {
            "" => None,
            rest => Some(rest.strip_prefix(INSTANCE_SEPARATOR)?.parse().ok()?),
        };
        Some(RunHandle { instance, ..self.handle.clone() })
    }
}

async fn route(State(routes): State<Arc<Routes>>, request: Request) -> Response {
    let full_path = request.uri().path().to_owned();
    let (token, path) = full_path[1.min(full_path.len())..]
        .split_once('/')
        .unwrap_or((full_path.trim_start_matches('/'), ""));
    if matches!(token, "v1" | "v2") {
        let handle = stripe::token_of(&request).and_then(|token| routes.handle_for(&token));
        return stripe::answer(handle, request).await;
    }
    let Some(handle) = routes.handle_for(token) else {
        return respond(Err(ToolError::new(
            ErrorCode::Blocked,
            "The path lacks this run's token. Use the whole of DRYWORLD_URL.",
        )));
    };
    let handle = handle.with_headers(request.headers());
    let task_info = Arc::clone(&handle.current().task_info);
    let recorder = (&*task_info as &dyn Any).downcast_ref::<Recorder>();
    match (request.method(), path, path.strip_prefix("tools/")) {
        (_, "mcp", _) => match recorder {
            Some(recorder) => recorder.answer_mcp(handle, request).await,
            None => mcp::answer_for_run(handle, request).await,
        },
        (&Method::GET, "tools", _) => {
            let mut listing = json!({"tools": task_info.tools()});
            if recorder.is_some() {
                listing["recording"] = true.into();
            }
            respond(Ok(listing))
        }
        (&Method::POST, _, Some(tool)) => {
            call(&handle, &percent_decode_str(tool).decode_utf8_lossy(), request.into_body()).await
        }
        (&Method::POST, _, None) if let Some(name) = path.strip_prefix("unsimulated/") => {
            let name: String =
                percent_decode_str(name).decode_utf8_lossy().chars().take(MAX_NAME_CHARS).collect();
            handle.unsimulated(&format!("`{name}`")).await;
            respond(Ok(json!({})))
        }
        (&Method::POST, _, None) if let Some(id) = path.strip_prefix("cancel/") => {
            handle.cancel(percent_decode_str(id).decode_utf8_lossy().into_owned()).await;
            respond(Ok(json!({})))
        }
        _ if ModelRequest::is_for_proxy(path) => models::answer_proxy(&handle, path, request).await,
        _ => respond(Err(ToolError::new(ErrorCode::NotFound, "Use GET /tools, POST /tools/NAME or /mcp."))),
    }
}

async fn call(handle: &RunHandle, tool: &str, body: Body) -> Response {
    let arguments = match to_bytes(body, MAX_DRAINED_BYTES).await {
        Ok(bytes) if bytes.trim_ascii().is_empty() => Arguments::Json(json!({})),
        Ok(bytes) if bytes.len() <= MAX_REQUEST_BYTES => match serde_json::from_slice(&bytes) {
            Ok(arguments) => Arguments::Json(arguments),
            Err(_) => Arguments::Unreadable(format!(
                "The body must be a JSON object, nested at most {MAX_ARGUMENT_DEPTH} deep."
            )),
        },
        _ => Arguments::Unreadable(format!(
            "The body was cut off, or is larger than {} MiB.",
            MAX_REQUEST_BYTES >> 20
        )),
    };
    let call_reply = handle.call(tool, arguments).await;
    match call_reply.form {
        Form::Result | Form::Held => respond_to_call(call_reply),
        Form::Cut => json_response(200, String::new()),
        Form::ProtocolError => bad_gateway(),
        Form::Dropped => hang_up(),
    }
}

/// The response that a proxy in front of the API would send. It has the form of none of the API's own errors.
pub(crate) fn bad_gateway() -> Response {
    (StatusCode::BAD_GATEWAY, "Bad Gateway").into_response()
}

fn respond_to_call(CallReply { reply, status, is_cut_short, .. }: CallReply) -> Response {
    match (reply, status) {
        // An own tool may answer with plain text, which is not JSON until it is quoted.
        (Ok(Value::String(text)), _)
            if !is_cut_short && serde_json::from_str::<IgnoredAny>(&text).is_err() =>
        {
            json_response(200, Value::String(text).to_string())
        }
        (Err(error), Some(status @ 400..)) => json_response(status, error.body().to_string()),
        (reply, _) => respond(reply),
    }
}

fn respond(reply: Reply) -> Response {
    match &reply {
        Ok(Value::String(raw_body)) => json_response(200, raw_body.clone()),
        Ok(result) => json_response(200, result.to_string()),
        // No `Retry-After` header goes with a 429: clients would sleep in real time, and the clock has already moved.
        Err(error) => json_response(http_status(error.code), error.body().to_string()),
    }
}

pub(crate) fn json_response(status: u16, body: String) -> Response {
    let status = StatusCode::from_u16(status).expect("only real statuses are used");
    (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}
