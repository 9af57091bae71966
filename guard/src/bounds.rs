//! The checks of a call against each of the plan's bounds. A check that fails says what would unblock the
//! call.

use dryworld_audit::Hash;
use dryworld_units::{Moment, Money, glob_matches, glob_matches_case_sensitive};

use crate::action::is_above;
use crate::block::{Block, Bound};
use crate::egress::is_reachable;
use crate::{Action, Call, Caller, Capability, DataClass, Gate, Grant, Guard, GuardAnswer, RAISE_CEILING};

/// Whether one of `patterns` matches `target`. `/work/*` also matches `/work` itself. Letter case counts, as
/// it may to the tool.
fn permits(patterns: &[String], target: &str) -> bool {
    patterns.iter().any(|pattern| {
        glob_matches_case_sensitive(pattern, target) || pattern.strip_suffix("/*") == Some(target)
    })
}

impl Guard {
    /// Checks every bound, and returns what the call would do. The need for an approval is checked after
    /// this, so that nobody approves a call that would be blocked anyway.
    pub(crate) fn check_bounds(&self, call: &Call, digest: Hash, now: Moment) -> Result<Action, Block> {
        self.authorize(&call.caller, now)?;
        let action = self.plan.parse_action(call)?;
        if call.tool == RAISE_CEILING {
            self.check_ceiling_is_raised(&action)?;
            return Ok(action);
        }
        self.check_permissions(call, &action, now)?;
        self.check_limits(&action, digest)?;
        if let Some(amount) = action.amount {
            self.check_money(amount, now)?;
        }
        self.check_ceiling(action.cost)?;
        self.check_terms(&action, now)?;
        Ok(action)
    }

    /// Checks the bounds on what a call may touch, as opposed to those on how much the agent may use.
    pub(crate) fn check_permissions(&self, call: &Call, action: &Action, now: Moment) -> Result<(), Block> {
        self.check_user(call, action)?;
        self.check_freezes(call, action, now)?;
        self.check_grants(action, now)?;
        self.check_allowlists(action)?;
        self.check_data_flow(action)
    }

    /// Why no call of `caller` to a tool could pass now, whatever its arguments.
    pub fn why_no_call_passes(&self, caller: &Caller, now: Moment) -> Option<GuardAnswer> {
        let checked = self
            .authorize(caller, now)
            .and_then(|()| self.check_steps())
            .and_then(|()| self.check_ceiling(None));
        checked.err().map(|block| GuardAnswer::block(block.bound.as_str(), &block.reason, &block.unblock))
    }

