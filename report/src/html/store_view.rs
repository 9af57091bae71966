//! Chooses what the page holds of the store. Every run is counted, a bounded number are listed, and fewer still have
//! their rows.

use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet};

use dryworld_runner::status::{ComparisonStatus, FailureState, ScenarioTest, Status};
use dryworld_runner::store::{CommandEnding, RunRow, Store, StoreError, StoredSweep};
use dryworld_sim::Verdict;
use serde::{Serialize, Serializer};

use super::TimelineSet;
use super::failure_view::FailureView;
use super::group::RunGroup;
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
    /// Where the stored commands leave things. `None` if nothing was run.
    #[serde(skip)]
    pub(super) verdict: Option<Verdict>,
    groups: Vec<RunGroup>,
    failures: Vec<FailureView>,
    comparisons: Vec<ComparisonStatus>,
    endings: Vec<EndingView>,
    /// How each command was typed, by when it started.
    command_lines: BTreeMap<String, String>,
    names: NameTable,
    runs: Vec<ListedRun>,
    /// By a run's position in `runs`.
    timelines: TimelineSet,
    /// A sentence for each way in which runs were left out of the page.
    pub(super) left_out: Vec<String>,
}

/// How one command ended for one of its agents.
#[derive(Serialize)]
struct EndingView {
    #[serde(flatten)]
    ending: CommandEnding,
    /// Whether no later command has taken its place.
    is_current: bool,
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
    /// Its number in its group, from 1, if its seed does not tell it from the others.
    number: Option<u64>,
    /// The key of its sweep. The runs of one sweep have the same world.
    sweep: i64,
}

impl Serialize for ListedRun {
    /// As an array without field names, since a page has up to [`MAX_LISTED`] of them. `page/parts.js` unpacks it.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { id, group, seed, verdict, violations, faults, is_shrunk, number, sweep } = self;
        (id, group, seed, verdict, violations, faults, u8::from(*is_shrunk), number, sweep)
            .serialize(serializer)
    }
}

/// How much the page needs a run. If not all can be listed, they are taken in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Importance {
    /// The overview links to it.
    Example,
    /// It belongs to the latest result of its scenario and agent.
    Latest,
    Earlier,
}

/// A run that competes for a place in the list. The lowest ranks win.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RankedRun {
    importance: Importance,
    rank: u64,
    run: RunRow,
    /// Its number among its group's runs, from 1.
    number: u64,
}

/// A stored sweep, with the index of the test that it belongs to.
struct GroupedSweep<'a> {
    stored: &'a StoredSweep,
    group: usize,
}

/// Fills a [`StoreView`] in several passes over the store.
struct Builder<'a> {
    store: &'a Store,
    status: &'a Status,
    view: StoreView,
    /// The sweeps that the page covers, by their keys in the store.
    sweeps: HashMap<i64, GroupedSweep<'a>>,
    /// The keys of the runs that the overview links to, the most important first.
    examples: Vec<i64>,
    /// The runs to list, in the page's order. A run's position is its index here.
    selected: Vec<RankedRun>,
    /// The position of each of those, by its key.
    positions: HashMap<i64, usize>,
    /// For each sweep that has one, the position of a run that passed with no fault.
    clean_runs: HashMap<i64, usize>,
    /// How many listed runs this release could not make again.
    not_reproduced: u64,
}

impl StoreView {
    /// Reads the runs of every command in `store`, or only of the last. Their rows go into `timelines` while it has room.
    pub(super) fn read(
        store: &Store,
        only_last_command: bool,
        timelines: TimelineSet,
    ) -> Result<Self, StoreError> {
        let status = Status::read(store, only_last_command)?;
        let mut sweeps = HashMap::new();
        for (group, test) in status.tests.iter().enumerate() {
            sweeps.extend(test.sweeps.iter().map(|stored| (stored.key, GroupedSweep { stored, group })));
        }
        let mut builder = Builder {
            store,
            status: &status,
            view: Self { timelines, ..Self::default() },
            sweeps,
            examples: examples(&status),
            selected: Vec::new(),
            positions: HashMap::new(),
            clean_runs: HashMap::new(),
            not_reproduced: 0,
        };
        builder.select_runs()?;
        builder.add_status()?;
        builder.list_selected_runs()?;
        builder.add_timelines()?;
        Ok(Self { left_out: builder.left_out(), ..builder.view })
    }

