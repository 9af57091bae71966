//! The example agents on real frameworks, behind a scripted model that words everything anew each time.

use serde_json::json;

use crate::clients::{node, python};
use crate::model_server::ModelServer;
use crate::workspace::{ROOT, Workspace};

const REPRO: &str = ".dryworld/failures/pay-invoice-no-double-charge.repro";

fn is_caught_and_replays_offline(agent: &str) -> Workspace {
    let (here, model) = (Workspace::new(), ModelServer::start());
    let options = "--warm --timeout 300 --linger 20";
    let run = format!(
        "run pay-invoice --faults lost-reply --runs 3 --json --upstream {} {options} -- {agent}",
        model.url
    );
    let sweep = here.run(&run).exits(1).sweep();
    let failure =
        sweep["failures"].as_array().unwrap().iter().find(|failure| failure["repro"] == REPRO).unwrap();
    assert_eq!(
        (&failure["faults"], &sweep["not_judged"]),
        (&json!(["lost-reply@payments_send:1"]), &json!(0))
    );
    assert!(
        here.read(REPRO).replace([' ', '\n'], "").contains(r#""asks":["email_read","email_read"]"#),
        "no parallel calls"
    );
    drop(model);

    let replays = here.run(&format!("replay {REPRO} --runs 20 --json {options} -- {agent}")).exits(1).json();
    let same = replays["replays"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|replay| replay["result"]["head"] == replay["recorded_head"]);
    assert_eq!(same.count(), 20, "{replays:#}");
    here
}

fn python_agent(name: &str) -> String {
    format!("{} '{ROOT}/agents/python/{name}_agent.py'", python())
}

#[test]
fn openai_agents() {
    is_caught_and_replays_offline(&python_agent("openai_agents"));
}

#[test]
fn pydantic_ai() {
    is_caught_and_replays_offline(&python_agent("pydantic_ai"));
}

#[test]
fn langgraph() {
    is_caught_and_replays_offline(&python_agent("langgraph"));
}

#[test]
fn the_ai_sdk_which_also_replays_cold_and_is_proved_fixed() {
    let (agent, model) = (node("ai-sdk-agent"), ModelServer::start());
    let here = is_caught_and_replays_offline(&agent);
    here.run(&format!("replay {REPRO} -- {agent}")).exits(1).says("reaches the recorded head");
    here.run(&format!("replay {REPRO} -- {agent} --fixed")).exits(3).says("Send an idempotency");
    here.run(&format!("replay {REPRO} --runs 2 --upstream {} -- {agent} --fixed", model.url))
        .exits(0)
        .says("2 independent samples");
}
