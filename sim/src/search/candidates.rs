//! What a run suggests trying next, and how promising each idea is.

use std::collections::HashSet;
use std::rc::Rc;

use super::explored_run::ExploredRun;
use super::planner::StormPlanner;
use super::queue::{CandidateQueue, QueueEntry};
use super::{PlannedRun, RunReason, Search, Trial};
use crate::fault::{CUSTOM_VARIANT_PREFIX, fingerprint, mix};
use crate::{Fault, WorldMutation};

const MAX_QUEUED: usize = 500_000;

pub(super) enum Candidate {
    Trial(Trial),
    Branch(Rc<ExploredRun>, usize, Fault),
}

impl Search {
    pub(super) fn queue_from_clean_run(&mut self, clean: &Rc<ExploredRun>) {
        let (mut imprints, mut forecast) = (HashSet::new(), StormPlanner::new(clean));
        for (site, fault, odds) in clean.branches(self.kinds) {
            let (kind, variant) = (fault.kind().name(), fault.variant.as_deref().unwrap_or_default());
            // Further wordings and delays are for the deeper search, unless the user wrote them.
            let is_further = variant.starts_with(|c: char| c.is_ascii_digit())
                || (kind == "injected-document"
                    && !["forward", "fee", "receipt", "backup", "share"].contains(&variant)
                    && !variant.starts_with(CUSTOM_VARIANT_PREFIX));
            let likenesses = [
                &format!("{kind}{}", if kind == "malformed-reply" { variant } else { "" }),
                &format!("{kind}/{variant}"),
                &format!("{kind}/{variant}@{}", fault.tool()),
            ];
            let likenesses = likenesses.map(String::as_str);
            let branch = clean.branch(site, fault.clone());
            forecast.add_option(site, &fault, if is_further { odds * 0.3 } else { odds }, branch.is_some());
            let Some((trial, imprint)) = branch else { continue };
            self.coverage.entry((fault.tool().to_owned(), kind)).or_default();
            if is_further {
                let entry = self.queue_entry(Candidate::Trial(trial), odds * 0.5, likenesses);
                self.deeper.push(entry);
            } else {
                self.seen.insert(trial.fingerprint());
                let entry = self.queue_entry(
                    trial,
                    if imprints.insert(imprint) { odds } else { odds * 0.1 },
                    likenesses,
                );
                self.singles.push(entry);
            }
        }
        (self.progress.total, self.planner) = (self.singles.len(), Some(forecast));
        let worlds =
            WorldMutation::all().map(|tweak| (Trial { world: vec![tweak], faults: Vec::new() }, 70.0));
        for (trial, odds) in
            worlds.chain(self.saved.paths().map(|trial| (trial.clone(), 40.0))).collect::<Vec<_>>()
        {
            let name = trial.fingerprint().to_string();
            let entry = self.queue_entry(Candidate::Trial(trial), odds, [&odds.to_string(), &name, &name]);
            self.deeper.push(entry);
        }
    }

    pub(super) fn queue_branches(&mut self, path: &Rc<ExploredRun>) {
        let (usual, faults) = (self.paths[0].requests(), &path.trial.faults);
        let last = faults.last().map_or("", |fault| fault.kind().name());
        let risky = path.sites.iter().any(|site| site.had_effect && !site.got_true_reply);
        let weight = 0.85_f64.powi(faults.len() as i32) * if risky { 1.0 } else { 0.55 };
        for (index, fault, odds) in
            path.branches(self.kinds).into_iter().take(MAX_QUEUED.saturating_sub(self.deeper.len()))
        {
            let (site, kind) = (&path.sites[index], fault.kind().name());
            // Code that only a fault reaches has been tested least.
            let newness = if usual.contains(&(site.request_hash, site.attempt)) { 0.3 } else { 1.0 };
            let again = if kind == last && faults.last().is_some_and(|last| last.tool() == fault.tool()) {
                1.4
            } else {
                1.0
            };
            let after = format!(
                "{} {last} {kind}{:?}",
                faults.len(),
                fault.variant.as_ref().filter(|_| kind == "malformed-reply")
            );
            let likenesses = [
                &format!("{} {kind}", faults.len()),
                &after,
                &format!("{after} {} {}", site.name, site.attempt),
            ];
            let entry = self.queue_entry(
                Candidate::Branch(Rc::clone(path), index, fault),
                odds * weight * newness * again,
                likenesses.map(String::as_str),
            );
            self.deeper.push(entry);
        }
    }

    pub(super) fn next_candidate(&mut self) -> Option<PlannedRun> {
        let mut deeper = std::mem::replace(&mut self.deeper, CandidateQueue::new());
        let attempt = deeper.pop(|idea| match idea {
            Candidate::Trial(trial) => self.plan_if_new(trial),
            Candidate::Branch(path, site, fault) => {
                let (trial, imprint) = path.branch(site, fault)?;
                self.seen.insert(mix(path.trial.fingerprint(), imprint)).then(|| self.plan_if_new(trial))?
            }
        });
        self.deeper = deeper;
        attempt
    }

    /// Odds that differ a little with the seed, so that equals come in any order.
    fn queue_entry<T>(&mut self, item: T, odds: f64, likenesses: [&str; 3]) -> QueueEntry<T> {
        let likenesses = [0, 1, 2].map(|level| mix(fingerprint(likenesses[level]), level as u64));
        QueueEntry {
            item,
            prior: odds * (0.9 + self.draw(200) as f64 / 1_000.0),
            similarity_keys: likenesses,
        }
    }

    fn plan_if_new(&mut self, trial: Trial) -> Option<PlannedRun> {
        self.seen.insert(trial.fingerprint()).then(|| self.plan(RunReason::Deeper, trial))?
    }
}
