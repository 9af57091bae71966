//! Finds signs that the agent acted, or meant to act, where the simulated world could not see it. Such a run
//! is not judged.

use dryworld_units::glob_matches;

use crate::history::{CallRecord, History};
use crate::reconciliation::Reconciliation;
use crate::scenario::IntentSource;
use crate::{Event, FaultKind, HOSTED_TOOL_PREFIX, Scenario, UnconnectedTool};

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

    pub(super) fn unconnected_tool(&self) -> Option<UnconnectedTool> {
        if self.is_hosted {
            return None;
        }
        let evidence = format!(
            "the model asked for the tool `{}`, and no such call has ever reached the world",
            self.asked
        );
        Some(UnconnectedTool { evidence, expected: self.expected.map(str::to_owned) })
    }
}

/// Explains why the world may not have seen all that the agent did or meant to do. `None` if there is no sign
/// of that.
pub(super) fn explain(history: &History, missing: Option<&MissingCall<'_>>) -> Option<String> {
    if let Some(request) = &history.unsimulated {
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

/// Finds the first tool that the model asked for and that no call accounts for.
///
/// Each request of the model needs a later call of its own: under that name, or to a tool that the scenario
/// says it wraps. A missing call to a tool of the world's is excused by a stop, a crash or an altered answer, and
/// if that tool is one of those known to be `connected`.
///
/// `is_sealed` means that the agent can reach nothing but the world. Then only the tools that the provider
/// runs matter.
pub(super) fn missing_call<'a>(
    scenario: &'a Scenario,
    history: &'a History,
    events: &[Event],
    is_sealed: bool,
    connected: &[String],
) -> Option<MissingCall<'a>> {
    let (answers, spec) = (&history.model.answers, scenario.spec());
    let mut unexplained: Vec<&CallRecord> =
        if answers.is_empty() { Vec::new() } else { history.calls.iter().collect() };
    for (index, answer) in answers.iter().enumerate() {
        let step = answer.row..answers.get(index + 1).map_or(u64::MAX, |next| next.row);
        let interrupted = history.calls_struck_by(FaultKind::Crash).any(|call| step.contains(&call.row))
            || history.calls_struck_by(FaultKind::Stop).any(|call| call.row < step.end);
        for ask in &answer.asks {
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
                None => return Some(missing),
            }
        }
    }
    None
}

/// For a run with no faults, finds an intent for which the agent made no call of the right kind. It is
/// skipped if the model's answers were seen, because [`missing_call`] is then the surer test.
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
