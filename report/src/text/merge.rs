//! The text that `merge` prints.

use std::path::Path;

use dryworld_runner::merge::MergeResult;
use dryworld_runner::store::MergedSweep;
use dryworld_sim::Verdict;

use crate::terminal::{badge, counted, number, sanitize};

/// The totals of each sweep, the notes, and whether the runs were copied to the folder `destination`.
pub fn merge_result(result: &MergeResult, destination: &Path) -> String {
    let mut out: String = result.sweeps.iter().map(merged_sweep).collect();
    for note in &result.notes {
        out += &format!("{}  {note}\n", badge(Verdict::NotJudged));
    }
    if result.is_merged() {
        out + &format!("\nThe runs and repro files are in {}.\n", sanitize(&destination.to_string_lossy()))
    } else {
        out + "\nNothing was merged.\n"
    }
}

fn merged_sweep(sweep: &MergedSweep) -> String {
    let mut out = format!(
        "{}  {}  {} of {}, {} passed, {} failed, {} not judged\n",
        badge(sweep.verdict()),
        sanitize(&sweep.name),
        counted(sweep.runs(), "run"),
        counted(sweep.shards.into(), "shard"),
        number(sweep.passed),
        number(sweep.failed),
        number(sweep.not_judged)
    );
    let mut lines = Vec::new();
    lines.extend(sweep.violated.iter().map(|(name, runs)| format!("violated {name} ({})", number(*runs))));
    lines.extend(sweep.networks.iter().map(|network| format!("network {network}")));
    lines.extend(sweep.problems.iter().cloned());
    if let Some(digest) = sweep.digest {
        lines.push(format!("digest {digest}"));
    }
    for line in lines {
        out += &format!("  {}\n", sanitize(&line));
    }
    out
}
