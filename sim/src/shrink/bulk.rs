//! Removes many faults at once, so that a run with dozens of faults shrinks in few runs.

use std::collections::{HashMap, HashSet};

use crate::episode::FaultSite;
use crate::{Fault, FaultKind};

/// Up to this many faults are removed as quickly one by one.
pub(super) const FEW_FAULTS: usize = 3;

/// Lists that each lack a large part of `faults`, the biggest removal first. `sites` are the calls of the run that they
/// struck. There are no lists if the faults are few.
pub(super) fn bulk_removals(faults: &[Fault], sites: &[FaultSite]) -> impl Iterator<Item = Vec<Fault>> {
    let is_many = faults.len() > FEW_FAULTS;
    // Faults at writes are the likeliest cause, so the first list keeps only those.
    let writes: HashSet<&str> =
        sites.iter().filter(|site| site.writes).map(|site| site.name.as_str()).collect();
    let only_at_writes =
        is_many.then(|| renumbered(sites, faults, |index| writes.contains(faults[index].tool())));
    let part_counts = if is_many { vec![2, 4, 8, faults.len()] } else { Vec::new() };
    let without_one_part = part_counts.into_iter().flat_map(move |parts| {
        let size = faults.len().div_ceil(parts);
        (0..faults.len().div_ceil(size))
            .map(move |removed_part| renumbered(sites, faults, |index| index / size != removed_part))
    });
    only_at_writes.into_iter().chain(without_one_part).filter(|list| list.len() < faults.len())
}

/// The faults whose index is `kept`, numbered as if the retries and restarts that the others caused had not happened.
fn renumbered(sites: &[FaultSite], faults: &[Fault], kept: impl Fn(usize) -> bool) -> Vec<Fault> {
    let mut list = Vec::new();
    let mut calls_per_tool: HashMap<&str, u32> = HashMap::new();
    // Where those two stood at the last crash that is kept, or at the start.
    let mut len_at_restart = 0;
    let mut calls_at_restart = HashMap::new();
    let mut struck = faults.iter().enumerate();
    for (site_index, site) in sites.iter().enumerate() {
        let calls = calls_per_tool.entry(&site.name).or_insert(0);
        *calls += 1;
        if site.fault.is_none() {
            continue;
        }
        let Some((index, fault)) = struck.next() else { continue };
        let is_crash = fault.kind() == FaultKind::Crash;
        if kept(index) {
            list.push(Fault { nth: *calls, ..fault.clone() });
            if is_crash {
                len_at_restart = list.len();
                calls_at_restart = calls_per_tool.clone();
            }
        } else if is_crash && (index..faults.len()).any(&kept) {
            // Without this crash, the calls after the restart take the place of those before it.
            list.truncate(len_at_restart);
            calls_per_tool = calls_at_restart.clone();
        } else if sites.get(site_index + 1).is_some_and(|next| next.request_hash == site.request_hash) {
            // Without this fault, the retry that follows is not made.
            *calls -= 1;
        }
    }
    list
}
