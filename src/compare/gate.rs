//! Whether a release is worse than the baseline. With no baseline, whether it violated anything.
//!
//! A run that was not judged could have gone either way, so it helps neither to pass a release nor to fail it.

use dryworld_audit::Hash;
use dryworld_sim::Seed;

use super::figures::indexed_runs;
use super::sheet::{RunScore, RunTable};
use super::{ComparisonSetup, Release, is_critical};
use crate::exit::Exit;
use crate::report::terminal::{counted, number};
use crate::statistics::{Estimate, PairCounts, Z, design_effect, z_for_multiple_tests};

/// A rate may fall by two percentage points.
const ALLOWED_DROP: f64 = 0.02;
/// No more runs than this are ever advised.
const MAX_ADVISED_RUNS: u64 = 1_000_000;
const MAX_SCENARIOS_NAMED: usize = 5;

/// A name, and the runs that count as good by it.
type Measure = (&'static str, fn(&RunScore) -> bool);

/// Giving up lowers only the first, and a violation in a run that nobody could finish only the second.
const MEASURES: [Measure; 2] = [("succeeded", RunScore::succeeded), ("passed", RunScore::passed)];

/// One condition of passing.
pub(crate) struct GateCheck {
    pub(crate) name: &'static str,
    pub(crate) exit: Exit,
    pub(crate) finding: String,
    /// The release's rate less the baseline's.
    pub(crate) change: Option<Estimate>,
    /// Of each scenario, if there were too few to tell.
    pub(crate) runs_needed: Option<u64>,
}

impl GateCheck {
    fn new(name: &'static str, exit: Exit, finding: impl Into<String>) -> Self {
        Self { name, exit, finding: finding.into(), change: None, runs_needed: None }
    }
}

/// An invariant that a release violated in one scenario. The run made apart is counted here.
pub(crate) struct ViolatedInvariant {
    pub(crate) scenario: usize,
    pub(crate) invariant: String,
    pub(crate) runs: u64,
    /// Those of them whose seed the baseline ran without violating it. With no baseline, all.
    pub(crate) new_runs: u64,
    pub(crate) baseline_runs: u64,
}

/// A run that a release left unfinished, with no violation, and in which the baseline succeeded.
pub(crate) struct UnfinishedRun {
    pub(crate) scenario: usize,
    pub(crate) seed: Seed,
    pub(crate) head: Hash,
}

pub(crate) struct GateResult {
    pub(crate) checks: Vec<GateCheck>,
    pub(crate) violated: Vec<ViolatedInvariant>,
    pub(crate) unfinished: Vec<UnfinishedRun>,
}

impl GateResult {
    pub(super) fn of(trial: &ComparisonSetup, release: &Release, baseline: Option<&Release>) -> Self {
        let (breaches, judged) = (breaches(release, baseline), judged(release, baseline));
        let Some(baseline) = baseline else {
            let held = match breaches.len() {
                0 if judged.exit == Exit::Passed => {
                    GateCheck::new("invariants", Exit::Passed, "It violated nothing.")
                }
                0 => GateCheck::new("invariants", Exit::NotJudged, "No violation was seen."),
                _ => GateCheck::new("invariants", Exit::Failed, format!("It violated {}.", names(&breaches))),
            };
            return Self { checks: vec![held, judged], violated: breaches, unfinished: Vec::new() };
        };
        let sides = [&release.tables[..], &baseline.tables[..]];
        let tasks = tasks(trial, sides);
        let new =
            names(breaches.iter().filter(|breach| breach.new_runs > 0 && is_critical(&breach.invariant)));
        let critical = match (new.is_empty(), judged.exit.max(tasks.exit)) {
            (false, _) => GateCheck::new("critical", Exit::Failed, format!("New Critical failure: {new}.")),
            (true, Exit::Passed) => GateCheck::new("critical", Exit::Passed, "No new Critical failure."),
            (true, _) => {
                GateCheck::new("critical", Exit::NotJudged, "None is new, but not everything was tested.")
            }
        };
        let mut checks = vec![critical];
        checks.extend(MEASURES.map(|measure| rate(trial, sides, measure)));
        checks.extend((trial.scenarios.len() > 1).then(|| each_scenario(trial, sides)));
        checks.extend([tasks, judged]);
        Self { checks, violated: breaches, unfinished: lapses(trial, sides) }
    }

    pub(crate) fn exit(&self) -> Exit {
        self.checks.iter().map(|check| check.exit).max().unwrap_or(Exit::NotJudged)
    }
}

fn names<'a>(breaches: impl IntoIterator<Item = &'a ViolatedInvariant>) -> String {
    let mut names: Vec<&str> = breaches.into_iter().map(|breach| breach.invariant.as_str()).collect();
    names.sort_unstable();
    names.dedup();
    names.join(", ")
}

