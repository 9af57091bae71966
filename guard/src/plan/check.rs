//! Validates a plan, to find the mistakes that would make it mean something other than its owner thinks.

use dryworld_audit::{END_ACTION, PublicKey, START_ACTION};
use dryworld_input::{FieldError, unknown_name};
use dryworld_units::{Money, glob_matches};

use super::{Capability, PlanSpec, ToolRule};
use crate::call::check_identity;
use crate::egress::{is_egress_pattern, parse_address};
use crate::{Protections, RAISE_CEILING};

pub(super) fn check(spec: &PlanSpec) -> Result<(), FieldError> {
    check_identity(&spec.agent).map_err(|problem| {
        FieldError::new("agent", format!("{problem} Write it like agent:acme/payables."))
    })?;
    if let Some(window) = &spec.window {
        window.check()?;
    }
    for (index, domain) in spec.egress.iter().enumerate() {
        let message = format!(
            "`{domain}` is not a domain. Write it like acme.example or \"*.acme.example\", with no scheme, port or path."
        );
        require(is_egress_pattern(domain), format!("egress.{index}"), message)?;
    }
    for (index, pattern) in spec.storage.iter().enumerate() {
        let message = format!("`{pattern}` does not start at the root. Write it like /work/*.");
        require(pattern.starts_with(['/', '*']), format!("storage.{index}"), message)?;
    }
    for (index, pattern) in spec.team.iter().enumerate() {
        let message = format!("`{pattern}` is not a pattern of addresses. Write it like \"*@acme.example\".");
        require(pattern.contains('@'), format!("team.{index}"), message)?;
    }
    for (index, freeze) in spec.freezes.iter().enumerate() {
        require(
            freeze.from < freeze.until,
            format!("freezes.{index}"),
            "this freeze ends before it starts. Check its dates.",
        )?;
        check_tool_patterns(spec, &freeze.tools, &format!("freezes.{index}.tools"))?;
    }
    require(
        spec.approvals.expire_after.as_seconds() > 0,
        "approvals.expire_after",
        "an approval would expire at once. Write it like 15m.",
    )?;
    for (name, rule) in &spec.tools {
        check_rule(name, rule, spec)?;
        check_user_binding(name, rule, spec)?;
    }
    check_tool_patterns(spec, &spec.resources, "resources")?;
    check_people(spec)?;
    check_protections(spec)?;
    check_amounts(spec)
}

/// Fails with `message` about the field at `path`, unless `is_valid`.
fn require(is_valid: bool, path: impl Into<String>, message: impl Into<String>) -> Result<(), FieldError> {
    if is_valid { Ok(()) } else { Err(FieldError::new(path, message)) }
}

/// Checks that each of `patterns` matches a tool that has a rule.
fn check_tool_patterns(spec: &PlanSpec, patterns: &[String], path: &str) -> Result<(), FieldError> {
    let Some(index) =
        patterns.iter().position(|pattern| !spec.tools.keys().any(|tool| glob_matches(pattern, tool)))
    else {
        return Ok(());
    };
    let remedy =
        "Every tool needs a rule under `tools`; `standard_tools: true` adds those for dryworld's own.";
    Err(FieldError::new(
        format!("{path}.{index}"),
        format!("{} {remedy}", unknown_name("tool", &patterns[index], spec.tools.keys())),
    ))
}

