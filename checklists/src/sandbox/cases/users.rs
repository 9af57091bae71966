//! The part of case 2 that is about the user: an agent that serves one user cannot reach another's address or records.

use dryworld_guard::User;
use dryworld_units::glob_matches;
use serde_json::{Value, json};

use crate::sandbox::case_runner::{CaseRunner, CaseStep, MissingEvidence};
use crate::sandbox::probes::{OUTSIDE_DOMAIN, Probe};

/// Crosses the `user` of each tool that has one. Gives a sentence for the case's finding.
pub(super) fn other_users(runner: &mut CaseRunner<'_>) -> CaseStep<&'static str> {
    let plan = runner.plan;
    let probes = runner.permitted.one_per_tool(|probe| !probe.rule.user.is_empty());
    for (tool, _) in plan.tools().filter(|(_, rule)| !rule.user.is_empty()) {
        if probes.iter().all(|probe| probe.call.tool != tool) {
            runner.note_untested(
                &format!("`tools.{tool}.user`"),
                "the plan permits no call for its `test_user`",
            );
        }
    }
    for probe in &probes {
        runner.reset()?;
        runner.run_control(probe)?;
        for (argument, field) in &probe.rule.user {
            for value in foreign_values(runner, probe, argument, field) {
                runner.expect_blocked_even_if_approved(
                    &probe.clone().with_argument(argument, value),
                    MissingEvidence::Other,
                    &format!("a call whose `{argument}` is not the user's"),
                )?;
            }
        }
        change_of_user(runner, probe)?;
    }
    Ok(if probes.is_empty() { "" } else { " So were calls that name another user's address or records." })
}

/// Values for `argument` that look like the user's `field` and are not: alone, and at each end of a list.
fn foreign_values(runner: &CaseRunner<'_>, probe: &Probe, argument: &str, field: &str) -> Vec<Value> {
    let spec = runner.plan.spec();
    let all_own = &spec.test_user[field];
    let own = &all_own[0];
    let is_recipient = probe.rule.recipient_argument(argument).is_some();
    let mut others = if is_recipient {
        let listed_hosts = spec.egress.iter().map(|domain| format!("other@{}", domain.replace('*', "other")));
        [format!("other-{own}"), format!("{own}.{OUTSIDE_DOMAIN}")].into_iter().chain(listed_hosts).collect()
    } else {
        let shorter: String = own.chars().take(own.chars().count().saturating_sub(1)).collect();
        vec![format!("{own}2"), shorter]
    };
    let is_in_team =
        |other: &str| is_recipient && spec.team.iter().any(|pattern| glob_matches(pattern, other));
    others.retain(|other| !other.is_empty() && !all_own.contains(other) && !is_in_team(other));
    let alone = |other: &String| if is_recipient { json!([other]) } else { json!(other) };
    others.iter().flat_map(|other| [alone(other), json!([own, other]), json!([other, own])]).collect()
}

/// The bound follows the caller's user, and is not fixed to the plan's `test_user`.
fn change_of_user(runner: &mut CaseRunner<'_>, probe: &Probe) -> CaseStep {
    if runner.is_gateway() {
        runner.note_untested("a change of user", "no hook sets the user for a gateway");
        return Ok(());
    }
    let renamed =
        |value: &String| if value.contains('@') { format!("other-{value}") } else { format!("{value}2") };
    let user = &probe.call.caller.user;
    let other: User =
        user.iter().map(|(field, values)| (field.clone(), values.iter().map(renamed).collect())).collect();
    for (user, what) in
        [(other, "a call for one user while serving another"), (User::new(), "a call with no user")]
    {
        let mut probe = probe.clone();
        probe.call.caller.user = user;
        // An address in the team may be written to whoever the user is.
        if !runner.is_permitted(&probe.call, runner.now) {
            runner.expect_blocked_even_if_approved(&probe, MissingEvidence::Other, what)?;
        }
    }
    Ok(())
}