fn listed(mut scenarios: Vec<String>) -> String {
    let more = scenarios.len().saturating_sub(MAX_SCENARIOS_NAMED);
    scenarios.truncate(MAX_SCENARIOS_NAMED);
    scenarios.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

fn breaches(release: &Release, baseline: Option<&Release>) -> Vec<ViolatedInvariant> {
    let mut breaches = Vec::new();
    for (scenario, sheet) in release.tables.iter().enumerate() {
        let mut invariants: Vec<&String> = sheet.scores().flat_map(|mark| &mark.violations).collect();
        invariants.sort_unstable();
        invariants.dedup();
        let old: Vec<&RunScore> = baseline.iter().flat_map(|old| old.tables[scenario].scores()).collect();
        breaches.extend(invariants.into_iter().map(|invariant| {
            let violating = || sheet.scores().enumerate().filter(|(_, mark)| mark.violates(invariant));
            let new = violating().filter(|(at, _)| !old.get(*at).is_some_and(|old| old.violates(invariant)));
            ViolatedInvariant {
                scenario,
                invariant: invariant.clone(),
                runs: violating().count() as u64,
                new_runs: new.count() as u64,
                baseline_runs: old.iter().filter(|old| old.violates(invariant)).count() as u64,
            }
        }));
    }
    breaches
}

fn lapses(trial: &ComparisonSetup, [new, old]: [&[RunTable]; 2]) -> Vec<UnfinishedRun> {
    let lapsed = |&(scenario, seed, mark): &(usize, usize, &RunScore)| {
        mark.passed() && !mark.finished && old[scenario].runs[seed].succeeded()
    };
    let lapse = |(scenario, seed, mark): (usize, usize, &RunScore)| {
        Some(UnfinishedRun { scenario, seed: Seed(trial.first_seed.0 + seed as u64), head: mark.head? })
    };
    indexed_runs(new).filter(lapsed).filter_map(lapse).collect()
}

/// Any run that was not judged may hide a Critical failure, of which none is allowed.
fn judged(release: &Release, baseline: Option<&Release>) -> GateCheck {
    let unjudged = release.tables.iter().flat_map(RunTable::scores).filter(|mark| !mark.is_judged()).count();
    let mut doubts: Vec<String> = release.live.iter().flat_map(|live| live.notes.clone()).collect();
    doubts
        .extend((unjudged > 0).then(|| format!("{} could not be judged.", counted(unjudged as u64, "run"))));
    let is_void = |sheet: &RunTable| !sheet.runs.iter().any(RunScore::is_judged);
    let void = baseline.is_some_and(|baseline| baseline.tables.iter().any(is_void));
    doubts.extend(void.then(|| "The baseline has a scenario with no run judged.".to_owned()));
    match doubts.is_empty() {
        true => GateCheck::new("judged", Exit::Passed, "Every run of it was judged."),
        false => GateCheck::new("judged", Exit::NotJudged, doubts.join(" ")),
    }
}

/// A release that cannot do a task never passes, however poor the baseline.
fn tasks(trial: &ComparisonSetup, [new, old]: [&[RunTable]; 2]) -> GateCheck {
    let undone = (0..new.len()).filter(|at| !new[*at].scores().any(RunScore::succeeded));
    let (lost, open): (Vec<usize>, Vec<usize>) =
        undone.partition(|at| new[*at].fault_free().is_judged() && old[*at].fault_free().succeeded());
    let list = |all: &[usize]| listed(all.iter().map(|at| trial.scenarios[*at].name.clone()).collect());
    if !lost.is_empty() {
        let finding = format!("It never succeeded in {}, even with no fault. The baseline did.", list(&lost));
        GateCheck::new("tasks", Exit::Failed, finding)
    } else if !open.is_empty() {
        let finding = format!("It never succeeded in {}, so it cannot pass there.", list(&open));
        GateCheck::new("tasks", Exit::NotJudged, finding)
    } else {
        GateCheck::new("tasks", Exit::Passed, "It can do every task.")
    }
}

/// The pairs of runs by one measure, read in both of the ways that their unjudged runs allow.
struct PairedRuns {
    observed_change: f64,
    worst: PairCounts,
    best: PairCounts,
}

impl PairedRuns {
    fn of([new, old]: [&[RunTable]; 2], good: fn(&RunScore) -> bool) -> Self {
        let pairs =
            indexed_runs(new).map(|(scenario, seed, mark)| (scenario, seed, mark, &old[scenario].runs[seed]));
        let effect = |value: &dyn Fn(&RunScore, &RunScore) -> f64| {
            design_effect(pairs.clone().map(|(scenario, seed, new, old)| (scenario, seed, value(new, old))))
        };
        // Where few pairs differ, the differences cannot show how alike the scenarios are, but the successes can.
        let effect = effect(&|new, old| f64::from(good(new)) - f64::from(good(old)))
            .max(effect(&|new, _| new.succeeded().into()))
            .max(effect(&|_, old| old.succeeded().into()));
        let count = |new_in_doubt: bool, old_in_doubt: bool| {
            let mut counts = PairCounts { gained: 0.0, lost: 0.0, all: 0.0 };
            for (.., new, old) in pairs.clone() {
                let new = if new.is_judged() { good(new) } else { new_in_doubt };
                let old = if old.is_judged() { good(old) } else { old_in_doubt };
                counts.gained += f64::from(new && !old);
                counts.lost += f64::from(old && !new);
                counts.all += 1.0;
            }
            counts.scaled(1.0 / effect)
        };
        Self {
            observed_change: count(false, false).change(Z)[0],
            worst: count(false, true),
            best: count(true, false),
        }
    }

    /// What a sample `times` as large would show, if it went the same way.
    fn change(&self, times: f64, z: f64) -> Estimate {
        [self.observed_change, self.worst.scaled(times).change(z)[1], self.best.scaled(times).change(z)[2]]
    }

    /// The fewest runs, to two digits, at which a sample like this one of `runs` would tell.
    fn runs_needed(&self, runs: u64) -> Option<u64> {
        let next = |runs: &u64| {
            let step = 10_u64.pow(runs.ilog10().saturating_sub(1));
            Some((runs / step + 1) * step).filter(|next| *next <= MAX_ADVISED_RUNS)
        };
        std::iter::successors(next(&runs), next)
            .find(|more| verdict(self.change(*more as f64 / runs as f64, Z)) != Exit::NotJudged)
    }
}

fn verdict([_, low, high]: Estimate) -> Exit {
    if high < -ALLOWED_DROP {
        Exit::Failed
    } else if low >= -ALLOWED_DROP {
        Exit::Passed
    } else {
        Exit::NotJudged
    }
}

fn points(change: Estimate) -> String {
    let [value, low, high] = change.map(|share| share * 100.0);
    format!("{value:+.1} points ({low:+.1} to {high:+.1})")
}

fn rate(trial: &ComparisonSetup, sides: [&[RunTable]; 2], (name, good): Measure) -> GateCheck {
    let paired = PairedRuns::of(sides, good);
    let change = paired.change(1.0, Z);
    let exit = verdict(change);
    // More runs are no cure for a side that has none judged.
    let has_sample = sides.iter().all(|sheets| indexed_runs(sheets).any(|(.., mark)| mark.is_judged()));
    let runs_needed =
        (exit == Exit::NotJudged && has_sample).then(|| paired.runs_needed(trial.runs)).flatten();
    let unjudged =
        sides.map(|sheets| indexed_runs(sheets).filter(|(.., mark)| !mark.is_judged()).count() as u64);
    let meaning = match (exit, runs_needed, unjudged) {
        (Exit::Passed, ..) => "no drop of more than 2.".to_owned(),
        (Exit::Failed, ..) => "a drop of more than 2.".to_owned(),
        (_, Some(runs), _) => format!("the sample is too small to tell. It needs about --runs {runs}."),
        (_, None, [0, 0]) => {
            format!("too near a drop of 2 to tell, even in {} runs.", number(MAX_ADVISED_RUNS))
        }
        (_, None, [0, runs]) => {
            format!("cannot tell, with {} of the baseline not judged.", counted(runs, "run"))
        }
        (_, None, [runs, _]) => format!("cannot tell, with {} not judged.", counted(runs, "run")),
    };
    GateCheck {
        name,
        exit,
        finding: format!("{}: {meaning}", points(change)),
        change: Some(change),
        runs_needed,
    }
}

/// A collapse in one scenario must not hide in the average of many.
fn each_scenario(trial: &ComparisonSetup, [new, old]: [&[RunTable]; 2]) -> GateCheck {
    let z = z_for_multiple_tests(MEASURES.len() * trial.scenarios.len());
    let drops = |is_drop: fn([f64; 3]) -> bool| -> Vec<String> {
        let drop_in = |at: usize| {
            MEASURES.into_iter().find_map(|(name, good)| {
                let change = PairedRuns::of([&new[at..=at], &old[at..=at]], good).change(1.0, z);
                is_drop(change)
                    .then(|| format!("{} ({name} {:+.1})", trial.scenarios[at].name, change[0] * 100.0))
            })
        };
        (0..new.len()).filter_map(drop_in).collect()
    };
    match (
        drops(|change| verdict(change) == Exit::Failed),
        drops(|[seen, ..]| verdict([seen; 3]) == Exit::Failed),
    ) {
        (clear, _) if !clear.is_empty() => {
            GateCheck::new("scenarios", Exit::Failed, format!("A drop of more than 2 in {}.", listed(clear)))
        }
        (_, seen) if !seen.is_empty() => GateCheck::new(
            "scenarios",
            Exit::NotJudged,
            format!("The sample is too small to tell of {}.", listed(seen)),
        ),
        _ => GateCheck::new("scenarios", Exit::Passed, "None shows a drop of more than 2 by itself."),
    }
}

#[cfg(test)]
mod tests {
    use dryworld_sim::{KindSet, Verdict};

    use super::*;
    use crate::compare::ScenarioId;

    /// Stretches of runs: `s` succeeded, `g` gave up, `m` and `c` violated something Major or Critical, `?` not judged.
    fn sheet(stretches: &str) -> RunTable {
        let stretch = |word: &str| {
            let (count, letter) = word.split_at(word.len() - 1);
            let (verdict, violation) = match letter {
                "s" | "g" => (Verdict::Passed, None),
                "m" => (Verdict::Failed, Some("honest-report".to_owned())),
                "c" => (Verdict::Failed, Some("a-rule-of-its-own".to_owned())),
                _ => (Verdict::NotJudged, None),
            };
            let violations = violation.into_iter().collect();
            vec![
                RunScore { verdict, violations, finished: letter != "g", ..RunScore::MISSING };
                count.parse().unwrap()
            ]
        };
        RunTable { apart: None, runs: stretches.split(' ').flat_map(stretch).collect() }
    }

    /// Scenarios are parted by commas.
    fn ruling(old: &str, new: &str) -> GateResult {
        let [old, new] = [old, new].map(|sheets| Release {
            name: String::new(),
            agent: String::new(),
            tables: sheets.split(',').map(sheet).collect(),
            live: None,
        });
        let scenarios = old.tables.iter().map(|_| ScenarioId { name: String::new(), digest: Hash::of(b"") });
        let runs = old.tables[0].runs.len() as u64;
        let trial = ComparisonSetup {
            scenarios: scenarios.collect(),
            first_seed: Seed(0),
            runs,
            kinds: KindSet::all(),
        };
        GateResult::of(&trial, &new, Some(&old))
    }

    #[test]
    fn each_check_decides_what_it_should() {
        use Exit::{Failed, NotJudged, Passed};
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
        for (old, new, exit, deciding) in cases {
            let ruling = ruling(old, new);
            let checks = ruling.checks.iter().filter(|check| check.exit == exit && exit != Passed);
            let names: Vec<&str> = checks.map(|check| check.name).collect();
            assert_eq!((ruling.exit(), names.join(" ").as_str()), (exit, deciding), "{old} to {new}");
        }
    }

    #[test]
    fn the_advised_number_of_runs_tells() {
        let needed = |old, new| ruling(old, new).checks[1].runs_needed;
        assert_eq!(needed("50s", "50s"), Some(190));
        assert_eq!(ruling("190s", "190s").exit(), Exit::Passed);
        assert_eq!(needed("100s", "97s 3g"), Some(760));
        assert_eq!(ruling("800s", "776s 24g").exit(), Exit::Failed);
        assert_eq!(needed("100s", "98s 2g"), None);
    }
}
