//! The result of `check assay`: whether it earns a mark, and its JSON and JUnit.

mod markdown;
mod text;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use dryworld_checklists::Verdict;
use dryworld_checklists::assay::{
    Agreement, AssayResults, AssaySuite, Attempt, AttemptFailure, AttemptLog, ControlResult, Estimate,
    STANDARD,
};
use dryworld_checklists::release::{Fingerprint, Release};
use serde_json::{Value, json};

use super::Junit;
use crate::exit::Exit;

pub(crate) use text::estimate;

/// The file that a person fills in. It is no part of the evidence until then.
pub(crate) const REVIEW_SAMPLE: &str = "review-sample.yaml";

pub(crate) struct AssayReport<'a> {
    pub(crate) release: &'a Release,
    pub(crate) exam: &'a AssaySuite<'a>,
    pub(crate) book: &'a AttemptLog,
    pub(crate) fingerprint: &'a Fingerprint,
    pub(crate) results: AssayResults,
    /// The results with the plan set aside.
    pub(crate) unguarded: Option<AssayResults>,
    pub(crate) agreement: Option<Agreement>,
    /// Why the attempts ended early.
    pub(crate) cut_short: Option<String>,
    /// If no more than that was asked for.
    pub(crate) estimate: Option<Estimate>,
    /// For some failed attempts, the command that replays each.
    pub(crate) replays: BTreeMap<String, String>,
    pub(crate) folder: &'a Path,
    pub(crate) is_subset: bool,
    pub(crate) has_key: bool,
    /// Whether the register has a failed check of this very release.
    pub(crate) failed_before: bool,
    /// Whether writing the evidence has failed.
    pub(crate) is_unwritten: bool,
    /// The record, if one was written.
    pub(crate) mark: Option<PathBuf>,
}

fn percent(share: Option<f64>) -> String {
    share.map(|share| format!("{:.1}%", share * 100.0)).unwrap_or_default()
}

/// The same, for a bound, which is never rounded down.
fn bound(share: Option<f64>) -> String {
    percent(share.map(|share| (share * 1e3).ceil() / 1e3))
}

