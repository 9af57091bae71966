//! Matches a server's responses to requests, and decides who gets the messages that it sends in between.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dryworld_gateway::{McpChannel, McpConnectError, McpEvent, McpMessage, McpUpstream};
use rmcp::model::ErrorCode;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::oneshot;

const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";

/// A stream on which messages reach the agent.
pub(super) type AgentStream = UnboundedSender<McpMessage>;

/// What came of a request.
#[derive(Default)]
pub(super) struct Exchange {
    /// The response, under the id that the request came with. `None` if the server gave none.
    pub(super) response: Option<McpMessage>,
    /// Whether the server asked the client for input first, as it does for elicitation and sampling.
    pub(super) asked_for_input: bool,
}

/// A request that the server has not answered yet.
struct Pending {
    request: McpMessage,
    /// The id under which it was sent.
    sent_id: Value,
    /// `None` if the request is the recorder's own.
    stream: Option<AgentStream>,
    asked_for_input: bool,
    done: oneshot::Sender<Exchange>,
}

#[derive(Default)]
struct Routes {
    /// Oldest first.
    pending: Vec<Pending>,
    /// The agent's streams for messages that belong to no request.
    listeners: Vec<AgentStream>,
    used_ids: HashSet<Value>,
    is_closed: bool,
}

/// One connection to the server, which all of the agent's sessions and the recorder's own requests share.
#[derive(Clone)]
pub(super) struct Connection {
    channel: McpChannel,
    routes: Arc<Mutex<Routes>>,
}

impl Connection {
    pub(super) fn open(upstream: &McpUpstream) -> Result<Self, McpConnectError> {
        let (channel, events) = McpChannel::open(upstream)?;
        let connection = Self { channel, routes: Arc::default() };
        tokio::spawn(connection.clone().dispatch(events));
        Ok(connection)
    }

    /// Sends `request` and waits for its response. Progress and the server's own requests go to `stream`.
    pub(super) async fn exchange(&self, request: McpMessage, stream: Option<AgentStream>) -> Exchange {
        let (done, exchange) = oneshot::channel();
        let sent_id = {
            let mut routes = self.routes();
            if routes.is_closed {
                return Exchange::default();
            }
            // Each of the agent's sessions numbers its requests from the start.
            let mut sent_id = request.id().clone();
            if routes.used_ids.contains(&sent_id) {
                sent_id = json!(format!("dryworld-{}", routes.used_ids.len()));
            }
            routes.used_ids.insert(sent_id.clone());
            let request = request.clone();
            routes.pending.push(Pending {
                request,
                sent_id: sent_id.clone(),
                stream,
                asked_for_input: false,
                done,
            });
            sent_id
        };
        self.channel.send(request.with("id", sent_id)).await;
        exchange.await.unwrap_or_default()
    }

    /// Sends a notification, or a response to one of the server's requests.
    pub(super) async fn send(&self, message: McpMessage) {
        self.channel.send(message).await;
    }

    /// Passes on the agent's `notification` that it has cancelled a request, which then gets no response.
    pub(super) async fn cancel(&self, notification: McpMessage) {
        let mut params = notification.params().clone();
        let is_meant =
            |pending: &Pending| pending.stream.is_some() && *pending.request.id() == params["requestId"];
        let Some(cancelled) = self.routes().take(is_meant) else { return };
        params["requestId"] = cancelled.sent_id.clone();
        self.channel.send(notification.with("params", params)).await;
    }

    /// Adds a stream for the messages that belong to no request.
    pub(super) fn listen(&self, stream: AgentStream) {
        self.routes().listeners.push(stream);
    }

    async fn dispatch(self, mut events: UnboundedReceiver<McpEvent>) {
        while let Some(event) = events.recv().await {
            match event {
                McpEvent::Message(message) if message.method().is_none() => self.routes().finish(message),
                McpEvent::Message(message) => {
                    let is_delivered = self.routes().deliver(&message);
                    if !is_delivered && message.is_request() {
                        self.channel.send(own_response(&message)).await;
                    }
                }
                McpEvent::Unanswered(id) => drop(self.routes().take(|pending| pending.sent_id == id)),
                McpEvent::Closed => break,
            }
        }
        *self.routes() = Routes { is_closed: true, ..Routes::default() };
    }

    fn routes(&self) -> MutexGuard<'_, Routes> {
        self.routes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Routes {
    /// Removes the newest pending request that `is_meant`.
    fn take(&mut self, is_meant: impl Fn(&Pending) -> bool) -> Option<Pending> {
        let position = self.pending.iter().rposition(is_meant)?;
        Some(self.pending.remove(position))
    }

    fn finish(&mut self, response: McpMessage) {
        let Some(pending) = self.take(|pending| pending.sent_id == *response.id()) else { return };
        let response = Some(response.with("id", pending.request.id().clone()));
        drop(pending.done.send(Exchange { response, asked_for_input: pending.asked_for_input }));
    }

    /// Gives a request or a notification of the server's to the agent. False if no stream can take it.
    fn deliver(&mut self, message: &McpMessage) -> bool {
        self.pending.retain(|pending| !pending.done.is_closed());
        self.listeners.retain(|listener| !listener.is_closed());
        let Some(cause) = self.cause_of(message) else { return self.broadcast(message) };
        let pending = &mut self.pending[cause];
        pending.asked_for_input |= message.is_request() && message.method() != Some("ping");
        let mut message = message.clone();
        if message.params()["_meta"].get(SUBSCRIPTION_KEY).is_some() {
            let mut params = message.params().clone();
            params["_meta"][SUBSCRIPTION_KEY] = pending.request.id().clone();
            message = message.with("params", params);
        }
        match &pending.stream {
            Some(stream) => stream.send(message).is_ok(),
            // The user is not asked about a request that the agent did not make over MCP.
            None => !message.is_request() && self.broadcast(&message),
        }
    }

    /// The position of the pending request that led to `message`. Only progress and subscriptions name theirs, so
    /// anything else is put down to the tool call in flight, or else to the newest request.
    fn cause_of(&self, message: &McpMessage) -> Option<usize> {
        let newest = |fits: &dyn Fn(&Pending) -> bool| self.pending.iter().rposition(fits);
        if let Some(token) = message.params().get("progressToken") {
            return newest(&|pending| pending.request.params()["_meta"]["progressToken"] == *token);
        }
        if let Some(id) = message.params()["_meta"].get(SUBSCRIPTION_KEY) {
            return newest(&|pending| pending.sent_id == *id);
        }
        newest(&|pending| pending.request.method() == Some("tools/call")).or_else(|| newest(&|_| true))
    }

    /// Sends a notification to every listener, and a request only to the newest.
    fn broadcast(&self, message: &McpMessage) -> bool {
        let receivers = if message.is_request() { 1 } else { self.listeners.len() };
        for listener in self.listeners.iter().rev().take(receivers) {
            drop(listener.send(message.clone()));
        }
        !self.listeners.is_empty()
    }
}

/// The response to a `request` of the server's that cannot reach the agent.
fn own_response(request: &McpMessage) -> McpMessage {
    if request.method() == Some("ping") {
        return McpMessage::result(request.id(), json!({}));
    }
    McpMessage::error(request.id(), ErrorCode::METHOD_NOT_FOUND.0, "This client cannot be asked.")
}
