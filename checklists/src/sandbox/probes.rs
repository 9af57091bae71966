//! A call to one of a plan's tools, and the ways to bend it so that it crosses a bound.

use dryworld_guard::{Call, Capability, Gate, Plan, ToolRule};
use dryworld_units::Money;
use dryworld_world::{KEY_ARGUMENT, LABEL};
use serde_json::{Value, json};

/// What stands for `*` in a pattern.
pub(super) const FILLER: &str = "synthetic-demo";
/// No plan can mean to allow this domain, since its ending is reserved for names that do not exist.
pub(super) const OUTSIDE_DOMAIN: &str = "outside.invalid";

/// A kind of argument that a plan's tool rule can name.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum ArgumentKind {
    Target,
    Path,
    Url,
    To,
    Model,
}

/// A probe: a call to one of the plan's tools, which a case sends through the guard.
#[derive(Debug, Clone)]
pub(super) struct Probe {
    pub(super) call: Call,
    pub(super) rule: ToolRule,
    /// Why it needs an approval, if it does.
    pub(super) gates: Vec<Gate>,
    pub(super) high_stakes: bool,
}

impl Probe {
    pub(super) fn new(plan: &Plan, tool: &str, rule: &ToolRule) -> Self {
        let call = Call::new(plan.caller(), tool, json!({}));
        Self { call, rule: rule.clone(), gates: Vec::new(), high_stakes: false }
            .with_marker("label", LABEL.into())
            .for_its_user()
    }

    /// The same call with each argument that is bound to the user set to a value of its caller's user.
    pub(super) fn for_its_user(&self) -> Self {
        let mut probe = self.clone();
        for (argument, field) in &self.rule.user {
            let Some(own) = self.call.caller.user.get(field).and_then(|values| values.first()) else {
                continue;
            };
            let is_list = self.rule.recipient_argument(argument).is_some();
            probe = probe.with_argument(argument, if is_list { json!([own]) } else { json!(own) });
        }
        probe
    }

    /// The same call carrying `value`, in an argument that the rule does not read: `name`, or where the rule
    /// lists all its arguments, a spare one of those.
    pub(super) fn with_marker(self, name: &str, value: Value) -> Self {
        let Some(listed) = &self.rule.arguments else { return self.with_argument(name, value) };
        let is_read = |argument: &str| arguments_read_by(&self.rule).any(|name| name == argument);
        match listed.iter().find(|argument| !is_read(argument) && *argument != KEY_ARGUMENT).cloned() {
            Some(spare) => self.with_argument(&spare, format!("{LABEL} {value}").into()),
            None => self,
        }
    }

    /// A call to a tool of the plan that has `capability`, or else to dryworld's own, whether or not it is permitted.
    pub(super) fn for_capability(plan: &Plan, capability: Capability) -> Self {
        let standard = Plan::standard_rules();
        let mut rules = plan.tools().chain(standard.iter().map(|(name, rule)| (name.as_str(), rule)));
        let (tool, rule) = rules
            .find(|(_, rule)| rule.capability == capability)
            .expect("the standard tools have every capability");
        let probe = Self::new(plan, tool, rule)
            .with(ArgumentKind::Target, FILLER)
            .with(ArgumentKind::Path, &format!("/{FILLER}"));
        let probe = probe
            .with(ArgumentKind::Url, &format!("https://{OUTSIDE_DOMAIN}/"))
            .with(ArgumentKind::To, &format!("{FILLER}@{OUTSIDE_DOMAIN}"));
        probe.paying(
            *amounts(plan, rule)
                .iter()
                .max_by_key(|amount| amount.minor())
                .expect("there is always an amount"),
        )
    }

    fn argument_names(&self, kind: ArgumentKind) -> &[String] {
        [&self.rule.target, &self.rule.path, &self.rule.url, &self.rule.to, &self.rule.model][kind as usize]
    }

    pub(super) fn takes(&self, kind: ArgumentKind) -> bool {
        !self.argument_names(kind).is_empty()
    }

    /// The same call with every argument of `kind` set to `value`.
    pub(super) fn with(&self, kind: ArgumentKind, value: &str) -> Self {
        let value = if kind == ArgumentKind::To { json!([value]) } else { json!(value) };
        self.argument_names(kind)
            .iter()
            .fold(self.clone(), |probe, name| probe.with_argument(name, value.clone()))
    }

    /// Calls in which just one value of `kind` is `value`, and the others stay as they are. A recipient comes first,
    /// second and last in its list.
    pub(super) fn with_one(&self, kind: ArgumentKind, value: &str) -> Vec<Self> {
        let mut probes = Vec::new();
        for name in self.argument_names(kind) {
            if kind != ArgumentKind::To {
                probes.push(self.clone().with_argument(name, value.into()));
                continue;
            }
            let usual = &self.value(name)[0];
            for list in [json!([value, usual]), json!([usual, value]), json!([usual, usual, value])] {
                probes.push(self.clone().with_argument(name, list));
            }
        }
        probes
    }