    /// How many runs were counted, whether or not they are listed.
    pub(super) fn total_runs(&self) -> u64 {
        self.groups.iter().map(RunGroup::stored_runs).sum()
    }
}

/// The keys of the runs that show each failure that is not mended, each reason for not being judged, and each fix.
fn examples(status: &Status) -> Vec<i64> {
    let (mended, unmended): (Vec<_>, Vec<_>) =
        status.failures.iter().partition(|failure| failure.state == FailureState::Mended);
    let mut keys: Vec<i64> = unmended.iter().map(|failure| failure.run()).collect();
    for test in status.tests.iter().filter(|test| test.is_latest) {
        keys.extend(
            test.summary.not_judged_reasons.iter().filter_map(|group| test.run_with_head(&group.head)),
        );
    }
    keys.extend(mended.iter().map(|failure| failure.run()));
    let events = status.failures.iter().flat_map(|failure| &failure.events);
    keys.extend(events.filter_map(|event| event.proof_runs().last()));
    keys
}

/// Whether `run` is better known by its number than by its seed. The runs of a search share their seeds.
fn goes_by_number(test: &ScenarioTest, sweep: &StoredSweep, run: &RunRow) -> bool {
    let has_no_seed = sweep.kinds.is_none() && run.seed == "0" && test.summary.extra_runs.is_empty();
    test.summary.search_coverage.is_some() || has_no_seed
}

