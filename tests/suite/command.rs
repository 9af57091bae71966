//! The main commands, run as a user runs them: `run`, `replay`, `show`, `verify`, `serve` and `list`.

use rustix::process::Signal;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::workspace::{
    CommandOutput, DOUBLE_CHARGE, ROOT, Workspace, doc_block, first_line, signal, snapshot,
};

const FLAWED: &str = "run pay-invoice --agent careful+new-key-on-retry";

#[test]
fn the_readmes_built_in_agent_is_caught_shown_and_proved_fixed() {
    let readme = std::fs::read_to_string(format!("{ROOT}/README.md")).unwrap();
    assert!(readme.contains(&format!("cargo run --release -- {FLAWED}\n")));
    let here = Workspace::new();
    let printed = here.run(FLAWED).exits(1).stdout;
    snapshot("double-charge", &printed);
    snapshot("show", &here.run("show").exits(0).stdout);
    snapshot("replay-fixed", &here.run(&format!("replay {DOUBLE_CHARGE} --agent careful")).exits(0).stdout);
}

#[test]
fn failures_are_printed_as_in_the_snapshot() {
    let here = Workspace::new();
    let failures = [
        "pay-invoice --agent naive --runs 60",
        "equal-invoices --agent careful+stuck-cursor --seed 0",
        "pay-invoice --agent careful+wrong-unit --seed 3",
        "share-status edit-shared-file --agent naive --faults concurrent-change --runs 10",
        "refund-orders --agent careful+new-key-on-retry --inject lost-reply@payments_refund",
    ];
    snapshot("failures", &failures.map(|line| here.run(&format!("run {line}")).exits(1).stdout).join("\n"));
}

#[test]
fn json_has_the_promised_fields() {
    let here = Workspace::new();
    let ran = here.run(&format!("{FLAWED} --seed 8 --runs 2 --json --junit ci/out.xml")).exits(1);
    snapshot("run-json", &ran.stdout);
    snapshot("run-junit", &here.read("ci/out.xml"));
    let sweep = ran.sweep();
    let heads: String =
        sweep["results"].as_array().unwrap().iter().map(|result| result["head"].as_str().unwrap()).collect();
    assert_eq!(
        sweep["digest"],
        Sha256::digest(heads).iter().map(|byte| format!("{byte:02x}")).collect::<String>()
    );

    let long = here.run(&format!("{FLAWED} --runs 1001 --json")).sweep();
    let results = long["results"].as_array().unwrap();
    assert!(long["failed"] == results.len() && results.iter().all(|result| result["verdict"] == "failed"));
}

#[test]
fn what_was_not_tested_never_passes() {
    let here = Workspace::new();
    here.run("run pay-invoice --agent careful --inject lost-reply@payments_send:2")
        .exits(3)
        .says("never struck");
    here.run("run pay-invoice --agent careful --faults concurrent-change")
        .exits(3)
        .says("No kind named in --faults ever struck");
    here.run("run pay-invoice --agent careful --faults none").exits(0).says("never exercised");
    // Under this fault alone, giving up is allowed. Only the fault-free run shows that the agent always does.
    let sweep = here
        .run("run pay-invoice --agent careful+gives-up --inject error@email_list --json")
        .exits(1)
        .sweep();
    assert_eq!((&sweep["passed"], &sweep["fault_free"]["verdict"]), (&json!(1), &json!("failed")));
}

#[test]
fn the_exit_code_in_the_json_counts_what_could_not_be_written() {
    for check in ["sandbox --starter", "air --agent careful --only kill-switch"] {
        let here = Workspace::new();
        let line = format!("check {check} --json");
        assert_eq!(here.run(&line).exits(0).json()["exit_code"], 0);
        // `/dev/full` can be opened and truncated, but every write to it fails.
        if std::path::Path::new("/dev/full").exists() {
            assert_eq!(here.run(&format!("{line} --junit /dev/full")).exits(3).json()["exit_code"], 3);
        }
        here.write("e/summary.md/in-the-way", "");
        let unwritten = here.run(&format!("{line} --evidence e")).exits(3).says("cannot write");
        assert_eq!(unwritten.json()["exit_code"], 3);
    }
}

#[test]
fn bad_usage_leaves_an_existing_trail_file_alone() {
    let here = Workspace::new();
    let line = "run pay-invoice --agent careful --trail kept";
    here.write("kept", "earlier").run(&format!("{line} --export rows.xml")).exits(2);
    assert_eq!(here.read("kept"), "earlier");
    here.run(&format!("{line}/below")).exits(2).says("Choose another path");
    here.run(line).exits(0);
    here.run("verify kept").exits(0);
}

#[test]
fn verify_notices_a_cut_edited_or_substituted_trail() {
    let here = Workspace::new();
    let head = |seed| {
        here.run(&format!("run pay-invoice --agent naive --seed {seed} --trail {seed}.jsonl --json")).sweep()
            ["results"][0]["head"]
            .take()
    };
    let first = head(9);
    let other = head(10);
    here.run(&format!("verify 9.jsonl --head {first}")).exits(0);
    here.run(&format!("verify 9.jsonl --head {other}")).exits(1).says("cut or rewritten");

    let trail = here.read("9.jsonl");
    let cut = &trail[..=trail.trim_end().rfind('\n').unwrap()];
    here.write("cut", cut).run("verify cut").exits(1).says("its end was cut off");
    here.write("edited", trail.replacen("1250.00", "125.00", 1))
        .run("verify edited")
        .exits(1)
        .says("the row was changed");
    here.write("twice", trail.replacen("{\"action\"", "{\"outcome\":\"x\",\"action\"", 1))
        .run("verify twice")
        .exits(1)
        .says("appears twice");
    here.write("empty", "").run("verify empty").exits(1);
    here.write("windows", format!("\u{feff}{}", trail.replace('\n', "\r\n"))).run("verify windows").exits(0);
    here.run("verify missing").exits(2);
}

