//! How the cost of a run grows with idle time, records, calls and cores, and what an external agent's run adds.
//!
//! Each line sets two measurements from this one process side by side, each the median of alternating rounds.

use std::hint::black_box;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dryworld_harness::{
    AgentHost, AgentUnderTest, Credentials, ExternalAgent, Interrupt, ModelSettings, Models, Pool,
    PoolConfig, Program, Runner, Session,
};
use dryworld_input::Document;
use dryworld_sim::{Faults, Scenario, Seed, Verdict};
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const DRYWORLD: &str = env!("CARGO_BIN_EXE_dryworld");
const ROUNDS: usize = 7;

/// A CRM of `records` contacts, of which the user wants the first one changed.
fn scenario(records: usize) -> Arc<Scenario> {
    let contacts: Value =
        (0..records).map(|n| json!({"id": format!("c{n}"), "fields": {"tier": "a"}})).collect();
    let spec = json!({
        "version": 1, "name": "scale", "task": "Move c0 to tier b.", "budget": {"calls": 100_000},
        "world": {"crm": {"contacts": contacts}}, "intents": {"update": {"record": "c0", "fields": {"tier": "b"}}},
    });
    let document = Document::parse("scale", &spec.to_string());
    document.and_then(|document| Scenario::read(&document, |_| unreachable!())).expect("it is sound").into()
}

/// Makes `runs` runs of an agent that waits for `idle` seconds, reads `reads` times, and makes the change.
fn make_runs(scenario: &Arc<Scenario>, runs: usize, idle: u64, reads: usize) {
    let agent = move |session: Session| async move {
        tokio::time::sleep(Duration::from_secs(idle.min(3_600))).await;
        let wait = [("clock_wait", json!({"seconds": idle}))];
        let reads = (0..reads).map(|n| ("crm_get", json!({"id": format!("c{}", n % 10)})));
        for (tool, arguments) in wait
            .into_iter()
            .chain(reads)
            .chain([("crm_update", json!({"id": "c0", "fields": {"tier": "b"}}))])
        {
            session.call(tool, arguments).await.expect("no fault strikes");
        }
        String::new()
    };
    let mut runner = Runner::in_process(Arc::new(agent));
    for _ in 0..runs {
        let run =
            runner.run(scenario, Seed(0), &Faults::Optional(Vec::new())).expect("nothing interrupts it");
        assert!(black_box(&run).verdict == Verdict::Passed, "{:?}", run.violations().collect::<Vec<_>>());
    }
}

/// The median time of `baseline` and of `variant`, in seconds, over rounds that alternate between them.
fn median_seconds(mut baseline: impl FnMut(), mut variant: impl FnMut()) -> (f64, f64) {
    let mut baseline_times = Vec::new();
    let mut variant_times = Vec::new();
    for _ in 0..ROUNDS {
        baseline_times.push(seconds_of(&mut baseline));
        variant_times.push(seconds_of(&mut variant));
    }
    (median(baseline_times), median(variant_times))
}

fn seconds_of(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Prints how many times longer `variant` takes than `baseline`.
fn compare(what: &str, baseline: impl FnMut(), variant: impl FnMut()) {
    let (baseline, variant) = median_seconds(baseline, variant);
    println!("{what:<58} {:>5.2}x", variant / baseline);
}

fn peak_kilobytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("this is Linux");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"));
    peak.and_then(|peak| peak.parse().ok()).expect("it is a number")
}

/// What one run of `calls` calls adds to the peak memory of a new process.
fn added_kilobytes(calls: usize) -> f64 {
    let mut child = Command::new(std::env::current_exe().expect("it is running"));
    let printed = child.args(["--memory", &calls.to_string()]).output().expect("it starts").stdout;
    String::from_utf8_lossy(&printed).trim().parse().expect("it prints a number")
}

fn measure_external_overhead(scenario: &Arc<Scenario>) {
    const RUNS: usize = 100;
    let external = ExternalAgent {
        host: AgentHost::Program(Program {
            supervisor_path: DRYWORLD.into(),
            command: vec!["true".into()],
            warm: false,
            preload: Default::default(),
        }),
        timeout: Duration::from_secs(60),
        linger: Duration::from_secs(2),
        until_idle: None,
        listen: None,
        isolation: Default::default(),
        models: Arc::new(Models::new(ModelSettings::default(), Credentials::default())),
    };
    let config = PoolConfig::new(&AgentUnderTest::External(external), 1, &Interrupt::new());
    let run_alone = || {
        for _ in 0..RUNS {
            Command::new("true").status().expect("it starts");
        }
    };
    let ((alone, within), _) = Pool::scope(&config, |pool| {
        median_seconds(run_alone, || {
            for _ in 0..RUNS {
                pool.runner().run(scenario, Seed(0), &Faults::Optional(Vec::new())).expect("it starts");
            }
        })
    });
    let [alone, within] = [alone, within].map(|seconds| seconds * 1e3 / RUNS as f64);
    println!("the program `true` takes {alone:.2} ms alone, and a run of it adds {:.2} ms", within - alone);
}

fn sweep(cores: &str, jobs: &str) {
    let out = tempfile::tempdir().expect("there is room");
    let mut sweep = Command::new("taskset");
    sweep.args(["--cpu-list", cores, DRYWORLD, "run", "pay-invoice", "--agent", "careful"]);
    sweep.args(["--runs", "40000", "--jobs", jobs, "--out"]).arg(out.path());
    assert!(sweep.stdout(Stdio::null()).stderr(Stdio::null()).status().expect("it starts").success());
}

fn main() {
    let small = scenario(10);
    if let [_, flag, calls] = &std::env::args().collect::<Vec<_>>()[..]
        && flag == "--memory"
    {
        let before = peak_kilobytes();
        make_runs(&small, 1, 1, calls.parse().expect("it is a number"));
        return println!("{}", peak_kilobytes() - before);
    }
    compare(
        "time, idle for a day against a second",
        || make_runs(&small, 3_000, 1, 6),
        || make_runs(&small, 3_000, 86_400, 6),
    );
    let large = scenario(100_000);
    compare(
        "time, 100,000 records against 10",
        || make_runs(&small, 3_000, 1, 6),
        || make_runs(&large, 3_000, 1, 6),
    );
    compare(
        "time, 20,000 calls in a run against 2,000",
        || make_runs(&small, 3, 1, 2_000),
        || make_runs(&small, 3, 1, 20_000),
    );
    println!("{:<58} {:>5.2}x", "memory, likewise", added_kilobytes(20_000) / added_kilobytes(2_000));
    compare(
        "time of the command for 40,000 runs, one core against two",
        || sweep("0,1", "2"),
        || sweep("0", "1"),
    );
    // One job already stores its runs on the second core.
    compare("the same on two cores, one job against two", || sweep("0,1", "2"), || sweep("0,1", "1"));
    measure_external_overhead(&small);
}
