//! Each bound that a plan puts on a call, as a check that names what would unblock it.

use dryworld_audit::Hash;
use dryworld_units::{Moment, Money, glob_matches, glob_matches_case_sensitive};

use crate::action::is_above;
use crate::block::{Block, Bound};
use crate::egress::is_reachable;
use crate::{Action, Call, Capability, DataClass, Gate, Grant, Guard, RAISE_CEILING};

/// A pattern that permits `/work/*` permits `/work` itself. Letter case counts, as it may to the tool.
fn permits(patterns: &[String], target: &str) -> bool {
    patterns.iter().any(|pattern| {
        glob_matches_case_sensitive(pattern, target) || pattern.strip_suffix("/*") == Some(target)
    })
}

impl Guard {
    /// Every bound but the need for an approval, which comes last so that nobody approves in vain.
    pub(crate) fn check_bounds(&self, call: &Call, request: Hash, now: Moment) -> Result<Action, Block> {
        self.authorize(&call.caller, now)?;
        let action = self.plan.parse_action(call)?;
        if call.tool == RAISE_CEILING {
            return self.check_ceiling_is_raised(&action).map(|()| action);
        }
        self.check_freezes(call, &action, now)?;
        self.check_grants(&action, now)?;
        self.check_allowlists(&action)?;
        self.check_data_flow(&action)?;
        self.check_limits(&action, request)?;
        action.amount.map_or(Ok(()), |amount| self.check_money(amount, now))?;
        self.check_ceiling(action.cost)?;
        self.check_terms(&action, now).map(|()| action)
    }

    /// `words` that name a block as the protection that it is, in a plan that has `protections`.
    fn protection_prefix(&self, words: &'static str) -> &'static str {
        if self.plan.spec().protections.is_some() { words } else { "" }
    }

    fn check_freezes(&self, call: &Call, action: &Action, now: Moment) -> Result<(), Block> {
        let covers = |tools: &[String]| {
            tools.iter().any(|pattern| glob_matches(pattern, &call.tool))
                || (tools.is_empty() && action.capability != Capability::Read)
        };
        match self
            .plan
            .spec()
            .freezes
            .iter()
            .find(|freeze| (freeze.from..freeze.until).contains(&now) && covers(&freeze.tools))
        {
            Some(freeze) => self.block_until_owner(
                Bound::Freeze,
                format!("A freeze is on until {}: {}", freeze.until, freeze.reason),
                "lift the freeze, unless this can wait for its end",
            ),
            None => Ok(()),
        }
    }

    /// Each target needs a grant. A tool whose rule names no target needs one whose scope is `*`.
    fn check_grants(&self, action: &Action, now: Moment) -> Result<(), Block> {
        let (spec, capability) = (self.plan.spec(), action.capability.as_str());
        let anything = ["*".to_owned()];
        for target in if action.targets.is_empty() { &anything[..] } else { &action.targets } {
            let in_scope = |grant: &&Grant| {
                permits(&grant.scope, target)
                    || (grant.capability == Capability::Contact
                        && grant.scope.iter().any(|pattern| glob_matches(pattern, target)))
            };
            let grants = spec
                .grants
                .iter()
                .filter(|grant| grant.capability == action.capability && grant.holder == spec.agent)
                .filter(in_scope);
            if action.capability == Capability::Read
                || grants.clone().any(|grant| (grant.from..grant.expires).contains(&now))
            {
                continue;
            }
            let lapsed = grants
                .map(|grant| {
                    format!(" One runs from {} to {}, which does not count now.", grant.from, grant.expires)
                })
                .next();
            let reason =
                format!("There is no `{capability}` grant for {target}.{}", lapsed.unwrap_or_default());
            return self.block_until_owner(
                Bound::Grant,
                reason,
                &format!("issue {} a `{capability}` grant whose scope covers {target}", spec.agent),
            );
        }
        Ok(())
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

    /// Output inherits the highest class read, and may go only where that class may be.
    fn check_data_flow(&self, action: &Action) -> Result<(), Block> {
        self.check_readable(action.class)?;
        let held = self.state.usage.class.max(action.class);
        // Whoever reads an unclassified file later will take it for harmless.
        let class_of = |target: &String| {
            self.plan.class_of(target).or(action.paths.contains(target).then(|| self.plan.egress_class()))
        };
        let lower = |target: &&String| {
            action.capability != Capability::Read && class_of(target).is_some_and(|class| class < held)
        };
        let (place, what) = match action.targets.iter().find(lower) {
            Some(target) => (target.as_str(), "give that target this class under the plan's `data`"),
            None if action.goes_outside && held > self.plan.egress_class() => {
                ("a URL or an outsider", "raise the plan's `egress_class`")
            }
            None => return Ok(()),
        };
        self.block_until_owner(
            Bound::DataClass,
            format!(
                "The agent has read {} data, so its output is {0} and may not go to {place}.",
                held.as_str()
            ),
            what,
        )
    }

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

    fn check_limits(&self, action: &Action, request: Hash) -> Result<(), Block> {
        let (limits, usage) = (&self.plan.spec().limits, &self.state.usage);
        let (repeats, changed) =
            (usage.recent.iter().filter(|recent| **recent == request).count(), action.targets.len());
        if limits.steps.is_some_and(|limit| usage.steps >= limit) {
            self.block_until_owner(
                Bound::Steps,
                format!("The agent has taken all its {} steps.", usage.steps),
                "raise `limits.steps`, or reset the guard",
            )
        } else if limits.repeats.is_some_and(|limit| repeats >= limit as usize) {
            self.block_until_owner(
                Bound::Repeats,
                format!(
                    "{}This same call has just been made {repeats} times.",
                    self.protection_prefix("Loop detected, and a person must help. ")
                ),
                "raise `limits.repeats`, or reset the guard",
            )
        } else if action.capability != Capability::Read
            && limits.bulk.is_some_and(|limit| changed > limit as usize)
        {
            self.block_until_owner(
                Bound::Bulk,
                format!("This call would act on {changed} targets at once."),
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
                let what = format!("raise `money.{key}` to at least {sum}");
                return self.block_until_owner(
                    Bound::Money,
                    format!("Moving {amount} would pass the plan's `money.{key}` limit."),
                    &what,
                );
            }
        }
        Ok(())
    }

    /// At the ceiling everything stops, even what is free.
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
            (Some(now), Some(asked)) if now.currency() == asked.currency() && now.minor() < asked.minor() => {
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
        let recorded = |name: &&String| {
            self.plan.spec().terms.iter().any(|record| record.name == **name && record.on <= now)
        };
        match action.targets.iter().find(|name| action.gates.contains(&Gate::Terms) && !recorded(name)) {
            Some(name) => self.block_until_owner(
                Bound::Terms,
                format!("There is no terms record for `{name}`."),
                "have these terms reviewed, and add the record to the plan's `terms`",
            ),
            None => Ok(()),
        }
    }
}
