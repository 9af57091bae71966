//! The live guard's MCP proxy. A call is forwarded only once its row is on disk, and any error of the guard's
//! own is a block. What is allowed is passed on as the text that was judged.

mod agent_message;
mod call;
mod continuations;
mod http;
mod listings;
mod server_link;
mod session;
mod stdio;
mod translation;

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use dryworld_guard::{Bound, GuardAnswer, McpRead};
use futures_util::FutureExt;
use rmcp::model::ErrorCode;
use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{Instant, timeout};

use crate::log_text::loggable;
use crate::mcp_channel::CANCELLED;
use crate::shared_guard::SharedGuard;
use crate::{
    AgentStream, AgentTransport, McpConnectError, McpConnection, McpConnector, McpMessage, McpUpstream,
    NoResponse, ServeError,
};
use continuations::Continuations;
use server_link::{Outgoing, ServerLink};
use session::{Cancellation, Session, Turn, cancelled_because};

/// How long a request waits for a server that is away, as while it restarts.
const SERVER_WAIT: Duration = Duration::from_secs(5);
const MAX_IN_FLIGHT: usize = 4_096;
/// The methods that touch nothing that a plan bounds. One that is neither here nor judged is not passed on.
const UNJUDGED_METHODS: [&str; 10] = [
    "initialize",
    "server/discover",
    "ping",
    "logging/setLevel",
    "tools/list",
    "resources/list",
    "resources/templates/list",
    "resources/unsubscribe",
    "prompts/list",
    "subscriptions/listen",
];

/// The MCP server that the agent talks to, which puts each call through the guard on its way to the real server.
pub(crate) struct McpProxy {
    guard: Arc<SharedGuard>,
    connector: McpConnector,
    /// The link to a server that is a program, which every client shares. For one at a URL, the guard's own session.
    main_link: Arc<ServerLink>,
    /// The first connection to a server that is a program.
    first_connection: Option<McpConnection>,
    /// Whether a client has asked if the server is stateless, at which some older ones exit.
    has_sent_discovery: AtomicBool,
    continuations: Continuations,
}

/// A request of the agent's, and what it takes to serve it.
struct Incoming {
    request: McpMessage,
    session: Arc<Session>,
    /// Where its response goes, after any messages that lead up to it.
    stream: AgentStream,
    cancellation: Arc<Cancellation>,
    /// Until when a server that is away is waited for.
    deadline: Instant,
}

impl McpProxy {
    /// Starts the server if it is a program. One at a URL must answer now, so that a wrong address or token shows at once.
    pub(crate) async fn connect(
        guard: &Arc<SharedGuard>,
        upstream: &McpUpstream,
    ) -> Result<Arc<Self>, McpConnectError> {
        let connector = McpConnector::new(upstream)?;
        let main_link = ServerLink::new(&connector, &guard.metrics);
        let first_connection = if connector.is_program() {
            Some(main_link.start().await?)
        } else {
            let greeted = main_link.prepare(&McpMessage::request("ping", json!({})), Instant::now()).await;
            greeted.map_err(|why| match why {
                NoResponse::Unreachable(cause) => McpConnectError::Handshake(cause),
                why => McpConnectError::Handshake(why.to_string()),
            })?;
            None
        };
        Ok(Arc::new(Self {
            guard: Arc::clone(guard),
            connector,
            main_link,
            first_connection,
            has_sent_discovery: AtomicBool::new(false),
            continuations: Continuations::default(),
        }))
    }

    /// Serves until the guard has drained. Over HTTP, `on_ready` gets the proxy's URL.
    pub(crate) async fn serve(
        self: &Arc<Self>,
        transport: AgentTransport,
        on_ready: impl FnOnce(String),
    ) -> Result<(), ServeError> {
        let serve_agent = async {
            match transport {
                AgentTransport::Stdio => {
                    stdio::serve(self).await.map_err(|error| ServeError::AgentSession(error.into()))
                }
                AgentTransport::Http(url) => http::serve(self, url, on_ready).await,
            }
        };
        tokio::select! {
            served = serve_agent => served,
            error = self.failed_start() => Err(error),
        }
    }

