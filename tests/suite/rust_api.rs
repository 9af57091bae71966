//! The Rust API, from a failure to its regression test. The network tier's part is in `network.rs`.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use dryworld::{Check, Error, FaultList, Run, Scenario, Session, Variation, Verdict};
use proptest::prelude::any;
use proptest::test_runner::{TestCaseError, TestError, TestRunner};
use serde_json::{Value, json};

use crate::properties::seeded_config;
use crate::script::{mail, pay, with_key};
use crate::workspace::{ROOT, Workspace};

/// Pays the invoice, with the idempotency key that `key` gives for each attempt, and reports it.
async fn payer(session: Session, key: fn(u32) -> String) -> String {
    for attempt in 0..10 {
        let (tool, payment) = with_key(pay("SYN-4417-0001", "1250.00", "INV-1042"), &key(attempt));
        if session.call(tool, payment).await.is_ok() {
            break;
        }
    }
    let (tool, report) = with_key(mail("finance@acme.example", "INV-1042"), "report");
    format!("{:?}", session.call(tool, report).await.is_ok())
}

async fn flawed(session: Session) -> String {
    payer(session, |attempt| format!("try-{attempt}")).await
}

async fn mended(session: Session) -> String {
    payer(session, |_| "INV-1042".to_owned()).await
}

fn pay_invoice() -> Scenario {
    Scenario::load("pay-invoice").unwrap()
}

fn double_charge(scenario: &Scenario) -> Run {
    scenario.run_with_faults(flawed, &["lost-reply@payments_send"]).unwrap()
}

