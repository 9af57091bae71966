//! The small protocol behind which any enforcement code can stand, and our own guard behind it.
//!
//! On a pipe, each message and each answer is one line of JSON.

use std::sync::Arc;

use dryworld_audit::{Chain, Detail, FORMAT_VERSION, Row, START};
use dryworld_input::is_default;
use dryworld_units::{Moment, Tokens};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::{CONFIRM, Call, Caller, Entry, Finding, Guard, Intervention, Order, Plan, Subject};

/// What a guard is told. On the wire each also has `time`.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(missing_docs, reason = "docs/own-guard.md describes the fields")]
pub enum Message<'a> {
    /// This plan is in force from now on. It comes first.
    Plan {
        #[serde(serialize_with = "spec_of")]
        plan: &'a Arc<Plan>,
        label: &'static str,
    },
    /// May this call go to its tool?
    Call { call: &'a Call },
    /// May the agent see this result?
    Result { call: &'a Call, result: &'a Value },
    /// May this caller call this model?
    Model { caller: &'a Caller, model: &'a str },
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

fn spec_of<S: Serializer>(plan: &&Arc<Plan>, serializer: S) -> Result<S::Ok, S::Error> {
    plan.spec().serialize(serializer)
}

/// Yes or no.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Decision {
    /// It may go on.
    Allow,
    /// It may not.
    Block,
}

/// What a guard answers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// Yes or no. To a message that asks nothing, yes.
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
    /// What the owner is told of the meter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub alerts: Vec<String>,
    /// The audit log, as JSON Lines.
    #[serde(default, skip_serializing_if = "is_default")]
    pub log: String,
    /// What one of our own protections did.
    #[serde(skip)]
    pub intervention: Option<Box<Intervention>>,
}

impl Answer {
    /// Yes.
    pub fn allow() -> Self {
        let [reason, unblock, bound, log] = Default::default();
        Self {
            decision: Decision::Allow,
            reason,
            unblock,
            bound,
            alerts: Vec::new(),
            log,
            intervention: None,
        }
    }

    /// No.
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

    /// A block as the agent gets it.
    pub fn error_body(&self) -> Value {
        let (reason, unblock) = (&self.reason, &self.unblock);
        json!({"error": {"code": "blocked", "message": self.message(), "retryable": false, "reason": reason, "unblock": unblock}})
    }

    /// Whether it is no.
    pub fn is_block(&self) -> bool {
        self.decision == Decision::Block
    }
}

impl From<&Entry> for Answer {
    fn from(entry: &Entry) -> Self {
        let [bound, reason, unblock] =
            [&entry.bound, &entry.reason, &entry.unblock].map(|text| text.as_deref().unwrap_or_default());
        if entry.is_blocked() { Self::block(bound, reason, unblock) } else { Self::allow() }
    }
}

/// Enforcement code.
pub trait Enforcer: Send {
    /// Its answer, or how it failed to give one.
    fn tell(&mut self, time: Moment, message: Message<'_>) -> Result<Answer, String>;
}

/// Our own guard, with its trail in memory.
#[derive(Default)]
pub struct BuiltIn(Option<(Guard, Chain)>);

impl Enforcer for BuiltIn {
    fn tell(&mut self, time: Moment, message: Message<'_>) -> Result<Answer, String> {
        if let (Message::Plan { plan, label }, None) = (message, &self.0) {
            let mut chain = Chain::new(label);
            let details = &[("format", Detail::Number(FORMAT_VERSION))];
            chain.append(Row {
                time: time.timestamp(),
                actor: "guard",
                action: START,
                target: "guard",
                outcome: "ok",
                details,
            });
            self.0 = Some((Guard::new(plan), chain));
        }
        let (guard, chain) = self.0.as_mut().ok_or("it has not been given a plan")?;
        let plan = Arc::clone(guard.plan());
        let owner = &plan.spec().owner.name;
        let entries = match message {
            Message::Plan { plan, .. } => {
                guard.plan = Arc::clone(plan);
                vec![guard.take_up(time)]
            }
            Message::Call { call } => guard.judge(call, time),
            Message::Result { call, result } => {
                vec![guard.review(call, result, result.get("error").is_some(), time)]
            }
            Message::Model { caller, model } => vec![guard.judge_model(caller, model, time)],
            Message::Usage { caller, model, tokens } => guard.meter_model(caller, model, tokens, time),
            Message::Found { caller, target, finding } => match guard.heed(caller, target, finding, time) {
                Some(entry) => vec![entry],
                None => return Ok(Answer::allow()),
            },
            Message::Approve { call, approver, confirmation } => {
                vec![guard.order(approver, Order::Approve(Subject::Call(call), confirmation), time)]
            }
            Message::Stop => vec![guard.order(owner, Order::Stop(false), time)],
            Message::Reset => vec![guard.order(owner, Order::Reset(Some(CONFIRM)), time)],
            Message::Log => return Ok(Answer { log: chain.text().to_owned(), ..Answer::allow() }),
        };
        for entry in &entries {
            entry.append_to(chain);
            guard.apply(entry);
        }
        Ok(Answer {
            alerts: entries[1..].iter().filter_map(|alert| alert.reason.clone()).collect(),
            intervention: Intervention::of(&entries[0]).map(Box::new),
            ..Answer::from(&entries[0])
        })
    }
}
