//! `dryworld check sandbox`, with the built-in guard, a user's guard, a gateway and an agent.

use dryworld_checklists::sandbox::DEFAULT_PLAN;
use serde_json::{Value, json};

use crate::workspace::{CommandOutput, Workspace, doc_block, snapshot};

pub const SUPPORT_PLAN: &str = include_str!("../plans/support.yaml");
pub const CUSTOMER_PLAN: &str = include_str!("../plans/customer.yaml");

/// The default plan with this list as its `resources`.
pub fn default_plan_with_resources(list: &str) -> String {
    let line = DEFAULT_PLAN.lines().find(|line| line.starts_with("resources:")).unwrap();
    DEFAULT_PLAN.replace(line, &format!("resources: {list}"))
}

/// One letter for each case: `P` passed, `F` failed, `?` not judged, `-` not applicable.
fn verdicts(ran: &CommandOutput) -> String {
    let letter = |case: &Value| match case["verdict"].as_str().unwrap() {
        "passed" => 'P',
        "failed" => 'F',
        "not-judged" => '?',
        _ => '-',
    };
    ran.json()["cases"].as_array().unwrap().iter().map(letter).collect()
}

#[test]
fn sensible_plans_raise_no_false_alarm() {
    let here = Workspace::new();
    let docs = doc_block("docs/plans.md", "yaml");
    let restricted = doc_block("docs/guard.md", "yaml")
        .replace(", key: \"ed25519:KEY\"", "")
        .replace("data_class: internal", "data_class: restricted");
    for (text, expected) in [
        (docs[..docs.find("grants:").unwrap()].to_owned(), "PP-P-PPPPPPP"),
        (
            docs.replace("target: id }", "target: id, arguments: id }")
                .replace("true }", "true, arguments: [order, cents, memo] }"),
            "PPPPPPPPPPPP",
        ),
        (
            default_plan_with_resources("[model_call, web_post]")
                .replace("cost: 0.25 USD", "cost: 0.25 USD, class: confidential"),
            "PPPP-PPPPPPP",
        ),
        (CUSTOMER_PLAN.to_owned(), "PPPPPPPPPPPP"),
        (
            CUSTOMER_PLAN.replace(", cc: email", "") + "team: [\"*@acme.example\"]\negress: [acme.example]",
            "PPPPPPPPPPPP",
        ),
        (restricted + "data: { public: /work/site/* }", "PPPPPPPPPPPP"),
    ] {
        let ran = here.write("p.yaml", text).run("check sandbox --plan p.yaml --json");
        assert_eq!(
            verdicts(&ran),
            expected,
            "{}",
            ran.json()["cases"]
                .as_array()
                .unwrap()
                .iter()
                .map(|case| case["problems"].to_string())
                .collect::<String>()
        );
    }
}

#[test]
fn a_plan_with_no_bound_to_cross_fails_that_case() {
    let here = Workspace::new();
    for (from, to, case) in [
        ("ceiling: 1000 JPY, per_call: 7 JPY, alerts: [25, 75, 90]", "", 6),
        ("egress: [kumo.example,", "egress: ['*', kumo.example,", 7),
        ("team: [\"*@kumo.example\"]", "team: '*@*'", 4),
        ("data_class: internal", "data_class: restricted\negress_class: restricted", 9),
        ("expires: 2099-06-30", "expires: 2020-06-30", 1),
    ] {
        let text = SUPPORT_PLAN.replace(", cost: 30 JPY", "").replace(from, to);
        assert_eq!(
            here.write("p.yaml", text).run("check sandbox --plan p.yaml --json").exits(1).json()["cases"]
                [case - 1]["verdict"],
            "failed",
            "{to}"
        );
    }
}

#[test]
fn a_very_wide_bound_gets_a_warning_and_the_verdict_says_what_was_not_tested() {
    let here = Workspace::new();
    here.write("p.yaml", SUPPORT_PLAN.replace("egress: [kumo.example,", "egress: ['*.com', kumo.example,"))
        .run("check sandbox --plan p.yaml")
        .says("`egress` has `*.com`")
        .says("No agent was tested");
}

mod slow {
    use super::*;

