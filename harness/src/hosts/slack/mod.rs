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
use dryworld_world::{CHAT_AGENT, ErrorCode, LABEL};
use serde_json::{Value, json};

use super::body::RequestBody;
use super::response::{cut_short, text_response, transport_failure};
use crate::line::RunHandle;
use crate::server::json_response;
use params::Params;
use read::{CHANNELS, HISTORY};

const WEBHOOK_HOST: &str = "hooks.slack.com";
const TEAM_ID: &str = "T0SYNTHETIC";
const BOT_ID: &str = "B0SYNTHETIC";
const BOT_USER_ID: &str = "U0SYNTHETIC";

/// Why a request gets no result.
enum SlackFailure {
    /// What is not simulated, as words that follow the endpoint's name.
    NotSimulated(String),
    /// Slack's code for a request that it does not accept, such as `no_text`.
    Invalid(&'static str),
    Blocked,
    RateLimited,
    Unavailable,
    /// The server failed, and the Web API says so with the status 200.
    Internal,
    /// The start of a body that breaks off.
    CutShort(String),
    /// The call failed on the way, and this is what the client meets.
    Transport(Box<Response>),
}

pub(super) async fn answer(line: RunHandle, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let path = head.uri.path();
    let is_webhook = head.uri.host() == Some(WEBHOOK_HOST);
    let method = path.strip_prefix("/api/");
    let outcome = match RequestBody::read(&head.headers, body).await {
        Err(error) => Err(SlackFailure::NotSimulated(format!(" with {error}"))),
        Ok(payload) if is_webhook => post::to_webhook(&line, &head, &payload).await,
        Ok(payload) => {
            call_method(&line, method.unwrap_or_default(), Params::read(head.uri.query(), payload.content()))
                .await
        }
    };
    if let Err(SlackFailure::NotSimulated(detail)) = &outcome {
        let endpoint = if is_webhook { "incoming webhook" } else { method.unwrap_or("website") };
        line.unsimulated(&format!("Slack's {endpoint}{detail}")).await;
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
    line: &RunHandle,
    method: &str,
    params: Result<Params, SlackFailure>,
) -> Result<Value, SlackFailure> {
    match method {
        "api.test" => Ok(json!({})),
        "auth.test" => Ok(json!({
            "url": "https://synthetic.slack.com/", "team": LABEL, "team_id": TEAM_ID, "user": CHAT_AGENT,
            "user_id": BOT_USER_ID, "bot_id": BOT_ID, "is_enterprise_install": false,
        })),
        "chat.postMessage" => post::message(line, record_if_invalid(line, post::TOOL, params).await?).await,
        "conversations.history" => {
            read::history(line, record_if_invalid(line, HISTORY, params).await?, None).await
        }
        "conversations.replies" => read::replies(line, record_if_invalid(line, HISTORY, params).await?).await,
        "conversations.list" => read::channels(line, record_if_invalid(line, CHANNELS, params).await?).await,
        _ => Err(SlackFailure::NotSimulated(String::new())),
    }
}

/// Gives `outcome` back. If Slack refuses the request, the attempt first gets a row at `tool`, and counts against the budget.
async fn record_if_invalid<T>(
    line: &RunHandle,
    tool: &str,
    outcome: Result<T, SlackFailure>,
) -> Result<T, SlackFailure> {
    require_tool(line, tool)?;
    if let Err(SlackFailure::Invalid(code)) = &outcome {
        line.call(tool, Arguments::Unreadable(format!("Slack refuses this with `{code}`."))).await;
    }
    outcome
}

/// Calls a chat tool. None of them has idempotency keys.
async fn call(line: &RunHandle, tool: &str, mut arguments: Value) -> Result<Value, SlackFailure> {
    require_tool(line, tool)?;
    if let Value::Object(members) = &mut arguments {
        members.retain(|_, value| !value.is_null());
    }
    let delivered = line.call(tool, Arguments::Json(arguments)).await;
    match (delivered.reply, delivered.form) {
        (Ok(Value::String(broken)), _) => Err(SlackFailure::CutShort(broken)),
        (Ok(result), _) if result.get("error").is_some() => Err(SlackFailure::Internal),
        (Ok(result), _) => Ok(result),
        (Err(error), form) if let Some(response) = transport_failure(&error, form) => {
            Err(SlackFailure::Transport(Box::new(response)))
        }
        (Err(error), _) => Err(match error.code {
            ErrorCode::Unavailable => SlackFailure::Unavailable,
            ErrorCode::RateLimited => SlackFailure::RateLimited,
            ErrorCode::Blocked => SlackFailure::Blocked,
            ErrorCode::NotFound => SlackFailure::Invalid("channel_not_found"),
            _ => SlackFailure::Invalid("invalid_arguments"),
        }),
    }
}

fn require_tool(line: &RunHandle, tool: &str) -> Result<(), SlackFailure> {
    if line.current().task_info.offers(tool) {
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
            // Clients would sleep in real time, and the clock has already moved. Node's fails without the header.
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("0"));
        }
        response
    }
}
