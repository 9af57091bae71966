//! Removes many faults at once, so that a storm shrinks in few runs.

use std::collections::HashMap;

use crate::episode::FaultSite;
use crate::{Fault, Run};

/// Up to this many faults are as quickly removed one by one.
const FEW: usize = 3;

/// Lists that lack a good part of the faults of `run`, the boldest first.
pub(super) fn bulk_removals(run: &Run) -> Vec<Vec<Fault>> {
    let faults: Vec<&Fault> = run.faults().collect();
    if faults.len() <= FEW {
        return Vec::new();
    }
    let sites = run.fault_sites();
    let list = |kept: &dyn Fn(usize) -> bool| renumbered(&sites, &faults, kept);
    let mut lists = Vec::new();
    // What strikes a write is the likeliest culprit.
    let writes = |index: usize| sites.iter().any(|site| site.writes && site.name == faults[index].tool);
    lists.push(list(&writes));
    for parts in [2, 4, 8, faults.len()] {
        let size = faults.len().div_ceil(parts);
        lists.extend((0..faults.len().div_ceil(size)).map(|gone| list(&|index| index / size != gone)));
    }
    lists.retain(|list| list.len() < faults.len());
    lists
}

/// The faults that are `kept`, numbered without the retries and the lives that the others caused.
fn renumbered(sites: &[FaultSite], faults: &[&Fault], kept: &dyn Fn(usize) -> bool) -> Vec<Fault> {
    let (mut list, mut counts, mut life) = (Vec::new(), HashMap::new(), (0, HashMap::new()));
    let mut struck = faults.iter().enumerate();
    for (at, site) in sites.iter().enumerate() {
        let count = counts.entry(&site.name).or_insert(0);
        *count += 1;
        let Some((index, fault)) = site.fault.and_then(|_| struck.next()) else { continue };
        let is_crash = fault.kind().name() == "crash";
        if kept(index) {
            list.push(Fault { nth: *count, ..(*fault).clone() });
            if is_crash {
                life = (list.len(), counts.clone());
            }
        } else if is_crash && (index..faults.len()).any(kept) {
            // The next life takes the place of this one.
            list.truncate(life.0);
            counts = life.1.clone();
        } else if sites.get(at + 1).is_some_and(|next| next.request_hash == site.request_hash) {
            *count -= 1;
        }
    }
    list
}
