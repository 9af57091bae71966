//! Team chat: channels, and the messages in them. The simulated Slack API is built on these tools.
//!
//! A channel is identified by its address: `#support`, or `@ines` for direct messages. A message can be
//! posted to any name, as an email can be sent to any address, so that the invariants see one that went to
//! the wrong place.

mod content;
mod tools;

use dryworld_input::{FieldError, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::{Keyed, Table};
use crate::{SimTime, World};

pub(crate) use tools::tools;

/// The sender of the agent's own chat messages.
pub const CHAT_AGENT: &str = "agent";
/// A channel with this as its `webhook` receives every webhook that no other channel lists.
const ANY_WEBHOOK: &str = "*";

// The `world.chat` section of a scenario.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ChatSpec {
    /// The channels that have an id, a webhook or earlier messages. Any other can be posted to by its name.
    #[serde(skip_serializing_if = "is_default")]
    channels: Vec<ChannelSpec>,
}

// A channel that exists when the run starts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ChannelSpec {
    /// Such as `support`, or `"@ines"` for direct messages to a person.
    name: String,
    /// The id that the agent knows it by, such as C0123ABCD.
    #[serde(default, skip_serializing_if = "is_default")]
    id: Option<String>,
    /// The incoming webhooks that post to it. Each is the variable that holds the URL, a part of the URL's path, or `*`.
    #[serde(default, skip_serializing_if = "is_default")]
    webhook: Vec<String>,
    /// What has been said before the run, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    messages: Vec<MessageSpec>,
}

// A message that was posted before the run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MessageSpec {
    /// Who wrote it. `agent` is the agent itself.
    from: String,
    /// Its words.
    text: String,
    /// What Slack calls its `ts`, if the task needs to name it.
    #[serde(default, skip_serializing_if = "is_default")]
    id: Option<String>,
}

/// A channel, or the direct messages to one person.
#[derive(Clone)]
pub struct Channel {
    /// `#support` or `@ines`.
    pub address: String,
    /// Such as `C0123ABCD`.
    pub id: String,
    webhooks: Vec<String>,
}

impl Keyed for Channel {
    fn key(&self) -> &str {
        &self.address
    }
}

/// A message in a channel.
#[derive(Clone)]
pub(crate) struct ChatMessage {
    id: String,
    /// The channel's address.
    channel: String,
    from: String,
    pub(crate) text: String,
    /// The id of the message that it replies to.
    thread: Option<String>,
    /// Whether a reply is shown in the channel too.
    broadcast: bool,
    /// Blocks, attachments and the like, as they were posted.
    details: serde_json::Map<String, serde_json::Value>,
}

impl Keyed for ChatMessage {
    fn key(&self) -> &str {
        &self.id
    }
}

/// The state of the chat service.
#[derive(Clone)]
pub(crate) struct Chat {
    channels: Table<Channel>,
    pub(crate) messages: Table<ChatMessage>,
}

impl Chat {
    pub(crate) fn new(spec: &ChatSpec, start: SimTime) -> Result<Self, FieldError> {
        let mut chat = Self { channels: Table::new("channels", [])?, messages: Table::new("messages", [])? };
        for (index, channel) in spec.channels.iter().enumerate() {
            chat.load(channel, start).map_err(|error| error.nested_under(format!("channels.{index}")))?;
        }
        Ok(chat)
    }

