//! What a fork keeps of a real process, what it must not keep of another run, and when it is not safe.

use super::preloaded;
use crate::clients::python;
use crate::workspace::{CommandOutput, Workspace};

/// Notes which process imports a module. With `os.getpid`, the module would start cold.
const IMPORTED_BY: &str = "import os\nIMPORTED_BY = int(os.readlink('/proc/self'))\n";

/// Installs a module for the user whose base folder is `base`, which [`with_installed`] names.
fn install(here: &Workspace, path: &str, code: &str) {
    let mut ask = here.program("python3 -m site --user-site");
    let folder = CommandOutput::of(ask.env("PYTHONUSERBASE", here.path("base")).output().unwrap()).stdout;
    here.write(&format!("{}/{path}", folder.trim()), code);
}

fn with_installed(here: &Workspace, flags: &str, program: &str) -> CommandOutput {
    let base = here.path("base");
    let line = format!("run pay-invoice --preload {flags} -- python3 {program}");
    here.run_with_env(&[("PYTHONUSERBASE", base.to_str().unwrap())], &line)
}

#[test]
fn installed_packages_are_imported_once_and_nothing_of_a_run_reaches_the_next() {
    let here = Workspace::new();
    for name in ["early", "late"] {
        install(&here, &format!("{name}.py"), &format!("{IMPORTED_BY}seen = []\n"));
    }
    here.write("own.py", "import early, os\nIMPORTED_BY = os.getpid()\n");
    here.write_agent(
        "
import own, early
assert own.IMPORTED_BY == os.getpid() != early.IMPORTED_BY
assert not early.seen and 'LEFT' not in os.environ and not os.path.exists('left')
assert not any('socket' in os.readlink(fd) for fd in os.scandir('/proc/self/fd'))
import late
print('late is', 'cold' if late.IMPORTED_BY == os.getpid() else 'preloaded')
early.seen.append(1); os.environ['LEFT'] = '1'; open('left', 'w')
pay(); report()",
    );
    with_installed(&here, "--isolate --runs 3 --jobs 1 --faults none", "agent.py").exits(0);
    here.run("show").says("late is preloaded");
}

#[test]
fn a_package_that_is_not_safe_to_fork_starts_cold_and_says_so() {
    let here = Workspace::new();
    here.write_agent("import shaky\nassert shaky.IMPORTED_BY == os.getpid()\npay(); report()");
    for (code, reason) in [
        (
            "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()",
            "starts a thread",
        ),
        ("import socket; SERVER = socket.create_server(('127.0.0.1', 0))", "opens a file or a connection"),
        ("URL = os.environ['OPENAI_BASE_URL']", "reads OPENAI_BASE_URL"),
        ("VARIABLES = dict(os.environ)", "keeps a copy of the environment"),
        ("import uuid; KEY = uuid.uuid4()", "draws a random value"),
        ("import random; KEY = random.Random().getrandbits(64)", "draws a random value"),
        ("import time; KEY = time.time_ns()", "reads the clock"),
        ("KEY = os.getpid()", "reads the process id"),
        ("open('made', 'w').close()", "writes a file"),
        ("import own", "imports your own code"),
    ] {
        here.write("own.py", "");
        install(&here, "shaky.py", &format!("{IMPORTED_BY}{code}\n"));
        with_installed(&here, "--isolate --runs 2 --faults none", "-B agent.py")
            .exits(0)
            .says(&format!("`shaky` {reason} when it is imported, so it starts cold"));
    }
    here.write_agent("pay(); report()");
    here.run("run pay-invoice --seed 0 --preload -- env python3 agent.py")
        .exits(0)
        .says("the agent is not preloaded");
}

#[test]
fn a_harmless_package_that_is_imported_late_leaves_the_agents_series_alone() {
    let here = Workspace::new();
    install(&here, "rich.py", "import random\nID = random.getrandbits(24)\n");
    here.write_agent(
        "import random\nstate = random.getstate()\nimport rich\nassert random.getstate() == state\npay(); report()",
    );
    with_installed(&here, "--seed 0", "agent.py").exits(0);
}

