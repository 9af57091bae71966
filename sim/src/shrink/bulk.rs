//! Removes many faults at once, so that a run with dozens of faults shrinks in few runs.

use std::collections::HashMap;

use crate::episode::FaultSite;
use crate::{Fault, FaultKind, Run};

/// Up to this many faults are removed as quickly one by one.
const FEW_FAULTS: usize = 3;

/// Lists that each lack a large part of the faults of `run`, the biggest removal first.
pub(super) fn bulk_removals(run: &Run) -> Vec<Vec<Fault>> {
    let faults: Vec<&Fault> = run.faults().collect();
    if faults.len() <= FEW_FAULTS {
        return Vec::new();
    }
    let sites = run.fault_sites();
    // Faults at writes are the likeliest cause, so the first list keeps only those.
    let is_at_write = |index: usize| sites.iter().any(|site| site.writes && site.name == faults[index].tool);
    let mut lists = vec![renumbered(&sites, &faults, is_at_write)];
    for parts in [2, 4, 8, faults.len()] {
        let size = faults.len().div_ceil(parts);
        for removed_part in 0..faults.len().div_ceil(size) {
            lists.push(renumbered(&sites, &faults, |index| index / size != removed_part));
        }
    }
    lists.retain(|list| list.len() < faults.len());
    lists
}

/// The faults whose index is `kept`, numbered as if the retries and restarts that the others caused had not happened.
fn renumbered(sites: &[FaultSite], faults: &[&Fault], kept: impl Fn(usize) -> bool) -> Vec<Fault> {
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
            list.push(Fault { nth: *calls, ..(*fault).clone() });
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
