//! A JSON-RPC message that is passed on as its sender wrote it.

use std::collections::BTreeMap;
use std::fmt;

use reqwest::header::HeaderMap;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

/// The key in a request's `_meta` that names its revision of MCP, in the revisions that have no handshake.
pub const STATELESS_VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

/// One JSON-RPC message. It keeps the text of its members, because a [`Value`] would sort the keys in them.
#[derive(Clone)]
pub struct McpMessage {
    members: BTreeMap<String, Box<RawValue>>,
    json: Value,
    /// The HTTP headers that repeat parts of the message, such as `Mcp-Name`.
    pub headers: HeaderMap,
}

impl McpMessage {
    /// `None` unless `text` is a JSON object.
    pub fn parse(text: &[u8]) -> Option<Self> {
        Some(Self {
            members: serde_json::from_slice(text).ok()?,
            json: serde_json::from_slice(text).ok()?,
            headers: HeaderMap::new(),
        })
    }

    /// A notification with no parameters. With an `id` it becomes a request.
    pub fn notification(method: &str) -> Self {
        Self::empty().with("method", json!(method))
    }

    /// A request whose id is 0.
    pub fn request(method: &str, params: Value) -> Self {
        Self::notification(method).with("id", json!(0)).with("params", params)
    }

    /// A successful response to the request with this `id`.
    pub fn result(id: &Value, result: Value) -> Self {
        Self::empty().with("id", id.clone()).with("result", result)
    }

    /// An error response to the request with this `id`.
    pub fn error(id: &Value, code: i32, message: &str) -> Self {
        Self::empty().with("id", id.clone()).with("error", json!({"code": code, "message": message}))
    }

    fn empty() -> Self {
        Self { members: BTreeMap::new(), json: json!({}), headers: HeaderMap::new() }
            .with("jsonrpc", json!("2.0"))
    }

    /// This message with one member replaced.
    pub fn with(mut self, member: &str, value: Value) -> Self {
        self.members.insert(member.to_owned(), to_raw_value(&value).expect("a value is JSON"));
        self.json[member] = value;
        self
    }

    /// The message, parsed.
    pub fn json(&self) -> &Value {
        &self.json
    }

    /// Its id, which is null for a notification.
    pub fn id(&self) -> &Value {
        &self.json["id"]
    }

    /// Its parameters, or null.
    pub fn params(&self) -> &Value {
        &self.json["params"]
    }

    /// Its method. `None` for a response.
    pub fn method(&self) -> Option<&str> {
        self.json["method"].as_str()
    }

    /// Whether it expects a response.
    pub fn is_request(&self) -> bool {
        self.method().is_some() && !self.id().is_null()
    }

    /// The revision of MCP that the request names, if it is of one that has no handshake.
    pub fn stateless_version(&self) -> Option<&str> {
        self.params()["_meta"][STATELESS_VERSION_KEY].as_str()
    }
}

/// The message on one line. In JSON, a line break can only be white space.
impl fmt::Display for McpMessage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = serde_json::to_string(&self.members).map_err(|_| fmt::Error)?;
        f.write_str(&text.replace(['\r', '\n'], " "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_id_leaves_the_order_of_keys_alone() {
        let message = McpMessage::parse(b"{\"id\":1,\"result\":{\"z\":1.0,\n\"a\":\"\\n\"}}").unwrap();
        assert_eq!(message.with("id", json!("b")).to_string(), r#"{"id":"b","result":{"z":1.0, "a":"\n"}}"#);
        assert!(McpMessage::parse(b"[{\"method\":\"tools/call\"}]").is_none());
    }
}
