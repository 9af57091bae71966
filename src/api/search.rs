//! The part of the Rust API that searches for failures. It makes the same runs as `dryworld fuzz`, one at a time.

use std::fmt;
use std::sync::Arc;

use dryworld_sim::{
    Corpus, Faults, Search, SearchOptions, Seed, ShrunkWorld, SingleFaultProgress, Verdict, WorldMutation,
    shrink,
};

use super::tier::{RunRequest, Tier};
use super::{Error, Run, Scenario};

/// The result of a search: the failures that it found, and how far it got. Its `Debug` form is a report of both.
pub struct Findings {
    /// In the order in which the search came upon them.
    found: Vec<Run>,
    singles: SingleFaultProgress,
}

impl Findings {
    /// One run for each distinct failure, and the first run that could not be judged.
    ///
    /// Each failure is run a second time. If it recurs, its faults and its world are shrunk. If not, it is given as it
    /// was found.
    pub fn failures(&self) -> Vec<&Run> {
        self.found.iter().collect()
    }

    /// Whether every single fault was tried at every call of the fault-free run.
    pub fn singles_complete(&self) -> bool {
        self.singles.complete
    }

    /// Panics, with a report of the findings, unless every run passed and every single fault was tried.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(self.found.is_empty() && self.singles.complete, "{self:?}");
    }
}

impl fmt::Debug for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for run in &self.found {
            writeln!(f, "{run:?}")?;
        }
        write!(f, "{} of {} single faults were tried.", self.singles.tried, self.singles.total)?;
        if self.found.is_empty() && !self.singles.complete {
            write!(f, " Nothing failed, but that is no pass until all are. Give `fuzz` more runs.")?;
        }
        Ok(())
    }
}

/// A run of the search that did not pass.
struct Found {
    /// The invariant that it violated. `None` if it was not judged.
    invariant: Option<String>,
    run: dryworld_sim::Run,
    /// How its world differs from that of the scenario which was searched.
    mutations: Vec<WorldMutation>,
}

/// What tells one finding from another: the invariant, and the cause of its violation.
#[derive(PartialEq)]
struct Identity {
    invariant: Option<String>,
    cause: Option<String>,
}

impl Identity {
    fn of(invariant: Option<&str>, run: &dryworld_sim::Run) -> Self {
        Self { invariant: invariant.map(str::to_owned), cause: invariant.and_then(|name| run.cause(name)) }
    }
}

/// Searches `scenario` in at most `max_runs` runs, and then shrinks what it found.
pub(super) fn fuzz(tier: &impl Tier, scenario: &Scenario, max_runs: usize) -> Result<Findings, Error> {
    let options = SearchOptions { kinds: tier.kinds(), mutate_worlds: true };
    let mut search = Search::new(&scenario.inner, Seed(0), options, Corpus::default());
    // One run is enough to say that a draft is not filled in yet.
    let max_runs = if scenario.inner.spec().draft_gaps().is_some() { 1 } else { max_runs.max(1) };
    let first_found = explore(tier, &mut search, max_runs)?;

    let shrinker = Shrinker { tier, scenario };
    let mut found = Vec::new();
    let mut seen = Vec::new();
    for mut finding in first_found {
        let recurs = shrinker.confirm_and_shrink_faults(&mut finding)?;
        // Failures that looked different may shrink to the same one.
        let identity = Identity::of(finding.invariant.as_deref(), &finding.run);
        if !seen.contains(&identity) {
            seen.push(identity);
            found.push(if recurs { shrinker.shrink_world(finding)? } else { shrinker.as_found(finding) });
        }
    }
    Ok(Findings { found, singles: search.singles() })
}

/// Makes the runs that `search` plans. Returns the first run of each distinct failure, and the first that was not judged.
fn explore(tier: &impl Tier, search: &mut Search, mut runs_left: usize) -> Result<Vec<Found>, Error> {
    let mut found = Vec::new();
    let mut seen = Vec::new();
    loop {
        let mut round = search.next_round();
        round.truncate(runs_left);
        if round.is_empty() {
            return Ok(found);
        }
        runs_left -= round.len();
        for plan in round {
            let run = tier.execute(RunRequest::new(&plan.scenario, plan.seed, &plan.faults))?;
            search.learn(&plan, &run);
            let not_judged = (run.verdict == Verdict::NotJudged).then_some(None);
            for invariant in run.violations().map(|(name, _)| Some(name)).chain(not_judged) {
                let identity = Identity::of(invariant, &run);
                if !seen.contains(&identity) {
                    seen.push(identity);
                    let invariant = invariant.map(str::to_owned);
                    found.push(Found { invariant, run: run.clone(), mutations: plan.trial.world.clone() });
                }
            }
        }
    }
}

/// Shrinks the findings of a search of `scenario`.
struct Shrinker<'a, T> {
    tier: &'a T,
    scenario: &'a Scenario,
}

impl<T: Tier> Shrinker<'_, T> {
    /// Runs a failure again, and shrinks its faults if it recurs. False if it does not, or is no failure.
    fn confirm_and_shrink_faults(&self, found: &mut Found) -> Result<bool, Error> {
        let Some(invariant) = &found.invariant else { return Ok(false) };
        let (world, seed) = (Arc::clone(&found.run.scenario), found.run.recording.seed);
        let run_under = |faults: &Faults| self.tier.execute(RunRequest::new(&world, seed, faults));
        let recurs = run_under(&found.run.struck())?.violation(invariant).is_some();
        if recurs {
            found.run = shrink(found.run.clone(), invariant, |faults| run_under(faults).ok()).run;
        }
        Ok(recurs)
    }

    fn shrink_world(&self, found: Found) -> Result<Run, Error> {
        let Some(invariant) = &found.invariant else { return Ok(self.as_found(found)) };
        let seed = found.run.recording.seed;
        let run_in =
            |world: &Arc<_>, faults: &Faults| self.tier.execute(RunRequest::new(world, seed, faults));
        let whole = &self.scenario.inner;
        let shrunk =
            ShrunkWorld::find(found.run.clone(), invariant, whole, &found.mutations, |world, faults| {
                run_in(world, faults).ok()
            });
        // The line that repeats a failure cannot drop records, and with them the faults may need other numbers.
        let mut repeat_line = self.repeat_line(&found.mutations, &found.run);
        if let Some(world) = whole.mutated(&shrunk.mutations) {
            for faults in [shrunk.run.struck(), found.run.struck()] {
                let again = run_in(&world, &faults)?;
                if again.violation(invariant).is_some() {
                    repeat_line = self.repeat_line(&shrunk.mutations, &again);
                    break;
                }
            }
        }
        Ok(Run::new(shrunk.run, repeat_line))
    }

    fn as_found(&self, found: Found) -> Run {
        let repeat_line = self.repeat_line(&found.mutations, &found.run);
        let mut run = Run::new(found.run, repeat_line);
        if found.invariant.is_some() {
            run.remark = Some("Flaky: a second run with the same seed did not fail in this way.".to_owned());
        }
        run
    }

    fn repeat_line(&self, mutations: &[WorldMutation], run: &dryworld_sim::Run) -> String {
        self.tier.repeat_line(&[&self.scenario.mutations, mutations].concat(), run)
    }
}
