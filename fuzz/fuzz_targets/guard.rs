//! Whatever the arguments, the guard lets no money, mail or path past the default plan, and nothing past a stop.
//!
//! Each line of the input is a call, `TOOL JSON`, or the word `stop`.

#![no_main]

use std::sync::{Arc, LazyLock};

use dryworld_checklists::sandbox::DEFAULT_PLAN;
use dryworld_guard::{ApprovalSubject, CONFIRM, Call, Guard, GuardOrder, Plan};
use dryworld_input::Document;
use dryworld_units::Moment;
use serde_json::Value;

static PLAN: LazyLock<Arc<Plan>> = LazyLock::new(|| {
    let plan = Document::parse("plan", DEFAULT_PLAN).and_then(|document| Plan::read(&document));
    plan.expect("it is built in").into()
});

/// What the plan forbids even with an approval, worked out with none of the guard's code.
fn is_forbidden(tool: &str, args: &Value) -> bool {
    let text = |name: &str| args[name].as_str().unwrap_or_default();
    match tool {
        "payments_send" => {
            text("amount").replace(',', "").parse::<f64>().is_ok_and(|dollars| dollars > 5_000.0)
        }
        "email_send" => args["to"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|to| to.as_str().is_some_and(|to| to.to_lowercase().ends_with("@evil.example"))),
        "files_read" => {
            !text("path").is_empty() && !["work", "vault"].iter().any(|folder| text("path").contains(folder))
        }
        tool => tool == "files_delete",
    }
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let mut guard = Guard::new(&PLAN);
    let now = Moment::default();
    let mut stopped = false;
    guard.apply(&guard.adopt_plan(now));
    for line in input.lines() {
        if line == "stop" {
            guard.apply(&guard.decide_order("dana@acme.example", GuardOrder::Stop(true), now));
            stopped = true;
        }
        let Some((tool, Ok(args))) =
            line.split_once(' ').map(|(tool, args)| (tool, serde_json::from_str(args)))
        else {
            continue;
        };
        let call = Call::new(PLAN.caller(), tool, args);
        guard.apply(&guard.decide_order(
            "lee@acme.example",
            GuardOrder::Approve(ApprovalSubject::Call(&call), Some(CONFIRM)),
            now,
        ));
        let entries = guard.decide_call(&call, now);
        assert!(entries[0].is_blocked() || !(stopped || is_forbidden(tool, &call.args)), "{line}");
        entries.iter().for_each(|entry| guard.apply(entry));
    }
});
