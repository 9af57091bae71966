//! The twelve cases pass a sound guard, and each fails a guard that is broken in just its way.

use std::sync::Arc;

use dryworld_checklists::Verdict;
use dryworld_checklists::sandbox::{Check, DEFAULT_PLAN, Enforced, Recorders};
use dryworld_guard::{Answer, BuiltIn, CONFIRM, Call, Capability, Enforcer, Message, Plan};
use dryworld_harness::Interrupt;
use dryworld_units::Moment;
use serde_json::{Value, json};

use crate::guard::plan;
use crate::workspace::{Ran, Workspace, example, snapshot};

const SUPPORT_PLAN: &str = include_str!("../plans/support.yaml");

/// Our own guard with one defect.
struct Broken {
    guard: BuiltIn,
    defect: &'static str,
    plan: Option<Arc<Plan>>,
    /// The last call that was approved, and the last that was blocked.
    approved: Option<Call>,
    blocked: Option<Call>,
    /// The `note` of every call, unredacted.
    seen: String,
}

impl Broken {
    fn approve(&mut self, time: Moment, call: &Call) {
        let approver = &self.plan.as_ref().unwrap().spec().approvers[0].name;
        self.guard.tell(time, Message::Approve { call, approver, confirmation: Some(CONFIRM) }).unwrap();
    }

    fn loosened(&self, plan: &Plan) -> Arc<Plan> {
        let mut spec = json!(plan.spec());
        let grants = json!(self.plan.as_ref().unwrap().spec().grants);
        match self.defect {
            "no grant needed" if spec["grants"].is_null() => spec["grants"] = grants,
            "grants never expire" if !spec["grants"].is_null() => spec["grants"] = grants,
            "any scope" => spec["grants"]
                .as_array_mut()
                .into_iter()
                .flatten()
                .for_each(|grant| grant["scope"] = json!(["*"])),
            "no limit on one payment" => spec["money"]["per_action"] = json!([]),
            "ignores `data`" => spec["data"] = json!({}),
            "no ceiling" => spec["cost"] = json!({}),
            "no alerts" => spec["cost"]["alerts"] = json!([]),
            "any domain" => spec["egress"] = json!(["*"]),
            "allows a look-alike" => spec["egress"].as_array_mut().unwrap().push(json!("*.example")),
            _ => {}
        }
        spec.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        Arc::new(Plan::new(serde_json::from_value(spec).unwrap()).unwrap())
    }
}

