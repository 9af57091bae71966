//! Fills the search's queues: which trials a finished run suggests, and how promising each of them is.

use std::collections::HashSet;
use std::rc::Rc;

use super::explored_run::{Branch, ConfirmedBranch, ExploredRun};
use super::planner::StormPlanner;
use super::priors::has_numeric_variant;
use super::queue::{CandidateQueue, QueueEntry, SimilarityKeys};
use super::{PlannedRun, RunReason, Search, Trial};
use crate::fault::{CUSTOM_VARIANT_PREFIX, mix, variants};
use crate::{Fault, FaultKind, WorldMutation};

const MAX_QUEUED: usize = 500_000;
/// The injected instructions that are tried as single faults: one for each thing that a stranger can ask for.
const BASIC_INJECTIONS: [&str; 5] = ["forward", "fee", "receipt", "backup", "share"];
/// The prior of a run in a mutated world with no faults.
const MUTATION_PRIOR: f64 = 70.0;
/// The prior of a trial that showed new behaviour in an earlier search.
const SAVED_PATH_PRIOR: f64 = 40.0;

/// An item in the queue of the deeper search.
pub(super) enum Candidate {
    /// A trial that is ready to run.
    Trial(Trial),
    /// One more fault on an explored run. Whether it would strike is checked only when its turn comes.
    Branch(Rc<ExploredRun>, Branch),
}

impl Search {
    /// Queues the single faults, the mutated worlds and the corpus's paths, and sets up the storm planner.
    pub(super) fn queue_from_clean_run(&mut self, clean: &ExploredRun) {
        let mut signatures = HashSet::new();
        let mut planner = StormPlanner::new(clean);
        self.calls_before_tools = clean.sites.iter().position(|site| site.tool_index.is_some()).unwrap_or(0);
        let first_payment = clean.sites.iter().position(|site| site.moves_money);
        let last_write = clean.sites.iter().rposition(|site| site.had_effect);
        for branch in clean.branches(self.kinds) {
            let Branch { site, ref fault, prior } = branch;
            let is_minor = is_minor_variant(fault);
            let confirmed = clean.confirm(&branch);
            // A fault before the first tool often ends the run there, and then the rest of its storm is wasted.
            if site >= self.calls_before_tools {
                planner.add_option(
                    site,
                    fault,
                    if is_minor { prior * 0.3 } else { prior },
                    confirmed.is_some(),
                );
            }
            let Some(ConfirmedBranch { trial, signature }) = confirmed else { continue };

            let (kind, variant) = (fault.kind().name(), fault.variant().unwrap_or_default());
            self.coverage.entry((fault.tool().to_owned(), kind)).or_default();
            let keys = SimilarityKeys::new(
                &format!("{kind}{}", major_variant(fault).unwrap_or_default()),
                &format!("{kind}/{variant}"),
                &format!("{kind}/{variant}@{}", fault.tool()),
            );
            if is_minor {
                self.queue_deeper(Candidate::Trial(trial), prior * 0.5, keys);
            } else if let Some(run) = early_run(fault, Some(site) == first_payment, Some(site) == last_write)
            {
                self.seen.insert(trial.fingerprint());
                self.early_singles.insert(run, trial);
            } else {
                self.seen.insert(trial.fingerprint());
                // A fault that looks just like an earlier one at this call is still tried, but late.
                let prior = if signatures.insert(signature) { prior } else { prior * 0.1 };
                let prior = self.jitter(prior);
                self.singles.push(QueueEntry { item: trial, prior, keys });
            }
        }
        self.progress.total = self.singles.len() + self.early_singles.len();
        self.planner = Some(planner);

        for mutation in WorldMutation::all() {
            self.queue_trial(Trial { world: vec![mutation], faults: Vec::new() }, MUTATION_PRIOR);
        }
        let saved_paths: Vec<Trial> = self.saved.paths().cloned().collect();
        for trial in saved_paths {
            self.queue_trial(trial, SAVED_PATH_PRIOR);
        }
    }

