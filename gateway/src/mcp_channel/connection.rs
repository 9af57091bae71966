//! Matches a server's responses to requests, and decides who gets the messages that it sends in between.

use std::collections::VecDeque;
use std::process::ExitStatus;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use rmcp::model::ErrorCode;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::{oneshot, watch};

use super::{McpChannel, McpConnector, McpEvent, McpMessage, NoResponse};
use crate::McpConnectError;

const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";
const PROGRESS_TOKEN: &str = "progressToken";
const MAX_QUESTIONS: usize = 4_096;
pub(crate) const CANCELLED: &str = "notifications/cancelled";

/// A stream on which messages reach the agent.
pub type AgentStream = UnboundedSender<McpMessage>;

/// What came of a request.
pub struct Exchange {
    /// The response, under the id that the request came with.
    pub response: Result<McpMessage, NoResponse>,
    /// Whether the server asked the client for input first, as it does for elicitation and sampling.
    pub asked_for_input: bool,
}

impl Default for Exchange {
    fn default() -> Self {
        Self { response: Err(NoResponse::Lost), asked_for_input: false }
    }
}

/// The agent's streams for messages that belong to no request. Clones share them, so they can outlast a connection.
#[derive(Clone, Default)]
pub struct Listeners {
    streams: Arc<Mutex<Vec<AgentStream>>>,
    /// How many connections have used them.
    connections: Arc<AtomicU64>,
}

impl Listeners {
    /// Adds a stream.
    pub fn add(&self, stream: AgentStream) {
        self.open_streams().push(stream);
    }

    /// Sends a notification to every stream, and a request only to the newest. False if there is none.
    fn broadcast(&self, message: &McpMessage) -> bool {
        let streams = self.open_streams();
        let receivers = if message.is_request() { 1 } else { streams.len() };
        for stream in streams.iter().rev().take(receivers) {
            drop(stream.send(message.clone()));
        }
        !streams.is_empty()
    }

    fn open_streams(&self) -> MutexGuard<'_, Vec<AgentStream>> {
        let mut streams = self.streams.lock().unwrap_or_else(PoisonError::into_inner);
        streams.retain(|stream| !stream.is_closed());
        streams
    }
}

/// A value that one side chose, and the one that the other side was sent in its place.
struct Renamed {
    given: Value,
    sent: Value,
}

/// A request that the server has not answered yet.
struct Pending {
    id: Renamed,
    progress_token: Option<Renamed>,
    method: String,
    /// `None` if the request is our own.
    stream: Option<AgentStream>,
    asked_for_input: bool,
    done: oneshot::Sender<Exchange>,
}

#[derive(Default)]
struct Routes {
    /// Oldest first.
    pending: Vec<Pending>,
    /// The highest whole number that has been sent as an id.
    highest_id: Option<u64>,
    /// How many requests have been sent.
    sent: u64,
    has_answered: bool,
    /// The ids of the server's own requests that wait for the agent's answer, oldest first.
    questions: VecDeque<Renamed>,
    /// Whether no further request could be served.
    is_over: bool,
}

struct Shared {
    channel: McpChannel,
    routes: Mutex<Routes>,
    listeners: Listeners,
    /// How many connections these listeners had before this one.
    number: u64,
    /// Set once the server's program has ended.
    exit: watch::Sender<Option<Option<ExitStatus>>>,
}

/// One connection to an MCP server, which several of the agent's sessions and our own requests can share.
#[derive(Clone)]
pub struct McpConnection(Arc<Shared>);

/// A request that has been sent. Dropping it gives up on its response.
pub(crate) struct SentRequest {
    connection: McpConnection,
    sent_id: Value,
    is_stateless: bool,
    exchange: oneshot::Receiver<Exchange>,
}

