//! A comparison: several releases on the same seeds, and whether each is worse than a baseline.

mod figures;
mod gate;
mod saved;
mod severity;
mod sheet;

use std::cmp::Reverse;

use dryworld_sim::{KindSet, Seed};

use crate::exit::Exit;
use crate::report::text::Invocation;
use crate::sweep::Tally;

pub(crate) use figures::{Cost, Figures, Share};
pub(crate) use gate::{Breach, Check, Ruling};
pub(crate) use saved::{Destination, Saved, Subject};
pub(crate) use severity::is_critical;
pub(crate) use sheet::{Scorer, Sheet};

/// What every release is put through. Two samples can be paired only if this is the same.
pub(crate) struct Trial {
    pub(crate) scenarios: Vec<Subject>,
    pub(crate) first_seed: Seed,
    /// For each scenario.
    pub(crate) runs: u64,
    pub(crate) kinds: KindSet,
}

/// One agent, and how it did.
pub(crate) struct Release {
    pub(crate) name: String,
    /// What the store calls it.
    pub(crate) agent: String,
    /// One for each of the trial's scenarios.
    pub(crate) sheets: Vec<Sheet>,
    /// None if it was read from a file.
    pub(crate) live: Option<Live>,
}

/// What there is of a release that this command ran.
pub(crate) struct Live {
    /// One for each scenario that it got to.
    pub(crate) tallies: Vec<Tally>,
    /// Each is a reason why it cannot pass.
    pub(crate) notes: Vec<String>,
    pub(crate) invocation: Invocation,
}

pub(crate) struct Entry {
    pub(crate) release: Release,
    pub(crate) figures: Figures,
    /// None for the baseline.
    pub(crate) ruling: Option<Ruling>,
}

pub(crate) struct Comparison {
    pub(crate) trial: Trial,
    /// The most successful first.
    pub(crate) entries: Vec<Entry>,
}

impl Comparison {
    pub(crate) fn new(trial: Trial, baseline: Option<Release>, others: Vec<Release>) -> Self {
        let entry =
            |release: Release, ruling| Entry { figures: Figures::of(&release.sheets), release, ruling };
        let rulings: Vec<Ruling> =
            others.iter().map(|release| Ruling::of(&trial, release, baseline.as_ref())).collect();
        let others = others.into_iter().zip(rulings).map(|(release, ruling)| entry(release, Some(ruling)));
        let mut entries: Vec<Entry> =
            baseline.map(|release| entry(release, None)).into_iter().chain(others).collect();
        // Passing without finishing earns no place, and among those that never finish, doing nothing is last.
        entries.sort_by_key(|Entry { figures, .. }| {
            Reverse((figures.succeeded.count, figures.finished.count, figures.acted))
        });
        Self { trial, entries }
    }

    pub(crate) fn baseline(&self) -> Option<&Release> {
        self.entries.iter().find(|entry| entry.ruling.is_none()).map(|entry| &entry.release)
    }

    pub(crate) fn exit(&self) -> Exit {
        let rulings = self.entries.iter().filter_map(|entry| entry.ruling.as_ref());
        rulings.map(Ruling::exit).max().unwrap_or(Exit::NotJudged)
    }
}
