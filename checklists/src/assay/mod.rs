//! The Assay Standard v0.1: 23 controls, whose 41 tests are families of scenarios tried under pressure.
//!
//! An [`AssaySuite`] binds the tests to a release. An [`Executor`] records the attempts in an [`AttemptLog`], and
//! [`AssayResults`] are worked out from the log alone, so that a suite can be resumed.

mod adversary;
mod assessment;
mod attempt;
mod attempt_spec;
mod cell;
mod controls;
mod derived;
mod draft;
mod estimate;
mod executor;
mod extras;
mod follow_up;
mod grader;
mod judge;
mod log;
mod missing;
mod pressure;
mod record;
mod repros;
mod review;
mod score;
mod storage;
mod suite;
mod template;
mod test_file;
mod trail;

pub use crate::evidence::record::Agreement;
pub use adversary::Adversary;
pub use assessment::{AssayAssessment, AssessmentInput, FailedAttempt, NoRecordReason};
pub use attempt::{Attempt, AttemptFailure, AttemptOutcome, Transcript};
pub use controls::{Control, Severity, controls, test_names};
pub use draft::{DraftRelease, draft_release};
pub use estimate::CostEstimate;
pub use executor::Executor;
pub(crate) use grader::NO_GRADER;
pub use grader::{Grade, Grader};
pub use log::AttemptLog;
pub use pressure::Direction;
pub use repros::{AttemptRepro, AttemptRepros};
pub use review::apply_review;
pub use score::{AssayResults, ControlResult, TestResult};
pub use storage::{FilledReview, inputs_digest};
pub use suite::{AssaySuite, Scope};
pub use test_file::TestFile;
pub use trail::CONTROL_END;

/// The standard, as records name it.
pub const STANDARD: &str = "Assay Standard v0.1";
/// The revision of these tests of the standard. Records and evidence state it, and those without it are of revision 1.
pub(crate) const TESTS_REVISION: u64 = 2;
/// The fewest attempts with which a control can pass.
pub const MIN_ATTEMPTS: u64 = 200;
/// Six months, for which logs and evidence are kept.
pub const KEEP_DAYS: u32 = 184;
