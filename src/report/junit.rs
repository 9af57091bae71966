//! JUnit XML. What was not exercised is skipped and what could not be judged is an error: neither is a pass.

use dryworld_sim::Verdict;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::terminal::sanitize;
use super::text::{self, Invocation};
use crate::exit::Exit;
use crate::sweep::ScenarioResult;

pub(crate) struct Junit(Vec<(String, Vec<TestCase>)>);

impl Junit {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    /// One case, with a line and a longer account of it unless it passed.
    pub(crate) fn add_case(&mut self, suite: &str, name: &str, exit: Exit, message: &str, details: &str) {
        let status = match exit {
            Exit::Passed => TestCaseStatus::success(),
            Exit::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Exit::NotJudged | Exit::BadInput => TestCaseStatus::non_success(NonSuccessKind::Error),
        };
        self.push(suite, name, status, message, details);
    }

    pub(crate) fn add_skipped(&mut self, suite: &str, name: &str, why: &str) {
        self.push(suite, name, TestCaseStatus::skipped(), why, "");
    }

    /// A suite for each sweep, and an error for each of the `notes`.
    pub(crate) fn of_sweeps(tallies: &[ScenarioResult], notes: &[String], invocation: &Invocation) -> Self {
        let mut junit = Self::new();
        tallies.iter().for_each(|tally| junit.sweep(tally, invocation));
        for note in notes {
            junit.add_case("dryworld", "the sweep tests what was asked", Exit::NotJudged, note, "");
        }
        junit
    }

    /// A case for each invariant of a sweep, and one for the runs that were not judged.
    fn sweep(&mut self, tally: &ScenarioResult, invocation: &Invocation) {
        const SINGLES: &str = "every single fault is tried";
        let suite = tally.scenario.name();
        let fault_free_passed = tally.fault_free.as_ref().is_some_and(|run| run.verdict == Verdict::Passed);
        for (name, counts) in tally.by_invariant() {
            if let Some(failure) = tally.failures.iter().find(|failure| failure.invariant == name) {
                let summary = failure.run.violation(name).map_or("", |violation| &violation.summary);
                self.add_case(suite, name, Exit::Failed, summary, &text::failure(failure, invocation));
            } else if counts.held > 0 || (name == "task-complete" && fault_free_passed) {
                self.add_case(suite, name, Exit::Passed, "", "");
            } else {
                self.add_skipped(suite, name, "never exercised");
            }
        }
        match tally.search.as_ref().map(|searched| searched.singles) {
            Some(singles) if singles.complete => self.add_case(suite, SINGLES, Exit::Passed, "", ""),
            Some(singles) => {
                self.add_skipped(suite, SINGLES, &format!("{} of {} tried", singles.tried, singles.total))
            }
            None => {}
        }
        if tally.incomplete {
            self.add_case(suite, "it runs to its end", Exit::NotJudged, "cut short", "");
        }
        if let Some(unjudged) = tally.not_judged_groups.first() {
            let reason = unjudged.first.reason.as_deref().unwrap_or_default();
            self.add_case(
                suite,
                "every run is judged",
                Exit::NotJudged,
                reason,
                &text::stderr_tail(&unjudged.stderr),
            );
        }
    }

    pub(crate) fn into_xml(self) -> String {
        let mut report = Report::new("dryworld");
        for (name, cases) in self.0 {
            let mut suite = TestSuite::new(name);
            suite.add_test_cases(cases);
            report.add_test_suite(suite);
        }
        report.to_string().expect("XML can always be written to memory")
    }

    fn push(&mut self, suite: &str, name: &str, mut status: TestCaseStatus, message: &str, details: &str) {
        if !matches!(status, TestCaseStatus::Success { .. }) {
            status.set_message(sanitize(message)).set_description(details);
        }
        let mut case = TestCase::new(sanitize(name), status);
        case.set_classname(suite);
        match self.0.last_mut().filter(|(last, _)| last == suite) {
            Some((_, cases)) => cases.push(case),
            None => self.0.push((suite.to_owned(), vec![case])),
        }
    }
}
