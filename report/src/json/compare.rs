//! The document that `compare --json` prints.

use std::collections::BTreeMap;

use dryworld_audit::{Hash, redacted};
use dryworld_runner::compare::{
    Comparison, ComparisonSetup, Cost, GateCheck, GateResult, Metrics, Proportion, RankedRelease, Release,
    ViolatedInvariant, is_critical,
};
use dryworld_runner::results::{Failure, network_name};
use dryworld_sim::{Fault, FaultKind, Seed, Verdict};
use schemars::JsonSchema;
use serde::Serialize;

use super::FORMAT_VERSION;
use super::values::{EstimateJson, RunJson};
use crate::text::replay_command;

/// The results of a comparison: what was run, and how each release did.
#[derive(Serialize, JsonSchema)]
pub struct CompareDocument<'a> {
    version: u32,
    baseline: Option<&'a str>,
    #[schemars(with = "String")]
    first_seed: Seed,
    runs: u64,
    faults: Vec<&'static str>,
    scenarios: Vec<ScenarioIdJson<'a>>,
    /// The most successful first.
    releases: Vec<ReleaseJson<'a>>,
}

impl<'a> CompareDocument<'a> {
    /// The document of `comparison`.
    pub fn new(comparison: &'a Comparison) -> Self {
        let setup = &comparison.setup;
        let scenarios = setup.scenarios.iter().map(|id| ScenarioIdJson { name: &id.name, digest: id.digest });
        Self {
            version: FORMAT_VERSION,
            baseline: comparison.baseline().map(|baseline| baseline.name.as_str()),
            first_seed: setup.first_seed,
            runs: setup.runs,
            faults: setup.kinds.iter().map(FaultKind::name).collect(),
            scenarios: scenarios.collect(),
            releases: comparison.ranking.iter().map(|ranked| ReleaseJson::new(setup, ranked)).collect(),
        }
    }
}

/// A scenario that every release ran.
#[derive(Serialize, JsonSchema)]
struct ScenarioIdJson<'a> {
    name: &'a str,
    #[schemars(with = "String")]
    digest: Hash,
}

/// How one release did.
#[derive(Serialize, JsonSchema)]
struct ReleaseJson<'a> {
    name: &'a str,
    agent: String,
    /// Null for a saved baseline.
    network: Option<&'static str>,
    saved: bool,
    /// Null for the baseline.
    #[schemars(with = "Option<String>")]
    verdict: Option<Verdict>,
    /// How many runs of each scenario would give a verdict, if there is none for want of runs.
    runs_needed: Option<u64>,
    checks: Vec<CheckJson<'a>>,
    succeeded: ProportionJson,
    passed: ProportionJson,
    finished: ProportionJson,
    violated: ProportionJson,
    critical: ProportionJson,
    not_judged: ProportionJson,
    faults: BTreeMap<&'static str, FaultRatesJson>,
    scenarios: BTreeMap<&'a str, ScenarioRatesJson>,
    cost: CostsJson,
    failures: Vec<ViolatedInvariantJson<'a>>,
    /// The first run for each reason for not being judged.
    first_not_judged: Vec<RunJson>,
    notes: &'a [String],
}

impl<'a> ReleaseJson<'a> {
    fn new(setup: &'a ComparisonSetup, RankedRelease { release, metrics, gate }: &'a RankedRelease) -> Self {
        let verdict = gate.as_ref().map(GateResult::verdict);
        let runs_needed = match gate {
            Some(gate) if verdict == Some(Verdict::NotJudged) => gate.runs_needed(),
            _ => None,
        };
        let is_isolated = release.results().iter().all(|result| result.network.is_isolated);
        let faults = metrics.faults.iter().map(|fault| {
            let rates = FaultRatesJson { violated: fault.violated.into(), succeeded: fault.succeeded.into() };
            (fault.kind.name(), rates)
        });
        let scenarios = setup.scenarios.iter().zip(&release.tables).map(|(scenario, table)| {
            (scenario.name.as_str(), ScenarioRatesJson { succeeded: Proportion::succeeded(table).into() })
        });
        let violated = gate.iter().flat_map(|gate| &gate.violated);
        let not_judged_groups = release.results().iter().flat_map(|result| &result.not_judged_groups);
        Self {
            name: &release.name,
            agent: redacted(&release.agent),
            network: release.live.is_some().then(|| network_name(is_isolated)),
            saved: release.live.is_none(),
            verdict,
            runs_needed,
            checks: gate.iter().flat_map(|gate| &gate.checks).map(CheckJson::from).collect(),
            succeeded: metrics.succeeded.into(),
            passed: metrics.passed.into(),
            finished: metrics.finished.into(),
            violated: metrics.violated.into(),
            critical: metrics.critical.into(),
            not_judged: metrics.not_judged.into(),
            faults: faults.collect(),
            scenarios: scenarios.collect(),
            cost: metrics.into(),
            failures: violated.map(|violated| ViolatedInvariantJson::new(setup, release, violated)).collect(),
            first_not_judged: not_judged_groups.map(|group| RunJson::from(&group.first)).collect(),
            notes: release.live.as_ref().map_or(&[], |live| &live.notes),
        }
    }
}

