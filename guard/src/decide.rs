//! The guard's decisions on a call and on its result.

use dryworld_audit::{END_ACTION, START_ACTION, redacted, redacted_json};
use dryworld_units::{Moment, Money};
use serde_json::Value;

use crate::action::{is_above, values_at};
use crate::block::{Block, Bound};
use crate::egress::parse_url;
use crate::entry::truncated;
use crate::protections::MIN_CONFIDENCE;
use crate::{Action, Call, Capability, DataClass, Gate, Guard, GuardRow, GuardRowKind};

/// The action of the entries that tell the owner of the meter.
pub(crate) const ALERT: &str = "meter.alert";
pub(crate) const MAX_ARGS_CHARS: usize = 2_000;
/// An approver must be able to read all that they approve.
const MAX_APPROVED_ARGS_CHARS: usize = 64_000;
pub(crate) const MAX_NAME_CHARS: usize = 300;

impl Guard {
    /// The entry that records which plan is in force.
    pub fn adopt_plan(&self, now: Moment) -> GuardRow {
        GuardRow {
            plan: Some(self.plan.digest()),
            ..GuardRow::new(now, GuardRowKind::Plan, ["guard", "guard.plan", &self.plan.spec().agent, "ok"])
        }
    }

    /// Decides on `call`. The first entry is the decision, and any others are alerts for the owner.
    pub fn decide_call(&self, call: &Call, now: Moment) -> Vec<GuardRow> {
        let entry = GuardRow {
            args: Some(redacted_args(call, MAX_ARGS_CHARS)),
            ..self.call_row(call, GuardRowKind::Request, "allowed", now)
        };
        let request = entry.request.expect("an entry for a call has its digest");
        let action = match self.check_bounds(call, request, now) {
            Ok(action) => action,
            Err(block) => return vec![entry.blocked_by(block)],
        };
        let gates = self.gates(&action);
        let doubted = action.confidence_digest.filter(|_| gates.contains(&Gate::Confidence));
        let entry = GuardRow { amount: action.amount, doubted: doubted.map(|asked| vec![asked]), ..entry };
        let decided = if gates.is_empty() { entry } else { self.seek_approval(call, &action, entry) };
        if decided.is_blocked() {
            return vec![GuardRow { protection: doubted.map(|_| MIN_CONFIDENCE.to_owned()), ..decided }];
        }
        let data_class = self.state.usage.class.max(action.class);
        let allowed =
            GuardRow { cost: action.cost, credential: action.reads_credential, data_class, ..decided };
        [allowed].into_iter().chain(self.alerts(action.cost, now)).collect()
    }

    /// Decides whether the agent may see the result of an allowed call. Nothing in a result is ever an order.
    pub fn decide_result(&self, call: &Call, result: &Value, failed: bool, now: Moment) -> GuardRow {
        let entry = GuardRow {
            data_class: labelled_class(result),
            ..self.call_row(call, GuardRowKind::Result, if failed { "error" } else { "ok" }, now)
        };
        let fields = self.plan.spec().tools.get(&call.tool).into_iter().flat_map(|rule| &rule.reached);
        let mut reached = fields.flat_map(|field| values_at(result, field)).flatten();
        let checked = self.check_not_stopped().and_then(|()| self.check_readable(entry.data_class));
        match checked.and_then(|()| {
            reached.try_for_each(|url| self.check_egress(&parse_url(&url).map_or(url, |(_, host)| host)))
        }) {
            Ok(()) => entry,
            Err(block) => entry.blocked_by(Block {
                reason: format!(
                    "{} The call was sent and may have taken effect; its result is withheld.",
                    block.reason
                ),
                ..block
            }),
        }
    }

    fn call_row(&self, call: &Call, step: GuardRowKind, outcome: &str, now: Moment) -> GuardRow {
        let actor = truncated(call.caller.identity.as_deref().unwrap_or("unidentified"), MAX_NAME_CHARS);
        // An agent must not be able to close the trail by calling `run.end`.
        let action = if [START_ACTION, END_ACTION].contains(&call.tool.as_str()) {
            "unknown.tool".to_owned()
        } else {
            truncated(&call.tool, MAX_NAME_CHARS)
        };
        let target = self
            .plan
            .action(call)
            .map(|action| truncated(&redacted(&action.targets.join(", ")), MAX_NAME_CHARS));
        GuardRow {
            request: Some(call.digest()),
            ..GuardRow::new(now, step, [&actor, &action, &target.unwrap_or_default(), outcome])
        }
    }

    /// Once the agent has read a credential, anything that it sends or writes may hold it.
    fn gates(&self, action: &Action) -> Vec<Gate> {
        let mut gates = action.gates.clone();
        let sends = action.goes_outside || action.capability != Capability::Read;
        if self.state.usage.holds_credential && sends && !gates.contains(&Gate::Credential) {
            gates.push(Gate::Credential);
        }
        let doubted = action.confidence_digest.is_some_and(|asked| self.state.usage.doubts.contains(asked));
        if doubted && !gates.contains(&Gate::Confidence) {
            gates.push(Gate::Confidence);
        }
        gates
    }

