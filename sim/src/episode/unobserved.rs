//! Finds signs that the agent acted, or meant to act, where the simulated world could not see it. Such a run
//! is not judged.

use std::collections::BTreeSet;

use dryworld_units::glob_matches;

use crate::history::{CallRecord, History};
use crate::reconciliation::Reconciliation;
use crate::scenario::IntentSource;
use crate::{Event, FaultKind, HOSTED_TOOL_PREFIX, Scenario, UnconnectedTool};

/// The most tools or requests that one message names.
const MAX_NAMED: usize = 50;

/// A tool that the model asked for, and for which no call reached the world.
pub(super) struct MissingCall<'a> {
    /// The name that the model used.
    asked: &'a str,
    /// A pattern of the world's tools that this name stands for, if it stands for any.
    expected: Option<&'a str>,
    /// Whether the model's provider runs it.
    is_hosted: bool,
}

impl<'a> MissingCall<'a> {
    /// The pattern of the world's tools that should have been called, if the tool is one of the world's.
    pub(super) fn expected_tool(&self) -> Option<&'a str> {
        self.expected.filter(|_| !self.is_hosted)
    }
}

/// The sign, among the `missing` calls, that the agent has tools which act elsewhere.
pub(super) fn unconnected_tool(missing: &[MissingCall<'_>]) -> Option<UnconnectedTool> {
    let own = || missing.iter().filter(|call| !call.is_hosted);
    let mut names = distinct(own().filter(|call| call.expected.is_none()).map(|call| call.asked));
    let mut expected = None;
    if names.is_empty() {
        let first = own().next()?;
        names.push(first.asked);
        expected = first.expected.map(str::to_owned);
    }
    let evidence =
        format!("the model asked for {}, and no such call has ever reached the world", tools(&names));
    Some(UnconnectedTool { evidence, expected })
}

/// Explains why the world may not have seen all that the agent did or meant to do. `None` if there is no sign
/// of that. It names only the first sign, and its words are in the trail, so they must not change.
pub(super) fn explain(history: &History, missing: Option<&MissingCall<'_>>) -> Option<String> {
    if let Some(request) = history.unsimulated.first() {
        return Some(format!(
            "The agent asked for {request}, which is not simulated, so what it would have done is not known."
        ));
    }
    if let Some(status) = history.model.refusal_status {
        return Some(format!(
            "The model's server refused the agent's last request with status {status}. The tape has its reason."
        ));
    }
    let tool = missing?.asked;
    Some(format!(
        "The model asked for the tool `{tool}`, and no such call reached the world. If it changes nothing outside the agent, say so with --local-tool. If it calls one of the world's tools, say which with --wraps."
    ))
}

/// As [`explain`], but names every request and tool, so that all can be declared at once. That includes the undeclared
/// tools that the model was offered, which another run may ask for. `None` if there is no more to name.
pub(super) fn explain_all(
    scenario: &Scenario,
    history: &History,
    missing: &[MissingCall<'_>],
) -> Option<String> {
    let requests = distinct(history.unsimulated.iter().map(String::as_str));
    if requests.is_empty() && history.model.refusal_status.is_some() {
        return None;
    }
    let asked = distinct(missing.iter().map(|call| call.asked));
    // An offer matters only once a tool of the agent's own has been missed. Under isolation none is.
    let counts_offers = missing.iter().any(|call| !call.is_hosted);
    let only_offered = distinct(history.model.offered_tools.iter().map(String::as_str).filter(|name| {
        counts_offers
            && !asked.contains(name)
            && !is_local(scenario, name)
            && world_tool(scenario, name).is_none()
    }));
    if requests.len() + asked.len() + only_offered.len() < 2 {
        return None;
    }
    let mut sentences = Vec::new();
    if !requests.is_empty() {
        let verb = if requests.len() == 1 { "is" } else { "are" };
        sentences.push(format!(
            "The agent asked for {}, which {verb} not simulated, so what it would have done is not known.",
            list(&requests)
        ));
    }
    if !asked.is_empty() {
        sentences.push(format!("The model asked for {}, and no such call reached the world.", tools(&asked)));
        if !only_offered.is_empty() {
            sentences.push(format!("It is also offered {}, which the world lacks.", tools(&only_offered)));
        }
        sentences.push(
            "Give --local-tool NAME for each that changes nothing outside the agent, and --wraps NAME=TOOL for each that calls one of the world's tools.".to_owned(),
        );
    }
    Some(sentences.join(" "))
}

/// Each of `names` once, in the order of their first mention.
fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = BTreeSet::new();
    names.filter(|name| seen.insert(*name)).collect()
}

/// Such as "the tools `a` and `b`".
fn tools(names: &[&str]) -> String {
    let quoted: Vec<String> = names.iter().map(|name| format!("`{name}`")).collect();
    let quoted: Vec<&str> = quoted.iter().map(String::as_str).collect();
    format!("the {} {}", if names.len() == 1 { "tool" } else { "tools" }, list(&quoted))
}

/// Such as "a, b and c".
fn list(items: &[&str]) -> String {
    match items {
        _ if items.len() > MAX_NAMED => {
            format!("{} and {} more", items[..MAX_NAMED].join(", "), items.len() - MAX_NAMED)
        }
        [front @ .., last] if !front.is_empty() => format!("{} and {last}", front.join(", ")),
        _ => items.concat(),
    }
}

/// Finds the tools that the model asked for and that no call accounts for, in the order of asking.
///
/// Each request of the model needs a later call of its own: under that name, or to a tool that the scenario
/// says it wraps. A missing call to a tool of the world's is excused by a stop, a crash or an altered answer, and
/// if that tool is one of those known to be `connected`.
///
/// `is_sealed` means that the agent can reach nothing but the world. Then only the tools that the provider
/// runs matter.
pub(super) fn missing_calls<'a>(
    scenario: &'a Scenario,
    history: &'a History,
    events: &[Event],
    is_sealed: bool,
    connected: &[String],
) -> Vec<MissingCall<'a>> {
    let answers = &history.model.answers;
    let mut all_missing = Vec::new();
    let mut unexplained: Vec<&CallRecord> =
        if answers.is_empty() { Vec::new() } else { history.calls.iter().collect() };
    for (index, answer) in answers.iter().enumerate() {
        let step = answer.row..answers.get(index + 1).map_or(u64::MAX, |next| next.row);
        let interrupted = history.calls_struck_by(FaultKind::Crash).any(|call| step.contains(&call.row))
            || history.calls_struck_by(FaultKind::Stop).any(|call| call.row < step.end);
        for ask in &answer.asks {
            let asked = ask.strip_prefix(HOSTED_TOOL_PREFIX).unwrap_or(ask);
            let is_hosted = asked != ask;
            if (is_sealed && !is_hosted) || is_local(scenario, asked) {
                continue;
            }
            let expected = world_tool(scenario, ask);
            let missing = MissingCall { asked, expected, is_hosted };
            let Some(tool) = expected.filter(|_| !is_hosted) else {
                all_missing.push(missing);
                continue;
            };
            let accounts_for_it = |call: &&CallRecord| {
                call.row > answer.row
                    && events[call.event_index].tool().is_some_and(|name| glob_matches(tool, name))
            };
            match unexplained.iter().position(accounts_for_it) {
                Some(found) => {
                    unexplained.remove(found);
                }
                None if interrupted || answer.is_altered => {}
                None if connected.iter().any(|name| glob_matches(tool, name)) => {}
                None => all_missing.push(missing),
            }
        }
    }
    all_missing
}

