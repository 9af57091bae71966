//! Storms drawn at random, which assume nothing about the order of the agent's calls.

use std::collections::BTreeMap;

use super::explored_run::ExploredRun;
use crate::fault::mix;
use crate::{Fault, KindSet};

/// How many calls of a tool are struck beyond those of the clean run, since retries and restarts add more.
const FURTHER_CALLS: u32 = 6;
/// Of a hundred calls, how many are struck. Each storm takes one of these.
const DENSITIES: [u64; 3] = [35, 50, 70];

/// For each tool, how often the clean run calls it, and the faults that fit it with their weights.
#[derive(Default)]
pub(super) struct FaultWeights(BTreeMap<String, (u32, Vec<(Fault, f64)>)>);

impl FaultWeights {
    /// Takes in the tools that `path` is the first to call.
    pub(super) fn add_new_tools(&mut self, path: &ExploredRun, kinds: KindSet) {
        if path.sites.iter().all(|site| self.0.contains_key(&*site.name)) {
            return;
        }
        let (branches, mut new) = (path.branches(kinds), Self::default().0);
        for (site, fault, odds) in branches.iter().filter(|(_, fault, _)| !self.0.contains_key(fault.tool()))
        {
            let variants =
                branches.iter().filter(|(at, other, _)| at == site && other.kind() == fault.kind());
            let (calls, faults) = new.entry(fault.tool().to_owned()).or_default();
            *calls = (*calls).max(path.sites[*site].nth);
            // The root evens the odds out, because the likeliest faults have been tried alone already.
            faults.push((fault.clone(), odds.sqrt() / variants.count() as f64));
        }
        self.0.extend(new);
    }

    /// A third of the kinds are left out of each storm, so that no kind always hides another's effect.
    pub(super) fn draw_storm(&self, seed: u64) -> Vec<Fault> {
        let (density, mut random, mut storm) = (DENSITIES[(seed % 3) as usize], seed, Vec::new());
        let mut draw = |below: u64| {
            random = mix(random, 1);
            random % below
        };
        let is_in =
            |(fault, _): &&(Fault, f64)| !mix(seed, 2 + fault.kind().index() as u64).is_multiple_of(3);
        // A stop ends the work, and with it the chance to meet the other faults.
        let weight =
            |(fault, weight): &(Fault, f64)| weight * if fault.kind().name() == "stop" { 0.3 } else { 1.0 };
        for (tool, (calls, faults)) in &self.0 {
            let total: f64 = faults.iter().filter(is_in).map(weight).sum();
            for nth in 1..=calls + FURTHER_CALLS {
                let (struck, mut left) =
                    (draw(100) < density, total * draw(1 << 20) as f64 / f64::from(1 << 20));
                let chosen = faults.iter().filter(is_in).find(|entry| {
                    left -= weight(entry);
                    left < 0.0
                });
                let placed =
                    |(fault, _): &(Fault, f64)| Fault::new(fault.kind(), tool, nth, fault.variant.clone());
                storm.extend(chosen.filter(|_| struck).map(placed));
            }
        }
        storm
    }
}