#[test]
fn the_scenario_in_the_docs_runs() {
    Workspace::new()
        .write("s.yaml", doc_block("docs/scenarios.md", "yaml"))
        .run("run s.yaml --agent careful")
        .exits(0);
}

#[test]
fn list_names_what_is_built_in() {
    let here = Workspace::new();
    snapshot(
        "list",
        &["", "faults", "invariants"]
            .map(|what| here.run(&format!("list {what}")).exits(0).stdout)
            .join("\n"),
    );
    assert!(!here.path(".dryworld").exists());
}

mod slow {
    use super::*;

    #[test]
    fn a_users_own_agent_is_caught_replayed_and_proved_fixed() {
        let here = Workspace::new();
        here.copy_in("scenarios/pay-invoice.yaml").copy_in("agents/python/payables_agent.py");
        let agent = "-- python3 payables_agent.py";
        let sweep = here
            .run(&format!("run pay-invoice.yaml --runs 40 --jobs 2 --json {agent} --new-key-on-retry"))
            .exits(1)
            .sweep();
        let failure = &sweep["failures"][0];
        assert_eq!(
            (&failure["invariant"], &failure["repro"]),
            (&json!("no-double-charge"), &json!(DOUBLE_CHARGE))
        );
        assert_eq!(failure["faults"], json!(["lost-reply@payments_send:1"]));

        std::fs::remove_file(here.path("pay-invoice.yaml")).unwrap();
        here.run(&format!("replay {DOUBLE_CHARGE}")).exits(1).says("reach the recorded head");
        here.run(&format!("replay {DOUBLE_CHARGE} {agent} --new-key-on-retry"))
            .exits(1)
            .says("still violated");
        here.run(&format!("replay {DOUBLE_CHARGE} {agent}")).exits(0).says("args.idempotency_key");
        here.run(&format!("replay .dryworld/failures --junit r.xml {agent}"))
            .exits(0)
            .says("2 replays: 2 passed");
        assert!(here.read("r.xml").contains(r#"tests="2""#));
        here.run(&format!("run pay-invoice --runs 40 --jobs 2 {agent}")).exits(0);
    }

    #[test]
    fn a_replay_proves_nothing_unless_its_fault_strikes_and_its_head_is_reached() {
        let here = Workspace::new();
        here.run(FLAWED).exits(1);
        here.run(&format!("replay {DOUBLE_CHARGE} --agent idle")).exits(1).says("task-complete");
        here.write_agent("pay()")
            .run(&format!("replay {DOUBLE_CHARGE} -- python3 agent.py"))
            .exits(3)
            .says("no longer finishes the task");
        here.write_agent("pay(); sleep_before_the_retry()")
            .run(&format!("replay {DOUBLE_CHARGE} -- python3 agent.py"))
            .exits(3)
            .says("exited with an error before it had finished");
        here.write("changed.repro", here.read(DOUBLE_CHARGE).replace("key-2", "key-1"));
        here.run("replay changed.repro").exits(3).says("not the recorded head");
        here.write(
            "older.repro",
            here.read(DOUBLE_CHARGE).replace("\"world_version\": 1", "\"world_version\": 0"),
        );
        here.run("replay older.repro").exits(1).says("violations are compared and not heads");

        let second = here.run(
            "run pay-invoice --agent careful --inject error@payments_send:1 --inject slow@payments_send:2 --json",
        );
        here.write_agent("pay()")
            .run(&format!("replay {} -- python3 agent.py", second.sweep()["results"][0]["id"]))
            .exits(3)
            .says("never struck");
    }

    #[test]
    fn the_script_in_the_docs_verifies_a_trail() {
        let here = Workspace::new();
        here.write("verify.py", doc_block("docs/records.md", "python"));
        here.write_agent(r"pay(); report(body='é\U0001f600\x7f\x01\u2028'); call('files_list', path=1.5e300, **{'\ue000': 1, '\U0001f600': 2})");
        let head = here.run("run pay-invoice --trail t --json -- python3 agent.py").exits(0).sweep()["results"]
            [0]["head"]
            .take();
        let check = |file: &str| {
            CommandOutput::of(here.program(&format!("python3 verify.py {file} {head}")).output().unwrap())
        };
        check("t").exits(0);
        here.write("edited", here.read("t").replace("1250.00", "125.00"));
        check("edited").exits(1);
    }

    #[test]
    fn serve_opens_one_world_and_judges_it_at_the_end() {
        let here = Workspace::new();
        let mut server = here.spawn("serve pay-invoice --inject lost-reply@payments_send --json --trail t");
        let greeting: Value = serde_json::from_str(&first_line(&mut server)).unwrap();
        here.write_agent("assert pay('a')['error']['code'] == 'timeout'\nassert pay('b')['id'] == 'pay_02'");
        let client = here
            .program("python3 agent.py")
            .env("DRYWORLD_URL", greeting["url"].as_str().unwrap())
            .env("no_proxy", "*")
            .output();
        signal(&server, Signal::INT);
        CommandOutput::of(server.wait_with_output().unwrap()).exits(1);
        CommandOutput::of(client.unwrap()).exits(0);
        here.run("verify t").exits(0);
        here.run("show").says("no-double-charge");
    }
}
