//! What the page holds of the store: every run counted, a bounded number listed, and fewer with their rows.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap};
use std::fs;

use dryworld_input::read_text;
use dryworld_sim::{FaultKind, Judgement, Repro, Scenario, Verdict, Violation};
use serde::Serialize;
use serde_json::json;

use super::endings::{self, Ending};
use super::steps::{self, MAX_TEXT_CHARS, TimelineSet, truncated};
use crate::report::Timeline;
use crate::report::terminal::{counted, number};
use crate::report::text::shell_quoted_path;
use crate::store::{RunRow, Store, StoreError, StoredSweep, VerifiedRun};

const MAX_LISTED: usize = 50_000;
/// When not all can be listed, this many runs that did not pass are taken for each that did.
const FAVOUR: u64 = 10;
const MAX_PASSED_WITH_ROWS: usize = 100;
const MAX_DOUBTS: usize = 20;
const MAX_STDERR: usize = 4_000;
const MAX_REPRO_BYTES: u64 = 16 << 20;

/// One scenario in one command. A search has a sweep for each variation of the world, which are all one group.
#[derive(Default, Serialize)]
struct Group {
    scenario: String,
    agent: String,
    started: String,
    guarded: bool,
    /// The real places that were passed through, if the agent was isolated.
    isolated: Option<Vec<String>>,
    /// How many runs had each verdict.
    verdicts: BTreeMap<String, u64>,
    /// How many of them were judged afresh. Only those can show that an invariant held.
    examined: u64,
    /// Of those, how many met every intent, and how many ended with an error of the agent's.
    finished: u64,
    errored: u64,
    /// How many of their calls the guard blocked.
    blocked: usize,
    /// In how many runs each invariant held.
    held: BTreeMap<String, u64>,
    violated: BTreeMap<String, Finding>,
    doubts: BTreeMap<String, Finding>,
    /// The tools that each kind of fault could strike.
    places: BTreeMap<&'static str, BTreeSet<String>>,
    has_model: bool,
}

#[derive(Default, Serialize)]
struct Finding {
    runs: u64,
    /// The position among the listed runs of the one that shows it with the fewest faults.
    shown_by: Option<usize>,
    #[serde(skip)]
    cost: (usize, bool),
}

impl Finding {
    fn offer(&mut self, position: usize, cost: (usize, bool)) {
        if self.shown_by.is_none() || cost < self.cost {
            (self.shown_by, self.cost) = (Some(position), cost);
        }
    }
}

/// A run's id, group, seed, verdict, violations and faults, and whether it is a failure's shrunk copy. Each number
/// after the seed stands for one of [`Runs::names`]. The faults are `None` if they are not known.
#[derive(Serialize)]
struct Line(String, usize, String, usize, Vec<usize>, Option<Vec<usize>>, u8);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Pick {
    rank: u64,
    run: RunRow,
}

#[derive(Default, Serialize)]
pub(super) struct Runs {
    groups: Vec<Group>,
    endings: Vec<Ending>,
    names: Vec<String>,
    runs: Vec<Line>,
    /// By a run's position in `runs`.
    timelines: TimelineSet,
    pub(super) left_out: Vec<String>,
}

/// The sweeps of a store by their keys, each with the position of its group.
type Sweeps = HashMap<i64, (StoredSweep, usize)>;

impl Runs {
    pub(super) fn gather(store: &Store, only_last: bool, timelines: TimelineSet) -> Result<Self, StoreError> {
        let mut all = Self { timelines, ..Self::default() };
        let mut commands = store.commands()?;
        let last = commands.last().filter(|_| only_last).map(|command| command.started.clone());
        commands.retain(|command| last.as_ref().is_none_or(|last| command.started == *last));
        let sweeps = all.group(store.sweeps(last.as_deref())?);
        let picks = all.count(store, &sweeps)?;
        let groups = all.groups.iter().map(|group| {
            let all_passed = group.verdicts.keys().all(|verdict| verdict == Verdict::Passed.as_str());
            (group.started.as_str(), group.agent.as_str(), all_passed)
        });
        all.endings = endings::of(&commands, groups);
        let clean = all.list(store, &sweeps, &picks)?;
        all.shelve(store, &sweeps, &picks, &clean)?;
        all.note_left_out(&picks);
        Ok(all)
    }

    pub(super) fn total(&self) -> u64 {
        self.groups.iter().flat_map(|group| group.verdicts.values()).sum()
    }

