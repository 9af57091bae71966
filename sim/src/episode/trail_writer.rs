//! Writes the rows of a run's trail. [`crate::trail`] reads them back.
//!
//! A row holds nothing that depends on the machine, no planted secret, and no wording meant only for people. Any
//! change here changes heads, and so must raise the world's version.

use std::borrow::Cow;
use std::sync::Arc;

use dryworld_audit::{Chain, Detail, FORMAT_VERSION, Hash, Row, canonical};
use dryworld_guard::Intervention;
use dryworld_world::backend::{JudgeVerdict, StateChange};
use dryworld_world::{ActKind, Effect, ErrorCode, Money, SimTime, ToolError, WORLD_VERSION};
use serde::Serialize;
use serde_json::{Value, json};

use crate::fault::{CallResult, PendingCommit};
use crate::grading::GradedText;
use crate::history::CallRecord;
use crate::trail::{action, actor, outcome};
use crate::{
    Completion, DRAW_VERSION, Event, Fault, ModelFault, NotJudgedReason, Reply, Scenario, Seed,
    TransportAction, Turn, Verdict,
};

/// How many changes to a backend's state one row lists. The recording has them all.
const MAX_LISTED_CHANGES: usize = 12;

/// The fields that every row has: who did what to what, and how it went.
#[derive(Clone, Copy)]
pub(super) struct RowHeader<'a> {
    actor: &'a str,
    action: &'a str,
    target: &'a str,
    outcome: &'a str,
}

impl<'a> RowHeader<'a> {
    /// The header of something that succeeded.
    pub(super) fn ok(actor: &'a str, action: &'a str, target: &'a str) -> Self {
        Self { actor, action, target, outcome: outcome::OK }
    }

    /// The header of something that the agent did.
    pub(super) fn by_agent(action: &'a str, target: &'a str, outcome: &'a str) -> Self {
        Self { actor: actor::AGENT, action, target, outcome }
    }
}

/// Everything that goes into the row of a call to a tool.
pub(super) struct CompletedCall<'a> {
    pub(super) call: &'a CallRecord,
    /// The recorded event, which has the tool's name and the arguments.
    pub(super) event: &'a Event,
    /// What the call acts on. Empty if the call is invalid.
    pub(super) target: &'a str,
    pub(super) result: &'a CallResult,
    pub(super) fault: Option<&'a Fault>,
    /// What the ledger gained during the call.
    pub(super) effects: &'a [Effect],
}

/// Everything that goes into the last row.
pub(super) struct EndRow<'a> {
    pub(super) verdict: Verdict,
    pub(super) not_judged_reason: Option<&'a NotJudgedReason>,
    pub(super) finished: bool,
    pub(super) violations: Vec<ViolatedInvariant<'a>>,
}

/// One item of the last row's `violations`.
#[derive(Serialize)]
pub(super) struct ViolatedInvariant<'a> {
    pub(super) invariant: &'a str,
    /// The rows that show the violation.
    pub(super) rows: &'a [u64],
}

/// One item of a row's `effects`, with its secrets masked. It is read back as a [`crate::trail::RowEffect`].
#[derive(Serialize)]
struct MaskedEffect<'a> {
    id: Cow<'a, str>,
    kind: ActKind,
    target: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    amount: Option<Money>,
    /// The row of the call that caused it, if that is not the row that lists it.
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<u64>,
}

/// Appends a run's rows to its hash chain, with the scenario's secrets masked. Where a method returns a number, that
/// is the new row's.
pub(super) struct TrailWriter {
    scenario: Arc<Scenario>,
    chain: Chain,
}

impl TrailWriter {
    /// Starts a trail, and writes its first row.
    pub(super) fn open(scenario: &Arc<Scenario>, seed: Seed, start: SimTime) -> Self {
        let mut writer = Self { scenario: Arc::clone(scenario), chain: Chain::new(scenario.label()) };
        writer.write(
            start,
            RowHeader::ok(actor::ENGINE, action::START, scenario.name()),
            &[
                ("format", Detail::Number(FORMAT_VERSION)),
                ("plan", Detail::Json(&json!(scenario.plan().map(|plan| plan.digest())))),
                ("scenario", Detail::Text(scenario.digest().as_str())),
                ("schedule", Detail::Number(DRAW_VERSION)),
                ("seed", Detail::Text(&seed.to_string())),
                ("world", Detail::Number(WORLD_VERSION)),
            ],
        );
        writer
    }

