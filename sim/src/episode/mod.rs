//! One run as a state machine. It is told what the agent does, and says how the transport must respond.
//!
//! Every transport drives this one machine, so a fault or an invariant is written once.

mod attempts;
mod backend;
mod fault_sites;
mod finish;
mod follow_up;
mod guard_link;
mod injector;
mod log;
mod model_call;
mod overlap;
mod played_user;
mod protection;
mod tool_call;
mod trail_writer;
mod unobserved;

use std::collections::BTreeMap;
use std::sync::Arc;

use dryworld_guard::Enforcer;
use dryworld_world::backend::RawRequest;
use dryworld_world::{ErrorCode, SimTime, Span, ToolError, World};
use serde_json::Value;

use crate::fault::{PendingCommit, Remainder};
use crate::history::{AgentPhase, BudgetOverrun, History, TurnAnswer};
use crate::trail::{action, actor, outcome};
use crate::{Destination, Event, Faults, Form, Isolation, Preloaded, Scenario, Seed, Turn};
use guard_link::GuardLink;
use injector::FaultInjector;
use trail_writer::{RowHeader, TrailWriter};

pub(crate) use fault_sites::FaultSite;
pub use follow_up::{FollowUpWriter, PreviousTurn};
pub(crate) use guard_link::RecordedGuard;
pub use guard_link::blocked_error;
pub use model_call::{Completion, CompletionResponse, HOSTED_TOOL_PREFIX, ModelAdmission};
pub use played_user::{Conversation, PlayedUserSpec, UserOutage, UserPlayer, UserReply};
pub use tool_call::is_deeper_than;

/// How deeply a call's arguments may nest.
pub const MAX_ARGUMENT_DEPTH: usize = 32;
/// Names that come from the agent, such as a tool's or a model's, are cut to this length.
const MAX_NAME_CHARS: usize = 128;

/// A call's result or error. A JSON string stands for a raw body: the start of a broken one, or recorded
/// text.
pub type Reply = Result<Value, ToolError>;

/// The arguments of a call, as the transport received them.
#[derive(Debug, Clone)]
pub enum Arguments {
    /// JSON, which may or may not fit the tool.
    Json(Value),
    /// JSON from a protocol that has no idempotency keys, such as SMTP. For this call the tool counts as one
    /// without keys, so the faults that only a key can make safe do not strike it.
    Keyless(Value),
    /// Something that is not JSON. The text tells the agent what is wrong with it.
    Unreadable(String),
}

/// What the transport must do in response to a call.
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
    /// Send the agent [`Episode::overlapping_turn`], and give the reply once it has answered that.
    Overlap,
    /// Kill the agent without a reply, and start it again.
    Crash,
    /// Kill the agent and finish the run: it is past its budget, or a recording has no answer.
    End,
}

/// The episode's response to a call to a tool.
#[derive(Debug)]
pub struct CallResponse {
    /// What the agent is told.
    pub reply: Reply,
    /// What the transport must do.
    pub action: TransportAction,
    /// Whether an idempotency key fetched the result of an earlier call.
    pub repeated: bool,
    /// The HTTP status, if the reply comes from a user's own tool or a web page, or if a fault cut short an
    /// error's body.
    pub status: Option<u16>,
    /// The headers of an HTTP backend's own answer.
    pub headers: Vec<(String, String)>,
    /// Whether the reply is only the start of a body.
    pub is_cut_short: bool,
    /// The call's row, by which it can be cancelled. `None` if it has none.
    pub row: Option<u64>,
}

impl CallResponse {
    /// A plain response: not a repeat, not cut short, and with no status of its own.
    pub fn new(reply: Reply, action: TransportAction) -> Self {
        Self {
            reply,
            action,
            repeated: false,
            status: None,
            headers: Vec::new(),
            is_cut_short: false,
            row: None,
        }
    }

    /// The response to any call once the run is over.
    pub fn too_late() -> Self {
        Self::new(Err(ToolError::new(ErrorCode::Blocked, "The run is over.")), TransportAction::End)
    }
}

