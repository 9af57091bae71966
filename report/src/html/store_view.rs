//! Chooses what the page holds of the store. Every run is counted, a bounded number are listed, and fewer still have
//! their rows.

use std::collections::{BinaryHeap, HashMap};

use dryworld_runner::store::{
    CommandEnding, RunRow, Store, StoreError, StoredSweep, VerifiedRun, command_endings,
};
use dryworld_sim::Verdict;
use dryworld_sim::trail::read_rows;
use serde::{Serialize, Serializer};

use super::TimelineSet;
use super::group::{Complexity, GroupKey, RunGroup};
use super::run_timeline::{CleanRun, LoadedRun, ReproFiles, RunTimeline};
use super::steps::first_difference;
use crate::Timeline;
use crate::terminal::{counted, number};

const MAX_LISTED: usize = 50_000;
/// When not all runs can be listed, this many that did not pass are taken for each that did.
const NOT_PASSED_PER_PASSED: u64 = 10;
const MAX_PASSED_WITH_ROWS: usize = 100;

/// The part of the page's data that comes from the store.
#[derive(Default, Serialize)]
pub(super) struct StoreView {
    groups: Vec<RunGroup>,
    endings: Vec<CommandEnding>,
    names: NameTable,
    runs: Vec<ListedRun>,
    /// By a run's position in `runs`.
    timelines: TimelineSet,
    /// A sentence for each way in which runs were left out of the page.
    pub(super) left_out: Vec<String>,
}

/// The distinct verdicts, invariants and faults of the listed runs, which refer to them by index to keep the page small.
#[derive(Default, Serialize)]
#[serde(transparent)]
struct NameTable {
    names: Vec<String>,
    #[serde(skip)]
    indexes: HashMap<String, usize>,
}

impl NameTable {
    /// The index of `name`, which is added if it is new.
    fn intern(&mut self, name: &str) -> usize {
        *self.indexes.entry(name.to_owned()).or_insert_with(|| {
            self.names.push(name.to_owned());
            self.names.len() - 1
        })
    }
}

/// One row of the page's list of runs. Its verdict, violations and faults are indexes into the [`NameTable`].
struct ListedRun {
    id: String,
    /// The index of its [`RunGroup`].
    group: usize,
    seed: String,
    verdict: usize,
    violations: Vec<usize>,
    /// `None` if they are not known.
    faults: Option<Vec<usize>>,
    /// Whether it is the shrunk copy of a failure.
    is_shrunk: bool,
}

impl Serialize for ListedRun {
    /// As an array without field names, since a page has up to [`MAX_LISTED`] of them. `page/parts.js` unpacks it.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { id, group, seed, verdict, violations, faults, is_shrunk } = self;
        (id, group, seed, verdict, violations, faults, u8::from(*is_shrunk)).serialize(serializer)
    }
}

/// A run that competes for a place in the list. The lowest ranks win.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RankedRun {
    rank: u64,
    run: RunRow,
}

/// A stored sweep, with the index of the [`RunGroup`] that it belongs to.
struct GroupedSweep {
    stored: StoredSweep,
    group: usize,
}

/// Fills a [`StoreView`] in several passes over the store.
struct Builder<'a> {
    store: &'a Store,
    view: StoreView,
    /// The sweeps that the page covers, by their keys in the store.
    sweeps: HashMap<i64, GroupedSweep>,
    /// The runs to list, in the page's order. A run's position is its index here.
    selected: Vec<RunRow>,
    /// For each sweep that has one, the position of a run that passed with no fault.
    clean_runs: HashMap<i64, usize>,
}

impl StoreView {
    /// Reads the runs of every command in `store`, or only of the last. Their rows go into `timelines` while it has room.
    pub(super) fn read(
        store: &Store,
        only_last_command: bool,
        timelines: TimelineSet,
    ) -> Result<Self, StoreError> {
        let mut commands = store.commands()?;
        let mut only_started = None;
        if only_last_command && let Some(last) = commands.last() {
            let started = last.started.clone();
            commands.retain(|command| command.started == started);
            only_started = Some(started);
        }
        let mut builder = Builder {
            store,
            view: Self { timelines, ..Self::default() },
            sweeps: HashMap::new(),
            selected: Vec::new(),
            clean_runs: HashMap::new(),
        };
        builder.group_sweeps(store.sweeps(only_started.as_deref())?);
        builder.count_and_select_runs()?;
        builder.list_selected_runs()?;
        builder.add_timelines()?;
        let left_out = builder.left_out();
        let endings = command_endings(&commands, builder.view.groups.iter().map(RunGroup::status));
        Ok(Self { endings, left_out, ..builder.view })
    }

    /// How many runs were counted, whether or not they are listed.
    pub(super) fn total_runs(&self) -> u64 {
        self.groups.iter().map(RunGroup::total_runs).sum()
    }
}