/// One condition that a release must meet.
#[derive(Serialize, JsonSchema)]
struct CheckJson<'a> {
    name: &'static str,
    #[schemars(with = "String")]
    verdict: Verdict,
    finding: &'a str,
    /// The release's rate less the baseline's.
    change: Option<EstimateJson>,
    runs_needed: Option<u64>,
}

impl<'a> From<&'a GateCheck> for CheckJson<'a> {
    fn from(check: &'a GateCheck) -> Self {
        Self {
            name: check.name,
            verdict: check.verdict,
            finding: &check.finding,
            change: check.change.map(EstimateJson::from),
            runs_needed: check.runs_needed,
        }
    }
}

/// A count of runs out of a total.
#[derive(Serialize, JsonSchema)]
struct ProportionJson {
    count: u64,
    of: u64,
    /// Null if the total is zero.
    rate: Option<EstimateJson>,
}

impl From<Proportion> for ProportionJson {
    fn from(Proportion { count, total, rate }: Proportion) -> Self {
        Self { count, of: total, rate: rate.map(EstimateJson::from) }
    }
}

/// The rates among the runs that one kind of fault struck.
#[derive(Serialize, JsonSchema)]
struct FaultRatesJson {
    violated: ProportionJson,
    succeeded: ProportionJson,
}

/// The rates among the runs of one scenario.
#[derive(Serialize, JsonSchema)]
struct ScenarioRatesJson {
    succeeded: ProportionJson,
}

/// What a release used: tool calls, tokens and money.
#[derive(Serialize, JsonSchema)]
struct CostsJson {
    calls: CostJson,
    tokens: Option<CostJson>,
    money: Option<CostJson>,
    currency: Option<&'static str>,
}

impl From<&Metrics> for CostsJson {
    fn from(metrics: &Metrics) -> Self {
        Self {
            calls: (&metrics.calls).into(),
            tokens: metrics.tokens.as_ref().map(CostJson::from),
            money: metrics.money.as_ref().map(|money| (&money.cost).into()),
            currency: metrics.money.as_ref().map(|money| money.currency),
        }
    }
}

/// How much of one resource was used.
#[derive(Serialize, JsonSchema)]
struct CostJson {
    total: f64,
    per_run: Option<EstimateJson>,
    per_success: Option<EstimateJson>,
}

impl From<&Cost> for CostJson {
    fn from(cost: &Cost) -> Self {
        Self {
            total: cost.total,
            per_run: cost.per_run.map(EstimateJson::from),
            per_success: cost.per_success.map(EstimateJson::from),
        }
    }
}

/// An invariant that a release violated in one scenario. The fields from `seed` on describe its smallest run, and are
/// null if that is not known.
#[derive(Serialize, JsonSchema)]
struct ViolatedInvariantJson<'a> {
    scenario: &'a str,
    invariant: &'a str,
    severity: &'static str,
    runs: u64,
    new_runs: u64,
    baseline_runs: u64,
    #[schemars(with = "Option<String>")]
    seed: Option<Seed>,
    #[schemars(with = "Option<Vec<String>>")]
    faults: Option<Vec<&'a Fault>>,
    repro: Option<String>,
    replay: Option<String>,
}

impl<'a> ViolatedInvariantJson<'a> {
    fn new(setup: &'a ComparisonSetup, release: &'a Release, violated: &'a ViolatedInvariant) -> Self {
        let failure = release.failure(violated.scenario, &violated.invariant);
        let replay = match (failure, &release.live) {
            (Some(failure), Some(live)) => Some(replay_command(failure, &live.invocation)),
            _ => None,
        };
        Self {
            scenario: &setup.scenarios[violated.scenario].name,
            invariant: &violated.invariant,
            severity: if is_critical(&violated.invariant) { "critical" } else { "major" },
            runs: violated.runs,
            new_runs: violated.new_runs,
            baseline_runs: violated.baseline_runs,
            seed: failure.map(Failure::seed),
            faults: failure.map(|failure| failure.run.faults().collect()),
            repro: failure.and_then(|failure| failure.repro.as_ref()).map(|path| path.display().to_string()),
            replay,
        }
    }
}