impl Builder<'_> {
    /// Selects the runs to list. It takes runs in turn from each combination of sweep, verdict and violations, so that a
    /// rare outcome is not crowded out by a common one.
    fn select_runs(&mut self) -> Result<(), StoreError> {
        let examples: HashSet<&i64> = self.examples.iter().collect();
        let mut best = BinaryHeap::new();
        let mut next_ranks = HashMap::new();
        let mut runs_in_group = vec![0; self.status.tests.len()];
        self.store.each_run(|run| {
            let Some(sweep) = self.sweeps.get(&run.sweep) else { return };
            let mut rank = 0;
            if !run.is_shrunk {
                runs_in_group[sweep.group] += 1;
                let next =
                    next_ranks.entry((run.sweep, run.verdict.clone(), run.violations.clone())).or_insert(0);
                rank = *next;
                *next += if run.has_passed() { NOT_PASSED_PER_PASSED } else { 1 };
            }
            let test = &self.status.tests[sweep.group];
            let importance = if examples.contains(&run.key) {
                Importance::Example
            } else if test.is_latest || test.is_latest_sweep {
                Importance::Latest
            } else {
                Importance::Earlier
            };
            best.push(RankedRun { importance, rank, run, number: runs_in_group[sweep.group] });
            if best.len() > MAX_LISTED {
                best.pop();
            }
        })?;
        self.selected = best.into_sorted_vec();
        self.positions =
            self.selected.iter().enumerate().map(|(position, it)| (it.run.key, position)).collect();
        Ok(())
    }

    fn add_status(&mut self) -> Result<(), StoreError> {
        let status = self.status;
        let position_of = |key: i64| self.positions.get(&key).copied();
        for index in 0..status.tests.len() {
            self.view.groups.push(RunGroup::new(self.store, status, index, position_of)?);
        }
        self.view.failures =
            status.failures.iter().map(|failure| FailureView::new(failure, position_of)).collect();
        for ending in &status.endings {
            self.view
                .endings
                .push(EndingView { ending: ending.clone(), is_current: status.is_current(ending) });
        }
        self.view.comparisons.clone_from(&status.comparisons);
        self.view.command_lines.clone_from(&status.command_lines);
        self.view.verdict = status.verdict();
        Ok(())
    }

    fn list_selected_runs(&mut self) -> Result<(), StoreError> {
        let StoreView { groups, names, runs, .. } = &mut self.view;
        for (position, RankedRun { run, number, .. }) in self.selected.iter().enumerate() {
            let sweep = &self.sweeps[&run.sweep];
            let verified = self.store.verify_run(run, sweep.stored)?;
            match verified.as_ref().and_then(|verified| verified.replayed.as_ref()) {
                Some(replayed) => {
                    let isolation = replayed.recording.isolation.as_ref();
                    groups[sweep.group].isolated = isolation.map(|isolation| isolation.allowed.clone());
                }
                None => self.not_reproduced += u64::from(!run.is_shrunk),
            }
            let faults = verified.map(|verified| verified.faults());
            if run.has_passed() && faults.as_ref().is_some_and(Vec::is_empty) {
                self.clean_runs.entry(run.sweep).or_insert(position);
            }
            let is_numbered = goes_by_number(&self.status.tests[sweep.group], sweep.stored, run);
            runs.push(ListedRun {
                id: run.id().to_owned(),
                group: sweep.group,
                seed: run.seed.clone(),
                verdict: names.intern(&run.verdict),
                violations: run.violations.split_terminator(',').map(|name| names.intern(name)).collect(),
                faults: faults.map(|faults| faults.iter().map(|fault| names.intern(fault)).collect()),
                is_shrunk: run.is_shrunk,
                number: is_numbered.then_some(*number),
                sweep: run.sweep,
            });
        }
        Ok(())
    }

    /// Adds rows while there is room: first for the examples on the overview, then for the other runs that did not
    /// pass, and last for some that did.
    fn add_timelines(&mut self) -> Result<(), StoreError> {
        let (passed, not_passed): (Vec<usize>, Vec<usize>) =
            (0..self.selected.len()).partition(|position| self.selected[*position].run.has_passed());
        let examples = self.examples.iter().filter_map(|key| self.positions.get(key).copied());
        let wanted = examples.chain(not_passed).chain(passed.into_iter().take(MAX_PASSED_WITH_ROWS));

        let repro_files = ReproFiles::read(self.store.folder());
        let mut timelines = std::mem::take(&mut self.view.timelines);
        for position in wanted {
            if timelines.is_full() {
                break;
            }
            let Some(run) = self.load(position)? else { continue };
            let mut clean = None;
            if !self.selected[position].run.has_passed()
                && let Some(clean_position) = self.clean_run_beside(position)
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

    /// The position of a run that passed with no fault: one in the same world if there is any, and otherwise the one in the
    /// scenario's own world, which a search stores first.
    fn clean_run_beside(&self, position: usize) -> Option<usize> {
        let sweep = self.selected[position].run.sweep;
        let own_world = self.status.tests[self.sweeps[&sweep].group].sweeps.first()?;
        self.clean_runs.get(&sweep).or_else(|| self.clean_runs.get(&own_world.key)).copied()
    }

    /// `None` if the store has only the run's head, and this version cannot reproduce the run.
    fn load(&self, position: usize) -> Result<Option<LoadedRun<'_>>, StoreError> {
        let run = &self.selected[position].run;
        let sweep = self.sweeps[&run.sweep].stored;
        let Some(verified) = self.store.verify_run(run, sweep)? else { return Ok(None) };
        let timeline = Timeline::new(&verified.trail);
        Ok(Some(LoadedRun { head: &run.head, scenario: sweep.scenario.as_deref(), verified, timeline }))
    }

    fn left_out(&self) -> Vec<String> {
        let (mut listed, mut passed_without_rows, mut not_passed_without_rows) = (0, 0, 0);
        let runs = self.selected.iter().map(|ranked| &ranked.run);
        for (position, run) in runs.enumerate().filter(|(_, run)| !run.is_shrunk) {
            listed += 1;
            if self.view.timelines.contains(&position.to_string()) {
                continue;
            }
            if run.has_passed() {
                passed_without_rows += 1;
            } else {
                not_passed_without_rows += 1;
            }
        }

        let mut sentences = Vec::new();
        let mut mention = |runs: u64, what: &str| {
            if runs > 0 {
                sentences.push(format!("{what}: {}.", counted(runs, "run")));
            }
        };
        mention(
            self.view.total_runs().saturating_sub(listed),
            &format!("Counted, but in no list or map, as a page lists up to {}", number(MAX_LISTED as u64)),
        );
        mention(not_passed_without_rows, "Did not pass, and listed without rows for want of room");
        mention(passed_without_rows, "Passed, and listed without rows");
        mention(self.not_reproduced, "Not reproduced by this dryworld, so never taken to prove a fix");
        sentences
    }
}
