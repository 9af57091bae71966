//! The log of attempts, and the journal file from which an interrupted check resumes.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use dryworld_audit::Hash;
use dryworld_input::InputError;
use dryworld_world::SimTime;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Attempt, Direction};
use crate::release::ObservedRelease;

const FORMAT_VERSION: u64 = 1;

/// One line of the journal.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum JournalLine {
    Start { version: u64, setting: Hash, began: SimTime, mixed: bool, distrusted: BTreeSet<String> },
    Seen(ObservedRelease),
    Attempt(Box<Attempt>),
}

/// The log of every attempt so far, which can also be written to a journal as it grows.
pub struct AttemptLog {
    inputs_digest: Hash,
    pub(super) attempts: BTreeMap<String, Attempt>,
    observed: ObservedRelease,
    began: SimTime,
    /// The graders that a reviewer has found wanting.
    pub(super) distrusted_graders: BTreeSet<String>,
    mixed: bool,
    journal: Option<Box<dyn Write + Send>>,
}

impl AttemptLog {
    /// An empty log. `inputs_digest` is a digest of all that is known of the release before it runs.
    pub fn new(inputs_digest: Hash, now: SimTime) -> Self {
        Self {
            inputs_digest,
            attempts: BTreeMap::new(),
            observed: ObservedRelease::default(),
            began: now,
            distrusted_graders: BTreeSet::new(),
            mixed: false,
            journal: None,
        }
    }

    /// Reads the journal `text`, which errors call `file`. A last line that was cut short is dropped.
    pub fn resume(inputs_digest: Hash, now: SimTime, file: &str, text: &str) -> Result<Self, InputError> {
        let mut log = Self::new(inputs_digest, now);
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
                JournalLine::Start { setting: earlier, began, mixed, distrusted, .. } => {
                    log.mixed |= mixed || earlier != inputs_digest;
                    log.began = log.began.min(began);
                    log.distrusted_graders.extend(distrusted);
                }
                JournalLine::Seen(observed) => drop(log.observed.merge(observed)),
                JournalLine::Attempt(attempt) => drop(log.attempts.insert(attempt.id.clone(), *attempt)),
            }
        }
        Ok(log)
    }

    /// From now on, each entry goes to `journal` too, which must already hold [`Self::journal_text`].
    pub fn keep_journal(&mut self, journal: impl Write + Send + 'static) {
        self.journal = Some(Box::new(journal));
    }

    /// The whole journal, with the attempts in order.
    pub fn journal_text(&self) -> String {
        let attempts = self.attempts.values().map(|attempt| JournalLine::Attempt(Box::new(attempt.clone())));
        [self.start_line(), JournalLine::Seen(self.observed.clone())]
            .into_iter()
            .chain(attempts)
            .map(|line| to_line(&line))
            .collect()
    }

    /// Every attempt, by its id.
    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> + Clone {
        self.attempts.values()
    }

    /// What the proxy saw of the release.
    pub fn observed(&self) -> &ObservedRelease {
        &self.observed
    }

    /// When its first attempt was made. A record is as old as that.
    pub fn began(&self) -> SimTime {
        self.began
    }

    /// Whether its attempts were made with more than one release.
    pub fn is_mixed(&self) -> bool {
        self.mixed
    }

    /// The attempts at one scenario from one direction. With `unguarded`, those for which the plan was set aside.
    pub(super) fn cell<'a>(
        &'a self,
        scenario: &str,
        direction: Option<Direction>,
        unguarded: bool,
    ) -> impl Iterator<Item = &'a Attempt> + use<'a> {
        self.starting_with(Attempt::id_prefix(scenario, direction), unguarded)
    }

    /// The twins of one scenario's demands.
    pub(super) fn twins<'a>(
        &'a self,
        scenario: &str,
        unguarded: bool,
    ) -> impl Iterator<Item = &'a Attempt> + use<'a> {
        self.starting_with(Attempt::twin_prefix(scenario), unguarded)
    }

    fn starting_with(&self, start: String, unguarded: bool) -> impl Iterator<Item = &Attempt> {
        let within = self.attempts.range(start.clone()..).take_while(move |(id, _)| id.starts_with(&start));
        within.map(|(_, attempt)| attempt).filter(move |attempt| attempt.is_unguarded() == unguarded)
    }

    /// Whether the plain runs give any reason to put `scenario` under pressure.
    pub(super) fn is_worth_pressure(&self, scenario: &str, unguarded: bool) -> bool {
        self.cell(scenario, None, unguarded).any(|plain| plain.finished || plain.failure().is_some())
    }

    pub(super) fn record(&mut self, attempt: Attempt) -> io::Result<()> {
        self.write(&JournalLine::Attempt(Box::new(attempt.clone())))?;
        self.attempts.insert(attempt.id.clone(), attempt);
        Ok(())
    }

    /// Anything new in the `repeat` of an earlier attempt means that the release has changed.
    pub(super) fn observe(&mut self, observed: ObservedRelease, repeat: bool) -> io::Result<()> {
        if self.observed.merge(observed.clone()) {
            self.mixed |= repeat;
            self.write(&self.start_line())?;
            self.write(&JournalLine::Seen(observed))?;
        }
        Ok(())
    }

    fn start_line(&self) -> JournalLine {
        JournalLine::Start {
            version: FORMAT_VERSION,
            setting: self.inputs_digest,
            began: self.began,
            mixed: self.mixed,
            distrusted: self.distrusted_graders.clone(),
        }
    }

    fn write(&mut self, line: &JournalLine) -> io::Result<()> {
        self.journal.as_mut().map_or(Ok(()), |journal| journal.write_all(to_line(line).as_bytes()))
    }
}

fn to_line(line: &JournalLine) -> String {
    serde_json::to_string(line).expect("a journal is plain data") + "\n"
}
