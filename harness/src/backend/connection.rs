//! One connection to a backend, whichever protocol it speaks.

use std::io;
use std::time::{Duration, Instant};

use dryworld_sim::BackendSpec;
use dryworld_world::backend::{BackendAnswer, BackendCall};
use serde_json::{Value, json};

use super::BackendAddress;
use super::http::HttpServer;
use super::mcp_result::{self, ListedTool, McpReply};
use super::remote_mcp::RemoteMcpServer;
use super::stdio::StdioServer;
use crate::Interrupt;

/// The limit on one message from a backend, and so on its state.
pub(super) const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// How often a wait looks whether the user has interrupted it.
pub(super) const INTERRUPT_POLL: Duration = Duration::from_millis(100);
const MAX_TOOL_PAGES: usize = 100;

/// How long a backend is waited for.
#[derive(Clone)]
pub(super) struct Limits {
    pub(super) timeout: Duration,
    pub(super) interrupt: Interrupt,
}

impl Limits {
    /// Fails if a wait that `began` then must end.
    pub(super) fn check(&self, began: Instant) -> Result<(), ConnectionError> {
        if self.interrupt.is_cancelled() {
            Err(ConnectionError::Interrupted)
        } else if began.elapsed() >= self.timeout {
            Err(ConnectionError::TimedOut(self.timeout))
        } else {
            Ok(())
        }
    }
}

/// What went wrong with a backend. Each displays as the rest of a sentence that starts with "The backend".
#[derive(Debug, thiserror::Error)]
pub(super) enum ConnectionError {
    #[error("could not be started: {0}. Check --backend.")]
    NotStarted(String),
    #[error("cannot be reached: {0}. Start it first, and check --backend.")]
    Unreachable(String),
    #[error("gave no answer within {} seconds. --timeout raises the limit.", .0.as_secs_f64())]
    TimedOut(Duration),
    #[error("ended before it had answered.")]
    Ended,
    #[error("printed something that is not MCP: `{0}`. Have it log to standard error.")]
    NotMcp(String),
    #[error("sent more than {} MiB at once. Return less.", .0 >> 20)]
    TooLarge(usize),
    #[error("returned an error: {0}")]
    Refused(String),
    /// Its answer cannot be used. The text is the whole rest of the sentence.
    #[error("{0}")]
    BadAnswer(String),
    #[error("was interrupted.")]
    Interrupted,
    #[error("could not be used: {0}.")]
    Io(#[from] io::Error),
}

/// A connection to a backend. Dropping it ends the server, if it was started for it.
pub(super) enum Connection {
    Stdio(StdioServer),
    RemoteMcp(RemoteMcpServer),
    Http(HttpServer),
}

impl Connection {
    pub(super) fn open(address: &BackendAddress, limits: &Limits) -> Result<Self, ConnectionError> {
        Ok(match address {
            BackendAddress::Command(words) => Self::Stdio(StdioServer::spawn(words)?),
            BackendAddress::Mcp(url) => Self::RemoteMcp(RemoteMcpServer::connect(url, limits)?),
            BackendAddress::Http { origin, server } => Self::Http(HttpServer::new(origin, server)?),
        })
    }

    /// Makes the opening exchange with a server that has just been started. It does nothing the second time.
    pub(super) fn initialize(&mut self, limits: &Limits) -> Result<(), ConnectionError> {
        match self {
            Self::Stdio(server) => server.initialize(limits),
            Self::RemoteMcp(_) | Self::Http(_) => Ok(()),
        }
    }

    /// An MCP server's tools. An HTTP server lists none.
    pub(super) fn list_tools(&mut self, limits: &Limits) -> Result<Vec<ListedTool>, ConnectionError> {
        let mut tools = Vec::new();
        let mut params = json!({});
        for _ in 0..MAX_TOOL_PAGES {
            let page = match self {
                Self::Stdio(server) => server.request("tools/list", params, limits)?.into_result()?,
                Self::RemoteMcp(server) => server.list_tools(limits)?,
                Self::Http(_) => break,
            };
            tools.extend(page["tools"].as_array().into_iter().flatten().map(mcp_result::listed_tool));
            let Some(cursor) = page["nextCursor"].as_str() else { break };
            params = json!({"cursor": cursor});
        }
        Ok(tools)
    }

    /// Delivers one of the agent's calls, or the solution's.
    pub(super) fn call(
        &mut self,
        call: &BackendCall<'_>,
        spec: &BackendSpec,
        limits: &Limits,
    ) -> Result<BackendAnswer, ConnectionError> {
        let mut arguments = call.arguments.clone();
        if let (Some(name), Some(key)) = (call.key_argument, &call.original.key) {
            arguments[name] = key.as_str().into();
        }
        match self {
            Self::Http(server) => server.call(call, arguments, spec, limits),
            _ => self.call_mcp_tool(call.tool, arguments, limits)?.into_answer(),
        }
    }

    /// Calls `state`, `reset` or `judge`, which the scenario calls `name`. The reply is not parsed yet, so that a state
    /// which has not changed costs only a comparison.
    pub(super) fn call_hidden(
        &mut self,
        name: &str,
        arguments: Value,
        spec: &BackendSpec,
        limits: &Limits,
    ) -> Result<HiddenReply, ConnectionError> {
        match self {
            Self::Http(server) => server.call_hidden(name, arguments, spec, limits).map(HiddenReply::Body),
            _ => self.call_mcp_tool(name, arguments, limits).map(HiddenReply::Mcp),
        }
    }

    fn call_mcp_tool(
        &mut self,
        name: &str,
        arguments: Value,
        limits: &Limits,
    ) -> Result<McpReply, ConnectionError> {
        match self {
            Self::Stdio(server) => {
                server.request("tools/call", json!({"name": name, "arguments": arguments}), limits)
            }
            Self::RemoteMcp(server) => server.call_tool(name, arguments, limits),
            Self::Http(_) => unreachable!("an HTTP backend gets requests"),
        }
    }

    /// Ends the connection, and returns the end of what its server wrote to standard error.
    pub(super) fn close(self) -> String {
        match self {
            Self::Stdio(server) => server.kill(),
            Self::RemoteMcp(_) | Self::Http(_) => String::new(),
        }
    }
}

/// The unparsed reply of a tool that the agent never sees.
#[derive(PartialEq)]
pub(super) enum HiddenReply {
    Mcp(McpReply),
    Body(String),
}

impl HiddenReply {
    /// Fails if it is an error.
    pub(super) fn check(&self) -> Result<(), ConnectionError> {
        match self {
            Self::Mcp(reply) => reply.data().map(drop),
            Self::Body(_) => Ok(()),
        }
    }

    /// The JSON that it holds.
    pub(super) fn json(&self) -> Result<Value, ConnectionError> {
        let data = match self {
            Self::Mcp(reply) => reply.data()?,
            Self::Body(body) => serde_json::from_str(body).ok(),
        };
        data.ok_or_else(|| ConnectionError::BadAnswer("returned no JSON. Return an object.".to_owned()))
    }
}
