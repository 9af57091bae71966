//! Looks for failures in as few runs as it can. It says what to run, is told how that went, and runs nothing.
//!
//! One clean run shows the agent's calls. Storms then strike most of them at once, since most flaws show
//! there. Every single fault at each call follows, the likeliest first, and a run that shows behaviour not seen before,
//! such as a retry, is branched from in turn. Work is handed out in rounds
//! whose sizes depend only on how many runs there have been, so the search is the same however many go side by side.

mod candidates;
mod corpus;
mod explored_run;
mod planner;
mod priors;
mod queue;
mod random_storm;

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::fault::{fingerprint, mix};
use crate::{CutOff, Fault, Faults, KindSet, Run, SavedFault, Scenario, Seed, Verdict, WorldMutation};
use candidates::Candidate;
use explored_run::ExploredRun;
use planner::StormPlanner;
use queue::CandidateQueue;
use random_storm::FaultWeights;

pub use corpus::Corpus;

/// Up to this run there are only storms, all planned, and the early single faults. Then every other run is a single fault until those are done, and
/// every other storm is drawn at random, in case the planner misleads.
const STORMS_FIRST: u64 = 25;
/// Once the single faults are done, one run in this many is unguided, and two are storms.
const CYCLE: u64 = 5;
/// After this run, three in four are single faults, so that a short task has them all done within 200 runs.
const MOSTLY_SINGLES_AFTER: u64 = 100;
const MAX_ROUND: u64 = 64;
const MAX_PATHS: usize = 2_000;

/// A world and a list of faults to try.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    /// How the scenario's world is varied.
    pub world: Vec<WorldMutation>,
    /// In the order in which they strike.
    pub faults: Vec<Fault>,
}

impl Trial {
    fn to_faults(&self) -> Faults {
        Faults::Optional(self.faults.iter().cloned().map(SavedFault::from).collect())
    }

    fn fingerprint(&self) -> u64 {
        let parts =
            self.world.iter().map(WorldMutation::to_string).chain(self.faults.iter().map(Fault::to_string));
        parts.fold(0, |so_far, part| mix(so_far, fingerprint(&part)))
    }
}

/// Why a run is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RunReason {
    /// To see the agent's calls.
    Clean,
    /// It failed in an earlier search.
    Saved,
    /// It is one of the single faults.
    Single,
    /// It goes on from another run, or varies the world.
    Deeper,
    /// It strikes many calls at once.
    Storm,
    /// It is a plain seed, for statistics.
    Unguided,
}

/// One run to make.
pub struct PlannedRun {
    /// Why.
    pub reason: RunReason,
    /// What it tries, unless it is unguided.
    pub trial: Trial,
    /// The scenario, varied.
    pub scenario: Arc<Scenario>,
    /// Its seed.
    pub seed: Seed,
    /// Its faults.
    pub faults: Faults,
}

/// How far the single faults have got.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct SingleFaultProgress {
    /// How many could strike the calls of the clean run.
    pub total: usize,
    /// How many have struck in a run that could be judged.
    pub tried: usize,
    /// Whether that is all of them, at every call.
    pub complete: bool,
}

/// What a search may try.
#[derive(Debug, Clone, Copy)]
pub struct SearchOptions {
    /// The kinds of fault that it may inject.
    pub kinds: KindSet,
    /// Whether it may also run mutated copies of the scenario's world.
    pub mutate_worlds: bool,
}

