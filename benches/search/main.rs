//! How many runs it takes to reach the first failure, with the search and with faults drawn at random. It
//! counts runs and not time, so any machine gives the same figures.

mod built_in;
mod flaws;
mod payer;
mod reported;

use std::sync::Arc;

use dryworld_harness::{Agent, Runner};
use dryworld_input::Document;
use dryworld_sim::{
    Corpus, Event, Fault, FaultKind, Faults, KindSet, Run, Scenario, Search, SearchOptions, Seed, Verdict,
    shrink,
};
use dryworld_world::Access;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rand::RngExt;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const TRIALS: u8 = 11;
/// A trial that has found nothing by then counts as this many runs, which flatters the random draws.
const MAX_RUNS: usize = 3_000;
/// The random draws strike only this many calls of each tool.
const MAX_NTH: u32 = 8;
const TEN_CALLS: &str = "benches/ten-calls.yaml";
/// How many runs of the search an agent must survive once its flaw is removed.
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

/// Every kind that an agent in this process can meet.
fn kinds() -> KindSet {
    KindSet::all().filter(|kind| kind != FaultKind::OverlappingTurn)
}

fn runner(agent: &Arc<dyn Agent>) -> Runner {
    Runner::in_process(Arc::clone(agent))
}

/// The first run of a search that failed, and what it took to get there.
#[derive(Clone)]
struct FirstFailure {
    run: Run,
    runs: usize,
    /// Every request that the agent made of its model, whether the tape, a fault or the model answered it.
    model_calls: usize,
}

/// Searches for at most about `runs` runs.
fn search(runner: &mut Runner, scenario: &Arc<Scenario>, seed: u8, runs: usize) -> Option<FirstFailure> {
    let options = SearchOptions { kinds: kinds(), mutate_worlds: true };
    let mut search = Search::new(scenario, Seed(seed.into()), options, Corpus::default());
    let (mut made, mut model_calls) = (0, 0);
    while made < runs {
        for attempt in search.next_round() {
            let run =
                runner.run(&attempt.scenario, attempt.seed, &attempt.faults).expect("it is not interrupted");
            made += 1;
            model_calls +=
                run.recording.events.iter().filter(|event| matches!(event, Event::Prompt { .. })).count();
            assert!(run.verdict != Verdict::NotJudged, "{:?}", run.not_judged_reason);
            if run.verdict == Verdict::Failed {
                return Some(FirstFailure { run, runs: made, model_calls });
            }
            search.learn(&attempt, &run);
        }
    }
    None
}

/// Every fault that can strike in `scenario`, grouped by call, then by kind. Each innermost list holds one
/// kind's variants.
fn faults_by_call(scenario: &Scenario) -> Vec<Vec<Vec<Fault>>> {
    let kinds: Vec<FaultKind> = scenario.drawable_kinds(self::kinds()).iter().collect();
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
    let scenario = Arc::clone(&failure.scenario);
    let invariant = failure.violations().next().expect("it failed").0.to_owned();
    shrink(failure, &invariant, |faults| runner.run(&scenario, Seed(0), faults).ok()).runs as usize
}

fn median(trial: impl FnMut(u8) -> Option<usize>) -> f64 {
    let mut runs: Vec<usize> = (0..TRIALS).map(trial).map(|runs| runs.unwrap_or(MAX_RUNS)).collect();
    runs.sort_unstable();
    runs[runs.len() / 2] as f64
}

/// The results for one flawed agent. Each count of runs is the median of the trials.
struct Measurement {
    /// Whether no single fault makes it fail.
    needs_several_faults: bool,
    /// Whether some single fault at a write does.
    needs_one_fault_at_a_write: bool,
    is_ten_call_task: bool,
    /// Runs to the first failure with the search.
    search: f64,
    /// The same when a quarter, and when half, of the calls get a fault drawn uniformly.
    quarter_struck: f64,
    half_struck: f64,
    /// The same with the faults that `dryworld run` draws from its seeds.
    seeds: f64,
    /// Runs that it takes to shrink the search's failure.
    shrinking: f64,
}