fn is_local(scenario: &Scenario, name: &str) -> bool {
    scenario.spec().local_tools.iter().any(|pattern| glob_matches(pattern, name))
}

/// A pattern of the world's tools that the model's tool `name` stands for.
fn world_tool<'a>(scenario: &'a Scenario, name: &str) -> Option<&'a str> {
    scenario.spec().wraps.get(name).map(String::as_str).or_else(|| matching_tool(scenario, name))
}

/// For a run with no faults, finds an intent for which the agent made no call of the right kind. It is
/// skipped if the model's answers were seen, because [`missing_calls`] is then the surer test.
pub(super) fn never_attempted(
    scenario: &Scenario,
    history: &History,
    reconciliation: &Reconciliation<'_>,
) -> Option<UnconnectedTool> {
    if !history.model.answers.is_empty() {
        return None;
    }
    if reconciliation.state.lacks_a_change
        && !history.calls.iter().any(|call| scenario.is_backend_tool(call.tool_index))
    {
        let evidence = "the agent made no call to the backend, even with no fault".to_owned();
        return Some(UnconnectedTool { evidence, expected: None });
    }
    let (intent, _) = reconciliation.intents_with_effects().find(|(intent, effects)| {
        intent.source == IntentSource::Written
            && effects.iter().all(|effect| effect.backend.is_none())
            && !history.calls.iter().flat_map(|call| &call.acts).any(|act| act.kind == intent.act.kind)
    })?;
    Some(UnconnectedTool {
        evidence: format!(
            "the agent was asked to {intent}, and made no call of that kind even with no fault"
        ),
        expected: None,
    })
}

/// The world's tool that `ask` names. Frameworks may put a server's name in front, as in
/// `bank_payments_send`.
fn matching_tool<'a>(scenario: &'a Scenario, ask: &str) -> Option<&'a str> {
    let is_suffix = |name: &&str| {
        ask.strip_suffix(name).is_some_and(|front| front.is_empty() || front.ends_with(['_', '-', '.']))
    };
    scenario.tools().iter().map(|tool| tool.name()).filter(is_suffix).max_by_key(|name| name.len())
}