    /// Asks the server's program to exit, and kills it if it does not. Unless a signal ends the guard, this fails
    /// if that program turns out never to have worked.
    pub(crate) async fn close(&self, is_interrupted: bool) -> Result<(), ServeError> {
        self.main_link.close().await;
        match self.failed_start().now_or_never() {
            Some(ServeError::McpEnded(status)) if !status.success() && !is_interrupted => {
                Err(ServeError::McpEnded(status))
            }
            _ => Ok(()),
        }
    }

    /// Checks that the server answers, and waits for it until `deadline` if it is away.
    pub(crate) async fn check_server(&self, deadline: Instant) -> Result<(), NoResponse> {
        let silent = || NoResponse::Unreachable("it does not answer a ping".to_owned());
        match timeout(SERVER_WAIT * 2, self.main_link.check(deadline)).await {
            Ok(Err(why)) if !why.is_not_sent() => Err(NoResponse::Unreachable(why.to_string())),
            Ok(checked) => checked,
            Err(_) => Err(silent()),
        }
    }

    /// Ends only if the server's program exits by itself before it has ever answered, which a restart would not mend.
    async fn failed_start(&self) -> ServeError {
        if let Some(connection) = &self.first_connection
            && let Some(status) = connection.exited().await
            && status.code().is_some()
            && !connection.has_answered()
            && !self.has_sent_discovery.load(Ordering::SeqCst)
        {
            return ServeError::McpEnded(status);
        }
        pending().await
    }

    /// A session for a new client. It has a session of its own with a server at a URL.
    fn new_session(&self) -> Arc<Session> {
        if self.connector.is_program() {
            Session::new(Arc::clone(&self.main_link))
        } else {
            Session::new(ServerLink::new(&self.connector, &self.guard.metrics))
        }
    }

    /// Takes one message from the agent. If it is a request, its response goes to `stream`, and this returns the means to cancel it.
    fn receive(
        self: &Arc<Self>,
        session: &Arc<Session>,
        message: McpMessage,
        stream: &AgentStream,
    ) -> Option<Arc<Cancellation>> {
        if !message.is_request() {
            self.pass_on(session, message);
            return None;
        }
        let busy = if self.guard.is_draining() {
            Some("The guard is shutting down.".to_owned())
        } else if self.guard.in_flight.len() >= MAX_IN_FLIGHT {
            Some(format!("The guard has reached its limit of {MAX_IN_FLIGHT} requests in flight."))
        } else {
            None
        };
        if let Some(cause) = busy {
            drop(stream.send(undelivered(&message, &cause, true)));
            return None;
        }
        let cancellation = session.register(message.id());
        let capabilities = translation::CLIENT_CAPABILITIES_KEY;
        let incoming = Incoming {
            request: message.without(&[
                "params",
                "_meta",
                capabilities,
                "extensions",
                listings::TASKS_EXTENSION,
            ]),
            session: Arc::clone(session),
            stream: stream.clone(),
            cancellation: Arc::clone(&cancellation),
            deadline: Instant::now() + SERVER_WAIT,
        };
        let proxy = Arc::clone(self);
        // It is a task of its own, so that the result gets its row even if the agent hangs up.
        self.guard.in_flight.spawn(async move {
            let turn = incoming.session.take_turn().await;
            let response = proxy.respond(&incoming, turn).await;
            if !incoming.cancellation.is_cancelled() {
                drop(incoming.stream.send(response.answering(&incoming.request)));
            }
        });
        Some(cancellation)
    }

    /// Passes on a notification, or a response to one of the server's requests.
    fn pass_on(&self, session: &Arc<Session>, message: McpMessage) {
        let session = Arc::clone(session);
        match message.method() {
            Some(CANCELLED) => session.cancel(message),
            // The server may need this before it can serve the requests that are waiting for their turn.
            None => drop(tokio::spawn(async move { session.link.send(message).await })),
            Some(method) if method.starts_with("notifications/") => drop(tokio::spawn(async move {
                let _turn = session.take_turn().await;
                session.link.send(message).await;
            })),
            Some(method) => {
                tracing::warn!(target: "dryworld::guard", "dropped a request for {} that has no id", loggable(method));
            }
        }
    }

