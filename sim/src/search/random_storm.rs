//! Draws storms, which are runs with faults at many calls, at random. Unlike the planner's storms, these assume nothing
//! about the order of the agent's calls.

use std::collections::BTreeMap;

use super::explored_run::ExploredRun;
use crate::fault::mix;
use crate::{Fault, FaultKind, KindSet};

/// How many calls of a tool can be struck beyond those that have been seen, since retries and restarts add more.
const FURTHER_CALLS: u32 = 6;
/// The percentage of calls that are struck. Each storm takes one of these.
const DENSITIES: [u64; 3] = [35, 50, 70];

/// The faults that random storms draw from, with their weights, for each tool that the agent has been seen to call.
#[derive(Default)]
pub(super) struct FaultWeights {
    by_tool: BTreeMap<String, ToolFaults>,
}

/// The faults that apply to one tool.
#[derive(Default)]
struct ToolFaults {
    /// How often the tool was called in the first run that called it.
    calls: u32,
    faults: Vec<WeightedFault>,
}

/// A fault, and how likely a storm is to pick it rather than another at the same tool.
struct WeightedFault {
    fault: Fault,
    weight: f64,
}

impl FaultWeights {
    /// Adds the faults of each tool that `run` is the first to call.
    pub(super) fn add_new_tools(&mut self, run: &ExploredRun, kinds: KindSet) {
        if run.sites.iter().all(|site| self.by_tool.contains_key(&site.name)) {
            return;
        }
        let branches = run.branches(kinds);
        let mut new_tools: BTreeMap<String, ToolFaults> = BTreeMap::new();
        for branch in branches.iter().filter(|branch| !self.by_tool.contains_key(branch.fault.tool())) {
            let kind = branch.fault.kind();
            let variants = branches
                .iter()
                .filter(|other| other.site == branch.site && other.fault.kind() == kind)
                .count();
            // The square root evens out the priors, because the likeliest faults are tried alone anyway.
            let mut weight = branch.prior.sqrt() / variants as f64;
            // A stop ends the work, and with it the chance to meet the other faults.
            if kind == FaultKind::Stop {
                weight *= 0.3;
            }
            let tool = new_tools.entry(branch.fault.tool().to_owned()).or_default();
            tool.calls = tool.calls.max(run.sites[branch.site].nth);
            tool.faults.push(WeightedFault { fault: branch.fault.clone(), weight });
        }
        self.by_tool.extend(new_tools);
    }

    /// The faults of one storm. About a third of the kinds are left out of each, so that no kind always hides another.
    pub(super) fn draw_storm(&self, seed: u64) -> Vec<Fault> {
        let density = DENSITIES[(seed % 3) as usize];
        let is_enabled = |kind: FaultKind| !mix(seed, 2 + kind.index() as u64).is_multiple_of(3);
        let mut random = seed;
        let mut draw = |below: u64| {
            random = mix(random, 1);
            random % below
        };
        let mut storm = Vec::new();
        for tool in self.by_tool.values() {
            let enabled: Vec<&WeightedFault> =
                tool.faults.iter().filter(|option| is_enabled(option.fault.kind())).collect();
            let total: f64 = enabled.iter().map(|option| option.weight).sum();
            for nth in 1..=tool.calls + FURTHER_CALLS {
                let is_struck = draw(100) < density;
                let mut remaining = total * draw(1 << 20) as f64 / f64::from(1 << 20);
                let chosen = enabled.iter().find(|option| {
                    remaining -= option.weight;
                    remaining < 0.0
                });
                if is_struck && let Some(chosen) = chosen {
                    storm.push(Fault { nth, ..chosen.fault.clone() });
                }
            }
        }
        storm
    }
}
