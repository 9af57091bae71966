//! Starts the guard's proxies, and keeps them running.

use std::error::Error;
use std::future::pending;
use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use axum::Router;
use axum::serve::ListenerExt;
use dryworld_guard::Caller;
use tokio_util::sync::CancellationToken;

use crate::shared_guard::{Notify, SharedGuard};
use crate::{
    GuardTrail, LocalUrl, McpConnectError, McpUpstream, ModelServers, TrailFileError, mcp_proxy, model_proxy,
    runtime,
};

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
        /// The port on loopback.
        port: u16,
        /// What the operating system said.
        error: io::Error,
    },
    /// The real MCP server could not be reached.
    #[error("cannot reach the MCP server: {0}")]
    McpUnreachable(#[from] McpConnectError),
    /// The real MCP server went away.
    #[error("the MCP server has ended")]
    McpEnded,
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
    /// Called with each row that the owner should hear of.
    pub notify: Notify,
}

impl GuardProxy {
    /// Serves until the agent hangs up or `interrupt` is cancelled. `on_ready` is called as each proxy begins to listen.
    pub fn serve(
        self,
        interrupt: &CancellationToken,
        on_ready: impl Fn(ProxyReady),
    ) -> Result<(), ServeError> {
        let runtime = runtime().map_err(ServeError::Runtime)?;
        let served = runtime.block_on(interrupt.run_until_cancelled(self.run(&on_ready)));
        runtime.shutdown_timeout(Duration::from_millis(200));
        served.unwrap_or(Ok(()))
    }

    async fn run(self, on_ready: &impl Fn(ProxyReady)) -> Result<(), ServeError> {
        let Self { mut trail, caller, tools, models, notify } = self;
        trail.transact(|guard, now, _| vec![guard.adopt_plan(now)])?;
        let guard = SharedGuard::new(trail, caller, notify);
        let serve_tools = async {
            let Some(config) = tools else { return pending().await };
            mcp_proxy::serve(&guard, config, |url| on_ready(ProxyReady::Tools(url))).await
        };
        let serve_models = async {
            let Some(config) = models else { return pending().await };
            let LocalUrl { port, token } = config.listen;
            let router = model_proxy::router(&guard, config.servers, &token);
            listen(port, router, |origin| on_ready(ProxyReady::Models(format!("{origin}/{token}")))).await
        };
        tokio::select! {
            served = serve_tools => served,
            served = serve_models => served,
            never = guard.watch_trail() => match never {},
        }
    }
}

/// Serves `router` on a loopback port. `on_ready` gets the origin, such as `http://127.0.0.1:8080`.
pub(crate) async fn listen(
    port: u16,
    router: Router,
    on_ready: impl FnOnce(String),
) -> Result<(), ServeError> {
    let serving = async {
        let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        on_ready(format!("http://{}", listener.local_addr()?));
        axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router).await
    };
    serving.await.map_err(|error| ServeError::Listen { port, error })
}
