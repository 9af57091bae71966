//! The MCP proxy. A call goes on only once its row is on disk, and any error of the guard's own is a block.
//!
//! Only tools pass through. Resources and prompts would be a way around the plan, so they are not offered.

use std::sync::Arc;

use dryworld_guard::{Call, Guard, GuardAnswer, GuardRow, RAISE_CEILING};
use dryworld_units::Moment;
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
use crate::warden::SharedGuard;
use crate::{AgentTransport, McpUpstream};

#[derive(Clone)]
struct McpProxy {
    guard: Arc<SharedGuard>,
    server: Peer<RoleClient>,
}

/// Serves until the agent or the real server is gone. `ready` is told the URL, if there is one.
pub(crate) async fn serve(
    warden: &Arc<SharedGuard>,
    upstream: &McpUpstream,
    front: AgentTransport,
    ready: impl FnOnce(String),
) -> Result<(), String> {
    let server = upstream.connect().await.map_err(|error| format!("cannot reach the MCP server: {error}"))?;
    let handler = McpProxy { guard: Arc::clone(warden), server: server.peer().clone() };
    tokio::select! {
        served = handler.serve_agent(front, ready) => served,
        _ = server.waiting() => Err("the MCP server has ended".to_owned()),
    }
}

impl McpProxy {
    async fn serve_agent(self, front: AgentTransport, ready: impl FnOnce(String)) -> Result<(), String> {
        let AgentTransport::Http(port, token) = front else {
            let service = self
                .serve((tokio::io::stdin(), tokio::io::stdout()))
                .await
                .map_err(|error| error.to_string())?;
            return service.waiting().await.map(drop).map_err(|error| error.to_string());
        };
        let config =
            StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
        let mcp = StreamableHttpService::new(
            move || Ok(self.clone()),
            Arc::new(NeverSessionManager::default()),
            config,
        );
        let path = format!("/{token}/mcp");
        listen(port, axum::Router::new().route_service(&path, mcp), |origin| ready(origin + &path)).await
    }

    /// Records a decision, and gives the block that it comes to, if any.
    async fn decide(
        &self,
        decide: impl FnOnce(&Guard, Moment) -> Vec<GuardRow> + Send + 'static,
    ) -> Option<CallToolResult> {
        self.guard.decide(decide).await.as_ref().map(blocked_result)
    }

    /// `said` without its directives and hidden text, if the plan scans content. What cannot be made whole
    /// again is withheld.
    async fn scan_result<T: Serialize + DeserializeOwned>(
        &self,
        tool: &str,
        said: T,
    ) -> Result<T, GuardAnswer> {
        let Some(protections) = &self.guard.plan.spec().protections else { return Ok(said) };
        let mut json = json!(said);
        let Some(finding) = protections.scan_result(&mut json) else { return Ok(said) };
        self.guard.record_findings(tool, [finding]).await.map_or(Ok(()), Err)?;
        serde_json::from_value(json).map_err(|_| {
            let reason = "The call was sent and may have taken effect; its result is withheld, as it could not be cleaned.";
            GuardAnswer::block("scan", reason, "A person must read it.")
        })
    }

    /// Dropping the request tells the server that it is cancelled.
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

/// Text only: some clients hold even an error's structured content to the tool's output schema.
fn blocked_result(block: &GuardAnswer) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(block.error_body().to_string())])
}

/// All that a result says as JSON, whether it is structured or in its text.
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
        let (judged, tool) = (Arc::clone(&call), call.tool.clone());
        if let Some(block) = self.decide(move |guard, now| guard.decide_call(&judged, now)).await {
            return Ok(block.into());
        }
        let outcome = match call.tool.as_str() {
            RAISE_CEILING => Ok(CallToolResult::structured(json!({"ceiling": call.args}))),
            _ => self.forward(&call, &context.ct).await,
        };
        let (said, failed) = outcome.as_ref().map_or_else(
            |error| (json!(error.data), true),
            |result| (json_in(result), result.is_error == Some(true)),
        );
        if let Some(block) =
            self.decide(move |guard, now| vec![guard.decide_result(&call, &said, failed, now)]).await
        {
            return Ok(block.into());
        }
        let outcome = match self.scan_result(&tool, outcome).await {
            Ok(outcome) => outcome,
            Err(block) => return Ok(blocked_result(&block).into()),
        };
        // The server's era may not be the agent's, so the result is made anew.
        let CallToolResult { content, structured_content, is_error, .. } = outcome?;
        let mut result = CallToolResult::success(content);
        (result.structured_content, result.is_error) = (structured_content, is_error);
        Ok(result.into())
    }
}
