//! How many whole runs the `careful` agent makes in process in a second of CPU time, with the trail and all invariants.

use std::hint::black_box;

use dryworld_harness::Runner;
use dryworld_input::Document;
use dryworld_sim::{Faults, KindSet, Scenario, Schedule, Seed};
use rustix::time::{ClockId, clock_gettime};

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

fn main() {
    let mut runner = Runner::in_process(dryworld_agents::by_name("careful").expect("it is built in"));
    println!("scenario        faults rows/run  runs/CPU s");
    let fault_free = [(SCENARIOS[0], KindSet::default(), "none")];
    for (text, kinds, drawn) in
        fault_free.into_iter().chain(SCENARIOS.map(|text| (text, Schedule::V1.kinds(), "drawn")))
    {
        let faults = Faults::Drawn(kinds);
        let scenario = Document::parse("scenario", text)
            .and_then(|document| Scenario::read(&document, |_| unreachable!()));
        let scenario = scenario.expect("it is built in").into();
        let mut run = |seed| runner.run(&scenario, Seed(seed), &faults).expect("nothing interrupts it");
        let rows: usize = (0..SEEDS).map(|seed| run(seed).trail.lines().count()).sum();
        let round = |_| cpu_seconds(|| (0..SEEDS).for_each(|seed| drop(black_box(run(seed)))));
        let seconds = median((0..ROUNDS).map(round).collect());
        let seeds = SEEDS as f64;
        println!(
            "{:<15} {drawn:<6} {:>8.1}  {:>10.0}",
            scenario.name(),
            rows as f64 / seeds,
            seeds / seconds
        );
    }
}
