//! Decides whether a later command proves that a failure is mended. That the failure did not show is never enough.

use dryworld_sim::{FixVerdict, Recording, Repro, Verdict};

use super::failed_run::Conditions;
use super::history::Step;
use super::{FailureEvent, FailureHistory, ScenarioTest};
use crate::numbers::counted;
use crate::results::ReplaySummary;
use crate::store::{Store, StoreError};

/// The event of the fix, if the test of `step` proves one. `found_in` is the test that has the failure's smallest run.
pub(super) fn find(
    store: &Store,
    failure: &FailureHistory,
    found_in: &ScenarioTest,
    step: &Step<'_>,
) -> Result<Option<FailureEvent>, StoreError> {
    if step.test.is_replay() { Ok(by_replay(failure, step)) } else { by_runs(store, failure, found_in, step) }
}

/// A replay has judged the fix itself, and has repeated the run as often as that takes. Every replay of the failure in
/// the command must have passed.
fn by_replay(failure: &FailureHistory, step: &Step<'_>) -> Option<FailureEvent> {
    let invariant = &failure.found.invariant;
    let is_about_it = |replay: &&ReplaySummary| {
        let tested = if failure.is_from_replay { &replay.held } else { &replay.to_prove };
        // A replay with nothing to prove, such as that of a run that passed, is made only once.
        !replay.to_prove.is_empty()
            && failure.failed_heads.contains(&replay.source_head)
            && tested.contains(invariant)
    };
    let replays: Vec<&ReplaySummary> = step.test.replays.iter().filter(is_about_it).collect();
    let proof = replays.first().filter(|_| replays.iter().all(|replay| replay.verdict == Verdict::Passed))?;
    Some(FailureEvent::Mended {
        test: step.index,
        finding: proof.finding.clone(),
        proof_runs: step.test.run_with_head(&proof.head).into_iter().collect(),
    })
}

/// Any other command proves a fix with runs that had the very scenario and faults of a run that failed, and that a
/// replay would accept.
fn by_runs(
    store: &Store,
    failure: &FailureHistory,
    found_in: &ScenarioTest,
    step: &Step<'_>,
) -> Result<Option<FailureEvent>, StoreError> {
    let test = step.test;
    let invariant = &failure.found.invariant;
    let still_has_the_cause =
        step.failed_runs.iter().any(|run| run.has_cause_of(&failure.example, invariant));
    // A run that was not judged, or never made, may be the very one that would have failed.
    let is_in_doubt = test.counts.not_judged > 0 || test.summary.incomplete || !test.notes.is_empty();
    if still_has_the_cause || is_in_doubt {
        return Ok(None);
    }
    let Some(failed_row) = found_in.row_with_head(&failure.example.head) else { return Ok(None) };
    let Some(failed) = found_in.examine(store, failed_row)?.and_then(|run| run.replayed) else {
        return Ok(None);
    };
    let repro = Repro::of(&failed, invariant);
    let fault_free = test.fault_free_run(store)?;

    let mut proof_runs = Vec::new();
    for row in test.runs.iter().filter(|row| row.has_passed()) {
        let scenario = test.sweep_of(row).digest();
        if !failure.failed_under.iter().any(|conditions| conditions.scenario == scenario) {
            continue;
        }
        let Some(verified) = test.examine(store, row)? else { continue };
        let Some(run) = &verified.replayed else { continue };
        if !failure.failed_under.contains(&Conditions::of(test, row, &verified))
            || !is_watched_as_closely(&run.recording, &failed.recording)
        {
            continue;
        }
        let fix = FixVerdict::of(&repro, run, &failed, || fault_free.clone().ok_or(()));
        let Some(fix) = fix.ok().filter(|fix| fix.verdict == Verdict::Passed) else { continue };
        proof_runs.push(row.key);
        if proof_runs.len() >= failure.found.passes_needed {
            let runs = counted(proof_runs.len() as u64, "run");
            let finding = format!("{} It passed {runs} under faults that had made it fail.", fix.finding);
            return Ok(Some(FailureEvent::Mended { test: step.index, finding, proof_runs }));
        }
    }
    Ok(None)
}

/// Whether a run had all that showed the earlier failure: a grader, isolation, and the user's own guard in place of ours.
fn is_watched_as_closely(later: &Recording, earlier: &Recording) -> bool {
    (later.grades.is_some() || earlier.grades.is_none())
        && (later.isolation.is_some() || earlier.isolation.is_none())
        && later.guard.is_some() == earlier.guard.is_some()
}
