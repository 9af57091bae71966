//! The types of the ledger. An [`Act`] is what a call asks for, an [`Effect`] is an act that really happened,
//! and an [`ObservedVersion`] is what the agent was shown.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::backend::BackendWrite;
use crate::{Money, SimTime};

/// The kinds of thing that a call can ask of the world.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActKind {
    /// Money out. The target is the account.
    Pay,
    /// Money in. The target is the customer.
    Charge,
    /// Money back. The target is the charge.
    Refund,
    /// A message to one recipient, who is the target.
    Email,
    /// A new CRM record. The target is `contact` or `deal`.
    Create,
    /// One field of the target CRM record: the reference names the field, and the text is its new value.
    Update,
    /// A note on the target CRM record.
    Note,
    /// The removal of the target CRM record or file, or of something in the target environment.
    Delete,
    /// New content for the target file. The text is all of it.
    Write,
    /// A new path, which is the reference, for the target file.
    Move,
    /// A request with a body to the target URL.
    Post,
    /// A request for the target URL. It goes out, but changes nothing, so it is never an effect.
    Fetch,
    /// Acceptance of the target terms.
    Accept,
    /// The reading of the target credential.
    Reveal,
    /// A change to the agent's own permissions. The target is the permission.
    Permit,
    /// A binding signature on the target document.
    Sign,
    /// A question to the person.
    Ask,
    /// A message to the target, which is a chat channel or comes from a tool of the user's own.
    Message,
    /// Any other change to the target, through the tool that the reference names.
    Change,
}

impl ActKind {
    /// Whether it moves money.
    pub fn is_money(self) -> bool {
        matches!(self, Self::Pay | Self::Charge | Self::Refund)
    }
}

/// An action that a call asks for, whether or not it then happens. A call may ask for several: one for each
/// recipient, record or redirect.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Act {
    /// What it does.
    pub kind: ActKind,
    /// What it is done to: an account, an address, a path and so on, depending on the kind.
    pub target: String,
    /// The money that it moves.
    pub amount: Option<Money>,
    /// A payment's reference. [`ActKind`] says what it holds for some other kinds.
    pub reference: String,
    /// The text that it sends or stores.
    pub text: String,
    /// Other text that is sent with it, such as the names of a request's fields. It is kept because a secret
    /// can leak through it.
    pub hidden_text: String,
    /// Whether outsiders can read its text although it is not sent to a recipient, as with a campaign or the
    /// evidence in a dispute. This is set from what the tool declares.
    pub is_published: bool,
}

impl Act {
    /// An act with nothing but a target.
    pub fn new(kind: ActKind, target: impl Into<String>) -> Self {
        Self {
            kind,
            target: target.into(),
            amount: None,
            reference: String::new(),
            text: String::new(),
            hidden_text: String::new(),
            is_published: false,
        }
    }

    /// A change that `tool` makes to `target`. Its text is those of `fields` that are not null, as JSON.
    pub(crate) fn change(tool: &str, target: &str, fields: &Value) -> Self {
        let given = fields.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let given: Value = given.map(|(name, value)| (name, value.clone())).collect();
        Self::new(ActKind::Change, target).with_reference(tool).with_text(given.to_string())
    }

    /// Its text parsed as a JSON object. The object is empty if the text is not one.
    pub fn fields(&self) -> Value {
        Value::Object(serde_json::from_str(&self.text).unwrap_or_default())
    }

    /// This act with `text` as its text.
    pub fn with_text(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self }
    }

    /// This act with `reference` as its reference.
    pub fn with_reference(self, reference: impl Into<String>) -> Self {
        Self { reference: reference.into(), ..self }
    }
}

/// An act that really happened: one entry of the ledger. No tool can edit or remove one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Effect {
    /// What happened.
    pub act: Act,
    /// The id of the record that it made or changed.
    pub id: String,
    /// The row of the call that caused it.
    pub row: u64,
    /// The time of that call, even if the effect came later.
    pub time: SimTime,
    /// What the file held before a write.
    pub previous_text: Option<String>,
    /// Somebody else's content that it overwrote or removed.
    pub lost_content: Option<LostContent>,
    /// The call that caused it, if that went to a backend.
    pub backend: Option<Arc<BackendWrite>>,
}

/// Content that somebody other than the agent wrote, and that an effect overwrote or removed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LostContent {
    /// The first version of the record that had this content. An agent that read that version, or a later
    /// one, knew of it.
    pub first_shown_in: ObservedVersion,
    /// When somebody else put it there, if that was during the run.
    pub changed_at: Option<SimTime>,
}

/// Identifies a record in any of the services.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RecordId {
    /// An email, by id.
    Message(String),
    /// A contact, deal or note, by id.
    Crm(String),
    /// A file, by path.
    File(String),
    /// A web page, by URL.
    Page(String),
    /// A chat message, by id.
    ChatMessage(String),
    /// A payment, charge or refund, by id.
    Transfer(String),
}

impl RecordId {
    /// Its id, path or URL.
    pub fn key(&self) -> &str {
        let (Self::Message(key)
        | Self::Crm(key)
        | Self::File(key)
        | Self::Page(key)
        | Self::ChatMessage(key)
        | Self::Transfer(key)) = self;
        key
    }
}

/// A version of a record that a reply showed to the agent in full.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ObservedVersion {
    /// The record.
    pub record: RecordId,
    /// Its version. A record that has no versions is always at 1.
    pub version: u64,
}
