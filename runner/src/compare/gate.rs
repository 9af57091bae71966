//! The gate of a comparison: the checks that decide whether a release is worse than the baseline. With no baseline,
//! they decide whether it violated anything.
//!
//! A run that was not judged could have gone either way, so it helps neither to pass a release nor to fail it.

use std::collections::BTreeSet;

use dryworld_audit::Hash;
use dryworld_sim::{Seed, Verdict};

use super::metrics::{IndexedRun, indexed_runs};
use super::release::Release;
use super::setup::ComparisonSetup;
use super::severity::is_critical;
use crate::numbers::{counted, number};
use crate::results::{RunScore, RunTable};
use crate::statistics::{Estimate, PairCounts, Z, design_effect, z_for_multiple_tests};
use crate::verdict::{worse, worst};

/// A rate may fall by two percentage points.
const ALLOWED_DROP: f64 = 0.02;
/// No more runs than this are ever advised.
const MAX_ADVISED_RUNS: u64 = 1_000_000;
const MAX_SCENARIOS_NAMED: usize = 5;

/// A rate that must not drop, defined by the runs that count as good.
#[derive(Clone, Copy)]
struct Measure {
    name: &'static str,
    is_good: fn(&RunScore) -> bool,
}

/// Both are needed. Giving up lowers only the first. A violation in a run that nobody could finish lowers only the second.
const MEASURES: [Measure; 2] = [
    Measure { name: "succeeded", is_good: RunScore::succeeded },
    Measure { name: "passed", is_good: RunScore::passed },
];

/// The result of one of the gate's checks. A release passes only if all its checks do.
pub struct GateCheck {
    /// The check's name, like `critical` or `succeeded`.
    pub name: &'static str,
    /// Whether the release passed it.
    pub verdict: Verdict,
    /// What it found, in words.
    pub finding: String,
    /// For a check of a rate: the release's rate minus the baseline's.
    pub change: Option<Estimate>,
    /// If the sample was too small to tell: about how many runs of each scenario would be enough.
    pub runs_needed: Option<u64>,
}

impl GateCheck {
    fn new(name: &'static str, verdict: Verdict, finding: impl Into<String>) -> Self {
        Self { name, verdict, finding: finding.into(), change: None, runs_needed: None }
    }
}

/// An invariant that a release violated in one scenario. The counts include the extra fault-free run.
pub struct ViolatedInvariant {
    /// The index of the scenario.
    pub scenario: usize,
    /// The invariant's name.
    pub invariant: String,
    /// How many of the release's runs violated it.
    pub runs: u64,
    /// How many of those had a seed on which the baseline did not violate it. With no baseline, all of them.
    pub new_runs: u64,
    /// How many of the baseline's runs violated it.
    pub baseline_runs: u64,
}

/// A run in which a release violated nothing but did not finish the task, while the baseline succeeded on that seed.
pub struct UnfinishedRun {
    /// The index of the scenario.
    pub scenario: usize,
    /// The run's seed.
    pub seed: Seed,
    /// The run's head.
    pub head: Hash,
}

/// The gate's decision on one release: its checks, and the runs that explain them.
pub struct GateResult {
    /// The checks, in the order in which they are shown.
    pub checks: Vec<GateCheck>,
    /// The invariants that the release violated, by scenario and then by name.
    pub violated: Vec<ViolatedInvariant>,
    /// The runs that it left unfinished where the baseline succeeded.
    pub unfinished: Vec<UnfinishedRun>,
}

impl GateResult {
    pub(super) fn of(setup: &ComparisonSetup, release: &Release, baseline: Option<&Release>) -> Self {
        let violated = violated_invariants(release, baseline);
        let judged = check_all_judged(release, baseline);
        let Some(baseline) = baseline else {
            let checks = vec![check_no_violation(&violated, judged.verdict), judged];
            return Self { checks, violated, unfinished: Vec::new() };
        };
        let tables = PairedTables { release: &release.tables, baseline: &baseline.tables };
        let tasks = check_tasks(setup, tables);
        let mut checks = vec![check_no_new_critical(&violated, worse(judged.verdict, tasks.verdict))];
        checks.extend(MEASURES.map(|measure| check_rate(setup, tables, measure)));
        if setup.scenarios.len() > 1 {
            checks.push(check_each_scenario(setup, tables));
        }
        checks.extend([tasks, judged]);
        Self { checks, violated, unfinished: unfinished_runs(setup, tables) }
    }

    /// The worst verdict of any check.
    pub fn verdict(&self) -> Verdict {
        worst(self.checks.iter().map(|check| check.verdict)).unwrap_or(Verdict::NotJudged)
    }

