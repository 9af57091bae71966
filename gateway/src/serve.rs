//! Starts the guard's proxies, and keeps them running.

use std::error::Error;
use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::ListenerExt;
use dryworld_guard::Caller;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpSocket;
use tokio::runtime::Builder;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::mcp_proxy::McpProxy;
use crate::monitor::Monitor;
use crate::shared_guard::{Notify, SharedGuard};
use crate::{GuardTrail, LocalUrl, McpConnectError, McpUpstream, ModelServers, TrailFileError, model_proxy};

/// Only the trail, standard input and output, and the lookup of names take a thread.
const MAX_BLOCKING_THREADS: usize = 8;
const WANTED_OPEN_FILES: u64 = 16_384;
const LISTEN_BACKLOG: u32 = 4_096;
/// How long the requests that a shutdown has cancelled have to get their rows and their answers.
const CUT_OFF_TIME: Duration = Duration::from_secs(3);

/// How the agent reaches the MCP proxy.
pub enum AgentTransport {
    /// On this process's standard input and output.
    Stdio,
    /// Over HTTP, at `/mcp` below this URL.
    Http(LocalUrl),
}

/// The two ends of the MCP proxy.
pub struct McpProxyConfig {
    /// The real MCP server.
    pub upstream: McpUpstream,
    /// How the agent reaches the proxy.
    pub transport: AgentTransport,
}

/// The two ends of the model proxy.
pub struct ModelProxyConfig {
    /// The real model servers.
    pub servers: ModelServers,
    /// Where the agent reaches the proxy.
    pub listen: LocalUrl,
}

/// The event that a proxy has begun to listen, with its URL.
pub enum ProxyReady {
    /// The MCP proxy.
    Tools(String),
    /// The model proxy. [`ApiFamily::base_url_at`](crate::ApiFamily::base_url_at) gives the base URLs for clients.
    Models(String),
    /// `/health` and `/metrics`.
    Monitor(String),
}