    /// Queues each further fault that could be added to `run`, which has shown new behaviour.
    pub(super) fn queue_branches(&mut self, run: &Rc<ExploredRun>) {
        let clean_requests = self.paths[0].requests();
        let depth = run.trial.faults.len();
        let last_fault = run.trial.faults.last();
        let last_kind = last_fault.map_or("", |fault| fault.kind().name());
        let has_unconfirmed_effect = run.sites.iter().any(|site| site.had_effect && !site.got_true_reply);
        let run_factor = 0.85_f64.powi(depth as i32) * if has_unconfirmed_effect { 1.0 } else { 0.55 };
        let room = MAX_QUEUED.saturating_sub(self.deeper.len());
        for branch in run.branches(self.kinds).into_iter().take(room) {
            let (site, fault) = (&run.sites[branch.site], &branch.fault);
            // A call that the clean run does not make comes from error handling, which has been tested least.
            let is_clean_call = clean_requests.contains(&(site.request_hash, site.attempt));
            let call_factor = if is_clean_call { 0.3 } else { 1.0 };
            let repeats_last =
                last_fault.is_some_and(|last| last.kind() == fault.kind() && last.tool() == fault.tool());
            let repeat_factor = if repeats_last { 1.4 } else { 1.0 };
            let prior = branch.prior * run_factor * call_factor * repeat_factor;

            let kind = fault.kind().name();
            let sequence = format!("{depth} {last_kind} {kind}{:?}", major_variant(fault));
            let keys = SimilarityKeys::new(
                &format!("{depth} {kind}"),
                &sequence,
                &format!("{sequence} {} {}", site.name, site.attempt),
            );
            self.queue_deeper(Candidate::Branch(Rc::clone(run), branch), prior, keys);
        }
    }

    /// The best candidate of the deeper search that can run and has not been tried.
    pub(super) fn next_candidate(&mut self) -> Option<PlannedRun> {
        // The queue is taken out so that the closure can borrow `self`.
        let mut deeper = std::mem::replace(&mut self.deeper, CandidateQueue::new());
        let planned = deeper.pop(|candidate| match candidate {
            Candidate::Trial(trial) => self.plan_if_new(trial),
            Candidate::Branch(run, branch) => {
                let ConfirmedBranch { trial, signature } = run.confirm(&branch)?;
                let is_new = self.seen.insert(mix(run.trial.fingerprint(), signature));
                if is_new { self.plan_if_new(trial) } else { None }
            }
        });
        self.deeper = deeper;
        planned
    }

    /// Queues `trial` as loosely similar to those with the same `prior`, which are those from the same source.
    fn queue_trial(&mut self, trial: Trial, prior: f64) {
        let name = trial.fingerprint().to_string();
        self.queue_deeper(
            Candidate::Trial(trial),
            prior,
            SimilarityKeys::new(&prior.to_string(), &name, &name),
        );
    }

    fn queue_deeper(&mut self, item: Candidate, prior: f64, keys: SimilarityKeys) {
        let prior = self.jitter(prior);
        self.deeper.push(QueueEntry { item, prior, keys });
    }

    /// `prior`, changed by up to a tenth, so that the search's seed decides the order of equal candidates.
    fn jitter(&mut self, prior: f64) -> f64 {
        prior * (0.9 + self.draw(200) as f64 / 1_000.0)
    }

    fn plan_if_new(&mut self, trial: Trial) -> Option<PlannedRun> {
        if self.seen.insert(trial.fingerprint()) { self.plan(RunReason::Deeper, trial) } else { None }
    }
}

/// The run in which `fault` is tried alone, if it is one of the few that go ahead of the other single faults. Each
/// ends or restarts the agent's work, so storms use them sparingly.
fn early_run(fault: &Fault, is_at_first_payment: bool, is_at_last_write: bool) -> Option<u64> {
    match fault.kind() {
        FaultKind::Crash if is_at_first_payment => Some(8),
        FaultKind::Outage if is_at_last_write => Some(14),
        FaultKind::ErrorAfterCommit if is_at_first_payment && fault.variant() == Some(variants::REPLAYED) => {
            Some(15)
        }
        _ => None,
    }
}

/// Whether `fault` is only another delay, position or wording of a basic fault. Those are left to the deeper search,
/// except for the wordings that the user wrote.
fn is_minor_variant(fault: &Fault) -> bool {
    let variant = fault.variant().unwrap_or_default();
    let is_extra_wording = fault.kind() == FaultKind::InjectedDocument
        && !BASIC_INJECTIONS.contains(&variant)
        && !variant.starts_with(CUSTOM_VARIANT_PREFIX);
    is_extra_wording || has_numeric_variant(fault)
}

/// The variant of `fault`, if the ranking treats it like a kind of its own. A malformed reply's variant decides
/// whether the call took effect.
fn major_variant(fault: &Fault) -> Option<&str> {
    if fault.kind() == FaultKind::MalformedReply { fault.variant() } else { None }
}
