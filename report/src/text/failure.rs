//! A failure in words: what happened in the user's terms, the rows that show it, the cause, the cure, and the next
//! command.

use dryworld_runner::results::{Divergence, Failure, Invocation};

use super::{shell_quoted_path, stderr_tail};
use crate::Timeline;
use crate::shell::{own_command, suggested_command};
use crate::terminal::{counted, sanitize, table};

/// The whole account of a failure, without its heading.
pub fn failure(failure: &Failure, invocation: &Invocation) -> String {
    let run = &failure.run;
    let violated = run.violation(&failure.invariant).expect("a failure's run violates its invariant");
    let mut out = format!("  {}\n", Timeline::new(&run.trail).violation(violated));
    out += &format!("  {}\n", needed_faults(failure));
    if !failure.world.is_empty() {
        out += &format!(
            "  Found with these changes to the scenario's world: {}\n",
            joined(failure.world.iter())
        );
    }
    if failure.records_dropped > 0 {
        let records = counted(failure.records_dropped as u64, "record");
        out += &format!("  The repro file leaves out {records} that it does not need.\n");
    }
    if !violated.cure.is_empty() {
        out += &format!("  {}\n", sanitize(&violated.cure));
    }
    if let Some(unsteady) = &failure.unsteady {
        out += "\n  Flaky: a second run with the same seed did not fail in this way.\n";
        out += &divergence(unsteady, ["first", "second"]);
    }
    if !run.finished && run.faults().len() == 0 {
        out += &stderr_tail(&run.stderr);
    }
    out + "\n" + &suggested_command("Replay", &replay_command(failure, invocation))
}

fn needed_faults(failure: &Failure) -> String {
    let faults = joined(failure.run.faults());
    let struck = failure.faults_struck;
    match failure.run.faults().len() {
        0 => "It fails even with no fault injected.".to_owned(),
        _ if !failure.minimal => format!("Under these faults, which may not all be needed: {faults}"),
        1 if struck == 1 => format!("Needs the one fault that struck: {faults}"),
        needed => format!("Needs {needed} of the {struck} faults that struck: {faults}"),
    }
}

fn joined(items: impl Iterator<Item = impl ToString>) -> String {
    items.map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The command that runs the agent again under a failure's faults. It names the repro file, or else the stored run.
pub(crate) fn replay_command(failure: &Failure, invocation: &Invocation) -> String {
    let source = match &failure.repro {
        Some(path) => shell_quoted_path(path),
        None => format!("{}{}", failure.run.head.short(), invocation.out),
    };
    format!("{} replay {source} {}", own_command(), invocation.agent)
}

/// The first row at which two runs differ, as each has it. `names` are what to call the two runs.
pub(crate) fn divergence(divergence: &Divergence, names: [&str; 2]) -> String {
    let mut lines = Vec::new();
    for (name, trail) in names.into_iter().zip(&divergence.trails) {
        let timeline = Timeline::new(trail);
        let mut cells = vec![name.to_owned()];
        if let Some(row) = timeline.rows().get(divergence.row) {
            cells.extend(timeline.describe(row).into_cells());
        }
        lines.push(cells);
    }
    let fields = sanitize(&divergence.fields.join(", "));
    format!("  The first difference is at row {}, in {fields}:\n{}", divergence.row, table("    ", &lines))
}