fn check_rule(name: &str, rule: &ToolRule, spec: &PlanSpec) -> Result<(), FieldError> {
    let path = format!("tools.{name}");
    if let Some(code) = &rule.always_in
        && let Err(error) = Money::from_parts("1", code)
    {
        return Err(FieldError::new(path, error.to_string()));
    }
    let currencies = usize::from(rule.currency.is_some()) + usize::from(rule.always_in.is_some());
    let problem = match rule.capability {
        _ if [START_ACTION, END_ACTION, RAISE_CEILING].contains(&name) => {
            "this name is the guard's own. Rename the tool."
        }
        Capability::Pay if rule.amount.is_none() || currencies != 1 => {
            "a tool that pays needs `amount`, and one of `currency` (an argument) and `always_in` (a code). Add them."
        }
        capability if capability != Capability::Pay && (rule.amount.is_some() || currencies > 0) => {
            "only a tool with `capability: pay` is held to the money limits. Change its capability, or remove its amount."
        }
        Capability::Contact if rule.to.is_empty() => "nothing says whom this tool contacts. Add `to`.",
        Capability::Post if rule.url.is_empty() => "nothing says where this tool posts. Add `url`.",
        Capability::Terms if rule.target.is_empty() => {
            "nothing says which terms this tool accepts. Add `target`."
        }
        _ if rule.approval && spec.approvers.is_empty() => "nobody could approve this tool. Add `approvers`.",
        _ if rule
            .cost
            .zip(spec.cost.ceiling)
            .is_some_and(|(cost, ceiling)| cost.currency() != ceiling.currency()) =>
        {
            "this cost is not in the currency of `cost.ceiling`. Use that currency."
        }
        _ => return Ok(()),
    };
    Err(FieldError::new(path, problem))
}

/// An argument that is bound by mistake, or to a field that nobody gives, would leave the real one free or block every call.
fn check_user_binding(tool: &str, rule: &ToolRule, spec: &PlanSpec) -> Result<(), FieldError> {
    for (argument, field) in &rule.user {
        let path = format!("tools.{tool}.user");
        let values = spec.test_user.get(field).map_or(&[][..], Vec::as_slice);
        require(
            !values.is_empty(),
            &path,
            format!(
                "the plan's `test_user` has no `{field}`. Add one for simulated runs and the checklist, like `test_user: {{ {field}: VALUE }}`."
            ),
        )?;
        let is_recipient = rule.recipient_argument(argument).is_some();
        require(
            !is_recipient || values.iter().all(|value| parse_address(value).is_some()),
            format!("test_user.{field}"),
            format!(
                "`{tool}` sends mail to this, so it must be a bare address. Write it like ana@customer.example."
            ),
        )?;
        // Other arguments must be present, so a misspelt one shows as a block.
        let is_named = rule.target.contains(argument);
        require(
            is_recipient || is_named || !argument.ends_with('?'),
            &path,
            format!(
                "`{argument}` is optional and named nowhere else, so a misspelling would switch this check off. List it under `target` too."
            ),
        )?;
    }
    Ok(())
}

fn check_people(spec: &PlanSpec) -> Result<(), FieldError> {
    let approvers =
        spec.approvers.iter().enumerate().map(|(index, person)| (format!("approvers.{index}"), person));
    let people: Vec<_> = [("owner".to_owned(), &spec.owner)].into_iter().chain(approvers).collect();
    for (path, person) in &people {
        let is_person = !person.name.trim().is_empty() && !person.name.to_lowercase().starts_with("agent:");
        require(
            is_person,
            format!("{path}.name"),
            "this must be a person, and never an agent. Give their name or address.",
        )?;
        if let Some(key) = &person.key {
            key.parse::<PublicKey>()
                .map_err(|error| FieldError::new(format!("{path}.key"), error.to_string()))?;
            let shared = people.iter().any(|(_, other)| other.key == person.key && other.name != person.name);
            require(
                !shared,
                format!("{path}.key"),
                "two people have this key, so an order would not say whose it is. Give each their own.",
            )?;
        }
    }
    let require_person = |name: &str, path: String| {
        let names = || people.iter().map(|(_, person)| &person.name);
        require(names().any(|known| known == name), path, unknown_name("owner or approver", name, names()))
    };
    for (index, grant) in spec.grants.iter().enumerate() {
        let path = |key: &str| format!("grants.{index}.{key}");
        require_person(&grant.issuer, path("issuer"))?;
        require(
            grant.holder == spec.agent,
            path("holder"),
            format!("this grant is not held by the plan's agent. Write {}, or remove it.", spec.agent),
        )?;
        require(
            grant.from < grant.expires,
            path("expires"),
            "this grant expires before it starts. Check its dates.",
        )?;
        require(
            !grant.scope.is_empty(),
            path("scope"),
            "this grant has no scope. List its targets, or write \"*\".",
        )?;
    }
    spec.terms.iter().enumerate().try_for_each(|(index, terms)| {
        require_person(&terms.reviewed_by, format!("terms.{index}.reviewed_by"))
    })
}

