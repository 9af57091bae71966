//! The live guard's MCP proxy. A call is forwarded only once its row is on disk, and any error of the guard's
//! own is a block.
//!
//! Only tools pass through. Resources and prompts would be a way around the plan, so they are not offered.

use std::sync::Arc;

use dryworld_guard::{Bound, Call, GuardAnswer, RAISE_CEILING};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, Peer, RoleClient, RoleServer, ServerHandler, ServiceError, ServiceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::serve::listen;
use crate::shared_guard::SharedGuard;
use crate::{AgentTransport, LocalUrl, McpProxyConfig, ServeError};

/// The MCP server that the agent talks to, which puts each call through the guard on its way to the real server.
#[derive(Clone)]
struct McpProxy {
    guard: Arc<SharedGuard>,
    /// The client of the real server.
    server: Peer<RoleClient>,
}

/// Serves until the agent or the real server is gone. Over HTTP, `on_ready` gets the proxy's URL.
pub(crate) async fn serve(
    guard: &Arc<SharedGuard>,
    config: McpProxyConfig,
    on_ready: impl FnOnce(String),
) -> Result<(), ServeError> {
    let server = config.upstream.connect().await?;
    let proxy = McpProxy { guard: Arc::clone(guard), server: server.peer().clone() };
    let serve_agent = async {
        match config.transport {
            AgentTransport::Stdio => proxy.serve_stdio().await,
            AgentTransport::Http(url) => proxy.serve_http(url, on_ready).await,
        }
    };
    tokio::select! {
        served = serve_agent => served,
        _ = server.waiting() => Err(ServeError::McpEnded),
    }
}

impl McpProxy {
    async fn serve_stdio(self) -> Result<(), ServeError> {
        let stdio = (tokio::io::stdin(), tokio::io::stdout());
        let session = self.serve(stdio).await.map_err(|error| ServeError::AgentSession(error.into()))?;
        session.waiting().await.map(drop).map_err(|error| ServeError::AgentSession(error.into()))
    }

    async fn serve_http(self, url: LocalUrl, on_ready: impl FnOnce(String)) -> Result<(), ServeError> {
        let config =
            StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
        let mcp = StreamableHttpService::new(
            move || Ok(self.clone()),
            Arc::new(NeverSessionManager::default()),
            config,
        );
        let path = format!("/{}/mcp", url.token);
        listen(url.port, axum::Router::new().route_service(&path, mcp), |origin| on_ready(origin + &path))
            .await
    }

    /// Removes directives and hidden text from a tool's `result`, if the plan scans content. If what is left is no
    /// longer a valid result, it is withheld.
    async fn scan_result<T: Serialize + DeserializeOwned>(
        &self,
        tool: &str,
        result: T,
    ) -> Result<T, GuardAnswer> {
        let Some(protections) = &self.guard.plan.spec().protections else { return Ok(result) };
        let mut json = json!(result);
        let Some(finding) = protections.scan_result(&mut json) else { return Ok(result) };
        if let Some(block) = self.guard.record_findings(tool, [finding]).await {
            return Err(block);
        }
        serde_json::from_value(json).map_err(|_| {
            let reason = "The call was sent and may have taken effect; its result is withheld, as it could not be cleaned.";
            GuardAnswer::block(Bound::Scan.as_str(), reason, "A person must read it.")
        })
    }

    /// Sends `call` to the real server. If the guard halts or the agent cancels, the request is dropped,
    /// which tells the server that it is cancelled.
    async fn forward(&self, call: &Call, cancelled: &CancellationToken) -> Result<CallToolResult, ErrorData> {
        let request = CallToolRequestParams::new(call.tool.clone())
            .with_arguments(call.args.as_object().cloned().unwrap_or_default());
        let failed =
            |why: &str| ErrorData::internal_error(format!("{why} The call may have taken effect."), None);
        tokio::select! {
            biased;
            () = self.guard.halted() => Err(failed("The guard halted.")),
            () = cancelled.cancelled() => Err(failed("The call was cancelled.")),
            response = self.server.call_tool_once(request) => match response {
                Ok(CallToolResponse::Complete(result)) => Ok(result),
                Ok(_) => Err(failed("The tool asks for a dialogue, which the guard does not relay.")),
                Err(ServiceError::McpError(error)) => Err(error),
                Err(_) => Err(failed("The tool's server did not answer.")),
            },
        }
    }
}

/// A block as a tool's error. It has text only, because some clients check even an error's structured content
/// against the tool's output schema.
fn blocked_result(block: &GuardAnswer) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(block.error_body().to_string())])
}

/// An array of all the JSON in `result`, from its text blocks and its structured content.
fn json_in(result: &CallToolResult) -> Value {
    let texts = result.content.iter().filter_map(|block| serde_json::from_str(&block.as_text()?.text).ok());
    texts.chain(result.structured_content.clone()).collect()
}

impl ServerHandler for McpProxy {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("dryworld-guard", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let mut tools = self
            .server
            .list_all_tools()
            .await
            .map_err(|_| ErrorData::internal_error("The tools' server did not list its tools.", None))?;
        tools.retain(|tool| self.guard.plan.tools().any(|(name, _)| name == tool.name));
        if self.guard.plan.spec().cost.ceiling.is_some() {
            let schema = json!({"type": "object", "properties": {"amount": {"type": "string"}, "currency": {"type": "string"}}, "required": ["amount", "currency"]});
            let about = "Ask for the cost ceiling to be raised to this amount, such as \"20.00\". A person must approve it.";
            tools.push(Tool::new(RAISE_CEILING, about, schema.as_object().cloned().unwrap_or_default()));
        }
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let args = request.arguments.unwrap_or_default().into();
        let call = Arc::new(Call {
            caller: self.guard.caller.clone(),
            tool: request.name.into_owned(),
            args,
            leads_to: Vec::new(),
        });
        let (to_decide, tool) = (Arc::clone(&call), call.tool.clone());
        if let Some(block) = self.guard.decide(move |guard, now| guard.decide_call(&to_decide, now)).await {
            return Ok(blocked_result(&block).into());
        }
        let outcome = match call.tool.as_str() {
            RAISE_CEILING => Ok(CallToolResult::structured(json!({"ceiling": call.args}))),
            _ => self.forward(&call, &context.ct).await,
        };
        let (result_json, failed) = match &outcome {
            Ok(result) => (json_in(result), result.is_error == Some(true)),
            Err(error) => (json!(error.data), true),
        };
        let deciding =
            self.guard.decide(move |guard, now| vec![guard.decide_result(&call, &result_json, failed, now)]);
        if let Some(block) = deciding.await {
            return Ok(blocked_result(&block).into());
        }
        let outcome = match self.scan_result(&tool, outcome).await {
            Ok(outcome) => outcome,
            Err(block) => return Ok(blocked_result(&block).into()),
        };
        // The server may speak another version of MCP than the agent, so the result is built anew.
        let CallToolResult { content, structured_content, is_error, .. } = outcome?;
        let mut result = CallToolResult::success(content);
        result.structured_content = structured_content;
        result.is_error = is_error;
        Ok(result.into())
    }
}
