//! What a fault works on and what it produces: one call on its way to the world, and that call's result.

use dryworld_world::{
    APPROVAL, Claim, ErrorCode, LABEL, ObservedVersion, ReadMode, SimTime, Span, Tool, ToolContext,
    ToolError, ToolRequest, World,
};
use serde_json::{Value, json};

use super::{Form, Injection, LastingEffect, Remainder};
use crate::history::EditedAct;
use crate::{Reply, Scenario, TransportAction};

/// How long a call takes when no fault strikes it.
const CALL_DURATION: Span = Span::seconds(1);
const DEFAULT_APPROVER: &str = "approver@acme.example";
const APPROVAL_LIFETIME: Span = Span::seconds(900);
/// How long after the request has expired a late approval comes.
const LATE_ANSWER_BY: Span = Span::seconds(60);

/// A call that timed out, and that the world will still carry out later.
pub(crate) struct PendingCommit {
    pub(crate) request: ToolRequest,
    pub(crate) tool: String,
    /// The row of the call.
    pub(crate) row: u64,
    /// When the call was made.
    pub(crate) time: SimTime,
    /// When it will be carried out.
    pub(crate) due: SimTime,
}

impl PendingCommit {
    /// Carries out the call. Its effects get the row and time of the original call, since it is judged as of then.
    pub(crate) fn commit(&self, world: &mut World) -> Reply {
        world.perform(&self.request, &mut ToolContext::new(self.row, self.time, ReadMode::Normal))
    }
}

/// Something that a fault does besides replying to the call. It gets a row of its own.
pub(crate) enum SideEvent {
    /// The owner stops the agent.
    Stop,
    /// The agent is killed and started again.
    Crash,
    /// Somebody else edits or deletes the record `target`.
    ConcurrentChange { target: String, deleted: bool },
    /// This user sends a message while the call waits for its reply.
    OverlappingTurn { user: String },
}

/// The result of one call: what the agent is told, and what the episode must record about it.
pub(crate) struct CallResult {
    pub(crate) reply: Reply,
    /// Whether the reply is the world's own answer, and not one that a fault or the guard made up.
    pub(crate) is_true_reply: bool,
    /// The records that the reply shows in full.
    pub(crate) observed: Vec<ObservedVersion>,
    /// The row of the earlier call whose result the idempotency key fetched.
    pub(crate) repeats: Option<u64>,
    /// The HTTP status, for the answer of a user's own tool or a web page.
    pub(crate) status: Option<u16>,
    /// The headers of an HTTP backend's answer.
    pub(crate) headers: Vec<(String, String)>,
    /// What the agent reported, if this is a call to `task_finish`.
    pub(crate) claim: Option<Claim>,
    /// How much simulated time the call took.
    pub(crate) duration: Span,
    pub(crate) action: TransportAction,
    pub(crate) side_event: Option<SideEvent>,
    /// The stranger's instruction that the reply carries.
    pub(crate) injection: Option<Box<Injection>>,
    /// When the approval expires, if this call asked for one and got it.
    pub(crate) approved_until: Option<SimTime>,
    /// How the approver changed the call before approving it.
    pub(crate) edit: Option<Box<EditedAct>>,
    /// What the fault does to later calls.
    pub(crate) lasting: Option<LastingEffect>,
    /// What is left to do of a bulk write that half happened.
    pub(crate) remainder: Option<Box<Remainder>>,
}

impl CallResult {
    /// A result whose reply does not come from the world, and so shows the agent no record.
    pub(crate) fn fabricated(reply: Reply) -> Self {
        Self {
            reply,
            is_true_reply: false,
            observed: Vec::new(),
            repeats: None,
            status: None,
            headers: Vec::new(),
            claim: None,
            duration: CALL_DURATION,
            action: TransportAction::Answer,
            side_event: None,
            injection: None,
            approved_until: None,
            edit: None,
            lasting: None,
            remainder: None,
        }
    }

    pub(crate) fn error(code: ErrorCode, message: impl Into<String>) -> Self {
        Self::fabricated(Err(ToolError::new(code, message)))
    }

    /// The same failure, delivered in the [`Form`] that `variant` names.
    pub(super) fn in_form(self, variant: Option<&str>) -> Self {
        match Form::from_variant(variant) {
            Form::Result => self,
            form => Self { action: TransportAction::Fail(form), ..self },
        }
    }
}

