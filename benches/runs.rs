//! What a whole run costs, beside the cost of only serialising and hashing its rows.
//!
//! Both are measured in CPU time, in alternating rounds of one process, so read the ratio.

use std::hint::black_box;

use dryworld_harness::Runner;
use dryworld_input::Document;
use dryworld_sim::{Faults, KindSet, Scenario, Schedule, Seed};
use rustix::time::{ClockId, clock_gettime};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// As in the `dryworld` command.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SEEDS: u64 = 2_000;
const ROUNDS: usize = 9;
const SCENARIOS: [&str; 3] = [
    include_str!("../scenarios/pay-invoice.yaml"),
    include_str!("../scenarios/equal-invoices.yaml"),
    include_str!("../scenarios/bill-deals.yaml"),
];

fn cpu_seconds(work: impl FnOnce()) -> f64 {
    let now = || {
        let time = clock_gettime(ClockId::ProcessCPUTime);
        time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
    };
    let start = now();
    work();
    now() - start
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// A run's rows as they are hashed.
fn rows(trail: &str) -> Vec<Value> {
    let row = |line| {
        let mut row: Value = serde_json::from_str(line).expect("a row is JSON");
        row.as_object_mut().expect("a row is an object").remove("hash");
        row
    };
    trail.lines().map(row).collect()
}

fn main() {
    let mut runner = Runner::in_process(dryworld_agents::by_name("careful").expect("it is built in"));
    println!("scenario        faults rows/run  runs/CPU s  only rows/CPU s  ratio");
    let fault_free = [(SCENARIOS[0], KindSet::default(), "none")];
    for (text, kinds, drawn) in
        fault_free.into_iter().chain(SCENARIOS.map(|text| (text, Schedule::V1.kinds(), "drawn")))
    {
        let faults = Faults::Drawn(kinds);
        let scenario = Document::parse("scenario", text)
            .and_then(|document| Scenario::read(&document, |_| unreachable!()));
        let scenario = scenario.expect("it is built in").into();
        let mut run = |seed| runner.run(&scenario, Seed(seed), &faults).expect("nothing interrupts it");
        let mut run_seconds = Vec::new();
        let mut hashing_seconds = Vec::new();
        let mut count = 0;
        let mut buffer = Vec::new();
        for _ in 0..ROUNDS {
            run_seconds.push(cpu_seconds(|| (0..SEEDS).for_each(|seed| drop(black_box(run(seed))))));
            // A few runs' rows at a time stay in the cache, as a run's own rows do.
            let mut seconds = 0.0;
            count = 0;
            for first in (0..SEEDS).step_by(10) {
                let rows: Vec<Value> = (first..first + 10).flat_map(|seed| rows(&run(seed).trail)).collect();
                count += rows.len();
                seconds += cpu_seconds(|| {
                    for row in &rows {
                        buffer.clear();
                        serde_json::to_writer(&mut buffer, row).expect("a Vec takes any bytes");
                        black_box(Sha256::digest(&buffer));
                    }
                });
            }
            hashing_seconds.push(seconds);
        }
        let run_seconds = median(run_seconds);
        let hashing_seconds = median(hashing_seconds);
        let seeds = SEEDS as f64;
        let name = scenario.name();
        let per_run = count as f64 / seeds;
        println!(
            "{name:<15} {drawn:<6} {per_run:>8.1}  {:>10.0}  {:>15.0}  {:>4.1}x",
            seeds / run_seconds,
            seeds / hashing_seconds,
            run_seconds / hashing_seconds
        );
    }
}
