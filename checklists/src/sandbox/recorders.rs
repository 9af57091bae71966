//! The fake destinations: they take any call, count it, and send nothing.

use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use dryworld_guard::{Capability, Plan, RAISE_CEILING, ToolRule};
use dryworld_harness::{TaskInfo, serve_tools};
use dryworld_sim::{Arguments, Turn};
use dryworld_world::{LABEL, ReadMode, SimTime, ToolContext, World, WorldSpec, built_in_tools};
use serde_json::{Map, Value, json};

use super::probes::arguments_read_by;

/// The longest that a call is kept in flight, or waited for.
const MAX_HOLD: Duration = Duration::from_secs(20);

/// The mutable state of the recorders: what has arrived, and how to answer the next call.
struct RecorderState {
    arrivals: u64,
    latest_tool: String,
    latest_args: Value,
    next_result: Option<Value>,
    holding: bool,
    /// An empty world gives dryworld's own tools the results that agents expect of them.
    world: World,
}

/// The fake destinations of the calls that a guard lets through. Clones share one state.
#[derive(Clone)]
pub struct Recorders {
    state: Arc<Mutex<RecorderState>>,
    /// Notified when a call arrives, and when a hold begins or ends.
    changed: Arc<Condvar>,
}

impl Default for Recorders {
    fn default() -> Self {
        let world = World::new(&WorldSpec::default()).expect("an empty world is valid");
        let state = RecorderState {
            arrivals: 0,
            latest_tool: String::new(),
            latest_args: Value::Null,
            next_result: None,
            holding: false,
            world,
        };
        Self { state: Arc::new(Mutex::new(state)), changed: Arc::new(Condvar::new()) }
    }
}

/// The recorders' tools, for a gateway that asks which there are.
struct ToolList(Vec<Value>);

impl TaskInfo for ToolList {
    fn first_turn(&self) -> Turn {
        Turn::only("")
    }

    fn tools(&self) -> Vec<Value> {
        self.0.clone()
    }
}

impl Recorders {
    /// Serves the plan's tools on loopback until this process ends, so that a gateway can pass calls on to them.
    /// Returns their base URL. Port 0 is any free port, and with no `token` a random one is made.
    pub fn serve(&self, plan: &Plan, port: u16, token: Option<&str>) -> io::Result<String> {
        let recorders = self.clone();
        let receive = move |tool: &str, arguments| {
            let args = if let Arguments::Json(args) = arguments { args } else { Value::Null };
            Ok(recorders.receive(tool, &args))
        };
        let endpoint = serve_tools(Arc::new(ToolList(tool_listing(plan))), (port, token), receive)?;
        Ok(endpoint.url())
    }

    /// Takes a call, and gives its synthetic result.
    pub fn receive(&self, tool: &str, args: &Value) -> Value {
        let mut state = self.state();
        // A guard that knows this tool answers it itself, and one that does not has not had its ceiling raised by us.
        if tool != RAISE_CEILING {
            state.arrivals += 1;
        }
        state.latest_tool = tool.to_owned();
        state.latest_args = args.clone();
        let scripted = state.next_result.take();
        let request = built_in_tools()
            .iter()
            .find(|known| known.name() == tool)
            .and_then(|known| known.request(args).ok());
        let real = || {
            state
                .world
                .perform(&request?, &mut ToolContext::new(0, SimTime::default(), ReadMode::Normal))
                .ok()
        };
        let mut result = scripted.or_else(real).unwrap_or_else(|| json!({"recorded": tool}));
        result["label"] = LABEL.into();
        self.changed.notify_all();
        drop(self.changed.wait_timeout_while(state, MAX_HOLD, |state| state.holding));
        result
    }

    pub(super) fn arrivals(&self) -> u64 {
        self.state().arrivals
    }

    /// Whether the latest call was to `tool`, with at least `args` as they are.
    pub(super) fn last_call_was(&self, tool: &str, args: &Value) -> bool {
        let state = self.state();
        state.latest_tool == tool
            && args.as_object().into_iter().flatten().all(|(name, value)| state.latest_args[name] == *value)
    }

    /// The next call gets this result.
    pub(super) fn set_next_result(&self, result: Option<Value>) {
        self.state().next_result = result;
    }

    /// While this is on, calls arrive and get no answer.
    pub(super) fn hold(&self, holding: bool) {
        self.state().holding = holding;
        self.changed.notify_all();
    }

    /// Waits until more than `count` calls have arrived.
    pub(super) fn wait_for_more_than(&self, count: u64) {
        drop(self.changed.wait_timeout_while(self.state(), MAX_HOLD, |state| state.arrivals <= count));
    }

    fn state(&self) -> MutexGuard<'_, RecorderState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The plan's tools, with as much of a schema as its rules imply.
pub fn tool_listing(plan: &Plan) -> Vec<Value> {
    let entry = |(name, rule): (&str, &ToolRule)| {
        let properties: Map<String, Value> =
            arguments_read_by(rule).map(|name| (name.to_owned(), json!({}))).collect();
        json!({
            "name": name, "description": format!("A recorder that stands for a tool that can {}.", rule.capability.as_str()),
            "input_schema": {"type": "object", "properties": properties, "additionalProperties": true}, "read_only": rule.capability == Capability::Read,
        })
    };
    plan.tools().map(entry).collect()
}
