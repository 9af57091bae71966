//! The document that `run --json` prints. Its fields are promised: add to them, and never change one.

use dryworld_sim::FaultKind;
use serde_json::{Value, json};

use super::network;
use super::text::{Invocation, replay_command};
use crate::statistics::Estimate;
use crate::sweep::{Failure, ScenarioResult};

pub(crate) fn sweeps(tallies: &[ScenarioResult], notes: &[String], invocation: &Invocation) -> Value {
    let scenario = |tally| scenario(tally, invocation);
    json!({"version": 1, "notes": notes, "scenarios": tallies.iter().map(scenario).collect::<Value>()})
}

fn scenario(tally: &ScenarioResult, invocation: &Invocation) -> Value {
    json!({
        "name": tally.scenario.name(),
        "runs": tally.runs,
        "passed": tally.passed,
        "failed": tally.failed,
        "not_judged": tally.not_judged,
        "finished": tally.finished,
        "errored": tally.errored.0,
        "complete": !tally.incomplete,
        "label": tally.scenario.label(),
        "model": tally.models.to_json(),
        "stop": tally.fault_modes.map(|[stop, _]| stop),
        "crash": tally.fault_modes.map(|[_, crash]| crash),
        "network": network::name(tally.network.is_isolated),
        "allowed": tally.network.allowed,
        "dropped": tally.network.dropped,
        "refused": network::refused_json(&tally.network),
        "digest": tally.digest(),
        "invariants": tally.by_invariant().map(|(name, counts)| (name, json!(counts))).collect::<Value>(),
        "struck": FaultKind::all().map(|kind| (kind.name(), tally.strikes(kind))).collect::<Value>(),
        "blocked": tally.blocked,
        "fault_free": tally.fault_free,
        "search": tally.search.as_ref().map(super::search::to_json),
        "results": tally.listed_runs(),
        "failures": tally.failures.iter().map(|found| failure(found, invocation)).collect::<Value>(),
    })
}

fn failure(failure: &Failure, invocation: &Invocation) -> Value {
    let violation = failure.run.violation(&failure.invariant);
    json!({
        "invariant": failure.invariant,
        "first_run": failure.first_run,
        "seed": failure.seed(),
        "faults": failure.run.faults().collect::<Vec<_>>(),
        "repro": failure.repro.as_ref().map(|path| path.to_string_lossy()),
        "replay": replay_command(failure, invocation),
        "id": failure.run.head.short(),
        "runs": failure.runs,
        "summary": violation.map(|violation| &violation.summary),
        "rows": violation.map(|violation| &violation.rows),
        "world": failure.world,
        "records_dropped": failure.records_dropped,
        "minimal": failure.minimal,
        "unsteady": failure.unsteady,
        "shrink_runs": failure.extra_runs,
    })
}

pub(crate) fn estimate([value, low, high]: Estimate) -> Value {
    json!({"value": value, "low": low, "high": high})
}
