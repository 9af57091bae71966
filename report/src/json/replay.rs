//! The document that `replay --json` prints.

use dryworld_audit::Hash;
use dryworld_runner::replay::{ReplayResult, ReplayTotals};
use dryworld_runner::results::{RunSummary, network_name};
use schemars::JsonSchema;
use serde::Serialize;

use super::FORMAT_VERSION;
use super::values::{DivergenceJson, ModelUsageJson, RunJson};

/// The results of all the replays that one command made.
#[derive(Serialize, JsonSchema)]
pub struct ReplayDocument<'a> {
    version: u32,
    model: ModelUsageJson,
    replays: &'a [ReplayJson],
}

impl<'a> ReplayDocument<'a> {
    pub(crate) fn new(replays: &'a [ReplayJson], totals: &ReplayTotals) -> Self {
        Self { version: FORMAT_VERSION, model: (&totals.models).into(), replays }
    }
}

/// The result of one replay.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ReplayJson {
    source: String,
    scenario: String,
    network: &'static str,
    /// The invariants that must hold for a fix to be proved.
    invariants: Vec<String>,
    /// The code that the command would exit with, if this were its only replay.
    exit_code: u8,
    finding: String,
    /// How many runs the verdict rests on.
    runs: usize,
    #[schemars(with = "String")]
    recorded_head: Hash,
    departure: Option<DivergenceJson>,
    result: RunJson,
}

impl ReplayJson {
    pub(crate) fn new(result: &ReplayResult<'_>, exit_code: u8) -> Self {
        let source = result.source;
        Self {
            source: source.name.clone(),
            scenario: source.recorded_scenario.name().to_owned(),
            network: network_name(result.run.recording.isolation.is_some()),
            invariants: source.repro.invariants_to_prove().to_vec(),
            exit_code,
            finding: result.finding.clone(),
            runs: result.runs,
            recorded_head: source.repro.head,
            departure: result.divergence.as_ref().map(DivergenceJson::from),
            result: RunJson::from(&RunSummary::of(1, &result.run)),
        }
    }
}
