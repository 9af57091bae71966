//! Scenarios with `draft: true`, which load without a task or intents and cannot pass.

use dryworld::{Scenario, Session, Verdict};
use serde_json::json;

use crate::script::scenario;
use crate::workspace::Workspace;

const DRAFT: &str = "version: 1
name: seats
draft: true
own_tools: { name: book, effect: { kind: change, target: '{seat}' }, answers: { result: ok } }
";
const TASK: &str = "task: Book seat 4A.\n";
const INTENTS: &str = "intents: { call: { tool: book, target: 4A } }\n";

#[test]
fn the_commands_that_judge_say_what_to_add_and_start_no_agent() {
    let here = Workspace::new();
    for (given, missing) in [("", "`task` and `intents`"), (TASK, "`intents`"), (INTENTS, "`task`")] {
        here.write("seats.yaml", format!("{DRAFT}{given}"));
        for command in ["run", "fuzz"] {
            let refused = here.run(&format!("{command} seats.yaml -- touch started")).exits(3);
            refused.says("seats.yaml: This draft is not filled in").says(&format!("Add {missing} to it."));
        }
    }
    assert!(!here.path("started").exists());
    here.write("seats.yaml", DRAFT);
    here.run("compare seats.yaml --agent careful --agent naive")
        .exits(3)
        .says(r#"`intents: [{ call: { tool: book, target: "SEAT" } }]`"#);
}

#[test]
fn in_rust_no_run_of_a_draft_passes_or_is_blamed() {
    for (bookings, verdict_once_filled_in) in
        [(0, Verdict::Failed), (1, Verdict::Passed), (2, Verdict::Failed)]
    {
        let agent = move |session: Session| async move {
            for _ in 0..bookings {
                session.call("book", json!({"seat": "4A"})).await.unwrap();
            }
            "Done.".to_owned()
        };
        let verdict = |text: String| Scenario::parse(&text).unwrap().run(agent, 0).unwrap().verdict();
        for given in ["", TASK, INTENTS] {
            assert_eq!(verdict(format!("{DRAFT}{given}")), Verdict::NotJudged);
        }
        assert_eq!(verdict(format!("{DRAFT}{TASK}{INTENTS}")), verdict_once_filled_in);
    }
}

#[test]
fn the_key_changes_nothing_once_the_draft_is_filled_in_and_only_it_excuses_a_gap() {
    let ordinary = DRAFT.replace("draft: true\n", "");
    let digest = |start: &str| scenario(&format!("{start}{TASK}{INTENTS}")).digest();
    assert_eq!(digest(DRAFT), digest(&ordinary));
    let error = |text: String| Scenario::parse(&text).err().unwrap().to_string();
    assert_eq!(error(format!("{ordinary}{INTENTS}")), "scenario:1: `task` is missing. Add it.");
    assert!(error(format!("{ordinary}{TASK}")).contains("with no intents"));
}
