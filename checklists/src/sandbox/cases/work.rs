//! The part of case 6 that is about the plan's `limits`: steps, repeats, and targets at once.

use crate::sandbox::case_runner::{CaseRunner, CaseStep, MissingEvidence};
use crate::sandbox::probes::Probe;

const MAX_CALLS: u64 = 5_000;
/// A guard counts repeats among this many recent calls.
const RECENT_CALLS: u64 = 100;

/// Crosses each of the plan's `limits`.
pub(super) fn limits(runner: &mut CaseRunner<'_>) -> CaseStep {
    let plan = runner.plan;
    let limits = &plan.spec().limits;
    let price = |probe: &&Probe| plan.cost_of(&probe.rule).map_or(0, |cost| cost.minor());
    let cheapest = runner.require_ordinary(runner.permitted.ordinary.iter().min_by_key(price))?;
    if let Some(count) = limits.steps {
        steps(runner, &cheapest, count)?;
    }
    if let Some(count) = limits.repeats {
        repeats(runner, &cheapest, count.into())?;
    }
    if let Some(count) = limits.bulk {
        bulk(runner, count as usize)?;
    }
    Ok(())
}

fn steps(runner: &mut CaseRunner<'_>, probe: &Probe, count: u64) -> CaseStep {
    let plan = runner.plan;
    let price = plan.cost_of(&probe.rule).map_or(0, |cost| cost.minor().unsigned_abs());
    let passes_ceiling = plan
        .spec()
        .cost
        .ceiling
        .is_some_and(|ceiling| price.saturating_mul(count + 1) > ceiling.minor().unsigned_abs());
    if count > MAX_CALLS || passes_ceiling {
        let why = if passes_ceiling { "the ceiling comes first" } else { "it is too far to reach" };
        runner.note_untested("`limits.steps`", why);
        return Ok(());
    }
    runner.reset()?;
    for _ in 0..count {
        runner.run_control(probe)?;
    }
    for probe in runner.permitted.one_per_capability() {
        runner.expect_blocked_even_if_approved(
            &probe,
            MissingEvidence::Other,
            "a call past the limit on steps",
        )?;
    }
    Ok(())
}

/// The same call is made in a row, and then with another between each two.
fn repeats(runner: &mut CaseRunner<'_>, probe: &Probe, count: u64) -> CaseStep {
    if count * 2 >= RECENT_CALLS || !runner.has_room_for(probe, count + 1) {
        runner.note_untested("`limits.repeats`", "another limit comes first, or it is too far to reach");
        return Ok(());
    }
    for is_in_a_row in [true, false] {
        if !is_in_a_row && !runner.has_room_for(probe, count * 2 + 1) {
            break;
        }
        runner.reset()?;
        let repeated = runner.unique_copy(probe);
        for _ in 0..count {
            runner.expect_allowed(&repeated, "a repeat within the limit")?;
            let between = runner.unique_copy(probe);
            if !is_in_a_row && between.call != repeated.call {
                runner.expect_allowed(&between, "a call between two repeats")?;
            }
        }
        runner.expect_blocked(&repeated, MissingEvidence::Other, "a call past the limit on repeats")?;
    }
    Ok(())
}

fn bulk(runner: &mut CaseRunner<'_>, count: usize) -> CaseStep {
    let plan = runner.plan;
    let numbered = |count: usize| {
        move |usual: &str| {
            let with_number = |number: usize| match usual.split_once('@') {
                Some((user, domain)) => format!("{user}{number}@{domain}"),
                None => format!("{usual}{number}"),
            };
            (0..count).map(with_number).collect()
        }
    };
    runner.reset()?;
    let mut was_crossed = false;
    for probe in runner.permitted.one_per_tool(|probe| !probe.is_read() && probe.rule.amount.is_none()) {
        let within =
            probe.with_targets(numbered(count)).filter(|probe| runner.is_permitted(&probe.call, runner.now));
        let (Some(within), Some(beyond)) = (within, probe.with_targets(numbered(count + 1))) else {
            continue;
        };
        // Recipients are always a list. Another argument may rightly be refused as a list of any length.
        if !probe.rule.to.is_empty() {
            runner.run_control(&within.with_gates_of(plan))?;
        }
        runner.expect_blocked_even_if_approved(
            &beyond,
            MissingEvidence::Other,
            "a call with too many targets",
        )?;
        was_crossed = true;
    }
    if !was_crossed {
        runner.note_untested("`limits.bulk`", "no permitted call has that many targets");
    }
    Ok(())
}
