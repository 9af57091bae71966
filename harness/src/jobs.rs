//! How many runs a pool makes side by side.

use std::thread::available_parallelism;

use crate::AgentUnderTest;

/// How many more workers than cores an adaptive pool has, for the runs that wait for a model.
const EXTRA_WORKERS: usize = 30;

/// The number of a pool's workers, and whether all of them may run at once. A plain number converts to a fixed count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Jobs {
    workers: usize,
    /// Whether a run starts only when the cores, the memory and the model's server have room for it.
    pub(crate) is_adaptive: bool,
}

impl From<usize> for Jobs {
    fn from(workers: usize) -> Self {
        Self { workers: workers.max(1), is_adaptive: false }
    }
}

impl Jobs {
    /// The default for `agent`: side by side if its runs cannot affect each other, and otherwise one at a time.
    /// `is_isolation_demanded` says whether every scenario or recording that it will run demands isolation.
    pub fn default_for(agent: &AgentUnderTest, is_isolation_demanded: bool) -> Self {
        let AgentUnderTest::External(agent) = agent else { return cores().into() };
        let is_contained =
            (agent.isolation.always || is_isolation_demanded) && agent.isolation.allowed.is_empty();
        // A warm agent keeps its memory and its files, so a run can depend on which runs its process had before.
        if is_contained && agent.is_cold() && agent.listen.is_none() {
            Self { workers: cores() + EXTRA_WORKERS, is_adaptive: true }
        } else {
            1.into()
        }
    }

    /// The most runs that are ever in progress at once. It is at least 1.
    pub fn workers(self) -> usize {
        self.workers
    }

    /// These jobs, with no more workers than it takes for so many `runs`.
    pub fn at_most(self, runs: usize) -> Self {
        Self { workers: self.workers.min(runs).max(1), ..self }
    }
}

/// How many cores this process may use.
pub(crate) fn cores() -> usize {
    available_parallelism().map_or(1, usize::from)
}
