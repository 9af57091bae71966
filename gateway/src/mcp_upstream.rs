//! Connects to the real MCP server behind the guard or the recorder.

use std::ffi::OsString;
use std::io;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::redirect::{Action, Attempt, Policy};
use rmcp::model::ProtocolVersion;
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{ClientLifecycleMode, ClientServiceExt, RoleClient};

use crate::http_client::build_client;
use crate::{HttpClientError, InvalidHeader, McpHeaders, mcp_failure};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(120);
const TCP_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CALLS_IN_FLIGHT: usize = 1_024;
const MAX_REDIRECTS: usize = 5;

/// The address of an MCP server: a command to start, or a URL.
#[derive(Clone)]
pub enum McpUpstream {
    /// A program that speaks MCP on its standard input and output, and its arguments. The list is not empty.
    Command(Vec<OsString>),
    /// A streamable HTTP endpoint, and a bearer token for it.
    Url(String, Option<String>),
    /// A streamable HTTP endpoint, and the headers for it.
    UrlWithHeaders(String, McpHeaders),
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
    /// The bearer token cannot be sent.
    #[error(transparent)]
    Header(#[from] InvalidHeader),
    /// The opening exchange failed, for this reason.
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
                connected.map_err(|error| McpConnectError::Handshake(mcp_failure::describe(&error)))
            }
            Self::Url(url, _) | Self::UrlWithHeaders(url, _) => {
                // Starting a new session would send the call again, and an approval is for one call.
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .reinit_on_expired_session(false);
                config.max_concurrent_requests = MAX_CALLS_IN_FLIGHT;
                let transport = StreamableHttpClientTransport::with_client(self.http_client(url)?, config);
                let connected = ().serve_with_lifecycle(transport, lifecycle).await;
                // The libraries' errors may quote the URL.
                connected.map_err(|error| {
                    McpConnectError::Handshake(mcp_failure::describe(&error).replace(url, "its URL"))
                })
            }
        }
    }

    /// A client for this server's `url`, which sends its credentials with every request.
    pub(crate) fn http_client(&self, url: &str) -> Result<reqwest::Client, McpConnectError> {
        let mut headers = McpHeaders::default();
        match self {
            Self::Url(_, Some(token)) => headers.add("Authorization", &format!("Bearer {token}"))?,
            Self::UrlWithHeaders(_, given) => headers = given.clone(),
            Self::Url(_, None) | Self::Command(_) => {}
        }
        Ok(build_client(url, |builder| {
            builder
                .default_headers(headers.0)
                .redirect(Policy::custom(decide_redirect))
                .referer(false)
                .connect_timeout(TCP_CONNECT_TIMEOUT)
        })?)
    }
}

/// Follows a redirect only if it keeps the request's method and body, and takes no credential to another origin.
fn decide_redirect(attempt: Attempt<'_>) -> Action {
    let origin = attempt.url().origin();
    let status = attempt.status();
    if attempt.previous().iter().any(|url| url.origin() != origin) {
        let origin = origin.ascii_serialization();
        attempt.error(format!(
            "it redirects to another origin, {origin}. If you trust that, give its URL instead"
        ))
    } else if ![StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT].contains(&status) {
        attempt.error(format!(
            "it answered HTTP {status}, and only a 307 or a 308 is followed. Give the new URL"
        ))
    } else if attempt.previous().len() > MAX_REDIRECTS {
        attempt.error(format!("it redirects more than {MAX_REDIRECTS} times"))
    } else {
        attempt.follow()
    }
}
