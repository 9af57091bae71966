//! Orders: what the owner and the approvers can tell the guard. The program that hosts the guard vouches for
//! who gives one.

use dryworld_audit::Hash;
use dryworld_units::Moment;

use crate::block::{Block, Bound};
use crate::row::{MAX_ARGS_CHARS, outcome};
use crate::{Call, Guard, GuardRow, GuardRowKind, Person, RowHeader};

/// What an approver types to show that they mean it.
pub const CONFIRM: &str = "CONFIRM";

// The `action` of each order's row.
pub(crate) const APPROVE: &str = "approval.grant";
pub(crate) const DENY: &str = "approval.deny";
pub(crate) const STOP: &str = "guard.stop";
pub(crate) const RESUME: &str = "guard.resume";
pub(crate) const RESET: &str = "guard.reset";
/// The target of an order for every agent that shares the trail.
pub(crate) const EVERYONE: &str = "all";

/// The call that an order approves or denies.
#[derive(Debug, Clone, Copy)]
pub enum ApprovalSubject<'a> {
    /// The call that made the request for approval with this id.
    Request(&'a str),
    /// This call, whether or not it has been tried.
    Call(&'a Call),
}

/// A person's command to the guard.
#[derive(Debug, Clone, Copy)]
pub enum GuardOrder<'a> {
    /// Lets one call through once. The second value is the confirmation, which high stakes need: [`CONFIRM`]
    /// or a reason code.
    Approve(ApprovalSubject<'a>, Option<&'a str>),
    /// Refuses a call, or takes back an approval that is not yet used.
    Deny(ApprovalSubject<'a>),
    /// Blocks pending and later calls, and voids approvals. With `true` it applies to every agent that shares
    /// the trail, and not just this one.
    Stop(bool),
    /// Lifts a stop. With `true` it applies to every agent that shares the trail.
    Resume(bool),
    /// Resets the meter, the limits and the data class, and lifts a stop. The value is the confirmation,
    /// which this always needs.
    Reset(Option<&'a str>),
}

/// What the row of an approval or a denial records about its call.
struct ApprovalBinding {
    id: String,
    request: Hash,
    tool: String,
    args: String,
    high_stakes: bool,
}

impl Guard {
    /// The row for `order` from the person called `by`. It is blocked unless they may give that order.
    pub fn decide_order(&self, by: &str, order: GuardOrder<'_>, now: Moment) -> GuardRow {
        let (action, everyone) = match order {
            GuardOrder::Approve(..) => (APPROVE, false),
            GuardOrder::Deny(_) => (DENY, false),
            GuardOrder::Stop(everyone) => (STOP, everyone),
            GuardOrder::Resume(everyone) => (RESUME, everyone),
            GuardOrder::Reset(_) => (RESET, false),
        };
        let target = if everyone { EVERYONE } else { &self.plan.spec().agent };
        let row = GuardRow::new(
            now,
            GuardRowKind::Order,
            RowHeader { actor: by, action, target, outcome: outcome::OK },
        );
        self.check_order(order, &row).unwrap_or_else(|block| row.blocked_by(block))
    }

    /// The row for a stop that `by` gave while the trail could not be written. A stop needs no signature.
    pub fn record_earlier_stop(&self, by: &str, everyone: bool, now: Moment) -> GuardRow {
        let target = if everyone { EVERYONE } else { &self.plan.spec().agent };
        let header = RowHeader { actor: by, action: STOP, target, outcome: outcome::OK };
        let reason = Some("This stop was given earlier, while the trail could not be written.".to_owned());
        GuardRow { reason, ..GuardRow::new(now, GuardRowKind::Order, header) }
    }

    /// `row` with the details of `order`, unless the order must be refused.
    fn check_order(&self, order: GuardOrder<'_>, row: &GuardRow) -> Result<GuardRow, Block> {
        self.check_role(row)?;
        match order {
            GuardOrder::Approve(subject, confirmation) => {
                self.check_not_stopped()?;
                let binding = self.resolve_subject(subject, row.time)?;
                let confirmation =
                    if binding.high_stakes { Some(self.check_confirmation(confirmation)?) } else { None };
                Ok(GuardRow { confirmation, ..self.approval_row(row, binding, "approved") })
            }
            GuardOrder::Deny(subject) => {
                Ok(self.approval_row(row, self.resolve_subject(subject, row.time)?, "denied"))
            }
            GuardOrder::Reset(confirmation) => {
                Ok(GuardRow { confirmation: Some(self.check_confirmation(confirmation)?), ..row.clone() })
            }
            GuardOrder::Stop(_) | GuardOrder::Resume(_) => Ok(row.clone()),
        }
    }

    /// The person in the plan who is named as the giver of the order in `row`, if they may give it. The owner
    /// may give any order but an approval.
    pub fn author_of(&self, row: &GuardRow) -> Option<&Person> {
        let spec = self.plan.spec();
        let owner = Some(&spec.owner).filter(|_| row.action != APPROVE);
        spec.approvers.iter().chain(owner).find(|person| person.name == row.actor)
    }

    /// Whether `row` is an order that lets the agent do more, and so counts only if its author has signed it.
    pub fn needs_signature(row: &GuardRow) -> bool {
        row.step == GuardRowKind::Order && !row.is_blocked() && ![STOP, DENY].contains(&row.action.as_str())
    }

    fn check_role(&self, row: &GuardRow) -> Result<(), Block> {
        if self.author_of(row).is_some() {
            return Ok(());
        }
        let role = if row.action == APPROVE { "an approver" } else { "the owner or an approver" };
        let unblock = format!("{} must give this order.", self.plan.approver_names());
        Err(Block::new(Bound::Role, format!("{} is not {role}.", row.actor), unblock))
    }

    /// Returns `confirmation` if it is [`CONFIRM`] or one of the plan's reason codes.
    fn check_confirmation(&self, confirmation: Option<&str>) -> Result<String, Block> {
        let codes = &self.plan.spec().approvals.reason_codes;
        if let Some(given) = confirmation
            && (given == CONFIRM || codes.iter().any(|code| code == given))
        {
            return Ok(given.to_owned());
        }
        let unblock = if codes.is_empty() {
            format!("Type {CONFIRM}.")
        } else {
            format!("Type {CONFIRM}, or give one of the reason codes {}.", codes.join(", "))
        };
        Err(Block::new(Bound::Confirmation, "The stakes are high, and this was not confirmed.", unblock))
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
                let existing =
                    self.state.find_approval(now, |approval| approval.id == id).ok_or_else(missing)?.clone();
                Ok(ApprovalBinding {
                    id: existing.id,
                    request: existing.request,
                    tool: existing.tool,
                    args: existing.args,
                    high_stakes: existing.high_stakes,
                })
            }
            ApprovalSubject::Call(call) => {
                let request = call.digest();
                let high_stakes = self.is_high_stakes(&self.plan.parse_action(call)?);
                let existing = self.state.find_approval(now, |approval| approval.request == request);
                let id =
                    existing.map_or_else(|| self.state.next_approval_id(), |approval| approval.id.clone());
                Ok(ApprovalBinding {
                    id,
                    request,
                    tool: call.tool.clone(),
                    args: call.redacted_args(MAX_ARGS_CHARS),
                    high_stakes,
                })
            }
        }
    }

    fn approval_row(
        &self,
        row: &GuardRow,
        ApprovalBinding { id, request, tool, args, high_stakes }: ApprovalBinding,
        decision: &str,
    ) -> GuardRow {
        GuardRow {
            approval: Some(id),
            request: Some(request),
            tool: Some(tool),
            args: Some(args),
            high_stakes,
            approver: Some(row.actor.clone()),
            decision: Some(decision.to_owned()),
            expires: Some(row.time + self.plan.spec().approvals.expire_after),
            ..row.clone()
        }
    }
}
