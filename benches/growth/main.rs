//! What ten times the invoices, emails, intents or model steps cost in time and memory, and what shrinking takes.
//!
//! Each figure is of the real command under GNU time, from its start to its end, and is the median of alternating rounds.
//! `cargo bench --bench growth -- --small` uses a tenth of the sizes, for a build that is not optimised.

#[path = "../../tests/suite/loopback.rs"]
mod loopback;
mod scenarios;

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::Value;

const DRYWORLD: &str = env!("CARGO_BIN_EXE_dryworld");
const ROUNDS: usize = 5;
const FACTOR: usize = 10;
const MAX_RATIO: f64 = 15.0;
const MAX_SHRINKING_MEGABYTES: f64 = 200.0;
const PASSED: i32 = 0;
const FAILED: i32 = 1;

/// What one command took.
#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    /// The peak resident memory of its largest process.
    megabytes: f64,
    store_megabytes: f64,
}

/// Runs `dryworld SUBCOMMAND FILE FLAGS` on `scenario` in an empty folder. It must end with `exit_code`.
fn measure(subcommand: &str, scenario: &Value, flags: &str, exit_code: i32) -> Cost {
    let folder = tempfile::tempdir().expect("there is room");
    fs::write(folder.path().join("scenario.json"), scenario.to_string()).expect("there is room");
    let mut command = Command::new("/usr/bin/time");
    command.args(["--quiet", "--format=%M", "--output=peak", DRYWORLD, subcommand, "scenario.json"]);
    command.args(flags.split(' ')).current_dir(&folder).stdin(Stdio::null());
    let began = Instant::now();
    let output = command.output().expect("GNU time is installed");
    let seconds = began.elapsed().as_secs_f64();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(exit_code), "{printed}");

    let peak = fs::read_to_string(folder.path().join("peak")).expect("time has written it");
    let kibibytes: f64 = peak.trim().parse().expect("it is a number");
    let store = fs::metadata(folder.path().join(".dryworld/runs.sqlite")).expect("there is a store");
    Cost { seconds, megabytes: kibibytes * 1024.0 / 1e6, store_megabytes: store.len() as f64 / 1e6 }
}

fn median(costs: &[Cost], figure: fn(&Cost) -> f64) -> f64 {
    let mut samples: Vec<f64> = costs.iter().map(figure).collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn against_target(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}

/// Prints what `run` costs at `size` and at ten times that.
fn compare(what: &str, size: usize, run: impl Fn(usize) -> Cost) {
    let (small, large): (Vec<Cost>, Vec<Cost>) = (0..ROUNDS).map(|_| (run(size), run(size * FACTOR))).unzip();
    let [seconds, more_seconds] = [&small, &large].map(|costs| median(costs, |cost| cost.seconds));
    let [megabytes, more_megabytes] = [&small, &large].map(|costs| median(costs, |cost| cost.megabytes));
    let (time_ratio, memory_ratio) = (more_seconds / seconds, more_megabytes / megabytes);
    println!(
        "{what:<12} {size:>5} to {:>6}: {seconds:>6.3} to {more_seconds:>6.3} s, {time_ratio:>4.1}x {:<6}  {megabytes:>3.0} to {more_megabytes:>3.0} MB, {memory_ratio:>4.1}x {}",
        size * FACTOR,
        against_target(time_ratio <= MAX_RATIO),
        against_target(memory_ratio <= MAX_RATIO),
    );
}

fn careful_run(scenario: &Value) -> Cost {
    measure("run", scenario, "--agent careful --runs 1", PASSED)
}

fn model_run(steps: usize) -> Cost {
    let url = loopback::serve(move |request| (200, scenarios::model_answer(request, steps)));
    let flags = format!("--agent llm --model m --upstream {url} --runs 1");
    measure("run", &scenarios::conversation(), &flags, PASSED)
}

fn main() {
    let divisor = if std::env::args().any(|argument| argument == "--small") { FACTOR } else { 1 };
    compare("invoices", 300 / divisor, |count| careful_run(&scenarios::invoices(count)));
    compare("emails", 1_000 / divisor, |count| careful_run(&scenarios::emails(count)));
    compare("intents", 300 / divisor, |count| careful_run(&scenarios::replies(count)));
    compare("model steps", 40 / divisor, model_run);

    let invoices = 200 / divisor;
    let flags = "--agent careful+new-key-on-retry --runs 10";
    let Cost { seconds, megabytes, .. } = measure("run", &scenarios::invoices(invoices), flags, FAILED);
    let outcome = against_target(megabytes < MAX_SHRINKING_MEGABYTES);
    println!(
        "finding and shrinking a failure among {invoices} invoices: {seconds:.2} s, {megabytes:.0} MB {outcome}"
    );

    let runs = 100_000 / divisor;
    let search = measure("fuzz", &scenarios::invoices(1), &format!("--agent careful --runs {runs}"), PASSED);
    println!(
        "a search of {runs} runs: {:.1} s, and a store of {:.0} MB",
        search.seconds, search.store_megabytes
    );
}
