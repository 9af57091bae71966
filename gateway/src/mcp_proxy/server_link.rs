//! The guard's link to the real MCP server: a connection that is made again whenever it ends.
//!
//! The agent's own handshake opens it, so the two settle on a revision and on capabilities as they would with no guard.
//! After the server has restarted, that handshake is repeated, and the agent notices nothing.

use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rmcp::model::ErrorCode;
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::translation::{
    Translation, greeting_from_discovery, offers_stateless, own_discovery, own_hello, repeat_greeting,
};
use crate::metrics::Metrics;
use crate::{AgentStream, Listeners, McpConnectError, McpConnection, McpConnector, McpMessage, NoResponse};

const INITIALIZED: &str = "notifications/initialized";
const DISCOVER: &str = "server/discover";
const RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// A program that keeps exiting is started no more often than this.
const RESTART_INTERVAL: Duration = Duration::from_millis(250);
/// A server's first start may include a download.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(120);
/// Some servers never answer a request that comes before `initialize`.
const FIRST_DISCOVERY_TIMEOUT: Duration = Duration::from_secs(5);

/// What is known of the era of MCP that the link speaks.
enum Era {
    Unknown,
    /// The server has given `greeting` in response to `hello`.
    Handshake {
        hello: Box<McpMessage>,
        greeting: Box<McpMessage>,
    },
    /// The server has given this response to `server/discover`.
    Stateless(Box<McpMessage>),
}

struct LinkState {
    era: Era,
    /// False while a handshake of the guard's is under way, so that one that is cut off is begun again.
    is_ready: bool,
    /// Whether the agent's `notifications/initialized` is yet to be passed on.
    awaits_initialized: bool,
    opened_at: Option<Instant>,
}

/// One session with the server, across its restarts.
pub(super) struct ServerLink {
    connector: McpConnector,
    metrics: Arc<Metrics>,
    pub(super) listeners: Listeners,
    /// It is held during a handshake.
    state: tokio::sync::Mutex<LinkState>,
    /// It is apart from `state`, since the server may ask the agent something during a handshake.
    connection: Mutex<Option<McpConnection>>,
}

/// A request on its way to the server.
pub(super) struct Outgoing<'a, Cancelled> {
    pub(super) request: &'a McpMessage,
    /// Where progress and the server's own requests go.
    pub(super) stream: Option<AgentStream>,
    /// Until when a server that is away is waited for.
    pub(super) deadline: Instant,
    /// Ends with the notification for the server, if the request is given up.
    pub(super) cancelled: Pin<&'a mut Cancelled>,
}

/// Why a request has come to no response.
pub(super) enum Failure {
    Server(NoResponse),
    CancelledUnsent,
    CancelledInFlight,
}

impl Failure {
    pub(super) fn is_not_sent(&self) -> bool {
        match self {
            Self::Server(why) => why.is_not_sent(),
            Self::CancelledUnsent => true,
            Self::CancelledInFlight => false,
        }
    }
}

/// How a request is to be served.
enum Route {
    Server(McpConnection, Translation),
    /// The guard has this response without asking.
    Answered(Box<McpMessage>),
}

impl ServerLink {
    pub(super) fn new(connector: &McpConnector, metrics: &Arc<Metrics>) -> Arc<Self> {
        let state =
            LinkState { era: Era::Unknown, is_ready: false, awaits_initialized: false, opened_at: None };
        Arc::new(Self {
            connector: connector.clone(),
            metrics: Arc::clone(metrics),
            listeners: Listeners::default(),
            state: state.into(),
            connection: Mutex::default(),
        })
    }

    /// Starts the server's program, and sends it nothing.
    pub(super) async fn start(&self) -> Result<McpConnection, McpConnectError> {
        let mut state = self.state.lock().await;
        let connection = self.open(&mut state)?;
        state.is_ready = true;
        Ok(connection)
    }

    /// Waits until `request` could be sent, as far as can be told without sending it.
    pub(super) async fn prepare(&self, request: &McpMessage, deadline: Instant) -> Result<(), NoResponse> {
        self.route_by(request, deadline).await.map(drop)
    }

