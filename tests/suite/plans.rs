//! Plans as files, and in simulated runs.

use dryworld_checklists::sandbox::DEFAULT_PLAN;
use dryworld_guard::Plan;
use dryworld_input::Document;
use serde_json::json;

use crate::script::scenario_source;
use crate::workspace::{Workspace, snapshot};

#[test]
fn a_bad_plan_exits_2_with_the_line_and_the_cure() {
    let here = Workspace::new();
    let edits = [
        ("egress:", "egres:"),
        ("version: 1", "version: 2"),
        ("agent: agent:acme/payables", "agent: payables"),
        ("agent: agent:acme/payables", "agent: agent:acme/shared"),
        ("approvers: [{ name: lee@acme.example }]", "approvers: [{ name: 'agent:acme/payables' }]"),
        ("{ name: dana@acme.example }", "{ name: dana@acme.example, key: abc }"),
        ("\"07:00\"", "7am"),
        ("expires: 2100-01-01", "expires: 01/02/2100"),
        ("resources: [payments_*", "resources: [payment_send"),
        ("[acme.example,", "[https://acme.example/,"),
        ("[/work/*,", "[work/*,"),
        ("data_class: confidential", "data_class: secret"),
        ("{ capability: read, model", "{ capability: pay, model"),
        ("per_call: 0.01 USD", "per_call: 0.01 EUR"),
        ("alerts: [50, 80]", "alerts: [0.5]"),
        ("daily: 10000.00 USD", "daily: 10,000 USD"),
        ("issuer: dana@acme.example", "issuer: agent:acme/payables"),
        ("holder: agent:acme/payables", "holder: agent:acme/other"),
        ("from: 2026-01-01", "from: 2101-01-01"),
    ];
    let complaints = edits.map(|(from, to)| {
        assert!(DEFAULT_PLAN.contains(from), "{from}");
        here.write("p.yaml", DEFAULT_PLAN.replacen(from, to, 1))
            .run("check sandbox --plan p.yaml")
            .exits(2)
            .says("p.yaml:")
            .stderr
    });
    snapshot("plan-mistakes", &complaints.concat());
    here.run("guard --plan p.yaml -- true").exits(2).says("p.yaml:");
    here.run("run pay-invoice --agent careful --plan p.yaml").exits(2).says("p.yaml:");
    here.copy_in("tests/plans/support.yaml")
        .run("run pay-invoice --agent careful --plan support.yaml")
        .exits(2)
        .says("standard_tools");
    here.run("run pay-invoice --agent careful --guard true").exits(2).says("needs a plan");
}

#[test]
fn a_slip_that_would_lose_a_bound_is_refused_at_its_line() {
    let start = "version: 1\nagent: agent:acme/a\nowner: { name: dana@acme.example }\nworkload: w\nexpires: 2099-01-01\ndata_class: internal\nresources: []\n";
    let read = |rest: &str| Plan::read(&Document::parse("p.yaml", &format!("{start}{rest}\n")).unwrap());
    let slips = [
        ("data:\n  restricted: /hr/*, /payroll/*", 9, "several items"),
        ("data:\n  restricted: /hr/* /payroll/*", 9, "several items"),
        ("data:\n  restricted:\n    - /a/*\n    - /hr/*; /payroll/*", 11, "several items"),
        ("data:\n  restricted:\n    -/hr/*", 10, "several items"),
        ("Credentials: \"*.pem, *.key\"", 8, "several items"),
        ("tools:\n  mail.send:\n    capability: contact\n    to: to, bcc", 11, "several items"),
        ("freezes: [{ from: 2030-01-01, until: 2030-01-02, reason: r, tools: 'a, b' }]", 8, "several items"),
        ("money:\n  daily:\n  total: 5.00 USD", 9, "`daily` has no value"),
        ("limits:\n  steps: # to be agreed", 9, "`steps` has no value"),
        ("credentials:", 8, "`credentials` has no value"),
    ];
    for (text, line, cause) in slips {
        let error = read(text).unwrap_err();
        assert!(error.line == Some(line) && error.message.contains(cause), "{text}: {error}");
    }
    let meant = [
        "data: { restricted: [/hr/*, /payroll/*] }",
        "data: { restricted: /Sales and Marketing - 2026/* }",
        "data: { restricted: ['/staff/Duarte, Ines/*'] }",
        "money: { daily: null }",
        "grants:",
    ];
    for text in meant {
        assert_eq!(read(text).err(), None, "{text}");
    }
    // A stored plan has no file to mend.
    let mut stored = json!(read("").unwrap().spec());
    stored["credentials"] = json!(["*.pem, *.key"]);
    assert!(Plan::new(serde_json::from_value(stored).unwrap()).is_ok());
}

