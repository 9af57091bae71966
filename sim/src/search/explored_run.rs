//! A finished run that the search can branch from, by adding one more fault at a later call.
//!
//! Replaying the run's recording shows whether such a fault would strike, so no run of the agent is spent on that.

use std::collections::HashSet;
use std::sync::Arc;

use super::Trial;
use super::priors::{RunSoFar, prior};
use crate::episode::FaultSite;
use crate::fault::{fingerprint, mix};
use crate::{Fault, KindSet, Recording, Run, Scenario};

/// Examining a call costs a replay of all the calls before it, so later calls are left to unguided runs.
const MAX_SITES: usize = 300;
/// Each further retry of a call counts as new behaviour, up to this many.
const MAX_ATTEMPT: u32 = 6;

/// What the search keeps of a finished run: its faults, its recording and the calls that it made.
pub(super) struct ExploredRun {
    /// Its world, and the faults that really struck.
    pub(super) trial: Trial,
    pub(super) scenario: Arc<Scenario>,
    recording: Recording,
    pub(super) sites: Vec<FaultSite>,
    /// False if it made more calls than [`MAX_SITES`], so that `sites` lacks the later ones.
    pub(super) has_all_sites: bool,
}

/// One more fault that could be added to an explored run.
pub(super) struct Branch {
    /// The position of its call in [`ExploredRun::sites`].
    pub(super) site: usize,
    pub(super) fault: Fault,
    pub(super) prior: f64,
}

/// A branch whose fault a replay has shown to strike.
pub(super) struct ConfirmedBranch {
    /// The explored run's trial, with that fault added.
    pub(super) trial: Trial,
    /// A hash that is the same for faults at this call which neither the agent nor the world could tell apart.
    pub(super) signature: u64,
}

impl ExploredRun {
    /// `run` is the result of `trial`.
    pub(super) fn of(trial: &Trial, run: &Run) -> Self {
        let mut sites = run.fault_sites();
        let has_all_sites = sites.len() <= MAX_SITES;
        sites.truncate(MAX_SITES);
        Self {
            trial: Trial { world: trial.world.clone(), faults: run.faults().cloned().collect() },
            scenario: Arc::clone(&run.scenario),
            recording: Recording { tape: None, ..run.recording.clone() },
            sites,
            has_all_sites,
        }
    }

    /// The run's behaviour, like a fuzzer's edge coverage: a hash for each pair of consecutive steps. A step is a call
    /// and how it went, or the way that the run ended.
    pub(super) fn behaviour(&self, run: &Run) -> Vec<u64> {
        let call_step = |site: &FaultSite| {
            let facts =
                (&site.name, site.attempt.min(MAX_ATTEMPT), site.key_reused, site.outcome, site.had_effect);
            fingerprint(&format!("{facts:?}"))
        };
        let world = fingerprint(&format!("{:?}", self.trial.world));
        let ending = u64::from(run.finished) + 2 * u64::from(run.exited_with_error());
        let mut pairs = Vec::new();
        let mut previous = 0;
        for step in self.sites.iter().map(call_step).chain([ending]) {
            pairs.push(mix(mix(world, previous), step));
            previous = step;
        }
        pairs
    }

    /// The `request_hash` and `attempt` of each of its calls.
    pub(super) fn requests(&self) -> HashSet<(u64, u32)> {
        self.sites.iter().map(|site| (site.request_hash, site.attempt)).collect()
    }

    /// Each fault of these `kinds` that applies to a call after the run's last fault.
    pub(super) fn branches(&self, kinds: KindSet) -> Vec<Branch> {
        let first = self.sites.iter().rposition(|site| site.fault.is_some()).map_or(0, |last| last + 1);
        let mut so_far = self.sites[..first].iter().fold(RunSoFar::START, RunSoFar::after);
        let mut branches = Vec::new();
        for (index, site) in self.sites.iter().enumerate().skip(first) {
            let applicable = kinds.iter().filter(|kind| match site.tool_index {
                Some(tool) => kind.applies_to(&self.scenario.tools()[tool], &self.scenario),
                None => kind.needs_model(),
            });
            for kind in applicable {
                let mut variants = kind.variants(&self.scenario);
                variants.dedup();
                for variant in variants {
                    let fault = Fault::new(kind, &site.name, site.nth, variant.map(str::to_owned));
                    branches.push(Branch { site: index, prior: prior(&fault, site, so_far), fault });
                }
            }
            so_far = so_far.after(site);
        }
        branches
    }

    /// Replays the run up to the branch's call, with its fault added. `None` if the fault would not strike.
    pub(super) fn confirm(&self, branch: &Branch) -> Option<ConfirmedBranch> {
        let mut trial = self.trial.clone();
        trial.faults.push(branch.fault.clone());
        let site = &self.sites[branch.site];
        let strikes_answer = branch.fault.kind().answer_fault(branch.fault.variant()).is_some();
        let events = if strikes_answer { site.answer_index? } else { site.event_index } + 1;
        let episode = self.recording.replay_prefix(&self.scenario, &trial.to_faults(), events);
        Some(ConfirmedBranch { trial, signature: mix(episode.fault_signature()?, branch.site as u64) })
    }
}
