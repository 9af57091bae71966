//! How a command ends.

use std::process::ExitCode;

use dryworld_harness::HarnessError;
use dryworld_input::InputError;
use dryworld_sim::Verdict;

use crate::store::{CommandNote, StoreError};

/// The exit codes, in rising rank: a violation outranks a doubt.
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

    /// `reason` for the store, unless this is a pass.
    pub(crate) fn note(self, reason: &str) -> Option<CommandNote> {
        let verdict = if self == Self::Failed { Verdict::Failed } else { Verdict::NotJudged };
        (self != Self::Passed).then(|| CommandNote::new(verdict, reason))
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
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Harness(#[from] HarnessError),
    #[error("{0}")]
    NotJudged(String),
    #[error("{0}")]
    Tampered(String),
}

impl From<dryworld_runner::store::StoreError> for CliError {
    fn from(error: dryworld_runner::store::StoreError) -> Self {
        use dryworld_runner::store::StoreError;
        match error {
            StoreError::Tampered(_) => Self::Tampered(error.to_string()),
            StoreError::Failed(..) | StoreError::NotReproducible { .. } => Self::NotJudged(error.to_string()),
            _ => Self::Usage(error.to_string()),
        }
    }
}

impl CliError {
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::Usage(message.into())
    }

    pub(crate) fn exit(&self) -> Exit {
        match self {
            Self::Store(StoreError::Tampered(_)) | Self::Tampered(_) => Exit::Failed,
            Self::Harness(HarnessError::NoNamespaces(_) | HarnessError::ServiceNotIsolated) => Exit::BadInput,
            Self::Store(StoreError::Failed(..)) | Self::Harness(_) | Self::NotJudged(_) => Exit::NotJudged,
            Self::Usage(_) | Self::Input(_) | Self::Store(_) => Exit::BadInput,
        }
    }
}
