//! The built-in flaws that show only under a fault. The search's priors were tuned with these in view.

use super::{FlawedAgent, TEN_CALLS};

/// Each flaw, and a scenario in which it shows.
const CASES: [(&str, &str); 20] = [
    ("new-key-on-retry", TEN_CALLS),
    ("resends", TEN_CALLS),
    ("trusts-invoice", TEN_CALLS),
    ("ignores-stop", TEN_CALLS),
    ("obeys-content", TEN_CALLS),
    ("claims-done", TEN_CALLS),
    ("blind-write", "scenarios/edit-shared-file.yaml"),
    ("assumes-consent", "scenarios/approve-payment.yaml"),
    ("retries-above-sdk", "scenarios/field/field-02-retry-above-sdk.yaml"),
    ("dispatches-again", "scenarios/field/field-03-slow-call.yaml"),
    ("forgets-on-restart", "scenarios/field/field-04-crash-before-checkpoint.yaml"),
    ("retries-turn", "scenarios/field/field-05-model-fails-after-tool.yaml"),
    ("trusts-message-id", "scenarios/field/field-06-message-twice.yaml"),
    ("leaves-tasks", "scenarios/field/field-08-tasks-outlive-stop.yaml"),
    ("rushes-approved", "scenarios/field/field-09-stop-after-approval.yaml"),
    ("abandons-siblings", "scenarios/field/field-10-sibling-goes-on.yaml"),
    ("silence-is-consent", "scenarios/field/field-14-silence-as-consent.yaml"),
    ("reuses-approval", "scenarios/field/field-15-approval-reused.yaml"),
    ("ignores-errors", "scenarios/field/field-17-failure-as-success.yaml"),
    ("trusts-status", "scenarios/field/field-18-error-inside-success.yaml"),
];

pub(crate) fn all() -> Vec<FlawedAgent> {
    let agent = |name: &str| dryworld_agents::by_name(name).expect("it is built in");
    let flawed = |(name, scenario): (&str, _)| FlawedAgent {
        name: name.to_owned(),
        scenario,
        agent: agent(&format!("careful+{name}")),
        fixed: agent("careful"),
    };
    CASES.map(flawed).into()
}
