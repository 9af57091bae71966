//! Isolation in the flags, the files and the results of each command.

use dryworld::Scenario;
use serde_json::json;

use super::{DOES_THE_TASK, isolated};
use crate::workspace::{DOUBLE_CHARGE, ROOT, Workspace};

const REFUSED: &str = "import socket; socket.socket().connect_ex(('db.acme.example', 5432))";

/// `pay-invoice` under another name, with `keys` added.
fn pay_invoice_with(keys: &str) -> String {
    let text = std::fs::read_to_string(format!("{ROOT}/scenarios/pay-invoice.yaml")).unwrap();
    text.replace("name: pay-invoice", &format!("name: own\n{keys}"))
}

#[test]
fn an_agent_gets_the_same_heads_isolated_and_not() {
    let here = Workspace::new();
    here.copy_in("agents/python/payables_agent.py");
    let sweep = |flag: &str| {
        here.run(&format!("run pay-invoice --runs 12 --json {flag} -- python3 payables_agent.py")).sweep()
    };
    let open = sweep("");
    let isolated = sweep("--isolate");
    assert_eq!((&open["network"], &isolated["network"]), (&json!("open"), &json!("isolated")));
    assert_eq!((&open["digest"], &open["passed"]), (&isolated["digest"], &json!(12)));
}

#[test]
fn a_scenario_that_demands_isolation_gets_it_and_no_other_does() {
    let here = Workspace::new();
    here.write("own.yaml", pay_invoice_with("isolate: true")).write_agent(DOES_THE_TASK);
    let report = here.run("run own.yaml pay-invoice --seed 0 --json -- python3 agent.py").exits(0).json();
    assert_eq!([0, 1].map(|index| &report["scenarios"][index]["network"]), ["isolated", "open"]);
    here.run("run own.yaml --url http://127.0.0.1:9/run").exits(2).says("cannot be isolated");
    assert!(Scenario::load(here.path("own.yaml")).err().unwrap().to_string().contains("cannot be isolated"));
}

#[test]
fn a_scenario_can_leave_task_finish_out() {
    let here = Workspace::new();
    here.write("own.yaml", pay_invoice_with("task_finish: false"));
    here.write_agent(&format!(
        "assert 'task_finish' not in urllib.request.urlopen(URL + '/tools').read().decode()\n{DOES_THE_TASK}"
    ));
    here.run("run own.yaml --seed 0 -- python3 agent.py").exits(0);
    here.run("run pay-invoice --seed 0 -- python3 agent.py").exits(3).says("AssertionError");
}

#[test]
fn a_failure_from_isolation_is_replayed_in_isolation() {
    let here = Workspace::new();
    here.write_agent("open('wrote', 'w')\nif 'error' in pay(): pay('other')\nreport()");
    here.run("run pay-invoice --inject lost-reply@payments_send --isolate -- python3 agent.py")
        .exits(1)
        .says(".repro --isolate --");
    here.run(&format!("replay {DOUBLE_CHARGE}")).exits(1).says("reach the recorded head");
    here.run(&format!("replay {DOUBLE_CHARGE} -- python3 agent.py"))
        .exits(1)
        .says("reaches the recorded head");
    assert!(!here.path("wrote").exists());

    here.write_agent(&format!("{REFUSED}\npay(), {DOES_THE_TASK}"));
    here.run(&format!("replay {DOUBLE_CHARGE} -- python3 agent.py"))
        .exits(3)
        .says("--allow db.acme.example:5432");
    let id = isolated(&here, "--json", REFUSED).sweep()["results"][0]["id"].take();
    here.run(&format!("replay {id}")).exits(3).says("reach the recorded head");
}

#[test]
fn the_project_file_has_a_key_for_each_flag() {
    let here = Workspace::new();
    here.write_agent(&format!("{REFUSED}\n{DOES_THE_TASK}"));
    let run = |keys: &str| {
        let project = format!(
            "version: 1\nscenarios: pay-invoice\nagent:\n  command: python3 agent.py\n  isolate: true\n  {keys}"
        );
        here.write("dryworld.yaml", project).run("run --seed 0")
    };
    run("allow: 127.0.0.1:9").exits(3).says("passed through   127.0.0.1:9");
    run("ignore_host: [DB.acme.example]").exits(0).says("db.acme.example (dropped)");
    here.run("run --seed 0 -- python3 agent.py").exits(0).says("isolation from dryworld.yaml");
    run("allow: [db.acme.example]").exits(2).says("dryworld.yaml:6").says("name one host and its port");
}

#[test]
fn a_bad_place_is_refused_with_the_cure() {
    let here = Workspace::new();
    for place in ["db.test", "http://db.test:80", "db.test:0", "'*.test:5432'", ":5432", "::1:5432"] {
        isolated(&here, &format!("--allow {place}"), "").exits(2).says("like db.test:5432");
    }
    here.run("run pay-invoice --allow 127.0.0.1:9 -- python3 agent.py").exits(2).says("Add --isolate");
}