    async fn respond(&self, incoming: &Incoming, turn: Turn) -> McpMessage {
        let request = &incoming.request;
        let method = request.method().unwrap_or_default();
        match agent_message::call_in(request, &self.guard.caller) {
            Err(refusal) => *refusal,
            Ok(Some(call)) => self.relay_call(incoming, call, turn).await,
            Ok(None) if !UNJUDGED_METHODS.contains(&method) => {
                tracing::warn!(target: "dryworld::guard", "refused the method {}", loggable(method));
                McpMessage::error(request.id(), ErrorCode::METHOD_NOT_FOUND.0, "Method not found")
            }
            Ok(None) => match self.unlisted_subscription(request) {
                Some(block) => call::blocked(request, &block),
                None => listings::filter(
                    &self.guard.plan,
                    &self.guard.caller.user,
                    method,
                    self.relay_unjudged(incoming, turn).await,
                ),
            },
        }
    }

    /// The block for a request to hear of changes to a resource that the plan does not list.
    fn unlisted_subscription(&self, request: &McpMessage) -> Option<GuardAnswer> {
        let uris = request.params()["notifications"]["resourceSubscriptions"].as_array()?;
        let is_listed =
            |uri: &str| self.guard.plan.lists(&McpRead::Resource(uri.to_owned()), &self.guard.caller.user);
        let uri = uris.iter().find(|uri| !uri.as_str().is_some_and(is_listed))?;
        let unblock = format!("{} must add it there.", self.guard.plan.spec().owner.name);
        Some(GuardAnswer::block(
            Bound::Resources.as_str(),
            &format!("{uri} is not among the plan's `mcp.resources`."),
            &unblock,
        ))
    }

    async fn relay_unjudged(&self, incoming: &Incoming, turn: Turn) -> McpMessage {
        let request = &incoming.request;
        let method = request.method().unwrap_or_default();
        self.has_sent_discovery.fetch_or(method == "server/discover", Ordering::SeqCst);
        let shutdown = async {
            // A subscription never ends by itself, so it is not waited for.
            if method == "subscriptions/listen" {
                self.guard.draining().await
            } else {
                self.guard.cut_off().await
            }
        };
        let cancelled = pin!(async {
            tokio::select! {
                () = shutdown => cancelled_because("The guard is shutting down."),
                notification = incoming.cancellation.cancelled() => notification,
            }
        });
        let (stream, messages) = unbounded_channel();
        let outgoing = Outgoing { request, stream: Some(stream), deadline: incoming.deadline, cancelled };
        let sending = incoming.session.link.exchange(outgoing, turn);
        let (sent, ()) = tokio::join!(sending, self.pass_to_agent(method, messages, &incoming.stream));
        sent.unwrap_or_else(|failure| self.no_response(request, &failure))
    }

    /// Gives `stream` the server's messages that belong to no request, for as long as it is open.
    fn listen(self: &Arc<Self>, session: &Session, stream: AgentStream) {
        let (listener, messages) = unbounded_channel();
        session.link.listeners.add(listener);
        let proxy = Arc::clone(self);
        tokio::spawn(async move {
            tokio::select! {
                () = proxy.pass_to_agent("mcp", messages, &stream) => {}
                () = stream.closed() => {}
                () = proxy.guard.drained() => {}
            }
        });
    }

    /// Passes the server's notifications and requests on, once they have been scanned. `target` is their name in the trail.
    async fn pass_to_agent(
        &self,
        target: &str,
        mut messages: UnboundedReceiver<McpMessage>,
        stream: &AgentStream,
    ) {
        while let Some(message) = messages.recv().await {
            if let Ok(message) = self.scan(target, message).await {
                drop(stream.send(message));
            }
        }
    }
}

/// The error for a request that has no response from the server, because of `cause`.
fn undelivered(request: &McpMessage, cause: &str, is_not_sent: bool) -> McpMessage {
    let consequence = if is_not_sent {
        "The call was not sent, so it is safe to make it again."
    } else {
        "The call may have taken effect."
    };
    McpMessage::error(request.id(), ErrorCode::INTERNAL_ERROR.0, &format!("{cause} {consequence}"))
        .with_at(&["error", "data"], &json!({"sent": !is_not_sent}))
}
