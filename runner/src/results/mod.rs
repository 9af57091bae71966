//! The results of a sweep or a search. Every report of one is rendered from these types.

mod divergence;
mod failure;
mod forecast;
mod models;
mod network;
mod rates;
mod run_table;
mod scenario;
mod search;
mod summary;

use dryworld_sim::{RECOVERS, Verdict};

use crate::verdict::{passed_if, worse};

pub use divergence::Divergence;
pub use failure::Failure;
pub use forecast::CostForecast;
pub use models::ModelUsage;
pub use network::{NetworkUsage, describe_network, network_name};
pub use rates::{PassK, UnguidedRates};
pub use run_table::RunTable;
pub(crate) use run_table::{MILLION, RunScore, RunTableBuilder};
pub use scenario::{AgentErrors, InvariantCounts, NotJudgedGroup, RunSummary, ScenarioResult};
pub use search::{SearchEnd, SearchStats};
pub(crate) use summary::ReplaySummary;
pub use summary::{
    CheckSummary, ComparisonSummary, FailureSummary, FaultCoverage, NotJudgedSummary, RateSummary,
    ReleaseSummary, ScenarioSummary,
};

/// The number of the extra fault-free run, which a sweep makes if its own runs leave out seed 0. All other runs are
/// numbered from 1. This run can fail a sweep, but it is in none of the counts or rates.
pub const FAULT_FREE_RUN: u64 = 0;

/// The results of testing one agent on one or more scenarios.
#[derive(Default)]
pub struct TestResults {
    /// One result for each scenario that was started, in order.
    pub scenarios: Vec<ScenarioResult>,
    /// Reasons why the test is not a pass that belong to no single scenario, such as an interruption.
    pub notes: Vec<String>,
    /// Whether these runs are only one shard of a larger sweep.
    pub is_one_shard: bool,
}

impl TestResults {
    /// The worst of the scenarios' verdicts. With any note it is at best `NotJudged`.
    pub fn verdict(&self) -> Verdict {
        self.scenarios.iter().map(ScenarioResult::verdict).fold(passed_if(self.notes.is_empty()), worse)
    }

    /// The reasons why the stored runs must not be read as a pass, even if every one of them passed.
    pub fn caveats(&self) -> Vec<&str> {
        let mut caveats: Vec<&str> = self.notes.iter().map(String::as_str).collect();
        if caveats.is_empty() && self.scenarios.iter().any(|result| result.incomplete) {
            caveats.push("It was cut short: a budget ran out, or a search ended before its first fault.");
        }
        if self.is_one_shard {
            caveats.push("This is one shard of a sweep. `dryworld merge` judges the whole.");
        }
        caveats
    }
}

/// The note for a required `invariant` that no run has put to the test.
pub(crate) fn unexercised_note(invariant: &str) -> String {
    let cure = if invariant == RECOVERS {
        "It needs a run whose only fault is an error, a rate-limit, a slow reply or a timeout that is safe to retry"
    } else {
        "Try more --runs, other --faults, or another scenario"
    };
    format!("{invariant} is required, and no run exercised it. {cure}.")
}

/// The command-line arguments that a suggested next command needs, to reach the same agent and the same store.
#[derive(Clone)]
pub struct Invocation {
    /// The arguments that name the agent, like `--agent NAME` or `-- COMMAND`.
    pub agent: String,
    /// ` --out DIR`, with its leading space. Empty for the default folder.
    pub out: String,
}
