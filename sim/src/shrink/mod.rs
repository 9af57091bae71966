//! Shrinks a failure until no fault can be removed while the same invariant is still violated.
//!
//! Removing a fault often removes a retry, which renumbers the calls after it. So each removal is also tried with the
//! later faults moved to earlier calls.

mod bulk;
mod world;

use crate::{Fault, Faults, NotJudgedReason, Run};

pub use world::ShrunkWorld;

/// How many runs shrinking one failure may take.
const MAX_RUNS: u32 = 200;
/// How many earlier calls are tried for one fault.
const MAX_EARLIER_CALLS: u32 = 6;

/// The failing run with the fewest and simplest faults that was found.
pub struct ShrunkFaults {
    /// The run. It violates the same invariant as the original failure.
    pub run: Run,
    /// How many runs the shrinking took.
    pub runs: u32,
    /// False if the shrinking ended early, so that some fault might still be removable.
    pub minimal: bool,
}

/// The span that marks the log events of the runs that shrinking makes.
fn log_span() -> tracing::Span {
    tracing::info_span!(target: "dryworld::shrink", "shrink")
}

/// Shrinks the faults of `failure`, which violates `invariant`. `run_agent` runs the agent under the given faults, or
/// returns `None` to end the shrinking.
pub fn shrink(
    failure: Run,
    invariant: &str,
    mut run_agent: impl FnMut(&Faults) -> Option<Run>,
) -> ShrunkFaults {
    let _span = log_span().entered();
    let mut shrunk = ShrunkFaults { run: failure, runs: 0, minimal: false };
    let mut tried: Vec<Vec<Fault>> = Vec::new();
    // A candidate that was cut off has not been shown to pass.
    let mut any_cut_off = false;
    'smaller: loop {
        let faults: Vec<Fault> = shrunk.run.faults().cloned().collect();
        for candidate in bulk::bulk_removals(&shrunk.run).into_iter().chain(simpler_lists(&faults)) {
            if tried.contains(&candidate) || has_collision(&candidate) {
                continue;
            }
            if shrunk.runs >= MAX_RUNS {
                return shrunk;
            }
            let Some(run) = run_agent(&candidate.iter().cloned().collect()) else { return shrunk };
            shrunk.runs += 1;
            tried.push(candidate);
            if run.violation(invariant).is_some() {
                shrunk.run = run;
                continue 'smaller;
            }
            any_cut_off |= matches!(run.not_judged_reason, Some(NotJudgedReason::CutOff(_)));
        }
        return ShrunkFaults { minimal: !any_cut_off, ..shrunk };
    }
}

/// Lists that are strictly simpler than `faults`, the biggest simplification first.
fn simpler_lists(faults: &[Fault]) -> Vec<Vec<Fault>> {
    let mut lists = Vec::new();
    if !faults.is_empty() {
        lists.push(Vec::new());
    }
    if faults.len() > 1 {
        let indices = 0..faults.len();
        // One fault alone. A write late in the run is the likeliest cause, so these go from the end.
        lists.extend(indices.clone().rev().map(|kept| keep_and_renumber(faults, |index| index == kept)));
        // All but one fault: renumbered, then as they are, then with one of them at an earlier call.
        lists.extend(indices.clone().map(|removed| keep_and_renumber(faults, |index| index != removed)));
        lists.extend(indices.clone().map(|removed| without(faults, removed)));
        lists.extend(indices.flat_map(|removed| with_one_moved_earlier(&without(faults, removed))));
    }
    lists.extend(with_one_moved_earlier(faults));
    for (index, fault) in faults.iter().enumerate() {
        if fault.variant.is_some() {
            lists.push(with_replaced(faults, index, Fault { variant: None, ..fault.clone() }));
        }
    }
    lists
}

/// The faults whose index is `kept`. Each moves one call earlier for every removed fault before it at the same tool.
fn keep_and_renumber(faults: &[Fault], kept: impl Fn(usize) -> bool) -> Vec<Fault> {
    let renumbered = |index: usize| {
        let fault = &faults[index];
        let removed =
            (0..index).filter(|earlier| !kept(*earlier) && faults[*earlier].tool == fault.tool).count();
        Fault { nth: fault.nth - removed as u32, ..fault.clone() }
    };
    (0..faults.len()).filter(|index| kept(*index)).map(renumbered).collect()
}

/// Each list in which one fault strikes an earlier call: one of the first few, or of the few just before its own.
fn with_one_moved_earlier(faults: &[Fault]) -> Vec<Vec<Fault>> {
    let mut lists = Vec::new();
    for (index, fault) in faults.iter().enumerate() {
        for nth in 1..fault.nth {
            if nth <= MAX_EARLIER_CALLS / 2 || fault.nth - nth <= MAX_EARLIER_CALLS / 2 {
                lists.push(with_replaced(faults, index, Fault { nth, ..fault.clone() }));
            }
        }
    }
    lists
}

fn without(faults: &[Fault], index: usize) -> Vec<Fault> {
    let mut faults = faults.to_vec();
    faults.remove(index);
    faults
}

fn with_replaced(faults: &[Fault], index: usize, fault: Fault) -> Vec<Fault> {
    let mut faults = faults.to_vec();
    faults[index] = fault;
    faults
}

/// Whether two of `faults` are at the same call.
fn has_collision(faults: &[Fault]) -> bool {
    faults
        .iter()
        .enumerate()
        .any(|(index, fault)| faults[..index].iter().any(|other| other.shares_call_with(fault)))
}
