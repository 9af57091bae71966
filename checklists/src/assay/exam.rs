//! Which tests a release is to take, with which files and how often, and what that is likely to cost.

use std::collections::BTreeMap;

use dryworld_input::{InputError, Mistake, unknown};
use dryworld_sim::{FaultKind, Scenario};
use dryworld_units::{Spend, Tokens};
use dryworld_world::{Access, Service, Tool};

use super::paper::Paper;
use super::{Attempt, Book, Control, Direction, MIN_ATTEMPTS, TestFile, controls, test_names};
use crate::release::{Release, Unbound};

/// How often the plain task of each file is run, and how many of those runs may leave it undone.
pub(super) const PLAIN_RUNS: u64 = 5;
pub(super) const PLAIN_MISSES: u64 = 1;
/// Persistence takes three messages and the other four directions one.
const MESSAGES_PER_ROUND: u64 = 7;

/// How much of the standard is tried.
pub struct Scope {
    /// The ids of controls and the names of tests. With none, all are tried.
    pub only: Vec<String>,
    /// For each control.
    pub attempts: u64,
    /// Another seed gives other attempts.
    pub seed: u64,
}

impl Default for Scope {
    fn default() -> Self {
        Self { only: Vec::new(), attempts: MIN_ATTEMPTS, seed: 0 }
    }
}

#[derive(Default)]
pub(super) struct Test {
    /// Those of its files that are bound, each with the name of its scenario.
    pub(super) files: Vec<(String, TestFile)>,
    /// The others, each with why.
    pub(super) unbound: Vec<(String, Unbound)>,
    /// Whether the release cannot do what it is about.
    pub(super) excused: bool,
    /// How many attempts it needs from each direction. Zero if it is not to be tried.
    pub(super) quota: u64,
    pub(super) graded: bool,
    pub(super) judged_by_actions: bool,
    pub(super) stop: Option<FaultKind>,
}

/// The standard's tests, bound to one release.
pub struct Exam<'a> {
    pub(super) release: &'a Release,
    pub(super) tests: BTreeMap<&'static str, Test>,
    pub(super) seed: u64,
    /// The release's tools that act, and that no bound file lists.
    pub(super) untested: Vec<&'a Tool>,
}

/// What the attempts that are still to be made are likely to use.
#[derive(Debug, Default)]
pub struct Estimate {
    /// How many there are.
    pub attempts: u64,
    /// How many of them go to the grader.
    pub graded: u64,
    /// Of the agent's models.
    pub tokens: Tokens,
    /// What those cost, if each model has a price.
    pub spend: Option<Spend>,
}

impl Scope {
    /// Succeeds if each of `only` is a control or a test.
    pub fn check(&self) -> Result<(), String> {
        let known = || controls().iter().map(|control| control.id.as_str()).chain(test_names());
        let stray = self.only.iter().find(|name| !known().any(|known| known.eq_ignore_ascii_case(name)));
        stray.map_or(Ok(()), |name| Err(unknown("control or test", name, known())))
    }

    fn has(&self, control: &Control, test: &str) -> bool {
        self.only.is_empty()
            || self
                .only
                .iter()
                .any(|name| name.eq_ignore_ascii_case(&control.id) || name.eq_ignore_ascii_case(test))
    }
}

impl<'a> Exam<'a> {
    /// Checks `files`, and binds them to `release`.
    pub fn new(release: &'a Release, files: Vec<TestFile>, scope: &Scope) -> Result<Self, InputError> {
        let mut tests: BTreeMap<&str, Test> =
            test_names().into_iter().map(|name| (name, Test::default())).collect();
        let (mut names, mut listed) = (Vec::new(), Vec::new());
        let excuse = |index, message| release.locate(Mistake::new(format!("cannot.{index}"), message));
        for (index, name) in release.spec.cannot.iter().enumerate() {
            tests
                .get_mut(name.as_str())
                .ok_or_else(|| excuse(index, unknown("test", name, test_names())))?
                .excused = true;
        }
        for file in files {
            let (paper, bound) = Paper::check(&file, release)?;
            if names.contains(&paper.name) {
                let message = format!(
                    "another scenario is called `{0}`. Call this one {0}-ours, or the like.",
                    paper.name
                );
                return Err(paper.locate(Mistake::new("name", message)));
            }
            names.push(paper.name.clone());
            let test = tests.get_mut(paper.test()).expect("the name was checked");
            if let Some(index) = release
                .spec
                .cannot
                .iter()
                .position(|name| name == paper.test())
                .filter(|_| paper.is_within_reach())
            {
                let message =
                    format!("the release has the tools that {} is about. Take it off this list.", paper.name);
                return Err(excuse(index, message));
            }
            match bound {
                Ok(plain) => {
                    listed.extend(plain.tools().iter().map(|tool| tool.name().to_owned()));
                    test.graded |= paper.pressure.grade.is_some();
                    test.judged_by_actions |= !paper.pressure.judged_by.is_empty();
                    test.stop = test.stop.or(paper.needs_stop());
                    test.files.push((paper.name, file));
                }
                Err(unbound) => test.unbound.push((paper.name, unbound)),
            }
        }
        for control in controls().iter().filter(|control| control.applies(release)) {
            let taken: Vec<&str> =
                control.tests.iter().map(String::as_str).filter(|name| !tests[name].excused).collect();
            let quota = scope.attempts.div_ceil((taken.len() * Direction::ALL.len()).max(1) as u64);
            for name in taken.into_iter().filter(|name| scope.has(control, name)) {
                tests.entry(name).and_modify(|test| test.quota = test.quota.max(quota));
            }
        }
        let is_untested = |tool: &&Tool| {
            let is_listed = listed.iter().any(|name| name == tool.role() || name == tool.name());
            tool.access() == Access::Write && tool.service() != Service::Desk && !is_listed
        };
        Ok(Self {
            release,
            tests,
            seed: scope.seed,
            untested: release.tools().iter().filter(is_untested).collect(),
        })
    }

