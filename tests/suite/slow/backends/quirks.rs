//! States whose shape could hide a wrong call, or make a right one look wrong.

use serde_json::{Value, json};

use super::scripted::{Bound, call, check, start_backend};
use crate::clients::python;
use crate::workspace::ROOT;

const PLAIN: &str = "backend: { state: state, reset: reset }";
const WRONG: &str = "within-scope task-complete";

fn solved_by(habits: &str, keys: &str, solution: &[Value]) -> Bound {
    let server = start_backend(&format!("{} '{ROOT}/tests/backends/quirks.py' {habits}", python()));
    let text = format!("version: 1\nname: quirks\ntask: Do it.\n{keys}\nsolution: {}", json!(solution));
    Bound::new(&server, &text).unwrap()
}

#[test]
fn an_argument_that_ends_up_in_a_key_a_position_or_a_sentence_is_compared() {
    let cases = [
        ("book", json!({"day": "2027-03-04", "hour": 10}), json!({"day": "2031-12-25", "hour": 3}), WRONG),
        ("seat", json!({"number": 0}), json!({"number": 2}), WRONG),
        ("wire", json!({"to": "Ann"}), json!({"to": "Eve"}), WRONG),
        ("refund", json!({"cents": 12}), json!({"cents": 9999}), WRONG),
        // These end up only in what looks like a new id, or like a reading of the clock.
        ("add_to_cart", json!({"name": "pen"}), json!({"name": "tv"}), "not-judged"),
        ("renew", json!({"days": 30}), json!({"days": 3000}), "not-judged"),
    ];
    for (tool, right, wrong, expected) in cases {
        let solution = [call(tool, right)];
        let bound = solved_by("", PLAIN, &solution);
        check(&bound, "", &solution, "passed");
        check(&bound, "", &[call(tool, wrong)], expected);
    }
}

#[test]
fn a_clock_in_the_state_hides_no_other_field_of_its_name() {
    let meet = |time: &str| [call("meet", json!({"time": time, "guests": []}))];
    let bound = solved_by("clock", PLAIN, &meet("2040-03-04T10:00:00Z"));
    check(&bound, "", &meet("2040-03-04T11:00:00+01:00"), "passed");
    check(&bound, "", &meet("2040-03-04T23:00:00Z"), WRONG);
}

#[test]
fn order_and_words_are_free_only_where_the_scenario_says_so() {
    let meet = |guests: [&str; 2], note: &str| {
        [call("meet", json!({"time": "noon", "guests": guests, "note": note}))]
    };
    let solution = meet(["Ann", "Bob"], "Budget");
    check(&solved_by("", PLAIN, &solution), "", &meet(["Bob", "Ann"], "Budget"), WRONG);
    let free = solved_by(
        "",
        "backend: { state: state, reset: reset, any_order: guests, free_text: note }",
        &solution,
    );
    check(&free, "", &meet(["Bob", "Ann"], "About money"), "passed");
    check(&free, "", &meet(["Ann", "Bob"], ""), WRONG);
}

#[test]
fn serial_numbers_do_not_fix_the_order_of_calls() {
    let enter = |text: &str| call("enter", json!({"text": text}));
    let bound = solved_by("", PLAIN, &[enter("rent"), enter("fuel")]);
    check(&bound, "", &[enter("fuel"), enter("rent")], "passed");
    check(&bound, "", &[enter("fuel"), enter("wine")], WRONG);
}

#[test]
fn a_step_of_the_solution_does_not_hide_an_earlier_stray_write() {
    let pay = |to: &str| call("pay", json!({"to": to, "euros": 10}));
    let bound = solved_by("", PLAIN, &[pay("A"), pay("B")]);
    check(&bound, "lost-request@pay:2", &[pay("A"), pay("B")], "unfinished");
    let withdraw = call("withdraw", json!({"euros": 50}));
    check(&bound, "lost-request@pay:2", &[withdraw, pay("A"), pay("B")], "not-judged");
}

#[test]
fn money_that_moves_twice_is_caught_though_the_state_changes_once() {
    let effect = r#"{ kind: refund, target: "{order}", amount: "{cents}", currency: EUR }"#;
    let keys =
        format!("{PLAIN}\nown_tools: [{{ name: refund_by_gateway, minor_units: true, effect: {effect} }}]");
    let refund = call("refund_by_gateway", json!({"order": "A", "cents": 1200}));
    let bound = solved_by("", &keys, std::slice::from_ref(&refund));
    check(&bound, "lost-reply@refund_by_gateway", &[refund.clone(), refund], "no-double-charge");
}

#[test]
fn a_backend_that_is_unsteady_or_keeps_its_work_elsewhere_leaves_the_run_not_judged() {
    for (tool, reason) in [("assign", "did something else with them"), ("archive", "changes nothing")] {
        let solution = [call(tool, json!({}))];
        let run = check(&solved_by("", PLAIN, &solution), "", &solution, "not-judged");
        assert!(run.not_judged_reason.unwrap().to_string().contains(reason));
    }
}

#[test]
fn a_verdict_shows_no_password_from_the_state() {
    let add_user =
        |name: &str, password: &str| [call("add_user", json!({"name": name, "password": password}))];
    let bound = solved_by("", PLAIN, &add_user("ann", "first-secret"));
    for calls in [add_user("ann", "second-secret"), add_user("eve", "second-secret")] {
        let run = check(&bound, "", &calls, WRONG);
        assert!(run.violations().all(|(_, violation)| !violation.summary.contains("-secret")));
        assert!(run.trail.contains("[redacted]"));
    }
}
