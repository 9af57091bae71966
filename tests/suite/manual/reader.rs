//! Runs the commands of one page from top to bottom in a scratch folder, and fails if a command is left over.

use std::collections::VecDeque;
use std::fs;
use std::panic::catch_unwind;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use regex::Regex;

use super::markdown::read;
use super::steps::{DocCommand, steps};
use crate::clients::python;
use crate::model_server::ModelServer;
use crate::workspace::{CommandOutput, ROOT, Workspace};

/// The script that runs one command. It saves the variables and the working folder in a file, for the next
/// command.
const SHELL: &str = r#"set -uo pipefail; source "$0"; eval "$1"; code=$?
{ export -p; printf 'cd %q\n' "$PWD"; } >"$0"; exit $code"#;
const SHELL_STATE: &str = ".shell";

/// Runs a page's commands one at a time, as its reader would, and checks their exit codes and output.
pub struct PageRunner {
    pub here: Workspace,
    page: String,
    text: String,
    steps: VecDeque<DocCommand>,
    substitutions: Vec<(String, String)>,
}

impl PageRunner {
    /// Lets `walk` run the commands in `text`, and fails if it leaves one out.
    pub fn follow(page: &str, text: &str, walk: impl FnOnce(&mut Self)) {
        let here = Workspace::new();
        let steps = steps(text);
        // The examples need the packages that the pages tell their reader to install.
        let clients = python().trim_matches('\'').trim_end_matches("/python").to_owned();
        here.write(SHELL_STATE, format!("PATH='{clients}':$PATH\n"));
        let mut reader =
            Self { here, page: page.to_owned(), text: text.to_owned(), steps, substitutions: Vec::new() };
        reader.export("OPENAI_API_KEY", "no-real-key");
        walk(&mut reader);
        if let Some(step) = reader.steps.front() {
            panic!("{page}:{}: nothing runs `{}`. Add it to manual/walks.rs.", step.line, step.command);
        }
    }

    pub fn export(&self, name: &str, value: &str) {
        self.here.write(SHELL_STATE, format!("{}export {name}='{value}'\n", self.here.read(SHELL_STATE)));
    }

    /// Copies files of the project to the same place here, as if this were a checkout.
    pub fn check_out(&self, files: &[&str]) {
        for file in files {
            self.here.write(file, read(file));
        }
    }

    /// Applies the page's `diff` block to `file`.
    pub fn apply_diff(&self, file: &str) {
        let change = self.text.split("```diff\n").nth(1).unwrap();
        let [old, new] =
            ['-', '+'].map(|sign| change.lines().find_map(|line| line.strip_prefix(sign)).unwrap());
        assert!(self.here.read(file).contains(old), "{file} has no `{old}`");
        self.here.write(file, self.here.read(file).replace(old, new));
    }

    /// The scripted model stands for the reader's provider, for as long as the result is held.
    pub fn model(&self) -> ModelServer {
        let model = ModelServer::start();
        self.export("OPENAI_BASE_URL", &model.url);
        model
    }

    /// Replaces `written` with `actual` in the remaining commands. It is for what differs from reader to
    /// reader, such as a port.
    pub fn substitute(&mut self, written: &str, actual: &str) {
        assert!(self.steps.iter().any(|step| step.command.contains(written)), "no command has `{written}`");
        self.substitutions.push((written.to_owned(), actual.to_owned()));
    }

    /// Runs the next command, which must begin with `start` and exit with `code`.
    #[track_caller]
    pub fn run(&mut self, start: &str, code: i32) -> CommandOutput {
        self.run_with_flags(start, "", code)
    }

    /// Like [`Self::run`], with `flags` added that make a long command quicker.
    #[track_caller]
    pub fn run_with_flags(&mut self, start: &str, flags: &str, code: i32) -> CommandOutput {
        let mut step = self.next(start);
        let end = step.command.find(" -- ").unwrap_or(step.command.len());
        step.command.insert_str(end, format!(" {flags}").trim_end());
        let ran = CommandOutput::of(self.shell(&step.command).output().unwrap());
        let place = format!("{}:{}: `{}`", self.page, step.line, step.command);
        assert!(ran.code == code, "{place} exits {}, not {code}\n{}\n{}", ran.code, ran.stdout, ran.stderr);
        if let Some((_, said)) = step.comment.split_once("exits ") {
            assert!(said.starts_with(&code.to_string()), "{place} exits {code}, but its comment says {said}");
        }
        let mut printed = ran.stdout.lines();
        for line in &step.expected_output {
            assert!(printed.any(|other| other == line), "{place} does not print\n{line}\nin\n{}", ran.stdout);
        }
        ran
    }