/// The state of a search of one scenario: what has been tried, what was seen, and the queues of what to try next.
pub struct Search {
    scenario: Arc<Scenario>,
    kinds: KindSet,
    mutate_worlds: bool,
    random: u64,
    runs: u64,
    saved: Corpus,
    singles: CandidateQueue<Trial>,
    progress: SingleFaultProgress,
    deeper: CandidateQueue<Candidate>,
    fault_weights: FaultWeights,
    planner: Option<StormPlanner>,
    storms: u64,
    /// How many calls to the model the clean run made before its first call to a tool.
    calls_before_tools: usize,
    /// The single faults that are tried ahead of the others and have not been yet, each under the number of its run.
    early_singles: BTreeMap<u64, Trial>,
    saved_not_retried: usize,
    /// The first is the clean run's.
    paths: Vec<Rc<ExploredRun>>,
    clean_violations: Vec<String>,
    behaviour: HashSet<u64>,
    /// The trials that have been queued as single faults or handed out, and the signatures of the branches.
    seen: HashSet<u64>,
    worlds: BTreeMap<Vec<WorldMutation>, Option<Arc<Scenario>>>,
    coverage: BTreeMap<(String, &'static str), u64>,
}

impl Search {
    /// A search of `scenario` that first retries what an earlier search has `saved`.
    pub fn new(scenario: &Arc<Scenario>, seed: Seed, options: SearchOptions, saved: Corpus) -> Self {
        let SearchOptions { kinds, mutate_worlds } = options;
        Self {
            scenario: Arc::clone(scenario),
            kinds: scenario.drawable_kinds(kinds),
            mutate_worlds,
            random: seed.0,
            runs: 0,
            saved,
            singles: CandidateQueue::new(),
            progress: SingleFaultProgress::default(),
            deeper: CandidateQueue::new(),
            fault_weights: FaultWeights::default(),
            planner: None,
            storms: 0,
            calls_before_tools: 0,
            early_singles: BTreeMap::new(),
            saved_not_retried: 0,
            paths: Vec::new(),
            clean_violations: Vec::new(),
            behaviour: HashSet::new(),
            seen: HashSet::new(),
            worlds: BTreeMap::new(),
            coverage: BTreeMap::new(),
        }
    }

    /// The next runs to make, in order. Each must be given to [`Self::learn`] before the next round. There are
    /// none if the clean run could not be judged.
    pub fn next_round(&mut self) -> Vec<PlannedRun> {
        let size = match self.runs {
            0 => 1,
            _ if self.paths.is_empty() => 0,
            runs => (runs / 16).clamp(4, MAX_ROUND),
        };
        (0..size).map_while(|_| self.next()).collect()
    }

    /// Takes in how `planned` went.
    pub fn learn(&mut self, planned: &PlannedRun, run: &Run) {
        if run.verdict == Verdict::NotJudged {
            return;
        }
        for fault in run.faults() {
            *self.coverage.entry((fault.tool().to_owned(), fault.kind().name())).or_default() += 1;
        }
        // A hang that has been reported is not worth a second wait for the time limit.
        if run.recording.cut_off == Some(CutOff::TimedOut)
            && let Some(last) = run.faults().last()
        {
            self.kinds = self.kinds.filter(|kind| kind != last.kind());
        }
        self.progress.tried += usize::from(planned.reason == RunReason::Single && run.faults().len() > 0);
        self.saved_not_retried += usize::from(
            planned.reason == RunReason::Saved
                && run.verdict == Verdict::Passed
                && run.faults().len() < planned.trial.faults.len(),
        );
        let path = ExploredRun::of(&planned.trial, run);
        self.fault_weights.add_new_tools(&path, self.kinds);
        if planned.reason == RunReason::Clean {
            self.clean_violations = run.violations().map(|(name, _)| name.to_owned()).collect();
        } else if run.violations().any(|(name, _)| !self.clean_violations.iter().any(|known| known == name)) {
            return self.saved.note_failure(run, path.trial);
        }
        // Behaviour is left for a short run to find, since that is the better one to branch from.
        if planned.reason == RunReason::Storm {
            if let Some(planner) = &mut self.planner {
                planner.learn(&path, run);
            }
            return;
        }
        let new = path.behaviour(run).into_iter().filter(|step| self.behaviour.insert(*step)).count();
        if new > 0 && self.paths.len() < MAX_PATHS {
            let path = Rc::new(path);
            self.paths.push(Rc::clone(&path));
            if planned.reason == RunReason::Clean {
                self.queue_from_clean_run(&path)
            } else {
                self.queue_branches(&path)
            }
        }
    }

    /// How far the single faults have got.
    pub fn singles(&self) -> SingleFaultProgress {
        let whole = self.paths.first().is_some_and(|clean| clean.has_all_sites);
        SingleFaultProgress { complete: whole && self.progress.tried == self.progress.total, ..self.progress }
    }

