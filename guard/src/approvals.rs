//! Approvals: which calls need one, and how a call uses one or asks for it.

use dryworld_audit::Hash;
use dryworld_units::Moment;
use serde::{Deserialize, Serialize};

use crate::action::is_above;
use crate::block::{Block, Bound};
use crate::{Action, Call, Capability, Gate, Guard, GuardRow};

/// An approver must be able to read all that they approve, so a longer call is blocked.
const MAX_APPROVED_ARGS_CHARS: usize = 64_000;

/// A request for a person to approve one call, and their decision if they have made one. It is forgotten once it is
/// used or has expired.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Approval {
    /// Its name in orders, such as `apr-1`.
    pub id: String,
    /// The tool of the call that it is bound to.
    pub tool: String,
    /// That call's arguments, redacted.
    pub args: String,
    /// The user whom the agent was serving, as redacted text.
    #[serde(default)]
    pub user: Option<String>,
    /// Why it is needed.
    pub reason: String,
    /// Whether it needs CONFIRM or a reason code.
    pub high_stakes: bool,
    /// When it expires.
    pub expires: Moment,
    /// The digest of the call.
    pub(crate) request: Hash,
    /// It is never saved, so that only a signed order can give one.
    #[serde(skip)]
    pub(crate) answer: Option<ApproverDecision>,
}

/// A person's yes or no to an [`Approval`].
#[derive(Debug, Clone)]
pub(crate) struct ApproverDecision {
    pub(crate) granted: bool,
    pub(crate) by: String,
    pub(crate) at: Moment,
}

impl Guard {
    /// Whether a person has decided on the request `id`, and that decision still stands.
    pub fn is_decided(&self, id: &str) -> bool {
        self.state.approvals.iter().any(|approval| approval.id == id && approval.answer.is_some())
    }

    /// Why `action` needs an approval now: its own gates, and those that follow from what the agent did earlier.
    pub(crate) fn gates(&self, action: &Action) -> Vec<Gate> {
        let usage = &self.state.usage;
        let mut gates = action.gates.clone();
        // Once the agent has read a credential, anything that it sends or writes may hold it.
        let sends_or_writes = action.goes_outside || action.capability != Capability::Read;
        if usage.holds_credential && sends_or_writes && !gates.contains(&Gate::Credential) {
            gates.push(Gate::Credential);
        }
        let is_doubted = action.confidence_digest.is_some_and(|digest| usage.low_confidence.contains(digest));
        if is_doubted && !gates.contains(&Gate::Confidence) {
            gates.push(Gate::Confidence);
        }
        gates
    }

    /// Whether the approver of `action` must also type CONFIRM or give a reason code.
    pub(crate) fn is_high_stakes(&self, action: &Action) -> bool {
        let confirm_above = &self.plan.spec().money.confirm_above;
        self.gates(action).iter().any(|gate| match gate {
            Gate::Money => action.amount.is_some_and(|amount| is_above(amount, confirm_above)),
            Gate::Outsider | Gate::Tool | Gate::Confidence => false,
            Gate::Terms | Gate::Credential | Gate::Permissions | Gate::Legal | Gate::Ceiling => true,
        })
    }

    /// Completes the `row` of a gated call. The call uses its approval if it has one, and is otherwise blocked.
    pub(crate) fn seek_approval(&self, call: &Call, action: &Action, row: GuardRow) -> GuardRow {
        if call.redacted_args(usize::MAX).chars().count() > MAX_APPROVED_ARGS_CHARS {
            let reason = "This needs an approval, and is too long for an approver to be shown.";
            let unblock =
                format!("The call must have at most {MAX_APPROVED_ARGS_CHARS} characters of arguments.");
            return row.blocked_by(Block::new(Bound::Arguments, reason, unblock));
        }
        let high_stakes = self.is_high_stakes(action);
        // An approval that was given while the stakes were low does not count once they are high.
        let existing = self.state.find_approval(row.time, |approval| {
            Some(approval.request) == row.request && (approval.high_stakes || !high_stakes)
        });
        let Some(Approval { id, expires, answer: Some(decision), .. }) = existing else {
            return self.request_approval(call, action, existing, GuardRow { high_stakes, ..row });
        };
        if !decision.granted {
            let reason = format!("{} denied this call, in {id}.", decision.by);
            let unblock = format!(
                "{} must change that decision, before {expires} or on a new request after it.",
                self.plan.approver_names()
            );
            return row.blocked_by(Block::new(Bound::Approval, reason, unblock));
        }
        GuardRow {
            approval: Some(id.clone()),
            approver: Some(decision.by.clone()),
            decision: Some("approved".to_owned()),
            decided: Some(decision.at),
            ..row
        }
    }

    /// Blocks the call with a request for approval. If one is already `pending`, its id and its expiry are kept.
    fn request_approval(
        &self,
        call: &Call,
        action: &Action,
        pending: Option<&Approval>,
        row: GuardRow,
    ) -> GuardRow {
        let (id, expires) = match pending {
            Some(approval) => (approval.id.clone(), approval.expires),
            None => (self.state.next_approval_id(), row.time + self.plan.spec().approvals.expire_after),
        };
        let gates: Vec<&str> = self.gates(action).into_iter().map(Gate::as_str).collect();
        let reason = format!("This needs a person's approval, because it {}.", gates.join(" and "));
        let how = if row.high_stakes { ", with CONFIRM or a reason code" } else { "" };
        let unblock = format!(
            "{} must approve request {id}{how}. Then the same call goes through, once.",
            self.plan.approver_names()
        );
        let args = Some(call.redacted_args(MAX_APPROVED_ARGS_CHARS));
        GuardRow { approval: Some(id), expires: Some(expires), args, ..row }.blocked_by(Block::new(
            Bound::Approval,
            reason,
            unblock,
        ))
    }
}
