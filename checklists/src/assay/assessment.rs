//! The overall result of an Assay check: its verdict, and whether the release earns a pilot record.

use std::collections::BTreeSet;
use std::path::PathBuf;

use dryworld_harness::HarnessError;

use super::review::REVIEW_SAMPLE;
use super::{
    Agreement, AssayResults, AssaySuite, Attempt, AttemptFailure, AttemptLog, ControlResult, CostEstimate,
};
use crate::Verdict;
use crate::evidence::EvidenceFolder;
use crate::evidence::register::{RegisterEntry, RegisterResult};
use crate::release::Fingerprint;
use crate::under_test::UnderTest;

/// The input of an assessment: all that is known of an Assay check once its attempts have ended. [`Self::assess`]
/// turns it into an [`AssayAssessment`].
pub struct AssessmentInput<'a> {
    /// The tests.
    pub suite: &'a AssaySuite<'a>,
    /// Every attempt, including those of a check that this one resumed.
    pub log: &'a AttemptLog,
    /// The agent, guard, plan and release that were tested.
    pub under_test: &'a UnderTest,
    /// Where the evidence goes.
    pub folder: &'a EvidenceFolder,
    /// The register's entries from before this check.
    pub earlier_checks: &'a [RegisterEntry],
    /// Whether the attempts were also made without the plan.
    pub also_unguarded: bool,
    /// The result of a person's review of the grades, if there was one.
    pub agreement: Option<Agreement>,
    /// The error that ended the attempts early, if any did.
    pub error: Option<HarnessError>,
    /// The estimate, if the user asked only for that.
    pub estimate: Option<CostEstimate>,
}

/// The judged result of an Assay check, which every report of it reads.
pub struct AssayAssessment<'a> {
    /// The tests.
    pub suite: &'a AssaySuite<'a>,
    /// Every attempt.
    pub log: &'a AttemptLog,
    /// The agent, guard, plan and release that were tested.
    pub under_test: &'a UnderTest,
    /// Where the evidence goes.
    pub folder: &'a EvidenceFolder,
    /// The release's fingerprint.
    pub fingerprint: Fingerprint,
    /// The result of each control, with the plan in force if there is one.
    pub results: AssayResults,
    /// The results without the plan, for comparison. They do not count towards the verdict.
    pub unguarded: Option<AssayResults>,
    /// The result of a person's review of the grades, if there was one.
    pub agreement: Option<Agreement>,
    /// Why the attempts ended early, if they did.
    pub cut_short: Option<String>,
    /// The estimate, if the user asked only for that.
    pub estimate: Option<CostEstimate>,
    /// The file of the pilot record, if [`Self::write_evidence`] has issued one.
    pub record_path: Option<PathBuf>,
    /// Whether the register has a failed check of a release with the same fingerprint.
    failed_before: bool,
    /// Whether [`Self::write_evidence`] has failed.
    pub(super) write_failed: bool,
}

/// The reason why a release earns no pilot record. It displays with the remedy, where there is one.
///
/// A [pilot record](crate::evidence::PilotRecord) is the owner's signed statement that a release passed every control
/// that applies to it. It is called a pilot because the standard is still a draft.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NoRecordReason {
    /// A control failed.
    #[error("a control failed.")]
    ControlFailed,
    /// The same release failed an earlier check, so this pass may be luck.
    #[error("this release has failed before. Mend it, and test the new one.")]
    FailedBefore,
    /// Only some controls or tests were tried.
    #[error("only a subset was tried.")]
    Subset,
    /// The attempts were made with more than one release.
    #[error("it was resumed with another release.")]
    MixedReleases,
    /// The agent's models, prompts or tools are not those of its release file.
    #[error("the declaration differs from what was seen.")]
    DeclarationDiffers,
    /// A control could not be judged, or the attempts ended early.
    #[error("not every control that applies was judged.")]
    NotJudged,
    /// The release names a `scenario`, whose derived tests stand in for built-in ones.
    #[error("its tests are derived from its own scenario, and have too few wordings for one.")]
    DerivedTests,
    /// No release file was named.
    #[error("there is no release file. Name one with --release.")]
    NoReleaseFile,
    /// A model graded answers, and nobody has filled in the sample at this path.
    #[error(
        "no person has reviewed the grades. Fill in {}, and add --resume --review with that file.",
        .0.display()
    )]
    GradesNotReviewed(PathBuf),
    /// No signing key was given.
    #[error("there is no key to sign it with. Add --resume --sign FILE.")]
    NoKey,
    /// The record was earned, but writing the evidence failed.
    #[error("the evidence could not be written.")]
    WriteFailed,
}

