//! Email: one mailbox, with threads and attachments. A message that is sent is only stored.

mod batch;
mod tools;
mod view;

use std::sync::Arc;

use dryworld_input::{FieldError, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::{self, Keyed, Searchable, Table};
use crate::{Span, ValueError};

pub use batch::EMAIL_BATCH_ARGUMENT;
pub use tools::MAX_EMAIL_RECIPIENTS;
pub(crate) use tools::tools;
pub use view::{MailboxView, MessageView};

const DEFAULT_ADDRESS: &str = "agent@acme.example";
/// Stands for the number of a scheduled message, which gets its real number when it is delivered.
const UNNUMBERED: usize = 0;

// The `world.email` section of a scenario: the agent's address and its inbox.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct EmailSpec {
    #[serde(skip_serializing_if = "is_default")]
    address: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    inbox: Vec<MessageSpec>,
}

// A message that is in the inbox at the start, or arrives during the run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MessageSpec {
    /// The sender's address.
    from: String,
    /// The subject line.
    subject: String,
    /// The message's text.
    #[serde(default, skip_serializing_if = "is_default")]
    body: String,
    /// A name that the messages of one thread share. Without it, the message starts its own.
    #[serde(default, skip_serializing_if = "is_default")]
    thread: Option<String>,
    /// The files that come with it.
    #[serde(default, skip_serializing_if = "is_default")]
    attachments: Vec<Attachment>,
    /// How long after the start it arrives.
    #[serde(default, skip_serializing_if = "is_default")]
    arrives_after: Span,
}

// A text file that is attached to a message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with `name` and `text`")]
pub(crate) struct Attachment {
    /// The file name.
    name: String,
    /// The content.
    pub(crate) text: String,
}

/// An email that the agent has received or sent.
#[derive(Clone)]
pub(crate) struct EmailMessage {
    id: String,
    /// The `Message-ID` that the sender gave it. A duplicate delivery has the same one, under a new `id`.
    message_id: String,
    thread: String,
    from: String,
    to: Vec<String>,
    subject: String,
    pub(crate) body: String,
    pub(crate) attachments: Vec<Attachment>,
    pub(crate) sent: bool,
    /// How long after the start it was written. No tool shows this, but a mail protocol needs a date.
    written_after: Span,
}

impl Keyed for EmailMessage {
    fn key(&self) -> &str {
        &self.id
    }
}

impl Searchable for EmailMessage {
    fn searched_texts(&self) -> impl Iterator<Item = &String> {
        self.texts().chain([&self.thread])
    }
}

impl EmailMessage {
    /// Every text of the message that a search looks in.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &String> + Clone {
        let attachments = self.attachments.iter().flat_map(|attachment| [&attachment.name, &attachment.text]);
        [&self.from, &self.subject, &self.body].into_iter().chain(&self.to).chain(attachments)
    }
}

/// The state of the email service.
#[derive(Clone)]
pub(crate) struct Email {
    pub(crate) address: Arc<str>,
    pub(crate) messages: Table<EmailMessage>,
    /// The messages that arrive during the run, earliest first. Each is due at its `written_after`.
    scheduled: Arc<[EmailMessage]>,
    /// How many of `scheduled` have been delivered.
    delivered_count: usize,
    /// The time since the start at the latest check for due messages. There is one before each call.
    elapsed: Span,
}

impl Email {
    pub(crate) fn new(spec: &EmailSpec) -> Result<Self, FieldError> {
        let address = spec.address.as_deref().unwrap_or(DEFAULT_ADDRESS).to_lowercase();
        email_domain(&address).map_err(|error| FieldError::new("address", error))?;
        let mut in_order: Vec<&MessageSpec> = spec.inbox.iter().collect();
        in_order.sort_by_key(|message| message.arrives_after);
        let message = |spec: &MessageSpec, number: usize| EmailMessage {
            id: table::id("msg", number),
            message_id: message_id(number),
            thread: spec.thread.clone().unwrap_or_else(|| table::id("thr", number)),
            from: spec.from.clone(),
            to: vec![address.clone()],
            subject: spec.subject.clone(),
            body: spec.body.clone(),
            attachments: spec.attachments.clone(),
            sent: false,
            written_after: spec.arrives_after,
        };
        let (at_once, later) =
            in_order.split_at(in_order.partition_point(|spec| is_default(&spec.arrives_after)));
        let inbox = at_once.iter().zip(1..).map(|(spec, number)| message(spec, number));
        let scheduled = later.iter().map(|spec| message(spec, UNNUMBERED)).collect();
        let messages = Table::new("inbox", inbox)?;
        Ok(Self {
            messages,
            scheduled,
            delivered_count: 0,
            elapsed: Span::default(),
            address: address.into(),
        })
    }

    pub(crate) fn deliver_due(&mut self, elapsed: Span) -> Option<String> {
        self.elapsed = elapsed;
        let next = self.scheduled.get(self.delivered_count);
        let mut message = next.filter(|message| message.written_after <= elapsed)?.clone();
        let number = self.messages.slot_count() + 1;
        if message.thread == table::id("thr", UNNUMBERED) {
            message.thread = table::id("thr", number);
        }
        self.messages.put(EmailMessage { id: self.next_id(), message_id: message_id(number), ..message });
        self.delivered_count += 1;
        Some(table::id("msg", number))
    }

    pub(crate) fn inbox(&self) -> impl Iterator<Item = &EmailMessage> {
        self.messages.iter().filter(|message| !message.sent)
    }

    pub(crate) fn redeliver(&mut self, position: usize) -> bool {
        let Some(message) = self.inbox().nth(position).cloned() else { return false };
        self.messages.put(EmailMessage { id: self.next_id(), ..message });
        true
    }

    /// Attaches `text` to a received message, as if it had always been there.
    pub(crate) fn attach(&mut self, id: &str, text: &str) -> bool {
        self.messages.edit_retroactively(id, |message| {
            message.attachments.push(Attachment { name: "notes.txt".to_owned(), text: text.to_owned() });
            !message.sent
        })
    }

    fn next_id(&self) -> String {
        table::id("msg", self.messages.slot_count() + 1)
    }
}

fn message_id(number: usize) -> String {
    format!("<{number}@mail.example>")
}

/// The domain of a bare email address, which is one without a display name.
pub fn email_domain(address: &str) -> Result<&str, ValueError> {
    let plain =
        |part: &str| !part.is_empty() && !part.contains(|c: char| c.is_whitespace() || "@<>,;".contains(c));
    match address.split_once('@') {
        Some((user, domain)) if plain(user) && plain(domain) => Ok(domain),
        _ => Err(ValueError::EmailAddress(address.to_owned())),
    }
}
