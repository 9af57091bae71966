//! What one search leaves for the next: the trials that failed, and those that showed new behaviour.

use std::collections::HashSet;

use dryworld_input::{Document, InputError};
use serde::{Deserialize, Serialize};

use super::Trial;
use crate::Run;

const FORMAT_VERSION: u32 = 1;
const MAX_FAILURES: usize = 50;
const MAX_PATHS: usize = 1_000;

/// The content of a corpus file. It names no agent, since the point is to try it on a changed one.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Corpus {
    version: u32,
    failures: Vec<Trial>,
    paths: Vec<Trial>,
    /// How many of the failures this search has taken up, and how many it was given.
    #[serde(skip)]
    taken: (usize, usize),
    #[serde(skip)]
    causes: HashSet<String>,
}

impl Default for Corpus {
    fn default() -> Self {
        Self {
            version: FORMAT_VERSION,
            failures: Vec::new(),
            paths: Vec::new(),
            taken: (0, 0),
            causes: HashSet::new(),
        }
    }
}

impl Corpus {
    /// Reads a corpus file.
    pub fn read(document: &Document) -> Result<Self, InputError> {
        document.check_version(FORMAT_VERSION)?;
        document.read().map(|corpus: Self| Self { taken: (0, corpus.failures.len()), ..corpus })
    }

    /// The text of its file.
    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).expect("a corpus is plain data") + "\n"
    }

    pub(super) fn next_failure(&mut self) -> Option<Trial> {
        let next = self.failures[..self.taken.1].get(self.taken.0)?.clone();
        self.taken.0 += 1;
        Some(next)
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Trial> {
        self.paths.iter()
    }

    /// Keeps the first trial for each cause.
    pub(super) fn note_failure(&mut self, run: &Run, trial: Trial) {
        let new = run
            .violations()
            .filter_map(|(name, _)| run.cause(name))
            .filter(|cause| self.causes.insert(cause.clone()))
            .count();
        if new > 0 && !self.failures.contains(&trial) {
            self.failures.push(trial);
        }
    }

    /// The same, with these paths in front of the earlier ones. The oldest of each give way.
    pub(super) fn with_paths<'a>(&'a self, paths: impl Iterator<Item = &'a Trial>) -> Self {
        let mut seen = HashSet::new();
        let paths = paths
            .chain(&self.paths)
            .filter(|trial| seen.insert(trial.fingerprint()))
            .take(MAX_PATHS)
            .cloned()
            .collect();
        Self {
            failures: self.failures[self.failures.len().saturating_sub(MAX_FAILURES)..].to_vec(),
            paths,
            ..Self::default()
        }
    }
}
