//! MCP's streamable HTTP.
//!
//! The library checks each request, and sets up a server with three tasks to answer it, which costs far more than
//! the call. So a call that differs from one that it has accepted only in its id and arguments is answered here.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{Method, header};
use axum::response::Response;
use dryworld_sim::{Arguments, Form};
use dryworld_world::ToolError;
use rmcp::model::{JsonRpcVersion2_0, ProtocolVersion, RequestId, ServerJsonRpcMessage, ServerResult};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{McpServer, ToolBackend, call_result};

use crate::listener::hang_up;
use crate::run_handle::{CallReply, RunHandle};
use crate::server::{MAX_REQUEST_BYTES, json_response};

const MAX_ENVELOPES: usize = 32;

/// Goes along with one HTTP request.
struct Progress {
    line: RunHandle,
    called: AtomicBool,
    dropped: AtomicBool,
}

impl ToolBackend for RunHandle {
    async fn list(&self) -> Result<Vec<Value>, ToolError> {
        let brief = Arc::clone(&self.current().task_info);
        Ok(brief.tools())
    }

    async fn call(&self, tool: &str, arguments: Arguments, http: Option<&Parts>) -> CallReply {
        let progress: &Arc<Progress> =
            http.and_then(|parts| parts.extensions.get()).expect("each request is given one");
        let delivered = progress.line.call(tool, arguments).await;
        progress.called.store(true, Ordering::SeqCst);
        progress.dropped.store(delivered.form == Form::Dropped, Ordering::SeqCst);
        delivered
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Call<'a> {
    #[serde(rename = "jsonrpc")]
    _version: JsonRpcVersion2_0,
    id: RequestId,
    method: &'a str,
    params: Params<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params<'a> {
    name: &'a str,
    arguments: Option<Map<String, Value>>,
    #[serde(rename = "_meta")]
    meta: Option<&'a RawValue>,
}

impl Call<'_> {
    /// All that the library's checks look at. A line break can be in no part but the last.
    fn envelope(&self, parts: &Parts) -> Vec<u8> {
        let headers = parts.headers.iter().filter(|(name, _)| *name != header::CONTENT_LENGTH);
        let mut pieces: Vec<&[u8]> =
            headers.flat_map(|(name, value)| [name.as_ref(), value.as_bytes()]).collect();
        let (host, meta) = (parts.uri.host().unwrap_or_default(), self.params.meta.map_or("", RawValue::get));
        pieces.extend(["", host, self.method, self.params.name, meta].map(str::as_bytes));
        pieces.join(&b'\n')
    }

    async fn answer(self, line: &RunHandle, parts: &Parts) -> Response {
        let arguments = Arguments::Json(self.params.arguments.unwrap_or_default().into());
        let delivered = line.call(self.params.name, arguments).await;
        if delivered.form == Form::Dropped {
            return hang_up();
        }
        let message = match call_result(delivered).map(ServerResult::CallToolResult) {
            Ok(mut result) => {
                let version = parts.headers.get("mcp-protocol-version");
                if version.is_none_or(|version| *version < ProtocolVersion::V_2026_07_28.as_str()) {
                    result.strip_result_type_for_legacy_peer();
                }
                ServerJsonRpcMessage::response(result, self.id)
            }
            Err(error) => ServerJsonRpcMessage::error(error, Some(self.id)),
        };
        json_response(200, serde_json::to_string(&message).expect("a message is plain data"))
    }
}

/// A run is known by its URL, never by an MCP session: some clients open a new one for each call.
fn config() -> StreamableHttpServerConfig {
    StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_REQUEST_BYTES)
}

/// Answers one request with the tools of a simulated host. The request was routed by its host, so that is not checked.
pub(crate) async fn answer_for_any_host<T: ToolBackend + Clone>(toolbox: T, request: Request) -> Response {
    let server = McpServer(toolbox);
    let sessions = Arc::new(NeverSessionManager::default());
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), sessions, config().disable_allowed_hosts());
    service.handle(request).await.map(Body::new)
}

pub(crate) struct HttpService {
    library: StreamableHttpService<McpServer<RunHandle>, NeverSessionManager>,
    /// The envelopes of the latest calls that it has accepted.
    accepted: Mutex<VecDeque<Vec<u8>>>,
}