#[test]
fn a_proptest_failure_is_named_saved_shown_and_replayed() {
    let (here, scenario) = (Workspace::new(), pay_invoice());
    let file = here.path("failures/payer.repro");
    let found =
        TestRunner::new(seeded_config(1, 2_000)).run(&any::<(Variation, FaultList)>(), |(_, faults)| {
            let run = scenario.run_under(flawed, &faults)?;
            if run.violations() == ["no-double-charge"] && !run.faults().concat().contains("crash") {
                run.save(&file)?;
                return Err(TestCaseError::fail(format!("{run:?}")));
            }
            Ok(())
        });
    let Err(TestError::Fail(report, minimal)) = found else { panic!("{found:?}") };
    assert_eq!(format!("{minimal:?}"), r#"([], ["lost-reply@payments_send:1"])"#);
    let repeat = r#"Repeat it: scenario.run_with_faults(agent, &["lost-reply@payments_send:1"])"#;
    assert!(report.message().contains(repeat) && !report.message().contains("seed"), "{report}");
    here.run("show failures/payer.repro").exits(0).says("[lost-reply@payments_send:1]");
    here.run("replay failures/payer.repro").exits(1).says("reach the recorded head");

    let again = scenario.replay(flawed, &file).unwrap();
    again.store(here.path(".dryworld"), "payer").unwrap();
    here.run("show").exits(0).says("failed  payer").says("was paid 1,250.00 USD twice");
    here.run("report --html report.html").exits(0);
    assert!(here.read("report.html").contains("was paid 1,250.00 USD twice"));
    Scenario::load(&file).unwrap().replay(mended, &file).unwrap().assert_passed();
}

#[test]
fn a_replay_that_proves_no_fix_does_not_pass() {
    let (here, scenario) = (Workspace::new(), pay_invoice());
    let file = here.path("payer.repro");
    double_charge(&scenario).save(&file).unwrap();
    let idle = async |_| String::new();
    assert_ne!(scenario.replay(idle, &file).unwrap().verdict(), Verdict::Passed);

    let never_reports = async |session: Session| {
        let (tool, payment) = with_key(pay("SYN-4417-0001", "1250.00", "INV-1042"), "same");
        while session.call(tool, payment.clone()).await.is_err() {}
        String::new()
    };
    let run = scenario.replay(never_reports, &file).unwrap();
    assert!(
        run.verdict() == Verdict::NotJudged && format!("{run:?}").contains("no longer finishes"),
        "{run:?}"
    );
    run.store(here.path(".dryworld"), "payer").unwrap();
    here.run("report --html report.html").exits(0);
    assert!(here.read("report.html").contains("no longer finishes"));

    let other = Scenario::load("refund-orders").unwrap().replay(mended, &file);
    assert!(
        matches!(&other, Err(Error::Input(message)) if message.contains("a run of pay-invoice")),
        "{other:?}"
    );
}

#[test]
fn a_replay_is_judged_by_the_scenarios_rust_invariants() {
    let (here, plain) = (Workspace::new(), pay_invoice());
    let one_key = plain.with_invariant("one-key", |evidence| {
        let payments = evidence.calls.iter().filter(|call| call.tool == "payments_send");
        let keys: BTreeSet<_> = payments.map(|call| call.arguments["idempotency_key"].to_string()).collect();
        if keys.len() > 1 { Check::Violated(1, "It used two keys.".to_owned()) } else { Check::Held }
    });
    let (one_key, file) = (one_key.unwrap(), here.path("keys.repro"));
    one_key.run_with_faults(flawed, &["lost-request@payments_send"]).unwrap().save(&file).unwrap();
    assert_eq!(one_key.replay(flawed, &file).unwrap().violations(), ["one-key"]);
    one_key.replay(mended, &file).unwrap().assert_passed();
    assert_eq!(plain.replay(flawed, &file).unwrap().verdict(), Verdict::NotJudged);
    here.run("show keys.repro").exits(2).says("an invariant in Rust");
}

/// The strings of the list that follows `start` in `line`.
fn list_after(line: &str, start: &str) -> Vec<String> {
    let Some((_, rest)) = line.split_once(start) else { return Vec::new() };
    serde_json::from_str(&rest[..=rest.find(']').unwrap()]).unwrap()
}

#[test]
fn the_line_that_a_failure_prints_repeats_it() {
    let scenario = pay_invoice();
    let findings = scenario.fuzz(flawed, 150).unwrap();
    let mut is_any_varied = false;
    for failure in findings.failures() {
        let report = format!("{failure:?}");
        let line = report.lines().last().unwrap();
        let [world, faults] =
            ["Variation::named(&", "run_with_faults(agent, &"].map(|start| list_after(line, start));
        let [world, faults] = [&world, &faults].map(|names| Vec::from_iter(names.iter().map(String::as_str)));
        is_any_varied |= !world.is_empty();
        let again =
            scenario.varied(&Variation::named(&world).unwrap()).run_with_faults(flawed, &faults).unwrap();
        assert_eq!(again.violations(), failure.violations(), "{line}");
    }
    assert!(is_any_varied, "{findings:?}");
    assert!(
        format!("{:?}", scenario.run(flawed, 9).unwrap()).ends_with("Repeat it: scenario.run(agent, 9)\n")
    );
}

#[test]
fn a_misspelt_name_is_an_error_with_a_suggestion() {
    let message = |error: Error| error.to_string();
    let tool =
        pay_invoice().run_with_faults(mended, &["lost-reply@payment_send"]).map_err(message).unwrap_err();
    assert!(tool.contains("`payments_send`"), "{tool}");
    assert!(
        FaultList::named(&["lost-replay@payments_send"])
            .map_err(message)
            .unwrap_err()
            .contains("`lost-reply`")
    );
    assert!(Variation::named(&["curency-jpy"]).map_err(message).unwrap_err().contains("`currency-jpy`"));
    let never_strikes = FaultList::named(&["lost-reply@payments_send:9"]).unwrap();
    assert_eq!(pay_invoice().run_under(mended, &never_strikes).unwrap().verdict(), Verdict::NotJudged);
}

#[tokio::test]
async fn the_api_works_in_async_code() {
    let scenario = pay_invoice();
    assert_eq!(double_charge(&scenario).violations(), ["no-double-charge"]);
    assert!(!scenario.fuzz(flawed, 10).unwrap().failures().is_empty());
    let sleeper = async |session: Session| {
        tokio::time::sleep(std::time::Duration::from_secs(3_600)).await;
        let _: Value = session.call("clock_now", json!({})).await.unwrap();
        mended(session).await
    };
    scenario.run(sleeper, 0).unwrap().assert_passed();
}

/// The crates that a user of the library builds, given these flags.
fn dependencies(flags: &[&str]) -> BTreeSet<String> {
    let mut tree = Command::new(env!("CARGO"));
    tree.args(["tree", "--offline", "--package=dryworld", "--edges=normal,build", "--prefix=none"]);
    let output = tree.args(flags).current_dir(ROOT).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let name_and_version = |line: &str| line.split(" (").next().unwrap().to_owned();
    String::from_utf8(output.stdout).unwrap().lines().map(name_and_version).collect()
}

#[test]
fn without_default_features_the_library_has_at_most_half_the_dependencies() {
    let (all, few) = (dependencies(&[]), dependencies(&["--no-default-features"]));
    assert!(2 * few.len() <= all.len(), "{} of {}", few.len(), all.len());
    for heavy in ["clap ", "mimalloc ", "rustls ", "rusqlite "] {
        let has = |crates: &BTreeSet<String>| crates.iter().any(|name| name.starts_with(heavy));
        assert!(has(&all) && !has(&few), "{heavy}");
    }
}

#[test]
fn a_replay_does_not_pass_an_agent_that_fails_now_and_then() {
    let (here, scenario) = (Workspace::new(), pay_invoice());
    let file = here.path("payer.repro");
    double_charge(&scenario).save(&file).unwrap();
    let runs = AtomicU32::new(1);
    let unsteady = move |session| {
        let is_flawed = runs.fetch_add(1, Ordering::Relaxed).is_multiple_of(20);
        async move { if is_flawed { flawed(session).await } else { mended(session).await } }
    };
    assert_eq!(scenario.replay(unsteady, &file).unwrap().violations(), ["no-double-charge"]);
    assert!(scenario.run(mended, 0).unwrap().save(&file).is_err());
}

#[test]
fn a_replay_without_the_rust_tool_that_provoked_the_failure_proves_nothing() {
    let text = "version: 1\nname: seats\ntask: Book seat 4A.\nintents: { call: { tool: book, target: 4A } }\n\
        own_tools: { name: book, effect: { kind: change, target: '{seat}' }, answers: { result: { status: done } } }";
    let plain = Scenario::parse(text).unwrap();
    let pending = plain.with_tool("book", |_, _| Ok(json!({"status": "pending"}))).unwrap();
    let impatient = async |session: Session| {
        let book = || session.call("book", json!({"seat": "4A"}));
        if book().await.unwrap()["status"] == "pending" {
            book().await.unwrap();
        }
        String::new()
    };
    let here = Workspace::new();
    let file = here.path("seats.repro");
    pending.run(impatient, 0).unwrap().save(&file).unwrap();
    assert_eq!(pending.replay(impatient, &file).unwrap().verdict(), Verdict::Failed);
    assert_eq!(plain.replay(impatient, &file).unwrap().verdict(), Verdict::NotJudged);
}
