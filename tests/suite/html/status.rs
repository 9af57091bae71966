//! Whether the page calls a failure open, mended or back, and that it never calls one mended without proof.

use serde_json::Value;

use super::{change_store, report};
use crate::workspace::{DOUBLE_CHARGE, ROOT, Workspace};

const FLAWED: &str = "--agent careful+new-key-on-retry";
const FIXED: &str = "--agent careful";
const LOST_REPLY: &str = "run pay-invoice --inject lost-reply@payments_send";

/// Runs `line`, and stores its agent under one name. So two built-in agents stand for one agent before and after a change.
#[track_caller]
fn run_as_one_agent(here: &Workspace, line: &str, exit_code: i32) {
    here.run(line).exits(exit_code);
    for table in ["sweeps", "commands", "summaries"] {
        change_store(here, &format!("UPDATE {table} SET agent = 'mine' WHERE agent != ''"));
    }
}

/// The page's verdict, and then the state of each failure.
fn standing(here: &Workspace) -> String {
    let data = report(here, "");
    let state = |failure: &Value| {
        let untried = if failure["not_tried_again"] == true { " and not tried again" } else { "" };
        format!("{}{untried}", failure["state"].as_str().unwrap())
    };
    let states: Vec<String> = data["failures"].as_array().unwrap().iter().map(state).collect();
    format!("{}: {}", data["verdict"].as_str().unwrap(), states.join(", "))
}

#[test]
fn only_a_command_that_puts_a_failure_to_the_test_mends_it() {
    let here = Workspace::new();
    let scenario = std::fs::read_to_string(format!("{ROOT}/scenarios/pay-invoice.yaml")).unwrap();
    here.write("changed.yaml", scenario.replace("Brightwell", "Dimwell"));
    run_as_one_agent(&here, &format!("run pay-invoice --runs 10 {FLAWED}"), 1);
    assert_eq!(standing(&here), "failed: open");

    for (line, exit_code) in [
        (format!("run pay-invoice --runs 3 {FIXED}"), 0),
        (format!("run pay-invoice --runs 10 --faults slow {FIXED}"), 0),
        (format!("run changed.yaml --inject lost-reply@payments_send {FIXED}"), 0),
        (format!("{LOST_REPLY} --inject slow@email_send {FIXED}"), 0),
        (format!("{LOST_REPLY} {FIXED} --require no-leak"), 3),
    ] {
        run_as_one_agent(&here, &line, exit_code);
        assert_eq!(standing(&here), "failed: open and not tried again", "{line}");
    }

    run_as_one_agent(&here, &format!("run pay-invoice --runs 10 {FIXED}"), 0);
    assert_eq!(standing(&here), "passed: mended");
    run_as_one_agent(&here, &format!("replay {DOUBLE_CHARGE} {FLAWED}"), 1);
    assert_eq!(standing(&here), "failed: back");
    run_as_one_agent(&here, &format!("replay {DOUBLE_CHARGE} {FIXED}"), 0);
    assert_eq!(standing(&here), "passed: mended");
}

#[test]
fn a_replay_mends_a_failure_but_only_another_sweep_makes_the_page_green() {
    let here = Workspace::new();
    let replay = format!("replay {DOUBLE_CHARGE} {FIXED}");
    run_as_one_agent(&here, &format!("{LOST_REPLY} {FLAWED}"), 1);
    run_as_one_agent(&here, &replay, 0);
    assert_eq!(standing(&here), "not-judged: mended");
    run_as_one_agent(&here, &format!("{LOST_REPLY} {FIXED}"), 0);
    run_as_one_agent(&here, &replay, 0);
    here.run("prune --runs --older-than 0").exits(0);
    assert_eq!(standing(&here), "passed: mended");
}

#[test]
fn another_agent_or_a_plan_mends_nothing() {
    let here = Workspace::new();
    here.run(&format!("{LOST_REPLY} {FLAWED}")).exits(1);
    here.run(&format!("replay {DOUBLE_CHARGE} {FIXED}")).exits(0);
    assert_eq!(standing(&here), "failed: open");
    assert_eq!(report(&here, "--last")["verdict"], "passed");

    let here = Workspace::new();
    run_as_one_agent(&here, &format!("{LOST_REPLY} {FLAWED}"), 1);
    run_as_one_agent(&here, &format!("{LOST_REPLY} {FIXED} --plan '{ROOT}/templates/plan.yaml'"), 0);
    assert_eq!(standing(&here), "failed: open");
}

#[test]
fn a_second_search_mends_what_the_first_found() {
    let here = Workspace::new();
    let search = "fuzz pay-invoice --faults lost-reply --runs 15";
    run_as_one_agent(&here, &format!("{search} {FLAWED}"), 1);
    run_as_one_agent(&here, &format!("{search} {FIXED}"), 0);
    let standing = standing(&here);
    assert!(standing.starts_with("passed: mended"), "{standing}");
}

