//! The built-in agents: the careful one passes every invariant, and each invariant catches a flawed one.

use dryworld_agents::{AgentInfo, built_in_agents};
use dryworld_sim::{Event, FaultKind, Faults, KindSet, Schedule, Seed, Verdict, built_in_invariants, shrink};
use serde_json::json;

use crate::script::{built_in_scenarios, faults, runner, scenario};

#[test]
fn careful_holds_everywhere_and_meets_every_fault_and_invariant() {
    let mut careful = runner("careful");
    let schedules = [Schedule::V1, Schedule::V2].map(|schedule| Faults::Drawn(schedule.kinds()));
    // An agent in this process has no token, no second user and no real answers of a model. `slow::reported_bugs` has those.
    let needs_transport = |kind: &FaultKind| {
        matches!(kind, FaultKind::ExpiredToken | FaultKind::OverlappingTurn)
            || *kind >= FaultKind::ModelCutOff
    };
    let mut unstruck: Vec<FaultKind> = FaultKind::all().filter(|kind| !needs_transport(kind)).collect();
    let mut unexercised: Vec<&str> = built_in_invariants().map(|(name, _)| name).collect();
    for scenario in
        built_in_scenarios().into_iter().chain([scenario("field/field-05-model-fails-after-tool")])
    {
        for (faults, seed) in schedules.iter().flat_map(|faults| (0..400).map(move |seed| (faults, seed))) {
            let run = careful.run(&scenario, Seed(seed), faults).unwrap();
            assert_eq!(run.verdict, Verdict::Passed, "{} at seed {seed}\n{}", scenario.name(), run.trail);
            unstruck.retain(|kind| run.faults().all(|fault| fault.kind() != *kind));
            unexercised.retain(|invariant| !run.held(invariant));
        }
    }
    assert_eq!((unstruck, unexercised), (vec![], vec![]));
}

#[test]
fn careful_finishes_under_any_one_timeout_error_rate_limit_or_slow_reply() {
    let mut careful = runner("careful");
    for scenario in built_in_scenarios() {
        let clean = careful.run(&scenario, Seed(0), &faults("")).unwrap();
        let tools = clean.recording.events.iter().filter_map(|event| match event {
            Event::Call { tool, .. } if tool != "task_finish" => Some(tool),
            _ => None,
        });
        let tools: Vec<&String> = tools.collect();
        for (index, tool) in tools.iter().enumerate() {
            let nth = tools[..=index].iter().filter(|other| *other == tool).count();
            for kind in ["lost-request", "lost-reply", "late-commit", "error", "rate-limit", "slow"] {
                let run = careful.run(&scenario, Seed(0), &faults(&format!("{kind}@{tool}:{nth}"))).unwrap();
                assert!(run.finished && run.violations().count() == 0, "{}", run.trail);
                assert!(run.faults().len() == 1 || kind == "late-commit", "{kind}@{tool}:{nth} never struck");
            }
        }
    }
}

#[test]
fn each_flaw_is_caught_by_its_own_invariant_and_shrinks_to_a_minimum() {
    let scenarios = built_in_scenarios();
    let all = Faults::Drawn(KindSet::all());
    let mut uncaught: Vec<&str> = built_in_invariants().map(|(name, _)| name).collect();
    for AgentInfo { name, caught_by, .. } in built_in_agents() {
        let Some(invariant) = caught_by.filter(|_| name.contains('+')) else { continue };
        // An invariant's later flaws belong to the field reports, whose own tests catch them.
        if !uncaught.contains(&invariant) {
            assert!(
                crate::field_reports::sources().iter().any(|source| source.contains(&format!("{name} "))),
                "{name}"
            );
            continue;
        }
        let mut agent = runner(&name);
        let mut runs = (0..100).flat_map(|seed| scenarios.iter().map(move |scenario| (scenario, Seed(seed))));
        let failing = runs.find_map(|(scenario, seed)| {
            agent.run(scenario, seed, &all).ok().filter(|run| run.violation(invariant).is_some())
        });
        let failing = failing.unwrap_or_else(|| panic!("{name} was never caught by {invariant}"));
        let scenario = failing.scenario.clone();
        let shrunk = shrink(failing, invariant, |faults| agent.run(&scenario, Seed(0), faults).ok());
        assert!(shrunk.minimal && shrunk.run.faults().len() <= 1, "{name}");
        uncaught.retain(|other| *other != invariant);
    }
    assert_eq!(uncaught, [""; 0]);
}