    pub(crate) fn is_high_stakes(&self, action: &Action) -> bool {
        self.gates(action).iter().any(|gate| match gate {
            Gate::Money => {
                action.amount.is_some_and(|amount| is_above(amount, &self.plan.spec().money.confirm_above))
            }
            Gate::Outsider | Gate::Tool | Gate::Confidence => false,
            _ => true,
        })
    }

    /// Spends the approval that is bound to this call, or blocks it and asks for one.
    fn seek_approval(&self, call: &Call, action: &Action, entry: GuardRow) -> GuardRow {
        let (now, high_stakes) = (entry.time, self.is_high_stakes(action));
        if redacted_args(call, usize::MAX).chars().count() > MAX_APPROVED_ARGS_CHARS {
            let unblock =
                format!("The call must have at most {MAX_APPROVED_ARGS_CHARS} characters of arguments.");
            return entry.blocked_by(Block::new(
                Bound::Arguments,
                "This needs an approval, and is too long for an approver to be shown.",
                unblock,
            ));
        }
        let gates: Vec<&str> = self.gates(action).into_iter().map(Gate::as_str).collect();
        let reason = format!("This needs a person's approval, because it {}.", gates.join(" and "));
        let known = self.state.find_approval(now, |approval| {
            Some(approval.request) == entry.request && approval.high_stakes >= high_stakes
        });
        let id = known.map_or_else(|| self.state.next_approval_id(), |approval| approval.id.clone());
        match known.map(|approval| (approval, &approval.answer)) {
            Some((_, Some(answer))) if answer.granted => GuardRow {
                approval: Some(id),
                approver: Some(answer.by.clone()),
                decision: Some("approved".to_owned()),
                decided: Some(answer.at),
                ..entry
            },
            Some((approval, Some(answer))) => {
                let unblock = format!(
                    "{} must change that decision, before {} or on a new request after it.",
                    self.plan.approver_names(),
                    approval.expires
                );
                entry.blocked_by(Block::new(
                    Bound::Approval,
                    format!("{} denied this call, in {id}.", answer.by),
                    unblock,
                ))
            }
            _ => {
                let how = if high_stakes { ", with CONFIRM or a reason code" } else { "" };
                let unblock = format!(
                    "{} must approve request {id}{how}. Then the same call goes through, once.",
                    self.plan.approver_names()
                );
                let expires =
                    known.map_or(now + self.plan.spec().approvals.expire_after, |approval| approval.expires);
                let args = Some(redacted_args(call, MAX_APPROVED_ARGS_CHARS));
                GuardRow { approval: Some(id), expires: Some(expires), high_stakes, args, ..entry }
                    .blocked_by(Block::new(Bound::Approval, reason, unblock))
            }
        }
    }

    pub(crate) fn alerts(&self, cost: Option<Money>, now: Moment) -> Vec<GuardRow> {
        let (Some(ceiling), Some(cost), spec) = (self.state.ceiling(&self.plan), cost, self.plan.spec())
        else {
            return Vec::new();
        };
        let before = self.state.spent(ceiling);
        let after = before + cost.minor();
        let crossed = spec.cost.alerts.iter().filter(|percent| {
            (before * 100 + 1..=after * 100).contains(&(i64::from(**percent) * ceiling.minor()))
        });
        let alert = |percent: &u32| GuardRow {
            reason: Some(format!(
                "{} has reached {percent}% of its cost ceiling: {} of {ceiling}.",
                spec.agent,
                ceiling.with_minor(after)
            )),
            ..GuardRow::new(now, GuardRowKind::Note, ["guard", ALERT, &spec.owner.name, "alert"])
        };
        crossed.map(alert).collect()
    }
}

pub(crate) fn redacted_args(call: &Call, limit: usize) -> String {
    truncated(&redacted_json(&call.args).to_string(), limit)
}

/// The highest class that any `data_class` field in a result names. One that is not understood is the highest.
fn labelled_class(value: &Value) -> DataClass {
    let named = |label: &Value| {
        DataClass::ALL
            .into_iter()
            .find(|class| label.as_str().is_some_and(|label| label.eq_ignore_ascii_case(class.as_str())))
    };
    let of_member = |(name, member): (&String, &Value)| match name.as_str() {
        "data_class" if !member.is_null() => named(member).unwrap_or(DataClass::Restricted),
        _ => labelled_class(member),
    };
    match value {
        Value::Array(items) => items.iter().map(labelled_class).max(),
        Value::Object(members) => members.iter().map(of_member).max(),
        _ => None,
    }
    .unwrap_or_default()
}
