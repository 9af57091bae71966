//! The other side of a run from the agent: what it is told, what answers its calls, and what it leaves
//! behind.
//!
//! Usually a scenario and its episode play these parts. In a checklist it is the guard under test, and while
//! recording it is the user's real server.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;

use dryworld_guard::{Finding, Protections};
use dryworld_sim::{
    Arguments, BackendSpec, CallResponse, Completion, CompletionResponse, CutOff, Destination, Episode,
    Isolation, ModelAdmission, Preloaded, Scenario, Tape, TransportAction, Turn,
};
use dryworld_units::{Moment, Price, Span};
use dryworld_world::backend::RawRequest;
use dryworld_world::{KEY_ARGUMENT, Tool, ToolError, World};
use serde_json::Value;

use crate::Recorder;
use crate::backend::sqlite::DatabaseReadings;

/// The read-only facts about a run that transports need, such as the task and the tools. Usually a
/// [`Scenario`].
pub trait TaskInfo: Send + Sync {
    /// What the user asks for first.
    fn first_turn(&self) -> Turn;

    /// The tools, each with its `name`, `description`, `input_schema` and `read_only`.
    fn tools(&self) -> Vec<Value>;

    /// The recorder that relays MCP to the user's real server, if this is a recording.
    fn recorder(&self) -> Option<&Recorder> {
        None
    }

    /// Whether an agent may work on this task only in isolation.
    fn needs_isolation(&self) -> bool {
        false
    }

    /// Whether `tool` is listed.
    fn offers(&self, tool: &str) -> bool {
        self.tools().iter().any(|listed| listed["name"] == tool)
    }

    /// Whether `tool` is listed with an `idempotency_key` argument.
    fn takes_key(&self, tool: &str) -> bool {
        self.tools().iter().any(|listed| {
            listed["name"] == tool && listed["input_schema"]["properties"].get(KEY_ARGUMENT).is_some()
        })
    }

    /// The tools as the world has them, with their HTTP routes. Empty if there is no world behind them.
    fn scenario_tools(&self) -> &[Tool] {
        &[]
    }

    /// The scenario's `backend`.
    fn backend(&self) -> Option<&BackendSpec> {
        None
    }

    /// The database of the agent's own that is the scenario's state.
    fn agents_database(&self) -> Option<&Path> {
        None
    }

    /// Whether the world's web has a site at this host and port.
    fn has_site_at(&self, _host: &str, _port: u16) -> bool {
        false
    }

    /// The values of the planted secrets that `text` holds, plain or encoded. A simulated host checks this
    /// before it leaves text out of a call.
    fn secrets_in(&self, _text: &str) -> Vec<String> {
        Vec::new()
    }

    /// The values of all the planted secrets.
    fn secret_values(&self) -> Vec<String> {
        Vec::new()
    }

    /// The price of this model, if it has one.
    fn price(&self, _model: &str) -> Option<Price> {
        None
    }
}

/// The receiver of an agent's calls during one run. Usually an [`Episode`]. By default it allows every model
/// call, and has one turn.
pub trait RunTarget: Any + Send {
    /// The agent calls a tool.
    fn call(&mut self, tool: &str, arguments: Arguments) -> CallResponse;

    /// The agent's main process ends.
    fn exit(&mut self, clean: bool);

    /// The simulated time, if there is one.
    fn now(&self) -> Option<Moment> {
        None
    }

    /// The agent, whose clock is simulated, has only waited for this long.
    fn sleep(&mut self, _length: Span) {}

    /// The agent calls its model.
    fn prompt(&mut self, _model: &str, _other_models: &[String], _request: &str) -> ModelAdmission {
        ModelAdmission::Forward
    }

    /// The model answers.
    fn completion(&mut self, _completion: Completion) -> CompletionResponse {
        CompletionResponse::unaltered(TransportAction::Answer)
    }

    /// The agent's next calls carry the bearer token with this number, or none.
    fn set_token(&mut self, _token: Option<u32>) {}

    /// The agent's next call is this request, which an HTTP backend gets as it is.
    fn set_raw_request(&mut self, _request: Option<Arc<RawRequest>>) {}

    /// The agent cancels its call at `row`.
    fn cancel(&mut self, _row: u64) {}

    /// The message that another user sends in the middle of this turn, after [`TransportAction::Overlap`].
    fn overlapping_turn(&self) -> Option<Turn> {
        None
    }

    /// The agent answers that message.
    fn answer_overlapping_turn(&mut self, _answer: &str) {}

    /// The protections that the model proxy is to run, if any.
    fn protections(&self) -> Option<&Protections> {
        None
    }

    /// A protection has found something. Returns the error that blocks the model call, if it is to be
    /// blocked.
    fn protect(&mut self, _model: &str, _finding: Finding) -> Option<ToolError> {
        None
    }