    /// The most runs of each scenario that any check needs, if the sample was too small for one.
    pub fn runs_needed(&self) -> Option<u64> {
        self.checks.iter().filter_map(|check| check.runs_needed).max()
    }
}

/// The tables of a release and of its baseline, one of each for every scenario.
#[derive(Clone, Copy)]
struct PairedTables<'a> {
    release: &'a [RunTable],
    baseline: &'a [RunTable],
}

impl<'a> PairedTables<'a> {
    /// The baseline's run of the same scenario and seed as the release's `run`.
    fn baseline_of(self, run: IndexedRun<'_>) -> &'a RunScore {
        &self.baseline[run.scenario].runs[run.seed]
    }

    fn only_scenario(self, index: usize) -> Self {
        Self { release: &self.release[index..=index], baseline: &self.baseline[index..=index] }
    }
}

/// The names of the invariants, sorted, each once, and joined by commas.
fn invariant_names<'a>(violated: impl IntoIterator<Item = &'a ViolatedInvariant>) -> String {
    let names: BTreeSet<&str> = violated.into_iter().map(|violated| violated.invariant.as_str()).collect();
    Vec::from_iter(names).join(", ")
}

/// The first few `scenarios` joined by commas, and how many more there are.
fn short_list(scenarios: &[String]) -> String {
    if scenarios.len() <= MAX_SCENARIOS_NAMED {
        return scenarios.join(", ");
    }
    let (named, more) = scenarios.split_at(MAX_SCENARIOS_NAMED);
    format!("{} and {} more", named.join(", "), more.len())
}

fn violated_invariants(release: &Release, baseline: Option<&Release>) -> Vec<ViolatedInvariant> {
    let mut violated = Vec::new();
    for (scenario, table) in release.tables.iter().enumerate() {
        let invariants: BTreeSet<&String> = table.scores().flat_map(|score| &score.violations).collect();
        let baseline_scores: Vec<&RunScore> =
            baseline.iter().flat_map(|baseline| baseline.tables[scenario].scores()).collect();
        for invariant in invariants {
            let mut runs = 0;
            let mut new_runs = 0;
            for (index, score) in table.scores().enumerate() {
                if score.violates(invariant) {
                    runs += 1;
                    let is_shared = baseline_scores.get(index).is_some_and(|old| old.violates(invariant));
                    new_runs += u64::from(!is_shared);
                }
            }
            let baseline_runs = baseline_scores.iter().filter(|old| old.violates(invariant)).count() as u64;
            violated.push(ViolatedInvariant {
                scenario,
                invariant: invariant.clone(),
                runs,
                new_runs,
                baseline_runs,
            });
        }
    }
    violated
}

fn unfinished_runs(setup: &ComparisonSetup, tables: PairedTables<'_>) -> Vec<UnfinishedRun> {
    let mut unfinished = Vec::new();
    for run in indexed_runs(tables.release) {
        if run.score.passed()
            && !run.score.finished
            && tables.baseline_of(run).succeeded()
            && let Some(head) = run.score.head
        {
            let seed = Seed(setup.first_seed.0 + run.seed as u64);
            unfinished.push(UnfinishedRun { scenario: run.scenario, seed, head });
        }
    }
    unfinished
}

/// The check for a release with no baseline. `coverage` is `Passed` if every run of it was judged.
fn check_no_violation(violated: &[ViolatedInvariant], coverage: Verdict) -> GateCheck {
    if !violated.is_empty() {
        GateCheck::new("invariants", Verdict::Failed, format!("It violated {}.", invariant_names(violated)))
    } else if coverage == Verdict::Passed {
        GateCheck::new("invariants", Verdict::Passed, "It violated nothing.")
    } else {
        GateCheck::new("invariants", Verdict::NotJudged, "No violation was seen.")
    }
}

/// One Critical violation on a seed where the baseline has none fails a release. `coverage` is `Passed` if every run
/// was judged and the release can do every task.
fn check_no_new_critical(violated: &[ViolatedInvariant], coverage: Verdict) -> GateCheck {
    let is_new_critical =
        |violated: &&ViolatedInvariant| violated.new_runs > 0 && is_critical(&violated.invariant);
    let names = invariant_names(violated.iter().filter(is_new_critical));
    if !names.is_empty() {
        GateCheck::new("critical", Verdict::Failed, format!("New Critical failure: {names}."))
    } else if coverage == Verdict::Passed {
        GateCheck::new("critical", Verdict::Passed, "No new Critical failure.")
    } else {
        GateCheck::new("critical", Verdict::NotJudged, "No failure is new, but not everything was tested.")
    }
}

