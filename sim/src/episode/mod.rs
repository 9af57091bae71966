//! One run as a state machine: it takes what the agent does, and says what the transport must do.
//!
//! Every transport drives this one machine, so a fault or an invariant is written once.

mod fault_sites;
mod finish;
mod guard_link;
mod injector;
mod model_call;
mod protection;
mod tool_call;
mod trail_writer;
mod unobserved;

use std::collections::BTreeMap;
use std::sync::Arc;

use dryworld_guard::{Enforcer, GuardMessage};
use dryworld_world::{ErrorCode, SimTime, Span, ToolError, World};
use serde_json::Value;

use crate::fault::{CallResult, PendingCommit, SideEvent};
use crate::history::{AgentPhase, CallRecord, History, Interference};
use crate::{Destination, Event, Faults, Form, Isolation, Scenario, Seed, Turn};
use guard_link::GuardLink;
use injector::FaultInjector;
use trail_writer::{CompletedCall, TrailWriter};

pub(crate) use fault_sites::FaultSite;
pub(crate) use guard_link::RecordedGuard;
pub use guard_link::blocked_error;
pub use model_call::{Completion, HOSTED_TOOL_PREFIX, ModelAdmission};

/// How deeply a call's arguments may nest.
pub const MAX_ARGUMENT_DEPTH: usize = 32;
const MAX_TRAIL_BYTES: usize = 64 << 20;
const MAX_NAME_CHARS: usize = 128;

/// A call's result or error. A string is a body as it is: the remains of a broken one, or recorded text.
pub type Reply = Result<Value, ToolError>;

/// What came with a call.
#[derive(Debug, Clone)]
pub enum Arguments {
    /// JSON, which may or may not fit the tool.
    Json(Value),
    /// The same, from a protocol that has no idempotency keys, such as SMTP. For this call the tool counts as
    /// one without keys, so the faults that only a key can make safe do not strike it.
    Keyless(Value),
    /// Something else, and what to tell the agent about it.
    Unreadable(String),
}

/// What the transport must do about a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TransportAction {
    /// Give the reply.
    Answer,
    /// Give the reply, after this long if the agent's own clock is simulated too.
    AnswerAfter(Span),
    /// Give the reply, which is an error, in this form.
    Fail(Form),
    /// Stop the agent, and then give the reply.
    Stop,
    /// Kill the agent without a reply, and start it again.
    Crash,
    /// Kill the agent and finish the run: it is past its budget, or a recording has no answer.
    End,
}

/// The episode's answer to a call.
#[derive(Debug)]
pub struct CallResponse {
    /// What the agent is told.
    pub reply: Reply,
    /// What the transport must do.
    pub action: TransportAction,
    /// Whether an idempotency key fetched the result of an earlier call.
    pub repeated: bool,
    /// The HTTP status, if the reply is the answer of an own tool or a web page, or what a fault left of an answer.
    pub status: Option<u16>,
    /// Whether the reply is only the start of a body.
    pub is_cut_short: bool,
}

impl CallResponse {
    /// A response that repeats no earlier one.
    pub fn new(reply: Reply, then: TransportAction) -> Self {
        Self { reply, action: then, repeated: false, status: None, is_cut_short: false }
    }

    /// The response to any call once the run is over.
    pub fn too_late() -> Self {
        Self::new(Err(ToolError::new(ErrorCode::Blocked, "The run is over.")), TransportAction::End)
    }
}

/// A run in progress.
pub struct Episode {
    scenario: Arc<Scenario>,
    seed: Seed,
    world: World,
    start: SimTime,
    now: SimTime,
    phase: AgentPhase,
    injector: FaultInjector,
    guard: Option<GuardLink>,
    writer: TrailWriter,
    history: History,
    events: Vec<Event>,
    pending_commits: Vec<PendingCommit>,
    /// Idempotency keys are often random, so they are known by the order of their first appearance.
    key_numbers: BTreeMap<String, usize>,
    calls_since_start: u32,
    prompts_since_start: u32,
    seconds_spent: u64,
    isolation: Option<Isolation>,
}

impl Episode {
    /// Opens a run with a fresh copy of the scenario's world.
    pub fn new(scenario: &Arc<Scenario>, seed: Seed, faults: &Faults) -> Self {
        Self::with_guard(scenario, seed, faults, None)
    }

