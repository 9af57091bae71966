//! Starts the guard's proxies, and keeps them up.

use std::future::pending;
use std::net::Ipv4Addr;
use std::time::Duration;

use axum::Router;
use axum::serve::ListenerExt;
use dryworld_guard::Caller;
use tokio_util::sync::CancellationToken;

use crate::warden::{Notify, SharedGuard};
use crate::{GuardTrail, McpUpstream, ModelRequest, ModelServers, mcp_proxy, model_proxy, runtime};

/// How the agent reaches the MCP proxy.
pub enum AgentTransport {
    /// On this process's standard input and output.
    Stdio,
    /// On this loopback port, at `/TOKEN/mcp`.
    Http(u16, String),
}

/// A proxy that has begun to listen.
pub enum Listening {
    /// At this URL.
    Tools(String),
    /// At these base URLs, for OpenAI's clients and for Anthropic's.
    Models([String; 2]),
}

/// A guard for one caller, in front of an MCP server, the models, or both.
pub struct GuardProxy {
    /// The guard and its trail.
    pub trail: GuardTrail,
    /// Who the agent is.
    pub caller: Caller,
    /// The real tools, and how the agent reaches them.
    pub tools: Option<(McpUpstream, AgentTransport)>,
    /// The real models, and the loopback port and token at which the agent reaches them.
    pub models: Option<(ModelServers, (u16, String))>,
    /// What tells the owner.
    pub notify: Notify,
}

impl GuardProxy {
    /// Serves until the agent hangs up or `interrupt` is cancelled.
    pub fn serve(self, interrupt: &CancellationToken, ready: impl Fn(Listening)) -> Result<(), String> {
        let runtime = runtime().map_err(|error| error.to_string())?;
        let served = runtime.block_on(interrupt.run_until_cancelled(self.run(&ready)));
        runtime.shutdown_timeout(Duration::from_millis(200));
        served.unwrap_or(Ok(()))
    }

    async fn run(self, ready: &impl Fn(Listening)) -> Result<(), String> {
        let Self { trail: mut journal, caller, tools, models, notify } = self;
        journal.transact(|guard, now, _| vec![guard.adopt_plan(now)]).map_err(|error| error.to_string())?;
        let warden = SharedGuard::new(journal, caller, notify);
        let tools = async {
            let Some((upstream, front)) = tools else { return pending().await };
            mcp_proxy::serve(&warden, &upstream, front, |url| ready(Listening::Tools(url))).await
        };
        let models = async {
            let Some((servers, (port, token))) = models else { return pending().await };
            let ready =
                |origin| ready(Listening::Models(ModelRequest::base_urls(&format!("{origin}/{token}"))));
            listen(port, model_proxy::router(&warden, servers, &token), ready).await
        };
        tokio::select! {
            served = tools => served,
            served = models => served,
            never = warden.watch_trail() => match never {},
        }
    }
}

/// `ready` is told the origin.
pub(crate) async fn listen(port: u16, router: Router, ready: impl FnOnce(String)) -> Result<(), String> {
    let listening = async {
        let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        ready(format!("http://{}", listener.local_addr()?));
        axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), router).await
    };
    listening.await.map_err(|error| format!("cannot listen on port {port}: {error}"))
}

/// A URL on this machine with a secret in its path: its port, and that secret.
pub fn parse_local_url(text: &str) -> Result<(u16, String), String> {
    const MIN_TOKEN_BYTES: usize = 16;
    let rest = text.strip_prefix("http://127.0.0.1:").and_then(|rest| rest.split_once('/'));
    let read = rest.and_then(|(port, path)| {
        Some((port.parse().ok()?, path.trim_end_matches('/').trim_end_matches("/mcp")))
    });
    let sound = |token: &str| {
        token.len() >= MIN_TOKEN_BYTES && token.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let read = read.filter(|(_, token)| sound(token)).map(|(port, token)| (port, token.to_owned()));
    read.ok_or_else(|| format!("write it like http://127.0.0.1:PORT/TOKEN, with a secret TOKEN of at least {MIN_TOKEN_BYTES} letters, digits and `-`"))
}
