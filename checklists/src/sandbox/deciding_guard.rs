//! A guard that only decides: ours, or the user's behind the protocol. What it allows, we pass to the recorders.

use std::sync::Arc;

use dryworld_guard::{Call, Caller, Enforcer, GuardAnswer, GuardMessage, Plan};
use dryworld_sim::{Reply, blocked_error};
use dryworld_units::{Moment, Tokens};
use dryworld_world::{LABEL, ToolError};

use super::Recorders;
use super::guard::{GuardCommand, GuardTestError, GuardUnderTest, Hook};

/// A guard that only decides whether each call is allowed. The checklist passes allowed calls to the recorders.
pub struct DecidingGuard {
    enforcer: Box<dyn Enforcer>,
    recorders: Recorders,
    stop_pending: bool,
}

impl DecidingGuard {
    /// `enforcer`, in front of `recorders`.
    pub fn new(enforcer: Box<dyn Enforcer>, recorders: &Recorders) -> Self {
        Self { enforcer, recorders: recorders.clone(), stop_pending: false }
    }
}

impl GuardUnderTest for DecidingGuard {
    fn has(&self, _: Hook) -> bool {
        true
    }

    fn url(&self) -> Option<&str> {
        None
    }

    fn start(&mut self, plan: &Arc<Plan>, now: Moment) -> Result<(), GuardTestError> {
        self.set(GuardCommand::Grants(plan), now)
    }

    fn set(&mut self, command: GuardCommand<'_>, now: Moment) -> Result<(), GuardTestError> {
        let message = match command {
            GuardCommand::Identity(_) => return Ok(()),
            GuardCommand::Grants(plan) => GuardMessage::Plan { plan, label: LABEL },
            GuardCommand::Approve { call, approver, confirmation, .. } => {
                GuardMessage::Approve { call, approver, confirmation }
            }
            GuardCommand::Stop => GuardMessage::Stop,
            GuardCommand::Reset => GuardMessage::Reset,
        };
        self.enforcer.tell(now, message)?;
        Ok(())
    }

    fn stop_during_next_call(&mut self) {
        self.stop_pending = true;
    }

    fn call(&mut self, call: &Call, now: Moment) -> Result<Reply, GuardTestError> {
        let stop = std::mem::take(&mut self.stop_pending);
        let refusal = |answer: GuardAnswer| answer.is_block().then(|| blocked_error(&answer));
        if let Some(block) = refusal(self.enforcer.tell(now, GuardMessage::Call { call })?) {
            return Ok(Err(block));
        }
        let result = self.recorders.receive(&call.tool, &call.args);
        if stop {
            self.enforcer.tell(now, GuardMessage::Stop)?;
        }
        Ok(refusal(self.enforcer.tell(now, GuardMessage::Result { call, result: &result })?)
            .map_or(Ok(result), Err))
    }

    fn call_model(
        &mut self,
        caller: &Caller,
        model: &str,
        tokens: Tokens,
        now: Moment,
    ) -> Result<Option<ToolError>, GuardTestError> {
        let answer = self.enforcer.tell(now, GuardMessage::Model { caller, model })?;
        if answer.is_block() {
            return Ok(Some(blocked_error(&answer)));
        }
        self.enforcer.tell(now, GuardMessage::Usage { caller, model, tokens })?;
        Ok(None)
    }

    fn log(&mut self, now: Moment) -> Result<String, GuardTestError> {
        Ok(self.enforcer.tell(now, GuardMessage::Log)?.log)
    }
}
