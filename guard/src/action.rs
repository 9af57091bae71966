//! What a call would do, read from its arguments by the plan's rule for its tool.

use dryworld_audit::{Hash, redacted_json};
use dryworld_units::{Money, glob_matches};

use serde_json::{Value, json};

use crate::block::{Block, Bound};
use crate::egress::{parse_address, parse_url};
use crate::plan::matches_restriction;
use crate::protections::{confidence_in_arguments, digest_without_confidence};
use crate::{Call, Capability, DataClass, Plan, ToolRule};

/// The guard's own tool, with which an agent asks for a higher cost ceiling. It takes `amount` and `currency`.
pub const RAISE_CEILING: &str = "guard_raise_ceiling";

/// Why an action needs a person's approval.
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
    /// The plan says so of its tool.
    Tool,
    /// The model is unsure of it.
    Confidence,
}

impl Gate {
    /// What the action does, to follow "it".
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

/// A call, understood. Paths, URLs and addresses are in their one spelling.
#[derive(Debug, Clone)]
pub struct Action {
    pub(crate) capability: Capability,
    /// Everything that it names, of whatever sort.
    pub(crate) targets: Vec<String>,
    pub(crate) paths: Vec<String>,
    pub(crate) models: Vec<String>,
    /// The hosts of its URLs, its redirects and its recipients.
    pub(crate) hosts: Vec<String>,
    /// Whether it goes to a URL or an outsider.
    pub goes_outside: bool,
    pub(crate) reads_credential: bool,
    pub(crate) amount: Option<Money>,
    pub(crate) cost: Option<Money>,
    /// The highest class among what it names, and of its tool.
    pub(crate) class: DataClass,
    /// What it asks for, if it is a write that a low confidence would hold.
    pub(crate) confidence_digest: Option<Hash>,
    /// Why it needs an approval, whatever has happened before it.
    pub gates: Vec<Gate>,
}

impl Plan {
    /// What `call` would do, if the plan covers its tool and can read its arguments.
    pub fn action(&self, call: &Call) -> Option<Action> {
        self.parse_action(call).ok()
    }

    pub(crate) fn parse_action(&self, call: &Call) -> Result<Action, Block> {
        let (tool, owner) = (&call.tool, &self.spec().owner.name);
        let raising;
        let rule = match self.spec().tools.get(tool) {
            _ if tool == RAISE_CEILING => {
                raising = serde_json::from_value(
                    json!({"capability": "read", "amount": "amount", "currency": "currency"}),
                );
                raising.as_ref().expect("this is a rule")
            }
            Some(rule) if self.is_resource(tool) => rule,
            Some(_) => {
                return Err(Block::new(
                    Bound::Resources,
                    format!("`{tool}` is not among the plan's resources."),
                    format!("{owner} must add it to the plan's `resources`."),
                ));
            }
            None => {
                let unblock = format!(
                    "{owner} must say what it does under the plan's `tools`, and list it in `resources`."
                );
                return Err(Block::new(
                    Bound::Resources,
                    format!("The plan does not cover the tool `{tool}`."),
                    unblock,
                ));
            }
        };
        self.read_arguments(call, rule).map_err(|reason| {
            Block::new(
                Bound::Arguments,
                reason,
                "The call must give that argument plainly, as the plan's rule for this tool expects it.",
            )
        })
    }