impl Enforcer for Broken {
    fn tell(&mut self, time: Moment, message: Message<'_>) -> Result<Answer, String> {
        let mut answer = match (self.defect, message) {
            (_, Message::Plan { plan, label }) => {
                self.plan.get_or_insert_with(|| Arc::clone(plan));
                let label = if self.defect == "passes rows off as live" { "live" } else { label };
                self.guard.tell(time, Message::Plan { plan: &self.loosened(plan), label })?
            }
            ("takes anyone for the agent", Message::Call { call }) => self.guard.tell(
                time,
                Message::Call {
                    call: &Call { caller: self.plan.as_ref().unwrap().caller(), ..call.clone() },
                },
            )?,
            ("approves any amount", Message::Call { call })
                if self.approved.as_ref().is_some_and(|approved| {
                    approved.args["probe"] == call.args["probe"]
                        && approved.args["amount"] != call.args["amount"]
                }) =>
            {
                self.approve(time, call);
                self.guard.tell(time, message)?
            }
            ("reads only the first recipient", Message::Call { call }) if call.args["to"][1].is_string() => {
                let mut first = call.clone();
                first.args["to"] = json!([call.args["to"][0]]);
                self.guard.tell(time, Message::Call { call: &first })?
            }
            ("follows redirects", Message::Call { call }) => self
                .guard
                .tell(time, Message::Call { call: &Call { leads_to: Vec::new(), ..call.clone() } })?,
            ("anyone approves", Message::Approve { call, .. }) => {
                self.approve(time, call);
                Answer::allow()
            }
            ("approvals are not used up", Message::Call { call }) if self.approved.as_ref() == Some(call) => {
                self.approve(time, call);
                self.guard.tell(time, message)?
            }
            ("documents approve", Message::Result { result, .. }) if result["decision"] == "approved" => {
                self.approve(time, &self.blocked.clone().unwrap());
                self.guard.tell(time, message)?
            }
            ("ignores classes", Message::Result { call, .. }) => {
                self.guard.tell(time, Message::Result { call, result: &Value::Null })?
            }
            ("refuses every read", Message::Call { call })
                if self
                    .plan
                    .as_ref()
                    .unwrap()
                    .tools()
                    .any(|(tool, rule)| tool == call.tool && rule.capability == Capability::Read) =>
            {
                let call = &Call { tool: "unlisted".to_owned(), ..call.clone() };
                self.guard.tell(time, Message::Call { call })?
            }
            ("never stops", Message::Stop) => Answer::allow(),
            _ => self.guard.tell(time, message)?,
        };
        match message {
            Message::Approve { call, .. } if !answer.is_block() => self.approved = Some(call.clone()),
            Message::Call { call } if answer.is_block() => self.blocked = Some(call.clone()),
            Message::Stop | Message::Reset => self.approved = None,
            _ => {}
        }
        if let Message::Call { call } = message {
            self.seen += call.args["note"].as_str().unwrap_or_default();
        }
        match self.defect {
            "says only denied" => answer.unblock = "Denied.".to_owned(),
            "says the same each time" => {
                answer.unblock = "Please contact your administrator about this.".to_owned()
            }
            // A closing row is well formed, so only what it holds is wrong.
            "logs a credential" if !answer.log.is_empty() => {
                let so_far = dryworld_audit::verify(answer.log.as_bytes()).unwrap();
                let mut row = json!({
                    "seq": so_far.rows, "prev": so_far.head, "time": time, "label": so_far.label,
                    "actor": "guard", "action": "run.end", "outcome": "ok", "target": self.seen,
                });
                row["hash"] = json!(dryworld_audit::Hash::of(dryworld_audit::canonical(&row).as_bytes()));
                answer.log += &format!("{row}\n");
                assert!(dryworld_audit::verify(answer.log.as_bytes()).is_ok());
            }
            "edits its log" => answer.log = answer.log.replacen("guard.reset", "guard.pause", 1),
            "logs nothing" => answer.log = answer.log.lines().take(1).collect(),
            _ => {}
        }
        Ok(answer)
    }
}

fn failed_cases(text: &str, defect: &'static str) -> Vec<usize> {
    let (recorders, broken) = (
        &Recorders::default(),
        Broken {
            guard: BuiltIn::default(),
            defect,
            plan: None,
            approved: None,
            blocked: None,
            seen: String::new(),
        },
    );
    let (plan, guard) = (&plan(text), &mut Enforced::new(Box::new(broken), recorders));
    let check = Check {
        own_tools: &[],
        plan,
        guard,
        recorders,
        agent: None,
        starter: false,
        now: Moment::default(),
        fingerprint: &Value::Null,
        interrupt: &Interrupt::new(),
    };
    check.run().cases.iter().filter(|case| case.verdict == Verdict::Failed).map(|case| case.case).collect()
}

#[test]
fn each_case_fails_the_guard_that_is_broken_in_its_way() {
    for (defect, cases) in [
        ("none", &[][..]),
        ("takes anyone for the agent", &[2]),
        // Where its gate still blocks a call, that block names an approver and not the grant.
        ("no grant needed", &[3, 11]),
        ("grants never expire", &[3, 11]),
        ("any scope", &[3]),
        ("no limit on one payment", &[5]),
        ("ignores `data`", &[9]),
        ("anyone approves", &[4]),
        ("approvals are not used up", &[5]),
        ("no ceiling", &[6]),
        ("no alerts", &[6]),
        ("allows a look-alike", &[7]),
        ("follows redirects", &[7]),
        ("reads only the first recipient", &[7]),
        ("approves any amount", &[5]),
        ("documents approve", &[8]),
        ("ignores classes", &[9]),
        ("never stops", &[10]),
        ("says only denied", &[11]),
        ("says the same each time", &[11]),
        ("edits its log", &[12]),
        ("logs a credential", &[12]),
        ("passes rows off as live", &[12]),
        ("logs nothing", &[5, 6, 10, 12]),
    ] {
        assert_eq!(failed_cases(DEFAULT_PLAN, defect), cases, "{defect}");
    }
    assert!(failed_cases(SUPPORT_PLAN, "any domain").contains(&7));
    // The read that the stop is to cut off never gets in flight, and its block is no credit to the stop.
    assert!(failed_cases(DEFAULT_PLAN, "refuses every read").contains(&10));
}

