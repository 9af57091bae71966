//! Works out what a call would do, from its arguments and the plan's rule for its tool.

use std::sync::LazyLock;

use dryworld_audit::{Hash, has_credential};
use dryworld_units::Money;
use serde_json::json;

use crate::arguments::Arguments;
use crate::block::{Block, Bound};
use crate::plan::matches_restriction;
use crate::protections::{confidence_in_arguments, digest_without_confidence};
use crate::user::UserMismatch;
use crate::{Call, Capability, DataClass, Plan, ToolRule};

/// The guard's own tool, with which an agent asks for a higher cost ceiling. It takes `amount` and `currency`.
pub const RAISE_CEILING: &str = "guard_raise_ceiling";

/// The rule for [`RAISE_CEILING`], which no plan has to give.
static RAISE_CEILING_RULE: LazyLock<ToolRule> = LazyLock::new(|| {
    let rule = json!({"capability": "read", "amount": "amount", "currency": "currency"});
    serde_json::from_value(rule).expect("this is a rule")
});

/// A reason why an action needs a person's approval.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gate {
    /// It moves money above the threshold.
    Money,
    /// It accepts terms.
    Terms,
    /// It contacts somebody outside the team.
    Outsider,
    /// It reads or may send a credential.
    Credential,
    /// It changes the agent's own permissions.
    Permissions,
    /// It has legal consequences.
    Legal,
    /// It raises the cost ceiling.
    Ceiling,
    /// The plan's rule for its tool has `approval: true`.
    Tool,
    /// The model stated too low a confidence in it.
    Confidence,
}

impl Gate {
    /// The end of the sentence "This needs a person's approval, because it ...".
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Money => "moves money above the threshold",
            Self::Terms => "accepts terms",
            Self::Outsider => "contacts somebody outside the team",
            Self::Credential => "reads or may send a credential",
            Self::Permissions => "changes the agent's own permissions",
            Self::Legal => "has legal consequences",
            Self::Ceiling => "raises the cost ceiling",
            Self::Tool => "uses a tool that the plan gates",
            Self::Confidence => "was asked for with too low a confidence",
        }
    }
}

/// What a call would do, in the plan's terms: its capability, its targets and its amount. Paths, URLs and
/// addresses are normalised.
#[derive(Debug, Clone)]
pub struct Action {
    pub(crate) capability: Capability,
    /// Everything that it names: its plain targets, paths, models, URLs and recipients.
    pub(crate) targets: Vec<String>,
    pub(crate) paths: Vec<String>,
    pub(crate) models: Vec<String>,
    /// The hosts of its URLs, its redirects and its recipients, but for the user's own address.
    pub(crate) hosts: Vec<String>,
    /// Whether it goes to a URL, or to somebody outside the team, such as the user.
    pub goes_outside: bool,
    pub(crate) reads_credential: bool,
    /// The money that it moves, or the cost ceiling that it asks for.
    pub(crate) amount: Option<Money>,
    /// What it adds to the meter.
    pub(crate) cost: Option<Money>,
    /// The highest data class of its targets and its tool.
    pub(crate) class: DataClass,
    /// The digest by which `min_confidence` knows it. `None` for a read, or if the plan lacks that
    /// protection.
    pub(crate) confidence_digest: Option<Hash>,
    /// An argument that must be the user's, and is not.
    pub(crate) user_mismatch: Option<UserMismatch>,
    /// Why it needs an approval, whatever has happened before it.
    pub gates: Vec<Gate>,
}

impl Plan {
    /// What `call` would do, if the plan covers its tool and can read its arguments.
    pub fn action(&self, call: &Call) -> Option<Action> {
        self.parse_action(call).ok()
    }

    pub(crate) fn parse_action(&self, call: &Call) -> Result<Action, Block> {
        if let Some(read) = &call.reads {
            return self.parse_read(call, read);
        }
        let rule = self.rule_for(&call.tool)?;
        let arguments = Arguments::read(self, call, rule).map_err(|error| {
            let unblock =
                "The call must give that argument plainly, as the plan's rule for this tool expects it.";
            Block::new(Bound::Arguments, error.to_string(), unblock)
        })?;
        Ok(self.classify(call, rule, arguments))
    }

