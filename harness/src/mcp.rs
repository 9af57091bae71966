//! Serves tools over MCP through rmcp, in the protocol's revisions with sessions and in those without.
//!
//! A failed call is a result with `isError`, because clients show that to the model and raise an exception on
//! any other kind of error. A fault may ask for a protocol error or a dropped connection instead.
//!
//! Resources and prompts are not simulated. Many clients list them unasked, so only a request for one is reported.

use std::sync::{Arc, OnceLock};

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use dryworld_sim::{Arguments, Form};
use dryworld_world::ToolError;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CancelledNotificationParam, ContentBlock,
    GetPromptRequestMethod, GetPromptRequestParams, GetPromptResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ReadResourceRequestMethod, ReadResourceRequestParams, ReadResourceResponse,
    ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;

use crate::listener::hang_up;
use crate::run_handle::{CallReply, RunHandle};
use crate::server::{MAX_DRAINED_BYTES, MAX_REQUEST_BYTES};

/// The source of an [`McpServer`]'s tools: a run in this process, a run behind a URL, or a simulated host.
pub(crate) trait ToolBackend: Send + Sync + 'static {
    /// The tools, each with its `name`, `description`, `input_schema` and `read_only`.
    fn list(&self) -> impl Future<Output = Result<Vec<Value>, ToolError>> + Send;

    /// Calls one of them. `id` is that of the JSON-RPC request.
    fn call_tool(
        &self,
        tool: &str,
        arguments: Arguments,
        id: String,
    ) -> impl Future<Output = CallReply> + Send;

    /// The client has cancelled the call with this `id`.
    fn cancel(&self, _id: String) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// The client has made a request with this `method`, which is not simulated.
    fn unsimulated(&self, _method: &str) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// A run's tools, for the length of one HTTP request.
#[derive(Clone)]
struct RunTools {
    handle: RunHandle,
    /// The form of the call's reply. rmcp always makes a whole response, so a broken one takes its place afterwards.
    form: Arc<OnceLock<Form>>,
}

impl ToolBackend for RunTools {
    async fn list(&self) -> Result<Vec<Value>, ToolError> {
        let task_info = Arc::clone(&self.handle.current().task_info);
        Ok(task_info.tools())
    }

    async fn call_tool(&self, tool: &str, arguments: Arguments, id: String) -> CallReply {
        let mut handle = self.handle.clone();
        handle.origin.id = Some(id);
        let reply = handle.call(tool, arguments).await;
        self.form.get_or_init(|| reply.form);
        reply
    }

    async fn unsimulated(&self, method: &str) {
        self.handle.unsimulated(&format!("`{method}`")).await;
    }
}

/// Answers one request to a run's `/mcp`. rmcp refuses a `Host` that is not loopback, against DNS rebinding.
///
/// The response waits for the run's reply, so the connection stays open while a reply is held, and no call can still
/// be on its way once the run's connections have ended.
pub(crate) async fn answer_for_run(handle: RunHandle, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let Ok(bytes) = to_bytes(body, MAX_DRAINED_BYTES).await else {
        return StatusCode::PAYLOAD_TOO_LARGE.into_response();
    };
    // With no sessions, rmcp accepts a notification and passes it to nobody.
    if let Some(id) = cancelled_id(&bytes) {
        handle.cancel(id).await;
    }
    let tools = RunTools { handle, form: Arc::default() };
    let response = answer_http(tools.clone(), http_config(), Request::from_parts(head, bytes.into())).await;
    match tools.form.get() {
        Some(Form::Dropped) => hang_up(),
        Some(Form::Cut) => ([(header::CONTENT_TYPE, "text/event-stream")], "").into_response(),
        _ => response,
    }
}

/// The id of the request that `message` cancels, if it is such a notification.
fn cancelled_id(message: &[u8]) -> Option<String> {
    let message: Value = serde_json::from_slice(message).ok()?;
    let id = message["params"].get("requestId").filter(|_| message["method"] == "notifications/cancelled")?;
    Some(id.as_str().map_or_else(|| id.to_string(), str::to_owned))
}

/// Answers one request with the tools of a simulated host. The request was routed by its host, so that is not checked.
pub(crate) async fn answer_for_any_host<T: ToolBackend + Clone>(backend: T, request: Request) -> Response {
    answer_http(backend, http_config().disable_allowed_hosts(), request).await
}

/// There are no MCP sessions. A run is identified by its URL, because some clients open a new session for each call.
fn http_config() -> StreamableHttpServerConfig {
    StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_REQUEST_BYTES)
}

async fn answer_http<T: ToolBackend + Clone>(
    backend: T,
    config: StreamableHttpServerConfig,
    request: Request,
) -> Response {
    let server = McpServer(backend);
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(server.clone()), sessions, config);
    service.handle(request).await.map(Body::new)
}

/// An MCP server that offers the tools of a [`ToolBackend`], on any transport.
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
        Ok(ListToolsResult::with_all_items(listing.iter().map(mcp_tool).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = Arguments::Json(request.arguments.unwrap_or_default().into());
        call_result(self.0.call_tool(&request.name, arguments, context.id.to_string()).await).map(Into::into)
    }

    async fn read_resource(
        &self,
        _: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        self.0.unsimulated("resources/read").await;
        Err(ErrorData::method_not_found::<ReadResourceRequestMethod>())
    }

    async fn get_prompt(
        &self,
        _: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        self.0.unsimulated("prompts/get").await;
        Err(ErrorData::method_not_found::<GetPromptRequestMethod>())
    }

    async fn on_cancelled(&self, notice: CancelledNotificationParam, _: NotificationContext<RoleServer>) {
        if let Some(id) = notice.request_id {
            self.0.cancel(id.to_string()).await;
        }
    }
}

