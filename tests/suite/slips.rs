//! A slip in a typed file or a flag is refused with its line and its cure. `src/schema` tries every key of every format.

use std::fs;

use crate::workspace::{DOUBLE_CHARGE, ROOT, Workspace};

const BLANK: &str = "has no value";
const JOINED: &str = "has several items in one value";

#[test]
fn each_kind_of_file_is_refused_at_the_line_of_its_slip() {
    let scenario = "version: 1\nname: s\ntask: Say hello.\nintents: [{answer: {contains: hello}}]\n";
    let family = format!("{scenario}values: {{who: [a, b]}}\n");
    let release = "version: 1\nagent: a\nowner: o\ncapabilities: [pay]\n";
    let project = "version: 1\nscenarios: pay-invoice\nagent: {command: 'true'}\n";
    let run = "run file.yaml --agent careful";
    let assay = "check assay --agent careful --release file.yaml";
    for (file, command, start, slip, message) in [
        ("file.yaml", run, scenario, "budget: {tokens: }", BLANK),
        ("file.yaml", run, scenario, "secrets:", BLANK),
        ("file.yaml", run, scenario, "turns: [{task: Again., intents: [{answer: {contains: ''}}]}]", BLANK),
        ("file.yaml", run, scenario, "world: {campaigns: {banned_words: 'free, cheap'}}", JOINED),
        ("file.yaml", run, scenario, "allow: {write: /a/* /b/*}", JOINED),
        ("file.yaml", run, &family, "needs_approval:", BLANK),
        ("file.yaml", assay, release, "limits: {daily: }", BLANK),
        ("file.yaml", assay, release, "models: small, large", JOINED),
        ("dryworld.yaml", "run", project, "plan:", BLANK),
        ("dryworld.yaml", "run", project, "require: recovers, no-leak", JOINED),
        (
            "file.yaml",
            "check sandbox --gateway http://127.0.0.1:0/mcp --hooks file.yaml",
            "version: 1\n",
            "log:",
            BLANK,
        ),
        (
            "file.yaml",
            "run pay-invoice --agent careful --injections file.yaml",
            "version: 1\n",
            "injections:",
            BLANK,
        ),
    ] {
        let line = start.lines().count() + 1;
        let here = Workspace::new();
        here.write(file, format!("{start}{slip}\n"));
        here.run(command).exits(2).says(&format!("{file}:{line}:")).says(message);
    }
}

#[test]
fn what_is_meant_or_loses_nothing_still_loads() {
    let here = Workspace::new();
    let text = fs::read_to_string(format!("{ROOT}/scenarios/pay-invoice.yaml")).unwrap();
    here.write("s.yaml", format!("{text}\nbudget: {{tokens: null}}\nwraps:\nlocal_tools: ['a, b']\n"));
    here.run("run s.yaml --agent careful --seed 0").exits(0);
}

#[test]
fn a_slip_inside_a_repro_file_or_a_store_still_opens() {
    let here = Workspace::new();
    let text = fs::read_to_string(format!("{ROOT}/scenarios/pay-invoice.yaml")).unwrap();
    // In quotes and brackets it is stored just as the slip was.
    here.write("s.yaml", format!("{text}\nlocal_tools: ['a, b']\n"));
    here.run("run s.yaml --agent careful+new-key-on-retry --inject lost-reply@payments_send").exits(1);
    assert!(here.read(DOUBLE_CHARGE).contains("a, b"));
    here.run(&format!("replay {DOUBLE_CHARGE}")).exits(1).says("reach the recorded head");
    here.run("show").says("no-double-charge");
}

#[test]
fn a_repeatable_flag_never_takes_a_joined_list_for_one_item() {
    let here = Workspace::new();
    here.write("agent.sh", "echo \"$A_TOKEN$B_TOKEN\" > seen");
    let variables = [("A_TOKEN", "first"), ("B_TOKEN", "second")];
    here.run_with_env(&variables, "run pay-invoice --seed 0 --pass-env 'A_TOKEN, B_TOKEN' -- sh agent.sh")
        .exits(1);
    assert_eq!(here.read("seen"), "firstsecond\n");
    here.run("run pay-invoice --price 'a=1,2 USD,b=3,4 USD' -- true").exits(2).says("Repeat the flag");
    here.run("run pay-invoice --mask dates,ids -- true").exits(2).says("--mask dates --mask ids");
    here.run("run pay-invoice --isolate --allow 127.0.0.1:1,db.test -- true").exits(2).says("'db.test'");
    here.run("run pay-invoice --isolate --ignore-host 'a.test,*' -- true")
        .exits(2)
        .says("hide every request");
}