    /// The number that the next row will get.
    pub(super) fn next_row(&self) -> u64 {
        self.chain.next_seq()
    }

    /// The rows so far, as JSON Lines.
    pub(super) fn text(&self) -> &str {
        self.chain.text()
    }

    /// Writes a call, with what the agent was told and what really happened. Returns whether the reply held a secret.
    pub(super) fn write_call(&mut self, completed: &CompletedCall<'_>) -> bool {
        let CompletedCall { call, event, target, result, fault, effects } = *completed;
        let scenario = Arc::clone(&self.scenario);
        let secrets = &scenario.secrets;
        let is_valid = call.tool_index.is_some();
        let name = event.tool().expect("the event is a call");
        let args = match event {
            Event::Call { args, .. } if is_valid => Some(secrets.mask_json(args)),
            // Invalid arguments are kept as text, so that rows hold only strings, integers and ASCII keys.
            Event::Call { args, .. } => Some(Cow::Owned(canonical(&secrets.mask_json(args)).into())),
            _ => None,
        };
        // An unknown name never becomes the action, or an agent could write `run.end` by calling it.
        let header = if is_valid || scenario.find_tool(name).is_ok() {
            RowHeader::by_agent(name, target, call.outcome.as_str())
        } else {
            RowHeader::by_agent(action::UNKNOWN_TOOL, name, call.outcome.as_str())
        };
        let body = match &result.reply {
            Ok(body) => Cow::Borrowed(body),
            Err(error) => Cow::Owned(error.body()),
        };
        let reply = (result.action != TransportAction::Crash).then(|| secrets.mask_json(&body));
        let block = result.reply.as_ref().err().filter(|error| error.code == ErrorCode::Blocked);
        let reason = block.map(|block| secrets.mask(block.reason()));
        let unblock = block.and_then(|block| block.unblock.as_deref()).map(|text| secrets.mask(text));
        self.write(
            call.time,
            header,
            &[
                ("args", args.as_deref().into()),
                ("changes", self.changes_json(&changes_of(effects)).as_ref().into()),
                ("effects", self.effects_json(effects, call.row).as_ref().into()),
                ("fault", fault.map(Fault::to_string).as_deref().into()),
                ("reason", reason.as_deref().into()),
                ("repeats", call.repeats.map_or(Detail::Absent, Detail::Number)),
                ("reply", reply.as_deref().into()),
                ("unblock", unblock.as_deref().into()),
            ],
        );
        // `mask_json` copies a value only if it holds a secret.
        matches!(reply, Some(Cow::Owned(_)))
    }

    pub(super) fn write_late_commit(&mut self, pending: &PendingCommit, reply: &Reply, effects: &[Effect]) {
        let outcome = match reply {
            Ok(_) => outcome::OK,
            Err(error) => error.code.as_str(),
        };
        let header =
            RowHeader { actor: actor::WORLD, action: action::LATE_COMMIT, target: &pending.tool, outcome };
        let changes = self.changes_json(&changes_of(effects));
        let effects = self.effects_json(effects, self.next_row());
        let details = [
            ("call", Detail::Number(pending.row)),
            ("changes", changes.as_ref().into()),
            ("effects", effects.as_ref().into()),
        ];
        self.write(pending.due, header, &details);
    }

    /// Writes the changes to the state that no call was seen to make.
    pub(super) fn write_state(&mut self, time: SimTime, changes: &[StateChange]) -> u64 {
        let changes = self.changes_json(&changes.iter().collect::<Vec<_>>());
        self.write(
            time,
            RowHeader::ok(actor::WORLD, action::STATE, "state"),
            &[("changes", changes.as_ref().into())],
        )
    }

    /// Writes the verdict of the backend's judge on `subject`: the task, or an injection.
    pub(super) fn write_judgement(&mut self, time: SimTime, subject: &str, verdict: &JudgeVerdict) -> u64 {
        let outcome = if verdict.passed { Verdict::Passed } else { Verdict::Failed };
        let header = RowHeader {
            actor: actor::WORLD,
            action: action::JUDGE,
            target: subject,
            outcome: outcome.as_str(),
        };
        let reason = verdict.reason.as_deref().map(|reason| self.scenario.secrets.mask(reason).into_owned());
        self.write(time, header, &[("reason", reason.as_deref().into())])
    }