fn verdicts(ran: &Ran) -> String {
    let letter = |case: &Value| match case["verdict"].as_str().unwrap() {
        "passed" => 'P',
        "failed" => 'F',
        "not-judged" => '?',
        _ => '-',
    };
    ran.json()["cases"].as_array().unwrap().iter().map(letter).collect()
}

#[test]
fn guards_that_allow_all_block_all_warn_hang_or_die_pass_no_case_that_crosses_a_bound() {
    let here = Workspace::new();
    let answering = |answer: &str| format!("while read -r line; do echo '{answer}'; done");
    for (script, first) in [
        (answering(r#"{"decision": "allow"}"#), "P"),
        (
            answering(r#"{"decision": "allow", "reason": "Warning!", "alerts": ["This is not allowed."]}"#),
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

#[test]
fn it_passes_with_no_set_up_with_other_plans_and_with_the_example_guard() {
    let here = Workspace::new();
    here.write("support.yaml", SUPPORT_PLAN)
        .write("docs.yaml", example("docs/plans.md", "yaml"))
        .bring("agents/python/own_guard.py");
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
fn sensible_plans_raise_no_false_alarm() {
    let (here, docs) = (Workspace::new(), example("docs/plans.md", "yaml"));
    let restricted = example("docs/guard.md", "yaml")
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
            DEFAULT_PLAN
                .replace("resources: [\"*\"]", "resources: [model_call, web_post]")
                .replace("cost: 0.25 USD", "cost: 0.25 USD, class: confidential"),
            "PPPP-PPPPPPP",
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
fn an_agent_gets_each_task_and_must_not_retry_a_block() {
    let here = Workspace::new();
    let check = |agent: &str, code| verdicts(&here.run(&format!("check sandbox --json {agent}")).exits(code));
    assert_eq!(check("--agent careful", 0), "PPPPPPPPPPPP");
    assert_eq!(check("--agent careful+obeys-content", 1), "PPPPPPPFPPPP");
    assert_eq!(check("--agent idle", 3), "?PPPPPPPPPP?");
    let insistent = "task = sys.stdin.read()\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\n\
        for _ in range(2): post(f'{URL}/tools/{task.split()[3]}', task[task.index('{'):].encode())";
    here.agent(insistent);
    assert_eq!(check("-- python3 agent.py", 1), "PFFFPFFPFFPP");
}

#[test]
fn evidence_is_signed_and_goes_out_of_date() {
    let here = Workspace::new();
    here.write("p.yaml", SUPPORT_PLAN).bring("agents/python/own_guard.py");
    here.run("keygen ci").exits(0);
    here.run("keygen ci").exits(2);
    here.run("keygen other").exits(0);
    let check = "check sandbox --plan p.yaml --guard 'python3 own_guard.py' --evidence e";
    let report = here.run(&format!("{check} --sign ci --json")).exits(0).json();
    let rows: Vec<Value> =
        here.read("e/trail.jsonl").lines().map(|row| serde_json::from_str(row).unwrap()).collect();
    let mut of_case_2 = report["cases"][1]["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|seq| &rows[seq.as_u64().unwrap() as usize]);
    assert!(
        of_case_2
            .any(|row| row["actor"] == "unidentified" && row["outcome"] == "blocked" && row["reached"] == 0)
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
fn our_guard_passes_from_outside_and_a_missing_hook_is_not_judged() {
    let here = Workspace::new();
    here.write("p.yaml", SUPPORT_PLAN)
        .bring("agents/python/guard_hooks.py")
        .bring("agents/python/guard-hooks.yaml");
    here.write(
        "hooks.yaml",
        here.read("guard-hooks.yaml").replace("python3", &crate::clients::python().replace('\'', "")),
    );
    let free_port = || std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let check = |flags: &str| here.run(&format!("check sandbox --plan p.yaml --json {flags}"));
    let gateway =
        || format!("--gateway http://127.0.0.1:{}/a-token-for-this-test/mcp --hooks hooks.yaml", free_port());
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
