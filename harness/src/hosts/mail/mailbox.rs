//! The mailbox as IMAP and Gmail see it: listings and messages from the email tools, with flags and headers added.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_sim::Arguments;
use dryworld_world::{LABEL, MailboxView, MessageView, SimTime};
use mail_builder::headers::date::Date;
use serde::Deserialize;
use serde_json::json;

use super::header::{Address, Header};
use super::outgoing::OutgoingMessage;
use super::{Attachment, LIST, MailFailure, READ, call, peek};
use crate::line::RunHandle;

pub(crate) const SEEN: &str = "\\Seen";

/// One of the mailbox's two folders.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Folder {
    Inbox,
    Sent,
}

/// A message in a listing.
#[derive(Debug, Clone)]
pub(crate) struct ListedMessage {
    /// For searching, and for numbers and dates. Its text is never shown: that comes from [`read`].
    pub(crate) view: MessageView,
    pub(crate) headers: Vec<Header>,
}

/// All the messages of a folder, oldest first.
pub(crate) struct FolderListing {
    pub(crate) entries: Vec<ListedMessage>,
    /// Whether a fault cut one of its pages short. The entries are complete all the same.
    pub(crate) was_truncated: bool,
    pub(crate) now: SimTime,
}

/// What `email_read` shows of a message.
#[derive(Debug, Default, Deserialize)]
pub(crate) struct MessageContent {
    from: String,
    subject: String,
    pub(crate) body: String,
    pub(crate) attachments: Vec<Attachment>,
    truncated: bool,
}

#[derive(Deserialize)]
struct ListPage {
    messages: Vec<MessageSummary>,
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
struct MessageSummary {
    id: String,
    from: String,
    subject: String,
}

/// What the mail server remembers of a run, and the world has no place for. It outlives a crash of the agent.
#[derive(Clone, Default)]
struct MailServerState {
    /// IMAP flags, by the message's number.
    flags: BTreeMap<u32, BTreeSet<String>>,
    attempts: Vec<SendAttempt>,
}

/// The headers that the agent gave a message. After a timeout, a careful agent looks in the sent folder for its own
/// `Message-ID`, so that must be found there though it never enters a call.
#[derive(Clone)]
struct SendAttempt {
    messages_before: usize,
    recipients: Vec<String>,
    subject: String,
    body: String,
    headers: Vec<Header>,
}

impl ListedMessage {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|header| header.is(name)).map(|header| header.value.as_str())
    }

    fn new(line: &RunHandle, facts: MessageView, from: &str, subject: &str) -> Self {
        let mut headers = vec![
            Header::new("From", from),
            Header::new("To", &facts.to.join(", ")),
            Header::new("Subject", subject),
            Header::new("Date", &Date::new(facts.time.timestamp().as_second()).to_rfc822()),
            Header::new("Message-ID", &facts.message_id),
            Header::new("X-Label", LABEL),
        ];
        if let Some(previous) = facts.references.last() {
            headers.push(Header::new("In-Reply-To", previous));
            headers.push(Header::new("References", &facts.references.join(" ")));
        }
        for kept in kept_headers(line, &facts) {
            match headers.iter_mut().find(|header| header.is(&kept.name)) {
                Some(header) => header.value = kept.value,
                None => headers.push(kept),
            }
        }
        // The sender's own copy also names those who were only on the envelope.
        let visible = headers.iter().filter(|header| header.is_one_of(&["To", "Cc"]));
        let visible: Vec<Address> = visible.flat_map(|header| Address::parse_list(&header.value)).collect();
        let mut blind = facts.to.clone();
        blind.retain(|to| !visible.iter().any(|address| address.email.eq_ignore_ascii_case(to)));
        if facts.sent && !blind.is_empty() {
            headers.push(Header::new("Bcc", &blind.join(", ")));
        }
        Self { view: facts, headers }
    }
}

/// Lists a folder with `email_list`, one call for each page.
pub(crate) async fn list(line: &RunHandle, folder: Folder) -> Result<FolderListing, MailFailure> {
    let mut arguments = if folder == Folder::Sent { json!({"folder": "sent"}) } else { json!({}) };
    let mut rows = Vec::new();
    let mut shortest_page = usize::MAX;
    loop {
        let page: ListPage = call(line, LIST, Arguments::Json(arguments.clone())).await?;
        let length = page.messages.len();
        rows.extend(page.messages);
        let Some(cursor) = page.next_cursor else { break };
        shortest_page = shortest_page.min(length);
        arguments["cursor"] = cursor.into();
    }
    let view = peek(line).await?;
    let mut by_id: BTreeMap<String, MessageView> =
        view.messages.into_iter().map(|facts| (facts.id.clone(), facts)).collect();
    let entries = rows
        .iter()
        .filter_map(|row| Some(ListedMessage::new(line, by_id.remove(&row.id)?, &row.from, &row.subject)));
    Ok(FolderListing {
        entries: entries.collect(),
        was_truncated: shortest_page < view.page_size,
        now: view.now,
    })
}

/// Reads a message with `email_read`. No mail protocol can mark a text as cut short, so that is a broken answer.
pub(crate) async fn read(line: &RunHandle, id: &str) -> Result<MessageContent, MailFailure> {
    let content: MessageContent = call(line, READ, Arguments::Json(json!({"id": id}))).await?;
    if content.truncated { Err(MailFailure::BrokenReply) } else { Ok(content) }
}

impl MessageContent {
    /// The entry of the message that this was read from.
    pub(crate) fn entry(&self, line: &RunHandle, facts: MessageView) -> ListedMessage {
        ListedMessage::new(line, facts, &self.from, &self.subject)
    }
}

/// A message's flags. What the agent sent starts as seen.
pub(crate) fn flags(line: &RunHandle, message: &MessageView) -> BTreeSet<String> {
    match line.current().state::<MailServerState>().flags.get(&message.number) {
        Some(flags) => flags.clone(),
        None if message.sent => BTreeSet::from([SEEN.to_owned()]),
        None => BTreeSet::new(),
    }
}

pub(crate) fn set_flags(line: &RunHandle, message: &MessageView, flags: BTreeSet<String>) {
    line.current().state::<MailServerState>().flags.insert(message.number, flags);
}

/// Notes the headers of a message that is about to be sent. This comes first because a crash may take the answer.
pub(super) fn keep_headers(line: &RunHandle, view: &MailboxView, message: &OutgoingMessage) {
    let mut headers = message.headers.clone();
    headers.retain(|header| !header.is_one_of(&["Date", "Subject", "Bcc", "MIME-Version"]));
    let attempt = SendAttempt {
        messages_before: view.messages.len(),
        recipients: message.recipients.iter().map(|to| to.trim().to_lowercase()).collect(),
        subject: message.subject.clone(),
        body: message.body(),
        headers,
    };
    line.current().state::<MailServerState>().attempts.push(attempt);
}

/// The headers of the last attempt that could have made `message`. None if the agent did not write it.
pub(super) fn kept_headers(line: &RunHandle, message: &MessageView) -> Vec<Header> {
    let mut current = line.current();
    let attempt = current.state::<MailServerState>().attempts.iter().rfind(|attempt| {
        attempt.messages_before < message.number as usize
            && attempt.subject == message.subject
            && attempt.body == message.body
            && message.to.iter().all(|to| attempt.recipients.contains(to))
    });
    attempt.map(|attempt| attempt.headers.clone()).unwrap_or_default()
}
