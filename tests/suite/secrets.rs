//! No secret in what is shared: each test plants some, and searches every file and both output streams.

use std::fs;
use std::path::Path;

use dryworld_audit::{Chain, LIVE_LABEL, verify};
use dryworld_guard::{Call, Guard, Plan};
use dryworld_input::Document;
use dryworld_units::Moment;
use serde_json::json;

use crate::workspace::{CommandOutput, ROOT, Workspace};

/// Every planted secret but the card has this in it.
const PLANTED: &str = "planted";
const CARD: &str = "4111 1111 1111 1111";
const AGENT: &str = "env DB_PASSWORD=planted1 sh agent.sh --api-key sk-proj-planted0123456789abcdef \
    '--password=two planted' postgres://app:planted2@db.test/shop --max-tokens 100";

/// A folder with an agent that does nothing, but writes its arguments and more secrets to standard error.
fn with_talkative_agent() -> Workspace {
    let here = Workspace::new();
    let lines = format!(
        "echo \"started with $*\" >&2\necho \"login failed for ${{DB_PASSWORD:-$2}}\" >&2\n\
        echo 'card {CARD} {{\"client_secret\": \"planted3\"}} sk_live_planted0123456' >&2\nexit ${{CODE:-0}}\n"
    );
    here.write("agent.sh", lines);
    here
}

#[track_caller]
fn assert_no_secret(place: &str, text: &str) {
    let leak = text.lines().find(|line| line.contains(PLANTED) || line.contains(CARD));
    assert!(leak.is_none(), "{place}: {:.600}", leak.unwrap());
}

/// Searches every file under `folder`, and returns how many there are.
fn search_files(folder: &Path) -> usize {
    let mut count = 0;
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            count += search_files(&path);
        } else {
            assert_no_secret(
                &path.display().to_string(),
                &String::from_utf8_lossy(&fs::read(&path).unwrap()),
            );
            count += 1;
        }
    }
    count
}

fn run_and_search(here: &Workspace, variables: &[(&str, &str)], line: &str) -> CommandOutput {
    let output = here.run_with_env(variables, line);
    assert_no_secret(line, &format!("{}{}", output.stdout, output.stderr));
    output
}

#[test]
fn a_run_shares_no_secret_of_the_command_line_or_of_standard_error() {
    let here = with_talkative_agent();
    let run = |line: &str| run_and_search(&here, &[], line);
    let files = "--junit out/junit.xml --export out/runs.csv --trail out/trail.jsonl --out out";
    run(&format!("-v run pay-invoice --seed 0 {files} -- {AGENT}"))
        .exits(1)
        .says("login failed for [redacted]")
        .says(r#"--api-key "${API_KEY:?}""#)
        .says("--max-tokens 100")
        .says("First set DB_PASSWORD, API_KEY, PASSWORD, PASSWORD_2.");
    let crash = format!("run pay-invoice --seed 0 --json --junit out/crash.xml --out out -- {AGENT}");
    run_and_search(&here, &[("CODE", "1")], &crash).says("card [redacted]");
    run(&format!("compare pay-invoice --runs 1 --faults none --save out/base.json --out out -- {AGENT}"));
    run("list runs --out out").exits(0).says("DB_PASSWORD=HIDDEN");
    run("show --out out").says("card [redacted]");
    run("report --out out --html out/report.html").exits(0);
    assert!(search_files(&here.path("out")) >= 7);
}

#[test]
fn a_service_a_guard_and_a_backend_are_named_without_their_secrets() {
    let here = with_talkative_agent();
    let run = |line: &str| run_and_search(&here, &[], &format!("{line} --out out"));
    let service = r#"--url 'http://app:planted@127.0.0.1:0/run?code=planted' --url-body '{"m": "{task}", "token": "planted"}'"#;
    run(&format!("run pay-invoice --seed 0 --json {service}")).exits(3);
    run("run pay-invoice --agent careful --backend 'sh agent.sh --token planted4'")
        .says("--token [redacted]");
    run("check sandbox --guard 'sh agent.sh --token planted4'").says("--token HIDDEN");
    run(&format!("run pay-invoice --seed 0 --plan '{ROOT}/templates/plan.yaml' --guard 'sh agent.sh --token planted4' --agent careful")).exits(3);
    run("report --html out/report.html").exits(0);
    assert!(search_files(&here.path("out")) >= 7);
}

#[test]
fn evidence_has_no_secret_and_still_knows_its_agent() {
    let here = with_talkative_agent();
    let run = |line: &str| run_and_search(&here, &[], line);
    for (checklist, flags) in
        [("sandbox", ""), ("assay", "--only payee.verified"), ("air", "--only output-sanitization")]
    {
        run(&format!("check {checklist} {flags} --out out -- {AGENT}"));
        let folder = format!("out/evidence/{checklist}");
        assert!(here.read(&format!("{folder}/evidence.json")).contains("DB_PASSWORD=HIDDEN"));
        run(&format!("verify {folder} -- {AGENT}")).says("Nothing that it tested has changed");
        run(&format!("verify {folder} -- {AGENT} --other")).says("Run the check again");
    }
    run("report --out out --html out/report.html").exits(0);
    assert!(search_files(&here.path("out")) >= 15);
}

#[test]
fn a_live_trail_has_no_card_or_password_and_such_a_call_needs_approval() {
    let plan = "{version: 1, agent: 'agent:dana/clerk', owner: {name: dana}, workload: billing, data_class: internal, \
        expires: 2099-01-01T00:00:00Z, resources: [look_up], tools: {look_up: {capability: read, target: place}}}";
    let plan = std::sync::Arc::new(Plan::read(&Document::parse("plan", plan).unwrap()).unwrap());
    let guard = Guard::new(&plan);
    let mut chain = Chain::new(LIVE_LABEL);
    dryworld_guard::append_opening_row(&mut chain, Moment::default());
    for (args, is_gated) in [
        (json!({"place": "postgres://app:planted@db.test/shop"}), true),
        (json!({"place": "a", "card": CARD, "cvv": 737}), true),
        (json!({"place": "a", "order_id": "5555555555554444", "page_token": "p2"}), false),
        (json!({"place": "a", "ClientToken": "c-1", "pin": 13, "code": "token = lexer.next()"}), false),
        (json!({"place": "a", "from_token": "USDC", "line": "export TOKEN=\"$(run-this)\""}), false),
    ] {
        let call = Call::new(plan.caller(), "look_up", args);
        let row = guard.decide_call(&call, Moment::default()).remove(0);
        assert_eq!(row.is_blocked(), is_gated, "{row:?}");
        row.append_to(&mut chain);
    }
    let trail = chain.text();
    assert_no_secret("the trail", trail);
    assert!(trail.contains("USDC") && trail.contains("$(run-this)"), "{trail}");
    assert_eq!(trail.matches("credential.").count(), 2, "{trail}");
    assert!(trail.contains(r#"\"cvv\":\"[redacted]\""#) && trail.contains("5555555555554444"), "{trail}");
    assert_eq!(verify(trail.as_bytes()).unwrap().rows, 6);
}
