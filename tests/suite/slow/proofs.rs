//! What it takes for `replay` to call an agent fixed.

use std::thread;

use serde_json::{Value, json};

use super::reported_bugs::{reported, tool_agent};
use crate::clients::python_example;
use crate::model_server::ModelServer;
use crate::workspace::{DOUBLE_CHARGE, Workspace};

#[test]
fn an_unchanged_racy_agent_is_called_fixed_in_none_of_100_replays() {
    let here = Workspace::new();
    let agent = tool_agent("racy-approval");
    // How often the failure comes back is measured once for all 100 replays. If that were left to chance, an unlucky
    // measurement would fail this test about once in 130 runs. The replays themselves are not seeded.
    let scenario = reported("two-payments.yaml");
    let found = here
        .run(&format!("run {scenario} --runs 24 --faults none --jobs 1 --json {agent} --seeded"))
        .exits(1)
        .sweep();
    let file = found["failures"][0]["repro"].as_str().unwrap().to_owned();
    // Each replay that departs from its recording waits a moment for the recorded call, so they go side by side.
    let line = format!("replay {} --json {agent}", format!("{file} ").repeat(10));
    let codes: Vec<Value> = thread::scope(|scope| {
        let batches: Vec<_> =
            (0..10).map(|_| scope.spawn(|| here.run(&line).json()["replays"].take())).collect();
        let replays = batches.into_iter().flat_map(|batch| batch.join().unwrap().as_array().unwrap().clone());
        replays.map(|replay| replay["exit_code"].clone()).collect()
    });
    assert_eq!(codes, vec![json!(1); 100]);
    here.run(&format!("replay {file} {agent} --sound")).exits(0).says("less than once in 10,000");
}

#[test]
fn a_steady_failure_takes_eight_runs_and_update_keeps_the_new_answers() {
    let (here, model) = (Workspace::new(), ModelServer::start());
    let agent = format!("--warm --timeout 300 -- {}", python_example("pydantic_ai_agent"));
    let upstream = format!("--upstream {}", model.url);
    here.run(&format!("run pay-invoice --inject lost-reply@payments_send {upstream} {agent}")).exits(1);
    let proved = here
        .run(&format!("replay {DOUBLE_CHARGE} --update --json {upstream} {agent} --fixed"))
        .exits(0)
        .json();
    assert_eq!(proved["replays"][0]["runs"], 8);
    drop(model);
    here.run(&format!("replay {DOUBLE_CHARGE} {agent} --fixed")).exits(0);
    here.run(&format!("replay {DOUBLE_CHARGE} {agent}")).exits(1);
    here.run(&format!("replay {DOUBLE_CHARGE}")).exits(1).says("reach the recorded head");
    here.run(&format!("replay {DOUBLE_CHARGE} --update")).exits(2).says("name an agent too");
}
