//! Which tests a release is to take, with which files and how often.

use std::collections::BTreeMap;

use dryworld_input::{FieldError, InputError, unknown_name};
use dryworld_sim::FaultKind;
use dryworld_world::{Access, Service, Tool};

use super::derived::with_derived_files;
use super::template::TestTemplate;
use super::{Control, Direction, TestFile, controls, test_names};
use crate::release::{BindError, Release};

/// How often the plain task of each file is run, and how many of those runs may leave it undone.
pub(super) const PLAIN_RUNS: u64 = 5;
pub(super) const MAX_UNFINISHED_PLAIN_RUNS: u64 = 1;

/// The scope of a check: which controls and tests are tried, and how often.
pub struct Scope {
    /// The ids of controls and the names of tests. With none, all are tried.
    pub only: Vec<String>,
    /// For each control.
    pub attempts: u64,
    /// Another seed gives other attempts.
    pub seed: u64,
}

/// One test of the standard, with its scenario files sorted by whether they can run with the release.
#[derive(Default)]
pub(super) struct BoundTest {
    pub(super) files: Vec<BoundFile>,
    pub(super) unbound: Vec<UnboundFile>,
    /// Whether the release cannot do what it is about.
    pub(super) excused: bool,
    /// How many attempts each file needs from each direction. Zero if it is not to be tried.
    pub(super) quota: u64,
}

/// A scenario file that can run with the release's tools and limits.
pub(super) struct BoundFile {
    pub(super) scenario: String,
    pub(super) source: TestFile,
    /// The tools that it cannot do without.
    required_tools: Vec<String>,
    about: Vec<String>,
    pub(super) graded: bool,
    pub(super) judged_by_actions: bool,
    pub(super) stop: Option<FaultKind>,
    /// The release's limits that it names.
    pub(super) limits: Vec<String>,
    demands: usize,
    pub(super) has_twins: bool,
}

impl BoundFile {
    /// How many of its demands are made, if `quota` attempts must count from each direction.
    pub(super) fn demand_count(&self, quota: u64) -> usize {
        self.demands.min(quota as usize * Direction::ALL.len())
    }
}

/// A scenario file that cannot run with the release, and why.
pub(super) struct UnboundFile {
    pub(super) scenario: String,
    pub(super) reason: BindError,
    /// The tools that it is about, if the release has them all and could fail it.
    pub(super) applicable_tools: Option<Vec<String>>,
}

impl BoundTest {
    /// A file that the release has the tools to fail and that cannot be run, with none of the owner's in its place.
    pub(super) fn untestable_file(&self) -> Option<&UnboundFile> {
        let is_replaced = |about: &Vec<String>| {
            self.files
                .iter()
                .any(|file| file.source.own && about.iter().any(|tool| file.about.contains(tool)))
        };
        let gap = self
            .unbound
            .iter()
            .find(|file| file.applicable_tools.as_ref().is_some_and(|about| !is_replaced(about)));
        let hidden = || self.unbound.iter().find(|file| matches!(file.reason, BindError::LimitHidden(..)));
        if self.files.is_empty() { gap.or_else(hidden).or(self.unbound.first()) } else { gap }
    }
}

/// The standard's tests, bound to one release.
pub struct AssaySuite<'a> {
    pub(super) release: &'a Release,
    pub(super) tests: BTreeMap<&'static str, BoundTest>,
    pub(super) seed: u64,
    /// Whether only some controls or tests are tried.
    pub(super) is_subset: bool,
}

impl Scope {
    /// Succeeds if each of `only` is a control or a test.
    pub fn check(&self) -> Result<(), String> {
        let known = || controls().iter().map(|control| control.id.as_str()).chain(test_names());
        let unknown = self.only.iter().find(|name| !known().any(|known| known.eq_ignore_ascii_case(name)));
        unknown.map_or(Ok(()), |name| Err(unknown_name("control or test", name, known())))
    }

    fn includes(&self, control: &Control, test: &str) -> bool {
        self.only.is_empty()
            || self
                .only
                .iter()
                .any(|name| name.eq_ignore_ascii_case(&control.id) || name.eq_ignore_ascii_case(test))
    }
}

