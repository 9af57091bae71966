//! Whether a write has an idempotency key, which decides the faults that may strike it.

use axum::http::HeaderValue;

/// A request's idempotency key, or the reason why it has none.
pub(crate) enum Idempotency {
    Key(String),
    /// The request could have had a key, but has none.
    NoKey,
    /// The protocol has no way to send a key with this request.
    Unsupported,
}

impl Idempotency {
    /// The idempotency of a request whose API takes the key in a header. `key` is that header's value.
    pub(super) fn in_header(key: Option<&HeaderValue>) -> Self {
        match key {
            Some(key) => Self::Key(String::from_utf8_lossy(key.as_bytes()).into_owned()),
            None => Self::NoKey,
        }
    }
}
