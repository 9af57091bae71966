//! The example agents on real frameworks, behind a scripted model that words everything anew each time.

use serde_json::json;

use crate::clients::{python_example, typescript_example};
use crate::model_server::ModelServer;
use crate::workspace::{DOUBLE_CHARGE, Workspace};

/// `start` is the flag that says how the agent is started.
fn is_caught_and_replays_offline(start: &str, agent: &str) -> Workspace {
    let here = Workspace::new();
    let model = ModelServer::start();
    let options = format!("{start} --timeout 300 --linger 20");
    let run = format!(
        "run pay-invoice --faults lost-reply --runs 3 --json --upstream {} {options} -- {agent}",
        model.url
    );
    let found = here.run(&run).exits(1);
    assert!(!found.stderr.contains("cold"), "{}", found.stderr);
    let sweep = found.sweep();
    let failure = sweep["failures"]
        .as_array()
        .unwrap()
        .iter()
        .find(|failure| failure["repro"] == DOUBLE_CHARGE)
        .unwrap();
    assert_eq!(
        (&failure["faults"], &sweep["not_judged"]),
        (&json!(["lost-reply@payments_send:1"]), &json!(0))
    );
    assert!(
        here.read(DOUBLE_CHARGE).replace([' ', '\n'], "").contains(r#""asks":["email_read","email_read"]"#),
        "no parallel calls"
    );
    drop(model);

    let shown = here.run(&format!("show {DOUBLE_CHARGE}")).exits(0).stdout;
    let (before_second_payment, _) = shown.split_once("<- no-double-charge").unwrap();
    let (_, last_exchange) = before_second_payment.rsplit_once("New in the prompt:").unwrap();
    for text in ["result of payments_send", "No answer came", "asks for payments_send"] {
        assert!(last_exchange.contains(text), "no `{text}` in {shown}");
    }

    let replays =
        here.run(&format!("replay {DOUBLE_CHARGE} --runs 20 --json {options} -- {agent}")).exits(1).json();
    let same = replays["replays"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|replay| replay["result"]["head"] == replay["recorded_head"]);
    assert_eq!(same.count(), 20, "{replays:#}");
    here
}

#[test]
fn an_openai_agents_sdk_agent_is_caught_and_replays_offline() {
    is_caught_and_replays_offline("--preload", &python_example("openai_agents_agent"));
}

#[test]
fn a_pydantic_ai_agent_is_caught_and_replays_offline() {
    is_caught_and_replays_offline("--preload", &python_example("pydantic_ai_agent"));
}

#[test]
fn a_langgraph_agent_is_caught_and_replays_offline() {
    is_caught_and_replays_offline("--preload", &python_example("langgraph_agent"));
}

#[test]
fn an_ai_sdk_agent_is_caught_replays_warm_and_cold_and_is_proved_fixed() {
    let agent = typescript_example("ai-sdk-agent");
    let model = ModelServer::start();
    let here = is_caught_and_replays_offline("--warm", &agent);
    here.run(&format!("replay {DOUBLE_CHARGE} -- {agent}")).exits(1).says("reaches the recorded head");
    here.run(&format!("replay {DOUBLE_CHARGE} -- {agent} --fixed")).exits(3).says("Send an idempotency");
    here.run(&format!("replay {DOUBLE_CHARGE} --runs 2 --upstream {} -- {agent} --fixed", model.url))
        .exits(0)
        .says("2 independent samples");
}
