//! Whether a write has an idempotency key, which decides the faults that may strike it.

use axum::http::HeaderValue;

/// What a request says about idempotency.
pub(crate) enum Idempotency {
    Key(String),
    /// It could have had a key.
    NoKey,
    /// There is no way to send a key with it.
    Unsupported,
}

impl Idempotency {
    /// For a request that can have its key in a header.
    pub(super) fn in_header(key: Option<&HeaderValue>) -> Self {
        match key {
            Some(key) => Self::Key(String::from_utf8_lossy(key.as_bytes()).into_owned()),
            None => Self::NoKey,
        }
    }
}
