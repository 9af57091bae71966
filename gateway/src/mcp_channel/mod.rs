//! Carries JSON-RPC messages to and from an MCP server, unchanged.
//!
//! rmcp's client makes a handshake of its own, and parses each message into types that drop unknown fields and sort
//! keys. A relay that must not be noticed uses this instead.

mod http;
mod message;
mod stdio;

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::{McpConnectError, McpUpstream};
use http::HttpChannel;
use stdio::StdioChannel;

pub use message::{McpMessage, STATELESS_VERSION_KEY};

/// Something that comes from the server's end of an [`McpChannel`].
pub enum McpEvent {
    /// The server has sent this.
    Message(McpMessage),
    /// The request with this id will get no response.
    Unanswered(Value),
    /// The server's program has ended.
    Closed,
}

/// The sending end of a connection to an MCP server. Clones share the connection.
#[derive(Clone)]
pub struct McpChannel(Transport);

#[derive(Clone)]
enum Transport {
    Stdio(Arc<StdioChannel>),
    Http(Arc<HttpChannel>),
}

impl McpChannel {
    /// Starts the server if it is a program, and sends nothing. It must be called inside an async runtime.
    pub fn open(upstream: &McpUpstream) -> Result<(Self, UnboundedReceiver<McpEvent>), McpConnectError> {
        let (events, received) = unbounded_channel();
        let transport = match upstream {
            McpUpstream::Command(words) => Transport::Stdio(Arc::new(StdioChannel::start(words, events)?)),
            McpUpstream::Url(url, _) | McpUpstream::UrlWithHeaders(url, _) => {
                Transport::Http(Arc::new(HttpChannel::new(upstream.http_client(url)?, url, events)))
            }
        };
        Ok((Self(transport), received))
    }

    /// Sends `message`, and does not wait for its response.
    pub async fn send(&self, message: McpMessage) {
        match &self.0 {
            Transport::Stdio(channel) => channel.send(message).await,
            Transport::Http(channel) => channel.send(message).await,
        }
    }
}
