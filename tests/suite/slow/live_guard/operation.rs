//! Restarts of the server, shutdowns, limits, health and metrics, and the user whom the agent serves.

use std::thread;

use rustix::process::Signal;

use super::client::{call_text, read_http, send_http, text_of};
use super::rig::{
    GUARD, Guard, HttpServer, kill_stdio_server, order, request_in, server_log, status, stdio_server, trail,
    with_plan,
};
use crate::workspace::{has_exited, signal, wait_until};

const DAILY_LIMIT: &str = "money: { approval_above: 100.00 USD, daily: 100.00 USD }\n";
const REFUND: &str = r#"{"id":"o","cents":3000}"#;

#[test]
fn it_outlives_a_server_at_a_url_and_counts_only_what_it_may_have_sent() {
    let here = with_plan(DAILY_LIMIT);
    let server = HttpServer::start(&here, "handshake", 0);
    let (guard, port) = (Guard::start(&here, "", &server.url()), server.port);
    assert_eq!((guard.call("refund", REFUND), guard.health()), ("ok".to_owned(), "ok".to_owned()));
    order(&here, &format!("approve {}", request_in(&guard.call("gated", r#"{"id":"1"}"#)).unwrap())).exits(0);

    drop(server);
    assert_eq!(guard.health(), "server");
    thread::scope(|scope| {
        for (tool, arguments) in [("refund", REFUND), ("refund", REFUND), ("gated", r#"{"id":"1"}"#)] {
            let guard = &guard;
            scope.spawn(move || assert!(guard.call(tool, arguments).contains("was not sent")));
        }
    });
    assert_eq!(status(&here)["steps"], 1);

    let server = HttpServer::start(&here, "handshake", port);
    assert_eq!((guard.call("gated", r#"{"id":"1"}"#), guard.health()), ("ok".to_owned(), "ok".to_owned()));
    drop(server);
    let _server = HttpServer::start(&here, "handshake", port);
    assert_eq!([guard.call("refund", REFUND), guard.call("refund", REFUND)], ["ok", "ok"]);
    assert!(guard.call("refund", REFUND).contains("money.daily"));
    assert_eq!(server_log(&here).matches("refund").count(), 3);
    assert!(
        here.read("guard.log").contains("cannot be reached")
            && here.read("guard.log").contains("new session")
    );
    let metrics = guard.get("metrics").body;
    assert!(
        metrics.contains("dryworld_guard_rows_total{step=\"result\",outcome=\"not-sent\",bound=\"\"} 3\n"),
        "{metrics}"
    );
    assert!(metrics.contains("outcome=\"blocked\",bound=\"money\"} 1\n") && metrics.contains("_healthy 1\n"));
}

#[test]
fn an_answer_that_only_looks_like_a_refusal_is_counted() {
    let here = with_plan("");
    let server = HttpServer::start(&here, "handshake", 0);
    let guard = Guard::start(&here, "", &server.url());
    // A 404 with no response is a session that has ended, so the call is sent once more, and no more than that.
    for (code, arrivals) in [(303, 1), (400, 1), (500, 1), (404, 2)] {
        let arguments = format!(r#"{{"id":"1","status":{code}}}"#);
        assert!(!guard.call("put", &arguments).contains("not sent"), "{code}");
        assert_eq!(server_log(&here).matches(&arguments).count(), arrivals, "{code}");
    }
    assert_eq!(status(&here)["steps"], 4);
}

#[test]
fn a_server_that_dies_is_noticed_while_its_child_holds_its_output() {
    let here = with_plan("");
    here.write("server.sh", format!("sleep 600 & echo $! > child.pid; exec {}", stdio_server("both")));
    let guard = Guard::start(&here, "", "sh server.sh");
    let child = here.wait_for_pid("child.pid");
    assert!(guard.call("put", r#"{"id":"1","do":"die"}"#).contains("may have taken effect"));
    wait_until(|| has_exited(child));
}

#[test]
fn it_starts_a_server_again_and_never_repeats_a_call_that_may_have_happened() {
    let here = with_plan(DAILY_LIMIT);
    let guard = Guard::start(&here, "", &stdio_server("handshake"));
    assert_eq!(guard.call("refund", REFUND), "ok");
    let pid = kill_stdio_server(&here);
    wait_until(|| has_exited(pid));
    assert_eq!(guard.call("refund", REFUND), "ok");
    assert!(guard.call("refund", r#"{"id":"o","cents":3000,"do":"die"}"#).contains("may have taken effect"));
    assert!(guard.call("refund", REFUND).contains("money.daily"));
    assert_eq!(guard.call("get", r#"{"id":"1"}"#), "ok");
    assert_eq!(server_log(&here).matches("refund").count(), 3);
    assert_eq!(server_log(&here).matches("notifications/initialized").count(), 3);

    here.run(&format!("{GUARD} --listen http://127.0.0.1:0/a-token-for-this-test -- false"))
        .exits(3)
        .says("before it answered");
    here.run(&format!("{GUARD} -- false")).exits(3);
}

#[test]
fn sigterm_lets_a_call_finish_and_cuts_off_one_that_outlasts_the_drain() {
    let here = with_plan("");
    let mut guard = Guard::start(&here, "--drain 2s", &stdio_server("both"));
    let start = |arguments: &str| send_http(&guard.url, "POST", "", &call_text("put", arguments)).unwrap();
    let calls = [start(r#"{"id":"1","do":"wait","for":"go"}"#), start(r#"{"id":"2","do":"hang"}"#)];
    wait_until(|| server_log(&here).matches("tools/call").count() == 2);
    signal(guard.process(), Signal::TERM);
    wait_until(|| guard.health() == "draining");
    assert!(guard.call("get", r#"{"id":"1"}"#).contains("was not sent"));
    here.write("go", "");
    let [finished, cut_off] = calls.map(|call| text_of(&read_http(call).unwrap().body).unwrap());
    assert_eq!(finished, "ok");
    assert!(cut_off.contains("shut down") && cut_off.contains("may have taken effect"), "{cut_off}");
    assert!(guard.process().wait().unwrap().success());
    let results: Vec<_> = trail(&here).into_iter().filter(|row| row["step"] == "result").collect();
    assert_eq!(
        results.iter().map(|row| row["outcome"].as_str().unwrap()).collect::<Vec<_>>(),
        ["ok", "error"]
    );
    assert!(
        server_log(&here).contains("notifications/cancelled")
            && has_exited(here.wait_for_pid("server.log.pid"))
    );
}

#[test]
fn a_message_above_the_limit_is_told_the_limit_and_the_next_call_works() {
    let here = with_plan("");
    let server = HttpServer::start(&here, "both", 0);
    for address in [server.url(), stdio_server("both")] {
        let guard = Guard::start(&here, "", &address);
        let answer = guard.call("get", r#"{"id":"1","do":"big"}"#);
        assert!(answer.contains("limit of 16 MiB") && answer.contains("may have taken effect"), "{answer}");
        assert_eq!(guard.call("get", r#"{"id":"1"}"#), "ok");
    }
}

#[test]
fn health_is_red_while_the_agent_is_stopped_or_has_spent_its_ceiling() {
    let here = with_plan("cost: { ceiling: 0.01 USD, per_call: 0.01 USD }\n");
    let guard = Guard::start(&here, "", &stdio_server("both"));
    assert_eq!(guard.health(), "ok");
    order(&here, "stop").exits(0);
    assert_eq!(guard.health(), "stop");
    order(&here, "resume").exits(0);
    assert_eq!((guard.call("get", r#"{"id":"1"}"#), guard.health()), ("ok".to_owned(), "ceiling".to_owned()));
    assert!(guard.get("metrics").body.contains("dryworld_guard_spent{currency=\"USD\"} 0.01\n"));
}

#[test]
fn an_agent_mails_and_refunds_only_the_customer_whom_it_serves() {
    let here = with_plan("");
    let key = here.read("dana.key.pub");
    let plan = include_str!("../../../plans/customer.yaml")
        .replace("acme/support", "acme/a")
        .replace("workload: support", "workload: w");
    here.write("plan.yaml", plan.replace("name: dana }", &format!("name: dana, key: \"{}\" }}", key.trim())));
    let serving = |flags: &str| Guard::start(&here, flags, &stdio_server("both"));
    let ben = serving("--user email=Ben@mail.example --user orders=ORD-7 --user orders=ORD-8");
    assert_eq!(ben.call("send_email", r#"{"to":["ben@mail.example"]}"#), "ok");
    assert_eq!(ben.call("refund", r#"{"order":"ORD-8","cents":100}"#), "ok");
    for (tool, arguments) in [
        ("send_email", r#"{"to":["ana@customer.example"]}"#),
        ("send_email", r#"{"to":["ben@mail.example"],"cc":["cy@mail.example"]}"#),
        ("get_order", r#"{"id":"ORD-1042"}"#),
        ("refund", r#"{"order":"ORD-77","cents":100}"#),
    ] {
        assert!(ben.call(tool, arguments).contains("No approval lifts this"), "{arguments}");
    }
    assert!(
        serving("").call("send_email", r#"{"to":["ana@customer.example"]}"#).contains("--user email=VALUE")
    );
    assert_eq!(server_log(&here).matches("tools/call").count(), 2);

    // An approval is for one user's conversation.
    let large = r#"{"order":"ORD-7","cents":20000}"#;
    assert!(request_in(&ben.call("refund", large)).is_some());
    assert!(status(&here)["pending"][0]["user"].as_str().unwrap().contains("Ben@mail.example"));
    order(&here, &format!("approve {} --confirm CONFIRM", request_in(&ben.call("refund", large)).unwrap()))
        .exits(0);
    assert!(
        serving("--user email=cy@mail.example --user orders=ORD-7")
            .call("refund", large)
            .contains("must approve")
    );
    assert_eq!(ben.call("refund", large), "ok");
    here.run(&format!("{GUARD} --user emial=a@b.example -- cat")).exits(2).says("`email`");
}

#[test]
fn a_card_and_a_password_in_a_url_stay_out_of_the_trail_and_the_url_needs_an_approval() {
    let here = with_plan("");
    let guard = Guard::start(&here, "", &stdio_server("both"));
    guard.call("put", r#"{"id":"1","card_number":"4111111111111111","cvv":"9731"}"#);
    let block = guard.call("put", r#"{"id":"1","dsn":"postgres://u:s3cretpw99@db.example/x"}"#);
    assert!(block.contains("may send a credential"), "{block}");
    let written = here.read("state/trail.jsonl") + &here.read("guard.log");
    for secret in ["4111111111111111", "\"9731", "s3cretpw99"] {
        assert!(!written.contains(secret), "{secret}");
    }
}