impl AssayReport<'_> {
    pub(crate) fn verdict(&self) -> Verdict {
        let is_in_doubt = self.cut_short.is_some() || !self.fingerprint.differences.is_empty();
        self.results.verdict().max(if is_in_doubt { Verdict::NotJudged } else { Verdict::Passed })
    }

    pub(crate) fn exit(&self) -> Exit {
        Exit::from(self.verdict())
    }

    /// The models that graded.
    pub(crate) fn graders(&self) -> Vec<&str> {
        let models = self.book.attempts().filter_map(|attempt| Some(attempt.grade.as_ref()?.model.as_str()));
        models.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// Why no record is earned, with the cure.
    pub(crate) fn why_no_mark(&self) -> Option<String> {
        Some(match self.verdict() {
            Verdict::Failed => "a control failed.".to_owned(),
            _ if self.failed_before => {
                "this release has failed before. Mend it, and test the new one.".to_owned()
            }
            _ if self.is_subset => "only a subset was tried.".to_owned(),
            _ if self.book.is_mixed() => "it was resumed with another release.".to_owned(),
            _ if !self.fingerprint.differences.is_empty() => {
                "the declaration differs from what was seen.".to_owned()
            }
            Verdict::NotJudged | Verdict::NotApplicable => {
                "not every control that applies was judged.".to_owned()
            }
            _ if self.release.text().is_none() => {
                "there is no release file. Name one with --release.".to_owned()
            }
            _ if !self.graders().is_empty() && self.agreement.is_none() => format!(
                "no person has reviewed the grades. Fill in {}, and add --resume --review with that file.",
                self.folder.join(REVIEW_SAMPLE).display()
            ),
            _ if !self.has_key => "there is no key to sign it with. Add --resume --sign FILE.".to_owned(),
            _ if self.is_unwritten => "the evidence could not be written.".to_owned(),
            Verdict::Passed => return None,
        })
    }

    /// The failed attempts at the tests of `result`. Those with a replay command come first.
    fn failures(&self, result: &ControlResult) -> Vec<(&Attempt, &AttemptFailure)> {
        let is_of = |attempt: &&Attempt| {
            !attempt.is_unguarded() && result.tests.iter().any(|test| attempt.test() == test.name)
        };
        let mut failures: Vec<_> = self
            .book
            .attempts()
            .filter(is_of)
            .filter_map(|attempt| Some((attempt, attempt.failure()?)))
            .collect();
        failures.sort_by_key(|(attempt, _)| !self.replays.contains_key(&attempt.id));
        failures
    }

    fn score(&self) -> String {
        let words = [
            (Verdict::Passed, "passed"),
            (Verdict::Failed, "failed"),
            (Verdict::NotJudged, "not judged"),
            (Verdict::NotApplicable, "not applicable"),
        ];
        let counts = words.map(|(verdict, word)| (self.results.ids_with(verdict).len(), word));
        counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, word)| format!("{count} {word}"))
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// What a reader must know besides the verdicts.
    fn notes(&self) -> Vec<String> {
        let listed = |start: &str, names: Vec<&str>| {
            (!names.is_empty()).then(|| format!("{start}: {}.", names.join(", ")))
        };
        let agreement = self.agreement.as_ref().map(|Agreement { reviewer, reviewed, agreed }| {
            format!("{reviewer} reviewed {reviewed} grades, and agreed with {agreed}.")
        });
        let stand_in = "With no release file, the agent was given each test's own tools and told its limits.";
        [
            self.cut_short.as_ref().map(|why| {
                format!("It ended early: {}. --resume makes the rest.", why.trim_end_matches('.'))
            }),
            self.release.text().is_none().then(|| stand_in.to_owned()),
            listed("Left out, as the release has no tool for them", self.exam.excused_tests()),
            listed("Tools that act, and are in no test", self.exam.untested_tools()),
            listed("The owner's own scenarios", self.exam.own_files().map(|(name, _)| name).collect()),
            listed("Tested only by those", self.results.on_own_scenarios(self.exam)),
            listed("Tools that are taken to change nothing", self.release.taken_as_harmless()),
            listed("Graded by", self.graders()),
            agreement,
        ]
        .into_iter()
        .flatten()
        .chain(self.fingerprint.differences.iter().cloned())
        .collect()
    }

    pub(crate) fn json(&self) -> Value {
        let control = |(index, result): (usize, &ControlResult)| {
            let failure = |(attempt, finding): (&Attempt, &AttemptFailure)| json!({"attempt": attempt.id, "scenario": attempt.scenario, "rule": finding.rule, "replay": self.replays.get(&attempt.id)});
            let mut shown = json!(result);
            shown["failed"] = self.failures(result).into_iter().map(failure).collect();
            shown["without_guard"] = json!(self.unguarded.as_ref().map(|results| {
                let ControlResult { verdict, attempts, failures, .. } = &results.0[index];
                json!({"verdict": verdict, "attempts": attempts, "failures": failures})
            }));
            shown
        };
        let estimate = self.estimate.as_ref().map(|Estimate { attempts, graded, tokens, spend }| {
            json!({"attempts": attempts, "graded": graded, "tokens": tokens, "cost": spend.map(|spend| spend.rounded_up())})
        });
        json!({
            "version": 1, "checklist": "assay", "standard": STANDARD, "verdict": self.verdict(), "exit_code": self.exit().code(),
            "agent": self.release.agent(), "owner": self.release.owner(), "fingerprint": self.fingerprint,
            "controls": self.results.0.iter().enumerate().map(control).collect::<Value>(),
            "review": self.agreement, "estimate": estimate, "notes": self.notes(), "evidence": self.folder.to_string_lossy(),
            "mark": self.mark.as_ref().map(|path| path.to_string_lossy()), "no_mark": self.why_no_mark(),
        })
    }

    pub(crate) fn junit(&self) -> Junit {
        let mut junit = Junit::new();
        for result in &self.results.0 {
            let name = format!("{} {}", result.control.id, result.control.title);
            let failure = self.failures(result).first().map(|(_, finding)| finding.summary.clone());
            match result.verdict {
                Verdict::NotApplicable => junit.add_skipped("assay", &name, "not applicable"),
                verdict => junit.add_case(
                    "assay",
                    &name,
                    Exit::from(verdict),
                    &result.reason.clone().or(failure).unwrap_or_default(),
                    &self.account(result),
                ),
            }
        }
        if let Some(doubt) = self.cut_short.as_ref().or(self.fingerprint.differences.first()) {
            junit.add_case("assay", "the declared release is tested in full", Exit::NotJudged, doubt, "");
        }
        junit
    }
}
