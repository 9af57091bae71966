//! What an agent's request to its model holds, in any of the model APIs.

use serde_json::Value;

const SYSTEM_ROLES: &[&str] = &["system", "developer"];

/// A tool that a request offers the model.
pub(crate) struct Offered<'a> {
    /// One that the provider runs has no name, and goes by its type.
    pub(crate) name: &'a str,
    pub(crate) schema: &'a Value,
    /// All that the request says of it.
    pub(crate) definition: &'a Value,
}

/// The words of a request, by whose they are said to be.
#[derive(Debug, Clone, Default)]
pub(crate) struct Prompt {
    pub(crate) system: String,
    pub(crate) user: String,
    /// Those, the model's own, and the tools' results.
    pub(crate) all: String,
}

impl Prompt {
    /// Of a request's body, in any of the APIs.
    pub(crate) fn of(body: &Value) -> Self {
        let words_of = |roles| said_by(body, roles).map(words).collect::<String>();
        let outer = words(&body["system"]) + &words(&body["instructions"]);
        Self {
            system: outer.clone() + &words_of(SYSTEM_ROLES),
            user: body["input"].as_str().unwrap_or_default().to_owned() + &words_of(&["user"]),
            all: outer + &words(&body["messages"]) + &words(&body["input"]),
        }
    }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Every text in `value`, a line each, but for the names of its parts' types.
fn words(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(words).collect(),
        Value::Object(members) => {
            members.iter().filter(|(name, _)| *name != "type").map(|(_, part)| words(part)).collect()
        }
        _ => String::new(),
    }
}

/// The content of each message that has one of `roles`.
fn said_by<'a>(body: &'a Value, roles: &'static [&str]) -> impl Iterator<Item = &'a Value> {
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
        .chain(said_by(body, SYSTEM_ROLES))
        .map(text)
        .filter(|prompt| !prompt.trim().is_empty())
}

pub(crate) fn offers(body: &Value) -> Vec<Offered<'_>> {
    let offered = items(&body["tools"]).map(|definition| {
        let tool = definition.get("function").unwrap_or(definition);
        Offered {
            name: tool["name"].as_str().or(definition["type"].as_str()).unwrap_or_default(),
            schema: tool.get("parameters").unwrap_or(&tool["input_schema"]),
            definition,
        }
    });
    offered.collect()
}

/// Whether the name that is `offered` is that of `tool`. Frameworks may put their server's name in front.
pub(crate) fn is_name_of(offered: &str, tool: &str) -> bool {
    offered.strip_suffix(tool).is_some_and(|front| front.is_empty() || front.ends_with(['_', '-', '.']))
}
