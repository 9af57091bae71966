//! The loopback URLs at which dryworld's servers can be told to listen.

use std::net::{Ipv4Addr, SocketAddr};
use std::str::FromStr;

const MIN_TOKEN_BYTES: usize = 16;

/// A URL of the form `http://127.0.0.1:PORT/TOKEN`, which may end with `/mcp`.
#[derive(Clone)]
pub struct LocalUrl {
    /// The port on loopback.
    pub port: u16,
    /// The secret that starts every path, and so keeps the machine's other programs out.
    pub token: String,
}

impl LocalUrl {
    pub(crate) fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port).into()
    }
}

/// The text is not a [`LocalUrl`], or its token is too short to be a secret.
#[derive(Debug, thiserror::Error)]
#[error(
    "write it like http://127.0.0.1:PORT/TOKEN, with a secret TOKEN of at least {MIN_TOKEN_BYTES} letters, digits and `-`"
)]
pub struct InvalidLocalUrl;

impl FromStr for LocalUrl {
    type Err = InvalidLocalUrl;

    fn from_str(text: &str) -> Result<Self, InvalidLocalUrl> {
        let rest = text.strip_prefix("http://127.0.0.1:").ok_or(InvalidLocalUrl)?;
        let (port, path) = rest.split_once('/').ok_or(InvalidLocalUrl)?;
        let port = port.parse().map_err(|_| InvalidLocalUrl)?;
        let token = path.trim_end_matches('/').trim_end_matches("/mcp");
        if token.len() < MIN_TOKEN_BYTES || !token.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(InvalidLocalUrl);
        }
        Ok(Self { port, token: token.to_owned() })
    }
}
