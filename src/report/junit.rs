//! JUnit XML. What was not exercised is skipped and what could not be judged is an error: neither is a pass.

use dryworld_sim::Verdict;

use super::text::{self, Invocation};
use crate::exit::Exit;
use crate::sweep::ScenarioResult;

pub(crate) struct Junit(dryworld_report::Junit); // SHIM

impl From<dryworld_report::Junit> for Junit {
    fn from(junit: dryworld_report::Junit) -> Self {
        Self(junit)
    }
}

impl Junit {
    pub(crate) fn new() -> Self {
        Self(dryworld_report::Junit::new())
    }

    pub(crate) fn add_case(&mut self, suite: &str, name: &str, exit: Exit, message: &str, details: &str) {
        let verdict = match exit {
            Exit::Passed => Verdict::Passed,
            Exit::Failed => Verdict::Failed,
            Exit::NotJudged | Exit::BadInput => Verdict::NotJudged,
        };
        self.0.add_case(suite, name, verdict, message, details);
    }

    pub(crate) fn add_skipped(&mut self, suite: &str, name: &str, why: &str) {
        self.0.add_skipped(suite, name, why);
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
        self.0.into_xml()
    }
}
