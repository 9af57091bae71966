//! The user's own server as the world: an MCP server on standard input and output or at a URL, or an HTTP test server.
//!
//! A [`BackendServer`] lends one connection to each run, and keeps it for the next if it can be reset. `bind` learns a
//! scenario's tools and goal from it beforehand, and `link` is what a run talks to.

mod address;
mod background;
mod bind;
mod connection;
mod http;
mod live;
mod mcp_result;
mod remote_mcp;
pub(crate) mod sqlite;
mod stdio;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dryworld_audit::{redacted_with, secret_values_in_command};
use dryworld_sim::BackendSpec;

use crate::{Credentials, Interrupt};
use connection::{Connection, ConnectionError, Limits};

pub use address::{BackendAddress, InvalidBackend};
pub use bind::BindError;
pub(crate) use http::{generic_tool_name, is_hidden_request};
pub(crate) use live::LiveBackend;

/// A server may import a lot before it first answers, however short the limit for a call is.
const MIN_START_TIME: Duration = Duration::from_secs(20);

/// A backend that the command line or the project file has named, with its connections that no run is using.
pub struct BackendServer {
    address: BackendAddress,
    limits: Limits,
    credentials: Credentials,
    idle: Mutex<Vec<Connection>>,
}

impl BackendServer {
    /// Starts nothing yet. The server has `timeout` for each answer.
    pub fn new(address: BackendAddress, timeout: Duration, interrupt: &Interrupt) -> Arc<Self> {
        Arc::new(Self {
            address,
            limits: Limits { timeout, interrupt: interrupt.clone() },
            credentials: Credentials::find(std::env::vars_os(), &[]),
            idle: Mutex::default(),
        })
    }

    /// Whether it is one server that all runs share, so that they must be made one at a time.
    pub fn is_shared(&self) -> bool {
        !matches!(self.address, BackendAddress::Command(_))
    }

    /// A connection for a scenario with this `spec`. Without `reset`, that is always a new process.
    fn take_connection(&self, spec: &BackendSpec) -> Result<Connection, ConnectionError> {
        if spec.reset.is_some()
            && let Some(connection) = self.idle().pop()
        {
            return Ok(connection);
        }
        let for_start = Limits { timeout: self.limits.timeout.max(MIN_START_TIME), ..self.limits.clone() };
        Connection::open(&self.address, &for_start)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What the server wrote to standard error, as it may be shown.
    fn redacted_stderr(&self, stderr: String) -> String {
        let secrets = match &self.address {
            BackendAddress::Command(words) => secret_values_in_command(words),
            _ => Vec::new(),
        };
        redacted_with(&self.without_credentials(stderr), &secrets)
    }

    /// `text` with placeholders for the user's credentials, which a backend is given and may repeat.
    fn without_credentials(&self, mut text: String) -> String {
        for (secret, placeholder) in self.credentials.secrets() {
            if text.contains(&secret) {
                text = text.replace(&secret, &placeholder);
            }
        }
        text
    }
}
