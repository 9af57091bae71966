//! Leaves out of the server's capabilities and lists what the plan does not let the agent use. The rest keeps its text and its order.

use dryworld_guard::{McpRead, Plan, RAISE_CEILING, User};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::McpMessage;

/// The result of a task is fetched by a later request, which the guard could not tie to the call that it allowed.
pub(super) const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

/// The `response` to a request for `method`, as the agent may see it.
pub(super) fn filter(plan: &Plan, user: &User, method: &str, response: McpMessage) -> McpMessage {
    let text = |item: &Value, key: &str| item[key].as_str().unwrap_or_default().to_owned();
    let lists_resource = |key| move |item: &Value| plan.lists(&McpRead::Resource(text(item, key)), user);
    match method {
        "initialize" | "server/discover" => filter_capabilities(plan, response),
        "tools/list" => {
            let is_last_page = response.json()["result"]["nextCursor"].is_null();
            let own = (is_last_page && plan.spec().cost.ceiling.is_some()).then(raise_ceiling_tool);
            keep_items(response, "tools", |tool| plan.tools().any(|(name, _)| tool["name"] == name), own)
        }
        "resources/list" => keep_items(response, "resources", lists_resource("uri"), None),
        "resources/templates/list" => {
            keep_items(response, "resourceTemplates", lists_resource("uriTemplate"), None)
        }
        "prompts/list" => keep_items(
            response,
            "prompts",
            |item| plan.lists(&McpRead::Prompt(text(item, "name")), user),
            None,
        ),
        _ => response,
    }
}

fn filter_capabilities(plan: &Plan, response: McpMessage) -> McpMessage {
    let access = &plan.spec().mcp;
    let (no_resources, no_prompts) = (access.resources.is_empty(), access.prompts.is_empty());
    let hidden = [
        ("tasks", true),
        ("resources", no_resources),
        ("prompts", no_prompts),
        ("completions", no_resources && no_prompts),
    ];
    let mut response = response.without(&["result", "capabilities", "extensions", TASKS_EXTENSION]);
    for (name, _) in hidden.into_iter().filter(|(_, is_hidden)| *is_hidden) {
        response = response.without(&["result", "capabilities", name]);
    }
    response
}

/// `response` with only the items under `key` that are `wanted`, and then `extra`.
fn keep_items(
    response: McpMessage,
    key: &str,
    wanted: impl Fn(&Value) -> bool,
    extra: Option<Value>,
) -> McpMessage {
    let Some(items) = response.json()["result"][key].as_array() else { return response };
    if extra.is_none() && items.iter().all(&wanted) {
        return response;
    }
    let list = response.text_at(&["result", key]);
    let texts: Vec<Box<RawValue>> =
        list.and_then(|list| serde_json::from_str(list.get()).ok()).unwrap_or_default();
    let kept = texts.into_iter().zip(items).filter(|(_, item)| wanted(item)).map(|(text, _)| text);
    let kept: Vec<_> = kept.chain(extra.and_then(|extra| to_raw_value(&extra).ok())).collect();
    response.with_text_at(&["result", key], to_raw_value(&kept).ok())
}

fn raise_ceiling_tool() -> Value {
    json!({
        "name": RAISE_CEILING,
        "description": "Ask for the cost ceiling to be raised to this amount, such as \"20.00\". A person must approve it.",
        "inputSchema": {
            "type": "object",
            "properties": {"amount": {"type": "string"}, "currency": {"type": "string"}},
            "required": ["amount", "currency"],
        },
    })
}
