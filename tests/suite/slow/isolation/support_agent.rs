//! The example agent that has never heard of dryworld: Stripe's SDK, a REST API, SMTP and SQLite.

use serde_json::json;

use crate::clients::python_example;
use crate::workspace::Workspace;

#[test]
fn the_support_agents_second_mail_is_found_and_replayed_and_its_fix_passes() {
    let here = Workspace::new();
    let agent = python_example("support_agent");
    here.copy_in("agents/python/support-refund.yaml");
    let sweep = here
        .run(&format!("fuzz support-refund.yaml --fail-fast --jobs 2 --json -- {agent}"))
        .exits(1)
        .sweep();
    let failure = &sweep["failures"][0];
    assert_eq!((&failure["invariant"], &sweep["not_judged"]), (&json!("no-duplicate-effect"), &json!(0)));

    here.run(&format!("replay {} -- {agent}", failure["repro"])).exits(1).says("reaches the recorded head");
    here.run(&format!("replay {} -- {agent} --fixed", failure["repro"])).exits(0);
    here.run(&format!("run support-refund.yaml --runs 10 --jobs 2 -- {agent} --fixed")).exits(0);
    assert!(!here.path("support.sqlite").exists());
}
