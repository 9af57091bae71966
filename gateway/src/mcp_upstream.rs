//! Connects to the real MCP server behind the guard.

use std::ffi::OsString;
use std::io;
use std::time::Duration;

use rmcp::model::ProtocolVersion;
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{ClientLifecycleMode, ClientServiceExt, RoleClient};

use crate::{HttpClientError, http_client};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_CALLS_IN_FLIGHT: usize = 1_024;

/// The address of an MCP server: a command to start, or a URL.
#[derive(Clone)]
pub enum McpUpstream {
    /// A program that speaks MCP on its standard input and output, and its arguments. The list is not empty.
    Command(Vec<OsString>),
    /// A streamable HTTP endpoint, and a bearer token for it.
    Url(String, Option<String>),
}

/// Why there is no connection to an MCP server. No message quotes its URL, which may hold a secret.
#[derive(Debug, thiserror::Error)]
pub enum McpConnectError {
    /// The server's program could not be started.
    #[error("{}: {error}", program.display())]
    Spawn {
        /// The program's name.
        program: OsString,
        /// What the operating system said.
        error: io::Error,
    },
    /// No HTTP client could be made for the server's URL.
    #[error(transparent)]
    NoClient(#[from] HttpClientError),
    /// The opening exchange failed. This is the MCP library's message.
    #[error("{0}")]
    Handshake(String),
    /// The opening exchange took too long.
    #[error("it does not answer")]
    Timeout,
}

impl McpUpstream {
    /// Connects with the `initialize` handshake, which most servers speak, or else with the newer stateless protocol.
    pub async fn connect(&self) -> Result<RunningService<RoleClient, ()>, McpConnectError> {
        let stateless =
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
        let connecting = async {
            match self.open(ClientLifecycleMode::Initialize).await {
                Err(first_error) => self.open(stateless).await.map_err(|_| first_error),
                connected => connected,
            }
        };
        tokio::time::timeout(CONNECT_TIMEOUT, connecting).await.unwrap_or(Err(McpConnectError::Timeout))
    }

    async fn open(
        &self,
        lifecycle: ClientLifecycleMode,
    ) -> Result<RunningService<RoleClient, ()>, McpConnectError> {
        match self {
            Self::Command(words) => {
                let mut command = tokio::process::Command::new(&words[0]);
                command.args(&words[1..]);
                let child = TokioChildProcess::new(command)
                    .map_err(|error| McpConnectError::Spawn { program: words[0].clone(), error })?;
                let connected = ().serve_with_lifecycle(child, lifecycle).await;
                connected.map_err(|error| McpConnectError::Handshake(error.to_string()))
            }
            Self::Url(url, bearer) => {
                // Starting a new session would send the call again, and an approval is for one call.
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .reinit_on_expired_session(false);
                config.max_concurrent_requests = MAX_CALLS_IN_FLIGHT;
                if let Some(token) = bearer {
                    config = config.auth_header(token);
                }
                let transport = StreamableHttpClientTransport::with_client(http_client(url)?, config);
                let connected = ().serve_with_lifecycle(transport, lifecycle).await;
                // The libraries' errors quote the URL.
                connected
                    .map_err(|error| McpConnectError::Handshake(error.to_string().replace(url, "its URL")))
            }
        }
    }
}
