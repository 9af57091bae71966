//! A Node user's first minutes: the packed files, the launcher, and `init` beside a package.json.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::clients::typescript_example;
use crate::workspace::{CommandOutput, DRYWORLD, ROOT, Workspace, doc_block, first_line, signal};

#[test]
fn init_adds_to_a_package_json_and_moves_nothing() {
    let here = Workspace::new();
    let own = "\u{feff}{\r\n\t\"scripts\": { \"test\": \"jest\" },\r\n\t\"dependencies\": { \"tsx\": \"4\" }\r\n}\r\n";
    here.write("package.json", own).write("pnpm-lock.yaml", "").write("example-agent.mts", "mine");
    here.run("init")
        .exits(0)
        .says("Next: pnpm install && npx vitest run dryworld.test.mts")
        .says("on no registry");
    let added = ",\r\n\t\"devDependencies\": {\r\n\t\t\"@types/node\": \"^20.19.43\",\r\n\t\t\"vitest\": \"^4.1.12\"\r\n\t}\r\n}";
    assert_eq!(here.read("package.json"), own.replace("\r\n}", added));
    assert_eq!(here.read("example-agent.mts"), "mine");
    assert!(!here.path("example_agent.py").exists());
    let again = here.run("init").exits(0).stdout;
    assert!(!again.contains("wrote") && !again.contains("changed"), "{again}");
}

#[test]
fn init_asks_for_the_versions_that_are_tested() {
    let here = Workspace::new();
    here.write("package.json", "{}").run("init").exits(0).says("Next: npm install && npm test");
    let [written, tested]: [Value; 2] = ["package.json", &format!("{ROOT}/agents/typescript/package.json")]
        .map(|file| serde_json::from_str(&here.read(file)).unwrap());
    assert_eq!(written["scripts"]["test"], "vitest run");
    for (name, range) in written["devDependencies"].as_object().unwrap() {
        assert_eq!(range.as_str().unwrap().strip_prefix('^'), tested["devDependencies"][name].as_str());
    }
}

#[test]
fn init_writes_nothing_beside_a_broken_package_json() {
    let here = Workspace::new();
    for broken in ["", "[]", "{\"scripts\": null}", "{\n\"name\": \"a\",\n}"] {
        here.write("package.json", broken).run("init").exits(2).says("cannot read package.json").says("line");
        assert_eq!(fs::read_dir(here.path("")).unwrap().count(), 1);
    }
}

mod slow {
    use std::process::{Command, Stdio};

    use rustix::process::Signal;

    use super::*;

    const GUIDE: &str = "docs/typescript.md";

    /// An npm project whose PATH has only Node, npm and a shell, and whose npm may not use the network.
    struct Project(Workspace);

    impl Project {
        fn command(&self, line: &str) -> Command {
            let mut command = self.0.program("/bin/sh -c");
            command.arg(line).env("PATH", self.0.path("bin")).env("NO_COLOR", "1").env_remove("DRYWORLD_BIN");
            command.env("npm_config_offline", "true").env("npm_config_cache", self.0.path("cache"));
            command
        }

        fn run(&self, line: &str) -> CommandOutput {
            CommandOutput::of(self.command(line).output().unwrap())
        }
    }

    /// A new project, with the packed files in `vendor`.
    fn new_project() -> Project {
        typescript_example("payables-agent");
        let here = Workspace::new();
        let setup = format!(
            r#"mkdir bin; ln -s "$(node -p process.execPath)" /bin/sh bin/
            for program in npm npx mkdir cp; do ln -s "$(command -v $program)" bin/; done
            strip -o stripped '{DRYWORLD}'; node '{ROOT}/typescript/dist/pack.js' stripped vendor; rm stripped"#
        );
        CommandOutput::of(here.program("sh -ec").arg(setup).output().unwrap()).exits(0);
        Project(here)
    }

