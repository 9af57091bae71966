//! How much quicker the framework examples are warm and preloaded than cold: runs a minute under all faults, and
//! seconds to the first failure.
//!
//! It times the real command with one job, every start included, against the scripted model. It needs the clients that
//! `tests/install-clients` installs. An argument sets the number of runs: `cargo bench --bench preload -- 10`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const DRYWORLD: &str = env!("CARGO_BIN_EXE_dryworld");
/// As many as `dryworld run` makes by default.
const DEFAULT_RUNS: usize = 50;
const AGENTS: [&str; 3] = ["openai_agents", "pydantic_ai", "langgraph"];

/// A way to start an agent.
#[derive(Clone, Copy)]
enum Start {
    Cold,
    Warm,
    Preloaded,
}

/// One agent, started in one way, behind the model at `upstream`.
struct Setup<'a> {
    agent: &'a str,
    start: Start,
    upstream: &'a str,
}

/// The end of one run, as the command's log shows it.
struct EndedRun {
    /// Since the command was started.
    elapsed: Duration,
    verdict: String,
}

impl Setup<'_> {
    /// Runs `dryworld` with `arguments` until `is_enough`, so that no time for shrinking is counted.
    fn runs_until(&self, arguments: &str, is_enough: impl Fn(&[EndedRun]) -> bool) -> Vec<EndedRun> {
        let folder = tempfile::tempdir().expect("there is a temporary folder");
        let flag = match self.start {
            Start::Cold => None,
            Start::Warm => Some("--warm"),
            Start::Preloaded => Some("--preload"),
        };
        let mut command = Command::new(DRYWORLD);
        command.args(arguments.split(' ')).args(["--jobs", "1", "--upstream", self.upstream]).args(flag);
        command.args(["--", &format!("{ROOT}/target/clients/venv/bin/python")]);
        command.arg(format!("{ROOT}/agents/python/{}_agent.py", self.agent));
        command.current_dir(folder.path()).env("RUST_LOG", "dryworld::run=info");
        let began = Instant::now();
        let mut process = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().expect("it is built");

        let mut runs = Vec::new();
        for line in BufReader::new(process.stderr.take().expect("it is piped")).lines().map_while(Result::ok)
        {
            if let Some((before, _)) = line.split_once(" (id ") {
                let verdict = before.rsplit(' ').next().unwrap_or_default().to_owned();
                runs.push(EndedRun { elapsed: began.elapsed(), verdict });
            }
            if is_enough(&runs) {
                break;
            }
        }
        process.kill().and_then(|()| process.wait()).expect("it is our child");
        assert!(is_enough(&runs), "{} ended after {} runs", self.agent, runs.len());
        runs
    }

    fn sweep(&self, count: usize) -> Vec<EndedRun> {
        self.runs_until(&format!("run pay-invoice --runs {count}"), |runs| runs.len() == count)
    }

    fn seconds_to_first_failure(&self) -> f64 {
        let has_failed = |runs: &[EndedRun]| runs.last().is_some_and(|run| run.verdict == "failed");
        seconds_of(&self.runs_until("fuzz pay-invoice --fail-fast --no-corpus", has_failed))
    }
}

fn seconds_of(runs: &[EndedRun]) -> f64 {
    runs.last().map_or(0.0, |last| last.elapsed.as_secs_f64())
}

fn geometric_mean(ratios: &[f64]) -> f64 {
    ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64)
}

fn main() {
    let count = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(DEFAULT_RUNS);
    let mut model = Command::new("python3");
    model.arg(format!("{ROOT}/tests/clients/scripted_model.py")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut model = model.spawn().expect("Python is installed");
    let mut url = String::new();
    BufReader::new(model.stdout.as_mut().expect("it is piped"))
        .read_line(&mut url)
        .expect("it prints its URL");

    println!(
        "{:<14} {:>26} {:>33}",
        "",
        format!("runs a minute, of {count}"),
        "seconds to the first failure"
    );
    println!("agent             cold    warm preloaded          cold    warm preloaded  verdicts as cold");
    let (mut over_cold, mut over_warm, mut sooner) = (Vec::new(), Vec::new(), Vec::new());
    for agent in AGENTS {
        let setups = [Start::Cold, Start::Warm, Start::Preloaded].map(|start| Setup {
            agent,
            start,
            upstream: url.trim(),
        });
        let sweeps = setups.each_ref().map(|setup| setup.sweep(count));
        let [cold, warm, preloaded] = sweeps.each_ref().map(|runs| 60.0 * count as f64 / seconds_of(runs));
        let [cold_seconds, warm_seconds, preloaded_seconds] =
            setups.each_ref().map(Setup::seconds_to_first_failure);
        let [cold_runs, _, preloaded_runs] = &sweeps;
        let same = cold_runs.iter().zip(preloaded_runs).filter(|(a, b)| a.verdict == b.verdict).count();
        println!(
            "{agent:<14} {cold:>7.1} {warm:>7.1} {preloaded:>9.1} {cold_seconds:>13.1} {warm_seconds:>7.1} {preloaded_seconds:>9.1}  {same} of {count}"
        );
        over_cold.push(preloaded / cold);
        over_warm.push(preloaded / warm);
        sooner.push(cold_seconds / preloaded_seconds);
    }
    println!(
        "preloaded, in the geometric mean: {:.1}x the runs of cold, {:.1}x those of warm, and the first failure {:.1}x sooner than cold",
        geometric_mean(&over_cold),
        geometric_mean(&over_warm),
        geometric_mean(&sooner)
    );
    model.wait().expect("it ends with its input");
}
