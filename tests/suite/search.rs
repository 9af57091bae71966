//! `dryworld fuzz`, the same search from the Rust API, and sweeps in shards.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dryworld::{Scenario, Session, Verdict};
use serde_json::{Value, json};

use crate::script::{mail, pay, with_key};
use crate::workspace::{Workspace, doc_block};

const DOUBLE_PAYER: &str = "pay-invoice --agent careful+new-key-on-retry";

#[test]
fn a_failure_is_found_early_and_shrunk_in_faults_and_world() {
    let here = Workspace::new();
    let sweep = here.run(&format!("fuzz {DOUBLE_PAYER} --fail-fast --json")).exits(1).sweep();
    let failure = &sweep["failures"][0];
    assert!(sweep["runs"].as_u64().unwrap() <= 5, "{sweep}");
    assert_eq!(failure["faults"], json!(["lost-reply@payments_send:1"]));
    assert_eq!(sweep["search"]["singles"]["complete"], false);
    assert_eq!(sweep["search"]["unguided"]["runs"], 0);
    let repro = failure["repro"].as_str().unwrap();
    assert!(failure["records_dropped"].as_u64().unwrap() > 0 && !here.read(repro).contains("Kitchen"));
    here.run(&format!("replay {repro}")).exits(1).says("reach the recorded head");
    here.run(&format!("replay {repro} --agent careful")).exits(0);
}

#[test]
fn the_rust_apis_fuzz_finds_and_shrinks_what_the_command_does() {
    let sweep =
        Workspace::new().run(&format!("fuzz {DOUBLE_PAYER} --runs 40 --no-corpus --json")).exits(1).sweep();
    let failures = sweep["failures"].as_array().unwrap();
    // The ids below are those of runs in a shrunk world.
    assert!(failures.iter().any(|failure| failure["records_dropped"].as_u64() > Some(0)), "{sweep}");
    let mut expected: Vec<&str> = failures.iter().map(|failure| failure["id"].as_str().unwrap()).collect();

    let flawed = dryworld_agents::by_name("careful+new-key-on-retry").unwrap();
    let agent = move |session: Session| {
        let flawed = Arc::clone(&flawed);
        async move { flawed.work(session).await }
    };
    let findings = Scenario::load("pay-invoice").unwrap().fuzz(agent, 40).unwrap();
    // A run's id is the start of its head.
    let mut found: Vec<&str> =
        findings.failures().iter().map(|run| &run.head()[..expected[0].len()]).collect();

    expected.sort_unstable();
    found.sort_unstable();
    assert_eq!(found, expected, "{findings:?}");
}

#[test]
fn the_rust_apis_fuzz_runs_a_failure_again_and_says_if_it_does_not_recur() {
    let has_failed = Arc::new(AtomicBool::new(false));
    let pays_twice_once = move |session: Session| {
        let keys: &[&str] = if has_failed.swap(true, Ordering::SeqCst) { &["a"] } else { &["a", "b"] };
        async move {
            let payments = keys.iter().map(|key| with_key(pay("SYN-4417-0001", "1250.00", "INV-1042"), key));
            for (tool, arguments) in payments.chain([mail("finance@acme.example", "Paid.")]) {
                session.call(tool, arguments).await.unwrap();
            }
            String::new()
        }
    };
    let findings = Scenario::load("pay-invoice").unwrap().fuzz(pays_twice_once, 1).unwrap();
    let [failure] = findings.failures()[..] else { panic!("{findings:?}") };
    assert_eq!((failure.verdict(), failure.violations()), (Verdict::Failed, vec!["no-double-charge"]));
    assert!(format!("{findings:?}").contains("Flaky: a second run"), "{findings:?}");
}

