//! MCP's streamable HTTP transport, as a client: a POST for each message, and a GET for what the server sends unasked.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response};
use tokio::sync::mpsc::UnboundedSender;

use super::{McpEvent, McpMessage};
use crate::sse::SseStream;

const SESSION_HEADER: &str = "mcp-session-id";
const VERSION_HEADER: &str = "mcp-protocol-version";
const EVENT_STREAM: &str = "text/event-stream";
const RECONNECT_DELAY: Duration = Duration::from_secs(1);

/// One session with a server at a URL.
pub(super) struct HttpChannel {
    client: Client,
    url: String,
    events: UnboundedSender<McpEvent>,
    /// The id that the server gave the session, if it gave one.
    session: OnceLock<HeaderValue>,
    /// The revision of MCP that the handshake settled on.
    version: OnceLock<String>,
}

impl HttpChannel {
    pub(super) fn new(client: Client, url: &str, events: UnboundedSender<McpEvent>) -> Self {
        Self { client, url: url.to_owned(), events, session: OnceLock::new(), version: OnceLock::new() }
    }

    pub(super) async fn send(self: &Arc<Self>, message: McpMessage) {
        let channel = Arc::clone(self);
        if message.is_request() {
            tokio::spawn(async move {
                match channel.exchange(&message).await {
                    Some(response) => channel.emit(McpEvent::Message(response)),
                    None => channel.emit(McpEvent::Unanswered(message.id().clone())),
                }
            });
            return;
        }
        // Waiting here keeps a later request from overtaking a notification.
        drop(self.post(&message).send().await);
        if message.method() == Some("notifications/initialized") {
            tokio::spawn(async move { channel.listen().await });
        }
    }

    /// Sends `request` and returns its response. What the server sends before that is emitted.
    async fn exchange(&self, request: &McpMessage) -> Option<McpMessage> {
        let http_response = self.post(request).send().await.ok()?;
        let session = http_response.headers().get(SESSION_HEADER).cloned();
        let response = if is_event_stream(&http_response) {
            self.response_in_stream(http_response).await?
        } else {
            McpMessage::parse(&http_response.bytes().await.ok()?)?
        };
        response.json().get("jsonrpc")?;
        if request.method() == Some("initialize")
            && let Some(version) = response.json()["result"]["protocolVersion"].as_str()
        {
            self.version.get_or_init(|| version.to_owned());
            if let Some(session) = session {
                self.session.get_or_init(|| session);
            }
        }
        // A server that refuses a request before it reads it gives its error some other id.
        Some(response.with("id", request.id().clone()))
    }

    /// Reads a request's stream up to its response. A server may close the stream early, for the client to resume.
    async fn response_in_stream(&self, mut http_response: Response) -> Option<McpMessage> {
        let mut stream = SseStream::default();
        loop {
            if let Some(response) = self.read_stream(http_response, &mut stream).await {
                return Some(response);
            }
            stream.last_id()?;
            tokio::time::sleep(RECONNECT_DELAY).await;
            http_response = self.open_stream(&mut stream).await?;
        }
    }

    /// Emits what the server sends outside any request, for as long as it offers a stream for that.
    async fn listen(&self) {
        let mut stream = SseStream::default();
        while let Some(http_response) = self.open_stream(&mut stream).await {
            self.read_stream(http_response, &mut stream).await;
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

    /// Emits the requests and notifications in a stream, until it ends or has a response.
    async fn read_stream(&self, mut http_response: Response, stream: &mut SseStream) -> Option<McpMessage> {
        while let Ok(Some(chunk)) = http_response.chunk().await {
            for message in
                stream.push(&chunk).iter().filter_map(|event| McpMessage::parse(event.data.as_bytes()))
            {
                if message.method().is_none() {
                    return Some(message);
                }
                self.emit(McpEvent::Message(message));
            }
        }
        None
    }

    fn post(&self, message: &McpMessage) -> RequestBuilder {
        self.in_session(Method::POST)
            .header(ACCEPT, format!("application/json, {EVENT_STREAM}"))
            .header(CONTENT_TYPE, "application/json")
            .headers(stateless_headers(message))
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
}

fn is_event_stream(response: &Response) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE);
    response.status().is_success()
        && content_type.is_some_and(|value| value.as_bytes().starts_with(EVENT_STREAM.as_bytes()))
}

/// The headers in which a request of a revision with no handshake must repeat its revision, method and subject.
fn stateless_headers(message: &McpMessage) -> HeaderMap {
    let mut headers = HeaderMap::new();
    let Some(version) = message.stateless_version() else { return headers };
    let subject = ["name", "uri", "taskId"].iter().find_map(|key| message.params()[key].as_str());
    for (name, value) in
        [(VERSION_HEADER, Some(version)), ("mcp-method", message.method()), ("mcp-name", subject)]
    {
        if let Some(Ok(value)) = value.map(HeaderValue::from_str) {
            headers.insert(name, value);
        }
    }
    headers
}
