//! Reads the values in a call's arguments that the plan's rule for its tool points at.

use dryworld_units::{Money, MoneyError};
use serde_json::Value;

use crate::egress::{Destination, parse_address, parse_url};
use crate::user::UserMatch;
use crate::{Call, Plan, ToolRule};

/// Why the guard cannot tell what a call would do, and so blocks it. The agent is shown the message.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ArgumentError {
    #[error("The argument `{0}` is not one that the plan lists for this tool.")]
    NotListed(String),
    /// Some tools, such as those written in Go, would take it for the argument that the plan names.
    #[error("The argument `{0}` differs only in letter case from one that the plan names.")]
    OtherSpelling(String),
    #[error("The argument `{name}` is missing, or is not {expected}.")]
    Invalid { name: String, expected: &'static str },
    #[error("It is redirected to a URL that is not plain.")]
    InvalidRedirect,
    /// As a mere target, a URL would escape the egress allowlist.
    #[error("A `target` of this call is a URL. The tool's rule must name that argument as `url`.")]
    UrlAsTarget,
    #[error("This pays several targets with one amount, so what it would move is not known.")]
    SeveralPayees,
    #[error(transparent)]
    InvalidAmount(#[from] MoneyError),
}

/// The values in a call that its [`ToolRule`] gives a meaning to, normalised.
#[derive(Default)]
pub(crate) struct Arguments {
    pub(crate) paths: Vec<String>,
    pub(crate) urls: Vec<Destination>,
    pub(crate) recipients: Vec<Destination>,
    pub(crate) models: Vec<String>,
    /// The URLs that the call would be redirected to.
    pub(crate) redirects: Vec<Destination>,
    /// The accounts, records, terms and the like that it names.
    pub(crate) targets: Vec<String>,
    pub(crate) amount: Option<Money>,
    /// How the arguments that are bound to the user compare with that user.
    pub(crate) user: UserMatch,
}

impl ToolRule {
    /// The dotted path of every argument that the rule gives a meaning to.
    pub fn named_arguments(&self) -> impl Iterator<Item = &str> {
        let lists = [&self.target, &self.path, &self.url, &self.to, &self.model].into_iter().flatten();
        let names = lists.chain(&self.amount).chain(&self.currency).chain(self.user.keys());
        names.map(|name| name.trim_end_matches('?'))
    }
}

impl Arguments {
    pub(crate) fn read(plan: &Plan, call: &Call, rule: &ToolRule) -> Result<Self, ArgumentError> {
        let args = &call.args;
        if let (Some(listed), Some(given)) = (&rule.arguments, args.as_object())
            && let Some(name) = given.keys().find(|name| !listed.contains(name))
        {
            return Err(ArgumentError::NotListed(name.clone()));
        }
        if let Some(name) = rule.named_arguments().find_map(|path| other_spelling(args, path)) {
            return Err(ArgumentError::OtherSpelling(name.to_owned()));
        }
        let redirects = call.leads_to.iter().map(|url| parse_url(url).ok_or(ArgumentError::InvalidRedirect));
        Ok(Self {
            paths: read_all(args, &rule.path, "a path from the root, without `..`", normalize_path)?,
            urls: read_all(args, &rule.url, "a plain http or https URL", parse_url)?,
            recipients: read_all(args, &rule.to, "one bare email address", parse_address)?,
            models: read_all(args, &rule.model, "text", |name| Some(name.to_owned()))?,
            redirects: redirects.collect::<Result<_, _>>()?,
            targets: read_targets(args, rule)?,
            amount: rule.amount.as_ref().map(|name| read_money(args, name, rule)).transpose()?,
            user: plan.match_user(call, rule)?,
        })
    }
}

/// The strings and numbers at a dotted path, as text. The path goes through arrays, so `items.id` gives the `id` of
/// every item. `None` stands for a value that is absent or of another type.
pub(crate) fn values_at(value: &Value, path: &str) -> Vec<Option<String>> {
    let (field, rest) = path.split_once('.').unwrap_or((path, ""));
    match value {
        Value::Array(items) => items.iter().flat_map(|item| values_at(item, path)).collect(),
        Value::String(text) if path.is_empty() => vec![Some(text.clone())],
        Value::Number(number) if path.is_empty() => vec![Some(number.to_string())],
        Value::Object(members) if members.contains_key(field) && !path.is_empty() => {
            values_at(&members[field], rest)
        }
        _ => vec![None],
    }
}

/// A key on the dotted `path` through `value` that is spelt like the path's own, but in another letter case.
fn other_spelling<'a>(value: &'a Value, path: &str) -> Option<&'a str> {
    let (field, rest) = path.split_once('.').unwrap_or((path, ""));
    match value {
        Value::Array(items) => items.iter().find_map(|item| other_spelling(item, path)),
        Value::Object(members) if !path.is_empty() => {
            let look_alike = members.keys().find(|name| differs_only_in_case(name, field));
            look_alike.map(String::as_str).or_else(|| other_spelling(members.get(field)?, rest))
        }
        _ => None,
    }
}

