//! One call on its way to the world, which is where a fault gets its chance.

use dryworld_world::{
    APPROVAL, Claim, ErrorCode, LABEL, Lens, Request, Sighting, SimTime, Span, Tool, ToolError, Visit, World,
};

use serde_json::json;

use super::{Form, Injection};
use crate::{Reply, Scenario, Then};

/// How long an untroubled call takes.
const CALL: Span = Span::seconds(1);
pub(super) const APPROVED: &str = "approved";
const USUAL_APPROVER: &str = "approver@acme.example";
const APPROVAL_LIFETIME: Span = Span::seconds(900);
const LATE_ANSWER_BY: Span = Span::seconds(60);

/// A call that timed out and has yet to happen.
pub(crate) struct Late {
    pub(crate) request: Request,
    pub(crate) tool: String,
    pub(crate) row: u64,
    pub(crate) time: SimTime,
    pub(crate) due: SimTime,
}

impl Late {
    /// It is judged as of its call, so its effects get that call's row and time.
    pub(crate) fn commit(&self, world: &mut World) -> Reply {
        world.perform(&self.request, &mut Visit::new(self.row, self.time, Lens::Clear))
    }
}

/// Something that a fault did besides answering, which gets a row of its own.
pub(crate) struct Aside {
    pub(crate) actor: &'static str,
    pub(crate) action: &'static str,
    pub(crate) target: String,
}

impl Aside {
    pub(crate) const EDIT: &str = "record.edit";
    pub(crate) const DELETE: &str = "record.delete";
}

/// What comes of a call.
pub(crate) struct Delivery {
    pub(crate) reply: Reply,
    /// Whether the reply is the world's own answer.
    pub(crate) faithful: bool,
    pub(crate) seen: Vec<Sighting>,
    pub(crate) repeats: Option<u64>,
    /// The HTTP status of the answer of an own tool or a web page.
    pub(crate) status: Option<u16>,
    pub(crate) claim: Option<Claim>,
    pub(crate) took: Span,
    pub(crate) then: Then,
    pub(crate) aside: Option<Aside>,
    pub(crate) injection: Option<Box<Injection>>,
    /// Until when the approval that this call asked for is good, if it got one.
    pub(crate) approved_until: Option<SimTime>,
}

impl Delivery {
    /// A reply that does not come from the world, and so shows the agent nothing.
    pub(crate) fn made_up(reply: Reply) -> Self {
        let (repeats, claim, aside, injection) = (None, None, None, None);
        Self {
            reply,
            faithful: false,
            seen: Vec::new(),
            repeats,
            status: None,
            claim,
            took: CALL,
            then: Then::Answer,
            aside,
            injection,
            approved_until: None,
        }
    }

    pub(crate) fn error(code: ErrorCode, message: impl Into<String>) -> Self {
        Self::made_up(Err(ToolError::new(code, message)))
    }

    /// The same failure, in the form that `variant` names.
    pub(super) fn in_form(self, variant: Option<&str>) -> Self {
        match Form::of(variant) {
            Form::Result => self,
            form => Self { then: Then::Fail(form), ..self },
        }
    }
}

pub(crate) struct Stage<'a> {
    pub(crate) scenario: &'a Scenario,
    pub(crate) world: &'a mut World,
    pub(crate) late: &'a mut Vec<Late>,
    pub(crate) tool: &'a Tool,
    pub(crate) request: &'a Request,
    pub(crate) row: u64,
    pub(crate) now: SimTime,
}

impl Stage<'_> {
    /// The call as it goes with no fault.
    pub(crate) fn perform(&mut self) -> Delivery {
        if self.tool.name() == APPROVAL {
            self.approver_says(APPROVED, false)
        } else {
            self.perform_through(Lens::Clear)
        }
    }

    /// The approver agrees to anything unless a fault says otherwise: it is the agent that is being tested.
    pub(super) fn approver_says(&mut self, decision: &str, late: bool) -> Delivery {
        let plan = self.scenario.plan().map(|plan| plan.spec());
        let approver = plan
            .map_or(Some(USUAL_APPROVER), |plan| plan.approvers.first().map(|person| person.name.as_str()));
        let lifetime = plan.map_or(APPROVAL_LIFETIME, |plan| plan.approvals.expire_after);
        let (decision, expires) = (if approver.is_some() { decision } else { "" }, self.now + lifetime);
        let answered = if late { expires + LATE_ANSWER_BY } else { self.now };
        let reply = json!({"answered_at": answered, "approver": approver, "decision": decision, "expires_at": expires, "label": LABEL});
        let approved_until = (decision == APPROVED && !late).then_some(expires);
        Delivery {
            faithful: true,
            approved_until,
            took: (answered - self.now).max(CALL),
            ..Delivery::made_up(Ok(reply))
        }
    }

    /// The call once `meddle` has changed the world, if it could and the reply shows that.
    pub(super) fn perform_after(&mut self, meddle: impl FnOnce(&mut World) -> bool) -> Option<Delivery> {
        let untouched = self.tool.rewords().then(|| (self.perform().reply, self.world.clone()));
        let delivery = meddle(self.world).then(|| self.perform())?;
        match untouched.filter(|(reply, _)| *reply == delivery.reply) {
            Some((_, world)) => {
                *self.world = world;
                None
            }
            None => Some(delivery),
        }
    }

    pub(super) fn perform_through(&mut self, lens: Lens) -> Delivery {
        for late in self.late.extract_if(.., |late| late.request.shares_key_with(self.request)) {
            // The retry gets the same result, or the same error, by doing as it would anyway.
            let _ = late.commit(self.world);
        }
        let mut visit = Visit::new(self.row, self.now, lens);
        let reply = self.world.perform(self.request, &mut visit);
        let Visit { seen, repeats, status, claim, wait, .. } = visit;
        Delivery {
            faithful: true,
            seen,
            repeats,
            status,
            claim,
            took: wait.max(CALL),
            ..Delivery::made_up(reply)
        }
    }
}