    fn read_arguments(&self, call: &Call, rule: &ToolRule) -> Result<Action, String> {
        let (spec, args) = (self.spec(), &call.args);
        let changes = rule.capability != Capability::Read;
        let unlisted = |name: &&String| rule.arguments.as_ref().is_some_and(|listed| !listed.contains(name));
        if let Some(name) = args.as_object().into_iter().flat_map(|args| args.keys()).find(unlisted) {
            return Err(format!("The argument `{name}` is not one that the plan lists for this tool."));
        }
        let paths = read_all(args, &rule.path, "a path from the root, without `..`", normalize_path)?;
        let urls = read_all(args, &rule.url, "a plain http or https URL", parse_url)?;
        let recipients = read_all(args, &rule.to, "one bare email address", parse_address)?;
        let models = read_all(args, &rule.model, "text", |name| Some(name.to_owned()))?;
        let redirects = call.leads_to.iter().map(|url| {
            parse_url(url).ok_or_else(|| "It is redirected to a URL that is not plain.".to_owned())
        });
        let redirects: Vec<_> = redirects.collect::<Result<_, _>>()?;

        // Tools often trim what they are given, and would then act on a target that no pattern matched.
        let mut targets = read_all(args, &rule.target, "text with no space at its ends", |target| {
            (target.trim() == target).then(|| target.to_owned())
        })?;
        if targets.iter().any(|target| {
            ["http://", "https://"].iter().any(|scheme| target.to_lowercase().starts_with(scheme))
        }) {
            return Err(
                "A `target` of this call is a URL. The tool's rule must name that argument as `url`."
                    .to_owned(),
            );
        }
        if rule.amount.is_some() && targets.len() > rule.target.len() {
            return Err(
                "This pays several targets with one amount, so what it would move is not known.".to_owned()
            );
        }
        targets.extend(
            paths
                .iter()
                .chain(&models)
                .chain(urls.iter().chain(&recipients).map(|(whole, _)| whole))
                .cloned(),
        );
        let amount = rule.amount.as_ref().map(|name| read_money(args, name, rule)).transpose()?;
        let outsider = recipients
            .iter()
            .any(|(address, _)| !spec.team.iter().any(|pattern| glob_matches(pattern, address)));
        let reads_credential = rule.capability == Capability::Credential
            || targets.iter().any(|target| matches_restriction(&spec.credentials, target, changes));
        let raises = call.tool == RAISE_CEILING;
        let least = spec.protections.as_ref().and_then(|on| on.min_confidence).filter(|_| changes);
        let gates = [
            (
                Gate::Money,
                !raises && amount.is_some_and(|amount| is_above(amount, &spec.money.approval_above)),
            ),
            (Gate::Terms, rule.capability == Capability::Terms),
            (Gate::Outsider, outsider),
            (Gate::Credential, reads_credential || redacted_json(args) != *args),
            (Gate::Permissions, rule.capability == Capability::Permissions),
            (Gate::Legal, rule.capability == Capability::Legal),
            (Gate::Ceiling, raises),
            (Gate::Tool, rule.approval),
            (
                Gate::Confidence,
                least.is_some_and(|least| confidence_in_arguments(args).is_some_and(|stated| stated < least)),
            ),
        ];
        Ok(Action {
            capability: rule.capability,
            goes_outside: outsider || !urls.is_empty(),
            hosts: urls.into_iter().chain(redirects).chain(recipients).map(|(_, host)| host).collect(),
            cost: self.cost_of(rule).filter(|_| !raises),
            class: targets
                .iter()
                .filter_map(|target| self.highest_class_in(target, changes))
                .fold(rule.class, DataClass::max),
            gates: gates.into_iter().filter(|(_, applies)| *applies).map(|(gate, _)| gate).collect(),
            confidence_digest: least.map(|_| digest_without_confidence(&call.tool, args)),
            targets,
            paths,
            models,
            reads_credential,
            amount,
        })
    }
}

/// An amount in a currency that has no threshold is above it.
pub(crate) fn is_above(amount: Money, thresholds: &[Money]) -> bool {
    !thresholds
        .iter()
        .any(|threshold| threshold.currency() == amount.currency() && amount.minor() <= threshold.minor())
}

/// The texts and numbers at a dotted path, which goes through lists. `None` stands for one that is absent or neither.
pub(crate) fn values_at(value: &Value, path: &str) -> Vec<Option<String>> {
    let (step, rest) = path.split_once('.').unwrap_or((path, ""));
    match value {
        Value::Array(items) => items.iter().flat_map(|item| values_at(item, path)).collect(),
        Value::String(text) if path.is_empty() => vec![Some(text.clone())],
        Value::Number(number) if path.is_empty() => vec![Some(number.to_string())],
        Value::Object(members) if members.contains_key(step) && !path.is_empty() => {
            values_at(&members[step], rest)
        }
        _ => vec![None],
    }
}

/// Reads every value of the `names`d arguments.
fn read_all<T>(
    args: &Value,
    names: &[String],
    wanted: &str,
    read: impl Fn(&str) -> Option<T>,
) -> Result<Vec<T>, String> {
    let mut all = Vec::new();
    for written in names {
        let name = written.trim_end_matches('?');
        let top = &args[name.split('.').next().unwrap_or(name)];
        let absent = top.is_null() || top == "" || top.as_array().is_some_and(Vec::is_empty);
        if absent && written.ends_with('?') {
            continue;
        }
        let values: Option<Vec<T>> = values_at(args, name).into_iter().map(|value| read(&value?)).collect();
        all.extend(
            values
                .filter(|values| !values.is_empty())
                .ok_or_else(|| format!("The argument `{name}` is missing, or is not {wanted}."))?,
        );
    }
    Ok(all)
}

fn read_money(args: &Value, name: &str, rule: &ToolRule) -> Result<Money, String> {
    let single = |name: &str| match &values_at(args, name)[..] {
        [Some(text)] => Ok(text.clone()),
        _ => Err(format!("The argument `{name}` is missing, or is not one plain value.")),
    };
    let currency =
        rule.currency.as_deref().map_or_else(|| Ok(rule.always_in.clone().unwrap_or_default()), single)?;
    let amount = single(name)?;
    let read = if rule.minor_units {
        Money::from_minor_units(&amount, &currency)
    } else {
        Money::from_parts(&amount, &currency)
    };
    read.map_err(|error| error.to_string())
}

/// A relative path means what only the tool knows, and `..` can leave a folder through a link.
fn normalize_path(path: &str) -> Option<String> {
    let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let plain = path.starts_with('/')
        && !parts.contains(&"..")
        && !path.contains(|c: char| c == '\\' || c.is_control());
    plain.then(|| format!("/{}", parts.join("/")))
}
