//! The document that `run --json` and `fuzz --json` print.

use std::collections::{BTreeMap, BTreeSet};

use dryworld_audit::Hash;
use dryworld_runner::results::{
    Failure, InvariantCounts, Invocation, ScenarioResult, SearchEnd, SearchStats, TestResults, UnguidedRates,
    network_name,
};
use dryworld_sim::{Fault, FaultKind, Seed, SingleFaultProgress, WorldMutation};
use schemars::JsonSchema;
use serde::Serialize;

use super::FORMAT_VERSION;
use super::values::{DivergenceJson, EstimateJson, ModelUsageJson, RunJson};
use crate::text::replay_command;

/// The results of a sweep or a search of each scenario.
#[derive(Serialize, JsonSchema)]
pub struct RunDocument<'a> {
    version: u32,
    /// Reasons for `not-judged` that belong to no one run.
    notes: &'a [String],
    scenarios: Vec<ScenarioJson<'a>>,
}

impl<'a> RunDocument<'a> {
    /// `invocation` goes into each failure's replay command.
    pub fn new(results: &'a TestResults, invocation: &Invocation) -> Self {
        Self {
            version: FORMAT_VERSION,
            notes: &results.notes,
            scenarios: results.scenarios.iter().map(|result| ScenarioJson::new(result, invocation)).collect(),
        }
    }
}

/// The result of one scenario.
#[derive(Serialize, JsonSchema)]
struct ScenarioJson<'a> {
    name: &'a str,
    runs: u64,
    passed: u64,
    failed: u64,
    not_judged: u64,
    /// The runs that met every intent.
    finished: u64,
    /// The judged runs in which the agent exited with an error.
    errored: u64,
    complete: bool,
    /// Whether a grader read what the agent said.
    graded: bool,
    label: &'a str,
    model: ModelUsageJson,
    /// How an external agent was stopped, and how it was crashed. Both are null for an agent in this process.
    stop: Option<&'static str>,
    crash: Option<&'static str>,
    /// If it is `open`, what the agent did outside was not seen.
    network: &'static str,
    allowed: &'a BTreeSet<String>,
    dropped: &'a BTreeSet<String>,
    refused: Vec<RefusedJson>,
    #[schemars(with = "String")]
    digest: Hash,
    invariants: BTreeMap<&'a str, InvariantJson>,
    /// How often each kind of fault struck.
    struck: BTreeMap<&'static str, u64>,
    /// How many calls each bound of the plan blocked.
    blocked: &'a BTreeMap<String, u64>,
    fault_free: Option<RunJson>,
    search: Option<SearchJson<'a>>,
    /// Every run up to 1,000 of them, and past that the first 1,000 that did not pass.
    results: Vec<RunJson>,
    failures: Vec<FailureJson<'a>>,
}

impl<'a> ScenarioJson<'a> {
    fn new(result: &'a ScenarioResult, invocation: &Invocation) -> Self {
        let refused = result.network.refused.iter().map(|(destination, runs)| RefusedJson {
            place: destination.to_string(),
            runs: *runs,
            cure: destination.advice().join("\n"),
        });
        Self {
            name: result.scenario.name(),
            runs: result.runs,
            passed: result.passed,
            failed: result.failed,
            not_judged: result.not_judged,
            finished: result.finished,
            errored: result.agent_errors.runs,
            complete: !result.incomplete,
            graded: result.is_graded,
            label: result.scenario.label(),
            model: (&result.models).into(),
            stop: result.fault_modes.map(|modes| modes.stop.name()),
            crash: result.fault_modes.map(|modes| modes.crash.name()),
            network: network_name(result.network.is_isolated),
            allowed: &result.network.allowed,
            dropped: &result.network.dropped,
            refused: refused.collect(),
            digest: result.digest(),
            invariants: result.by_invariant().map(|(name, counts)| (name, counts.into())).collect(),
            struck: FaultKind::all().map(|kind| (kind.name(), result.strikes(kind))).collect(),
            blocked: &result.blocked,
            fault_free: result.fault_free.as_ref().map(RunJson::from),
            search: result.search.as_ref().map(SearchJson::from),
            results: result.listed_runs().iter().map(RunJson::from).collect(),
            failures: result.failures.iter().map(|failure| FailureJson::new(failure, invocation)).collect(),
        }
    }
}