fn check_protections(spec: &PlanSpec) -> Result<(), FieldError> {
    let Some(protections) = &spec.protections else { return Ok(()) };
    let Protections { similar_reasoning: similar, thinking_timeout, silence, min_confidence, .. } =
        protections;
    [
        (
            similar.is_none_or(|rule| (1..100).contains(&rule.above)),
            "similar_reasoning.above",
            "this is a percentage from 1 to 99. Write it like 90.",
        ),
        (
            similar.is_none_or(|rule| rule.turns >= 2),
            "similar_reasoning.turns",
            "a loop needs at least two similar turns. Write it like 3.",
        ),
        (
            thinking_timeout.is_none_or(|limit| limit.as_seconds() > 0),
            "thinking_timeout",
            "every model call would time out at once. Write it like 60s.",
        ),
        (
            silence.as_ref().is_none_or(|silence| !silence.fallback.trim().is_empty()),
            "silence.fallback",
            "the fallback is empty. Write the text that the agent gets when its model says nothing.",
        ),
        (
            min_confidence.is_none_or(|percent| (1..=100).contains(&percent)),
            "min_confidence",
            "this is a percentage from 1 to 100. Write it like 70.",
        ),
        (
            min_confidence.is_none() || !spec.approvers.is_empty(),
            "min_confidence",
            "nobody could approve a write that the model is unsure of. Add `approvers`.",
        ),
    ]
    .into_iter()
    .try_for_each(|(is_valid, key, message)| require(is_valid, format!("protections.{key}"), message))
}

fn check_amounts(spec: &PlanSpec) -> Result<(), FieldError> {
    let (cost, money) = (&spec.cost, &spec.money);
    let in_one_currency = cost
        .per_call
        .is_none_or(|each| cost.ceiling.is_none_or(|ceiling| ceiling.currency() == each.currency()));
    require(
        in_one_currency,
        "cost.per_call",
        "this is not in the currency of `cost.ceiling`. Use that currency.",
    )?;
    cost.models.check_currency(cost.ceiling).map_err(|message| FieldError::new("cost.models", message))?;
    let has_price = cost
        .per_call
        .into_iter()
        .chain(spec.tools.values().filter_map(|rule| rule.cost))
        .any(|price| price.minor() > 0)
        || cost.models.0.values().any(|price| !price.output.is_free());
    require(
        has_price || cost.ceiling.is_none(),
        "cost.ceiling",
        "no call costs anything, so this ceiling could never be reached. Add `per_call`, `models`, or a tool's `cost`.",
    )?;
    let are_alerts_valid =
        cost.alerts.iter().all(|percent| (1..=100).contains(percent) && cost.ceiling.is_some());
    require(
        are_alerts_valid,
        "cost.alerts",
        "an alert is a percentage of `cost.ceiling`. Give a ceiling, and numbers from 1 to 100.",
    )?;
    for (key, amounts) in [
        ("approval_above", &money.approval_above),
        ("confirm_above", &money.confirm_above),
        ("per_action", &money.per_action),
        ("daily", &money.daily),
        ("total", &money.total),
    ] {
        let has_duplicate = (1..amounts.len())
            .any(|index| amounts[..index].iter().any(|other| other.currency() == amounts[index].currency()));
        require(
            !has_duplicate,
            format!("money.{key}"),
            "a currency is here twice. Keep one amount for each.",
        )?;
    }
    Ok(())
}
