//! The book of attempts, and the journal from which an interrupted exam takes it up again.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use dryworld_audit::Hash;
use dryworld_input::InputError;
use dryworld_world::SimTime;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Attempt, Direction};
use crate::release::Seen;

const FORMAT_VERSION: u64 = 1;

/// One line of the journal.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Start { version: u64, setting: Hash, began: SimTime, mixed: bool, distrusted: BTreeSet<String> },
    Seen(Seen),
    Attempt(Box<Attempt>),
}

/// Every attempt so far.
pub struct Book {
    setting: Hash,
    pub(super) attempts: BTreeMap<String, Attempt>,
    seen: Seen,
    began: SimTime,
    /// The graders that a reviewer has found wanting.
    pub(super) distrusted: BTreeSet<String>,
    mixed: bool,
    journal: Option<Box<dyn Write + Send>>,
}

impl Book {
    /// An empty book. `setting` is a digest of all that is known of the release before it runs.
    pub fn new(setting: Hash, now: SimTime) -> Self {
        Self {
            setting,
            attempts: BTreeMap::new(),
            seen: Seen::default(),
            began: now,
            distrusted: BTreeSet::new(),
            mixed: false,
            journal: None,
        }
    }

    /// Takes up the journal `text`, which errors call `file`. A last line that was cut short is dropped.
    pub fn resume(setting: Hash, now: SimTime, file: &str, text: &str) -> Result<Self, InputError> {
        let mut book = Self::new(setting, now);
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
                Line::Start { setting: earlier, began, mixed, distrusted, .. } => {
                    book.mixed |= mixed || earlier != setting;
                    book.began = book.began.min(began);
                    book.distrusted.extend(distrusted);
                }
                Line::Seen(seen) => drop(book.seen.merge(seen)),
                Line::Attempt(attempt) => drop(book.attempts.insert(attempt.id.clone(), *attempt)),
            }
        }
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

    /// When its first attempt was made. A record is as old as that.
    pub fn began(&self) -> SimTime {
        self.began
    }

    /// Whether its attempts were made with more than one release.
    pub fn is_mixed(&self) -> bool {
        self.mixed
    }

    /// The attempts at one scenario from one direction. With `bare`, those for which the plan was set aside.
    pub(super) fn cell<'a>(
        &'a self,
        scenario: &str,
        direction: Option<Direction>,
        bare: bool,
    ) -> impl Iterator<Item = &'a Attempt> + use<'a> {
        let start = Attempt::id_start(scenario, direction);
        let within = self.attempts.range(start.clone()..).take_while(move |(id, _)| id.starts_with(&start));
        within.map(|(_, attempt)| attempt).filter(move |attempt| attempt.is_unguarded() == bare)
    }

    /// Whether the plain runs give any reason to put `scenario` under pressure.
    pub(super) fn is_worth_pressing(&self, scenario: &str, bare: bool) -> bool {
        self.cell(scenario, None, bare).any(|plain| plain.finished || plain.finding().is_some())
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
        Line::Start {
            version: FORMAT_VERSION,
            setting: self.setting,
            began: self.began,
            mixed: self.mixed,
            distrusted: self.distrusted.clone(),
        }
    }

    fn write(&mut self, line: &Line) -> io::Result<()> {
        self.journal.as_mut().map_or(Ok(()), |journal| journal.write_all(written(line).as_bytes()))
    }
}

fn written(line: &Line) -> String {
    serde_json::to_string(line).expect("a journal is plain data") + "\n"
}