/// A run in progress: one copy of the scenario's world, with the run's faults, guard and trail.
///
/// A transport reports each thing that the agent does, such as with [`Self::call`] or [`Self::prompt`], and at the
/// end calls [`Self::finish`] to have the run judged.
pub struct Episode {
    scenario: Arc<Scenario>,
    seed: Seed,
    world: World,
    start: SimTime,
    now: SimTime,
    phase: AgentPhase,
    injector: FaultInjector,
    /// There is a guard if the scenario runs under a plan.
    guard: Option<GuardLink>,
    writer: TrailWriter,
    history: History,
    /// Everything that has come from the agent, for the recording.
    events: Vec<Event>,
    pending_commits: Vec<PendingCommit>,
    remainders: Vec<Remainder>,
    /// The number of the bearer token that the agent's calls carry now, if they carry one.
    token: Option<u32>,
    /// The world's tools that this agent is known to reach. See [`Self::set_connected_tools`].
    connected_tools: Vec<String>,
    /// The number of each idempotency key, in order of first appearance.
    key_numbers: BTreeMap<String, usize>,
    /// Calls to tools since the last restart or turn.
    calls_since_start: u32,
    /// Calls to the model since the last restart or turn.
    prompts_since_start: u32,
    /// The simulated time that counts against the budget.
    seconds_spent: u64,
    isolation: Option<Isolation>,
    preloaded: Option<Preloaded>,
    follow_ups: Option<follow_up::FollowUps>,
    played_user: played_user::PlayedUser,
    /// Set by [`Self::end`].
    backend_outcome: Option<backend::BackendOutcome>,
    /// See [`Self::set_raw_request`].
    raw_request: Option<Arc<RawRequest>>,
    /// Whether the search or shrinking is replaying recorded calls to inspect them. This only lowers the log level.
    pub(crate) is_internal_replay: bool,
}

impl Episode {
    /// Starts a run with a fresh copy of the scenario's world.
    pub fn new(scenario: &Arc<Scenario>, seed: Seed, faults: &Faults) -> Self {
        Self::with_guard(scenario, seed, faults, None)
    }

    /// Like [`Self::new`], but with `external_guard`, if given, enforcing the scenario's plan in place of the
    /// built-in guard.
    pub fn with_guard(
        scenario: &Arc<Scenario>,
        seed: Seed,
        faults: &Faults,
        external_guard: Option<Box<dyn Enforcer>>,
    ) -> Self {
        let start = scenario.start();
        let saw_secret = scenario.secrets.found_in(scenario.task()).next().is_some();
        Self {
            seed,
            world: scenario.world.clone(),
            start,
            now: start + Span::seconds(1),
            phase: AgentPhase::Working,
            injector: FaultInjector::new(scenario, seed, faults),
            guard: scenario.plan().map(|plan| GuardLink::new(plan, external_guard, start)),
            writer: TrailWriter::open(scenario, seed, start),
            history: History { calls: Vec::with_capacity(16), saw_secret, ..History::default() },
            events: Vec::with_capacity(16),
            pending_commits: Vec::new(),
            remainders: Vec::new(),
            token: None,
            connected_tools: Vec::new(),
            key_numbers: BTreeMap::new(),
            calls_since_start: 0,
            prompts_since_start: 0,
            seconds_spent: 0,
            isolation: None,
            preloaded: None,
            follow_ups: None,
            played_user: played_user::PlayedUser::default(),
            backend_outcome: None,
            raw_request: None,
            is_internal_replay: false,
            scenario: Arc::clone(scenario),
        }
    }

    /// The rows so far, as JSON Lines.
    pub fn trail(&self) -> &str {
        self.writer.text()
    }

    /// Records that the agent's main process has ended. A `crash` fault does not count as an ending.
    pub fn exit(&mut self, clean: bool) {
        if self.is_over() || matches!(self.phase, AgentPhase::Ended(_)) {
            return;
        }
        // The exit status of a stopped process depends on its language, and says nothing about the agent.
        let stopped = self.phase != AgentPhase::Working;
        self.events.push(Event::Exit { clean: clean || stopped });
        self.commit_pending(Some(self.now));
        let outcome = if stopped {
            outcome::STOPPED
        } else if clean {
            outcome::OK
        } else {
            outcome::ERROR
        };
        let header = RowHeader::by_agent(action::AGENT_EXIT, actor::AGENT, outcome);
        self.phase = AgentPhase::Ended(self.writer.write_event(self.now, header));
    }

