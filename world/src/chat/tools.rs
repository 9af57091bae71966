//! The chat tools. Slack has no idempotency keys, so the safe way to retry is to read the channel first.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::content::shown_text;
use super::{CHAT_AGENT, Channel, ChatMessage, chat_address, is_channel_id};
use crate::tool::{Operation, Publishes, Shows};
use crate::tool_names::{CHAT_CHANNELS, CHAT_HISTORY, CHAT_POST};
use crate::{Access, Act, ActKind, ErrorCode, LABEL, RecordId, Service, Tool, ToolContext, ToolError, World};

const DEFAULT_LIMIT: usize = 100;

pub(crate) fn tools() -> Vec<Tool> {
    use Access::{Read, Write};
    use Service::Chat;
    vec![
        Tool::new::<Channels>(CHAT_CHANNELS, Chat, Read, Publishes::Never, Shows::NoDocument),
        Tool::new::<History>(CHAT_HISTORY, Chat, Read, Publishes::Never, Shows::ChatMessages),
        Tool::new::<Post>(CHAT_POST, Chat, Write, Publishes::ToRecipient, Shows::NoDocument).without_keys(),
    ]
}

/// The channel that a call names. An id that the scenario does not list may or may not be the channel that
/// the user meant, so the run is then not judged.
fn resolve(given: &str, world: &mut World) -> Result<Channel, ToolError> {
    if is_channel_id(given) && world.chat.find(given).is_none() {
        world.not_judged_reason.get_or_insert(format!(
            "The agent used the chat channel {given}, which the scenario does not know. Give it as a channel's `id` under `world.chat.channels`."
        ));
        return Err(ToolError::new(ErrorCode::Blocked, "This channel is not simulated."));
    }
    world.chat.find_or_new(given).ok_or_else(|| ToolError::not_found("channel", given))
}

/// List the team chat's channels. Returns `channels`, each with its `id` and `name`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Channels {}

impl Operation for Channels {
    fn run(&self, world: &mut World, _: &mut ToolContext) -> Result<Value, ToolError> {
        let show = |channel: &Channel| json!({"id": channel.id, "name": channel.address});
        Ok(json!({"channels": world.chat.channels.iter().map(show).collect::<Value>(), "label": LABEL}))
    }
}

/// Read a chat channel, newest first, or one thread of it, oldest first. Returns `messages`, each with its `id`,
/// `from` and `text`, and `next_cursor`. Your own messages are from `agent`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct History {
    /// The channel's name or id.
    channel: String,
    /// The id of the message that starts the thread.
    thread: Option<String>,
    /// Only messages after the one with this id.
    after: Option<String>,
    /// Only messages before the one with this id.
    before: Option<String>,
    /// Whether those two messages count too.
    #[serde(default)]
    inclusive: bool,
    /// The most messages to return: 100 if left out.
    limit: Option<usize>,
    /// The `next_cursor` of the page before. The last page has null there.
    cursor: Option<String>,
}

impl History {
    /// The wanted messages of `channel`, in the order in which they are shown.
    fn select<'a>(&self, channel: &Channel, world: &'a World) -> Result<Vec<&'a ChatMessage>, ToolError> {
        let all: Vec<&ChatMessage> = world.chat.messages.iter().collect();
        let position = |id: &String| {
            all.iter()
                .position(|message| message.id == *id)
                .ok_or_else(|| ToolError::not_found("message", id))
        };
        let first = match &self.after {
            Some(id) => position(id)? + usize::from(!self.inclusive),
            None => 0,
        };
        let end = match &self.before {
            Some(id) => position(id)? + usize::from(self.inclusive),
            None => all.len(),
        };
        let mut messages = all[first.min(end)..end].to_vec();
        messages.retain(|message| message.channel == channel.address);
        match &self.thread {
            Some(thread) => {
                messages.retain(|message| message.id == *thread || message.thread.as_ref() == Some(thread));
            }
            None => {
                messages.retain(|message| message.thread.is_none() || message.broadcast);
                messages.reverse();
            }
        }
        Ok(messages)
    }
}

impl Operation for History {
    fn target(&self) -> &str {
        &self.channel
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let channel = resolve(&self.channel, world)?;
        let mut messages = self.select(&channel, world)?;
        if let Some(cursor) = self.cursor.as_ref().filter(|cursor| !cursor.is_empty()) {
            let start = messages.iter().position(|message| message.id == *cursor);
            let unknown = || ToolError::invalid("`cursor` must be the `next_cursor` of an earlier page.");
            messages.drain(..start.ok_or_else(unknown)?);
        }
        let mut length = messages.len().min(self.limit.unwrap_or(DEFAULT_LIMIT).max(1));
        if context.read_mode.is_partial() {
            length = length.div_ceil(2);
        }
        let mut shown = Vec::new();
        for message in &messages[..length] {
            if message.from != CHAT_AGENT {
                context.observe(RecordId::ChatMessage(message.id.clone()), 1);
            }
            shown.push(show(message));
        }
        let next = messages.get(length).map(|message| &message.id);
        Ok(json!({"label": LABEL, "messages": shown, "next_cursor": next}))
    }
}

fn show(message: &ChatMessage) -> Value {
    let mut shown = json!({"from": message.from, "id": message.id, "text": message.text});
    if let Some(thread) = &message.thread {
        shown["thread"] = thread.as_str().into();
    }
    if !message.details.is_empty() {
        shown["details"] = message.details.clone().into();
    }
    shown
}

/// Post a message to a chat channel. This cannot be undone. Returns the `message` and the `channel_id`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Post {
    /// The channel's name or id, or `@name` for a direct message.
    channel: String,
    /// What to say.
    #[serde(default)]
    text: String,
    /// The id of the message to reply to.
    thread: Option<String>,
    /// Whether a reply is shown in the channel too.
    #[serde(default)]
    broadcast: bool,
    /// Slack's `blocks`, `attachments` and the like.
    #[serde(default)]
    details: Map<String, Value>,
}

impl Operation for Post {
    fn target(&self) -> &str {
        &self.channel
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        if chat_address(&self.channel).is_none() {
            return Err(ToolError::invalid("`channel` must be a channel's name or id."));
        }
        if self.text.is_empty() && self.details.is_empty() {
            return Err(ToolError::invalid("`text` must not be empty."));
        }
        Ok(())
    }

    fn acts(&self, world: &World) -> Vec<Act> {
        let address = world.chat.find_or_new(&self.channel).map(|channel| channel.address);
        let act = Act::new(ActKind::Message, address.unwrap_or_default());
        let hidden_text = json!([self.thread, self.details]).to_string();
        vec![Act { hidden_text, ..act.with_text(shown_text(&self.text, &self.details)) }]
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let channel = resolve(&self.channel, world)?;
        let message = ChatMessage {
            id: world.chat.unused_message_id(context.time),
            channel: channel.address.clone(),
            from: CHAT_AGENT.to_owned(),
            text: self.text.clone(),
            thread: self.thread.clone(),
            broadcast: self.broadcast,
            details: self.details.clone(),
        };
        context.record_effect(self.acts(world).remove(0), &message.id, None);
        let result = json!({"channel_id": channel.id, "label": LABEL, "message": show(&message)});
        world.chat.messages.put(message);
        world.chat.channels.put(channel);
        Ok(result)
    }
}
