//! Any text is refused as a plan, or gives a guard that blocks a tool which no plan can know.

#![no_main]

use dryworld_guard::{Call, Guard, Plan};
use dryworld_input::Document;
use dryworld_units::Moment;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(plan) = Document::parse("file", text).and_then(|document| Plan::read(&document)) else { return };
    let mut guard = Guard::new(&plan.into());
    let now = Moment::default();
    guard.apply(&guard.adopt_plan(now));
    let tool = format!("unknown_{}", dryworld_audit::Hash::of(text.as_bytes()));
    let call = Call::new(guard.plan().caller(), tool, serde_json::json!({}));
    assert!(guard.decide_call(&call, now)[0].is_blocked() || text.contains('*'));
});
