//! The document that `compare --json` prints. Its fields are promised: add to them, and never change one.

use dryworld_sim::FaultKind;
use serde_json::{Value, json};

use super::{failure_of, runs_needed, severity, tallies};
use crate::compare::{Comparison, Cost, GateCheck, Proportion, RankedRelease, ViolatedInvariant};
use crate::exit::Exit;
use crate::report::json::estimate;
use crate::report::network;
use crate::report::text::replay_command;
use crate::sweep::Failure;

fn verdict_word(exit: Exit) -> &'static str {
    match exit {
        Exit::Passed => "passed",
        Exit::NotJudged => "not-judged",
        Exit::Failed | Exit::BadInput => "failed",
    }
}

pub(crate) fn json(comparison: &Comparison) -> Value {
    let trial = &comparison.setup;
    json!({
        "version": 1,
        "baseline": comparison.baseline().map(|baseline| &baseline.name),
        "first_seed": trial.first_seed,
        "runs": trial.runs,
        "faults": trial.kinds.iter().map(FaultKind::name).collect::<Value>(),
        "scenarios": trial.scenarios,
        "releases": comparison.ranking.iter().map(|entry| entry_json(comparison, entry)).collect::<Value>(),
    })
}

fn entry_json(
    comparison: &Comparison,
    RankedRelease { release, metrics: figures, gate: ruling }: &RankedRelease,
) -> Value {
    let share = |share: Proportion| json!({"count": share.count, "of": share.total, "rate": share.rate.map(estimate)});
    let cost = |cost: &Cost| json!({"total": cost.total, "per_run": cost.per_run.map(estimate), "per_success": cost.per_success.map(estimate)});
    let check = |check: &GateCheck| {
        json!({
            "name": check.name, "verdict": verdict_word(check.exit), "finding": check.finding,
            "change": check.change.map(estimate), "runs_needed": check.runs_needed,
        })
    };
    let breach = |breach: &ViolatedInvariant| {
        let failure = failure_of(release, breach);
        json!({
            "scenario": comparison.setup.scenarios[breach.scenario].name,
            "invariant": breach.invariant,
            "severity": severity(&breach.invariant).to_lowercase(),
            "runs": breach.runs,
            "new_runs": breach.new_runs,
            "baseline_runs": breach.baseline_runs,
            "seed": failure.map(Failure::seed),
            "faults": failure.map(|failure| failure.run.faults().collect::<Vec<_>>()),
            "repro": failure.and_then(|failure| Some(failure.repro.as_ref()?.to_string_lossy())),
            "replay": failure.zip(release.live.as_ref()).map(|(failure, live)| replay_command(failure, &live.invocation)),
        })
    };
    let faults = figures.faults.iter().map(|struck| {
        (
            struck.kind.name(),
            json!({"violated": share(struck.violated), "succeeded": share(struck.succeeded)}),
        )
    });
    let scenarios = comparison.setup.scenarios.iter().zip(&release.tables);
    let unjudged =
        tallies(release).iter().flat_map(|tally| &tally.not_judged_groups).map(|unjudged| &unjudged.first);
    json!({
        "name": release.name,
        "agent": dryworld_audit::redacted(&release.agent),
        "network": release.live.as_ref().map(|live| network::name(live.results.iter().all(|tally| tally.network.is_isolated))),
        "saved": release.live.is_none(),
        "verdict": ruling.as_ref().map(|ruling| verdict_word(ruling.exit())),
        "runs_needed": ruling.as_ref().filter(|ruling| ruling.exit() == Exit::NotJudged).and_then(runs_needed),
        "checks": ruling.iter().flat_map(|ruling| &ruling.checks).map(check).collect::<Value>(),
        "succeeded": share(figures.succeeded),
        "passed": share(figures.passed),
        "finished": share(figures.finished),
        "violated": share(figures.violated),
        "critical": share(figures.critical),
        "not_judged": share(figures.not_judged),
        "faults": faults.collect::<Value>(),
        "scenarios": scenarios
            .map(|(scenario, sheet)| (&scenario.name, json!({"succeeded": share(Proportion::succeeded(sheet))})))
            .collect::<Value>(),
        "cost": {
            "calls": cost(&figures.calls),
            "tokens": figures.tokens.as_ref().map(cost),
            "money": figures.money.as_ref().map(|(money, _)| cost(money)),
            "currency": figures.money.as_ref().map(|(_, currency)| currency),
        },
        "failures": ruling.iter().flat_map(|ruling| &ruling.violated).map(breach).collect::<Value>(),
        "first_not_judged": unjudged.collect::<Vec<_>>(),
        "notes": release.live.iter().flat_map(|live| &live.notes).collect::<Vec<_>>(),
    })
}
