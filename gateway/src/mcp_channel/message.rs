//! A JSON-RPC message that is passed on as its sender wrote it.

use std::fmt;

use indexmap::IndexMap;
use reqwest::header::HeaderMap;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

/// The key in a request's `_meta` that names its revision of MCP, in the revisions that have no handshake.
pub const STATELESS_VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

/// A JSON object whose members keep their order and their text.
type Members = IndexMap<String, Box<RawValue>>;

/// One JSON-RPC message. It keeps the text of its members, because a [`Value`] would sort keys and round numbers.
#[derive(Clone)]
pub struct McpMessage {
    members: Members,
    json: Value,
    /// The HTTP headers that repeat parts of the message, such as `Mcp-Param-Region`.
    pub headers: HeaderMap,
    /// The id of the request in whose HTTP response it came.
    pub(crate) caused_by: Option<Value>,
    /// The status of the HTTP response that it was the body of.
    pub(crate) http_status: Option<u16>,
}

impl McpMessage {
    /// `None` unless `text` is a JSON object.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let json = serde_json::from_slice(text).ok().filter(Value::is_object)?;
        Some(Self::of(serde_json::from_slice(text).ok()?, json))
    }

    /// A notification with no parameters. With an `id` it becomes a request.
    pub fn notification(method: &str) -> Self {
        Self::empty().with("method", json!(method))
    }

    /// A request of our own, which a connection gives an id to.
    pub fn request(method: &str, params: Value) -> Self {
        Self::notification(method).with("id", json!("")).with("params", params)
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
        Self::of(Members::new(), json!({})).with("jsonrpc", json!("2.0"))
    }

    fn of(members: Members, json: Value) -> Self {
        Self { members, json, headers: HeaderMap::new(), caused_by: None, http_status: None }
    }

    /// This message with one member replaced.
    pub fn with(self, member: &str, value: Value) -> Self {
        self.with_at(&[member], &value)
    }

    /// This message with `value` at a `path` of keys. All else keeps its text and its order.
    pub(crate) fn with_at(self, path: &[&str], value: &Value) -> Self {
        self.with_text_at(path, Some(to_raw_value(value).expect("a value is JSON")))
    }

    /// This message without whatever is at `path`.
    pub(crate) fn without(self, path: &[&str]) -> Self {
        if self.value_at(path).is_some() { self.with_text_at(path, None) } else { self }
    }

    /// The same as [`Self::with_at`] for JSON text. `None` removes what is there.
    pub(crate) fn with_text_at(mut self, path: &[&str], text: Option<Box<RawValue>>) -> Self {
        replace(&mut self.members, path, text);
        let member = self.members.get(path[0]).and_then(|text| serde_json::from_str(text.get()).ok());
        let members = self.json.as_object_mut().expect("a message is an object");
        match member {
            Some(member) => members.insert(path[0].to_owned(), member),
            None => members.remove(path[0]),
        };
        self
    }

    /// This response under the id of `request`, as that was written.
    pub(crate) fn answering(self, request: &Self) -> Self {
        self.with_text_at(&["id"], request.text_at(&["id"]))
    }

    /// The text of what is at `path`.
    pub(crate) fn text_at(&self, path: &[&str]) -> Option<Box<RawValue>> {
        let mut text = self.members.get(path[0])?.clone();
        for key in &path[1..] {
            text = serde_json::from_str::<Members>(text.get()).ok()?.swap_remove(*key)?;
        }
        Some(text)
    }

    fn value_at(&self, path: &[&str]) -> Option<&Value> {
        path.iter().try_fold(&self.json, |value, key| value.get(key))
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

    /// Whether it is a response, and not an error.
    pub fn is_success(&self) -> bool {
        self.json.get("result").is_some()
    }

    /// The revision of MCP that the request names, if it is of one that has no handshake.
    pub fn stateless_version(&self) -> Option<&str> {
        self.params()["_meta"][STATELESS_VERSION_KEY].as_str()
    }
}

/// Puts `text` at `path`, and makes any object on the way that is missing.
fn replace(members: &mut Members, path: &[&str], mut text: Option<Box<RawValue>>) {
    let (key, rest) = path.split_first().expect("a path has a key");
    if !rest.is_empty() {
        let inner = members.get(*key).and_then(|inner| serde_json::from_str(inner.get()).ok());
        let mut inner: Members = inner.unwrap_or_default();
        replace(&mut inner, rest, text);
        text = Some(to_raw_value(&inner).expect("members are JSON"));
    }
    match text {
        Some(text) => members.insert((*key).to_owned(), text),
        None => members.shift_remove(*key),
    };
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

    #[test]
    fn an_edit_deep_inside_keeps_the_digits_beside_it() {
        let message =
            McpMessage::parse(br#"{"params":{"z":1.10000000000000000001,"_meta":{"b":1,"a":2}}}"#).unwrap();
        let edited = message.without(&["params", "_meta", "b"]).with_at(&["params", "new", "c"], &json!(3));
        assert_eq!(
            edited.to_string(),
            r#"{"params":{"z":1.10000000000000000001,"_meta":{"a":2},"new":{"c":3}}}"#
        );
        assert_eq!(edited.params()["new"]["c"], 3);
    }
}