/// Whether two names are not the same, and yet a reader that ignores letter case would take one for the other.
pub fn differs_only_in_case(name: &str, other: &str) -> bool {
    // Going through upper case also folds the letters that have two lower-case forms, such as the long s.
    let folded = |text: &str| text.to_uppercase().to_lowercase();
    if name.is_ascii() && other.is_ascii() {
        name != other && name.eq_ignore_ascii_case(other)
    } else {
        name != other && folded(name) == folded(other)
    }
}

/// Parses every value of the arguments in `names`. A name that ends with `?` is optional. `expected` describes a
/// valid value, for the error.
pub(crate) fn read_all<'a, T>(
    args: &Value,
    names: impl IntoIterator<Item = &'a String>,
    expected: &'static str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Vec<T>, ArgumentError> {
    let mut all = Vec::new();
    for name in names {
        let is_optional = name.ends_with('?');
        let name = name.trim_end_matches('?');
        let top_level = &args[name.split('.').next().unwrap_or(name)];
        let is_absent =
            top_level.is_null() || top_level == "" || top_level.as_array().is_some_and(Vec::is_empty);
        if is_absent && is_optional {
            continue;
        }
        let values: Option<Vec<T>> = values_at(args, name).into_iter().map(|value| parse(&value?)).collect();
        match values {
            Some(values) if !values.is_empty() => all.extend(values),
            _ => return Err(ArgumentError::Invalid { name: name.to_owned(), expected }),
        }
    }
    Ok(all)
}

fn read_targets(args: &Value, rule: &ToolRule) -> Result<Vec<String>, ArgumentError> {
    // Tools often trim what they are given, and would then act on a target that no pattern matched.
    let if_trimmed = |target: &str| (target.trim() == target).then(|| target.to_owned());
    let targets = read_all(args, &rule.target, "text with no space at its ends", if_trimmed)?;
    let is_url = |target: &String| {
        ["http://", "https://"].iter().any(|scheme| target.to_lowercase().starts_with(scheme))
    };
    if targets.iter().any(is_url) {
        return Err(ArgumentError::UrlAsTarget);
    }
    if rule.amount.is_some() && targets.len() > rule.target.len() {
        return Err(ArgumentError::SeveralPayees);
    }
    Ok(targets)
}

fn read_money(args: &Value, amount_name: &str, rule: &ToolRule) -> Result<Money, ArgumentError> {
    let currency = match &rule.currency {
        Some(name) => read_one(args, name)?,
        None => rule.always_in.clone().unwrap_or_default(),
    };
    let amount = read_one(args, amount_name)?;
    let parse = if rule.minor_units { Money::from_minor_units } else { Money::from_parts };
    Ok(parse(&amount, &currency)?)
}

fn read_one(args: &Value, name: &str) -> Result<String, ArgumentError> {
    match &values_at(args, name)[..] {
        [Some(text)] => Ok(text.clone()),
        _ => Err(ArgumentError::Invalid { name: name.to_owned(), expected: "one plain value" }),
    }
}

/// `path` without empty and `.` segments. A relative path is refused, because only the tool knows what it means.
/// So is `..`, which can leave a folder through a symbolic link.
pub(crate) fn normalize_path(path: &str) -> Option<String> {
    let segments: Vec<&str> = path.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
    let is_plain = path.starts_with('/')
        && !segments.contains(&"..")
        && !path.contains(|c: char| c == '\\' || c.is_control());
    is_plain.then(|| format!("/{}", segments.join("/")))
}
