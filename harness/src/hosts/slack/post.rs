//! Posting a message, by `chat.postMessage` or to an incoming webhook.

use axum::http::Method;
use axum::http::request::Parts;
use dryworld_world::chat_address;
use dryworld_world::tool_names::CHAT_POST;
use serde_json::{Map, Value, json};

use super::params::Params;
use super::{SlackFailure, call, record_if_invalid, require_tool, slack_message};
use crate::credentials::PLACEHOLDER;
use crate::hosts::body::{BodyContent, RequestBody};
use crate::run_handle::RunHandle;

/// The parameters whose text is shown with a message, and so is stored with it.
const KEPT_PARAMS: [&str; 3] = ["username", "icon_emoji", "icon_url"];
/// The parameters that change only how a message looks. They are ignored.
const APPEARANCE_PARAMS: [&str; 7] =
    ["as_user", "link_names", "mrkdwn", "parse", "unfurl_app_links", "unfurl_links", "unfurl_media"];

pub(super) async fn message(run: &RunHandle, mut params: Params) -> Result<Value, SlackFailure> {
    let channel = params.text("channel").unwrap_or_default();
    let posted = post(run, address_of(run, channel).await, params).await?;
    let message = slack_message(&posted["message"]);
    Ok(json!({"channel": posted["channel_id"], "ts": message["ts"], "message": message}))
}

pub(super) async fn to_webhook(
    run: &RunHandle,
    head: &Parts,
    payload: &RequestBody,
) -> Result<Value, SlackFailure> {
    let path = head.uri.path();
    // Workflows and responses to commands are at the same host.
    if !path.starts_with("/services/") {
        return Err(SlackFailure::NotSimulated(" at a URL outside /services/".to_owned()));
    }
    if head.method != Method::POST {
        return Err(SlackFailure::NotSimulated(format!(" with the method {}", head.method)));
    }
    require_tool(run, CHAT_POST)?;
    let variable = path.rsplit('/').next().and_then(|last| last.strip_prefix(PLACEHOLDER));
    let unknown = format!(" without `webhook: {}` on a channel in `world.chat`", variable.unwrap_or("'*'"));
    let path = path.replace(PLACEHOLDER, "");
    let channel = run.peek(move |world| Some(world.webhook_channel(&path)?.address.clone())).await;
    let channel = channel.ok_or(SlackFailure::NotSimulated(unknown))?;
    let mut params = record_if_invalid(run, CHAT_POST, webhook_params(head, payload)).await?;
    // An app's webhook ignores `channel`, and a legacy webhook obeys it. The URL does not tell which kind
    // this is.
    if let Some(other) = params.text("channel")
        && address_of(run, other).await.as_ref() != Some(&channel)
    {
        return Err(SlackFailure::NotSimulated(" with a `channel` other than its own".to_owned()));
    }
    post(run, Some(channel), params).await
}

fn webhook_params(head: &Parts, payload: &RequestBody) -> Result<Params, SlackFailure> {
    let content = match payload.content() {
        // The older form has the JSON in a field.
        BodyContent::Form(fields) => match &fields[..] {
            [(name, json)] if name == "payload" => {
                BodyContent::Json(serde_json::from_str(json).unwrap_or_default())
            }
            _ => return Err(SlackFailure::Invalid("invalid_payload")),
        },
        content => content,
    };
    Params::read(head.uri.query(), content)
}

/// The canonical address of the channel with this name or id, so that the trail and a plan see the same
/// target however it was given.
async fn address_of(run: &RunHandle, given: String) -> Option<String> {
    let by_name = chat_address(&given);
    run.peek(move |world| Some(world.channel(&given)?.address.clone())).await.or(by_name)
}

async fn post(run: &RunHandle, channel: Option<String>, params: Params) -> Result<Value, SlackFailure> {
    let arguments = record_if_invalid(run, CHAT_POST, arguments(channel, params)).await?;
    call(run, CHAT_POST, arguments).await
}

fn arguments(channel: Option<String>, mut params: Params) -> Result<Value, SlackFailure> {
    let mut details = Map::new();
    for (name, code) in [
        ("blocks", "invalid_blocks_format"),
        ("attachments", "invalid_attachments"),
        ("metadata", "invalid_metadata_format"),
    ] {
        // `metadata` must be an object, and the other two must be lists.
        match params.json(name, code)? {
            Some(value) if value.is_array() == (name == "metadata") => {
                return Err(SlackFailure::Invalid(code));
            }
            Some(value) => {
                details.insert(name.to_owned(), value);
            }
            None => {}
        }
    }
    let has_blocks = details.contains_key("blocks");
    let text = match (params.text("text"), params.text("markdown_text")) {
        (text, Some(_)) if text.is_some() || has_blocks => {
            return Err(SlackFailure::Invalid("markdown_text_conflict"));
        }
        (text, markdown) => text.or(markdown),
    };
    let is_empty = text.is_none() && !has_blocks && !details.contains_key("attachments");
    for name in KEPT_PARAMS {
        if let Some(value) = params.text(name) {
            details.insert(name.to_owned(), value.into());
        }
    }
    for name in APPEARANCE_PARAMS {
        params.text(name);
    }
    let mut arguments = json!({"channel": channel, "text": text, "thread": params.text("thread_ts")});
    if params.flag("reply_broadcast") {
        arguments["broadcast"] = true.into();
    }
    if !details.is_empty() {
        arguments["details"] = details.into();
    }
    params.finish()?;
    if channel.is_none() {
        return Err(SlackFailure::Invalid("channel_not_found"));
    }
    if is_empty {
        return Err(SlackFailure::Invalid("no_text"));
    }
    Ok(arguments)
}
