//! The guard's decision on a call to a language model, and the meter's note of what it used.
//!
//! What a call costs is known only afterwards, so the calls in flight can pass the ceiling. Then all stops.

use dryworld_audit::redacted;
use dryworld_units::{Moment, Tokens};

use crate::block::{Block, Bound};
use crate::decide::MAX_NAME_CHARS;
use crate::entry::truncated;
use crate::{Caller, Guard, GuardRow, GuardRowKind};

impl Guard {
    /// Decides whether `caller` may call `model`.
    pub fn decide_model_call(&self, caller: &Caller, model: &str, now: Moment) -> GuardRow {
        let entry = model_row(caller, "model.call", model, "allowed", now);
        match self.check_model_bounds(caller, model, now) {
            Ok(()) => entry,
            Err(block) => entry.blocked_by(block),
        }
    }

    /// Puts an allowed call on the meter. Any entries after the first are alerts for the owner.
    pub fn meter_model_call(
        &self,
        caller: &Caller,
        model: &str,
        tokens: Tokens,
        now: Moment,
    ) -> Vec<GuardRow> {
        let spend = self.plan.spec().cost.models.cost_of(model, tokens);
        let before = self.state.usage.model_spend;
        let added = spend.map(|spend| {
            let after = spend.plus(before).rounded_up();
            after.with_minor(after.minor() - before.map_or(0, |before| before.rounded_up().minor()))
        });
        let entry =
            GuardRow { tokens: Some(tokens), spend, ..model_row(caller, "model.answer", model, "ok", now) };
        [entry].into_iter().chain(self.alerts(added, now)).collect()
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

    /// In a plan with `protections`, the model has one call for each step, and one to close with.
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
    let [actor, model] = [caller.identity.as_deref().unwrap_or("unidentified"), &redacted(model)]
        .map(|name| truncated(name, MAX_NAME_CHARS));
    GuardRow::new(now, GuardRowKind::Model, [&actor, action, &model, outcome])
}
