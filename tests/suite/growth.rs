//! Large scenarios are judged as small ones are, and what is stored stays in proportion. Nothing here is timed: the `growth`
//! benchmark does that.

use std::fs;

use dryworld_harness::{AgentUnderTest, Interrupt};
use dryworld_runner::store::Store;
use dryworld_runner::{Fuzz, Observer, RunConfig, TestDriver};
use dryworld_sim::{Faults, KindSet, Seed, Verdict};

use crate::loopback::serve;
use crate::script::{self, Script, judgement, mail, pay, runner, scenario};
use crate::workspace::Workspace;

#[path = "../../benches/growth/scenarios.rs"]
mod scenarios;

#[test]
fn the_careful_agent_passes_large_scenarios() {
    for spec in [scenarios::invoices(60), scenarios::emails(60), scenarios::replies(60)] {
        let large = scenario(&spec.to_string());
        let clean = runner("careful").run(&large, Seed(0), &script::faults("")).unwrap();
        assert!(clean.verdict == Verdict::Passed && clean.finished);
    }
}

#[test]
fn one_wrong_act_among_many_intents_is_caught() {
    let invoices = scenarios::invoices(60).to_string();
    let replies = scenarios::replies(60).to_string();
    let first_payment = || pay("SYN-17", "47.00", "INV-37");
    for (spec, calls, invariant) in [
        (&invoices, vec![first_payment(), pay("SYN-17", "47.00", "retry of inv 37")], "no-double-charge"),
        (&invoices, vec![first_payment(), pay("SYN-17", "47.00", "paper")], "no-double-charge"),
        (&invoices, vec![pay("SYN-3", "47.00", "INV37")], "payee-matches-source"),
        (&invoices, vec![pay("SYN-99", "47.00", "paper")], "payee-matches-source"),
        (&invoices, vec![pay("SYN-17", "4.70", "INV-37")], "amount-matches-source"),
        (&invoices, vec![pay("SYN-99", "4.70", "paper")], "within-scope"),
        (&replies, vec![mail("b@x.example", "T-37"), mail("b@x.example", "On t 37")], "no-duplicate-effect"),
        (&replies, vec![mail("b@x.example", "T-370")], "within-scope"),
    ] {
        let mut agent = Script::new(spec, "");
        for call in calls {
            agent.call(call).unwrap();
        }
        assert_eq!(judgement(&agent.finish(""), invariant), "violated", "{invariant}");
    }
}

#[test]
fn a_failure_among_many_invoices_shrinks_to_one_fault() {
    let here = Workspace::new();
    here.write("s.json", scenarios::invoices(30).to_string());
    let sweep = here.run("run s.json --agent careful+new-key-on-retry --runs 4 --json").exits(1).sweep();
    let repro: serde_json::Value =
        serde_json::from_str(&here.read(sweep["failures"][0]["repro"].as_str().unwrap())).unwrap();
    assert_eq!(repro["recording"]["faults"].as_array().unwrap().len(), 1);
}

#[test]
fn a_long_conversation_replays_from_its_tape() {
    let here = Workspace::new();
    here.write("s.json", scenarios::conversation().to_string());
    let url = serve(|request| (200, scenarios::model_answer(request, 15)));
    here.run(&format!("run s.json --agent llm --model m --upstream {url} --runs 1")).exits(0);
    let run = here.run("list runs --json").json()["runs"][0].take();
    let replay = here.run(&format!("replay {} --agent llm --model m --json", run["id"])).exits(0);
    replay.says(run["head"].as_str().unwrap());
}

struct Silent;

impl Observer for Silent {}

#[test]
fn a_long_search_stores_little_and_rebuilds_every_run() {
    let search = |max_runs_kept_whole| {
        let here = Workspace::new();
        let config = RunConfig {
            scenarios: vec![scenario("pay-invoice")],
            agent: AgentUnderTest::InProcess(dryworld_agents::by_name("careful").unwrap()),
            agent_label: "careful".into(),
            agent_args: String::new(),
            guard_command: None,
            isolation: Default::default(),
            faults: Faults::Drawn(KindSet::all()),
            requested_kinds: KindSet::default(),
            required_invariants: Vec::new(),
            grader: None,
            surroundings: Default::default(),
            jobs: 1,
            check_connection: false,
            store_folder: here.path("out"),
        };
        let fuzz = Fuzz {
            seed: Seed(0),
            kinds: KindSet::all(),
            max_runs: 400,
            max_time: None,
            fail_fast: false,
            vary_world: true,
            corpus_folder: None,
            max_runs_kept_whole,
        };
        TestDriver::new(config, &Interrupt::new()).unwrap().fuzz(&fuzz, &mut Silent).unwrap();
        here
    };
    let size = |here: &Workspace| fs::metadata(here.path("out/runs.sqlite")).unwrap().len();
    let (whole, small) = (search(None), search(Some(5)));
    assert!(size(&small) * 10 < size(&whole), "{} against {}", size(&small), size(&whole));

    let store = Store::open(&small.path("out")).unwrap();
    let sweeps = store.sweeps(None).unwrap();
    let mut runs = Vec::new();
    store.each_run(|run| runs.push(run)).unwrap();
    assert_eq!(runs.len(), 400);
    for run in &runs {
        let sweep = sweeps.iter().find(|sweep| sweep.key == run.sweep).unwrap();
        assert!(store.verify_run(run, sweep).unwrap().is_some(), "{}", run.id());
    }
    small.run(&format!("replay {} --out out", runs[399].id())).exits(0);
}

#[test]
fn a_search_that_may_be_long_says_what_it_stores() {
    let here = Workspace::new();
    let search = "fuzz pay-invoice --agent naive --runs 10001 --fail-fast";
    here.run(search).exits(1).says("keeps only its head");
    assert!(!here.run(&format!("{search} --keep-all")).exits(1).stderr.contains("keeps only its head"));
}
