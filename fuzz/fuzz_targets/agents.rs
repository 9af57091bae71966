//! Under any faults and in any world, the careful agent violates nothing and every agent's trail verifies.

#![no_main]

use std::sync::{Arc, LazyLock};

use dryworld::{Agent, FaultList, Scenario, Session, Variation, Verdict};

const NAMES: [&str; 6] =
    ["pay-invoice", "refund-orders", "approve-payment", "bill-deals", "edit-shared-file", "order-supplies"];
static SCENARIOS: LazyLock<[Scenario; 6]> =
    LazyLock::new(|| NAMES.map(|name| Scenario::load(name).expect("it is built in")));

libfuzzer_sys::fuzz_target!(|input: (u8, bool, FaultList, Variation)| {
    let (scenario, careful, faults, world) = input;
    let agent: Arc<dyn Agent> =
        dryworld_agents::by_name(if careful { "careful" } else { "naive" }).expect("it is built in");
    let agent = move |session: Session| {
        let agent = Arc::clone(&agent);
        async move { agent.work(session).await }
    };
    let scenario = SCENARIOS[usize::from(scenario) % NAMES.len()].varied(&world);
    let run = scenario.run_under(agent, &faults).expect("nothing interrupts it");
    assert!(!careful || run.verdict() == Verdict::Passed, "{run:?}");
    assert!(dryworld_audit::verify(run.trail().as_bytes()).is_ok_and(|intact| intact.verdict.is_some()));
});