/// Why the proxies could not start, or stopped before they were told to.
#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    /// The async runtime could not be made.
    #[error("{0}")]
    Runtime(io::Error),
    /// The plan could not be recorded in the trail.
    #[error(transparent)]
    Trail(#[from] TrailFileError),
    /// A proxy could not listen on its port.
    #[error("cannot listen on port {port}: {error}")]
    Listen {
        /// The port.
        port: u16,
        /// What the operating system said.
        error: io::Error,
    },
    /// The real MCP server could not be reached.
    #[error("cannot reach the MCP server: {0}")]
    McpUnreachable(#[from] McpConnectError),
    /// The real MCP server's program exited before it had ever answered.
    #[error("cannot reach the MCP server: it has ended with {0} before it answered")]
    McpEnded(ExitStatus),
    /// The MCP session with the agent, on standard input and output, failed.
    #[error("{0}")]
    AgentSession(Box<dyn Error + Send + Sync>),
}

/// The live guard for one agent: a proxy in front of an MCP server, one in front of the models, or both.
pub struct GuardProxy {
    /// The guard and its trail.
    pub trail: GuardTrail,
    /// Who the agent is.
    pub caller: Caller,
    /// The MCP proxy, if there is to be one.
    pub tools: Option<McpProxyConfig>,
    /// The model proxy, if there is to be one.
    pub models: Option<ModelProxyConfig>,
    /// Where `/health` and `/metrics` are served, if anywhere.
    pub monitor: Option<SocketAddr>,
    /// How long a shutdown waits for the requests in flight.
    pub drain_time: Duration,
    /// Called with each row that the owner should hear of.
    pub notify: Notify,
}

impl GuardProxy {
    /// Serves until the agent hangs up or `interrupt` is cancelled, and then drains. `on_ready` is called as each server
    /// begins to listen.
    pub fn serve(
        self,
        interrupt: &CancellationToken,
        on_ready: impl Fn(ProxyReady),
    ) -> Result<(), ServeError> {
        // Each call in flight may hold two sockets, and the usual soft limit is 1,024 files.
        let limit = getrlimit(Resource::Nofile);
        let wanted = limit.maximum.unwrap_or(u64::MAX).min(WANTED_OPEN_FILES);
        if limit.current.is_some_and(|current| current < wanted) {
            let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
        }
        let runtime =
            Builder::new_current_thread().enable_all().max_blocking_threads(MAX_BLOCKING_THREADS).build();
        let runtime = runtime.map_err(ServeError::Runtime)?;
        let served = runtime.block_on(self.run(interrupt, &on_ready));
        runtime.shutdown_timeout(Duration::from_millis(200));
        served
    }

    async fn run(
        self,
        interrupt: &CancellationToken,
        on_ready: &impl Fn(ProxyReady),
    ) -> Result<(), ServeError> {
        let Self { mut trail, caller, tools, models, monitor, drain_time, notify } = self;
        trail.transact(|guard, now, _| vec![guard.adopt_plan(now)])?;
        let guard = SharedGuard::new(trail, caller, notify);
        let mut mcp_proxy = None;
        if let Some(config) = &tools {
            let connecting = interrupt.run_until_cancelled(McpProxy::connect(&guard, &config.upstream));
            let Some(connected) = connecting.await else { return Ok(()) };
            mcp_proxy = Some(connected?);
        }
        let serve_monitor = async {
            let Some(address) = monitor else { return pending().await };
            let router = Monitor { guard: Arc::clone(&guard), tools: mcp_proxy.clone() }.router();
            listen(address, router, pending(), |origin| on_ready(ProxyReady::Monitor(origin))).await
        };
        let serve_tools = async {
            let (Some(proxy), Some(config)) = (&mcp_proxy, tools) else { return Ok(()) };
            proxy.serve(config.transport, |url| on_ready(ProxyReady::Tools(url))).await
        };
        let serve_models = async {
            let Some(ModelProxyConfig { servers, listen: url }) = models else { return Ok(()) };
            let router = model_proxy::router(&guard, servers, &url.token);
            let shared = Arc::clone(&guard);
            let on_ready = |origin| on_ready(ProxyReady::Models(format!("{origin}/{}", url.token)));
            listen(url.address(), router, async move { shared.draining().await }, on_ready).await
        };
        let serve_until_drained = async {
            // Programs read the models' URLs from the first line that is printed, and the tools' from the second.
            tokio::try_join!(biased; serve_models, serve_tools)?;
            guard.drained().await;
            Ok(())
        };
        let served = tokio::select! {
            biased;
            served = serve_monitor => served,
            served = serve_until_drained => served,
            () = shut_down(&guard, interrupt, drain_time) => Ok(()),
            never = guard.watch_trail() => match never {},
        };
        match &mcp_proxy {
            Some(proxy) => served.and(proxy.close(interrupt.is_cancelled()).await),
            None => served,
        }
    }
}

/// Drains the guard once `interrupt` is cancelled. This ends only if the requests in flight do not.
async fn shut_down(guard: &SharedGuard, interrupt: &CancellationToken, drain_time: Duration) {
    interrupt.run_until_cancelled(guard.draining()).await;
    guard.start_draining();
    sleep(drain_time).await;
    let count = guard.in_flight.len();
    tracing::warn!(target: "dryworld::guard", requests = count, "--drain has run out, so what is in flight is cancelled");
    guard.cut_off_requests();
    sleep(CUT_OFF_TIME).await;
}

/// Serves `router` until `shutdown` ends, and then until its open requests have. `on_ready` gets the origin, such as
/// `http://127.0.0.1:8080`.
pub(crate) async fn listen(
    address: SocketAddr,
    router: Router,
    shutdown: impl Future<Output = ()> + Send + 'static,
    on_ready: impl FnOnce(String),
) -> Result<(), ServeError> {
    let serving = async {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let listener = socket.listen(LISTEN_BACKLOG)?;
        on_ready(format!("http://{}", listener.local_addr()?));
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        axum::serve(listener, router).with_graceful_shutdown(shutdown).await
    };
    serving.await.map_err(|error| ServeError::Listen { port: address.port(), error })
}
