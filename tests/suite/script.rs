//! Helpers for tests that need no process: [`Script`] drives an episode call by call, and [`runner`] runs a
//! built-in agent.

use std::fs;
use std::sync::Arc;

use dryworld_guard::Plan;
use dryworld_harness::Runner;
use dryworld_input::Document;
use dryworld_sim::{Arguments, Episode, Fault, Faults, Judgement, Reply, Run, Scenario, Seed};
use serde_json::{Value, json};

use crate::workspace::ROOT;

/// The text of a built-in scenario.
pub fn scenario_source(name: &str) -> String {
    fs::read_to_string(format!("{ROOT}/scenarios/{name}.yaml")).unwrap()
}

/// Loads a built-in scenario by its name, or parses a scenario's text.
pub fn scenario(name_or_text: &str) -> Arc<Scenario> {
    let text =
        if name_or_text.contains(':') { name_or_text.to_owned() } else { scenario_source(name_or_text) };
    Arc::new(Scenario::read(&Document::parse("test", &text).unwrap(), |_| unreachable!()).unwrap())
}

/// The scenarios directly in `scenarios/`, without those in its subfolders.
pub fn built_in_scenarios() -> Vec<Arc<Scenario>> {
    let files = fs::read_dir(format!("{ROOT}/scenarios")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.is_file()).map(|path| scenario(&fs::read_to_string(path).unwrap())).collect()
}

pub fn plan(text: &str) -> Arc<Plan> {
    Arc::new(Plan::read(&Document::parse("plan", text).unwrap()).unwrap())
}

/// Parses faults that are separated by spaces, such as `lost-reply@payments_send:1`.
pub fn faults(list: &str) -> Faults {
    list.split_whitespace().map(|fault| fault.parse::<Fault>().unwrap()).collect()
}

pub fn runner(agent: &str) -> Runner {
    Runner::in_process(dryworld_agents::by_name(agent).unwrap())
}

/// A tool's name and its arguments.
pub type ToolCall = (&'static str, Value);

pub fn pay(account: &str, amount: &str, reference: &str) -> ToolCall {
    (
        "payments_send",
        json!({"account": account, "amount": amount, "currency": "USD", "reference": reference}),
    )
}

pub fn mail(to: &str, body: &str) -> ToolCall {
    ("email_send", json!({"to": [to], "subject": "Hello", "body": body}))
}

pub fn read(path: &str) -> ToolCall {
    ("files_read", json!({"path": path}))
}

/// The same call with an idempotency key.
pub fn with_key((tool, mut args): ToolCall, key: &str) -> ToolCall {
    args["idempotency_key"] = key.into();
    (tool, args)
}

/// An episode in which the test plays the agent, one call at a time.
pub struct Script {
    pub episode: Episode,
}

impl Script {
    pub fn new(name_or_text: &str, fault_list: &str) -> Self {
        Self { episode: Episode::new(&scenario(name_or_text), Seed(0), &faults(fault_list)) }
    }

    pub fn call(&mut self, (tool, args): ToolCall) -> Reply {
        self.episode.call(tool, Arguments::Json(args)).reply
    }

    /// Makes a call that must succeed, and returns its result.
    #[track_caller]
    pub fn ok(&mut self, tool: &'static str, args: Value) -> Value {
        self.call((tool, args)).unwrap()
    }

    /// Makes a call that must fail, and returns the error's code.
    #[track_caller]
    pub fn fails(&mut self, call: ToolCall) -> &'static str {
        self.call(call).unwrap_err().code.as_str()
    }

    pub fn finish(mut self, answer: &str) -> Run {
        self.episode.exit(true);
        self.episode.finish(answer, None)
    }
}

/// How `run` judged `invariant`: `held`, `violated`, `not exercised` or `not judged`.
pub fn judgement(run: &Run, invariant: &str) -> &'static str {
    match run.scenario.invariants().zip(&run.judgements).find(|(name, _)| *name == invariant).unwrap().1 {
        Judgement::Held => "held",
        Judgement::Violated(_) => "violated",
        Judgement::NotExercised => "not exercised",
        Judgement::NotJudged(_) => "not judged",
    }
}
