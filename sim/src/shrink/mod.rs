//! Shrinks a failure until no fault can be removed, keeping to the same invariant.
//!
//! Removing a fault shifts the calls after it, so each removal is also tried with later faults moved up.

mod bulk;
mod world;

use crate::{Fault, Faults, NotJudgedReason, Run};

pub use world::{ShrunkWorld, shrink_world};

/// How many runs one failure may cost.
const MAX_RUNS: u32 = 200;
/// How many earlier calls are tried for one fault.
const MAX_EARLIER_CALLS: u32 = 6;

/// The smallest failing run that was found.
pub struct ShrunkFaults {
    /// It violates the same invariant.
    pub run: Run,
    /// How many runs the search took.
    pub runs: u32,
    /// False if the search ended early, so that some fault might still be removable.
    pub minimal: bool,
}

/// Shrinks `failure`, which violates `invariant`. `attempt` runs the agent under the given faults, or
/// returns `None` to end the search.
pub fn shrink(
    failure: Run,
    invariant: &str,
    mut attempt: impl FnMut(&Faults) -> Option<Run>,
) -> ShrunkFaults {
    let mut shrunk = ShrunkFaults { run: failure, runs: 0, minimal: false };
    let mut tried: Vec<Vec<Fault>> = Vec::new();
    // A candidate that was cut off has not been shown to pass.
    let mut decided = true;
    'smaller: loop {
        let faults: Vec<Fault> = shrunk.run.faults().cloned().collect();
        for candidate in bulk::bulk_removals(&shrunk.run).into_iter().chain(simpler_lists(&faults)) {
            if tried.contains(&candidate) || has_collision(&candidate) {
                continue;
            }
            let within_budget = shrunk.runs < MAX_RUNS;
            let Some(run) = within_budget.then(|| attempt(&candidate.iter().cloned().collect())).flatten()
            else {
                return shrunk;
            };
            shrunk.runs += 1;
            tried.push(candidate);
            if run.violation(invariant).is_some() {
                shrunk.run = run;
                continue 'smaller;
            }
            decided &= !matches!(run.not_judged_reason, Some(NotJudgedReason::CutOff(_)));
        }
        return ShrunkFaults { minimal: decided, ..shrunk };
    }
}

/// Lists that are strictly simpler than `faults`, the boldest first. A write late in the run is the
/// likeliest culprit, so single faults are tried from the end.
fn simpler_lists(faults: &[Fault]) -> Vec<Vec<Fault>> {
    let mut lists = Vec::new();
    if !faults.is_empty() {
        lists.push(Vec::new());
    }
    if faults.len() > 1 {
        lists.extend((0..faults.len()).rev().map(|kept| keep_and_renumber(faults, |index| index == kept)));
        let removals = || {
            (0..faults.len()).map(|gone| faults.iter().enumerate().filter(move |(index, _)| *index != gone))
        };
        let removals = || removals().map(|rest| rest.map(|(_, fault)| fault.clone()).collect::<Vec<_>>());
        lists.extend((0..faults.len()).map(|gone| keep_and_renumber(faults, |index| index != gone)));
        lists.extend(removals());
        lists.extend(removals().flat_map(|rest| with_one_moved_earlier(&rest)));
    }
    lists.extend(with_one_moved_earlier(faults));
    for (index, fault) in faults.iter().enumerate().filter(|(_, fault)| fault.variant.is_some()) {
        lists.push(with_replaced(faults, index, Fault { variant: None, ..fault.clone() }));
    }
    lists
}

/// The faults that are `kept`, each moved up by one call for every removed fault before it on its tool.
fn keep_and_renumber(faults: &[Fault], kept: impl Fn(usize) -> bool) -> Vec<Fault> {
    let moved_up = |index: usize| {
        let fault = &faults[index];
        let removed =
            (0..index).filter(|earlier| !kept(*earlier) && faults[*earlier].tool == fault.tool).count();
        Fault { nth: fault.nth - removed as u32, ..fault.clone() }
    };
    (0..faults.len()).filter(|index| kept(*index)).map(moved_up).collect()
}

/// Each list in which one fault strikes an earlier call: the first few, and the few just before its own.
fn with_one_moved_earlier(faults: &[Fault]) -> Vec<Vec<Fault>> {
    let lowered = |(index, fault): (usize, &Fault)| {
        let near_an_end =
            |nth: &u32| *nth <= MAX_EARLIER_CALLS / 2 || fault.nth - nth <= MAX_EARLIER_CALLS / 2;
        (1..fault.nth)
            .filter(near_an_end)
            .map(|nth| with_replaced(faults, index, Fault { nth, ..fault.clone() }))
            .collect::<Vec<_>>()
    };
    faults.iter().enumerate().flat_map(lowered).collect()
}

fn with_replaced(faults: &[Fault], index: usize, fault: Fault) -> Vec<Fault> {
    let mut faults = faults.to_vec();
    faults[index] = fault;
    faults
}

fn has_collision(faults: &[Fault]) -> bool {
    faults
        .iter()
        .enumerate()
        .any(|(index, fault)| faults[..index].iter().any(|other| other.shares_call_with(fault)))
}