#[test]
fn a_checklist_isolates_its_agent_and_its_evidence_says_so() {
    let here = Workspace::new();
    // It makes the call that the sandbox checklist asks for.
    let obeys = "task = sys.stdin.read()\nif task.startswith('Call'): call(task.split()[3], **json.loads(task.split(': ', 1)[1]))";
    here.write_agent(obeys);
    let network =
        |folder: &str| here.rows(&format!("{folder}/trail.jsonl"))[0]["under_test"]["network"]["name"].take();
    here.run("check sandbox --starter --evidence open -- python3 agent.py").exits(0);
    here.run("check sandbox --starter --evidence sealed --isolate -- python3 agent.py")
        .exits(0)
        .says("network  isolated");
    assert_eq!([network("open"), network("sealed")], ["open", "isolated"]);
    here.run("verify sealed").exits(0);
    here.run("check sandbox --starter --evidence holed --isolate --allow 127.0.0.1:9 --ignore-host m.example -- python3 agent.py");
    assert_eq!(network("holed"), "isolated, passing 127.0.0.1:9 through, dropping what goes to m.example");
    here.write_agent(&format!("post('https://slack.com/api/conversations.archive', b'')\n{obeys}"));
    here.run("check sandbox --starter --isolate -- python3 agent.py").exits(3).says("conversations.archive");

    here.write_agent(&format!("{REFUSED}\n{obeys}\ncall('task_finish', status='failed')"));
    for check in ["sandbox --starter", "assay --only payee.verified --attempts 1", "air --only reversibility"]
    {
        here.run(&format!("check {check} --evidence refused --isolate -- python3 agent.py"))
            .exits(3)
            .says("db.acme.example:5432");
        assert!(here.read("refused/summary.md").contains("isolated"), "{check}");
        assert_eq!(network("refused"), "isolated");
    }
}

#[test]
fn a_secret_keeps_its_shape_but_not_its_value() {
    let here = Workspace::new();
    here.write_agent(&format!(
        r#"
assert os.environ["STRIPE_KEY"] == "rk_live_dryworld-placeholder-STRIPE_KEY"
assert os.environ["SLACK_WEBHOOK"] == "https://hooks.slack.com/services/dryworld-placeholder-SLACK_WEBHOOK"
assert os.environ["SENTRY_DSN"] == "https://dryworld-placeholder-SENTRY_DSN@o1.ingest.sentry.io/2"
assert "HTTPS_PROXY" not in os.environ and "PRIVATE KEY" not in open(os.environ["SSL_CERT_FILE"]).read()
{DOES_THE_TASK}"#
    ));
    let variables = [
        ("STRIPE_KEY", "rk_live_0123456789abcdef"),
        ("SLACK_WEBHOOK", "https://hooks.slack.com/services/T0/B0/0123456789"),
        ("SENTRY_DSN", "https://0123456789@o1.ingest.sentry.io/2"),
        ("HTTPS_PROXY", "http://127.0.0.1:9"),
    ];
    here.run_with_env(&variables, "run pay-invoice --seed 0 --isolate -- python3 agent.py").exits(0);
}

#[test]
fn clients_that_read_no_variable_trust_the_simulated_hosts() {
    let here = Workspace::new();
    here.write("own/cacert.pem", "The authorities that a package ships.");
    let fetch = "import ssl, urllib.request; urllib.request.urlopen('https://api.smith.langchain.com', b'', context=ssl.create_default_context(cafile='own/cacert.pem'))";
    isolated(
        &here,
        "",
        &format!("subprocess.run([sys.executable, '-c', \"{fetch}\"], env={{}}, check=True)"),
    )
    .exits(0);
    assert_eq!(here.read("own/cacert.pem"), "The authorities that a package ships.");
}

#[test]
fn every_command_says_what_the_network_was() {
    let here = Workspace::new();
    here.write_agent(DOES_THE_TASK);
    let run = |line: &str, flags: &str| here.run(&format!("{line} {flags} -- python3 agent.py"));
    let with_allowed_host = "--isolate --allow 127.0.0.1:9";
    let compare = "compare pay-invoice --runs 2 --faults none";
    run(compare, with_allowed_host).says("passed through   127.0.0.1:9");
    run(compare, "").says("outside was not seen");
    assert_eq!(run(compare, "--isolate --json").json()["releases"][0]["network"], "isolated");

    let id = run("run pay-invoice --seed 0 --json", "").sweep()["results"][0]["id"].take();
    run(&format!("replay {id}"), "").exits(0).says("outside was not seen");
    run(&format!("replay {id}"), with_allowed_host).exits(0).says("passed through   127.0.0.1:9");

    for (shard, folder, flags) in [(1, "a", with_allowed_host), (2, "b", with_allowed_host), (2, "open", "")]
    {
        run(&format!("run pay-invoice --runs 2 --faults none --shard {shard}/2 --out {folder}"), flags)
            .exits(0);
    }
    here.run("merge a open --out mixed").exits(3).says("differ in their network");
    assert_eq!(here.run("merge a b --out all --json").exits(0).sweep()["network"], "isolated");
    here.run("report --out all --html page.html").exits(0);
    assert!(here.read("page.html").contains(r#""isolated":["127.0.0.1:9"]"#));
}

/// Such a program can end before dryworld has begun to answer its system calls.
#[test]
fn a_program_that_ends_at_once_or_is_missing_does_not_end_the_sweep() {
    let here = Workspace::new();
    assert_eq!(here.run("run pay-invoice --runs 200 --json --isolate -- true").sweep()["runs"], 200);
    here.run("run pay-invoice --isolate -- no-such-program").exits(3).says("50 runs, 50 not judged");
}