    /// Sends a request and waits for its response. It is sent again only if the server surely did not act on it.
    /// `on_sent` is dropped once it has first been handed to a connection.
    pub(super) async fn exchange(
        &self,
        outgoing: Outgoing<'_, impl Future<Output = McpMessage>>,
        on_sent: impl Send,
    ) -> Result<McpMessage, Failure> {
        let Outgoing { request, stream, deadline, mut cancelled } = outgoing;
        let method = request.method().unwrap_or_default();
        let mut on_sent = Some(on_sent);
        let mut has_renewed_session = false;
        loop {
            let route = tokio::select! {
                biased;
                _ = &mut cancelled => return Err(Failure::CancelledUnsent),
                route = self.route_by(request, deadline) => route.map_err(Failure::Server)?,
            };
            let (connection, translation) = match route {
                Route::Server(connection, translation) => (connection, translation),
                Route::Answered(response) => return Ok(*response),
            };
            let is_first_try = on_sent.is_some();
            let mut sent = connection.start(translation.request(request.clone()), stream.clone());
            on_sent.take();
            let response = tokio::select! {
                biased;
                exchange = sent.finish() => exchange.response,
                notification = &mut cancelled => {
                    sent.cancel(notification);
                    return Err(Failure::CancelledInFlight);
                }
            };
            match response {
                Ok(response) if method == DISCOVER => return Ok(self.learn_from_discovery(response).await),
                Ok(response) => return Ok(translation.response(method, response)),
                // A server that ends each session as soon as it is called may be acting on the call all the same.
                Err(NoResponse::SessionEnded) if has_renewed_session => {
                    return Err(Failure::Server(NoResponse::Lost));
                }
                Err(NoResponse::SessionEnded) => has_renewed_session = true,
                Err(why) if why.is_worth_retrying() && is_first_try => {}
                Err(why) if why.is_worth_retrying() && Instant::now() < deadline => {
                    sleep(RETRY_INTERVAL).await
                }
                Err(why) => return Err(Failure::Server(why)),
            }
        }
    }

    /// Passes on a notification of the agent's, or its response to one of the server's requests.
    pub(super) async fn send(&self, message: McpMessage) {
        let is_initialized = message.method() == Some(INITIALIZED);
        if is_initialized && !std::mem::take(&mut self.state.lock().await.awaits_initialized) {
            return;
        }
        if let Some(connection) = self.current() {
            connection.send(message).await;
        }
    }

    /// Checks that the server answers. A program that has not had its handshake only needs to be running, since a request
    /// could fix the era before the agent has chosen one.
    pub(super) async fn check(&self, deadline: Instant) -> Result<(), NoResponse> {
        let probe = {
            let mut state = self.state.lock().await;
            match state.era {
                Era::Unknown if self.connector.is_program() => {
                    return self.connect(&mut state).await.map(drop);
                }
                Era::Stateless(_) => own_discovery(),
                Era::Unknown | Era::Handshake { .. } => McpMessage::request("ping", json!({})),
            }
        };
        let never = std::pin::pin!(std::future::pending());
        match self.exchange(Outgoing { request: &probe, stream: None, deadline, cancelled: never }, ()).await
        {
            Err(Failure::Server(why)) => Err(why),
            _ => Ok(()),
        }
    }

    /// Ends the session, or the server's program.
    pub(super) async fn close(&self) {
        if let Some(connection) = self.current() {
            connection.close().await;
        }
    }

    async fn route_by(&self, request: &McpMessage, deadline: Instant) -> Result<Route, NoResponse> {
        loop {
            match self.route(request).await {
                Ok(route) => return Ok(route),
                // Only a handshake has been sent so far, so whatever went wrong, trying again is safe.
                Err(_) if Instant::now() < deadline => sleep(RETRY_INTERVAL).await,
                Err(why) if why.is_not_sent() => return Err(why),
                Err(why) => return Err(NoResponse::Unreachable(format!("in the handshake, {why}"))),
            }
        }
    }

    async fn route(&self, request: &McpMessage) -> Result<Route, NoResponse> {
        let mut state = self.state.lock().await;
        let method = request.method().unwrap_or_default();
        let is_stateless = request.stateless_version().is_some();
        let answered = |response| Ok(Route::Answered(Box::new(response)));
        if matches!(state.era, Era::Unknown) {
            match method {
                DISCOVER => return Ok(Route::Server(self.connect(&mut state).await?, Translation::None)),
                "initialize" => return answered(self.first_handshake(&mut state, request).await?),
                _ => self.find_era(&mut state, is_stateless).await?,
            }
        }
        let translation = match (&state.era, method) {
            (Era::Handshake { greeting, .. }, "initialize") => {
                return answered(repeat_greeting(request, (**greeting).clone()));
            }
            (Era::Stateless(discovery), "initialize") => {
                return answered(greeting_from_discovery(request, discovery));
            }
            // The client then makes a handshake. Some servers of this era exit if they are asked.
            (Era::Handshake { .. }, DISCOVER | "subscriptions/listen") => {
                return answered(McpMessage::error(
                    request.id(),
                    ErrorCode::METHOD_NOT_FOUND.0,
                    "Method not found",
                ));
            }
            (Era::Stateless(_), "ping" | "logging/setLevel") if !is_stateless => {
                return answered(McpMessage::result(request.id(), json!({})));
            }
            (Era::Handshake { .. }, _) if is_stateless => Translation::ToHandshake,
            (Era::Stateless(_), _) if !is_stateless => Translation::ToStateless,
            _ => Translation::None,
        };
        Ok(Route::Server(self.connect(&mut state).await?, translation))
    }

