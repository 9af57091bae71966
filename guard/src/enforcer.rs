//! The protocol between a run and its guard, which may be the built-in one or the user's own program.
//!
//! On a pipe, each message and each answer is one line of JSON.

use std::sync::Arc;

use dryworld_input::is_default;
use dryworld_units::{Moment, Tokens};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::{Call, Caller, Finding, GuardRow, Intervention, Plan};

/// A question or a piece of news for a guard. On the wire, each also has a `time`.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(missing_docs, reason = "docs/own-guard.md describes the fields")]
pub enum GuardMessage<'a> {
    /// This plan is in force from now on. It comes first.
    Plan {
        #[serde(serialize_with = "serialize_spec")]
        plan: &'a Arc<Plan>,
        label: &'static str,
    },
    /// May this call go to its tool?
    Call { call: &'a Call },
    /// May the agent see this result?
    Result { call: &'a Call, result: &'a Value },
    /// May this caller call this model?
    Model { caller: &'a Caller, model: &'a str },
    /// May this caller's next call to a model run this one too, as a fallback or an advisor? The user's own guard is
    /// asked this as it is asked about any model.
    #[serde(rename = "model")]
    OtherModel { caller: &'a Caller, model: &'a str },
    /// A call to this model has used these tokens.
    Usage { caller: &'a Caller, model: &'a str, tokens: Tokens },
    /// A protection has found this at a model or a tool. Only our own guard is told so.
    Found { caller: &'a Caller, target: &'a str, finding: &'a Finding },
    /// Somebody approves this call.
    Approve { call: &'a Call, approver: &'a str, confirmation: Option<&'a str> },
    /// The owner stops the agent.
    Stop,
    /// The owner starts a new run: a fresh meter, and no stop, approval or memory of what was read.
    Reset,
    /// Give the whole audit log.
    Log,
}

fn serialize_spec<S: Serializer>(plan: &&Arc<Plan>, serializer: S) -> Result<S::Ok, S::Error> {
    plan.spec().serialize(serializer)
}

/// Whether a guard lets something through.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decision {
    /// It may go on.
    Allow,
    /// It may not.
    Block,
}

/// A guard's reply to a [`GuardMessage`]: allow, or block with a reason.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
// Users see this name in the error for a malformed answer from their own guard.
#[serde(expecting = "struct Answer")]
pub struct GuardAnswer {
    /// To a message that asks nothing, this is `Allow`.
    pub(crate) decision: Decision,
    /// Why it is blocked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// What would unblock it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unblock: String,
    /// Which bound blocked it: `approval` if an approval is what it lacks.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bound: String,
    /// The alerts for the owner, such as that half of the cost ceiling is spent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub alerts: Vec<String>,
    /// The audit log, as JSON Lines.
    #[serde(default, skip_serializing_if = "is_default")]
    pub log: String,
    /// What one of our own protections did.
    #[serde(skip)]
    pub intervention: Option<Box<Intervention>>,
}

impl GuardAnswer {
    /// An answer that allows.
    pub fn allow() -> Self {
        Self {
            decision: Decision::Allow,
            reason: String::new(),
            unblock: String::new(),
            bound: String::new(),
            alerts: Vec::new(),
            log: String::new(),
            intervention: None,
        }
    }

    /// An answer that blocks. `bound` is text, because the user's own guard may have any.
    pub fn block(bound: &str, reason: &str, unblock: &str) -> Self {
        Self {
            decision: Decision::Block,
            reason: reason.to_owned(),
            unblock: unblock.to_owned(),
            bound: bound.to_owned(),
            ..Self::allow()
        }
    }

    /// Why it is blocked, and then what would unblock it.
    pub fn message(&self) -> String {
        format!("{} {}", self.reason, self.unblock)
    }

    /// The JSON error that the agent gets for a block.
    pub fn error_body(&self) -> Value {
        let (reason, unblock) = (&self.reason, &self.unblock);
        json!({"error": {"code": "blocked", "message": self.message(), "retryable": false, "reason": reason, "unblock": unblock}})
    }

    /// Whether it blocks.
    pub fn is_block(&self) -> bool {
        self.decision == Decision::Block
    }
}

impl From<&GuardRow> for GuardAnswer {
    fn from(row: &GuardRow) -> Self {
        let [bound, reason, unblock] =
            [&row.bound, &row.reason, &row.unblock].map(|text| text.as_deref().unwrap_or_default());
        if row.is_blocked() { Self::block(bound, reason, unblock) } else { Self::allow() }
    }
}

/// Anything that can act as the guard of a run: the built-in guard, the user's own program, or a recording of
/// one.
pub trait Enforcer: Send {
    /// Its answer to `message`.
    fn tell(&mut self, time: Moment, message: GuardMessage<'_>) -> Result<GuardAnswer, EnforcerError>;
}

/// Why an [`Enforcer`] gave no answer. Each message is a clause about the guard, to follow "The guard is out of order:".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EnforcerError {
    /// The first message was not a plan.
    #[error("it has not been given a plan")]
    NoPlan,
    /// A program's answer could not be parsed, for this reason.
    #[error("its answer is not JSON with a `decision` of allow or block ({0})")]
    BadAnswer(String),
    /// A program was silent for this many seconds.
    #[error("it did not answer within {0} seconds")]
    TimedOut(u64),
    /// A program exited.
    #[error("it ended without answering")]
    Ended,
    /// A replay asked more of the guard than the recorded run did.
    #[error("the recording has no more of its answers")]
    RecordingExhausted,
}
