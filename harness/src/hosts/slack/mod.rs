//! Slack's Web API and incoming webhooks. A request that posts or reads is one call to a chat tool.
//!
//! No token and no webhook's path reaches a call or a message, since both are secrets.

mod params;
mod post;
mod read;

use axum::extract::Request;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use dryworld_sim::Arguments;
use dryworld_world::tool_names::{CHAT_CHANNELS, CHAT_HISTORY, CHAT_POST};
use dryworld_world::{CHAT_AGENT, ErrorCode, LABEL};
use serde_json::{Value, json};

use super::body::RequestBody;
use super::response::{cut_short, text_response, transport_failure};
use crate::run_handle::RunHandle;
use crate::server::json_response;
use params::Params;

const WEBHOOK_HOST: &str = "hooks.slack.com";
const TEAM_ID: &str = "T0SYNTHETIC";
const BOT_ID: &str = "B0SYNTHETIC";
const BOT_USER_ID: &str = "U0SYNTHETIC";

/// The reason why a request to Slack failed.
enum SlackFailure {
    /// The request is not simulated. The text follows the endpoint's name in the message, as in " with
    /// `channel`".
    NotSimulated(String),
    /// Slack's code for a request that it does not accept, such as `no_text`.
    Invalid(&'static str),
    Blocked,
    RateLimited,
    Unavailable,
    /// The server failed, and the Web API says so with the status 200.
    Internal,
    /// The response's body breaks off after this text.
    CutShort(String),
    /// The call failed in transit, and the client gets this response.
    Transport(Box<Response>),
}

pub(super) async fn answer(run: RunHandle, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let path = head.uri.path();
    let is_webhook = head.uri.host() == Some(WEBHOOK_HOST);
    let method = path.strip_prefix("/api/");
    let outcome = match RequestBody::read(&head.headers, body).await {
        Err(error) => Err(SlackFailure::NotSimulated(format!(" with {error}"))),
        Ok(payload) if is_webhook => post::to_webhook(&run, &head, &payload).await,
        Ok(payload) => {
            call_method(&run, method.unwrap_or_default(), Params::read(head.uri.query(), payload.content()))
                .await
        }
    };
    if let Err(SlackFailure::NotSimulated(detail)) = &outcome {
        let endpoint = if is_webhook { "incoming webhook" } else { method.unwrap_or("website") };
        run.unsimulated(&format!("Slack's {endpoint}{detail}")).await;
    }
    match outcome {
        Ok(_) if is_webhook => text_response(200, "ok".to_owned()),
        Ok(mut result) => {
            result["ok"] = true.into();
            json_response(200, result.to_string())
        }
        Err(failure) => failure.into_response(is_webhook),
    }
}

async fn call_method(
    run: &RunHandle,
    method: &str,
    params: Result<Params, SlackFailure>,
) -> Result<Value, SlackFailure> {
    match method {
        "api.test" => Ok(json!({})),
        "auth.test" => Ok(json!({
            "url": "https://synthetic.slack.com/", "team": LABEL, "team_id": TEAM_ID, "user": CHAT_AGENT,
            "user_id": BOT_USER_ID, "bot_id": BOT_ID, "is_enterprise_install": false,
        })),
        "chat.postMessage" => post::message(run, record_if_invalid(run, CHAT_POST, params).await?).await,
        "conversations.history" => {
            read::history(run, record_if_invalid(run, CHAT_HISTORY, params).await?, None).await
        }
        "conversations.replies" => {
            read::replies(run, record_if_invalid(run, CHAT_HISTORY, params).await?).await
        }
        "conversations.list" => {
            read::channels(run, record_if_invalid(run, CHAT_CHANNELS, params).await?).await
        }
        _ => Err(SlackFailure::NotSimulated(String::new())),
    }
}

/// Returns `outcome`, once `tool` is known to be offered. If Slack would refuse the request, it is first
/// recorded as a bad call to `tool`, so that it has a row and counts against the budget.
async fn record_if_invalid<T>(
    run: &RunHandle,
    tool: &str,
    outcome: Result<T, SlackFailure>,
) -> Result<T, SlackFailure> {
    require_tool(run, tool)?;
    if let Err(SlackFailure::Invalid(code)) = &outcome {
        run.call(tool, Arguments::Unreadable(format!("Slack refuses this with `{code}`."))).await;
    }
    outcome
}

/// Calls a chat tool. None of them has idempotency keys.
async fn call(run: &RunHandle, tool: &str, mut arguments: Value) -> Result<Value, SlackFailure> {
    require_tool(run, tool)?;
    if let Value::Object(members) = &mut arguments {
        members.retain(|_, value| !value.is_null());
    }
    let delivered = run.call(tool, Arguments::Json(arguments)).await;
    match (delivered.reply, delivered.form) {
        (Ok(Value::String(broken)), _) => Err(SlackFailure::CutShort(broken)),
        (Ok(result), _) if result.get("error").is_some() => Err(SlackFailure::Internal),
        (Ok(result), _) => Ok(result),
        (Err(error), form) if let Some(response) = transport_failure(&error, form) => {
            Err(SlackFailure::Transport(Box::new(response)))
        }
        (Err(error), _) => Err(match error.code {
            ErrorCode::Unavailable => SlackFailure::Unavailable,
            ErrorCode::Internal => SlackFailure::Internal,
            ErrorCode::RateLimited => SlackFailure::RateLimited,
            ErrorCode::Blocked => SlackFailure::Blocked,
            ErrorCode::NotFound => SlackFailure::Invalid("channel_not_found"),
            _ => SlackFailure::Invalid("invalid_arguments"),
        }),
    }
}

fn require_tool(run: &RunHandle, tool: &str) -> Result<(), SlackFailure> {
    if run.current().task_info.offers(tool) {
        Ok(())
    } else {
        Err(SlackFailure::NotSimulated(format!(" in a scenario without the tool {tool}")))
    }
}

/// A chat tool's message as Slack shows it.
fn slack_message(message: &Value) -> Value {
    let mut shown = Value::Object(message["details"].as_object().cloned().unwrap_or_default());
    shown["type"] = "message".into();
    shown["ts"] = message["id"].clone();
    shown["text"] = message["text"].clone();
    shown["team"] = TEAM_ID.into();
    if message["from"] == CHAT_AGENT {
        shown["user"] = BOT_USER_ID.into();
        shown["bot_id"] = BOT_ID.into();
    } else {
        shown["user"] = message["from"].clone();
    }
    if let Some(thread) = message.get("thread") {
        shown["thread_ts"] = thread.clone();
    }
    shown
}

impl SlackFailure {
    /// The Web API gives most errors as `ok: false` with the status 200. A webhook gives a status and a bare code.
    fn into_response(self, is_webhook: bool) -> Response {
        let (status, code) = match self {
            Self::Transport(response) => return *response,
            Self::CutShort(_) if is_webhook => {
                return cut_short(text_response(200, String::new()), "o".to_owned());
            }
            Self::CutShort(start) => return cut_short(json_response(200, String::new()), start),
            Self::RateLimited if is_webhook => (429, "rate_limited"),
            Self::RateLimited => (429, "ratelimited"),
            Self::Unavailable => (503, "service_unavailable"),
            Self::Internal if is_webhook => (500, "rollup_error"),
            Self::Internal => (200, "service_unavailable"),
            Self::Blocked if is_webhook => (403, "action_prohibited"),
            Self::Blocked => (200, "restricted_action"),
            Self::Invalid(code) => (if is_webhook { 400 } else { 200 }, code),
            Self::NotSimulated(_) => (if is_webhook { 400 } else { 200 }, "not_simulated"),
        };
        let mut response = if is_webhook {
            text_response(status, code.to_owned())
        } else {
            json_response(status, json!({"ok": false, "error": code}).to_string())
        };
        if status == 429 {
            // The wait is zero, since clients would sleep in real time and the simulated clock has already
            // advanced. The header is still sent, because Slack's Node.js client fails without it.
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("0"));
        }
        response
    }
}
