//! Carries JSON-RPC messages to and from an MCP server, unchanged.
//!
//! rmcp's client makes a handshake of its own, and parses each message into types that drop unknown fields and sort
//! keys. A relay that must not be noticed uses this instead.

mod connection;
mod http;
mod lines;
mod message;
mod no_response;
mod stdio;

use std::ffi::OsString;
use std::process::ExitStatus;
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{McpConnectError, McpUpstream};
use http::HttpChannel;
use stdio::StdioChannel;

pub(crate) use connection::CANCELLED;
pub use connection::{AgentStream, Exchange, Listeners, McpConnection};
pub(crate) use http::{SESSION_HEADER, routing_headers};
pub(crate) use lines::{Line, outer_id, read_line};
pub use message::{McpMessage, STATELESS_VERSION_KEY};
pub use no_response::NoResponse;

/// The largest message that is carried, either way.
pub(crate) const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// Something that comes from the server's end of an [`McpChannel`].
pub enum McpEvent {
    /// The server has sent this.
    Message(McpMessage),
    /// The request with this id will get no response.
    Unanswered(Value, NoResponse),
    /// The server's program has ended, with this status unless it had to be killed.
    Closed(Option<ExitStatus>),
}

/// Opens channels to one MCP server. Those to a URL share one HTTP client.
#[derive(Clone)]
pub struct McpConnector(Server);

#[derive(Clone)]
enum Server {
    Command(Vec<OsString>),
    Url(String, reqwest::Client),
}

impl McpConnector {
    /// This sends nothing and starts nothing.
    pub fn new(upstream: &McpUpstream) -> Result<Self, McpConnectError> {
        Ok(Self(match upstream {
            McpUpstream::Command(words) => Server::Command(words.clone()),
            McpUpstream::Url(url, _) | McpUpstream::UrlWithHeaders(url, _) => {
                Server::Url(url.clone(), upstream.http_client(url)?)
            }
        }))
    }

    /// Whether the server is a program that each channel starts.
    pub(crate) fn is_program(&self) -> bool {
        matches!(self.0, Server::Command(_))
    }

    /// Starts the server if it is a program, and sends nothing. It must be called inside an async runtime.
    pub fn open(&self) -> Result<(McpChannel, UnboundedReceiver<McpEvent>), McpConnectError> {
        let (events, received) = unbounded_channel();
        let closing = CancellationToken::new();
        let transport = match &self.0 {
            Server::Command(words) => Transport::Stdio(StdioChannel::start(words, events, closing.clone())?),
            Server::Url(url, client) => {
                Transport::Http(Arc::new(HttpChannel::new(client.clone(), url, events, closing.clone())))
            }
        };
        Ok((
            McpChannel { transport, closing: closing.clone(), _close_on_drop: closing.drop_guard() },
            received,
        ))
    }
}

/// The sending end of a connection to an MCP server. Dropping it asks a program to exit.
pub struct McpChannel {
    transport: Transport,
    closing: CancellationToken,
    _close_on_drop: DropGuard,
}

enum Transport {
    Stdio(StdioChannel),
    Http(Arc<HttpChannel>),
}

impl McpChannel {
    /// Sends `message`, and does not wait for its response.
    pub async fn send(&self, message: McpMessage) {
        match &self.transport {
            // Waiting here keeps a later request from overtaking a notification.
            Transport::Http(channel) if !message.is_request() => channel.notify(message).await,
            _ => self.send_request(message),
        }
    }

    fn send_request(&self, request: McpMessage) {
        match &self.transport {
            Transport::Stdio(channel) => channel.send(request),
            Transport::Http(channel) => channel.request(request),
        }
    }

    /// Stops reading the response to the request with this `id`. Over HTTP, that closes its stream.
    fn abandon(&self, id: &Value) {
        if let Transport::Http(channel) = &self.transport {
            channel.abandon(id);
        }
    }

    fn is_http(&self) -> bool {
        matches!(self.transport, Transport::Http(_))
    }

    /// Asks a program to exit, or ends the session with a server at a URL.
    async fn close(&self) {
        self.closing.cancel();
        if let Transport::Http(channel) = &self.transport {
            channel.end_session().await;
        }
    }
}
