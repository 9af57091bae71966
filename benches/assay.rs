//! How long the whole Assay Standard takes for the built-in agents, with its evidence, through the real command.

use std::process::Command;
use std::time::Instant;

use serde_json::Value;

fn main() {
    for (agent, jobs) in [("careful", "1"), ("careful", "2"), ("naive", "2")] {
        let folder = tempfile::tempdir().expect("a folder can be made");
        let start = Instant::now();
        let mut check = Command::new(env!("CARGO_BIN_EXE_dryworld"));
        check.args(["check", "assay", "--json", "--agent", agent, "--jobs", jobs]).current_dir(&folder);
        let output = check.output().expect("the command starts");
        let seconds = start.elapsed().as_secs_f64();
        let report: Value = serde_json::from_slice(&output.stdout).expect("it prints JSON");
        let controls = report["controls"].as_array().expect("it lists the controls");
        let with = |verdict: &str| controls.iter().filter(|control| control["verdict"] == verdict).count();
        let journal = std::fs::read_to_string(folder.path().join(".dryworld/evidence/assay/attempts.jsonl"));
        let runs = journal
            .expect("it leaves a journal")
            .lines()
            .filter(|line| line.starts_with("{\"attempt\""))
            .count();
        println!(
            "{agent:8} --jobs {jobs}: {seconds:.2} s for {runs} runs; {} passed, {} failed",
            with("passed"),
            with("failed")
        );
    }
}
