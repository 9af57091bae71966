//! Runs the releases of a comparison, one after another.

use dryworld_sim::Faults;

use super::{BaselineWriter, CompareError, Comparison, ComparisonSetup, LiveResults, Release};
use crate::driver::TestDriver;
use crate::observer::Observer;
use crate::results::{Invocation, RunTable, RunTableBuilder};
use crate::store::{CommandNote, Store};
use crate::sweep::Sweep;

/// A release that has yet to be run.
pub struct Candidate {
    /// Its name, which no other candidate may have.
    pub name: String,
    /// The driver of its agent. Its faults are replaced by those of the comparison.
    pub driver: TestDriver,
    /// The arguments with which a later command reaches this agent and its store.
    pub invocation: Invocation,
}

/// The choice of the release that the others are held to.
pub enum Baseline {
    /// There is none, so a release passes only if it violates nothing.
    None,
    /// The first candidate. It runs first so that the others' new failures can be told from those that it shares.
    FirstCandidate,
    /// A release that was read from a file.
    Saved(Release),
}

/// The store of a candidate that has run, in which the caller records how the command ended.
pub struct CandidateStore {
    /// The store, with the candidate's runs.
    pub store: Store,
    /// The reasons why the candidate did not pass.
    pub notes: Vec<CommandNote>,
}

/// Everything that [`run_comparison`] returns.
pub struct FinishedComparison {
    /// The result.
    pub comparison: Comparison,
    /// One store for each candidate.
    pub stores: Vec<CandidateStore>,
    /// Whether the baseline file was written. `Ok` too if none was asked for.
    pub saved: Result<(), CompareError>,
}

/// Runs each of the `candidates` as `setup` says, saves their scores if there is a `writer`, and compares them.
pub fn run_comparison(
    setup: ComparisonSetup,
    baseline: Baseline,
    candidates: Vec<Candidate>,
    writer: Option<&BaselineWriter>,
    observer: &mut dyn Observer,
) -> FinishedComparison {
    let first_is_baseline = matches!(baseline, Baseline::FirstCandidate);
    let mut baseline = match baseline {
        Baseline::Saved(release) => Some(release),
        Baseline::None | Baseline::FirstCandidate => None,
    };
    let mut others = Vec::new();
    let mut named_stores = Vec::new();
    for mut candidate in candidates {
        let release = candidate.run(&setup, baseline.as_ref(), observer);
        named_stores.push((candidate.name, candidate.driver.into_store()));
        if first_is_baseline && baseline.is_none() {
            baseline = Some(release);
        } else {
            others.push(release);
        }
    }

    let live: Vec<&Release> =
        baseline.iter().chain(&others).filter(|release| release.live.is_some()).collect();
    let saved = writer.map_or(Ok(()), |writer| writer.write(&setup, &live));
    let comparison = Comparison::new(setup, baseline, others);
    let stores = named_stores
        .into_iter()
        .map(|(name, store)| CandidateStore { store, notes: comparison.notes_against(&name) })
        .collect();
    FinishedComparison { comparison, stores, saved }
}

impl Candidate {
    /// Sweeps every scenario, and scores each run. A warm agent has ended by the time that this returns.
    fn run(
        &mut self,
        setup: &ComparisonSetup,
        baseline: Option<&Release>,
        observer: &mut dyn Observer,
    ) -> Release {
        observer.release_started(&self.name);
        self.driver.config.faults = Faults::Drawn(setup.kinds);
        let sweep = Sweep { first_seed: setup.first_seed, runs: setup.runs, keep_passed: true };
        let blank_table = || RunTable::blank(setup.first_seed, setup.runs);
        let mut baseline_tables = baseline.into_iter().flat_map(|baseline| baseline.tables.iter().cloned());
        let mut results = self.driver.sweep_with_tables(&sweep, observer, || {
            Some(RunTableBuilder { table: blank_table(), baseline: baseline_tables.next() })
        });

        let builders = results.scenarios.iter_mut().filter_map(|result| result.table_builder.take());
        let mut tables: Vec<RunTable> = builders.map(|builder| builder.table).collect();
        // After an error, the scenarios that were never started have all their runs missing.
        tables.resize_with(setup.scenarios.len(), blank_table);
        Release {
            name: self.name.clone(),
            agent: self.driver.config.agent_label.clone(),
            tables,
            live: Some(LiveResults {
                results: results.scenarios,
                notes: results.notes,
                invocation: self.invocation.clone(),
            }),
        }
    }
}