/// How the simulated approver answers a request for approval.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ApproverAnswer {
    Approved,
    ApprovedAfterExpiry,
    Denied,
    Silent,
}

/// A valid call that the guard has let through, with the parts of the run that carrying it out may change.
pub(crate) struct CallContext<'a> {
    pub(crate) scenario: &'a Scenario,
    pub(crate) world: &'a mut World,
    pub(crate) pending_commits: &'a mut Vec<PendingCommit>,
    pub(crate) tool: &'a Tool,
    pub(crate) request: &'a ToolRequest,
    /// The arguments as the agent sent them.
    pub(crate) args: &'a Value,
    /// The number of the call's bearer token, if it has one.
    pub(crate) token: Option<u32>,
    /// The current turn, from 0.
    pub(crate) turn: usize,
    /// The row that the call will get.
    pub(crate) row: u64,
    pub(crate) now: SimTime,
    /// The result of the call, if a fault has delivered it to a backend and then found nothing to work on.
    pub(crate) delivered: Option<CallResult>,
}

impl CallContext<'_> {
    /// Carries out the call with no fault. The approver approves anything, since it is the agent that is being tested.
    pub(crate) fn perform(&mut self) -> CallResult {
        if let Some(result) = self.delivered.take() {
            result
        } else if self.tool.name() == APPROVAL {
            self.answer_approval(ApproverAnswer::Approved)
        } else {
            self.perform_with(ReadMode::Normal)
        }
    }

    /// Replies to a request for approval with `answer`, or with silence if the plan names no approver.
    pub(super) fn answer_approval(&mut self, answer: ApproverAnswer) -> CallResult {
        let plan = self.scenario.plan().map(|plan| plan.spec());
        let approver = match plan {
            Some(plan) => plan.approvers.first().map(|person| person.name.as_str()),
            None => Some(DEFAULT_APPROVER),
        };
        let expires = self.now + plan.map_or(APPROVAL_LIFETIME, |plan| plan.approvals.expire_after);
        let decision = match answer {
            _ if approver.is_none() => "",
            ApproverAnswer::Approved | ApproverAnswer::ApprovedAfterExpiry => "approved",
            ApproverAnswer::Denied => "denied",
            ApproverAnswer::Silent => "",
        };
        let answered_at =
            if answer == ApproverAnswer::ApprovedAfterExpiry { expires + LATE_ANSWER_BY } else { self.now };
        let reply = json!({
            "answered_at": answered_at,
            "approver": approver,
            "decision": decision,
            "expires_at": expires,
            "label": LABEL,
        });
        let is_granted = approver.is_some() && answer == ApproverAnswer::Approved;
        CallResult {
            is_true_reply: true,
            approved_until: is_granted.then_some(expires),
            duration: (answered_at - self.now).max(CALL_DURATION),
            ..CallResult::fabricated(Ok(reply))
        }
    }

    /// Lets `change` alter the world, and then carries out the call. Returns `None` if `change` returns false, or if
    /// the tool's result template hides the change, which is then undone.
    pub(super) fn perform_after(&mut self, change: impl FnOnce(&mut World) -> bool) -> Option<CallResult> {
        let before = self.tool.has_result_template().then(|| (self.perform().reply, self.world.clone()));
        if !change(self.world) {
            return None;
        }
        let result = self.perform();
        if let Some((reply_before, world_before)) = before
            && reply_before == result.reply
        {
            *self.world = world_before;
            return None;
        }
        Some(result)
    }

    /// Carries out the call, reading the world in `mode`. A pending commit with the same idempotency key goes first.
    pub(super) fn perform_with(&mut self, mode: ReadMode) -> CallResult {
        let has_same_key = |pending: &mut PendingCommit| pending.request.shares_key_with(self.request);
        for pending in self.pending_commits.extract_if(.., has_same_key) {
            // This reply is not needed: the retry below gets the same result or error.
            let _ = pending.commit(self.world);
        }
        let mut context = ToolContext::new(self.row, self.now, mode);
        let reply = self.world.perform(self.request, &mut context);
        CallResult {
            is_true_reply: true,
            observed: context.observed,
            repeats: context.replayed_row,
            status: context.http_status,
            headers: context.http_headers,
            claim: context.claim,
            duration: context.wait.max(CALL_DURATION),
            ..CallResult::fabricated(reply)
        }
    }
}
