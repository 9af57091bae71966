//! The one MCP session with the user's server.
//!
//! The agent's own handshake opens it, so the server sees the agent's capabilities, and the two settle on a revision as
//! they would with no recorder. The recorder makes a handshake only for an agent that calls over plain HTTP.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use dryworld_gateway::{
    AgentStream, Exchange, Listeners, McpConnectError, McpConnection, McpConnector, McpMessage, McpUpstream,
    NoResponse, STATELESS_VERSION_KEY,
};
use rmcp::model::ProtocolVersion;
use serde_json::{Value, json};

const INITIALIZED: &str = "notifications/initialized";

/// A connection to the server, and the state of its handshake.
pub(super) struct ServerSession {
    connector: McpConnector,
    pub(super) listeners: Listeners,
    connection: Mutex<McpConnection>,
    /// The server's response to `initialize`. The agent's later sessions get it too.
    greeting: tokio::sync::Mutex<Option<McpMessage>>,
    is_initialized: AtomicBool,
    /// Whether the session is in a revision that has no handshake.
    is_stateless: AtomicBool,
}

impl ServerSession {
    /// `is_stateless` says that the server is known to refuse `initialize`.
    pub(super) fn open(upstream: &McpUpstream, is_stateless: bool) -> Result<Self, McpConnectError> {
        let (connector, listeners) = (McpConnector::new(upstream)?, Listeners::default());
        Ok(Self {
            connection: Mutex::new(McpConnection::open(&connector, &listeners)?),
            connector,
            listeners,
            greeting: tokio::sync::Mutex::default(),
            is_initialized: AtomicBool::new(false),
            is_stateless: AtomicBool::new(is_stateless),
        })
    }

    fn connection(&self) -> McpConnection {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Sends `request` and waits for its response.
    pub(super) async fn exchange(&self, request: McpMessage, stream: Option<AgentStream>) -> Exchange {
        if request.method() == Some("initialize") {
            return Exchange { response: self.initialize(request, stream).await, asked_for_input: false };
        }
        let is_stateless = request.stateless_version().is_some();
        let exchange = self.connection().exchange(request, stream).await;
        if is_stateless && exchange.response.as_ref().is_ok_and(McpMessage::is_success) {
            self.is_stateless.store(true, Ordering::SeqCst);
        }
        exchange
    }

    /// Sends a notification, or a response to one of the server's requests.
    pub(super) async fn send(&self, message: McpMessage) {
        match message.method() {
            Some(INITIALIZED) if self.is_initialized.swap(true, Ordering::SeqCst) => {}
            Some("notifications/cancelled") => self.connection().cancel(message).await,
            _ => self.connection().send(message).await,
        }
    }

    /// The request for a call that did not come over MCP. It makes the handshake, if the session still needs one.
    pub(super) async fn own_call(&self, tool: &str, arguments: Value) -> McpMessage {
        let client = json!({"name": "dryworld", "version": env!("CARGO_PKG_VERSION")});
        let mut params = json!({"name": tool, "arguments": arguments});
        if self.is_stateless.load(Ordering::SeqCst) && !self.is_initialized.load(Ordering::SeqCst) {
            params["_meta"] = json!({
                STATELESS_VERSION_KEY: ProtocolVersion::V_2026_07_28,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": client,
            });
        } else {
            let hello = json!({"protocolVersion": ProtocolVersion::V_2025_11_25, "capabilities": {}, "clientInfo": client});
            drop(self.initialize(McpMessage::request("initialize", hello), None).await);
            self.send(McpMessage::notification(INITIALIZED)).await;
        }
        McpMessage::request("tools/call", params)
    }

    async fn initialize(
        &self,
        request: McpMessage,
        stream: Option<AgentStream>,
    ) -> Result<McpMessage, NoResponse> {
        let mut greeting = self.greeting.lock().await;
        if let Some(greeting) = &*greeting {
            return Ok(greeting.clone().with("id", request.id().clone()));
        }
        let mut response = self.connection().exchange(request.clone(), stream.clone()).await.response;
        if response.is_err() && !self.is_stateless.load(Ordering::SeqCst) {
            // Some older servers exit when a client first asks whether they speak a stateless revision.
            let connection =
                McpConnection::open(&self.connector, &self.listeners).map_err(|_| NoResponse::Lost)?;
            *self.connection.lock().unwrap_or_else(PoisonError::into_inner) = connection.clone();
            response = connection.exchange(request, stream).await.response;
        }
        *greeting = response.clone().ok().filter(McpMessage::is_success);
        response
    }
}
