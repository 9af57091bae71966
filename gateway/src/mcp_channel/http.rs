//! MCP's streamable HTTP transport, as a client: a POST for each message, and a GET for what the server sends unasked.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;

use super::{MAX_MESSAGE_BYTES, McpEvent, McpMessage, NoResponse};
use crate::mcp_failure::root_cause;
use crate::sse::SseStream;

pub(crate) const SESSION_HEADER: &str = "mcp-session-id";
const VERSION_HEADER: &str = "mcp-protocol-version";
const EVENT_STREAM: &str = "text/event-stream";
const RECONNECT_DELAY: Duration = Duration::from_secs(1);
/// How long the server has to accept a message that gets no response.
const ACCEPT_TIMEOUT: Duration = Duration::from_secs(10);
/// With these, a server or what is in front of it turns a request away before any tool sees it.
const REFUSING_STATUSES: [u16; 7] = [401, 403, 404, 405, 413, 415, 429];

/// One session with a server at a URL.
pub(super) struct HttpChannel {
    client: Client,
    url: String,
    events: UnboundedSender<McpEvent>,
    closing: CancellationToken,
    /// The id that the server gave the session, if it gave one.
    session: OnceLock<HeaderValue>,
    /// The revision of MCP that the handshake settled on.
    version: OnceLock<String>,
    /// The task that reads the response to each request, by the request's id.
    exchanges: Mutex<HashMap<Value, AbortHandle>>,
}

impl HttpChannel {
    pub(super) fn new(
        client: Client,
        url: &str,
        events: UnboundedSender<McpEvent>,
        closing: CancellationToken,
    ) -> Self {
        let (session, version) = (OnceLock::new(), OnceLock::new());
        Self { client, url: url.to_owned(), events, closing, session, version, exchanges: Mutex::default() }
    }

    pub(super) fn request(self: &Arc<Self>, request: McpMessage) {
        let (channel, id) = (Arc::clone(self), request.id().clone());
        let mut exchanges = self.exchanges();
        let task = tokio::spawn(async move {
            let event = match channel.exchange(&request).await {
                Ok(response) => McpEvent::Message(response),
                Err(why) => McpEvent::Unanswered(request.id().clone(), why),
            };
            channel.exchanges().remove(request.id());
            channel.emit(event);
        });
        exchanges.insert(id, task.abort_handle());
    }

    /// Sends a notification or a response, and waits until the server has accepted it.
    pub(super) async fn notify(self: &Arc<Self>, message: McpMessage) {
        drop(self.post(&message).timeout(ACCEPT_TIMEOUT).send().await);
        if message.method() == Some("notifications/initialized") {
            let channel = Arc::clone(self);
            tokio::spawn(async move { channel.closing.run_until_cancelled(channel.listen()).await });
        }
    }

    pub(super) fn abandon(&self, id: &Value) {
        if let Some(task) = self.exchanges().remove(id) {
            task.abort();
        }
    }

    pub(super) async fn end_session(&self) {
        if self.session.get().is_some() {
            drop(self.in_session(Method::DELETE).timeout(ACCEPT_TIMEOUT).send().await);
        }
    }

    /// Sends `request` and returns its response. What the server sends before that is emitted.
    async fn exchange(&self, request: &McpMessage) -> Result<McpMessage, NoResponse> {
        let http_response = self.post(request).send().await.map_err(|error| {
            let (is_connect, is_redirect) = (error.is_connect(), error.is_redirect());
            let cause = root_cause(&error.without_url()).to_string();
            if is_connect {
                NoResponse::Unreachable(cause)
            } else if is_redirect {
                NoResponse::Redirected(cause)
            } else {
                NoResponse::Lost
            }
        })?;
        let session = http_response.headers().get(SESSION_HEADER).cloned();
        let response = if is_event_stream(&http_response) {
            self.response_in_stream(http_response, request.id()).await?
        } else {
            self.response_in_body(http_response, request.id()).await?
        };
        if request.method() == Some("initialize")
            && let Some(version) = response.json()["result"]["protocolVersion"].as_str()
        {
            self.version.get_or_init(|| version.to_owned());
            if let Some(session) = session {
                self.session.get_or_init(|| session);
            }
        }
        // A server that refuses a request before it reads it gives its error some other id.
        Ok(response.with("id", request.id().clone()))
    }

