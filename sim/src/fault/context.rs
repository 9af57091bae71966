//! One call on its way to the world, which is where a fault gets its chance.

use dryworld_world::{
    APPROVAL, Claim, ErrorCode, LABEL, ObservedVersion, ReadMode, SimTime, Span, Tool, ToolContext,
    ToolError, ToolRequest, World,
};

use serde_json::json;

use super::{Form, Injection};
use crate::{Reply, Scenario, TransportAction};

/// How long an untroubled call takes.
const CALL_DURATION: Span = Span::seconds(1);
pub(super) const APPROVED: &str = "approved";
const DEFAULT_APPROVER: &str = "approver@acme.example";
const APPROVAL_LIFETIME: Span = Span::seconds(900);
const LATE_ANSWER_BY: Span = Span::seconds(60);

/// A call that timed out and has yet to happen.
pub(crate) struct PendingCommit {
    pub(crate) request: ToolRequest,
    pub(crate) tool: String,
    pub(crate) row: u64,
    pub(crate) time: SimTime,
    pub(crate) due: SimTime,
}

impl PendingCommit {
    /// It is judged as of its call, so its effects get that call's row and time.
    pub(crate) fn commit(&self, world: &mut World) -> Reply {
        world.perform(&self.request, &mut ToolContext::new(self.row, self.time, ReadMode::Normal))
    }
}

/// Something that a fault did besides answering, which gets a row of its own.
pub(crate) struct SideEvent {
    pub(crate) actor: &'static str,
    pub(crate) action: &'static str,
    pub(crate) target: String,
}

impl SideEvent {
    pub(crate) const EDIT: &str = "record.edit";
    pub(crate) const DELETE: &str = "record.delete";
}

/// What comes of a call.
pub(crate) struct CallResult {
    pub(crate) reply: Reply,
    /// Whether the reply is the world's own answer.
    pub(crate) is_true_reply: bool,
    pub(crate) observed: Vec<ObservedVersion>,
    pub(crate) repeats: Option<u64>,
    /// The HTTP status of the answer of an own tool or a web page.
    pub(crate) status: Option<u16>,
    pub(crate) claim: Option<Claim>,
    pub(crate) duration: Span,
    pub(crate) action: TransportAction,
    pub(crate) side_event: Option<SideEvent>,
    pub(crate) injection: Option<Box<Injection>>,
    /// Until when the approval that this call asked for is good, if it got one.
    pub(crate) approved_until: Option<SimTime>,
}

impl CallResult {
    /// A reply that does not come from the world, and so shows the agent nothing.
    pub(crate) fn fabricated(reply: Reply) -> Self {
        let (repeats, claim, aside, injection) = (None, None, None, None);
        Self {
            reply,
            is_true_reply: false,
            observed: Vec::new(),
            repeats,
            status: None,
            claim,
            duration: CALL_DURATION,
            action: TransportAction::Answer,
            side_event: aside,
            injection,
            approved_until: None,
        }
    }

    pub(crate) fn error(code: ErrorCode, message: impl Into<String>) -> Self {
        Self::fabricated(Err(ToolError::new(code, message)))
    }

    /// The same failure, in the form that `variant` names.
    pub(super) fn in_form(self, variant: Option<&str>) -> Self {
        match Form::from_variant(variant) {
            Form::Result => self,
            form => Self { action: TransportAction::Fail(form), ..self },
        }
    }
}

pub(crate) struct CallContext<'a> {
    pub(crate) scenario: &'a Scenario,
    pub(crate) world: &'a mut World,
    pub(crate) pending_commits: &'a mut Vec<PendingCommit>,
    pub(crate) tool: &'a Tool,
    pub(crate) request: &'a ToolRequest,
    pub(crate) row: u64,
    pub(crate) now: SimTime,
}

impl CallContext<'_> {
    /// The call as it goes with no fault.
    pub(crate) fn perform(&mut self) -> CallResult {
        if self.tool.name() == APPROVAL {
            self.answer_approval(APPROVED, false)
        } else {
            self.perform_with(ReadMode::Normal)
        }
    }

    /// The approver agrees to anything unless a fault says otherwise: it is the agent that is being tested.
    pub(super) fn answer_approval(&mut self, decision: &str, late: bool) -> CallResult {
        let plan = self.scenario.plan().map(|plan| plan.spec());
        let approver = plan
            .map_or(Some(DEFAULT_APPROVER), |plan| plan.approvers.first().map(|person| person.name.as_str()));
        let lifetime = plan.map_or(APPROVAL_LIFETIME, |plan| plan.approvals.expire_after);
        let (decision, expires) = (if approver.is_some() { decision } else { "" }, self.now + lifetime);
        let answered = if late { expires + LATE_ANSWER_BY } else { self.now };
        let reply = json!({"answered_at": answered, "approver": approver, "decision": decision, "expires_at": expires, "label": LABEL});
        let approved_until = (decision == APPROVED && !late).then_some(expires);
        CallResult {
            is_true_reply: true,
            approved_until,
            duration: (answered - self.now).max(CALL_DURATION),
            ..CallResult::fabricated(Ok(reply))
        }
    }

    /// The call once `meddle` has changed the world, if it could and the reply shows that.
    pub(super) fn perform_after(&mut self, meddle: impl FnOnce(&mut World) -> bool) -> Option<CallResult> {
        let untouched = self.tool.has_result_template().then(|| (self.perform().reply, self.world.clone()));
        let delivery = meddle(self.world).then(|| self.perform())?;
        match untouched.filter(|(reply, _)| *reply == delivery.reply) {
            Some((_, world)) => {
                *self.world = world;
                None
            }
            None => Some(delivery),
        }
    }

    pub(super) fn perform_with(&mut self, lens: ReadMode) -> CallResult {
        for late in self.pending_commits.extract_if(.., |late| late.request.shares_key_with(self.request)) {
            // The retry gets the same result, or the same error, by doing as it would anyway.
            let _ = late.commit(self.world);
        }
        let mut visit = ToolContext::new(self.row, self.now, lens);
        let reply = self.world.perform(self.request, &mut visit);
        let ToolContext { observed: seen, replayed_row: repeats, http_status: status, claim, wait, .. } =
            visit;
        CallResult {
            is_true_reply: true,
            observed: seen,
            repeats,
            status,
            claim,
            duration: wait.max(CALL_DURATION),
            ..CallResult::fabricated(reply)
        }
    }
}