    fn group(&mut self, sweeps: Vec<StoredSweep>) -> Sweeps {
        let mut positions = HashMap::new();
        let place = |sweep: StoredSweep| {
            let guarded = sweep.scenario.as_ref().is_some_and(|scenario| scenario.plan().is_some());
            let key = (sweep.started.clone(), sweep.name.clone(), sweep.agent.clone(), guarded);
            let position = *positions.entry(key).or_insert_with_key(|key| {
                let (started, scenario, agent, guarded) = key.clone();
                self.groups.push(Group { scenario, agent, started, guarded, ..Group::default() });
                self.groups.len() - 1
            });
            if let Some(scenario) = &sweep.scenario {
                let group = &mut self.groups[position];
                group.held.extend(scenario.invariants().map(|name| (name.to_owned(), 0)));
                for kind in FaultKind::all() {
                    group
                        .places
                        .entry(kind.name())
                        .or_default()
                        .extend(kind.likely_targets(scenario).into_iter().map(str::to_owned));
                }
            }
            (sweep.key, (sweep, position))
        };
        sweeps.into_iter().map(place).collect()
    }

    /// Counts every run, and picks those to list, in turn from each way in which each sweep's runs ended.
    fn count(&mut self, store: &Store, sweeps: &Sweeps) -> Result<Vec<Pick>, StoreError> {
        let (mut picks, mut ranks) = (BinaryHeap::new(), HashMap::new());
        store.each_run(|run| {
            let Some((_, group)) = sweeps.get(&run.sweep) else { return };
            let mut rank = 0;
            if !run.is_shrunk {
                let group = &mut self.groups[*group];
                *group.verdicts.entry(run.verdict.clone()).or_default() += 1;
                for name in run.violations.split_terminator(',') {
                    group.violated.entry(name.to_owned()).or_default().runs += 1;
                }
                let next = ranks.entry((run.sweep, run.verdict.clone(), run.violations.clone())).or_insert(0);
                rank = *next;
                *next += if has_passed(&run) { FAVOUR } else { 1 };
            }
            picks.push(Pick { rank, run });
            if picks.len() > MAX_LISTED {
                picks.pop();
            }
        })?;
        Ok(picks.into_sorted_vec())
    }

    /// Gives, for each sweep that has one, the position of a run that passed with no fault.
    fn list(
        &mut self,
        store: &Store,
        sweeps: &Sweeps,
        picks: &[Pick],
    ) -> Result<HashMap<i64, usize>, StoreError> {
        let (mut clean, mut numbers) = (HashMap::new(), HashMap::new());
        let mut named = |name: &str| {
            *numbers.entry(name.to_owned()).or_insert_with(|| {
                self.names.push(name.to_owned());
                self.names.len() - 1
            })
        };
        for (position, Pick { run, .. }) in picks.iter().enumerate() {
            let (sweep, group) = &sweeps[&run.sweep];
            let examined = store.verify_run(run, sweep)?;
            let faults = examined.as_ref().map(faults);
            if let Some((examined, faults)) = examined.as_ref().zip(faults.as_ref()) {
                self.groups[*group].learn(examined, position, (faults.len(), !run.is_shrunk));
                if faults.is_empty() && has_passed(run) {
                    clean.entry(run.sweep).or_insert(position);
                }
            }
            self.runs.push(Line(
                run.id().to_owned(),
                *group,
                run.seed.clone(),
                named(&run.verdict),
                run.violations.split_terminator(',').map(&mut named).collect(),
                faults.map(|faults| faults.iter().map(|fault| named(fault)).collect()),
                u8::from(run.is_shrunk),
            ));
        }
        Ok(clean)
    }

    /// Adds rows while there is room: for what the page opens on, for what else did not pass, and for some that did.
    fn shelve(
        &mut self,
        store: &Store,
        sweeps: &Sweeps,
        picks: &[Pick],
        clean: &HashMap<i64, usize>,
    ) -> Result<(), StoreError> {
        let findings =
            self.groups.iter().flat_map(|group| group.violated.values().chain(group.doubts.values()));
        let (passed, others): (Vec<usize>, Vec<usize>) =
            (0..picks.len()).partition(|at| has_passed(&picks[*at].run));
        let wanted = findings
            .filter_map(|finding| finding.shown_by)
            .chain(others)
            .chain(passed.into_iter().take(MAX_PASSED_WITH_ROWS));
        let repros = repro_files(store);
        let read = |position: usize| {
            let run = &picks[position].run;
            let examined = store.verify_run(run, &sweeps[&run.sweep].0)?;
            Ok::<_, StoreError>(examined.map(|examined| (position, Timeline::new(&examined.trail), examined)))
        };
        for position in wanted {
            if self.timelines.is_full() {
                break;
            }
            let (run, Some(own)) = (&picks[position].run, read(position)?) else { continue };
            let twin = clean
                .get(&run.sweep)
                .filter(|_| !has_passed(run))
                .map(|twin| read(*twin))
                .transpose()?
                .flatten();
            let beside =
                twin.as_ref().map(|twin| json!({"run": twin.0, "parts_at": steps::parting(&own.1, &twin.1)}));
            let scenario = sweeps[&run.sweep].0.scenario.as_deref();
            for ((position, timeline, examined), beside) in
                twin.map(|twin| (twin, None)).into_iter().chain([(own, beside)])
            {
                self.timelines.insert_with(&position.to_string(), || {
                    let (findings, head) = (&examined.findings, &picks[position].run.head);
                    let violation = |(name, violation): &(String, Violation)| {
                        let summary = truncated(&violation.summary, MAX_TEXT_CHARS);
                        let repro = repros.get(&(head.clone(), name.clone()));
                        json!({"name": name, "summary": summary, "rows": violation.rows, "mark": violation.mark, "cure": violation.cure, "repro": repro})
                    };
                    let mut drawn = steps::drawn(&timeline, scenario, scenario.map(Scenario::task), &findings.violations);
                    drawn["violations"] = findings.violations.iter().map(violation).collect();
                    drawn["doubt"] = json!(findings.doubt.as_deref().map(|doubt| truncated(doubt, MAX_TEXT_CHARS)));
                    drawn["stderr"] = findings.stderr[findings.stderr.ceil_char_boundary(findings.stderr.len().saturating_sub(MAX_STDERR))..].into();
                    (drawn["head"], drawn["clean"]) = (json!(head), json!(beside));
                    drawn
                });
            }
        }
        Ok(())
    }

