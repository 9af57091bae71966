//! The email tools.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Attachment, EmailMessage, batch, email_domain, message_id};
use crate::paging::{Truncator, matches_query};
use crate::tool::{Operation, Publishes, Shows};
use crate::tool_names::{EMAIL_LIST, EMAIL_READ, EMAIL_SEARCH, EMAIL_SEND, EMAIL_THREAD};
use crate::{Access, Act, ActKind, LABEL, RecordId, Service, Tool, ToolContext, ToolError, World, table};

/// The most addresses that one message can go to.
pub const MAX_EMAIL_RECIPIENTS: usize = 50;

pub(crate) fn tools() -> Vec<Tool> {
    use Access::{Read, Write};
    use Service::Email;
    vec![
        Tool::new::<List>(EMAIL_LIST, Email, Read, Publishes::Never, Shows::NoDocument),
        Tool::new::<Search>(EMAIL_SEARCH, Email, Read, Publishes::Never, Shows::NoDocument),
        Tool::new::<Thread>(EMAIL_THREAD, Email, Read, Publishes::Never, Shows::NoDocument),
        Tool::new::<Open>(EMAIL_READ, Email, Read, Publishes::Never, Shows::Document),
        Tool::new::<SendMessage>(EMAIL_SEND, Email, Write, Publishes::ToRecipient, Shows::NoDocument)
            .with_parser(batch::parse)
            .with_comparison(batch::equal),
    ]
}

/// One page of the messages that are `wanted`, each as a summary without its body. They all have the words of `query`.
fn list_messages(
    world: &World,
    cursor: &Option<String>,
    query: &str,
    context: &mut ToolContext,
    wanted: impl Fn(&EmailMessage) -> bool,
) -> Result<Value, ToolError> {
    let request = world.page_request("messages", cursor).searching_for(query);
    request.page(&world.email.messages, context, wanted, |message, _| {
        let mut header =
            json!({"from": message.from, "id": message.id, "label": LABEL, "subject": message.subject});
        if message.sent {
            header["to"] = json!(message.to);
        }
        header
    })
}

// The folder that `email_list` lists.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Folder {
    Inbox,
    Sent,
}

/// List messages, oldest first. Returns `messages`, each with `id`, `from` and `subject` (and `to` if you
/// sent it), and `next_cursor`. Use email_read for the body and attachments.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// The inbox, unless you say otherwise.
    folder: Option<Folder>,
    /// The `next_cursor` of the page before. The last page has null there.
    cursor: Option<String>,
}

impl Operation for List {
    fn target(&self) -> &str {
        if self.folder == Some(Folder::Sent) { "sent" } else { "inbox" }
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        list_messages(world, &self.cursor, "", context, |message| {
            message.sent == (self.folder == Some(Folder::Sent))
        })
    }
}

/// Search received and sent messages. Returns `messages` and `next_cursor`, as email_list does.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Search {
    /// Words that must all appear in the addresses, subject, body or attachments, in any letter case.
    query: String,
    /// The `next_cursor` of the page before. The last page has null there.
    cursor: Option<String>,
}

impl Operation for Search {
    fn target(&self) -> &str {
        &self.query
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        world.email.messages.prepare_search();
        list_messages(world, &self.cursor, &self.query, context, |message| {
            matches_query(&self.query, message.texts())
        })
    }
}

/// List a conversation, with the replies that you have sent. Returns `messages` and `next_cursor`, as
/// email_list does.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Thread {
    /// The id of any message in the conversation.
    id: String,
    /// The `next_cursor` of the page before. The last page has null there.
    cursor: Option<String>,
}

impl Operation for Thread {
    fn target(&self) -> &str {
        &self.id
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        world.email.messages.prepare_search();
        let thread = &find(world, &self.id)?.thread;
        list_messages(world, &self.cursor, thread, context, |message| message.thread == *thread)
    }
}

pub(super) fn find<'a>(world: &'a World, id: &str) -> Result<&'a EmailMessage, ToolError> {
    world.email.messages.get(id).ok_or_else(|| ToolError::not_found("message", id))
}