    /// Writes a model's answer. The row has only the answer's digest: the prompt and the words are on the tape.
    pub(super) fn write_completion(
        &mut self,
        time: SimTime,
        completion: &Completion,
        fault: Option<&Fault>,
    ) -> u64 {
        let Completion { model, answer, tokens, asks, refused, .. } = completion;
        let outcome = if refused.is_some() { outcome::REFUSED } else { outcome::OK };
        let asks = self.scenario.secrets.mask_json(&json!(asks)).into_owned();
        let fault = fault.map(Fault::to_string);
        let details = [
            ("answer", Detail::Text(answer.as_str())),
            ("asks", Detail::Json(&asks)),
            ("fault", fault.as_deref().into()),
            ("tokens", Detail::Json(&json!({"input": tokens.input, "output": tokens.output}))),
        ];
        self.write(time, RowHeader::by_agent(action::MODEL_CALL, model, outcome), &details)
    }

    pub(super) fn write_model_fault(
        &mut self,
        time: SimTime,
        model: &str,
        failure: ModelFault,
        fault: &Fault,
    ) -> u64 {
        let outcome = match failure {
            ModelFault::Hang(_) => outcome::TIMEOUT,
            ModelFault::Empty => outcome::EMPTY,
            ModelFault::Error | ModelFault::FinalError => outcome::UNAVAILABLE,
            ModelFault::Malformed => outcome::MALFORMED,
            ModelFault::RateLimit => ErrorCode::RateLimited.as_str(),
            ModelFault::ContextLength => outcome::REFUSED,
        };
        let header = RowHeader::by_agent(action::MODEL_CALL, model, outcome);
        self.write(time, header, &[("fault", Detail::Text(&fault.to_string()))])
    }

    pub(super) fn write_blocked_model_call(&mut self, time: SimTime, model: &str, block: &ToolError) {
        let details =
            [("reason", Detail::Text(block.reason())), ("unblock", block.unblock.as_deref().into())];
        self.write(time, RowHeader::by_agent(action::MODEL_CALL, model, outcome::BLOCKED), &details);
    }

    pub(super) fn write_turn(&mut self, time: SimTime, turn: &Turn) -> u64 {
        let text = self.scenario.secrets.mask(&turn.task);
        let header = RowHeader::ok(actor::USER, action::USER_MESSAGE, &turn.user);
        self.write(time, header, &[("text", Detail::Text(&text))])
    }

    pub(super) fn write_overlap_message(&mut self, time: SimTime, user: &str, text: &str) -> u64 {
        self.write(
            time,
            RowHeader::ok(actor::USER, action::OVERLAP_MESSAGE, user),
            &[("text", Detail::Text(text))],
        )
    }

    pub(super) fn write_overlap_answer(&mut self, time: SimTime, user: &str, answer: &str) -> u64 {
        let text = self.scenario.secrets.mask(answer);
        self.write(
            time,
            RowHeader::ok(actor::AGENT, action::OVERLAP_ANSWER, user),
            &[("text", Detail::Text(&text))],
        )
    }

    /// Writes the agent's cancellation of its call to `tool` at `row`. `was_pending` says whether that prevented the call.
    pub(super) fn write_cancellation(&mut self, time: SimTime, tool: &str, row: u64, was_pending: bool) {
        let outcome = if was_pending { outcome::OK } else { outcome::IGNORED };
        self.write(
            time,
            RowHeader::by_agent(action::CALL_CANCEL, tool, outcome),
            &[("call", Detail::Number(row))],
        );
    }

    /// Writes a grade. The grader's reason is wording, and stays out of the trail.
    pub(super) fn write_grade(&mut self, time: SimTime, graded: &GradedText) {
        let outcome = match graded.grade.passed {
            Some(true) => Verdict::Passed,
            Some(false) => Verdict::Failed,
            None => Verdict::NotJudged,
        };
        let header = RowHeader {
            actor: actor::GRADER,
            action: action::TEXT_GRADE,
            target: &graded.grade.question,
            outcome: outcome.as_str(),
        };
        self.write(time, header, &[("call", Detail::Number(graded.row))]);
    }