impl McpConnection {
    /// Starts the server if it is a program, and sends nothing. It must be called inside an async runtime.
    pub fn open(connector: &McpConnector, listeners: &Listeners) -> Result<Self, McpConnectError> {
        let (channel, events) = connector.open()?;
        let number = listeners.connections.fetch_add(1, Ordering::SeqCst);
        let exit = watch::Sender::new(None);
        let shared = Arc::new(Shared {
            channel,
            routes: Mutex::default(),
            listeners: listeners.clone(),
            number,
            exit,
        });
        tokio::spawn(dispatch(Arc::downgrade(&shared), events));
        Ok(Self(shared))
    }

    /// Sends `request` and waits for its response. Progress and the server's own requests go to `stream`.
    pub async fn exchange(&self, request: McpMessage, stream: Option<AgentStream>) -> Exchange {
        self.start(request, stream).finish().await
    }

    /// Sends `request`.
    pub(crate) fn start(&self, mut request: McpMessage, stream: Option<AgentStream>) -> SentRequest {
        let (done, exchange) = oneshot::channel();
        let mut routes = self.0.routes();
        let id = Renamed { given: request.id().clone(), sent: routes.unused_id(request.id()) };
        let is_stateless = request.stateless_version().is_some();
        let sent = SentRequest { connection: self.clone(), sent_id: id.sent.clone(), is_stateless, exchange };
        if routes.is_over {
            let why = NoResponse::Unreachable("the connection has ended".to_owned());
            drop(done.send(Exchange { response: Err(why), asked_for_input: false }));
            return sent;
        }
        let progress_token = request.params()["_meta"]
            .get(PROGRESS_TOKEN)
            .map(|given| Renamed { given: given.clone(), sent: routes.unused_progress_token(given) });
        if let Some(token) = progress_token.as_ref().filter(|token| token.sent != token.given) {
            request = request.with_at(&["params", "_meta", PROGRESS_TOKEN], &token.sent);
        }
        let method = request.method().unwrap_or_default().to_owned();
        routes.pending.push(Pending { id, progress_token, method, stream, asked_for_input: false, done });
        self.0.channel.send_request(request.with("id", sent.sent_id.clone()));
        sent
    }

    /// Sends a notification, or a response to one of the server's requests. A response to none that was asked on this
    /// connection is dropped.
    pub async fn send(&self, mut message: McpMessage) {
        if message.method().is_none() {
            let Some(question) = self.0.routes().take_question(message.id()) else { return };
            message = message.with("id", question.given);
        }
        self.0.channel.send(message).await;
    }

    /// Passes on the agent's `notification` that it has cancelled a request, which then gets no response.
    pub async fn cancel(&self, notification: McpMessage) {
        let id = &notification.params()["requestId"];
        let is_meant = |pending: &Pending| pending.stream.is_some() && pending.id.given == *id;
        let Some(cancelled) = self.0.routes().take(is_meant) else { return };
        self.send(notification.with_at(&["params", "requestId"], &cancelled.id.sent)).await;
    }

    /// Whether no further request could be served, so that it takes a new connection.
    pub(crate) fn is_over(&self) -> bool {
        self.0.routes().is_over
    }

    /// Whether the server has ever sent a response.
    pub(crate) fn has_answered(&self) -> bool {
        self.0.routes().has_answered
    }

    /// Waits until the server's program has ended. Gives its status, unless it had to be killed.
    pub(crate) async fn exited(&self) -> Option<ExitStatus> {
        self.0.exit.subscribe().wait_for(Option::is_some).await.ok().and_then(|exit| exit.flatten())
    }

    /// Ends the session with a server at a URL, or asks a program to exit and waits until it has.
    pub(crate) async fn close(&self) {
        self.0.routes().is_over = true;
        self.0.channel.close().await;
        if !self.0.channel.is_http() {
            self.exited().await;
        }
    }
}

impl SentRequest {
    /// Waits for the response.
    pub(crate) async fn finish(&mut self) -> Exchange {
        (&mut self.exchange).await.unwrap_or_default()
    }

