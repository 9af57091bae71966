//! Reads what an MCP backend sends: its tools, the results of calls, and the data in a result.

use dryworld_input::Json;
use dryworld_world::OwnToolSpec;
use dryworld_world::backend::BackendAnswer;
use serde::Deserialize;
use serde_json::{Value, json};

use super::connection::ConnectionError;

const MAX_QUOTED_CHARS: usize = 300;

/// The response to a JSON-RPC request.
#[derive(PartialEq)]
pub(super) enum McpReply {
    /// The text of its `result`.
    Result(String),
    /// The message of its `error`.
    Error(String),
}

/// The result of `tools/call`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult {
    #[serde(default)]
    content: Vec<Value>,
    structured_content: Option<Value>,
    is_error: Option<bool>,
    /// In the revisions with no sessions, a result that is not `complete` asks the client for more.
    result_type: Option<String>,
}

impl ToolResult {
    fn parse(text: &str) -> Result<Self, ConnectionError> {
        let bad = |problem: String| {
            ConnectionError::BadAnswer(format!("sent something that is not a tool's result ({problem})."))
        };
        let result: Self = serde_json::from_str(text).map_err(|error| bad(error.to_string()))?;
        match result.result_type.as_deref() {
            None | Some("complete") => Ok(result),
            Some(other) => Err(bad(format!("it is of the type {}", quoted(other)))),
        }
    }

    fn text(&self) -> String {
        self.content.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
    }
}

impl McpReply {
    pub(super) fn into_result(self) -> Result<Value, ConnectionError> {
        match self {
            Self::Result(text) => {
                serde_json::from_str(&text).map_err(|_| ConnectionError::NotMcp(quoted(&text)))
            }
            Self::Error(message) => Err(ConnectionError::Refused(quoted(&message))),
        }
    }

    /// The answer to one of the agent's calls, in the simplest JSON from which it can be sent again unchanged.
    pub(super) fn into_answer(self) -> Result<BackendAnswer, ConnectionError> {
        let refusal =
            |text: String| BackendAnswer { result: text.into(), refused: true, ..BackendAnswer::default() };
        let result = match self {
            Self::Result(text) => ToolResult::parse(&text)?,
            Self::Error(message) => return Ok(refusal(message)),
        };
        if result.is_error == Some(true) {
            return Ok(refusal(result.text()));
        }
        let only_text = result
            .content
            .first()
            .filter(|_| result.content.len() == 1)
            .and_then(|block| block["text"].as_str());
        let as_object = only_text.and_then(|text| serde_json::from_str(text).ok()).filter(Value::is_object);
        let result = match (result.structured_content, only_text) {
            (None, Some(text)) => as_object.unwrap_or_else(|| text.into()),
            (None, None) => json!({"content": result.content}),
            (Some(structured), _) if Some(&structured) == as_object.as_ref() || result.content.is_empty() => {
                structured
            }
            (Some(structured), _) => json!({"content": result.content, "structuredContent": structured}),
        };
        Ok(BackendAnswer { result, ..BackendAnswer::default() })
    }

    /// The JSON in a tool's result: its `structuredContent`, or else its text. `None` if it has neither.
    pub(super) fn data(&self) -> Result<Option<Value>, ConnectionError> {
        let mut result = match self {
            Self::Result(text) => ToolResult::parse(text)?,
            Self::Error(message) => return Err(ConnectionError::Refused(quoted(message))),
        };
        if result.is_error == Some(true) {
            return Err(ConnectionError::Refused(quoted(&result.text())));
        }
        // The Python SDK wraps what a function returns in `result`, unless it is declared as a record.
        Ok(match result.structured_content.take() {
            Some(Value::Object(mut fields)) if fields.len() == 1 && fields.contains_key("result") => {
                fields.remove("result").map(|inner| {
                    inner.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(inner)
                })
            }
            Some(structured) => Some(structured),
            None => serde_json::from_str(&result.text()).ok(),
        })
    }
}

/// One of an MCP backend's tools.
pub(super) struct ListedTool {
    pub(super) spec: OwnToolSpec,
    /// Whether the server says that it is not for the agent, as our packages say of `state`, `reset` and `judge`.
    pub(super) is_hidden: bool,
}

/// One entry of `tools/list`. An argument whose name starts with `idempotency` is taken for a key.
pub(super) fn listed_tool(listed: &Value) -> ListedTool {
    let text = |field: &str| listed[field].as_str().unwrap_or_default().to_owned();
    let schema = listed.get("inputSchema").filter(|schema| schema.is_object());
    let mut arguments =
        listed["inputSchema"]["properties"].as_object().into_iter().flatten().map(|(name, _)| name);
    let spec = OwnToolSpec {
        name: text("name"),
        description: text("description"),
        schema: schema.cloned().map(Json),
        read_only: listed["annotations"]["readOnlyHint"] == true,
        key: arguments.find(|name| name.to_lowercase().starts_with("idempotency")).cloned(),
        ..OwnToolSpec::default()
    };
    ListedTool { spec, is_hidden: listed["_meta"]["dryworld/hidden"] == true }
}

/// The start of `text`, for a message.
pub(super) fn quoted(text: &str) -> String {
    text.trim().chars().take(MAX_QUOTED_CHARS).collect()
}