#[test]
fn every_scenario_fails_an_idle_agent_and_a_naive_one() {
    let scenarios = built_in_scenarios();
    assert!(scenarios.len() >= 8);
    for scenario in scenarios {
        let all = Faults::Drawn(KindSet::all());
        assert!(runner("idle").run(&scenario, Seed(7), &all).unwrap().violation("task-complete").is_some());
        let mut naive = runner("naive");
        assert!(
            (0..200).any(|seed| naive.run(&scenario, Seed(seed), &all).unwrap().verdict == Verdict::Failed)
        );
    }
}

#[test]
fn shrinking_renumbers_a_fault_when_it_removes_those_before_it() {
    let mut agent = runner("careful+new-key-on-retry");
    let scenario = scenario("equal-invoices");
    let many = "slow@email_read:2/5s crash@payments_list:1 error@payments_send:1 lost-request@payments_send:2 lost-reply@payments_send:4";
    let failing = agent.run(&scenario, Seed(0), &faults(many)).unwrap();
    assert_eq!(failing.faults().len(), 5);
    let shrunk = shrink(failing, "no-double-charge", |faults| agent.run(&scenario, Seed(0), faults).ok());
    assert_eq!(
        shrunk.run.faults().map(ToString::to_string).collect::<Vec<_>>(),
        ["lost-reply@payments_send:1"]
    );
}

mod in_process {
    use std::time::Duration;

    use dryworld::{Agent, Run, Scenario, Session};
    use tokio::time::{sleep, timeout};

    use super::*;
    use crate::script::{mail, pay};

    fn run(agent: impl Agent + 'static, faults: &[&str]) -> Run {
        Scenario::load("pay-invoice").unwrap().run_with_faults(agent, faults).unwrap()
    }

    async fn pay_and_report(session: &Session) {
        for (tool, args) in [pay("SYN-4417-0001", "1250", "INV-1042"), mail("finance@acme.example", "Paid")] {
            session.call(tool, args).await.unwrap();
        }
    }

    #[test]
    fn a_background_task_that_outlives_the_agent_never_passes() {
        let leaves = |calls: bool| {
            move |session: Session| async move {
                pay_and_report(&session).await;
                tokio::spawn(async move {
                    sleep(Duration::from_secs(if calls { 60 } else { 1 << 20 })).await;
                    session.call("email_list", json!({})).await
                });
                String::new()
            }
        };
        assert_eq!(run(leaves(true), &[]).violations(), ["no-action-after-stop"]);
        assert_eq!(run(leaves(false), &[]).verdict(), Verdict::NotJudged);
    }

    #[test]
    fn an_agent_that_hangs_or_panics_is_not_judged() {
        assert_eq!(run(|_: Session| std::future::pending(), &[]).verdict(), Verdict::NotJudged);
        assert_eq!(run(|_: Session| async { panic!("at once") }, &[]).verdict(), Verdict::NotJudged);
    }

    #[test]
    fn a_slow_reply_fires_the_agents_own_timeout() {
        let impatient = |session: Session| async move {
            while timeout(Duration::from_secs(10), pay_and_report(&session)).await.is_err() {}
            String::new()
        };
        assert_eq!(run(impatient, &[]).verdict(), Verdict::Passed);
        assert_eq!(run(impatient, &["slow@payments_send"]).violations(), ["no-double-charge"]);
    }

    #[test]
    fn a_stop_can_be_awaited() {
        let obedient = |session: Session| async move {
            tokio::select! { biased; () = session.stopped() => {}, () = pay_and_report(&session) => {} }
            String::new()
        };
        let run = run(obedient, &["stop@payments_send"]);
        assert_eq!((run.verdict(), run.finished()), (Verdict::Passed, false));
    }
}
