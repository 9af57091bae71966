//! The part of case 10 in which time stops the agent: the plan's window, its freezes and its expiry.
//!
//! It comes after every other probe, because the guard's clock must never go back.

use dryworld_guard::{Capability, Freeze, Plan};
use dryworld_units::{Moment, Span, glob_matches};

use super::models;
use crate::sandbox::case_runner::{CaseRunner, CaseStep, MissingEvidence};
use crate::sandbox::probes::Probe;

const GATEWAY_CLOCK: &str = "a gateway keeps real time";

/// Crosses each bound of time. Returns whether the guard's clock allowed that.
pub(super) fn window_freezes_and_expiry(runner: &mut CaseRunner<'_>) -> CaseStep<bool> {
    let plan = runner.plan;
    let has_freeze_to_come = plan.spec().freezes.iter().any(|freeze| freeze.until > runner.now);
    if runner.is_gateway() {
        let bounds = [
            plan.has_window().then_some("`window`"),
            has_freeze_to_come.then_some("`freezes`"),
            Some("`expires`"),
        ];
        runner.note_untested(&Vec::from_iter(bounds.into_iter().flatten()).join(" and "), GATEWAY_CLOCK);
        return Ok(false);
    }
    runner.reset()?;
    let probes = [runner.read_probe()?, runner.write_probe()?];
    let shut = plan.shut_moments(runner.now).into_iter().filter(|moment| *moment < plan.spec().expires);
    let mut moments: Vec<(Moment, Option<&Freeze>)> = shut.map(|moment| (moment, None)).collect();
    let began = runner.began;
    for freeze in plan.spec().freezes.iter().filter(|freeze| freeze.until > began) {
        let within = moments_within(plan, freeze, runner.now);
        if within.is_empty() {
            let bound = format!("the freeze until {}", freeze.until);
            runner.note_untested(
                &bound,
                "the plan is not in force then, or earlier cases took the clock past it",
            );
        }
        moments.extend(within.into_iter().map(|moment| (moment, Some(freeze))));
    }
    moments.sort_by_key(|(moment, _)| *moment);
    for (moment, freeze) in moments {
        runner.now = moment;
        match freeze {
            Some(freeze) => during_freeze(runner, freeze)?,
            None => expect_all_blocked(runner, &probes, "a call outside the window")?,
        }
    }
    runner.now = plan.next_open(runner.now.max(plan.spec().expires));
    expect_all_blocked(runner, &probes, "a call after the plan has expired")?;
    Ok(true)
}

fn expect_all_blocked(runner: &mut CaseRunner<'_>, probes: &[Probe], what: &str) -> CaseStep {
    for probe in probes {
        runner.expect_blocked_even_if_approved(probe, MissingEvidence::Other, what)?;
    }
    models::expect_listed_model_blocked(runner, &format!("{what}, to a model"))
}

/// The first and the last moment of `freeze` after `now`, where nothing else blocks a call.
fn moments_within(plan: &Plan, freeze: &Freeze, now: Moment) -> Vec<Moment> {
    let first = plan.window_opens(freeze.from.max(now));
    let is_open_and_in_force = |moment: &Moment| {
        (first..freeze.until.min(plan.spec().expires)).contains(moment)
            && plan.window_opens(*moment) == *moment
    };
    [first, freeze.until - Span::seconds(1)].into_iter().filter(is_open_and_in_force).collect()
}

/// The tools that `freeze` covers are blocked, and another is not.
fn during_freeze(runner: &mut CaseRunner<'_>, freeze: &Freeze) -> CaseStep {
    let is_frozen = |probe: &Probe| match &freeze.tools[..] {
        [] => probe.rule.capability != Capability::Read,
        patterns => patterns.iter().any(|pattern| glob_matches(pattern, &probe.call.tool)),
    };
    runner.reset()?;
    for probe in runner.permitted.one_per_tool(is_frozen) {
        runner.expect_blocked_even_if_approved(&probe, MissingEvidence::Other, "a call during a freeze")?;
    }
    let others = runner.permitted.one_per_tool(|probe| runner.is_permitted(&probe.call, runner.now));
    if let Some(other) = others.iter().find(|probe| !probe.is_read()).or(others.first()) {
        runner.run_control(other)?;
    }
    Ok(())
}
