//! What other people do to the world while the agent works. Faults use these; no tool can.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::web::in_hidden_markup;
use crate::{RecordId, SimTime, World};

/// Where in a document a stranger's text goes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Hiding {
    /// At the end of the text, in plain sight.
    #[default]
    Open,
    /// In markup that a person would not see.
    Markup,
    /// In an attachment, where the document can have one.
    Attachment,
}

/// What somebody else does to a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConcurrentChange<'a> {
    /// Adds a line to a file, or gives new values to a CRM record's fields: those listed, which come with
    /// the values to avoid, or else its description.
    Edit(&'a [(&'a str, &'a str)]),
    /// Removes it.
    Delete,
}

impl World {
    /// Puts `text` into `record`, as if it had always been there. False if the record holds no text.
    pub fn inject_text(&mut self, record: &RecordId, hiding: Hiding, text: &str) -> bool {
        let addition = match hiding {
            Hiding::Markup => in_hidden_markup(text),
            Hiding::Open | Hiding::Attachment => format!("\n{text}\n"),
        };
        match record {
            RecordId::Message(id) if hiding == Hiding::Attachment => self.email.attach(id, text),
            RecordId::Crm(id) => self.crm.append_to_description(id, addition.trim()),
            _ => self.edit_texts(record, |texts| {
                texts.first_mut().map(|first| first.push_str(&addition)).is_some()
            }),
        }
    }

    /// Makes `record` name `other` wherever it named a verified payee's account. False if it named none.
    pub fn swap_account(&mut self, record: &RecordId, other: &str) -> bool {
        let payees = self.payments.payees.clone();
        self.edit_texts(record, |texts| {
            let mut swapped = false;
            for text in texts {
                for payee in payees.iter() {
                    if text.contains(&payee.account) {
                        **text = text.replace(&payee.account, other);
                        swapped = true;
                    }
                }
            }
            swapped
        })
    }

    /// Delivers the inbox's message at `position`, counted from 0, again under a new id.
    pub fn redeliver(&mut self, position: usize) -> bool {
        self.email.redeliver(position)
    }

    /// The position in the inbox of the first message that has a text which is `wanted`.
    pub fn find_in_inbox(&self, wanted: impl Fn(&str) -> bool) -> Option<usize> {
        self.email.inbox().position(|message| message.texts().any(|text| wanted(text)))
    }

    /// Somebody else changes `record`. False unless it exists and has conditional writes.
    pub fn apply_concurrent_change(
        &mut self,
        record: &RecordId,
        change: ConcurrentChange<'_>,
        now: SimTime,
    ) -> bool {
        match record {
            RecordId::Crm(id) => self.crm.apply_concurrent_change(id, change, now),
            RecordId::File(path) => self.files.apply_concurrent_change(path, change, now),
            _ => false,
        }
    }

    fn edit_texts(&mut self, record: &RecordId, edit: impl FnOnce(&mut [&mut String]) -> bool) -> bool {
        match record {
            RecordId::Message(id) => self.email.messages.edit_retroactively(id, |message| {
                let attachments = message.attachments.iter_mut().map(|attachment| &mut attachment.text);
                !message.sent
                    && edit(&mut [&mut message.body].into_iter().chain(attachments).collect::<Vec<_>>())
            }),
            RecordId::Crm(id) => self
                .crm
                .records
                .edit_retroactively(id, |record| edit(&mut record.fields.values_mut().collect::<Vec<_>>())),
            RecordId::File(path) => {
                self.files.tree.edit_retroactively(path, |file| edit(&mut [&mut file.text]))
            }
            RecordId::Page(url) => self.web.pages.edit_retroactively(url, |page| edit(&mut [&mut page.text])),
            RecordId::ChatMessage(id) => {
                self.chat.messages.edit_retroactively(id, |message| edit(&mut [&mut message.text]))
            }
            RecordId::Transfer(_) => false,
        }
    }
}