    async fn response_in_body(
        &self,
        mut http_response: Response,
        id: &Value,
    ) -> Result<McpMessage, NoResponse> {
        let status = http_response.status().as_u16();
        let mut body = Vec::new();
        while let Some(chunk) = http_response.chunk().await.map_err(|_| NoResponse::Lost)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_MESSAGE_BYTES {
                return Err(NoResponse::TooLarge);
            }
        }
        let is_response =
            |message: &McpMessage| message.json().get("jsonrpc").is_some() && message.method().is_none();
        let response = McpMessage::parse(&body).filter(is_response);
        // A response under the request's own id may come from a tool that has run, whatever its status.
        let is_to_request = response.as_ref().is_some_and(|response| response.id() == id);
        let text = if status == 400 || status == 404 {
            String::from_utf8_lossy(&body).to_lowercase()
        } else {
            String::new()
        };
        // The specification asks for a 404. Many servers, after the TypeScript SDK's example, answer 400.
        let has_ended_session = match status {
            404 => !is_to_request || text.contains("session not found"),
            400 => !is_to_request && text.contains("session id"),
            _ => false,
        };
        if has_ended_session && self.session.get().is_some() {
            return Err(NoResponse::SessionEnded);
        }
        match response {
            Some(_) if !is_to_request && REFUSING_STATUSES.contains(&status) && status != 404 => {
                Err(NoResponse::Refused(status))
            }
            Some(mut response) => {
                response.http_status = Some(status);
                Ok(response)
            }
            None if REFUSING_STATUSES.contains(&status) => Err(NoResponse::Refused(status)),
            None if super::outer_id(&body).is_some() => Err(NoResponse::Unreadable),
            None => Err(NoResponse::NotMcp(status)),
        }
    }

    /// Reads a request's stream up to its response. A server may close the stream early, for the client to resume.
    async fn response_in_stream(
        &self,
        mut http_response: Response,
        id: &Value,
    ) -> Result<McpMessage, NoResponse> {
        let mut stream = SseStream::default();
        loop {
            if let Some(response) = self.read_stream(http_response, &mut stream, Some(id)).await? {
                return Ok(response);
            }
            stream.last_id().ok_or(NoResponse::Lost)?;
            tokio::time::sleep(RECONNECT_DELAY).await;
            http_response = self.open_stream(&mut stream).await.ok_or(NoResponse::Lost)?;
        }
    }

    /// Emits what the server sends outside any request, for as long as it offers a stream for that.
    async fn listen(&self) {
        let mut stream = SseStream::default();
        while let Some(http_response) = self.open_stream(&mut stream).await {
            drop(self.read_stream(http_response, &mut stream, None).await);
            tokio::time::sleep(RECONNECT_DELAY).await;
        }
    }

    async fn open_stream(&self, stream: &mut SseStream) -> Option<Response> {
        stream.discard_unfinished_event();
        let mut request = self.in_session(Method::GET).header(ACCEPT, EVENT_STREAM);
        if let Some(id) = stream.last_id() {
            request = request.header("last-event-id", id);
        }
        request.send().await.ok().filter(is_event_stream)
    }

    /// Emits the requests and notifications in the stream of the request `cause`, until it ends or has a response.
    async fn read_stream(
        &self,
        mut http_response: Response,
        stream: &mut SseStream,
        cause: Option<&Value>,
    ) -> Result<Option<McpMessage>, NoResponse> {
        while let Ok(Some(chunk)) = http_response.chunk().await {
            for event in stream.push(&chunk) {
                let data = event.data.as_bytes();
                match McpMessage::parse(data) {
                    _ if data.len() > MAX_MESSAGE_BYTES => return Err(NoResponse::TooLarge),
                    Some(message) if message.method().is_none() => return Ok(Some(message)),
                    Some(mut message) => {
                        message.caused_by = cause.cloned();
                        self.emit(McpEvent::Message(message));
                    }
                    None if cause.is_some() && super::outer_id(data).as_ref() == cause => {
                        return Err(NoResponse::Unreadable);
                    }
                    None => {}
                }
            }
            if stream.unfinished_bytes() > MAX_MESSAGE_BYTES {
                return Err(NoResponse::TooLarge);
            }
        }
        Ok(None)
    }

    fn post(&self, message: &McpMessage) -> RequestBuilder {
        self.in_session(Method::POST)
            .header(ACCEPT, format!("application/json, {EVENT_STREAM}"))
            .header(CONTENT_TYPE, "application/json")
            .headers(routing_headers(message))
            .headers(message.headers.clone())
            .body(message.to_string())
    }

    fn in_session(&self, method: Method) -> RequestBuilder {
        let mut request = self.client.request(method, &self.url);
        if let Some(session) = self.session.get() {
            request = request.header(SESSION_HEADER, session);
        }
        if let Some(version) = self.version.get() {
            request = request.header(VERSION_HEADER, version);
        }
        request
    }

    fn emit(&self, event: McpEvent) {
        drop(self.events.send(event));
    }

    fn exchanges(&self) -> MutexGuard<'_, HashMap<Value, AbortHandle>> {
        self.exchanges.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_event_stream(response: &Response) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE);
    response.status().is_success()
        && content_type.is_some_and(|value| value.as_bytes().starts_with(EVENT_STREAM.as_bytes()))
}

/// The headers in which a request of a revision with no handshake must repeat its revision, method and subject.
pub(crate) fn routing_headers(message: &McpMessage) -> HeaderMap {
    let mut headers = HeaderMap::new();
    let Some(version) = message.stateless_version() else { return headers };
    let subject_key = match message.method().unwrap_or_default().split('/').next() {
        Some("resources") => "uri",
        Some("tasks") => "taskId",
        _ => "name",
    };
    let subject = message.params()[subject_key].as_str();
    for (name, value) in
        [(VERSION_HEADER, Some(version)), ("mcp-method", message.method()), ("mcp-name", subject)]
    {
        if let Some(Ok(value)) = value.map(|text| HeaderValue::try_from(header_text(text))) {
            headers.insert(name, value);
        }
    }
    headers
}

/// `text` as MCP writes it in a header: as it is if that is safe, and otherwise in Base64.
fn header_text(text: &str) -> String {
    let is_safe = text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text;
    if is_safe && !text.starts_with("=?base64?") {
        text.to_owned()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    }
}
