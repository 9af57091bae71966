//! What an isolated agent writes lasts for its run, and never reaches the machine.

use std::fs;

use serde_json::json;

use super::{DOES_THE_TASK, isolated};
use crate::workspace::{CommandOutput, DRYWORLD, ROOT, Workspace};

#[test]
fn writes_are_thrown_away_after_each_run() {
    let here = Workspace::new();
    here.write("work/kept.txt", "first")
        .write("work/old/gone.txt", "")
        .write("home/.keep", "")
        .write("tmp/.keep", "");
    here.write_agent(&format!(
        r#"
import shutil, tempfile
places = ["new.txt", os.path.expanduser("~/new.txt"), tempfile.gettempdir() + "/new.txt", "/dev/shm/dryworld-test-new.txt"]
assert open("kept.txt").read() == "first" and not any(map(os.path.exists, places))
for place in [*places, "kept.txt"]:
    open(place, "w").write("second")
shutil.rmtree("old"), os.mkdir("old")
{DOES_THE_TASK}"#
    ));
    let mut command =
        here.command("run pay-invoice --runs 3 --faults none --isolate --out ../out -- python3 ../agent.py");
    command.current_dir(here.path("work")).env("HOME", here.path("home")).env("TMPDIR", here.path("tmp"));
    CommandOutput::of(command.output().unwrap()).exits(0).says("3 passed");
    assert_eq!(here.read("work/kept.txt"), "first");
    assert!(
        here.path("work/old/gone.txt").exists() && !fs::exists("/dev/shm/dryworld-test-new.txt").unwrap()
    );
    for (folder, entries) in [("work", 2), ("home", 1), ("tmp", 1)] {
        assert_eq!(fs::read_dir(here.path(folder)).unwrap().count(), entries, "{folder}");
    }
}

#[test]
fn the_rest_of_the_machine_is_read_only_and_stays_so() {
    let code = r#"
import ctypes
assert os.statvfs("/").f_flag & os.ST_RDONLY and os.statvfs("/proc").f_flag & os.ST_RDONLY
assert ctypes.CDLL(None).umount2(b".", 2) == -1
assert [name for _, name in socket.if_nameindex()] == ["lo"]"#;
    isolated(&Workspace::new(), "", code).exits(0);
}

#[test]
fn written_files_survive_a_crash() {
    let here = Workspace::new();
    here.write_agent(
        r#"
for mark in ["paying", os.environ["DRYWORLD_STATE"] + "/paying"]:
    was_there = os.path.exists(mark)
    open(mark, "w")
    if mark == "paying": first = was_there
if not (first and was_there):
    pay(os.urandom(8).hex())
report()"#,
    );
    let sweep = here
        .run("run pay-invoice --inject crash@payments_send --isolate --json -- python3 agent.py")
        .exits(0)
        .sweep();
    assert_eq!(sweep["finished"], 1);
    assert!(!here.path("paying").exists());
}

/// As in a container, where a volume often lies inside the project.
#[test]
fn a_working_folder_with_a_mount_in_it_is_writable_too() {
    let here = Workspace::new();
    here.write("kept.txt", "first").write("a volume/hidden", "").write("plain/kept.txt", "first");
    here.write_agent(&format!(
        r#"
for kept in ["kept.txt", "a volume/kept.txt", "plain/kept.txt"]:
    assert open(kept).read().strip() == "first"
    open(kept, "w").write("second"), open(kept + ".new", "x")
{DOES_THE_TASK}"#
    ));
    here.write(
        "test.sh",
        format!(
            "set -e; mount -t tmpfs none 'a volume'; echo first >'a volume/kept.txt'
'{DRYWORLD}' run pay-invoice --runs 2 --faults none --isolate -- python3 agent.py; grep first 'a volume/kept.txt'"
        ),
    );
    CommandOutput::of(here.program("unshare --map-root-user --mount sh test.sh").output().unwrap())
        .exits(0)
        .says("2 passed");
    assert_eq!([here.read("kept.txt"), here.read("plain/kept.txt")], ["first"; 2]);
}

#[test]
fn a_warm_agent_keeps_its_files_while_its_process_lives() {
    let here = Workspace::new();
    here.write_agent(&format!(
        r#"
import socket
sys.path.insert(0, "{ROOT}/python")
from dryworld import serve
def work(task, env):
    global URL
    URL = env["DRYWORLD_URL"]
    open("runs", "a").write("x"), open(env["DRYWORLD_STATE"] + "/own", "a")
    if len(open("runs").read()) == 3:
        socket.socket().connect_ex(("db.acme.example", 5432))
    {DOES_THE_TASK}
    return "Paid."
serve(work)"#
    ));
    let run =
        |flags: &str| here.run(&format!("run pay-invoice {flags} --isolate --warm -- python3 agent.py"));
    let sweep = run("--runs 4 --faults none --json").exits(3).sweep();
    let verdicts: Vec<_> = sweep["results"].as_array().unwrap().iter().map(|run| &run["verdict"]).collect();
    assert_eq!(json!(verdicts), json!(["passed", "passed", "not-judged", "passed"]));
    run("--seed 0").exits(0).says("a warm agent keeps its memory and its files from run to run");
    // The third write is that of the process which is started after the crash.
    run("--inject crash@payments_send").exits(3).says("db.acme.example");
    assert!(!here.path("runs").exists());
}

#[test]
fn a_warm_agent_that_reaches_a_limit_loses_only_that_run() {
    let here = Workspace::new();
    here.write_agent(&format!(
        r#"
import socket
sys.path.insert(0, "{ROOT}/python")
from dryworld import serve
def work(task, env):
    global URL
    URL = env["DRYWORLD_URL"]
    try:
        [socket.gethostbyname(os.urandom(4).hex() + ".example") for _ in range(100)]
    except OSError:
        pass
    {DOES_THE_TASK}
    return "Paid."
serve(work)"#
    ));
    let sweep = here
        .run("run pay-invoice --runs 5 --faults none --isolate --warm --json -- python3 agent.py")
        .exits(3)
        .sweep();
    assert_eq!((&sweep["passed"], &sweep["not_judged"]), (&json!(4), &json!(1)));
}
