//! The same seed gives the same head, whatever the machine is doing.

use serde_json::Value;

use crate::workspace::{CommandOutput, ROOT, Workspace, core_scenarios, snapshot};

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

/// `catalog/earlier-scenarios` has the first release's version of each built-in scenario that has been reworded since.
#[test]
fn the_released_scenarios_keep_their_heads_and_the_released_seeds_their_faults() {
    let here = Workspace::new();
    let sweeps = |scenarios: &str| {
        let mut report =
            here.run(&format!("run {scenarios} --agent naive --runs 200 --json")).exits(1).json();
        report["scenarios"].as_array_mut().unwrap().clone()
    };
    let released = sweeps(&format!("'{ROOT}/catalog/earlier-scenarios'"));
    let digests = released.iter().map(|sweep| format!("{} {}\n", sweep["digest"], sweep["name"]));
    snapshot("released-digests", &digests.collect::<String>());

    let names: Vec<&str> = released.iter().map(|sweep| sweep["name"].as_str().unwrap()).collect();
    let faults = |sweep: &Value| -> Vec<Value> {
        sweep["results"].as_array().unwrap().iter().map(|run| run["faults"].clone()).collect()
    };
    for (old, new) in released.iter().zip(sweeps(&names.join(" "))) {
        assert_eq!(faults(old), faults(&new), "{}", old["name"]);
    }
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
