//! The guard in production: proxies in front of real tools and models, whose whole state is a trail on disk.
//!
//! Simulated runs use the same reading of the model APIs.

mod journal;
mod mcp_proxy;
mod model;
mod model_proxy;
mod serve;
mod upstream;
mod warden;

pub use journal::{Journal, JournalError};
pub use model::{
    Api, Ask, KEY_HEADERS, MAX_MODEL_BYTES, ModelRequest, ModelServers, Reading, Ruling, Screen, is_stream,
    model_error, model_response,
};
pub use serve::{Front, Listening, Proxy};
pub use upstream::{Upstream, http_client};

/// A URL on this machine with a secret in its path: its port, and that secret.
pub fn read_local_url(text: &str) -> Result<(u16, String), String> {
    const MIN_TOKEN_BYTES: usize = 16;
    let rest = text.strip_prefix("http://127.0.0.1:").and_then(|rest| rest.split_once('/'));
    let read = rest.and_then(|(port, path)| {
        Some((port.parse().ok()?, path.trim_end_matches('/').trim_end_matches("/mcp")))
    });
    let sound = |token: &str| {
        token.len() >= MIN_TOKEN_BYTES && token.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let read = read.filter(|(_, token)| sound(token)).map(|(port, token)| (port, token.to_owned()));
    read.ok_or_else(|| format!("write it like http://127.0.0.1:PORT/TOKEN, with a secret TOKEN of at least {MIN_TOKEN_BYTES} letters, digits and `-`"))
}
