//! Shrinks a failure until no fault can be removed while the same invariant is still violated.
//!
//! Removing a fault often removes a retry, which renumbers the calls after it. So each removal is also tried with the
//! later faults moved to earlier calls.
//!
//! Candidates are made one at a time, as they are tried. For N faults there are some N² lists of N faults each.

mod bulk;
mod world;

use std::collections::{HashMap, HashSet};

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
        let sites = if faults.len() > bulk::FEW_FAULTS { shrunk.run.fault_sites() } else { Vec::new() };
        for candidate in bulk::bulk_removals(&faults, &sites).chain(simpler_lists(&faults)) {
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
fn simpler_lists(faults: &[Fault]) -> impl Iterator<Item = Vec<Fault>> {
    let none = (!faults.is_empty()).then(Vec::new);
    // Removing an only fault leaves the empty list, which has been tried.
    let removable = if faults.len() > 1 { 0..faults.len() } else { 0..0 };
    // A write late in the run is the likeliest cause, so these go from the end.
    let one_alone = removable.clone().rev().map(|kept| keep_and_renumber(faults, |index| index == kept));
    let one_fewer_renumbered =
        removable.clone().map(|removed| keep_and_renumber(faults, |index| index != removed));
    let one_fewer = removable.map(|removed| without(faults, removed));
    let one_fewer_and_one_moved = one_fewer.clone().flat_map(with_one_moved_earlier);
    let with_variant = faults.iter().enumerate().filter(|(_, fault)| fault.variant.is_some());
    let one_without_variant = with_variant
        .map(|(index, fault)| with_replaced(faults, index, Fault { variant: None, ..fault.clone() }));
    none.into_iter()
        .chain(one_alone)
        .chain(one_fewer_renumbered)
        .chain(one_fewer)
        .chain(one_fewer_and_one_moved)
        .chain(with_one_moved_earlier(faults.to_vec()))
        .chain(one_without_variant)
}

/// The faults whose index is `kept`. Each moves one call earlier for every removed fault before it at the same tool.
fn keep_and_renumber(faults: &[Fault], kept: impl Fn(usize) -> bool) -> Vec<Fault> {
    let mut list = Vec::new();
    let mut removed_per_tool: HashMap<&str, u32> = HashMap::new();
    for (index, fault) in faults.iter().enumerate() {
        let removed = removed_per_tool.entry(fault.tool()).or_default();
        if kept(index) {
            list.push(Fault { nth: fault.nth - *removed, ..fault.clone() });
        } else {
            *removed += 1;
        }
    }
    list
}

/// Each list in which one fault strikes an earlier call: one of the first few, or of the few just before its own.
fn with_one_moved_earlier(faults: Vec<Fault>) -> impl Iterator<Item = Vec<Fault>> {
    let mut moves = Vec::new();
    for (index, fault) in faults.iter().enumerate() {
        let is_near = |nth: &u32| *nth <= MAX_EARLIER_CALLS / 2 || fault.nth - nth <= MAX_EARLIER_CALLS / 2;
        moves.extend((1..fault.nth).filter(is_near).map(|nth| (index, nth)));
    }
    moves
        .into_iter()
        .map(move |(index, nth)| with_replaced(&faults, index, Fault { nth, ..faults[index].clone() }))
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
    let mut calls = HashSet::new();
    faults.iter().any(|fault| !calls.insert((fault.tool.to_ascii_lowercase(), fault.nth)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FaultKind;

    /// All the lists at once would be some 10¹⁰ faults.
    #[test]
    fn a_simpler_list_is_made_only_when_it_is_asked_for() {
        let faults: Vec<Fault> =
            (1..=1_200).map(|n| Fault::new(FaultKind::Error, "email_read", 2 * n, None)).collect();
        let first: Vec<Vec<Fault>> = simpler_lists(&faults).take(2).collect();
        assert_eq!(first, [vec![], vec![Fault::new(FaultKind::Error, "email_read", 1_201, None)]]);
    }
}
