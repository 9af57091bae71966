//! The MCP proxy as a streamable HTTP server.

use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use axum::routing::post;
use futures_util::{StreamExt, stream};
use indexmap::IndexMap;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::session::{Cancellation, Session, cancelled_because};
use super::{McpProxy, agent_message};
use crate::mcp_channel::{MAX_MESSAGE_BYTES, SESSION_HEADER, routing_headers};
use crate::serve::listen;
use crate::{LocalUrl, McpMessage, ServeError};

/// Beyond this, the idle session that was used longest ago is ended.
const MAX_SESSIONS: usize = 1_024;
const HEADER_MISMATCH: i32 = -32020;

/// What the requests to one listener share.
struct Endpoint {
    proxy: Arc<McpProxy>,
    /// By their id, with the one that was used last at the end.
    sessions: Mutex<IndexMap<HeaderValue, Arc<Session>>>,
    /// For the requests of the stateless revisions.
    stateless: Arc<Session>,
    /// For clients of the other revisions that send no session id.
    anonymous: Arc<Session>,
}

pub(super) async fn serve(
    proxy: &Arc<McpProxy>,
    url: LocalUrl,
    on_ready: impl FnOnce(String),
) -> Result<(), ServeError> {
    let endpoint = Endpoint {
        proxy: Arc::clone(proxy),
        sessions: Mutex::default(),
        stateless: proxy.new_session(),
        anonymous: proxy.new_session(),
    };
    let path = format!("/{}/mcp", url.token);
    let routes = post(receive).get(open_stream).delete(end_session);
    let router = Router::new().route(&path, routes).with_state(Arc::new(endpoint));
    // It listens on while it drains, since a call in flight may need the agent's answer to a question.
    let guard = Arc::clone(&proxy.guard);
    listen(url.address(), router, async move { guard.drained().await }, |origin| on_ready(origin + &path))
        .await
}

impl Endpoint {
    /// The session with this `id`. One that is not known is started, so that a client outlives a restart of the guard.
    fn session(&self, id: &HeaderValue) -> Arc<Session> {
        let mut sessions = self.sessions();
        let session = sessions.shift_remove(id).unwrap_or_else(|| self.proxy.new_session());
        if sessions.len() >= MAX_SESSIONS
            && let Some(idle) = sessions.values().position(|session| Arc::strong_count(session) == 1)
            && let Some((_, oldest)) = sessions.shift_remove_index(idle)
        {
            self.close(oldest);
        }
        // A header's value shares the buffer of its whole request, so the id is copied.
        sessions.extend(HeaderValue::from_bytes(id.as_bytes()).map(|id| (id, Arc::clone(&session))));
        session
    }

    fn close(&self, session: Arc<Session>) {
        if !Arc::ptr_eq(&session.link, &self.proxy.main_link) {
            tokio::spawn(async move { session.link.close().await });
        }
    }

    fn sessions(&self) -> MutexGuard<'_, IndexMap<HeaderValue, Arc<Session>>> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn new_session_id() -> HeaderValue {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    HeaderValue::try_from(format!("{:032x}", u128::from_le_bytes(bytes))).expect("hex digits fit in a header")
}

async fn receive(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let Ok(bytes) = to_bytes(body, MAX_MESSAGE_BYTES).await else {
        return json_response(StatusCode::PAYLOAD_TOO_LARGE, &agent_message::too_large(&Value::Null));
    };
    let mut message = match agent_message::parse(&bytes) {
        Ok(message) => message,
        Err(refusal) => return json_response(StatusCode::BAD_REQUEST, &refusal),
    };
    drop(bytes);
    if let Some(name) = mismatched_header(&head.headers, &message) {
        let error = McpMessage::error(
            message.id(),
            HEADER_MISMATCH,
            &format!("The {name} header does not match the body."),
        );
        return json_response(StatusCode::BAD_REQUEST, &error);
    }
    let parameter_headers = head.headers.iter().filter(|(name, _)| name.as_str().starts_with("mcp-param-"));
    message.headers = parameter_headers.map(|(name, value)| (name.clone(), value.clone())).collect();

    let is_stateless = message.stateless_version().is_some();
    let new_id = (message.method() == Some("initialize")).then(new_session_id);
    let session = match new_id.as_ref().or(head.headers.get(SESSION_HEADER)) {
        _ if is_stateless => Arc::clone(&endpoint.stateless),
        Some(id) => endpoint.session(id),
        None => Arc::clone(&endpoint.anonymous),
    };
    drop(head);
    let is_request = message.is_request();
    let (stream, messages) = unbounded_channel();
    let cancellation = endpoint.proxy.receive(&session, message, &stream);
    drop(stream);
    if !is_request {
        return StatusCode::ACCEPTED.into_response();
    }
    let response_messages = ResponseMessages {
        messages,
        cancels_on_drop: cancellation.filter(|_| is_stateless),
        _session: session,
    };
    let mut response = respond(response_messages, is_stateless).await;
    response.headers_mut().extend(new_id.map(|id| (header::HeaderName::from_static(SESSION_HEADER), id)));
    response
}

