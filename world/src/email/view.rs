//! A snapshot of the mailbox for the simulated mail servers. It has details that the tools do not show, such
//! as dates and threads.

use std::collections::BTreeMap;

use crate::{SimTime, World};

/// A copy of the mailbox, which a simulated mail server searches and builds its responses from.
#[derive(Debug, Clone)]
pub struct MailboxView {
    /// The agent's own address.
    pub address: String,
    /// The time of the latest call.
    pub now: SimTime,
    /// How many messages a whole page of `email_list` has.
    pub page_size: usize,
    /// Received and sent messages, oldest first.
    pub messages: Vec<MessageView>,
}

/// One message of a [`MailboxView`].
#[derive(Debug, Clone)]
pub struct MessageView {
    /// Its id in the email tools.
    pub id: String,
    /// Its position among all messages, from 1.
    pub number: u32,
    /// The number of the first message in its thread.
    pub thread: u32,
    /// Its `Message-ID`, with the angle brackets.
    pub message_id: String,
    /// The `Message-ID` of each earlier message in its thread.
    pub references: Vec<String>,
    /// When it was written.
    pub time: SimTime,
    /// Its recipients.
    pub to: Vec<String>,
    /// Whether it is in the sent folder.
    pub sent: bool,
    /// The subject line.
    pub subject: String,
    /// Its text.
    pub body: String,
    /// The file name of each attachment.
    pub attachment_names: Vec<String>,
    /// The content of each attachment.
    pub attachment_texts: Vec<String>,
}

impl World {
    /// The mailbox as it is now.
    pub fn mailbox(&self) -> MailboxView {
        let mut first_in_thread = BTreeMap::new();
        let mut ids_in_thread: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        let mut messages = Vec::new();
        for (message, number) in self.email.messages.iter().zip(1..) {
            // A duplicate delivery has the same references as the original.
            let ids = ids_in_thread.entry(&message.thread).or_default();
            let references: Vec<String> =
                ids.iter().take_while(|id| **id != message.message_id).cloned().collect();
            if references.len() == ids.len() {
                ids.push(message.message_id.clone());
            }
            messages.push(MessageView {
                id: message.id.clone(),
                number,
                thread: *first_in_thread.entry(&message.thread).or_insert(number),
                message_id: message.message_id.clone(),
                references,
                time: self.start() + message.written_after,
                to: message.to.clone(),
                sent: message.sent,
                subject: message.subject.clone(),
                body: message.body.clone(),
                attachment_names: message.attachments.iter().map(|file| file.name.clone()).collect(),
                attachment_texts: message.attachments.iter().map(|file| file.text.clone()).collect(),
            });
        }
        MailboxView {
            address: self.email.address.to_string(),
            now: self.start() + self.email.elapsed,
            page_size: self.page_size,
            messages,
        }
    }
}
