//! Without isolation, a sweep stops at the first sign of a tool that is not connected to the world.

use serde_json::json;

use super::DOES_THE_TASK;
use super::models::{ASKS_ONCE, model_that_answers};
use crate::workspace::Workspace;

/// Stands for a call to a real service.
const ACTS_OUTSIDE: &str = "open('sent', 'a').write('x')";

#[test]
fn a_sweep_stops_when_a_tool_that_the_model_asks_for_is_never_called() {
    for (command, tool) in [
        ("run pay-invoice --runs 20", "issue_refund"),
        ("fuzz pay-invoice", "issue_refund"),
        ("compare pay-invoice", "issue_refund"),
        ("run pay-invoice charge-order --runs 1", "issue_refund"),
        ("run pay-invoice --seed 5 --runs 20", "payments_refund"),
    ] {
        let here = Workspace::new();
        let upstream = model_that_answers(
            json!({"type": "function_call", "name": tool, "call_id": "1", "arguments": "{}"}),
        );
        here.write_agent(&format!("{ASKS_ONCE}\n{ACTS_OUTSIDE}\n{DOES_THE_TASK}"));
        here.run(&format!("{command} --upstream {upstream} -- python3 agent.py")).exits(3).says(tool);
        assert_eq!(here.read("sent"), "x", "{command}");
    }
}

#[test]
fn a_sweep_stops_when_no_call_attempts_an_intent() {
    for command in ["run --runs 20", "fuzz"] {
        let here = Workspace::new();
        here.write_agent(&format!("pay()\n{ACTS_OUTSIDE}"));
        here.run(&format!("{command} pay-invoice -- python3 agent.py"))
            .exits(1)
            .says("was asked to email finance@acme.example")
            .says("may be acting on a real service");
        assert_eq!(here.read("sent"), "x", "{command}");
        assert_eq!(
            here.run("run pay-invoice --runs 4 --isolate --json -- python3 agent.py").exits(1).sweep()["runs"],
            4
        );
    }
}

#[test]
fn a_sweep_goes_on_if_the_tool_was_called_in_an_earlier_run() {
    let here = Workspace::new();
    let upstream = model_that_answers(
        json!({"type": "function_call", "name": "email_send", "call_id": "1", "arguments": "{}"}),
    );
    here.write_agent(&format!("{ASKS_ONCE}\nif 'error' not in pay(): report()"));
    let line =
        format!("run pay-invoice --runs 20 --faults error --upstream {upstream} --json -- python3 agent.py");
    let sweep = here.run(&line).exits(0).sweep();
    assert_eq!((&sweep["runs"], &sweep["passed"]), (&json!(20), &json!(20)));
    assert_ne!(sweep["finished"], 20, "some runs must skip the call that the model asked for");
}

#[test]
fn a_tool_with_a_url_gets_a_warning() {
    let here = Workspace::new();
    let tool = "{name: close, http: 'POST https://orders.acme.example/close', effect: {kind: change, target: order}, answers: [result: {}]}";
    here.write("s.yaml", format!("version: 1\nname: s\ntask: Close it.\nown_tools: {tool}\nintents: {{call: {{tool: close, target: order}}}}"));
    here.write_agent("call('close')");
    here.run("run s.yaml --seed 0 -- python3 agent.py").exits(0).says("go to the real hosts");
    assert!(
        !here.run("run s.yaml --seed 0 --isolate -- python3 agent.py").exits(0).stderr.contains("real hosts")
    );
}
