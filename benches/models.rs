//! How many model calls the cache of answers saves, and how much quicker a framework's agent is warm than
//! cold.
//!
//! It needs the clients that `tests/install-clients` installs, and runs against the scripted model.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dryworld_gateway::ModelServers;
use dryworld_harness::{
    AgentHost, AgentUnderTest, Credentials, ExternalAgent, Interrupt, ModelSettings, Models, Program, Runner,
};
use dryworld_input::Document;
use dryworld_sim::{Fault, FaultKind, Faults, KindSet, Scenario, Seed};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const DRYWORLD: &str = env!("CARGO_BIN_EXE_dryworld");
const FAULTED_RUNS: usize = 100;
/// As many as `dryworld run` makes by default. Cold runs share no start, so an even sample of them is timed.
const WARM_SEEDS: u64 = 50;
const COLD_SEEDS: u64 = 10;

fn runner(upstream: &str, command: &[&str], warm: bool, fresh: bool) -> (Runner, Arc<Models>) {
    let servers = Some(ModelServers::new(Some(upstream), |_| None).expect("it is a URL"));
    let models = Arc::new(Models::new(
        ModelSettings { servers, fresh, ..ModelSettings::default() },
        Credentials::default(),
    ));
    let outside = ExternalAgent {
        host: AgentHost::Program(Program {
            keeper: DRYWORLD.into(),
            command: command.iter().map(Into::into).collect(),
            warm,
        }),
        timeout: Duration::from_secs(60),
        linger: Duration::from_secs(2),
        until_idle: None,
        listen: None,
        isolation: Default::default(),
        models: Arc::clone(&models),
    };
    (Runner::new(&AgentUnderTest::External(outside), &Interrupt::new()), models)
}

fn measure_shared_answers(upstream: &str, scenario: &Arc<Scenario>) {
    let agent = [DRYWORLD, "llm", "serial"];
    let run = |runner: &mut Runner, faults: Option<&Fault>| {
        runner.run(scenario, Seed(0), &faults.cloned().into_iter().collect()).expect("nothing interrupts it")
    };
    let (mut probe_runner, _) = runner(upstream, &agent, false, false);
    let clean = run(&mut probe_runner, None);
    let tools: Vec<&str> = clean.recording.events.iter().filter_map(|event| event.tool()).collect();
    let at_call = |(index, tool): (usize, &&str)| {
        let nth = tools[..=index].iter().filter(|other| *other == tool).count() as u32;
        let variants = |kind: FaultKind| {
            let variants = kind.variants(scenario).into_iter();
            variants.map(move |variant| Fault::new(kind, tool, nth, variant.map(str::to_owned)))
        };
        FaultKind::all().flat_map(variants).collect::<Vec<_>>()
    };
    let every = tools.iter().enumerate().flat_map(at_call);
    let striking: Vec<Fault> =
        every.filter(|fault| run(&mut probe_runner, Some(fault)).faults().len() == 1).collect();
    // Spread evenly over the calls and the kinds, with none twice.
    let count = FAULTED_RUNS.min(striking.len());
    let [fresh, shared] = [true, false].map(|fresh| {
        let (mut runner, models) = runner(upstream, &agent, false, fresh);
        (0..count).for_each(|index| drop(run(&mut runner, Some(&striking[index * striking.len() / count]))));
        models.take_meter().made
    });
    println!(
        "{count} single-fault runs of a {}-call task: {fresh} model calls fresh, {shared} shared, {:.0}% saved",
        tools.len(),
        100.0 - 100.0 * shared as f64 / fresh as f64
    );
}

fn measure_warm_starts(upstream: &str, scenario: &Arc<Scenario>) {
    println!("runs a minute under all faults, with every start counted\nagent           cold  warm  ratio");
    for name in ["openai_agents", "pydantic_ai", "langgraph"] {
        let command = [
            format!("{ROOT}/target/clients/venv/bin/python"),
            format!("{ROOT}/agents/python/{name}_agent.py"),
        ];
        let [cold, warm] = [false, true].map(|warm| {
            let ((mut runner, _), began) =
                (runner(upstream, &[&command[0], &command[1]], warm, false), Instant::now());
            let seeds = if warm { WARM_SEEDS } else { COLD_SEEDS };
            for seed in (0..WARM_SEEDS).step_by((WARM_SEEDS / seeds) as usize) {
                let run = runner
                    .run(scenario, Seed(seed), &Faults::Drawn(KindSet::all()))
                    .expect("nothing interrupts it");
                assert!(seed > 0 || run.finished, "{name} did not do the task: {}", run.stderr);
            }
            60.0 * seeds as f64 / began.elapsed().as_secs_f64()
        });
        println!("{name:<14} {cold:>5.1} {warm:>5.1}  {:>4.1}x", warm / cold);
    }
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
    measure_warm_starts(url.trim(), &scenario);
    model.wait().expect("it ends with its input");
}
