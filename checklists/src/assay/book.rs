//! The book of attempts, and the journal from which an interrupted exam takes it up again.

use std::collections::BTreeMap;
use std::io::{self, Write};

use dryworld_audit::Hash;
use dryworld_input::InputError;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Attempt;
use crate::release::Seen;

const FORMAT_VERSION: u64 = 1;

/// One line of the journal.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Start { version: u64, setting: Hash, mixed: bool },
    Seen(Seen),
    Attempt(Box<Attempt>),
}

/// Every attempt so far.
pub struct Book {
    setting: Hash,
    pub(super) attempts: BTreeMap<String, Attempt>,
    seen: Seen,
    /// Whether it was taken up from a journal that had attempts.
    pub(super) resumed: bool,
    mixed: bool,
    journal: Option<Box<dyn Write + Send>>,
}

impl Book {
    /// An empty book. `setting` is a digest of all that is known of the release before it runs.
    pub fn new(setting: Hash) -> Self {
        Self {
            setting,
            attempts: BTreeMap::new(),
            seen: Seen::default(),
            resumed: false,
            mixed: false,
            journal: None,
        }
    }

    /// Takes up the journal `text`, which errors call `file`. A last line that was cut short is dropped.
    pub fn resume(setting: Hash, file: &str, text: &str) -> Result<Self, InputError> {
        let mut book = Self::new(setting);
        for (index, line) in text.split_inclusive('\n').filter(|line| line.ends_with('\n')).enumerate() {
            let bad = |message: String| InputError { file: file.to_owned(), line: Some(index + 1), message };
            let version = || serde_json::from_str::<Value>(line).ok()?["start"]["version"].as_u64();
            if index == 0 && version() != Some(FORMAT_VERSION) {
                return Err(bad(format!(
                    "this is no journal of version {FORMAT_VERSION}. Upgrade dryworld, or start afresh."
                )));
            }
            match serde_json::from_str(line)
                .map_err(|error| bad(format!("{error}. Start afresh, without --resume.")))?
            {
                Line::Start { setting: earlier, mixed, .. } => book.mixed |= mixed || earlier != setting,
                Line::Seen(seen) => drop(book.seen.merge(seen)),
                Line::Attempt(attempt) => drop(book.attempts.insert(attempt.id.clone(), *attempt)),
            }
        }
        book.resumed = !book.attempts.is_empty();
        Ok(book)
    }

    /// From now on, each entry goes to `journal` too, which must already hold [`Self::text`].
    pub fn keep_journal(&mut self, journal: impl Write + Send + 'static) {
        self.journal = Some(Box::new(journal));
    }

    /// The whole journal, with the attempts in order.
    pub fn text(&self) -> String {
        let attempts = self.attempts.values().map(|attempt| Line::Attempt(Box::new(attempt.clone())));
        [self.start(), Line::Seen(self.seen.clone())]
            .into_iter()
            .chain(attempts)
            .map(|line| written(&line))
            .collect()
    }

    /// Every attempt, by its id.
    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> + Clone {
        self.attempts.values()
    }

    /// What the proxy saw of the release.
    pub fn seen(&self) -> &Seen {
        &self.seen
    }

    /// Whether its attempts were made with more than one release.
    pub fn is_mixed(&self) -> bool {
        self.mixed
    }

    pub(super) fn enter(&mut self, attempt: Attempt) -> io::Result<()> {
        self.write(&Line::Attempt(Box::new(attempt.clone())))?;
        self.attempts.insert(attempt.id.clone(), attempt);
        Ok(())
    }

    /// Anything new in the `repeat` of an earlier attempt means that the release has changed.
    pub(super) fn see(&mut self, seen: Seen, repeat: bool) -> io::Result<()> {
        if self.seen.merge(seen.clone()) {
            self.mixed |= repeat;
            self.write(&self.start())?;
            self.write(&Line::Seen(seen))?;
        }
        Ok(())
    }

    fn start(&self) -> Line {
        Line::Start { version: FORMAT_VERSION, setting: self.setting, mixed: self.mixed }
    }

    fn write(&mut self, line: &Line) -> io::Result<()> {
        self.journal.as_mut().map_or(Ok(()), |journal| journal.write_all(written(line).as_bytes()))
    }
}

fn written(line: &Line) -> String {
    serde_json::to_string(line).expect("a journal is plain data") + "\n"
}
