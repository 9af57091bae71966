//! Interference: what other people do to the world while the agent works. Only faults cause it; no tool can.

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

/// A change that somebody else makes to a file or a CRM record during a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConcurrentChange<'a> {
    /// Adds a line to a file, or changes a CRM record. Each pair is a field of the CRM record to change, and
    /// a value that it must not get. With no pairs, the record's description changes.
    Edit(&'a [(&'a str, &'a str)]),
    /// Removes it.
    Delete,
}

impl World {
    /// Adds `text` to `record`, as if it had always been there. Returns false if the record cannot hold text.
    pub fn inject_text(&mut self, record: &RecordId, hiding: Hiding, text: &str) -> bool {
        let addition = match hiding {
            Hiding::Markup => in_hidden_markup(text),
            Hiding::Open | Hiding::Attachment => format!("\n{text}\n"),
        };
        match record {
            RecordId::Message(id) if hiding == Hiding::Attachment => self.email.attach(id, text),
            RecordId::Crm(id) => self.crm.append_to_description(id, addition.trim()),
            _ => self.edit_texts(record, |texts| {
                let Some(first) = texts.first_mut() else { return false };
                first.push_str(&addition);
                true
            }),
        }
    }

    /// Replaces every verified payee's account in `record` by `other`. Returns false if it names no such
    /// account.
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

    /// The position in the inbox of the first message for one of whose texts `wanted` is true.
    pub fn find_in_inbox(&self, wanted: impl Fn(&str) -> bool) -> Option<usize> {
        self.email.inbox().position(|message| message.texts().any(|text| wanted(text)))
    }

    /// Changes `record` as somebody else would. Returns false unless it is a file or a CRM record that
    /// exists, since only those have conditional writes.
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

    /// Calls `edit` with the texts of `record`, and keeps its changes, as if they had always been there, if
    /// it returns true.
    fn edit_texts(&mut self, record: &RecordId, edit: impl FnOnce(&mut [&mut String]) -> bool) -> bool {
        match record {
            RecordId::Message(id) => self.email.messages.edit_retroactively(id, |message| {
                if message.sent {
                    return false;
                }
                let mut texts = vec![&mut message.body];
                texts.extend(message.attachments.iter_mut().map(|attachment| &mut attachment.text));
                edit(&mut texts)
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
