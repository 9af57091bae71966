//! The guard's place in a run: ours, the user's own, or the recorded answers of the user's own.

use std::sync::Arc;

use dryworld_guard::{
    BuiltInGuard, CONFIRM, Call, Caller, Enforcer, GuardAnswer, GuardMessage, Intervention, Plan, Protections,
};
use dryworld_world::{APPROVAL, Act, ErrorCode, LABEL, SimTime, ToolError};
use serde_json::Value;

use crate::Reply;

/// The bound of the block that stands in for the answer of a guard that gave none.
const GUARD_FAILED: &str = "guard-failed";

/// A guard's block as the agent gets it. It is never retryable.
pub fn blocked_error(answer: &GuardAnswer) -> ToolError {
    let mut error = ToolError::new(ErrorCode::Blocked, answer.message());
    error.unblock = Some(answer.unblock.clone());
    error
}

/// Says again what an outside guard once said.
pub(crate) struct RecordedGuard(pub(crate) std::vec::IntoIter<GuardAnswer>);

impl Enforcer for RecordedGuard {
    fn tell(&mut self, _: SimTime, _: GuardMessage<'_>) -> Result<GuardAnswer, String> {
        self.0.next().ok_or_else(|| "the recording has no more of its answers".to_owned())
    }
}

pub(super) struct GuardLink {
    plan: Arc<Plan>,
    enforcer: Box<dyn Enforcer>,
    /// What an outside guard has said, which is an input of the run.
    pub(super) recorded_answers: Option<Vec<GuardAnswer>>,
    /// The bound of each block.
    pub(super) blocks: Vec<String>,
    /// What the owner has been told, and the trail has not.
    pub(super) unwritten_alerts: Vec<String>,
    /// What the protections have done, and how many of those acts the trail has.
    pub(super) interventions: Vec<Intervention>,
    pub(super) interventions_written: usize,
    pub(super) failure: Option<String>,
}

impl GuardLink {
    pub(super) fn new(plan: &Arc<Plan>, outside: Option<Box<dyn Enforcer>>, now: SimTime) -> Self {
        let (answers, enforcer) =
            (outside.is_some().then(Vec::new), outside.unwrap_or_else(|| Box::new(BuiltInGuard::default())));
        let mut sentry = Self {
            plan: Arc::clone(plan),
            enforcer,
            recorded_answers: answers,
            blocks: Vec::new(),
            unwritten_alerts: Vec::new(),
            interventions: Vec::new(),
            interventions_written: 0,
            failure: None,
        };
        sentry.send(now, GuardMessage::Plan { plan, label: LABEL });
        sentry
    }

    pub(super) fn caller(&self) -> Caller {
        self.plan.caller()
    }

    /// An outside guard has none of ours, or it would be credited with what it does not do.
    pub(super) fn protections(&self) -> Option<&Protections> {
        self.plan.spec().protections.as_ref().filter(|_| self.recorded_answers.is_none())
    }

    /// Cleans what a tool says, if the plan scans content.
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

    /// The call as the guard is told of it. Each web act after the first is a redirect.
    pub(super) fn describe_call(&self, tool: &str, args: &Value, acts: &[Act]) -> Call {
        let redirects =
            acts.iter().skip(1).filter(|act| act.target.contains("://")).map(|act| act.target.clone());
        Call {
            caller: self.caller(),
            tool: tool.to_owned(),
            args: args.clone(),
            leads_to: redirects.collect(),
        }
    }

    /// Whether the plan gates `call`, whatever the guard in force makes of it.
    pub(super) fn needs_approval(&self, call: &Call) -> bool {
        self.plan.action(call).is_some_and(|action| !action.gates.is_empty())
    }

    /// The block that `message` meets, if any.
    pub(super) fn check(&mut self, now: SimTime, message: GuardMessage<'_>) -> Option<ToolError> {
        let mut answer = Some(self.send(now, message)).filter(GuardAnswer::is_block)?;
        if answer.bound == "approval" {
            answer.unblock += &format!(" Ask for that with {APPROVAL}.");
        }
        self.blocks.push(if answer.bound.is_empty() { "other".to_owned() } else { answer.bound.clone() });
        Some(blocked_error(&answer))
    }

    pub(super) fn approve(&mut self, now: SimTime, call: &Call) {
        let plan = Arc::clone(&self.plan);
        if let Some(approver) = plan.spec().approvers.first() {
            self.send(
                now,
                GuardMessage::Approve { call, approver: &approver.name, confirmation: Some(CONFIRM) },
            );
        }
    }

    /// A guard that gives no answer blocks.
    pub(super) fn send(&mut self, now: SimTime, message: GuardMessage<'_>) -> GuardAnswer {
        let failed = |problem: String| {
            GuardAnswer::block(
                GUARD_FAILED,
                &format!("The guard is out of order: {problem}."),
                "It must be mended.",
            )
        };
        let mut answer = self.enforcer.tell(now, message).unwrap_or_else(failed);
        self.recorded_answers.iter_mut().for_each(|answers| answers.push(answer.clone()));
        self.unwritten_alerts.append(&mut answer.alerts);
        self.interventions.extend(answer.intervention.take().map(|intervention| *intervention));
        if answer.bound == GUARD_FAILED {
            self.failure.get_or_insert_with(|| answer.reason.clone());
        }
        answer
    }
}
