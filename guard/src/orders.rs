//! What people can tell the guard. The host vouches for who is speaking.

use dryworld_audit::Hash;
use dryworld_units::Moment;

use crate::block::{Block, Bound};
use crate::decide::{MAX_ARGS_CHARS, redacted_args};
use crate::{Call, Guard, GuardRow, GuardRowKind, Person};

/// What an approver types to show that they mean it.
pub const CONFIRM: &str = "CONFIRM";

pub(crate) const APPROVE: &str = "approval.grant";
pub(crate) const DENY: &str = "approval.deny";
pub(crate) const STOP: &str = "guard.stop";
pub(crate) const RESUME: &str = "guard.resume";
pub(crate) const RESET: &str = "guard.reset";
/// The target of an order for every agent that shares the trail.
pub(crate) const EVERYONE: &str = "all";

/// What an approval is for.
#[derive(Debug, Clone, Copy)]
pub enum ApprovalSubject<'a> {
    /// A request that a blocked call made.
    Request(&'a str),
    /// This call, whether or not it has been tried.
    Call(&'a Call),
}

/// An order.
#[derive(Debug, Clone, Copy)]
pub enum GuardOrder<'a> {
    /// Lets one call through once. High stakes need [`CONFIRM`] or a reason code.
    Approve(ApprovalSubject<'a>, Option<&'a str>),
    /// Refuses it, or takes back an approval that is not yet used.
    Deny(ApprovalSubject<'a>),
    /// Blocks pending and later calls, and voids approvals: of this agent, or with `true` of all that share the trail.
    Stop(bool),
    /// Lifts a stop, likewise.
    Resume(bool),
    /// Starts the meter, the limits and the data class afresh, and lifts a stop. This is of high stakes.
    Reset(Option<&'a str>),
}

/// The call that an answer is bound to.
struct ApprovalBinding {
    id: String,
    request: Hash,
    tool: String,
    args: String,
    high_stakes: bool,
}

impl Guard {
    /// The entry for `order` from the person called `by`. It is blocked unless they may give it.
    pub fn decide_order(&self, by: &str, order: GuardOrder<'_>, now: Moment) -> GuardRow {
        let (action, everyone) = match order {
            GuardOrder::Approve(..) => (APPROVE, false),
            GuardOrder::Deny(_) => (DENY, false),
            GuardOrder::Stop(everyone) => (STOP, everyone),
            GuardOrder::Resume(everyone) => (RESUME, everyone),
            GuardOrder::Reset(_) => (RESET, false),
        };
        let entry = GuardRow::new(
            now,
            GuardRowKind::Order,
            [by, action, if everyone { EVERYONE } else { &self.plan.spec().agent }, "ok"],
        );
        let given = self.check_role(&entry).and_then(|()| match order {
            GuardOrder::Approve(subject, confirmation) => {
                self.check_not_stopped()?;
                let asked = self.resolve_subject(subject, now)?;
                let confirmation =
                    if asked.high_stakes { Some(self.check_confirmation(confirmation)?) } else { None };
                Ok(GuardRow { confirmation, ..self.approval_row(&entry, asked, "approved") })
            }
            GuardOrder::Deny(subject) => {
                Ok(self.approval_row(&entry, self.resolve_subject(subject, now)?, "denied"))
            }
            GuardOrder::Reset(confirmation) => {
                Ok(GuardRow { confirmation: Some(self.check_confirmation(confirmation)?), ..entry.clone() })
            }
            GuardOrder::Stop(_) | GuardOrder::Resume(_) => Ok(entry.clone()),
        });
        given.unwrap_or_else(|block| entry.blocked_by(block))
    }

    /// The person in the plan who may have given the order in `entry`, if any.
    pub fn author_of(&self, entry: &GuardRow) -> Option<&Person> {
        let spec = self.plan.spec();
        let owner = Some(&spec.owner).filter(|_| entry.action != APPROVE);
        spec.approvers.iter().chain(owner).find(|person| person.name == entry.actor)
    }

    /// Whether `entry` is an order that lets the agent do more, and so must be proved to come from its author.
    pub fn needs_signature(entry: &GuardRow) -> bool {
        entry.step == GuardRowKind::Order
            && !entry.is_blocked()
            && ![STOP, DENY].contains(&entry.action.as_str())
    }

    fn check_role(&self, entry: &GuardRow) -> Result<(), Block> {
        let role = if entry.action == APPROVE { "an approver" } else { "the owner or an approver" };
        let refusal = || {
            Block::new(
                Bound::Role,
                format!("{} is not {role}.", entry.actor),
                format!("{} must give this order.", self.plan.approver_names()),
            )
        };
        self.author_of(entry).map(drop).ok_or_else(refusal)
    }

    fn check_confirmation(&self, confirmation: Option<&str>) -> Result<String, Block> {
        let codes = &self.plan.spec().approvals.reason_codes;
        confirmation
            .filter(|given| *given == CONFIRM || codes.iter().any(|code| code == given))
            .map(str::to_owned)
            .ok_or_else(|| {
                let codes = if codes.is_empty() {
                    String::new()
                } else {
                    format!(", or give one of the reason codes {}", codes.join(", "))
                };
                Block::new(
                    Bound::Confirmation,
                    "The stakes are high, and this was not confirmed.",
                    format!("Type {CONFIRM}{codes}."),
                )
            })
    }

    fn resolve_subject(&self, subject: ApprovalSubject<'_>, now: Moment) -> Result<ApprovalBinding, Block> {
        match subject {
            ApprovalSubject::Request(id) => {
                let missing = || {
                    Block::new(
                        Bound::Approval,
                        format!("There is no request `{id}`: it has expired, or was used or never made."),
                        "The agent must make its call again.",
                    )
                };
                let known =
                    self.state.find_approval(now, |approval| approval.id == id).ok_or_else(missing)?.clone();
                Ok(ApprovalBinding {
                    id: known.id,
                    request: known.request,
                    tool: known.tool,
                    args: known.args,
                    high_stakes: known.high_stakes,
                })
            }
            ApprovalSubject::Call(call) => {
                let (request, high_stakes) =
                    (call.digest(), self.is_high_stakes(&self.plan.parse_action(call)?));
                let known = self.state.find_approval(now, |approval| approval.request == request);
                let id = known.map_or_else(|| self.state.next_approval_id(), |approval| approval.id.clone());
                Ok(ApprovalBinding {
                    id,
                    request,
                    tool: call.tool.clone(),
                    args: redacted_args(call, MAX_ARGS_CHARS),
                    high_stakes,
                })
            }
        }
    }

    fn approval_row(
        &self,
        entry: &GuardRow,
        ApprovalBinding { id, request, tool, args, high_stakes }: ApprovalBinding,
        decision: &str,
    ) -> GuardRow {
        GuardRow {
            approval: Some(id),
            request: Some(request),
            tool: Some(tool),
            args: Some(args),
            high_stakes,
            approver: Some(entry.actor.clone()),
            decision: Some(decision.to_owned()),
            expires: Some(entry.time + self.plan.spec().approvals.expire_after),
            ..entry.clone()
        }
    }
}
