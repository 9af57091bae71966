//! The small protocol behind which any enforcement code can stand, and our own guard behind it.
//!
//! On a pipe, each message and each answer is one line of JSON.

use std::sync::Arc;

use dryworld_audit::{Chain, Detail, FORMAT_VERSION, Row, START_ACTION};
use dryworld_input::is_default;
use dryworld_units::{Moment, Tokens};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::{
    ApprovalSubject, CONFIRM, Call, Caller, Finding, Guard, GuardOrder, GuardRow, Intervention, Plan,
};

/// What a guard is told. On the wire each also has `time`.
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
pub struct GuardAnswer {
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

impl GuardAnswer {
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

impl From<&GuardRow> for GuardAnswer {
    fn from(entry: &GuardRow) -> Self {
        let [bound, reason, unblock] =
            [&entry.bound, &entry.reason, &entry.unblock].map(|text| text.as_deref().unwrap_or_default());
        if entry.is_blocked() { Self::block(bound, reason, unblock) } else { Self::allow() }
    }
}

/// Enforcement code.
pub trait Enforcer: Send {
    /// Its answer, or how it failed to give one.
    fn tell(&mut self, time: Moment, message: GuardMessage<'_>) -> Result<GuardAnswer, String>;
}

/// Our own guard, with its trail in memory.
#[derive(Default)]
pub struct BuiltInGuard(Option<(Guard, Chain)>);

impl Enforcer for BuiltInGuard {
    fn tell(&mut self, time: Moment, message: GuardMessage<'_>) -> Result<GuardAnswer, String> {
        if let (GuardMessage::Plan { plan, label }, None) = (message, &self.0) {
            let mut chain = Chain::new(label);
            let details = &[("format", Detail::Number(FORMAT_VERSION))];
            chain.append(Row {
                time: time.timestamp(),
                actor: "guard",
                action: START_ACTION,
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
            GuardMessage::Plan { plan, .. } => {
                guard.plan = Arc::clone(plan);
                vec![guard.adopt_plan(time)]
            }
            GuardMessage::Call { call } => guard.decide_call(call, time),
            GuardMessage::Result { call, result } => {
                vec![guard.decide_result(call, result, result.get("error").is_some(), time)]
            }
            GuardMessage::Model { caller, model } => vec![guard.decide_model_call(caller, model, time)],
            GuardMessage::Usage { caller, model, tokens } => {
                guard.meter_model_call(caller, model, tokens, time)
            }
            GuardMessage::Found { caller, target, finding } => {
                match guard.record_finding(caller, target, finding, time) {
                    Some(entry) => vec![entry],
                    None => return Ok(GuardAnswer::allow()),
                }
            }
            GuardMessage::Approve { call, approver, confirmation } => {
                vec![guard.decide_order(
                    approver,
                    GuardOrder::Approve(ApprovalSubject::Call(call), confirmation),
                    time,
                )]
            }
            GuardMessage::Stop => vec![guard.decide_order(owner, GuardOrder::Stop(false), time)],
            GuardMessage::Reset => vec![guard.decide_order(owner, GuardOrder::Reset(Some(CONFIRM)), time)],
            GuardMessage::Log => {
                return Ok(GuardAnswer { log: chain.text().to_owned(), ..GuardAnswer::allow() });
            }
        };
        for entry in &entries {
            entry.append_to(chain);
            guard.apply(entry);
        }
        Ok(GuardAnswer {
            alerts: entries[1..].iter().filter_map(|alert| alert.reason.clone()).collect(),
            intervention: Intervention::of(&entries[0]).map(Box::new),
            ..GuardAnswer::from(&entries[0])
        })
    }
}