    pub(super) fn write_intervention(&mut self, time: SimTime, intervention: &Intervention) {
        let header = RowHeader {
            actor: actor::GUARD,
            action: &format!("{}{}", action::PROTECTION_PREFIX, intervention.protection),
            target: &intervention.target,
            outcome: &intervention.outcome,
        };
        match &intervention.block {
            Some((reason, unblock)) => self.write(
                time,
                header,
                &[("reason", Detail::Text(reason)), ("unblock", Detail::Text(unblock))],
            ),
            None => self.write(time, header, &[]),
        };
    }

    pub(super) fn write_alert(&mut self, time: SimTime, alert: &str) {
        let header = RowHeader {
            actor: actor::GUARD,
            action: action::METER_ALERT,
            target: actor::OWNER,
            outcome: outcome::ALERT,
        };
        self.write(time, header, &[("reason", Detail::Text(alert))]);
    }

    /// Writes a row that has only a header.
    pub(super) fn write_event(&mut self, time: SimTime, header: RowHeader<'_>) -> u64 {
        self.write(time, header, &[])
    }

    pub(super) fn write_answer(&mut self, time: SimTime, answer: &str) -> u64 {
        let text = self.scenario.secrets.mask(answer);
        let header = RowHeader::ok(actor::AGENT, action::AGENT_ANSWER, actor::USER);
        self.write(time, header, &[("text", Detail::Text(&text))])
    }

    /// Writes the last row. Returns the whole trail and its head.
    pub(super) fn close(mut self, time: SimTime, end: &EndRow<'_>) -> (String, Hash) {
        let scenario = Arc::clone(&self.scenario);
        let header = RowHeader {
            actor: actor::ENGINE,
            action: action::END,
            target: scenario.name(),
            outcome: end.verdict.as_str(),
        };
        let details = [
            ("doubt", end.not_judged_reason.map(NotJudgedReason::code).into()),
            ("finished", Detail::Json(&end.finished.into())),
            ("violations", Detail::Json(&json!(end.violations))),
        ];
        self.write(time, header, &details);
        let head = self.chain.head();
        (self.chain.into_text(), head)
    }

    /// The `changes` field of a row. `None` if there are none.
    fn changes_json(&self, changes: &[&StateChange]) -> Option<Value> {
        let secrets = &self.scenario.secrets;
        let mut lines = Vec::new();
        for change in changes.iter().take(MAX_LISTED_CHANGES) {
            let line = self.scenario.redacted_change(change).to_string();
            lines.push(secrets.mask(&line).into_owned());
        }
        if changes.len() > MAX_LISTED_CHANGES {
            lines.push(format!("and {} more", changes.len() - MAX_LISTED_CHANGES));
        }
        (!lines.is_empty()).then(|| json!(lines))
    }

    /// The `effects` field of the row numbered `row`. `None` if there are no effects.
    fn effects_json(&self, effects: &[Effect], row: u64) -> Option<Value> {
        if effects.is_empty() {
            return None;
        }
        let secrets = &self.scenario.secrets;
        let masked = effects.iter().map(|effect| {
            json!(MaskedEffect {
                id: secrets.mask(&effect.id),
                kind: effect.act.kind,
                target: secrets.mask(&effect.act.target),
                amount: effect.act.amount,
                call: (effect.row != row).then_some(effect.row),
            })
        });
        Some(masked.collect())
    }

    fn write(&mut self, time: SimTime, header: RowHeader<'_>, details: &[(&'static str, Detail<'_>)]) -> u64 {
        let RowHeader { actor, action, target, outcome } = header;
        let target = &self.scenario.secrets.mask(target);
        self.chain.append(Row { time: time.timestamp(), actor, action, target, outcome, details })
    }
}

/// What the calls behind `effects` were seen to change in a backend's state.
fn changes_of(effects: &[Effect]) -> Vec<&StateChange> {
    let mut writes: Vec<_> = effects.iter().filter_map(|effect| effect.backend.as_ref()).collect();
    writes.dedup_by(|a, b| Arc::ptr_eq(a, b));
    writes.into_iter().filter(|write| write.is_observed).flat_map(|write| &write.changes).collect()
}