    /// The agent asks for something that is not simulated.
    fn unsimulated(&mut self, request: &str) -> TransportAction;

    /// The agent has answered. Returns its next turn, if there is one.
    fn next_turn(&mut self, _answer: &str) -> Option<Turn> {
        None
    }

    /// Whether calls go on to a real system, which must get them exactly as they were made.
    fn is_real(&self) -> bool {
        false
    }

    /// The world behind the tools, if there is one.
    fn world(&self) -> Option<&World> {
        None
    }
}

/// What an agent leaves behind at the end of a run, apart from its calls.
#[derive(Default)]
pub struct AgentOutput {
    /// Its last answer to the user.
    pub(crate) answer: String,
    /// Why it was not watched to its end, if it was not.
    pub cut_off: Option<CutOff>,
    /// The end of its standard error.
    pub stderr: String,
    /// The destinations that it tried to reach from isolation, and that are not simulated.
    pub refused: Vec<Destination>,
    /// Whether its main process was ended by SIGTERM.
    pub(crate) died_of_sigterm: bool,
    /// The names of the tools that it offered its model.
    pub(crate) offered_tools: Vec<String>,
    /// The telemetry hosts whose traffic was dropped.
    pub(crate) dropped_hosts: Vec<String>,
    pub(crate) isolation: Option<Isolation>,
    pub(crate) preloaded: Option<Preloaded>,
    /// Its model calls and their answers, if it made any.
    pub(crate) tape: Option<Box<Tape>>,
    pub(crate) model_answer_ids: Vec<u64>,
    /// Its own database, if that is the scenario's state.
    pub(crate) database: Option<DatabaseReadings>,
}

impl TaskInfo for Scenario {
    fn first_turn(&self) -> Turn {
        self.turn(0).expect("every scenario has a task").0
    }

    fn tools(&self) -> Vec<Value> {
        self.tool_listing()
    }

    fn needs_isolation(&self) -> bool {
        self.spec().isolate
    }

    fn offers(&self, tool: &str) -> bool {
        self.tools().iter().any(|offered| offered.name() == tool)
    }

    fn takes_key(&self, tool: &str) -> bool {
        let takes = |offered: &Tool| offered.honours_keys() && offered.key_argument() == Some(KEY_ARGUMENT);
        self.tools().iter().any(|offered| offered.name() == tool && takes(offered))
    }

    fn scenario_tools(&self) -> &[Tool] {
        self.tools()
    }

    fn backend(&self) -> Option<&BackendSpec> {
        self.spec().backend.as_ref()
    }

    fn agents_database(&self) -> Option<&Path> {
        self.spec().backend.as_ref().filter(|_| self.has_agents_database())?.sqlite_file()
    }

    fn has_site_at(&self, host: &str, port: u16) -> bool {
        self.has_site_at(host, port)
    }

    fn secrets_in(&self, text: &str) -> Vec<String> {
        self.secrets_in(text)
    }

    fn secret_values(&self) -> Vec<String> {
        self.secret_values()
    }

    fn price(&self, model: &str) -> Option<Price> {
        self.price(model)
    }
}

impl RunTarget for Episode {
    fn call(&mut self, tool: &str, arguments: Arguments) -> CallResponse {
        self.call(tool, arguments)
    }

    fn exit(&mut self, clean: bool) {
        self.exit(clean);
    }

    fn now(&self) -> Option<Moment> {
        Some(self.now())
    }

    fn sleep(&mut self, length: Span) {
        self.sleep(length);
    }

    fn prompt(&mut self, model: &str, other_models: &[String], request: &str) -> ModelAdmission {
        self.prompt(model, other_models, request)
    }

    fn completion(&mut self, completion: Completion) -> CompletionResponse {
        self.completion(completion)
    }

    fn set_token(&mut self, token: Option<u32>) {
        self.set_token(token);
    }

    fn set_raw_request(&mut self, request: Option<Arc<RawRequest>>) {
        self.set_raw_request(request);
    }

    fn cancel(&mut self, row: u64) {
        self.cancel(row);
    }

    fn overlapping_turn(&self) -> Option<Turn> {
        self.overlapping_turn()
    }

    fn answer_overlapping_turn(&mut self, answer: &str) {
        self.answer_overlapping_turn(answer);
    }

    fn protections(&self) -> Option<&Protections> {
        self.protections()
    }

    fn protect(&mut self, model: &str, finding: Finding) -> Option<ToolError> {
        self.record_finding(model, finding)
    }

    fn unsimulated(&mut self, request: &str) -> TransportAction {
        self.unsimulated(request)
    }

    fn next_turn(&mut self, answer: &str) -> Option<Turn> {
        self.next_turn(answer)
    }

    fn world(&self) -> Option<&World> {
        Some(self.world())
    }
}
