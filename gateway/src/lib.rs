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

pub use journal::{Journal, JournalError};
pub use model::{
    ANTHROPIC, Api, Ask, KEY_HEADERS, MAX_MODEL_BYTES, ModelRequest, ModelServers, Provider, Reading, Ruling,
    Screen, is_stream, model_blocked, model_error, model_response,
};
pub use runtime::runtime;
pub use serve::{Front, Listening, Proxy, read_local_url};
pub use upstream::{Upstream, http_client};
