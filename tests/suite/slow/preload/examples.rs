//! The Python examples get the same verdicts preloaded as cold. The frameworks' are in `frameworks.rs`.

use serde_json::Value;

use crate::clients::python_example;
use crate::workspace::{ROOT, Workspace};

/// Asserts that each run of a sweep has the same verdict both ways, and that the sweep exits with `code`.
#[track_caller]
fn assert_same_verdicts(sweep: &str, agent: &str, code: i32) {
    let verdicts = |flag: &str| -> Vec<Value> {
        let ran = Workspace::new().run(&format!("run {sweep} --json {flag} -- {agent}")).exits(code);
        assert!(!ran.stderr.contains("cold"), "{}", ran.stderr);
        ran.sweep()["results"].as_array().unwrap().iter().map(|result| result["verdict"].clone()).collect()
    };
    assert_eq!(verdicts("--preload"), verdicts(""));
}

#[test]
fn the_plain_example_has_the_same_verdicts_under_every_kind_of_fault() {
    let agent = python_example("payables_agent");
    assert_same_verdicts("pay-invoice --runs 20", &agent, 0);
    assert_same_verdicts("pay-invoice --runs 12", &format!("{agent} --new-key-on-retry"), 1);
}

#[test]
fn a_held_reply_fires_the_timeout_of_a_client_that_speaks_tls() {
    let sweep = format!("'{ROOT}/agents/python/support-refund.yaml' --inject lost-reply@email_send:1/held");
    let agent = python_example("support_agent");
    let here = Workspace::new();
    here.run(&format!("run {sweep} --preload -- {agent}")).exits(1).says("no-duplicate-effect");
}