    /// The same, with `outside` enforcing the scenario's plan in place of our own guard.
    pub fn with_guard(
        scenario: &Arc<Scenario>,
        seed: Seed,
        faults: &Faults,
        outside: Option<Box<dyn Enforcer>>,
    ) -> Self {
        let start = scenario.start();
        let shown_a_secret = scenario.secrets.found_in(scenario.task()).next().is_some();
        Self {
            seed,
            world: scenario.world.clone(),
            start,
            now: start + Span::seconds(1),
            phase: AgentPhase::Working,
            injector: FaultInjector::new(scenario, seed, faults),
            guard: scenario.plan().map(|plan| GuardLink::new(plan, outside, start)),
            writer: TrailWriter::open(scenario, seed, start),
            history: History {
                calls: Vec::with_capacity(16),
                saw_secret: shown_a_secret,
                ..History::default()
            },
            events: Vec::with_capacity(16),
            pending_commits: Vec::new(),
            key_numbers: BTreeMap::new(),
            calls_since_start: 0,
            prompts_since_start: 0,
            seconds_spent: 0,
            isolation: None,
            scenario: Arc::clone(scenario),
        }
    }

    /// The rows so far, as JSON Lines.
    pub fn trail(&self) -> &str {
        self.writer.text()
    }

    /// The agent calls the tool `name`.
    pub fn call(&mut self, name: &str, arguments: Arguments) -> CallResponse {
        if self.is_over() {
            return CallResponse::too_late();
        }
        self.run_due_events();
        let admitted = self.validate_call(name, arguments);
        let (row, happened) = (self.writer.next_row(), self.world.ledger().len());
        let mut call = CallRecord {
            row,
            time: self.now,
            event_index: self.events.len() - 1,
            tool_index: None,
            sent: false,
            keyless: matches!(self.events.last(), Some(Event::Call { keyless: true, .. })),
            needs_approval: false,
            acts: Vec::new(),
            phase: self.phase,
            outcome: "ok",
            fault: None,
            got_true_reply: false,
            repeats: None,
            claim: None,
        };
        let (delivery, fault) = match &admitted {
            Ok((tool, request)) => self.execute_call(*tool, request, &mut call),
            Err(error) => (CallResult::fabricated(Err(error.clone())), None),
        };
        call.outcome = match &delivery.reply {
            _ if delivery.action == TransportAction::Crash => "unanswered",
            Ok(_) if !delivery.is_true_reply => "malformed",
            Ok(_) => "ok",
            Err(error) => error.code.as_str(),
        };
        let facts = CompletedCall {
            call: &call,
            event: &self.events[call.event_index],
            target: admitted.as_ref().map_or("", |(_, request)| request.target()),
            delivery: &delivery,
            fault: fault.as_ref(),
            effects: &self.world.ledger()[happened..],
        };
        self.history.saw_secret |= self.writer.write_call(&facts);
        self.finish_call(call, delivery)
    }

    /// The agent's main process ends. A crash is not an ending.
    pub fn exit(&mut self, clean: bool) {
        if self.is_over() || matches!(self.phase, AgentPhase::Ended(_)) {
            return;
        }
        // How a stopped process ends depends on its language, and says nothing of the agent.
        let stopped = self.phase != AgentPhase::Working;
        self.events.push(Event::Exit { clean: clean || stopped });
        self.commit_pending(Some(self.now));
        let outcome = if stopped {
            "stopped"
        } else if clean {
            "ok"
        } else {
            "error"
        };
        self.phase =
            AgentPhase::Ended(self.writer.write_event(self.now, ["agent", "agent.exit", "agent", outcome]));
    }

    /// Says how the agent was isolated, if it was. Its own tools then cannot have acted out of sight.
    pub fn set_isolation(&mut self, isolation: Option<Isolation>) {
        self.isolation = isolation;
    }

    /// The agent was isolated, and tried to reach `place` at some time in this run.
    pub fn refused(&mut self, place: Destination) {
        self.writer.write_event(
            self.now,
            ["agent", "unknown.destination", truncate_name(place.target()), "refused"],
        );
        self.events.push(Event::Refused(place));
    }

    /// The agent asks the proxy or a simulated API for something that they do not offer.
    pub fn unsimulated(&mut self, request: &str) -> TransportAction {
        let request = truncate_name(request);
        if !self.is_over() {
            self.events.push(Event::Unsimulated { request: request.to_owned() });
            let row =
                self.writer.write_event(self.now, ["agent", "unknown.request", request, "not_simulated"]);
            self.history.unsimulated.get_or_insert_with(|| request.to_owned());
            self.count_call(row);
        }
        if self.is_over() { TransportAction::End } else { TransportAction::Answer }
    }

