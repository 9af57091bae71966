//! An MCP backend at a URL.

use dryworld_gateway::McpUpstream;
use rmcp::model::{CallToolRequestParams, CallToolResponse};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use url::Url;

use super::background::BackgroundRuntime;
use super::connection::{ConnectionError, Limits, MAX_MESSAGE_BYTES};
use super::mcp_result::McpReply;

/// A session with the server.
pub(super) struct RemoteMcpServer {
    peer: Peer<RoleClient>,
    runtime: BackgroundRuntime,
}

impl RemoteMcpServer {
    pub(super) fn connect(url: &Url, limits: &Limits) -> Result<Self, ConnectionError> {
        let runtime = BackgroundRuntime::start()?;
        let upstream = McpUpstream::Url(url.to_string(), None);
        let peer = runtime.wait_for(limits, async move {
            let service =
                upstream.connect().await.map_err(|error| ConnectionError::Unreachable(error.to_string()))?;
            let peer = service.peer().clone();
            tokio::spawn(service.waiting());
            Ok(peer)
        })?;
        Ok(Self { peer, runtime })
    }

    /// All its tools, as one page of `tools/list`.
    pub(super) fn list_tools(&self, limits: &Limits) -> Result<Value, ConnectionError> {
        let peer = self.peer.clone();
        self.runtime.wait_for(limits, async move {
            let tools = peer.list_all_tools().await.map_err(|_| ConnectionError::Ended)?;
            Ok(json!({"tools": tools}))
        })
    }

    pub(super) fn call_tool(
        &self,
        name: &str,
        arguments: Value,
        limits: &Limits,
    ) -> Result<McpReply, ConnectionError> {
        let peer = self.peer.clone();
        let request = CallToolRequestParams::new(name.to_owned())
            .with_arguments(arguments.as_object().cloned().unwrap_or_default());
        self.runtime.wait_for(limits, async move {
            match peer.call_tool_once(request).await {
                Ok(CallToolResponse::Complete(result)) => {
                    let text = json!(result).to_string();
                    if text.len() > MAX_MESSAGE_BYTES {
                        Err(ConnectionError::TooLarge(MAX_MESSAGE_BYTES))
                    } else {
                        Ok(McpReply::Result(text))
                    }
                }
                Ok(_) => Err(ConnectionError::BadAnswer(
                    "asked for further input, which dryworld cannot give. Use a tool that needs none."
                        .to_owned(),
                )),
                Err(ServiceError::McpError(error)) => Ok(McpReply::Error(error.message.into_owned())),
                Err(_) => Err(ConnectionError::Ended),
            }
        })
    }
}