/// A header by which something behind the guard could route `message`, and that says something else than its body.
fn mismatched_header(headers: &HeaderMap, message: &McpMessage) -> Option<String> {
    let expected = routing_headers(message);
    let mut mismatched =
        expected.iter().filter(|(name, value)| headers.get(*name).is_some_and(|given| given != *value));
    mismatched.next().map(|(name, _)| name.to_string())
}

async fn open_stream(State(endpoint): State<Arc<Endpoint>>, headers: HeaderMap) -> Response {
    let Some(id) = headers.get(SESSION_HEADER) else { return StatusCode::METHOD_NOT_ALLOWED.into_response() };
    let session = endpoint.session(id);
    let (stream, messages) = unbounded_channel();
    endpoint.proxy.listen(&session, stream);
    event_stream(None, ResponseMessages { messages, cancels_on_drop: None, _session: session })
}

async fn end_session(State(endpoint): State<Arc<Endpoint>>, headers: HeaderMap) -> StatusCode {
    let Some(id) = headers.get(SESSION_HEADER) else { return StatusCode::METHOD_NOT_ALLOWED };
    let session = endpoint.sessions().shift_remove(id);
    if let Some(session) = session {
        endpoint.close(session);
    }
    StatusCode::OK
}

/// The messages for one HTTP response.
struct ResponseMessages {
    messages: UnboundedReceiver<McpMessage>,
    /// In the stateless revisions, a client cancels a request by hanging up.
    cancels_on_drop: Option<Arc<Cancellation>>,
    /// It keeps the session from counting as idle.
    _session: Arc<Session>,
}

impl Drop for ResponseMessages {
    fn drop(&mut self) {
        if let Some(cancellation) = &self.cancels_on_drop {
            cancellation.cancel(cancelled_because("The client hung up."));
        }
    }
}

/// Plain JSON if the response is the first message, and otherwise a stream.
async fn respond(mut response_messages: ResponseMessages, is_stateless: bool) -> Response {
    match response_messages.messages.recv().await {
        Some(response) if response.method().is_none() => {
            // To a client that has had a handshake, a 404 would mean that its session has ended.
            json_response(if is_stateless { stateless_status(&response) } else { StatusCode::OK }, &response)
        }
        first => event_stream(first, response_messages),
    }
}

/// The status that the server gave `response`, or else the one that the specification gives its error.
fn stateless_status(response: &McpMessage) -> StatusCode {
    if let Some(Ok(status)) = response.http_status.map(StatusCode::from_u16) {
        return status;
    }
    match response.json()["error"]["code"].as_i64() {
        Some(-32601) => StatusCode::NOT_FOUND,
        Some(-32022..=-32020 | -32600 | -32602) => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}

fn json_response(status: StatusCode, message: &McpMessage) -> Response {
    (status, [(header::CONTENT_TYPE, "application/json")], message.to_string()).into_response()
}

fn event_stream(first: Option<McpMessage>, response_messages: ResponseMessages) -> Response {
    let rest = stream::unfold(response_messages, |mut response_messages| async move {
        Some((response_messages.messages.recv().await?, response_messages))
    });
    let as_event = |message: McpMessage| {
        Ok::<_, Infallible>(Event::default().event("message").data(message.to_string()))
    };
    Sse::new(stream::iter(first).chain(rest).map(as_event)).keep_alive(KeepAlive::default()).into_response()
}
