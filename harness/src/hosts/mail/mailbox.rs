//! The mailbox as IMAP and Gmail see it: listings and messages from the email tools, with flags and headers added.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_sim::Arguments;
use dryworld_world::tool_names::{EMAIL_LIST, EMAIL_READ};
use dryworld_world::{LABEL, MailboxView, MessageView, SimTime};
use mail_builder::headers::date::Date;
use serde::Deserialize;
use serde_json::json;

use super::header::{Address, Header};
use super::outgoing::OutgoingMessage;
use super::{Attachment, MailFailure, call, peek};
use crate::run_handle::RunHandle;

pub(crate) const SEEN: &str = "\\Seen";

/// One of the mailbox's two folders.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Folder {
    Inbox,
    Sent,
}

/// A message as a folder's listing has it: its headers, but no text to show.
#[derive(Debug, Clone)]
pub(crate) struct ListedMessage {
    /// Used for searching, and for numbers and dates. Its text is never shown to the agent: that must come
    /// from [`read`], so that it is a call.
    pub(crate) view: MessageView,
    pub(crate) headers: Vec<Header>,
}

/// All the messages of a folder, oldest first.
pub(crate) struct FolderListing {
    pub(crate) entries: Vec<ListedMessage>,
    /// Whether a fault truncated one of its pages. The entries are still complete, since every page was
    /// fetched.
    pub(crate) was_truncated: bool,
    pub(crate) now: SimTime,
}

/// The content of a message, as `email_read` returns it.
#[derive(Debug, Default, Deserialize)]
pub(crate) struct MessageContent {
    from: String,
    subject: String,
    pub(crate) body: String,
    pub(crate) attachments: Vec<Attachment>,
    truncated: bool,
}

/// The result of `email_list`.
#[derive(Deserialize)]
struct ListPage {
    messages: Vec<MessageSummary>,
    next_cursor: Option<String>,
}

/// One message in the result of `email_list`.
#[derive(Deserialize)]
struct MessageSummary {
    id: String,
    from: String,
    subject: String,
}

/// The mail server's state in one run, for which the world has no place. It survives a crash of the agent.
#[derive(Clone, Default)]
struct MailServerState {
    /// IMAP flags, by the message's number.
    flags: BTreeMap<u32, BTreeSet<String>>,
    attempts: Vec<SendAttempt>,
}

/// One attempt to send a message, with the headers that the agent gave it.
///
/// After a timeout, a careful agent looks for its own `Message-ID` in the sent folder. That header is never
/// part of the call to `email_send`, so it is kept here and added when the message is listed.
#[derive(Clone)]
struct SendAttempt {
    /// How many messages the mailbox had before the attempt.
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

    fn new(run: &RunHandle, view: MessageView, from: &str, subject: &str) -> Self {
        let mut headers = vec![
            Header::new("From", from),
            Header::new("To", &view.to.join(", ")),
            Header::new("Subject", subject),
            Header::new("Date", &Date::new(view.time.timestamp().as_second()).to_rfc822()),
            Header::new("Message-ID", &view.message_id),
            Header::new("X-Label", LABEL),
        ];
        if let Some(previous) = view.references.last() {
            headers.push(Header::new("In-Reply-To", previous));
            headers.push(Header::new("References", &view.references.join(" ")));
        }
        for kept in kept_headers(run, &view) {
            match headers.iter_mut().find(|header| header.is(&kept.name)) {
                Some(header) => header.value = kept.value,
                None => headers.push(kept),
            }
        }
        // The sender's copy lists the recipients that were only on the envelope as `Bcc`.
        let visible = headers.iter().filter(|header| header.is_one_of(&["To", "Cc"]));
        let visible: Vec<Address> = visible.flat_map(|header| Address::parse_list(&header.value)).collect();
        let mut blind = view.to.clone();
        blind.retain(|to| !visible.iter().any(|address| address.email.eq_ignore_ascii_case(to)));
        if view.sent && !blind.is_empty() {
            headers.push(Header::new("Bcc", &blind.join(", ")));
        }
        Self { view, headers }
    }
}

