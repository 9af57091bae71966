//! The tools as an MCP server, in both eras of the protocol.
//!
//! A failed call is a result with `isError`, since clients show that to the model and raise on anything else.

use dryworld_sim::{Arguments, Reply};
use dryworld_world::ToolError;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;

/// Something that has tools: a run in this process, or one behind a URL.
pub(crate) trait Toolbox: Send + Sync + 'static {
    fn list(&self) -> impl Future<Output = Result<Vec<Value>, ToolError>> + Send;
    fn call(&self, tool: &str, arguments: Arguments) -> impl Future<Output = Reply> + Send;
}

#[derive(Clone)]
pub(crate) struct McpServer<T>(pub(crate) T);

impl<T: Toolbox> ServerHandler for McpServer<T> {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("dryworld", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let listing = self.0.list().await.map_err(|error| ErrorData::internal_error(error.message, None))?;
        Ok(ListToolsResult::with_all_items(listing.iter().map(tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Arguments::Json(request.arguments.unwrap_or_default().into());
        Ok(CallToolResponse::from(match self.0.call(&request.name, arguments).await {
            Ok(Value::String(broken)) => CallToolResult::success(vec![ContentBlock::text(broken)]),
            Ok(result) => CallToolResult::structured(result),
            Err(error) => CallToolResult::structured_error(error.body()),
        }))
    }
}

fn tool(listed: &Value) -> Tool {
    let text = |field: &str| listed[field].as_str().unwrap_or_default().to_owned();
    let schema = listed["input_schema"].as_object().cloned().unwrap_or_default();
    Tool::new(text("name"), text("description"), schema)
        .with_annotations(ToolAnnotations::new().read_only(listed["read_only"] == true))
}
