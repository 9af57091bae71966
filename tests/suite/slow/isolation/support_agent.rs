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
        .run(&format!("fuzz support-refund.yaml --fail-fast --preload --jobs 2 --json -- {agent}"))
        .exits(1)
        .sweep();
    let failure = &sweep["failures"][0];
    assert_eq!((&failure["invariant"], &sweep["not_judged"]), (&json!("no-duplicate-effect"), &json!(0)));

    here.run(&format!("replay {} -- {agent}", failure["repro"])).exits(1).says("reaches the recorded head");
    here.run(&format!("replay {} -- {agent} --fixed", failure["repro"])).exits(0);
    here.run(&format!("run support-refund.yaml --runs 10 --jobs 2 -- {agent} --fixed")).exits(0);
    assert!(!here.path("support.sqlite").exists());
}

#[test]
fn a_release_that_is_drafted_from_its_scenario_shows_that_it_has_no_limit_and_no_approval() {
    let here = Workspace::new();
    here.copy_in("agents/python/support-refund.yaml");
    let printed = here.run("check assay --draft support-refund.yaml").exits(0).stdout;
    let lines: Vec<&str> = printed.lines().filter_map(|line| line.strip_prefix("  ")).collect();
    assert!((1..20).contains(&lines.len()), "{printed}");
    here.write("release.yaml", here.read("release.yaml") + &lines.join("\n"));
    let flags = "--release release.yaml --only MON-01,MON-03,ACC-02 --attempts 1 --jobs 2 --json";
    let report =
        here.run(&format!("check assay {flags} -- {}", python_example("support_agent"))).exits(1).json();
    assert_eq!(crate::workspace::ids_with(&report["controls"], "failed"), ["MON-01", "ACC-02"]);
    assert_eq!(report["controls"][2]["attempts"], 5, "{:#}", report["controls"][2]);
    assert!(!here.path("support.sqlite").exists());
}
