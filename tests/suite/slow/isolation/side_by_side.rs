//! An isolated agent's runs go side by side by default, and give what they give one at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::DOES_THE_TASK;
use super::models::ASKS_ONCE;
use crate::loopback;
use crate::workspace::{CommandOutput, DRYWORLD, Workspace};

/// A model that counts the requests which it has at once.
#[derive(Default)]
struct CountingModel {
    in_flight: AtomicUsize,
    most_in_flight: AtomicUsize,
    answered: AtomicUsize,
    refused: AtomicUsize,
}

/// Starts a model that takes `latency` to answer 100 tokens, and limits the rate above `capacity` requests at once.
fn start_model(latency: Duration, capacity: usize) -> (String, Arc<CountingModel>) {
    let counts = Arc::new(CountingModel::default());
    let model = Arc::clone(&counts);
    let url = loopback::serve(move |_| {
        let in_flight = model.in_flight.fetch_add(1, SeqCst) + 1;
        model.most_in_flight.fetch_max(in_flight, SeqCst);
        let reply = if in_flight > capacity {
            model.refused.fetch_add(1, SeqCst);
            (429, json!({"error": {"message": "Slow down."}}))
        } else {
            thread::sleep(latency);
            model.answered.fetch_add(1, SeqCst);
            let usage = json!({"input_tokens": 90, "output_tokens": 10});
            (
                200,
                json!({"id": "resp_1", "object": "response", "status": "completed", "output": [], "usage": usage}),
            )
        };
        model.in_flight.fetch_sub(1, SeqCst);
        reply
    });
    (url, counts)
}

/// Runs dryworld on one core, so that any machine has fewer cores than runs.
fn on_one_core(here: &Workspace, line: &str) -> CommandOutput {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let core = allowed.trim().split([',', '-']).next().unwrap();
    CommandOutput::of(here.program(&format!("taskset -c {core} {DRYWORLD} {line}")).output().unwrap())
}

/// A sweep with fresh samples, by an agent that asks its model once and then does the task.
fn sweep(upstream: &str, flags: &str) -> CommandOutput {
    let here = Workspace::new();
    here.write_agent(&format!("{ASKS_ONCE}\n{DOES_THE_TASK}"));
    here.run(&format!("run pay-invoice --fresh --json --upstream {upstream} {flags} -- python3 agent.py"))
}

#[test]
fn runs_overlap_by_default_and_a_rate_limit_changes_no_result() {
    let flags = "--isolate --runs 6 --faults lost-reply";
    let results = |output: CommandOutput| -> Value { output.exits(0).sweep()["results"].take() };
    let (url, limited) = start_model(Duration::from_millis(400), 1);
    let side_by_side = results(sweep(&url, flags));
    assert!(limited.refused.load(SeqCst) > 0);
    let (url, _) = start_model(Duration::ZERO, 1);
    assert_eq!(side_by_side, results(sweep(&url, &format!("{flags} --jobs 1"))));
}

#[test]
fn runs_that_could_collide_go_one_at_a_time() {
    for flags in ["", "--isolate --allow db.test:5432"] {
        let (url, model) = start_model(Duration::from_millis(150), usize::MAX);
        sweep(&url, &format!("--runs 3 --faults none {flags}")).exits(0);
        assert_eq!(model.most_in_flight.load(SeqCst), 1, "{flags}");
    }
}

#[test]
fn the_cost_is_forecast_and_a_cap_is_passed_by_no_more_than_with_one_job() {
    let (url, model) = start_model(Duration::from_millis(100), usize::MAX);
    let output =
        sweep(&url, "--isolate --runs 50 --faults none --price 'm=100,100 USD' --max-tokens 250").exits(3);
    assert_eq!(model.answered.load(SeqCst), 3);
    let forecast = "used 100 tokens. 50 runs like it would use about 5,000, and cost about 0.50 USD.";
    assert!(output.stderr.contains(forecast), "{}", output.stderr);

    let output = sweep(&url, "--isolate --runs 2 --faults none").exits(0);
    assert!(output.stderr.contains("about 200. There is no --price for m, so the cost is not known."));
}

#[test]
fn agents_that_one_answer_wakes_together_do_not_run_out_of_time() {
    let here = Workspace::new();
    // Alone, the work fits the time limit. Three at once on one core do not.
    let work = "until = time.process_time() + 0.45\nwhile time.process_time() < until: pass";
    here.write_agent(&format!("{ASKS_ONCE}\n{work}\n{DOES_THE_TASK}"));
    let (url, model) = start_model(Duration::from_millis(900), usize::MAX);
    let flags = format!("--isolate --runs 4 --faults none --fresh --timeout 1 --upstream {url} --json");
    let sweep = on_one_core(&here, &format!("run pay-invoice {flags} -- python3 agent.py")).sweep();
    assert!(model.most_in_flight.load(SeqCst) > 1);
    // The first run goes alone, so only other load on this machine could make it late.
    let beside_others = &sweep["results"].as_array().unwrap()[1..];
    assert!(beside_others.iter().all(|run| run["verdict"] == "passed"), "{beside_others:?}");
}
