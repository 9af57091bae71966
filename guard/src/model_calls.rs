//! The guard's decision on a call to a language model, and the metering of its tokens.
//!
//! What a call costs is known only afterwards, so the calls in flight can pass the cost ceiling. Every later
//! call is then blocked.

use dryworld_audit::redacted;
use dryworld_units::{Moment, Tokens};

use crate::block::{Block, Bound};
use crate::row::{MAX_NAME_CHARS, outcome, truncated};
use crate::{Caller, Guard, GuardRow, GuardRowKind, RowHeader};

impl Guard {
    /// Decides whether `caller` may call `model`.
    pub fn decide_model_call(&self, caller: &Caller, model: &str, now: Moment) -> GuardRow {
        let row = model_row(caller, "model.call", model, outcome::ALLOWED, now);
        match self.check_model_bounds(caller, model, now) {
            Ok(()) => row,
            Err(block) => row.blocked_by(block),
        }
    }

    /// Decides on a further `model` that a request names, such as a fallback. It does not count as a call.
    pub fn decide_other_model(&self, caller: &Caller, model: &str, now: Moment) -> GuardRow {
        match self.check_model_bounds(caller, model, now) {
            Ok(()) => model_row(caller, "model.named", model, outcome::OK, now),
            Err(block) => model_row(caller, "model.call", model, outcome::ALLOWED, now).blocked_by(block),
        }
    }

    /// Puts the tokens of an allowed call on the meter. Any rows after the first are alerts for the owner.
    pub fn meter_model_call(
        &self,
        caller: &Caller,
        model: &str,
        tokens: Tokens,
        now: Moment,
    ) -> Vec<GuardRow> {
        let spend = self.plan.spec().cost.models.cost_of(model, tokens);
        let before = self.state.usage.model_spend;
        // A call may cost less than a minor unit, so it is the running total that is rounded.
        let added_cost = spend.map(|spend| {
            let after = spend.plus(before).rounded_up();
            after.with_minor(after.minor() - before.map_or(0, |before| before.rounded_up().minor()))
        });
        let row = GuardRow {
            tokens: Some(tokens),
            spend,
            ..model_row(caller, "model.answer", model, outcome::OK, now)
        };
        [row].into_iter().chain(self.alerts(added_cost, now)).collect()
    }

    fn check_model_bounds(&self, caller: &Caller, model: &str, now: Moment) -> Result<(), Block> {
        self.authorize(caller, now)?;
        self.check_model_allowed(model)?;
        self.check_model_steps()?;
        let cost = &self.plan.spec().cost;
        if cost.ceiling.is_some() && cost.models.cost_of(model, Tokens::default()).is_none() {
            let reason = format!("The model `{model}` has no price, so the meter could not count it.");
            return self.block_until_owner(
                Bound::Ceiling,
                reason,
                "add its price to the plan's `cost.models`",
            );
        }
        self.check_ceiling(None)
    }

    /// In a plan with `protections`, `limits.steps` also limits calls to a model: one for each step, and one
    /// for the final answer.
    fn check_model_steps(&self) -> Result<(), Block> {
        let (spec, made) = (self.plan.spec(), self.state.usage.model_calls);
        if spec.protections.is_none() || spec.limits.steps.is_none_or(|limit| made <= limit) {
            return Ok(());
        }
        let reason = format!("Step limit reached. The agent has made all its {made} calls to a model.");
        self.block_until_owner(Bound::Steps, reason, "raise `limits.steps`, or reset the guard")
    }
}

pub(crate) fn model_row(caller: &Caller, action: &str, model: &str, outcome: &str, now: Moment) -> GuardRow {
    let target = truncated(&redacted(model), MAX_NAME_CHARS);
    GuardRow::new(
        now,
        GuardRowKind::Model,
        RowHeader { actor: &caller.actor(), action, target: &target, outcome },
    )
}