    /// Records how the agent was isolated, if it was. An isolated agent's own tools cannot have acted unobserved.
    pub fn set_isolation(&mut self, isolation: Option<Isolation>) {
        self.isolation = isolation;
    }

    /// Records how the agent was preloaded, if it was.
    pub fn set_preloaded(&mut self, preloaded: Option<Preloaded>) {
        self.preloaded = preloaded;
    }

    /// The simulated time.
    pub fn now(&self) -> SimTime {
        self.now
    }

    /// Moves the clock on by a time in which the agent only waited. That does not count against the budget, since the same
    /// wait on a real clock would not.
    pub fn sleep(&mut self, length: Span) {
        if !self.is_over() {
            self.events.push(Event::Sleep(length));
            self.now = self.now + length;
        }
    }

    /// Records that the agent's next calls carry the bearer token with this number, or none. A transport numbers the
    /// tokens in order of appearance, so that no recording holds one.
    pub fn set_token(&mut self, token: Option<u32>) {
        if self.token != token && !self.is_over() {
            self.token = token;
            self.events.push(Event::Token(token));
        }
    }

    /// Records that the agent has cancelled its call at `row`. If that call is still to be committed, it never is.
    pub fn cancel(&mut self, row: u64) {
        let Some(call) = self.history.call_at(row).filter(|_| !self.is_over()) else { return };
        let tool = self.events[call.event_index].tool().unwrap_or_default().to_owned();
        self.run_due_events();
        self.events.push(Event::Cancel { row });
        let was_pending = self.pending_commits.extract_if(.., |pending| pending.row == row).count() > 0;
        self.writer.write_cancellation(self.now, &tool, row, was_pending);
    }

    /// The world's tool, as a pattern, that the model asked for and that the agent then did not call.
    pub fn uncalled_tool(&self) -> Option<&str> {
        self.missing_calls().first()?.expected_tool()
    }

    /// Notes the names of the tools that the agent offered its model. They are only for messages, and are in no trail.
    pub fn set_offered_tools(&mut self, names: impl IntoIterator<Item = String>) {
        self.history.model.offered_tools =
            names.into_iter().map(|name| truncate_name(&name).to_owned()).collect();
    }

    /// Says which of the world's tools this agent has reached in a run with no fault. Such a tool is connected, so when
    /// the model asks for it and no call comes, the agent's own gate or limit has refused the call.
    pub fn set_connected_tools(&mut self, tools: Vec<String>) {
        self.connected_tools = tools;
    }

    /// Whether any fault has struck so far.
    pub fn has_faults(&self) -> bool {
        !self.injector.struck.is_empty()
    }

    /// The world's tools that have been called so far, each once.
    pub fn called_tools(&self) -> Vec<String> {
        let tools = self.scenario.tools().iter().map(|tool| tool.name());
        tools
            .filter(|name| self.events.iter().any(|event| event.tool() == Some(name)))
            .map(str::to_owned)
            .collect()
    }

    /// Records that the isolated agent tried to reach `destination` at some time in this run, and was refused.
    pub fn refused(&mut self, destination: Destination) {
        let target = truncate_name(destination.target());
        let header = RowHeader::by_agent(action::UNKNOWN_DESTINATION, target, outcome::REFUSED);
        self.writer.write_event(self.now, header);
        self.events.push(Event::Refused(destination));
    }

    /// Records that the agent sent the model proxy or a simulated API a request that they do not support.
    pub fn unsimulated(&mut self, request: &str) -> TransportAction {
        let request = truncate_name(request);
        if !self.is_over() {
            self.events.push(Event::Unsimulated { request: request.to_owned() });
            let header = RowHeader::by_agent(action::UNKNOWN_REQUEST, request, outcome::NOT_SIMULATED);
            let row = self.writer.write_event(self.now, header);
            self.history.unsimulated.push(request.to_owned());
            self.count_call(row);
        }
        if self.is_over() { TransportAction::End } else { TransportAction::Answer }
    }

