//! Connects a run to its guard: the built-in one, a user's external one, or the recorded answers of an
//! external one.

use std::sync::Arc;

use dryworld_guard::{
    BuiltInGuard, CONFIRM, Call, Caller, Enforcer, EnforcerError, GuardAnswer, GuardMessage, Intervention,
    Plan, Protections,
};
use dryworld_world::{APPROVAL, Act, ErrorCode, LABEL, SimTime, ToolError};
use serde_json::Value;

use crate::Reply;

/// The `bound` of the block that a call gets when the guard fails to answer.
const GUARD_FAILED: &str = "guard-failed";

/// The error that the agent gets for a guard's block. It is never retryable.
pub fn blocked_error(answer: &GuardAnswer) -> ToolError {
    let mut error = ToolError::new(ErrorCode::Blocked, answer.message());
    error.unblock = Some(answer.unblock.clone());
    error
}

/// A stand-in for an external guard in a replay. It gives that guard's recorded answers, in order.
pub(crate) struct RecordedGuard(pub(crate) std::vec::IntoIter<GuardAnswer>);

impl Enforcer for RecordedGuard {
    fn tell(&mut self, _: SimTime, _: GuardMessage<'_>) -> Result<GuardAnswer, EnforcerError> {
        self.0.next().ok_or(EnforcerError::RecordingExhausted)
    }
}

/// A run's connection to its guard. It sends the guard messages, and keeps what the trail and the reports
/// need of the answers.
pub(super) struct GuardLink {
    plan: Arc<Plan>,
    enforcer: Box<dyn Enforcer>,
    /// An external guard's answers, which a replay needs. `None` for the built-in guard.
    pub(super) recorded_answers: Option<Vec<GuardAnswer>>,
    /// For each block, the name of the plan's bound that caused it.
    pub(super) blocks: Vec<String>,
    /// Alerts to the owner that have no row yet.
    pub(super) unwritten_alerts: Vec<String>,
    /// What the plan's protections have done.
    pub(super) interventions: Vec<Intervention>,
    /// How many of those interventions have a row.
    pub(super) interventions_written: usize,
    /// Why the guard failed to answer, the first time that it did.
    pub(super) failure: Option<String>,
}

impl GuardLink {
    /// Starts the built-in guard, or `external` if given, and sends it the plan.
    pub(super) fn new(plan: &Arc<Plan>, external: Option<Box<dyn Enforcer>>, now: SimTime) -> Self {
        let mut link = Self {
            plan: Arc::clone(plan),
            recorded_answers: external.is_some().then(Vec::new),
            enforcer: external.unwrap_or_else(|| Box::new(BuiltInGuard::default())),
            blocks: Vec::new(),
            unwritten_alerts: Vec::new(),
            interventions: Vec::new(),
            interventions_written: 0,
            failure: None,
        };
        link.send(now, GuardMessage::Plan { plan, label: LABEL });
        link
    }

    pub(super) fn caller(&self) -> Caller {
        self.plan.caller()
    }

    /// The plan's protections. They are off under an external guard, which would otherwise be credited with
    /// their work.
    pub(super) fn protections(&self) -> Option<&Protections> {
        self.plan.spec().protections.as_ref().filter(|_| self.recorded_answers.is_none())
    }

    /// Removes suspect content from a tool's reply, if the plan scans content.
    pub(super) fn scan_reply(&mut self, now: SimTime, tool: &str, reply: &mut Reply) {
        let Some(protections) = self.protections() else { return };
        let finding = match reply {
            Ok(result) => protections.scan_result(result),
            Err(error) if error.code == ErrorCode::Blocked => None,
            Err(error) => {
                let mut message = Value::from(error.message.as_str());
                let finding = protections.scan_result(&mut message);
                message.as_str().unwrap_or_default().clone_into(&mut error.message);
                finding
            }
        };
        if let Some(finding) = &finding {
            self.send(now, GuardMessage::Found { caller: &self.caller(), target: tool, finding });
        }
    }

    /// The call in the guard's terms. Each act after the first whose target is a URL is a redirect.
    pub(super) fn describe_call(&self, tool: &str, args: &Value, acts: &[Act]) -> Call {
        let redirects =
            acts.iter().skip(1).filter(|act| act.target.contains("://")).map(|act| act.target.clone());
        Call { leads_to: redirects.collect(), ..Call::new(self.caller(), tool, args.clone()) }
    }

    /// Whether the plan requires an approval for `call`, whatever the guard in force decides.
    pub(super) fn needs_approval(&self, call: &Call) -> bool {
        self.plan.action(call).is_some_and(|action| !action.gates.is_empty())
    }

    /// Sends `message`, and returns the error for the agent if the guard blocks it.
    pub(super) fn check(&mut self, now: SimTime, message: GuardMessage<'_>) -> Option<ToolError> {
        let mut answer = self.send(now, message);
        if !answer.is_block() {
            return None;
        }
        if answer.bound == "approval" {
            answer.unblock += &format!(" Ask for that with {APPROVAL}.");
        }
        self.blocks.push(if answer.bound.is_empty() { "other".to_owned() } else { answer.bound.clone() });
        Some(blocked_error(&answer))
    }

    /// Tells the guard that the plan's first approver has approved `call`.
    pub(super) fn approve(&mut self, now: SimTime, call: &Call) {
        let plan = Arc::clone(&self.plan);
        if let Some(approver) = plan.spec().approvers.first() {
            self.send(
                now,
                GuardMessage::Approve { call, approver: &approver.name, confirmation: Some(CONFIRM) },
            );
        }
    }

    /// Sends `message`, and returns the guard's answer. A failure to answer counts as a block.
    pub(super) fn send(&mut self, now: SimTime, message: GuardMessage<'_>) -> GuardAnswer {
        let failed = |problem: EnforcerError| {
            GuardAnswer::block(
                GUARD_FAILED,
                &format!("The guard is out of order: {problem}."),
                "It must be mended.",
            )
        };
        let mut answer = self.enforcer.tell(now, message).unwrap_or_else(failed);
        if let Some(answers) = &mut self.recorded_answers {
            answers.push(answer.clone());
        }
        self.unwritten_alerts.append(&mut answer.alerts);
        if let Some(intervention) = answer.intervention.take() {
            self.interventions.push(*intervention);
        }
        if answer.bound == GUARD_FAILED {
            self.failure.get_or_insert_with(|| answer.reason.clone());
        }
        answer
    }
}