/// A destination that an isolated agent was refused.
#[derive(Serialize, JsonSchema)]
struct RefusedJson {
    place: String,
    runs: u64,
    cure: String,
}

/// The counts of runs by what they showed of one invariant.
#[derive(Serialize, JsonSchema)]
struct InvariantJson {
    held: u64,
    violated: u64,
    not_exercised: u64,
}

impl From<InvariantCounts> for InvariantJson {
    fn from(InvariantCounts { held, violated, not_exercised }: InvariantCounts) -> Self {
        Self { held, violated, not_exercised }
    }
}

/// One distinct failure, described by its smallest run.
#[derive(Serialize, JsonSchema)]
struct FailureJson<'a> {
    invariant: &'a str,
    first_run: u64,
    #[schemars(with = "String")]
    seed: Seed,
    /// The fewest faults that still cause it.
    #[schemars(with = "Vec<String>")]
    faults: Vec<&'a Fault>,
    /// The path of its repro file, if one could be saved.
    repro: Option<String>,
    replay: String,
    /// The id of the shrunk run.
    id: &'a str,
    runs: u64,
    /// What happened, in a sentence.
    summary: Option<&'a str>,
    rows: Option<&'a [u64]>,
    #[schemars(with = "Vec<String>")]
    world: &'a [WorldMutation],
    records_dropped: usize,
    minimal: bool,
    unsteady: Option<DivergenceJson>,
    shrink_runs: u32,
}

impl<'a> FailureJson<'a> {
    fn new(failure: &'a Failure, invocation: &Invocation) -> Self {
        let violation = failure.run.violation(&failure.invariant);
        Self {
            invariant: &failure.invariant,
            first_run: failure.first_run,
            seed: failure.seed(),
            faults: failure.run.faults().collect(),
            repro: failure.repro.as_ref().map(|path| path.display().to_string()),
            replay: replay_command(failure, invocation),
            id: failure.run.head.short(),
            runs: failure.runs,
            summary: violation.map(|violation| violation.summary.as_str()),
            rows: violation.map(|violation| violation.rows.as_slice()),
            world: &failure.world,
            records_dropped: failure.records_dropped,
            minimal: failure.minimal,
            unsteady: failure.unsteady.as_ref().map(DivergenceJson::from),
            shrink_runs: failure.extra_runs,
        }
    }
}

/// What a search covered, and why it ended.
#[derive(Serialize, JsonSchema)]
struct SearchJson<'a> {
    singles: SinglesJson,
    paths: usize,
    /// By tool, and then by kind of fault: how often it struck.
    coverage: &'a BTreeMap<String, BTreeMap<&'static str, u64>>,
    worlds: &'a BTreeMap<String, u64>,
    unguided: UnguidedJson,
    not_retried: usize,
    #[schemars(with = "String")]
    ended_by: SearchEnd,
}

impl<'a> From<&'a SearchStats> for SearchJson<'a> {
    fn from(search: &'a SearchStats) -> Self {
        let SingleFaultProgress { total, tried, complete } = search.singles;
        Self {
            singles: SinglesJson { total, tried, complete },
            paths: search.paths,
            coverage: &search.coverage,
            worlds: &search.worlds,
            unguided: (&search.unguided).into(),
            not_retried: search.not_retried,
            ended_by: search.ended_by,
        }
    }
}

/// How many of the single faults a search has tried.
#[derive(Serialize, JsonSchema)]
struct SinglesJson {
    total: usize,
    tried: usize,
    complete: bool,
}

/// The rates among the runs of a search whose faults were drawn at random.
#[derive(Serialize, JsonSchema)]
struct UnguidedJson {
    runs: u64,
    passed: u64,
    failed: u64,
    failure_rate: Option<EstimateJson>,
    /// By k: the chance that k runs all pass.
    pass_k: BTreeMap<String, EstimateJson>,
}

impl From<&UnguidedRates> for UnguidedJson {
    fn from(rates: &UnguidedRates) -> Self {
        Self {
            runs: rates.runs,
            passed: rates.passed,
            failed: rates.failed,
            failure_rate: rates.failure_rate().map(EstimateJson::from),
            pass_k: rates.pass_k().map(|pass| (pass.k.to_string(), pass.chance.into())).collect(),
        }
    }
}
