//! The trail's segments, its loss, and a stop that cannot be written.

use std::fs;

use serde_json::{Value, json};

use super::rig::{GUARD, Guard, order, request_in, status, stdio_server, with_plan};
use crate::workspace::{CommandOutput, DRYWORLD, Workspace};

const DAILY_LIMIT: &str = "money: { approval_above: 100.00 USD, daily: 100.00 USD }\n";
const GET: &str = r#"{"id":"1"}"#;
const NO_ROOM: &str = "trap '' XFSZ; ulimit -f 0;";

/// The names in the state folder that start with `prefix`, in order.
fn files(here: &Workspace, prefix: &str) -> Vec<String> {
    let names = fs::read_dir(here.path("state"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<String> =
        names.filter(|name| name.starts_with(prefix)).map(|name| format!("state/{name}")).collect();
    names.sort();
    names
}

fn small_segments(here: &Workspace) -> Guard {
    Guard::start(here, "--segment-size 4", &stdio_server("both"))
}

fn fill_segments(guard: &Guard) {
    for _ in 0..15 {
        assert_eq!(guard.call("get", GET), "ok");
    }
}

#[test]
fn segments_verify_as_one_and_a_start_needs_only_the_last() {
    let here = with_plan(DAILY_LIMIT);
    let guard = small_segments(&here);
    assert_eq!(guard.call("refund", r#"{"id":"o","cents":9000}"#), "ok");
    for (id, decision) in [("yes", "approve"), ("no", "deny")] {
        let request = request_in(&guard.call("gated", &format!(r#"{{"id":"{id}"}}"#))).unwrap();
        order(&here, &format!("{decision} {request}")).exits(0);
    }
    fill_segments(&guard);
    drop(guard);
    let sealed = files(&here, "trail-");
    assert!(sealed.len() >= 3, "{sealed:?}");
    here.run("verify state/trail.jsonl").exits(3).says("are intact");
    here.run("guard export copy --plan plan.yaml --state state --sign dana.key").exits(0);
    here.run("verify copy --key dana.key.pub").exits(0);
    let joined: String = sealed.iter().map(|name| here.read(name)).collect();
    assert!(here.read("copy").starts_with(&(joined + &here.read("state/trail.jsonl"))));

    here.write(&sealed[1], here.read(&sealed[1]).replacen("allowed", "blocked", 1));
    here.run("verify state/trail.jsonl").exits(1).says("was changed").says(&sealed[1]);
    here.run("guard export copy --plan plan.yaml --state state").exits(1).says(&sealed[1]);
    sealed.iter().for_each(|name| fs::remove_file(here.path(name)).unwrap());
    here.run("verify state/trail.jsonl").exits(1).says("are missing");

    let guard = small_segments(&here);
    assert!(guard.call("refund", r#"{"id":"o","cents":1001}"#).contains("money.daily"));
    assert!(guard.call("gated", r#"{"id":"no"}"#).contains("dana denied"));
    assert_eq!(guard.call("gated", r#"{"id":"yes"}"#), "ok");
    assert!(guard.call("gated", r#"{"id":"yes"}"#).contains("apr-3"));
    drop(guard);
    fs::remove_file(here.path(&files(&here, "checkpoint-")[0])).unwrap();
    here.run(&format!("{GUARD} -- cat")).exits(1).says("trail-000000000000.jsonl is missing");
}

#[test]
fn an_agent_that_was_away_keeps_its_stop_and_a_checkpoint_cannot_approve() {
    let here = with_plan("");
    let guard = small_segments(&here);
    here.write("other.yaml", here.read("plan.yaml").replace("acme/a", "acme/b"));
    here.run("guard stop --plan other.yaml --state state --sign dana.key").exits(0);
    let request = request_in(&guard.call("gated", GET)).unwrap();
    order(&here, &format!("deny {request}")).exits(0);
    fill_segments(&guard);
    drop(guard);
    here.run("guard status --plan other.yaml --state state").exits(0).says("stopped by dana");

    let name = files(&here, "checkpoint-").remove(0);
    let mut checkpoint: Value = serde_json::from_str(&here.read(&name)).unwrap();
    checkpoint["decisions"][0]["row"]["action"] = json!("approval.grant");
    checkpoint["state"]["approvals"][0]["answer"] =
        json!({"granted": true, "by": "dana", "at": "2026-01-01"});
    here.write(&name, checkpoint.to_string());
    assert!(small_segments(&here).call("gated", GET).contains("must approve"));
}

#[test]
fn a_trail_that_is_moved_away_or_cut_short_is_noticed_and_can_still_be_stopped() {
    let here = with_plan(DAILY_LIMIT);
    let guard = Guard::start(&here, "", &stdio_server("both"));
    assert_eq!(guard.call("refund", r#"{"id":"o","cents":9000}"#), "ok");
    fs::rename(here.path("state/trail.jsonl"), here.path("moved")).unwrap();
    assert!(guard.call("get", GET).contains("cannot keep its audit trail"));
    assert_eq!(guard.health(), "trail");
    here.write("state/trail.jsonl", here.read("moved"));
    assert_eq!((guard.health(), guard.call("get", GET)), ("ok".to_owned(), "ok".to_owned()));
    drop(guard);
    fs::rename(here.path("state/trail.jsonl"), here.path("moved")).unwrap();
    here.run(&format!("{GUARD} -- cat")).exits(1).says("trail.jsonl is missing").says("Put it back");
    order(&here, "stop").exits(0).says("The stop holds");
    here.write("state/trail.jsonl", here.read("moved").split_inclusive('\n').take(2).collect::<String>());
    here.run(&format!("{GUARD} -- cat")).exits(1).says("has lost rows");

    fs::rename(here.path("moved"), here.path("state/trail.jsonl")).unwrap();
    let guard = Guard::start(&here, "", &stdio_server("both"));
    assert!(guard.call("get", GET).contains("dana has stopped the agent"));
    order(&here, "resume").exits(0);
    assert!(guard.call("refund", r#"{"id":"o","cents":1001}"#).contains("money.daily"));
}

#[test]
fn a_stop_holds_when_not_a_byte_can_be_written_and_after_there_is_room_again() {
    let here = with_plan("");
    let guard = Guard::start_after(&here, "trap '' XFSZ; ulimit -f 12;", "", &stdio_server("both"));
    while guard.call("get", GET) == "ok" {}
    assert_eq!(guard.health(), "trail");
    let stop = format!(
        "{NO_ROOM} exec '{DRYWORLD}' guard stop --all --plan plan.yaml --state state --sign dana.key"
    );
    CommandOutput::of(here.program("sh -c").arg(stop).output().unwrap()).exits(0).says("The stop holds");
    drop(guard);

    let guard = Guard::start(&here, "", &stdio_server("both"));
    assert!(guard.call("get", GET).contains("has stopped the agent"));
    assert!(status(&here)["stopped_by"].is_string() && files(&here, "stop-").is_empty());
    order(&here, "resume").exits(0);
    assert_eq!(guard.call("get", GET), "ok");
}
