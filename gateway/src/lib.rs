//! The guard in production: proxies in front of real tools and models, whose whole state is a trail on disk.
//!
//! Simulated runs use the same reading of the model APIs.

mod journal;
mod mcp_proxy;
mod model;
mod model_proxy;
mod runtime;
mod serve;
mod upstream;
mod warden;

pub use journal::{GuardTrail, TrailFileError};
pub use model::{
    ANTHROPIC, FilterDecision, KEY_HEADERS, MAX_MODEL_BYTES, ModelApi, ModelFilter, ModelRequest,
    ModelServers, ParsedResponse, Provider, RequestedTool, is_stream, model_blocked, model_error,
    model_response,
};
pub use runtime::runtime;
pub use serve::{AgentTransport, GuardProxy, Listening, parse_local_url};
pub use upstream::{McpUpstream, http_client};
