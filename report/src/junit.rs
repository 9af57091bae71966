//! JUnit XML. What was not exercised is skipped, and what could not be judged is an error: neither is a pass.

use dryworld_runner::compare::Comparison;
use dryworld_runner::results::{Invocation, ScenarioResult, TestResults};
use dryworld_sim::Verdict;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::terminal::sanitize;
use crate::text;

/// A JUnit report that is being built. Consecutive cases with the same suite name form one suite.
#[derive(Clone, Default)]
pub struct Junit {
    suites: Vec<Suite>,
}

#[derive(Clone)]
struct Suite {
    name: String,
    cases: Vec<TestCase>,
}

impl Junit {
    /// A report with no cases.
    pub fn new() -> Self {
        Self::default()
    }

    /// The report of `run` or `fuzz`: a suite for each scenario, and an error for each note.
    pub fn of_results(results: &TestResults, invocation: &Invocation) -> Self {
        let mut junit = Self::new();
        for result in &results.scenarios {
            junit.add_scenario(result, invocation);
        }
        for note in &results.notes {
            junit.add_case("dryworld", "the sweep tests what was asked", Verdict::NotJudged, note, "");
        }
        junit
    }

    /// The report of `compare`: a suite for each release but the baseline, with a case for each check.
    pub fn of_comparison(comparison: &Comparison) -> Self {
        let mut junit = Self::new();
        for ranked in &comparison.ranking {
            let Some(gate) = &ranked.gate else { continue };
            let suite = sanitize(&ranked.release.name);
            let findings = text::release_findings(comparison, ranked);
            let details = console::strip_ansi_codes(&findings);
            for check in &gate.checks {
                junit.add_case(&suite, check.name, check.verdict, &check.finding, &details);
            }
        }
        junit
    }

    /// Adds a case for each invariant, and one for each way in which the scenario was not fully tested.
    fn add_scenario(&mut self, result: &ScenarioResult, invocation: &Invocation) {
        let suite = result.scenario.name();
        for invariant in result.scenario.invariants() {
            if let Some(failure) = result.failures.iter().find(|failure| failure.invariant == invariant) {
                let summary = failure.run.violation(invariant).map_or("", |violation| &violation.summary);
                self.add_case(
                    suite,
                    invariant,
                    Verdict::Failed,
                    summary,
                    &text::failure(failure, invocation),
                );
            } else if result.has_held(invariant) {
                self.add_case(suite, invariant, Verdict::Passed, "", "");
            } else {
                self.add_skipped(suite, invariant, "never exercised");
            }
        }
        if let Some(search) = &result.search {
            let name = "every single fault is tried";
            let singles = search.singles;
            if singles.complete {
                self.add_case(suite, name, Verdict::Passed, "", "");
            } else {
                self.add_skipped(suite, name, &format!("{} of {} tried", singles.tried, singles.total));
            }
        }
        if result.incomplete {
            self.add_case(suite, "it runs to its end", Verdict::NotJudged, "cut short", "");
        }
        if let Some(group) = result.not_judged_groups.first() {
            let reason = group.first.reason.as_deref().unwrap_or_default();
            self.add_case(
                suite,
                "every run is judged",
                Verdict::NotJudged,
                reason,
                &text::stderr_tail(&group.stderr),
            );
        }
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
            let lines: Vec<String> = details.split('\n').map(sanitize).collect();
            status.set_message(sanitize(message)).set_description(lines.join("\n"));
        }
        let mut case = TestCase::new(sanitize(name), status);
        case.set_classname(suite);
        match self.suites.last_mut() {
            Some(last) if last.name == suite => last.cases.push(case),
            _ => self.suites.push(Suite { name: suite.to_owned(), cases: vec![case] }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn characters_that_xml_forbids_are_escaped() {
        let mut report = Junit::default();
        report.add_case("suite", "a\u{fffe}", Verdict::Failed, "b\u{ffff}", "c\u{ffff}\nd\u{0}");
        let xml = report.into_xml();
        assert!(!xml.contains(['\u{fffe}', '\u{ffff}', '\0']) && xml.contains("c\\u{ffff}\nd"), "{xml}");
    }
}