fn measure(flawed: &FlawedAgent) -> Measurement {
    let scenario = load(flawed.scenario);
    let mut runner = runner(&flawed.agent);
    let calls = faults_by_call(&scenario);
    let false_alarm = search(&mut self::runner(&flawed.fixed), &scenario, 0, CAREFUL_RUNS);
    assert!(false_alarm.is_none(), "{} fails without its flaw", flawed.name);
    let found: Vec<_> = (0..TRIALS).map(|trial| search(&mut runner, &scenario, trial, MAX_RUNS)).collect();
    let searched = median(|trial| found[usize::from(trial)].as_ref().map(|found| found.runs));
    let shrinking =
        median(|trial| found[usize::from(trial)].clone().map(|found| runs_to_shrink(&mut runner, found.run)));
    let mut fails = |seed, faults: &Faults| {
        runner.run(&scenario, Seed(seed), faults).expect("it is not interrupted").verdict == Verdict::Failed
    };
    assert!(!fails(0, &Faults::Optional(Vec::new())), "{} needs no fault", flawed.name);
    let mut fails_alone = |fault: &&Fault| fails(0, &Faults::Optional(vec![(*fault).clone().into()]));
    let single_faults: Vec<&Fault> = calls.iter().flatten().flatten().filter(&mut fails_alone).collect();
    let needs_several_faults = single_faults.is_empty();
    let is_at_write = |fault: &&Fault| {
        scenario.find_tool(fault.tool()).is_ok_and(|index| scenario.tools()[index].access() == Access::Write)
    };
    let needs_one_fault_at_a_write = single_faults.iter().any(is_at_write);
    let [quarter, half] = [0.25, 0.5].map(|chance| {
        median(|trial| {
            let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[trial; 32]);
            (1..=MAX_RUNS).find(|_| fails(0, &draw_uniformly(&calls, chance, &mut random)))
        })
    });
    let seeds = median(|trial| {
        (1..=MAX_RUNS)
            .find(|run| fails((usize::from(trial) * MAX_RUNS + run) as u64, &Faults::Drawn(kinds())))
    });
    let faults = if needs_several_faults { "2+" } else { "1" };
    println!(
        "{:<34} {faults:>6} {searched:>6} {quarter:>8} {half:>8} {seeds:>8} {shrinking:>9}",
        flawed.name
    );
    let is_ten_call_task = flawed.scenario == TEN_CALLS;
    Measurement {
        needs_several_faults,
        needs_one_fault_at_a_write,
        is_ten_call_task,
        shrinking,
        search: searched,
        quarter_struck: quarter,
        half_struck: half,
        seeds,
    }
}

/// Prints the geometric means, and how many times fewer runs the search needs than each draw.
fn print_summary<'a>(title: &str, rows: impl Iterator<Item = &'a Measurement> + Clone) {
    let count = rows.clone().count();
    let mean = |field: fn(&Measurement) -> f64| {
        (rows.clone().map(|row| field(row).ln()).sum::<f64>() / count as f64).exp()
    };
    let searched = mean(|row| row.search);
    let quarter = mean(|row| row.quarter_struck);
    let half = mean(|row| row.half_struck);
    let seeds = mean(|row| row.seeds);
    let shrinking = mean(|row| row.shrinking);
    println!(
        "{title:<34} {count:>6} {searched:>6.1} {quarter:>8.1} {half:>8.1} {seeds:>8.1} {shrinking:>9.1}   {:.1}x {:.1}x {:.1}x",
        quarter / searched,
        half / searched,
        seeds / searched
    );
}

fn main() {
    println!("{:<34} faults   fuzz  25% hit  50% hit    seeds shrinking", "median runs to the first failure");
    let known_agents = built_in::all().into_iter().chain(payer::with_each(flaws::KNOWN));
    let known: Vec<Measurement> = known_agents.map(|agent| measure(&agent)).collect();
    let held_out: Vec<Measurement> = payer::with_each(flaws::HELD_OUT).iter().map(measure).collect();
    println!("\n{:<34} agents", "geometric means");
    let all = || known.iter().chain(&held_out);
    print_summary("known while tuning", known.iter());
    print_summary("held out", held_out.iter());
    print_summary("one fault", all().filter(|row| !row.needs_several_faults));
    print_summary("two or more", all().filter(|row| row.needs_several_faults));
    print_summary("all", all());
    for (title, rows) in [("known", &known), ("held out", &held_out)] {
        let runs =
            rows.iter().filter(|row| row.is_ten_call_task && !row.needs_several_faults).map(|row| row.search);
        let count = runs.clone().count();
        let soon = runs.clone().filter(|runs| *runs <= 25.0).count();
        let worst = runs.fold(0.0, f64::max);
        println!(
            "one fault in the ten-call task, {title}: {soon} of {count} within 25 runs, and all within {worst}"
        );
    }

    let at_write: Vec<f64> =
        all().filter(|row| row.needs_one_fault_at_a_write).map(|row| row.search).collect();
    let soon = at_write.iter().filter(|runs| **runs <= 15.0).count();
    let worst = at_write.iter().copied().fold(0.0, f64::max);
    println!("one fault at a write: {soon} of {} within 15 runs, and all within {worst}", at_write.len());

    println!("\nin the ten-call task, the built-in flaws that one fault brings out");
    let scenario = load(TEN_CALLS);
    let calls = faults_by_call(&scenario);
    let names = dryworld_agents::built_in_agents().into_iter().map(|agent| agent.name);
    for name in names.filter(|name| name.contains('+')) {
        let mut runner = runner(&dryworld_agents::by_name(&name).expect("it is built in"));
        let mut fails = |faults: Vec<_>| {
            runner
                .run(&scenario, Seed(0), &Faults::Optional(faults))
                .is_ok_and(|run| run.verdict == Verdict::Failed)
        };
        if !fails(Vec::new())
            && calls.iter().flatten().flatten().any(|fault| fails(vec![fault.clone().into()]))
        {
            let runs = search(&mut runner, &scenario, 0, MAX_RUNS).map_or(MAX_RUNS, |found| found.runs);
            println!("{name:<41} {runs:>6}");
        }
    }
    reported::measure();
}
