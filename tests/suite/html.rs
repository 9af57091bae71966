//! `dryworld report --html`. What only a browser can show is checked by `tests/browser/report.mjs`.

mod figures;
mod status;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::workspace::{CommandOutput, ROOT, Workspace, doc_block};

const DOUBLE_PAYER: &str = "run pay-invoice --agent careful+new-key-on-retry";

/// Writes `report.html`, and returns the JSON data that is embedded in it.
pub fn report(here: &Workspace, options: &str) -> Value {
    here.run(&format!("report --html report.html {options}")).exits(0);
    let page = here.read("report.html");
    let data = page.split_once(r#"id="data">"#).unwrap().1.split_once("</script>").unwrap().0;
    serde_json::from_str(data).unwrap()
}

/// Opens `report.html` in a browser, and runs the group of checks in `report.mjs` that is called `checks`.
fn browse(here: &Workspace, checks: &str) {
    crate::quick::assert_slow_test("a browser");
    static BROWSER: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    let run = |line: String| CommandOutput::of(here.program(&line).output().unwrap()).exits(0).stdout;
    let browser = BROWSER.get_or_init(|| run(format!("'{ROOT}/tests/install-browser'")));
    run(format!("node '{ROOT}/tests/browser/report.mjs' '{}' {checks} report.html", browser.trim()));
}

fn change_store(here: &Workspace, sql: &str) {
    Connection::open(here.path(".dryworld/runs.sqlite")).unwrap().execute_batch(sql).unwrap();
}

/// The counts of a group's runs by verdict.
fn counts(group: &Value) -> Value {
    json!([group["passed"], group["failed"], group["not_judged"]])
}

#[test]
fn merged_shards_are_one_command() {
    let here = Workspace::new();
    for part in [1, 2] {
        here.run(&format!("run pay-invoice --agent careful --runs 4 --shard {part}/2 --out {part}")).exits(0);
    }
    here.run("merge 2 1").exits(0);
    let data = report(&here, "--last");
    assert_eq!(data["groups"].as_array().unwrap().len(), 1);
    assert_eq!(counts(&data["groups"][0]), json!([4, 0, 0]));
    // The second shard makes a fault-free run apart.
    assert_eq!(data["groups"][0]["extra_runs"], json!(["passed"]));
    assert_eq!(data["endings"][0]["notes"], json!([]));
}

#[test]
fn a_missing_or_altered_store_gives_no_page() {
    let here = Workspace::new();
    here.run("report --html report.html").exits(2).says("no stored runs");
    here.run(&format!("{DOUBLE_PAYER} --seed 9")).exits(1);
    here.run("report --html report.html --evidence nowhere").exits(2).says("nowhere is not a folder");
    report(&here, "");
    change_store(&here, "UPDATE runs SET verdict = 'passed', violations = ''");
    here.run("report --html report.html").exits(1).says("the store was changed");
    assert_eq!(here.read("report.html"), "");
}

mod slow {
    use super::*;

    #[test]
    fn the_page_opens_on_the_failure_and_counts_as_the_sweep_did() {
        let here = Workspace::new();
        let guide = doc_block("docs/report.md", "sh");
        let lines: Vec<&str> = guide.lines().map(|line| line.strip_prefix("dryworld ").unwrap()).collect();
        let sweep = here.run(&format!("{} --json", lines[0])).exits(1).sweep();
        here.run(lines[1]).exits(0).says("50 runs");
        let group = &report(&here, "")["groups"][0];
        assert_eq!(counts(group), counts(&sweep));
        browse(&here, "failure");
        // The browser has left here the commands that the page offers.
        for line in here.read("commands.txt").lines() {
            CommandOutput::of(here.program(line).output().unwrap()).exits(1).says("reach");
        }
    }

    #[test]
    fn each_violation_of_a_run_is_offered_its_own_repro_file() {
        let here = Workspace::new();
        here.write_agent(r#"pay("a"); pay("b")"#)
            .run("run pay-invoice --seed 0 -- python3 agent.py")
            .exits(1);
        let data = report(&here, "");
        let violations = data["timelines"]["0"]["violations"].as_array().unwrap();
        assert!(violations.len() > 1);
        for violation in violations {
            let file = format!("{}.repro", violation["name"].as_str().unwrap());
            assert!(violation["repro"].as_str().unwrap().ends_with(&file), "{violation}");
        }
    }

    /// Each of these commands stores only runs that passed.
    #[test]
    fn a_command_that_did_not_pass_is_no_pass_whatever_its_runs_say() {
        let here = Workspace::new();
        let notes = |options: &str| {
            let data = report(&here, options);
            let groups = data["groups"].as_array().unwrap();
            assert!(groups.iter().all(|group| group["failed"] == 0), "{groups:?}");
            let endings = data["endings"].as_array().unwrap().iter();
            endings
                .flat_map(|ending| ending["notes"].as_array().unwrap())
                .map(Value::to_string)
                .collect::<String>()
        };
        here.run("run pay-invoice --agent careful --runs 3").exits(0);
        assert_eq!(notes("--last"), "");
        browse(&here, "passed");

        here.write_agent("import os, signal; os.kill(int(open('pid').read()), signal.SIGKILL)");
        let mut killed =
            here.program("sh -c 'echo $$ >pid; exec dryworld fuzz pay-invoice -- python3 agent.py'");
        assert_eq!(killed.output().unwrap().status.code(), None);
        assert!(notes("--last").contains("it was killed"));

        here.run("run pay-invoice --agent careful --runs 2 --junit /dev/full").exits(3);
        assert!(notes("--last").contains("exited with code 3"));

        let unstruck = "run pay-invoice --agent careful --runs 2 --faults approval-denied";
        here.run(unstruck).exits(3);
        assert!(notes("--last").contains("ever struck"));
        browse(&here, "unended");
        here.run(&format!("{unstruck} --shard 1/1 --out part")).exits(0);
        assert!(notes("--out part").contains("one shard"));
        here.run("merge part --out whole").exits(3);
        assert!(notes("--out whole").contains("ever struck"));
        here.write("part/failures/unreadable.repro", [0xff]);
        here.run("merge part --out half").exits(3).says("unreadable.repro");
        assert!(notes("--out half").contains("has not ended"));

        here.run(
            "compare pay-invoice --agent careful --agent careful+new-key-on-retry --baseline careful --runs 2",
        )
        .exits(3);
        assert!(notes("--last").contains("The comparison's check"));
        assert_eq!(report(&here, "--last")["groups"].as_array().unwrap().len(), 2);

        here.run(&format!("{DOUBLE_PAYER} --inject lost-reply@payments_send --out found")).exits(1);
        let repro = here.read("found/failures/pay-invoice-no-double-charge.repro");
        here.write("leak.repro", repro.replace("no-double-charge", "no-leak"));
        here.copy_in("agents/python/payables_agent.py");
        here.run("replay leak.repro --timeout 30 -- python3 payables_agent.py").exits(3);
        assert!(notes("--last").contains("proves no fix"));
        assert_eq!(
            report(&here, "--last")["endings"][0]["words"],
            "--timeout 30 -- python3 payables_agent.py"
        );
    }

    #[test]
    fn the_page_holds_no_credential_of_the_command_line() {
        let here = Workspace::new();
        here.write_agent("");
        let body = r#"--url-body '{"m": "{task}", "api_key": "hunter-0001"}'"#;
        here.run(&format!("run pay-invoice --seed 0 --url http://hunter-0002@127.0.0.1:0/run {body}"))
            .exits(3);
        here.run(
            "run pay-invoice --seed 0 --agent careful --local-tool=hunter-0004 --local-tool hunter-0005",
        )
        .exits(0);
        here.run("run pay-invoice --seed 0 -- env DB_PASSWORD=hunter-0003 python3 agent.py").exits(1);
        let page = report(&here, "").to_string();
        assert!(page.contains("DB_PASSWORD=HIDDEN") && !page.contains("hunter-"), "{page}");
    }

    #[test]
    fn an_agents_markup_stays_text_and_a_run_that_was_not_judged_shows_no_pass() {
        let here = Workspace::new();
        here.write_agent(
            r#"
MARKUP = "</script><!--<script>pwned=1</script><img src=x.png onerror=pwned=1><link rel=stylesheet href=x.css>\u202e"
if sys.argv[1] == "quit":
    sys.exit(MARKUP)
call("unheard_of", text=MARKUP); report(body=MARKUP); pay("a"); pay("b")
print(MARKUP)"#,
        );
        here.run("run pay-invoice --seed 0 -- python3 agent.py work '<img src=x.png>'").exits(1);
        here.run("run pay-invoice --seed 0 -- python3 agent.py quit").exits(3);
        report(&here, "");
        browse(&here, "markup");
        assert_eq!(report(&here, "--last")["groups"].as_array().unwrap().len(), 1);
        browse(&here, "doubt");
    }

    #[test]
    fn ten_thousand_runs_stay_usable_and_what_is_left_out_is_said() {
        let here = Workspace::new();
        here.run("run charge-order --agent naive --runs 10000").exits(1);
        here.run("report --html report.html").exits(0).says("10,000 runs").says("for want of room");
        assert!(here.read("report.html").len() < 6 << 20);
        browse(&here, "many");
    }

    #[test]
    fn checklists_link_to_their_rows_and_changed_evidence_is_no_pass() {
        let here = Workspace::new();
        here.write("plan.yaml", std::fs::read(format!("{ROOT}/tests/plans/support.yaml")).unwrap());
        here.run("check sandbox --plan plan.yaml").exits(0);
        here.run("check assay --agent naive --only MON-01 --attempts 2").exits(1);
        here.run("check air --agent naive --only reversibility,loop-detection").exits(1);
        here.write(
            "plan.yaml",
            std::fs::read(format!("{ROOT}/checklists/src/sandbox/default-plan.yaml")).unwrap(),
        );
        report(&here, "");
        browse(&here, "checklists");

        let edited = here.read(".dryworld/evidence/air/report.json").replace("\"failed\"", "\"passed\"");
        here.write(".dryworld/evidence/air/report.json", edited).write("unfinished/evidence.json", "");
        let data = report(&here, "--evidence .dryworld/evidence/air --evidence unfinished");
        let shown = |list: &Value| json!([list["state"], list["verdict"], list["items"]]);
        assert_eq!(shown(&data["checklists"][0]), json!(["broken", "failed", []]));
        assert_eq!(shown(&data["checklists"][1]), json!(["unreadable", "not-judged", []]));
    }

    #[test]
    fn a_run_without_rows_is_rebuilt_or_else_shows_nothing_held() {
        let here = Workspace::new();
        here.run("run pay-invoice --agent careful --runs 5").exits(0);
        let held = |data: &Value| -> Vec<Value> {
            let invariants = data["groups"][0]["invariants"].as_object().unwrap();
            invariants.values().map(|counts| counts["held"].clone()).collect()
        };
        let as_the_command_counted = held(&report(&here, ""));
        change_store(&here, "DROP TABLE summaries; DELETE FROM details");
        assert_eq!(held(&report(&here, "")), as_the_command_counted);
        change_store(&here, "UPDATE sweeps SET agent = 'gone'");
        let data = report(&here, "");
        assert!(held(&data).iter().all(|held| *held == 0));
        assert!(data["left_out"].to_string().contains("Not reproduced"), "{}", data["left_out"]);

        // However many runs pass, the one that did not is listed.
        change_store(
            &here,
            "WITH RECURSIVE more(seed) AS (SELECT 5 UNION ALL SELECT seed + 1 FROM more WHERE seed < 50099)
        INSERT INTO runs SELECT NULL, 1, seed, iif(seed = 50099, 'not-judged', 'passed'), '', printf('%012x', seed) FROM more",
        );
        let data = report(&here, "");
        assert_eq!(counts(&data["groups"][0]), json!([50_099, 0, 1]));
        let runs = data["runs"].as_array().unwrap();
        assert!(runs.len() == 50_000 && runs.iter().any(|run| run[2] == "50099"));
        assert!(
            data["left_out"][0].as_str().unwrap().ends_with("up to 50,000: 100 runs."),
            "{}",
            data["left_out"]
        );
    }
}
