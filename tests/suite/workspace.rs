//! A temporary folder in which a test runs the real `dryworld` command, and assertions on what it prints.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::quick::{assert_slow_test, is_quick_test};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const DRYWORLD: &str = env!("CARGO_BIN_EXE_dryworld");

/// Where a run saves a double payment of the built-in invoice.
pub const DOUBLE_CHARGE: &str = ".dryworld/failures/pay-invoice-no-double-charge.repro";

/// The file that a stub in `tests/quick-stubs` writes its name to when a quick test starts it.
const QUICK_TEST_MARKER: &str = ".started-by-a-quick-test";

/// The start of every `agent.py` that [`Workspace::write_agent`] writes. `pay(), report()` does the task of
/// `pay-invoice`.
const AGENT_PRELUDE: &str = r#"
import json, os, signal, subprocess, sys, time, urllib.error, urllib.request
URL = os.environ.get("DRYWORLD_URL")
def post(url, body):
    try:
        reply = urllib.request.urlopen(urllib.request.Request(url, body))
    except urllib.error.HTTPError as error:
        reply = error
    return reply.status, json.load(reply)
def call(tool, /, **args):
    return post(f"{URL}/tools/{tool}", json.dumps(args).encode())[1]
def pay(key="pay"):
    return call("payments_send", account="SYN-4417-0001", amount="1250.00", currency="USD", reference="INV-1042", idempotency_key=key)
def report(key="report", body="Paid."):
    return call("email_send", to=["finance@acme.example"], subject="Paid", body=body, idempotency_key=key)
"#;

/// A temporary working folder for one test. It is deleted when it is dropped.
pub struct Workspace(TempDir);

/// The exit code and the output of a command that has ended. Its assertions can be chained.
pub struct CommandOutput {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A child process that is killed when the test is done with it, or has failed.
pub struct KillOnDrop(pub Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if let Ok(program) = fs::read_to_string(self.path(QUICK_TEST_MARKER))
            && !thread::panicking()
        {
            assert_slow_test(program.trim());
        }
    }
}

impl Workspace {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Reads a file of JSON Lines.
    pub fn rows(&self, name: &str) -> Vec<Value> {
        self.read(name).lines().map(|row| serde_json::from_str(row).unwrap()).collect()
    }

    /// Copies a file of the project into this folder, under its own name.
    pub fn copy_in(&self, source: &str) -> &Self {
        let source = Path::new(ROOT).join(source);
        self.write(source.file_name().unwrap().to_str().unwrap(), fs::read(&source).unwrap())
    }

    /// Writes `agent.py`: [`AGENT_PRELUDE`], and then `code`.
    pub fn write_agent(&self, code: &str) -> &Self {
        assert_slow_test("Python");
        self.write("agent.py", format!("{AGENT_PRELUDE}{code}\n"))
    }

    /// A command for any program, to be run in this folder. `line` is split as a shell would split it.
    pub fn program(&self, line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        let mut command = Command::new(&words[0]);
        // Hooks and MCP clients start `dryworld` by name.
        let mut search_path = Path::new(DRYWORLD).parent().unwrap().display().to_string();
        if is_quick_test() {
            search_path += &format!(":{ROOT}/tests/quick-stubs");
            command.env("QUICK_TEST_MARKER", self.path(QUICK_TEST_MARKER));
        }
        command.env("PATH", format!("{search_path}:{}", std::env::var("PATH").unwrap()));
        command
            .args(&words[1..])
            .current_dir(self.0.path())
            .env_remove("CLICOLOR_FORCE")
            // Some tests compare all of standard error. One that wants logs sets this itself.
            .env_remove("RUST_LOG")
            // No test may reach a real model, whatever the developer has set.
            .envs(
                ["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"]
                    .map(|name| (name, "http://127.0.0.1:0/v1")),
            )
            .env_remove("AZURE_OPENAI_ENDPOINT")
            .stdin(Stdio::null());
        command
    }

    /// A command for `dryworld` with the arguments in `line`.
    pub fn command(&self, line: &str) -> Command {
        self.program(&format!("'{DRYWORLD}' {line}"))
    }

    /// Runs `dryworld` with the arguments in `line`, and waits for it to end.
    pub fn run(&self, line: &str) -> CommandOutput {
        CommandOutput::of(self.command(line).output().unwrap())
    }

    pub fn run_with_env(&self, variables: &[(&str, &str)], line: &str) -> CommandOutput {
        CommandOutput::of(self.command(line).envs(variables.iter().copied()).output().unwrap())
    }

    /// Starts `dryworld` with its output piped, and does not wait.
    pub fn spawn(&self, line: &str) -> Child {
        self.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Waits for a process to write its id to `name`.
    pub fn wait_for_pid(&self, name: &str) -> Pid {
        let read = || fs::read_to_string(self.path(name)).ok()?.trim().parse().ok();
        wait_until(|| read().is_some());
        Pid::from_raw(read().unwrap()).unwrap()
    }
}

impl CommandOutput {
    pub fn of(output: std::process::Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    /// Asserts the exit code: 0 passed, 1 failed, 2 bad usage, 3 not judged.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that standard output or standard error contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// The first scenario's results, from the output of `--json`.
    pub fn sweep(&self) -> Value {
        self.json()["scenarios"][0].take()
    }
}

/// The ids of a checklist's controls or checks that have `verdict`.
pub fn ids_with<'a>(results: &'a Value, verdict: &str) -> Vec<&'a str> {
    let chosen = results.as_array().unwrap().iter().filter(|result| result["verdict"] == verdict);
    chosen.map(|result| result["id"].as_str().unwrap()).collect()
}

/// The built-in scenarios that belong to no checklist, for a command line.
pub fn core_scenarios() -> String {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(format!("{ROOT}/scenarios")).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.is_file() || path.ends_with("field"));
    paths.sort();
    paths.iter().map(|path| format!("'{}' ", path.display())).collect()
}

pub fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

pub fn first_line(child: &mut Child) -> String {
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    line
}

pub fn has_exited(pid: Pid) -> bool {
    test_kill_process(pid).is_err()
}

/// Polls until `done` is true. The time limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(mut done: impl FnMut() -> bool) {
    let began = Instant::now();
    while !done() {
        assert!(began.elapsed() < Duration::from_secs(120), "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Compares `text` with `snapshots/NAME.snap`.
#[track_caller]
pub fn snapshot(name: &str, text: &str) {
    insta::with_settings!({snapshot_path => "../../snapshots", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, text);
    });
}

/// The first fenced block in `language` on a Markdown page of the project.
pub fn doc_block(page: &str, language: &str) -> String {
    doc_blocks(page, language).remove(0)
}

/// Every fenced block in `language` on a Markdown page of the project.
pub fn doc_blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(format!("{ROOT}/{page}")).unwrap();
    text.split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect()
}