    /// Passes on the agent's `hello`. If the server refuses it and is stateless, the guard answers in its place.
    async fn first_handshake(
        &self,
        state: &mut LinkState,
        hello: &McpMessage,
    ) -> Result<McpMessage, NoResponse> {
        let greeting = self.greet(state, hello).await;
        if let Era::Handshake { .. } = state.era {
            state.awaits_initialized = true;
            state.is_ready = true;
            return greeting;
        }
        if greeting.as_ref().is_err_and(NoResponse::is_worth_retrying) {
            return greeting;
        }
        match self.discover(state, FIRST_DISCOVERY_TIMEOUT).await {
            Some(discovery) => Ok(greeting_from_discovery(hello, &discovery)),
            None => greeting,
        }
    }

    /// Finds out what the server speaks, for an agent that has begun with an ordinary request. The agent's own era is tried first.
    async fn find_era(&self, state: &mut LinkState, is_agent_stateless: bool) -> Result<(), NoResponse> {
        if is_agent_stateless && self.discover(state, FIRST_DISCOVERY_TIMEOUT).await.is_some() {
            return Ok(());
        }
        let greeting = self.greet(state, &own_hello()).await;
        if let Era::Handshake { .. } = state.era {
            self.finish_handshake(state).await;
            return Ok(());
        }
        if !greeting.as_ref().is_err_and(NoResponse::is_worth_retrying)
            && self.discover(state, FIRST_DISCOVERY_TIMEOUT).await.is_some()
        {
            return Ok(());
        }
        Err(greeting.err().unwrap_or_else(refused_handshake))
    }

    /// Sends `hello` as the link's first handshake. If that succeeds the era is set, and the link is not ready until the
    /// caller has seen to `notifications/initialized`.
    async fn greet(&self, state: &mut LinkState, hello: &McpMessage) -> Result<McpMessage, NoResponse> {
        let connection = self.connect(state).await?;
        state.is_ready = false;
        let greeting = ask(&connection, hello, HANDSHAKE_TIMEOUT).await?;
        if greeting.is_success() {
            state.era =
                Era::Handshake { hello: Box::new(hello.clone()), greeting: Box::new(greeting.clone()) };
        } else {
            state.is_ready = true;
        }
        Ok(greeting)
    }

    async fn finish_handshake(&self, state: &mut LinkState) {
        if let Some(connection) = self.current() {
            connection.send(McpMessage::notification(INITIALIZED)).await;
        }
        state.awaits_initialized = false;
        state.is_ready = true;
    }

    /// The server's response to `server/discover`, if that shows it to be stateless.
    async fn discover(&self, state: &mut LinkState, time_limit: Duration) -> Option<McpMessage> {
        let connection = self.connect(state).await.ok()?;
        let discovery = ask(&connection, &own_discovery(), time_limit).await.ok().filter(offers_stateless)?;
        state.era = Era::Stateless(Box::new(discovery.clone()));
        Some(discovery)
    }

    async fn learn_from_discovery(&self, discovery: McpMessage) -> McpMessage {
        let mut state = self.state.lock().await;
        if matches!(state.era, Era::Unknown) && offers_stateless(&discovery) {
            state.era = Era::Stateless(Box::new(discovery.clone()));
        }
        discovery
    }

    /// The connection, after making it again if it has ended.
    async fn connect(&self, state: &mut LinkState) -> Result<McpConnection, NoResponse> {
        if let Some(connection) = self.current().filter(|connection| state.is_ready && !connection.is_over())
        {
            return Ok(connection);
        }
        let is_first = state.opened_at.is_none();
        if let Some(opened_at) = state.opened_at.filter(|_| self.connector.is_program()) {
            sleep_until(opened_at + RESTART_INTERVAL).await;
        }
        let connection = self.open(state).map_err(|error| NoResponse::Unreachable(error.to_string()))?;
        if let Era::Handshake { hello, .. } = &state.era {
            if !ask(&connection, hello, HANDSHAKE_TIMEOUT).await?.is_success() {
                return Err(refused_handshake());
            }
            self.finish_handshake(state).await;
        }
        state.is_ready = true;
        if !is_first && (self.connector.is_program() || connection.has_answered()) {
            self.metrics.count_reconnection();
            let what = if self.connector.is_program() { "was started again" } else { "has a new session" };
            tracing::warn!(target: "dryworld::guard", "the MCP server {what}");
        }
        Ok(connection)
    }

    fn open(&self, state: &mut LinkState) -> Result<McpConnection, McpConnectError> {
        state.is_ready = false;
        state.opened_at = Some(Instant::now());
        let connection = McpConnection::open(&self.connector, &self.listeners)?;
        *self.connection.lock().unwrap_or_else(PoisonError::into_inner) = Some(connection.clone());
        Ok(connection)
    }

    fn current(&self) -> Option<McpConnection> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

async fn ask(
    connection: &McpConnection,
    request: &McpMessage,
    time_limit: Duration,
) -> Result<McpMessage, NoResponse> {
    timeout(time_limit, connection.exchange(request.clone(), None)).await.unwrap_or_default().response
}

fn refused_handshake() -> NoResponse {
    NoResponse::Unreachable("it refuses the handshake".to_owned())
}