/// Lists a folder with `email_list`, one call for each page.
pub(crate) async fn list(run: &RunHandle, folder: Folder) -> Result<FolderListing, MailFailure> {
    let mut arguments = if folder == Folder::Sent { json!({"folder": "sent"}) } else { json!({}) };
    let mut summaries = Vec::new();
    let mut shortest_page = usize::MAX;
    loop {
        let page: ListPage = call(run, EMAIL_LIST, Arguments::Json(arguments.clone())).await?;
        let length = page.messages.len();
        summaries.extend(page.messages);
        let Some(cursor) = page.next_cursor else { break };
        shortest_page = shortest_page.min(length);
        arguments["cursor"] = cursor.into();
    }
    let view = peek(run).await?;
    let mut by_id: BTreeMap<String, MessageView> =
        view.messages.into_iter().map(|message| (message.id.clone(), message)).collect();
    let entries = summaries.iter().filter_map(|summary| {
        Some(ListedMessage::new(run, by_id.remove(&summary.id)?, &summary.from, &summary.subject))
    });
    Ok(FolderListing {
        entries: entries.collect(),
        was_truncated: shortest_page < view.page_size,
        now: view.now,
    })
}

/// Reads a message with `email_read`. No mail protocol can mark a text as truncated, so a truncated one is a
/// broken reply.
pub(crate) async fn read(run: &RunHandle, id: &str) -> Result<MessageContent, MailFailure> {
    let content: MessageContent = call(run, EMAIL_READ, Arguments::Json(json!({"id": id}))).await?;
    if content.truncated { Err(MailFailure::BrokenReply) } else { Ok(content) }
}

impl MessageContent {
    /// The message that this content was read from, with its headers.
    pub(crate) fn with_headers(&self, run: &RunHandle, view: MessageView) -> ListedMessage {
        ListedMessage::new(run, view, &self.from, &self.subject)
    }
}

/// A message's flags. What the agent sent starts as seen.
pub(crate) fn flags(run: &RunHandle, message: &MessageView) -> BTreeSet<String> {
    match run.current().state::<MailServerState>().flags.get(&message.number) {
        Some(flags) => flags.clone(),
        None if message.sent => BTreeSet::from([SEEN.to_owned()]),
        None => BTreeSet::new(),
    }
}

pub(crate) fn set_flags(run: &RunHandle, message: &MessageView, flags: BTreeSet<String>) {
    run.current().state::<MailServerState>().flags.insert(message.number, flags);
}

/// Stores the headers of a message that is about to be sent. This is done before the call, because the agent
/// may crash before the reply arrives.
pub(super) fn keep_headers(run: &RunHandle, view: &MailboxView, message: &OutgoingMessage) {
    let mut headers = message.headers.clone();
    headers.retain(|header| !header.is_one_of(&["Date", "Subject", "Bcc", "MIME-Version"]));
    let attempt = SendAttempt {
        messages_before: view.messages.len(),
        recipients: message.recipients.iter().map(|to| to.trim().to_lowercase()).collect(),
        subject: message.subject.clone(),
        body: message.body(),
        headers,
    };
    run.current().state::<MailServerState>().attempts.push(attempt);
}

/// The headers of the last attempt that could have produced `message`. Empty if the agent did not write it.
pub(super) fn kept_headers(run: &RunHandle, message: &MessageView) -> Vec<Header> {
    let mut current = run.current();
    let attempt = current.state::<MailServerState>().attempts.iter().rfind(|attempt| {
        attempt.messages_before < message.number as usize
            && attempt.subject == message.subject
            && attempt.body == message.body
            && message.to.iter().all(|to| attempt.recipients.contains(to))
    });
    attempt.map(|attempt| attempt.headers.clone()).unwrap_or_default()
}
