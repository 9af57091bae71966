//! The search on the flawed Python programs in `tests/reported`, each of which restates a public bug report.
//!
//! It counts model calls as well as runs, since those are what a search costs. The model is the tests' scripted one.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use dryworld_gateway::ModelServers;
use dryworld_harness::{
    AgentHost, AgentUnderTest, Credentials, ExternalAgent, Interrupt, IsolationSettings, ModelSettings,
    Models, Pool, PoolConfig, Program,
};

use super::{load, search};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Fewer than for the agents in this process, since each run starts Python.
const TRIALS: u8 = 3;
const MAX_RUNS: usize = 200;

/// The file, the agent's name in it, and its scenario. These are the programs that need a fault to fail, and no grader.
const AGENTS: [(&str, &str, &str); 7] = [
    ("model_agents.py", "cut-arguments", "notice.yaml"),
    ("model_agents.py", "compaction-forgets", "notice.yaml"),
    ("model_agents.py", "repeated-call", "notice.yaml"),
    ("model_agents.py", "words-before-call", "notice.yaml"),
    ("tool_agents.py", "expired-token", "notice.yaml"),
    ("tool_agents.py", "approver-edits", "payment.yaml"),
    ("tool_agents.py", "cut-reply", "notice.yaml"),
];

fn agent(file: &str, name: &str, upstream: &str) -> AgentUnderTest {
    let servers = Some(ModelServers::resolve(Some(upstream), |_| None).expect("it is a URL"));
    let command = ["python3", "-BS", &format!("{ROOT}/tests/reported/{file}"), name].map(Into::into).into();
    AgentUnderTest::External(ExternalAgent {
        host: AgentHost::Program(Program {
            supervisor_path: env!("CARGO_BIN_EXE_dryworld").into(),
            command,
            warm: false,
            preload: Default::default(),
        }),
        timeout: Duration::from_secs(5),
        linger: Duration::from_secs(2),
        until_idle: None,
        listen: None,
        isolation: IsolationSettings::default(),
        models: Arc::new(Models::new(
            ModelSettings { servers, ..ModelSettings::default() },
            Credentials::default(),
        )),
    })
}

/// Prints, for each agent, the runs and the model calls of its median trial.
pub(crate) fn measure() {
    let mut model = Command::new("python3")
        .args(["-B", &format!("{ROOT}/tests/clients/scripted_model.py")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("python3 is installed");
    let mut upstream = String::new();
    BufReader::new(model.stdout.take().expect("it is piped"))
        .read_line(&mut upstream)
        .expect("it prints its URL");

    println!("\n{:<34} {:>6} model calls", "reported bugs, to the first failure", "runs");
    for (file, name, scenario) in AGENTS {
        let scenario = load(&format!("tests/reported/{scenario}"));
        let config = PoolConfig::new(&agent(file, name, upstream.trim()), 1, &Interrupt::new());
        let (mut trials, _) = Pool::scope(&config, |pool| {
            let found = (0..TRIALS)
                .map(|trial| search(pool.runner(), &scenario, trial, MAX_RUNS).expect("it is found"));
            found.map(|found| (found.runs, found.model_calls)).collect::<Vec<_>>()
        });
        trials.sort_unstable();
        let (runs, model_calls) = trials[trials.len() / 2];
        println!("{name:<35} {runs:>6} {model_calls:>11}");
    }
    drop(model.stdin.take());
    model.wait().expect("it ends with its input");
}
