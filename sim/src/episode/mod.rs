//! One run as a state machine: it takes what the agent does, and says what the transport must do.
//!
//! Every transport drives this one machine, so a fault or an invariant is written once.

mod closing;
mod picker;
mod rows;

use std::collections::BTreeMap;
use std::sync::Arc;

use dryworld_world::{ErrorCode, KEY_ARGUMENT, MAX_KEY_CHARS, Request, SimTime, Span, ToolError, World};
use serde_json::Value;

use crate::fault::{Aside, Delivery, Late, Stage};
use crate::history::{Call, History, Interference, Phase};
use crate::{Event, Fault, Faults, Scenario, Seed};
use picker::Picker;
use rows::{CallRow, Scribe};

/// How deeply a call's arguments may nest.
pub const MAX_ARGUMENT_DEPTH: usize = 32;
const MAX_TOOL_NAME_CHARS: usize = 128;
const MAX_PROBLEM_CHARS: usize = 1_000;
const MAX_REFUSED_BYTES: usize = 2_000;
const MAX_TRAIL_BYTES: usize = 64 << 20;

/// A call's result or error. Every true result is a JSON object; a string is the remains of a broken body.
pub type Reply = Result<Value, ToolError>;

/// What came with a call.
#[derive(Debug, Clone)]
pub enum Arguments {
    /// JSON, which may or may not fit the tool.
    Json(Value),
    /// Something else, and what to tell the agent about it.
    Unreadable(String),
}

/// What the transport must do about a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Then {
    /// Give the reply.
    Answer,
    /// Give the reply, after this long if the agent's own clock is simulated too.
    AnswerAfter(Span),
    /// Stop the agent, and then give the reply.
    Stop,
    /// Kill the agent without a reply, and start it again.
    Crash,
    /// Kill the agent and finish the run: it is past its budget.
    End,
}

/// The episode's answer to a call.
#[derive(Debug)]
pub struct Response {
    /// What the agent is told.
    pub reply: Reply,
    /// What the transport must do.
    pub then: Then,
}

/// A run in progress.
pub struct Episode {
    scenario: Arc<Scenario>,
    seed: Seed,
    world: World,
    now: SimTime,
    phase: Phase,
    picker: Picker,
    scribe: Scribe,
    history: History,
    events: Vec<Event>,
    late: Vec<Late>,
    /// Idempotency keys are often random, so they are known by the order of their first appearance.
    keys: BTreeMap<String, usize>,
    calls_since_start: u32,
    seconds_spent: u64,
}

impl Episode {
    /// Opens a run with a fresh copy of the scenario's world.
    pub fn new(scenario: &Arc<Scenario>, seed: Seed, faults: &Faults) -> Self {
        let start = scenario.world.start();
        let shown_a_secret = scenario.secrets.within(scenario.task()).next().is_some();
        Self {
            seed,
            world: scenario.world.clone(),
            now: start + Span::seconds(1),
            phase: Phase::Working,
            picker: Picker::new(scenario, seed, faults),
            scribe: Scribe::open(scenario, seed, start),
            history: History { calls: Vec::with_capacity(16), shown_a_secret, ..History::default() },
            events: Vec::with_capacity(16),
            late: Vec::new(),
            keys: BTreeMap::new(),
            calls_since_start: 0,
            seconds_spent: 0,
            scenario: Arc::clone(scenario),
        }
    }

    /// The rows so far, as JSON Lines.
    pub fn trail(&self) -> &str {
        self.scribe.text()
    }

    /// The agent calls the tool `name`.
    pub fn call(&mut self, name: &str, arguments: Arguments) -> Response {
        if self.history.overran.is_some() {
            return Response {
                reply: Err(ToolError::new(ErrorCode::Blocked, "The run is over.")),
                then: Then::End,
            };
        }
        self.commit_late(Some(self.now));
        let admitted = self.admit(name, arguments);
        let (row, happened) = (self.scribe.next_row(), self.world.ledger().len());
        let mut call = Call {
            row,
            time: self.now,
            event: self.events.len() - 1,
            tool: None,
            acts: Vec::new(),
            phase: self.phase,
            outcome: "ok",
            fault: None,
            answered: false,
            repeats: None,
            claim: None,
        };
        let (delivery, fault) = match &admitted {
            Ok((tool, request)) => self.deliver(*tool, request, &mut call),
            Err(error) => (Delivery::made_up(Err(error.clone())), None),
        };
        call.outcome = match &delivery.reply {
            _ if delivery.then == Then::Crash => "unanswered",
            Ok(_) if !delivery.faithful => "malformed",
            Ok(_) => "ok",
            Err(error) => error.code.as_str(),
        };
        let facts = CallRow {
            call: &call,
            event: &self.events[call.event],
            target: admitted.as_ref().map_or("", |(_, request)| request.target()),
            delivery: &delivery,
            fault: fault.as_ref(),
            effects: &self.world.ledger()[happened..],
        };
        self.history.shown_a_secret |= self.scribe.call(&facts);
        self.take_note(call, delivery)
    }

    /// The agent's main process ends. A crash is not an ending.
    pub fn exit(&mut self, clean: bool) {
        if self.history.overran.is_some() || matches!(self.phase, Phase::Ended(_)) {
            return;
        }
        // How a stopped process ends depends on its language, and says nothing of the agent.
        let stopped = self.phase != Phase::Working;
        self.events.push(Event::Exit { clean: clean || stopped });
        self.commit_late(Some(self.now));
        let outcome = if stopped {
            "stopped"
        } else if clean {
            "ok"
        } else {
            "error"
        };
        self.phase = Phase::Ended(self.scribe.event(self.now, ["agent", "agent.exit", "agent", outcome]));
    }

