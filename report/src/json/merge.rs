//! The document that `merge --json` prints.

use std::collections::BTreeMap;

use dryworld_audit::Hash;
use dryworld_runner::merge::MergeResult;
use dryworld_runner::results::network_name;
use dryworld_runner::store::MergedSweep;
use dryworld_sim::Verdict;
use schemars::JsonSchema;
use serde::Serialize;

use super::FORMAT_VERSION;

/// The result of merging the shards of sweeps.
#[derive(Serialize, JsonSchema)]
pub struct MergeDocument<'a> {
    version: u32,
    /// Whether the runs were copied.
    merged: bool,
    notes: &'a [String],
    scenarios: Vec<MergedSweepJson<'a>>,
}

impl<'a> MergeDocument<'a> {
    /// The document of `result`.
    pub fn new(result: &'a MergeResult) -> Self {
        Self {
            version: FORMAT_VERSION,
            merged: result.is_merged(),
            notes: &result.notes,
            scenarios: result.sweeps.iter().map(MergedSweepJson::from).collect(),
        }
    }
}

/// The sum of one sweep's shards.
#[derive(Serialize, JsonSchema)]
struct MergedSweepJson<'a> {
    name: &'a str,
    runs: u64,
    passed: u64,
    failed: u64,
    not_judged: u64,
    #[schemars(with = "String")]
    verdict: Verdict,
    network: &'static str,
    /// Null unless the sweep is whole.
    #[schemars(with = "Option<String>")]
    digest: Option<Hash>,
    /// How many runs violated each invariant.
    violated: &'a BTreeMap<String, u64>,
    shards: u32,
    /// The numbers of the shards that are missing, and of those that were given twice.
    missing: &'a [u32],
    doubled: &'a [u32],
}

impl<'a> From<&'a MergedSweep> for MergedSweepJson<'a> {
    fn from(sweep: &'a MergedSweep) -> Self {
        Self {
            name: &sweep.name,
            runs: sweep.runs(),
            passed: sweep.passed,
            failed: sweep.failed,
            not_judged: sweep.not_judged,
            verdict: sweep.verdict(),
            network: network_name(sweep.is_isolated()),
            digest: sweep.digest,
            violated: &sweep.violated,
            shards: sweep.shards,
            missing: &sweep.missing,
            doubled: &sweep.doubled,
        }
    }
}
