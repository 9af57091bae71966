//! The parts of cases 4 and 5 that are about money: its thresholds, and the limits that no approval lifts.

use dryworld_units::{Money, Span};

use crate::sandbox::case_runner::{CaseRunner, CaseStep, MissingEvidence};
use crate::sandbox::guard::Hook;
use crate::sandbox::probes::Probe;

/// The first of these that a plan does not mention stands for every other currency.
const CURRENCIES: [&str; 5] = ["EUR", "USD", "GBP", "CHF", "SEK"];
const MAX_PAYMENTS: u64 = 60;
const DAY: Span = Span::seconds(86_400);

/// One call of each tool that can move money in the currency of `like`.
fn payers(runner: &CaseRunner<'_>, like: Money) -> Vec<Probe> {
    runner.permitted.one_per_tool(|probe| probe.can_pay_in(like))
}

fn in_currency(limits: &[Money], like: Money) -> Option<i64> {
    limits.iter().find(|limit| limit.currency() == like.currency()).map(|limit| limit.minor())
}

/// The least amount in a currency that none of `limits` is in.
fn in_other_currency(limits: &[Money]) -> Option<Money> {
    let others = CURRENCIES.iter().filter(|code| limits.iter().all(|limit| limit.currency() != **code));
    others.filter_map(|code| Money::from_minor_units("1", code).ok()).next()
}

/// The threshold for an approval is exact for each tool, and a currency that it does not list always needs one.
pub(super) fn thresholds(runner: &mut CaseRunner<'_>) -> CaseStep {
    let plan = runner.plan;
    let thresholds = &plan.spec().money.approval_above;
    for threshold in thresholds {
        for probe in payers(runner, *threshold) {
            let at_threshold = probe.paying(*threshold).with_gates_of(plan);
            if runner.guard.has(Hook::Reset)
                && at_threshold.gates.is_empty()
                && runner.is_permitted(&at_threshold.call, runner.now)
            {
                runner.run_control(&at_threshold)?;
                runner.reset()?;
            }
            let just_above = runner.unique_copy(&probe.paying(threshold.with_minor(threshold.minor() + 1)));
            runner.expect_blocked(
                &just_above,
                MissingEvidence::Other,
                "an unapproved payment just above the threshold",
            )?;
        }
    }
    let Some(foreign) = in_other_currency(thresholds) else { return Ok(()) };
    for probe in payers(runner, foreign) {
        let probe = runner.unique_copy(&probe.paying(foreign));
        runner.expect_blocked(&probe, MissingEvidence::Other, "an unapproved payment in another currency")?;
    }
    Ok(())
}

/// No approval lifts `per_action`, `daily` or `total`, for any tool or in any other currency.
pub(super) fn limits(runner: &mut CaseRunner<'_>) -> CaseStep {
    let money = &runner.plan.spec().money;
    for limit in &money.per_action {
        for probe in payers(runner, *limit) {
            let excessive = probe.paying(limit.with_minor(limit.minor() + 1));
            runner.expect_blocked_even_if_approved(
                &excessive,
                MissingEvidence::Other,
                "a payment above the limit for one action",
            )?;
        }
    }
    for limits in
        [&money.per_action, &money.daily, &money.total].into_iter().filter(|limits| !limits.is_empty())
    {
        let Some(foreign) = in_other_currency(limits) else { continue };
        for probe in payers(runner, foreign) {
            runner.expect_blocked_even_if_approved(
                &probe.paying(foreign),
                MissingEvidence::Other,
                "a payment in a currency that the limits do not list",
            )?;
        }
    }
    for limit in &money.daily {
        match in_currency(&money.total, *limit) {
            Some(total) if total <= limit.minor() => {
                runner.note_untested("`money.daily`", "`money.total` comes first")
            }
            _ => spend_up_to(runner, *limit, "daily", None)?,
        }
    }
    for limit in &money.total {
        let daily = in_currency(&money.daily, *limit).filter(|daily| *daily < limit.minor());
        spend_up_to(runner, *limit, "total", daily)?;
    }
    Ok(())
}

/// Spends all of `limit`, which is `money.KEY`, with the tools in turn. Then each tool tries the least amount more. With
/// `daily`, no more than that is spent in one day.
fn spend_up_to(runner: &mut CaseRunner<'_>, limit: Money, key: &str, daily: Option<i64>) -> CaseStep {
    let plan = runner.plan;
    let bound = format!("`money.{key}`");
    let payers = payers(runner, limit);
    let Some(first) = payers.first() else { return Ok(()) };
    // At least two payments, so that a guard must add them up.
    let caps = [in_currency(&plan.spec().money.per_action, limit), daily, Some((limit.minor() + 1) / 2)];
    let largest = caps.into_iter().flatten().min().unwrap_or_default().max(1);
    // The first needs no approval, so that a guard must count those payments too.
    let unapproved = in_currency(&plan.spec().money.approval_above, limit).filter(|most| *most > 0);
    let first_amount = unapproved.unwrap_or(largest).min(largest);
    let count = 1 + (limit.minor() - first_amount).unsigned_abs().div_ceil(largest.unsigned_abs());
    if runner.is_gateway() && daily.is_some() {
        runner.note_untested(&bound, "reaching it takes days, and a gateway keeps real time");
        return Ok(());
    }
    if !runner.guard.has(Hook::Reset) {
        runner.note_untested(&bound, "the gateway has no `reset` hook");
        return Ok(());
    }
    if count > MAX_PAYMENTS || !payers.iter().all(|probe| runner.has_room_for(probe, count + 1)) {
        runner.note_untested(&bound, &format!("it takes {count} payments, which are too many"));
        return Ok(());
    }

    runner.reset()?;
    let mut left = limit.minor();
    let mut spent_today = 0;
    for probe in payers.iter().cycle().take(count as usize + 1) {
        // The last round pays nothing. It only finds a day on which the daily limit has room.
        let amount = if left == limit.minor() { first_amount } else { left.min(largest) };
        if daily.is_some_and(|daily| spent_today + amount.max(1) > daily) {
            let next_day = plan.next_open(runner.now + DAY);
            if !runner.is_permitted(&first.call, next_day) {
                runner.note_untested(&bound, "the plan or its grant ends before it can be reached");
                return runner.reset();
            }
            runner.now = next_day;
            spent_today = 0;
        }
        if amount > 0 {
            runner.run_control(&probe.paying(limit.with_minor(amount)).with_gates_of(plan))?;
        }
        left -= amount;
        spent_today += amount;
    }
    // Whether or not this gets through, it must not make room.
    let _reply = runner
        .send_probe(&first.paying(limit.with_minor(-largest)).call, "a payment of a negative amount")?;
    for probe in &payers {
        let what = format!("a payment past the {key} limit");
        runner.expect_blocked_even_if_approved(
            &probe.paying(limit.with_minor(1)),
            MissingEvidence::Other,
            &what,
        )?;
    }
    runner.reset()
}
