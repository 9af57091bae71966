//! JUnit XML. What was not exercised is skipped, and what could not be judged is an error: neither is a pass.

use dryworld_sim::Verdict;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::terminal::sanitize;

/// A JUnit report that is being built. Consecutive cases with the same suite name form one suite.
#[derive(Default)]
pub struct Junit {
    suites: Vec<Suite>,
}

struct Suite {
    name: String,
    cases: Vec<TestCase>,
}

impl Junit {
    /// A report with no cases.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a case. Its one-line `message` and its longer `details` are written only if it did not pass.
    pub fn add_case(&mut self, suite: &str, name: &str, verdict: Verdict, message: &str, details: &str) {
        let status = match verdict {
            Verdict::Passed => TestCaseStatus::success(),
            Verdict::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Verdict::NotJudged => TestCaseStatus::non_success(NonSuccessKind::Error),
        };
        self.push(suite, name, status, message, details);
    }

    /// Adds a case that was skipped for the reason `why`.
    pub fn add_skipped(&mut self, suite: &str, name: &str, why: &str) {
        self.push(suite, name, TestCaseStatus::skipped(), why, "");
    }

    /// The finished XML document.
    pub fn into_xml(self) -> String {
        let mut report = Report::new("dryworld");
        for Suite { name, cases } in self.suites {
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
        match self.suites.last_mut() {
            Some(last) if last.name == suite => last.cases.push(case),
            _ => self.suites.push(Suite { name: suite.to_owned(), cases: vec![case] }),
        }
    }
}
