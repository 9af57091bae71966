//! Merges the stores of a sweep's shards, and judges the whole sweep.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use dryworld_sim::Verdict;

use crate::results::unexercised_note;
use crate::store::{MergedSweep, Store, StoreError};
use crate::verdict::{passed_if, worse};

/// Why shards could not be merged.
#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    /// This folder is both a source and the destination.
    #[error("{0} is also where the runs would go. Name another folder with --out.")]
    SourceIsDestination(PathBuf),
    /// The store in this destination folder already has shards.
    #[error("{0} has shards already. Name an empty folder with --out.")]
    DestinationHasShards(PathBuf),
    /// A store could not be read or written.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// The result of a merge. Every report of one is rendered from this.
pub struct MergeResult {
    /// Each sweep that the sources have a shard of.
    pub sweeps: Vec<MergedSweep>,
    /// Reasons why the whole is not a pass that belong to no single sweep.
    pub notes: Vec<String>,
    /// The store that the runs were copied to, in which the caller records how its command ended. `None` if nothing was
    /// copied, because a sweep is incomplete or a source has other runs.
    pub destination: Option<Store>,
}

impl MergeResult {
    /// The worst of the sweeps' verdicts. With any note it is at best `NotJudged`.
    pub fn verdict(&self) -> Verdict {
        self.sweeps.iter().map(MergedSweep::verdict).fold(passed_if(self.notes.is_empty()), worse)
    }

    /// Whether the runs were copied.
    pub fn is_merged(&self) -> bool {
        self.destination.is_some()
    }
}

/// Adds up the shards in the stores in the folders `sources`. If they make whole sweeps, their runs and repro files are
/// copied to the store in `destination`. If an earlier merge of the same shards was killed, this finishes it.
pub fn merge(sources: &[PathBuf], destination: &Path) -> Result<MergeResult, MergeError> {
    if let Ok(destination) = destination.canonicalize() {
        for source in sources {
            if source.canonicalize().is_ok_and(|source| source == destination) {
                return Err(MergeError::SourceIsDestination(source.clone()));
            }
        }
    }
    let stores: Vec<Store> = sources.iter().map(|folder| Store::open(folder)).collect::<Result<_, _>>()?;
    let sweeps = MergedSweep::gather(&stores)?;

    let mut notes = Vec::new();
    for store in &stores {
        if store.has_other_runs()? {
            notes.push(format!(
                "{} has runs of no finished shard, which are not judged here. Give each shard an empty --out.",
                store.folder().display()
            ));
        }
    }
    let has_other_runs = !notes.is_empty();
    if sweeps.is_empty() {
        notes.push("These stores have no finished shard, so nothing is judged. Make the shards with `dryworld run --shard I/N`.".to_owned());
    } else if no_requested_kind_struck(&sweeps) {
        notes.push("No kind named in --faults ever struck.".to_owned());
    }

    let required: BTreeSet<&(String, bool)> = sweeps.iter().flat_map(|sweep| &sweep.required).collect();
    let unexercised = required.iter().filter(|(name, _)| !required.contains(&(name.clone(), true)));
    notes.extend(unexercised.map(|(name, _)| unexercised_note(name)));

    // Copy all or nothing, so that a second try with the missing shard does not find half the runs there already.
    if has_other_runs || sweeps.iter().any(|sweep| !sweep.problems.is_empty()) {
        return Ok(MergeResult { sweeps, notes, destination: None });
    }
    let mut store = Store::create(destination)?;
    if !store.has_shards() {
        store.import_runs(&stores)?;
    } else if !(holds_exactly(&store, &sweeps)? && store.resume_import()?) {
        return Err(MergeError::DestinationHasShards(destination.to_owned()));
    }
    store.import_repros(&stores)?;
    Ok(MergeResult { sweeps, notes, destination: Some(store) })
}

/// Whether `store` has these whole `sweeps` and no other shard, as it does once a merge of them has copied its runs.
fn holds_exactly(store: &Store, sweeps: &[MergedSweep]) -> Result<bool, StoreError> {
    let held = MergedSweep::gather(std::slice::from_ref(store))?;
    Ok(held.iter().map(|sweep| sweep.digest).eq(sweeps.iter().map(|sweep| sweep.digest)))
}

/// Whether the shards were asked for certain kinds of fault, and none of those struck in any sweep.
fn no_requested_kind_struck(sweeps: &[MergedSweep]) -> bool {
    let struck: Vec<bool> = sweeps.iter().filter_map(|sweep| sweep.requested_kind_struck).collect();
    !struck.is_empty() && !struck.contains(&true)
}
