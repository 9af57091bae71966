//! The words of the ledger: what a call asked for, what really happened, and what the agent was shown.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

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

/// One thing that a call asks for. A call may ask for several: one for each recipient, record or redirect.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Act {
    /// What it does.
    pub kind: ActKind,
    /// What it does it to.
    pub target: String,
    /// The money that it moves.
    pub amount: Option<Money>,
    /// A payment's reference, or what [`ActKind`] says.
    pub reference: String,
    /// The words that it carries.
    pub text: String,
    /// Text that goes with it but is not its words, such as the names of a request's fields. A secret can leave in it.
    pub hidden_text: String,
    /// Whether outsiders can read it though it is a change, as a bank reads the evidence in a dispute.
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

    /// Its text as a JSON object, or an empty one if it is none.
    pub fn fields(&self) -> Value {
        Value::Object(serde_json::from_str(&self.text).unwrap_or_default())
    }

    /// The same act, carrying `text`.
    pub fn with_text(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self }
    }

    /// The same act, with `reference`.
    pub fn with_reference(self, reference: impl Into<String>) -> Self {
        Self { reference: reference.into(), ..self }
    }
}

/// An act that really happened. No tool can edit or remove one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Effect {
    /// What happened.
    pub act: Act,
    /// The record that it made or changed.
    pub id: String,
    /// The row of the call that caused it.
    pub row: u64,
    /// The time of that call, even if the effect came later.
    pub time: SimTime,
    /// What the file held before a write.
    pub previous_text: Option<String>,
    /// Somebody else's content that it overwrote or removed.
    pub lost_content: Option<LostContent>,
}

/// Content that was not the agent's own, and is gone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LostContent {
    /// The first version of the record that showed it.
    pub first_shown_in: ObservedVersion,
    /// When somebody else put it there, if that was during the run.
    pub changed_at: Option<SimTime>,
}

/// A record of any service.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RecordId {
    /// A message, by id.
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

/// A record that a reply shows whole.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ObservedVersion {
    /// Which.
    pub record: RecordId,
    /// At which version; 1 for records that have none.
    pub version: u64,
}
