//! The errors that end a sweep, a search or a replay early.

use std::io;
use std::path::PathBuf;

use dryworld_harness::HarnessError;
use dryworld_input::InputError;

use crate::store::StoreError;

/// Why runs could not be made or saved. An agent that misbehaves is never an error: it gets a verdict.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// A run could not be made, or the user interrupted it.
    #[error(transparent)]
    Harness(#[from] HarnessError),
    /// The store could not be written.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The corpus that an earlier search left is not valid.
    #[error("{0} To search without this corpus, delete it or give --no-corpus.")]
    BadCorpus(InputError),
    /// The corpus could not be written to this file.
    #[error("cannot write {0}: {1}. Make room, or choose another folder with --out.")]
    CorpusNotWritten(PathBuf, io::Error),
    /// A repro file could not be written beside the store in this folder.
    #[error("cannot write a repro file in {0}: {1}. Make room, or choose another folder with --out.")]
    ReproNotWritten(PathBuf, io::Error),
}