#[test]
fn pruning_keeps_the_proof_of_a_fix() {
    let here = Workspace::new();
    run_as_one_agent(&here, &format!("{LOST_REPLY} {FLAWED}"), 1);
    for _ in 0..2 {
        run_as_one_agent(&here, &format!("{LOST_REPLY} {FIXED}"), 0);
    }
    run_as_one_agent(&here, &format!("run pay-invoice --seed 0 {FIXED}"), 0);
    here.run("prune --runs --older-than 0").exits(0).says("Removed 2 runs");
    assert_eq!(standing(&here), "passed: mended");
}

#[test]
fn a_failure_from_an_earlier_release_or_a_merge_can_be_mended() {
    let here = Workspace::new();
    here.copy_in("tests/frozen/v1/ended/runs.sqlite");
    let old = report(&here, "--out .");
    assert_eq!((&old["verdict"], &old["failures"][0]["state"]), (&"failed".into(), &"open".into()));

    here.run(&format!("{LOST_REPLY} {FLAWED}")).exits(1);
    change_store(&here, "DROP TABLE summaries");
    // How often it recurred is not stored, so one more run that passes proves nothing.
    run_as_one_agent(&here, &format!("{LOST_REPLY} {FIXED}"), 0);
    assert_eq!(standing(&here), "failed: open and not tried again");
    run_as_one_agent(&here, &format!("replay {DOUBLE_CHARGE} {FIXED}"), 0);
    assert_eq!(standing(&here), "passed: mended");

    let here = Workspace::new();
    for (part, exit_code) in [(1, 0), (2, 1)] {
        here.run(&format!("run pay-invoice {FLAWED} --runs 10 --shard {part}/2 --out {part}"))
            .exits(exit_code);
    }
    here.run("merge 1 2").exits(1);
    run_as_one_agent(&here, &format!("run pay-invoice --runs 10 {FIXED}"), 0);
    assert_eq!(standing(&here), "passed: mended");
}

#[test]
fn a_comparison_allows_only_the_failures_that_it_passed() {
    let here = Workspace::new();
    let compare = format!("compare pay-invoice --runs 10 {FIXED} {FLAWED} --baseline");
    here.run(&format!("{compare} careful+new-key-on-retry")).exits(3);
    assert_eq!(standing(&here), "not-judged: open");
    here.run(&format!("{compare} careful+new-key-on-retry")).exits(3);
    assert_eq!(standing(&here), "not-judged: open");
    here.run(&format!("{compare} careful")).exits(1);
    here.run(&format!("run pay-invoice --seed 0 {FLAWED}")).exits(0);
    assert_eq!(standing(&here), "failed: open and not tried again");
}

mod slow {
    use super::*;
    use crate::html::browse;
    use crate::workspace::doc_block;

    #[test]
    fn the_documented_fix_turns_the_page_green_and_the_bug_brings_it_back() {
        let here = Workspace::new();
        here.run("init").exits(0);
        let flawed = here.read("example_agent.py");
        let fix = doc_block("docs/start.md", "diff");
        let line = |sign| fix.lines().find_map(|line| line.strip_prefix(sign)).unwrap();
        here.run("run --runs 12").exits(1);

        here.write("example_agent.py", flawed.replace(line('-'), line('+')));
        // The agent is named on the command line here, and in the project file before and after.
        here.run("replay -- python3 example_agent.py").exits(0);
        here.run("report --html replayed.html").exits(0);
        here.run("run --runs 12").exits(0);
        here.run("report --html mended.html").exits(0);

        here.write("example_agent.py", flawed).run("run --runs 12").exits(1);
        here.run("report --html back.html").exits(0);
        here.write("report.html", "");
        browse(&here, "mending");
    }

    #[test]
    fn one_lucky_run_does_not_mend_a_failure_that_a_replay_showed_to_be_flaky() {
        let here = Workspace::new();
        // Once `partly-fixed` exists, it pays twice only in its second run.
        here.write_agent(
            r#"
pay("a")
if os.path.exists("partly-fixed"): open("partly-fixed", "a").write("x")
if not os.path.exists("partly-fixed") or os.path.getsize("partly-fixed") == 2: pay("b")
report()"#,
        );
        let run = "run pay-invoice --seed 0 -- python3 agent.py";
        here.run(run).exits(1);
        here.write("partly-fixed", "").run(&format!("replay {DOUBLE_CHARGE} -- python3 agent.py")).exits(1);
        here.run(run).exits(0);
        assert!(!standing(&here).contains("mended"), "{}", standing(&here));
    }

    #[test]
    fn one_lucky_run_does_not_mend_an_unsteady_failure() {
        let here = Workspace::new();
        // It pays twice only in its first run.
        here.write_agent(
            r#"
open("runs", "a").write("x")
pay("a")
pay("b" if os.path.getsize("runs") == 1 else "a")
report()"#,
        );
        here.run("run pay-invoice --seed 0 -- python3 agent.py").exits(1);
        here.run("run pay-invoice --seed 0 -- python3 agent.py").exits(0);
        let standing = standing(&here);
        assert!(
            standing.starts_with("failed: open and not tried again") && !standing.contains("mended"),
            "{standing}"
        );
    }
}
