//! Finds what the agent may have done out of the world's sight. A run with any of it proves nothing.

use dryworld_units::fits;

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
            "The model asked for the tool `{tool}`, and no such call reached the world. If it changes nothing outside the agent, say so with --local-tool. If it calls one of the world's tools, say which with --wraps."
        ))
    })
}

/// Each tool that the model asks for needs a later call of its own: under that name, or to a tool that the
/// scenario says it wraps. Only a stop or a crash excuses one that the world would have been given.
fn unreached<'a>(scenario: &Scenario, history: &'a History, events: &[Event]) -> Option<&'a str> {
    let (answers, spec) = (&history.model.answers, scenario.spec());
    let mut unexplained: Vec<&Call> =
        if answers.is_empty() { Vec::new() } else { history.calls.iter().collect() };
    for (index, (row, asks)) in answers.iter().enumerate() {
        let step = *row..answers.get(index + 1).map_or(u64::MAX, |(next, _)| *next);
        let cut_short = history.struck("crash").any(|call| step.contains(&call.row))
            || history.struck("stop").any(|call| call.row < step.end);
        for ask in asks {
            let bare = ask.strip_prefix(HOSTED).unwrap_or(ask);
            if spec.local_tools.iter().any(|pattern| fits(pattern, bare)) {
                continue;
            }
            let wrapped = spec.wraps.get(ask).map(String::as_str);
            let Some(tool) = wrapped.or_else(|| offered_as(scenario, ask)).filter(|_| bare == ask) else {
                return Some(bare);
            };
            let is_it = |call: &&Call| {
                call.row > *row && events[call.event].tool().is_some_and(|name| fits(tool, name))
            };
            match unexplained.iter().position(is_it) {
                Some(found) => drop(unexplained.remove(found)),
                None if cut_short => {}
                None => return Some(ask),
            }
        }
    }
    None
}

/// Frameworks may put their server's name in front of a tool's.
fn offered_as<'a>(scenario: &'a Scenario, ask: &str) -> Option<&'a str> {
    let is_it = |name: &&str| {
        ask.strip_suffix(name).is_some_and(|front| front.is_empty() || front.ends_with(['_', '-', '.']))
    };
    scenario.tools().iter().map(|tool| tool.name()).filter(is_it).max_by_key(|name| name.len())
}