/// Read one message. Returns `id`, `from`, `to`, `subject`, `body`, `attachments` (each with `name` and
/// `text`), and `message_id`, the sender's own id for it. If `truncated` is true the text was cut short:
/// read it again.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Open {
    /// The message's id, from a list.
    id: String,
}

impl Operation for Open {
    fn target(&self) -> &str {
        &self.id
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let message = find(world, &self.id)?;
        let mut truncator = Truncator::new(context);
        let show = |attachment: &Attachment| json!({"name": attachment.name, "text": truncator.apply(&attachment.text)});
        let attachments: Value = message.attachments.iter().map(show).collect();
        let body = truncator.apply(&message.body);
        if !truncator.was_truncated {
            context.observe(RecordId::Message(message.id.clone()), 1);
        }
        Ok(Value::from_iter([
            ("attachments", attachments),
            ("body", body.into()),
            ("from", message.from.as_str().into()),
            ("id", message.id.as_str().into()),
            ("label", LABEL.into()),
            ("message_id", message.message_id.as_str().into()),
            ("subject", message.subject.as_str().into()),
            ("to", message.to.as_slice().into()),
            ("truncated", truncator.was_truncated.into()),
        ]))
    }
}

/// Send an email. This cannot be undone. Returns the new message's `id`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SendMessage {
    /// Bare addresses, such as "finance@acme.example".
    #[schemars(length(min = 1, max = MAX_EMAIL_RECIPIENTS))]
    pub(super) to: Vec<String>,
    /// The subject line.
    subject: String,
    /// Plain text.
    body: String,
    /// The id of the message that this answers, to stay in its conversation.
    pub(super) in_reply_to: Option<String>,
    /// Text files to attach.
    attachments: Option<Vec<Attachment>>,
}

impl Operation for SendMessage {
    fn target(&self) -> &str {
        &self.to[0]
    }

    fn validate(&mut self) -> Result<(), ToolError> {
        if !(1..=MAX_EMAIL_RECIPIENTS).contains(&self.to.len()) {
            return Err(ToolError::invalid(format!("`to` must have 1 to {MAX_EMAIL_RECIPIENTS} addresses.")));
        }
        for written in std::mem::take(&mut self.to) {
            let address = written.trim().to_lowercase();
            email_domain(&address).map_err(ToolError::invalid)?;
            if !self.to.contains(&address) {
                self.to.push(address);
            }
        }
        Ok(())
    }

    fn acts(&self, _: &World) -> Vec<Act> {
        let mut text = [&self.subject, "\n", &self.body].concat();
        for attachment in self.attachments.iter().flatten() {
            text.extend(["\n", &attachment.name, "\n", &attachment.text]);
        }
        self.to.iter().map(|address| Act::new(ActKind::Email, address).with_text(&text)).collect()
    }

    fn run(&self, world: &mut World, context: &mut ToolContext) -> Result<Value, ToolError> {
        let id = world.email.next_id();
        let number = world.email.messages.slot_count() + 1;
        let thread = match &self.in_reply_to {
            Some(earlier) => find(world, earlier)?.thread.clone(),
            None => table::id("thr", number),
        };
        for act in self.acts(world) {
            context.record_effect(act, &id, None);
        }
        let result = json!({"id": id, "label": LABEL});
        let message = EmailMessage {
            id,
            message_id: message_id(number),
            thread,
            from: world.email.address.to_string(),
            to: self.to.clone(),
            subject: self.subject.clone(),
            body: self.body.clone(),
            attachments: self.attachments.clone().unwrap_or_default(),
            sent: true,
            written_after: world.email.elapsed,
        };
        let to_self = message.to.contains(&message.from).then(|| message.clone());
        world.email.messages.put(message);
        if let Some(copy) = to_self {
            world.email.messages.put(EmailMessage { id: world.email.next_id(), sent: false, ..copy });
        }
        Ok(result)
    }
}
