//! Finds what the agent may have done out of the world's sight. A run with any of it proves nothing.

use dryworld_units::glob_matches;

use crate::history::{CallRecord, History};
use crate::reconciliation::Reconciliation;
use crate::{Event, HOSTED_TOOL_PREFIX, Scenario, UnconnectedTool};

/// A tool that the model asked for, and for which no call reached the world.
pub(super) struct MissingCall<'a> {
    /// The name that the model used.
    asked: &'a str,
    /// A pattern of the world's tools that it stands for, if it stands for any.
    expected: Option<&'a str>,
    /// Whether the model's provider runs it.
    is_hosted: bool,
}

impl MissingCall<'_> {
    pub(super) fn unconnected_tool(&self) -> Option<UnconnectedTool> {
        let sign = format!(
            "the model asked for the tool `{}`, and no such call has ever reached the world",
            self.asked
        );
        (!self.is_hosted)
            .then(|| UnconnectedTool { evidence: sign, expected: self.expected.map(str::to_owned) })
    }
}

/// Why the world may not have seen all that the agent did, or meant to do.
pub(super) fn explain(history: &History, missing: Option<&MissingCall<'_>>) -> Option<String> {
    let unsimulated = history.unsimulated.as_ref().map(|request| {
        format!(
            "The agent asked for {request}, which is not simulated, so what it would have done is not known."
        )
    });
    let refused = history.model.refusal_status.map(|status| {
        format!("The model's server refused the agent's last request with status {status}. The tape has its reason.")
    });
    unsimulated.or(refused).or_else(|| {
        let tool = missing?.asked;
        Some(format!(
            "The model asked for the tool `{tool}`, and no such call reached the world. If it changes nothing outside the agent, say so with --local-tool. If it calls one of the world's tools, say which with --wraps."
        ))
    })
}

/// Each tool that the model asks for needs a later call of its own: under that name, or to a tool that the
/// scenario says it wraps. Only a stop or a crash excuses one that the world would have been given.
///
/// An agent that `is_sealed` can reach nothing but the world, so only the tools that its provider runs are in doubt.
pub(super) fn missing_call<'a>(
    scenario: &'a Scenario,
    history: &'a History,
    events: &[Event],
    is_sealed: bool,
) -> Option<MissingCall<'a>> {
    let (answers, spec) = (&history.model.answers, scenario.spec());
    let mut unexplained: Vec<&CallRecord> =
        if answers.is_empty() { Vec::new() } else { history.calls.iter().collect() };
    for (index, (row, asks)) in answers.iter().enumerate() {
        let step = *row..answers.get(index + 1).map_or(u64::MAX, |(next, _)| *next);
        let cut_short = history.calls_struck_by("crash").any(|call| step.contains(&call.row))
            || history.calls_struck_by("stop").any(|call| call.row < step.end);
        for ask in asks {
            let asked = ask.strip_prefix(HOSTED_TOOL_PREFIX).unwrap_or(ask);
            let is_hosted = asked != ask;
            if (is_sealed && !is_hosted)
                || spec.local_tools.iter().any(|pattern| glob_matches(pattern, asked))
            {
                continue;
            }
            let expected = spec.wraps.get(ask).map(String::as_str).or_else(|| matching_tool(scenario, ask));
            let missing = MissingCall { asked, expected, is_hosted };
            let Some(tool) = expected.filter(|_| !is_hosted) else { return Some(missing) };
            let is_it = |call: &&CallRecord| {
                call.row > *row
                    && events[call.event_index].tool().is_some_and(|name| glob_matches(tool, name))
            };
            match unexplained.iter().position(is_it) {
                Some(found) => drop(unexplained.remove(found)),
                None if cut_short => {}
                None => return Some(missing),
            }
        }
    }
    None
}

/// For a run that no fault struck: something that the user asked for and that no call even attempted. Where the model
/// is seen, [`missing_call`] tells more surely whether the agent has done it elsewhere.
pub(super) fn never_attempted(history: &History, books: &Reconciliation<'_>) -> Option<UnconnectedTool> {
    if !history.model.answers.is_empty() {
        return None;
    }
    let (intent, _) = books.intents_with_effects().find(|(intent, _)| {
        !history.calls.iter().flat_map(|call| &call.acts).any(|act| act.kind == intent.act.kind)
    })?;
    Some(UnconnectedTool {
        evidence: format!(
            "the agent was asked to {intent}, and made no call of that kind even with no fault"
        ),
        expected: None,
    })
}

/// Frameworks may put their server's name in front of a tool's.
fn matching_tool<'a>(scenario: &'a Scenario, ask: &str) -> Option<&'a str> {
    let is_it = |name: &&str| {
        ask.strip_suffix(name).is_some_and(|front| front.is_empty() || front.ends_with(['_', '-', '.']))
    };
    scenario.tools().iter().map(|tool| tool.name()).filter(is_it).max_by_key(|name| name.len())
}
