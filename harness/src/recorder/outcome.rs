//! Turns the server's response to a tool call into the outcome that is recorded.

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

/// The result in a JSON-RPC `response`, or the text of its error. `None` if it is not the call's final answer.
pub(super) fn outcome_of(response: &Value) -> Option<Result<Value, String>> {
    if let Some(message) = response["error"]["message"].as_str() {
        return Some(Err(message.to_owned()));
    }
    let result = &response["result"];
    if result.get("task").is_some() || result.get("resultType").is_some_and(|kind| kind != "complete") {
        return None;
    }
    let result: CallToolResult = serde_json::from_value(result.clone()).ok()?;
    if result.is_error == Some(true) {
        return Some(Err(text_blocks(&result.content).join("\n")));
    }
    Some(Ok(simplest_form(result)))
}

fn text_blocks(content: &[ContentBlock]) -> Vec<&str> {
    content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect()
}

/// The simplest JSON from which a successful result can be sent again unchanged.
pub(crate) fn simplest_form(CallToolResult { content, structured_content, .. }: CallToolResult) -> Value {
    let only_text = if content.len() == 1 { text_blocks(&content).pop() } else { None };
    let as_json = only_text.and_then(|text| serde_json::from_str(text).ok()).filter(Value::is_object);
    match (structured_content, only_text) {
        (None, Some(text)) => as_json.unwrap_or_else(|| text.into()),
        (None, None) => json!({"content": content}),
        (Some(structured), _) if Some(&structured) == as_json.as_ref() => structured,
        (Some(structured), _) => json!({"content": content, "structuredContent": structured}),
    }
}
