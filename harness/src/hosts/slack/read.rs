//! Reading channels and messages, which is how an agent learns whether a message whose reply was lost got through.

use dryworld_sim::Arguments;
use dryworld_world::tool_names::{CHAT_CHANNELS, CHAT_HISTORY};
use serde_json::{Value, json};

use super::params::Params;
use super::{SlackFailure, call, record_if_invalid, slack_message};
use crate::run_handle::RunHandle;

/// `conversations.list`. All channels come on one page, whatever the `limit`.
pub(super) async fn channels(run: &RunHandle, mut params: Params) -> Result<Value, SlackFailure> {
    // Every channel is open, and none is archived.
    for name in ["exclude_archived", "limit"] {
        params.text(name);
    }
    if params.text("types").is_some_and(|types| !types.contains("_channel")) {
        return Err(SlackFailure::NotSimulated(" for direct messages".to_owned()));
    }
    params.finish()?;
    let listed = call(run, CHAT_CHANNELS, json!({})).await?;
    let mut channels = Vec::new();
    for channel in listed["channels"].as_array().into_iter().flatten() {
        if let Some(name) = channel["name"].as_str().and_then(|name| name.strip_prefix('#')) {
            channels.push(json!({
                "id": channel["id"], "name": name, "name_normalized": name, "is_channel": true,
                "is_member": true, "is_private": false, "is_archived": false,
            }));
        }
    }
    Ok(json!({"channels": channels, "response_metadata": {"next_cursor": ""}}))
}

/// `conversations.replies`.
pub(super) async fn replies(run: &RunHandle, mut params: Params) -> Result<Value, SlackFailure> {
    let thread = params.text("ts").ok_or(SlackFailure::Invalid("invalid_arguments"));
    let thread = record_if_invalid(run, CHAT_HISTORY, thread).await?;
    history(run, params, Some(thread)).await
}

/// `conversations.history`, or with a `thread` that thread's messages.
pub(super) async fn history(
    run: &RunHandle,
    mut params: Params,
    thread: Option<String>,
) -> Result<Value, SlackFailure> {
    let given = params.text("channel").unwrap_or_default();
    let with_metadata = params.flag("include_all_metadata");
    let mut arguments = json!({
        "thread": thread,
        "after": message_id(run, &mut params, "oldest").await?,
        "before": message_id(run, &mut params, "latest").await?,
        "limit": params.text("limit").and_then(|limit| limit.parse::<u32>().ok()).filter(|limit| *limit > 0),
        "cursor": params.text("cursor"),
    });
    if params.flag("inclusive") {
        arguments["inclusive"] = true.into();
    }
    params.finish()?;
    // Unlike `chat.postMessage`, this takes only an id.
    if given.is_empty() || !given.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit()) {
        let problem = "Slack reads a channel only by its id.".to_owned();
        run.call(CHAT_HISTORY, Arguments::Unreadable(problem)).await;
        return Err(SlackFailure::Invalid("channel_not_found"));
    }
    let id = given.clone();
    let address = run.peek(move |world| Some(world.channel(&id)?.address.clone())).await;
    arguments["channel"] = address.unwrap_or(given).into();
    let page = call(run, CHAT_HISTORY, arguments).await?;
    let mut messages: Vec<Value> =
        page["messages"].as_array().into_iter().flatten().map(slack_message).collect();
    if !with_metadata {
        for message in messages.iter_mut().filter_map(Value::as_object_mut) {
            message.remove("metadata");
        }
    }
    let cursor = page["next_cursor"].as_str();
    Ok(json!({
        "messages": messages, "has_more": cursor.is_some(),
        "response_metadata": {"next_cursor": cursor.unwrap_or_default()},
    }))
}

/// The id of the message whose `ts` is the value of the parameter `name`.
///
/// Any other time is not simulated. It would come from the agent's wall clock and not the simulated one, so
/// filtering by it would hide the agent's own message, and would make the trail's head differ between runs.
async fn message_id(
    run: &RunHandle,
    params: &mut Params,
    name: &str,
) -> Result<Option<String>, SlackFailure> {
    let Some(time) = params.text(name).filter(|time| time != "0") else { return Ok(None) };
    let id = time.clone();
    if run.peek(move |world| Some(world.has_chat_message(&id))).await == Some(true) {
        Ok(Some(time))
    } else {
        Err(SlackFailure::NotSimulated(format!(" with `{name}` set to a time that is no message's `ts`")))
    }
}
