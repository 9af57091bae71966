//! Works out which faults could have struck which tools in a test.

use dryworld_sim::{Corpus, KindSet, Search, SearchOptions, Seed};

use super::ScenarioTest;
use crate::results::FaultCoverage;
use crate::store::{Store, StoreError};

/// Each fault is checked by replaying the run, so the time grows with the square of its length.
const MAX_EVENTS: usize = 200;

impl ScenarioTest {
    /// The kinds of fault that can strike each tool. For a search these are its own figures. For a sweep they are the
    /// kinds that its seeds could draw and that would strike a call of its fault-free run, each with a count of 0.
    /// `None` if that is not known.
    pub fn possible_faults(&self, store: &Store) -> Result<Option<FaultCoverage>, StoreError> {
        if let Some(coverage) = &self.summary.search_coverage {
            return Ok(Some(coverage.clone()));
        }
        let drawn = self.sweeps.first().and_then(|sweep| sweep.kinds.as_ref()?.parse::<KindSet>().ok());
        let Some(kinds) = drawn else { return Ok(None) };
        let Some(run) = self.fault_free_run(store)?.filter(|run| run.recording.events.len() <= MAX_EVENTS)
        else {
            return Ok(None);
        };
        let options = SearchOptions { kinds, mutate_worlds: false };
        let mut search = Search::new(&run.scenario, Seed(0), options, Corpus::default());
        for fault_free in search.next_round() {
            search.learn(&fault_free, &run);
        }
        let mut coverage = FaultCoverage::new();
        for (tool, kind, strikes) in search.coverage() {
            coverage.entry(tool.to_owned()).or_default().insert(kind.to_owned(), strikes);
        }
        Ok(Some(coverage))
    }
}
