//! Translates between MCP's two eras, for an agent and a server that could not talk to each other directly: the revisions
//! that begin with an `initialize` handshake, and the stateless ones, in which every request names its revision.

use rmcp::model::{ErrorCode, ProtocolVersion};
use serde_json::{Value, json};

use crate::{McpMessage, STATELESS_VERSION_KEY};

const CLIENT_INFO_KEY: &str = "io.modelcontextprotocol/clientInfo";
pub(super) const CLIENT_CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
const SERVER_INFO_KEY: &str = "io.modelcontextprotocol/serverInfo";
const HANDSHAKE_VERSIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
const LATEST_HANDSHAKE_VERSION: &str = HANDSHAKE_VERSIONS[3];

/// What a request and its response need on their way.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Translation {
    /// The agent and the server are of one era.
    None,
    /// The agent is stateless, and the server has had a handshake.
    ToHandshake,
    /// The agent has had a handshake, and the server is stateless.
    ToStateless,
}

fn own_name() -> Value {
    json!({"name": "dryworld-guard", "version": env!("CARGO_PKG_VERSION")})
}

/// The guard's own `initialize`, for an agent that sends none.
pub(super) fn own_hello() -> McpMessage {
    let params =
        json!({"protocolVersion": LATEST_HANDSHAKE_VERSION, "capabilities": {}, "clientInfo": own_name()});
    McpMessage::request("initialize", params)
}

/// The guard's own question whether a server is stateless.
pub(super) fn own_discovery() -> McpMessage {
    Translation::ToStateless.request(McpMessage::request("server/discover", json!({})))
}

/// Whether the response to `server/discover` shows a stateless server.
pub(super) fn offers_stateless(discovery: &McpMessage) -> bool {
    let versions = discovery.json()["result"]["supportedVersions"].as_array();
    versions.into_iter().flatten().filter_map(Value::as_str).any(|version| version > LATEST_HANDSHAKE_VERSION)
}

/// The response to the agent's `hello`, from the server's `greeting` to an earlier one. It never names a later revision
/// than the agent has asked for.
pub(super) fn repeat_greeting(hello: &McpMessage, greeting: McpMessage) -> McpMessage {
    let offered = greeting.json()["result"]["protocolVersion"].as_str().unwrap_or_default();
    match hello.params()["protocolVersion"].as_str() {
        Some(asked) if HANDSHAKE_VERSIONS.contains(&asked) && asked < offered => {
            greeting.with_at(&["result", "protocolVersion"], &json!(asked))
        }
        _ => greeting,
    }
}

/// The response to the agent's `hello`, from a stateless server's response to `server/discover`.
pub(super) fn greeting_from_discovery(hello: &McpMessage, discovery: &McpMessage) -> McpMessage {
    let found = &discovery.json()["result"];
    let mut result = json!({
        "protocolVersion": LATEST_HANDSHAKE_VERSION,
        "capabilities": found["capabilities"],
        "serverInfo": found["_meta"].get(SERVER_INFO_KEY).cloned().unwrap_or_else(own_name),
    });
    if let Some(instructions) = found.get("instructions") {
        result["instructions"] = instructions.clone();
    }
    repeat_greeting(hello, McpMessage::result(hello.id(), result))
}

/// A successful response of the guard's own, in the era of `request`.
pub(super) fn own_result(request: &McpMessage, mut result: Value) -> McpMessage {
    if request.stateless_version().is_some() {
        result["resultType"] = "complete".into();
    }
    McpMessage::result(request.id(), result)
}

impl Translation {
    /// `request` as the server must get it.
    pub(super) fn request(self, request: McpMessage) -> McpMessage {
        let meta = |key| ["params", "_meta", key];
        match self {
            Self::None => request,
            Self::ToHandshake => [STATELESS_VERSION_KEY, CLIENT_INFO_KEY, CLIENT_CAPABILITIES_KEY]
                .into_iter()
                .fold(request, |request, key| request.without(&meta(key))),
            Self::ToStateless => request
                .with_at(&meta(STATELESS_VERSION_KEY), &json!(ProtocolVersion::V_2026_07_28))
                .with_at(&meta(CLIENT_INFO_KEY), &own_name())
                .with_at(&meta(CLIENT_CAPABILITIES_KEY), &json!({})),
        }
    }

    /// The server's `response` to a request for `method`, as the agent must get it.
    pub(super) fn response(self, method: &str, response: McpMessage) -> McpMessage {
        let result = &response.json()["result"];
        match self {
            Self::ToHandshake if result.is_object() => {
                let response = response.with_at(&["result", "resultType"], &json!("complete"));
                if method.ends_with("/list") || method == "resources/read" {
                    response
                        .with_at(&["result", "ttlMs"], &json!(0))
                        .with_at(&["result", "cacheScope"], &json!("private"))
                } else {
                    response
                }
            }
            Self::ToStateless if result["resultType"] == "input_required" => McpMessage::error(
                response.id(),
                ErrorCode::INTERNAL_ERROR.0,
                "The tool asks for input in a revision of MCP that this client does not speak. The call may have taken effect.",
            ),
            _ => response,
        }
    }
}
