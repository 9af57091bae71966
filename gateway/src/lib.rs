//! The guard in production: proxies in front of real tools and models, whose whole state is a trail on disk.
//!
//! This crate also has what simulated runs share with those proxies: the model APIs, the reader of server-sent
//! events, the HTTP client and the async runtime.

mod http_client;
mod local_url;
mod log_text;
mod mcp_channel;
mod mcp_failure;
mod mcp_headers;
mod mcp_proxy;
mod mcp_upstream;
mod metrics;
mod model;
mod model_proxy;
mod monitor;
mod runtime;
mod serve;
mod shared_guard;
mod sse;
mod trail;

pub use http_client::{HttpClientError, http_client};
pub use local_url::{InvalidLocalUrl, LocalUrl};
pub use mcp_channel::{
    AgentStream, Exchange, Listeners, McpChannel, McpConnection, McpConnector, McpEvent, McpMessage,
    NoResponse, STATELESS_VERSION_KEY,
};
pub use mcp_headers::{InvalidHeader, McpHeaders};
pub use mcp_upstream::{McpConnectError, McpUpstream};
pub use model::{
    Alteration, ApiFamily, Argument, FilterDecision, ForgottenResponse, InvalidBaseUrl, MAX_MODEL_BYTES,
    MessageKind, ModelFilter, ModelMessage, ModelRequest, ModelRequestKind, ModelServers, OfferedTool,
    ParsedResponse, PromptText, Provider, RequestedTool, ResponseSource, SendError, StoredAnswer,
    StoredRequest, UnsupportedReason, UnsupportedRequest, answering_model, is_stream, key_headers,
    log_model_request, model_api_at, model_blocked, model_error, model_response, retry_delay, stable_id,
};
pub use runtime::runtime;
pub use serve::{AgentTransport, GuardProxy, McpProxyConfig, ModelProxyConfig, ProxyReady, ServeError};
pub use sse::{SseEvent, sse_payloads};
pub use trail::{GuardTrail, StopOutcome, TrailFileError, WholeTrail};
