//! The tools as an MCP server, in both eras of the protocol.
//!
//! A failed call is a result with `isError`, since clients show that to the model and raise on anything else.
//! A fault may ask for another form.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::body::Body;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::response::Response;
use dryworld_sim::{Arguments, Form};
use dryworld_world::ToolError;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;

use crate::MAX_REQUEST_BYTES;
use crate::line::{Delivered, Line};
use crate::listener::hang_up;

/// Something that has tools: a run in this process, or one behind a URL.
pub(crate) trait Toolbox: Send + Sync + 'static {
    fn list(&self) -> impl Future<Output = Result<Vec<Value>, ToolError>> + Send;

    /// `http` is the request that carried the call, if one did.
    fn call(
        &self,
        tool: &str,
        arguments: Arguments,
        http: Option<&Parts>,
    ) -> impl Future<Output = Delivered> + Send;
}

/// Goes along with one HTTP request.
#[derive(Clone)]
struct Passage {
    line: Line,
    dropped: Arc<AtomicBool>,
}

impl Toolbox for Line {
    async fn list(&self) -> Result<Vec<Value>, ToolError> {
        let brief = Arc::clone(&self.current().brief);
        Ok(brief.tools())
    }

    async fn call(&self, tool: &str, arguments: Arguments, http: Option<&Parts>) -> Delivered {
        let passage: &Passage =
            http.and_then(|parts| parts.extensions.get()).expect("each request is given one");
        let delivered = passage.line.call(tool, arguments).await;
        passage.dropped.store(delivered.form == Form::Dropped, Ordering::SeqCst);
        delivered
    }
}

/// Streamable HTTP.
pub(crate) struct HttpService(StreamableHttpService<McpServer<Line>, NeverSessionManager>);

impl HttpService {
    pub(crate) fn new(line: &Line) -> Self {
        // A run is known by its URL, never by an MCP session: some clients open a new one for each call.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_REQUEST_BYTES);
        let server = McpServer(line.clone());
        Self(StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config))
    }

    pub(crate) async fn answer(&self, line: Line, mut request: Request) -> Response {
        let dropped = Arc::<AtomicBool>::default();
        request.extensions_mut().insert(Passage { line, dropped: Arc::clone(&dropped) });
        let response = self.0.handle(request).await;
        if dropped.load(Ordering::SeqCst) { hang_up() } else { response.map(Body::new) }
    }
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
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Arguments::Json(request.arguments.unwrap_or_default().into());
        let delivered = self.0.call(&request.name, arguments, context.extensions.get()).await;
        match delivered.reply {
            Ok(result) => Ok(success(result).into()),
            Err(error) if delivered.form == Form::ProtocolError => {
                Err(ErrorData::internal_error(error.message, None))
            }
            Err(error) => Ok(CallToolResult::structured_error(error.body()).into()),
        }
    }
}

/// A recorded answer may be any JSON, or have the shape of an MCP result already.
fn success(result: Value) -> CallToolResult {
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
