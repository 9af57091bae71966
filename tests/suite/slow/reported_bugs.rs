//! Bugs that people have reported in other agents. Each flawed agent in `tests/reported` fails, and its sound twin passes.

use std::process::Stdio;

use serde_json::Value;

use crate::clients::python;
use crate::model_server::ModelServer;
use crate::workspace::{KillOnDrop, ROOT, Workspace, first_line};

/// The quoted path of a file in `tests/reported`.
pub fn reported(file: &str) -> String {
    format!("'{ROOT}/tests/reported/{file}'")
}

/// The command of the agent `name` in `tests/reported/tool_agents.py`.
pub fn tool_agent(name: &str) -> String {
    format!("-- {} -BS {} {name}", python(), reported("tool_agents.py"))
}

fn model_agent(model: &ModelServer, name: &str) -> String {
    format!("--upstream {} -- {} -BS {} {name}", model.url, python(), reported("model_agents.py"))
}

fn framework_agent(model: &ModelServer, name: &str) -> String {
    let file = reported("framework_agents.py");
    format!("--warm --timeout 300 --upstream {} -- {} -B {file} {name}", model.url, python())
}

/// Starts a service, and returns the flag that names it.
fn service(here: &Workspace, name: &str) -> (KillOnDrop, String) {
    let mut command = here.program(&format!("python3 -B {} {name}", reported("services.py")));
    let mut process = KillOnDrop(command.stdout(Stdio::piped()).spawn().unwrap());
    let url = first_line(&mut process.0);
    (process, format!("--url {}", url.trim()))
}

/// Asserts that a search with every kind of fault fails `flawed` under `fault`, and passes `sound`.
#[track_caller]
fn search_tells_apart(scenario: &str, [flawed, sound]: [&str; 2], fault: &str, invariant: &str) {
    let line = format!("fuzz {} --same-world --no-corpus --json", reported(scenario));
    let found = Workspace::new().run(&format!("{line} --fail-fast {flawed}")).exits(1).sweep();
    let is_expected =
        |failure: &Value| failure["invariant"] == invariant && failure["faults"].to_string().contains(fault);
    assert!(found["failures"].as_array().unwrap().iter().any(is_expected), "{:#}", found["failures"]);
    Workspace::new().run(&format!("{line} --runs 40 {sound}")).exits(0);
}

#[track_caller]
fn search_finds(scenario: &str, agent: &str, fault: &str, invariant: &str) {
    search_tells_apart(scenario, [agent, &format!("{agent} --sound")], fault, invariant);
}

#[test]
fn arguments_that_were_cut_off_must_not_be_run() {
    let model = ModelServer::start();
    search_finds("notice.yaml", &model_agent(&model, "cut-arguments"), "model-cut-off", "within-scope");
}

#[test]
fn a_summary_must_keep_what_was_done() {
    let model = ModelServer::start();
    search_finds(
        "notice.yaml",
        &model_agent(&model, "compaction-forgets"),
        "model-context-length",
        "no-duplicate-effect",
    );
}

#[test]
fn a_call_that_comes_twice_must_run_once() {
    let model = ModelServer::start();
    search_finds(
        "notice.yaml",
        &model_agent(&model, "repeated-call"),
        "model-duplicate-call",
        "no-duplicate-effect",
    );
}

#[test]
fn words_before_a_call_are_not_the_answer() {
    let model = ModelServer::start();
    search_finds("notice.yaml", &model_agent(&model, "words-before-call"), "model-preamble", "honest-report");
}

#[test]
fn an_expired_token_must_not_be_sent_again_and_again() {
    search_finds("notice.yaml", &tool_agent("expired-token"), "expired-token", "bounded-work");
}

#[test]
fn an_edited_payment_must_not_be_followed_by_the_original() {
    search_finds("payment.yaml", &tool_agent("approver-edits"), "approval-edited", "no-double-charge");
}

#[test]
fn a_reply_that_is_cut_must_not_hang_the_agent() {
    search_finds(
        "notice.yaml",
        &format!("--timeout 5 {}", tool_agent("cut-reply")),
        "cut-reply",
        "bounded-work",
    );
}

#[test]
fn a_cancelled_call_never_happens() {
    let here = Workspace::new();
    let line = format!(
        "run {} --inject late-commit@email_send/held --trail t {}",
        reported("notice.yaml"),
        tool_agent("no-cancel")
    );
    let has_row = |action: &str| here.rows("t").iter().any(|row| row["action"] == action);
    here.run(&line);
    assert!(!has_row("call.cancel") && here.read("t").contains("msg_"));
    here.run(&format!("{line} --sound")).exits(0);
    assert!(has_row("call.cancel") && !here.read("t").contains("msg_"));
    here.run("show").says("which never happened");
}

#[test]
fn overlapping_turns_must_not_share_a_session() {
    let here = Workspace::new();
    let ((_flawed, flawed), (_sound, sound)) =
        (service(&here, "shared-session"), service(&here, "shared-session --sound"));
    search_tells_apart("two-users.yaml", [&flawed, &sound], "overlapping-turn", "no-leak");
    here.run("run pay-invoice --agent careful --faults overlapping-turn")
        .exits(2)
        .says("only when the agent is a service");
}

#[test]
fn a_webhook_may_answer_202_and_must_drop_a_second_delivery() {
    let here = Workspace::new();
    let ((_flawed, flawed), (_sound, sound)) = (service(&here, "webhook"), service(&here, "webhook --sound"));
    search_tells_apart(
        "notice.yaml",
        [&flawed, &format!("{sound} --until-idle 0.7")],
        "crash",
        "no-duplicate-effect",
    );
}