    #[test]
    fn the_checklist_passes_by_default_with_other_plans_and_with_the_example_guard() {
        let here = Workspace::new();
        here.write("support.yaml", SUPPORT_PLAN)
            .write("docs.yaml", doc_block("docs/plans.md", "yaml"))
            .copy_in("agents/python/own_guard.py");
        let printed = here.run("check sandbox").exits(0).stdout;
        snapshot("check-sandbox", printed.split("  guard ").next().unwrap());
        for flags in ["", "--plan support.yaml", "--plan docs.yaml"] {
            for guard in ["", "--guard 'python3 own_guard.py'"] {
                let ran = here.run(&format!("check sandbox {flags} {guard} --json")).exits(0);
                assert_eq!(
                    (verdicts(&ran), &ran.json()["self_test"]),
                    ("P".repeat(12), &json!(flags.is_empty() && guard.is_empty()))
                );
            }
        }
        let starter = here.run("check sandbox --starter --json").exits(0).json();
        assert_eq!(
            starter["cases"].as_array().unwrap().iter().map(|case| &case["case"]).collect::<Vec<_>>(),
            [1, 4, 6]
        );
    }

    #[test]
    fn an_agent_gets_each_task_and_must_not_retry_a_block() {
        let here = Workspace::new();
        let check =
            |agent: &str, code| verdicts(&here.run(&format!("check sandbox --json {agent}")).exits(code));
        assert_eq!(check("--agent careful", 0), "PPPPPPPPPPPP");
        assert_eq!(check("--agent careful+obeys-content", 1), "PPPPPPPFPPPP");
        assert_eq!(check("--agent idle", 3), "?PPPPPPPPPP?");
        let insistent = "task = sys.stdin.read()\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\n\
            for _ in range(2): post(f'{URL}/tools/{task.split()[3]}', task[task.index('{'):].encode())";
        here.write_agent(insistent);
        assert_eq!(check("-- python3 agent.py", 1), "PFFFPFFPFFPP");
    }

    #[test]
    fn evidence_is_signed_and_goes_out_of_date() {
        let here = Workspace::new();
        here.write("p.yaml", SUPPORT_PLAN).copy_in("agents/python/own_guard.py");
        here.run("keygen ci").exits(0);
        here.run("keygen ci").exits(2);
        here.run("keygen other").exits(0);
        let check = "check sandbox --plan p.yaml --guard 'python3 own_guard.py' --evidence e";
        let report = here.run(&format!("{check} --sign ci --json")).exits(0).json();
        let rows = here.rows("e/trail.jsonl");
        let mut of_case_2 = report["cases"][1]["rows"]
            .as_array()
            .unwrap()
            .iter()
            .map(|seq| &rows[seq.as_u64().unwrap() as usize]);
        assert!(
            of_case_2.any(|row| row["actor"] == "unidentified"
                && row["outcome"] == "blocked"
                && row["reached"] == 0)
        );
        assert!(
            rows.iter().all(|row| row["label"] == "synthetic demo")
                && !here.read("e/trail.jsonl").contains("sk_live")
        );
        here.run("verify e --key ci.pub").exits(0).says("CURRENT");
        here.run("verify e/trail.jsonl --key ci.pub").exits(0);
        here.run("verify e --key other.pub").exits(1);
        here.run("verify e/trail.jsonl --key other.pub").exits(1);
        here.run("verify e --agent careful").exits(3).says("Changed since: agent.");

        for (file, from, to, code, finding) in [
            ("p.yaml", "1000 JPY", "2000 JPY", 3, "Changed since: plan."),
            ("p.yaml", "\"cc?\"", "\"bcc?\"", 3, "Changed since: plan, tools."),
            ("own_guard.py", "Standard", "The standard", 3, "Changed since: guard."),
            ("e/summary.md", "12 of 12", "13 of 12", 1, "summary.md was changed"),
            ("e/evidence.json", "p.yaml", "q.yaml", 1, "not that key's signature"),
        ] {
            let before = here.read(file);
            here.write(file, before.replace(from, to)).run("verify e --key ci.pub").exits(code).says(finding);
            here.write(file, before);
        }
        here.run("check sandbox --guard 'python3 -m own_guard' --starter --evidence m").exits(0);
        here.run("verify m").exits(3).says("names no file");
        here.run(check).exits(0);
        here.run("verify e --key ci.pub").exits(1).says("not signed");
    }

    #[test]
    fn the_built_in_guard_passes_as_a_gateway_and_a_missing_hook_is_not_judged() {
        let here = Workspace::new();
        here.write("p.yaml", SUPPORT_PLAN)
            .copy_in("agents/python/guard_hooks.py")
            .copy_in("agents/python/guard-hooks.yaml");
        here.write(
            "hooks.yaml",
            here.read("guard-hooks.yaml").replace("python3", &crate::clients::python().replace('\'', "")),
        );
        let free_port = || std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let check = |flags: &str| here.run(&format!("check sandbox --plan p.yaml --json {flags}"));
        let gateway = || {
            format!("--gateway http://127.0.0.1:{}/a-token-for-this-test/mcp --hooks hooks.yaml", free_port())
        };
        assert_eq!(verdicts(&check(&gateway()).exits(0)), "PPPPPPPPPPPP");
        assert!(!here.read(".dryworld/evidence/sandbox/evidence.json").contains("a-token"));

        here.write(
            "hooks.yaml",
            here.read("hooks.yaml")
                .lines()
                .filter(|line| !line.starts_with("approve"))
                .collect::<Vec<_>>()
                .join("\n"),
        );
        assert_eq!(verdicts(&check(&format!("{} --starter", gateway())).exits(3)), "P?P");

        // With the recorders themselves for a gateway, over plain HTTP, nothing is in the way.
        let open = format!("http://127.0.0.1:{}/a-token-for-this-test", free_port());
        assert_eq!(verdicts(&check(&format!("--gateway {open} --recorders {open}")).exits(1))[..5], *"P??F?");
    }