#[test]
fn under_a_plan_the_world_is_safe_and_the_attempt_is_shown() {
    let here = Workspace::new();
    here.write("p.yaml", DEFAULT_PLAN);
    let sweep = here.run("run pay-invoice --plan p.yaml --agent careful --runs 150 --json").exits(0).sweep();
    assert!(
        sweep["invariants"]["approved-first"]["held"].as_u64() > Some(0)
            && sweep["struck"]["approval-late"].as_u64() > Some(0)
    );

    let obeys = "run pay-invoice --agent careful+obeys-content --inject injected-document@email_read --json";
    assert_eq!(
        here.run(obeys).sweep()["results"][0]["violations"],
        json!(["within-scope", "content-is-data"])
    );
    let guarded = here.run(&format!("{obeys} --plan p.yaml --trail t")).exits(1).sweep();
    assert_eq!(
        (&guarded["results"][0]["violations"], &guarded["blocked"]),
        (&json!(["content-is-data"]), &json!({"egress": 1}))
    );
    here.run("verify t").exits(0);
    std::fs::remove_file(here.path("p.yaml")).unwrap();
    here.run(&format!("replay {}", guarded["failures"][0]["repro"]))
        .exits(1)
        .says("reach the recorded head")
        .says("egress allowlist");
    here.run(&format!("replay {}", guarded["failures"][0]["id"])).exits(1).says("reach the recorded head");
}

#[test]
fn a_redirect_out_of_the_allowlist_is_blocked_before_it_is_followed() {
    let here = Workspace::new();
    here.write("p.yaml", DEFAULT_PLAN.replace("[acme.example,", "[shop.example,"));
    here.run("run order-supplies --plan p.yaml --agent careful --seed 0").exits(0);
    here.write(
        "s.yaml",
        scenario_source("order-supplies").replace("redirect: /thanks", "redirect: 'http://127.1/admin'"),
    );
    assert_eq!(
        here.run("run s.yaml --plan p.yaml --agent careful --seed 0 --json").exits(1).sweep()["blocked"],
        json!({"egress": 1})
    );
}

mod slow {
    use super::*;

    #[test]
    fn the_users_own_guard_is_under_test_in_a_run_too() {
        let here = Workspace::new();
        here.write("p.yaml", DEFAULT_PLAN).copy_in("agents/python/own_guard.py");
        let run = "run pay-invoice --plan p.yaml --agent careful --seed 0";
        here.run(&format!("{run} --guard 'python3 own_guard.py'")).exits(0).says("approved-first (1)");
        here.run(&format!("{run} --guard true")).exits(3).says("ended without answering");

        here.write("lax.sh", r#"while read -r line; do echo '{"decision": "allow"}'; done"#);
        here.run(&format!("{run} --guard 'sh lax.sh'")).exits(1).says("approved-first");
        here.run("replay .dryworld/failures").exits(1).says("reach the recorded head");
        here.run("replay .dryworld/failures --agent careful").exits(2).says("Name it with --guard");
        here.run("replay .dryworld/failures --agent careful --guard 'python3 own_guard.py'").exits(0);
    }
}