    #[test]
    fn with_only_node_the_bug_is_found_and_its_regression_test_needs_no_model() {
        let project = new_project();
        let here = &project.0;
        // npm would name the package after the temporary folder, and refuse the dot.
        here.write("package.json", r#"{"name": "app"}"#);
        project.run("npm init -y").exits(0).says("no test specified");
        project.run("npm install --save-dev ./vendor/dryworld-[0-9]*.tgz").exits(0);
        project.run("npx dryworld init").exits(2).says("npm install --save-optional");
        project.run(&format!("DRYWORLD_BIN='{DRYWORLD}' npx dryworld --version")).exits(0);
        project.run("npm install --save-optional ./vendor/dryworld-*-*.tgz").exits(0);
        packages_are_complete_and_name_no_other(here);
        the_launcher_passes_on_exit_codes_and_signals(&project);
        project.run("npx dryworld init").exits(0).says("Next: npm install && npm test");

        // In place of `npm install`, which needs the registry.
        for name in ["tsx", "vitest", ".bin/tsx", ".bin/vitest"] {
            let installed = format!("{ROOT}/agents/typescript/node_modules/{name}");
            symlink(installed, here.path("node_modules").join(name)).unwrap();
        }
        let test = here.read("dryworld.test.mts");
        here.write("dryworld.test.mts", test.replace("runs: 20", "runs: 2, faults: [\"lost-reply\"]"));
        let mut found = project.run("npm test").exits(1);
        for line in here.read(&format!("{ROOT}/{GUIDE}")).lines().filter_map(|line| line.strip_prefix("> ")) {
            found = found.says(line);
        }
        found.says("no-double-charge").says("Replay: npx dryworld replay");

        project.run("mkdir regressions && cp .dryworld/failures/*.repro regressions/").exits(0);
        here.write("example-model.mts", MODEL_OFF);
        project.run("npm test -- -t regressions").exits(1).says("no-double-charge is still violated");
        let change = doc_block(GUIDE, "diff");
        let side = |sign| change.lines().find_map(|line| line.strip_prefix(sign)).unwrap();
        here.write("example-agent.mts", here.read("example-agent.mts").replace(side('-'), side('+')));
        project.run("npm test -- -t regressions").exits(0).says("1 passed | 1 skipped");
    }

    /// A stand-in at whose URL nothing can listen.
    const MODEL_OFF: &str =
        r#"export const startModel = async () => ({ url: "http://127.0.0.1:0/v1", close() {} });"#;

    fn packages_are_complete_and_name_no_other(here: &Workspace) {
        let lock: Value = serde_json::from_str(&here.read("package-lock.json")).unwrap();
        let packages = lock["packages"].as_object().unwrap();
        assert_eq!(packages.len(), 3, "{lock:#}");
        for (folder, entry) in packages.iter().filter(|(folder, _)| !folder.is_empty()) {
            assert!(entry["resolved"].as_str().unwrap().starts_with("file:"));
            assert!(!entry.to_string().to_lowercase().contains("dependencies"), "{entry:#}");
            for file in ["README.md", "LICENSE-MIT", "LICENSE-APACHE"] {
                assert!(!here.read(&format!("{folder}/{file}")).is_empty());
            }
        }
    }

    fn the_launcher_passes_on_exit_codes_and_signals(project: &Project) {
        const LAUNCHER: &str = "node_modules/.bin/dryworld";
        project.run(&format!("{LAUNCHER} run pay-invoice --agent idle --seed 0 --out other")).exits(1);
        project.run(&format!("DRYWORLD_BIN={LAUNCHER} {LAUNCHER} list")).exits(2).says("DRYWORLD_BIN");
        project.run(&format!("DRYWORLD_BIN=/bin/sh {LAUNCHER} -c 'kill -TERM $$'; echo $?")).says("143");

        let traps =
            "process.on('SIGTERM', () => process.exit(7)); console.log('ready'); setTimeout(() => {}, 60000)";
        let mut command = project.command(&format!("DRYWORLD_BIN=node exec {LAUNCHER} -e \"{traps}\""));
        let mut launcher = command.stdout(Stdio::piped()).spawn().unwrap();
        assert_eq!(first_line(&mut launcher), "ready\n");
        signal(&launcher, Signal::TERM);
        assert_eq!(launcher.wait().unwrap().code(), Some(7));
    }
}
