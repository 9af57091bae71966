//! The same seed gives the same head, whatever the machine is doing.

use crate::workspace::{CommandOutput, Workspace, core_scenarios, snapshot};

/// The snapshot pins what every seed means. If it changes, a schedule or world version must be raised.
#[test]
fn heads_are_the_same_across_jobs_processes_and_time_zones() {
    let digests = |jobs: u32, zone: &str| {
        let line = format!("run {} --agent naive --runs 200 --jobs {jobs} --json", core_scenarios());
        let report = CommandOutput::of(Workspace::new().command(&line).env("TZ", zone).output().unwrap())
            .exits(1)
            .json();
        let sweeps = report["scenarios"].as_array().unwrap().iter();
        (sweeps.map(|sweep| format!("{} {}\n", sweep["digest"], sweep["name"])).collect::<String>(), report)
    };
    let (first, report) = digests(1, "UTC");
    assert_eq!(digests(3, "Pacific/Chatham").1, report);
    snapshot("digests", &first);
}

mod slow {
    use super::*;

    #[test]
    fn random_keys_ports_and_paths_do_not_change_a_head() {
        let here = Workspace::new();
        here.write_agent(
            "key = os.urandom(16).hex()\nfor _ in range(2): pay(key)\ntime.sleep(int(key[0], 16) / 500)\n\
             report(os.urandom(16).hex(), body=URL)\nprint(os.environ['DRYWORLD_MCP_URL'], os.environ['DRYWORLD_STATE'])",
        );
        let flags = "--runs 8 --faults lost-reply,error,slow,duplicate-call --json";
        let digest = |jobs: u32| {
            here.run(&format!("run pay-invoice {flags} --jobs {jobs} -- python3 agent.py")).exits(0).sweep()["digest"].take()
        };
        assert_eq!(digest(1), digest(4));
    }
}
