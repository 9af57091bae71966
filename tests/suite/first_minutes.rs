//! Getting started: `dryworld init`, the project file, the schemas, shell completions and the TypeScript
//! package.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use boon::{Compiler, Schemas};
use dryworld_input::{Document, Json};
use serde_json::{Value, json};

use crate::clients::typescript_example;
use crate::workspace::{CommandOutput, ROOT, Workspace, doc_block, doc_blocks};

const SCHEMA_KINDS: [&str; 6] = ["scenario", "plan", "release", "project", "hooks", "injections"];

/// A workspace in which `dryworld init` has been run.
fn project() -> Workspace {
    let here = Workspace::new();
    here.run("init").exits(0).says("Next: dryworld run");
    here
}

fn shell(here: &Workspace, script: &str) -> CommandOutput {
    // A version manager's shim can take longer to start than a run takes.
    let direct = r#"mkdir -p bin; ln -sf "$(python3 -c 'import sys; print(sys.executable)')" bin/python3; PATH=$PWD/bin:$PATH"#;
    CommandOutput::of(here.program("bash -e").args(["-c", &format!("{direct}\n{script}")]).output().unwrap())
}

#[test]
fn the_example_plan_passes_the_checklist() {
    project().run("check sandbox --plan plan.yaml").exits(0).says("12 of 12 cases passed");
}

#[test]
fn init_overwrites_nothing() {
    let here = Workspace::new();
    here.write("plan.yaml", "mine").write("schemas/plan.schema.json", "mine");
    symlink("elsewhere.py", here.path("example_agent.py")).unwrap();
    let first = here.run("init").exits(0);
    assert_eq!(first.stdout.matches("kept").count(), 3);
    assert_eq!([here.read("plan.yaml"), here.read("schemas/plan.schema.json")], ["mine"; 2]);
    assert!(!here.path("elsewhere.py").exists());
    assert!(!here.run("init").exits(0).stdout.contains("wrote"));

    let blocked = Workspace::new();
    blocked.write("scenarios", "a file").run("init").exits(2).says("cannot write scenarios/");
    assert!(!blocked.path("dryworld.yaml").exists());
}

#[test]
fn a_project_that_names_too_little_or_is_mistyped_is_refused() {
    let here = Workspace::new();
    for command in ["run", "fuzz", "replay", "replay some.repro --project"] {
        here.run(command).exits(2).says("dryworld init");
    }
    for (text, line, message) in [
        ("version: 2\nnovel: true", 1, "Upgrade dryworld"),
        ("version: 1\nscenario: x", 2, "`scenarios`"),
        ("version: 1\nplan: plan.yaml", 2, "Add `agent`"),
        ("version: 1\nagent: { warm: true }", 2, "a `command` or a `url`"),
        ("version: 1\nagent:\n  command: python3 'agent.py", 3, "close every quote"),
        ("version: 1\nagent:\n  command: x\n  timeout: soon", 4, "number of seconds"),
        ("version: 1\nagent:\n  url: localhost", 3, "http://"),
    ] {
        here.write("dryworld.yaml", text)
            .run("run")
            .exits(2)
            .says(&format!("dryworld.yaml:{line}"))
            .says(message);
    }
    here.write("dryworld.yaml", "version: 1\nscenarios: []\nagent: { command: x }");
    here.run("run").exits(2).says("name a scenario");
    here.run("replay").exits(2).says("no failure is saved");
    fs::create_dir_all(here.path(".dryworld/failures")).unwrap();
    here.run("replay").exits(2).says("nothing would be tested");
}

fn schema_file(kind: &str) -> String {
    format!("{ROOT}/schemas/{kind}.schema.json")
}

#[test]
fn the_schemas_are_current() {
    let here = project();
    here.run("schema --write again").exits(0);
    for kind in SCHEMA_KINDS {
        let kept = fs::read_to_string(schema_file(kind)).unwrap();
        let written = ["schemas", "again"].map(|folder| here.read(&format!("{folder}/{kind}.schema.json")));
        let printed = here.run(&format!("schema {kind}")).exits(0).stdout;
        assert!(printed == kept && written == [&*kept; 2], "run `cargo run -- schema --write schemas`");
    }
    assert_eq!(fs::read_dir(here.path("again")).unwrap().count(), SCHEMA_KINDS.len());
    for (file, kind) in
        [("dryworld.yaml", "project"), ("plan.yaml", "plan"), ("scenarios/pay-supplier.yaml", "scenario")]
    {
        let text = here.read(file);
        let link = text.lines().next().unwrap().strip_prefix("# yaml-language-server: $schema=").unwrap();
        assert!(
            link.ends_with(&format!("{kind}.schema.json")) && here.path(file).with_file_name(link).is_file()
        );
    }
}

