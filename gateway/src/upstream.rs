//! The real MCP server behind the guard.

use std::ffi::OsString;
use std::time::Duration;

use rmcp::model::ProtocolVersion;
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{ClientLifecycleMode, ClientServiceExt, RoleClient};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_CALLS_IN_FLIGHT: usize = 1_024;

/// Where an MCP server is.
#[derive(Clone)]
pub enum McpUpstream {
    /// A program that speaks MCP on its standard input and output. The list is not empty.
    Command(Vec<OsString>),
    /// A streamable HTTP endpoint, and a bearer token for it.
    Url(String, Option<String>),
}

/// A client for `url` that follows no redirect, never sends a request twice, and takes no proxy to loopback.
pub fn http_client(url: &str) -> Result<reqwest::Client, String> {
    // This fails only if the provider is already installed.
    #[allow(deprecated, reason = "the other provider adds minutes and a CMake toolchain to every build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let parsed = reqwest::Url::parse(url).map_err(|error| format!("this is not a URL: {error}"))?;
    let mut builder =
        reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
    if matches!(parsed.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
        builder = builder.no_proxy();
    }
    if parsed.scheme() == "http" {
        // Loading the system's certificates takes longer than most runs.
        builder = builder.tls_certs_only([]);
    }
    builder.build().map_err(|error| error.to_string())
}

impl McpUpstream {
    /// Connects in the era of `initialize`, which most servers speak, and failing that in the stateless one.
    pub async fn connect(&self) -> Result<RunningService<RoleClient, ()>, String> {
        let stateless =
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
        let connecting = async {
            match self.open(ClientLifecycleMode::Initialize).await {
                Err(first) => self.open(stateless).await.map_err(|_| first),
                connected => connected,
            }
        };
        tokio::time::timeout(CONNECT_TIMEOUT, connecting)
            .await
            .unwrap_or_else(|_| Err("it does not answer".to_owned()))
    }

    async fn open(&self, lifecycle: ClientLifecycleMode) -> Result<RunningService<RoleClient, ()>, String> {
        let connected = match self {
            Self::Command(words) => {
                let mut command = tokio::process::Command::new(&words[0]);
                command.args(&words[1..]);
                let child = TokioChildProcess::new(command)
                    .map_err(|error| format!("{}: {error}", words[0].display()))?;
                ().serve_with_lifecycle(child, lifecycle).await
            }
            Self::Url(url, bearer) => {
                // Starting a new session would send the call again, and an approval is for one call.
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .reinit_on_expired_session(false);
                config.max_concurrent_requests = MAX_CALLS_IN_FLIGHT;
                if let Some(token) = bearer {
                    config = config.auth_header(token);
                }
                ().serve_with_lifecycle(
                    StreamableHttpClientTransport::with_client(http_client(url)?, config),
                    lifecycle,
                )
                .await
            }
        };
        // A URL may hold a secret, and the libraries' errors quote it.
        connected.map_err(|error| match self {
            Self::Url(url, _) => error.to_string().replace(url, "its URL"),
            Self::Command(_) => error.to_string(),
        })
    }
}