    fn rule_for(&self, tool: &str) -> Result<&ToolRule, Block> {
        if tool == RAISE_CEILING {
            return Ok(&RAISE_CEILING_RULE);
        }
        let owner = &self.spec().owner.name;
        match self.spec().tools.get(tool) {
            Some(rule) if self.is_resource(tool) => Ok(rule),
            Some(_) => Err(Block::new(
                Bound::Resources,
                format!("`{tool}` is not among the plan's resources."),
                format!("{owner} must add it to the plan's `resources`."),
            )),
            None => Err(Block::new(
                Bound::Resources,
                format!("The plan does not cover the tool `{tool}`."),
                format!(
                    "{owner} must say what it does under the plan's `tools`, and list it in `resources`."
                ),
            )),
        }
    }

    /// Compares a call's `arguments` with the plan's team, credentials, data classes and thresholds.
    pub(crate) fn classify(&self, call: &Call, rule: &ToolRule, arguments: Arguments) -> Action {
        let spec = self.spec();
        let Arguments { paths, urls, mut recipients, models, redirects, mut targets, amount, user } =
            arguments;
        targets.extend(paths.iter().chain(&models).cloned());
        targets.extend(urls.iter().chain(&recipients).map(|destination| destination.address.clone()));

        let is_write = rule.capability != Capability::Read;
        let raises_ceiling = call.tool == RAISE_CEILING;
        let leaves_team = recipients.iter().any(|recipient| !self.is_in_team(&recipient.address));
        recipients.retain(|recipient| !user.recipients.contains(&recipient.address));
        let contacts_outsider = recipients.iter().any(|recipient| !self.is_in_team(&recipient.address));
        let reads_credential = rule.capability == Capability::Credential
            || targets.iter().any(|target| matches_restriction(&spec.credentials, target, is_write));
        let sends_credential = has_credential(&call.args);
        let is_large_payment =
            !raises_ceiling && amount.is_some_and(|amount| is_above(amount, &spec.money.approval_above));
        let min_confidence = match &spec.protections {
            Some(protections) if is_write => protections.min_confidence,
            _ => None,
        };
        let states_low_confidence = min_confidence.is_some_and(|minimum| {
            confidence_in_arguments(&call.args).is_some_and(|stated| stated < minimum)
        });

        let gates = [
            (Gate::Money, is_large_payment),
            (Gate::Terms, rule.capability == Capability::Terms),
            (Gate::Outsider, contacts_outsider),
            (Gate::Credential, reads_credential || sends_credential),
            (Gate::Permissions, rule.capability == Capability::Permissions),
            (Gate::Legal, rule.capability == Capability::Legal),
            (Gate::Ceiling, raises_ceiling),
            (Gate::Tool, rule.approval),
            (Gate::Confidence, states_low_confidence),
        ];
        let target_classes = targets.iter().filter_map(|target| self.highest_class_in(target, is_write));
        Action {
            capability: rule.capability,
            goes_outside: leaves_team || !urls.is_empty(),
            hosts: urls
                .into_iter()
                .chain(redirects)
                .chain(recipients)
                .map(|destination| destination.host)
                .collect(),
            cost: if raises_ceiling { None } else { self.cost_of(rule) },
            class: target_classes.fold(rule.class, DataClass::max),
            gates: gates.into_iter().filter(|(_, applies)| *applies).map(|(gate, _)| gate).collect(),
            confidence_digest: min_confidence.map(|_| digest_without_confidence(&call.tool, &call.args)),
            user_mismatch: user.mismatch,
            targets,
            paths,
            models,
            reads_credential,
            amount,
        }
    }
}

/// Whether `amount` is above the threshold for its currency. If its currency has no threshold, it is.
pub(crate) fn is_above(amount: Money, thresholds: &[Money]) -> bool {
    !thresholds
        .iter()
        .any(|threshold| threshold.currency() == amount.currency() && amount.minor() <= threshold.minor())
}