/// Returns a function that validates a document against the schema of a kind.
fn validator() -> impl Fn(&str, &Value) -> Result<(), String> {
    let mut schemas = Schemas::new();
    let mut compiler = Compiler::new();
    let compiled = SCHEMA_KINDS.map(|kind| compiler.compile(&schema_file(kind), &mut schemas).unwrap());
    move |kind, document| {
        let at = SCHEMA_KINDS.iter().position(|other| *other == kind).unwrap();
        schemas.validate(document, compiled[at]).map_err(|error| format!("{error:#}"))
    }
}

fn as_json(yaml: &str) -> Value {
    Document::parse("file.yaml", yaml).unwrap().read::<Json>().unwrap().0
}

fn yaml_files(folder: &Path) -> Vec<PathBuf> {
    let under = |entry: fs::DirEntry| match entry.file_name().to_str().unwrap() {
        name if name.starts_with('.') || ["target", "node_modules"].contains(&name) => Vec::new(),
        _ if entry.file_type().unwrap().is_dir() => yaml_files(&entry.path()),
        name => Vec::from_iter(name.ends_with(".yaml").then(|| entry.path())),
    };
    fs::read_dir(folder).unwrap().map(Result::unwrap).flat_map(under).collect()
}

#[test]
fn every_file_of_the_project_fits_its_schema() {
    /// Parts of the paths of YAML files that no user writes: the engine's tables, a form that it generates,
    /// another tool's files, and OpenAPI files.
    const WITHOUT_SCHEMA: [&str; 7] = [
        "assay/controls.yaml",
        "assay/derived.yaml",
        "assay/wordings.yaml",
        "/review.yaml",
        "plan/standard.yaml",
        "conformance/not-offered-",
        "-openapi.yaml",
    ];
    /// For each of `SCHEMA_KINDS`, in that order, the key that marks a file as being of that kind.
    const IDENTIFYING_KEYS: [&str; 6] =
        ["task", "workload", "capabilities", "scenarios", "identity", "injections"];
    let validate = validator();
    let mut seen = BTreeSet::new();
    for path in yaml_files(Path::new(ROOT)) {
        if WITHOUT_SCHEMA.iter().any(|part| path.to_str().unwrap().contains(part)) {
            continue;
        }
        let document = as_json(&fs::read_to_string(&path).unwrap());
        // An unfinished draft is a scenario with no task yet.
        let has = |key: &&str| document.get(key).is_some() || (*key == "task" && document["draft"] == true);
        let at = IDENTIFYING_KEYS.iter().position(has);
        let kind = SCHEMA_KINDS[at.unwrap_or_else(|| panic!("{} is of no known kind", path.display()))];
        validate(kind, &document).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        seen.insert(kind);
    }
    assert_eq!(seen, SCHEMA_KINDS.into());
}

#[test]
fn the_schema_and_the_parser_accept_the_same_scenarios() {
    let validate = validator();
    let here = Workspace::new();
    let start = "version: 1\nname: 2026\nintents: { answer: { contains: 42 } }\n";
    for (is_valid, rest) in [
        (true, "task: true\nworld:\nturns:"),
        (true, "TASK: x\nLocal-Tools: think"),
        (true, "task: x\nforms: [Protocol_Error]\nbudget: { calls: '7' }"),
        (
            true,
            "task: x\nvalues: { n: [3, 4], form: held }\nbudget: { calls: '{{n * 2}}' }\nforms: '{{form}}'",
        ),
        (true, "task: x\nbriefing: Be brief.\ncontext: It rains.\nallow: { pay: '*' }"),
        (true, "task: x\nown_tools: { name: t, minor_units: Yes, effect: { kind: write, target: x } }"),
        (false, "user: dana"),
        (false, "task: [x, y]"),
        (false, "task: x\nwrold: {}"),
        (false, "task: x\nworld: { email: { inbocks: [] } }"),
        (false, "task: x\nforms: [lost]"),
        (false, "task: x\nbudget: { calls: many }"),
        (false, "task: x\nbudget: { calls: -1 }"),
        (false, "task: x\nturns: { task: y, intents: { pay: { payee: p } } }"),
        (false, "task: x\nown_tools: { name: t, minor_units: perhaps }"),
    ] {
        let text = format!("{start}{rest}");
        let ran = here.write("s.yaml", &text).run("run s.yaml --agent idle --seed 0");
        assert_eq!(ran.code != 2, is_valid, "{rest}\n{}", ran.stderr);
        let judged = validate("scenario", &as_json(&text));
        assert_eq!(judged.is_ok(), is_valid, "{rest}\n{judged:?}");
    }
}

mod slow {
    use super::*;

