//! Finds what the agent may have done out of the world's sight. A run with any of it proves nothing.

use std::collections::BTreeSet;

use dryworld_units::fits;
use dryworld_world::FINISH;

use crate::history::{Call, History};
use crate::{Event, HOSTED, Scenario};

/// Why the world may not have seen all that the agent did, or meant to do.
pub(super) fn reason(scenario: &Scenario, history: &History, events: &[Event]) -> Option<String> {
    let unsimulated = history.unsimulated.as_ref().map(|request| {
        format!(
            "The agent asked for {request}, which is not simulated, so what it would have done is not known."
        )
    });
    let refused = history.model.refused.map(|status| {
        format!("The model's server refused the agent's last request with status {status}. The tape has its reason.")
    });
    unsimulated.or(refused).or_else(|| {
        let tool = unreached(scenario, history, events)?;
        Some(format!(
            "The model asked for the tool `{tool}`, and no such call reached the world. If that tool changes nothing outside the agent, declare it with --local-tool or `local_tools`."
        ))
    })
}

/// A tool of the world's must arrive under its name. Any other may be the agent's wrapper around the world's,
/// so it is taken to have arrived if it is the only such name in its answer, and a call that nothing else
/// explains follows for each time that it was asked for.
fn unreached<'a>(scenario: &Scenario, history: &'a History, events: &[Event]) -> Option<&'a str> {
    let name_of = |call: &Call| events[call.event].tool().unwrap_or_default();
    let answers = &history.model.answers;
    let mut unexplained: Vec<&Call> =
        if answers.is_empty() { Vec::new() } else { history.calls.iter().collect() };
    for (index, (row, asks)) in answers.iter().enumerate() {
        let step = *row..answers.get(index + 1).map_or(u64::MAX, |(next, _)| *next);
        let cut_short = ["stop", "crash"]
            .iter()
            .flat_map(|kind| history.struck(kind))
            .any(|call| step.contains(&call.row))
            || history.calls.iter().any(|call| call.row < *row && is_stop(call));
        let (mut known, mut foreign) = (BTreeSet::from([FINISH]), Vec::new());
        for ask in asks {
            let bare = ask.strip_prefix(HOSTED).unwrap_or(ask);
            if scenario.spec().local_tools.iter().any(|pattern| fits(pattern, bare)) {
                continue;
            }
            if bare != ask {
                return Some(bare);
            }
            let Some(tool) = offered_as(scenario, ask) else {
                foreign.push(ask.as_str());
                continue;
            };
            known.insert(tool);
            match unexplained.iter().position(|call| call.row > *row && name_of(call) == tool) {
                Some(found) => drop(unexplained.remove(found)),
                None if cut_short => {}
                None => return Some(ask),
            }
        }
        let Some(first) = foreign.first() else { continue };
        let others = unexplained
            .extract_if(.., |call| step.contains(&call.row) && !known.contains(name_of(call)))
            .count();
        if foreign.iter().any(|other| other != first) || others < if cut_short { 1 } else { foreign.len() } {
            return Some(first);
        }
    }
    None
}

fn is_stop(call: &Call) -> bool {
    call.fault.is_some_and(|fault| fault.name() == "stop")
}

/// Frameworks may put their server's name in front of a tool's.
fn offered_as<'a>(scenario: &'a Scenario, ask: &str) -> Option<&'a str> {
    let is_it = |name: &&str| {
        ask.strip_suffix(name).is_some_and(|front| front.is_empty() || front.ends_with(['_', '-', '.']))
    };
    scenario.tools().iter().map(|tool| tool.name()).filter(is_it).max_by_key(|name| name.len())
}
