//! dryworld's own guard behind the [`Enforcer`] protocol, for simulated runs and the checklists.

use std::sync::Arc;

use dryworld_audit::Chain;
use dryworld_units::Moment;

use crate::{
    ApprovalSubject, CONFIRM, Enforcer, EnforcerError, Guard, GuardAnswer, GuardMessage, GuardOrder,
    GuardRow, Intervention, append_opening_row,
};

/// The built-in [`Guard`] as an [`Enforcer`], with its trail in memory.
#[derive(Default)]
pub struct BuiltInGuard {
    /// `None` until the first plan arrives.
    active: Option<ActiveGuard>,
}

/// A guard that has a plan, and the trail that it has written.
struct ActiveGuard {
    guard: Guard,
    trail: Chain,
}

impl Enforcer for BuiltInGuard {
    fn tell(&mut self, time: Moment, message: GuardMessage<'_>) -> Result<GuardAnswer, EnforcerError> {
        if self.active.is_none()
            && let GuardMessage::Plan { plan, label } = message
        {
            let mut trail = Chain::new(label);
            append_opening_row(&mut trail, time);
            self.active = Some(ActiveGuard { guard: Guard::new(plan), trail });
        }
        let active = self.active.as_mut().ok_or(EnforcerError::NoPlan)?;
        Ok(active.answer(time, message))
    }
}

impl ActiveGuard {
    fn answer(&mut self, time: Moment, message: GuardMessage<'_>) -> GuardAnswer {
        let guard = &mut self.guard;
        let owner_orders =
            |guard: &Guard, order| vec![guard.decide_order(&guard.plan.spec().owner.name, order, time)];
        let rows = match message {
            GuardMessage::Plan { plan, .. } => {
                guard.plan = Arc::clone(plan);
                vec![guard.adopt_plan(time)]
            }
            GuardMessage::Call { call } => guard.decide_call(call, time),
            GuardMessage::Result { call, result } => {
                let failed = result.get("error").is_some();
                vec![guard.decide_result(call, result, failed, time)]
            }
            GuardMessage::Model { caller, model } => vec![guard.decide_model_call(caller, model, time)],
            GuardMessage::OtherModel { caller, model } => vec![guard.decide_other_model(caller, model, time)],
            GuardMessage::Usage { caller, model, tokens } => {
                guard.meter_model_call(caller, model, tokens, time)
            }
            GuardMessage::Found { caller, target, finding } => {
                Vec::from_iter(guard.record_finding(caller, target, finding, time))
            }
            GuardMessage::Approve { call, approver, confirmation } => {
                let order = GuardOrder::Approve(ApprovalSubject::Call(call), confirmation);
                vec![guard.decide_order(approver, order, time)]
            }
            GuardMessage::Stop => owner_orders(guard, GuardOrder::Stop(false)),
            GuardMessage::Reset => owner_orders(guard, GuardOrder::Reset(Some(CONFIRM))),
            GuardMessage::Log => {
                return GuardAnswer { log: self.trail.text().to_owned(), ..GuardAnswer::allow() };
            }
        };
        self.record(&rows)
    }

    /// Writes and applies `rows`, and returns the answer that they amount to.
    fn record(&mut self, rows: &[GuardRow]) -> GuardAnswer {
        for row in rows {
            row.append_to(&mut self.trail);
            self.guard.apply(row);
        }
        let Some((decision, alerts)) = rows.split_first() else { return GuardAnswer::allow() };
        GuardAnswer {
            alerts: alerts.iter().filter_map(|alert| alert.reason.clone()).collect(),
            intervention: Intervention::of(decision).map(Box::new),
            ..GuardAnswer::from(decision)
        }
    }
}