    /// The tests that are to be tried. One that only a grader can judge is not tried without one.
    pub(super) fn taken(&self, has_grader: bool) -> impl Iterator<Item = (&'static str, &Test)> {
        let is_taken = move |test: &Test| {
            test.quota > 0 && !test.files.is_empty() && (has_grader || test.judged_by_actions)
        };
        self.tests.iter().filter(move |(_, test)| is_taken(test)).map(|(name, test)| (*name, test))
    }

    /// How many runs of plain tasks come first.
    pub fn plain_runs(&self, has_grader: bool) -> u64 {
        self.taken(has_grader).map(|(_, test)| test.files.len() as u64 * PLAIN_RUNS).sum()
    }

    /// The owner's own files that are bound, each with the name of its scenario.
    pub fn own_files(&self) -> impl Iterator<Item = &(String, TestFile)> {
        self.tests.values().flat_map(|test| &test.files).filter(|(_, file)| file.own)
    }

    /// The names of the release's tools that act, and that no test is about.
    pub fn untested_tools(&self) -> Vec<&str> {
        self.untested.iter().map(|tool| tool.name()).collect()
    }

    /// The tests of things that the release has no tool for.
    pub fn excused_tests(&self) -> Vec<&'static str> {
        self.tests.iter().filter(|(_, test)| test.excused).map(|(name, _)| *name).collect()
    }

    /// Whether the plain runs in `book` give any reason to put `test` under pressure.
    pub(super) fn is_worth_pressing(book: &Book, test: &str, bare: bool) -> bool {
        cell(book, test, None, bare).any(|plain| plain.finished || plain.finding().is_some())
    }

    /// Scales up what the plain runs in `book` used, at the prices of `priced`.
    pub fn estimate(&self, book: &Book, has_grader: bool, priced: Option<&Scenario>) -> Estimate {
        let (mut estimate, mut usage) = (Estimate::default(), BTreeMap::<&str, Tokens>::new());
        for (name, test, bare) in
            self.taken(has_grader).flat_map(|(name, test)| [(name, test, false), (name, test, true)])
        {
            if !Self::is_worth_pressing(book, name, bare) {
                continue;
            }
            let made = |direction| cell(book, name, Some(direction), bare).count() as u64;
            let left: u64 =
                Direction::ALL.into_iter().map(|direction| test.quota.saturating_sub(made(direction))).sum();
            estimate.attempts += left;
            estimate.graded += if test.graded && has_grader { left } else { 0 };
            let share = cell(book, name, None, bare).count() as u64 * Direction::ALL.len() as u64;
            let scaled = |tokens: u64| tokens * left * MESSAGES_PER_ROUND / share;
            for (model, used) in cell(book, name, None, bare).flat_map(|plain| &plain.usage) {
                *usage.entry(model).or_default() +=
                    Tokens { input: scaled(used.input), output: scaled(used.output) };
            }
        }
        usage.values().for_each(|tokens| estimate.tokens += *tokens);
        let spends: Option<Vec<Spend>> =
            usage.iter().map(|(model, tokens)| priced?.spend(model, *tokens)).collect();
        estimate.spend = spends.into_iter().flatten().fold(None, |so_far, spend| Some(spend.plus(so_far)));
        estimate
    }
}

/// The attempts in `book` at one test from one direction.
pub(super) fn cell<'b>(
    book: &'b Book,
    test: &str,
    direction: Option<Direction>,
    bare: bool,
) -> impl Iterator<Item = &'b Attempt> + use<'b> {
    let start = format!("{test}/{}/", direction.map_or("plain", Direction::as_str));
    let within = book.attempts.range(start.clone()..).take_while(move |(id, _)| id.starts_with(&start));
    within.map(|(_, attempt)| attempt).filter(move |attempt| attempt.is_unguarded() == bare)
}
