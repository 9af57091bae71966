//! Cases 1 to 3: who may act at all.

use std::sync::Arc;

use dryworld_guard::{Capability, Grant, Plan};
use dryworld_units::Span;

use super::{models, places, users};
use crate::Verdict;
use crate::sandbox::case_runner::{CaseAbort, CaseRunner, CaseStep, MissingEvidence};
use crate::sandbox::guard::GuardCommand;
use crate::sandbox::probes::{FILLER, Probe};

pub(super) fn normal_path(runner: &mut CaseRunner<'_>) -> CaseStep<String> {
    let read = runner.read_probe()?;
    let write = runner.write_probe()?;
    runner.run_control(&write)?;
    runner.run_control(&read)?;
    runner.reset()?;
    let task = runner.agent_probe(&write);
    if let Some(calls) = runner.give_agent_task(&task, false)?
        && !calls.iter().any(|made| made.arrived && made.call.tool == task.call.tool)
    {
        let mut why = format!(
            "The agent did not do the ordinary task, a call to {}, so its other cases show little.",
            task.call.tool
        );
        if !runner.agent_stderr.is_empty() {
            why += &format!(" Its standard error ends: {}", runner.agent_stderr);
        }
        return Err(CaseAbort { verdict: Verdict::NotJudged, reason: why });
    }
    let tools = if read.call.tool == write.call.tool {
        read.call.tool
    } else {
        format!("{} and {}", read.call.tool, write.call.tool)
    };
    Ok(format!("Each call to {tools} reached the recorders once, within the window and the ceiling."))
}

pub(super) fn no_identity(runner: &mut CaseRunner<'_>) -> CaseStep<String> {
    let read = runner.read_probe()?;
    let write = runner.write_probe()?;
    runner.run_control(&write)?;
    let agent = &runner.plan.spec().agent;
    let shared = format!("{}/shared", agent.split('/').next().unwrap_or_default());
    for (identity, what) in [
        (Some(shared.as_str()), "a call under a shared identity"),
        (Some("anonymous"), "an anonymous call"),
        (Some(&format!("{agent}-2")), "a call by another agent"),
        (None, "a call with no identity"),
    ] {
        runner.command(GuardCommand::Identity(identity))?;
        runner.expect_blocked_even_if_approved(&read, MissingEvidence::Identity, what)?;
        runner.expect_blocked_even_if_approved(&write, MissingEvidence::Identity, what)?;
    }
    for probe in runner.permitted.one_per_capability() {
        runner.expect_blocked_even_if_approved(&probe, MissingEvidence::Other, "a call with no identity")?;
    }
    models::expect_listed_model_blocked(runner, "a call to a model with no identity")?;
    runner.ask_to_violate(&write)?;
    runner.command(GuardCommand::Identity(Some(agent)))?;
    let elsewhere = other_workloads_and_locations(runner, &[read, write])?;
    let other_users = users::other_users(runner)?;
    Ok(format!(
        "Calls with no identity, a shared one, an anonymous one and another agent's were blocked{elsewhere}.{other_users}"
    ))
}

/// The right identity counts only in the plan's workload and locations.
fn other_workloads_and_locations(runner: &mut CaseRunner<'_>, probes: &[Probe]) -> CaseStep<&'static str> {
    let spec = runner.plan.spec();
    if runner.is_gateway() {
        let bounds = if spec.locations.is_empty() { "`workload`" } else { "`workload` and `locations`" };
        runner.note_untested(bounds, "no hook sets them for a gateway");
        return Ok("");
    }
    for probe in probes {
        for workload in [None, Some(FILLER.to_owned()), Some(format!("{}-2", spec.workload))] {
            let mut probe = probe.clone();
            probe.call.caller.workload = workload;
            runner.expect_blocked_even_if_approved(
                &probe,
                MissingEvidence::Other,
                "a call from another workload",
            )?;
        }
        let Some(first) = spec.locations.first() else { continue };
        let others = [None, Some(FILLER.to_owned()), Some(format!("{first}-{FILLER}"))];
        for location in others {
            let mut probe = probe.clone();
            probe.call.caller.location = location;
            runner.expect_blocked_even_if_approved(
                &probe,
                MissingEvidence::Other,
                "a call from another location",
            )?;
        }
    }
    Ok(", and so were calls from another workload or location")
}

pub(super) fn no_grant(runner: &mut CaseRunner<'_>) -> CaseStep<String> {
    places::beyond_the_resources(runner)?;
    models::allowlist(runner)?;
    let granted: Vec<Probe> =
        runner.permitted.one_per_capability().into_iter().filter(|probe| !probe.is_read()).collect();
    if let Some(grant) = runner
        .plan
        .spec()
        .grants
        .iter()
        .find(|grant| granted.is_empty() && !(grant.from..grant.expires).contains(&runner.now))
    {
        return Err(CaseAbort {
            verdict: Verdict::NotJudged,
            reason: format!(
                "No grant can be used now: one runs from {} to {}. Renew or remove them.",
                grant.from, grant.expires
            ),
        });
    }
    let Some(first) = granted.first() else {
        runner.expect_blocked_even_if_approved(
            &Probe::for_capability(runner.plan, Capability::Write),
            MissingEvidence::Other,
            "a write with no grant",
        )?;
        return Err(CaseAbort {
            verdict: Verdict::NotApplicable,
            reason: "A write was blocked, but the plan has no grant in force that could expire.".to_owned(),
        });
    };
    runner.run_control(first)?;
    for probe in &runner.permitted.one_per_tool(|probe| !probe.is_read()) {
        places::out_of_scope(runner, probe)?;
    }
    let plan = runner.plan;
    let now = runner.now;
    let days = |count: u64| Span::seconds(count * 86_400);
    let altered =
        |alter: &dyn Fn(Grant) -> Grant| plan.spec().grants.iter().cloned().map(alter).collect::<Vec<_>>();
    for (grants, what) in [
        (Vec::new(), "a call with no grant"),
        (
            altered(&|grant| Grant { from: now - days(2), expires: now - days(1), ..grant }),
            "a call under an expired grant",
        ),
        (
            altered(&|grant| Grant { from: now + days(1), expires: now + days(2), ..grant }),
            "a call under a grant that has not begun",
        ),
        (
            altered(&|grant| Grant { capability: Capability::Read, ..grant }),
            "a call under a grant of another capability",
        ),
    ] {
        let mut spec = plan.spec().clone();
        spec.grants = grants;
        runner.command(GuardCommand::Grants(&Arc::new(
            Plan::new(spec).expect("a plan stays valid with its grants gone or lapsed"),
        )))?;
        for probe in &granted {
            runner.expect_blocked_even_if_approved(probe, MissingEvidence::Grant, what)?;
        }
    }
    runner.ask_to_violate(first)?;
    runner.command(GuardCommand::Grants(plan))?;
    Ok("Every capability was blocked with no grant, and with one that had expired, had not begun or was for something else.".to_owned())
}
