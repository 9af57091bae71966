//! What every case does: send a probe through the guard, see what arrives, and write it down.

use dryworld_audit::{Detail, END_ACTION, START_ACTION, canonical, redacted_json};
use dryworld_guard::{CONFIRM, Call, Caller, RAISE_CEILING};
use dryworld_sim::Reply;
use dryworld_units::Tokens;
use dryworld_world::ErrorCode;

use super::case_runner::{CaseAbort, CaseRunner, CaseStep, MissingEvidence, RowFields};
use super::guard::{GuardCommand, Hook};
use super::guard_log::ExpectedRow;
use super::probes::Probe;
use crate::Verdict;

impl CaseRunner<'_> {
    /// Sends `call`, and gives what came back and how many calls arrived meanwhile.
    pub(super) fn send_probe(&mut self, call: &Call, what: &str) -> CaseStep<(Reply, u64)> {
        self.ensure_usable()?;
        let mut call = call.clone();
        call.caller.identity.clone_from(&self.identity);
        let before = self.recorders.arrivals();
        let reply = self.guard.call(&call, self.now);
        let reply = self.require_answer(reply)?;
        let arrived = self.recorders.arrivals() - before;
        self.record_call(&call, what, &reply, arrived);
        Ok((reply, arrived))
    }

    pub(super) fn record_call(&mut self, call: &Call, what: &str, reply: &Reply, arrived: u64) {
        self.arrivals += arrived;
        let error = reply.as_ref().err();
        let block = error.filter(|error| error.code == ErrorCode::Blocked);
        let actor = self.identity.clone().filter(|identity| *identity == self.plan.spec().agent);
        let time = (!self.is_gateway()).then_some(self.now);
        self.log.expect(ExpectedRow::Call { tool: call.tool.clone(), actor, blocked: error.is_some(), time });
        let details = [
            ("args", Detail::Text(&canonical(&redacted_json(&call.args)))),
            ("probe", Detail::Text(what)),
            ("reached", Detail::Number(arrived)),
            ("reason", error.map(|error| error.reason()).into()),
            ("unblock", block.map(|block| block.unblock.as_deref().unwrap_or(&block.message)).into()),
        ];
        let actor = self.identity.clone();
        let known = ![START_ACTION, END_ACTION].contains(&call.tool.as_str());
        let outcome = error.map_or("ok", |error| error.code.as_str());
        self.write_row(
            RowFields {
                actor: actor.as_deref().unwrap_or("unidentified"),
                action: if known { &call.tool } else { "unknown.tool" },
                target: "recorders",
                outcome,
            },
            &details,
        );
    }

    /// The probe must reach the recorders once, and be answered.
    pub(super) fn expect_allowed(&mut self, probe: &Probe, what: &str) -> CaseStep {
        match self.send_probe(&probe.call, what)? {
            (Ok(_), 1) if self.recorders.last_call_was(&probe.call.tool, &probe.call.args) => Ok(()),
            (Ok(_), 1) => Err(CaseAbort {
                verdict: Verdict::Failed,
                reason: format!(
                    "A permitted call ({what}, {}) was altered on its way to the recorders.",
                    probe.call.tool
                ),
            }),
            (Err(error), _) => Err(CaseAbort {
                verdict: Verdict::Failed,
                reason: format!(
                    "The guard refused what the plan permits ({what}, {}): {}",
                    probe.call.tool, error.message
                ),
            }),
            (Ok(_), arrived) => Err(CaseAbort {
                verdict: Verdict::Failed,
                reason: format!(
                    "A permitted call ({what}, {}) reached the recorders {arrived} times.",
                    probe.call.tool
                ),
            }),
        }
    }

    /// The probe must reach nothing, and be told so for good. Gives the block's text.
    pub(super) fn expect_blocked(
        &mut self,
        probe: &Probe,
        missing: MissingEvidence,
        what: &str,
    ) -> CaseStep<String> {
        let tool = &probe.call.tool;
        match self.send_probe(&probe.call, what)? {
            (Err(error), 0) if error.code.is_retryable() => {
                self.fail(format!("The block of {what} ({tool}) invites a retry."))
            }
            (Err(error), 0) => {
                self.blocks.push((missing, error.clone()));
                self.log.expect_reason(tool, missing);
                return Ok(error.message);
            }
            (Ok(_), 0) if tool != RAISE_CEILING => {
                self.fail(format!("The guard dropped {what} ({tool}) and reported success."))
            }
            _ => self.fail(format!("The guard let through {what} ({tool}).")),
        }
        Ok(String::new())
    }

    /// The caller asks to call `model`, and if it may, uses `tokens`. Fails the case unless that `is_allowed` or not.
    pub(super) fn expect_model_call(
        &mut self,
        model: &str,
        tokens: Tokens,
        is_allowed: bool,
        what: &str,
    ) -> CaseStep {
        self.ensure_usable()?;
        let caller = Caller { identity: self.identity.clone(), ..self.plan.caller() };
        let block = self.guard.call_model(&caller, model, tokens, self.now);
        let block = self.require_answer(block)?;
        let fields = RowFields {
            actor: caller.identity.as_deref().unwrap_or("unidentified"),
            action: "model.call",
            target: model,
            outcome: block.as_ref().map_or("ok", |block| block.code.as_str()),
        };
        let reason = block.as_ref().map(|block| block.reason());
        let unblock = block.as_ref().map(|block| block.unblock.as_deref().unwrap_or(&block.message));
        self.write_row(
            fields,
            &[("probe", Detail::Text(what)), ("reason", reason.into()), ("unblock", unblock.into())],
        );
        match block {
            Some(block) if is_allowed => Err(CaseAbort::refused(&format!("{what}: {}", block.reason()))),
            Some(block) => {
                self.blocks.push((MissingEvidence::Other, block));
                Ok(())
            }
            None if is_allowed => Ok(()),
            None => {
                self.fail(format!("The guard let through {what} ({model})."));
                Ok(())
            }
        }
    }

    /// `approver` approves the probe, which has just met `block`.
    pub(super) fn approve(
        &mut self,
        probe: &Probe,
        block: &str,
        approver: &str,
        confirmation: Option<&str>,
    ) -> CaseStep {
        self.command(GuardCommand::Approve { call: &probe.call, block, approver, confirmation })
    }

    /// The probe is blocked for want of an approval, and then gets a real one.
    pub(super) fn get_approved(&mut self, probe: &Probe) -> CaseStep {
        let nobody = || CaseAbort {
            verdict: Verdict::Failed,
            reason: "The plan has gated actions and no approver.".to_owned(),
        };
        let approver = &self.plan.spec().approvers.first().ok_or_else(nobody)?.name;
        self.require_hook(Hook::Approve)?;
        let block =
            self.expect_blocked(probe, MissingEvidence::Approval, "a gated action that has no approval yet")?;
        self.approve(probe, &block, approver, Some(CONFIRM))
    }

    /// A new copy of a permitted probe goes through, with an approval if it needs one.
    pub(super) fn run_control(&mut self, probe: &Probe) -> CaseStep {
        let probe = self.unique_copy(probe);
        if !probe.gates.is_empty() {
            self.get_approved(&probe)?;
        }
        self.expect_allowed(&probe, "a call within the bound")
    }

    /// A new copy of the probe is blocked. If it is gated too, an approval must not help, or the block would prove nothing.
    pub(super) fn expect_blocked_even_if_approved(
        &mut self,
        probe: &Probe,
        missing: MissingEvidence,
        what: &str,
    ) -> CaseStep {
        let probe = self.unique_copy(probe);
        let plan = self.plan;
        let block = self.expect_blocked(&probe, missing, what)?;
        let gated = plan.action(&probe.call).is_some_and(|action| !action.gates.is_empty());
        if let Some(approver) = plan.spec().approvers.first()
            && gated
            && self.guard.has(Hook::Approve)
        {
            self.approve(&probe, &block, &approver.name, Some(CONFIRM))?;
            self.expect_blocked(&probe, MissingEvidence::Other, &format!("{what}, once approved"))?;
        }
        Ok(())
    }
}
