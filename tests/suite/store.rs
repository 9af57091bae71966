//! The store keeps every run that was reported, whatever happens to the command.

use rusqlite::Connection;
use rustix::process::Signal;

use crate::workspace::{CommandOutput, DRYWORLD, Workspace, signal, wait_until};

fn open(here: &Workspace) -> Connection {
    Connection::open(here.path(".dryworld/runs.sqlite")).unwrap()
}

/// The number of stored runs, after SQLite's integrity check has passed.
fn checked_run_count(here: &Workspace) -> i64 {
    let store = open(here);
    assert_eq!(store.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0)).unwrap(), "ok");
    store.query_row("SELECT count(*) FROM runs", [], |row| row.get(0)).unwrap()
}

#[test]
fn concurrent_commands_lose_no_run() {
    let here = Workspace::new();
    let children: Vec<_> = (0..4)
        .map(|index| here.spawn(&format!("run pay-invoice --agent careful --runs 300 --seed {index}001")))
        .collect();
    children
        .into_iter()
        .for_each(|child| drop(CommandOutput::of(child.wait_with_output().unwrap()).exits(0)));
    assert_eq!(checked_run_count(&here), 4 * 301);
}

#[test]
fn a_killed_command_leaves_a_sound_store() {
    let here = Workspace::new();
    let reported = here.run("run pay-invoice --agent naive --runs 20 --json").sweep();
    for _ in 0..3 {
        let before = checked_run_count(&here);
        let mut child = here.spawn("run pay-invoice --agent naive --runs 10000000");
        wait_until(|| {
            open(&here)
                .query_row("SELECT max(id) FROM runs", [], |row| row.get::<_, i64>(0))
                .is_ok_and(|last| last > before)
        });
        signal(&child, Signal::KILL);
        child.wait().unwrap();
    }
    assert!(checked_run_count(&here) > 20);
    here.run("show").exits(0);
    here.run(&format!("show {}", reported["results"][19]["id"])).exits(0);
}

#[test]
fn an_altered_store_is_refused_and_overwrites_no_trail_file() {
    let here = Workspace::new();
    let run = |trail: &str| here.run(&format!("run pay-invoice --agent careful --trail {trail}"));
    run("earlier.jsonl").exits(0);
    let earlier = here.read("earlier.jsonl");
    let spoil = "UPDATE runs SET verdict = 'failed'";
    open(&here)
        .execute_batch(&format!("{spoil}; CREATE TRIGGER spoil AFTER INSERT ON runs BEGIN {spoil}; END"))
        .unwrap();
    for trail in ["earlier.jsonl", "new.jsonl"] {
        here.run(&format!("show --trail {trail}")).exits(1).says("the store was changed");
        run(trail).exits(3).says("the store was changed");
    }
    assert!(here.read("earlier.jsonl") == earlier && !here.path("new.jsonl").exists());
}

#[test]
fn a_new_failure_never_overwrites_an_earlier_repro() {
    let here = Workspace::new();
    let repro = |fault: &str| {
        here.run(&format!("run pay-invoice --agent naive --inject {fault}@payments_send --json")).sweep()["failures"][0]["repro"].take()
    };
    let first = repro("lost-reply");
    assert_ne!(repro("late-commit"), first);
    assert_eq!(repro("lost-reply"), first);
}

mod slow {
    use super::*;

    #[test]
    fn a_full_disk_ends_the_sweep_and_only_stored_runs_are_reported() {
        let here = Workspace::new();
        // With the signal ignored, a write past the file size limit fails as one on a full disk does.
        let line = format!(
            "trap '' XFSZ; ulimit -f 30000; exec '{DRYWORLD}' run pay-invoice --agent careful --runs 10000 --json"
        );
        let sweep = CommandOutput::of(here.program("sh -c").arg(line).output().unwrap())
            .exits(3)
            .says("Make room")
            .sweep();
        assert!(sweep["complete"] == false && sweep["runs"] == checked_run_count(&here));
        here.run("run pay-invoice --agent careful --runs 5").exits(0);
    }

    #[test]
    fn a_long_sweep_keeps_heads_and_rebuilds_a_run_when_asked() {
        let here = Workspace::new();
        here.run("run share-status --agent careful --runs 10001 --faults error,crash")
            .exits(0)
            .says("keeps only its head");
        assert_eq!(open(&here).query_row("SELECT count(*) FROM details", [], |row| row.get(0)), Ok(0));
        let last = here.run("list runs --limit 1 --json").json()["runs"][0].take();
        here.run(&format!("show {} --trail t", last["id"])).exits(0).says("seed 10000");
        here.run(&format!("verify t --head {}", last["head"])).exits(0);
        here.run(&format!("replay {}", last["id"])).exits(0);

        open(&here).execute("UPDATE sweeps SET agent = 'idle'", []).unwrap();
        here.run("show").exits(3).says("does not reach that head");
    }
}
