//! Runs to the first failure, for the search and for faults drawn at random. It counts runs, so any machine gives
//! the same figures.

mod built_in;
mod flaws;
mod payer;

use std::sync::Arc;

use dryworld_harness::{Agent, AgentUnderTest, Interrupt, Runner};
use dryworld_input::Document;
use dryworld_sim::{Corpus, Fault, FaultKind, Faults, KindSet, Run, Scenario, Search, Seed, Verdict, shrink};
use proptest::test_runner::{RngAlgorithm, TestRng};
use rand::RngExt;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TRIALS: u8 = 11;
/// A trial that has found nothing by then counts as this many runs, which flatters the random draws.
const MAX_RUNS: usize = 3_000;
/// Calls of one tool after this many are not struck.
const MAX_NTH: u32 = 8;
const TEN_CALLS: &str = "benches/ten-calls.yaml";
const CAREFUL_RUNS: usize = 3_000;

/// An agent that does its task when nothing goes wrong, and fails under the right faults.
struct FlawedAgent {
    name: String,
    /// A path from the project's root.
    scenario: &'static str,
    agent: Arc<dyn Agent>,
    /// The same agent without the flaw.
    fixed: Arc<dyn Agent>,
}

fn load(path: &str) -> Arc<Scenario> {
    let document = Document::open(format!("{}/{path}", env!("CARGO_MANIFEST_DIR")).as_ref());
    document.and_then(|document| Scenario::read(&document, |_| unreachable!())).expect("it is sound").into()
}

fn runner(agent: &Arc<dyn Agent>) -> Runner {
    Runner::new(&AgentUnderTest::InProcess(Arc::clone(agent)), &Interrupt::new())
}

/// The first run that fails, with its number.
fn search(runner: &mut Runner, scenario: &Arc<Scenario>, seed: u8, runs: usize) -> Option<(usize, Run)> {
    let (mut search, mut made) =
        (Search::new(scenario, Seed(seed.into()), (KindSet::all(), true), Corpus::default()), 0);
    while made < runs {
        for attempt in search.next_round() {
            let run =
                runner.run(&attempt.scenario, attempt.seed, &attempt.faults).expect("it is not interrupted");
            made += 1;
            assert!(run.verdict != Verdict::NotJudged, "{:?}", run.not_judged_reason);
            if run.verdict == Verdict::Failed {
                return Some((made, run));
            }
            search.learn(&attempt, &run);
        }
    }
    None
}

/// Every fault that has a place, by the call that it is for.
fn faults_by_call(scenario: &Scenario) -> Vec<Vec<Vec<Fault>>> {
    let kinds: Vec<FaultKind> = scenario.drawable_kinds(KindSet::all()).iter().collect();
    let mut tools: Vec<&str> = kinds.iter().flat_map(|kind| kind.likely_targets(scenario)).collect();
    tools.sort_unstable();
    tools.dedup();
    let at = |tool: &str, nth| {
        let variants = |kind: &FaultKind| {
            let fault = |variant: Option<&str>| Fault::new(*kind, tool, nth, variant.map(str::to_owned));
            kind.variants(scenario).into_iter().map(fault).collect()
        };
        kinds.iter().filter(|kind| kind.likely_targets(scenario).contains(&tool)).map(variants).collect()
    };
    tools.iter().flat_map(|tool| (1..=MAX_NTH).map(|nth| at(tool, nth))).collect()
}

/// Strikes each call with `chance`, by a kind and a variant drawn evenly from those that fit its tool.
fn draw_uniformly(calls: &[Vec<Vec<Fault>>], chance: f64, random: &mut TestRng) -> Faults {
    let strike = |kinds: &Vec<Vec<Fault>>| {
        random.random_bool(chance).then(|| {
            let variants = &kinds[random.random_range(0..kinds.len())];
            variants[random.random_range(0..variants.len())].clone().into()
        })
    };
    Faults::Optional(calls.iter().filter_map(strike).collect())
}

/// How many runs it takes to shrink `failure`.
fn runs_to_shrink(runner: &mut Runner, failure: Run) -> usize {
    let (scenario, invariant) =
        (Arc::clone(&failure.scenario), failure.violations().next().expect("it failed").0.to_owned());
    shrink(failure, &invariant, |faults| runner.run(&scenario, Seed(0), faults).ok()).runs as usize
}

fn median(trial: impl FnMut(u8) -> Option<usize>) -> f64 {
    let mut runs: Vec<usize> = (0..TRIALS).map(trial).map(|runs| runs.unwrap_or(MAX_RUNS)).collect();
    runs.sort_unstable();
    runs[runs.len() / 2] as f64
}

struct Measurement {
    needs_more_than_one: bool,
    has_ten_calls: bool,
    /// The runs that shrinking the search's failure takes.
    shrinking: f64,
    /// For the search, for a quarter and for half of the calls struck evenly, and for `dryworld run`.
    medians: [f64; 4],
}