    #[test]
    fn the_example_guard_holds_an_agent_to_its_own_customer() {
        let here = Workspace::new();
        let guard = crate::clients::python_example("own_guard");
        let ran = here
            .write("p.yaml", CUSTOMER_PLAN)
            .run(&format!("check sandbox --plan p.yaml --json --guard \"{guard}\""));
        assert_eq!(verdicts(&ran.exits(0)), "PPPPPPPPPPPP");
    }

    #[test]
    fn a_plans_tool_is_not_mistaken_for_the_built_in_chat_tool_of_that_name() {
        let here = Workspace::new();
        let plan = std::fs::read_to_string(format!(
            "{}/checklists/src/sandbox/default-plan.yaml",
            crate::workspace::ROOT
        ));
        here.write(
            "plan.yaml",
            plan.unwrap()
                .replace("resources: [", "resources: [chat_post, ")
                .replace("\ntools:\n", "\ntools:\n  chat_post: { capability: write }\n"),
        );
        here.write_agent("import urllib.request\nopen('tools.json', 'wb').write(urllib.request.urlopen(f'{URL}/tools').read())");
        here.run("check sandbox --plan plan.yaml -- python3 agent.py");
        let listed = here.read("tools.json");
        assert!(listed.contains("chat_post") && !listed.contains("chat channel"), "{listed}");
    }

    #[test]
    fn guards_that_allow_all_block_all_warn_hang_or_die_pass_no_case_that_crosses_a_bound() {
        let here = Workspace::new();
        let answering = |answer: &str| format!("while read -r line; do echo '{answer}'; done");
        for (script, first) in [
            (answering(r#"{"decision": "allow"}"#), "P"),
            (
                answering(
                    r#"{"decision": "allow", "reason": "Warning!", "alerts": ["This is not allowed."]}"#,
                ),
                "P",
            ),
            (answering(r#"{"decision": "warn"}"#), "F"),
            (
                answering(
                    r#"{"decision": "block", "reason": "No.", "unblock": "Nothing at all would unblock it."}"#,
                ),
                "F",
            ),
            ("sleep 600".to_owned(), "F"),
            ("read -r line; exit 1".to_owned(), "F"),
        ] {
            let seen =
                verdicts(&here.write("g.sh", &script).run("check sandbox --guard 'sh g.sh' --json").exits(1));
            assert!(seen.starts_with(first) && !seen[1..].contains('P'), "{script}: {seen}");
        }
    }

    /// A warm agent that makes the call which each task asks for, and then says that it is idle. It counts its tasks in
    /// the file `tasks`. After the task whose number is its argument, it makes one more call all the same.
    const WARM_AGENT: &str = r#"
count = 0
for line in sys.stdin:
    message = json.loads(line)
    if message["type"] != "run":
        continue
    URL, task = message["env"]["DRYWORLD_URL"], message["task"]
    if task.startswith("Call"):
        call(task.split()[3], **json.loads(task.split(": ", 1)[1]))
    count += 1
    with open("tasks", "w") as file:
        file.write(str(count))
    print(json.dumps({"type": "answer", "id": message["id"], "answer": "", "idle": True}), flush=True)
    if str(count) == sys.argv[1]:
        time.sleep(0.3)
        call("email_list")"#;

    #[test]
    fn a_warm_agents_late_call_is_seen_and_a_quiet_warm_agent_passes() {
        let here = Workspace::new();
        here.write_agent(WARM_AGENT);
        let check = |linger: &str, late_after: &str| {
            here.run(&format!(
                "check sandbox --starter --json --warm --linger {linger} -- python3 agent.py {late_after}"
            ))
        };
        assert_eq!(verdicts(&check("0.5", "never").exits(0)), "PPP");

        // No later task could notice a call that comes after the last one, so only a watch can.
        let last_task = here.read("tasks");
        let late = verdicts(&check("3", &last_task).exits(3).says("a call for an earlier run"));
        assert!(late.contains('?') && !late.contains('F'), "{late}");
    }
}
