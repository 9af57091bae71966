//! How a command ends: its exit code, or the error that stopped it.

use std::process::ExitCode;

use dryworld_harness::HarnessError;
use dryworld_input::InputError;
use dryworld_report::ExportError;
use dryworld_report::terminal::warn;
use dryworld_runner::RunError;
use dryworld_runner::compare::CompareError;
use dryworld_runner::merge::MergeError;
use dryworld_runner::replay::SourceError;
use dryworld_runner::store::{CommandNote, Store, StoreError};
use dryworld_sim::Verdict;

/// The outcome of a command, which gives its exit code. They are ordered from best to worst, so `max` combines two.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Exit {
    Passed,
    NotJudged,
    Failed,
    BadInput,
}

impl Exit {
    pub(crate) fn code(self) -> u8 {
        match self {
            Self::Passed => 0,
            Self::Failed => 1,
            Self::BadInput => 2,
            Self::NotJudged => 3,
        }
    }

    /// The verdict that a report shows for this outcome.
    pub(crate) fn verdict(self) -> Verdict {
        match self {
            Self::Passed => Verdict::Passed,
            Self::Failed => Verdict::Failed,
            Self::NotJudged | Self::BadInput => Verdict::NotJudged,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        exit.code().into()
    }
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Passed => Self::Passed,
            Verdict::Failed => Self::Failed,
            Verdict::NotJudged => Self::NotJudged,
        }
    }
}

impl From<dryworld_checklists::Verdict> for Exit {
    fn from(verdict: dryworld_checklists::Verdict) -> Self {
        use dryworld_checklists::Verdict::{Failed, NotApplicable, NotJudged, Passed};
        match verdict {
            Passed | NotApplicable => Self::Passed,
            Failed => Self::Failed,
            NotJudged => Self::NotJudged,
        }
    }
}

/// Why a command could not do its job.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CliError {
    /// The command line asks for something that cannot be done.
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Harness(#[from] HarnessError),
    /// The request was sound, but the machine failed, so there is no verdict.
    #[error("{0}")]
    NotJudged(String),
    /// A record was changed after it was written.
    #[error("{0}")]
    Tampered(String),
}

impl CliError {
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::Usage(message.into())
    }

    pub(crate) fn exit(&self) -> Exit {
        match self {
            Self::Store(StoreError::Tampered(_)) | Self::Tampered(_) => Exit::Failed,
            Self::Harness(HarnessError::NoNamespaces(_) | HarnessError::ServiceNotIsolated) => Exit::BadInput,
            Self::Store(
                StoreError::Failed(..) | StoreError::Pruned(_) | StoreError::NotReproducible { .. },
            )
            | Self::Harness(_)
            | Self::NotJudged(_) => Exit::NotJudged,
            Self::Usage(_) | Self::Input(_) | Self::Store(_) => Exit::BadInput,
        }
    }
}

impl From<RunError> for CliError {
    fn from(error: RunError) -> Self {
        match error {
            RunError::Harness(error) => Self::Harness(error),
            RunError::Store(error) => Self::Store(error),
            RunError::BadCorpus(_) => Self::Usage(error.to_string()),
            RunError::CorpusNotWritten(..) | RunError::ReproNotWritten(..) => {
                Self::NotJudged(error.to_string())
            }
        }
    }
}

impl From<SourceError> for CliError {
    fn from(error: SourceError) -> Self {
        match error {
            SourceError::Input(error) => Self::Input(error),
            SourceError::Store(error) => Self::Store(error),
        }
    }
}

impl From<MergeError> for CliError {
    fn from(error: MergeError) -> Self {
        match error {
            MergeError::Store(error) => Self::Store(error),
            MergeError::SourceIsDestination(_) | MergeError::DestinationHasShards(_) => {
                Self::Usage(error.to_string())
            }
        }
    }
}

impl From<CompareError> for CliError {
    fn from(error: CompareError) -> Self {
        match error {
            CompareError::NewerBaseline(error) => Self::Input(error),
            CompareError::DuplicateScenario(_)
            | CompareError::TooManyRuns { .. }
            | CompareError::TooManyRunsToSave { .. }
            | CompareError::BadPath(..) => Self::Usage(error.to_string()),
            CompareError::ReleaseCutShort(..)
            | CompareError::ReleaseNotJudged(..)
            | CompareError::WriteFailed(..) => Self::NotJudged(error.to_string()),
        }
    }
}

impl From<ExportError> for CliError {
    fn from(error: ExportError) -> Self {
        Self::Usage(error.to_string())
    }
}

/// Prints an error that came after there was a verdict, and returns the exit that then applies. A violation still
/// outranks the error.
pub(crate) fn report_late_error(exit: Exit, afterwards: Result<(), CliError>) -> Exit {
    match afterwards {
        Ok(()) => exit,
        Err(error) => {
            warn("error", &error.to_string());
            exit.max(Exit::NotJudged)
        }
    }
}

/// Records in the store how the command ended. Call it last, since anything else may still change `exit`. If it fails,
/// the verdict stands, and the report shows a command that has not ended.
pub(crate) fn record_exit(store: &mut Store, exit: Exit, notes: &[CommandNote]) {
    if let Err(error) = store.end_command(exit.code(), notes) {
        warn("error", &error.to_string());
    }
}
