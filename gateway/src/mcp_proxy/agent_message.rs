//! Reads a message of the agent's, and refuses any that the server could read differently from the guard.

use dryworld_audit::has_unique_keys;
use dryworld_guard::{Call, Caller, McpRead, differs_only_in_case};
use rmcp::model::ErrorCode;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::McpMessage;
use crate::mcp_channel::{MAX_MESSAGE_BYTES, outer_id};

const MEMBERS: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];
/// The keys in `params` that the guard goes by.
const JUDGED_KEYS: [&str; 7] =
    ["name", "arguments", "uri", "ref", "type", "notifications", "resourceSubscriptions"];

/// An error response for a message that is not passed on.
pub(super) type Refusal = Box<McpMessage>;

fn refusal(id: &Value, code: ErrorCode, why: &str) -> Refusal {
    Box::new(McpMessage::error(id, code.0, why))
}

/// The refusal of a message that is above the limit.
pub(super) fn too_large(id: &Value) -> Refusal {
    let why = format!(
        "The message is larger than the guard's limit of {} MiB, so it was not sent.",
        MAX_MESSAGE_BYTES >> 20
    );
    refusal(id, ErrorCode::INVALID_REQUEST, &why)
}

pub(super) fn parse(text: &[u8]) -> Result<McpMessage, Refusal> {
    let Some(message) = McpMessage::parse(text) else {
        let why = "The guard takes one JSON-RPC message at a time, as an object of valid JSON in UTF-8.";
        return Err(refusal(&outer_id(text).unwrap_or_default(), ErrorCode::PARSE_ERROR, why));
    };
    let json = message.json();
    let is_response = json.get("method").is_none() && json.get("id").is_some();
    let params = message.params();
    let has_look_alike = [params, &params["ref"], &params["notifications"]]
        .into_iter()
        .flat_map(keys_of)
        .any(|key| JUDGED_KEYS.iter().any(|judged| differs_only_in_case(key, judged)));
    let problem = if !has_unique_keys(text) {
        "An object in this message has a key twice, and readers disagree on which counts."
    } else if has_look_alike {
        "A key in `params` differs only in letter case from one of MCP's own."
    } else if keys_of(json).any(|key| !MEMBERS.contains(&key.as_str()))
        || !(is_response || message.method().is_some())
    {
        "This is not a JSON-RPC request, notification or response."
    } else {
        return Ok(message);
    };
    Err(refusal(message.id(), ErrorCode::INVALID_REQUEST, problem))
}

fn keys_of(value: &Value) -> impl Iterator<Item = &String> {
    value.as_object().into_iter().flat_map(|members| members.keys())
}

/// The call that `request` makes, in the plan's terms. `None` if its method is not one that the guard decides on.
pub(super) fn call_in(request: &McpMessage, caller: &Caller) -> Result<Option<Call>, Refusal> {
    let (method, params) = (request.method().unwrap_or_default(), request.params());
    let invalid = |why: &str| refusal(request.id(), ErrorCode::INVALID_PARAMS, why);
    let text_of = |value: &Value| {
        value.as_str().map(str::to_owned).ok_or_else(|| invalid("The request does not say what it is for."))
    };
    let read = match method {
        "tools/call" if params.get("task").is_some() => {
            return Err(invalid("The guard does not pass on tasks. Make the call without `task`."));
        }
        "tools/call" => None,
        "resources/read" | "resources/subscribe" => Some(McpRead::Resource(text_of(&params["uri"])?)),
        "prompts/get" => Some(McpRead::Prompt(text_of(&params["name"])?)),
        "completion/complete" if params["ref"]["type"] == "ref/prompt" => {
            Some(McpRead::Prompt(text_of(&params["ref"]["name"])?))
        }
        "completion/complete" => Some(McpRead::Resource(text_of(&params["ref"]["uri"])?)),
        _ => return Ok(None),
    };
    let name = if read.is_some() { method.to_owned() } else { text_of(&params["name"])? };
    let key = if method == "completion/complete" { "argument" } else { "arguments" };
    let call = match &params[key] {
        Value::Null => Call::new(caller.clone(), name, json!({})),
        Value::Object(_) => {
            let text: Option<Box<RawValue>> = request.text_at(&["params", key]);
            let call = text.and_then(|text| Call::from_text(caller.clone(), &name, &text).ok());
            call.filter(|call| call.args.is_object())
                .ok_or_else(|| invalid("The arguments cannot be read."))?
        }
        _ => return Err(invalid("The arguments must be an object.")),
    };
    Ok(Some(match read {
        Some(read) => call.reading(read),
        None => call,
    }))
}
