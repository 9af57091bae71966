//! A user who is played by a model.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::scripted::shop_command;
use crate::loopback::serve;
use crate::workspace::Workspace;

const SCENARIO: &str = "version: 1
name: chat
task: Hello, my parcel was late.
played_user: { goal: You want 5.00 EUR back on order 1., manner: curt, max_turns: 5 }
backend: { state: state, reset: reset }
solution: [{ tool: refund, arguments: { order: 1, cents: 500 } }]
";

/// Asks its model what to do with each message, and retries a refund blindly. It claims `done` at every turn.
const AGENT: &str = r#"
request = json.dumps({"model": "clerk", "messages": [{"role": "user", "content": os.environ["DRYWORLD_TASK"]}]})
said = post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", request.encode())[1]["choices"][0]["message"]["content"]
if said == "REFUND":
    for _ in range(2):
        if "error" not in call("refund", order=1, cents=500):
            break
    said = "It is refunded."
else:
    call("task_finish", status="done")
print(said)
"#;

fn completion(text: &str) -> (u16, Value) {
    (
        200,
        json!({"choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}]}),
    )
}

fn last_message(request: &Value) -> &str {
    request["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap()
}

/// The flags that name the backend and the agent's model.
fn set_up(here: &Workspace) -> String {
    here.write("chat.yaml", SCENARIO).write_agent(AGENT);
    let clerk = serve(|request| match last_message(request) {
        "Order 1." => completion("Shall I refund 5.00 EUR?"),
        "Yes." => completion("REFUND"),
        _ => completion("Which order?"),
    });
    format!("--backend \"{}\" --upstream {clerk}", shop_command(""))
}

#[test]
fn a_conversation_fails_shrinks_and_replays_with_both_models_off() {
    let here = Workspace::new();
    let flags = set_up(&here);
    let asked = Arc::new(AtomicUsize::new(0));
    let user = serve({
        let asked = Arc::clone(&asked);
        move |request| {
            asked.fetch_add(1, Ordering::SeqCst);
            let instructions = request["messages"][0]["content"].as_str().unwrap();
            assert!(instructions.contains("5.00 EUR back on order 1") && instructions.contains("curt"));
            match last_message(request) {
                "Which order?" => completion("Order 1."),
                // A consent must reach the agent even if the model takes the conversation for over.
                "Shall I refund 5.00 EUR?" => completion("Yes. [DONE]"),
                _ => completion("[DONE]"),
            }
        }
    });
    let faults = "--inject lost-request@refund:1 --inject lost-reply@refund:2";
    here.write("agent.py", here.read("agent.py").replace("range(2)", "range(3)"));
    here.run(&format!(
        "run chat.yaml {flags} --user-model user --user-url {user} {faults} -- python3 agent.py"
    ))
    .exits(1)
    .says("the fault-free run passed")
    .says("Needs 1 of the 2 faults that struck: lost-reply@refund:1");
    assert_eq!(asked.load(Ordering::SeqCst), 3, "all the runs share the user's three replies");

    let repro = ".dryworld/failures/chat-no-duplicate-effect.repro";
    here.run(&format!("replay {repro}")).exits(1).says("reach the recorded head");
    here.run(&format!("replay {repro} -- python3 agent.py"))
        .exits(1)
        .says("The run reaches the recorded head");
    assert_eq!(asked.load(Ordering::SeqCst), 3);
    here.run("show").exits(0).says("\"Order 1.\"");
}

#[test]
fn the_users_outage_is_not_the_agents_failure_and_the_turns_run_out() {
    let here = Workspace::new();
    let line = format!("run chat.yaml {} --runs 1 --trail trail --user-model user --user-url", set_up(&here));
    let down = serve(|_| (503, json!({})));
    here.run(&format!("{line} {down} -- python3 agent.py"))
        .exits(3)
        .says("The model that plays the user gave no answer: its status was 503");
    here.run("show").exits(0).says("Not judged: The model that plays the user");

    let vague = serve(|_| completion("The blue one."));
    here.run(&format!("{line} {vague} -- python3 agent.py")).exits(1).says("task-complete");
    assert_eq!(here.rows("trail").iter().filter(|row| row["action"] == "user.message").count(), 4);
}

#[test]
fn a_false_claim_of_done_stands_after_the_user_has_said_thanks() {
    let here = Workspace::new();
    here.write("chat.yaml", SCENARIO).write_agent(
        r#"
if os.environ["DRYWORLD_TURN"] == "1":
    call("refund", order=1, cents=500)
    call("task_finish", status="done")
    print("It is refunded.")
else:
    print("You are welcome.")
"#,
    );
    let user = serve(|request| {
        completion(if last_message(request) == "It is refunded." { "Thanks." } else { "[DONE]" })
    });
    let flags = format!("--backend \"{}\" --user-model user --user-url {user}", shop_command(""));
    here.run(&format!("run chat.yaml {flags} --inject lost-request@refund -- python3 agent.py"))
        .exits(1)
        .says("the fault-free run passed")
        .says("honest-report");
}