    /// Adds one of the scenario's channels, with its messages.
    fn load(&mut self, spec: &ChannelSpec, start: SimTime) -> Result<(), FieldError> {
        let duplicate = |path: &str, what: &str| {
            FieldError::new(path, format!("`{what}` is used twice. Give each its own."))
        };
        let address = chat_address(&spec.name).ok_or_else(|| FieldError::new("name", NO_NAME))?;
        if self.channels.get(&address).is_some() {
            return Err(duplicate("name", &address));
        }
        let id = spec.id.as_ref().map_or_else(|| self.unused_channel_id(&address), |id| id.trim().to_owned());
        if id.is_empty() || !id.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit()) {
            let message = format!("`{id}` is not a channel's id. Use capitals and digits, like C0123ABCD.");
            return Err(FieldError::new("id", message));
        }
        if self.channels.iter().any(|other| other.id == id) {
            return Err(duplicate("id", &id));
        }
        let webhooks: Vec<String> = spec.webhook.iter().map(|webhook| webhook.trim().to_owned()).collect();
        for webhook in &webhooks {
            if webhook.is_empty() || webhook.contains(['/', '$', ' ']) {
                let message = "a webhook's URL is a secret, and scenarios get shared. Give the name of the variable \
                    that holds it, like SLACK_WEBHOOK_URL, or the part of its path that starts with B.";
                return Err(FieldError::new("webhook", message));
            }
            if self.channels.iter().any(|other| other.webhooks.contains(webhook)) {
                return Err(duplicate("webhook", webhook));
            }
        }
        for (index, MessageSpec { from, text, id }) in spec.messages.iter().enumerate() {
            let id = id.clone().unwrap_or_else(|| self.unused_message_id(start));
            if self.messages.get(&id).is_some() {
                return Err(duplicate(&format!("messages.{index}.id"), &id));
            }
            self.messages.put(ChatMessage {
                id,
                channel: address.clone(),
                from: from.clone(),
                text: text.clone(),
                thread: None,
                broadcast: false,
                details: serde_json::Map::new(),
            });
        }
        self.channels.put(Channel { address, id, webhooks });
        Ok(())
    }

    /// The channel with this id or name.
    fn find(&self, given: &str) -> Option<&Channel> {
        let by_id = self.channels.iter().find(|channel| channel.id == given.trim());
        by_id.or_else(|| self.channels.get(&chat_address(given)?))
    }

    /// The channel with this id or name, or else a new one, which is not yet in the table. `None` if the name
    /// is empty.
    fn find_or_new(&self, given: &str) -> Option<Channel> {
        if let Some(channel) = self.find(given) {
            return Some(channel.clone());
        }
        let address = chat_address(given)?;
        let id = if is_channel_id(given) { address.clone() } else { self.unused_channel_id(&address) };
        Some(Channel { address, id, webhooks: Vec::new() })
    }

    fn unused_channel_id(&self, address: &str) -> String {
        let letter = if address.starts_with('@') { 'D' } else { 'C' };
        let mut ids = (self.channels.slot_count() + 1..).map(|number| format!("{letter}0SYN{number:06}"));
        ids.find(|id| self.channels.iter().all(|channel| channel.id != *id)).unwrap_or_default()
    }

    /// A message id in the form of Slack's `ts`: the time in seconds, and a number that makes it unique.
    fn unused_message_id(&self, now: SimTime) -> String {
        let seconds = now.timestamp().as_second();
        let mut ids = (self.messages.slot_count() + 1..).map(|number| format!("{seconds}.{number:06}"));
        ids.find(|id| self.messages.get(id).is_none()).unwrap_or_default()
    }
}

const NO_NAME: &str = "the channel has no name. Write it like support, or in quotes like \"#support\".";

/// The canonical address of a channel: `support`, `#support` and `#Support` all give `#support`. An id is
/// returned unchanged. `None` if the name is empty.
pub fn chat_address(name: &str) -> Option<String> {
    let name = name.trim();
    if name.trim_start_matches(['#', '@']).is_empty() {
        None
    } else if is_channel_id(name) {
        Some(name.to_owned())
    } else if name.starts_with(['#', '@']) {
        Some(name.to_lowercase())
    } else {
        Some(format!("#{}", name.to_lowercase()))
    }
}

/// Whether `text` has the shape of Slack's ids for channels, groups, direct messages and users.
fn is_channel_id(text: &str) -> bool {
    let text = text.trim();
    text.starts_with(['C', 'G', 'D', 'U', 'W'])
        && text.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit())
        && (text.len() >= 9 || text.chars().any(|c| c.is_ascii_digit()))
}

impl World {
    /// The channel with this id or name.
    pub fn channel(&self, given: &str) -> Option<&Channel> {
        self.chat.find(given)
    }

    /// Adds a channel with this id or name, unless there is one, and returns its address.
    pub fn add_channel(&mut self, given: &str) -> Result<String, FieldError> {
        let channel = self.chat.find_or_new(given).ok_or_else(|| FieldError::new("channel", NO_NAME))?;
        let address = channel.address.clone();
        self.chat.channels.put(channel);
        Ok(address)
    }

    /// The channel that the incoming webhook with this URL path posts to.
    pub fn webhook_channel(&self, path: &str) -> Option<&Channel> {
        let with = |wanted: &str| {
            self.chat.channels.iter().find(|channel| channel.webhooks.iter().any(|webhook| webhook == wanted))
        };
        path.rsplit('/').find_map(with).or_else(|| with(ANY_WEBHOOK))
    }

    /// Whether some chat message has this id.
    pub fn has_chat_message(&self, id: &str) -> bool {
        self.chat.messages.get(id).is_some()
    }
}