    /// `words` if the plan has `protections`, and otherwise nothing. In such a plan some reasons start with
    /// the name of their protection, such as "Quota exceeded."
    fn protection_prefix(&self, words: &'static str) -> &'static str {
        if self.plan.spec().protections.is_some() { words } else { "" }
    }

    fn check_freezes(&self, call: &Call, action: &Action, now: Moment) -> Result<(), Block> {
        let covers = |tools: &[String]| {
            tools.iter().any(|pattern| glob_matches(pattern, &call.tool))
                || (tools.is_empty() && action.capability != Capability::Read)
        };
        let mut freezes = self.plan.spec().freezes.iter();
        match freezes.find(|freeze| (freeze.from..freeze.until).contains(&now) && covers(&freeze.tools)) {
            Some(freeze) => self.block_until_owner(
                Bound::Freeze,
                format!("A freeze is on until {}: {}", freeze.until, freeze.reason),
                "lift the freeze, unless this can wait for its end",
            ),
            None => Ok(()),
        }
    }

    /// Except for a read, each target needs a grant. A tool whose rule names no target needs one whose scope is `*`.
    fn check_grants(&self, action: &Action, now: Moment) -> Result<(), Block> {
        if action.capability == Capability::Read {
            return Ok(());
        }
        if action.targets.is_empty() {
            return self.check_grant(action.capability, "*", now);
        }
        action.targets.iter().try_for_each(|target| self.check_grant(action.capability, target, now))
    }

    fn check_grant(&self, capability: Capability, target: &str, now: Moment) -> Result<(), Block> {
        let spec = self.plan.spec();
        // Letter case does not count in an email address.
        let is_in_scope = |grant: &Grant| {
            permits(&grant.scope, target)
                || (capability == Capability::Contact
                    && grant.scope.iter().any(|pattern| glob_matches(pattern, target)))
        };
        let applies = |grant: &&Grant| {
            grant.capability == capability && grant.holder == spec.agent && is_in_scope(grant)
        };
        if spec.grants.iter().filter(applies).any(|grant| (grant.from..grant.expires).contains(&now)) {
            return Ok(());
        }
        let capability = capability.as_str();
        let mut reason = format!("There is no `{capability}` grant for {target}.");
        if let Some(grant) = spec.grants.iter().find(applies) {
            reason +=
                &format!(" One runs from {} to {}, which does not count now.", grant.from, grant.expires);
        }
        let remedy = format!("issue {} a `{capability}` grant whose scope covers {target}", spec.agent);
        self.block_until_owner(Bound::Grant, reason, &remedy)
    }

    pub(crate) fn check_model_allowed(&self, model: &str) -> Result<(), Block> {
        if permits(&self.plan.spec().models, model) {
            return Ok(());
        }
        let reason = format!("The model `{model}` is not on the allowlist.");
        self.block_until_owner(Bound::Model, reason, "add it to the plan's `models`")
    }

    fn check_allowlists(&self, action: &Action) -> Result<(), Block> {
        let spec = self.plan.spec();
        action.models.iter().try_for_each(|model| self.check_model_allowed(model))?;
        if let Some(path) = action.paths.iter().find(|path| !permits(&spec.storage, path)) {
            return self.block_until_owner(
                Bound::Storage,
                format!("{path} is outside the plan's storage."),
                "add its folder to the plan's `storage`",
            );
        }
        action.hosts.iter().try_for_each(|host| self.check_egress(host))
    }

    pub(crate) fn check_egress(&self, host: &str) -> Result<(), Block> {
        if is_reachable(&self.plan.spec().egress, host) {
            return Ok(());
        }
        self.block_until_owner(
            Bound::Egress,
            format!("{host} is outside the egress allowlist."),
            &format!("add {host} to the plan's `egress`"),
        )
    }

    /// Whatever the agent writes has the highest data class that it has read, and may go only to places of at
    /// least that class.
    fn check_data_flow(&self, action: &Action) -> Result<(), Block> {
        self.check_readable(action.class)?;
        let output_class = self.state.usage.class.max(action.class);
        // A file with no class counts as `egress_class`, because whoever reads it later will take it for
        // harmless.
        let class_of = |target: &String| {
            self.plan.class_of(target).or(action.paths.contains(target).then(|| self.plan.egress_class()))
        };
        let is_lower_class = |target: &&String| {
            action.capability != Capability::Read
                && class_of(target).is_some_and(|class| class < output_class)
        };
        let (place, remedy) = match action.targets.iter().find(is_lower_class) {
            Some(target) => (target.as_str(), "give that target this class under the plan's `data`"),
            None if action.goes_outside && output_class > self.plan.egress_class() => {
                ("a URL or an outsider", "raise the plan's `egress_class`")
            }
            None => return Ok(()),
        };
        self.block_until_owner(
            Bound::DataClass,
            format!(
                "The agent has read {} data, so its output is {0} and may not go to {place}.",
                output_class.as_str()
            ),
            remedy,
        )
    }

    /// Checks that the plan lets the agent read data of this `class`.
    pub(crate) fn check_readable(&self, class: DataClass) -> Result<(), Block> {
        let declared = self.plan.spec().data_class;
        if class <= declared {
            return Ok(());
        }
        let reason =
            format!("This data is {}, and the plan's data class is {}.", class.as_str(), declared.as_str());
        self.block_until_owner(
            Bound::DataClass,
            reason,
            &format!("issue a plan whose `data_class` is {}", class.as_str()),
        )
    }

    fn check_steps(&self) -> Result<(), Block> {
        let steps = self.state.usage.steps;
        if self.plan.spec().limits.steps.is_none_or(|limit| steps < limit) {
            return Ok(());
        }
        self.block_until_owner(
            Bound::Steps,
            format!("The agent has taken all its {steps} steps."),
            "raise `limits.steps`, or reset the guard",
        )
    }

    /// Checks the plan's `limits`: steps, repeats of the call with this `digest`, and targets at once.
    fn check_limits(&self, action: &Action, digest: Hash) -> Result<(), Block> {
        let (limits, usage) = (&self.plan.spec().limits, &self.state.usage);
        let repeats = usage.recent_calls.iter().filter(|recent| **recent == digest).count();
        let targets = action.targets.len();
        self.check_steps()?;
        if limits.repeats.is_some_and(|limit| repeats >= limit as usize) {
            self.block_until_owner(
                Bound::Repeats,
                format!(
                    "{}This same call has just been made {repeats} times.",
                    self.protection_prefix("Loop detected, and a person must help. ")
                ),
                "raise `limits.repeats`, or reset the guard",
            )
        } else if action.capability != Capability::Read
            && limits.bulk.is_some_and(|limit| targets > limit as usize)
        {
            self.block_until_owner(
                Bound::Bulk,
                format!("This call would act on {targets} targets at once."),
                "raise `limits.bulk`",
            )
        } else {
            Ok(())
        }
    }

    fn check_money(&self, amount: Money, now: Moment) -> Result<(), Block> {
        let (limits, state) = (&self.plan.spec().money, &self.state);
        for (key, limit, before) in [
            ("per_action", &limits.per_action, 0),
            ("daily", &limits.daily, state.moved_today(amount, now)),
            ("total", &limits.total, state.moved(amount)),
        ] {
            let sum = amount.with_minor(before.saturating_add(amount.minor()));
            if !limit.is_empty() && is_above(sum, limit) {
                let remedy = format!("raise `money.{key}` to at least {sum}");
                return self.block_until_owner(
                    Bound::Money,
                    format!("Moving {amount} would pass the plan's `money.{key}` limit."),
                    &remedy,
                );
            }
        }
        Ok(())
    }

    /// Checks that `cost` fits under the cost ceiling. Once the ceiling is reached, even a free call is
    /// blocked.
    pub(crate) fn check_ceiling(&self, cost: Option<Money>) -> Result<(), Block> {
        let Some(ceiling) = self.state.ceiling(&self.plan) else { return Ok(()) };
        let (spent, cost) = (self.state.spent(ceiling), cost.map_or(0, Money::minor));
        if spent + cost.max(1) <= ceiling.minor() {
            return Ok(());
        }
        let unblock = format!(
            "A decision to raise the ceiling: ask for one with {RAISE_CEILING}, which {} must approve.",
            self.plan.approver_names()
        );
        Err(Block::new(
            Bound::Ceiling,
            format!(
                "{}{} is spent, and this call would pass the cost ceiling of {ceiling}.",
                self.protection_prefix("Quota exceeded. "),
                ceiling.with_minor(spent)
            ),
            unblock,
        ))
    }

    fn check_ceiling_is_raised(&self, action: &Action) -> Result<(), Block> {
        match (self.state.ceiling(&self.plan), action.amount) {
            (Some(current), Some(asked))
                if current.currency() == asked.currency() && current.minor() < asked.minor() =>
            {
                Ok(())
            }
            _ => Err(Block::new(
                Bound::Arguments,
                "This would not raise the cost ceiling.",
                "The call must ask for more than the present ceiling, in its currency.",
            )),
        }
    }

    fn check_terms(&self, action: &Action, now: Moment) -> Result<(), Block> {
        if !action.gates.contains(&Gate::Terms) {
            return Ok(());
        }
        let is_reviewed = |name: &&String| {
            self.plan.spec().terms.iter().any(|record| record.name == **name && record.on <= now)
        };
        match action.targets.iter().find(|name| !is_reviewed(name)) {
            Some(name) => self.block_until_owner(
                Bound::Terms,
                format!("There is no terms record for `{name}`."),
                "have these terms reviewed, and add the record to the plan's `terms`",
            ),
            None => Ok(()),
        }
    }
}
