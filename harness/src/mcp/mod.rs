//! The tools as an MCP server, in both eras of the protocol.
//!
//! A failed call is a result with `isError`, since clients show that to the model and raise on anything else.
//! A fault may ask for another form.

mod http;

use axum::http::request::Parts;
use dryworld_sim::{Arguments, Form};
use dryworld_world::ToolError;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;

use crate::run_handle::CallReply;

pub(crate) use http::{HttpService, answer_for_any_host};

/// Something that has tools: a run in this process, or one behind a URL.
pub(crate) trait ToolBackend: Send + Sync + 'static {
    fn list(&self) -> impl Future<Output = Result<Vec<Value>, ToolError>> + Send;

    /// `http` is the request that carried the call, if one did.
    fn call(
        &self,
        tool: &str,
        arguments: Arguments,
        http: Option<&Parts>,
    ) -> impl Future<Output = CallReply> + Send;
}

#[derive(Clone)]
pub(crate) struct McpServer<T>(pub(crate) T);

impl<T: ToolBackend> ServerHandler for McpServer<T> {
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
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Arguments::Json(request.arguments.unwrap_or_default().into());
        call_result(self.0.call(&request.name, arguments, context.extensions.get()).await).map(Into::into)
    }
}

fn call_result(delivered: CallReply) -> Result<CallToolResult, ErrorData> {
    match delivered.reply {
        Ok(result) => Ok(success_result(result)),
        Err(error) if delivered.form == Form::ProtocolError => {
            Err(ErrorData::internal_error(error.message, None))
        }
        Err(error) => Ok(CallToolResult::structured_error(error.body())),
    }
}

/// A recorded answer may be any JSON, or have the shape of an MCP result already.
fn success_result(result: Value) -> CallToolResult {
    let blocks = result["content"]
        .is_array()
        .then(|| serde_json::from_value(result["content"].clone()).ok())
        .flatten();
    let only_mcp = |name: &String| ["content", "structuredContent", "isError"].contains(&name.as_str());
    match (blocks, result) {
        (Some(blocks), Value::Object(mut whole)) if whole.keys().all(only_mcp) => {
            let mut result = CallToolResult::success(blocks);
            result.structured_content = whole.remove("structuredContent");
            result.is_error = Some(whole.get("isError").is_some_and(|failed| *failed == true));
            result
        }
        (_, object @ Value::Object(_)) => CallToolResult::structured(object),
        (_, Value::String(text)) => CallToolResult::success(vec![ContentBlock::text(text)]),
        (_, other) => CallToolResult::success(vec![ContentBlock::text(other.to_string())]),
    }
}

fn tool(listed: &Value) -> Tool {
    let text = |field: &str| listed[field].as_str().unwrap_or_default().to_owned();
    let schema = listed["input_schema"].as_object().cloned().unwrap_or_default();
    Tool::new(text("name"), text("description"), schema)
        .with_annotations(ToolAnnotations::new().read_only(listed["read_only"] == true))
}
