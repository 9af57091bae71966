//! The errors of a comparison.

use std::io;
use std::path::PathBuf;

use dryworld_input::InputError;

use crate::numbers::number;

/// Why a comparison could not be set up, or could not be saved as a baseline.
#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    /// Two scenarios have this name, so their runs could not be told apart.
    #[error("two scenarios are called {0}. Drop one, or rename it.")]
    DuplicateScenario(String),
    /// There are more runs than can be held in memory.
    #[error("a comparison holds {} runs in all, not {}. Lower --runs.", number(*.limit), number(*.runs))]
    TooManyRuns {
        /// The number of runs, over all releases and scenarios.
        runs: u64,
        /// The most that are allowed.
        limit: u64,
    },
    /// There are more runs than fit in a baseline file.
    #[error("--save holds {} runs in all, not {}. Lower --runs.", number(*.limit), number(*.runs))]
    TooManyRunsToSave {
        /// The number of runs, over all releases and scenarios.
        runs: u64,
        /// The most that are allowed.
        limit: u64,
    },
    /// No file can be written at this path. This is found before any run is made.
    #[error("cannot write {0}: {1}. Choose another path.")]
    BadPath(PathBuf, io::Error),
    /// The file to be replaced was saved by a newer dryworld.
    #[error(transparent)]
    NewerBaseline(InputError),
    /// This file was not written, because the release of this name has runs that were never made.
    #[error("{0} was not written: {1} was cut short. Run the comparison to its end.")]
    ReleaseCutShort(PathBuf, String),
    /// This file was not written, because no run of the release of this name was judged.
    #[error("{0} was not written: no run of {1} was judged.")]
    ReleaseNotJudged(PathBuf, String),
    /// Writing this file failed after the runs had been made.
    #[error("{0} was not written: {1}.")]
    WriteFailed(PathBuf, io::Error),
}