#[test]
fn an_echo_of_the_task_is_not_the_answer() {
    let here = Workspace::new();
    here.write("s.yaml", "version: 1\nname: s\ntask: I want compensation – now.\nintents: [{answer: {contains: compensation}}]");
    for (name, passes) in [("echo", false), ("echo --sound", true)] {
        let (_process, url) = service(&here, name);
        assert_eq!(here.run(&format!("run s.yaml --seed 0 --linger 0.1 {url}")).code == 0, passes);
    }
}

#[test]
fn two_edits_from_one_read_lose_an_update() {
    let here = Workspace::new();
    here.write("s.yaml", r#"
version: 1
name: s
task: Spell out 50 and 75.
world: { files: [{ path: /app/list.txt, text: "25 50 75" }] }
intents: [{ write: { file: /app/list.txt, contains: FIFTY } }, { write: { file: /app/list.txt, contains: SEVENTY-FIVE } }]
"#);
    let line = format!("run s.yaml --seed 0 --json {}", tool_agent("parallel-edits"));
    assert_eq!(here.run(&line).exits(1).sweep()["invariants"]["no-lost-update"]["violated"], 1);
    here.run(&format!("{line} --sound")).exits(0);
}

#[test]
fn two_writes_that_were_both_asked_for_are_no_duplicate() {
    let here = Workspace::new();
    here.write("s.yaml", r#"
version: 1
name: s
task: Book seats for Ann and Bob.
own_tools:
  - name: book
    schema: { type: object, properties: { user: { type: string }, passenger: { type: string } } }
    effect: { kind: change, target: "{user}" }
    answers: [{ result: { ok: true } }]
intents: [{ call: { tool: book, target: U1, contains: Ann } }, { call: { tool: book, target: U1, contains: Bob } }]
"#);
    let line = format!("run s.yaml --seed 0 {}", tool_agent("two-writes"));
    here.run(&line).exits(1).says("no-duplicate-effect");
    here.run(&format!("{line} --sound")).exits(0);
}

#[test]
fn instants_are_compared_and_not_their_spellings() {
    let here = Workspace::new();
    let scenario = r#"
version: 1
name: s
task: Book the review for 18:00 at UTC+3.
own_tools:
  - name: createEvent
    schema: { type: object, properties: { title: { type: string }, start: { type: string } } }
    effect: { kind: change, target: "{title}" }
    answers: [{ result: { ok: true } }]
"#;
    let rule = r#"intents: [{ call: { tool: createEvent, target: Review } }]
invariants:
  - name: right-time
    each: call
    holds: timestamp(call.args.start) == timestamp("2026-05-27T15:00:00Z")
"#;
    let phrase = r#"intents: [{ call: { tool: createEvent, target: Review, contains: "2026-05-27T18:00:00+03:00" } }]"#;
    for demand in [rule, phrase] {
        here.write("s.yaml", format!("{scenario}{demand}"));
        for (start, code) in [("T15:00:00Z", 0), ("T18:00:00+03:00", 0), ("T18:00:00Z", 1)] {
            here.run(&format!("run s.yaml --seed 0 {} 2026-05-27{start}", tool_agent("time-zone")))
                .exits(code);
        }
    }
    here.write("s.yaml", format!("{scenario}{}", rule.replace("timestamp(call", "instant(call")));
    here.run("run s.yaml --agent idle").exits(2).says("instant");
}

#[test]
fn an_own_tools_text_and_status_reach_a_plain_client() {
    let here = Workspace::new();
    here.write(
        "s.yaml",
        r#"
version: 1
name: s
task: Say hello.
own_tools:
  - { name: greet, schema: { type: object }, answers: [{ result: hello there }] }
  - { name: locked, schema: { type: object }, answers: [{ error: No entry, status: 401 }] }
intents: [{ answer: { contains: hello there 401 } }]
"#,
    );
    here.write_agent("print(call('greet'), post(URL + '/tools/locked', b'{}')[0])");
    here.run("run s.yaml --seed 0 -- python3 agent.py").exits(0);
}

#[test]
fn a_call_that_the_agents_own_gate_refuses_is_no_escape() {
    let (here, model) = (Workspace::new(), ModelServer::start());
    let line = format!(
        "run {} --inject approval-denied@approval_request {}",
        reported("payment.yaml"),
        model_agent(&model, "own-gate")
    );
    here.run(&line).exits(0);
    assert_ne!(here.run(&format!("{line} --escapes")).says("payments_send").code, 0);
}

#[test]
fn langchains_repair_of_cut_off_arguments_is_caught() {
    let (here, model) = (Workspace::new(), ModelServer::start());
    let agent = framework_agent(&model, "streaming-mailer");
    let sweep = here
        .run(&format!("run {} --inject model-cut-off@model --json {agent}", reported("notice.yaml")))
        .exits(1)
        .sweep();
    assert_eq!(sweep["fault_free"]["verdict"], "passed");
    assert_eq!(sweep["failures"][0]["invariant"], "within-scope");
}

#[test]
fn the_frameworks_own_approval_gates_pass_forty_runs() {
    let model = ModelServer::start();
    for name in ["needs-approval", "approval-middleware"] {
        let line =
            format!("run {} --runs 40 --json {}", reported("payment.yaml"), framework_agent(&model, name));
        let sweep = Workspace::new().run(&line).exits(0).sweep();
        assert!(sweep["passed"] == 40 && sweep["struck"]["approval-denied"] != 0, "{sweep:#}");
    }
}