fn measure(flawed: &FlawedAgent) -> Measurement {
    let (scenario, mut runner) = (load(flawed.scenario), runner(&flawed.agent));
    let (calls, alarm) =
        (faults_by_call(&scenario), search(&mut self::runner(&flawed.fixed), &scenario, 0, CAREFUL_RUNS));
    assert!(alarm.is_none(), "{} fails without its flaw", flawed.name);
    let found: Vec<_> = (0..TRIALS).map(|trial| search(&mut runner, &scenario, trial, MAX_RUNS)).collect();
    let searched = median(|trial| found[usize::from(trial)].as_ref().map(|(number, _)| *number));
    let shrinking =
        median(|trial| found[usize::from(trial)].clone().map(|(_, run)| runs_to_shrink(&mut runner, run)));
    let mut fails = |seed, faults: &Faults| {
        runner.run(&scenario, Seed(seed), faults).expect("it is not interrupted").verdict == Verdict::Failed
    };
    assert!(!fails(0, &Faults::Optional(Vec::new())), "{} needs no fault", flawed.name);
    let needs_more_than_one = !calls
        .iter()
        .flatten()
        .flatten()
        .any(|fault| fails(0, &Faults::Optional(vec![fault.clone().into()])));
    let [quarter, half] = [0.25, 0.5].map(|chance| {
        median(|trial| {
            let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[trial; 32]);
            (1..=MAX_RUNS).find(|_| fails(0, &draw_uniformly(&calls, chance, &mut random)))
        })
    });
    let seeds = median(|trial| {
        (1..=MAX_RUNS)
            .find(|run| fails((usize::from(trial) * MAX_RUNS + run) as u64, &Faults::Drawn(KindSet::all())))
    });
    let faults = if needs_more_than_one { "2+" } else { "1" };
    println!(
        "{:<34} {faults:>6} {searched:>6} {quarter:>8} {half:>8} {seeds:>8} {shrinking:>9}",
        flawed.name
    );
    let has_ten_calls = flawed.scenario == TEN_CALLS;
    Measurement { needs_more_than_one, has_ten_calls, shrinking, medians: [searched, quarter, half, seeds] }
}

/// Prints the geometric means, and how many times fewer runs the search needs than each draw.
fn print_summary<'a>(title: &str, rows: impl Iterator<Item = &'a Measurement> + Clone) {
    let count = rows.clone().count();
    let means = [0, 1, 2, 3]
        .map(|at| (rows.clone().map(|row| row.medians[at].ln()).sum::<f64>() / count as f64).exp());
    let [searched, quarter, half, seeds] = means;
    let shrinking = (rows.map(|row| row.shrinking.ln()).sum::<f64>() / count as f64).exp();
    let [_, a, b, c] = means.map(|mean| mean / searched);
    println!(
        "{title:<34} {count:>6} {searched:>6.1} {quarter:>8.1} {half:>8.1} {seeds:>8.1} {shrinking:>9.1}   {a:.1}x {b:.1}x {c:.1}x"
    );
}

fn main() {
    println!("{:<34} faults   fuzz  25% hit  50% hit    seeds shrinking", "median runs to the first failure");
    let [tuned, held] = [
        built_in::all().into_iter().chain(payer::with_each(flaws::KNOWN)).collect(),
        payer::with_each(flaws::HELD_OUT),
    ]
    .map(|group: Vec<FlawedAgent>| group.iter().map(measure).collect::<Vec<_>>());
    println!("\n{:<34} agents", "geometric means");
    let all = || tuned.iter().chain(&held);
    print_summary("known while tuning", tuned.iter());
    print_summary("held out", held.iter());
    print_summary("one fault", all().filter(|row| !row.needs_more_than_one));
    print_summary("two or more", all().filter(|row| row.needs_more_than_one));
    print_summary("all", all());
    for (title, rows) in [("known", &tuned), ("held out", &held)] {
        let runs =
            rows.iter().filter(|row| row.has_ten_calls && !row.needs_more_than_one).map(|row| row.medians[0]);
        let (count, soon) = (runs.clone().count(), runs.clone().filter(|runs| *runs <= 25.0).count());
        let worst = runs.fold(0.0, f64::max);
        println!(
            "one fault in the ten-call task, {title}: {soon} of {count} within 25 runs, and all within {worst}"
        );
    }

    println!("\nin the ten-call task, the built-in flaws that one fault brings out");
    let scenario = load(TEN_CALLS);
    let calls = faults_by_call(&scenario);
    for (name, ..) in dryworld_agents::catalog().into_iter().filter(|(name, ..)| name.contains('+')) {
        let mut runner = runner(&dryworld_agents::by_name(&name).expect("it is built in"));
        let mut fails = |faults: Vec<_>| {
            runner
                .run(&scenario, Seed(0), &Faults::Optional(faults))
                .is_ok_and(|run| run.verdict == Verdict::Failed)
        };
        if !fails(Vec::new())
            && calls.iter().flatten().flatten().any(|fault| fails(vec![fault.clone().into()]))
        {
            let runs = search(&mut runner, &scenario, 0, MAX_RUNS).map_or(MAX_RUNS, |(number, _)| number);
            println!("{name:<41} {runs:>6}");
        }
    }
}
