//! A run that a search can branch from. Its recording shows, with no agent run, whether a fault would strike.

use std::collections::HashSet;
use std::sync::Arc;

use super::Trial;
use super::priors::{self, RunSoFar};
use crate::episode::FaultSite;
use crate::fault::{fingerprint, mix};
use crate::{Fault, KindSet, Recording, Run, Scenario};

/// Looking at a call costs a replay of all before it, so later calls are left to unguided runs.
const MAX_SITES: usize = 300;
/// A run's behaviour is new each time that it gets one retry further, up to this many.
const MAX_ATTEMPT: u32 = 6;

pub(super) struct ExploredRun {
    pub(super) trial: Trial,
    pub(super) scenario: Arc<Scenario>,
    recording: Recording,
    pub(super) sites: Vec<FaultSite>,
    /// False if it has more calls than are looked at.
    pub(super) has_all_sites: bool,
}

impl ExploredRun {
    pub(super) fn of(trial: &Trial, run: &Run) -> Self {
        let (recording, scenario) =
            (Recording { tape: None, ..run.recording.clone() }, Arc::clone(&run.scenario));
        let mut sites = run.fault_sites();
        let whole = sites.len() <= MAX_SITES;
        sites.truncate(MAX_SITES);
        let trial = Trial { world: trial.world.clone(), faults: run.faults().cloned().collect() };
        Self { trial, scenario, recording, sites, has_all_sites: whole }
    }

    /// Each pair of steps in a row, as the agent and the ledger know them, and how it ended.
    pub(super) fn behaviour(&self, run: &Run) -> impl Iterator<Item = u64> {
        let step = |site: &FaultSite| {
            let facts =
                (&site.name, site.attempt.min(MAX_ATTEMPT), site.key_reused, site.outcome, site.had_effect);
            fingerprint(&format!("{facts:?}"))
        };
        let world = fingerprint(&format!("{:?}", self.trial.world));
        let ending = u64::from(run.finished) + 2 * u64::from(run.exited_with_error());
        self.sites
            .iter()
            .map(step)
            .chain([ending])
            .scan(0, move |last, step| Some(mix(mix(world, std::mem::replace(last, step)), step)))
    }

    /// Every call that it makes, with how often it had made the same before.
    pub(super) fn requests(&self) -> HashSet<(u64, u32)> {
        self.sites.iter().map(|site| (site.request_hash, site.attempt)).collect()
    }

    /// Each fault that has a place after its last, with its site and its odds.
    pub(super) fn branches(&self, kinds: KindSet) -> Vec<(usize, Fault, f64)> {
        let first = self.sites.iter().rposition(|site| site.fault.is_some()).map_or(0, |last| last + 1);
        let (mut before, mut branches) =
            (RunSoFar { is_first: true, has_written: false, has_unconfirmed_effect: false }, Vec::new());
        for (index, site) in self.sites.iter().enumerate() {
            let tool = site.tool_index.map(|tool| &self.scenario.tools()[tool]);
            let placed = kinds.filter(|kind| {
                index >= first
                    && tool.map_or(kind.needs_model(), |tool| kind.applies_to(tool, &self.scenario))
            });
            for kind in placed.iter() {
                let mut variants = kind.variants(&self.scenario);
                variants.dedup();
                for variant in variants {
                    let fault = Fault::new(kind, &site.name, site.nth, variant.map(str::to_owned));
                    branches.push((index, fault.clone(), priors::prior(&fault, site, before)));
                }
            }
            before = RunSoFar {
                is_first: before.is_first && site.tool_index.is_none(),
                has_written: before.has_written || site.had_effect,
                has_unconfirmed_effect: if site.writes {
                    !site.got_true_reply && (site.had_effect || before.has_unconfirmed_effect)
                } else {
                    before.has_unconfirmed_effect
                },
            };
        }
        branches
    }

    /// Its trial with `fault` added at `site`, and that fault's imprint, if it would strike there.
    pub(super) fn branch(&self, site: usize, fault: Fault) -> Option<(Trial, u64)> {
        let mut trial = self.trial.clone();
        trial.faults.push(fault);
        let imprint = self
            .recording
            .replay_prefix(&self.scenario, &trial.to_faults(), self.sites[site].event_index + 1)
            .fault_signature()?;
        Some((trial, mix(imprint, site as u64)))
    }
}
