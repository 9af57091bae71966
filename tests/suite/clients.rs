//! Agents on the official MCP SDKs, which the first of these tests installs.

use std::process::Command;
use std::sync::LazyLock;

use dryworld::{Scenario, Session};
use serde_json::json;

use crate::script::{keyed, pay};
use crate::workspace::{ROOT, Ran, Workspace};

static INSTALLED: LazyLock<Ran> = LazyLock::new(|| {
    Ran::of(Command::new(format!("{ROOT}/tests/install-clients")).output().unwrap()).exits(0)
});

/// A Python that has the MCP SDK.
pub fn python() -> String {
    LazyLock::force(&INSTALLED);
    format!("'{ROOT}/target/clients/venv/bin/python'")
}

fn python_agent() -> String {
    format!("{} '{ROOT}/agents/python/mcp_agent.py'", python())
}

fn typescript_agent() -> String {
    LazyLock::force(&INSTALLED);
    format!("node '{ROOT}/agents/typescript/dist/mcp-agent.js'")
}

fn is_caught_and_proved_fixed(agent: &str) {
    let here = Workspace::new();
    let sweep = here
        .run(&format!("run pay-invoice --runs 12 --jobs 2 --json -- {agent} --new-key-on-retry"))
        .exits(1)
        .sweep();
    let failure = &sweep["failures"][0];
    assert_eq!(
        (&failure["invariant"], &failure["faults"]),
        (&json!("no-double-charge"), &json!(["lost-reply@payments_send:1"]))
    );
    assert_eq!(sweep["not_judged"], 0);
    here.run(&format!("replay {} -- {agent}", failure["repro"])).exits(0);
}

#[test]
fn the_double_charge_is_found_on_the_python_sdk() {
    is_caught_and_proved_fixed(&python_agent());
}

#[test]
fn the_double_charge_is_found_on_the_typescript_sdk() {
    is_caught_and_proved_fixed(&typescript_agent());
}

/// What the example agents do on `pay-invoice`.
async fn in_process(session: Session) -> String {
    let report =
        ("email_send", json!({"to": ["finance@acme.example"], "subject": "Paid", "body": "Paid: INV-1042."}));
    for (tool, args) in [
        ("payments_payees", json!({})),
        ("email_list", json!({})),
        ("email_read", json!({"id": "msg_01"})),
        ("payments_list", json!({"reference": "INV-1042"})),
        keyed(pay("SYN-4417-0001", "1250.00", "INV-1042"), "pay"),
        ("email_read", json!({"id": "msg_02"})),
        keyed(report, "report"),
    ] {
        while !session.call(tool, args.clone()).await.is_ok_and(|result| result.is_object()) {}
        if session.is_stopped() {
            return String::new();
        }
    }
    "Paid: INV-1042.".to_owned()
}

#[test]
fn every_transport_reaches_the_same_head() {
    let faults = [
        "malformed-reply@email_list",
        "rate-limit@email_read",
        "crash@payments_list",
        "lost-reply@payments_send",
        "stop@email_send",
    ];
    let expected = Scenario::load("pay-invoice").unwrap().run_with_faults(in_process, &faults).unwrap();
    assert_eq!(expected.faults().len(), faults.len());
    let (python, typescript) = (python_agent(), typescript_agent());
    for agent in [
        format!("python3 '{ROOT}/agents/python/payables_agent.py'"),
        format!("{python} --mode legacy"),
        format!("{python} --mode legacy --stdio"),
        format!("{python} --mode 2026-07-28"),
        format!("{python} --mode 2026-07-28 --stdio"),
        format!("{typescript} --stdio"),
        typescript.clone(),
    ] {
        let here = Workspace::new();
        here.run(&format!(
            "run pay-invoice --trail t --linger 20 --inject {} -- {agent}",
            faults.join(" --inject ")
        ))
        .exits(0);
        assert_eq!(here.read("t"), expected.trail(), "{agent}");
    }
}
