//! Agents on the official MCP SDKs, over each transport.

use dryworld::{Scenario, Session};
use serde_json::json;

use crate::clients::{python, python_example, typescript_example};
use crate::script::{pay, with_key};
use crate::workspace::{ROOT, Workspace};

fn is_caught_and_proved_fixed(agent: &str) {
    let here = Workspace::new();
    let sweep = here
        .run(&format!("run pay-invoice --runs 12 --jobs 2 --preload --json -- {agent} --new-key-on-retry"))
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
    is_caught_and_proved_fixed(&python_example("mcp_agent"));
}

#[test]
fn the_double_charge_is_found_on_the_typescript_sdk() {
    is_caught_and_proved_fixed(&typescript_example("mcp-agent"));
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
        with_key(pay("SYN-4417-0001", "1250.00", "INV-1042"), "pay"),
        ("email_read", json!({"id": "msg_02"})),
        with_key(report, "report"),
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
    let python = python_example("mcp_agent");
    let typescript = typescript_example("mcp-agent");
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

#[test]
fn a_failure_reaches_a_client_in_each_form() {
    let here = Workspace::new();
    here.write_agent(
        r#"
pay(), report()
import asyncio
from mcp import Client, MCPError, StdioServerParameters
async def main():
    url = os.environ["DRYWORLD_MCP_URL"]
    for server in [url] * 4 + [StdioServerParameters(command="dryworld", args=["mcp", url])] * 2:
        try:
            async with Client(server) as client:
                try:
                    result = await asyncio.wait_for(client.call_tool("payments_balance", {}), 3)
                    print("result", result.is_error)
                except MCPError as error:
                    print("raised", error.code == -32603)
                except TimeoutError:
                    print("own timeout")
        except* Exception:
            print("raised False")
asyncio.run(main())
for _ in range(3):
    try:
        urllib.request.urlopen(f"{URL}/tools/payments_balance", b"{}", timeout=3)
    except OSError as error:
        print(getattr(error, "code", type(error).__name__))"#,
    );
    let forms = [
        "result",
        "protocol-error",
        "dropped",
        "held",
        "protocol-error",
        "dropped",
        "protocol-error",
        "dropped",
        "held",
    ];
    let faults: String = forms
        .iter()
        .zip(1..)
        .map(|(form, nth)| format!(" --inject lost-reply@payments_balance:{nth}/{form}"))
        .collect();
    here.run(&format!("run pay-invoice --trail t --linger 20{faults} -- {} agent.py", python())).exits(0);
    let expected = r"result True\nraised True\nraised False\nown timeout\nraised True\nraised False\n502\nRemoteDisconnected\nTimeoutError";
    assert!(here.read("t").contains(expected), "{}", here.read("t").lines().nth_back(1).unwrap());
}
