//! What a killed command leaves behind, and a store that may only be read.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use rusqlite::Connection;
use rustix::process::{Pid, Signal, geteuid, kill_process_group};

use crate::workspace::{CommandOutput, DRYWORLD, KillOnDrop, Workspace, wait_until};

const NOBODY: u32 = 65534;

fn with_two_shards() -> Workspace {
    let here = Workspace::new();
    for number in 1..=2 {
        here.run(&format!("run pay-invoice --agent naive --runs 20 --shard {number}/2 --out {number}"));
    }
    here
}

fn count(here: &Workspace, folder: &str, rows: &str) -> i64 {
    let store = Connection::open(here.path(folder).join("runs.sqlite")).unwrap();
    store.query_row(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0)).unwrap()
}

#[test]
fn a_merge_that_was_killed_after_its_runs_can_be_run_again() {
    let here = with_two_shards();
    let whole = here.run("merge 1 2 --out whole --json").exits(1).sweep();
    // The merge waits for ever to read a repro file that is a pipe.
    fs::create_dir_all(here.path("1/failures")).unwrap();
    assert!(here.program("mkfifo 1/failures/pipe.repro").status().unwrap().success());
    let merge = KillOnDrop(here.spawn("merge 1 2 --out all"));
    let pipe = fs::File::options().write(true).open(here.path("1/failures/pipe.repro")).unwrap();
    drop((merge, pipe));
    fs::remove_file(here.path("1/failures/pipe.repro")).unwrap();

    here.run("run pay-invoice --agent careful --runs 2 --shard 1/1 --out other").exits(0);
    here.run("merge other --out all").exits(2).says("has shards already");
    assert_eq!(here.run("merge 1 2 --out all --json").exits(1).sweep(), whole);
    assert_eq!(count(&here, "all", "runs"), count(&here, "whole", "runs"));
    assert_eq!(count(&here, "all", "commands WHERE exit_code IS NOT 1"), 0);
    let repros = |folder: &str| fs::read_dir(here.path(folder).join("failures")).unwrap().count();
    assert_eq!(repros("all"), repros("whole"));
}

#[test]
fn a_merge_that_ends_between_two_shards_has_copied_nothing() {
    let here = with_two_shards();
    let second = Connection::open(here.path("2/runs.sqlite")).unwrap();
    second.execute_batch("ALTER TABLE details RENAME TO away").unwrap();
    here.run("merge 1 2 --out all").exits(3);
    assert_eq!(count(&here, "all", "runs"), 0);
    second.execute_batch("ALTER TABLE away RENAME TO details").unwrap();
    here.run("merge 1 2 --out all").exits(1).says("20 runs of 2 shards");
}

/// Kills `dryworld run` and its process group while the agent has a file in its state folder.
fn assert_a_kill_leaves_nothing(flags: &str) {
    let here = Workspace::new();
    here.write(
        "agent.sh",
        "echo kept > \"${DRYWORLD_STATE:-.}/checkpoint\"; echo waiting-now >&2; exec sleep 600",
    );
    fs::create_dir(here.path("tmp")).unwrap();
    let mut command = here.command(&format!("-v run pay-invoice --seed 0 {flags} -- sh agent.sh"));
    command.env("TMPDIR", here.path("tmp")).stderr(fs::File::create(here.path("log")).unwrap());
    let mut run = command.process_group(0).spawn().unwrap();
    wait_until(|| here.read("log").contains("waiting-now"));
    let left = || fs::read_dir(here.path("tmp")).unwrap().count();
    assert_eq!(left(), usize::from(flags != "--isolate"));
    kill_process_group(Pid::from_child(&run), Signal::KILL).unwrap();
    run.wait().unwrap();
    wait_until(|| left() == 0);
}

#[test]
fn a_killed_run_leaves_no_folder() {
    assert_a_kill_leaves_nothing("");
    assert_a_kill_leaves_nothing("--warm");
}

#[test]
fn a_store_that_may_only_be_read_is_listed_shown_and_reported() {
    let here = Workspace::new();
    here.run(
        "run pay-invoice --agent careful+new-key-on-retry --inject lost-reply@payments_send --out 'kept #1'",
    )
    .exits(1);
    // Root may write anywhere, so it runs a copy of the command as another user.
    fs::copy(DRYWORLD, here.path("dryworld")).unwrap();
    let set_mode =
        |name: &str, mode| fs::set_permissions(here.path(name), Permissions::from_mode(mode)).unwrap();
    set_mode("", 0o777);
    set_mode("kept #1/runs.sqlite", 0o444);
    set_mode("kept #1", 0o555);
    for (line, said) in [("list runs", "no-double-charge"), ("show", "no-double-charge"), ("report", "Wrote")]
    {
        let html = if line == "report" { "--html page.html" } else { "" };
        let mut command = here.program(&format!("./dryworld {line} {html} --out 'kept #1'"));
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        CommandOutput::of(command.output().unwrap()).exits(0).says(said);
    }
    set_mode("kept #1", 0o755);
}

mod slow {
    #[test]
    fn a_killed_isolated_run_leaves_no_folder() {
        super::assert_a_kill_leaves_nothing("--isolate");
    }
}