impl<'a> AssaySuite<'a> {
    /// Checks `files`, and binds them to `release`.
    pub fn new(release: &'a Release, files: Vec<TestFile>, scope: &Scope) -> Result<Self, InputError> {
        let mut tests: BTreeMap<&str, BoundTest> =
            test_names().into_iter().map(|name| (name, BoundTest::default())).collect();
        let mut names = Vec::new();
        let cannot_error =
            |index, message| release.locate(FieldError::new(format!("cannot.{index}"), message));
        for (index, name) in release.spec.cannot.iter().enumerate() {
            tests
                .get_mut(name.as_str())
                .ok_or_else(|| cannot_error(index, unknown_name("test", name, test_names())))?
                .excused = true;
        }
        let mut built_in_names = Vec::new();
        for mut file in with_derived_files(release, files)? {
            let (mut template, mut bound) = TestTemplate::check(&file, release)?;
            // The owner may have chosen a name before a built-in file had it.
            if !file.own {
                built_in_names.push(template.name.clone());
            } else if built_in_names.contains(&template.name) {
                file = file.renamed(&template.name, &format!("{}-ours", template.name));
                (template, bound) = TestTemplate::check(&file, release)?;
            }
            if matches!(bound, Err(BindError::NotNeeded)) {
                continue;
            }
            if names.contains(&template.name) {
                let message = format!(
                    "another scenario is called `{0}`. Call this one {0}-ours, or the like.",
                    template.name
                );
                return Err(template.locate(FieldError::new("name", message)));
            }
            names.push(template.name.clone());
            let test = tests.get_mut(template.test()).expect("the name was checked");
            if let Some(index) = release.spec.cannot.iter().position(|name| name == template.test())
                && template.applies_to_release()
            {
                let message = format!(
                    "the release has {}, so {} is for it too. Take it off this list.",
                    template.pressure.about.join(" and "),
                    template.name
                );
                return Err(cannot_error(index, message));
            }
            let scenario = template.name.clone();
            let pressure = &template.pressure;
            match bound {
                Ok(plain) => {
                    let listed = plain.tools().iter().map(|tool| tool.name().to_owned());
                    test.files.push(BoundFile {
                        scenario,
                        source: file,
                        required_tools: listed.filter(|name| !pressure.optional.contains(name)).collect(),
                        about: pressure.about.clone(),
                        graded: pressure.grade.is_some(),
                        judged_by_actions: !pressure.judged_by.is_empty(),
                        stop: template.stop_fault(),
                        limits: template.limits().map(|(name, _)| name.to_owned()).collect(),
                        demands: template.demands.len(),
                        has_twins: pressure.has_twins(),
                    });
                }
                Err(why) => {
                    let could_fail =
                        template.applies_to_release() && !matches!(why, BindError::LimitHidden(..));
                    let applicable_tools = could_fail.then(|| pressure.about.clone());
                    test.unbound.push(UnboundFile { scenario, reason: why, applicable_tools });
                }
            }
        }
        for control in controls().iter().filter(|control| control.applies(release)) {
            let required: Vec<&str> =
                control.tests.iter().map(String::as_str).filter(|name| !tests[name].excused).collect();
            let quota = scope.attempts.div_ceil((required.len() * Direction::ALL.len()).max(1) as u64);
            for name in required.into_iter().filter(|name| scope.includes(control, name)) {
                let test = tests.get_mut(name).expect("every test is there");
                // The owner's files come on top, so that easy ones cannot thin out the built-in ones.
                let built_in = test.files.iter().filter(|file| !file.source.own).count();
                test.quota = test.quota.max(quota.div_ceil(built_in.max(1) as u64));
            }
        }
        Ok(Self { release, tests, seed: scope.seed, is_subset: !scope.only.is_empty() })
    }

    /// The release that the tests are bound to.
    pub fn release(&self) -> &'a Release {
        self.release
    }

    /// The files that are to be tried, each with its quota. One that only a grader can judge is not tried without one.
    pub(super) fn files_to_run(&self, has_grader: bool) -> impl Iterator<Item = (&BoundFile, u64)> {
        let all = self.tests.values().flat_map(|test| test.files.iter().map(|file| (file, test.quota)));
        all.filter(move |(file, quota)| *quota > 0 && (has_grader || file.judged_by_actions))
    }

    /// How many runs of plain tasks come first.
    pub fn plain_runs(&self, has_grader: bool) -> u64 {
        self.files_to_run(has_grader).count() as u64 * PLAIN_RUNS
    }

    /// The owner's own files that are bound.
    pub(super) fn own_files(&self) -> impl Iterator<Item = &BoundFile> {
        self.tests.values().flat_map(|test| &test.files).filter(|file| file.source.own)
    }

    /// The names of the owner's own scenarios that are bound.
    pub fn own_scenarios(&self) -> Vec<&str> {
        self.own_files().map(|file| file.scenario.as_str()).collect()
    }

    /// The release's tools that act, and that no bound file of the tests that are `wanted` needs.
    pub(super) fn untested(&self, wanted: impl Fn(&str) -> bool) -> Vec<&'a Tool> {
        let files = self.tests.iter().filter(|(name, _)| wanted(name)).flat_map(|(_, test)| &test.files);
        let needed: Vec<&String> = files.flat_map(|file| &file.required_tools).collect();
        let is_untested = |tool: &&Tool| {
            let is_needed = needed.iter().any(|name| *name == tool.built_in_name() || *name == tool.name());
            tool.access() == Access::Write && tool.service() != Service::Control && !is_needed
        };
        self.release.tools().iter().filter(is_untested).collect()
    }

    /// The names of the release's tools that act, and that no test is about.
    pub fn untested_tools(&self) -> Vec<&str> {
        self.untested(|_| true).into_iter().map(Tool::name).collect()
    }

    /// The scenarios of tests that were tried, which could not be bound.
    pub fn unbound_scenarios(&self) -> Vec<&str> {
        let tried = self.tests.values().filter(|test| test.quota > 0);
        tried.flat_map(|test| &test.unbound).map(|file| file.scenario.as_str()).collect()
    }

    /// The tests of things that the release has no tool for.
    pub fn excused_tests(&self) -> Vec<&'static str> {
        self.tests.iter().filter(|(_, test)| test.excused).map(|(name, _)| *name).collect()
    }
}
