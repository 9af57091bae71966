//! How the cost of a run grows with idle time, records, calls and cores, and what an outside agent's run adds.
//!
//! Each line sets two measurements from this one process side by side, each the median of alternating rounds.

use std::hint::black_box;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use dryworld_harness::{
    AgentHost, AgentUnderTest, Credentials, ExternalAgent, Interrupt, ModelSettings, Models, Program, Runner,
    Session,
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
    let mut runner = Runner::new(&AgentUnderTest::InProcess(Arc::new(agent)), &Interrupt::new());
    for _ in 0..runs {
        let run =
            runner.run(scenario, Seed(0), &Faults::Optional(Vec::new())).expect("nothing interrupts it");
        assert!(black_box(&run).verdict == Verdict::Passed, "{:?}", run.violations().collect::<Vec<_>>());
    }
}

/// The median seconds of `work(false)` and of `work(true)`.
fn median_seconds(mut work: impl FnMut(bool)) -> [f64; 2] {
    let mut timed = |side| {
        let began = Instant::now();
        work(side);
        began.elapsed().as_secs_f64()
    };
    let rounds: Vec<[f64; 2]> = (0..ROUNDS).map(|_| [false, true].map(&mut timed)).collect();
    [0, 1].map(|side| {
        let mut samples: Vec<f64> = rounds.iter().map(|round| round[side]).collect();
        samples.sort_by(f64::total_cmp);
        samples[ROUNDS / 2]
    })
}

fn compare(what: &str, work: impl FnMut(bool)) {
    let [before, after] = median_seconds(work);
    println!("{what:<58} {:>5.2}x", after / before);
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

fn outside_overhead(scenario: &Arc<Scenario>) {
    const RUNS: usize = 100;
    let outside = ExternalAgent {
        host: AgentHost::Program(Program {
            keeper: DRYWORLD.into(),
            command: vec!["true".into()],
            warm: false,
        }),
        timeout: Duration::from_secs(60),
        linger: Duration::from_secs(2),
        until_idle: None,
        listen: None,
        isolation: Default::default(),
        models: Arc::new(Models::new(ModelSettings::default(), Credentials::default())),
    };
    let mut runner = Runner::new(&AgentUnderTest::External(outside), &Interrupt::new());
    let [alone, within] = median_seconds(|within| {
        for _ in 0..RUNS {
            match within {
                true => {
                    drop(runner.run(scenario, Seed(0), &Faults::Optional(Vec::new())).expect("it starts"))
                }
                false => drop(Command::new("true").status().expect("it starts")),
            }
        }
    })
    .map(|seconds| seconds * 1e3 / RUNS as f64);
    println!("the program `true` takes {alone:.2} ms alone, and a run of it adds {:.2} ms", within - alone);
}

fn sweep(cores: &str, jobs: &str) {
    let (out, mut sweep) = (tempfile::tempdir().expect("there is room"), Command::new("taskset"));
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
    compare("time, idle for a day against a second", |day| {
        make_runs(&small, 3_000, if day { 86_400 } else { 1 }, 6)
    });
    let large = scenario(100_000);
    compare("time, 100,000 records against 10", |many| {
        make_runs(if many { &large } else { &small }, 3_000, 1, 6)
    });
    compare("time, 20,000 calls in a run against 2,000", |many| {
        make_runs(&small, 3, 1, if many { 20_000 } else { 2_000 })
    });
    println!("{:<58} {:>5.2}x", "memory, likewise", added_kilobytes(20_000) / added_kilobytes(2_000));
    compare("time of the command for 40,000 runs, one core against two", |one| {
        if one { sweep("0", "1") } else { sweep("0,1", "2") }
    });
    // One job already stores its runs on the second core.
    compare("the same on two cores, one job against two", |one| sweep("0,1", if one { "1" } else { "2" }));
    outside_overhead(&small);
}
