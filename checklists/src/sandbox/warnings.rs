//! Finds the bounds of a plan that can be crossed, and yet are so wide that they bind almost nothing.

use dryworld_guard::{Capability, Plan};

/// Labels under which a country's registry gives out names, as in `co.uk`.
const REGISTRY_LABELS: [&str; 6] = ["co", "com", "org", "net", "ac", "gov"];

/// A sentence for each such bound.
pub(super) fn wide_bounds(plan: &Plan) -> Vec<String> {
    let spec = plan.spec();
    let mut warnings = Vec::new();
    let mut warn = |key: &str, pattern: &str, covers: &str| {
        warnings.push(format!("`{key}` has `{pattern}`, which covers {covers}. Narrow it."));
    };
    for pattern in spec.egress.iter().filter(|pattern| is_public_suffix_pattern(pattern)) {
        warn("egress", pattern, "domains that anybody can register");
    }
    for pattern in &spec.team {
        if is_public_suffix_pattern(pattern.rsplit('@').next().unwrap_or_default()) {
            warn("team", pattern, "addresses that anybody can have");
        }
    }
    let is_everything = |pattern: &&String| pattern.trim_start_matches('/') == "*";
    for (key, patterns, covers) in [
        ("storage", &spec.storage, "every path"),
        ("models", &spec.models, "every model"),
        ("mcp.resources", &spec.mcp.resources, "every resource"),
    ] {
        if let Some(pattern) = patterns.iter().find(is_everything) {
            warn(key, pattern, covers);
        }
    }
    let pays_others =
        plan.tools().any(|(_, rule)| rule.capability == Capability::Pay && rule.user.is_empty());
    let is_all_bound = !pays_others && !spec.test_user.is_empty();
    let pay_grants = spec.grants.iter().filter(|grant| grant.capability == Capability::Pay && !is_all_bound);
    if let Some(pattern) = pay_grants.flat_map(|grant| &grant.scope).find(is_everything) {
        warn("grants", pattern, "payments to every account");
    }
    if !plan.user_fields().is_empty() {
        let is_unbound = |pattern: &&String| pattern.contains('*') && !pattern.contains("{user.");
        if let Some(pattern) = spec.mcp.resources.iter().find(is_unbound) {
            warn("mcp.resources", pattern, "the same resources for every user");
        }
    }
    let bound_senders = plan.tools().filter(|(_, rule)| !rule.user.is_empty() && !rule.to.is_empty());
    for (tool, _) in bound_senders.filter(|(_, rule)| rule.arguments.is_none()) {
        warnings.push(format!(
            "`tools.{tool}` has no `arguments`, so a recipient in an argument that it does not name, such as `bcc`, would pass. List them."
        ));
    }
    warnings
}

/// Whether `pattern` is like `*.com` or `*.co.uk`.
fn is_public_suffix_pattern(pattern: &str) -> bool {
    let Some(suffix) = pattern.strip_prefix("*.") else { return false };
    match suffix.split_once('.') {
        None => true,
        Some((label, country)) => REGISTRY_LABELS.contains(&label) && country.len() == 2,
    }
}
