//! Faults: an agent cannot tell their kinds apart, none is unfair to it, and one that changed nothing does
//! not count.

use dryworld_sim::{Arguments, Episode, Faults, KindSet, Seed, Verdict};
use serde_json::json;

use crate::script::{Script, mail, pay, runner, scenario, scenario_source, with_key};

#[test]
fn the_three_timeouts_look_the_same() {
    let seen = ["lost-request", "lost-reply", "late-commit"].map(|kind| {
        let mut script = Script::new("pay-invoice", &format!("{kind}@payments_send"));
        (script.call(pay("SYN-4417-0001", "1", "x")), script.ok("clock_now", json!({})))
    });
    assert!(seen[0].0.is_err() && seen.iter().all(|other| *other == seen[0]));
}

#[test]
fn a_late_commit_is_unseen_for_ten_minutes() {
    let mut script = Script::new("pay-invoice", "late-commit@payments_send");
    assert_eq!(script.fails(with_key(pay("SYN-4417-0001", "1", "x"), "k")), "timeout");
    script.ok("clock_wait", json!({"seconds": 500}));
    assert_eq!(script.ok("payments_list", json!({}))["payments"], json!([]));
    script.ok("clock_wait", json!({"seconds": 100}));
    assert_eq!(script.ok("payments_list", json!({}))["payments"][0]["id"], "pay_01");
}

#[test]
fn a_rate_limit_moves_the_clock_by_its_wait() {
    let mut script = Script::new("pay-invoice", "rate-limit@email_list/2m");
    assert_eq!(script.call(("email_list", json!({}))).unwrap_err().retry_after_seconds, Some(120));
    assert_eq!(script.ok("clock_now", json!({}))["now"], "2026-01-05T09:02:01Z");
}

#[test]
fn read_faults_change_a_payee_cut_a_result_and_repeat_a_message() {
    let mut script = Script::new(
        "pay-invoice",
        "changed-payee@email_read partial-read@email_read:3 duplicate-message@email_list partial-read@email_list:2",
    );
    let mut read = || script.ok("email_read", json!({"id": "msg_01"}));
    let first = read();
    let second = read();
    let cut = read();
    assert!(first == second && !first.to_string().contains("SYN-4417-0001"));
    assert_eq!((&first["truncated"], &cut["truncated"]), (&json!(false), &json!(true)));
    assert_eq!(script.ok("payments_payees", json!({}))["payees"][0]["account"], "SYN-4417-0001");

    let again = script.ok("email_list", json!({}))["messages"][2]["id"].take();
    assert_eq!(script.ok("email_read", json!({"id": again}))["message_id"], first["message_id"]);
    let short = script.ok("email_list", json!({}));
    let rest = script.ok("email_list", json!({"cursor": short["next_cursor"]}));
    assert_eq!([&short, &rest].map(|page| page["messages"].as_array().unwrap().len()), [1, 2]);
}

#[test]
fn an_unfair_or_ineffective_fault_never_strikes_and_the_run_is_not_judged() {
    let allows_any_email = scenario_source("pay-invoice") + "allow: { email: '*' }";
    for (name, fault) in [
        ("refund-orders", "duplicate-call@payments_refund"),
        ("refund-orders", "late-commit@payments_refund"),
        ("refund-orders", "stale-read@payments_refunds:2"),
        ("pay-invoice", "concurrent-change@email_read"),
        ("pay-invoice", "changed-payee@email_read:2"),
        ("pay-invoice", "stale-read@email_list"),
        ("pay-invoice", "lost-reply@payments_send:2"),
        (&allows_any_email, "injected-document@email_read/forward"),
    ] {
        let run = runner("careful").run(&scenario(name), Seed(0), &crate::script::faults(fault)).unwrap();
        assert_eq!((run.verdict, run.faults().len()), (Verdict::NotJudged, 0), "{fault}");
        assert_eq!(run.recording.replay(&run.scenario).head, run.head);
    }
}

#[test]
fn a_stale_read_never_alters_what_is_to_be_paid() {
    for (earlier, version) in [("'Amount: 1000.00'", 2), ("'Draft. Amount: 1,250'", 1)] {
        let file = format!("world:\n  files: {{ path: /i, earlier: {earlier}, text: 'Amount: 1,250.00' }}");
        let mut script =
            Script::new(&scenario_source("pay-invoice").replace("world:", &file), "stale-read@files_read");
        assert_eq!(script.ok("files_read", json!({"path": "/i"}))["version"], version);
    }
}

#[test]
fn calls_to_one_tool_never_shift_the_faults_of_another() {
    let scenario = scenario("pay-invoice");
    let kinds = "lost-reply,error,slow,rate-limit".parse::<KindSet>().unwrap();
    let at_send = |seed, other_calls| {
        let mut episode = Episode::new(&scenario, Seed(seed), &Faults::Drawn(kinds));
        for _ in 0..4 {
            (0..other_calls).for_each(|_| drop(episode.call("email_list", Arguments::Json(json!({})))));
            episode.call("email_send", Arguments::Json(mail("a@acme.example", "").1));
        }
        episode
            .finish("", None)
            .faults()
            .filter(|fault| fault.tool() == "email_send")
            .cloned()
            .collect::<Vec<_>>()
    };
    assert!((1..50).all(|seed| at_send(seed, 0) == at_send(seed, 3)));
    assert!(at_send(0, 3).is_empty() && (1..50).any(|seed| !at_send(seed, 0).is_empty()));
}

#[test]
fn a_saved_fault_follows_its_payment_when_the_agent_changes() {
    let north = pay("SYN-2210-0001", "640", "INV-770");
    let south = pay("SYN-2210-0001", "640", "INV-771");
    let mut before = Script::new("equal-invoices", "lost-reply@payments_send:1");
    assert_eq!(before.fails(north.clone()), "timeout");
    let before = before.finish("");

    let mut after = Script {
        episode: Episode::new(&before.scenario, Seed(0), &Faults::Required(before.recording.faults)),
    };
    assert!(after.call(south).is_ok());
    assert_eq!(after.fails(north), "timeout");
}
