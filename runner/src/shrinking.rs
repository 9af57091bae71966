//! Confirms a failure by running it again, shrinks its faults and its world, and saves it.

use std::sync::Arc;

use dryworld_harness::{HarnessError, ReplayHints, Runner};
use dryworld_sim::{CutOff, Faults, Recording, Recurrence, Repro, Scenario, ShrunkWorld};

use crate::error::RunError;
use crate::results::{Divergence, Failure};
use crate::run_log::{RunLabel, logged_run};
use crate::store::{Store, SweepId, WriteOptions};

/// How often a failure is repeated if it comes back every time. A fix then takes one run more than this to prove.
const STEADY_REPEATS: u32 = 7;
/// How often it is repeated otherwise.
const UNSTEADY_REPEATS: u32 = 20;

/// Hints for a run under other faults than `recording` had. Its calls will differ, so the model's answers and the
/// isolation carry over, but not the order of the calls.
pub(crate) fn hints_without_order(recording: &Recording) -> ReplayHints<'_> {
    ReplayHints { order: &[], ..ReplayHints::from(recording) }
}

/// Runs `failure` again under `faults`, which it was found with. If it recurs, its faults are shrunk. If not, it is
/// marked as unsteady.
pub(crate) fn confirm_and_shrink_faults(
    failure: &mut Failure,
    runner: &mut Runner,
    faults: &Faults,
) -> Result<(), HarnessError> {
    let scenario = Arc::clone(&failure.run.scenario);
    let original = failure.run.recording.clone();
    let second = logged_run(
        runner,
        RunLabel::Confirm,
        &scenario,
        original.seed,
        faults,
        ReplayHints::from(&original),
    )?;
    failure.extra_runs = 1;
    if second.violation(&failure.invariant).is_none() {
        failure.unsteady = Divergence::between(&failure.run.trail, &second.trail);
        return Ok(());
    }

    let mut outcome = Ok(());
    let try_faults = |faults: &Faults| {
        let hints = hints_without_order(&original);
        match logged_run(runner, RunLabel::Shrink, &scenario, original.seed, faults, hints) {
            Ok(run) => Some(run),
            Err(error) => {
                outcome = Err(error);
                None
            }
        }
    };
    let shrunk = dryworld_sim::shrink(failure.run.clone(), &failure.invariant, try_faults);
    failure.run = shrunk.run;
    failure.minimal = shrunk.minimal;
    failure.extra_runs += shrunk.runs;
    outcome
}

/// Removes the mutations and the records that a confirmed `failure` does not need. `unmutated` is its scenario as it
/// was before the search changed the world.
pub(crate) fn shrink_world(
    failure: &mut Failure,
    runner: &mut Runner,
    unmutated: &Arc<Scenario>,
) -> Result<(), HarnessError> {
    let original = failure.run.recording.clone();
    let mut outcome = Ok(());
    let try_world = |scenario: &Arc<Scenario>, faults: &Faults| {
        let hints = hints_without_order(&original);
        match logged_run(runner, RunLabel::Shrink, scenario, original.seed, faults, hints) {
            Ok(run) => Some(run),
            Err(error) => {
                outcome = Err(error);
                None
            }
        }
    };
    let shrunk =
        ShrunkWorld::find(failure.run.clone(), &failure.invariant, unmutated, &failure.world, try_world);
    failure.run = shrunk.run;
    failure.world = shrunk.mutations;
    failure.records_dropped = shrunk.dropped;
    failure.extra_runs += shrunk.runs;
    outcome
}

/// Repeats the smallest run of `failure` as a replay would, to learn how often it fails. That decides how many runs it
/// later takes to prove a fix.
pub(crate) fn measure_recurrence(failure: &mut Failure, runner: &mut Runner) -> Result<(), HarnessError> {
    let recording = &failure.run.recording;
    // Each repeat of a hang would wait out the time limit.
    if !runner.has_external_agent() || recording.cut_off == Some(CutOff::TimedOut) {
        return Ok(());
    }
    let faults = Faults::Required(recording.faults.clone());
    let mut seen = Recurrence::default();
    while seen.runs < if seen.failed == seen.runs { STEADY_REPEATS } else { UNSTEADY_REPEATS } {
        // With the recorded dice each time, a failure that turns on chance would seem to be a steady one.
        let dice = recording.preloaded.as_ref().map(|recorded| recorded.for_repeat(seen.runs as usize + 1));
        let run = logged_run(
            runner,
            RunLabel::Confirm,
            &failure.run.scenario,
            recording.seed,
            &faults,
            ReplayHints { preloaded: dice.as_ref(), ..recording.into() },
        )?;
        seen.runs += 1;
        seen.failed += u32::from(run.violation(&failure.invariant).is_some());
        failure.extra_runs += 1;
    }
    failure.recurrence = Some(seen);
    Ok(())
}

/// Stores the smallest run of `failure`, and writes its repro file.
pub(crate) fn save(failure: &mut Failure, store: &mut Store, sweep: SweepId) -> Result<(), RunError> {
    store.add_runs(WriteOptions { is_shrunk: true, ..WriteOptions::keeping_all(sweep) }, [&failure.run])?;
    let name = format!("{}-{}", failure.run.scenario.name(), failure.invariant);
    let mut repro = Repro::of(&failure.run, &failure.invariant);
    repro.recurrence = failure.recurrence;
    let text = repro.to_text();
    let path = store
        .save_repro(&name, failure.run.head, &text)
        .map_err(|error| RunError::ReproNotWritten(store.folder().to_owned(), error))?;
    failure.repro = Some(path);
    Ok(())
}