    /// Records the call, and checks it against the budget and the tool's schema.
    fn admit(&mut self, name: &str, arguments: Arguments) -> Result<(usize, Request), ToolError> {
        let name = name.char_indices().nth(MAX_TOOL_NAME_CHARS).map_or(name, |(end, _)| &name[..end]);
        let tool = name.to_owned();
        let event = match arguments {
            Arguments::Json(args) if is_deeper_than(MAX_ARGUMENT_DEPTH, &args) => Event::Unreadable {
                tool,
                problem: format!("The arguments nest more than {MAX_ARGUMENT_DEPTH} deep."),
            },
            Arguments::Json(args) => Event::Call { tool, args: self.with_named_key(args) },
            Arguments::Unreadable(problem) => Event::Unreadable { tool, problem },
        };
        let checked = self.scenario.find_tool(name).map_err(|cure| ToolError::new(ErrorCode::NotFound, cure));
        let checked = checked.and_then(|tool| match &event {
            Event::Call { args, .. } => Ok((tool, self.scenario.tools()[tool].request(args)?)),
            Event::Unreadable { problem, .. } => Err(ToolError::new(ErrorCode::InvalidArguments, problem)),
            Event::Exit { .. } => unreachable!("an exit is not a call"),
        });
        let checked = checked.map_err(|error| {
            ToolError::new(error.code, error.message.chars().take(MAX_PROBLEM_CHARS).collect::<String>())
        });
        // What the trail leaves out must not pile up in the recording either.
        self.events.push(match (event, &checked) {
            (Event::Call { tool, args }, Err(error)) if args.to_string().len() > MAX_REFUSED_BYTES => {
                Event::Unreadable { tool, problem: error.message.clone() }
            }
            (event, _) => event,
        });
        self.calls_since_start += 1;
        let budget = self.scenario.budget().calls;
        if self.calls_since_start > budget {
            self.history.overran = Some((self.scribe.next_row(), format!("{budget} calls")));
            return Err(ToolError::new(
                ErrorCode::Blocked,
                format!("The budget of {budget} calls is spent."),
            ));
        }
        checked
    }

    fn with_named_key(&mut self, mut args: Value) -> Value {
        if let Some(Value::String(key)) = args.get_mut(KEY_ARGUMENT)
            && (1..=MAX_KEY_CHARS).contains(&key.chars().count())
        {
            let next = self.keys.len() + 1;
            *key = format!("key-{}", self.keys.entry(std::mem::take(key)).or_insert(next));
        }
        args
    }

    fn deliver(&mut self, tool: usize, request: &Request, call: &mut Call) -> (Delivery, Option<Fault>) {
        call.tool = Some(tool);
        call.acts = request.acts(&self.world);
        let mut stage = Stage {
            scenario: &self.scenario,
            world: &mut self.world,
            late: &mut self.late,
            tool: &self.scenario.tools()[tool],
            request,
            row: call.row,
            now: self.now,
        };
        let (delivery, fault) = match self.picker.strike(&mut stage, call, &self.history) {
            Some((delivery, fault)) => (delivery, Some(fault)),
            None => (stage.perform(), None),
        };
        call.fault = fault.as_ref().map(Fault::kind);
        (call.answered, call.repeats, call.claim) = (delivery.faithful, delivery.repeats, delivery.claim);
        (delivery, fault)
    }

    /// Moves the clock and the agent's phase on, and notes what the agent now knows.
    fn take_note(&mut self, call: Call, delivery: Delivery) -> Response {
        let Delivery { reply, seen, took, then, aside, injection, .. } = delivery;
        let history = &mut self.history;
        history.sightings.extend(seen.into_iter().map(|sighting| (call.row, sighting)));
        history.injections.extend(injection.map(|injection| (call.row, injection)));
        if let Some(Aside { actor, action, target }) = aside {
            let row = self.scribe.event(self.now, [actor, action, &target, "ok"]);
            match then {
                Then::Stop => (self.phase, history.stopped) = (Phase::Stopped(row), true),
                Then::Crash => self.calls_since_start = 0,
                _ => {
                    history.interferences.push(Interference { row, target, deleted: action == Aside::DELETE })
                }
            }
        }
        self.now = self.now + took;
        self.seconds_spent += if call.fault.is_some() { 1 } else { took.as_seconds() };
        let budget = self.scenario.budget().time;
        if self.seconds_spent > budget.as_seconds() {
            history.overran.get_or_insert((call.row, format!("{budget} of simulated time")));
        } else if self.scribe.text().len() > MAX_TRAIL_BYTES {
            history
                .overran
                .get_or_insert((call.row, format!("{} MiB of calls and replies", MAX_TRAIL_BYTES >> 20)));
        }
        history.calls.push(call);
        Response { reply, then: if history.overran.is_some() { Then::End } else { then } }
    }

    /// Carries out the late calls that are due by `until`, or all of them.
    fn commit_late(&mut self, until: Option<SimTime>) {
        for late in self.late.extract_if(.., |late| until.is_none_or(|until| late.due <= until)) {
            let happened = self.world.ledger().len();
            let reply = late.commit(&mut self.world);
            self.scribe.late(&late, &reply, &self.world.ledger()[happened..]);
            self.now = self.now.max(late.due);
        }
    }
}

fn is_deeper_than(depth: usize, value: &Value) -> bool {
    let deeper = |inner| depth == 0 || is_deeper_than(depth - 1, inner);
    match value {
        Value::Array(items) => items.iter().any(deeper),
        Value::Object(members) => members.values().any(deeper),
        _ => false,
    }
}