    /// For each tool and each kind that could strike it, how often that has.
    pub fn coverage(&self) -> impl Iterator<Item = (&str, &'static str, u64)> {
        self.coverage.iter().map(|((tool, kind), count)| (tool.as_str(), *kind, *count))
    }

    /// How many runs have shown behaviour not seen before.
    pub fn paths(&self) -> usize {
        self.paths.len()
    }

    /// How many of the corpus's failures passed without meeting all their faults, and so were not really tried again.
    pub fn saved_not_retried(&self) -> usize {
        self.saved_not_retried
    }

    /// What a later search should start from.
    pub fn corpus(&self) -> Corpus {
        self.saved.with_paths(self.paths.iter().skip(1).map(|path| &path.trial))
    }

    fn draw(&mut self, below: usize) -> usize {
        self.random = mix(self.random, 1);
        (self.random % below.max(1) as u64) as usize
    }

    fn next(&mut self) -> Option<PlannedRun> {
        self.runs += 1;
        if self.runs == 1 {
            return self.plan(RunReason::Clean, Trial::default());
        }
        while let Some(trial) = self.saved.next_failure() {
            if let Some(planned) = self.plan(RunReason::Saved, trial) {
                return Some(planned);
            }
        }
        if let Some(due) = self.early_singles.first_entry().filter(|first| *first.key() <= self.runs)
            && let trial = due.remove()
            && let Some(planned) = self.plan(RunReason::Single, trial)
        {
            return Some(planned);
        }
        let singles_left = self.singles.len() > 0;
        let deeper = match self.runs % CYCLE {
            _ if singles_left && self.runs <= STORMS_FIRST => self.next_storm(),
            _ if singles_left && self.runs.is_multiple_of(2) => None,
            _ if singles_left && self.runs > MOSTLY_SINGLES_AFTER && self.runs % 4 == 3 => None,
            _ if singles_left && self.runs % 6 == 1 => self.next_candidate().or_else(|| self.next_storm()),
            _ if singles_left => self.next_storm(),
            0 => None,
            1 | 3 => self.next_storm().or_else(|| self.next_candidate()),
            _ => self.next_candidate().or_else(|| self.next_storm()),
        };
        deeper
            .or_else(|| self.singles.pop(Some).and_then(|trial| self.plan(RunReason::Single, trial)))
            .or_else(|| {
                let seed = Seed(1 + self.draw(usize::MAX) as u64);
                let faults = Faults::Drawn(self.kinds);
                Some(PlannedRun {
                    reason: RunReason::Unguided,
                    trial: Trial::default(),
                    scenario: Arc::clone(&self.scenario),
                    seed,
                    faults,
                })
            })
    }

    fn next_storm(&mut self) -> Option<PlannedRun> {
        let seed = self.draw(usize::MAX) as u64;
        self.storms += 1;
        let is_planned = self.runs <= STORMS_FIRST || self.storms.is_multiple_of(2);
        let mut faults = match &mut self.planner {
            Some(planner) if is_planned => planner.plan_storm(seed),
            _ => self.fault_weights.draw_storm(seed),
        };
        let is_before_tools =
            |fault: &Fault| fault.kind().needs_model() && fault.nth as usize <= self.calls_before_tools;
        faults.retain(|fault| self.kinds.contains(fault.kind()) && !is_before_tools(fault));
        if faults.is_empty() {
            return None;
        }
        self.plan(RunReason::Storm, Trial { world: Vec::new(), faults })
    }

    fn plan(&mut self, reason: RunReason, trial: Trial) -> Option<PlannedRun> {
        let allowed = (self.mutate_worlds || trial.world.is_empty())
            && trial.faults.iter().all(|fault| self.kinds.contains(fault.kind()));
        if !allowed {
            return None;
        }
        let varied =
            self.worlds.entry(trial.world.clone()).or_insert_with(|| self.scenario.mutated(&trial.world));
        Some(PlannedRun {
            reason,
            scenario: varied.clone()?,
            seed: Seed(0),
            faults: trial.to_faults(),
            trial,
        })
    }
}