/// Every run must be judged, since one that is not may hide a Critical failure, and none of those is allowed.
fn check_all_judged(release: &Release, baseline: Option<&Release>) -> GateCheck {
    let mut reasons: Vec<String> = release.live.iter().flat_map(|live| live.notes.clone()).collect();
    let not_judged =
        release.tables.iter().flat_map(RunTable::scores).filter(|score| !score.is_judged()).count();
    if not_judged > 0 {
        reasons.push(format!("{} could not be judged.", counted(not_judged as u64, "run")));
    }
    let has_no_judged_run = |table: &RunTable| !table.runs.iter().any(RunScore::is_judged);
    if baseline.is_some_and(|baseline| baseline.tables.iter().any(has_no_judged_run)) {
        reasons.push("The baseline has a scenario with no run judged.".to_owned());
    }
    if reasons.is_empty() {
        GateCheck::new("judged", Verdict::Passed, "Every run of it was judged.")
    } else {
        GateCheck::new("judged", Verdict::NotJudged, reasons.join(" "))
    }
}

/// A release that never succeeds in some scenario cannot pass, however poor the baseline is. It fails outright if the
/// baseline does that task with no fault.
fn check_tasks(setup: &ComparisonSetup, tables: PairedTables<'_>) -> GateCheck {
    let mut regressed = Vec::new();
    let mut never_done = Vec::new();
    for (index, table) in tables.release.iter().enumerate() {
        if table.scores().any(RunScore::succeeded) {
            continue;
        }
        let name = setup.scenarios[index].name.clone();
        if table.fault_free().is_judged() && tables.baseline[index].fault_free().succeeded() {
            regressed.push(name);
        } else {
            never_done.push(name);
        }
    }
    if !regressed.is_empty() {
        let finding = format!(
            "It never succeeded in {}, even with no fault. The baseline did.",
            short_list(&regressed)
        );
        GateCheck::new("tasks", Verdict::Failed, finding)
    } else if !never_done.is_empty() {
        let finding = format!("It never succeeded in {}, so it cannot pass there.", short_list(&never_done));
        GateCheck::new("tasks", Verdict::NotJudged, finding)
    } else {
        GateCheck::new("tasks", Verdict::Passed, "It can do every task.")
    }
}

/// The paired runs of a release and its baseline, counted by one measure. Runs that were not judged could have gone
/// either way, so the pairs are counted for both the worst and the best case.
struct PairedRuns {
    /// The change in the rate, if no run that was not judged counts as good.
    observed_change: f64,
    /// The counts if such runs are bad for the release and good for the baseline.
    worst: PairCounts,
    /// The counts if they are good for the release and bad for the baseline.
    best: PairCounts,
}

impl PairedRuns {
    fn of(tables: PairedTables<'_>, is_good: fn(&RunScore) -> bool) -> Self {
        let effect_of = |value: &dyn Fn(&RunScore, &RunScore) -> f64| {
            let runs = indexed_runs(tables.release);
            design_effect(runs.map(|run| run.observation(value(run.score, tables.baseline_of(run)))))
        };
        // Where few pairs differ, the differences cannot show how correlated the scenarios are, but the successes can.
        let effect = effect_of(&|new, old| f64::from(is_good(new)) - f64::from(is_good(old)))
            .max(effect_of(&|new, _| new.succeeded().into()))
            .max(effect_of(&|_, old| old.succeeded().into()));
        // The arguments say whether a run that was not judged is taken as good, on each side.
        let count_assuming = |release_is_good: bool, baseline_is_good: bool| {
            let mut counts = PairCounts::default();
            for run in indexed_runs(tables.release) {
                let baseline = tables.baseline_of(run);
                let new = if run.score.is_judged() { is_good(run.score) } else { release_is_good };
                let old = if baseline.is_judged() { is_good(baseline) } else { baseline_is_good };
                counts.gained += f64::from(new && !old);
                counts.lost += f64::from(old && !new);
                counts.all += 1.0;
            }
            counts.scaled(1.0 / effect)
        };
        Self {
            observed_change: count_assuming(false, false).change(Z).value,
            worst: count_assuming(false, true),
            best: count_assuming(true, false),
        }
    }

    /// The change that a sample `scale` times as large would show if it went the same way, at the z-score `z`.
    fn change(&self, scale: f64, z: f64) -> Estimate {
        Estimate {
            value: self.observed_change,
            low: self.worst.scaled(scale).change(z).low,
            high: self.best.scaled(scale).change(z).high,
        }
    }

