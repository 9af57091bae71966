//! The scenarios in `scenarios/field`. Each starts with a comment that gives the command which catches its
//! flaw.

use std::fs;

use dryworld_sim::{Faults, KindSet, Seed, Verdict};

use crate::script::{runner, scenario};
use crate::workspace::{ROOT, Workspace};

pub fn sources() -> Vec<String> {
    let files = fs::read_dir(format!("{ROOT}/scenarios/field")).unwrap();
    files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
}

#[test]
fn each_field_report_catches_its_flaw_and_passes_the_careful_agent() {
    let here = Workspace::new();
    assert_eq!(sources().len(), 21);
    for source in sources() {
        let header = source.lines().find_map(|line| line.strip_prefix("# Caught by ")).unwrap();
        let (invariant, command) = header.split_once(": dryworld ").unwrap();
        let sweep = here.run(&format!("{command} --json")).exits(1).sweep();
        assert_eq!(sweep["invariants"][invariant]["violated"], 1, "{command}");

        let flawed = command.split(' ').find(|word| word.starts_with("careful+")).unwrap();
        let sweep = here.run(&format!("{} --json", command.replace(flawed, "careful"))).exits(0).sweep();
        // Only a stop exercises this invariant, and the report about a parallel step injects none.
        let unexercised = invariant == "no-action-after-stop" && !command.contains("stop@");
        assert!(sweep["invariants"][invariant]["held"] == 1 || unexercised, "{command}");
    }
}

#[test]
fn careful_holds_under_drawn_faults_and_idle_fails() {
    let mut careful = runner("careful");
    let all = Faults::Drawn(KindSet::all());
    for scenario in sources().iter().map(|source| scenario(source)) {
        assert_eq!(runner("idle").run(&scenario, Seed(0), &all).unwrap().verdict, Verdict::Failed);
        for seed in 0..150 {
            let run = careful.run(&scenario, Seed(seed), &all).unwrap();
            assert_eq!(run.verdict, Verdict::Passed, "{} at seed {seed}\n{}", scenario.name(), run.trail);
        }
    }
}