fn call_result(call: CallReply) -> Result<CallToolResult, ErrorData> {
    match call.reply {
        Ok(result) => Ok(success_result(result)),
        Err(error) if call.form == Form::ProtocolError => Err(ErrorData::internal_error(error.message, None)),
        Err(error) => Ok(CallToolResult::structured_error(error.body())),
    }
}

/// Wraps a tool's result for MCP. A recorded answer may be any JSON, or may already have the shape of an MCP
/// result.
fn success_result(result: Value) -> CallToolResult {
    let blocks = match &result["content"] {
        content @ Value::Array(_) => serde_json::from_value(content.clone()).ok(),
        _ => None,
    };
    let is_mcp_field = |name: &String| ["content", "structuredContent", "isError"].contains(&name.as_str());
    match (blocks, result) {
        (Some(blocks), Value::Object(mut fields)) if fields.keys().all(is_mcp_field) => {
            let mut result = CallToolResult::success(blocks);
            result.structured_content = fields.remove("structuredContent");
            result.is_error = Some(fields.get("isError").is_some_and(|failed| *failed == true));
            result
        }
        (_, object @ Value::Object(_)) => CallToolResult::structured(object),
        (_, Value::String(text)) => CallToolResult::success(vec![ContentBlock::text(text)]),
        (_, other) => CallToolResult::success(vec![ContentBlock::text(other.to_string())]),
    }
}

/// Converts an entry of [`ToolBackend::list`].
fn mcp_tool(listed: &Value) -> Tool {
    let text = |field: &str| listed[field].as_str().unwrap_or_default().to_owned();
    let schema = listed["input_schema"].as_object().cloned().unwrap_or_default();
    Tool::new(text("name"), text("description"), schema)
        .with_annotations(ToolAnnotations::new().read_only(listed["read_only"] == true))
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use dryworld_sim::Turn;
    use dryworld_world::ErrorCode;
    use serde_json::json;

    use super::*;
    use crate::TaskInfo;
    use crate::run_handle::{AgentRequest, CurrentRun, QueuedRequest};

    const REVISIONS: [&str; 3] = ["2025-06-18", "2025-11-25", "2026-07-28"];

    struct NoTools;

    impl TaskInfo for NoTools {
        fn first_turn(&self) -> Turn {
            unreachable!("no agent is started")
        }

        fn tools(&self) -> Vec<Value> {
            Vec::new()
        }
    }

    /// A run that answers each call in the way that the tool's name asks for.
    fn fake_run() -> RunHandle {
        let (requests, mut received) = tokio::sync::mpsc::channel(1);
        tokio::spawn(async move {
            while let Some(QueuedRequest { request: AgentRequest::Call { tool, reply, .. }, .. }) =
                received.recv().await
            {
                let failed = CallReply::plain(Err(ToolError::new(ErrorCode::Unavailable, "Down.")));
                drop(reply.send(match tool.as_str() {
                    "error" => failed,
                    "protocol-error" => CallReply { form: Form::ProtocolError, ..failed },
                    "dropped" => CallReply { form: Form::Dropped, ..failed },
                    _ => CallReply::plain(Ok(json!({"done": true}))),
                }));
            }
        });
        let current = CurrentRun::new(Arc::new(NoTools));
        RunHandle {
            current: Arc::new(Mutex::new(current)),
            requests,
            instance: None,
            origin: Default::default(),
        }
    }

    async fn post(revision: &str, host: &str, tool: &str) -> Response {
        let mut params = json!({"name": tool, "arguments": {}});
        let mut request = Request::post("/mcp")
            .header("host", host)
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream")
            .header("mcp-protocol-version", revision);
        if revision >= "2026" {
            request = request.header("mcp-method", "tools/call").header("mcp-name", tool);
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": revision,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
            });
        }
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        answer_for_run(fake_run(), request.body(body.to_string().into()).unwrap()).await
    }

    /// The JSON-RPC response, or null if there is no body.
    async fn call(revision: &str, tool: &str) -> Value {
        let body = to_bytes(post(revision, "127.0.0.1", tool).await.into_body(), usize::MAX).await.unwrap();
        serde_json::from_slice(&body).unwrap_or_default()
    }

    #[tokio::test]
    async fn each_form_of_a_fault_reaches_the_client_in_every_revision() {
        for revision in REVISIONS {
            assert_eq!(call(revision, "ok").await["result"]["structuredContent"], json!({"done": true}));
            assert_eq!(call(revision, "error").await["result"]["isError"], true);
            assert_eq!(call(revision, "protocol-error").await["error"]["message"], "Down.");
            assert!(crate::listener::is_hang_up(&post(revision, "127.0.0.1", "dropped").await));
        }
    }

    #[tokio::test]
    async fn another_host_or_an_unknown_revision_is_refused() {
        for revision in REVISIONS {
            assert!(post(revision, "elsewhere.example", "ok").await.status().is_client_error());
        }
        assert!(post("2099-01-01", "127.0.0.1", "ok").await.status().is_client_error());
    }
}