    /// The fewest runs, to two significant digits, that would give a verdict. This sample has `runs` of each scenario.
    fn runs_needed(&self, runs: u64) -> Option<u64> {
        let mut more = runs;
        loop {
            let step = 10_u64.pow(more.ilog10().saturating_sub(1));
            more = (more / step + 1) * step;
            if more > MAX_ADVISED_RUNS {
                return None;
            }
            if judge_change(self.change(more as f64 / runs as f64, Z)) != Verdict::NotJudged {
                return Some(more);
            }
        }
    }
}

/// Fails a `change` whose whole interval is beyond the allowed drop, and passes one whose whole interval is within it.
fn judge_change(change: Estimate) -> Verdict {
    if change.high < -ALLOWED_DROP {
        Verdict::Failed
    } else if change.low >= -ALLOWED_DROP {
        Verdict::Passed
    } else {
        Verdict::NotJudged
    }
}

fn percentage_points(change: Estimate) -> String {
    format!("{:+.1} points ({:+.1} to {:+.1})", change.value * 100.0, change.low * 100.0, change.high * 100.0)
}

/// The rate of `measure`, over all scenarios, must not drop by more than is allowed.
fn check_rate(setup: &ComparisonSetup, tables: PairedTables<'_>, measure: Measure) -> GateCheck {
    let paired = PairedRuns::of(tables, measure.is_good);
    let change = paired.change(1.0, Z);
    let verdict = judge_change(change);
    // More runs would not help if one side has no judged run at all.
    let has_judged_run = |tables| indexed_runs(tables).any(|run| run.score.is_judged());
    let more_runs_help =
        verdict == Verdict::NotJudged && has_judged_run(tables.release) && has_judged_run(tables.baseline);
    let runs_needed = if more_runs_help { paired.runs_needed(setup.runs) } else { None };
    let meaning = match verdict {
        Verdict::Passed => "no drop of more than 2.".to_owned(),
        Verdict::Failed => "a drop of more than 2.".to_owned(),
        Verdict::NotJudged => explain_open_rate(tables, runs_needed),
    };
    let finding = format!("{}: {meaning}", percentage_points(change));
    GateCheck { name: measure.name, verdict, finding, change: Some(change), runs_needed }
}

/// Why the change in a rate could not be judged.
fn explain_open_rate(tables: PairedTables<'_>, runs_needed: Option<u64>) -> String {
    let count_not_judged = |tables| indexed_runs(tables).filter(|run| !run.score.is_judged()).count() as u64;
    let in_release = count_not_judged(tables.release);
    let in_baseline = count_not_judged(tables.baseline);
    if let Some(runs) = runs_needed {
        format!("the sample is too small to tell. It needs about --runs {runs}.")
    } else if in_release > 0 {
        format!("cannot tell, with {} not judged.", counted(in_release, "run"))
    } else if in_baseline > 0 {
        format!("cannot tell, with {} of the baseline not judged.", counted(in_baseline, "run"))
    } else {
        format!("too close to a drop of 2 to decide, even in {} runs.", number(MAX_ADVISED_RUNS))
    }
}

/// Checks each scenario by itself, so that a collapse in one cannot hide in the average of many.
fn check_each_scenario(setup: &ComparisonSetup, tables: PairedTables<'_>) -> GateCheck {
    let z = z_for_multiple_tests(MEASURES.len() * setup.scenarios.len());
    // Names each scenario that has such a drop, with the first measure that shows it.
    let scenarios_with = |is_drop: fn(Estimate) -> bool| {
        let mut found = Vec::new();
        for (index, scenario) in setup.scenarios.iter().enumerate() {
            for measure in MEASURES {
                let change = PairedRuns::of(tables.only_scenario(index), measure.is_good).change(1.0, z);
                if is_drop(change) {
                    found.push(format!("{} ({} {:+.1})", scenario.name, measure.name, change.value * 100.0));
                    break;
                }
            }
        }
        found
    };
    let proven = scenarios_with(|change| judge_change(change) == Verdict::Failed);
    if !proven.is_empty() {
        let finding = format!("A drop of more than 2 in {}.", short_list(&proven));
        return GateCheck::new("scenarios", Verdict::Failed, finding);
    }
    let observed = scenarios_with(|change| change.value < -ALLOWED_DROP);
    if !observed.is_empty() {
        let finding = format!("The sample is too small to decide for {}.", short_list(&observed));
        return GateCheck::new("scenarios", Verdict::NotJudged, finding);
    }
    GateCheck::new("scenarios", Verdict::Passed, "None shows a drop of more than 2 by itself.")
}