#[test]
fn one_failure_that_is_found_cold_and_preloaded_has_a_file_for_each() {
    let here = Workspace::new();
    let cold = format!("run pay-invoice --seed 0 --faults none -- {} agent.py", python());
    here.write_agent("pay('a'); pay('b'); report()");
    here.run(&cold).exits(1);
    here.write_agent("pay('c'); pay('d'); report()");
    here.run(&cold).exits(1);
    let count_files = || std::fs::read_dir(here.path(".dryworld/failures")).unwrap().count();
    let before = count_files();
    preloaded(&here, "--seed 0 --faults none").exits(1);
    let after = count_files();
    assert!(after > before);
    preloaded(&here, "--seed 0 --faults none").exits(1);
    assert_eq!(count_files(), after);
}

#[test]
fn a_package_sees_the_variables_that_the_agent_sets_before_importing_it() {
    let here = Workspace::new();
    install(&here, "settings.py", "import os\nMODE = os.environ.get('MODE')\n");
    here.write_agent(
        "os.environ['MODE'] = 'on'\nimport settings\nassert settings.MODE == 'on'\npay(); report()",
    );
    with_installed(&here, "--runs 3 --jobs 1 --faults none", "agent.py").exits(0).says("reads MODE");
}

#[test]
fn an_installed_agent_that_is_run_with_dash_m_is_the_users_own() {
    let here = Workspace::new();
    here.write_agent(
        "from . import IMPORTED_BY\nassert sys.argv[1:] == ['-x']\npay(str(IMPORTED_BY)); report()",
    );
    install(&here, "payer/__init__.py", "import os\nIMPORTED_BY = os.getpid()\n");
    install(&here, "payer/__main__.py", &here.read("agent.py"));
    with_installed(&here, "--seed 0", "-um payer -x").exits(0);
    with_installed(&here, "--inject crash@payments_send", "-m payer -x").exits(1).says("no-double-charge");
}

#[test]
fn stops_leftovers_and_endings_give_the_same_trail_as_cold() {
    let here = Workspace::new();
    let agents = [
        ("--inject stop@payments_send", "pay(); report()"),
        ("--inject stop@payments_send", "signal.signal(signal.SIGTERM, signal.SIG_IGN); pay(); report()"),
        ("--inject crash@email_send", "print('life'); pay(); report()"),
        ("--seed 0", "import atexit, threading; atexit.register(report); threading.Timer(0.1, pay).start()"),
        ("--seed 0", "pay(); report(); print(sys.stdin.read(), __name__); sys.exit('no')"),
        ("--seed 0", "pay(); report(); 1 / 0"),
        (
            "--seed 0",
            "pay(); main = os.getpid()\nif os.fork() == 0:\n  os.setsid()\n  while os.getppid() == main: time.sleep(0.01)\n  report()",
        ),
    ];
    for (index, (faults, code)) in agents.into_iter().enumerate() {
        here.write_agent(code);
        let isolate = if index % 2 == 0 { "--isolate" } else { "" };
        let flags = format!("{faults} {isolate} --linger 20 --json");
        let cold = here.run(&format!("run pay-invoice {flags} -- {} agent.py", python())).sweep();
        assert_eq!(preloaded(&here, &flags).sweep()["results"], cold["results"], "{code}");
    }
}

#[test]
fn an_isolated_fork_is_contained_and_has_no_more_rights_than_a_program() {
    let here = Workspace::new();
    here.write_agent(
        "
print([line for line in open('/proc/self/status') if line.startswith(('Cap', 'NoNewPrivs', 'Seccomp'))])
pay(); report()",
    );
    let cold =
        here.run(&format!("run pay-invoice --seed 0 --isolate --json -- {} agent.py", python())).sweep();
    assert_eq!(preloaded(&here, "--seed 0 --isolate --json").exits(0).sweep()["digest"], cold["digest"]);

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    here.write_agent(&format!(
        "import socket\nsocket.socket().connect_ex(('127.0.0.1', {port}))\npay(); report()"
    ));
    preloaded(&here, "--seed 0 --isolate").exits(3).says(&port.to_string());
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn the_project_file_can_ask_for_it_and_a_warm_agent_cannot_have_it() {
    let here = Workspace::new();
    here.write_agent("assert time.strftime('%F') == '2026-01-05'\npay(); report()");
    here.write("dryworld.yaml", "version: 1\nagent:\n  command: python3 agent.py\n  preload: true\n");
    here.run("run pay-invoice --seed 0").exits(0);
    here.write("dryworld.yaml", here.read("dryworld.yaml") + "  warm: true\n");
    here.run("run pay-invoice").exits(2).says("is not preloaded");
}