    /// Tells the server that the request is cancelled, in the words of `notification` where a notification is the way.
    pub(crate) fn cancel(self, notification: McpMessage) {
        // In the revisions with no handshake, closing the HTTP stream is what cancels, and dropping this does that.
        if self.is_stateless && self.connection.0.channel.is_http() {
            return;
        }
        let notification = notification.with_at(&["params", "requestId"], &self.sent_id);
        if self.connection.0.channel.is_http() {
            tokio::spawn(async move {
                self.connection.send(notification).await;
                drop(self)
            });
        } else {
            self.connection.0.channel.send_request(notification);
        }
    }
}

impl Drop for SentRequest {
    fn drop(&mut self) {
        self.connection.0.routes().take(|pending| pending.id.sent == self.sent_id);
        self.connection.0.channel.abandon(&self.sent_id);
    }
}

async fn dispatch(shared: Weak<Shared>, mut events: UnboundedReceiver<McpEvent>) {
    while let Some(event) = events.recv().await {
        let Some(shared) = shared.upgrade() else { return };
        match event {
            McpEvent::Message(message) if message.method().is_none() => {
                let id = message.id().clone();
                shared.routes().finish(&id, Ok(message));
            }
            McpEvent::Message(message) => {
                let for_agent = shared.name_question(message.clone());
                if !shared.deliver(&for_agent) && message.is_request() {
                    shared.channel.send(own_response(&message)).await;
                }
            }
            McpEvent::Unanswered(id, why) => {
                let mut routes = shared.routes();
                routes.is_over |=
                    why == NoResponse::SessionEnded || (why.is_not_sent() && !shared.channel.is_http());
                routes.finish(&id, Err(why));
            }
            McpEvent::Closed(status) => {
                let mut routes = shared.routes();
                routes.is_over = true;
                routes.pending.clear();
                shared.exit.send_replace(Some(status));
            }
        }
    }
}

impl Shared {
    fn routes(&self) -> MutexGuard<'_, Routes> {
        self.routes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes a request of the server's. A server that has restarted numbers those from the start again, so on a later
    /// connection each gets an id that a late answer to an earlier one cannot have.
    fn name_question(&self, message: McpMessage) -> McpMessage {
        let is_withdrawal = message.method() == Some(CANCELLED);
        let mut routes = self.routes();
        if is_withdrawal {
            let withdrawn = routes.questions.iter().find(|id| id.given == message.params()["requestId"]);
            return match withdrawn.filter(|id| id.sent != id.given) {
                Some(id) => message.with_at(&["params", "requestId"], &id.sent),
                None => message,
            };
        }
        if !message.is_request() {
            return message;
        }
        let given = message.id().clone();
        let sent =
            if self.number == 0 { given.clone() } else { json!(format!("dryworld-{}-{given}", self.number)) };
        if routes.questions.len() == MAX_QUESTIONS {
            routes.questions.pop_front();
        }
        routes.questions.push_back(Renamed { given, sent: sent.clone() });
        message.with("id", sent)
    }

    /// Gives a request or a notification of the server's to the agent. False if no stream can take it.
    fn deliver(&self, message: &McpMessage) -> bool {
        if is_for_every_client(message) && self.listeners.broadcast(message) {
            return true;
        }
        let mut routes = self.routes();
        let Some(cause) = routes.cause_of(message) else {
            // Progress on a request that has ended might be taken for progress on another client's.
            return message.params().get(PROGRESS_TOKEN).is_none() && self.listeners.broadcast(message);
        };
        let pending = &mut routes.pending[cause];
        pending.asked_for_input |= message.is_request() && message.method() != Some("ping");
        match &pending.stream {
            Some(stream) => stream.send(pending.in_agents_terms(message.clone())).is_ok(),
            // The user is not asked about a request that the agent did not make over MCP.
            None => !message.is_request() && self.listeners.broadcast(message),
        }
    }
}