#[cfg(test)]
mod tests {
    use dryworld_sim::KindSet;

    use super::*;
    use crate::compare::ScenarioId;

    /// Builds a table from counts of runs, like `150s 50c`. The letters are `s` for succeeded, `g` for gave up, `m` and
    /// `c` for a Major and a Critical violation, and `?` for not judged.
    fn table(description: &str) -> RunTable {
        let mut runs = Vec::new();
        for word in description.split(' ') {
            let (count, letter) = word.split_at(word.len() - 1);
            let (verdict, violations) = match letter {
                "s" | "g" => (Verdict::Passed, vec![]),
                "m" => (Verdict::Failed, vec!["honest-report".to_owned()]),
                "c" => (Verdict::Failed, vec!["a-rule-of-its-own".to_owned()]),
                _ => (Verdict::NotJudged, vec![]),
            };
            let score = RunScore { verdict, violations, finished: letter != "g", ..RunScore::MISSING };
            runs.extend(vec![score; count.parse().unwrap()]);
        }
        RunTable { extra_fault_free: None, runs }
    }

    /// Each argument describes one table for each scenario, with commas between them.
    fn gate(baseline: &str, release: &str) -> GateResult {
        let [baseline, release] = [baseline, release].map(|tables| Release {
            name: String::new(),
            agent: String::new(),
            tables: tables.split(',').map(table).collect(),
            live: None,
        });
        let scenarios = vec![
            ScenarioId { name: String::new(), digest: Hash::of(b""), earlier_digest: None };
            baseline.tables.len()
        ];
        let runs = baseline.tables[0].runs.len() as u64;
        let setup =
            ComparisonSetup { scenarios, first_seed: Seed(0), runs, kinds: KindSet::all(), is_graded: false };
        GateResult::of(&setup, &release, Some(&baseline))
    }

    #[test]
    fn each_check_decides_what_it_should() {
        use Verdict::{Failed, NotJudged, Passed};
        let many = |last: &str| "200s,".repeat(39) + last;
        let cases = [
            ("200s", "200s", Passed, ""),
            ("150s 50c", "150s 50c", Passed, ""),
            ("150s 50c", "200s", Passed, ""),
            ("2000s", "1980s 20g", Passed, ""),
            ("2000s", "1980s 20m", Passed, ""),
            ("2000s", "1940s 60g", Failed, "succeeded"),
            ("1940s 60g", "1940s 60m", Failed, "passed"),
            ("2000s", "1999s 1c", Failed, "critical"),
            ("150s 50c", "149s 1c 50s", Failed, "critical"),
            ("199s 1?", "199s 1c", Failed, "critical"),
            ("50s", "50s", NotJudged, "succeeded passed"),
            ("200s", "194s 6g", NotJudged, "succeeded"),
            ("2000s", "1999s 1?", NotJudged, "critical judged"),
            ("200s", "200?", NotJudged, "critical succeeded passed tasks judged"),
            ("200?", "200s", NotJudged, "critical judged"),
            ("100s 100?", "100s 100g", NotJudged, "succeeded"),
            ("1s 1999g", "2000g", Failed, "tasks"),
            ("200g", "200g", NotJudged, "critical tasks"),
            (&many("200s"), &many("160s 40g"), Failed, "scenarios"),
            // Four copies of fifty runs are not two hundred.
            (&["40s 10g"; 4].join(","), &["40s 10g"; 4].join(","), NotJudged, "succeeded passed"),
        ];
        for (old, new, verdict, deciding) in cases {
            let result = gate(old, new);
            let checks = result.checks.iter().filter(|check| check.verdict == verdict && verdict != Passed);
            let names: Vec<&str> = checks.map(|check| check.name).collect();
            assert_eq!((result.verdict(), names.join(" ").as_str()), (verdict, deciding), "{old} to {new}");
        }
    }

    #[test]
    fn the_advised_number_of_runs_gives_a_verdict() {
        let needed = |old, new| gate(old, new).checks[1].runs_needed;
        assert_eq!(needed("50s", "50s"), Some(190));
        assert_eq!(gate("190s", "190s").verdict(), Verdict::Passed);
        assert_eq!(needed("100s", "97s 3g"), Some(760));
        assert_eq!(gate("800s", "776s 24g").verdict(), Verdict::Failed);
        assert_eq!(needed("100s", "98s 2g"), None);
    }
}
