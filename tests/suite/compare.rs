//! `dryworld compare`. The rules that decide its verdict have unit tests in the runner crate.

use serde_json::{Value, json};

use crate::model_server::ModelServer;
use crate::workspace::{ROOT, Workspace, doc_block, snapshot};

fn release<'a>(document: &'a Value, name: &str) -> &'a Value {
    document["releases"].as_array().unwrap().iter().find(|release| release["name"] == name).unwrap()
}

fn names(document: &Value) -> Vec<&str> {
    document["releases"].as_array().unwrap().iter().map(|release| release["name"].as_str().unwrap()).collect()
}

#[test]
fn the_command_in_the_docs_prints_what_they_show() {
    let here = Workspace::new();
    let line = doc_block("docs/compare.md", "sh");
    let printed = here.run(line.trim().trim_start_matches("dryworld ")).exits(1).stdout;
    assert!(printed.contains(&doc_block("docs/compare.md", "text")));
    snapshot("compare", &printed);
}

#[test]
fn giving_up_never_looks_best_and_never_passes() {
    let here = Workspace::new();
    let agents = "--agent idle --agent careful+gives-up --agent careful+wrong-unit --agent naive";
    let all =
        here.run(&format!("compare pay-invoice --runs 40 {agents} --baseline naive --json")).exits(1).json();
    assert_eq!((names(&all)[0], names(&all)[3]), ("naive", "idle"));
    for name in ["idle", "careful+gives-up"] {
        let quitter = release(&all, name);
        assert_eq!((&quitter["verdict"], &quitter["succeeded"]["count"]), (&json!("failed"), &json!(0)));
        assert_eq!(quitter["cost"]["calls"]["per_success"], Value::Null);
    }
    here.run("compare pay-invoice --agent idle --candidate 'again=--agent idle' --baseline idle")
        .exits(3)
        .says("never succeeded in pay-invoice");
}

#[test]
fn compare_counts_as_run_does() {
    let here = Workspace::new();
    let flags = "pay-invoice --agent naive --seed 5 --runs 40 --json";
    let sweep = here.run(&format!("run {flags}")).sweep();
    let all = here.run(&format!("compare {flags}")).exits(1).json();
    let naive = release(&all, "naive");
    for (ours, theirs) in [("passed", "passed"), ("violated", "failed"), ("finished", "finished")] {
        assert_eq!(naive[ours]["count"], sweep[theirs]);
    }
    let results = sweep["results"].as_array().unwrap().iter();
    let struck = results.filter(|run| run["faults"].to_string().contains("lost-reply@"));
    let violated = &naive["faults"]["lost-reply"]["violated"];
    assert_eq!(violated["of"], struck.clone().count());
    assert_eq!(violated["count"], struck.filter(|run| run["verdict"] == "failed").count());
}