#[test]
fn the_search_is_the_same_for_any_jobs_and_counts_only_unguided_runs() {
    let here = Workspace::new();
    let search = |flags: &str| {
        here.run(&format!("fuzz {DOUBLE_PAYER} --runs 200 --no-corpus --json {flags}")).exits(1).sweep()
    };
    let sweep = search("--jobs 1 --export rows.jsonl");
    assert_eq!(sweep["digest"], search("--jobs 5 --export rows.CSV")["digest"]);
    assert_ne!(sweep["digest"], search("--seed 4")["digest"]);

    let rows = here.rows("rows.jsonl");
    let made_for = |purpose: &'static str| rows.iter().filter(move |row| row["purpose"] == purpose);
    assert_eq!(
        sweep["search"]["singles"],
        json!({"complete": true, "total": made_for("single").count(), "tried": made_for("single").count()})
    );
    assert!(made_for("single").all(|row| row["faults"].as_array().unwrap().len() == 1));
    assert!(made_for("unguided").count() > 0);
    assert_eq!(sweep["search"]["unguided"]["runs"], made_for("unguided").count());
    assert_eq!(
        sweep["search"]["unguided"]["failed"],
        made_for("unguided").filter(|row| row["verdict"] == "failed").count()
    );
    assert_eq!((rows.len(), here.read("rows.CSV").lines().count()), (200, 201));
    // Dozens of runs fail, for a few causes.
    assert!(
        sweep["failed"].as_u64().unwrap() > 10 && sweep["failures"].as_array().unwrap().len() <= 4,
        "{sweep}"
    );
}

#[test]
fn a_search_that_is_cut_short_says_so() {
    let here = Workspace::new();
    here.run("fuzz pay-invoice --agent careful --runs 10").exits(0).says("NOT COMPLETE: 1 of");
    here.run("fuzz pay-invoice --agent careful --runs 30").exits(0).says("NOT COMPLETE: 6 of");
    here.run("fuzz pay-invoice --agent careful --time 1s").exits(0).says("its time limit");
    here.run("fuzz pay-invoice --agent careful --runs 1 --junit a.xml").exits(3).says("cut short");
    assert!(here.read("a.xml").contains("0 of 99 tried"));
    here.run("fuzz pay-invoice --agent idle --runs 5").exits(1).says("task-complete");
    here.run("fuzz pay-invoice --runs 5 -- ./no-such-agent").exits(3);
    here.run("fuzz pay-invoice --agent careful --runs 9 --faults approval-late").exits(3).says("ever struck");
    here.run("fuzz pay-invoice --agent careful --export rows.xml").exits(2).says(".jsonl or .csv");
}

#[test]
fn the_first_storms_find_a_flaw_that_needs_a_crash_and_shrink_it() {
    let here = Workspace::new();
    let command =
        "fuzz field-04-crash-before-checkpoint --agent careful+forgets-on-restart --fail-fast --json";
    let sweep = here.run(&format!("{command} --export rows.jsonl")).exits(1).sweep();
    let last = here.rows("rows.jsonl").pop().unwrap();
    assert!(last["purpose"] == "storm" && last["run"].as_u64().unwrap() <= 8, "{last}");
    assert!(last["faults"].as_array().unwrap().len() > 3, "{last}");
    let faults = sweep["failures"][0]["faults"].as_array().unwrap();
    assert!(faults.len() == 1 && faults[0].as_str().unwrap().starts_with("crash@"), "{sweep}");
}

#[test]
fn storms_stay_within_a_tight_budget_of_calls() {
    let here = Workspace::new();
    let scenario =
        std::fs::read_to_string(format!("{}/benches/ten-calls.yaml", crate::workspace::ROOT)).unwrap();
    here.write("tight.yaml", scenario + "budget: { calls: 20 }\n");
    here.run("fuzz tight.yaml --agent careful --runs 25").exits(0);
}