impl HttpService {
    pub(crate) fn new(line: &RunHandle) -> Self {
        let server = McpServer(line.clone());
        let library = StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config());
        Self { library, accepted: Mutex::default() }
    }

    pub(crate) async fn answer(&self, line: RunHandle, request: Request) -> Response {
        let length = request.body().size_hint().exact();
        if request.method() != Method::POST || length.is_none_or(|length| length > MAX_REQUEST_BYTES as u64) {
            return self.by_library(line, request, None).await;
        }
        let (parts, body) = request.into_parts();
        // The library says what is wrong with a body that was cut off.
        let bytes = to_bytes(body, MAX_REQUEST_BYTES).await.unwrap_or_default();
        let call = serde_json::from_slice::<Call<'_>>(&bytes).ok();
        let envelope = call.as_ref().map(|call| call.envelope(&parts));
        match call.filter(|_| envelope.as_ref().is_some_and(|envelope| self.accepted().contains(envelope))) {
            Some(call) => call.answer(&line, &parts).await,
            None => self.by_library(line, Request::from_parts(parts, bytes.clone().into()), envelope).await,
        }
    }

    async fn by_library(&self, line: RunHandle, mut request: Request, envelope: Option<Vec<u8>>) -> Response {
        let progress = Arc::new(Progress { line, called: false.into(), dropped: false.into() });
        request.extensions_mut().insert(Arc::clone(&progress));
        let response = self.library.handle(request).await;
        if let Some(envelope) = envelope.filter(|_| progress.called.load(Ordering::SeqCst)) {
            let mut accepted = self.accepted();
            accepted.truncate(MAX_ENVELOPES - 1);
            accepted.push_front(envelope);
        }
        if progress.dropped.load(Ordering::SeqCst) { hang_up() } else { response.map(Body::new) }
    }

    fn accepted(&self) -> MutexGuard<'_, VecDeque<Vec<u8>>> {
        self.accepted.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use dryworld_sim::Turn;
    use dryworld_world::ErrorCode;
    use serde_json::json;

    use super::*;
    use crate::TaskInfo;
    use crate::run_handle::{AgentRequest, CurrentRun};

    struct NoTools;

    impl TaskInfo for NoTools {
        fn first_turn(&self) -> Turn {
            unreachable!("no agent is started")
        }

        fn tools(&self) -> Vec<Value> {
            Vec::new()
        }
    }

    /// Answers each call in the way that its `how` asks for.
    fn line() -> RunHandle {
        let (incoming, mut calls) = tokio::sync::mpsc::channel(1);
        tokio::spawn(async move {
            while let Some((_, AgentRequest::Call { arguments: Arguments::Json(sent), reply, .. })) =
                calls.recv().await
            {
                let failed = CallReply::plain(Err(ToolError::new(ErrorCode::Unavailable, "Down.")));
                drop(reply.send(match sent["how"].as_str() {
                    Some("error") => failed,
                    Some("protocol") => CallReply { form: Form::ProtocolError, ..failed },
                    Some("dropped") => CallReply { form: Form::Dropped, ..failed },
                    Some("text") => CallReply::plain(Ok("{\"cut\":".into())),
                    Some("blocks") => {
                        CallReply::plain(Ok(json!({"content": [{"type": "text", "text": "a"}]})))
                    }
                    _ => CallReply::plain(Ok(sent)),
                }));
            }
        });
        let current = CurrentRun::new(Arc::new(NoTools));
        RunHandle { current: Arc::new(Mutex::new(current)), requests: incoming, instance: None }
    }

    async fn post(
        service: &HttpService,
        line: &RunHandle,
        (version, host): (&str, &str),
        how: &str,
    ) -> String {
        let mut params = json!({"name": "tool", "arguments": {"how": how, "n": 0.1}});
        let mut request = Request::post("/mcp")
            .header("host", host)
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream");
        if !version.is_empty() {
            request = request.header("mcp-protocol-version", version);
        }
        if version >= "2026" {
            request = request.header("mcp-method", "tools/call").header("mcp-name", "tool");
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": version,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
            });
        }
        let body = json!({"jsonrpc": "2.0", "id": how, "method": "tools/call", "params": params});
        let request = request.body(body.to_string().into()).unwrap();
        let (parts, body) = service.answer(line.clone(), request).await.into_parts();
        let body = to_bytes(body, usize::MAX).await.unwrap();
        format!("{} {:?} {} {body:?}", parts.status, parts.headers, parts.extensions.len())
    }

    #[tokio::test]
    async fn a_familiar_call_is_answered_as_the_library_would() {
        let line = line();
        for version in ["", "2025-06-18", "2025-11-25", "2026-07-28"] {
            let (familiar, local) = (HttpService::new(&line), (version, "127.0.0.1"));
            for how in ["echo", "echo", "error", "protocol", "dropped", "text", "blocks"] {
                let expected = post(&HttpService::new(&line), &line, local, how).await;
                assert_eq!(post(&familiar, &line, local, how).await, expected);
            }
            for refused in [(version, "elsewhere.example"), ("2099-01-01", "127.0.0.1")].repeat(2) {
                assert!(post(&familiar, &line, refused, "echo").await.starts_with('4'));
            }
            assert_eq!(familiar.accepted().len(), 1, "only the first call went to the library");
        }
    }
}