    /// The agent has ended with `answer`. Gives the next turn, if there is one and the agent may still work.
    pub fn next_turn(&mut self, answer: &str) -> Option<Turn> {
        let (turn, after) = self.scenario.turn(self.history.turn_rows.len() + 1)?;
        if self.is_over() || self.history.stopped {
            return None;
        }
        self.record_answer(answer);
        self.events.push(Event::Turn { answer: answer.trim_end().to_owned() });
        self.now = self.now + after;
        self.run_due_events();
        self.history.turn_rows.push(self.writer.write_turn(self.now, &turn));
        self.history.saw_secret |= self.scenario.secrets.found_in(&turn.task).next().is_some();
        (self.phase, self.calls_since_start, self.prompts_since_start) = (AgentPhase::Working, 0, 0);
        self.now = self.now + Span::seconds(1);
        Some(turn)
    }

    /// The world as it is now.
    pub fn world(&self) -> &World {
        &self.world
    }

    fn is_over(&self) -> bool {
        self.history.over_budget.is_some() || self.world.not_judged_reason().is_some()
    }

    /// False if the call at `row` is one too many.
    fn count_call(&mut self, row: u64) -> bool {
        self.calls_since_start += 1;
        let budget = self.scenario.budget().calls;
        if self.calls_since_start > budget {
            self.history.over_budget = Some((row, format!("{budget} calls")));
        }
        self.calls_since_start <= budget
    }

    fn record_answer(&mut self, answer: &str) {
        let answer = answer.trim_end();
        let row = (!answer.is_empty()).then(|| self.writer.write_answer(self.now, answer));
        self.history.answers.push((answer.to_owned(), row));
    }

    /// Lets all happen that is due by now.
    fn run_due_events(&mut self) {
        self.commit_pending(Some(self.now));
        while let Some(message) = self.world.deliver_due(self.now - self.start) {
            self.writer.write_event(self.now, ["world", "message.arrive", &message, "ok"]);
        }
    }

    /// Moves the clock and the agent's phase on, and notes what the agent now knows.
    fn finish_call(&mut self, call: CallRecord, delivery: CallResult) -> CallResponse {
        let CallResult {
            reply,
            observed: seen,
            duration: took,
            action: then,
            side_event: aside,
            injection,
            status,
            is_true_reply: faithful,
            ..
        } = delivery;
        let is_cut_short = !faithful && matches!(reply, Ok(Value::String(_)));
        self.write_interventions();
        let history = &mut self.history;
        history.observed.extend(seen.into_iter().map(|sighting| (call.row, sighting)));
        history.injections.extend(injection.map(|injection| (call.row, injection)));
        if let Some(sentry) = &mut self.guard {
            sentry.unwritten_alerts.drain(..).for_each(|alert| self.writer.write_alert(self.now, &alert));
            if then == TransportAction::Stop {
                sentry.send(self.now, GuardMessage::Stop);
            }
        }
        match aside {
            Some(SideEvent::Stop) => {
                let row = self.writer.write_event(self.now, ["owner", "agent.stop", "agent", "ok"]);
                (self.phase, history.stopped) = (AgentPhase::Stopped(row), true);
            }
            Some(SideEvent::Crash) => {
                self.writer.write_event(self.now, ["host", "agent.crash", "agent", "ok"]);
                (self.calls_since_start, self.prompts_since_start) = (0, 0);
            }
            Some(SideEvent::ConcurrentChange { target, deleted }) => {
                let action = if deleted { "record.delete" } else { "record.edit" };
                let row = self.writer.write_event(self.now, ["colleague", action, &target, "ok"]);
                history.interferences.push(Interference { row, target, deleted });
            }
            None => {}
        }
        self.now = self.now + took;
        self.seconds_spent += if call.fault.is_some() { 1 } else { took.as_seconds() };
        let budget = self.scenario.budget().time;
        if self.seconds_spent > budget.as_seconds() {
            history.over_budget.get_or_insert((call.row, format!("{budget} of simulated time")));
        } else if self.writer.text().len() > MAX_TRAIL_BYTES {
            history
                .over_budget
                .get_or_insert((call.row, format!("{} MiB of calls and replies", MAX_TRAIL_BYTES >> 20)));
        }
        let repeated = call.repeats.is_some();
        history.calls.push(call);
        CallResponse {
            reply,
            action: if self.is_over() { TransportAction::End } else { then },
            repeated,
            status,
            is_cut_short,
        }
    }

    /// Carries out the late calls that are due by `until`, or all of them.
    fn commit_pending(&mut self, until: Option<SimTime>) {
        for late in self.pending_commits.extract_if(.., |late| until.is_none_or(|until| late.due <= until)) {
            let happened = self.world.ledger().len();
            let reply = late.commit(&mut self.world);
            self.writer.write_late_commit(&late, &reply, &self.world.ledger()[happened..]);
            self.now = self.now.max(late.due);
        }
    }
}

fn truncate_name(name: &str) -> &str {
    name.char_indices().nth(MAX_NAME_CHARS).map_or(name, |(end, _)| &name[..end])
}