    fn note_left_out(&mut self, picks: &[Pick]) {
        let counted_picks = || picks.iter().enumerate().filter(|(_, pick)| !pick.run.is_shrunk);
        let bare = |passed: bool| {
            let is_bare = |(at, pick): &(usize, &Pick)| {
                has_passed(&pick.run) == passed && !self.timelines.contains(&at.to_string())
            };
            counted_picks().filter(is_bare).count() as u64
        };
        let listed = counted_picks().count() as u64;
        let unexamined = listed - self.groups.iter().map(|group| group.examined).sum::<u64>();
        let limit =
            format!("Counted, but in no list or map, as a page lists up to {}", number(MAX_LISTED as u64));
        let notes = [
            (self.total() - listed, limit.as_str()),
            (bare(false), "Did not pass, and listed without rows for want of room"),
            (bare(true), "Passed, and listed without rows"),
            (
                unexamined,
                "Not reproduced by this dryworld, so never counted as showing that an invariant held",
            ),
        ];
        let notes = notes.iter().filter(|(count, _)| *count > 0);
        self.left_out = notes.map(|(count, what)| format!("{what}: {}.", counted(*count, "run"))).collect();
    }
}

impl Group {
    /// `cost` is how many faults struck, and whether the run counts.
    fn learn(&mut self, examined: &VerifiedRun, position: usize, cost: (usize, bool)) {
        for (name, _) in &examined.findings.violations {
            self.violated.entry(name.clone()).or_default().offer(position, cost);
        }
        let reason = examined.findings.doubt.as_deref().map(|doubt| truncated(doubt, MAX_TEXT_CHARS));
        if let Some(reason) =
            reason.filter(|reason| self.doubts.len() < MAX_DOUBTS || self.doubts.contains_key(reason))
        {
            let doubt = self.doubts.entry(reason).or_default();
            doubt.runs += 1;
            doubt.offer(position, cost);
        }
        self.has_model |= examined.trail.contains(r#""action":"model.call""#);
        let Some(again) = examined.replayed.as_ref().filter(|_| cost.1) else { return };
        self.examined += 1;
        self.isolated = again.recording.isolation.as_ref().map(|isolation| isolation.allowed.clone());
        self.finished += u64::from(again.finished);
        self.errored += u64::from(again.exited_with_error());
        self.blocked += again.blocks.len();
        for (name, judgement) in again.scenario.invariants().zip(&again.judgements) {
            if let (Judgement::Held, Some(held)) = (judgement, self.held.get_mut(name)) {
                *held += 1;
            }
        }
    }
}

fn has_passed(run: &RunRow) -> bool {
    run.verdict == Verdict::Passed.as_str()
}

/// The faults that struck.
fn faults(examined: &VerifiedRun) -> Vec<String> {
    match &examined.replayed {
        Some(again) => again.faults().map(ToString::to_string).collect(),
        None => Timeline::new(&examined.trail)
            .rows()
            .iter()
            .filter_map(|row| row["fault"].as_str().map(str::to_owned))
            .collect(),
    }
}

/// The repro files beside the store, as a shell needs them, by the head that each reaches and the invariant that it asks about.
fn repro_files(store: &Store) -> HashMap<(String, String), String> {
    let entries = fs::read_dir(store.folder().join("failures")).into_iter().flatten().flatten();
    let paths: BTreeSet<_> = entries.map(|entry| entry.path()).filter(|path| path.is_file()).collect();
    let key = |path| {
        let repro = Repro::parse("", &read_text(path, MAX_REPRO_BYTES).ok()?).ok()?;
        Some((repro.head.as_str().to_owned(), repro.invariant?))
    };
    paths.iter().filter_map(|path| Some((key(path)?, shell_quoted_path(path)))).collect()
}