impl Pending {
    /// `message` with the id and the token that the agent gave this request.
    fn in_agents_terms(&self, mut message: McpMessage) -> McpMessage {
        if let Some(token) = self.progress_token.as_ref().filter(|token| token.sent != token.given)
            && message.params().get(PROGRESS_TOKEN).is_some()
        {
            message = message.with_at(&["params", PROGRESS_TOKEN], &token.given);
        }
        if self.id.sent != self.id.given && message.params()["_meta"].get(SUBSCRIPTION_KEY).is_some() {
            message = message.with_at(&["params", "_meta", SUBSCRIPTION_KEY], &self.id.given);
        }
        if self.is_subscription_ended_by(&message) {
            message = message.with_at(&["params", "requestId"], &self.id.given);
        }
        message
    }

    fn is_subscription_ended_by(&self, message: &McpMessage) -> bool {
        self.method == "subscriptions/listen"
            && message.method() == Some(CANCELLED)
            && message.params()["requestId"] == self.id.sent
    }
}

impl Routes {
    /// The agent's own `id` if it has surely not been sent before, and otherwise a new one. Each of the agent's sessions
    /// numbers its requests from the start, and a late response must never be taken for that of another request.
    fn unused_id(&mut self, id: &Value) -> Value {
        self.sent += 1;
        if id.as_u64() > self.highest_id {
            self.highest_id = id.as_u64();
            return id.clone();
        }
        json!(format!("dryworld-{}", self.sent))
    }

    fn unused_progress_token(&self, token: &Value) -> Value {
        let mut in_use = self.pending.iter().filter_map(|pending| pending.progress_token.as_ref());
        if in_use.any(|other| other.sent == *token) {
            json!(format!("dryworld-{}", self.sent))
        } else {
            token.clone()
        }
    }

    /// Removes the server's request that the agent knows by `id`.
    fn take_question(&mut self, id: &Value) -> Option<Renamed> {
        let position = self.questions.iter().position(|question| question.sent == *id)?;
        self.questions.remove(position)
    }

    /// Removes the newest pending request that `is_meant`.
    fn take(&mut self, is_meant: impl Fn(&Pending) -> bool) -> Option<Pending> {
        let position = self.pending.iter().rposition(is_meant)?;
        Some(self.pending.remove(position))
    }

    fn finish(&mut self, sent_id: &Value, response: Result<McpMessage, NoResponse>) {
        self.has_answered |= response.is_ok();
        let Some(pending) = self.take(|pending| pending.id.sent == *sent_id) else { return };
        let response = response.map(|response| response.with("id", pending.id.given));
        drop(pending.done.send(Exchange { response, asked_for_input: pending.asked_for_input }));
    }

    /// The position of the pending request that led to `message`. On standard output only progress and subscriptions name
    /// theirs, so anything else is put down to the tool call in flight, or else to the newest request.
    fn cause_of(&self, message: &McpMessage) -> Option<usize> {
        let newest = |fits: &dyn Fn(&Pending) -> bool| self.pending.iter().rposition(fits);
        if let Some(token) = message.params().get(PROGRESS_TOKEN) {
            return newest(&|pending| pending.progress_token.as_ref().is_some_and(|own| own.sent == *token));
        }
        if let Some(id) = message.caused_by.as_ref().or(message.params()["_meta"].get(SUBSCRIPTION_KEY)) {
            return newest(&|pending| pending.id.sent == *id);
        }
        newest(&|pending| pending.is_subscription_ended_by(message))
            .or_else(|| newest(&|pending| pending.method == "tools/call"))
            .or_else(|| newest(&|_| true))
    }
}

/// Whether `message` is news of a change on the server that no request has asked for.
fn is_for_every_client(message: &McpMessage) -> bool {
    let method = message.method().unwrap_or_default();
    (method.ends_with("/list_changed") || method == "notifications/resources/updated")
        && message.caused_by.is_none()
        && message.params()["_meta"].get(SUBSCRIPTION_KEY).is_none()
}

/// The response to a `request` of the server's that cannot reach the agent.
fn own_response(request: &McpMessage) -> McpMessage {
    if request.method() == Some("ping") {
        return McpMessage::result(request.id(), json!({}));
    }
    McpMessage::error(request.id(), ErrorCode::METHOD_NOT_FOUND.0, "This client cannot be asked.")
}