impl Builder<'_> {
    fn group_sweeps(&mut self, sweeps: Vec<StoredSweep>) {
        let groups = &mut self.view.groups;
        let mut group_indexes = HashMap::new();
        for stored in sweeps {
            let group = *group_indexes.entry(GroupKey::of(&stored)).or_insert_with_key(|key| {
                groups.push(RunGroup::new(key.clone()));
                groups.len() - 1
            });
            if let Some(scenario) = &stored.scenario {
                groups[group].add_scenario(scenario);
            }
            self.sweeps.insert(stored.key, GroupedSweep { stored, group });
        }
    }

    /// Counts every run, and selects those to list. The selection takes runs in turn from each combination of sweep,
    /// verdict and violations, so that a rare outcome is not crowded out by a common one.
    fn count_and_select_runs(&mut self) -> Result<(), StoreError> {
        let mut best = BinaryHeap::new();
        let mut next_ranks = HashMap::new();
        self.store.each_run(|run| {
            let Some(sweep) = self.sweeps.get(&run.sweep) else { return };
            let mut rank = 0;
            if !run.is_shrunk {
                self.view.groups[sweep.group].count(&run);
                let next =
                    next_ranks.entry((run.sweep, run.verdict.clone(), run.violations.clone())).or_insert(0);
                rank = *next;
                *next += if has_passed(&run) { NOT_PASSED_PER_PASSED } else { 1 };
            }
            best.push(RankedRun { rank, run });
            if best.len() > MAX_LISTED {
                best.pop();
            }
        })?;
        self.selected = best.into_sorted_vec().into_iter().map(|ranked| ranked.run).collect();
        Ok(())
    }

    fn list_selected_runs(&mut self) -> Result<(), StoreError> {
        let StoreView { groups, names, runs, .. } = &mut self.view;
        for (position, run) in self.selected.iter().enumerate() {
            let sweep = &self.sweeps[&run.sweep];
            let mut faults = None;
            if let Some(verified) = self.store.verify_run(run, &sweep.stored)? {
                let struck = faults_struck(&verified);
                let complexity = Complexity { faults: struck.len(), is_original: !run.is_shrunk };
                groups[sweep.group].add_listed(&verified, position, complexity);
                if struck.is_empty() && has_passed(run) {
                    self.clean_runs.entry(run.sweep).or_insert(position);
                }
                faults = Some(struck);
            }
            runs.push(ListedRun {
                id: run.id().to_owned(),
                group: sweep.group,
                seed: run.seed.clone(),
                verdict: names.intern(&run.verdict),
                violations: run.violations.split_terminator(',').map(|name| names.intern(name)).collect(),
                faults: faults.map(|faults| faults.iter().map(|fault| names.intern(fault)).collect()),
                is_shrunk: run.is_shrunk,
            });
        }
        Ok(())
    }

    /// Adds rows while there is room: first for the examples on the overview, then for the other runs that did not
    /// pass, and last for some that did.
    fn add_timelines(&mut self) -> Result<(), StoreError> {
        let (passed, not_passed): (Vec<usize>, Vec<usize>) =
            (0..self.selected.len()).partition(|position| has_passed(&self.selected[*position]));
        let examples = self.view.groups.iter().flat_map(RunGroup::examples);
        let wanted = examples.chain(not_passed).chain(passed.into_iter().take(MAX_PASSED_WITH_ROWS));

        let repro_files = ReproFiles::read(self.store.folder());
        let mut timelines = std::mem::take(&mut self.view.timelines);
        for position in wanted {
            if timelines.is_full() {
                break;
            }
            let Some(run) = self.load(position)? else { continue };
            let mut clean = None;
            if !has_passed(&self.selected[position])
                && let Some(&clean_position) = self.clean_runs.get(&self.selected[position].sweep)
                && let Some(clean_run) = self.load(clean_position)?
            {
                timelines.insert_with(&clean_position.to_string(), || {
                    RunTimeline::new(&clean_run, None, &repro_files)
                });
                let first_difference = first_difference(&run.timeline, &clean_run.timeline);
                clean = Some(CleanRun { position: clean_position, first_difference });
            }
            timelines.insert_with(&position.to_string(), || RunTimeline::new(&run, clean, &repro_files));
        }
        self.view.timelines = timelines;
        Ok(())
    }

    /// `None` if the store has only the run's head, and this version cannot reproduce the run.
    fn load(&self, position: usize) -> Result<Option<LoadedRun<'_>>, StoreError> {
        let run = &self.selected[position];
        let sweep = &self.sweeps[&run.sweep].stored;
        let Some(verified) = self.store.verify_run(run, sweep)? else { return Ok(None) };
        let timeline = Timeline::new(&verified.trail);
        Ok(Some(LoadedRun { head: &run.head, scenario: sweep.scenario.as_deref(), verified, timeline }))
    }

    fn left_out(&self) -> Vec<String> {
        let (mut listed, mut passed_without_rows, mut not_passed_without_rows) = (0, 0, 0);
        for (position, run) in self.selected.iter().enumerate().filter(|(_, run)| !run.is_shrunk) {
            listed += 1;
            if self.view.timelines.contains(&position.to_string()) {
                continue;
            }
            if has_passed(run) {
                passed_without_rows += 1;
            } else {
                not_passed_without_rows += 1;
            }
        }
        let replayed: u64 = self.view.groups.iter().map(|group| group.replayed).sum();

        let mut sentences = Vec::new();
        let mut mention = |runs: u64, what: &str| {
            if runs > 0 {
                sentences.push(format!("{what}: {}.", counted(runs, "run")));
            }
        };
        mention(
            self.view.total_runs() - listed,
            &format!("Counted, but in no list or map, as a page lists up to {}", number(MAX_LISTED as u64)),
        );
        mention(not_passed_without_rows, "Did not pass, and listed without rows for want of room");
        mention(passed_without_rows, "Passed, and listed without rows");
        mention(
            listed - replayed,
            "Not reproduced by this dryworld, so never counted as showing that an invariant held",
        );
        sentences
    }
}

fn has_passed(run: &RunRow) -> bool {
    run.verdict == Verdict::Passed.as_str()
}

fn faults_struck(run: &VerifiedRun) -> Vec<String> {
    match &run.replayed {
        Some(replayed) => replayed.faults().map(ToString::to_string).collect(),
        None => read_rows(&run.trail).filter_map(|row| row.fault).collect(),
    }
}
