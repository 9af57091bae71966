//! The objects that several documents share.
//!
//! They repeat some of the runner's types on purpose, so that renaming a field there cannot change a document.

use dryworld_audit::Hash;
use dryworld_runner::results::{Divergence, ModelUsage, RunSummary};
use dryworld_runner::statistics::Estimate;
use dryworld_runner::store::RunListing;
use dryworld_sim::{Fault, Seed, Verdict};
use schemars::JsonSchema;
use serde::Serialize;

/// A measured value with its 95% interval.
#[derive(Serialize, JsonSchema)]
pub(super) struct EstimateJson {
    value: f64,
    low: f64,
    /// Null if the sample cannot bound it.
    #[schemars(with = "Option<f64>")]
    high: f64,
}

impl From<Estimate> for EstimateJson {
    fn from(Estimate { value, low, high }: Estimate) -> Self {
        Self { value, low, high }
    }
}

/// One run that the command has just made.
#[derive(Serialize, JsonSchema)]
pub(crate) struct RunJson {
    /// What `dryworld show` and `dryworld replay` take.
    id: String,
    run: u64,
    /// A string, because it is 64 bits wide.
    #[schemars(with = "String")]
    seed: Seed,
    #[schemars(with = "String")]
    verdict: Verdict,
    violations: Vec<String>,
    #[schemars(with = "Vec<String>")]
    faults: Vec<Fault>,
    #[schemars(with = "String")]
    head: Hash,
    /// Why it was not judged. Left out if it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    reason: Option<String>,
}

impl From<&RunSummary> for RunJson {
    fn from(summary: &RunSummary) -> Self {
        let RunSummary { id, run, seed, verdict, violations, faults, head, reason } = summary.clone();
        Self { id, run, seed, verdict, violations, faults, head, reason }
    }
}

/// One run in the store.
#[derive(Serialize, JsonSchema)]
pub(crate) struct StoredRunJson {
    pub(crate) id: String,
    head: String,
    pub(crate) seed: String,
    pub(crate) verdict: String,
    pub(crate) violations: Vec<String>,
    pub(crate) scenario: String,
    pub(crate) agent: String,
    started: String,
}

impl From<&RunListing> for StoredRunJson {
    fn from(run: &RunListing) -> Self {
        Self {
            id: run.id.clone(),
            head: run.head.clone(),
            seed: run.seed.clone(),
            verdict: run.verdict.clone(),
            violations: run.violations.clone(),
            scenario: run.scenario.clone(),
            agent: run.agent.clone(),
            started: run.started.clone(),
        }
    }
}

/// The first row at which two runs differ, and the fields that differ in it.
#[derive(Serialize, JsonSchema)]
pub(super) struct DivergenceJson {
    row: usize,
    fields: Vec<String>,
}

impl From<&Divergence> for DivergenceJson {
    fn from(divergence: &Divergence) -> Self {
        Self { row: divergence.row, fields: divergence.fields.clone() }
    }
}

/// The calls, tokens and cost of a language model.
#[derive(Serialize, JsonSchema)]
pub(super) struct ModelUsageJson {
    calls_made: u64,
    /// The calls that were answered from the tape.
    calls_saved: u64,
    independent_samples: u64,
    tokens: TokensJson,
    tokens_estimated: bool,
    /// Null unless every model has a price.
    cost: Option<String>,
    /// Whether `cost` rests on guessed tokens, or on cached tokens that have no price.
    cost_estimated: bool,
}

/// Counts of tokens.
#[derive(Serialize, JsonSchema)]
struct TokensJson {
    input: u64,
    output: u64,
}

impl From<&ModelUsage> for ModelUsageJson {
    fn from(usage: &ModelUsage) -> Self {
        let meter = &usage.meter;
        Self {
            calls_made: meter.made,
            calls_saved: meter.saved,
            independent_samples: usage.independent_samples,
            tokens: TokensJson { input: meter.tokens.input, output: meter.tokens.output },
            tokens_estimated: meter.estimated,
            cost: usage.cost(),
            cost_estimated: meter.estimated || meter.lacks_cache_price,
        }
    }
}
