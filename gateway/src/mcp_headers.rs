//! The HTTP headers that a user gives for an MCP server.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

/// The headers that the transport sets, apart from those that start with `mcp-`.
const TRANSPORT_HEADERS: [&str; 5] =
    ["accept", "content-length", "content-type", "last-event-id", "transfer-encoding"];

/// Headers that go with every request to an MCP server.
#[derive(Clone, Default)]
pub struct McpHeaders(pub(crate) HeaderMap);

/// Why a header cannot be sent. No message quotes its value, which may be a secret.
#[derive(Debug, thiserror::Error)]
pub enum InvalidHeader {
    /// The name has a character that HTTP does not allow.
    #[error("a header's name has only letters, digits and `-`")]
    Name,
    /// The value of this header has a character that HTTP does not allow.
    #[error("the value of {0} has a line break or another control character")]
    Value(String),
    /// The transport sets this header.
    #[error("{0} is set by MCP itself")]
    Reserved(String),
    /// This header has been added before.
    #[error("{0} is given twice")]
    Repeated(String),
}

impl McpHeaders {
    /// Adds one header.
    pub fn add(&mut self, name: &str, value: &str) -> Result<(), InvalidHeader> {
        let parsed: HeaderName = name.parse().map_err(|_| InvalidHeader::Name)?;
        if parsed.as_str().starts_with("mcp-") || TRANSPORT_HEADERS.contains(&parsed.as_str()) {
            return Err(InvalidHeader::Reserved(name.to_owned()));
        }
        let mut value = HeaderValue::from_str(value).map_err(|_| InvalidHeader::Value(name.to_owned()))?;
        value.set_sensitive(true);
        match self.0.insert(parsed, value) {
            Some(_) => Err(InvalidHeader::Repeated(name.to_owned())),
            None => Ok(()),
        }
    }
}