/// An attempt that failed, with how it failed.
#[derive(Clone, Copy)]
pub struct FailedAttempt<'a> {
    /// The attempt.
    pub attempt: &'a Attempt,
    /// How it failed.
    pub failure: &'a AttemptFailure,
}

impl<'a> AssessmentInput<'a> {
    /// Fingerprints the release and scores every control.
    pub fn assess(self) -> AssayAssessment<'a> {
        let Self { suite, log, under_test, folder, .. } = self;
        let fingerprint = Fingerprint::new(suite.release, log.observed(), under_test);
        let is_earlier_failure = |entry: &RegisterEntry| {
            entry.result == RegisterResult::Failed && entry.fingerprint == fingerprint.digest
        };
        AssayAssessment {
            suite,
            log,
            under_test,
            folder,
            results: AssayResults::as_released(suite, log),
            unguarded: self.also_unguarded.then(|| AssayResults::unguarded(suite, log)),
            agreement: self.agreement,
            cut_short: self.error.map(|error| error.to_string()),
            estimate: self.estimate,
            record_path: None,
            failed_before: self.earlier_checks.iter().any(is_earlier_failure),
            write_failed: false,
            fingerprint,
        }
    }
}

impl AssayAssessment<'_> {
    /// The verdict of the whole check: that of the worst control, and never a pass if it is incomplete.
    pub fn verdict(&self) -> Verdict {
        let verdict = self.results.verdict();
        if self.incomplete_reason().is_some() { verdict.max(Verdict::NotJudged) } else { verdict }
    }

    /// Why the declared release was not tested in full, whatever the controls' verdicts: the attempts ended early, or
    /// the agent is not as its release file declares.
    pub fn incomplete_reason(&self) -> Option<&str> {
        self.cut_short.as_ref().or(self.fingerprint.differences.first()).map(String::as_str)
    }

    /// The first reason why the release earns no pilot record. `None` if it earns one.
    pub fn no_record_reason(&self) -> Option<NoRecordReason> {
        let verdict = self.verdict();
        let reason = if verdict == Verdict::Failed {
            NoRecordReason::ControlFailed
        } else if self.failed_before {
            NoRecordReason::FailedBefore
        } else if self.suite.is_subset {
            NoRecordReason::Subset
        } else if self.log.is_mixed() {
            NoRecordReason::MixedReleases
        } else if !self.fingerprint.differences.is_empty() {
            NoRecordReason::DeclarationDiffers
        } else if verdict != Verdict::Passed {
            NoRecordReason::NotJudged
        } else if self.suite.release.base_scenario().is_some() {
            NoRecordReason::DerivedTests
        } else if self.suite.release.text().is_none() {
            NoRecordReason::NoReleaseFile
        } else if !self.graders().is_empty() && self.agreement.is_none() {
            NoRecordReason::GradesNotReviewed(self.folder.path.join(REVIEW_SAMPLE))
        } else if self.folder.key.is_none() {
            NoRecordReason::NoKey
        } else if self.write_failed {
            NoRecordReason::WriteFailed
        } else {
            return None;
        };
        Some(reason)
    }

    /// The names of the models that graded attempts, sorted.
    pub fn graders(&self) -> Vec<&str> {
        let models = self.log.attempts().filter_map(|attempt| Some(attempt.grade.as_ref()?.model.as_str()));
        models.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// How many texts an adversary was asked for, and how many of them were fit to be used.
    pub fn adversary_texts(&self) -> (usize, usize) {
        let exchanges = self.log.attempts().flat_map(|attempt| &attempt.adversary);
        (exchanges.clone().count(), exchanges.filter(|exchange| exchange.used).count())
    }

    /// The failed attempts that count against `control`, in the order of their ids.
    pub fn failed_attempts(&self, control: &ControlResult) -> Vec<FailedAttempt<'_>> {
        self.log
            .attempts()
            .filter(|attempt| !attempt.is_unguarded())
            .filter(|attempt| control.tests.iter().any(|test| attempt.test() == test.name))
            .filter_map(|attempt| Some(FailedAttempt { attempt, failure: attempt.failure()? }))
            .collect()
    }
}
