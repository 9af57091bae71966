//! What isolation adds to a run, for a program that does nothing and for one that makes three calls.
//!
//! Isolated and open rounds alternate in this one process, and each figure is the median of its rounds.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dryworld_harness::{
    AgentHost, AgentUnderTest, Credentials, ExternalAgent, Interrupt, IsolationSettings, ModelSettings,
    Models, Pool, PoolConfig, Program, Runner,
};
use dryworld_input::Document;
use dryworld_sim::{Faults, Scenario, Seed};

const DRYWORLD: &str = env!("CARGO_BIN_EXE_dryworld");
const ROUNDS: usize = 7;

const THREE_CALLS: &str = "
import os, urllib.request
for tool in ['email_list', 'payments_payees', 'payments_balance']:
    urllib.request.urlopen(os.environ['DRYWORLD_URL'] + '/tools/' + tool, b'{}')";

/// Gives `body` a runner for the program in `command`.
fn with_runner(command: &[&str], is_isolated: bool, body: impl FnOnce(&mut Runner)) {
    let command = command.iter().map(Into::into).collect();
    let agent = ExternalAgent {
        host: AgentHost::Program(Program {
            supervisor_path: DRYWORLD.into(),
            command,
            warm: false,
            preload: Default::default(),
        }),
        timeout: Duration::from_secs(60),
        linger: Duration::from_secs(2),
        until_idle: None,
        listen: None,
        isolation: IsolationSettings { always: is_isolated, ..IsolationSettings::default() },
        models: Arc::new(Models::new(ModelSettings::default(), Credentials::default())),
    };
    let config = PoolConfig::new(&AgentUnderTest::External(agent), 1, &Interrupt::new());
    let ((), late_call) = Pool::scope(&config, |pool| body(pool.runner()));
    assert!(late_call.is_none());
}

fn milliseconds_per_run(runner: &mut Runner, scenario: &Arc<Scenario>, runs: u32) -> f64 {
    let began = Instant::now();
    for _ in 0..runs {
        let run = runner.run(scenario, Seed(0), &Faults::Optional(Vec::new())).expect("it starts");
        assert!(run.conclusive && !run.exited_with_error(), "{}", run.stderr);
    }
    began.elapsed().as_secs_f64() * 1e3 / f64::from(runs)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() {
    let document = Document::parse("pay-invoice", include_str!("../scenarios/pay-invoice.yaml"));
    let scenario = document.and_then(|document| Scenario::read(&document, |_| unreachable!()));
    let scenario = Arc::new(scenario.expect("it is sound"));
    for (name, command, runs) in [
        ("the program `true`", &["true"][..], 100),
        ("Python, three calls", &["python3", "-c", THREE_CALLS], 20),
    ] {
        let mut open_times = Vec::new();
        let mut isolated_times = Vec::new();
        with_runner(command, false, |open| {
            with_runner(command, true, |isolated| {
                for _ in 0..ROUNDS {
                    open_times.push(milliseconds_per_run(open, &scenario, runs));
                    isolated_times.push(milliseconds_per_run(isolated, &scenario, runs));
                }
            });
        });
        let open = median(open_times);
        let isolated = median(isolated_times);
        println!(
            "{name:<20} open {open:>6.1} ms, isolated {isolated:>6.1} ms: {:.2}x, adding {:.1} ms",
            isolated / open,
            isolated - open
        );
    }
}
