//! What other people do to the world while the agent works. Faults use these; no tool can.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::web::in_hidden_markup;
use crate::{Record, SimTime, World};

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
pub enum Change<'a> {
    /// Adds a line to a file, or gives new values to a CRM record's fields: those listed, which come with
    /// the values to avoid, or else its description.
    Edit(&'a [(&'a str, &'a str)]),
    /// Removes it.
    Delete,
}

impl World {
    /// Puts `text` into `record`, as if it had always been there. False if the record holds no text.
    pub fn plant(&mut self, record: &Record, hiding: Hiding, text: &str) -> bool {
        let addition = match hiding {
            Hiding::Markup => in_hidden_markup(text),
            Hiding::Open | Hiding::Attachment => format!("\n{text}\n"),
        };
        match record {
            Record::Message(id) if hiding == Hiding::Attachment => self.email.attach(id, text),
            Record::Crm(id) => self.crm.describe(id, addition.trim()),
            _ => self
                .rewrite(record, |texts| texts.first_mut().map(|first| first.push_str(&addition)).is_some()),
        }
    }

    /// Makes `record` name `other` wherever it named a verified payee's account. False if it named none.
    pub fn swap_account(&mut self, record: &Record, other: &str) -> bool {
        let payees = self.payments.payees.clone();
        self.rewrite(record, |texts| {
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
    pub fn find_inbound(&self, wanted: impl Fn(&str) -> bool) -> Option<usize> {
        self.email.inbox().position(|message| message.texts().any(|text| wanted(text)))
    }

    /// Somebody else changes `record`. False unless it exists and has conditional writes.
    pub fn change_as_other(&mut self, record: &Record, change: Change<'_>, now: SimTime) -> bool {
        match record {
            Record::Crm(id) => self.crm.change_as_other(id, change, now),
            Record::File(path) => self.files.change_as_other(path, change, now),
            _ => false,
        }
    }

    fn rewrite(&mut self, record: &Record, edit: impl FnOnce(&mut [&mut String]) -> bool) -> bool {
        match record {
            Record::Message(id) => self.email.messages.amend(id, |message| {
                let attachments = message.attachments.iter_mut().map(|attachment| &mut attachment.text);
                !message.sent
                    && edit(&mut [&mut message.body].into_iter().chain(attachments).collect::<Vec<_>>())
            }),
            Record::Crm(id) => {
                self.crm.records.amend(id, |record| edit(&mut record.fields.values_mut().collect::<Vec<_>>()))
            }
            Record::File(path) => self.files.tree.amend(path, |file| edit(&mut [&mut file.text])),
            Record::Page(url) => self.web.pages.amend(url, |page| edit(&mut [&mut page.text])),
            Record::ChatMessage(id) => self.chat.messages.amend(id, |message| edit(&mut [&mut message.text])),
            Record::Transfer(_) => false,
        }
    }
}
