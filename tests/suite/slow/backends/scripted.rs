//! Runs an agent that makes a fixed list of calls on a real backend, without starting a process for each run.

use std::sync::Arc;
use std::time::Duration;

use dryworld_harness::{
    AgentUnderTest, BackendServer, BindError, Interrupt, Pool, PoolConfig, Session, Surroundings,
};
use dryworld_input::Document;
use dryworld_sim::{Fault, Faults, Repro, Run, Scenario, Seed};
use serde_json::{Value, json};

use crate::clients::python;
use crate::workspace::ROOT;

/// The command of `tests/backends/shop.py` with these `habits`.
pub fn shop_command(habits: &str) -> String {
    format!("{} '{ROOT}/tests/backends/shop.py' {habits}", python())
}

/// A scenario that has met its backend.
pub struct Bound {
    server: Arc<BackendServer>,
    scenario: Arc<Scenario>,
}

pub fn start_backend(command: &str) -> Arc<BackendServer> {
    BackendServer::new(command.parse().unwrap(), Duration::from_secs(120), &Interrupt::new())
}

impl Bound {
    pub fn new(server: &Arc<BackendServer>, text: &str) -> Result<Self, BindError> {
        let scenario =
            Scenario::read(&Document::parse("scenario", text).unwrap(), |_| unreachable!()).unwrap();
        Ok(Self { server: Arc::clone(server), scenario: Arc::new(server.bind(&scenario)?) })
    }

    /// Makes `calls`, each a `tool` and its `arguments`, whatever comes back, and then says `answer`. It also checks that the
    /// run's repro file reaches the same head with no backend.
    pub fn run(&self, faults: &str, calls: &[Value], answer: &str) -> Run {
        let script = Arc::new((calls.to_vec(), answer.to_owned()));
        let agent = move |session: Session| {
            let script = Arc::clone(&script);
            async move {
                for call in &script.0 {
                    drop(session.call(call["tool"].as_str().unwrap(), call["arguments"].clone()).await);
                }
                script.1.clone()
            }
        };
        let faults: Faults = faults.split_whitespace().map(|fault| fault.parse::<Fault>().unwrap()).collect();
        let surroundings = Surroundings { backend: Some(Arc::clone(&self.server)), user: None };
        let config = PoolConfig::new(&AgentUnderTest::InProcess(Arc::new(agent)), 1, &Interrupt::new());
        let (run, _) = Pool::scope(&config.with_surroundings(&surroundings), |pool| {
            pool.runner().run(&self.scenario, Seed(0), &faults)
        });
        let run = run.unwrap();
        let repro = Repro::parse("repro", &Repro::of(&run, "any").to_text()).unwrap();
        assert_eq!(repro.recording.replay(&repro.scenario("repro").unwrap()).trail, run.trail);
        run
    }
}

/// The invariants that `run` violates, or else its verdict, which is `unfinished` for a pass that stopped short.
pub fn outcome(run: &Run) -> String {
    let violated: Vec<&str> = run.violations().map(|(name, _)| name).collect();
    match run.verdict.as_str() {
        "failed" => violated.join(" "),
        "passed" if !run.finished => "unfinished".to_owned(),
        other => other.to_owned(),
    }
}

pub fn call(tool: &str, arguments: Value) -> Value {
    json!({"tool": tool, "arguments": arguments})
}

/// Makes `calls` under `faults`, and asserts the run's [`outcome`].
#[track_caller]
pub fn check(bound: &Bound, faults: &str, calls: &[Value], expected: &str) -> Run {
    let run = bound.run(faults, calls, "Done.");
    assert_eq!(outcome(&run), expected, "{:?}\n{}", run.not_judged_reason, run.trail);
    run
}