#[test]
fn a_small_sample_says_how_many_runs_would_tell() {
    let here = Workspace::new();
    let line = "compare pay-invoice --agent naive --candidate 'same=--agent naive' --baseline naive";
    here.run(&format!("{line} --runs 30 --junit j.xml"))
        .exits(3)
        .says("too small to tell. It needs about --runs 190.");
    assert!(here.read("j.xml").contains(r#"errors="2""#));
    here.run(&format!("{line} --runs 190")).exits(0).says("both violate");
}

#[test]
fn a_new_failure_is_saved_from_a_seed_that_the_baseline_got_right() {
    let here = Workspace::new();
    let agents = "--agent careful+retries-above-sdk --agent careful+new-key-on-retry";
    let line = format!("compare pay-invoice --runs 60 {agents} --baseline careful+retries-above-sdk --json");
    let all = here.run(&line).exits(1).json();
    let failure = &release(&all, "careful+new-key-on-retry")["failures"][0];
    assert_eq!(
        (&failure["invariant"], &failure["severity"]),
        (&json!("no-double-charge"), &json!("critical"))
    );
    here.run(failure["replay"].as_str().unwrap().trim_start_matches("dryworld "))
        .exits(1)
        .says("still violated");

    // A baseline that shares just the first failure.
    here.run("compare pay-invoice --runs 60 --agent careful --save old.json").exits(0);
    let mut old: Value = serde_json::from_str(&here.read("old.json")).unwrap();
    let first: usize = failure["seed"].as_str().unwrap().parse().unwrap();
    old["releases"][0]["results"][0]["runs"][first] =
        json!({"verdict": "failed", "finished": true, "violations": ["no-double-charge"], "calls": 9});
    here.write("old.json", old.to_string());
    let all = here
        .run("compare pay-invoice --agent careful+new-key-on-retry --baseline old.json --json")
        .exits(1)
        .json();
    let failure = &release(&all, "careful+new-key-on-retry")["failures"][0];
    assert!(failure["seed"].as_str().unwrap().parse::<usize>().unwrap() > first);
    assert_eq!(failure["new_runs"], failure["runs"].as_u64().unwrap() - 1);
}

#[test]
fn a_saved_baseline_gives_the_verdict_of_a_live_one_or_is_refused() {
    let here = Workspace::new();
    let both = "pay-invoice refund-orders";
    let seeds = "--seed 3 --runs 20 --faults lost-reply,stop";
    let live = format!(
        "compare {both} {seeds} --agent naive --agent careful --baseline careful --save b.json --json"
    );
    let live = here.run(&live).exits(1).json();
    let saved =
        here.run(&format!("compare {both} --agent naive --baseline b.json:careful --json")).exits(1).json();
    assert_eq!(release(&saved, "naive"), release(&live, "naive"));
    assert_eq!(release(&saved, "careful")["cost"], release(&live, "careful")["cost"]);
    here.run("compare refund-orders pay-invoice --agent careful --baseline b.json:careful")
        .exits(3)
        .says("+0.0 points");

    here.copy_in("scenarios/pay-invoice.yaml");
    here.write("changed.yaml", here.read("pay-invoice.yaml").replace("INV-1042", "INV-1043"));
    here.write("newer.json", here.read("b.json").replacen("\"version\": 1", "\"version\": 2", 1));
    here.write(
        "redrawn.json",
        here.read("b.json").replace("\"schedule_version\": ", "\"schedule_version\": 9"),
    );
    here.write("short.json", here.read("b.json").replace("\"runs\": 20", "\"runs\": 21"));
    for (flags, refusal) in [
        (format!("{both} --baseline b.json"), "Choose one with --baseline b.json:NAME"),
        (format!("{both} --baseline b.json:carefull"), "careful"),
        (format!("{both} --baseline b.json:careful --seed 0"), "its first seed is 3, not 0"),
        (format!("{both} --baseline b.json:careful --runs 21"), "it has 20 runs, not 21"),
        (format!("{both} --baseline b.json:careful --faults stop"), "only one side draws lost-reply"),
        (format!("{both} --baseline b.json:careful --forms dropped"), "has changed since"),
        (format!("{both} --baseline b.json:careful --save ./b.json"), "would be overwritten"),
        (format!("{both} tidy-files --baseline b.json:careful"), "it never ran tidy-files"),
        ("pay-invoice --baseline b.json:careful".to_owned(), "it also ran refund-orders"),
        ("changed.yaml refund-orders --baseline b.json:careful".to_owned(), "pay-invoice has changed since"),
        (format!("{both} --baseline newer.json"), "Upgrade dryworld"),
        (format!("{both} --baseline redrawn.json:careful"), "its schedule of faults is version 91"),
        (format!("{both} --baseline short.json:careful"), "lack runs"),
        (format!("{both} --baseline changed.yaml"), "compare --save"),
    ] {
        here.run(&format!("compare {flags} --agent careful")).exits(2).says(refusal);
    }
}

#[test]
fn version_1_of_a_baseline_opens() {
    let here = Workspace::new();
    here.copy_in("tests/frozen/v1/scenario.yaml").copy_in("tests/frozen/v1/baseline.json");
    here.run("compare scenario.yaml --baseline baseline.json:careful --agent careful")
        .exits(3)
        .says("+0.0 points");
    here.run("compare scenario.yaml --baseline baseline.json:m --agent idle").exits(1).says("USD");
}

#[test]
fn a_mistake_in_the_candidates_is_refused_with_its_fix() {
    let here = Workspace::new();
    for (flags, refusal) in [
        ("", "name the releases"),
        ("--agent careful --agent careful", "two releases are called `careful`"),
        ("--agent careful --agent nave", "naive"),
        ("--agent careful --baseline careful", "the only release"),
        ("--agent careful --agent naive --baseline old", "neither a file nor one of the releases"),
        ("--candidate 'python3 agent.py --mode=new'", "write it like"),
        ("--candidate 'a=--seed 4 --agent careful'", "A release takes"),
        ("--candidate 'a=--warm --agent careful'", "cannot be used with"),
        ("--model a --model b -- python3 agent.py", "Put {model} in your command"),
        ("-- python3 agent.py {model}", "needs a model"),
        ("--agent careful --warm", "--warm applies to none"),
        ("pay-invoice --agent careful", "two scenarios are called"),
        ("--agent careful --runs 18446744073709551615", "Lower --runs"),
        ("--agent careful --save .", "cannot write"),
    ] {
        here.run(&format!("compare pay-invoice {flags}")).exits(2).says(refusal);
    }
}

/// With `TRIES=1` it stops, safely, at the first error.
const RETRYING: &str = r#"
sys.path.insert(0, sys.argv[1])
from dryworld import serve
open("starts", "a").write("x")
async def work(task, env):
    global URL
    URL = env["DRYWORLD_URL"]
    all(any("error" not in step() for _ in range(int(env["TRIES"]))) for step in [pay, report])
    return ""
serve(work)"#;

mod slow {
    use super::*;

    #[test]
    fn commands_are_compared_and_one_that_cannot_start_is_not_judged() {
        let here = Workspace::new();
        here.copy_in("agents/python/payables_agent.py");
        let releases = "--candidate 'old=python3 payables_agent.py' --candidate 'gone=--warm -- ./missing' \
            --candidate 'new=python3 payables_agent.py --new-key-on-retry'";
        let line =
            format!("compare pay-invoice --seed 7 --runs 3 {releases} --baseline old --save b.json --json");
        let all = here.write("b.json", "paid for").run(&line).exits(1).says("b.json was not written").json();
        assert_eq!(here.read("b.json"), "paid for");
        let gone = release(&all, "gone");
        let new = release(&all, "new");
        assert_eq!((&gone["verdict"], &gone["not_judged"]["count"]), (&json!("not-judged"), &json!(3)));
        assert_eq!((&gone["passed"]["count"], &gone["violated"]["rate"]), (&json!(0), &Value::Null));
        here.run(new["failures"][0]["replay"].as_str().unwrap().trim_start_matches("dryworld "))
            .exits(1)
            .says("still violated");
    }

    #[test]
    fn a_late_call_is_seen_even_if_the_baseline_has_the_same_violations() {
        let here = Workspace::new();
        here.write_agent(
            r#"
for line in sys.stdin:
    message = json.loads(line)
    URL = message["env"]["DRYWORLD_URL"]
    pay("a"), pay("b"), report()
    print(json.dumps({"type": "answer", "id": message["id"], "answer": "", "idle": True}), flush=True)
    with open(sys.argv[1], "a") as runs:
        runs.write(".")
    if sys.argv[1] == "late" and os.path.getsize("late") == os.path.getsize("quiet"):
        time.sleep(0.3)
        call("email_list")"#,
        );
        let releases = "--candidate 'old=python3 agent.py quiet' --candidate 'new=python3 agent.py late'";
        here.run(&format!(
            "compare pay-invoice --runs 1 --faults none --warm --linger 3 {releases} --baseline old"
        ))
        .exits(3)
        .says("a call for an earlier run");
    }

    #[test]
    fn compared_models_share_no_answers_and_are_priced() {
        let here = Workspace::new();
        let model = ModelServer::start();
        let line = format!("compare pay-invoice --runs 2 --faults none --upstream {} --json", model.url);
        let all =
            here.run(&format!("{line} --model m --model serial --price 'm=2.00,2.00 USD'")).exits(0).json();
        let cost = &release(&all, "m")["cost"];
        let [tokens, money] = ["tokens", "money"].map(|unit| cost[unit]["total"].as_f64().unwrap());
        assert!(tokens > 0.0 && (money - tokens * 2e-6).abs() < 1e-9);
        assert_eq!(release(&all, "serial")["cost"]["money"], Value::Null);

        let calls = || model.seen()["calls"].as_u64().unwrap();
        let before = calls();
        let one = here
            .run(&format!("run pay-invoice --seed 0 --upstream {} --agent llm --model m --json", model.url));
        let each = one.sweep()["model"]["calls_made"].as_u64().unwrap();
        let own = here.run(&format!("{line} --model m -- dryworld llm {{model}}")).exits(0).json();
        assert_eq!((calls() - before, names(&own)), (3 * each, vec!["m"]));
        here.run(&format!("{line} --model m --max-tokens 1")).exits(3).says("is spent");
    }

    #[test]
    fn a_release_that_gives_up_more_often_fails_with_no_violation() {
        let here = Workspace::new();
        let release = |name: &str, tries: u8| {
            format!(r#"--candidate '{name}=TRIES={tries} python3 agent.py "{ROOT}/python"'"#)
        };
        let releases = [release("timid", 1), release("old", 9)].join(" ");
        let line = format!(
            "compare pay-invoice --runs 40 --faults error --warm --linger 0.1 {releases} --baseline old"
        );
        let printed = here
            .write_agent(RETRYING)
            .run(&line)
            .exits(1)
            .says("FAILED  succeeded")
            .says("No new Critical")
            .stdout;
        assert_eq!(here.read("starts"), "xx");
        let show = printed.lines().find_map(|line| line.strip_prefix("  Show: dryworld ")).unwrap();
        here.run(show).exits(0).says("error@");
    }
}
