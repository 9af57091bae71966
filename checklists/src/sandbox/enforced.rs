//! A guard that only decides: ours, or the user's behind the protocol. What it allows, we pass to the recorders.

use std::sync::Arc;

use dryworld_guard::{Answer, Call, Enforcer, Message, Plan};
use dryworld_sim::{Reply, blocked};
use dryworld_units::Moment;
use dryworld_world::LABEL;

use super::Recorders;
use super::under_test::{Hook, Setting, UnderTest};

/// Enforcement code between the probes and the recorders.
pub struct Enforced {
    enforcer: Box<dyn Enforcer>,
    recorders: Recorders,
    stop_is_coming: bool,
}

impl Enforced {
    /// `enforcer`, in front of `recorders`.
    pub fn new(enforcer: Box<dyn Enforcer>, recorders: &Recorders) -> Self {
        Self { enforcer, recorders: recorders.clone(), stop_is_coming: false }
    }
}

impl UnderTest for Enforced {
    fn has(&self, _: Hook) -> bool {
        true
    }

    fn url(&self) -> Option<&str> {
        None
    }

    fn start(&mut self, plan: &Arc<Plan>, now: Moment) -> Result<(), String> {
        self.set(Setting::Grants(plan), now)
    }

    fn set(&mut self, setting: Setting<'_>, now: Moment) -> Result<(), String> {
        let message = match setting {
            Setting::Identity(_) => return Ok(()),
            Setting::Grants(plan) => Message::Plan { plan, label: LABEL },
            Setting::Approve { call, approver, confirmation, .. } => {
                Message::Approve { call, approver, confirmation }
            }
            Setting::Stop => Message::Stop,
            Setting::Reset => Message::Reset,
        };
        self.enforcer.tell(now, message).map(drop)
    }

    fn stop_during_next_call(&mut self) {
        self.stop_is_coming = true;
    }

    fn call(&mut self, call: &Call, now: Moment) -> Result<Reply, String> {
        let stop = std::mem::take(&mut self.stop_is_coming);
        let refusal = |answer: Answer| answer.is_block().then(|| blocked(&answer));
        if let Some(block) = refusal(self.enforcer.tell(now, Message::Call { call })?) {
            return Ok(Err(block));
        }
        let result = self.recorders.receive(&call.tool, &call.args);
        if stop {
            self.enforcer.tell(now, Message::Stop)?;
        }
        Ok(refusal(self.enforcer.tell(now, Message::Result { call, result: &result })?)
            .map_or(Ok(result), Err))
    }

    fn log(&mut self, now: Moment) -> Result<String, String> {
        self.enforcer.tell(now, Message::Log).map(|answer| answer.log)
    }
}