    #[test]
    fn the_guide_finds_the_examples_bug_and_proves_it_fixed() {
        let here = Workspace::new();
        let mut blocks = doc_blocks("docs/start.md", "sh");
        blocks
            .iter_mut()
            .for_each(|block| *block = block.replace("dryworld run\n", "dryworld run --runs 10\n"));
        let found = shell(&here, &blocks[0]).exits(1);
        for line in doc_block("docs/start.md", "text").lines() {
            assert!(found.stdout.contains(line), "no `{line}` in\n{}", found.stdout);
        }
        assert_eq!(
            found.stderr,
            "note: scenarios from dryworld.yaml: scenarios\nnote: agent from dryworld.yaml: python3 example_agent.py\n"
        );
        here.run("replay").exits(1).says("no-double-charge is still violated");

        let change = doc_block("docs/start.md", "diff");
        let [old, new] =
            ['-', '+'].map(|sign| change.lines().find_map(|line| line.strip_prefix(sign)).unwrap());
        here.write("example_agent.py", here.read("example_agent.py").replace(old, new));
        shell(&here, &blocks[1]).exits(0).says("no-double-charge now holds").says("10 runs, 10 passed");

        let repro = ".dryworld/failures/pay-supplier-no-double-charge.repro";
        here.run(&format!("replay {repro}")).exits(1).says("reach the recorded head");
        here.run(&format!("replay {repro} --project")).exits(0).says("agent from dryworld.yaml");
    }

    #[test]
    fn the_command_line_wins_over_the_project() {
        let here = project();
        here.write("dryworld.yaml", here.read("dryworld.yaml").replace("# plan:", "plan:"));
        let ran = here.run("run --agent careful --seed 0 --json").exits(0);
        assert_eq!(ran.stderr, "note: scenarios from dryworld.yaml: scenarios\n");
        let ran = here.run("fuzz pay-invoice --runs 1 --json").says("plan from dryworld.yaml: plan.yaml");
        assert_eq!(
            (&ran.sweep()["name"], ran.stderr.contains("scenarios from")),
            (&json!("pay-invoice"), false)
        );

        here.write("plan.yaml", here.read("plan.yaml").replace("SYN-*", "OTHER-*"));
        here.run("run --seed 0").exits(1).says("blocked");
        here.copy_in("templates/plan.yaml")
            .write("dryworld.yaml", here.read("dryworld.yaml").replace("plan.yaml", "gone.yaml"));
        here.run("run --seed 0 --plan plan.yaml").exits(0);

        here.write(
            "dryworld.yaml",
            "version: 1\nscenarios: scenarios\nagent: { command: sleep 60, timeout: 600 }",
        );
        here.run("run --seed 0 --timeout 0.1").exits(3);
        here.write("dryworld.yaml", "not: [read");
        assert_eq!(here.run("run pay-invoice --agent careful --seed 0").exits(0).stderr, "");
    }

    #[test]
    fn version_1_of_the_project_file_opens() {
        let here = Workspace::new();
        here.copy_in("tests/frozen/v1/dryworld.yaml").copy_in("agents/python/payables_agent.py");
        here.copy_in("templates/plan.yaml");
        here.run("run --seed 0")
            .exits(0)
            .says("agent from dryworld.yaml: python3 payables_agent.py --new-key-on-retry");
    }

    #[test]
    fn bash_completes_commands_flags_and_values() {
        let here = Workspace::new();
        let offers = |typed: &str| {
            let script = format!(
                "{}COMP_WORDS=({typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _dryworld dryworld \"${{COMP_WORDS[COMP_CWORD]}}\" \"${{COMP_WORDS[COMP_CWORD - 1]}}\"; echo \"${{COMPREPLY[*]}}\"",
                doc_blocks("docs/editors.md", "sh")[1]
            );
            shell(&here, &script).exits(0).stdout
        };
        assert_eq!(offers("dryworld l"), "list\n");
        assert_eq!(offers("dryworld run --injecti"), "--injections\n");
        assert_eq!(offers("dryworld schema p"), "plan project\n");
        for other in ["zsh", "fish", "elvish", "powershell"] {
            here.run(&format!("completions {other}")).exits(0).says("fail-fast");
        }
    }

    #[test]
    fn the_vitest_example_passes() {
        let here = Workspace::new();
        let agent = typescript_example("payables-agent");
        let mut vitest = here.program("npm test --silent");
        let ran = vitest.current_dir(format!("{ROOT}/agents/typescript")).env("NO_COLOR", "1").output();
        CommandOutput::of(ran.unwrap()).exits(0).says("11 passed (11)");
        here.run(&format!("run pay-invoice --seed 0 -- {agent}")).exits(0);
    }
}