    /// Starts the next command, for one that talks over its standard input and output.
    #[track_caller]
    pub fn start(&mut self, start: &str) -> Child {
        let step = self.next(start);
        assert!(step.expected_output.is_empty(), "the output of `{start}` would go unchecked");
        self.shell(&step.command).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()
    }

    /// Skips the next command, which is too heavy to run here, and asserts that `script` runs it, with at
    /// most further flags.
    #[track_caller]
    pub fn covered_by(&mut self, script: &str, start: &str) {
        let step = self.next(start);
        assert!(step.expected_output.is_empty(), "the output of `{start}` would go unchecked");
        let words = |line: &str| -> Vec<String> {
            line.split([' ', '"']).filter(|word| !word.is_empty()).map(str::to_owned).collect()
        };
        let wanted = words(&step.command);
        let has_it = |line: &str| {
            let is_comment = ["#", "//"].iter().any(|mark| line.trim_start().starts_with(mark));
            let mut words = words(line);
            words.retain(|word| !word.starts_with("--") || wanted.contains(word));
            !is_comment && words.windows(wanted.len()).any(|run| run == wanted)
        };
        let text = fs::read_to_string(Path::new(ROOT).join(script)).unwrap();
        assert!(
            text.lines().any(has_it),
            "{}:{}: {script} does not run `{}`",
            self.page,
            step.line,
            step.command
        );
    }

    #[track_caller]
    fn next(&mut self, start: &str) -> DocCommand {
        let step = self.steps.pop_front().unwrap_or_else(|| panic!("{} has no further `{start}`", self.page));
        assert!(
            step.command.starts_with(start),
            "{}:{}: nothing runs `{}`. manual/walks.rs expects `{start}` here.",
            self.page,
            step.line,
            step.command
        );
        step
    }

    fn shell(&self, typed: &str) -> Command {
        let line = self
            .substitutions
            .iter()
            .fold(typed.to_owned(), |line, (written, actual)| line.replace(written, actual));
        for url in Regex::new(r"\w+://([^/:\s]*)").unwrap().captures_iter(&line) {
            assert!(&url[1] == "127.0.0.1", "{}: `{line}` would leave this machine", self.page);
        }
        let mut shell = self.here.program("bash -c");
        shell.arg(SHELL).arg(self.here.path(SHELL_STATE)).arg(line);
        shell
    }
}

mod slow {
    use super::*;

    #[test]
    fn a_page_that_is_wrong_in_any_way_fails() {
        const PAGE: &str = "```sh\nexport WHO=careful\ndryworld run pay-invoice \\\n  --seed 0 --agent $WHO  # exits 0\n\
                            echo one; echo two\n```\n```text\none\ntwo\n```\n```sh\ncargo test\n```\n";
        let follow = |text: &str| {
            PageRunner::follow("sample.md", text, |page| {
                page.run("export", 0);
                page.run("dryworld run", 0);
                page.run("echo", 0);
                page.covered_by(".ci/run", "cargo");
            });
        };
        follow(PAGE);
        let added = |block: &str| format!("{PAGE}{block}");
        for (text, complaint) in [
            (PAGE.replace("--seed", "--sead"), "exits 2, not 0"),
            (PAGE.replace("careful", "idle"), "exits 1, not 0"),
            (PAGE.replace("exits 0", "exits 1"), "its comment says 1"),
            (PAGE.replace("\ntwo\n", "\nthree\n"), "does not print\nthree"),
            (PAGE.replace("one\ntwo\n", "two\none\n"), "does not print\none"),
            (PAGE.replace("echo one", "true\necho one"), "nothing runs `true`"),
            (PAGE.replace("echo one", "echo https://acme.example"), "would leave this machine"),
            (PAGE.replace("cargo test", "cargo test --release"), ".ci/run does not run"),
            (PAGE.replace("cargo test\n", ""), "no further `cargo`"),
            (added("```sh\ndryworld list\n```"), "nothing runs `dryworld list`"),
            (added("1. Then\n   ```\n   dryworld list\n   ```"), "nothing runs `dryworld list`"),
            (added("```console\n$ dryworld list\n```"), "nothing runs `dryworld list`"),
            (
                added("```yaml\njobs: { a: { steps: [{ run: dryworld list }] } }\n```"),
                "nothing runs `dryworld list`",
            ),
            (added("```zsh\ndryworld list\n```"), "unknown language"),
        ] {
            let said = catch_unwind(|| follow(&text)).expect_err(complaint).downcast::<String>().unwrap();
            assert!(said.contains(complaint), "no `{complaint}` in {said}");
        }
    }
}
