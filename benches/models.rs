//! How many model calls the cache of answers saves. It runs against the scripted model.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use dryworld_gateway::ModelServers;
use dryworld_harness::{
    AgentHost, AgentUnderTest, Credentials, ExternalAgent, Interrupt, ModelSettings, Models, Pool,
    PoolConfig, Program, Runner,
};
use dryworld_input::Document;
use dryworld_sim::{Fault, FaultKind, Run, Scenario, Seed};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const DRYWORLD: &str = env!("CARGO_BIN_EXE_dryworld");
const FAULTED_RUNS: usize = 100;

/// An agent's program, and how it is run.
#[derive(Clone, Copy)]
struct Setup<'a> {
    /// The URL of the model's server.
    upstream: &'a str,
    command: &'a [&'a str],
    /// Whether every request goes to the model, as with `--fresh`.
    fresh: bool,
}

/// Gives `body` a runner for that agent, and the models that count its calls.
fn with_runner<T>(setup: Setup<'_>, body: impl FnOnce(&mut Runner, &Models) -> T) -> T {
    let Setup { upstream, command, fresh } = setup;
    let servers = Some(ModelServers::resolve(Some(upstream), |_| None).expect("it is a URL"));
    let models = Arc::new(Models::new(
        ModelSettings { servers, fresh, ..ModelSettings::default() },
        Credentials::default(),
    ));
    let agent = ExternalAgent {
        host: AgentHost::Program(Program {
            supervisor_path: DRYWORLD.into(),
            command: command.iter().map(Into::into).collect(),
            warm: false,
            preload: Default::default(),
        }),
        timeout: Duration::from_secs(60),
        linger: Duration::from_secs(2),
        until_idle: None,
        listen: None,
        isolation: Default::default(),
        models: Arc::clone(&models),
    };
    let config = PoolConfig::new(&AgentUnderTest::External(agent), 1, &Interrupt::new());
    let (result, _) = Pool::scope(&config, |pool| {
        pool.skip_late_call_watch();
        body(pool.runner(), &models)
    });
    result
}

/// One run with just this fault, or with none.
fn run_with(runner: &mut Runner, scenario: &Arc<Scenario>, fault: Option<&Fault>) -> Run {
    runner.run(scenario, Seed(0), &fault.cloned().into_iter().collect()).expect("nothing interrupts it")
}

/// Every single fault that strikes one of the calls to `tools`, which are those of the fault-free run.
fn striking_faults(runner: &mut Runner, scenario: &Arc<Scenario>, tools: &[&str]) -> Vec<Fault> {
    let mut striking = Vec::new();
    for (index, tool) in tools.iter().enumerate() {
        let nth = tools[..=index].iter().filter(|other| *other == tool).count() as u32;
        for kind in FaultKind::all() {
            for variant in kind.variants(scenario) {
                let fault = Fault::new(kind, tool, nth, variant.map(str::to_owned));
                if run_with(runner, scenario, Some(&fault)).faults().len() == 1 {
                    striking.push(fault);
                }
            }
        }
    }
    striking
}

fn measure_shared_answers(upstream: &str, scenario: &Arc<Scenario>) {
    let setup = Setup { upstream, command: &[DRYWORLD, "llm", "serial"], fresh: false };
    let clean = with_runner(setup, |runner, _| run_with(runner, scenario, None));
    let tools: Vec<&str> = clean.recording.events.iter().filter_map(|event| event.tool()).collect();
    let striking = with_runner(setup, |runner, _| striking_faults(runner, scenario, &tools));
    let count = FAULTED_RUNS.min(striking.len());
    let model_calls = |fresh| {
        with_runner(Setup { fresh, ..setup }, |runner, models| {
            // The faults are spread evenly over the calls and the kinds, with none twice.
            for index in 0..count {
                run_with(runner, scenario, Some(&striking[index * striking.len() / count]));
            }
            models.take_meter().made
        })
    };
    let fresh = model_calls(true);
    let shared = model_calls(false);
    println!(
        "{count} single-fault runs of a {}-call task: {fresh} model calls fresh, {shared} shared, {:.0}% saved",
        tools.len(),
        100.0 - 100.0 * shared as f64 / fresh as f64
    );
}

fn main() {
    let mut command = Command::new("python3");
    command
        .arg(format!("{ROOT}/tests/clients/scripted_model.py"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut model = command.spawn().expect("Python is installed");
    let mut url = String::new();
    BufReader::new(model.stdout.as_mut().expect("it is piped"))
        .read_line(&mut url)
        .expect("it prints its URL");
    let document = Document::parse("ten-calls", include_str!("ten-calls.yaml"));
    let scenario = document
        .and_then(|document| Scenario::read(&document, |_| unreachable!()))
        .expect("it is sound")
        .into();
    measure_shared_answers(url.trim(), &scenario);
    model.wait().expect("it ends with its input");
}