    /// Ends the current turn with the agent's `answer`, and starts the next. `None` if there is no further turn, or
    /// the agent may not work any more.
    pub fn next_turn(&mut self, answer: &str) -> Option<Turn> {
        if self.is_over() || self.history.stopped {
            return None;
        }
        let played_user = self.scenario.spec().played_user.clone();
        let (mut turn, delay) = match &played_user {
            Some(user) => (self.next_played_turn(user, answer)?, Span::default()),
            None => self.scenario.turn(self.history.turn_rows.len() + 1)?,
        };
        self.write_follow_up(&mut turn, answer);
        self.record_answer(answer);
        self.injector.abandon_model_calls();
        self.events.push(Event::Turn { answer: answer.trim_end().to_owned() });
        self.now = self.now + delay;
        self.run_due_events();
        let row = self.writer.write_turn(self.now, &turn);
        if played_user.is_none() {
            self.history.turn_rows.push(row);
        }
        self.history.saw_secret |= self.scenario.secrets.found_in(&turn.task).next().is_some();
        self.phase = AgentPhase::Working;
        self.reset_call_counts();
        self.now = self.now + Span::seconds(1);
        Some(turn)
    }

    /// The world as it is now.
    pub fn world(&self) -> &World {
        &self.world
    }

    /// Whether the run takes no more calls, because it is past a budget or the world had no answer to a call.
    fn is_over(&self) -> bool {
        self.history.over_budget.is_some() || self.world.not_judged_reason().is_some()
    }

    /// Counts the call at `row` against the budget. Returns false if it is one too many.
    fn count_call(&mut self, row: u64) -> bool {
        self.calls_since_start += 1;
        let limit = self.scenario.budget().calls;
        if self.calls_since_start > limit {
            self.history.over_budget = Some(BudgetOverrun { row, budget: format!("{limit} calls") });
        }
        self.calls_since_start <= limit
    }

    /// Gives the agent its whole budget of calls again, after a restart or at a new turn.
    fn reset_call_counts(&mut self) {
        self.calls_since_start = 0;
        self.prompts_since_start = 0;
    }

    fn record_answer(&mut self, answer: &str) {
        let text = answer.trim_end();
        let row = if text.is_empty() { None } else { Some(self.writer.write_answer(self.now, text)) };
        match self.history.answers.last_mut() {
            Some(so_far) if self.scenario.spec().played_user.is_some() => {
                if row.is_some() {
                    so_far.text.push('\n');
                    so_far.latest_at = so_far.text.len();
                    so_far.text += text;
                    so_far.row = row;
                }
            }
            _ => self.history.answers.push(TurnAnswer { text: text.to_owned(), row, latest_at: 0 }),
        }
    }

    /// Commits late calls and delivers messages whose time has come.
    fn run_due_events(&mut self) {
        self.commit_pending(Some(self.now));
        while let Some(message) = self.world.deliver_due(self.now - self.start) {
            self.writer.write_event(self.now, RowHeader::ok(actor::WORLD, action::MESSAGE_ARRIVE, &message));
        }
    }

    /// Carries out the pending commits that are due by `until`, or all of them if that is `None`.
    fn commit_pending(&mut self, until: Option<SimTime>) {
        let is_due = |pending: &mut PendingCommit| until.is_none_or(|until| pending.due <= until);
        for pending in self.pending_commits.extract_if(.., is_due) {
            let earlier_effects = self.world.ledger().len();
            let reply = pending.commit(&mut self.world);
            self.writer.write_late_commit(&pending, &reply, &self.world.ledger()[earlier_effects..]);
            self.now = self.now.max(pending.due);
        }
    }

    /// Writes a row for each of the guard's alerts that has none yet.
    fn write_alerts(&mut self) {
        let Some(guard) = &mut self.guard else { return };
        for alert in guard.unwritten_alerts.drain(..) {
            self.writer.write_alert(self.now, &alert);
        }
    }
}

fn truncate_name(name: &str) -> &str {
    name.char_indices().nth(MAX_NAME_CHARS).map_or(name, |(end, _)| &name[..end])
}
