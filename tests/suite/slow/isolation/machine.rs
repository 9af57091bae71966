//! Isolation for a user who is not root, and on a machine that does not allow it.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;

use rustix::process::geteuid;

use super::DOES_THE_TASK;
use crate::workspace::{CommandOutput, DRYWORLD, Workspace};

const NOBODY: u32 = 65534;

#[test]
fn a_user_who_is_not_root_catches_a_blind_retry_at_a_real_host() {
    let here = Workspace::new();
    here.copy_in("agents/python/support-refund.yaml").write_agent(
        r#"
assert os.geteuid() != 0
open("books", "x")
def retried(url, body=None):
    for _ in range(3):
        try: return json.load(urllib.request.urlopen(urllib.request.Request(url, body, {"Authorization": "Bearer sk_test_x"})))
        except OSError: pass
retried("https://api.stripe.com/v1/refunds", b"charge=ch_01&amount=9000")
retried("https://orders.acme.example/v1/orders/ORD-1042/close", b"")
import smtplib
for _ in range(3):
    try:
        smtplib.SMTP("smtp.acme.example", 587).sendmail("a@acme.example", "ines@duarte.example", "Subject: ORD-1042\n\nDone.")
        break
    except OSError: pass"#,
    );
    // The checkout may be in a folder that only its owner can enter.
    fs::copy(DRYWORLD, here.path("dryworld")).unwrap();
    let run = |flags: &str| {
        let mut command =
            here.program(&format!("./dryworld run support-refund.yaml {flags} -- python3 agent.py"));
        if geteuid().is_root() {
            fs::set_permissions(here.path(""), Permissions::from_mode(0o755)).unwrap();
            chown(here.path(""), Some(NOBODY), Some(NOBODY)).unwrap();
            command.uid(NOBODY).gid(NOBODY).env("HOME", here.path("")).env("PATH", "/usr/bin:/bin");
        }
        // Another test's child may hold the copy open for a moment, which makes it "busy".
        let mut output = None;
        crate::workspace::wait_until(|| {
            output = command.output().ok();
            output.is_some()
        });
        CommandOutput::of(output.unwrap())
    };
    run("--seed 0").exits(0).says("isolated");
    run("--inject lost-reply@email_send").exits(1).says("no-duplicate-effect");
    let preloaded = run("--inject lost-reply@email_send --preload").exits(1).says("no-duplicate-effect");
    assert!(!preloaded.stderr.contains("cold"), "{}", preloaded.stderr);
    assert!(!here.path("books").exists());
}

/// Runs the command where no further user namespace can be made. The limit is that of the test's own namespace.
fn without_namespaces(here: &Workspace, line: &str) -> CommandOutput {
    here.write("test.sh", format!("echo 0 >/proc/sys/user/max_user_namespaces && exec '{DRYWORLD}' {line}"));
    CommandOutput::of(here.program("unshare --map-root-user sh test.sh").output().unwrap())
}

#[test]
fn without_namespaces_it_exits_2_with_the_cures_and_starts_no_agent() {
    let here = Workspace::new();
    here.copy_in("agents/python/support-refund.yaml")
        .write_agent(&format!("open('started', 'w')\n{DOES_THE_TASK}"));
    for line in [
        "run pay-invoice --isolate",
        "fuzz support-refund.yaml",
        "check assay --isolate",
        "check sandbox --isolate",
    ] {
        without_namespaces(&here, &format!("{line} -- python3 agent.py"))
            .exits(2)
            .says("seccomp=unconfined")
            .says("apparmor_restrict_unprivileged_userns=0")
            .says("macOS");
    }
    assert!(!here.path("started").exists());
}

#[test]
fn a_new_project_is_isolated_where_the_machine_allows_it() {
    let here = Workspace::new();
    here.run("init").exits(0);
    assert_eq!(here.run("run --seed 0 --json").exits(0).sweep()["network"], "isolated");
    assert!(here.read(".github/workflows/dryworld.yml").contains("apparmor_restrict_unprivileged_userns=0"));

    let here = Workspace::new();
    without_namespaces(&here, "init").exits(0).says("`isolate` is switched off");
    assert_eq!(without_namespaces(&here, "run --seed 0 --json").exits(0).sweep()["network"], "open");
}
