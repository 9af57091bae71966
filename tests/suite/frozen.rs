//! Files that were stored with each format's first version. They are never edited, and must open for ever.

use crate::workspace::{ROOT, Workspace, example};

fn frozen() -> Workspace {
    let here = Workspace::new();
    for name in ["scenario.yaml", "intents.yaml", "failure.repro", "trail.jsonl", "runs.sqlite"] {
        here.bring(&format!("tests/frozen/v1/{name}"));
    }
    here
}

#[test]
fn version_1_opens() {
    let here = frozen();
    let head = here.run("verify trail.jsonl --json").exits(0).json()["head"].take();
    here.run("replay failure.repro").exits(1).says("reach the recorded head");
    here.run("replay failure.repro --agent careful").exits(0);
    here.run(&format!("show {head} --out .")).exits(0).says("no-double-charge");
    here.run(&format!("replay {head} --out .")).exits(1).says("reach the recorded head");
    here.run("run intents.yaml --agent idle --seed 0").exits(1);
    let again = here
        .run("run scenario.yaml --agent careful+new-key-on-retry --inject lost-reply@payments_send --json")
        .exits(1);
    assert_eq!(again.sweep()["results"][0]["head"], head);
}

#[test]
fn version_1_of_tapes_own_tools_and_turns_opens() {
    let here = Workspace::new();
    for name in ["taped.repro", "recorded.yaml", "aliases.yaml", "turns.yaml"] {
        here.bring(&format!("tests/frozen/v1/{name}"));
    }
    here.run("replay taped.repro").exits(1).says("reach the recorded head");
    here.run("replay taped.repro --agent llm --model m").exits(1).says("reaches the recorded head");
    here.run("run recorded.yaml aliases.yaml --agent idle --seed 0").exits(1).says("0 passed, 2 failed");
    here.run("run turns.yaml --agent careful --seed 0").exits(0);
}

#[test]
fn version_1_of_the_guards_files_opens() {
    let here = Workspace::new();
    for name in std::fs::read_dir(format!("{ROOT}/tests/frozen/v1/guard")).unwrap() {
        here.bring(&format!("tests/frozen/v1/guard/{}", name.unwrap().file_name().display()));
    }
    // The folder is the evidence of a starter check, and `live.jsonl` a live trail under the same plan.
    here.run("verify . --key owner.key.pub --guard other").exits(3).says("passed. Changed since: guard");
    here.run("verify trail.jsonl --key owner.key.pub").exits(0);
    here.run("check sandbox --plan plan.yaml").exits(0);
    here.run("replay guarded.repro").exits(1).says("reach the recorded head");
    here.write("state/trail.jsonl", here.read("live.jsonl"));
    here.run("guard status --plan plan.yaml --state state")
        .exits(0)
        .says("is not stopped. It has taken 1 step");
    here.write("open.yaml", example("docs/plans.md", "yaml"));
    here.run("check sandbox --plan open.yaml --gateway http://127.0.0.1:0/mcp --hooks hooks.yaml --starter")
        .says("hook failed or hung: frozen");
}

#[test]
fn a_newer_repro_is_refused() {
    let here = frozen();
    here.write(
        "new.repro",
        here.read("failure.repro").replacen("\"version\": 1", "\"version\": 2, \"more\": 1", 1),
    );
    here.run("replay new.repro").exits(2).says("Upgrade dryworld");
}

#[test]
fn version_1_of_the_assay_files_opens() {
    use dryworld_checklists::assay::{Book, review};
    let (here, folder) = (Workspace::new(), format!("{ROOT}/tests/frozen/v1/assay"));
    let record = here.run(&format!(
        "verify '{folder}/marks/record.json' --key '{folder}/owner.key.pub' --release '{folder}/release.yaml'"
    ));
    assert!(!record.says("passed 23 controls").stdout.contains("Changed since"));
    here.run(&format!("marks --out '{folder}'")).exits(0).says("no mark").says("record.json");

    let journal = std::fs::read_to_string(format!("{folder}/attempts.jsonl")).unwrap();
    let mut book =
        Book::resume(dryworld_audit::Hash::ZERO, jiff::Timestamp::now().into(), "", &journal).unwrap();
    let filled = dryworld_input::Document::open(format!("{folder}/review.yaml").as_ref()).unwrap();
    assert_eq!((book.attempts().count(), review(&mut book, &filled).unwrap().agreed), (10, 5));

    here.write(
        "new.json",
        std::fs::read_to_string(format!("{folder}/marks/record.json"))
            .unwrap()
            .replace("\"version\": 1", "\"version\": 2"),
    );
    here.run("verify new.json").exits(2).says("Upgrade dryworld");
}