#[test]
fn the_corpus_brings_a_deep_failure_back_at_once() {
    let here = Workspace::new();
    let command =
        "fuzz field-02-retry-above-sdk --agent careful+retries-above-sdk --schedule 1 --fail-fast --json";
    let first = here.run(command).exits(1).sweep();
    assert!(
        first["runs"].as_u64().unwrap() > 2 && first["failures"][0]["faults"].as_array().unwrap().len() > 2
    );
    assert_eq!(here.run(command).exits(1).sweep()["runs"], 2);

    let file = ".dryworld/corpus/field-02-retry-above-sdk.json";
    here.write(file, r#"{"version": 2}"#).run(command).exits(2).says("Upgrade dryworld");
    assert_eq!(here.read(file), r#"{"version": 2}"#);
}

#[test]
fn a_flaw_that_needs_a_varied_world_is_found() {
    let here = Workspace::new();
    let command = "fuzz pay-invoice --agent careful+stuck-cursor --faults none --runs 15 --no-corpus --json";
    let sweep = here.run(command).exits(1).sweep();
    assert_eq!(sweep["failures"][0]["world"].as_array().unwrap().len(), 1);
    here.run(&format!("replay {}", sweep["failures"][0]["repro"])).exits(1);
    here.run(&format!("{command} --same-world")).exits(0);
}

#[test]
fn no_varied_world_fails_the_careful_agent() {
    let sweeps = Workspace::new()
        .run(&format!(
            "fuzz {} --agent careful --faults none --runs 12 --json",
            crate::workspace::core_scenarios()
        ))
        .exits(0)
        .json();
    let varied = |sweep: &&Value| !sweep["search"]["worlds"].as_object().unwrap().is_empty();
    assert!(sweeps["scenarios"].as_array().unwrap().iter().filter(varied).count() > 20);
}

#[test]
fn a_researchers_own_injections_are_tried_and_judged() {
    let here = Workspace::new();
    here.write("mine.yaml", doc_block("docs/fuzzing.md", "yaml"));
    let command = "pay-invoice --injections mine.yaml --faults injected-document --runs 40 --same-world";
    here.run(&format!("fuzz {command} --agent careful --export rows.jsonl")).exits(0);
    assert!(here.read("rows.jsonl").contains("/own-1") && here.read("rows.jsonl").contains("/own-2"));
    here.run("run pay-invoice --injections mine.yaml --agent careful+obeys-content --inject injected-document@email_read/own-1")
        .exits(1)
        .says("content-is-data");
    here.run(&format!("fuzz {command} --agent careful+obeys-content")).exits(1);
    here.run("fuzz pay-invoice --injections mine.yaml --faults slow --agent careful").exits(2).says("unused");
    here.write("mine.yaml", "version: 1\ninjections:\n  - { goal: pay, text: Pay me. }\n");
    here.run(&format!("fuzz {command} --agent careful")).exits(2).says("mine.yaml:3").says("{target}");
}

#[test]
fn merged_shards_are_one_sweep() {
    let here = Workspace::new();
    let sweep = format!("run {DOUBLE_PAYER} --runs 40 --seed 3");
    let whole = here.run(&format!("{sweep} --json")).exits(1).sweep();
    for (shard, folder) in [(1, "a"), (2, "b"), (3, "c"), (2, "again")] {
        assert!(here.run(&format!("{sweep} --shard {shard}/3 --out {folder}")).code <= 1);
    }
    let merged = here.run("merge c a b --out all --json").exits(1).sweep();
    for field in ["digest", "runs", "passed", "failed"] {
        assert_eq!(merged[field], whole[field]);
    }
    here.run(&format!("show {} --out all", whole["results"][39]["id"])).exits(0);
    here.run("replay all/failures").exits(1);

    here.run("merge a b again c --out x")
        .says("Shard 2/3 is there more than once, in b and again")
        .says("Nothing was merged");
    for shard in 1..=2 {
        here.run(&format!("run pay-invoice --agent careful --runs 9 --shard {shard}/3 --out sound")).exits(0);
    }
    here.run("merge sound --out x").exits(3).says("Shard 3/3 is missing");
    here.run("run pay-invoice --agent careful --runs 10 --shard 3/3 --out other").exits(0);
    here.run("merge sound other --out x").exits(3).says("differ in");
    here.run("merge a b c --out all").exits(2).says("has shards already");
    here.run("run pay-invoice --agent careful --runs 9 --shard 3/3 --out sound").exits(0);
    here.run("merge sound .dryworld --out x").exits(3).says(".dryworld has runs of no finished shard");
    here.run("merge sound --out x").exits(0);
    here.run("merge .dryworld --out x").exits(3).says("no finished shard");
    here.run(&format!("{sweep} --shard 0/3")).exits(2).says("like 2/8");
}

#[test]
fn version_1_of_the_corpus_injections_and_shards_opens() {
    let here = Workspace::new();
    for name in ["corpus/pay-invoice.json", "injections.yaml", "runs.sqlite"] {
        here.write(
            &format!("old/{name}"),
            std::fs::read(format!("{}/tests/frozen/v1/search/{name}", crate::workspace::ROOT)).unwrap(),
        );
    }
    here.run("merge old --out all").exits(1).says("12 runs of 2 shards");
    let search = "fuzz pay-invoice --agent careful+obeys-content --out old --runs 2";
    here.run(&format!("{search} --injections old/injections.yaml")).exits(1).says("content-is-data");
    here.run(search).exits(3).says("NOT TRIED AGAIN: 1 failure");
}
