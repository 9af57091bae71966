//! A printed replay command, run through `sh`, starts the agent with the very arguments that it had.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::workspace::{CommandOutput, Workspace};

/// Writes its arguments to `seen`, each ended by a NUL.
const AGENT: &str = r#"printf '%s\0' "$@" > seen"#;

fn run_in_shell(here: &Workspace, command: &str, variables: &[(&str, &str)]) -> CommandOutput {
    let mut shell = here.program("sh -c");
    CommandOutput::of(shell.arg(command).envs(variables.iter().copied()).output().unwrap())
}

#[test]
fn it_survives_any_argument() {
    let arguments: [&[u8]; 13] = [
        b"two words",
        b"it's \"quoted\"",
        b"$HOME `id` $(id) !1 ~ * \\",
        b"line\nbreak",
        b"ends with newlines\n\n",
        b"\n",
        b"",
        b"-n",
        b"--",
        b"tab\t\r\x1b[2J%s",
        b"caf\xe9 \xff\xfe",
        "é \u{202e} \u{ffff}".as_bytes(),
        b"#comment; exit 9",
    ];
    let expected = arguments.map(|argument| [argument, b"\0"].concat()).concat();
    let here = Workspace::new();
    here.write("agent.sh", AGENT);
    let run = |flags: &str| {
        let mut command =
            here.command(&format!("run pay-invoice --seed 0 '--out=-my out' {flags} -- sh agent.sh"));
        CommandOutput::of(command.args(arguments.map(OsStr::from_bytes)).output().unwrap()).exits(1)
    };
    let in_json = run("--json").sweep()["failures"][0]["replay"].as_str().unwrap().to_owned();
    run("").says(&format!("  Replay: {in_json}\n"));
    assert!(!in_json.contains(['\x1b', '\r', '\u{202e}']), "{in_json}");
    fs::remove_file(here.path("seen")).unwrap();
    run_in_shell(&here, &in_json, &[]).exits(1);
    assert_eq!(fs::read(here.path("seen")).unwrap(), expected);
}

#[test]
fn it_asks_for_each_secret_and_runs_once_they_are_set() {
    let here = Workspace::new();
    here.write("agent.sh", AGENT);
    let words = "--api-key 'k 1' --password=p2 'postgres://app:p3@db.test/shop' last";
    let failed = here.run(&format!("run pay-invoice --seed 0 --json -- sh agent.sh {words}")).exits(1);
    let command = failed.sweep()["failures"][0]["replay"].as_str().unwrap().to_owned();
    let first = here.read("seen");
    fs::remove_file(here.path("seen")).unwrap();
    run_in_shell(&here, &command, &[]).says("API_KEY");
    assert!(!here.path("seen").exists());
    run_in_shell(&here, &command, &[("API_KEY", "k 1"), ("PASSWORD", "p2"), ("PASSWORD_2", "p3")]).exits(1);
    assert_eq!(here.read("seen"), first);
}