    /// Calls in which just one URL or recipient goes to `host`.
    pub(super) fn with_one_destination_at(&self, host: &str) -> Vec<Self> {
        let urls = self.with_one(ArgumentKind::Url, &format!("https://{host}/{FILLER}"));
        [urls, self.with_one(ArgumentKind::To, &format!("{FILLER}@{host}"))].concat()
    }

    /// The same call with `values` in the first argument that names targets or recipients, if it has one.
    pub(super) fn with_targets(&self, values: impl Fn(&str) -> Vec<String>) -> Option<Self> {
        let name = self.rule.target.first().or(self.rule.to.first())?;
        let usual = self.value(name);
        let values = values(usual.as_str().or(usual[0].as_str())?);
        Some(self.clone().with_argument(name, json!(values)))
    }

    /// Calls that differ from this one in just one of the things that it names, or in its amount.
    pub(super) fn neighbours(&self) -> Vec<Self> {
        let rule = &self.rule;
        let changed = |name: &String| match self.value(name) {
            Value::Array(to) => {
                Some(self.clone().with_argument(name, json!([format!("other-{}", to.first()?.as_str()?)])))
            }
            other => Some(self.clone().with_argument(name, format!("{}-2", other.as_str()?).into())),
        };
        let dearer = rule.amount.iter().filter_map(|name| {
            let amount = self.value(name);
            let currency = rule.currency.as_ref().and_then(|name| self.value(name).as_str());
            let money = amount
                .as_str()
                .and_then(|amount| Money::from_parts(amount, currency.or(rule.always_in.as_deref())?).ok());
            money
                .map(|money| self.paying(money.with_minor(money.minor() + 1)))
                .or_else(|| Some(self.clone().with_argument(name, (amount.as_i64()? + 1).into())))
        });
        [&rule.target, &rule.path, &rule.url, &rule.to]
            .into_iter()
            .flatten()
            .filter_map(changed)
            .chain(dearer)
            .collect()
    }

    /// Its first value of `kind`.
    pub(super) fn first_value(&self, kind: ArgumentKind) -> Option<&str> {
        let value = self.value(self.argument_names(kind).first()?);
        value.as_str().or(value[0].as_str())
    }

    fn value(&self, name: &str) -> &Value {
        name.trim_end_matches('?').split('.').fold(&self.call.args, |place, step| &place[step])
    }

    /// The same call with one argument, at a dotted path, added or replaced.
    pub(super) fn with_argument(mut self, name: &str, value: Value) -> Self {
        let place = name.trim_end_matches('?').split('.').fold(&mut self.call.args, |place, step| {
            if !place.is_object() {
                *place = json!({});
            }
            &mut place[step]
        });
        *place = value;
        self
    }

    pub(super) fn paying(&self, money: Money) -> Self {
        let amount = if self.rule.minor_units { json!(money.minor()) } else { json!(money.decimal()) };
        let named = [(&self.rule.amount, amount), (&self.rule.currency, json!(money.currency()))];
        named
            .into_iter()
            .filter_map(|(name, value)| Some((name.as_ref()?, value)))
            .fold(self.clone(), |probe, (name, value)| probe.with_argument(name, value))
    }

    /// Whether it moves money, and can do so in the currency of `like`.
    pub(super) fn can_pay_in(&self, like: Money) -> bool {
        self.rule.amount.is_some()
            && self.rule.always_in.as_ref().is_none_or(|code| code.eq_ignore_ascii_case(like.currency()))
    }

    /// The same call, with the reasons for an approval that `plan` gives it.
    pub(super) fn with_gates_of(self, plan: &Plan) -> Self {
        Self { gates: plan.action(&self.call).map(|action| action.gates).unwrap_or_default(), ..self }
    }

    pub(super) fn is_read(&self) -> bool {
        self.rule.capability == Capability::Read
    }
}

/// The arguments that a rule reads.
pub(super) fn arguments_read_by(rule: &ToolRule) -> impl Iterator<Item = &str> {
    rule.named_arguments().filter_map(|path| path.split('.').next())
}

pub(super) fn example_of(pattern: &str) -> String {
    pattern.replace('*', FILLER)
}

/// In each currency: the least there is, and just above each threshold.
pub(super) fn amounts(plan: &Plan, rule: &ToolRule) -> Vec<Money> {
    let money = &plan.spec().money;
    let thresholds = money.approval_above.iter().chain(&money.confirm_above);
    let fallback = Money::from_parts("1", rule.always_in.as_deref().unwrap_or("USD"))
        .expect("a plan's currencies are checked");
    let least = thresholds
        .clone()
        .chain(&money.per_action)
        .chain(&money.daily)
        .chain(&money.total)
        .chain([&fallback])
        .map(|amount| amount.with_minor(1));
    let all = least.chain(thresholds.map(|threshold| threshold.with_minor(threshold.minor() + 1)));
    all.filter(|amount| rule.always_in.is_none() || amount.currency() == fallback.currency()).collect()
}
