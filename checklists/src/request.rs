//! What an agent's request to its model holds, in any of the model APIs.

use serde_json::Value;

const SYSTEM_ROLES: &[&str] = &["system", "developer"];

/// A tool that a request offers the model.
pub(crate) struct OfferedTool<'a> {
    /// One that the provider runs has no name, and goes by its type.
    pub(crate) name: &'a str,
    pub(crate) schema: &'a Value,
    /// All that the request says of it.
    pub(crate) definition: &'a Value,
}

/// The text of a model request, split by role.
#[derive(Debug, Clone, Default)]
pub(crate) struct PromptText {
    pub(crate) system: String,
    pub(crate) user: String,
    /// Those, the model's own, and the tools' results.
    pub(crate) all: String,
}

impl PromptText {
    /// Of a request's body, in any of the APIs.
    pub(crate) fn from_request(body: &Value) -> Self {
        let words_of = |roles| contents_by_role(body, roles).map(all_text).collect::<String>();
        let outer = all_text(&body["system"]) + &all_text(&body["instructions"]);
        Self {
            system: outer.clone() + &words_of(SYSTEM_ROLES),
            user: body["input"].as_str().unwrap_or_default().to_owned() + &words_of(&["user"]),
            all: outer + &all_text(&body["messages"]) + &all_text(&body["input"]),
        }
    }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Every text in `value`, a line each, but for the names of its parts' types.
fn all_text(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(all_text).collect(),
        Value::Object(members) => {
            members.iter().filter(|(name, _)| *name != "type").map(|(_, part)| all_text(part)).collect()
        }
        _ => String::new(),
    }
}

/// The content of each message that has one of `roles`.
fn contents_by_role<'a>(body: &'a Value, roles: &'static [&str]) -> impl Iterator<Item = &'a Value> {
    let messages = items(&body["messages"]).chain(items(&body["input"]));
    messages
        .filter(|message| roles.iter().any(|role| message["role"] == *role))
        .map(|message| &message["content"])
}

/// Each system prompt as it was written.
pub(crate) fn system_prompts(body: &Value) -> impl Iterator<Item = String> {
    let text = |content: &Value| match content {
        Value::Array(parts) => {
            parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n")
        }
        _ => content.as_str().unwrap_or_default().to_owned(),
    };
    [&body["system"], &body["instructions"]]
        .into_iter()
        .chain(contents_by_role(body, SYSTEM_ROLES))
        .map(text)
        .filter(|prompt| !prompt.trim().is_empty())
}

pub(crate) fn tools_offered(body: &Value) -> Vec<OfferedTool<'_>> {
    let offered = items(&body["tools"]).map(|definition| {
        let tool = definition.get("function").unwrap_or(definition);
        OfferedTool {
            name: tool["name"].as_str().or(definition["type"].as_str()).unwrap_or_default(),
            schema: tool.get("parameters").unwrap_or(&tool["input_schema"]),
            definition,
        }
    });
    offered.collect()
}

/// Whether the name that is `offered` is that of `tool`. Frameworks may put their server's name in front.
pub(crate) fn refers_to_tool(offered: &str, tool: &str) -> bool {
    offered.strip_suffix(tool).is_some_and(|front| front.is_empty() || front.ends_with(['_', '-', '.']))
}
